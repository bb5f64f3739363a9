"""Enrolment, refusals, status, export and withdrawal."""

import io
import shutil

import pytest

from analysis import load_dataset
from protocols.storage.records import Finished
from stimuli_tools.catalogue import load_catalogue
from study.folder import lock_participant
from study.running.enrolment import enrol
from study.sessions.inventory import find_session, read_sessions
from tests.small_study import TRIALS

pytestmark = pytest.mark.slow

AWKWARD_IDS = ["007", "7", "P 1", "P_1", "../../out", "NA", "=1+1", "<script>\nx", "CON", "Zoë"]


def begin(study, *names):
    tokens = {name: name for name in names}
    return enrol(study, load_catalogue(study.stimuli), tokens, "mock", {"seed": 0, "effect": 1})


def simulate(gazelab, study, count, jobs=1):
    outcome = gazelab("simulate", study.root, "--participants", count, "--jobs", jobs)
    assert outcome.status == 0, outcome.err


def export(gazelab, study):
    return gazelab("export", study.root, "--jobs", 1)


def test_any_id_stays_itself_and_inside_the_study(study, gazelab):
    begin(study, *AWKWARD_IDS)
    simulate(gazelab, study, len(AWKWARD_IDS))

    assert export(gazelab, study).status == 0
    dataset = load_dataset(study.root)
    assert sorted(dataset.participants["participant"]) == sorted(AWKWARD_IDS)
    assert all(set(dataset.samples(name)["participant"]) == {name} for name in AWKWARD_IDS)
    assert "'=1+1" in (study.data / "trials.csv").read_text(encoding="utf-8")
    assert [path.name for path in study.root.parent.iterdir()] == ["study"]
    assert dataset.participants["block"].value_counts().tolist() == [5, 5]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["P1", "--tracker", "mock"], "Add --resume"),
        (["p1", "--tracker", "mock"], "only in letter case"),
        (["P2", "--resume"], "no session of 'P2'"),
        (["P1", "--resume", "--tracker", "mouse"], "began with --tracker mock"),
        (["P2", "--tracker", "mouse", "--autopilot"], "need a simulated observer"),
        (["  ", "--tracker", "mock"], "needs 1 to 60 characters"),
    ],
)
def test_run_refuses_before_any_window_opens(study, gazelab, arguments, message):
    begin(study, "P1")

    outcome = gazelab("run", study.root, "--participant", *arguments)

    assert outcome.status == 2
    assert message in outcome.err


def test_two_runs_cannot_take_one_participant(study, gazelab):
    with lock_participant(study, "P1"):
        outcome = gazelab("run", study.root, "--participant", "p1", "--tracker", "mock")

    assert "Another gazelab command" in outcome.err


def test_resuming_with_a_changed_image_names_it(study, gazelab):
    file = next(iter(begin(study, "P1")[0].header.plan.pictures.values())).file
    (study.stimuli / file).write_bytes(b"other")

    assert file in gazelab("run", study.root, "--participant", "P1", "--resume").err


def test_a_missing_extra_is_named(study, gazelab, monkeypatch):
    monkeypatch.setattr("stimuli_tools.common.errors.find_spec", lambda _: None)

    outcome = gazelab("run", study.root, "--participant", "P1", "--tracker", "mouse")

    assert 'pip install -c constraints.txt ".[lab]"' in outcome.err
    assert read_sessions(study) == []


def test_the_number_of_workers_changes_nothing(study, gazelab, tmp_path):
    other = type(study)(shutil.copytree(study.root, tmp_path / "other"))
    simulate(gazelab, study, 2, jobs=1)
    simulate(gazelab, other, 2, jobs=2)

    for path in study.sessions.glob("*/*.asc"):
        assert path.read_bytes() == (other.root / path.relative_to(study.root)).read_bytes()
    assert len(list(study.sessions.glob("*/*.asc"))) == 4


def test_export_agrees_with_the_journal_and_redoes_only_what_is_new(study, gazelab):
    simulate(gazelab, study, 2)
    assert "2 session(s) were new" in export(gazelab, study).out
    simulate(gazelab, study, 1)

    assert "1 session(s) were new" in export(gazelab, study).out
    dataset = load_dataset(study.root)
    trials = dataset.trials.query("participant == 'sim003'")
    journal = [trial.values for trial in find_session(study, "sim003").all(Finished)]
    assert dataset.info.simulated
    assert trials["rating"].tolist() == [values["rating"] for values in journal]
    # The session measured its loss from the link, and the export from the file.
    assert trials["data_loss"].tolist() == pytest.approx(
        [v["data_loss"] for v in journal], abs=0.01
    )
    viewed = trials.query("task == 'free_viewing'")
    assert set(viewed["stimulus_duration_ms"]) == {1000}
    assert set(dataset.calibrations.groupby(["participant", "validation"]).size()) == {13 * 2}
    assert (
        len(dataset.image_files()) == len(dataset.images) == dataset.placements["image"].nunique()
    )


def test_unfinished_sessions_are_exported_and_shown_as_such(study, gazelab):
    simulate(gazelab, study, 1)
    run = study.sessions / "sim001" / "run-01.jsonl"
    text = run.read_text(encoding="utf-8")
    run.write_text(text[: text.rindex('{"event":"finished"') + 30], encoding="utf-8")
    begin(study, "P2")

    assert export(gazelab, study).status == 0
    dataset = load_dataset(study.root)
    assert len(dataset.trials) == TRIALS  # The recording has the last one.
    assert not dataset.participants["complete"].any()
    status = gazelab("status", study.root).out
    assert "8/8" in status
    assert "2 interrupted" in status


@pytest.mark.parametrize("damaged", ["*01.asc", "run-01.jsonl"])
def test_one_damaged_session_stops_no_other(study, gazelab, damaged):
    simulate(gazelab, study, 2)
    path = next((study.sessions / "sim001").glob(damaged))
    path.write_bytes(b"\x00\x01 not what it was\n" * 2)

    outcome = export(gazelab, study)

    assert outcome.status == 2
    assert path.name in outcome.err
    assert len(load_dataset(study.root).trials.query("participant == 'sim002'")) == TRIALS


def test_withdraw_asks_first(study, gazelab, monkeypatch):
    begin(study, "P1")
    monkeypatch.setattr("sys.stdin", io.StringIO("n\n"))

    assert gazelab("withdraw", study.root, "P1").status != 0
    assert find_session(study, "P1") is not None


def test_withdraw_leaves_no_trace_and_frees_the_place(study, gazelab):
    begin(study, "stays", "wthdrwn")
    simulate(gazelab, study, 2)
    export(gazelab, study)
    gazelab("analyze", study.root, "--only", "quality", "--jobs", 1)
    (study.results / "predicted_levels.csv").write_text("wthdrwn", encoding="utf-8")
    (study.results / "my notes.txt").write_text("mine", encoding="utf-8")

    assert "my notes.txt" in gazelab("withdraw", study.root, "wthdrwn", "--yes", "--jobs", 1).out

    for path in study.root.rglob("*"):
        assert "wthdrwn" not in path.name
        assert not path.is_file() or b"wthdrwn" not in path.read_bytes(), path
    assert len(list((study.cache.root / "participants").iterdir())) == 1
    assert load_dataset(study.root).participants["participant"].tolist() == ["stays"]
    assert (study.results / "my notes.txt").exists()
    assert begin(study, "next")[0].header.block == 2
