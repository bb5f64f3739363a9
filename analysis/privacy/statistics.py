"""Count, median and minimum: their plain values, and their forms for one common budget t.

The private forms are t-DP whether a record is replaced, added or removed. They accept an empty
input and never reveal its size, so they can run on a secret sample.
"""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from analysis.privacy.noise import Noise


class Query(NamedTuple):
    """A statistic."""

    plain: Callable[[np.ndarray], float]
    uniform: Callable[[np.ndarray, float, np.ndarray, Noise], float]
    """Takes the values, t, the rising candidates and the noise."""


def _count(values: np.ndarray, t: float, candidates: np.ndarray, noise: Noise) -> float:
    return max(0, noise.add_integer_laplace(int(values.sum()), 1 / t))


def _median(values: np.ndarray, t: float, candidates: np.ndarray, noise: Noise) -> float:
    below, above = _below_and_above(values, candidates)
    # The half breaks ties in favour of the upper median, and leaves the sensitivity at 1.
    return candidates[noise.choose(-t * np.maximum(below, above + 0.5) / 2)]


def _min(values: np.ndarray, t: float, candidates: np.ndarray, noise: Noise) -> float:
    below, above = _below_and_above(values, candidates)
    return candidates[noise.choose(-t * np.where(above == len(values), 1, below) / 2)]


def _below_and_above(values: np.ndarray, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rising = np.sort(values)
    at_most = np.searchsorted(rising, candidates, "right")
    return np.searchsorted(rising, candidates, "left"), len(values) - at_most


QUERIES = {
    "count": Query(np.sum, _count),
    "median": Query(lambda values: np.sort(values)[len(values) // 2], _median),
    "min": Query(np.min, _min),
}
