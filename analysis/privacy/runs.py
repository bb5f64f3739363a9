"""One cell of Table 4: a benchmark under a mechanism and a scheme, run again and again."""

from dataclasses import dataclass, field

import numpy as np

from analysis.privacy.guarantee import Guarantee, Protected
from analysis.privacy.learners import LEARNERS
from analysis.privacy.noise import insecure_noise
from analysis.privacy.queries import QUERIES, Answer, checked_query
from analysis.privacy.schemes import PLAIN, Scheme
from analysis.privacy.search_intent import Training
from analysis.privacy.settings import PrivacySettings
from analysis.privacy.training import LinearModel, PrivateModel, UncertifiedFit
from stimuli_tools.common.seeds import generator


@dataclass
class Runs:
    """What the runs of one cell gave."""

    metrics: dict[str, np.ndarray]
    """One value a run."""
    guarantees: list[Guarantee] = field(default_factory=list)
    fits: list[tuple[UncertifiedFit | PrivateModel, Protected]] = field(default_factory=list)
    """A learner's runs that differ in their accounts. They are certified in the main process,
    which spares each worker the seconds and the memory that loading Opacus takes."""


@dataclass(frozen=True)
class CellSetup:
    """What all cells have."""

    benchmark: str
    mechanism: str
    scheme: Scheme | None
    """None is the plain computation."""
    settings: PrivacySettings
    repeats: int
    seed: int

    @property
    def budgets(self) -> str:
        return self.scheme.name if self.scheme else PLAIN

    def generator(self, purpose: str) -> np.random.Generator:
        """All schemes get the same draws, so that two which act alike also score alike."""
        return generator(self.seed, self.benchmark, self.mechanism, purpose)


@dataclass(frozen=True)
class QueryCell(CellSetup):
    """A query on the search trials."""

    values: np.ndarray
    owners: np.ndarray

    def run(self) -> Runs:
        truth = float(QUERIES[self.benchmark].plain(self.values))
        if self.scheme is None:
            return Runs({"absolute_error": np.zeros(1), "answer": np.array([truth])})
        deal, scheme = self.generator("deal"), self.scheme
        bounds, unit = (0, self.settings.max_fixations), self.settings.unit
        threshold = scheme.smallest if self.mechanism == "minimum" else scheme.threshold
        options = self.mechanism, bounds, 1.0, threshold, self.owners, unit
        answers: list[Answer] = []
        for _ in range(self.repeats):
            if not answers or scheme.dealt_among is not None:
                ask = checked_query(self.benchmark, self.values, scheme.draw(deal), *options)
            answers.append(ask())
        values = np.array([answer.value for answer in answers])
        metrics = {"absolute_error": np.abs(values - truth), "answer": values}
        return Runs(metrics, [answer.guarantee for answer in answers])


@dataclass(frozen=True)
class LearnerCell(CellSetup):
    """A learner, scored on participants whom it never saw."""

    training: Training
    test_features: np.ndarray
    test_labels: np.ndarray

    def run(self) -> Runs:
        rng, deal = self.generator("noise"), self.generator("deal")
        learner, train = LEARNERS[self.benchmark], self.training.train
        if self.scheme is None:
            return Runs(self._scores([learner.plain(train, rng) for _ in range(self.repeats)]))
        scheme, models = self.scheme.of_rows(self.training.rows), []
        fits: list[tuple[UncertifiedFit | PrivateModel, Protected]] = []
        for _ in range(self.repeats):
            protected = self.training.protected(scheme.draw(deal), self.settings)
            fit = learner.fit(train, protected, scheme.threshold)
            models.append(fit.model)
            if not scheme.at_equal_mean and (scheme.dealt_among is not None or not fits):
                fits.append((fit, protected))
        return Runs(self._scores(models), fits=fits)

    def _scores(self, models: list[LinearModel]) -> dict[str, np.ndarray]:
        labels = self.test_labels
        hits = np.array([model.predict(self.test_features) == labels for model in models])
        recalls = [hits[:, labels == label].mean(axis=1) for label in np.unique(labels)]
        return {"accuracy": hits.mean(axis=1), "balanced_accuracy": np.mean(recalls, axis=0)}


def run(cell: QueryCell | LearnerCell) -> Runs:
    with insecure_noise(cell.generator("noise")):
        return cell.run()
