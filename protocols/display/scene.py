"""A screen as plain data. Positions are pixels from the top left."""

from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from PIL.Image import Image

from stimuli_tools.geometry import Rect


@dataclass(frozen=True)
class Text:
    """Centred in its rectangle, and made smaller if it would not fit."""

    text: str
    rect: Rect
    size_px: float
    colour: str
    bold: bool = False


@dataclass(frozen=True)
class Box:
    """A filled rectangle with rounded corners."""

    rect: Rect
    colour: str
    corner_px: float = 0


@dataclass(frozen=True)
class Disc:
    """A filled circle."""

    centre_px: tuple[float, float]
    radius_px: float
    colour: str


@dataclass(frozen=True)
class Line:
    """Straight pieces through the points."""

    points_px: tuple[tuple[float, float], ...]
    colour: str


@dataclass(frozen=True, eq=False)
class Photo:
    """An image, stretched over its rectangle."""

    source: Path | Image
    rect: Rect


Shape = Text | Box | Disc | Line | Photo


@dataclass(frozen=True)
class Button:
    """An answer that a click inside `rect`, or the key, gives."""

    value: str
    rect: Rect
    key: str | None = None


@dataclass(frozen=True)
class Scene:
    """What is drawn and, from `purpose` on, what it means to a simulated observer."""

    shapes: tuple[Shape, ...] = ()
    buttons: tuple[Button, ...] = ()
    pointer: bool = False
    """Show the pointer although there are no buttons."""
    purpose: Literal["read", "fixate", "view", "search", "rate", "choose", "type"] = "read"
    subject: str = ""
    """The ID of the stimulus or question."""
    focus_px: tuple[float, float] | None = None
    """Where to look, when the purpose is to fixate."""
    duration_ms: float = 0.0
    """How long a stimulus stays at most."""
    expected: str | None = None
    """The answer that a willing, attentive person would give, if there is one."""


@dataclass(frozen=True)
class Key:
    """A typed character, or a named key such as return, escape, backspace, up or f2."""

    name: str
    time_ms: float
    modifiers: frozenset[str] = frozenset()
    """Any of shift, ctrl and alt."""
    repeat: bool = False
    """The key is being held, and the keyboard repeats it."""


@dataclass(frozen=True)
class Click:
    """A press of the left mouse button."""

    x_px: float
    y_px: float
    time_ms: float


Input = Key | Click
