"""What lies where on a screen, as sessions store it, and the cells of a grid."""

import math
from collections.abc import Mapping

from stimuli_tools.areas import on_screen
from stimuli_tools.catalogue import Area, Picture
from stimuli_tools.common.settings import Sparse
from stimuli_tools.geometry import Rect
from stimuli_tools.motion import Motion

# About a degree on a desktop screen: twice the accepted calibration error.
GAP_SHARE = 0.04
ROLES = ("image", "text", "target", "distractor")
"""The names that areas get for want of any other, and that are no answers."""
_NAMING_WORDS = 5


class Placement(Sparse, frozen=True):
    """One item on the screen. Every item is a picture: an image, or a drawn text or shape."""

    image: str
    rect: Rect
    is_target: bool
    name: str = ""
    """The item's name, if the study gave it one."""
    place: str = ""
    """The name of the place to which a shuffle dealt it, such as "left"."""
    category: str = ""
    shape: str = ""
    """Which shape it is, if it is one."""
    colour: str = ""
    """Of a text or a shape that has a colour of its own."""
    motion: Motion | None = None
    """How it moves. `rect` is then where it starts."""
    clickable: bool | None = None
    """Whether a click on it is an answer, if the study says so."""
    follows: str = ""
    """The name of the item that it keeps with, as a price does with its product."""

    @property
    def is_round(self) -> bool:
        return self.shape in ("disc", "ring")

    def areas_of(self, picture: Picture) -> list[Area]:
        """The areas of its picture, in pixels of the screen."""
        return [on_screen(area, picture.size_px, self.rect) for area in picture.areas]

    def as_area(self, name: str) -> Area:
        return Area(
            name=name,
            shape="ellipse" if self.is_round else "rectangle",
            category=self.category or None,
            **self.rect._asdict(),
        )


class Stimulus(Sparse, frozen=True):
    """One arrangement of items, in the order in which they are drawn."""

    id: str
    placements: tuple[Placement, ...]
    lacks_target: bool = False
    """Its step has a target in other trials, so all of these are distractors."""

    @property
    def target(self) -> Placement:
        return next(placement for placement in self.placements if placement.is_target)

    @property
    def target_image(self) -> str | None:
        return next((each.image for each in self.placements if each.is_target), None)

    def area_names(self, pictures: Mapping[str, Picture]) -> list[str]:
        """The name of each item as an area. One without is called after its kind or its role."""
        texts = [pictures[p.image].text if p.image in pictures else "" for p in self.placements]
        n_unnamed_texts = sum(
            bool(text and not p.name) for p, text in zip(self.placements, texts, strict=True)
        )
        names = []
        for each, text in zip(self.placements, texts, strict=True):
            if each.name or each.shape:
                names.append(each.name or each.shape)
            elif text:
                names.append(
                    " ".join(text.split()[:_NAMING_WORDS]) if n_unnamed_texts > 1 else "text"
                )
            elif len(self.placements) == 1:
                names.append(
                    "video" if each.image in pictures and pictures[each.image].clip else "image"
                )
            elif self.target_image or self.lacks_target:
                names.append("target" if each.is_target else "distractor")
            else:
                names.append(each.image)
        return names


def grid_for(count: int) -> tuple[int, int]:
    """The rows and columns of the squarest grid that has `count` cells."""
    columns = math.ceil(math.sqrt(count))
    return math.ceil(count / columns), columns


def cells(area: Rect, count: int, grid: tuple[int, int] | None = None) -> list[Rect]:
    """Divide `area` into a grid of equal cells on whole pixels, in reading order."""
    left, top = math.ceil(area.x_px), math.ceil(area.y_px)
    width = math.floor(area.x_px + area.width_px) - left
    height = math.floor(area.y_px + area.height_px) - top
    rows, columns = grid or grid_for(count)
    gap = round(min(GAP_SHARE * min(width, height), width / columns / 4, height / rows / 4))
    step_x, step_y = (width + gap) // columns, (height + gap) // rows
    return [
        Rect(left + n % columns * step_x, top + n // columns * step_y, step_x - gap, step_y - gap)
        for n in range(count)
    ]


def fit(size_px: tuple[int, int], cell: Rect) -> tuple[int, int]:
    """The largest size with this aspect ratio that `cell` holds."""
    width, height = size_px
    scale = min(cell.width_px / width, cell.height_px / height)
    return max(1, round(width * scale)), max(1, round(height * scale))


def centred(size_px: tuple[int, int], cell: Rect) -> Rect:
    width, height = size_px
    left, top = (cell.width_px - width) // 2, (cell.height_px - height) // 2
    return Rect(cell.x_px + left, cell.y_px + top, width, height)
