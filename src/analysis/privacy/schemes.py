"""The columns of Table 4: ways of giving each trial a budget."""

from dataclasses import dataclass, replace

import numpy as np

from analysis.privacy.budgets import public_threshold, random_budgets
from analysis.privacy.settings import PrivacySettings
from stimuli_tools.common.seeds import generator

PLAIN = "plain"
COMMON = "common"
CURVE_EPSILONS = (0.1, 0.3, 1.0, 3.0, 10.0, 30.0, 100.0)


@dataclass(frozen=True)
class Scheme:
    """Budgets for the search trials, with the two figures about them that are public."""

    name: str
    budgets: np.ndarray
    smallest: float
    threshold: float
    reshuffled: bool = False
    """Whether each run deals the budgets out anew."""

    def of_rows(self, rows: np.ndarray) -> "Scheme":
        return replace(self, budgets=self.budgets[rows])

    def draw(self, rng: np.random.Generator) -> np.ndarray:
        return rng.permutation(self.budgets) if self.reshuffled else self.budgets


def uniform(name: str, epsilon: float, n_trials: int) -> Scheme:
    return Scheme(name, np.full(n_trials, epsilon), epsilon, epsilon)


def mapped(name: str, table: np.ndarray, levels: np.ndarray, settings: PrivacySettings) -> Scheme:
    return Scheme(name, table[levels - 1], float(table[0]), public_threshold(table, settings))


def table_schemes(
    tables: dict[str, np.ndarray], levels: np.ndarray, settings: PrivacySettings, seed: int
) -> list[Scheme]:
    """The three controls, and then the mappings."""
    mappings = {name: mapped(name, table, levels, settings) for name, table in tables.items()}
    low, high = settings.eps_min, settings.eps_max
    drawn = random_budgets(len(levels), low, high, generator(seed, "random budgets"))
    return [
        uniform("static", low, len(levels)),
        Scheme("random", drawn, low, public_threshold(drawn, settings), reshuffled=True),
        replace(mappings[settings.mapping], name="shuffled", reshuffled=True),
        *mappings.values(),
    ]


def curve_schemes(n_trials: int) -> list[Scheme]:
    return [uniform(COMMON, epsilon, n_trials) for epsilon in CURVE_EPSILONS]
