"""How soon a boundary changes the screen, beside the usual loop that reads gaze once a frame.

The real step, recorder, EyeLink driver and PsychoPy window run against a link that hands out two
eyes at 2000 Hz. The screen's refresh is simulated, so a virtual screen will do (`xvfb-run -a`).
Time is this thread's CPU time plus what it sleeps, which other programs cannot disturb. That
leaves out the graphics card's work, the network, and any delay of the system in waking us.
"""

import argparse
import math
import tempfile
import time
from pathlib import Path
from types import SimpleNamespace

import numpy as np
import pylink
from frame_work import Link

from protocols.display.pages import Pages
from protocols.display.settings import Appearance, Monitor
from protocols.display.window import Window
from protocols.planning.planned import PlannedTrial
from protocols.recorder import Recorder
from protocols.stage import Stage
from protocols.steps.scenes import StepScene
from protocols.steps.show import Show
from protocols.steps.showing import Onset, Showing
from protocols.tracker.base import TrackerContext
from protocols.tracker.eyelink import EyeLink
from protocols.tracker.settings import TrackerSettings
from stimuli_tools.geometry import Screen

SCREEN = Screen(width_px=1024, height_px=768, width_mm=400, height_mm=300, distance_mm=700)
PAGES = Pages(SCREEN, Appearance())
BOUNDARY_PX = 512
STEP = Show(
    do="show", text="The cat sat.", then="The dog sat.", boundary_px=BOUNDARY_PX, seconds=0.15
)
BEFORE, AFTER = (
    StepScene(
        PAGES.notice(text).shapes,
        gaze_contingent=True,
        planned=PlannedTrial(task="reading", trial=1, kind="main"),
        step=STEP,
    )
    for text in (STEP.text, STEP.then)
)


class WorkClock:
    """CPU time and sleeps. It also notes the work since the last sleep."""

    speed = 1.0

    def __init__(self):
        self.offset_ms = self.woke_ms = 0.0

    def now_ms(self):
        return 1000 * time.thread_time() + self.offset_ms

    def sleep(self, duration_ms):
        self.offset_ms += duration_ms
        self.woke_ms = self.now_ms()


class Reader(Link):
    """Gaze lies left of the boundary until `crosses_ms`."""

    def __init__(self, clock):
        super().__init__(clock)
        self.crosses_ms = math.inf
        self.eyes = [pylink.tracker.SampleData(0, 0, 0, 0, 900.0, x, 384.0) for x in (400.0, 600.0)]

    def startRecording(self, *_):  # noqa: N802
        self.sample.__time__, self.crosses_ms = math.floor(self.clock.now_ms()), math.inf
        return 0

    def stopRecording(self):  # noqa: N802
        self.sample.__time__ = math.inf

    def getNextData(self):  # noqa: N802
        return pylink.SAMPLE_TYPE if self.sample.__time__ + 0.5 <= self.clock.now_ms() else 0

    def getFloatData(self):  # noqa: N802
        sample = super().getFloatData()
        eye = self.eyes[sample.__time__ >= self.crosses_ms]
        vars(sample).update(__leftData__=eye, __rightData__=eye)
        return sample


class TimedWindow(Window):
    """Each flip waits for the next refresh. It notes the changed scene's flip."""

    def __init__(self, refresh_hz):
        super().__init__(SCREEN, Monitor(refresh_hz=refresh_hz), PAGES.appearance, WorkClock())
        self.change = None
        swap = self._window.flip

        def flip():
            asked_ms = self.clock.now_ms()
            swap()
            self.clock.sleep(self.refresh_after(asked_ms) - self.clock.now_ms())

        self._window.flip = flip

    def refresh_after(self, time_ms):
        return self.frame_ms * math.ceil(time_ms / self.frame_ms)

    def show(self, scene):
        onset_ms = super().show(scene)
        if scene is AFTER:
            self.change = onset_ms, self._work_ms, self._drawing_ms
        return onset_ms

    def _flip(self):
        self._work_ms = self.clock.now_ms() - self.clock.woke_ms
        return super()._flip()


def gazelab(stage, recorder, onset_ms):
    showing = Showing(stage, recorder, BEFORE, changed=AFTER, refresh_ms=stage.display.frame_ms)
    onset = Onset(onset_ms, onset_ms, 0)
    showing.wait(onset, onset, STEP.seconds, stop_at_break=False)


def once_a_frame(stage, recorder, _onset_ms):
    while not (recorder.tracker.drain()[:, 1] > BOUNDARY_PX).any():
        stage.display.show(BEFORE)
    stage.display.show(AFTER)


def measure(loop, window, recorder, link, trials):
    stage, rng, rows = Stage(window, PAGES), np.random.default_rng(1), []
    stage.each_frame = recorder.poll
    for _ in range(trials):
        window.prepare(BEFORE, AFTER)
        with recorder.recording():
            onset_ms = stage.show(BEFORE)
            link.crosses_ms = round(2 * (onset_ms + rng.uniform(2, 4) * window.frame_ms)) / 2
            loop(stage, recorder, onset_ms)
        changed_ms, *times_ms = window.change
        frames_late = round((changed_ms - window.refresh_after(link.crosses_ms)) / window.frame_ms)
        rows.append((changed_ms - link.crosses_ms, frames_late, *times_ms))
    delay_ms, frames_late, work_ms, drawing_ms = np.transpose(rows)
    print(f"{loop.__name__}: {np.mean(frames_late == 0):.1%} at the first refresh after the sample")
    print(f"  sample to refresh: mean {delay_ms.mean():.1f} ms, most {delay_ms.max():.1f} ms")
    if frames_late.any():
        lead_ms = (delay_ms - window.frame_ms)[frames_late > 0].max()
        print(f"  those that missed it came at most {lead_ms:.2f} ms before it")
    for name, values_ms in (("own work", work_ms), ("PsychoPy's drawing", drawing_ms)):
        median_ms, rare_ms = np.percentile(values_ms, [50, 99])
        print(f"  {name}: median {median_ms:.2f} ms, 99th percentile {rare_ms:.2f} ms")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--trials", type=int, default=500)
    parser.add_argument("--refresh-hz", type=float, default=60)
    options = parser.parse_args()
    with TimedWindow(options.refresh_hz) as window, tempfile.TemporaryDirectory() as name:
        link, module = Reader(window.clock), SimpleNamespace(**vars(pylink) | {"pumpDelay": int})
        context = TrackerContext(TrackerSettings(rate_hz=2000), SCREEN, window.clock, Path(name))
        header = SimpleNamespace(token="", screen=SCREEN)
        journal = SimpleNamespace(folder=Path(name), header=header, all=lambda _: [], add=id)
        recorder = Recorder(EyeLink(module, link, context), journal)
        with recorder.file():
            for loop in (gazelab, once_a_frame):
                measure(loop, window, recorder, link, options.trials)


if __name__ == "__main__":
    main()
