"""Where the content of a screen lies, in whole pixels."""

import hashlib
import math
import re
from collections.abc import Mapping
from itertools import product
from typing import NamedTuple

import numpy as np

from stimuli_tools.catalogue import Picture
from stimuli_tools.common.errors import InputError
from stimuli_tools.content import Content, Surface, same_file
from stimuli_tools.geometry import Rect, Screen
from stimuli_tools.layout import Placement, Stimulus, cells, centred, fit, grid_for
from stimuli_tools.text import TextStyle

FONT_SIZE_DEG = 0.7
"""Unless a size is given. A letter is then about a third of a degree wide, as in a book."""
_ANY_HEIGHT_PX = 16384
_GAP_SHARE = 0.25
_ALIGNMENT = {"left": 0, "centre": 0.5, "right": 1}


class Wording(NamedTuple):
    """All that decides the pixels of a text."""

    text: str
    style: TextStyle
    width_px: int
    ink: str
    background: str

    @property
    def id(self) -> str:
        style = self.style
        recipe = (*self[2:], self.text, style.size_px, style.font, style.align, style.line_spacing)
        return "-".join(
            [
                *re.findall(r"\w{1,12}", self.text)[:3],
                digest(recipe + ("RTL",) * style.right_to_left),
            ]
        )


def wording_of(content: Content, surface: Surface) -> Wording:
    """A text wraps at the edge of the calibrated area."""
    area, screen = surface.area, surface.screen
    size = content.size_px or _to_px(content.size_deg or FONT_SIZE_DEG, screen)
    x_px, _ = _anchor_px(content, surface)
    left, right = x_px - area.x_px, area.x_px + area.width_px - x_px
    room_px = {"left": right, "right": left, "centre": 2 * min(left, right)}[content.align]
    style = TextStyle(
        size_px=round(np.max(size)),
        font=content.font or surface.font,
        align=content.align,
        line_spacing=content.line_spacing,
        right_to_left=surface.right_to_left,
    )
    width_px = int(room_px) if room_px >= area.width_px / 4 else int(area.width_px / 4)
    return Wording(content.text.strip(), style, width_px, surface.ink, surface.background)


def text_box(content: Content, surface: Surface) -> Rect:
    """Where a text goes that was only known once its trial ran."""
    (x_px, y_px), width_px = _anchor_px(content, surface), wording_of(content, surface).width_px
    height_px = surface.screen.height_px
    return Rect(
        x_px - width_px * _ALIGNMENT[content.align], y_px - height_px / 2, width_px, height_px
    )


def box_px(content: Content, surface: Surface) -> tuple[int, int] | None:
    """The largest that any of its images is shown, or None for their own pixels."""
    if size := content.size_px or (content.size_deg and _to_px(content.size_deg, surface.screen)):
        width, height = size if isinstance(size, tuple) else (size, _ANY_HEIGHT_PX)
        return max(1, round(width)), max(1, round(height))
    if content.fit or (content.images and not (content.positions_px or content.positions_deg)):
        cell = cells(surface.area, 1, content.grid or grid_for(len(content.files)))[0]
        return max(1, int(cell.width_px)), max(1, int(cell.height_px))
    return None


def place(
    content: Content, surface: Surface, pictures: Mapping[str, Picture], rng: np.random.Generator
) -> Stimulus:
    """Lay the content out. `rng` deals the images to the places, if they are to be shuffled."""
    if content.text:
        placements = [_place_text(content, surface, pictures)]
    else:
        placements = _place_images(content, surface, pictures, rng)
    screen = surface.screen
    for each in placements:
        _check_on_screen("the text" if content.text else each.image, each.rect, screen)
    first = placements[0]
    is_plain = len(placements) == 1 and first.rect == _around(screen.centre_px, first.rect[2:])
    if is_plain and first.is_target and not first.name and not box_px(content, surface):
        return Stimulus(id=first.image, placements=(first,))
    name = first.image if len(placements) == 1 else f"{len(placements)}-images"
    recipe = [(each.image, *map(int, each.rect), each.is_target, each.name) for each in placements]
    return Stimulus(id=f"{name}@{digest(recipe)}", placements=tuple(placements))


def pictures_of(
    content: Content, surface: Surface, pictures: Mapping[str, Picture]
) -> list[Picture]:
    if not content.text.strip():
        return [_find(pictures, file) for file in content.files if file]
    if (picture := pictures.get(wording_of(content, surface).id)) is None:
        raise InputError(
            "its text has not been prepared for this screen. Run `gazelab stimuli` again."
        )
    return [picture]


def _check_on_screen(what: str, rect: Rect, screen: Screen) -> None:
    x_px, y_px, width_px, height_px = rect
    if min(x_px, y_px, screen.width_px - x_px - width_px, screen.height_px - y_px - height_px) < 0:
        raise InputError(
            f"{what} takes {width_px:g}x{height_px:g} px, and does not fit on the screen of "
            f"{screen.width_px}x{screen.height_px} px there. Give it a smaller size_px or "
            "size_deg, or another position."
        )


def _find(pictures: Mapping[str, Picture], name: str) -> Picture:
    """The picture of this file, in any letter case."""
    if name in pictures:
        return pictures[name]
    key = name.casefold()
    for picture in pictures.values():
        if picture.id.casefold() == key:
            return picture
    raise InputError(f"{name} has not been prepared. Run `gazelab stimuli` again.")


def _place_text(content: Content, surface: Surface, pictures: Mapping[str, Picture]) -> Placement:
    wording, (picture,) = wording_of(content, surface), pictures_of(content, surface, pictures)
    (x_px, y_px), width_px, first = _anchor_px(content, surface), picture.width_px, picture.areas[0]
    margin_px = math.ceil(wording.style.size_px / 2)
    left_px = x_px - margin_px - (width_px - 2 * margin_px) * _ALIGNMENT[content.align]
    # Reading begins where the dot was, however many lines follow.
    by_first_line = content.align != "centre" and (content.position_px or content.position_deg)
    above_px = first.y_px + first.height_px / 2 if by_first_line else picture.height_px / 2
    rect = Rect(round(left_px), round(y_px - above_px), width_px, picture.height_px)
    return Placement(image=picture.id, rect=rect, is_target=True)


def _place_images(
    content: Content, surface: Surface, pictures: Mapping[str, Picture], rng: np.random.Generator
) -> list[Placement]:
    box = box_px(content, surface)
    enlarge = bool(content.size_px or content.size_deg or content.fit)
    shown = {file: _find(pictures, file) for file in content.files if file}
    sizes = {file: _size_px(picture, box, enlarge=enlarge) for file, picture in shown.items()}
    centres = _centres_px(content, surface, np.max(list(sizes.values()), axis=0))
    files = content.files + [""] * (len(centres) - len(content.files))
    if content.shuffle:
        # Another participant's shuffle may put the widest or the tallest into any place.
        largest = max(sizes, key=lambda f: sizes[f][0]), max(sizes, key=lambda f: sizes[f][1])
        for file, centre_px in product(largest, centres):
            _check_on_screen(shown[file].id, _around(centre_px, sizes[file]), surface.screen)
        files = [files[index] for index in rng.permutation(len(files))]
    names = content.names or [""] * len(files)
    return [
        Placement(
            image=shown[file].id,
            rect=_around(centre_px, sizes[file]),
            is_target=bool(content.image) or same_file(file, content.target),
            name=name,
        )
        for file, centre_px, name in zip(files, centres, names, strict=True)
        if file
    ]


def _size_px(picture: Picture, box: tuple[int, int] | None, *, enlarge: bool) -> tuple[int, int]:
    own = picture.width_px, picture.height_px
    size = own if box is None else fit(own, Rect(0, 0, *box))
    if picture.reduced and (box is None or min(size[0] - own[0], size[1] - own[1]) > 1):
        raise InputError(
            f"{picture.id} was prepared for a smaller size. Run `gazelab stimuli` again."
        )
    return size if enlarge else min(size, own)


def _centres_px(
    content: Content, surface: Surface, largest_px: np.ndarray
) -> list[tuple[float, float]]:
    screen = surface.screen
    if content.positions_px:
        return list(content.positions_px)
    if content.positions_deg:
        xs_px, ys_px = screen.to_px(*np.transpose(content.positions_deg))
        return list(zip(xs_px.tolist(), ys_px.tolist(), strict=True))
    rows, columns = grid = content.grid or grid_for(len(content.files))
    if content.size_px or content.size_deg:
        step_x, step_y = largest_px + round(_GAP_SHARE * min(largest_px))
    else:
        whole = cells(surface.area, rows * columns, grid)
        step_x = (whole[-1].x_px - whole[0].x_px) / max(1, columns - 1)
        step_y = (whole[-1].y_px - whole[0].y_px) / max(1, rows - 1)
    x_px, y_px = content.point_px(screen)
    return [
        (x_px + (column - (columns - 1) / 2) * step_x, y_px + (row - (rows - 1) / 2) * step_y)
        for row, column in np.ndindex(rows, columns)
    ]


def _anchor_px(content: Content, surface: Surface) -> tuple[float, float]:
    x_px, y_px = content.point_px(surface.screen)
    if content.position_px or content.position_deg:
        return x_px, y_px
    return x_px + (_ALIGNMENT[content.align] - 0.5) * surface.area.width_px, y_px


def _around(centre_px: tuple[float, float], size_px: tuple[float, ...]) -> Rect:
    width_px, height_px = map(int, size_px)
    return centred((width_px, height_px), Rect(round(centre_px[0]), round(centre_px[1]), 0, 0))


def _to_px(size_deg: float | tuple[float, float], screen: Screen) -> float | tuple[float, float]:
    """The pixels that span this angle at the centre of the screen."""
    x_px, y_px = screen.to_px(*np.broadcast_to(size_deg, 2) / 2)
    size_px = 2 * float(x_px) - screen.width_px, 2 * float(y_px) - screen.height_px
    return size_px if isinstance(size_deg, tuple) else size_px[0]


def digest(recipe: object) -> str:
    return hashlib.sha256(ascii(recipe).encode()).hexdigest()[:10]
