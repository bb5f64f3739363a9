"""Recording segments: the stretches between starting and stopping the tracker."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import pandas as pd

PAUSE_MS = 250.0
"""A longer time between two samples is a pause in the recording, not a dropped sample."""
JUMP_MS = 10_000.0
"""A tracker that is recording never leaves out this much."""
CORNEAL_TRACKING = "pupil and corneal reflection"
PUPIL_TRACKING = "pupil only"


@dataclass
class Segment:
    """One recording segment. Eyes, rate and coordinates can differ from one to the next."""

    number: int
    """What the ``segment`` column calls it. In a file, segments count from 1."""
    start_ms: float
    end_ms: float = np.nan
    """Later than its last sample."""
    eyes: tuple[str, ...] = ()
    rate_hz: float = np.nan
    coordinates: str = "gaze"
    """Of its samples: gaze (on the screen), href (head-referenced) or pupil (in the camera)."""
    event_coordinates: str = "gaze"
    pupil_measure: str | None = None
    """area or diameter."""
    tracking: str | None = None

    @property
    def interval_ms(self) -> float:
        """The time from one sample to the next, or 0 if it is unknown."""
        return 1000 / self.rate_hz if self.rate_hz > 0 else 0.0

    def cover(self, time_ms: np.ndarray) -> None:
        """Take from the times of its samples whatever the file left unsaid."""
        if not self.rate_hz > 0 and len(time_ms) > 1:
            steps_ms = np.diff(time_ms)
            # At 120 Hz a clock of whole milliseconds steps by 8, 9 and 8, so the median won't do.
            step_ms = steps_ms[steps_ms <= 1.5 * np.median(steps_ms)].mean()
            self.rate_hz = float(round(1000 / step_ms)) if step_ms > 0 else np.nan
        if len(time_ms):
            self.extend(float(time_ms[0]), float(time_ms[-1]))

    def extend(self, first_ms: float, last_ms: float) -> None:
        """Make room for data from `first_ms` up to and including `last_ms`."""
        self.start_ms = float(np.fmin(self.start_ms, first_ms))
        if not self.end_ms > last_ms:
            self.end_ms = float(last_ms) + (self.interval_ms or 1.0)


def rows_of_segments(samples: pd.DataFrame) -> dict[int, slice]:
    """Return the rows of each segment that has samples."""
    numbers = samples["segment"].to_numpy()
    edges = [0, *(np.flatnonzero(numbers[1:] != numbers[:-1]) + 1).tolist(), len(numbers)]
    return {int(numbers[a]): slice(a, b) for a, b in pairwise(edges) if b > a}


def split_at_pauses(time_ms: np.ndarray) -> list[slice]:
    """Return the rows of each continuous stretch."""
    edges = [0, *(np.flatnonzero(np.diff(time_ms) > PAUSE_MS) + 1).tolist(), len(time_ms)]
    return [slice(a, b) for a, b in pairwise(edges) if b > a]


def segments_from_data(samples: pd.DataFrame, eyes: tuple[str, ...]) -> list[Segment]:
    """Describe the segments of samples that come without a file, as gaze on the screen."""
    time_ms = samples["time_ms"].to_numpy(float)
    segments = []
    for number, rows in rows_of_segments(samples).items():
        segments.append(Segment(number, np.nan, eyes=eyes))
        segments[-1].cover(time_ms[rows])
    return segments
