"""The designs that the cluster test shuffles: conditions or a slope, within or between units.

A unit is what is shuffled, usually a participant. Each design turns an arrangement of the labels
into *effects*, an array of rows × bins, with the standard error of each. The rows are the
conditions' deviations from their mean, or there is one row for a slope.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations, permutations, product
from math import comb, factorial
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from analysis.stats.curves import row_weights
from analysis.stats.rows import UntestableError, is_quantity, levels_of

MAX_CONDITIONS = 20
MIN_WITHIN_SHARE = 0.1
"""With less of a numeric predictor's variance than this inside the units, it describes them."""
_VALUES_AT_ONCE = 1_000_000


@dataclass(frozen=True)
class Cells:
    """The mean curve of each combination of unit, item and value of the predictor."""

    units: np.ndarray
    items: np.ndarray
    x: np.ndarray
    """The predictor's value, or the number of the condition."""
    conditions: list[Any]
    """Empty for a slope."""
    times_ms: np.ndarray
    counts: np.ndarray
    """Cells × bins: the summed `row_weights` of the trials that have a value."""
    values: np.ndarray
    """Cells × bins, and 0 where no trial has one."""

    @classmethod
    def of(
        cls, rows: pd.DataFrame, dv: str, between: str, unit: str, items: pd.Series | None
    ) -> "Cells":
        """Rows without an item share the number -1."""
        x, levels = levels_of(rows[between])
        is_slope = is_quantity(rows[between]) and len(levels) > 2
        if not is_slope and not 2 <= len(levels) <= MAX_CONDITIONS:
            raise UntestableError(
                f"{between} has {len(levels)} values, and 2 to {MAX_CONDITIONS} are compared."
            )
        keys = pd.DataFrame({"unit": pd.factorize(rows[unit], sort=True)[0], "x": x, "item": -1})
        if items is not None:
            keys["item"] = pd.factorize(items, sort=True)[0]
        each = keys.groupby(list(keys))
        cell, first = each.ngroup().to_numpy(), each.size().index.to_frame(index=False)
        bins, times_ms = pd.factorize(rows["time_ms"].to_numpy(float), sort=True)
        shape, places = (len(first), len(times_ms)), cell * len(times_ms) + bins
        weights, size = row_weights(rows, dv), np.prod(shape)
        counts = np.bincount(places, weights, size).reshape(shape)
        sums = np.bincount(places, weights * rows[dv].to_numpy(float), size).reshape(shape)
        x = first["x"].to_numpy()
        return cls(
            first["unit"].to_numpy(),
            first["item"].to_numpy(),
            np.array(levels, float)[x] if is_slope else x,
            [] if is_slope else levels,
            times_ms,
            counts,
            sums / counts.clip(1),
        )

    def means(self, groups: np.ndarray, values: np.ndarray, size: int = 0) -> np.ndarray:
        """Each group's mean of `values` over its trials: groups × bins, and NaN without any."""
        with np.errstate(invalid="ignore"):
            return sums_by(groups, self.counts * values, size) / sums_by(groups, self.counts, size)


class CurveDesign(ABC):
    """The units' curves, and the arrangements that are equally likely without an effect."""

    conditions: list[Any]
    order: np.ndarray
    """The arrangement that was observed."""
    known: np.ndarray
    """Units × bins: where a unit counts."""
    df: np.ndarray
    weights: np.ndarray
    """Cells × rows: about how much each cell contributes to each row of the effects."""

    @abstractmethod
    def effects(self, orders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """The effects and their standard errors: orders × rows × bins."""

    @abstractmethod
    def every_order(self, most: int) -> list[Any] | None:
        """All arrangements, if there are no more than `most`."""

    @property
    def statistic(self) -> str:
        return "F" if self.conditions else "t"

    @cached_property
    def threshold(self) -> np.ndarray:
        """The statistic at which a bin's own test has p = .05."""
        df1 = max(len(self.conditions) - 1, 1)
        f = np.where(self.df > 0, stats.f.isf(0.05, df1, self.df.clip(1)), np.inf)
        return np.sqrt(f) if self.statistic == "t" else f

    def statistics(self, z: np.ndarray) -> np.ndarray:
        """Each order's t or F in each bin, from its effects in standard errors."""
        f = np.sum(z**2, axis=1) / max(len(self.conditions) - 1, 1)
        return np.sign(z[:, -1]) * np.sqrt(f) if self.statistic == "t" else f

    def shuffles(self, most: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Batches of orders, with the observed one among them."""
        step = max(1, _VALUES_AT_ONCE // (self.order.size * self.known.shape[1]))
        every = self.every_order(most)
        if every:
            yield from (np.array(every[i : i + step], int) for i in range(0, len(every), step))
            return
        yield self.order[None]
        for start in range(1, most, step):
            yield self.random_orders(min(step, most - start), rng)

    def random_orders(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.permuted(np.repeat(self.order[None], count, axis=0), axis=-1)

    def _keep_common_bins(self, is_known: np.ndarray) -> np.ndarray:
        """At the end of trials of unequal length, the few that are left give wild statistics."""
        self.known = is_known & (is_known.mean(axis=0) > 0.5)
        return self.known.sum(axis=0)


class Paired(CurveDesign):
    """Each unit has every condition. An order says which condition each of its curves counts as."""

    def __init__(self, curves: np.ndarray, conditions: list[Any], weights: np.ndarray) -> None:
        n, k, _ = curves.shape
        self.conditions, self.weights = conditions, weights
        self.order = np.tile(np.arange(k), (n, 1))
        self._n = self._keep_common_bins(np.isfinite(curves).all(axis=1))
        self.df = (self._n - 1) * (k - 1)
        curves = np.where(self.known[:, None], curves, 0)
        self._curves = curves - curves.mean(axis=1, keepdims=True)

    @property
    def statistic(self) -> str:
        return "F" if len(self.conditions) > 2 else "t"

    def effects(self, orders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        _, k, bins = self._curves.shape
        member = orders.reshape(len(orders), 1, -1) == np.arange(k)[:, None]
        means = member.astype(float) @ self._curves.reshape(-1, bins) / self._n.clip(1)
        total = np.sum(self._curves**2, axis=(0, 1))
        left = _residual(total, self._n * np.sum(means**2, axis=1, keepdims=True))
        return means, np.sqrt(left / (self.df * self._n).clip(1))

    def every_order(self, most: int) -> list[Any] | None:
        n, k = self.order.shape
        if factorial(k) ** (n - 1) > most:
            return None
        # Renaming the conditions changes no mass, so the first unit can stay as it is.
        return [(range(k), *rest) for rest in product(permutations(range(k)), repeat=n - 1)]


class GroupDesign(CurveDesign):
    """Each unit has one condition, which an order gives."""

    def __init__(
        self, curves: np.ndarray, groups: np.ndarray, conditions: list[Any], weights: np.ndarray
    ) -> None:
        self.conditions, self.order, self.weights = conditions, groups, weights
        self.df = self._keep_common_bins(np.isfinite(curves)) - len(conditions)
        self._curves = _centred(curves, self.known)

    def effects(self, orders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        member = (orders[:, None] == np.arange(len(self.conditions))[:, None]).astype(float)
        counts = member @ self.known
        means = member @ self._curves / counts.clip(1)
        explained = np.sum(counts * means**2, axis=1, keepdims=True)
        variance = _residual(np.sum(self._curves**2, axis=0), explained) / self.df.clip(1)
        return means, np.sqrt(variance / counts.clip(1))

    def every_order(self, most: int) -> list[Any] | None:
        n, second = len(self.order), self.order.sum()
        if len(self.conditions) > 2 or comb(n, second) > most:
            return None
        return [np.isin(np.arange(n), each) for each in combinations(range(n), second)]


class Regression(CurveDesign):
    """Each unit has one value of a numeric predictor. An order says whose value it gets."""

    def __init__(self, curves: np.ndarray, x: np.ndarray, weights: np.ndarray) -> None:
        self.conditions, self.order, self.weights = [], np.arange(len(x)), weights
        self._n = self._keep_common_bins(np.isfinite(curves))
        self.df = self._n - 2
        self._curves, self._x = _centred(curves, self.known), x - x.mean()

    def effects(self, orders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        x = self._x[orders][:, None]
        spread = x**2 @ self.known - (x @ self.known) ** 2 / self._n.clip(1)
        spread = spread.clip(1e-9 * self._x.var())
        slopes = x @ self._curves / spread
        left = _residual(np.sum(self._curves**2, axis=0), slopes**2 * spread)
        return slopes, np.sqrt(left / self.df.clip(1) / spread)

    def every_order(self, most: int) -> list[Any] | None:
        return list(permutations(self.order)) if factorial(len(self.order)) <= most else None


class WelchDesign(CurveDesign):
    """Groups or a slope between units that need not vary alike: Welch's test, or HC2 errors.

    Shuffling the labels would mix the variances, so an order flips the signs of the units'
    deviations from the mean curve (the wild bootstrap).
    """

    def __init__(
        self, curves: np.ndarray, x: np.ndarray, conditions: list[Any], weights: np.ndarray
    ) -> None:
        self.conditions, self.order, self.weights = conditions, np.ones(len(x), int), weights
        columns = np.eye(len(conditions))[x] if conditions else np.c_[self.order, x - x.mean()]
        self.df = self._keep_common_bins(np.isfinite(curves)) - columns.shape[1]
        # Bins come first here, as each has its own regression on the units that are known in it.
        self._curves = _centred(curves, self.known).T
        self._columns = columns * self.known.T[:, :, None]
        self._solver = np.linalg.pinv(self._columns)
        self._unexplained = 1 - np.einsum("buc,bcu->bu", self._columns, self._solver)

    def effects(self, orders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        curves = self._curves[:, :, None] * orders.T
        estimates = self._solver @ curves
        squares = (curves - self._columns @ estimates) ** 2
        # A unit that is alone in its group has no residual, and gets the others' variance.
        is_alone = self._unexplained < 1e-9
        shares = np.where(is_alone, 0, 1 / self._unexplained.clip(1e-9))
        shares = self._solver**2 * shares[:, None] + (
            self._solver**2 @ is_alone[:, :, None] / self.df.clip(1)[:, None, None]
        )
        total = np.mean(self._curves**2, axis=1) / len(self.order)
        estimates, variances = estimates.T, _residual(total, total - (shares @ squares).T)
        if not self.conditions:
            return estimates[:, 1:], np.sqrt(variances[:, 1:])
        variances = np.where(self._columns.any(axis=1).T, variances, 1e100)
        centre = np.average(estimates, axis=1, weights=1 / variances, keepdims=True)
        return estimates - centre, np.sqrt(variances)

    def every_order(self, most: int) -> list[Any] | None:
        others = len(self.order) - 1
        if 2**others > most:
            return None
        return [(1, *signs) for signs in product((1, -1), repeat=others)]

    def random_orders(self, count: int, rng: np.random.Generator) -> np.ndarray:
        return rng.choice([1, -1], (count, len(self.order)))


def design_of(cells: Cells, *, equal_variances: bool) -> tuple[CurveDesign, np.ndarray]:
    """The design that suits the cells, and each cell's residual from its own unit's fit.

    A residual is scaled up for what the unit's fit took from it, and is NaN if that took all.
    """
    trials = cells.counts.max(axis=1).astype(float)
    if cells.conditions:
        slots = cells.units * len(cells.conditions) + cells.x
        design = _of_conditions(cells, slots, trials, equal_variances)
        return design, _residuals(cells, slots, 1)
    per_unit = np.bincount(cells.units, trials)
    unit_x = np.bincount(cells.units, trials * cells.x) / per_unit
    own_x = cells.x - unit_x[cells.units]
    if own_x.var() < MIN_WITHIN_SHARE * cells.x.var():
        centred = unit_x - unit_x.mean()
        weights = trials * (centred / np.sum(centred**2) / per_unit)[cells.units]
        curves = cells.means(cells.units, cells.values)
        if equal_variances:
            design = Regression(curves, unit_x, weights[:, None])
        else:
            design = WelchDesign(curves, unit_x, [], weights[:, None])
        return design, _residuals(cells, cells.units, 1)
    return _of_slopes(cells, trials, own_x)


def sums_by(groups: np.ndarray, values: np.ndarray, size: int = 0) -> np.ndarray:
    """The sum of the rows of `values` in each group."""
    sums = np.zeros((max(size, groups.max() + 1), *values.shape[1:]))
    np.add.at(sums, groups, values)
    return sums


def _of_conditions(
    cells: Cells, slots: np.ndarray, trials: np.ndarray, equal_variances: bool
) -> CurveDesign:
    n, k = cells.units.max() + 1, len(cells.conditions)
    curves = cells.means(slots, cells.values, n * k).reshape(n, k, -1)
    sizes = np.bincount(slots, trials, n * k).reshape(n, k)
    has_all, commonest = sizes.min(axis=1) > 0, sizes.argmax(axis=1)
    shares = (trials / sizes.ravel()[slots])[:, None] * np.eye(k)[cells.x]
    if has_all.mean() >= 0.5 or (has_all.any() and np.ptp(commonest) == 0):
        weights = shares * has_all[cells.units, None] / has_all.sum()
        return Paired(curves[has_all], cells.conditions, weights)
    present, groups, counts = np.unique(commonest, return_inverse=True, return_counts=True)
    weights = shares[:, present] * (cells.x == commonest[cells.units])[:, None] / counts
    conditions = [cells.conditions[place] for place in present]
    kind = GroupDesign if equal_variances else WelchDesign
    return kind(curves[np.arange(n), commonest], groups, conditions, weights)


def _of_slopes(
    cells: Cells, trials: np.ndarray, own_x: np.ndarray
) -> tuple[CurveDesign, np.ndarray]:
    """Each unit's own slope is paired with its negative, so that a shuffle flips its sign."""
    x = cells.x[:, None] - cells.means(cells.units, cells.x[:, None])[cells.units]
    x = np.nan_to_num(x)
    spread = cells.means(cells.units, x**2)
    spread[spread <= 1e-12 * cells.x.var()] = np.nan
    slopes = cells.means(cells.units, x * cells.values) / spread
    has_slope = np.isfinite(slopes).any(axis=1)
    squares = np.where(has_slope, np.bincount(cells.units, trials * own_x**2), np.inf)
    weights = trials * own_x / squares[cells.units] / has_slope.sum()
    design = Paired(
        np.stack([-slopes, slopes], axis=1)[has_slope], [], np.column_stack([-weights, weights])
    )
    return design, _residuals(cells, cells.units, 2, x * slopes[cells.units])


def _residuals(
    cells: Cells, groups: np.ndarray, parameters: int, explained: np.ndarray | float = 0
) -> np.ndarray:
    residuals = cells.values - cells.means(groups, cells.values)[groups] - explained
    sizes = sums_by(groups, cells.counts > 0)[groups]
    is_known = (cells.counts > 0) & (sizes > parameters)
    return np.where(is_known, residuals * np.sqrt(sizes / (sizes - parameters).clip(1)), np.nan)


def _centred(curves: np.ndarray, known: np.ndarray) -> np.ndarray:
    curves = np.where(known, curves, 0)
    return (curves - curves.sum(axis=0) / known.sum(axis=0).clip(1)) * known


def _residual(total: np.ndarray, explained: np.ndarray) -> np.ndarray:
    """Where everybody differs by the very same amount, the statistic is large but finite."""
    return np.maximum(total - explained, 1e-9 * total + 1e-18 * total.max() + 1e-200)
