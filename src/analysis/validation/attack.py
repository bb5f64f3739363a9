"""Train each model under each mapping, and attack it on the returning participants' trials."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.context import Context
from analysis.privacy.budgets import mapping_tables
from analysis.privacy.evaluation import weakest
from analysis.privacy.gaze_images import Components
from analysis.privacy.guarantee import Guarantee
from analysis.privacy.learners import LEARNERS, certified
from analysis.privacy.levels import Levels
from analysis.privacy.linear import LinearModel
from analysis.privacy.schemes import PLAIN, mapped
from analysis.privacy.search_intent import SearchIntent
from analysis.validation.inversion import class_representatives, invert, observed_outputs
from stimuli_tools.common.seeds import generator


class Recovered(NamedTuple):
    """What one model gives away of some trials. Each array has one entry a trial."""

    predicted: np.ndarray
    reconstructions: np.ndarray
    controls: np.ndarray
    """The representative of the trial's true class."""


@dataclass(frozen=True)
class Target:
    """The trained models that hold some participants' trials."""

    components: Components
    models: dict[tuple[str, str], LinearModel]
    """By learner and by mapping, or ``plain``."""
    guarantees: dict[tuple[str, str], Guarantee]

    def attack(self, pictures: np.ndarray, labels: np.ndarray) -> dict[tuple[str, str], Recovered]:
        features, as_pictures = self.components.features(pictures), self.components.pictures
        return {
            key: Recovered(
                model.predict(features),
                as_pictures(invert(model, observed_outputs(model, features))),
                as_pictures(class_representatives(model)[labels]),
            )
            for key, model in self.models.items()
        }


def train_targets(
    context: Context, task: SearchIntent, participants: Sequence[str], learners: Sequence[str]
) -> dict[str, Target]:
    """For each returning participant, models that have their trials among the protected ones.

    The fold with the fewest of them stands in for the public. Those who are in it get a second
    set of models, for which another fold does.
    """
    fold_of = {name: task.folds[task.participants == name].max() for name in participants}
    folds = np.unique(task.folds[task.folds >= 0])
    first, second = sorted(folds, key=list(fold_of.values()).count)[:2]
    public_of = {name: second if fold == first else first for name, fold in fold_of.items()}
    levels = Levels(context, context.search).of(context.settings.privacy.budgets_from)
    targets = {
        fold: _train(context, task, levels, fold, learners) for fold in {*public_of.values()}
    }
    return {name: targets[fold] for name, fold in public_of.items()}


def guarantee_table(targets: Sequence[Target]) -> pd.DataFrame:
    """The terms of each private model, in the weaker of its versions."""
    return pd.DataFrame(
        {"model": key[0], "mapping": key[1]} | weakest([t.guarantees[key] for t in targets])
        for key in targets[0].guarantees
    )


def _train(
    context: Context, task: SearchIntent, levels: np.ndarray, public: int, learners: Sequence[str]
) -> Target:
    settings = context.settings.privacy
    tables, _ = mapping_tables(settings, context.dataset.info.scale.levels)
    training = task.training(settings, public=public)
    models, guarantees = {}, {}
    for name in learners:
        learner, rng = LEARNERS[name], generator(context.seed, "validation", name, public)
        models[name, PLAIN] = learner.plain(training.lesson, rng)
        for mapping, table in tables.items():
            scheme = mapped(mapping, table, levels[training.rows], settings)
            protected = training.protected(scheme.budgets, settings)
            fit = learner.fit(training.lesson, protected, scheme.threshold, rng)
            private = certified(fit, protected, settings.learning.delta)
            models[name, mapping], guarantees[name, mapping] = private.model, private.guarantee
    return Target(training.components, models, guarantees)
