"""Corrections of p values for the number of tests."""

import numpy as np
import pingouin
from numpy.typing import ArrayLike

CORRECTION_NAMES = {"holm": "Holm", "bonferroni": "Bonferroni", "fdr_bh": "Benjamini-Hochberg"}


def corrected(p: ArrayLike, method: str) -> np.ndarray:
    """Correct by one of `CORRECTION_NAMES`. A missing p stays so, and counts as no test."""
    return pingouin.multicomp(np.asarray(p, dtype=float), method=method)[1]
