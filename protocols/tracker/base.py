"""What a protocol needs of a tracker."""

import re
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple, Protocol

import numpy as np

from protocols.clock import Clock
from protocols.stage import Stage
from protocols.tracker.settings import CalibrationType, TrackerSettings
from stimuli_tools.common.errors import GazelabError
from stimuli_tools.geometry import Screen

SAMPLE_COLUMNS = (
    "time_ms",
    *(f"{eye}_{name}" for eye in ("left", "right") for name in ("x", "y", "pupil")),
)
"""The columns of a sample array: tracker time, then screen pixels and pupil size; NaN if lost."""
X_COLUMN = {"left": 1, "right": 4}
"""Where each eye's x stands, with y and pupil after it."""
NO_SAMPLES = np.empty((0, len(SAMPLE_COLUMNS)))

# The EyeLink's delays. The mock has them too, so that a simulation shows what they hold up.
MESSAGE_GAP_MS = 1.0
"""The Host takes about 20 messages in 10 ms, and loses the rest of a faster burst."""
SETTLING_MS = 100
"""The wait after a recording starts, and before it stops."""
CLOSING_MS = 500
"""The wait before a file is closed."""


class TrackerError(GazelabError):
    """The tracker does not answer, or refuses."""


class GazeEvent(NamedTuple):
    """A fixation, saccade or blink of both eyes; it ends just before `end_ms`."""

    kind: str
    start_ms: float
    end_ms: float


class GazeSource(Protocol):
    """Where a pilot's gaze comes from. Times are on the session's clock."""

    model: str
    fixation_ms: float
    """How long a calibration shows each target; 0 if it needs none."""

    def gaze(self, time_ms: np.ndarray) -> np.ndarray:
        """For rising times up to now: x, y and pupil of the left eye, then of the right."""

    def events(self, start_ms: float, end_ms: float) -> list[GazeEvent]: ...

    def draw_calibration(self) -> None:
        """Take on the error of a new calibration."""


@dataclass(frozen=True)
class TrackerContext:
    """What an adapter's ``connect`` is given. Fetched files go into `folder`."""

    settings: TrackerSettings
    screen: Screen
    clock: Clock
    folder: Path
    pilot_gaze: GazeSource | None = None
    autopilot: bool = False
    """Nobody is at the keys, so the tracker's set-up must end by itself."""

    @property
    def gaze(self) -> GazeSource:
        if self.pilot_gaze is None:
            raise ValueError("a tracker that is not real needs a source of gaze")
        return self.pilot_gaze


class ReadBack(NamedTuple):
    """A setting as it was sent and as the tracker reports it; `agrees` is None without a reply."""

    name: str
    sent: str
    reply: str
    agrees: bool | None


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

    def calibrate(self, stage: Stage, calibration_type: CalibrationType) -> None: ...

    def start_recording(self) -> None: ...

    def stop_recording(self) -> None: ...

    def drain(self) -> np.ndarray:
        """Every sample since the last call, in `SAMPLE_COLUMNS`."""

    def now_ms(self) -> float:
        """The time on the tracker's clock."""

    def await_message_gap(self) -> None:
        """Return when the next message can leave without waiting."""

    def message(self, text: str) -> None:
        """Write a line into the open file."""

    def show_status(self, text: str) -> None:
        """Show a line of ASCII on the tracker's own screen, if it has one."""

    def write_port(self, address: str, code: int) -> None:
        """Set an output port of the tracker's own computer, if it has one."""

    def read_back(self) -> list[ReadBack]:
        """Ask the tracker for each setting that it was sent on connecting."""

    def without_participant(self) -> AbstractContextManager[None]:
        """Within this, recordings have samples although nobody is in the chair."""

    def close(self) -> None: ...


def check_file_name(name: str) -> None:
    if not re.fullmatch(r"[A-Za-z0-9_]{1,8}", name):
        raise TrackerError(f"'{name}' is no tracker file name: use 1 to 8 letters or digits.")
