"""Ratings predicted from gaze by a predictor that is itself private.

A predictor without noise lets one rating move everybody's budget, which no ε covers. This one
picks a measure by the exponential mechanism, and counts its classes by rating with Laplace noise.
"""

import numpy as np
import pandas as pd

from analysis.privacy.budgets import quantile_level
from analysis.privacy.noise import Noise

BIN_EDGES = {
    "fixation_duration_mean_ms": (175, 200, 225, 250, 300, 350, 450),
    "fixation_rate_hz": (1.5, 2, 2.5, 3, 3.5, 4, 5),
    "saccade_amplitude_mean_deg": (2, 3, 4, 5, 6.5, 8, 11),
    "pupil_change_mean_percent": (-10, -5, -2, 0, 2, 5, 10),
}
"""The measures to pick from. Their classes are fixed beforehand, around the usual values."""
SHARE_OF_LARGEST = 0.2
"""The part of the largest budget that every unit spends on the predictor."""
_SHARE_FOR_PICKING = 0.2


def private_levels(
    trials: pd.DataFrame, n_levels: int, *, epsilon: float, quantile: float, noise: Noise
) -> np.ndarray:
    """One level a trial. Each trial's ``rating`` and measures are protected at `epsilon`.

    A trial without the measure is very private, and one without a rating is not learnt from.
    """
    tables = [_count(trials, name, n_levels) for name in BIN_EDGES]
    # How many trials each measure puts on the right half of the scale. One moves that by 1 at most.
    halves = (np.add.reduceat(table, [0, n_levels // 2], axis=1) for table in tables)
    right = np.array([each.max(axis=1).sum() for each in halves])
    picked = noise.choose(_SHARE_FOR_PICKING * epsilon * right / 2)
    scale = 2 / ((1 - _SHARE_FOR_PICKING) * epsilon)  # A trial leaves one cell and enters another.
    noisy = noise.add_laplace(tables[picked].ravel(), scale).reshape(-1, n_levels)
    table = (noisy - scale).clip(min=0)
    # Where noise drowns the counts, this makes the prediction very private instead of arbitrary.
    table[:, 0] += 2 * scale
    of_bin = quantile_level(table / table.sum(axis=1, keepdims=True), quantile)
    bins = _bins(trials, list(BIN_EDGES)[picked])
    return np.where(bins >= 0, of_bin[bins], 1)


def _bins(trials: pd.DataFrame, name: str) -> np.ndarray:
    values = trials[name].to_numpy(float, na_value=np.nan)
    return np.where(np.isnan(values), -1, np.searchsorted(BIN_EDGES[name], values))


def _count(trials: pd.DataFrame, name: str, n_levels: int) -> np.ndarray:
    bins, ratings = _bins(trials, name), trials["rating"].fillna(0).to_numpy(int)
    known = (bins >= 0) & (ratings > 0)
    table = np.zeros((len(BIN_EDGES[name]) + 1, n_levels))
    np.add.at(table, (bins[known], ratings[known] - 1), 1)
    return table
