"""Outputs are replaced whole, cached by their inputs, and the same wherever they are computed."""

import os
import warnings

import joblib
import numpy as np
import pytest

from stimuli_tools.common import cache
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.workers import Workers

pytestmark = pytest.mark.slow


def test_work_is_done_again_only_for_other_inputs(tmp_path):
    done = [cache.fill(tmp_path / "c", inputs, lambda _: None) for inputs in ("a", "a", "b", "a")]

    assert done == [True, False, True, True]


@pytest.mark.parametrize("damage", [b"", b"other", None])
def test_a_damaged_entry_is_made_again(tmp_path, damage):
    def write(folder):
        (folder / "table").write_bytes(b"whole")

    cache.fill(tmp_path, "a", write)
    (tmp_path / "table").unlink() if damage is None else (tmp_path / "table").write_bytes(damage)

    assert cache.fill(tmp_path, "a", write)
    assert (tmp_path / "table").read_bytes() == b"whole"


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
