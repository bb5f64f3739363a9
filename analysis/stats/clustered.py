"""A least-squares slope whose standard error is clustered by participant and by image.

The two ways combine as in Cameron, Gelbach and Miller (2011). Each has Bell and McCaffrey's (2002)
bias reduction (CR2) and degrees of freedom, which holds the level with few clusters; the fewer
degrees of freedom count. Participants and images are given as integer codes from 0, one a row.
"""

from typing import NamedTuple

import numpy as np
from scipy import sparse

from analysis.stats.rows import UntestableError

MIN_WITHIN_SHARE = 0.1
"""With less of the predictor's variance than this inside participants, they are compared."""
_TINY = 1e-9


class Slope(NamedTuple):
    """The change in the outcome for one unit of the predictor."""

    estimate: float
    se: float
    df: float
    within: str
    """What has its own intercept: participant, image, or nothing (empty)."""


class _Variance(NamedTuple):
    value: float
    df: float


def clustered_slope(
    y: np.ndarray,
    x: np.ndarray,
    participants: np.ndarray,
    images: np.ndarray,
    covariate: np.ndarray | None = None,
) -> Slope:
    """Regress `y` on `x`, within participants if `x` varies there, or else within images."""
    within, strata = _strata(x, {"participant": participants, "image": images})
    spread = x.var() * len(x)
    y, x = _centred(y, strata), _centred(x, strata)
    if covariate is not None and (other := _centred(covariate, strata)).any():
        y, x = (v - other * (other @ v) / (other @ other) for v in (y, x))
    residual_df = len(y) - len(np.unique(strata)) - 1 - (covariate is not None)
    if residual_df < 1 or x @ x <= _TINY * spread:
        raise UntestableError("there are too few trials to compare.")
    norm = np.sqrt(x @ x)
    x = x / norm
    residuals = y - x * (x @ y)
    if residuals @ residuals <= _TINY * (y @ y):
        raise UntestableError("no variation is left to judge the effect against.")

    cells = _combined(participants, images)
    ways = {"participant": participants, "image": images}
    # One cluster says nothing of others, and images that nobody shares lie within participants.
    ways = {name: codes for name, codes in ways.items() if codes.any()}
    if "participant" in ways and cells.max() == images.max():
        ways.pop("image", None)
    parts = [_variance(x, residuals, codes, strata, name) for name, codes in ways.items()]
    parts = parts or [_variance(x, residuals, np.arange(len(x)), strata, "trial")]
    variance = sum(part.value for part in parts)
    if len(parts) == 2:
        variance -= _variance(x, residuals, cells, strata, "trial").value
    # The difference is noisy, and a rare value can make any clustered estimate far too small.
    plain = residuals @ residuals / residual_df
    variance = max(variance, plain, *(part.value for part in parts))
    return Slope(x @ y / norm, np.sqrt(variance) / norm, min(part.df for part in parts), within)


def _strata(x: np.ndarray, factors: dict[str, np.ndarray]) -> tuple[str, np.ndarray]:
    for name, codes in factors.items():
        if codes.any() and _centred(x, codes).var() >= MIN_WITHIN_SHARE * x.var():
            return name, codes
    return "", np.zeros(len(x), dtype=int)


def _variance(
    x: np.ndarray, residuals: np.ndarray, clusters: np.ndarray, strata: np.ndarray, name: str
) -> _Variance:
    """CR2 for `x` of length 1 that is centred within strata, without forming any n x n matrix."""
    cells = _combined(clusters, strata)
    stratum_size = np.bincount(strata)[strata]
    left = 1 - np.bincount(cells)[cells] / stratum_size
    gain = np.where(left > _TINY, np.maximum(left, _TINY) ** -0.5 - 1, 0)

    def undo_centring(values: np.ndarray) -> np.ndarray:
        return values + gain * _means(values, cells)

    u = undo_centring(x)
    leverage = np.bincount(clusters, u * u)
    if leverage.max() > 1 - 1e-6:
        raise UntestableError(f"the comparison rests on a single {name}.")
    root = np.sqrt(1 - leverage)
    weights = undo_centring(x + u * (np.bincount(clusters, u * x) / (root + root**2))[clusters])
    value = np.sum(np.bincount(clusters, weights * residuals) ** 2)

    # With independent errors, the clusters' sums have the covariance diag(own) - shared shared'.
    own = np.bincount(clusters, weights**2)
    entries = np.r_[weights * x, weights / np.sqrt(stratum_size)]
    places = np.r_[clusters, clusters], np.r_[np.zeros_like(strata), strata + 1]
    shared = sparse.csr_array((entries, places))
    lost = shared.power(2).sum(axis=1)
    gram = shared @ shared.T if shared.shape[0] < shared.shape[1] else shared.T @ shared
    df = (own - lost).sum() ** 2 / (own @ own - 2 * own @ lost + gram.data @ gram.data)
    return _Variance(float(value), float(df))


def _combined(first: np.ndarray, second: np.ndarray) -> np.ndarray:
    return np.unique(first * (second.max() + 1) + second, return_inverse=True)[1]


def _means(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return (np.bincount(codes, values) / np.bincount(codes))[codes]


def _centred(values: np.ndarray, codes: np.ndarray) -> np.ndarray:
    centred = values - _means(values, codes)
    # What is constant within each code must not leave rounding errors that pass for variation.
    return np.where(np.abs(centred) > 1e-12 * np.abs(values), centred, 0)
