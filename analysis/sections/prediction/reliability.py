"""The level model, and how well its probabilities hold for participants that it has not seen."""

import numpy as np
import pandas as pd

from analysis.models.level_model import LevelModel, train_level_model
from analysis.models.out_of_fold import level_probabilities
from analysis.sections.prediction.viewing import Viewing

N_BINS = 10


def level_model(viewing: Viewing) -> LevelModel:
    context = viewing.context
    return train_level_model(
        viewing.trials,
        context.feature_names,
        context.dataset.info,
        highest_private=context.highest_private,
        features=context.settings.features,
        events=context.settings.events,
        seed=context.seed,
    )


def reliability_tables(viewing: Viewing) -> dict[str, pd.DataFrame]:
    """Its losses beside those of the base rates, and stated against observed probabilities."""
    context, trials = viewing.context, viewing.trials.dropna(subset="rating")
    n_levels, cut = context.dataset.info.scale.levels, context.highest_private
    given = np.eye(n_levels, dtype=bool)[trials["rating"].to_numpy(int) - 1]
    forecasts = {
        "level model": level_probabilities(trials, context.feature_names, n_levels, context.seed),
        "base rates": level_probabilities(trials, [], n_levels, context.seed),
    }
    is_private = given[:, :cut].any(axis=1)
    losses = [
        {
            "forecast": name,
            "log_loss": -np.log(probabilities[given]).mean(),
            "brier": ((probabilities - given) ** 2).sum(axis=1).mean(),
            "brier_private": ((probabilities[:, :cut].sum(axis=1) - is_private) ** 2).mean(),
            "n_trials": len(trials),
        }
        for name, probabilities in forecasts.items()
    ]
    stated = forecasts["level model"]
    curves = {
        "private": _binned(stated[:, :cut].sum(axis=1), is_private),
        "each level": _binned(stated.ravel(), given.ravel()),
    }
    calibration = pd.concat(curves, names=["probability_of"]).reset_index(level=0)
    return {
        "level_model_losses": pd.DataFrame(losses),
        "level_model_calibration": calibration.reset_index(drop=True),
    }


def _binned(stated: np.ndarray, happened: np.ndarray) -> pd.DataFrame:
    bins = pd.DataFrame({"stated": stated, "observed": happened}).groupby(
        (stated * N_BINS).astype(int).clip(max=N_BINS - 1)
    )
    return bins.mean().assign(n=bins.size())
