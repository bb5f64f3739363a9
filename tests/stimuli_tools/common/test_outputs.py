"""Outputs are replaced whole, cached by their inputs, and the same wherever they are computed."""

import os
import warnings

import joblib
import numpy as np
import pytest

from stimuli_tools.common import cache
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import replacing_folder
from stimuli_tools.common.workers import Workers


def names(folder):
    return sorted(path.name for path in folder.iterdir())


def replace(folder, text, *, fail=False):
    with replacing_folder(folder, is_ours=lambda path: path.suffix == ".csv") as draft:
        (draft / f"{text}.csv").write_text(text)
        if fail:
            raise KeyboardInterrupt


def test_an_interrupted_replacement_leaves_the_earlier_result_and_the_users_files(tmp_path):
    replace(tmp_path / "out", "first")
    (tmp_path / "out" / "notes.txt").touch()

    with pytest.raises(KeyboardInterrupt):
        replace(tmp_path / "out", "second", fail=True)
    assert names(tmp_path / "out") == ["first.csv", "notes.txt"]
    replace(tmp_path / "out", "third")

    assert names(tmp_path / "out") == ["notes.txt", "third.csv"]
    assert names(tmp_path) == ["out"]


def test_work_is_done_again_only_for_other_inputs(tmp_path):
    done = [cache.fill(tmp_path / "c", inputs, lambda _: None) for inputs in ("a", "a", "b", "a")]

    assert done == [True, False, True, True]


def test_a_study_gives_the_same_data_on_a_dask_cluster(study, gazelab, monkeypatch):
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        from distributed import LocalCluster

        with LocalCluster(
            n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None
        ) as cluster:
            there = "--scheduler", cluster.scheduler_address
            pids = Workers(scheduler=there[1]).map(lambda _: os.getpid(), range(8), "")
            inner_jobs = Workers(scheduler=there[1]).map(joblib.effective_n_jobs, [None] * 2, "")
            arrays = [("x" * n, np.ones(400)) for n in range(8)]
            aligned = Workers(scheduler=there[1]).map(lambda p: p[1].flags.aligned, arrays, "")
            monkeypatch.chdir(study.root.parent)  # The workers have started elsewhere.
            assert gazelab("simulate", "study", "--participants", 2, *there).status == 0
            assert gazelab("export", "study", *there).status == 0
            assert gazelab("analyze", "study", "--only", "quality", *there).status == 0
    on_cluster = {path.name: path.read_bytes() for path in study.root.glob("*/*.csv")}
    for name in ("sim001", "sim002"):
        gazelab("withdraw", study.root, name, "--yes", "--jobs", 1)
    gazelab("simulate", study.root, "--participants", 2, "--jobs", 1)
    gazelab("export", study.root, "--jobs", 1)
    gazelab("analyze", study.root, "--only", "quality", "--jobs", 1)

    assert os.getpid() not in pids
    assert inner_jobs == [1, 1]
    assert all(aligned)
    assert on_cluster == {path.name: path.read_bytes() for path in study.root.glob("*/*.csv")}


@pytest.mark.filterwarnings("ignore")
def test_a_scheduler_without_workers_is_one_message(monkeypatch):
    from distributed import LocalCluster

    monkeypatch.setattr("stimuli_tools.common.workers.WORKER_WAIT_S", 0.1)
    with (
        LocalCluster(n_workers=0, host="127.0.0.1", dashboard_address=None) as cluster,
        pytest.raises(InputError, match="has no worker"),
    ):
        Workers(scheduler=cluster.scheduler_address).map(abs, [1], "")


def test_a_bad_scheduler_address_is_one_message():
    with pytest.raises(InputError, match="No Dask scheduler"):
        Workers(scheduler="nonsense://").map(abs, [1], "")
