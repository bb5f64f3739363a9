"""The paper's six models. Each learns from the training trials and names a class for the rest."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from sklearn.ensemble import RandomForestClassifier
from sklearn.linear_model import LogisticRegression
from sklearn.neighbors import KNeighborsClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from analysis.models.inputs import Prepared
from analysis.models.settings import PredictionSettings

FitAndPredict = Callable[[Prepared, np.ndarray, Prepared, PredictionSettings, int], np.ndarray]


class Model(NamedTuple):
    """One row of the paper's Table 1."""

    fit_and_predict: FitAndPredict
    title: str
    needs: str | None = None
    """A module of an optional extra."""


def _at_defaults(kind: Any) -> FitAndPredict:
    def fit_and_predict(
        train: Prepared, truth: np.ndarray, test: Prepared, settings: PredictionSettings, seed: int
    ) -> np.ndarray:
        estimator = kind()
        if hasattr(estimator, "random_state"):
            estimator.random_state = seed
        if isinstance(estimator, RandomForestClassifier):
            estimator.n_estimators = settings.forest_trees
        if isinstance(estimator, KNeighborsClassifier):
            estimator.n_neighbors = min(estimator.n_neighbors, len(truth))
        return estimator.fit(train.table, truth).predict(test.table)

    return fit_and_predict


def _transformer(*arguments: Any) -> np.ndarray:
    from analysis.models.transformer import fit_and_predict

    return fit_and_predict(*arguments)


MODELS = {
    "decision_tree": Model(_at_defaults(DecisionTreeClassifier), "Decision tree"),
    "svm": Model(_at_defaults(SVC), "SVM"),
    "logistic_regression": Model(_at_defaults(LogisticRegression), "Logistic regression"),
    "random_forest": Model(_at_defaults(RandomForestClassifier), "Random forest"),
    "knn": Model(_at_defaults(KNeighborsClassifier), "KNN"),
    "transformer": Model(_transformer, "Transformer", needs="torch"),
}
