"""What a screen shows, as a researcher writes it: an image, a text or a grid, and where."""

import posixpath
import re
import unicodedata
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, model_validator

from stimuli_tools.common.settings import Settings
from stimuli_tools.geometry import Rect, Screen

MAX_CELLS = 144
MAX_TEXT_CHARS = 10_000


def _as_texts(value: Any) -> Any:
    """One cell of a list may hold several values, with | or ; between them."""
    if isinstance(value, str):
        parts = re.split(r"[|;]", value) if len(value) > 1 else [value]
        return [part.strip() or part for part in parts] if value else []
    values = value if isinstance(value, list | tuple) else [value]
    return [str(each) if isinstance(each, int | float) else each for each in values]


Texts = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]
_Px = Annotated[float, Field(ge=1, le=16384)]
_Deg = Annotated[float, Field(gt=0, le=120)]
_PointPx = tuple[Annotated[float, Field(ge=0, le=16384)], Annotated[float, Field(ge=0, le=16384)]]
_PointDeg = tuple[Annotated[float, Field(ge=-80, le=80)], Annotated[float, Field(ge=-80, le=80)]]
_Count = Annotated[int, Field(ge=1, le=MAX_CELLS)]


@dataclass(frozen=True)
class Surface:
    """What content is shown on. `area` is the calibrated part of the screen."""

    screen: Screen
    area: Rect
    ink: str
    background: str
    font: str
    right_to_left: bool = False


class Positioned(Settings):
    """Something that lies at the centre of the screen unless it says otherwise."""

    position_px: _PointPx | None = None
    """From the top left of the screen."""
    position_deg: _PointDeg | None = None
    """From the centre of the screen, to the right and down."""

    def point_px(self, screen: Screen) -> tuple[float, float]:
        if self.position_deg is not None:
            x_px, y_px = screen.to_px(*self.position_deg)
            return float(x_px), float(y_px)
        return self.position_px or screen.centre_px

    def _at_most_one(self, *keys: str) -> None:
        if len(given := [key for key in keys if getattr(self, key)]) > 1:
            raise ValueError(f"it has both {given[0]} and {given[1]}. Keep one.")

    @model_validator(mode="after")
    def _check_position(self) -> Self:
        self._at_most_one("position_px", "position_deg")
        return self


class Content(Positioned):
    """An image, a text or several images."""

    image: str = ""
    """A file. It is shown pixel for pixel unless it has a size, upright and in sRGB. Transparent
    parts get the background."""
    text: str = Field("", max_length=MAX_TEXT_CHARS)
    """Each word is an area, named by its number and itself, as in "3 quick". Lines wrap at the edge
    of the calibrated area."""
    images: Texts = Field((), max_length=MAX_CELLS)
    """Files in reading order, or one cell with | or ; between them. An empty one leaves its place
    empty."""
    grid: tuple[_Count, _Count] | None = None
    """[rows, columns], by default the squarest. It fills the calibrated area, and shrinks images
    that exceed their cell. With a size, the images lie a quarter of that size apart instead."""
    positions_px: tuple[_PointPx, ...] = ()
    """Instead of a grid, the centre of each place."""
    positions_deg: tuple[_PointDeg, ...] = ()
    """The same in degrees, such as [[-8, 0], [8, 0]]."""
    names: Texts = ()
    """What answers call each place."""
    target: str = ""
    """The image to find, if any. Without keys, it is the right answer."""
    shuffle: bool = False
    """Deal the images to the places at random in each trial. Each must fit in every place."""
    size_px: _Px | tuple[_Px, _Px] | None = None
    """An image's width, or [width, height] of a box to fit it into. For a text, its font's size."""
    size_deg: _Deg | tuple[_Deg, _Deg] | None = None
    """The same in degrees at the screen's centre. A text has 0.7 by default."""
    fit: bool = False
    """Make each image as large as its cell, or as the calibrated area."""
    font: str = ""
    """For a text. DejaVu Sans, DejaVu Sans Mono and DejaVu Serif come with gazelab."""
    align: Literal["centre", "left", "right"] = "centre"
    """With left or right, the position is where the first line begins."""
    line_spacing: float = Field(2.0, ge=1, le=6)
    """In font sizes."""

    @property
    def files(self) -> list[str]:
        """The image of each cell, or an empty text."""
        return [file_name(name) for name in ((self.image,) if self.image else self.images)]

    @property
    def is_empty(self) -> bool:
        return not (self.text.strip() or any(self.files))

    @model_validator(mode="after")
    def _check_content(self) -> Self:
        if self.text and (self.image or self.images):
            raise ValueError("it has both an image and a text. Write the text as its `caption`.")
        self._at_most_one("image", "images")
        self._at_most_one("size_px", "size_deg", "fit")
        self._at_most_one("grid", "positions_px", "positions_deg")
        if self.text and isinstance(self.size_px or self.size_deg, tuple):
            raise ValueError("the size of a text is that of its font. Give one number.")
        if self.grid and self.grid[0] * self.grid[1] > MAX_CELLS:
            raise ValueError(f"its grid has over {MAX_CELLS} cells. Use fewer.")
        count, positions = len(self.files), self.positions_px or self.positions_deg
        places = self.grid[0] * self.grid[1] if self.grid else len(positions) or count
        if count > places:
            raise ValueError(f"it has {count} images, and only {places} places for them.")
        if self.names and len(self.names) != places:
            raise ValueError(f"it has {len(self.names)} names for {places} places. Name each.")
        if self.target and not any(same_file(self.target, file) for file in self.files):
            raise ValueError(f"its target '{self.target}' is not among its images.")
        return self


def file_name(written: str) -> str:
    """One spelling of a path, whichever system it was written on."""
    name = unicodedata.normalize("NFC", written).strip().replace("\\", "/")
    return posixpath.normpath(name) if name else ""


def same_file(first: str, second: str) -> bool:
    return file_name(first).casefold() == file_name(second).casefold()
