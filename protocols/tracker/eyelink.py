"""The EyeLink, through SR Research's pylink."""

import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from protocols.clock import Clock
from protocols.stage import Stage, Stop
from protocols.tracker.base import NO_SAMPLES, TrackerError, check_file_name
from protocols.tracker.eyelink_display import custom_display
from protocols.tracker.settings import TrackerSettings
from stimuli_tools.common.errors import InputError, require
from stimuli_tools.geometry import Screen

TRANSFER_ATTEMPTS = 3
_REPLY_TIMEOUT_MS = 1000
_SILENCE_LIMIT_MS = 3000
_LOST = (np.nan,) * 3


def connect(settings: TrackerSettings, screen: Screen, clock: Clock, folder: Path) -> "EyeLink":
    """Connect to the address in rig.toml, and to no other."""
    if settings.address is None:
        raise InputError(
            "rig.toml: tracker.address is not set, and gazelab never guesses it. Enter the "
            "address of your Host PC there, or pilot with --tracker mouse or --tracker mock."
        )
    require("pylink", "The EyeLink")
    import pylink

    return EyeLink(pylink, settings, screen, clock, folder)


class EyeLink:
    """A connection to a Host PC, configured and checked."""

    def __init__(
        self, pylink: Any, settings: TrackerSettings, screen: Screen, clock: Clock, folder: Path
    ) -> None:
        self.settings = settings
        self._pylink, self._screen, self._clock, self._folder = pylink, screen, clock, folder
        self._recording = False
        self._last_sample_ms = self._last_heard_ms = 0.0
        try:
            self._open_link = pylink.EyeLink(str(settings.address))
        except RuntimeError as error:
            raise TrackerError(
                f"No EyeLink answers at {settings.address} ({error}). Start the Host software, "
                "and check the cable and tracker.address in rig.toml."
            ) from None
        try:
            self.equipment = self._configure()
        except BaseException:
            self.close()
            raise

    def open_file(self, name: str) -> None:
        check_file_name(name)
        with self._link(f"open the file {name}.EDF") as link:
            link.setOfflineMode()
            _succeed(link.openDataFile(f"{name}.EDF"))
            link.sendCommand("add_file_preamble_text 'RECORDED BY gazelab'")

    def close_file(self) -> None:
        self.stop_recording()
        with self._link("close its file") as link:
            link.setOfflineMode()
            self._pylink.pumpDelay(500)
            link.closeDataFile()  # Its result is an error code if no file was open.

    def fetch_file(self, name: str) -> Path:
        target = self._folder / f"{name}.edf"
        if target.exists():
            return target  # Only a verified transfer gets this name.
        for _ in range(TRANSFER_ATTEMPTS - 1):
            with suppress(TrackerError):
                return self._transfer(name, target)
            self._pylink.pumpDelay(1000)
        return self._transfer(name, target)

    def calibrate(self, stage: Stage) -> None:
        with self._link("calibrate") as link:
            graphics = custom_display(self._pylink, link, stage)
            link.setOfflineMode()
            self._pylink.openGraphicsEx(graphics)
            try:
                link.doTrackerSetup()  # Given a size, it would send one pixel too many.
            except RuntimeError as error:
                if "Escape" not in str(error):  # pylink may report leaving the set-up this way.
                    raise
            finally:
                self._pylink.closeGraphics()
        if graphics.failure is not None:
            raise TrackerError(
                f"The calibration display failed: {graphics.failure!r}."
            ) from graphics.failure
        if stage.stop_requested:
            raise Stop

    def start_recording(self) -> None:
        with self._link("start recording") as link:
            link.setOfflineMode()
            _succeed(link.startRecording(1, 1, 1, 1))
            self._recording = True
            self._pylink.pumpDelay(100)
        self._last_heard_ms = self._clock.now_ms()

    def stop_recording(self) -> None:
        if not self._recording:
            return
        self._recording = False
        with self._link("stop recording") as link:
            self._pylink.pumpDelay(100)
            link.stopRecording()
            while link.getNextData():
                pass  # What is left in the queue must not pass for the next recording's samples.

    def drain(self) -> np.ndarray:
        if not self._recording:
            return NO_SAMPLES
        with self._link("go on recording") as link:
            rows = []
            while kind := link.getNextData():
                if kind == self._pylink.SAMPLE_TYPE:
                    rows.append(self._row(link.getFloatData()))
            if rows:
                self._last_heard_ms = self._clock.now_ms()
                return np.array(rows)
            _succeed(link.isRecording())  # 0 means that it is recording.
            if self._clock.now_ms() - self._last_heard_ms > _SILENCE_LIMIT_MS:
                raise RuntimeError("no samples arrive")
        return NO_SAMPLES

    def now_ms(self) -> float:
        with self._link("tell the time") as link:
            return link.trackerTimeUsec() / 1000

    def message(self, text: str) -> None:
        with self._link("take a message") as link:
            link.sendMessage(text)

    def show_status(self, text: str) -> None:
        with self._link("take a command") as link:
            link.sendCommand(f"record_status_message '{text[:79]}'")

    def close(self) -> None:
        link, self._open_link = self._open_link, None
        if link is not None:
            with suppress(RuntimeError):
                link.close()

    @contextmanager
    def _link(self, action: str) -> Iterator[Any]:
        try:
            # After close(), pylink would send to its default address.
            if self._open_link is None or not self._open_link.isConnected():
                raise RuntimeError("the link is down")
            yield self._open_link
        except RuntimeError as error:
            raise TrackerError(
                f"The EyeLink at {self.settings.address} could not {action} ({error}). "
                "Check the cable and the Host PC."
            ) from None

    def _configure(self) -> dict[str, str]:
        with self._link("take its settings") as link:
            link.setOfflineMode()
            software = link.getTrackerVersionString()
            has_target_data = link.getTrackerVersion() >= 3 and float(software.split()[-1]) >= 4
            for command in _commands(self.settings, self._screen, has_target_data):
                link.sendCommand(command)
            self._confirm(link, "sample_rate", str(self.settings.rate_hz))
            self._confirm(link, "binocular_enabled", "1" if self.settings.eyes == "both" else "0")
        return {
            "model": "SR Research EyeLink",
            "software": software,
            "technology": "video, pupil and corneal reflection",
            "pupil_measure": "area",
        }

    def _confirm(self, link: Any, name: str, wanted: str) -> None:
        link.readRequest(name)
        deadline_ms = self._clock.now_ms() + _REPLY_TIMEOUT_MS
        while not (reply := link.readReply()):
            if self._clock.now_ms() > deadline_ms:
                raise RuntimeError(f"it did not report its {name}")
            self._pylink.pumpDelay(5)
        found = reply.strip().upper()
        found = {"YES": "1", "ON": "1", "TRUE": "1", "NO": "0", "OFF": "0", "FALSE": "0"}.get(
            found, found
        )
        if found.split(".")[0] != wanted:
            raise TrackerError(
                f"The EyeLink reports {name} = {reply.strip()}, but rig.toml asks for "
                f"{self.settings.rate_hz} Hz with eyes = {self.settings.eyes}. Choose what your "
                "model and mount can do; an EyeLink 1000 records two eyes at up to 1000 Hz."
            )

    def _row(self, sample: Any) -> tuple[float, ...]:
        time_ms = sample.getTime()
        if time_ms == self._last_sample_ms:
            time_ms += 0.5  # At 2000 Hz, whole milliseconds may come twice.
        self._last_sample_ms = time_ms
        return time_ms, *self._eye(sample.getLeftEye()), *self._eye(sample.getRightEye())

    def _eye(self, eye: Any) -> tuple[float, ...]:
        if eye is None:
            return _LOST
        x_px, y_px = eye.getGaze()
        if self._pylink.MISSING_DATA in (x_px, y_px) or not eye.getPupilSize():
            return _LOST
        return x_px, y_px, eye.getPupilSize()

    def _transfer(self, name: str, target: Path) -> Path:
        # pylink picks another name rather than write over what a failed attempt left.
        draft = target.with_name(f"{name}-partial.edf")
        draft.unlink(missing_ok=True)
        with self._link(f"send {name}.EDF") as link:
            size = link.receiveDataFile(f"{name}.EDF", str(draft.resolve()))
            arrived = draft.stat().st_size if draft.exists() else 0
            if size <= 0 or arrived != size:
                raise RuntimeError(f"{arrived} of {size} bytes arrived")
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        return draft.rename(target)


def _commands(settings: TrackerSettings, screen: Screen, has_target_data: bool) -> list[str]:
    target = ",HTARGET" if has_target_data else ""
    events = "LEFT,RIGHT,FIXATION,SACCADE,BLINK,BUTTON,INPUT"
    right_mm, top_mm = screen.width_mm / 2, screen.height_mm / 2
    area = "{} {}".format(*settings.calibration_area)
    return [
        f"file_event_filter = {events},MESSAGE",
        f"link_event_filter = {events}",
        f"file_sample_data = LEFT,RIGHT,GAZE,GAZERES,HREF,PUPIL,AREA,STATUS,INPUT{target}",
        f"link_sample_data = LEFT,RIGHT,GAZE,GAZERES,AREA,STATUS,INPUT{target}",
        f"binocular_enabled = {'YES' if settings.eyes == 'both' else 'NO'}",
        *([] if settings.eyes == "both" else [f"active_eye = {settings.eyes.upper()}"]),
        f"sample_rate = {settings.rate_hz}",
        "pupil_size_diameter = NO",
        f"screen_pixel_coords = 0 0 {screen.width_px - 1} {screen.height_px - 1}",
        f"screen_phys_coords = {-right_mm}, {top_mm}, {right_mm}, {-top_mm}",
        f"screen_distance = {screen.distance_mm:g}",
        f"calibration_area_proportion = {area}",
        f"validation_area_proportion = {area}",
        # The Host lays its targets out when it gets this one, so it comes after the area.
        "calibration_type = HV13",
    ]


def _succeed(result: int) -> None:
    if result != 0:
        raise RuntimeError(f"error code {result}")
