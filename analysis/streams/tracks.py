"""One stream of one recording as arrays, and the table columns that hold it."""

import re
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Literal

import numpy as np

Kind = Literal["gaze", "body"]
PARTS = ("head", "left", "right")
GAZE_COLUMNS = ["gaze_x_deg", "gaze_y_deg"]
POSITION_COLUMNS = {part: [f"{part}_p{axis}" for axis in "xyz"] for part in PARTS}
POSITIONS = [name for names in POSITION_COLUMNS.values() for name in names]
ROTATION_COLUMNS = {part: [f"{part}_q{axis}" for axis in "xyzw"] for part in PARTS}
BODY_COLUMNS = [name for part in PARTS for name in POSITION_COLUMNS[part] + ROTATION_COLUMNS[part]]
COLUMNS: dict[Kind, list[str]] = {"gaze": GAZE_COLUMNS, "body": BODY_COLUMNS}
SHAPES: dict[Kind, tuple[int, int]] = {"gaze": (1, 2), "body": (3, 7)}


@dataclass(frozen=True, eq=False)
class Track:
    """The gaze, or the head and hands, of one recording."""

    subject: str
    recording: str
    t_s: np.ndarray
    values: np.ndarray
    """Frames x parts x channels: (n, 1, 2) in degrees, or (n, 3, 7) in metres and xyzw."""
    area_at: Callable[[np.ndarray], np.ndarray] | None = field(default=None, repr=False)
    """Gives the areas of interest that a version of this gaze falls on."""
    score_of: Callable[[np.ndarray], int] | None = field(default=None, repr=False)
    """Gives the game score that a version of this motion earns."""

    @property
    def kind(self) -> Kind:
        return kind_of(self.values)

    @property
    def key(self) -> tuple[str, str]:
        return self.subject, self.recording

    @cached_property
    def rate_hz(self) -> float:
        return rate_of(self.t_s)

    def holding(self, values: np.ndarray) -> "Track":
        changed = replace(self, values=values)
        vars(changed)["rate_hz"] = self.rate_hz  # The times are the same, and an audit asks often.
        return changed


def kind_of(values: np.ndarray) -> Kind:
    return "gaze" if values.shape[-1] == 2 else "body"


def rate_of(t_s: np.ndarray) -> float:
    """The usual frame rate, which gaps and rounded times do not bias. NaN for a single instant."""
    steps_s = np.diff(t_s)
    if not (steps_s > 0).any():
        return np.nan
    usual_s = np.median(steps_s[steps_s > 0])
    return float(1 / steps_s[steps_s < 2.1 * usual_s].mean())


def by_kind(tracks: Iterable[Track]) -> dict[Kind, list[Track]]:
    """Sort tracks by stream. A stream that nobody has is left out."""
    tracks = list(tracks)
    groups = {kind: [track for track in tracks if track.kind == kind] for kind in SHAPES}
    return {kind: group for kind, group in groups.items() if group}


def natural_order(name: str) -> list[tuple[int, str]]:
    """A sort key that puts recording 2 before recording 10."""
    return [(int(digits or -1), text) for digits, text in re.findall(r"(\d+)|(\D+)", name)]
