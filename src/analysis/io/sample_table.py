"""Collects runs of samples, whose columns may differ, into one table without copying it."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from analysis.io.recording import EYES

_FIRST = [
    "time_ms",
    "segment",
    *(f"{eye}_{name}" for eye in EYES for name in ("x", "y", "pupil")),
]


class SampleTable:
    """Columns that grow in place. A column that a run lacks is missing there."""

    def __init__(self) -> None:
        self.n_rows = 0
        self._bytes = {"time_ms": bytearray(), "segment": bytearray()}
        self._dtypes = {"time_ms": np.dtype(float), "segment": np.dtype(np.int32)}
        self._categories: dict[str, dict[str, int]] = {}

    def code(self, column: str, text: str) -> int:
        """Return the number that stands for a text in a categorical column; -1 is missing."""
        codes = self._categories.setdefault(column, {})
        return codes.setdefault(text, len(codes))

    def append(self, segment: int, columns: Mapping[str, np.ndarray]) -> None:
        """Add float64 columns, and int32 columns of `code` values."""
        n_new = len(columns["time_ms"])
        for name, values in {**columns, "segment": np.full(n_new, segment, np.int32)}.items():
            self._dtypes.setdefault(name, values.dtype)
            self._fill(name).extend(np.ascontiguousarray(values).data)
        self.n_rows += n_new

    def finish(self) -> pd.DataFrame:
        """Return the table. A pupil size of 0 is how the tracker says that it lost the pupil."""
        columns = {}
        for name in dict.fromkeys([*(n for n in _FIRST if n in self._dtypes), *self._dtypes]):
            values = np.frombuffer(self._fill(name), self._dtypes[name])
            if name.endswith("_pupil"):
                values[values <= 0] = np.nan
            elif values.dtype == np.int32 and name != "segment":
                texts = list(self._categories.get(name, ()))
                values = pd.Categorical.from_codes(values, pd.Index(texts, dtype="str"))
            columns[name] = values
        return pd.DataFrame(columns, copy=False)

    def _fill(self, name: str) -> bytearray:
        stored, dtype = self._bytes.setdefault(name, bytearray()), self._dtypes[name]
        if lacking := self.n_rows - len(stored) // dtype.itemsize:
            stored.extend(np.full(lacking, np.nan if dtype.kind == "f" else -1, dtype).data)
        return stored
