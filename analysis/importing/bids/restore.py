"""Reading gazelab's own BIDS output back into the dataset that it was written from."""

from dataclasses import replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import polars as pl

from analysis.dataset.bids.manifest import DERIVATIVE, WrittenRun, load_manifest
from analysis.dataset.bids.subject import further_columns
from analysis.dataset.bids.tsv import read_packed
from analysis.dataset.store import load_dataset
from analysis.dataset.tables import Dataset
from analysis.dataset.tidy import write_samples
from analysis.dataset.tidy_samples import phase_names
from stimuli_tools.common.cache import Cache, fill
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import file_sha256
from stimuli_tools.common.workers import Workers

_POLARS_TYPE = {"float32": pl.Float32, "category": pl.String, "str": pl.String}
_REMEDY = f"Restore it, or delete {DERIVATIVE.as_posix()} to import the BIDS files as they are."


def restore_dataset(root: Path, cache: Cache, workers: Workers) -> Dataset:
    """Take the tables from the derivative, and the samples from the physio files."""
    runs: dict[str, list[WrittenRun]] = {}
    for run in load_manifest(root).runs:
        runs.setdefault(run.participant, []).append(run)
        if gone := [name for name in run.files.values() if not (root / name).is_file()]:
            raise InputError(f"{root / gone[0]} is gone. {_REMEDY}")
    dataset = load_dataset(root / DERIVATIVE)
    work = partial(_restore_samples, root=root.resolve(), cache=cache)
    files = workers.map(work, runs.values(), "Reading BIDS")
    return replace(dataset, sample_files=dict(zip(runs, files, strict=True)))


def _restore_samples(runs: list[WrittenRun], root: Path, cache: Cache) -> Path:
    def write(folder: Path) -> None:
        tasks = list(dict.fromkeys(run.task for run in runs))
        phases = phase_names(s.phase for run in runs for s in run.stretches if s.phase)
        samples = pd.concat(
            [_read_run(run, root, tasks, phases) for run in runs], ignore_index=True
        )
        dtypes = runs[0].dtypes
        write_samples(
            samples.reindex(columns=list(dtypes)).astype(dtypes), folder / "samples.parquet"
        )

    folder = cache.of_participant(runs[0].participant, "import")
    hashes = [file_sha256(root / name) for run in runs for name in run.files.values()]
    fill(folder, [hashes, [run.model_dump() for run in runs]], write)
    return folder / "samples.parquet"


def _read_run(
    run: WrittenRun, root: Path, tasks: list[str], phase_order: list[str]
) -> pd.DataFrame:
    stretches = pd.DataFrame([stretch.model_dump() for stretch in run.stretches])
    counts = stretches["rows"].to_numpy()
    filling = np.zeros(counts.sum(), int)
    for samples_before, count in run.gaps:
        filling[samples_before] = count
    sample_rows = np.arange(counts.sum()) + filling.cumsum()
    n_rows = counts.sum() + filling.sum()
    columns: dict[str, pd.Series] = {}
    for place, (eye, file) in enumerate(run.files.items()):
        further = further_columns(pd.Index(run.dtypes), eye, is_first=place == 0)
        names = ["tracker_ms", f"{eye}_x_px", f"{eye}_y_px", f"{eye}_pupil", *further]
        types = {name: _POLARS_TYPE.get(run.dtypes.get(name, ""), pl.Float64) for name in names}
        table = read_packed(root / file, types)
        if len(table) != n_rows:
            raise InputError(
                f"{root / file} has {len(table)} rows, and had {n_rows} when gazelab wrote "
                f"it. {_REMEDY}"
            )
        columns |= {name: table[name].gather(sample_rows).to_pandas() for name in names}
    phases = pd.Categorical(stretches["phase"], pd.Index(phase_order, dtype="str"))
    zeros = np.zeros(counts.sum(), np.int16)
    return pd.DataFrame(columns).assign(
        participant=pd.Categorical.from_codes(zeros, [run.participant]),
        task=pd.Categorical.from_codes(zeros + tasks.index(run.task), tasks),
        trial=np.repeat(stretches["trial"].to_numpy(np.int32), counts),
        phase=phases.repeat(counts),
        time_ms=columns["tracker_ms"] - np.repeat(stretches["onset_ms"].to_numpy(float), counts),
    )
