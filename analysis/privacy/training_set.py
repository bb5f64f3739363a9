"""What a learner is given, and the budget groups into which it sorts its units."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.privacy.guarantee import ADD_REMOVE
from analysis.privacy.linear import LinearModel, group_table
from analysis.privacy.settings import LearningSettings

MAX_GROUPS = 12
"""Enough for each level of the longest scale. More distinct budgets are rounded down."""


@dataclass(frozen=True)
class TrainingSet:
    """Labelled private records."""

    features: np.ndarray
    labels: np.ndarray
    """Numbers of classes, from 0."""
    n_classes: int
    units: np.ndarray
    """For each record, the number of the unit that is protected as a whole."""
    public: np.ndarray
    """Unlabelled, unprotected inputs, which PATE's teachers vote on."""
    settings: LearningSettings

    @property
    def n_units(self) -> int:
        return int(self.units.max()) + 1


class Groups(NamedTuple):
    """Units that share a budget. The budgets and the groups' sizes count as public."""

    table: pd.DataFrame
    of_unit: np.ndarray

    @classmethod
    def of(cls, unit_budgets: np.ndarray, min_units: float = 1) -> "Groups":
        """Group the units. A group below `min_units` joins the next stricter one."""
        floors = np.unique(unit_budgets)
        if len(floors) > MAX_GROUPS:
            shares = np.arange(MAX_GROUPS) / MAX_GROUPS
            floors = np.unique(np.quantile(unit_budgets, shares, method="lower"))
        rising, kept, taken = np.sort(unit_budgets), [], 0
        for floor in floors[:0:-1]:
            at_or_above = len(rising) - int(np.searchsorted(rising, floor))
            if at_or_above - taken >= min_units:
                kept.append(floor)
                taken = at_or_above
        floors = np.array([floors[0], *kept[::-1]])
        of_unit = np.searchsorted(floors, unit_budgets, "right") - 1
        return cls(group_table(floors[of_unit]), of_unit)


class Fit(NamedTuple):
    """A model whose groups' spending is yet to be certified.

    Each group was exposed to ``steps`` Gaussian steps at its ``sample_rate`` and
    ``noise_multiplier``, which are columns of its table.
    """

    model: LinearModel
    groups: Groups
    accounted_as: str = ADD_REMOVE
    """``replace`` if a replaced unit moves twice what its noise multiplier is counted in."""
