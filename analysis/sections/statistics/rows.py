"""The rows that a test can use, and the groups that they fall into."""

from typing import Any

import numpy as np
import pandas as pd
from pandas.api import types

from analysis.sections.findings import UnsupportedError
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.settings import suggest


class UntestableError(UnsupportedError, ValueError):
    """The rows are too few, or too alike, for a test."""


def usable_rows(data: pd.DataFrame, dv: str, *needed: str) -> pd.DataFrame:
    """Return the rows with a finite `dv` and a value in each of the `needed` columns."""
    require_columns(data, dv, *needed)
    if not types.is_numeric_dtype(data[dv]):
        raise InputError(
            f"The column '{dv}' holds {data[dv].dtype} values, and the test needs numbers. "
            "Convert it with pandas.to_numeric."
        )
    keep = np.ones(len(data), dtype=bool)
    for name in (dv, *needed):
        column = data[name]
        keep &= np.isfinite(numbers(column)) if is_quantity(column) else column.notna().to_numpy()
    rows = data if keep.all() else data[keep]
    if rows[dv].nunique() < 2:
        raise UntestableError(f"{dv} {'does not vary' if len(rows) else 'has no values'}.")
    return rows


def require_columns(data: pd.DataFrame, *names: str) -> None:
    for name in names:
        if name not in data:
            raise InputError(f"There is no column '{name}'. {suggest(name, map(str, data))}")


def groups_of(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    """Return each row's group as a number from 0, and the groups in ascending order."""
    codes, groups = pd.factorize(column, sort=True)
    if len(groups) < 2:
        raise UntestableError(f"{column.name} has a single value, so there is nothing to compare.")
    return codes, groups.tolist()


def is_quantity(column: pd.Series) -> bool:
    """Tell numbers from names of groups, among which are yes and no."""
    return types.is_numeric_dtype(column) and not types.is_bool_dtype(column)


def numbers(column: pd.Series) -> np.ndarray:
    return column.to_numpy(dtype=float, na_value=np.nan)
