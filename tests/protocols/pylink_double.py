"""A stand-in for pylink and the Host PC behind it. It opens no socket.

It is stricter than pylink's dummy mode: it refuses calls in the wrong mode, bad names, bad
argument types and unknown commands. What it gets wrong by `Misuse` is a fault of the driver; what
it raises as RuntimeError is a fault that a test asked for.
"""

import re
from collections import deque
from dataclasses import dataclass, field
from pathlib import Path
from typing import ClassVar

import numpy as np

UPTIME_MS = 5_000_000
MISSING_DATA = -32768
SAMPLE_TYPE, ENDFIX, LOSTDATAEVENT = 200, 8, 0x3F
_NUMBER, _WORDS = r"-?\d+(\.\d+)?", r"[A-Z]+(,[A-Z]+)*"
OFFLINE_COMMANDS = {
    "file_event_filter": _WORDS,
    "link_event_filter": _WORDS,
    "file_sample_data": _WORDS,
    "link_sample_data": _WORDS,
    "binocular_enabled": "YES|NO",
    "active_eye": "LEFT|RIGHT",
    "sample_rate": "250|500|1000|2000",
    "pupil_size_diameter": "YES|NO",
    "screen_pixel_coords": r"0 0 \d+ \d+",
    "screen_phys_coords": ", ".join([_NUMBER] * 4),
    "screen_distance": _NUMBER,
    "calibration_type": "HV(3|5|9|13)",
    "calibration_area_proportion": f"{_NUMBER} {_NUMBER}",
    "validation_area_proportion": f"{_NUMBER} {_NUMBER}",
}


class Misuse(BaseException):
    """Not an Exception, so that no handler in the driver can hide it."""


def demand(condition, what):
    if not condition:
        raise Misuse(what)


@dataclass
class Host:
    """The Host PC, which outlives connections. `gaze` is a software tracker's gaze source."""

    clock: object
    gaze: object = None
    software: str = "EYELINK CL 5.15"
    max_binocular_hz: int = 2000
    settings: dict = field(default_factory=dict)
    files: dict = field(default_factory=dict)
    open_file: str | None = None
    mode: str = "offline"
    addresses: list = field(default_factory=list)
    keys: list = field(default_factory=list)
    calibrations: int = 0
    # Faults
    link_up: bool = True
    offset_px: float = 0.0
    eyes_lost: bool = False
    drop_every: int = 0
    failing_transfers: int = 0
    short_transfers: int = 0
    camera_line: object = bytes(range(64))
    after_calibration: object = None


class KeyInput:
    def __init__(self, key, state=0):
        demand(isinstance(key, int), "a key code is an int")
        self.key = key


class EyeLinkCustomDisplay:
    def draw_cross_hair(self):
        self.draw_line(90, 80, 102, 80, 2)
        self.draw_lozenge(40, 30, 110, 90, 4)


@dataclass
class SampleData:
    values: np.ndarray

    def getGaze(self):
        return (MISSING_DATA,) * 2 if np.isnan(self.values[0]) else tuple(self.values[:2])

    def getPupilSize(self):
        return np.nan_to_num(self.values[2])


@dataclass
class Sample:
    time: float
    left: SampleData | None
    right: SampleData | None

    def getTime(self):
        return self.time

    def getLeftEye(self):
        return self.left

    def getRightEye(self):
        return self.right


class Pylink:
    """The module."""

    KeyInput, EyeLinkCustomDisplay = KeyInput, EyeLinkCustomDisplay
    CONSTANTS: ClassVar = {
        "MISSING_DATA": MISSING_DATA,
        "SAMPLE_TYPE": SAMPLE_TYPE,
        "ENTER_KEY": 0x0D,
        "ESC_KEY": 0x1B,
        "CURS_UP": 0x4800,
        "CURS_DOWN": 0x5000,
        "CURS_LEFT": 0x4B00,
        "CURS_RIGHT": 0x4D00,
        "PAGE_UP": 0x4900,
        "PAGE_DOWN": 0x5100,
        "F2_KEY": 0x3C00,
        "JUNK_KEY": 1,
    }

    def __init__(self, host):
        vars(self).update(self.CONSTANTS)
        self._host, self._graphics = host, None

    def EyeLink(self, address):
        demand(isinstance(address, str) and address, "the address is text")
        self._host.addresses.append(address)
        if not self._host.link_up:
            raise RuntimeError("Could not connect to tracker")
        return Link(self, self._host)

    def pumpDelay(self, delay):
        demand(isinstance(delay, int), "a delay is an int")
        self._host.clock.sleep(delay)

    def openGraphicsEx(self, display):
        demand(isinstance(display, EyeLinkCustomDisplay) and not self._graphics, "one display")
        self._graphics = display

    def closeGraphics(self):
        self._graphics = None


class Link:
    """``pylink.EyeLink``."""

    def __init__(self, pylink, host):
        self._pylink, self._host, self._closed = pylink, host, False
        self._queue, self._item, self._reply, self._next_ms = deque(), None, None, 0
        self._leave_setup = False

    def isConnected(self):
        return int(self._host.link_up and not self._closed)

    def close(self):
        self._closed = True

    def getTrackerVersion(self):
        return 3

    def getTrackerVersionString(self):
        return self._host.software

    def trackerTimeUsec(self):
        return 1000 * (self._host.clock.now_ms() + UPTIME_MS)

    def setOfflineMode(self):
        self._use()
        self._host.mode = "offline"

    def sendCommand(self, text):
        self._use()
        if re.fullmatch(r"(record_status_message|add_file_preamble_text) '[ -&(-~]{1,79}'", text):
            return 0
        name, _, value = text.partition(" = ")
        demand(re.fullmatch(OFFLINE_COMMANDS.get(name, "(?!)"), value), f"bad command: {text}")
        demand(self._host.mode == "offline", f"{name} needs offline mode")
        demand("HTARGET" not in value or self._host.software >= "EYELINK CL 4", "HTARGET needs 4")
        if name == "sample_rate" and self._host.settings["binocular_enabled"] == "YES":
            value = str(min(int(value), self._host.max_binocular_hz))
        self._host.settings[name] = value
        return 0

    def readRequest(self, name):
        self._use()
        value = self._host.settings[name]
        self._reply = deque([None, {"YES": "1", "NO": "0"}.get(value, value)])

    def readReply(self):
        return self._reply.popleft()

    def openDataFile(self, name):
        self._use()
        demand(re.fullmatch(r"\w{1,8}\.EDF", name, re.ASCII), f"bad file name: {name}")
        demand(name not in self._host.files, f"{name} would be overwritten")
        demand(self._host.mode == "offline", "files open in offline mode")
        self._host.files[name], self._host.open_file = [], name
        return 0

    def closeDataFile(self):
        self._use()
        demand(self._host.mode == "offline", "files close in offline mode")
        was_open, self._host.open_file = self._host.open_file, None
        return 0 if was_open else -1

    def receiveDataFile(self, source, destination):
        self._use()
        demand(source != self._host.open_file, "an open file cannot be sent")
        demand(isinstance(destination, str) and not Path(destination).exists(), "a new file name")
        if self._host.failing_transfers or source not in self._host.files:
            self._host.failing_transfers = max(0, self._host.failing_transfers - 1)
            raise RuntimeError("File transfer failed")
        # The EDF format is closed, so this is a file that no reader can open.
        content = "\n".join(["SR_RESEARCH_1000FILE", *self._host.files[source]]).encode()
        cut = len(content) // 2 if self._host.short_transfers else len(content)
        self._host.short_transfers = max(0, self._host.short_transfers - 1)
        Path(destination).write_bytes(content[:cut])
        return len(content)

    def sendMessage(self, text):
        self._use()
        demand(re.fullmatch(r"[ -~]{1,129}", text), f"bad message: {text!r}")
        demand(not re.match(r"-?\d+ ", text), "a leading integer would count as lateness")
        demand(self._host.open_file, "a message without a file is lost")
        self._host.files[self._host.open_file].append(text)
        return 0

    def startRecording(self, *flags):
        self._use()
        demand(flags == (1, 1, 1, 1) and all(type(flag) is int for flag in flags), "four ints")
        demand(self._host.mode == "offline" and self._host.open_file, "offline, with a file")
        self._host.mode, self._next_ms = "recording", np.ceil(self._host.clock.now_ms())
        return 0

    def stopRecording(self):
        self._use()
        demand(self._host.mode == "recording", "nothing to stop")
        self._fill_queue()
        self._host.mode = "offline"

    def isRecording(self):
        return 0 if self._host.mode == "recording" and self._host.link_up else -1

    def getNextData(self):
        if not self._queue and self._host.mode == "recording":
            self._fill_queue()
        kind, self._item = self._queue.popleft() if self._queue else (0, None)
        return kind

    def getFloatData(self):
        return self._item

    def exitCalibration(self):
        self._leave_setup = True

    def doTrackerSetup(self):
        self._use()
        demand(self._pylink._graphics and self._host.mode == "offline", "offline, with graphics")
        self._leave_setup = False
        try:
            for _ in self._setup_steps(self._pylink._graphics):
                self._host.keys += [key.key for key in self._pylink._graphics.get_input_key()]
                if self._leave_setup:
                    break
        except BaseException as error:
            raise Misuse("an exception in a callback crashes the interpreter") from error
        if self._leave_setup:
            raise RuntimeError("Escape key pressed")
        self._host.calibrations += 1
        if self._host.after_calibration:
            self._host.after_calibration(self._host)

    def _setup_steps(self, display):
        """What the Host does when the operator looks at the camera, and then calibrates."""
        yield display.setup_cal_display()
        demand(display.setup_image_display(64, 4) == 1, "image set-up returns 1")
        display.set_image_palette(*[list(range(0, 256, 4))] * 3)
        display.image_title("LEFT")
        for line in range(1, 5):
            display.draw_image_line(64, line, 4, self._host.camera_line)
        yield display.get_mouse_state()
        display.exit_image_display()
        display.clear_cal_display()
        for x, y in [(512, 384), (200, 100), (800, 650)]:
            display.draw_cal_target(x, y)
            display.play_beep(1)
            yield self._host.clock.sleep(500)
            display.erase_cal_target()
        display.alert_printf("Calibration result: GOOD")
        yield display.exit_cal_display()

    def _use(self):
        demand(not self._closed, "after close(), pylink uses the network")
        if not self._host.link_up:
            raise RuntimeError("link terminated")

    def _fill_queue(self):
        host = self._host
        step_ms = 1000 / int(host.settings["sample_rate"])
        time_ms = np.arange(self._next_ms, host.clock.now_ms(), step_ms)
        if not len(time_ms) or not host.link_up:
            return
        self._next_ms = time_ms[-1] + step_ms
        gaze = host.gaze.gaze(time_ms) + (host.offset_px, 0, 0) * 2
        gaze *= np.nan if host.eyes_lost else 1
        both = host.settings["binocular_enabled"] == "YES"
        left, right = (both or host.settings["active_eye"] == eye for eye in ("LEFT", "RIGHT"))
        for time, row in zip(time_ms, gaze, strict=True):
            if host.drop_every and time // step_ms % host.drop_every == 0:
                self._queue.append((LOSTDATAEVENT, object()))
                continue
            eyes = SampleData(row[:3]) if left else None, SampleData(row[3:]) if right else None
            self._queue.append((SAMPLE_TYPE, Sample(float(int(time + UPTIME_MS)), *eyes)))
        self._queue.append((ENDFIX, object()))
