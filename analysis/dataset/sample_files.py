"""The Parquet file of a participant's samples. Every reader of gaze goes through here."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import lru_cache
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq

from analysis.dataset.schema import SHIFT_COLUMNS, STIMULUS, TRIAL_KEY
from stimuli_tools.common.errors import InputError

Shifts = dict[tuple[str, int], tuple[float, float]]
"""By task and trial, to the right and down."""
_REMEDY = "Make the dataset again with `gazelab export` or `gazelab import`."


def sample_columns(path: Path) -> list[str]:
    with _reading(path):
        return pq.read_schema(path).names


def read_samples(path: Path, columns: Sequence[str] | None = None) -> pd.DataFrame:
    """All columns, or the trial key and those of `columns` that the file has."""
    with _reading(path):
        if columns is None:
            return pd.read_parquet(path)
        wanted = [name for name in sample_columns(path) if name in (*TRIAL_KEY, *columns)]
        table = pq.read_table(path, columns=wanted, read_dictionary=[*TRIAL_KEY[:2], "phase"])
        return table.to_pandas(ignore_metadata=True)


def read_trial_samples(path: Path, task: str, trial: int) -> pd.DataFrame | None:
    """One trial's samples in order of time, from the row groups that hold it."""
    with _reading(path):
        groups = _row_groups(path, path.stat().st_mtime_ns).get((task, trial))
        if not groups:
            return None
        with pq.ParquetFile(path) as file:
            own = [
                batch.filter(
                    pc.and_(pc.equal(batch["task"], task), pc.equal(batch["trial"], trial))
                )
                for batch in file.iter_batches(row_groups=groups, use_threads=False)
            ]
    return pa.Table.from_batches(own).drop_columns(TRIAL_KEY).to_pandas().sort_values("time_ms")


def shifts_of(trials: pd.DataFrame, participant: str) -> Shifts:
    """The corrections of one participant's gaze, by the table of `trials`."""
    own = trials[trials["participant"] == participant].dropna(subset=SHIFT_COLUMNS)
    rows = own[["task", "trial", *SHIFT_COLUMNS]].itertuples(index=False)
    return {(task, trial): (right_px, down_px) for task, trial, right_px, down_px in rows}


def shifted(samples: pd.DataFrame, shifts_px: Shifts) -> pd.DataFrame:
    """The samples with the `shifts_px` added. Without the trial's key, they are of one trial."""
    for (task, trial), shift_px in shifts_px.items():
        is_own = (samples.get("task", task) == task) & (samples.get("trial", trial) == trial)
        for axis, distance_px in zip("xy", shift_px, strict=True):
            for name in samples.filter(regex=f"^(left|right)_{axis}_px$"):
                samples[name] = (samples[name] + distance_px * is_own).astype(samples[name].dtype)
    return samples


def is_measured(samples: pd.DataFrame, phases: pd.DataFrame) -> np.ndarray:
    """Which of one participant's samples lie in a measured phase, by the table of `phases`.

    Samples between phases have none. If none has one, the stimulus lasts from the onset on.
    """
    if samples["phase"].isna().all():
        return (samples["time_ms"] >= 0).to_numpy()
    measured = (samples["phase"] == STIMULUS).to_numpy(copy=True)
    if phases.empty:
        return measured
    further = further_phases(phases, samples["participant"].iat[0])
    for (task, phase), trials in further.groupby(["task", "phase"])["trial"]:
        rows = np.flatnonzero((samples["phase"] == phase) & (samples["task"] == task))
        measured[rows] = np.isin(samples["trial"].to_numpy()[rows], trials.to_numpy(int))
    return measured


def further_phases(phases: pd.DataFrame, participant: str) -> pd.DataFrame:
    """One participant's measured phases after each trial's first: all that `is_measured` needs."""
    is_further = phases["is_measured"].fillna(False) & (phases["phase"] != STIMULUS)
    is_own = phases["participant"] == participant
    return phases.loc[is_further & is_own, [*TRIAL_KEY, "phase", "is_measured"]]


@lru_cache(256)
def _row_groups(path: Path, _changed_ns: int) -> dict[tuple[str, int], list[int]]:
    """The parts of a file of samples in which each trial lies."""
    groups = defaultdict(list)
    with pq.ParquetFile(path, read_dictionary=["task"]) as file:
        for number in range(file.num_row_groups):
            keys = file.read_row_group(number, ["task", "trial"], use_threads=False)
            distinct = keys.unify_dictionaries().group_by(["task", "trial"], use_threads=False)
            for key in distinct.aggregate([]).to_pylist():
                groups[key["task"], key["trial"]].append(number)
    return groups


@contextmanager
def _reading(path: Path) -> Iterator[None]:
    try:
        yield
    except FileNotFoundError:
        raise InputError(f"{path}: the samples are gone. {_REMEDY}") from None
    except pa.ArrowInvalid as error:
        raise InputError(f"{path}: the samples cannot be read ({error}). {_REMEDY}") from None
