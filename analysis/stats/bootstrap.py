"""Bootstrap intervals for the rank tests' effect sizes."""

import numpy as np
import pandas as pd
from scipy import stats

from analysis.stats.rows import groups_of, numbers, unit_codes

_WEIGHTS_AT_ONCE = 2_000_000


def epsilon_squared_intervals(
    data: pd.DataFrame,
    features: list[str],
    between: str,
    *,
    resamples: int,
    alpha: float,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Resample participants and images, and return ci_low and ci_high for each feature.

    This is Owen's (2007) pigeonhole bootstrap of the ranks, which errs on the wide side. Resampling
    inflates a share of variance, so the percentiles are moved back by that bias.
    """
    data = data.dropna(subset=between)
    groups = groups_of(data[between])[0]
    ranks = data[features].astype(float).rank()
    ranks = (ranks - ranks.mean()).to_numpy()
    clusters = [unit_codes(data[name]) for name in ("participant", "target_image")]
    step = max(1, _WEIGHTS_AT_ONCE // len(data))
    draws = []
    for start in range(0, resamples, step):
        by_person, by_image = (_counts(c, min(step, resamples - start), rng) for c in clusters)
        draws.append(_explained(ranks, groups, by_person * by_image))
    sizes = pd.DataFrame(np.concatenate(draws), columns=features)
    sizes += _explained(ranks, groups, np.ones((1, len(data))))[0] - sizes.mean()
    return _limits(sizes, alpha).clip(0, 1)


def r_intervals(
    data: pd.DataFrame,
    features: list[str],
    between: str,
    *,
    resamples: int,
    alpha: float,
    rng: np.random.Generator,
) -> pd.DataFrame:
    """Resample the rows of each of two groups, and return ci_low and ci_high for each feature.

    Draws that go against the observed direction count as negative, so an interval can span 0.
    """
    sizes = {}
    for feature in features:
        rows = data.dropna(subset=[feature, between])
        values, first = numbers(rows[feature]), groups_of(rows[between])[0] == 0
        drawn = np.empty((resamples, len(values)))
        for group in (first, ~first):
            drawn[:, group] = rng.choice(values[group], (resamples, group.sum()))
        direction = np.sign(_rank_excess(values[None], first)[0]) or 1
        # The ties that resampling makes are not the data's, so the scale stays as observed.
        scale = np.sqrt(stats.rankdata(values).var(ddof=1) * first.sum() * (~first).sum())
        sizes[feature] = direction * _rank_excess(drawn, first) / scale
    return _limits(pd.DataFrame(sizes), alpha)


def _counts(codes: np.ndarray, resamples: int, rng: np.random.Generator) -> np.ndarray:
    """How often each row's cluster is drawn."""
    n = codes.max() + 1
    return rng.multinomial(n, np.full(n, 1 / n), resamples).astype(float)[:, codes]


def _explained(ranks: np.ndarray, groups: np.ndarray, weights: np.ndarray) -> np.ndarray:
    """The groups' share of the ranks' variance, which is H / (n - 1), for each row of weights."""
    known, filled = np.isfinite(ranks).astype(float), np.nan_to_num(ranks)
    members = [groups == group for group in range(groups.max() + 1)]
    sums = np.array([weights[:, rows] @ filled[rows] for rows in members])
    sizes = np.array([weights[:, rows] @ known[rows] for rows in members])
    with np.errstate(invalid="ignore", divide="ignore"):
        of_mean = sums.sum(axis=0) ** 2 / sizes.sum(axis=0)
        total = weights @ filled**2 - of_mean
        share = (np.nansum(sums**2 / sizes, axis=0) - of_mean) / total
    return np.where(total > 1e-6, share, np.nan)


def _rank_excess(values: np.ndarray, first: np.ndarray) -> np.ndarray:
    """How far the first group's U lies above its expectation, for each row of values."""
    return (stats.rankdata(values, axis=1)[:, first] - (len(first) + 1) / 2).sum(axis=1)


def _limits(sizes: pd.DataFrame, alpha: float) -> pd.DataFrame:
    return sizes.quantile([alpha / 2, 1 - alpha / 2]).set_axis(["ci_low", "ci_high"]).T
