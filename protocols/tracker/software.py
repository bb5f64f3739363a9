"""The tracker behind the mock and the mouse: it samples a gaze source, and writes ASC."""

import math
import os
from contextlib import AbstractContextManager, nullcontext
from pathlib import Path
from typing import BinaryIO

import numpy as np

from protocols.stage import Stage
from protocols.tracker import asc_writer
from protocols.tracker.asc_writer import TimedLine
from protocols.tracker.base import (
    CLOSING_MS,
    MESSAGE_GAP_MS,
    NO_SAMPLES,
    SETTLING_MS,
    X_COLUMN,
    GazeEvent,
    ReadBack,
    TrackerContext,
    TrackerError,
    check_file_name,
)
from protocols.tracker.settings import CalibrationType, targets_px
from stimuli_tools.common import messages

UPTIME_MS = 1_000_000
"""A real tracker's clock is far from zero, and from ours. So is this one."""
# A fixed date keeps a simulated cohort the same, byte for byte, whenever it is made.
_DATE = "Sat Jan  1 00:00:00 2000"


def connect(context: TrackerContext) -> "SoftwareTracker":
    return SoftwareTracker(context)


class SoftwareTracker:
    """Writes each recording into its file when the recording stops."""

    def __init__(self, context: TrackerContext, suffix: str = ".asc") -> None:
        self.settings = context.settings
        self.equipment = {"model": context.gaze.model, "pupil_measure": "area"}
        self._source, self._screen, self._clock = context.gaze, context.screen, context.clock
        self._folder, self._suffix = context.folder.resolve(), suffix
        self._file: BinaryIO | None = None
        self._next_sample_ms: float | None = None
        self._samples: list[np.ndarray] = []
        self._messages: list[TimedLine] = []
        self._last_message_ms = -math.inf

    def open_file(self, name: str) -> None:
        check_file_name(name)
        self.close_file()
        self._file = (self._folder / f"{name}{self._suffix}").open("xb")
        self._write(asc_writer.header(self._source.model, _DATE))
        self.message(messages.SIMULATED)

    def close_file(self) -> None:
        if self._file is None:
            return
        try:
            self.stop_recording()
            self._clock.sleep(CLOSING_MS)
            os.fsync(self._file.fileno())
        finally:
            self._file.close()
            self._file = None

    def fetch_file(self, name: str) -> Path:
        path = self._folder / f"{name}{self._suffix}"
        if not path.exists():
            raise TrackerError(f"{path} was never written.")
        return path

    def calibrate(self, stage: Stage, calibration_type: CalibrationType) -> None:
        area = self._screen.central_area(*self.settings.calibration_area)
        for target_px in targets_px(area, calibration_type) if self._source.fixation_ms else ():
            stage.hold(stage.show(stage.target(target_px)) + self._source.fixation_ms)
        self._source.draw_calibration()

    def start_recording(self) -> None:
        if self._file is None:
            raise TrackerError("Recording cannot start before a file is open.")
        self._next_sample_ms = math.ceil(self.now_ms())
        self._clock.sleep(SETTLING_MS)

    def stop_recording(self) -> None:
        if self._next_sample_ms is None:
            return
        self._clock.sleep(SETTLING_MS)
        self.drain()
        samples, lines = np.concatenate(self._samples), self._messages
        self._next_sample_ms, self._samples, self._messages = None, [], []
        events = [
            GazeEvent(kind, start_ms + UPTIME_MS, end_ms + UPTIME_MS)
            for kind, start_ms, end_ms in self._source.events(*samples[[0, -1], 0] - UPTIME_MS)
        ]
        self._write(asc_writer.block(samples, events, lines, self.settings, self._screen))

    def drain(self) -> np.ndarray:
        if self._next_sample_ms is None:
            return NO_SAMPLES
        step_ms = 1000 / self.settings.rate_hz
        time_ms = np.arange(self._next_sample_ms, self.now_ms(), step_ms, dtype=float)
        if not len(time_ms):
            return NO_SAMPLES
        self._next_sample_ms = time_ms[-1] + step_ms
        samples = np.column_stack([time_ms, self._source.gaze(time_ms - UPTIME_MS)])
        for eye, column in X_COLUMN.items():
            if eye not in self.settings.eye_names:
                samples[:, column : column + 3] = np.nan
        self._samples.append(samples)
        return samples

    def now_ms(self) -> float:
        return self._clock.now_ms() + UPTIME_MS

    def await_message_gap(self) -> None:
        early_ms = self._last_message_ms + MESSAGE_GAP_MS - self._clock.now_ms()
        if early_ms > 0:
            self._clock.sleep(early_ms)

    def message(self, text: str) -> None:
        self.await_message_gap()
        self._last_message_ms = self._clock.now_ms()
        line = asc_writer.message(self.now_ms(), text)
        if self._next_sample_ms is None:
            self._write(f"{line.text}\n".encode())
        else:
            self._messages.append(line)

    def show_status(self, text: str) -> None:
        pass

    def write_port(self, address: str, code: int) -> None:
        pass

    def read_back(self) -> list[ReadBack]:
        return []

    def without_participant(self) -> AbstractContextManager[None]:
        return nullcontext()

    def close(self) -> None:
        self.close_file()

    def _write(self, data: bytes) -> None:
        if self._file is None:
            raise TrackerError("A message cannot be written before a file is open.")
        self._file.write(data)
        self._file.flush()
