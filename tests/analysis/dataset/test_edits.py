"""Tables that someone else has saved: what is refused, what is noted, and what stays the same."""

import shutil
from pathlib import Path

import pandas as pd
import pytest

from analysis import load_dataset, trial_table
from analysis.dataset.store import save_dataset
from stimuli_tools.common.errors import GazelabWarning, InputError
from stimuli_tools.common.files import files_in
from tests.made_up import made_up_dataset

FORMAT_1 = Path(__file__).parents[2] / "format_1/study/data"


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    return made_up_dataset(tmp_path_factory.mktemp("made"), participants=2, trials=2, rate_hz=60)


@pytest.fixture
def folder(dataset, tmp_path):
    return Path(shutil.copytree(dataset.folder, tmp_path / "copy"))


def resave(path, change):
    change(pd.read_csv(path, dtype=str, keep_default_na=False)).to_csv(path, index=False)


def without_zeros(table):
    return table.assign(participant=table["participant"].str.lstrip("0"))


def doubled(table):
    return pd.concat([table, table[:1]])


DAMAGE = [
    ("trials", without_zeros, "007 into 7"),
    ("fixations", without_zeros, "007 into 7"),
    ("participants", without_zeros, "007 into 7"),
    ("trials", doubled, "repeats participant"),
    ("participants", doubled, "repeats participant"),
    ("fixations", doubled, "repeats an earlier line"),
    ("trials", lambda table: table.assign(rating="55"), "line 2 has the rating 55"),
    ("fixations", lambda table: table.assign(duration_ms="-1"), "must be at least 0"),
    ("trials", lambda table: table.assign(trial=""), "lacks its participant or task or trial"),
]


@pytest.mark.parametrize("is_format_1", [False, True])
@pytest.mark.parametrize(("name", "change", "cause"), DAMAGE)
def test_damage_is_refused_by_the_files_name(folder, is_format_1, name, change, cause):
    if is_format_1:
        folder = shutil.copytree(FORMAT_1, folder.with_name("old"))
    resave(folder / f"{name}.csv", change)

    with pytest.raises(InputError, match=cause) as refusal:
        load_dataset(folder)
    assert f"{name}.csv" in str(refusal.value)


@pytest.mark.parametrize("name", ["fixations.csv", "trials.csv", "samples/001.parquet"])
@pytest.mark.parametrize("at_a_line_end", [False, True])
def test_half_a_file_is_refused(folder, name, at_a_line_end):
    whole = (folder / name).read_bytes()
    end = whole.rindex(b"\n", 0, len(whole) * 3 // 4) + 1
    (folder / name).write_bytes(whole[: end if at_a_line_end else end + 5])

    with pytest.raises(InputError, match=Path(name).name):
        load_dataset(folder)


def test_a_trial_that_was_deleted_on_purpose_stays_out(dataset, folder):
    resave(folder / "trials.csv", lambda table: table[1:])

    with pytest.warns(GazelabWarning, match="was edited"):
        edited = load_dataset(folder)

    assert len(trial_table(edited)) == len(dataset.trials) - 1


def test_an_image_that_lost_its_zeros_in_one_table_is_refused(folder):
    for name, image in {"images": "012", "aois": "12"}.items():
        resave(folder / f"{name}.csv", lambda t, image=image: t.replace(t["image"][0], image))

    with pytest.raises(InputError, match=r"aois\.csv: it has '12' where images\.csv has '012'"):
        load_dataset(folder)


def test_a_valid_edit_is_used_noted_and_never_lost(dataset, folder):
    resave(folder / "trials.csv", lambda table: table.assign(rating="2", mine="x"))
    with (folder / "trials.csv").open("a") as file:
        file.write(",,,\n")

    with pytest.warns(GazelabWarning, match="was edited"):
        edited = load_dataset(folder)
    with pytest.warns(GazelabWarning, match="kept"):
        save_dataset(dataset, folder)

    assert (set(edited.trials["rating"]), set(edited.trials["mine"])) == ({2}, {"x"})
    assert edited.info.notes == ("trials.csv was edited after gazelab wrote it.",)
    assert "mine" in (folder / "trials.yours-1.csv").read_text()


@pytest.mark.parametrize("source", ["new", "without its manifest", "format 1"])
def test_a_users_file_among_the_samples_stays(dataset, folder, source):
    if source == "format 1":
        folder = shutil.copytree(FORMAT_1, folder.with_name("old"))
    elif source != "new":
        (folder / ".gazelab-dataset.json").unlink()
    (folder / "samples/mine.parquet").write_text("mine")

    save_dataset(dataset, folder)

    assert files_in(folder / "samples") == ["001.parquet", "002.parquet", "mine.parquet"]


def test_the_identity_travels_and_tells_datasets_apart(dataset, folder):
    old = load_dataset(shutil.copytree(FORMAT_1, folder.with_name("old")))
    save_dataset(old, folder.with_name("saved"))

    assert load_dataset(folder).info.identity == dataset.info.identity
    assert load_dataset(folder.with_name("saved")).info.identity == old.info.identity
    assert load_dataset(FORMAT_1).info.identity == old.info.identity != dataset.info.identity
