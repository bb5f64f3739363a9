"""A withdrawal works whatever is damaged, and names whatever remains."""

import gzip
import shutil
from pathlib import Path

import pandas as pd
import pytest

from stimuli_tools.common import files
from study import amend
from study.folder import Study
from study.upkeep.id_search import IdSearch
from tests.lab_folders import contents, edit_header, files_naming, put, trial_counts
from tests.small_study import TRIALS

pytestmark = pytest.mark.slow

FORMAT_1 = Path(__file__).parents[1] / "format_1"


def withdraw(gazelab, study, participant="sim001"):
    return gazelab("withdraw", study.root, participant, "--yes", "--jobs", 1)


@pytest.mark.parametrize(
    "damaged",
    [
        "sessions/sim001/run-01.jsonl",
        "sessions/sim001/session.json",
        "sessions/sim001 - Copy/session.json",
        "data/datapackage.json",
        "data/.gazelab-dataset.json",
        "data/trials.csv",
        "study.toml",
        "identity.json",
    ],
)
def test_damage_and_copies_keep_nobody_in_the_study(recorded, gazelab, damaged):
    folder = recorded.sessions / "sim001"
    shutil.copy(folder / "run-01.jsonl", folder / "run-01 - Copy.jsonl")
    for copy in ("sim001 - Copy", "old/first"):
        shutil.copytree(folder, recorded.sessions / copy)
    (recorded.root / damaged).write_bytes(b"{sim001\n\n")
    others = contents(recorded.sessions / "sim002")

    assert withdraw(gazelab, recorded).status == 0

    assert files_naming(recorded, "sim001") <= {"study.toml", "identity.json"}
    assert contents(recorded.sessions) == {f"sim002/{n}": data for n, data in others.items()}


def test_outputs_under_other_names_go_and_the_users_files_are_named(recorded, gazelab):
    root = recorded.root
    gazelab("analyze", root, "--only", "quality", "--out", root / "first look", "--jobs", 1)
    gazelab("export", root, "--bids", root / "shared/bids", "--jobs", 1)
    shutil.copytree(recorded.data, root / "data - Copy")
    put(root / "data/gazelab-unfinished/new/trials.csv", "sim001")
    mine = {"sessions/sim001/consent.txt", "first look/mine.txt", "paid.xlsx", "sim001.jpg"}
    for name in mine:
        put(root / name, "Sim001 paid")
    pd.DataFrame({"id": ["sim001"]}).to_excel(root / "paid.xlsx")
    put(root / "unrelated.txt", "sim0010")

    outcome = withdraw(gazelab, recorded)

    assert outcome.status == 0
    assert files_naming(recorded, "sim001") <= {*mine, "unrelated.txt"}
    named = {
        line.partition(" remains")[0] for line in outcome.out.splitlines() if "remains" in line
    }
    assert named == {str(root / name) for name in mine}
    assert all((root / name).exists() for name in mine)
    assert trial_counts(recorded) == {"sim002": TRIALS}


def test_what_was_made_under_a_mistyped_id_goes_too(recorded, gazelab):
    shutil.copytree(recorded.data, recorded.root / "data - Copy")
    shutil.copytree(recorded.sessions / "sim001", recorded.sessions / "old/sim001")
    paid = put(recorded.root / "paid.txt", "sim001")
    amend(recorded, "sim001", "participant", "P7")

    assert f"{paid} remains" in withdraw(gazelab, recorded, "P7").out
    assert files_naming(recorded, "sim001") == {"paid.txt"}


@pytest.mark.parametrize("how", ["dragged into it", "copied over it"])
def test_someone_elses_raw_files_in_the_folder_stay(recorded, gazelab, how):
    folder, other = recorded.sessions / "sim001", recorded.sessions / "sim002"
    theirs = contents(other)
    if how == "dragged into it":
        other.rename(folder / "SUBJ0002")
        theirs = {f"SUBJ0002/{name}": data for name, data in theirs.items()}
    else:
        del theirs["session.json"]
        theirs["run-02.jsonl"] = theirs.pop("run-01.jsonl")
        for name, data in theirs.items():
            (folder / name).write_bytes(data)

    said = withdraw(gazelab, recorded).out

    assert contents(folder) == theirs
    assert ("run-02.jsonl remains" in said) == (how == "copied over it")


def test_a_damaged_record_of_a_killed_export_is_mended_as_the_message_says(recorded, gazelab):
    work = put(recorded.data / "gazelab-unfinished/moves.json", "\0\0").parent

    assert withdraw(gazelab, recorded).err.count(f"Move {work} out of") == 1
    shutil.rmtree(work)
    assert withdraw(gazelab, recorded).status == 0
    assert files_naming(recorded, "sim001") == set()


def test_an_imported_dataset_with_the_same_id_is_only_named(recorded, gazelab):
    gazelab("import", FORMAT_1 / "bids", "--out", recorded.root / "earlier", "--jobs", 1)
    before = contents(recorded.root / "earlier")

    assert str(recorded.root / "earlier/trials.csv") in withdraw(gazelab, recorded).out
    assert contents(recorded.root / "earlier") == before


@pytest.mark.parametrize("is_damaged", [False, True])
def test_the_validation_study_of_the_first_release_is_cleared(tmp_path, gazelab, is_damaged):
    study = Study(Path(shutil.copytree(FORMAT_1 / "study", tmp_path / "study")))
    items = study.validation / "items.json"
    if is_damaged:
        items.write_bytes(items.read_bytes()[:-50])

    outcome = withdraw(gazelab, study)

    assert (outcome.status, "items.json" in outcome.err) == (2 * is_damaged, is_damaged)
    left = {"ledger/ledger.jsonl", *["validation/items.json"] * is_damaged}
    assert files_naming(study, "sim001") == left
    assert "ledger.jsonl keeps the ID" in outcome.out


def test_a_table_that_is_open_elsewhere_is_named_and_goes_at_the_next_try(
    recorded, gazelab, monkeypatch
):
    rename = Path.rename

    def as_on_windows(source, target):
        if source == recorded.data / "trials.csv":
            raise PermissionError
        return rename(source, target)

    with monkeypatch.context() as patch:
        patch.setattr(Path, "rename", as_on_windows)
        patch.setattr(files, "RETRY_DELAYS_S", ())
        outcome = withdraw(gazelab, recorded)

    assert outcome.status == 2
    assert "trials.csv is open in another program" in outcome.err
    assert withdraw(gazelab, recorded).status == 0
    assert files_naming(recorded, "sim001") == set()


def test_nothing_is_deleted_for_an_unknown_id_or_one_that_two_people_have(recorded, gazelab):
    edit_header(recorded.sessions / "sim002", participant="sim001")
    before = contents(recorded.sessions), contents(recorded.data)

    for name, message in {"sim001": "Several people", "SIM001": "Did you mean", "7": "no"}.items():
        outcome = withdraw(gazelab, recorded, name)
        assert (outcome.status, message in outcome.err) == (2, True)
    assert (contents(recorded.sessions), contents(recorded.data)) == before


@pytest.mark.parametrize(
    ("participant", "content", "is_found"),
    [
        ("P1", b"a,p1,b", True),
        ("P1", b"P10,XP1", False),
        ("7", b"0.7,7.5,17", False),
        ("P1", "id\tP1\r\n".encode("utf-16"), True),
        ("Zoë", "Zoë".encode("cp1252"), True),
        ("Zoë", b'"Zo\\u00eb"', True),
        ("P1", gzip.compress(bytes((4 << 20) - 1) + b"P1"), True),
    ],
    ids=range(7),
)
def test_an_id_is_found_as_a_word_in_any_common_form(tmp_path, participant, content, is_found):
    (tmp_path / "file").write_bytes(content)

    assert IdSearch(participant).in_file(tmp_path / "file") == is_found
