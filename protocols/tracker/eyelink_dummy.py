# ruff: noqa: N802 - the link bears the names of the library that it stands in for
"""A rehearsal: the EyeLink driver on the real pylink in its dummy mode, which dials nothing.

Every call goes through pylink. Its dummy has no samples, replies, clock, targets or file, and
only these come from the mock.
"""

import inspect
from collections import deque
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from protocols.stage import Stage
from protocols.tracker.base import X_COLUMN, TrackerContext, TrackerError
from protocols.tracker.eyelink import EyeLink
from protocols.tracker.eyelink_display import HostKey, SetupDisplay
from protocols.tracker.settings import CalibrationType, targets_px
from protocols.tracker.software import SoftwareTracker

_EYE_FLAGS = {"left": 0x8000, "right": 0x4000}
_CAMERA_SIZE = (384, 320)
_POLL_MS = 20
_GLANCE_MS = 600


def connect(context: TrackerContext) -> "DummyEyeLink":
    import pylink

    return DummyEyeLink(pylink, context)


class DummyEyeLink(EyeLink):
    """The driver, with a simulated Host behind pylink's dummy."""

    file_suffix = ".asc"

    def __init__(self, pylink: Any, context: TrackerContext) -> None:
        super().__init__(pylink, _DummyLink(pylink, context), context)
        self._context = context
        self.equipment = {
            "model": f"{context.gaze.model}, through pylink's dummy mode",
            "pupil_measure": "area",
        }

    def calibrate(self, stage: Stage, calibration_type: CalibrationType) -> None:
        self._graphics.relay = _Setup(self._pylink, self._graphics, self._context, calibration_type)
        super().calibrate(stage, calibration_type)


class _DummyLink:
    """``pylink.EyeLink(None)``. Each method calls it first, and then adds what it cannot give."""

    def __init__(self, pylink: Any, context: TrackerContext) -> None:
        self._pylink = pylink
        self._link = pylink.EyeLink(None)  # Without the None, it would dial a default address.
        # The Host's disk is the session's folder too, so that a killed run's file can be fetched.
        self._mock = SoftwareTracker(context, suffix=".host")
        self._settings: dict[str, str] = {}
        self._reply = ""
        self._queue: deque[list[float]] = deque()
        self._row: list[float] = []
        self._blank_sample = dict.fromkeys(inspect.signature(pylink.Sample).parameters, (0, 0)) | {
            "type": pylink.SAMPLE_TYPE,
            "flags": sum(_EYE_FLAGS[eye] for eye in context.settings.eye_names),
        }

    def __getattr__(self, name: str) -> Any:
        return getattr(self._link, name)

    def sendCommand(self, text: str) -> int:
        name, _, value = text.partition(" = ")
        self._settings[name] = value
        return self._link.sendCommand(text)

    def readRequest(self, name: str) -> int:
        self._reply = self._settings[name]
        return self._link.readRequest(name)

    def readReply(self) -> str:
        return self._link.readReply() or self._reply

    def trackerTimeUsec(self) -> float:
        self._link.trackerTimeUsec()
        return 1000 * self._mock.now_ms()

    def sendMessage(self, text: str) -> int:
        result = self._link.sendMessage(text)
        self._mock.message(text)
        return result

    def startRecording(self, *flags: int) -> int:
        result = self._link.startRecording(*flags)
        self._mock.start_recording()
        return result

    def stopRecording(self) -> None:
        self._link.stopRecording()
        self._mock.stop_recording()

    def getNextData(self) -> int:
        self._link.getNextData()
        if not self._queue:
            samples = np.nan_to_num(self._mock.drain(), nan=self._pylink.MISSING_DATA)
            # An empty row ends the batch, or a hurried clock would refill it for ever.
            self._queue += [*samples.tolist(), []]
        self._row = self._queue.popleft()
        return self._pylink.SAMPLE_TYPE if self._row else 0

    def getFloatData(self) -> Any:
        self._link.getFloatData()
        left, right = (self._row[column : column + 3] for column in X_COLUMN.values())
        gx, gy, pa = zip(left, right, strict=True)
        measured = {"time": self._row[0], "gx": gx, "gy": gy, "pa": pa}
        return self._pylink.Sample(**self._blank_sample | measured)

    def openDataFile(self, name: str) -> int:
        result = self._link.openDataFile(name)
        self._mock.open_file(Path(name).stem)
        return result

    def closeDataFile(self) -> int:
        self._mock.close_file()
        return self._link.closeDataFile()

    def receiveDataFile(self, source: str, destination: str) -> int:
        self._link.receiveDataFile(source, destination)
        try:
            return self._mock.fetch_file(Path(source).stem).rename(destination).stat().st_size
        except TrackerError as error:
            raise RuntimeError(str(error)) from None

    def close(self) -> None:
        self._link.close()
        self._mock.close()


class _Setup:
    """The Host's side of the set-up, which takes one step each time that pylink polls for keys."""

    def __init__(
        self,
        pylink: Any,
        display: SetupDisplay,
        context: TrackerContext,
        calibration_type: CalibrationType,
    ) -> None:
        self._display, self._clock, self._gaze = display, context.clock, context.gaze
        self._enter, self._escape = pylink.ENTER_KEY, pylink.ESC_KEY
        area = context.screen.central_area(*context.settings.calibration_area)
        self._targets_px = targets_px(area, calibration_type)
        self._keys: list[int] = []
        self._steps = self._unattended() if context.autopilot else self._attended()
        next(self._steps)

    def __call__(self, keys: list[HostKey]) -> list[HostKey]:
        """Take the operator's keys. Only an Escape in the menu goes on, and ends the set-up."""
        self._clock.sleep(_POLL_MS)
        self._keys = [key.code for key in keys]
        return next(self._steps) or []

    def _attended(self) -> Iterator[list[HostKey] | None]:
        while True:
            yield None
            if self._escape in self._keys:
                yield [HostKey(self._escape)]
                continue
            if self._enter in self._keys:
                self._show_camera()
                yield from self._await(self._enter, self._escape, ord("c"))
                self._display.exit_image_display()
            while ord("c") in self._keys:
                yield from self._calibrate()
                self._display.alert_printf("Rehearsal: press Enter to accept the calibration.")
                yield from self._await(self._enter, self._escape)
                self._keys = [ord("c")] if self._escape in self._keys else []
                self._display.alert_printf("")

    def _unattended(self) -> Iterator[list[HostKey] | None]:
        yield None
        yield from self._pass(_GLANCE_MS)
        self._show_camera()
        yield from self._pass(_GLANCE_MS)
        self._display.exit_image_display()
        yield from self._calibrate()
        while True:
            yield [HostKey(self._escape)]

    def _calibrate(self) -> Iterator[None]:
        self._display.clear_cal_display()
        for target_px in self._targets_px:
            self._display.draw_cal_target(*target_px)
            yield from self._pass(self._gaze.fixation_ms)
            self._display.erase_cal_target()
        self._gaze.draw_calibration()

    def _show_camera(self) -> None:
        """A dark disc on grey, sent line by line as a Host sends its camera's image."""
        width, height = _CAMERA_SIZE
        y, x = np.ogrid[:height, :width]
        image = np.where(np.hypot(x - width / 2, y - height / 2) < height / 8, 20, 150)
        self._display.setup_image_display(width, height)
        self._display.__updateimgsize__(width, height)
        self._display.set_image_palette(*[range(256)] * 3)
        self._display.image_title("Rehearsal: a simulated camera")
        for number, line in enumerate(image.tolist(), start=1):
            self._display.draw_image_line(width, number, height, line)

    def _pass(self, duration_ms: float) -> Iterator[None]:
        until_ms = self._clock.now_ms() + duration_ms
        while self._clock.now_ms() < until_ms:
            yield None

    def _await(self, *codes: int) -> Iterator[None]:
        yield None
        while not set(codes) & set(self._keys):
            yield None
