"""gazelab's own work in each frame of a trial, and how soon after its flip a trigger goes out.

Real trials of 48 items run on the real driver and recorder, with two eyes at 2000 Hz. The link
hands out ready-made samples of pylink's own classes, and the triggers go to a pseudo-terminal.
Drawing, what pylink spends on the network, and a real port's own delay are not included.

It needs Linux or macOS.
"""

import argparse
import os
import select
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pylink

from protocols.clock import VirtualClock
from protocols.display.base import WindowlessDisplay
from protocols.display.pages import Pages
from protocols.recorder import Recorder
from protocols.stage import Stage
from protocols.steps.scenes import Scenery
from protocols.tasks.registry import task_function
from protocols.tracker.base import TrackerContext
from protocols.tracker.eyelink import EyeLink
from protocols.trial import Apparatus, LiveTrial
from protocols.triggers import SerialLine, Triggers
from stimuli_tools.catalogue import load_catalogue
from stimuli_tools.geometry import GAZE3P_SCREEN
from study.folder import Study
from study.rig import Rig
from study.running.enrolment import enrol
from study.running.planning import study_surface
from study.setup.stimuli import prepare_stimuli
from study.templates import as_toml

FRAME_MS = 1000 / 60
PLACES_DEG = [[3 * column - 10.5, 3 * row - 7.5] for row in range(6) for column in range(8)]
ITEMS = ", ".join(
    f'{{name="disc{number}", shape="disc", size_deg=1, position_deg={place_deg}}}'
    for number, place_deg in enumerate(PLACES_DEG)
)
CASES = {"timed": "", "gaze": ', until_gaze="any", until_away_s=2'}
STUDY = """
[session]
tasks = ["search"]
[tasks.search]
repeats = {trials}
steps = [
  {{do="fixate"}},
  {{do="show", seconds=3, trigger=7, marks={{late=900}}, items=[{items}]{more}}},
]
"""


class Link:
    """Accepts every command, and has a sample at the centre ready for each half millisecond."""

    def __init__(self, clock):
        self.sample, self.clock = pylink.Sample.__new__(pylink.Sample), clock
        eye = pylink.tracker.SampleData(0, 0, 0, 0, 900.0, 961.5, 538.5)
        vars(self.sample).update(__time__=0.0, __leftData__=eye, __rightData__=eye)

    def __getattr__(self, name):
        answers = {"isConnected": 1, "getTrackerVersionString": "CL 5.0"}
        return lambda *_: answers.get(name, 0)

    def readRequest(self, name):  # noqa: N802
        self.readReply = lambda: {"sample_rate": "2000", "binocular_enabled": "1"}.get(name, "0")

    def trackerTimeUsec(self):  # noqa: N802
        return 1000 * self.clock.now_ms()

    def startRecording(self, *_):  # noqa: N802
        self.sample.__time__ = round(self.clock.now_ms())
        return 0

    def getNextData(self):  # noqa: N802
        return pylink.SAMPLE_TYPE if self.sample.__time__ < self.clock.now_ms() else 0

    def getFloatData(self):  # noqa: N802
        self.sample.__time__ += 0.5
        return self.sample

    def receiveDataFile(self, _, path):  # noqa: N802
        return Path(path).write_bytes(b"EDF")


class TimedDisplay(WindowlessDisplay):
    """Measures the CPU time from each refresh to the next wait or flip, while the items are up."""

    frame_ms = FRAME_MS

    def __init__(self, clock):
        super().__init__(clock)
        self.work_ms, self.onset_work_ms, self.flipped_s = [], [], 0.0
        self._began_s, self._has_items, self._is_onset = 0.0, False, False

    def show(self, scene):
        self.wait(0)
        self._has_items = self._is_onset = len(scene.shapes) >= 48
        self.flipped_s = time.perf_counter()
        return self.clock.now_ms()

    def wait(self, until_ms):
        if self._has_items:
            frames = self.onset_work_ms if self._is_onset else self.work_ms
            frames.append(1000 * (time.thread_time() - self._began_s))
        self.clock.sleep(FRAME_MS)
        self._began_s, self._is_onset = time.thread_time(), False


class TimedLine(SerialLine):
    """Measures the time from the flip until the code can be read at the other end."""

    def __init__(self, display):
        self.display, self.delays_ms = display, []
        self.far_end, near_end = os.openpty()
        super().__init__(os.ttyname(near_end), 115200)

    def write(self, code):
        super().write(code)
        if code:
            while select.select([self.far_end], [], [])[0] and code not in os.read(self.far_end, 9):
                pass
            self.delays_ms.append(1000 * (time.perf_counter() - self.display.flipped_s))


def run(root, trials, more):
    toml = STUDY.format(trials=trials, items=ITEMS, more=more)
    (root / "study.toml").write_text(toml, encoding="utf-8")
    rig = Rig(screen=GAZE3P_SCREEN, tracker={"rate_hz": 2000})
    (root / "rig.toml").write_text(as_toml(rig), encoding="utf-8")
    study, clock = Study(root), VirtualClock()
    prepare_stimuli(study)
    (session,) = enrol(study, load_catalogue(study.stimuli), {"P1": "P1"}, "mock")
    settings, plan = study.settings, session.header.plan
    display = TimedDisplay(clock)
    line, stage = TimedLine(display), Stage(display, Pages(rig.screen, settings.appearance))
    module = SimpleNamespace(**vars(pylink) | {"pumpDelay": int})
    context = TrackerContext(rig.tracker, rig.screen, clock, session.folder)
    recorder = Recorder(EyeLink(module, Link(clock), context), session)
    stage.each_frame, stage.triggers = recorder.poll, Triggers(clock, line, 10)
    surface = study_surface(study)
    scenery = Scenery(stage.pages, settings.texts, surface, plan.pictures, study.stimuli)
    session.start_run({})
    with recorder.file():
        for planned in plan.trials:
            trial = LiveTrial(Apparatus(stage, recorder, session, scenery, settings), planned, 1.5)
            trial.run(task_function(settings, "search"))
    return {
        "work in a frame": display.work_ms,
        "work in the onset's frame": display.onset_work_ms,
        "flip to trigger": line.delays_ms,
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=200)
    trials = parser.parse_args().trials
    print("| Step | Measure | Count | Median (ms) | 99th percentile (ms) |\n|---|---|--:|--:|--:|")
    for case, more in CASES.items():
        with tempfile.TemporaryDirectory() as folder:
            for name, values_ms in run(Path(folder), trials, more).items():
                median_ms, high_ms = np.percentile(values_ms, [50, 99])
                print(f"| {case} | {name} | {len(values_ms)} | {median_ms:.2f} | {high_ms:.2f} |")


if __name__ == "__main__":
    main()
