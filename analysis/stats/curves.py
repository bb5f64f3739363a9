"""Mean curves of a time course, in which each participant counts once."""

from collections.abc import Sequence

import numpy as np
import pandas as pd
from scipy import stats

from analysis.dataset.schema import AREA_KINDS, TRIAL_KEY
from analysis.stats.rows import UntestableError, is_included, require_columns, require_level
from stimuli_tools.common.errors import InputError


def included_rows(course: pd.DataFrame, dv: str, by: Sequence[str]) -> pd.DataFrame:
    """The rows of the included main trials that have a value of `dv`, and of each of `by`."""
    require_columns(course, dv, *by)
    if not pd.api.types.is_numeric_dtype(course[dv]):
        raise InputError(f"The column '{dv}' holds {course[dv].dtype} values, and not numbers.")
    keep = np.isfinite(course[dv].to_numpy(float, na_value=np.nan))
    keep &= course[list(by)].notna().all(axis="columns").to_numpy()
    keep &= is_included(course, by)
    if not keep.any():
        raise UntestableError(f"no included main trial has a value of {', '.join([dv, *by])}.")
    return course[keep]


def row_weights(rows: pd.DataFrame, dv: str) -> np.ndarray:
    """Looks are pooled over samples, so a trial that was hardly tracked in a bin counts little."""
    if dv == "looks" and "samples_tracked" in rows:
        return rows["samples_tracked"].to_numpy(float, na_value=1).clip(1)
    return np.ones(len(rows))


def unit_means(course: pd.DataFrame, dv: str, by: Sequence[str], unit: str) -> pd.Series:
    """The mean of the included main trials for each of `by`, `unit` and ``time_ms``."""
    keys = list(dict.fromkeys([*by, unit, "time_ms"]))
    require_columns(course, dv, *keys)
    rows = included_rows(course, dv, by)
    weights = row_weights(rows, dv)
    parts = pd.DataFrame({"sum": rows[dv].astype(float) * weights, "weight": weights})
    sums = parts.groupby([rows[key] for key in keys], observed=True).sum()
    return sums["sum"] / sums["weight"]


def mixes_areas(course: pd.DataFrame, by: Sequence[str]) -> bool:
    """Tell whether a trial has several rows at one time, and `by` says nothing about them."""
    keys = [name for name in (*TRIAL_KEY, "time_ms") if name in course]
    if not set(AREA_KINDS) & set(course) or "trial" not in course:
        return False
    count = course.groupby(keys, dropna=False).ngroups
    return count < len(course) and course.groupby([*keys, *by], dropna=False).ngroups == count


def mean_curves(
    course: pd.DataFrame, dv: str, by: Sequence[str] = (), alpha: float = 0.05
) -> pd.DataFrame:
    """For each of `by` and ``time_ms``: mean, ci_low, ci_high (t interval) and n_participants."""
    require_level(alpha)
    each = unit_means(course, dv, by, "participant").groupby([*by, "time_ms"], observed=True)
    curves = each.agg(["mean", "sem", "count"])
    margin = curves["sem"] * stats.t.isf(alpha / 2, curves["count"] - 1)
    limits = {"ci_low": curves["mean"] - margin, "ci_high": curves["mean"] + margin}
    return curves[["mean"]].assign(**limits, n_participants=curves["count"]).reset_index()
