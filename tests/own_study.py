"""A study from lists, and one trial of it with scripted gaze and keys."""

import numpy as np
from PIL import Image

from protocols.clock import VirtualClock
from protocols.display.base import WindowlessDisplay
from protocols.display.pages import Pages
from protocols.display.scene import Click, Key
from protocols.recorder import Recorder
from protocols.stage import Stage
from protocols.steps.scenes import Scenery, StepScene
from protocols.tasks.registry import task_function
from protocols.tracker.base import TrackerContext
from protocols.tracker.software import SoftwareTracker
from protocols.trial import Apparatus, LiveTrial
from stimuli_tools.catalogue import load_catalogue
from study.folder import Study
from study.rig import Rig
from study.running.enrolment import enrol
from study.running.planning import study_surface
from study.setup.stimuli import prepare_stimuli
from study.templates import as_toml
from tests.small_study import SCREEN

RIG = Rig(screen=SCREEN, tracker={"rate_hz": 250})
QUICK = "[quality]\nvalidation_settle_s = 0.4\nvalidation_measure_s = 0.05\n"
CENTRE = (512, 384)


def write_study(root, steps, rows="word\ncat\n", task="", more="", session="", files=()):
    """One task, `look`, whose list has these rows. There are three images of 60 x 40 px."""
    root.mkdir(exist_ok=True)
    toml = f'[session]\ntasks = ["look"]\n{session}\n[tasks.look]\nlist = "list.csv"\n{task}\n'
    toml += f"steps = [{steps}]\n{QUICK}{more}"
    for name, text in {"study.toml": toml, "rig.toml": as_toml(RIG), "list.csv": rows}.items():
        (root / name).write_text(text, encoding="utf-8")
    for name, text in dict(files).items():
        (root / name).write_text(text, encoding="utf-8")
    for colour in ("red", "lime", "blue"):
        Image.new("RGB", (60, 40), colour).save(root / f"{colour}.png")
    return Study(root)


def own_study(*arguments, **options):
    study = write_study(*arguments, **options)
    prepare_stimuli(study)
    return study


def enrolled(study, *participants, **options):
    tokens = {name: name for name in participants}
    return enrol(study, load_catalogue(study.stimuli), tokens, "mock", **options)


class Scripted(WindowlessDisplay):
    """Does `script[phase]`: by time from its onset, a key, a click, or where gaze jumps to."""

    model, fixation_ms = "scripted", 0

    def __init__(self, script):
        super().__init__(VirtualClock())
        self.scenes, self._script, self._coming = [], dict(script), []
        self._path = [(-1e9, *CENTRE)]

    def show(self, scene):
        now_ms = super().show(scene)
        if isinstance(scene, StepScene):
            self.scenes.append((now_ms, scene))
            name = scene.step.name or "stimulus"
            for after_ms, what in self._script.pop(name, {}).items():
                if isinstance(what, str):
                    self._coming.append(Key(what, now_ms + after_ms))
                elif what[0] == "click":
                    self._coming.append(Click(*what[1:], now_ms + after_ms))
                else:
                    self._path.append((now_ms + after_ms, *what))
        return now_ms

    def wait(self, until_ms):
        super().wait(min([until_ms, *(event.time_ms for event in self._coming)]))
        assert self.clock.now_ms() < 60_000, "the trial does not end"

    def inputs(self):
        due = self._coming and self._coming[0].time_ms <= self.clock.now_ms()
        return [self._coming.pop(0)] if due else []

    def gaze(self, time_ms):
        path = np.array(self._path)
        x_px, y_px = path[np.searchsorted(path[:, 0], time_ms, side="right") - 1, 1:].T
        return np.column_stack([x_px, y_px, 1000 + 0 * x_px] * 2)

    def events(self, start_ms, end_ms):
        return []


def run_trial(study, script, session=None, stage=None, **options):
    """Run the first trial of a new participant. Returns its values, its scenes and the session."""
    session = session or enrolled(study, f"p{len(list(study.sessions.glob('*')))}")[0]
    display, settings, plan = Scripted(script), study.settings, session.header.plan
    stage = stage or Stage(display, Pages(SCREEN, settings.appearance))
    bench = TrackerContext(RIG.tracker, SCREEN, stage.display.clock, session.folder, display)
    recorder = Recorder(SoftwareTracker(bench), session, link_log=False)
    stage.each_frame = recorder.poll
    scenery = Scenery(
        stage.pages, settings.texts, study_surface(study), plan.pictures, study.stimuli
    )
    session.start_run({})
    with recorder.file():
        apparatus = Apparatus(stage, recorder, session, scenery, settings)
        trial = LiveTrial(apparatus, plan.trials[0], 1.5, **options)
        trial.run(task_function(settings, "look"))
    return trial.values, display.scenes, session
