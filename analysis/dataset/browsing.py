"""A dataset that is read a few trials at a time, so that a large one opens at once."""

from collections import defaultdict
from dataclasses import replace
from functools import cache, lru_cache
from pathlib import Path
from threading import Lock

import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc
import pyarrow.parquet as pq
from pyarrow import csv

from analysis.dataset.schema import TABLES, TRIAL_KEY
from analysis.dataset.tables import Dataset, conform
from stimuli_tools.common.csv_text import guard, unguard
from stimuli_tools.common.errors import InputError

_TIMED = ["phase", "eye", "start_ms", "duration_ms"]
LARGE_TABLES = {
    "fixations": [*_TIMED, "x_px", "y_px"],
    "saccades": _TIMED,
    "blinks": _TIMED,
    "messages": ["time_ms", "text"],
}
"""With the columns that are kept beside the trial key."""
_TEXT = pa.dictionary(pa.int32(), pa.string())


class Events:
    """The events and messages in a dataset's folder, held in a fraction of a DataFrame's memory."""

    def __init__(self, folder: Path) -> None:
        self._folder, self._lock = folder, Lock()
        self._table = cache(self._read)

    def load(self) -> dict[str, pa.Table]:
        """Read the files now, unless that is done."""
        with self._lock:
            return {name: self._table(name) for name in LARGE_TABLES}

    def fill(self, dataset: Dataset) -> Dataset:
        """A selection from `load_outline`, with the events and messages of its trials."""
        tables = {}
        for name, table in self.load().items():
            for column in ("participant", "trial"):  # This narrows it down, and pandas is exact.
                wanted = dataset.trials[column].unique().tolist()
                cells = list(map(guard, wanted)) if column == "participant" else wanted
                table = table.filter(pc.is_in(table[column], pa.array(cells)))
            parts = [_of_trials(batch, dataset.trials) for batch in _batches(table)]
            tables[name] = conform(name, pd.concat(parts))
        return replace(dataset, **tables)

    def _read(self, name: str) -> pa.Table:
        path, columns = self._folder / f"{name}.csv", [*TRIAL_KEY, *LARGE_TABLES[name]]
        types = {c: _TEXT if TABLES[name][c].type == "string" else pa.float64() for c in columns}
        types["trial"] = pa.int32()
        if not path.exists():  # A dataset of format 1 has no messages.
            return pa.schema(types).empty_table()
        how = csv.ConvertOptions(
            column_types=types, include_columns=columns, null_values=[""], strings_can_be_null=True
        )
        try:
            with csv.open_csv(path, None, csv.ParseOptions(newlines_in_values=True), how) as reader:
                return reader.read_all()
        except pa.ArrowException as error:
            raise InputError(f"{path}: it cannot be read ({error}). Make it again.") from None


def trial_samples(dataset: Dataset, participant: str, task: str, trial: int) -> pd.DataFrame | None:
    """Read one trial's samples, and little else of their file."""
    if (path := dataset.sample_files.get(participant)) is None:
        return None
    if not (groups := _row_groups(path, path.stat().st_mtime_ns).get((task, trial))):
        return None
    with pq.ParquetFile(path) as file:
        batches = file.iter_batches(row_groups=groups, use_threads=False)
        own = [
            batch.filter(pc.and_(pc.equal(batch["task"], task), pc.equal(batch["trial"], trial)))
            for batch in batches
        ]
    return pa.Table.from_batches(own).drop_columns(TRIAL_KEY).to_pandas().sort_values("time_ms")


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


def _batches(table: pa.Table, rows: int = 100_000) -> list[pa.Table]:
    return [table.slice(start, rows) for start in range(0, table.num_rows or 1, rows)]


def _of_trials(table: pa.Table, trials: pd.DataFrame) -> pd.DataFrame:
    texts = [field.name for field in table.schema if field.type == _TEXT]
    plain = pa.schema(f.with_type(pa.string()) if f.name in texts else f for f in table.schema)
    rows = table.cast(plain).to_pandas()
    for name in texts:
        if guarded := [text for text in rows[name].dropna().unique() if unguard(text) != text]:
            rows[name] = rows[name].replace(guarded, list(map(unguard, guarded)))
    return rows.merge(trials[TRIAL_KEY], on=TRIAL_KEY)
