"""exclude, note and amend, and resuming after a correction."""

import getpass
import json
import shutil
import warnings
from pathlib import Path

import pytest

import analysis
import study as gazelab_study
from protocols.questionnaire import Questionnaire
from protocols.storage.records import Answered
from stimuli_tools.catalogue import load_catalogue
from stimuli_tools.common.errors import GazelabWarning, InputError
from study.exporting import refresh
from study.running.enrolment import enrol
from study.sessions.inventory import check_sessions, find_session
from tests.lab_folders import contents, edit_header, put, stop_after, trial_counts
from tests.small_study import TRIALS, edit

pytestmark = pytest.mark.slow

TESTS = Path(__file__).parents[1]


def exported(gazelab, study):
    assert gazelab("export", study.root, "--jobs", 1).status == 0
    return analysis.load_dataset(study.root)


def excluded(dataset):
    trials = analysis.trial_table(dataset)
    reasons = trials["exclusion_reason"].fillna("")
    return trials.loc[reasons.str.contains("operator"), ["participant", "task", "trial"]]


def resume(gazelab, study):
    return gazelab("simulate", study.root, "--participants", 1, "--jobs", 1)


def test_corrections_reach_the_data_and_no_raw_file_and_the_report_counts_them(recorded, gazelab):
    root, raw = recorded.root, contents(recorded.sessions)
    for arguments in (
        ("exclude", root, "sim001", "--reason", "fell asleep"),
        ("exclude", root, "sim002", "--task", "search", "--trial", 2, "--reason", "sneezed"),
        ("note", root, "sim002", "<b>glasses</b>", "--by", "Ana"),
        ("amend", root, "sim002", "age", "99"),
        ("amend", root, "sim002", "gender", "non-BINARY"),
        ("amend", root, "sim002", "nationality", ""),
    ):
        assert gazelab(*arguments).status == 0

    dataset = exported(gazelab, recorded)
    first, second = (row for _, row in dataset.participants.iterrows())
    assert (first["excluded"], first["exclusion_reason"]) == (True, "fell asleep")
    assert (second["age"], second["gender"]) == (99, "Non-binary")
    assert second.isna()["nationality"]
    assert excluded(dataset).to_numpy().tolist()[TRIALS:] == [["sim002", "search", 2]]
    assert raw.items() < contents(recorded.sessions).items()
    assert gazelab("analyze", root, "--only", "quality", "--jobs", 1).status == 0
    report = (recorded.results / "report.html").read_text(encoding="utf-8")
    assert "The operator made 6 corrections" in report
    results = b"".join(path.read_bytes() for path in recorded.results.glob("*.*")).decode()
    for text in ("fell asleep", "sneezed", "by Ana", "glasses", "to 99", f"by {getpass.getuser()}"):
        assert text not in results
    assert "note: <b>glasses</b>" in gazelab("status", root).out


def test_an_exclusion_is_undone_and_both_stay_on_record(recorded, gazelab):
    for trial in ({}, {"task": "search", "trial": 1}):
        gazelab_study.exclude(recorded.root, "sim001", "wrong person", **trial)
        gazelab_study.exclude(recorded.root, "sim001", undo=True, **trial)

    dataset = exported(gazelab, recorded)

    assert excluded(dataset).empty
    assert sum("sim001" in note and "cluded" in note for note in dataset.info.notes) == 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["exclude", "sim001"], "needs a reason"),
        (["exclude", "sim001", "--undo"], "nothing to undo"),
        (["exclude", "sim01", "--reason", "x"], "Did you mean 'sim001'"),
        (["exclude", "sim001", "--reason", "x", "--trial", 1], "Give both"),
        (["exclude", "sim001", "--reason", "x", "--task", "serch", "--trial", 1], "'search'?"),
        (["exclude", "sim001", "--reason", "x", "--task", "search", "--trial", 9], "from 1 to 4"),
        (["note", "sim001", " "], "needs some text"),
        (["note", "sim001", "x" * 3000], "Shorten"),
        (["amend", "sim001", "agee", "30"], "Did you mean 'age'"),
        (["amend", "sim001", "age", "300"], "from 16 to 110"),
        (["amend", "sim001", "expert", "perhaps"], "not among the answers"),
        (["amend", "sim001", "consent", "yes"], "Only the participant"),
        (["amend", "sim001", "participant", "SIM002"], "has the ID 'SIM002' already"),
    ],
)
def test_a_correction_that_makes_no_sense_is_refused(recorded, gazelab, arguments, message):
    outcome = gazelab(arguments[0], recorded.root, *arguments[1:])

    assert outcome.status == 2
    assert message in outcome.err
    assert not (recorded.sessions / "sim001/corrections").exists()


def test_someone_excluded_by_mistake_is_resumed(recorded, gazelab):
    stop_after(recorded.sessions / "sim001", 2, {"event": "ended", "exclusion_reason": "vision"})
    assert "--undo" in gazelab("run", recorded.root, "--participant", "sim001").err

    assert "--resume" in gazelab("exclude", recorded.root, "sim001", "--undo").out
    assert resume(gazelab, recorded).status == 0

    dataset = exported(gazelab, recorded)
    assert trial_counts(recorded) == {"sim001": TRIALS, "sim002": TRIALS}
    assert dataset.participants["complete"].all()


def test_consent_is_asked_again_and_a_later_exclusion_holds(recorded):
    refusal = {"event": "answered", "question": "consent", "answer": False}
    ended = {"event": "ended", "exclusion_reason": "no consent"}
    stop_after(recorded.sessions / "sim001", 1, refusal, ended)
    run = recorded.sessions / "sim001/run-01.jsonl"
    run.write_bytes(
        run.read_bytes().replace(b'"consent","answer":true', b'"consent","answer":false')
    )

    gazelab_study.exclude(recorded, "sim001", undo=True)
    assert "consent" not in find_session(recorded, "sim001").answers
    put(run.with_name("run-02.jsonl"), json.dumps(ended) + "\n")
    assert find_session(recorded, "sim001").exclusion_reason == "no consent"


def test_a_mistyped_id_is_amended_unless_the_ledger_knows_it(recorded, gazelab):
    gazelab_study.amend(recorded, "sim001", "participant", "007")

    dataset = exported(gazelab, recorded)
    assert trial_counts(recorded) == {"007": TRIALS, "sim002": TRIALS}
    assert set(dataset.samples("007")["participant"]) == {"007"}
    gazelab_study.release(recorded.root, "count", "correct", epsilon=1, cap=2, force=True)
    assert "counts by ID" in gazelab("amend", recorded.root, "007", "participant", "x").err
    enrol(recorded, load_catalogue(recorded.stimuli), {"AnnaBerger": "another token"}, "mock")
    assert gazelab("amend", recorded.root, "AnnaBerger", "participant", "P03").status == 0


def test_a_pilots_exclusion_does_not_pass_to_whoever_gets_their_former_id(recorded, tmp_path):
    gazelab_study.amend(recorded, "sim001", "participant", "pilot")
    gazelab_study.exclude(recorded, "pilot", "only a try")
    edit_header(recorded.sessions / "sim002", participant="sim001", simulated=False)
    (recorded.sessions / "sim002").rename(recorded.sessions / "sim001")
    with warnings.catch_warnings(action="ignore", category=GazelabWarning):  # Pilots are left out.
        gazelab_study.export(recorded, bids=tmp_path / "bids")

    people = analysis.load_dataset(recorded.root).participants

    assert people[["participant", "excluded"]].values.tolist() == [["sim001", False]]


def test_a_mistyped_id_is_free_for_its_owner(recorded):
    gazelab_study.amend(recorded, "sim001", "participant", "P7")

    enrol(recorded, load_catalogue(recorded.stimuli), {"sim001": "another token"}, "mock")

    assert check_sessions(recorded) == "3 so far"


def test_a_likert_answer_is_amended_within_its_levels(study, gazelab):
    item = {"id": "tired", "text": "I am tired.", "kind": "likert"}
    study.settings = study.settings.model_copy(
        update={"questionnaire": Questionnaire(questions=[item])}
    )
    (session,) = enrol(study, load_catalogue(study.stimuli), {"P1": "token"}, "mock")
    session.start_run({})
    session.add(Answered(question="tired", answer=2))

    assert "from 1 to 5" in gazelab("amend", study.root, "P1", "tired", 6).err
    assert gazelab_study.amend(study, "P1", "tired", 5).answer == 5


@pytest.mark.parametrize(
    ("change", "is_wrong"),
    [
        (lambda study: gazelab_study.amend(study, "sim001", "age", 99), True),
        (
            lambda s: edit(s.root / "study.toml", 'detector = "', 'detector = "ivt" # '),
            True,
        ),
        (lambda study: shutil.rmtree(study.sessions / "sim001"), False),
    ],
)
def test_a_dataset_that_is_out_of_date_is_refused_if_it_is_wrong(recorded, change, is_wrong):
    gazelab_study.note(recorded, "sim001", "changes no number")
    gazelab_study.exclude(recorded, "sim002", "is applied without an export")
    analysis.load_dataset(recorded.root)
    change(recorded)

    advice = "out of date.*gazelab export"
    with pytest.raises(InputError, match=advice) if is_wrong else pytest.warns(match=advice):
        analysis.load_dataset(recorded.root)
    refresh(recorded.root)
    analysis.load_dataset(recorded.root)


def test_a_command_does_not_export_by_itself_if_that_would_lose_gaze(recorded, gazelab):
    before = contents(recorded.data)
    for recording in recorded.sessions.glob("sim001/*.asc"):
        recording.unlink()

    outcome = gazelab("analyze", recorded.root, "--only", "quality", "--jobs", 1)

    assert outcome.status == 2
    assert "answers but no gaze" in outcome.err
    assert contents(recorded.data) == before
    gazelab("export", recorded.root, "--jobs", 1)
    assert gazelab("analyze", recorded.root, "--only", "quality", "--jobs", 1).status == 0


def test_corrections_of_format_1_open(tmp_path):
    root = Path(shutil.copytree(TESTS / "format_1/study", tmp_path / "study"))
    shutil.copytree(TESTS / "formats/corrections", root / "sessions/007/corrections")

    session = find_session(gazelab_study.folder.Study(root), "007")

    assert session.answers["age"] == 42
    assert session.excluded_trials == {("free_viewing", 2): "sneezed"}
