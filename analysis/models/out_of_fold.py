"""Rating probabilities for each trial, from a model that never saw its participant."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis.models.calibrated import feature_matrix, fit_levels, participant_folds
from stimuli_tools.common.errors import UnsupportedError

_NOT_IN_TRAINING = -1


def level_probabilities(
    trials: pd.DataFrame,
    feature_names: Sequence[str],
    n_levels: int,
    seed: int,
    predict: pd.DataFrame | None = None,
) -> np.ndarray:
    """Return calibrated probabilities of each rating, from other participants' trials alone.

    Parameters
    ----------
    trials
        What the models learn from: ``participant``, ``rating`` (1 to `n_levels`) and the features.
        Rows without a rating are not learnt from.
    predict
        The rows to predict, with ``participant`` and the features; by default `trials`. A missing
        feature counts as the training median, and a row without any gets the base rates.

    Returns
    -------
    One row for each row of `predict`, and one column a level. Rows sum to 1.
    """
    predict, names = trials if predict is None else predict, list(feature_names)
    if (found := trials.dropna(subset="rating")["participant"].nunique()) < 2:
        raise UnsupportedError(
            f"Predicting ratings for new people needs 2 participants with ratings, not {found}."
        )
    folds = participant_folds(trials["participant"], seed)
    training_fold = trials["participant"].map(folds).to_numpy()
    wanted_fold = predict["participant"].map(folds).fillna(_NOT_IN_TRAINING).to_numpy()
    probabilities = np.empty((len(predict), n_levels))
    for fold in np.unique(wanted_fold):
        model = fit_levels(trials[training_fold != fold], names, n_levels, seed)
        wanted = wanted_fold == fold
        probabilities[wanted] = model.probabilities(feature_matrix(predict[wanted], names))
    return probabilities
