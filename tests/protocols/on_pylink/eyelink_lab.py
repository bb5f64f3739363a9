"""`gazelab run` on the real driver and pylink, with a stand-in Host and a simulated person."""

from contextlib import nullcontext

import numpy as np

from protocols.display.base import WindowlessDisplay
from protocols.display.scene import Key
from protocols.observer.eye import Eye
from protocols.observer.traits import draw_traits
from protocols.storage.records import Validated
from protocols.tracker.base import TrackerContext
from protocols.tracker.mock import MockGaze
from protocols.tracker.settings import TrackerSettings
from stimuli_tools.catalogue import load_catalogue
from study.folder import Study
from study.running.enrolment import enrol
from study.running.simulation import seat_observer
from study.sessions.inventory import find_session
from tests.small_study import SCREEN, edit

REACTION_MS = 500
"""A press sooner after a scene's onset would be no answer to it."""
ADDRESS = "192.0.2.1"
"""Reserved for documentation. Only the stand-in ever sees it."""


def context(clock, folder, host=None, **settings):
    """A context whose participant looks at the centre, and is seen by `host` too."""
    settings, rng = TrackerSettings(address=ADDRESS, **settings), np.random.default_rng(0)
    gaze = MockGaze(Eye(draw_traits(0, "P1"), rng), settings, SCREEN, rng)
    if host:
        host.gaze = gaze
    return TrackerContext(settings, SCREEN, clock, folder, gaze, autopilot=True)


class Meddled:
    """A display on which `meddle(scene)` may act, and may return a key to press in reply."""

    def __init__(self, display, meddle):
        self._display, self._meddle, self._key = display, meddle, None
        self.scenes = []

    def __getattr__(self, name):
        return getattr(self._display, name)

    def show(self, scene):
        self.scenes.append(scene)
        self._key = self._meddle(scene)
        return self._display.show(scene)

    def wait(self, until_ms):
        self._display.wait(self.clock.now_ms() + 10 if self._key else until_ms)

    def inputs(self):
        key, self._key = self._key, None
        return [Key(key, self.clock.now_ms() + REACTION_MS)] if key else self._display.inputs()


class EyeLinkLab:
    def __init__(self, study, gazelab, host, monkeypatch):
        edit(study.root / "rig.toml", '# address = "100.1.1.1"', f'address = "{ADDRESS}"')
        self.root, self._gazelab = study.root, gazelab
        self.host = host
        monkeypatch.setattr("study.running.lab.RealClock", lambda _speed: self.host.clock)
        monkeypatch.setattr(
            "study.running.lab.open_window", lambda *_, **__: nullcontext(self.display)
        )

    def run(self, meddle=lambda scene: None, participant="P1"):
        """Enrol first, since the observer needs the plan, and then resume."""
        study = Study(self.root)
        if find_session(study, participant) is None:
            enrol(study, load_catalogue(study.stimuli), {participant: participant}, "eyelink")
        blind = WindowlessDisplay(self.host.clock)
        stage, self.host.gaze = seat_observer(
            study, self.session(participant), blind, autopilot=True
        )
        self.display = Meddled(stage.display, meddle)
        return self._gazelab("run", self.root, "--participant", participant, "--resume")

    def session(self, participant="P1"):
        return find_session(Study(self.root), participant)

    def validations(self):
        return [(v.reason, v.decision) for v in self.session().all(Validated)]


def at(purpose, number, action):
    """Do `action` at the nth scene with this purpose; it may be a key."""
    seen = []

    def meddle(scene):
        seen.append(scene.purpose)
        if scene.purpose == purpose and seen.count(purpose) == number:
            return action if isinstance(action, str) else action()
        return None

    return meddle
