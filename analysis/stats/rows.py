"""The rows that a test can use, and the groups that they fall into."""

from collections.abc import Collection
from typing import Any
from unicodedata import normalize

import numpy as np
import pandas as pd
from pandas.api import types

from stimuli_tools.common.errors import InputError, UnsupportedError
from stimuli_tools.common.settings import suggest

MAX_GROUPS = 100
IMAGE_COLUMNS = ("target_image", "stimulus", "image")


class UntestableError(UnsupportedError, ValueError):
    """The rows are too few, or too alike, for a test."""


def usable_rows(data: pd.DataFrame, dv: str, *needed: str) -> pd.DataFrame:
    """Return the included rows with a finite `dv` and a value in each of the `needed` columns."""
    require_columns(data, dv, *needed)
    if not types.is_numeric_dtype(data[dv]):
        raise InputError(
            f"The column '{dv}' holds {data[dv].dtype} values, and the test needs numbers. "
            "Convert it with pandas.to_numeric."
        )
    keep = is_included(data, (dv, *needed))
    for name in (dv, *needed):
        column = data[name]
        keep &= np.isfinite(numbers(column)) if is_quantity(column) else column.notna().to_numpy()
    rows = data if keep.all() else data[keep]
    if not len(rows) or np.ptp(numbers(rows[dv])) == 0:
        raise UntestableError(f"{dv} {'does not vary' if len(rows) else 'has no values'}.")
    return rows


def is_included(table: pd.DataFrame, named: Collection[str] = ()) -> np.ndarray:
    """False for excluded trials and, beside main trials, for practice and attention checks.

    A test that has `excluded` or `kind` among its `named` columns is about those very rows.
    """
    keep = np.ones(len(table), dtype=bool)
    if "excluded" in table and "excluded" not in named:
        keep &= ~table["excluded"].isin([True]).to_numpy()
        if len(table) and not keep.any():
            raise UntestableError(
                "every trial is excluded. To test them anyway, drop the column 'excluded'."
            )
    if "kind" in table and "kind" not in named and table["kind"].isin(["main"]).any():
        keep &= ~table["kind"].isin(["practice", "attention"]).to_numpy()
    return keep


def require_columns(data: pd.DataFrame, *names: str) -> None:
    if not isinstance(data, pd.DataFrame):
        raise InputError(
            f"Give a table, not a {type(data).__name__}. trial_table, area_table and time_course "
            "make one from a dataset."
        )
    for name in names:
        if name not in data:
            raise InputError(f"There is no column '{name}'. {suggest(name, map(str, data))}")


def groups_of(column: pd.Series, at_least: int = 2) -> tuple[np.ndarray, list[Any]]:
    """Return each row's group as a number from 0, and the groups in ascending order."""
    codes, groups = levels_of(column)
    if len(groups) < at_least:
        raise UntestableError(f"{column.name} has a single value, so there is nothing to compare.")
    return codes, groups


def levels_of(values: Any) -> tuple[np.ndarray, list[Any]]:
    """Each value's place among the sorted levels, or -1, and those levels."""
    codes, levels = pd.factorize(values, sort=True)
    if levels.dtype != "category" and all(isinstance(level, str) for level in levels):
        # As in R's usual locales, letter case and accents only break ties: high, Low, medium.
        order = sorted(levels, key=lambda s: (normalize("NFKD", s).casefold(), s.swapcase()))
        return pd.Index(order).get_indexer(values), order
    return codes, levels.tolist()


def few_groups(column: pd.Series, at_most: int = MAX_GROUPS) -> tuple[np.ndarray, list[Any]]:
    codes, groups = groups_of(column)
    if len(groups) > at_most:
        raise UntestableError(
            f"{column.name} has {len(groups)} different values, and at most {at_most} groups "
            "can be compared."
        )
    return codes, groups


def unit_codes(column: pd.Series) -> np.ndarray:
    """Number participants or images from 0. Each missing one gets a number of its own."""
    codes = pd.factorize(column)[0]
    return pd.factorize(np.where(codes < 0, -1 - np.arange(len(codes)), codes))[0]


def within(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    """Each value less its group's mean."""
    return values - (np.bincount(codes, values) / np.bincount(codes))[codes]


def image_column(data: pd.DataFrame) -> pd.Series | None:
    """Each row's image: the one that was rated, or else the stimulus. None if no row has one."""
    columns = [data[name] for name in IMAGE_COLUMNS if name in data and data[name].notna().any()]
    if not columns:
        return None
    image = columns[0]
    for other in columns[1:] if image.hasnans else ():
        image = image.astype(object).where(image.notna(), other.astype(object))
    return image


def require_level(alpha: float) -> None:
    if not 0 < alpha < 1:
        raise InputError(f"alpha is {alpha}. Give a level between 0 and 1, such as 0.05.")


def is_quantity(column: pd.Series) -> bool:
    """Tell numbers from names of groups, among which are yes and no."""
    return types.is_numeric_dtype(column) and not types.is_bool_dtype(column)


def median_cut(values: pd.Series) -> float:
    """Where to split numbers in two: at the median, or below it if nothing lies above it."""
    return min(values.median(), values[values < values.max()].max())


def numbers(column: pd.Series) -> np.ndarray:
    return column.to_numpy(dtype=float, na_value=np.nan)
