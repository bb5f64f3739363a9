"""The small linear models that every learner returns."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from analysis.privacy.guarantee import Guarantee


@dataclass(frozen=True)
class LinearModel:
    """One score for each class or target."""

    weights: np.ndarray
    """One row a feature, and a last one for the intercepts."""

    def scores(self, features: ArrayLike) -> np.ndarray:
        return np.asarray(features, dtype=float) @ self.weights[:-1] + self.weights[-1]

    def probabilities(self, features: ArrayLike) -> np.ndarray:
        return softmax(self.scores(features))

    def predict(self, features: ArrayLike) -> np.ndarray:
        """The number of the class with the highest score."""
        return self.scores(features).argmax(axis=-1)


@dataclass(frozen=True)
class PrivateModel:
    """A trained model and its terms. Only `model` is private; the rest tells of the budgets."""

    model: LinearModel
    groups: pd.DataFrame
    """One row a budget: its ``units``, how they were treated, and the ε that they ``spent``."""
    guarantee: Guarantee


def with_intercept(features: np.ndarray) -> np.ndarray:
    return np.column_stack([features, np.ones(len(features))])


def softmax(scores: np.ndarray) -> np.ndarray:
    weights = np.exp(scores - scores.max(axis=-1, keepdims=True))
    return weights / weights.sum(axis=-1, keepdims=True)


def group_table(unit_budgets: np.ndarray) -> pd.DataFrame:
    """The distinct budgets, rising, and how many units have each."""
    budgets, counts = np.unique(unit_budgets, return_counts=True)
    return pd.DataFrame({"budget": budgets, "units": counts})
