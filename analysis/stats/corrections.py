"""Corrections of p values for the number of tests."""

from collections.abc import Callable

import numpy as np
from scipy import stats


def bonferroni(p: np.ndarray) -> np.ndarray:
    return np.minimum(1, p * len(p))


def holm(p: np.ndarray) -> np.ndarray:
    order = np.argsort(p)
    stepped = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(1, stepped)[np.argsort(order)]


CORRECTIONS: dict[str, tuple[str, Callable[[np.ndarray], np.ndarray]]] = {
    "holm": ("Holm", holm),
    "bonferroni": ("Bonferroni", bonferroni),
    "fdr_bh": ("Benjamini-Hochberg", stats.false_discovery_control),
}
"""Each one's name in a sentence, and its function."""
