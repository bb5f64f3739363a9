"""`gazelab run` with the real driver, a double of the Host, and a simulated person in the chair."""

from contextlib import nullcontext

from protocols.clock import VirtualClock
from protocols.display.base import WindowlessDisplay
from protocols.display.scene import Key
from protocols.records import Validated
from protocols.tracker.eyelink import EyeLink
from stimuli_tools.catalogue import load_catalogue
from study.enrolment import enrol, find_session
from study.folder import Study
from study.mock_lab import seat_observer
from tests.protocols.pylink_double import Host, Pylink
from tests.small_study import edit

ADDRESS = "192.0.2.1"
"""Reserved for documentation. Only the double ever sees it."""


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
        return [Key(key, self.clock.now_ms())] if key else self._display.inputs()


class EyeLinkLab:
    def __init__(self, study, gazelab, monkeypatch):
        edit(study.root / "rig.toml", '# address = "100.1.1.1"', f'address = "{ADDRESS}"')
        self.root, self._gazelab = study.root, gazelab
        self.host = Host(VirtualClock())
        monkeypatch.setattr("study.lab.RealClock", lambda _speed: self.host.clock)
        monkeypatch.setattr("study.lab.open_window", lambda *_, **__: nullcontext(self.display))
        monkeypatch.setattr(
            "protocols.tracker.eyelink.connect", lambda *args: EyeLink(Pylink(self.host), *args)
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
