"""What a screen shows, as a researcher writes it: a list of items, and where they lie."""

import posixpath
import re
import unicodedata
from dataclasses import dataclass
from typing import Annotated, Any, Literal, Self

from PIL import ImageColor
from pydantic import (
    AfterValidator,
    BeforeValidator,
    ConfigDict,
    Field,
    ValidationInfo,
    field_validator,
    model_validator,
)

from stimuli_tools.common.settings import Settings, Sparse
from stimuli_tools.geometry import Rect, Screen
from stimuli_tools.motion import Move, PointDeg, PointPx

MAX_CELLS = 144
MAX_TEXT_CHARS = 50_000

ShapeName = Literal["disc", "ring", "rectangle", "frame", "cross", "arrow"]


def _as_texts(value: Any) -> Any:
    """One cell of a list may hold several values, with | or ; between them."""
    if isinstance(value, str):
        parts = re.split(r"[|;]", value) if len(value) > 1 else [value]
        return [part.strip() or part for part in parts] if value else []
    values = value if isinstance(value, list | tuple) else [value]
    return [str(each) if isinstance(each, int | float) else each for each in values]


def _as_colour(name: str) -> str:
    if not name:
        return ""
    try:
        red, green, blue = ImageColor.getrgb(name.strip().replace(" ", ""))[:3]
    except ValueError:
        raise ValueError(f"'{name}' is no colour. Write an English name, or #rrggbb.") from None
    return f"#{red:02x}{green:02x}{blue:02x}"


def _as_shape(name: Any) -> Any:
    return (name.strip().lower() or None) if isinstance(name, str) else name


Several = Annotated[tuple[str, ...], BeforeValidator(_as_texts)]
_Px = Annotated[float, Field(ge=1, le=16384)]
_Deg = Annotated[float, Field(gt=0, le=120)]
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

    position_px: PointPx | None = None
    """From the top left of the screen."""
    position_deg: PointDeg | None = None
    """From the centre of the screen, to the right and down."""

    def point_px(self, screen: Screen) -> tuple[float, float]:
        if self.position_deg is not None:
            x_px, y_px = screen.to_px(*self.position_deg)
            return float(x_px), float(y_px)
        return self.position_px or screen.centre_px

    def _at_most_one(self, *keys: str) -> None:
        given = [key for key in keys if getattr(self, key)]
        if len(given) > 1:
            raise ValueError(f"it has both {given[0]} and {given[1]}. Keep one.")

    @model_validator(mode="after")
    def _check_position(self) -> Self:
        self._at_most_one("position_px", "position_deg")
        return self


class _Displayed(Positioned):
    """The keys that an item has, and that a step has as its short form."""

    image: str = ""
    """A file. It is shown pixel for pixel unless it has a size, upright and in sRGB. Transparent
    parts get the background."""
    video: str = ""
    """A file. It is placed and sized as an image is, and plays once at its own rate, with its
    sound. Its last frame then stays up."""
    mute: bool = False
    """Play a video without its sound."""
    text: str = Field("", max_length=MAX_TEXT_CHARS)
    """Each word is an area, named by its number and itself, as in "3 quick". Lines wrap at the edge
    of the calibrated area. <name>some words</name> is a region, and <page> begins a new page."""
    size_px: _Px | tuple[_Px, _Px] | None = None
    """The width, or [width, height] of a box to fit it into. For a text, its font's size."""
    size_deg: _Deg | tuple[_Deg, _Deg] | None = None
    """The same in degrees at the screen's centre. By default a text has 0.7, and a shape 1."""
    fit: bool = False
    """Make an image as large as its cell, or as the calibrated area."""
    colour: Annotated[str, AfterValidator(_as_colour)] = ""
    """Of a text or a shape: a name such as "red", or #rrggbb. By default, `ink` of [appearance]."""
    font: str = ""
    """For a text. DejaVu Sans, DejaVu Sans Mono and DejaVu Serif come with gazelab."""
    bold: bool = False
    """For a text."""
    align: Literal["centre", "left", "right"] = "centre"
    """For a text. With left or right, the position is where the first line begins."""
    line_spacing: float = Field(2.0, ge=1, le=6)
    """In font sizes."""
    wrap_deg: _Deg | None = None
    """How wide a text's lines may be. A text that takes one of several places gets a third of the
    calibrated area by default."""
    move: Move | None = None
    """Such as { to_deg = [8, 0], seconds = 2 }. Its areas and its followers go along."""

    @model_validator(mode="after")
    def _check_size(self) -> Self:
        self._at_most_one("size_px", "size_deg", "fit")
        if self.text and isinstance(self.size_px or self.size_deg, tuple):
            raise ValueError("the size of a text is that of its font. Give one number.")
        return self


class ScreenItem(_Displayed, Sparse):
    """An image, a video, a text or a shape. It is an area under its name, wherever it goes."""

    model_config = ConfigDict(coerce_numbers_to_str=True)

    name: str = Field("", max_length=100)
    """What answers and the analysis call it. By default, the column that it comes from."""
    category: str = Field("", max_length=100)
    """What kind of thing it is, such as "face". The analysis can pool the areas of a category."""
    shape: Annotated[ShapeName | None, BeforeValidator(_as_shape)] = None
    """disc, ring, rectangle, frame, cross or arrow."""
    angle_deg: float = Field(0, ge=-360, le=360)
    """Turns a shape clockwise. An arrow points right at 0, and left at 180."""
    shuffle: bool = True
    """With false, it keeps its place when the step shuffles."""
    follows: str = ""
    """The name of another item, such as the picture that this is the price of. It then goes
    wherever that item does, and its `position_deg` counts from that item's centre."""
    clickable: bool | None = None
    """Whether a click on it answers a step with `click`. By default it does, except on a cross
    among other items that is not the right answer."""
    overrides: tuple[str, ...] = Field((), repr=False)
    """The keys that it sets back to their default against its step, such as `bold = false`."""
    left_out: Literal["", "image", "video", "text", "shape"] = Field("", repr=False)
    """What it shows in other rows of the list, so that the other items look the same in all."""

    @property
    def kind(self) -> str:
        """Which of image, video, text and shape it is, also where it is left out."""
        keys = "image", "video", "text", "shape"
        return next((key for key in keys if getattr(self, key)), self.left_out)

    @property
    def is_empty(self) -> bool:
        """An item whose cell is empty shows nothing, and only holds its place."""
        return not (self.file or self.text.strip() or self.shape)

    @property
    def file(self) -> str:
        return file_name(self.image or self.video)

    @property
    def has_position(self) -> bool:
        return bool(self.position_px or self.position_deg)

    @model_validator(mode="after")
    def _check_item(self) -> Self:
        self._at_most_one("image", "video", "text", "shape")
        self._at_most_one("follows", "move")
        self._at_most_one("follows", "position_px")
        if self.angle_deg and (self.image or self.video or self.text):
            raise ValueError("only a shape can be turned. Take out angle_deg.")
        if self.fit and (self.text or self.shape):
            raise ValueError("only an image can fit its cell. Give it size_deg instead.")
        return self


class Content(_Displayed):
    """The items of one screen. `image`, `video`, `text` and `images` are short for items."""

    items: tuple[ScreenItem, ...] = Field((), max_length=MAX_CELLS)
    """Images, texts and shapes, drawn in this order. The step's size, colour and font are their
    defaults. Those without a position take the places of `grid` or `positions_deg` in turn."""
    images: Several = Field((), max_length=MAX_CELLS)
    """Files in reading order, or one cell with | or ; between them. An empty one leaves its place
    empty. Each is named after its column."""
    image_columns: tuple[str, ...] = Field((), repr=False)
    """The column of the list that each of `images` comes from, if any."""
    grid: tuple[_Count, _Count] | None = None
    """[rows, columns], by default the squarest. It fills the calibrated area, and shrinks images
    that exceed their cell. With a size, the images lie a quarter of that size apart instead."""
    positions_px: tuple[PointPx, ...] = ()
    """Instead of a grid, the centre of each place."""
    positions_deg: tuple[PointDeg, ...] = ()
    """The same in degrees, such as [[-8, 0], [8, 0]]."""
    names: Several = ()
    """What answers call each place, such as "left". A shuffle does not move these."""
    target: str = ""
    """The file or name of the item to find, if any. Without keys, it is the right answer."""
    may_lack_target: bool = Field(False, repr=False)
    """`target` comes from a column, whose cell is empty where there is none to find."""
    shuffle: bool | Literal["balanced"] = False
    """Deal the items to the places at random in each trial. Each must fit in every place. With
    "balanced", the target takes each place in turn, over the rows and over the participants."""

    @property
    def all_items(self) -> list[ScreenItem]:
        """The short forms as items and then `items`, each with the step's defaults."""
        short = []
        if self.text:
            short.append(
                ScreenItem.model_construct(
                    text=self.text,
                    shuffle=False,
                    move=self.move,
                    position_px=self.position_px,
                    position_deg=self.position_deg,
                )
            )
        if self.image or self.video:
            short.append(
                ScreenItem.model_construct(image=self.image, video=self.video, move=self.move)
            )
        columns = self.image_columns or ("",) * len(self.images)
        for file, name in zip(self.images, columns, strict=True):
            short.append(ScreenItem.model_construct(image=file, name=name))
        return [self._with_defaults(item) for item in (*short, *self.items)]

    @property
    def files(self) -> list[str]:
        """The images and videos that it shows."""
        written = (self.image, self.video, *self.images, *(item.file for item in self.items))
        return list(filter(None, map(file_name, written)))

    @property
    def is_empty(self) -> bool:
        return not (self.text.strip() or self.files) and all(item.is_empty for item in self.items)

    @property
    def sound_files(self) -> list[str]:
        """The sounds that go with it."""
        return []

    @property
    def path_files(self) -> list[str]:
        """The tables along which its items move."""
        moves = (self.move, *(item.move for item in self.items if not item.is_empty))
        return [file_name(move.path) for move in moves if move and move.path]

    @property
    def may_turn_pages(self) -> bool:
        """Whether a text that is too long for the screen may run over several pages."""
        return False

    def takes_place(self) -> list[bool]:
        """For each of `all_items`, whether the grid or the step's positions say where it lies."""
        has_places = bool(self.images or self.grid or self.positions_px or self.positions_deg)
        free = [item for item in self.items if not (item.has_position or item.follows)]
        # Several images need places. A shape or a text without a position means the centre.
        has_own_file = bool(self.image or self.video)
        images = [item for item in free if item.kind not in ("text", "shape")]
        in_grid = images if not has_own_file and (len(images) > 1 or images == free) else []
        placed = set(map(id, free if has_places else in_grid))
        return [
            *([False] if self.text else []),
            *([True] if has_own_file else [True for _ in self.images]),
            *(id(item) in placed for item in self.items),
        ]

    def _with_defaults(self, item: ScreenItem) -> ScreenItem:
        fields = ScreenItem.model_fields
        keys = ["colour", "font", "bold", "align", "line_spacing", "wrap_deg", "mute"]
        has_size = item.size_px or item.size_deg or item.fit
        # The step's size is that of its own text, or else that of its images and shapes.
        has_others = self.files or any(each.kind not in ("", "text") for each in self.items)
        only_texts = bool(self.text) or not has_others
        if not has_size and bool(item.text) == only_texts:
            keys += ["size_px", "size_deg", "fit"]
        unset = [key for key in keys if getattr(item, key) == fields[key].default]
        inherited = {key: getattr(self, key) for key in unset if key not in item.overrides}
        return item.model_copy(update=inherited)

    @field_validator("items")
    @classmethod
    def _note_overrides(
        cls, items: tuple[ScreenItem, ...], info: ValidationInfo
    ) -> tuple[ScreenItem, ...]:
        """A stored plan leaves out defaults, and would forget that an item asked for one."""
        noted = []
        for item in items:
            overrides = tuple(
                key
                for key in ("bold", "align", "line_spacing", "mute")
                if key in item.model_fields_set
                and getattr(item, key) == cls.model_fields[key].default != info.data.get(key)
            )
            noted.append(item.model_copy(update={"overrides": overrides}) if overrides else item)
        return tuple(noted)

    @model_validator(mode="after")
    def _check_content(self) -> Self:
        if self.text and (self.image or self.images):
            raise ValueError("it has both an image and a text. Write them as `items`.")
        self._at_most_one("image", "video", "images")
        self._at_most_one("video", "text")
        if self.move and (self.images or self.items):
            raise ValueError("among several items, give `move` to the one that moves.")
        self._at_most_one("grid", "positions_px", "positions_deg")
        if self.grid and self.grid[0] * self.grid[1] > MAX_CELLS:
            raise ValueError(f"its grid has over {MAX_CELLS} cells. Use fewer.")
        count, positions = sum(self.takes_place()), self.positions_px or self.positions_deg
        places = self.grid[0] * self.grid[1] if self.grid else len(positions) or count
        if count > places:
            what = "items" if self.items else "images"
            raise ValueError(f"it has {count} {what}, and only {places} places for them.")
        if self.names and len(self.names) != places:
            raise ValueError(f"it has {len(self.names)} names for {places} places. Name each.")
        names = [*self.image_columns, *(item.name for item in self.items)]
        if self.target and not any(same_file(self.target, each) for each in self.files + names):
            raise ValueError(f"its target '{self.target}' is not among its images or items.")
        leaders = [*self.image_columns, *(item.name for item in self.items if not item.follows)]
        for item in self.items:
            if item.follows and leaders.count(item.follows) != 1:
                raise ValueError(
                    f"an item follows '{item.follows}'. Give that name to exactly one item, which "
                    "follows no other."
                )
        return self


def file_name(written: str) -> str:
    """One spelling of a path, whichever system it was written on."""
    name = unicodedata.normalize("NFC", written).strip().replace("\\", "/")
    return posixpath.normpath(name) if name else ""


def same_file(first: str, second: str) -> bool:
    return file_name(first).casefold() == file_name(second).casefold()
