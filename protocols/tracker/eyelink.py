"""The EyeLink, through SR Research's pylink."""

import math
import os
import re
from collections.abc import Iterator
from contextlib import chdir, contextmanager, suppress
from pathlib import Path
from typing import Any

import numpy as np

from protocols.stage import Stage, Stop
from protocols.tracker.base import (
    CLOSING_MS,
    MESSAGE_GAP_MS,
    NO_SAMPLES,
    SETTLING_MS,
    ReadBack,
    TrackerContext,
    TrackerError,
    check_file_name,
)
from protocols.tracker.eyelink_display import open_display
from protocols.tracker.settings import CalibrationType, TrackerSettings
from stimuli_tools.common.errors import InputError
from stimuli_tools.geometry import Screen

_STATUS_CHARS = 79
_SYNONYMS = {
    **dict.fromkeys(("YES", "ON", "TRUE", "DIAMETER"), 1.0),
    **dict.fromkeys(("NO", "OFF", "FALSE", "AREA"), 0.0),
    "LEFT": 1.0,
    "RIGHT": 3.0,
}
TRANSFER_ATTEMPTS = 3
_REPLY_TIMEOUT_MS = 1000
_SILENCE_LIMIT_MS = 3000
_LOST = (np.nan,) * 3
_RESULTS = {27: "aborted", 1000: "no reply"}


def connect(context: TrackerContext) -> "EyeLink":
    """Connect to the address in rig.toml, and to no other."""
    address = context.settings.address
    if address is None:
        raise InputError(
            "rig.toml: tracker.address is not set, and gazelab never guesses it. Enter the "
            "address of your Host PC there, or pilot with --tracker dummy, mouse or mock."
        )
    import pylink

    try:
        link = pylink.EyeLink(str(address))
    except RuntimeError as error:
        raise TrackerError(
            f"No EyeLink answers at {address} ({error}). Start the Host software, "
            "and check the cable and tracker.address in rig.toml."
        ) from None
    return EyeLink(pylink, link, context)


class EyeLink:
    """Takes over an open link to a Host PC, and configures and checks the Host."""

    file_suffix = ".edf"

    def __init__(self, pylink: Any, link: Any, context: TrackerContext) -> None:
        self.settings = context.settings
        self._pylink, self._open_link, self._clock = pylink, link, context.clock
        self._folder = context.folder.resolve()
        self._host_settings = host_settings(context.settings, context.screen)
        self._recording = False
        self._last_sample_ms = self._last_heard_ms = 0.0
        self._last_message_ms = -math.inf
        try:
            self._graphics = open_display(pylink, link)
            self.equipment = self._configure()
        except BaseException:
            self.close()
            raise

    def open_file(self, name: str) -> None:
        check_file_name(name)
        with self._link(f"open the file {name}.EDF") as link:
            link.setOfflineMode()
            _succeed(link.openDataFile(f"{name}.EDF"))
        self._command("add_file_preamble_text 'RECORDED BY gazelab'")

    def close_file(self) -> None:
        self.stop_recording()
        with self._link("close its file") as link:
            link.setOfflineMode()
            self._pylink.pumpDelay(CLOSING_MS)
            with suppress(RuntimeError):  # It also raises if the file is closed already.
                link.closeDataFile()

    def fetch_file(self, name: str) -> Path:
        target = self._folder / f"{name}{self.file_suffix}"
        if target.exists():
            return target  # Only a verified transfer gets this name.
        for _ in range(TRANSFER_ATTEMPTS - 1):
            with suppress(TrackerError):
                return self._transfer(name, target)
            self._pylink.pumpDelay(1000)
        return self._transfer(name, target)

    def calibrate(self, stage: Stage, calibration_type: CalibrationType) -> None:
        self._set({"calibration_type": calibration_type})
        with self._link("calibrate") as link, self._graphics.drawing_on(stage):
            try:
                link.doTrackerSetup()  # Given a size, it would send one pixel too many.
            except RuntimeError as error:
                if "Escape" not in str(error):  # This is how it reports exitCalibration().
                    raise
        failure = self._graphics.failure
        if failure is not None:
            raise TrackerError(f"The calibration display failed: {failure!r}.") from failure
        if stage.stop_requested:
            raise Stop

    def start_recording(self) -> None:
        with self._link("start recording") as link:
            link.setOfflineMode()
            _succeed(link.startRecording(1, 1, 1, 1))
            self._recording = True
            self._pylink.pumpDelay(SETTLING_MS)
        self._last_heard_ms = self._clock.now_ms()

    def stop_recording(self) -> None:
        if not self._recording:
            return
        self._recording = False
        with self._link("stop recording") as link:
            self._pylink.pumpDelay(SETTLING_MS)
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

    def await_message_gap(self) -> None:
        # Waiting before the next message, not after this one, holds up no frame for a lone one.
        early_ms = self._last_message_ms + MESSAGE_GAP_MS - self._clock.now_ms()
        if early_ms > 0:
            self._clock.sleep(early_ms)

    def message(self, text: str) -> None:
        self.await_message_gap()
        with self._link("take a message") as link:
            _succeed(link.sendMessage(text))
        self._last_message_ms = self._clock.now_ms()

    def show_status(self, text: str) -> None:
        self._command(status_command(text))

    def write_port(self, address: str, code: int) -> None:
        # The * has the Host carry the command out at once, and the ! has it log the time.
        self._command(f"!*write_ioport {address} {code}")

    def read_back(self) -> list[ReadBack]:
        return [self._read_back(name) for name in self._host_settings]

    @contextmanager
    def without_participant(self) -> Iterator[None]:
        self._set({"aux_mouse_simulation": "YES"})
        try:
            yield
        finally:
            with suppress(TrackerError):  # The next connection turns it off as well.
                self._set({"aux_mouse_simulation": "NO"})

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
                f"The EyeLink could not {action} ({str(error).strip()}). "
                "Check the cable and the Host PC."
            ) from None

    def _command(self, text: str) -> None:
        with self._link(f"carry out `{text}`") as link:
            _succeed(link.sendCommand(text))

    def _set(self, values: dict[str, str]) -> None:
        with self._link("take its settings") as link:
            link.setOfflineMode()
        for name, value in values.items():
            self._command(f"{name} = {value}")

    def _configure(self) -> dict[str, str]:
        with self._link("tell its version") as link:
            software = link.getTrackerVersionString()
            has_target_data = link.getTrackerVersion() >= 3 and float(software.split()[-1]) >= 4
        self._set(data_filters(has_target_data=has_target_data) | self._host_settings)
        for found in map(self._read_back, ("sample_rate", "binocular_enabled")):
            if not found.agrees:
                raise TrackerError(
                    f"The EyeLink reports {found.name} = {found.reply or 'nothing'}, but rig.toml "
                    f"asks for {self.settings.rate_hz} Hz with eyes = {self.settings.eyes}. Choose "
                    "what your model and mount can do; an EyeLink 1000 records two eyes at up to "
                    "1000 Hz."
                )
        if self._read_back("aux_mouse_simulation").agrees is False:
            raise TrackerError(
                "The EyeLink stays in mouse simulation, and would record the Host PC's mouse as "
                "gaze. Turn Mouse Simulation off in the Host's options."
            )
        return {
            "model": "SR Research EyeLink",
            "software": software,
            "technology": "video, pupil and corneal reflection",
            "pupil_measure": "area",
        }

    def _read_back(self, name: str) -> ReadBack:
        with self._link(f"report its {name}") as link:
            link.readRequest(name)
            deadline_ms = self._clock.now_ms() + _REPLY_TIMEOUT_MS
            while not (reply := link.readReply()) and self._clock.now_ms() < deadline_ms:
                self._pylink.pumpDelay(5)
        sent, reply = self._host_settings[name], (reply or "").strip()
        return ReadBack(name, sent, reply, agrees(sent, reply))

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
        draft = target.with_stem(f"{name}.partial")
        draft.unlink(missing_ok=True)
        # By a bare name, since on Windows the library cannot open a path that is not ASCII.
        with self._link(f"send {name}.EDF") as link, chdir(self._folder):
            size = link.receiveDataFile(f"{name}.EDF", draft.name)
            arrived = draft.stat().st_size if draft.exists() else 0
            if size <= 0 or arrived != size:
                raise RuntimeError(f"{arrived} of {size} bytes arrived")
        with draft.open("r+b") as file:
            os.fsync(file.fileno())
        return draft.rename(target)


def _succeed(result: int) -> None:
    if result != 0:
        raise RuntimeError(_RESULTS.get(result, f"error code {result}"))


def data_filters(*, has_target_data: bool) -> dict[str, str]:
    """Which events and sample fields go into the file, and which over the link."""
    target = ",HTARGET" if has_target_data else ""
    events = "LEFT,RIGHT,FIXATION,SACCADE,BLINK,BUTTON,INPUT"
    return {
        "file_event_filter": f"{events},MESSAGE",
        "link_event_filter": events,
        "file_sample_data": f"LEFT,RIGHT,GAZE,GAZERES,HREF,PUPIL,AREA,STATUS,INPUT{target}",
        "link_sample_data": f"LEFT,RIGHT,GAZE,GAZERES,AREA,STATUS,INPUT{target}",
    }


def host_settings(settings: TrackerSettings, screen: Screen) -> dict[str, str]:
    """The settings in the order in which they are sent."""
    right_mm, top_mm = screen.width_mm / 2, screen.height_mm / 2
    area = "{} {}".format(*settings.calibration_area)
    return {
        # The Host keeps these from whichever experiment ran last.
        "aux_mouse_simulation": "NO",
        "corneal_mode": "YES",
        "heuristic_filter": "1 2",
        "pupil_size_diameter": "NO",
        "binocular_enabled": "YES" if settings.eyes == "both" else "NO",
        **({} if settings.eyes == "both" else {"active_eye": settings.eyes.upper()}),
        "sample_rate": str(settings.rate_hz),
        "screen_pixel_coords": f"0 0 {screen.width_px - 1} {screen.height_px - 1}",
        "screen_phys_coords": f"{-right_mm}, {top_mm}, {right_mm}, {-top_mm}",
        "screen_distance": f"{screen.distance_mm:g}",
        "calibration_area_proportion": area,
        "validation_area_proportion": area,
        "generate_default_targets": "YES",
        # The Host lays its targets out when it gets this one, so it comes after the area.
        "calibration_type": settings.calibration_type,
    }


def status_command(text: str) -> str:
    """A command is a printf format to pylink, and a percent sign in it can crash Python."""
    plain = re.sub(r"[^\w ,.:/()+-]", "_", text, flags=re.ASCII)
    return f"record_status_message '{plain[:_STATUS_CHARS]}'"


def agrees(sent: str, reply: str) -> bool | None:
    """Whether a reply names the value that was sent; None if it is no value of that kind.

    The Host has its own spelling: 1 for YES, more decimals, and two distances for one.
    """
    ours, theirs = _values(sent), _values(reply)
    if not theirs or {type(value) for value in theirs} != {type(ours[0])}:
        return None
    if isinstance(ours[0], str):
        return ours == theirs if len(ours) == len(theirs) else None
    return all(our == their for our, their in zip(ours, theirs, strict=False))


def _values(text: str) -> list[float | str]:
    return [_value(word) for word in text.upper().replace(",", " ").split()]


def _value(word: str) -> float | str:
    with suppress(ValueError):
        return float(f"{float(word):.4g}")
    return _SYNONYMS.get(word, word)
