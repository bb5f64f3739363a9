"""The learning task of Table 4: from a search trial's gaze, what was searched for."""

from dataclasses import dataclass

import numpy as np
import pandas as pd

from analysis.privacy.components import Components
from analysis.privacy.guarantee import Protected
from analysis.privacy.learners import LEARNERS
from analysis.privacy.settings import PrivacySettings
from analysis.privacy.training_set import TrainingSet
from stimuli_tools.common.errors import UnsupportedError, is_installed
from stimuli_tools.common.seeds import generator

N_FOLDS = 5
_MIN_PARTICIPANTS = 3


@dataclass(frozen=True)
class Training:
    """The records that the private models learn from."""

    rows: np.ndarray
    """Their rows among the search trials."""
    train: TrainingSet
    owners: np.ndarray
    components: Components

    def protected(self, budgets: np.ndarray, settings: PrivacySettings) -> Protected:
        return Protected(budgets, self.owners, settings.unit)


@dataclass(frozen=True)
class SearchIntent:
    """An input and a label for each search trial."""

    participants: np.ndarray
    inputs: np.ndarray
    classes: list[str]
    labels: np.ndarray
    """Numbers into `classes`; -1 where a trial has no label."""
    folds: np.ndarray
    """Each participant's trials lie in one fold, and each block is spread over all folds."""

    @classmethod
    def of(cls, trials: pd.DataFrame, inputs: np.ndarray, target: str, seed: int) -> "SearchIntent":
        names = trials["is_private"].map({False: "safe", True: "private"})
        if target == "attribute" or names.nunique() < 2:
            names = trials["attribute"]
        labels, classes = pd.factorize(names, sort=True)
        if len(classes) < 2:
            raise UnsupportedError("The search trials' column 'attribute' has fewer than 2 values.")
        people = trials.loc[labels >= 0, ["participant", "block"]].drop_duplicates("participant")
        if len(people) < _MIN_PARTICIPANTS:
            raise UnsupportedError(
                f"Learning takes {_MIN_PARTICIPANTS} participants (one to protect, one who stands "
                f"in for the public, one to test on), and there are {len(people)}."
            )
        people = people.sort_values("participant")
        people = people.iloc[generator(seed, "privacy folds").permutation(len(people))]
        dealt = people.sort_values("block", kind="stable")["participant"]
        fold_of = dict(zip(dealt, np.arange(len(dealt)) % N_FOLDS, strict=True))
        folds = np.where(labels >= 0, trials["participant"].map(fold_of).fillna(-1), -1).astype(int)
        return cls(trials["participant"].to_numpy(), inputs, list(classes), labels, folds)

    def training(
        self, settings: PrivacySettings, *, public: int, test: int | None = None
    ) -> Training:
        """Set one fold aside as public, and perhaps one for testing. The others are protected."""
        rows = np.flatnonzero(~np.isin(self.folds, [-1, public, public if test is None else test]))
        unprotected = self.inputs[self.folds == public]
        learning = settings.learning
        count = learning.components if learning.inputs == "picture" else learning.encoder_components
        components = Components.fit(unprotected, count)
        owners = pd.factorize(self.participants[rows])[0]
        train = TrainingSet(
            components.features(self.inputs[rows]),
            self.labels[rows],
            len(self.classes),
            owners if settings.unit == "participant" else np.arange(len(rows)),
            components.features(unprotected),
            learning,
        )
        return Training(rows, train, owners, components)


def available_learners() -> tuple[list[str], list[str]]:
    """The learners that can run here, and a note on those that cannot."""
    if is_installed("opacus"):
        return list(LEARNERS), []
    missing = [name for name, learner in LEARNERS.items() if learner.needs_accountant]
    note = (
        f"{', '.join(missing)} were left out: their accounting needs the 'deep' extra. "
        'In your copy of gazelab, run: pip install ".[deep]"'
    )
    return [name for name in LEARNERS if name not in missing], [note]
