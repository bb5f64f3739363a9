"""Rating probabilities that hold for people whom the model has not seen."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from scipy.optimize import minimize_scalar
from scipy.special import log_softmax, softmax
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.pipeline import Pipeline, make_pipeline
from sklearn.preprocessing import StandardScaler

from analysis.models.fitting import repeatable
from analysis.models.splits import deal
from stimuli_tools.common.seeds import generator

N_FOLDS = 5
MAX_Z = 5.0
"""Features count as at most this many standard deviations out, so none alone brings certainty."""
MAX_STRENGTH = 3.0
_PSEUDO_COUNT = 0.5


@dataclass(frozen=True)
class CalibratedLevels:
    """A multinomial logistic regression, with its confidence fitted on held-out people.

    The probabilities are ``softmax(log(base_rates) + strength * evidence)``, where the evidence
    is the regression's log ratio to the base rates.
    """

    pipeline: Pipeline | None
    """Imputer, scaler and regression. None if the training trials had only one level."""
    counts: np.ndarray
    """Training trials at each level."""
    strength: float
    """0 if gaze tells nothing about new people, and 1 for the regression as it is."""

    @property
    def base_rates(self) -> np.ndarray:
        smoothed = self.counts + _PSEUDO_COUNT
        return smoothed / smoothed.sum()

    def probabilities(self, features: np.ndarray) -> np.ndarray:
        return softmax(np.log(self.base_rates) + self.strength * self.evidence(features), axis=1)

    def evidence(self, features: np.ndarray) -> np.ndarray:
        """Zero for a level that was never given, and for a trial without any feature."""
        evidence = np.zeros((len(features), len(self.counts)))
        measured = np.isfinite(features).any(axis=1)
        if self.pipeline is not None and measured.any():
            z = self.pipeline[:-1].transform(features[measured]).clip(-MAX_Z, MAX_Z)
            seen = self.counts > 0
            shares = self.counts[seen] / self.counts.sum()
            ratios = self.pipeline[-1].predict_proba(z).clip(1e-12) / shares
            evidence[np.ix_(measured, seen)] = np.log(ratios)
        return evidence


def feature_matrix(trials: pd.DataFrame, feature_names: list[str]) -> np.ndarray:
    """The named columns as numbers, NaN where one is undefined."""
    values = trials[feature_names].to_numpy(float, na_value=np.nan)
    return np.where(np.isfinite(values), values, np.nan)


def participant_folds(participants: pd.Series, seed: int) -> pd.Series:
    """The fold of each distinct participant."""
    people = pd.DataFrame({"stratum": 0}, index=sorted(participants.unique()))
    return deal(people, N_FOLDS, generator(seed, "level model"))


def fit_levels(
    trials: pd.DataFrame, feature_names: list[str], n_levels: int, seed: int
) -> CalibratedLevels:
    """Fit on the rated trials, and choose the strength by the log loss on held-out participants."""
    trials = trials[trials["rating"].between(1, n_levels).fillna(False)]
    features, levels = feature_matrix(trials, feature_names), trials["rating"].to_numpy(int) - 1
    folds = trials["participant"].map(participant_folds(trials["participant"], seed)).to_numpy()
    log_base, evidence = np.zeros((2, len(trials), n_levels))
    with repeatable():
        for fold in np.unique(folds):
            held = folds == fold
            inner = _regression(features[~held], levels[~held], n_levels)
            log_base[held], evidence[held] = (
                np.log(inner.base_rates),
                inner.evidence(features[held]),
            )
        whole = _regression(features, levels, n_levels)

    def log_loss(strength: float) -> float:
        return -log_softmax(log_base + strength * evidence, 1)[np.arange(len(levels)), levels].sum()

    strength = minimize_scalar(log_loss, bounds=(0, MAX_STRENGTH)).x if evidence.any() else 0.0
    return CalibratedLevels(whole.pipeline, whole.counts, float(strength))


def _regression(features: np.ndarray, levels: np.ndarray, n_levels: int) -> CalibratedLevels:
    counts = np.bincount(levels, minlength=n_levels)
    if np.count_nonzero(counts) < 2 or not features.size:
        return CalibratedLevels(None, counts, 1.0)
    pipeline = make_pipeline(
        SimpleImputer(strategy="median", keep_empty_features=True),
        StandardScaler(),
        LogisticRegression(C=0.1, max_iter=300),
    )
    pipeline[-1].fit(pipeline[:-1].fit_transform(features).clip(-MAX_Z, MAX_Z), levels)
    return CalibratedLevels(pipeline, counts, 1.0)
