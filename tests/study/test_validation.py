"""Validation sessions: the real window, resumption, refusals and withdrawal."""

import shutil

import pandas as pd
import pytest

from stimuli_tools.common.workers import Workers
from stimuli_tools.validation_items import ValidationSet
from study import validation
from study.export import export_study
from study.folder import Study
from study.simulation import simulate_cohort
from tests.real_window import WindowRun
from tests.small_study import SETTINGS, TASK, edit, small_study

RETURNING = ["sim001", "sim002"]


@pytest.fixture(scope="module")
def _prepared(tmp_path_factory):
    study = small_study(
        tmp_path_factory.mktemp("validation") / "study",
        design=SETTINGS["design"] | {"safe_categories": ["cat", "boat"]},
        tasks={"free_viewing": {"trials": 0}, "search": TASK | {"trials": 6}},
        analysis={"privacy": {"budgets_from": "ratings"}},
        validation={"items": 3, "break_every": 2},
    )
    simulate_cohort(study, 10)
    export_study(study)
    validation.prepare(study, RETURNING, 0, Workers())
    return study.root


@pytest.fixture
def study(_prepared, tmp_path):
    return Study(shutil.copytree(_prepared, tmp_path / "study"))


def answer(run, stop_after=None):
    """Say no to each prediction, and give 1, 2, 3, 4, 5 to its five questions."""
    items, asked = 0, 0
    for scene in run:
        if "yes" in scene["buttons"] and scene["purpose"] == "choose":
            if items == stop_after:
                return run.process.kill()
            items, asked = items + 1, 0
            run.key("2")
        elif "5" in scene["buttons"]:
            assert not any("sigmoid" in text for text in scene["texts"])
            asked += 1
            run.click(*scene["buttons"][str(asked)])
        elif scene["purpose"] == "choose":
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
    assert set(answers["alignment"]) == {1}
    for _, row in answers.iterrows():
        assert [row[f"preference_{name}"] for name in row["mapping_order"].split()] == [2, 3, 4, 5]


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
