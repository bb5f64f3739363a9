"""Copies, strays and damage under sessions/: nothing is doubled, and nothing vanishes unnamed."""

import os
import shutil

import pytest
from PIL import Image

from analysis import load_dataset
from stimuli_tools.catalogue import load_catalogue
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import file_sha256
from study import amend, status
from study.design.conditions import check_images
from study.folder import lock_participant
from study.sessions.inventory import check_sessions, find_session
from tests.lab_folders import contents, edit_header, put, stop_after, trial_counts
from tests.small_study import TRIALS

pytestmark = pytest.mark.slow

BOTH = {"sim001": TRIALS, "sim002": TRIALS}


def export(gazelab, study):
    return gazelab("export", study.root, "--jobs", 1)


def tables_of(study):
    return {name: data for name, data in contents(study.data).items() if ".json" not in name}


@pytest.mark.parametrize(
    ("original", "copy"),
    [
        ("sim001", "sim001 - Copy"),
        ("sim001", "A copy"),
        ("sim001", "old/sim001"),
        ("sim001", "sim001/sim001"),
        ("sim001/run-01.jsonl", "sim001/run-01 - Copy.jsonl"),
        ("sim001/run-01.jsonl", "sim001/run-01-LAB-PC.jsonl"),
        ("../study.toml", "notes.txt"),
        ("../study.toml", "sim001/notes.txt"),
    ],
)
def test_a_copy_or_a_stray_file_is_named_and_changes_no_table(recorded, gazelab, original, copy):
    before, path = tables_of(recorded), recorded.sessions / original
    (shutil.copytree if path.is_dir() else shutil.copy)(path, recorded.sessions / copy)
    put(recorded.sessions / ".DS_Store")

    for outcome in (export(gazelab, recorded), gazelab("status", recorded.root)):
        assert outcome.status == 0
        assert str(recorded.sessions / copy) in outcome.err
        assert "DS_Store" not in outcome.err
    assert str(recorded.sessions / copy) in check_sessions(recorded)
    assert tables_of(recorded) == before


def one_folder_deeper(folder):
    (folder.parent / "from PC 2").mkdir()
    folder.rename(folder.parent / "from PC 2" / folder.name)


def damage_a_line(folder, number=3):
    lines = (folder / "run-01.jsonl").read_bytes().splitlines(keepends=True)
    lines[number] = b"{damaged\n"
    (folder / "run-01.jsonl").write_bytes(b"".join(lines))


def add_a_run_of_sim002(folder):
    shutil.copy(folder.with_name("sim002") / "run-01.jsonl", folder / "run-02.jsonl")


DAMAGE = {
    "someone else's run": (add_a_run_of_sim002, "run-02.jsonl: it belongs to another session"),
    "empty journal": (lambda f: (f / "run-01.jsonl").write_bytes(b""), "run-01.jsonl"),
    "zero-filled": (lambda f: (f / "run-01.jsonl").write_bytes(bytes(9000)), "run-01.jsonl"),
    "no journal": (lambda f: (f / "run-01.jsonl").unlink(), "run-01.jsonl"),
    "damaged line": (damage_a_line, "run-01.jsonl, line 4"),
    "damaged last line": (lambda f: damage_a_line(f, -1), "run-01.jsonl, line"),
    "run copied": (lambda f: shutil.copy(f / "run-01.jsonl", f / "run-02.jsonl"), "run-02.jsonl"),
    "no header": (lambda f: (f / "session.json").unlink(), "session.json"),
    "empty header": (lambda f: (f / "session.json").write_bytes(b""), "session.json"),
    "deeper": (one_folder_deeper, "from PC 2"),
}


@pytest.mark.parametrize("kind", DAMAGE)
def test_every_command_names_a_session_that_cannot_be_used(recorded, gazelab, kind):
    damage, named = DAMAGE[kind]
    damage(recorded.sessions / "sim001")
    before = contents(recorded.stimuli), contents(recorded.sessions)

    for outcome in (
        export(gazelab, recorded),
        gazelab("status", recorded.root),
        gazelab("run", recorded.root, "--participant", "sim001", "--resume"),
    ):
        assert outcome.status == 2
        assert named in outcome.err
    with pytest.raises(InputError, match=named):
        check_sessions(recorded)
    from_recordings = kind in ("empty journal", "zero-filled", "no journal")
    assert trial_counts(recorded) == {"sim002": TRIALS} | (
        {"sim001": TRIALS} if from_recordings else {}
    )
    assert (contents(recorded.stimuli), contents(recorded.sessions)) == before
    assert str(recorded.root) not in " ".join(load_dataset(recorded.root).info.notes)


def test_two_people_with_one_id_never_become_one(recorded, gazelab):
    edit_header(recorded.sessions / "sim002", participant="SIM001")

    outcome = export(gazelab, recorded)

    assert outcome.status == 2
    assert str(recorded.sessions / "sim002") in outcome.err
    assert trial_counts(recorded) == {"sim001": TRIALS}


def test_a_copy_that_went_on_further_is_a_problem(recorded, gazelab):
    shutil.copytree(recorded.sessions / "sim001", recorded.sessions / "sim001 (2)")
    stop_after(recorded.sessions / "sim001", 2)

    assert "sim001 (2)" in gazelab("status", recorded.root).err
    assert gazelab("status", recorded.root).status == 2


@pytest.mark.parametrize("copy", ["A copy", "sim001 - Copy"])
def test_a_copy_from_before_an_id_was_amended_is_no_second_person(recorded, gazelab, copy):
    shutil.copytree(recorded.sessions / "sim001", recorded.sessions / copy)
    amend(recorded, "sim001", "participant", "P7")

    assert f"{copy}: it is a copy" in export(gazelab, recorded).err
    assert trial_counts(recorded) == {"P7": TRIALS, "sim002": TRIALS}


@pytest.mark.skipif(os.name == "nt", reason="Links need a privilege on Windows.")
def test_a_session_on_a_disk_that_is_gone_is_a_problem(recorded, tmp_path):
    (recorded.sessions / "P3").symlink_to(tmp_path / "unplugged")

    with pytest.raises(InputError, match="P3: it is a link that leads nowhere"):
        check_sessions(recorded)


def test_a_renamed_folder_is_still_used(recorded, gazelab):
    (recorded.sessions / "sim001").rename(recorded.sessions / "first")

    assert "used under that ID" in export(gazelab, recorded).err
    assert trial_counts(recorded) == BOTH


def test_a_recording_that_changed_since_it_was_saved_is_noted(recorded, gazelab):
    path = next((recorded.sessions / "sim001").glob("*.asc"))
    path.write_bytes(path.read_bytes().replace(b"\n", b"\r\n"))

    assert f"{path.name}: it has changed" in export(gazelab, recorded).err
    assert path.name in " ".join(load_dataset(recorded.root).info.notes)


def test_a_damaged_identity_is_mended_as_the_message_says(recorded, gazelab):
    identity, path = recorded.identity, put(recorded.root / "identity.json", "")

    assert "delete it" in export(gazelab, recorded).err
    path.unlink()
    assert export(gazelab, recorded).status == 0
    assert load_dataset(recorded.root).info.identity == identity


def test_a_damaged_cache_entry_is_made_again(recorded, gazelab):
    before = contents(recorded.data)
    for name in ("trials.parquet", "samples.parquet", "remarks.json"):
        (recorded.cache.of_participant("sim001", "export") / name).write_bytes(b"PAR1")

    assert "1 session(s) were new" in export(gazelab, recorded).out
    assert contents(recorded.data) == before


def test_a_cut_off_jpeg_is_found_although_the_catalogue_has_its_hash(study):
    picture = next(iter(load_catalogue(study.stimuli).pictures.values()))
    path = study.stimuli / picture.file
    path.write_bytes(path.read_bytes()[:-500])
    with pytest.raises(OSError, match="truncated"), Image.open(path) as image:
        image.load()

    with pytest.raises(InputError, match=path.name):
        check_images(study, [picture.model_copy(update={"sha256": file_sha256(path)})])


def test_a_running_session_is_shown_as_running(recorded, gazelab):
    stop_after(recorded.sessions / "sim001", 2)

    with lock_participant(recorded, "sim001"):
        running = gazelab("status", recorded.root).out

    assert "1 running" in running
    assert "--resume" not in running
    assert "--resume" in gazelab("status", recorded.root).out


def test_the_status_gives_date_duration_accuracy_and_loss(recorded, gazelab):
    run = recorded.sessions / "sim001" / "run-01.jsonl"
    began = find_session(recorded, "sim001").began
    late = began.replace(year=began.year + 4).isoformat()
    run.write_bytes(run.read_bytes().rpartition(b'"at":')[0] + f'"at":"{late}"}}\n'.encode())
    data = load_dataset(recorded.root)
    points = data.calibrations.query("participant == 'sim001' and decision == 'passed'")

    row = status(recorded).rows[0]

    assert row.duration_s == pytest.approx(1461 * 86400, abs=2)
    assert row.accuracy_deg == pytest.approx(points["error_deg"].mean(), abs=0.01)
    loss = data.trials.query("participant == 'sim001'")["data_loss"].mean()
    assert row.data_loss == pytest.approx(loss, abs=0.01)
    shown = gazelab("status", recorded.root).out
    assert f"{began.astimezone():%Y-%m-%d %H:%M}" in shown
    assert f"{row.accuracy_deg:.2f}°" in shown


def test_the_status_names_trials_with_dropped_frames(recorded):
    run = recorded.sessions / "sim001" / "run-01.jsonl"
    run.write_bytes(run.read_bytes().replace(b'"dropped_frames":0', b'"dropped_frames":3', 2))

    assert "2 trial(s) with dropped frames" in status(recorded).rows[0].flags
