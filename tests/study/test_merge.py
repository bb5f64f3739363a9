"""Sessions from a second PC, and backups."""

import shutil
from pathlib import Path

import openpyxl
import pytest

from analysis import load_dataset
from stimuli_tools.common.errors import InputError
from study import amend, exclude, merge
from study.folder import Study, lock_participant
from study.sessions.inventory import find_session
from study.setup.stimuli import prepare_stimuli
from tests.lab_folders import contents, copy_of, edit_header, put, stop_after, trial_counts
from tests.own_study import own_study, write_study
from tests.small_study import TRIALS, edit

pytestmark = pytest.mark.slow

FORMAT_1 = Path(__file__).parents[1] / "format_1/study"


@pytest.fixture
def other(recorded, tmp_path):
    """The second PC has both sessions, and `recorded` only the first."""
    second = copy_of(recorded, tmp_path / "other")
    shutil.rmtree(recorded.sessions / "sim002")
    return second


def test_what_is_new_is_brought_once_and_the_other_folder_stays(recorded, other, gazelab):
    edit(other.root / "study.toml", "Thank you!", "Thanks!")
    edit(other.root / "rig.toml", "distance_mm = 700.0", "distance_mm = 650")
    before = contents(other.root)

    assert "Added: sim002" in gazelab("merge", recorded.root, other.root).out
    again = merge(recorded, other)

    assert (again.added, again.skipped) == ([], ["sim001", "sim002"])
    assert contents(recorded.sessions) == contents(other.sessions)
    assert contents(other.root) == before


def test_progress_and_corrections_come_along_from_either_side(recorded, other):
    stop_after(recorded.sessions / "sim001", 2)
    amend(recorded, "sim001", "age", 99)
    exclude(other, "sim001", "asleep")

    assert merge(recorded, other).updated == ["sim001"]
    session = find_session(recorded, "sim001")
    assert (len(session.finished), session.answers["age"]) == (TRIALS, 99)
    assert session.exclusion_reason == "asleep"


def another_person(other):
    shutil.rmtree(other.sessions / "sim001")
    shutil.copytree(other.sessions / "sim002", other.sessions / "sim001")
    edit_header(other.sessions / "sim001", participant="sim001")


@pytest.mark.parametrize(
    ("change", "named"),
    [
        (another_person, "two sessions with the ID 'sim001'"),
        (lambda o: next((o.sessions / "sim001").glob("*.asc")).write_text("x"), ".asc differs"),
    ],
)
def test_a_clash_is_refused_whole(recorded, other, gazelab, change, named):
    change(other)
    before = contents(recorded.sessions)

    outcome = gazelab("merge", recorded.root, other.root)

    assert outcome.status == 2
    assert named in outcome.err
    assert contents(recorded.sessions) == before


def test_another_study_is_refused(recorded, tmp_path):
    other = own_study(tmp_path / "other", '{ do = "show", text = "{word}", seconds = 1 }')

    with pytest.raises(InputError, match="no image or text in common"):
        merge(recorded, other)


def test_a_clash_of_ids_is_mended_as_the_message_says(recorded, other, gazelab):
    another_person(other)
    amend(other, "sim001", "participant", "B1")

    assert merge(recorded, other).added == ["B1", "sim002"]
    assert gazelab("export", recorded.root, "--jobs", 1).status == 0
    assert trial_counts(recorded) == dict.fromkeys(["B1", "sim001", "sim002"], TRIALS)


@pytest.mark.parametrize("is_resumed_here", [False, True])
def test_a_session_that_went_on_in_both_places_is_refused(recorded, other, is_resumed_here):
    folder = (recorded if is_resumed_here else other).sessions / "sim001"
    stop_after(folder, TRIALS - 1)
    put(folder / "run-02.jsonl", (folder / "run-01.jsonl").read_text().partition("\n")[0] + "\n")

    with pytest.raises(InputError, match=r"run-01\.jsonl.* went on in both places"):
        merge(recorded, other)


def test_a_backup_follows_an_amended_id(recorded, other):
    amend(other, "sim001", "participant", "P7")

    assert merge(recorded, other).updated == ["P7"]
    assert sorted(path.name for path in recorded.sessions.iterdir()) == ["P7", "sim002"]


def test_a_recording_that_changed_since_it_was_saved_is_named(recorded, other, gazelab):
    path = next((other.sessions / "sim002").glob("*.asc"))
    path.write_bytes(path.read_bytes()[:-99])

    outcome = gazelab("merge", recorded.root, other.root)

    assert outcome.status == 2
    assert str(path) in outcome.err


def test_a_copy_that_differs_from_its_original_is_not_kept(recorded, other, gazelab, monkeypatch):
    monkeypatch.setattr(shutil, "copyfile", lambda _, target: target.write_bytes(b"bad disk"))

    assert "the copy differs" in gazelab("merge", recorded.root, other.root).err
    assert [path.name for path in recorded.sessions.iterdir()] == ["sim001"]


def test_a_running_session_waits_for_the_next_merge(recorded, other):
    with lock_participant(other, "sim002"):
        assert merge(recorded, other).added == []


@pytest.mark.parametrize("lost", ["nothing", "session.json"])
def test_someone_who_withdrew_does_not_come_back(recorded, other, gazelab, lost):
    (recorded.sessions / "sim001" / lost).unlink(missing_ok=True)
    gazelab("withdraw", recorded.root, "sim001", "--yes", "--jobs", 1)

    assert merge(recorded, other).added == ["sim002"]
    assert "`gazelab withdraw` here too" in gazelab("merge", other.root, recorded.root).err
    shutil.copytree(other.sessions / "sim001", recorded.sessions / "sim001")
    assert gazelab("export", recorded.root, "--jobs", 1).status == 2
    assert trial_counts(recorded) == {"sim002": TRIALS}


def test_a_backup_of_a_first_release_study_gives_the_same_data(tmp_path, gazelab):
    source, backup = Study(Path(shutil.copytree(FORMAT_1, tmp_path / "old"))), tmp_path / "disk/b"
    assert "name the backup first" in gazelab("merge", source.root, backup).err

    assert gazelab("merge", backup, source.root).status == 0

    for name in ("sessions", "stimuli", "validation", "validation-sessions", "ledger"):
        assert contents(backup / name) == contents(source.root / name)
    assert gazelab("export", backup, "--jobs", 1).status == 0
    old, new = load_dataset(source.root), load_dataset(backup)
    assert new.trials["rating"].tolist() == old.trials["rating"].tolist()
    assert new.info.identity == old.info.identity
    assert "Validation study: sim001 (complete)" in gazelab("status", backup).out


def test_a_backup_follows_the_ledger_and_the_releases(recorded, tmp_path, gazelab):
    count = "--query", "count", "--column", "kind", "--equals", "main", "--epsilon", 0.1, "--force"
    for _ in range(2):
        assert gazelab("release", recorded.root, *count, "--cap", 5).status == 0
        assert merge(tmp_path / "backup", recorded).problems == []

    for name in ("ledger", "releases"):
        kept = {n: data for n, data in contents(recorded.root / name).items() if ".lock" not in n}
        assert kept
        assert contents(tmp_path / "backup" / name) == kept


def test_a_backup_has_the_areas_and_takes_a_list_that_excel_saved_again(tmp_path):
    areas = {"areas.csv": "image,name,x_px,y_px,width_px,height_px\nred.png,a,1,1,9,9\n"}
    step = '{ do = "show", image = "{image}", seconds = 1 }'
    study = own_study(tmp_path / "s", step, rows="image\nred.png\n", files=areas)
    merge(tmp_path / "backup", study)
    (study.root / "list.csv").write_bytes("image\r\nred.png\r\n".encode("utf-8-sig"))

    assert merge(tmp_path / "backup", study).problems == []
    assert (tmp_path / "backup/areas.csv").exists()


def test_a_backup_follows_its_study_until_it_is_edited_itself(tmp_path):
    study = own_study(tmp_path / "s", '{ do = "show", text = "{word}", seconds = 1 }')
    merge(backup := tmp_path / "backup", study)
    put(study.root / "list.csv", "word\ndog\n")
    prepare_stimuli(study)

    merge(backup, study)
    assert (backup / "list.csv").read_text(encoding="utf-8") == "word\ndog\n"
    assert contents(study.stimuli).items() <= contents(backup / "stimuli").items()

    put(backup / "list.csv", "word\nmine\n")
    put(study.root / "list.csv", "word\nfish\n")
    assert "list.csv differs" in merge(backup, study).notes[0]
    assert (backup / "list.csv").read_text(encoding="utf-8") == "word\nmine\n"


def test_a_folder_of_the_users_is_no_backup(recorded, tmp_path, gazelab):
    put(tmp_path / "disk/rig.toml")

    assert "neither a study nor empty" in gazelab("merge", tmp_path / "disk", recorded.root).err
    assert "lies in it" in gazelab("merge", recorded.root / "backup", recorded.root).err


def test_a_workbook_that_was_only_saved_again_is_the_same_list(tmp_path):
    root = write_study(tmp_path / "first", '{ do = "show", text = "{word}", seconds = 1 }').root
    edit(root / "study.toml", "list.csv", "list.xlsx")
    book = openpyxl.Workbook()
    book.active["A1"], book.active["A2"] = "word", "cat"
    book.save(root / "list.xlsx")
    prepare_stimuli(Study(root))
    merge(second := tmp_path / "second", root)

    book.active.column_dimensions["A"].width = 40
    book.save(root / "list.xlsx")
    assert merge(second, root).notes == []


def test_areas_drawn_later_reach_a_backup_and_never_replace_others(study, tmp_path):
    merge(backup := tmp_path / "backup", study)
    (study.root / "drawn-areas.csv").write_bytes(b"first")
    merge(backup, study)
    (backup / "drawn-areas.csv").write_bytes(b"drawn here")
    (study.root / "drawn-areas.csv").write_bytes(b"second")

    assert "drawn-areas.csv differs" in merge(backup, study).notes[0]
    assert (backup / "drawn-areas.csv").read_bytes() == b"drawn here"
