"""Whole sessions on a virtual clock: Python tasks, triggers, the keyboard's focus and infants."""

import signal
import sys
import threading
import time

import pytest

from analysis import load_dataset
from protocols.calibration import describe_relaxed
from protocols.clock import VirtualClock
from protocols.display.attractors import load_attractors
from protocols.display.base import WindowlessDisplay
from protocols.display.scene import Disc, Key, Photo, Text
from protocols.recorder import Recorder
from protocols.session import Session
from protocols.storage.records import Validated
from protocols.tracker.base import TrackerContext
from protocols.tracker.software import SoftwareTracker
from protocols.triggers import TriggerError, TriggerLine, Triggers
from stimuli_tools.common.errors import InputError
from study.folder import Study
from study.running.simulation import seat_observer
from study.sessions.inventory import find_session
from tests.own_study import enrolled, own_study
from tests.small_study import edit
from tests.trigger_box import TriggerBox

ROWS = "word,code\ncat,11\ndog,12\nowl,13\n"
STEPS = '{do="fixate"}, {do="show", text="{word}", seconds=0.5, trigger="{code}"}'
NO_QUESTIONS = '[questionnaire]\nvision = ""\nquestions = []\n'


class Desk:
    """The operator's side of a display: `at(scene)` may press a key or take the focus away."""

    def __init__(self, display, at):
        self._display, self._at, self._keys = display, at, []
        self.scenes, self.has_focus, self.gives_focus_back = [], True, True

    def __getattr__(self, name):
        return getattr(self._display, name)

    def show(self, scene):
        self.scenes.append(scene)
        onset_ms = self._display.show(scene)
        self._at(self, scene)
        return onset_ms

    def press(self, name):
        self._keys.append(Key(name, self.clock.now_ms() + 600))

    def take_focus(self):
        self.has_focus = self.gives_focus_back

    def wait(self, until_ms):
        self._display.wait(min(until_ms, self.clock.now_ms() + 16))

    def inputs(self):
        keys, self._keys = self._keys, []
        return keys or self._display.inputs()


class Wire(TriggerLine):
    """Notes each code with its time. It is cut once, at the code `cut_at`."""

    needs_pulses = True

    def __init__(self, cut_at=None):
        self.written, self.clock, self._cut_at = [], None, cut_at

    def write(self, code):
        if code == self._cut_at:
            self._cut_at = None
            raise TriggerError("The cable is out.")
        self.written.append((self.clock.now_ms(), code))


def run(study, at=lambda desk, scene: None, wire=None):
    """Run or resume the session of P1. Returns it, its desk and what the operator was told."""
    session, clock, told = find_session(study, "P1") or enrolled(study, "P1")[0], VirtualClock(), []
    stage, gaze = seat_observer(study, session, WindowlessDisplay(clock), autopilot=True)
    stage.display = Desk(stage.display, at)
    stage.attractors = load_attractors(study.root, study.settings.appearance)
    if wire:
        wire.clock, stage.triggers = clock, Triggers(clock, wire, 10)
    context = TrackerContext(study.rig.tracker, study.rig.screen, clock, session.folder, gaze)
    recorder = Recorder(SoftwareTracker(context), session)
    Session(study.settings, study.stimuli, session, stage, recorder, tell=told.append).run({})
    return session, stage.display, told


def python_study(root, body, rows=ROWS, top=""):
    name = root.name[-30:].lstrip("_0123456789")
    code = (
        f"from protocols import *\n{top}\ndef task(trial):\n{body}\nregister_task({name!r}, task)"
    )
    return own_study(
        root,
        "",
        rows,
        task=f'python = "{name}"',
        more=NO_QUESTIONS,
        session='extensions = ["mine.py"]',
        files={"mine.py": code},
    )


def once(purpose, action):
    done = []

    def at(desk, scene):
        if scene.purpose == purpose and hasattr(scene, "step") and not done:
            done.append(action(desk))

    return at


def logged(session):
    paths = sorted(session.folder.glob("*.messages"))
    return [line.split("\t")[-1] for path in paths for line in path.read_text("utf-8").splitlines()]


def test_each_code_is_a_pulse_and_stands_in_the_recording(tmp_path):
    body = """
    trial.trigger(1)
    trial.trigger(2)
    show(trial, text=trial.row["word"], seconds=0.5, trigger=trial.row["code"])
    trial.mark(f"saw {trial.row['word']}")"""
    wire = Wire()

    session, _, _ = run(python_study(tmp_path, body), wire=wire)

    times_ms, codes = zip(*wire.written, strict=True)
    assert codes[::2] == (1, 2, 11, 1, 2, 12, 1, 2, 13)
    assert set(codes[1::2]) == {0}
    assert all(10 <= end - start <= 27 for start, end in zip(times_ms[::2], times_ms[1::2]))  # noqa: B905
    texts = [text.split(" ", 1)[-1] for text in logged(session)]
    assert [int(text[8:]) for text in texts if text.startswith("TRIGGER")] == list(codes[::2])
    assert [text for text in texts if text.startswith("saw")] == ["saw cat", "saw dog", "saw owl"]


def test_a_line_that_fails_pauses_the_session_and_the_trial_comes_again(tmp_path):
    wire = Wire(cut_at=12)

    session, desk, told = run(own_study(tmp_path, STEPS, ROWS, more=NO_QUESTIONS), wire=wire)

    assert [code for _, code in wire.written if code] == [11, 12, 13]
    assert "The cable is out." in told
    assert sum(scene.subject == "pause" for scene in desk.scenes) == 1
    assert [trial.times_shown for trial in session.finished.values()] == [1, 2, 1]


@pytest.mark.skipif(sys.platform == "win32", reason="needs a pseudo-terminal")
def test_a_rehearsal_writes_to_no_port_or_file_of_a_tasks_own(tmp_path):
    box = TriggerBox(tmp_path)
    top = f"import serial\nport = serial.Serial({str(box.port)!r})"
    body = f"""
    port.write(bytes([trial.row["code"]]))
    if not trial.is_rehearsal:
        with open({str(tmp_path / "log.txt")!r}, "a") as log:
            log.write(trial.row["word"])
    show(trial, text=trial.row["word"], seconds=0.5)"""

    run(python_study(tmp_path, body, top=top))

    assert box.read() == [11, 12, 13]
    box.close()
    assert (tmp_path / "log.txt").read_text() == "catdogowl"


def test_a_task_ends_its_practice_and_then_itself_for_good(tmp_path, gazelab):
    rows = "word,kind\n" + "try,practice\n" * 3 + "cat,main\n" * 5
    body = """
    show(trial, text=trial.row["word"], seconds=0.2)
    if len(trial.earlier) in (0, 2):
        trial.end_task()"""
    study = python_study(tmp_path, body, rows)

    def stop_at_saving(desk, scene):
        if any(isinstance(s, Text) and s.text == study.settings.texts.saving for s in scene.shapes):
            signal.raise_signal(signal.SIGINT)

    run(study, stop_at_saving)
    session, desk, _ = run(study)

    assert [number for _, number in session.finished] == [1, 4, 5]
    assert session.ended
    assert not any(hasattr(scene, "step") for scene in desk.scenes)
    assert "complete" in gazelab("status", study.root).out
    assert gazelab("export", study.root, "--jobs", 1).status == 0
    assert load_dataset(study.root).trials["ended_task"].fillna(False).tolist() == [1, 0, 1]


def test_ctrl_c_stops_a_task_that_hangs(tmp_path):
    body = """
    show(trial, text=trial.row["word"], seconds=0.2)
    while trial.row["word"] == "dog" and not trial.is_rehearsal:
        try:
            threading.current_thread().hangs = True
        except Exception:
            pass"""
    study = python_study(tmp_path, body, top="import threading")

    def press_ctrl_c():
        while not vars(threading.main_thread()).pop("hangs", False):
            time.sleep(0.01)
        signal.raise_signal(signal.SIGINT)

    threading.Thread(target=press_ctrl_c, daemon=True).start()
    session, _, _ = run(study)

    assert (len(session.finished), session.ended) == (1, None)
    assert session.unsaved_recordings == []


@pytest.mark.parametrize("when", ["True", "not trial.is_rehearsal"])
def test_a_task_that_exits_gets_a_message_with_its_line(tmp_path, when):
    body = f'    show(trial, text="cat", seconds=0.2)\n    if {when}:\n        raise SystemExit'

    with pytest.raises(InputError, match=r"mine.py, line 6: .* call trial.end_task\(\)"):
        run(python_study(tmp_path, body))


@pytest.mark.parametrize("comes_back", [True, False])
def test_a_lost_keyboard_is_taken_back_or_pauses_the_session(tmp_path, comes_back):
    def click_elsewhere(desk):
        desk.has_focus, desk.gives_focus_back = False, comes_back

    elsewhere = once("view", click_elsewhere)

    def at(desk, scene):
        desk.has_focus |= scene.subject == "pause"
        elsewhere(desk, scene)

    session, _, told = run(own_study(tmp_path, STEPS, ROWS, more=NO_QUESTIONS), at)

    first, *others = session.finished.values()
    marks = first.values.get("focus_lost"), first.times_shown
    assert marks == ((True, 1) if comes_back else (None, 2))
    assert any("Another window has the keyboard" in line for line in told) != comes_back
    assert not any("focus_lost" in trial.values for trial in others)


def test_calibration_comes_before_a_tasks_instructions(tmp_path):
    study = own_study(tmp_path, STEPS, ROWS, 'instructions = "Read."', NO_QUESTIONS)

    session, desk, _ = run(study)

    subjects = [scene.subject for scene in desk.scenes]
    assert subjects.count("validation") == 1
    assert subjects.index("validation") < subjects.index("Read.")
    assert describe_relaxed([session]) == ""


def test_an_infants_session(tmp_path):
    more = f"""validation_points = 3\nmax_error_deg = 2\n{NO_QUESTIONS}consent = "paper"
        [appearance]\ncalibration_picture = "red.png"\n"""
    study = own_study(tmp_path, STEPS, ROWS, more=more)
    edit(tmp_path / "rig.toml", '"HV13"', '"HV3"')

    session, desk, _ = run(Study(study.root), once("fixate", lambda desk: desk.press("f3")))

    assert not any(scene.subject == "consent" for scene in desk.scenes)
    pictured = [s for s in desk.scenes if s.purpose == "fixate" and isinstance(s.shapes[0], Photo)]
    corners = [(512, 46), (189, 722), (835, 722)]  # 63% of 1024 px, and 88% of 768 px.
    assert [scene.focus_px for scene in pictured[:3]] == corners
    (validation,) = session.all(Validated)
    assert {(point.target_x_px, point.target_y_px) for point in validation.points} == set(corners)
    widths_px = [scene.shapes[0].rect.width_px for scene in pictured[6:]]
    assert min(widths_px) == pytest.approx(2 * study.rig.screen.px_per_deg)
    assert max(widths_px) == pytest.approx(3 * min(widths_px))
    trials = [(t.values.get("attention_getter"), t.times_shown) for t in session.finished.values()]
    assert trials == [(True, 1), (None, 1), (None, 1)]
    assert describe_relaxed([session]).split("; ") == [
        "calibration on 3 points",
        "a picture as the calibration target",
        "validation on 3 points instead of 13",
        "a validation error of up to 2° instead of 0.5°",
        "an attention-getter before some trials",
        "consent on paper instead of on the screen",
    ]


def test_an_attention_getter_waits_for_the_stimulus_to_end(tmp_path):
    study = own_study(tmp_path, STEPS, ROWS, more=NO_QUESTIONS)

    session, desk, _ = run(study, once("view", lambda desk: desk.press("f3")))

    first, second, _ = (trial.values for trial in session.finished.values())
    assert (first["stimulus_duration_ms"], second["attention_getter"]) == (500, True)
    assert any(len(s.shapes) == 3 and isinstance(s.shapes[0], Disc) for s in desk.scenes)


def test_a_picture_that_cannot_be_read_is_named(tmp_path):
    study = own_study(tmp_path, STEPS, ROWS, more='[appearance]\nattention_picture = "duck.png"')

    with pytest.raises(InputError, match=r"appearance\.attention_picture = 'duck\.png'"):
        run(study)
