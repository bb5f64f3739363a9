"""gazelab's own work in each frame of a session, with two eyes at 2000 Hz, drawing aside.

The real driver drains a link that hands out ready-made samples of pylink's own classes, and the
real recorder saves them. What pylink itself spends on the network is not included.
"""

import argparse
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pylink

from protocols.clock import VirtualClock
from protocols.display.base import WindowlessDisplay
from protocols.display.pages import Pages
from protocols.display.settings import Appearance
from protocols.gaze_checks import await_fixation
from protocols.quality import Quality
from protocols.recorder import Recorder
from protocols.stage import Stage
from protocols.tracker.base import Bench
from protocols.tracker.eyelink import EyeLink
from protocols.tracker.settings import TrackerSettings
from stimuli_tools.geometry import GAZE3P_SCREEN

FRAME_MS = 1000 / 60


class Link:
    """Accepts every command, and has a sample ready for each half millisecond."""

    def __init__(self):
        self.sample = pylink.Sample.__new__(pylink.Sample)
        eye = pylink.tracker.SampleData(0, 0, 0, 0, 900.0, 961.5, 538.5)
        vars(self.sample).update(__time__=0.0, __leftData__=eye, __rightData__=eye)
        self.now_ms = 0.0

    def __getattr__(self, name):
        answers = {"isConnected": 1, "getTrackerVersionString": "CL 5.0"}
        return lambda *_: answers.get(name, 0)

    def readRequest(self, name):  # noqa: N802
        self.readReply = lambda: {"sample_rate": "2000", "binocular_enabled": "1"}.get(name, "0")

    def trackerTimeUsec(self):  # noqa: N802
        return 1000 * self.now_ms

    def getNextData(self):  # noqa: N802
        return pylink.SAMPLE_TYPE if self.sample.__time__ < self.now_ms else 0

    def getFloatData(self):  # noqa: N802
        self.sample.__time__ += 0.5
        return self.sample

    def receiveDataFile(self, _, path):  # noqa: N802
        return Path(path).write_bytes(b"EDF")


class TimedDisplay(WindowlessDisplay):
    """Measures the time from the end of one flip to the start of the next."""

    frame_ms = FRAME_MS

    def __init__(self, clock, link):
        super().__init__(clock)
        self.link, self.work_ms, self.flipped_s = link, [], None

    def wait(self, until_ms):
        if self.flipped_s is not None:
            self.work_ms.append(1000 * (time.perf_counter() - self.flipped_s))
        self.clock.sleep(FRAME_MS)
        self.link.now_ms = self.clock.now_ms()
        self.flipped_s = time.perf_counter()


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=100)
    trials, clock = parser.parse_args().trials, VirtualClock()
    link = Link()
    module = SimpleNamespace(**vars(pylink) | {"pumpDelay": int})
    display = TimedDisplay(clock, link)
    stage = Stage(display, Pages(GAZE3P_SCREEN, Appearance()))
    with tempfile.TemporaryDirectory() as name:
        settings = TrackerSettings(rate_hz=2000)
        tracker = EyeLink(module, link, Bench(settings, GAZE3P_SCREEN, clock, Path(name)))
        header = SimpleNamespace(token="", screen=GAZE3P_SCREEN)
        journal = SimpleNamespace(folder=Path(name), header=header, all=lambda _: [], add=id)
        recorder = Recorder(tracker, journal)
        stage.each_frame = recorder.poll
        with recorder.file():
            for _ in range(trials):
                with recorder.recording():
                    display.flipped_s = None
                    await_fixation(stage, recorder, Quality(), limit_deg=1.5)
                    stage.hold(stage.now_ms() + 7000)
                recorder.sync()
    print(f"{len(display.work_ms)} frames at 60 Hz, each with 33 binocular samples")
    for percentile in (50, 99, 99.9):
        print(f"percentile {percentile}: {np.percentile(display.work_ms, percentile):.3f} ms")


if __name__ == "__main__":
    main()
