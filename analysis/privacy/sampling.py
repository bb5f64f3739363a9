"""Sample (Jorgensen, Yu and Cormode 2015): a strict budget is met by rarely using its record."""

import numpy as np
from numpy.typing import ArrayLike

from analysis.privacy.inputs import positive


def keep_probabilities(budgets: ArrayLike, threshold: float) -> np.ndarray:
    """The chance with which Sample keeps each record: min(1, (exp(ε) - 1)/(exp(t) - 1)).

    Parameters
    ----------
    budgets
        Each record's ε.
    threshold
        The budget t at which the kept records are then used. Fix it without looking at the data.

    Examples
    --------
    >>> keep_probabilities([0.1, 1, 5], threshold=1).round(3).tolist()
    [0.061, 1.0, 1.0]
    """
    t = positive(threshold, "threshold")
    budgets = np.minimum(positive(budgets, "budgets", ndim=None), t)
    return np.exp(budgets - t) * np.expm1(-budgets) / np.expm1(-t)  # This form cannot overflow.
