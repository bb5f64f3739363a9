"""How an item moves: `move` as a researcher writes it, and where that puts the item when."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, NamedTuple, Self

import numpy as np
from numpy.typing import ArrayLike
from pydantic import Field, model_validator

from stimuli_tools.catalogue import Clip, Picture
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.settings import Settings, Sparse
from stimuli_tools.geometry import Screen

MAX_PATH_ROWS = 100_000

_Px = Annotated[float, Field(ge=0, le=16384)]
_Deg = Annotated[float, Field(ge=-80, le=80)]
PointPx = tuple[_Px, _Px]
PointDeg = tuple[_Deg, _Deg]


class Move(Settings, Sparse):
    """A line from the item's position to a point, or a path from a table."""

    to_deg: PointDeg | None = None
    """Where the line ends, from the centre of the screen. The speed in degrees is constant."""
    to_px: PointPx | None = None
    """The same from the top left of the screen. The speed in pixels is constant."""
    seconds: Annotated[float, Field(ge=0.001)] | None = None
    """How long one way along the line takes."""
    speed_deg_s: Annotated[float, Field(gt=0)] | None = None
    """Instead of `seconds`: the mean speed along the line."""
    path: str = ""
    """Instead of a line: a table with the columns time_ms, x_deg and y_deg, or x_px and y_px. The
    item's centre goes straight from each row to the next."""
    delay_s: float = Field(0, ge=0)
    """How long it stands still first."""
    back_and_forth: bool = False
    """Turn round at each end, for as long as the step lasts. Otherwise it stays at the end."""
    sine: bool = False
    """Slow down towards the ends of the line. Back and forth, that is a sine wave."""

    @model_validator(mode="after")
    def _check(self) -> Self:
        if sum(map(bool, (self.to_deg, self.to_px, self.path))) != 1:
            raise ValueError("give it one of to_deg, to_px and path.")
        if self.path and (self.seconds or self.speed_deg_s or self.sine):
            raise ValueError("a path has its own times. Take out seconds, speed_deg_s and sine.")
        if not self.path and bool(self.seconds) == bool(self.speed_deg_s):
            raise ValueError("give it either seconds or speed_deg_s.")
        return self


class Motion(NamedTuple):
    """A placed item's move."""

    move: Move
    start_px: tuple[float, float]
    """The point that the move takes along: the item's position, or that of the one it follows."""


class Trajectory:
    """How far a moving item is from its starting place at any time after its step's onset."""

    def __init__(self, motion: Motion, pictures: Mapping[str, Picture], screen: Screen) -> None:
        self._move, self._start_px = move, start_px = motion
        self._screen = screen
        if move.path:
            clip = pictures[move.path].clip or Clip()
            rows, self._in_degrees = np.array(clip.path), clip.path_in_degrees
            self._times_ms, self._points = rows[:, 0], rows[:, 1:]
        else:
            self._in_degrees = move.to_deg is not None
            start_deg = screen.to_deg(*start_px)
            end_deg = move.to_deg or screen.to_deg(*(move.to_px or start_px))
            seconds = move.seconds or math.dist(start_deg, end_deg) / (move.speed_deg_s or 1)
            self._times_ms = np.array([0, max(1, 1000 * seconds)])
            ends = (start_deg, end_deg) if self._in_degrees else (start_px, move.to_px)
            self._points = np.array(ends, float)

    @property
    def duration_ms(self) -> float:
        """Until it comes to rest, which back and forth it never does."""
        move = self._move
        return math.inf if move.back_and_forth else 1000 * move.delay_s + float(self._times_ms[-1])

    @property
    def corners_px(self) -> np.ndarray:
        """The shift at each end and turn of its way, a row each."""
        return np.rint(self._as_shift_px(*self._points.T)).astype(int)

    def shift_px(self, time_ms: ArrayLike, *, exact: bool = False) -> np.ndarray:
        """A row of x and y for each time, in whole pixels as the item is drawn, unless `exact`."""
        way_ms = self._times_ms[-1]
        ways = np.maximum(0, np.atleast_1d(time_ms) - 1000 * self._move.delay_s) / way_ms
        share = 1 - np.abs(ways % 2 - 1) if self._move.back_and_forth else np.minimum(ways, 1)
        if self._move.sine:
            share = (1 - np.cos(np.pi * share)) / 2
        x, y = (np.interp(share * way_ms, self._times_ms, axis) for axis in self._points.T)
        shifts_px = self._as_shift_px(x, y)
        return shifts_px if exact else np.rint(shifts_px).astype(int)

    def _as_shift_px(self, x: np.ndarray, y: np.ndarray) -> np.ndarray:
        points_px = np.column_stack(self._screen.to_px(x, y) if self._in_degrees else (x, y))
        return points_px - self._start_px


def read_path(file: Path) -> Clip:
    """Read a user's table of times and positions."""
    from stimuli_tools.common.user_table import read_table

    names = ("time_ms", "time_s", "x_deg", "y_deg", "x_px", "y_px")
    table = read_table(file, expect=names)
    unit = "px" if table.find("x_px") else "deg"
    time = "time_s" if table.find("time_s") and not table.find("time_ms") else "time_ms"
    columns = [table.require(name) for name in (time, f"x_{unit}", f"y_{unit}")]
    if not 2 <= len(table.text) <= MAX_PATH_ROWS:
        raise InputError(
            f"{file}: a path takes 2 to {MAX_PATH_ROWS:,} rows, and it has {len(table.text):,}."
        )
    numbers = [table.numbers(column).astype(float) for column in columns]
    for column, values in zip(columns, numbers, strict=True):
        missing = ~np.isfinite(values)
        if missing.any():
            raise table.fault(column, missing, "is no number. Fill it in, or delete the row.")
        if column != columns[0] and unit == "deg" and (far := values.abs() > 80).any():
            raise table.fault(column, far, "is over 80 degrees. For pixels, write x_px and y_px.")
    early = (numbers[0] < 0) | (numbers[0].diff() <= 0)
    if early.any():
        raise table.fault(columns[0], early, "is out of order. Times rise, from 0 or later.")
    numbers[0] *= 1000 if time == "time_s" else 1
    return Clip(
        duration_ms=numbers[0].iloc[-1],
        path=tuple(zip(*numbers, strict=True)),
        path_in_degrees=unit == "deg",
    )
