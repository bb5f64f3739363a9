"""Ratings predicted from gaze by a predictor that is itself private.

A predictor without noise lets one rating move everybody's budget, which no ε covers. This one is
a noisy table of how often each rating goes with each length of fixation.
"""

import numpy as np

from analysis.privacy.budgets import quantile_level
from analysis.privacy.noise import Noise

FEATURE = "fixation_duration_mean_ms"
BIN_EDGES_MS = (200, 250, 300, 350)
"""Fixed beforehand, around the usual fixation in scene viewing."""
SHARE_OF_LARGEST = 0.2
"""The part of the largest budget that every record spends on the predictor."""


def private_levels(
    durations_ms: np.ndarray,
    ratings: np.ndarray,
    n_levels: int,
    *,
    epsilon: float,
    quantile: float,
    noise: Noise,
) -> np.ndarray:
    """One level a record. Each record's duration and rating are protected at `epsilon`.

    A record without a duration is very private, and one without a rating is not learnt from.
    """
    bins, measured = np.searchsorted(BIN_EDGES_MS, durations_ms), ~np.isnan(durations_ms)
    known = measured & ~np.isnan(ratings)
    cells = bins[known] * n_levels + ratings[known].astype(int) - 1
    counts = np.bincount(cells, minlength=(len(BIN_EDGES_MS) + 1) * n_levels).astype(float)
    scale = 2 / epsilon  # A changed record leaves one cell and enters another.
    table = (noise.add_laplace(counts, scale).reshape(-1, n_levels) - scale).clip(min=0)
    # Where noise drowns the counts, this makes the prediction very private instead of arbitrary.
    table[:, 0] += 2 * scale
    of_bin = quantile_level(table / table.sum(axis=1, keepdims=True), quantile)
    return np.where(measured, of_bin[bins], 1)
