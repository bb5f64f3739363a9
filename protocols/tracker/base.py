"""What a protocol needs of a tracker."""

import re
from collections.abc import Callable
from pathlib import Path
from typing import Protocol

import numpy as np

from protocols.stage import Stage
from protocols.tracker.settings import TrackerSettings
from stimuli_tools.common.errors import GazelabError
from stimuli_tools.geometry import Rect

SAMPLE_COLUMNS = (
    "time_ms",
    *(f"{eye}_{name}" for eye in ("left", "right") for name in ("x", "y", "pupil")),
)
"""The columns of a sample array: tracker time, then screen pixels and pupil size; NaN if lost."""
X_COLUMN = {"left": 1, "right": 4}
"""Where each eye's x stands, with y and pupil after it."""
NO_SAMPLES = np.empty((0, len(SAMPLE_COLUMNS)))


class TrackerError(GazelabError):
    """The tracker does not answer, or refuses."""


class Tracker(Protocol):
    """An eye tracker. Every method but `close` may raise `TrackerError`."""

    settings: TrackerSettings
    equipment: dict[str, str]
    """Model, software and technology, for the methods paragraph."""

    def open_file(self, name: str) -> None:
        """Begin a recording file; the name has up to eight letters and digits."""

    def close_file(self) -> None:
        """End the open file, if there is one."""

    def fetch_file(self, name: str) -> Path:
        """Bring a closed file into the session's folder, whole, and return its path."""

    def calibrate(self, stage: Stage) -> None: ...

    def start_recording(self) -> None: ...

    def stop_recording(self) -> None: ...

    def drain(self) -> np.ndarray:
        """Every sample since the last call, in `SAMPLE_COLUMNS`."""

    def now_ms(self) -> float:
        """The time on the tracker's clock."""

    def message(self, text: str) -> None:
        """Write a line of ASCII into the open file."""

    def show_status(self, text: str) -> None:
        """Show a line of ASCII on the tracker's own screen, if it has one."""

    def close(self) -> None: ...


TrackerOpener = Callable[[Path], Tracker]
"""Connects to a tracker whose files go into the given folder."""


def check_file_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_]{1,8}", name):
        raise TrackerError(f"'{name}' is no tracker file name: use 1 to 8 letters or digits.")


def hv13_points_px(area: Rect) -> list[tuple[float, float]]:
    """The 13 targets: the centre, a 3 x 3 grid's border, and four half-way to the corners."""
    border = [(x, y) for y in (-1, 0, 1) for x in (-1, 0, 1) if x or y]
    inner = [(x, y) for y in (-0.5, 0.5) for x in (-0.5, 0.5)]
    centre_x, centre_y = area.centre_px
    return [
        (round(centre_x + x * area.width_px / 2), round(centre_y + y * area.height_px / 2))
        for x, y in [(0, 0), *border, *inner]
    ]
