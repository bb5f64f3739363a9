"""One tracker file in memory, whatever its format."""

import re
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.io.calibrations import read_calibrations
from analysis.io.segments import Segment, segments_from_data
from analysis.io.typed_table import typed_table
from stimuli_tools.common.messages import SIGNATURE, SIMULATED

EYES = ("left", "right")
EVENT_COLUMNS = {
    "kind": "str",
    "eye": "str",
    "segment": "int32",
    "start_ms": "float64",
    "end_ms": "float64",
    "duration_ms": "float64",
    "x": "float64",
    "y": "float64",
    "end_x": "float64",
    "end_y": "float64",
    "pupil": "float64",
    "amplitude_deg": "float64",
    "peak_velocity_deg_s": "float64",
}
MESSAGE_COLUMNS = {"time_ms": "float64", "text": "str"}
INPUT_COLUMNS = {"time_ms": "float64", "source": "str", "value": "int64"}
UNKNOWN_TIME = 2**32 - 1
"""What a file gives as the start of an event whose beginning the library did not see."""

_LATENESS = re.compile(r"([-+]?\d{1,9})\s+(\S.*)", re.DOTALL)
_BOUNDS = r"\s*=?\s*" + r"[\s,]+".join([r"(-?\d{1,6}(?:\.\d+)?)"] * 4)
_HOST_VERSION = re.compile(r"(EYELINK.* v\d[^(]*)(?:\((.+)\))?")


def split_lateness(text: str) -> tuple[int, str]:
    """Split a message into its leading integer, which is its lateness in ms, and the rest."""
    match = _LATENESS.fullmatch(text)
    return (int(match[1]), match[2]) if match else (0, text)


class Recording:
    """The samples, events and messages of one file, on the tracker's clock.

    Only `samples` and `messages` are needed to make one; the rest is then derived from them.

    Attributes
    ----------
    samples
        ``time_ms``, ``segment``, and ``left_x``, ``left_y``, ``left_pupil``, ``right_x``, ... for
        each recorded eye, NaN when lost; then any further columns of the file. Positions are as
        recorded: their `Segment` says whether they are screen pixels.
    events
        The tracker's fixations, saccades and blinks. ``end_ms`` is the time of the last sample,
        and ``duration_ms`` counts that sample too.
    messages
        ``time_ms`` and ``text``, as logged.
    calibrations
        One row for each result of a calibration, validation, validation point or drift check.
    segments
        One `Segment` for each time that the tracker was started.
    inputs
        Changes of the input port and the buttons: ``time_ms``, ``source``, ``value``.
    header
        The lines of the file's preamble.
    path
        The file, if there is one.
    """

    def __init__(
        self,
        samples: pd.DataFrame,
        events: pd.DataFrame | None = None,
        messages: pd.DataFrame | None = None,
        calibrations: pd.DataFrame | None = None,
        *,
        segments: Sequence[Segment] | None = None,
        inputs: pd.DataFrame | None = None,
        header: Sequence[str] = (),
        path: Path | None = None,
    ) -> None:
        self.samples = samples if "segment" in samples else samples.assign(segment=1)
        self.events = typed_table([], EVENT_COLUMNS) if events is None else events
        self.messages = typed_table([], MESSAGE_COLUMNS) if messages is None else messages
        self.calibrations = (
            read_calibrations(self.messages) if calibrations is None else calibrations
        )
        self.segments = tuple(
            segments_from_data(self.samples, self.eyes) if segments is None else segments
        )
        self.inputs = typed_table([], INPUT_COLUMNS) if inputs is None else inputs
        self.header = tuple(header)
        self.path = path

    def __repr__(self) -> str:
        return (
            f"<Recording {self.name}: {len(self.samples)} samples, {len(self.events)} events, "
            f"{len(self.messages)} messages, {len(self.segments)} segments>"
        )

    @property
    def name(self) -> str:
        """What messages to the user call it."""
        return str(self.path or "The recording")

    @property
    def eyes(self) -> tuple[str, ...]:
        """The eyes that have samples or events."""
        with_events = set(self.events["eye"].unique())
        return tuple(eye for eye in EYES if f"{eye}_x" in self.samples or eye in with_events)

    @cached_property
    def timeline(self) -> list[tuple[float, str]]:
        """The messages in order of logging, with their lateness taken off time and text."""
        time_ms, texts = self.messages["time_ms"].to_numpy(float), self.messages["text"].tolist()
        timeline = []
        for row in np.argsort(time_ms, kind="stable"):
            lateness_ms, text = split_lateness(texts[row])
            timeline.append((float(time_ms[row]) - lateness_ms, text))
        return timeline

    @cached_property
    def is_gazelab(self) -> bool:
        """Whether a gazelab session recorded it."""
        return any(text == SIGNATURE for _, text in self.timeline)

    @property
    def simulated(self) -> bool:
        """Whether it says that it holds no real gaze."""
        return any(text.startswith(SIMULATED) for _, text in self.timeline)

    @cached_property
    def gaze_bounds(self) -> tuple[float, ...] | None:
        """What the tracker calls the screen's left, top, right and bottom, if it says."""
        return self._bounds("GAZE_COORDS") or self._bounds("DISPLAY_COORDS")

    @property
    def resolution_px(self) -> tuple[int, int] | None:
        """Width and height of the screen, if the messages give them."""
        bounds = self._bounds("DISPLAY_COORDS") or self._bounds("GAZE_COORDS")
        if bounds is None:
            return None
        left, top, right, bottom = bounds
        # Some software names the last pixel (1919), and some the edge (1920).
        width_px, height_px = round(abs(right - left)), round(abs(bottom - top))
        return width_px + width_px % 2, height_px + height_px % 2

    @property
    def equipment(self) -> dict[str, str]:
        """What the file says of model, software, technology, calibration and pupil_measure."""
        host = next(filter(None, map(_HOST_VERSION.fullmatch, self.header)), None)
        patterns = self.calibrations["pattern"].dropna().unique()
        measures = sorted({segment.pupil_measure or "" for segment in self.segments} - {""})
        tracking = sorted({segment.tracking or "" for segment in self.segments} - {""})
        facts = {
            "model": host and f"SR Research {host[2] or 'EyeLink'}",
            "software": host and " ".join(host[1].split()),
            "technology": "; ".join(f"video-based, {mode}" for mode in tracking),
            "calibration": ", ".join(patterns),
            "pupil_measure": " and ".join(measures),
        }
        return {name: value for name, value in facts.items() if value}

    def _bounds(self, keyword: str) -> tuple[float, ...] | None:
        for _, text in reversed(self.timeline):
            if text.startswith(keyword) and (match := re.match(keyword + _BOUNDS, text)):
                left, top, right, bottom = map(float, match.groups())
                if left != right and top != bottom:
                    return left, top, right, bottom
        return None
