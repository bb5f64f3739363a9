"""Collects runs of samples, whose columns may differ, into one table without copying it."""

from collections.abc import Mapping

import numpy as np
import pandas as pd

from analysis.io.recording import EYES

MISSING_FROM = 1e8
"""SR Research's library writes this for lost gaze, and some converters pass it on."""

_FIRST = ["time_ms", "segment", *(f"{eye}_{name}" for eye in EYES for name in ("x", "y", "pupil"))]


def is_lost_mark(x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """Where a position is what software writes for lost gaze, such as (0, 0) or (-1, -1)."""
    return (x == y) & ((x == 0) | (x == -1) | (x <= -99) | (x >= 9999))


class SampleTable:
    """Columns that grow as needed. A column that a run lacks is missing there.

    Room for `expected_rows` is reserved at once; it takes memory only when it is filled.
    """

    def __init__(self, expected_rows: int) -> None:
        self.n_rows = 0
        self.marks: set[float] = set()
        """The numbers that stood for lost gaze."""
        self._room = expected_rows
        self._columns: dict[str, np.ndarray] = {
            "time_ms": np.empty(expected_rows),
            "segment": np.empty(expected_rows, np.int32),
        }
        self._categories: dict[str, dict[str, int]] = {}

    def code(self, column: str, text: str) -> int:
        """Return the number that stands for a text in a categorical column; -1 is missing."""
        codes = self._categories.setdefault(column, {})
        return codes.setdefault(text, len(codes))

    def append(self, segment: int, columns: Mapping[str, np.ndarray]) -> None:
        """Add columns of floats, and int32 columns of `code` values."""
        rows = slice(self.n_rows, self.n_rows + len(columns["time_ms"]))
        if rows.stop > self._room:
            self._grow(2 * rows.stop)
        for name in (name for name in columns if name not in self._columns):
            self._columns[name] = np.empty(self._room, columns[name].dtype)
            self._columns[name][: rows.start] = _missing(columns[name])
        for name, stored in self._columns.items():
            stored[rows] = segment if name == "segment" else columns.get(name, _missing(stored))
            if stored.dtype.kind == "f" and name != "time_ms":
                _mark_lost(stored[rows], is_pupil=name.endswith("_pupil"))
        for eye in (eye for eye in EYES if f"{eye}_pupil" in columns):
            x, y, pupil = (self._columns[f"{eye}_{name}"][rows] for name in ("x", "y", "pupil"))
            self._remove_marks(x, y, np.flatnonzero(np.isnan(pupil)))
        self.n_rows = rows.stop

    def _remove_marks(self, x: np.ndarray, y: np.ndarray, without_pupil: np.ndarray) -> None:
        """``edf2asc -miss`` writes a number of the user's for lost gaze."""
        own_x, own_y = x[without_pupil], y[without_pupil]
        # Where the pupil is seen at other times, gaze without one is not on the diagonal by chance.
        is_any = len(without_pupil) < len(x)
        is_mark = is_lost_mark(own_x, own_y) | (is_any | np.isin(own_x, list(self.marks)))
        marked = without_pupil[is_mark & (own_x == own_y)]
        if len(marked):
            self.marks.update(np.unique(x[marked]).tolist())
            x[marked] = y[marked] = np.nan

    def finish(self) -> pd.DataFrame:
        columns = {}
        for name in dict.fromkeys([*(n for n in _FIRST if n in self._columns), *self._columns]):
            values = self._columns.pop(name)
            values.resize(self.n_rows, refcheck=False)
            if values.dtype.kind == "i" and name != "segment":
                texts = pd.Index(list(self._categories.get(name, ())), dtype="str")
                values = pd.Categorical.from_codes(values, texts, validate=False)
            columns[name] = values
        return pd.DataFrame(columns, copy=False)

    def _grow(self, room: int) -> None:
        self._room = room
        for name, values in self._columns.items():
            self._columns[name] = np.empty(room, values.dtype)
            self._columns[name][: self.n_rows] = values[: self.n_rows]


def _missing(values: np.ndarray) -> float:
    return np.nan if values.dtype.kind == "f" else -1


def _mark_lost(values: np.ndarray, *, is_pupil: bool) -> None:
    values[np.abs(values) >= MISSING_FROM] = np.nan
    if is_pupil:
        values[values <= 0] = np.nan  # How the tracker says that it lost the pupil.
