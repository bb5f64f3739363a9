"""`status` keeps outlines of large sessions in the cache, and must never show a stale one."""

import shutil
import subprocess
import sys

import pytest

from study import note, simulate, status
from study.design import versions
from study.folder import lock_participant
from study.sessions import inventory, outline
from tests.small_study import edit

pytestmark = pytest.mark.slow


def test_a_cached_status_follows_every_change(recorded, tmp_path, monkeypatch):
    uncached = status(recorded.root)
    monkeypatch.setattr(inventory, "LARGE_BYTES", 0)
    assert status(recorded.root) == uncached
    with monkeypatch.context() as patch:
        patch.setattr(outline, "skim_session", None)
        patch.setattr(versions, "read_lists", None)
        assert status(recorded.root) == uncached
        copy = shutil.copytree(recorded.root, tmp_path / "copy", copy_function=shutil.copy)
        assert status(copy) == uncached

    note(recorded.root, "sim001", "wore glasses")
    assert "note: wore glasses" in status(recorded.root).rows[0].flags

    distance_mm = f"distance_mm = {recorded.rig.screen.distance_mm:g}"
    edit(recorded.root / "rig.toml", distance_mm, "distance_mm = 555 #")
    assert "new design version 2" in status(recorded.root).design[0]

    run = recorded.sessions / "sim002/run-01.jsonl"
    run.write_bytes(b"".join(run.read_bytes().splitlines(keepends=True)[:-1]))
    assert status(recorded.root).rows[1].state == "interrupted"
    with lock_participant(recorded, "sim002"):
        assert status(recorded.root).rows[1].state == "running"

    shutil.rmtree(recorded.sessions / "sim002")
    assert len(status(recorded.root).rows) == 1
    assert len(list(recorded.cache.pooled("outlines").iterdir())) == 1


def test_a_skimmed_session_is_read_whole_to_restore_trials_or_name_damage(recorded, monkeypatch):
    run = recorded.sessions / "sim001/run-01.jsonl"
    run.write_bytes(b"".join(run.read_bytes().splitlines(keepends=True)[:-12]))
    header = recorded.sessions / "sim002/session.json"
    header.write_bytes(header.read_bytes().replace(b'"trial": 2', b'"trial": "two"'))
    whole = status(recorded.root)
    monkeypatch.setattr(inventory, "LARGE_BYTES", 0)

    assert status(recorded.root) == whole
    assert "restored" in whole.remarks[0]
    assert "plan.trials.1.trial is 'two'" in whole.problems[0]


def test_after_simulating_status_and_note_load_no_large_library(study):
    simulate(study.root, 1)
    script = (
        "import sys, study; study.status(sys.argv[1]); study.note(sys.argv[1], 'sim001', 'Tired.');"
        "print(*{'pandas', 'pyarrow', 'scipy', 'joblib'} & sys.modules.keys())"
    )
    command = [sys.executable, "-c", script, study.root]
    assert subprocess.run(command, capture_output=True, text=True, check=True).stdout == "\n"


def test_skimmed_sessions_give_the_next_participant_the_same_place(recorded, tmp_path, monkeypatch):
    copy = shutil.copytree(recorded.root, tmp_path / "copy")
    simulate(copy, 1)
    monkeypatch.setattr(inventory, "LARGE_BYTES", 0)
    simulate(recorded.root, 1)

    header = "sessions/sim003/session.json"
    assert (recorded.root / header).read_bytes() == (copy / header).read_bytes()
