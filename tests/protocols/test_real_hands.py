"""The real window, with hands that double-click and hold keys, and with its pixels read back."""

import json
import subprocess
import sys
from pathlib import Path

import pytest

from study.sessions.inventory import find_session
from tests.real_window import WindowRun, virtual_screen
from tests.small_study import edit, small_study

QUICK = {"validation_settle_s": 0, "validation_measure_s": 0.05, "drift_hold_s": 0.1}
YES_NO = [{"id": name, "text": f"{name}?", "kind": "yes_no"} for name in ("glasses", "lenses")]


def test_held_keys_and_double_clicks_answer_only_the_screen_that_was_seen(screen, tmp_path):
    search = {"trials": 2, "practice_trials": 0, "attention_checks": 0, "cue_s": 0.1}
    study = small_study(
        tmp_path / "study",
        tasks={"free_viewing": {"trials": 0}, "search": search | {"timeout_s": 60}},
        quality=QUICK,
        questionnaire={"questions": YES_NO},
    )
    gaps_ms, ratings = iter([120, 380]), iter(["1", "7"])

    with WindowRun(screen, "run", study.root, "--participant", "P1", "--tracker", "mouse") as run:
        for scene in run:
            subject, buttons = scene["subject"], scene["buttons"]
            if subject == "consent":
                run.hold("1", 2.5)
                assert find_session(study, "P1").answers == {"consent": True}
            elif subject == "glasses":
                run.double_click(*buttons["yes"], gap_ms=300)
            elif subject in ("vision", "lenses"):
                run.key("1" if subject == "vision" else "2")
            elif scene["purpose"] == "search":
                # On a lower image, just where the button for 3 is about to appear.
                run.double_click(405, 569, next(gaps_ms))
            elif scene["purpose"] == "rate":
                assert buttons["3"] == pytest.approx([405, 569], abs=1)
                run.key(next(ratings))
            elif buttons:
                run.key("space")

    assert run.process.returncode == 0, run.output
    session = find_session(study, "P1")
    assert session.answers == {"consent": True, "vision": True, "glasses": True, "lenses": False}
    assert [trial.values["rating"] for trial in session.finished.values()] == [1, 7]


@pytest.fixture(scope="module")
def probe(screen):
    command = [sys.executable, "-m", "tests.protocols.window_probe"]
    done = subprocess.run(command, env=screen, cwd=Path(__file__).parents[2], capture_output=True)
    assert done.returncode == 0, done.stderr.decode()
    return json.loads(done.stdout.splitlines()[-1])


def test_an_image_reaches_the_screen_pixel_for_pixel(probe):
    assert probe["largest_pixel_errors"] == {"odd size": 0, "even size": 0, "transparent": 0}


def test_a_preview_shows_what_the_window_shows(probe):
    assert probe["share_unlike_preview"] < 0.002


def test_a_press_bears_the_time_when_it_was_made_and_not_when_it_was_read(probe):
    for start_ms, stamp_ms, end_ms, read_ms in probe["stamps"]:
        assert start_ms - 5 <= stamp_ms <= end_ms + 100 < read_ms


def test_modifiers_and_repeats_are_told_apart(probe):
    alt_left, first, *held = probe["keys"]
    assert alt_left == ["left", ["alt"], False]
    assert first == ["backspace", [], False]
    assert held
    assert all(key == ["backspace", [], True] for key in held)


def test_a_drawing_is_drawn_on_each_frame_and_a_trial_keeps_all_its_images(probe):
    assert probe["drawn"] >= 2
    assert probe["drawn_pixel"] == [255, 0, 0]
    assert probe["rebuilt_after_prepare"] == 0


def test_the_keyboard_is_taken_back_from_another_window(probe):
    assert probe["focus"] == [1, "f"]


def test_a_second_x_screen_is_listed_and_opens(study):
    edit(study.root / "rig.toml", "index = 0", "index = 1")

    with (
        virtual_screen("800x600", "1024x768") as screens,
        WindowRun(screens, "check", study.root, "--tracker", "mouse") as run,
    ):
        list(run)

    assert run.process.returncode == 0, run.output
    assert "monitor 1 (of 0: 800x600; 1: 1024x768)" in " ".join(run.output.split())
