"""What the default test allows for besides its random effects: drifts, and unequal variances."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from scipy import linalg
from scipy.interpolate import CubicSpline

from analysis.stats.rows import is_quantity, numbers, within

ORDER, TASK_ORDER, VERSION = "trial", "task_place", "design_version"
USUAL = (ORDER, VERSION)
"""Held constant wherever a table has them."""
IN_WORDS = {
    ORDER: "time on the task",
    VERSION: "the version of the design",
    TASK_ORDER: "the order of the tasks",
    "message_ms": "the time from the stimulus to the message",
    "data_loss": "data loss",
    "gaze_x_px": "gaze position",
    "gaze_y_px": "gaze position",
}
GROUPS = (TASK_ORDER, VERSION)
"""Their numbers only name them."""
MAX_CURVE_DF = 5
VALUES_PER_DF = 10
INSEPARABLE_SHARE = 0.98
"""A nuisance that explains this share of the predictor's variance leaves nothing to test."""
INSEPARABLE_SHARE_IN_FIXED_ORDER = 0.5
"""The same where everybody had the predictor's values in one order. What a smooth curve then
leaves of it are the edges between blocks, which say little."""
MIN_VARIANCE_RATIO = 0.5
"""Of the pooled variance. A small group often happens to miss a skewed feature's long tail."""
DF_GAIN = 1.25
"""That floor makes the test cautious, and so many more degrees of freedom win the power back."""


def nuisance_columns(rows: pd.DataFrame, names: Sequence[str]) -> dict[str, np.ndarray]:
    """Centred columns for each of `names` that varies: a curve of numbers, or a flag a group."""
    found = {}
    for name in names:
        values = rows[name]
        if values.nunique() < 2:
            continue
        if is_quantity(values) and name not in GROUPS:
            x = numbers(values)
            x = np.where(np.isfinite(x), x, np.median(x[np.isfinite(x)]))
            # People settle in quickly and then change slowly, so the knots lie closer at first.
            columns = smooth_curve(np.sqrt(x - x.min() + 1) if name == ORDER else x)
        else:
            columns = pd.get_dummies(values.astype(object)).to_numpy(float)[:, 1:]
        found[name] = columns - columns.mean(axis=0)
    return found


def smooth_curve(x: np.ndarray) -> np.ndarray:
    """A natural cubic spline with evenly spaced knots, and more of them for more values."""
    df = min(MAX_CURVE_DF, 1 + len(np.unique(x)) // VALUES_PER_DF)
    return _natural_splines(df)((x - x.min()) / np.ptp(x))[:, 1:]


@cache
def _natural_splines(df: int) -> CubicSpline:
    return CubicSpline(np.linspace(0, 1, df + 1), np.eye(df + 1), bc_type="natural")


def independent_part(columns: np.ndarray, of: np.ndarray) -> np.ndarray:
    """Those of the `columns` that neither the ones before them nor those in `of` explain."""
    kept = np.empty((len(columns), 0))
    left = columns - of @ np.linalg.lstsq(of, columns)[0]
    basis = kept
    for column, new in zip(columns.T, left.T, strict=True):
        new = new - basis @ (basis.T @ new)
        if new @ new > 1e-6 * (column @ column):
            kept = np.column_stack([kept, column])
            basis = np.column_stack([basis, new / np.linalg.norm(new)])
    return kept


def is_inseparable(predictor: np.ndarray, nuisance: np.ndarray, values: pd.Series) -> bool:
    """Whether some contrast of the `predictor`'s columns follows from the `nuisance`'s."""
    centred = predictor - predictor.mean(axis=0)
    limit = INSEPARABLE_SHARE
    if values.name == ORDER:
        places = pd.factorize(values, use_na_sentinel=False)[0]
        between_people = sum(within(column, places).var() for column in centred.T)
        if between_people < 0.05 * centred.var(axis=0).sum():
            limit = INSEPARABLE_SHARE_IN_FIXED_ORDER
    return bool(np.cos(linalg.subspace_angles(centred, nuisance).min()) ** 2 >= limit)


class UnequalVariances(NamedTuple):
    """What changes if the units that are compared may each have their own variance."""

    covariance: np.ndarray
    df: float


def unequal_variances(
    covariance: np.ndarray,
    x: np.ndarray,
    residuals: np.ndarray,
    is_tested: np.ndarray,
    codes: np.ndarray,
    variances: np.ndarray,
) -> UnequalVariances:
    """Replace the units' pooled share of `covariance` by the one that their own residuals give.

    The units, such as participants, are numbered by `codes`, and the model expects `variances` of
    their means. This is the HC2 sandwich on those means, which for two groups is Welch's variance,
    with the degrees of freedom of Bell and McCaffrey (2002).
    """
    counts, weights = np.bincount(codes), variances**-0.5
    is_between = is_tested | np.array([within(v, codes).var() <= 1e-9 * v.var() for v in x.T])
    design = np.column_stack([np.bincount(codes, v) / counts * weights for v in x[:, is_between].T])
    n_units, n_columns = design.shape
    if n_units <= n_columns:
        return UnequalVariances(covariance, np.inf)
    q, r = np.linalg.qr(design)
    errors = np.bincount(codes, residuals) / counts * weights
    errors -= q @ (q.T @ errors)
    influence = np.linalg.solve(r, q.T)[is_tested[is_between]]
    leverage, pooled = (q**2).sum(axis=1), errors @ errors / (n_units - n_columns)
    # A unit that is alone in its group has no residual, and keeps the pooled variance.
    gain = np.divide(1, 1 - leverage, out=np.zeros(n_units), where=leverage < 1 - 1e-8)
    change = (influence * np.where(gain > 0, gain * errors**2 - pooled, 0)) @ influence.T

    block = np.ix_(is_tested, is_tested)
    ratios, axes = linalg.eigh(covariance[block] + change, covariance[block])
    back = covariance[block] @ axes
    robust = covariance.copy()
    robust[block] = back * ratios.clip(MIN_VARIANCE_RATIO) @ back.T

    df = float(n_units - n_columns)
    for share in gain * influence**2:
        spread = share**2 @ (1 - 2 * leverage) + np.sum(((q.T * share) @ q) ** 2)
        if spread > 0:
            df = min(df, DF_GAIN * (share @ (1 - leverage)) ** 2 / spread)
    return UnequalVariances(robust, max(df, 1))
