"""Validation sessions: the real window, resumption, refusals and withdrawal."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from protocols.gaze3p import validation_study
from protocols.gaze3p.observer import ReturningTendencies
from protocols.gaze3p.validation_settings import ValidationSettings
from protocols.stage import Stage
from protocols.steps.questions import QuestionStep
from protocols.storage.records import Shown
from stimuli_tools.common.workers import Workers
from stimuli_tools.gaze3p.validation_items import ValidationSet
from study.exporting import export_study
from study.folder import Study
from study.gaze3p import validation
from study.running.simulation import simulate_cohort
from study.sessions.inventory import take_validation_inventory
from tests.real_window import WindowRun
from tests.small_study import SETTINGS, TASK, edit, small_study

pytestmark = pytest.mark.slow

RETURNING = ["sim001", "sim002"]


@pytest.fixture(scope="module")
def _prepared(tmp_path_factory):
    study = small_study(
        tmp_path_factory.mktemp("validation") / "study",
        design=SETTINGS["design"] | {"safe_categories": ["cat", "boat"]},
        tasks={"free_viewing": {"trials": 0}, "search": TASK | {"trials": 6}},
        analysis={"privacy": {"budgets_from": "ratings", "repeats": 2}},
        validation={"items": 3, "break_every": 2},
    )
    simulate_cohort(study, 10)
    export_study(study)
    validation.prepare(study, RETURNING, 0, Workers())
    return study.root


@pytest.fixture
def study(_prepared, tmp_path):
    return Study(shutil.copytree(_prepared, tmp_path / "study"))


@pytest.fixture
def questions(monkeypatch):
    """The scene of each question of the list, as it goes up."""
    scenes, show = [], Stage.show

    def noting(stage, scene, *more):
        if isinstance(getattr(scene, "step", None), QuestionStep):
            scenes.append(scene)
        return show(stage, scene, *more)

    monkeypatch.setattr(Stage, "show", noting)
    return scenes


def answer(run, stop_after=None):
    """Agree, pass the check, say no to each prediction, and give 1, 2, 3, ... to what follows."""
    predictions, asked = 0, 0
    for scene in run:
        texts = " ".join(scene["texts"])
        if scene["subject"] == "consent":
            assert stop_after is not None, "A resumed session asked for consent again."
            run.click(*scene["buttons"]["yes"])
        elif "quick check" in texts and scene["buttons"]:
            assert stop_after is not None, "A resumed session made the check again."
            run.key("2" if "better hidden" in texts else "1")
        elif "Is that right?" in texts and scene["buttons"]:
            if predictions - 1 == stop_after:  # The first is the practice.
                return run.process.kill()
            predictions, asked = predictions + 1, 0
            run.key("2")
        elif "5" in scene["buttons"]:
            asked += 1
            run.click(*scene["buttons"][str(asked)])
        elif scene["purpose"] in ("choose", "view") and "space bar" in texts:
            run.key("space")
    return None


def test_a_killed_session_resumes_and_keeps_the_answers_given(screen, study, gazelab):
    command = "validation", "run", study.root, "--participant", "sim001"

    with WindowRun(screen, *command) as run:
        answer(run, stop_after=1)
    assert "Add --resume" in gazelab(*command).err
    with WindowRun(screen, *command, "--resume") as run:
        answer(run)

    assert run.process.returncode == 0, run.output
    assert "It is complete" in gazelab(*command, "--resume").err
    assert gazelab("validation", "analyze", study.root, "--jobs", 1).status == 0
    answers = pd.read_csv(study.results / "validation_answers.csv")
    items = ValidationSet.load(study.validation).items["sim001"]
    assert answers["item"].tolist() == [item.id for item in items]
    assert not answers["prediction_right"].any()
    for item, (_, row) in zip(items, answers.iterrows(), strict=True):
        order = row["mapping_order"].split()
        shown = list(dict.fromkeys(item.reconstructions[name] for name in order))
        given = row[[f"preference_{name}" for name in order]]
        assert given.tolist() == [1 + shown.index(item.reconstructions[name]) for name in order]
        assert row["alignment"] == 1 + len(shown)


def test_each_question_is_about_what_is_on_its_screen(study, gazelab, questions):
    assert gazelab("validation", "simulate", study.root).status == 0

    prepared = ValidationSet.load(study.validation)
    item = prepared.items["sim002"][-1]
    prediction, *preferences, expectation = questions[-2 - len(item.pictures) :]

    def shown(scene):
        return scene.planned.steps[0]

    def texts(scene):
        return [each.text for each in shown(scene).items]

    assert shown(prediction).files == [item.image]
    assert shown(expectation).files == [item.image, item.predicted_picture]
    assert f"The outsider names your image\nin {item.predicted_hits} of 20 tries" in texts(
        expectation
    )
    for scene in preferences:
        assert len(scene.shapes) > len(shown(scene).items)
        letter = re.search(r"protection ([A-D]) ", scene.step.text)[1]
        [box] = [each for each in shown(scene).items if each.shape == "frame"]
        inside = [each for each in shown(scene).items if each.position_px[0] == box.position_px[0]]
        label, picture, hits, usefulness = (each.text or each.image for each in inside[:4])
        mappings = [name for name, file in item.reconstructions.items() if file == picture]
        best = max(prepared.usefulness[name] for name in mappings)
        assert label == f"Protection {letter}"
        assert f" {item.hits[mappings[0]]} of 20 " in hits
        assert f" {round(100 * best)} of 100 " in usefulness
        assert scene.planned.row["fills"].count("preference_") == len(mappings)
        assert not any(name in text for name in mappings for text in texts(scene))


@pytest.mark.parametrize("planted", ["exponential", "sigmoid"])
def test_a_planted_mapping_comes_back(study, gazelab, planted):
    edit(study.root / "study.toml", "items = 3", "items = 9")
    everyone = [f"sim{number:03}" for number in range(1, 7)]
    prepared = validation.prepare(Study(study.root), everyone, 0, Workers())

    assert gazelab("validation", "simulate", study.root, "--mapping", planted).status == 0
    assert gazelab("validation", "analyze", study.root, "--jobs", 1).status == 0

    fitted = pd.read_csv(study.results / "validation_mapping.csv").query("items > 0")
    assert len(fitted) >= 5
    errors = {
        name: np.abs(np.tanh(fitted["epsilon"] / 2) - np.tanh(np.take(table, fitted.index) / 2))
        for name, table in prepared.budgets.items()
    }
    assert min(errors, key=lambda name: errors[name].mean()) == planted
    assert errors[planted].max() < 0.1  # That is about one hit in 20.


def test_the_inversion_attack_has_its_own_screens_and_no_tries(study, gazelab, questions):
    edit(study.root / "study.toml", 'attack = "informed"', 'attack = "inversion"')
    validation.prepare(Study(study.root), ["sim001"], 0, Workers())

    assert gazelab("validation", "simulate", study.root).status == 0
    assert gazelab("validation", "analyze", study.root, "--jobs", 1).status == 0

    texts = " ".join(item.text for scene in questions for item in scene.planned.steps[0].items)
    assert "What the outsider rebuilds" in texts
    assert "tries" not in texts
    assert pd.read_csv(study.results / "validation_answers.csv")["alignment"].count() == 3


def test_whoever_never_passes_the_check_is_left_out(study, gazelab, monkeypatch, questions):
    monkeypatch.setattr(
        ReturningTendencies, "accuracy", lambda self, *_: self.mind.participant == "sim001"
    )
    gazelab("validation", "simulate", study.root)
    gazelab("validation", "analyze", study.root, "--jobs", 1)

    assert sum(scene.step.name == "check_protection" for scene in questions) == 1 + 3
    assert set(pd.read_csv(study.results / "validation_answers.csv")["participant"]) == {"sim001"}
    assert "check of understanding: sim002" in (study.results / "report.html").read_text("utf-8")


def test_a_missing_picture_is_named_before_the_session_begins(study, gazelab):
    file = ValidationSet.load(study.validation).items["sim001"][-1].predicted_picture
    (study.validation / file).unlink()

    assert "is missing or damaged" in gazelab("validation", "simulate", study.root).err
    assert not take_validation_inventory(study).places


def test_items_of_an_earlier_release_are_not_shown_on_the_new_screens(study, gazelab):
    shutil.copy(Path(__file__).parents[1] / "formats/validation-items/items.json", study.validation)

    outcome = gazelab("validation", "run", study.root, "--participant", "sim001")

    assert outcome.status == 2
    assert "prepared by an earlier release" in outcome.err


def test_nothing_is_shown_to_someone_who_does_not_consent(study, gazelab, monkeypatch):
    monkeypatch.setattr(validation_study, "ask_consent", lambda *_: False)
    gazelab("validation", "simulate", study.root)

    for session in take_validation_inventory(study).sessions:
        assert (session.exclusion_reason, session.all(Shown)) == ("did not consent", [])


def test_prepare_reports_its_check_and_warns_of_a_long_session(study, gazelab, monkeypatch):
    monkeypatch.setattr(validation, "LONG_SESSION_MIN", 5)
    outcome = gazelab("validation", "prepare", study.root, "--participant", "sim001", "--jobs", 1)

    assert "The attacker names the target in" in outcome.out
    assert "minutes is long" in outcome.err


def test_the_default_session_fits_in_an_hour_even_if_every_item_has_four_pictures(study):
    item = ValidationSet.load(study.validation).all_items[0]
    fullest = item.model_copy(update={"reconstructions": dict(zip("abcd", "abcd", strict=True))})
    settings = ValidationSettings()

    assert validation_study.minutes_needed([fullest] * settings.items, settings) < 60


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["sim003"], "Those who do: sim001, sim002"),
        (["sim001", "--resume"], "Leave out --resume"),
        (["sim001", "--speed", 2], "--speed needs --autopilot"),
    ],
)
def test_run_refuses_before_any_window_opens(study, gazelab, arguments, message):
    outcome = gazelab("validation", "run", study.root, "--participant", *arguments)

    assert outcome.status == 2
    assert message in outcome.err


def test_answered_items_are_never_replaced(study, gazelab):
    assert gazelab("validation", "simulate", study.root).status == 0

    assert "would orphan" in gazelab("validation", "prepare", study.root).err


def test_resuming_with_other_questions_names_the_difference(study, gazelab):
    gazelab("validation", "simulate", study.root)
    run = study.validation_sessions / "sim001" / "run-01.jsonl"
    run.write_bytes(b"".join(run.read_bytes().splitlines(keepends=True)[:3]))
    edit(study.root / "study.toml", "break_every = 2", "break_every = 9")

    assert "break_every was 2" in gazelab("validation", "simulate", study.root).err


def test_withdrawal_removes_the_items_and_the_answers(study, gazelab):
    gazelab("validation", "simulate", study.root)

    assert gazelab("withdraw", study.root, "sim002", "--yes", "--jobs", 1).status == 0

    assert list(ValidationSet.load(study.validation).items) == ["sim001"]
    for path in study.root.rglob("*"):
        assert "sim002" not in path.name
        assert not path.is_file() or b"sim002" not in path.read_bytes(), path
