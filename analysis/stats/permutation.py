"""The cluster-based permutation test of Maris and Oostenveld (2007)."""

from collections.abc import Iterator
from itertools import combinations, permutations, product
from math import comb, factorial

import numpy as np
import pandas as pd
from scipy import ndimage, stats

from analysis.stats import apa
from analysis.stats.curves import mixes_areas, unit_means
from analysis.stats.rows import UntestableError, require_columns, require_level
from stimuli_tools.common.errors import InputError

MAX_CONDITIONS = 20
MAX_PERMUTATIONS = 1_000_000
_VALUES_AT_ONCE = 4_000_000
_COLUMNS = ["start_ms", "end_ms", "contrast", "estimate", "statistic", "mass", "p", "significant"]


def cluster_test(
    course: pd.DataFrame,
    dv: str,
    between: str,
    *,
    unit: str = "participant",
    n_permutations: int = 5000,
    alpha: float = 0.05,
    seed: int = 0,
) -> pd.DataFrame:
    """Find stretches of time in which conditions differ.

    Neighbouring bins whose own test has p < .05 form a cluster, and its mass is the sum of their
    statistics. A cluster's p is the share of shuffles of the conditions that give as large a mass
    anywhere. It shows that the curves differ; where the difference starts and ends is not tested.

    Parameters
    ----------
    course
        As `time_course` gives it, with one area unless `between` tells areas apart. Excluded,
        practice and attention trials are left out, and so are bins that half of the units lack.
    dv
        The measure: ``looks`` or ``pupil``.
    between
        The column of conditions. If at least half of the units have them all, those units are
        compared with themselves, by a paired t or a repeated-measures F. Otherwise each unit counts
        in its commonest condition, and a one-way F compares the groups.
    unit
        What is averaged and shuffled. If the conditions have different images, test again with
        ``unit="stimulus"``: one test by participants speaks of these very images only.
    n_permutations
        If there are no more arrangements than this, all are used, and p is exact.
    alpha
        The level for ``significant``.
    seed
        Of the shuffles.

    Returns
    -------
    pandas.DataFrame
        One row a cluster, in the order of time: start_ms and end_ms (the outer edges of its bins),
        contrast (the highest condition minus the lowest), estimate (their mean difference),
        statistic (t or F), mass, p, significant, n (units) and apa. A mass of t is negative where
        the first condition in ascending order is the higher.

    Examples
    --------
    >>> who, late, time_ms = np.indices((8, 2, 6)).reshape(3, -1)
    >>> noise = np.random.default_rng(0).normal(0, 0.1, 96)
    >>> course = pd.DataFrame({"participant": who, "word": np.array(["easy", "hard"])[late]})
    >>> course = course.assign(time_ms=25 + 50 * time_ms, pupil=late * (time_ms >= 3) + noise)
    >>> found = cluster_test(course, dv="pupil", between="word").query("significant")
    >>> found[["start_ms", "end_ms", "contrast", "p"]].round(3).values.tolist()
    [[150.0, 300.0, 'hard minus easy', 0.008]]
    """
    require_level(alpha)
    if not 100 <= n_permutations <= MAX_PERMUTATIONS:
        raise InputError(f"n_permutations is {n_permutations}. Give 100 to {MAX_PERMUTATIONS:,}.")
    require_columns(course, dv, between, unit, "time_ms")
    if mixes_areas(course, [between]):
        raise InputError(
            "The time course has several areas in a trial. Keep one, as in "
            "course[course['aoi'] == 'target'], or compare them with between='aoi'."
        )
    curves = _Curves(course, dv, between, unit)
    observed = curves.statistics(curves.order[None])[0]
    shuffles = curves.shuffles(n_permutations, np.random.default_rng(seed))
    largest = np.concatenate([curves.largest_masses(batch) for batch in shuffles])
    rows = []
    for sign in (1, -1):
        labels, count = ndimage.label(sign * observed > curves.threshold)
        for bins in (np.flatnonzero(labels == label) for label in range(1, count + 1)):
            mass = observed[bins].sum()
            p = np.mean(largest >= abs(mass) * (1 - 1e-9))
            rows.append((*curves.describe(bins), curves.statistic, mass, p, p < alpha))
    table = pd.DataFrame(rows, columns=_COLUMNS).sort_values("start_ms", ignore_index=True)
    table = table.astype({"p": float, "significant": bool}).assign(n=len(curves.values))
    return table.assign(
        apa=[
            f"{row.start_ms:g} to {row.end_ms:g} ms, Σ{row.statistic} = {row.mass:.1f}, "
            f"{apa.p_value(row.p, 'cluster p')}"
            for row in table.itertuples()
        ]
    )


class _Curves:
    """Each unit's curves, centred, with zeros where one is missing: units × slots × bins.

    A slot is a condition in a paired design, and otherwise there is one. An order gives the
    condition that each slot counts as.
    """

    def __init__(self, course: pd.DataFrame, dv: str, between: str, unit: str) -> None:
        if between in (unit, "time_ms"):
            raise InputError(f"between is '{between}'. Name the column of the conditions.")
        wide = unit_means(course, dv, [between], unit).unstack("time_ms")
        self.groups = list(wide.index.unique(between))
        if not 2 <= (k := len(self.groups)) <= MAX_CONDITIONS:
            raise UntestableError(
                f"{between} has {k} values, and 2 to {MAX_CONDITIONS} are compared."
            )
        self.times_ms = wide.columns.to_numpy(float)
        self.width_ms = np.diff(self.times_ms).min() if len(self.times_ms) > 1 else 0
        has = wide.groupby(unit, observed=True).size()
        rows = course.groupby([between, unit], observed=True).size().reindex(wide.index)
        commonest = rows.groupby(unit, observed=True).idxmax().tolist()
        is_one_group = len({group for group, _ in commonest}) == 1
        self.is_paired = (has == k).mean() >= 0.5 or (is_one_group and (has == k).any())
        if self.is_paired:
            slots = [wide.loc[group].reindex(has.index[has == k]) for group in self.groups]
            values, self.order = np.stack(slots, axis=1), np.tile(np.arange(k), (len(slots[0]), 1))
        else:
            wide = wide.loc[commonest]
            codes, groups = pd.factorize(wide.index.get_level_values(between), sort=True)
            values, self.order, self.groups = wide.to_numpy()[:, None], codes[:, None], list(groups)
        k = len(self.groups)
        self.known = np.isfinite(values).all(axis=1)
        # At the end of trials of unequal length, the few that are left would give wild statistics.
        self.known &= self.known.mean(axis=0) > 0.5
        values = np.where(self.known[:, None], values, 0)
        n = self.known.sum(axis=0)
        centre = (
            values.mean(axis=1, keepdims=True) if self.is_paired else values.sum(axis=0) / n.clip(1)
        )
        self.values = (values - centre) * self.known[:, None]
        self.df = (n - 1) * (k - 1) if self.is_paired else n - k
        if k < 2 or self.df.max() < 1:
            raise UntestableError(f"there are too few {unit}s with these conditions to compare.")
        self.statistic = "t" if self.is_paired and k == 2 else "F"
        threshold = np.where(self.df > 0, stats.f.isf(0.05, k - 1, self.df.clip(1)), np.inf)
        self.threshold = np.sqrt(threshold) if self.statistic == "t" else threshold

    def means(self, orders: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        """Each condition's mean and count: orders × conditions × bins."""
        k, bins = len(self.groups), len(self.times_ms)
        member = (orders.reshape(len(orders), 1, -1) == np.arange(k)[:, None]).astype(float)
        counts = member @ self.known.repeat(orders.shape[2], axis=0)
        return member @ self.values.reshape(-1, bins) / counts.clip(1), counts

    def statistics(self, orders: np.ndarray) -> np.ndarray:
        means, counts = self.means(orders)
        total = np.sum(self.values**2, axis=(0, 1))
        explained = np.sum(counts * means**2, axis=1)
        # Where everybody differs by the very same amount, the statistic is large but finite.
        left = np.maximum(total - explained, 1e-9 * total + 1e-18 * total.max() + 1e-300)
        f = explained / (len(self.groups) - 1) / left * self.df.clip(0)
        return np.sign(means[:, 1]) * np.sqrt(f) if self.statistic == "t" else f

    def largest_masses(self, orders: np.ndarray) -> np.ndarray:
        statistics, largest = self.statistics(orders), np.zeros(len(orders))
        for signed in (statistics, -statistics):
            above = signed > self.threshold
            so_far = np.cumsum(signed * above, axis=1)
            masses = so_far - np.maximum.accumulate(so_far * ~above, axis=1)
            largest = np.maximum(largest, masses.max(axis=1))
        return largest

    def shuffles(self, most: int, rng: np.random.Generator) -> Iterator[np.ndarray]:
        """Batches of orders, with the observed one among them."""
        n, k = len(self.order), len(self.groups)
        step = max(1, _VALUES_AT_ONCE // (k * max(len(self.times_ms), self.order.size)))
        every = None
        if self.is_paired and factorial(k) ** (n - 1) <= most:
            # Renaming the conditions changes no mass, so the first unit can stay as it is.
            every = [(range(k), *rest) for rest in product(permutations(range(k)), repeat=n - 1)]
        elif not self.is_paired and k == 2 and comb(n, self.order.sum()) <= most:
            chosen = combinations(range(n), self.order.sum())
            every = [np.isin(np.arange(n), each)[:, None] for each in chosen]  # type: ignore[misc]
        if every:
            yield from (np.array(every[i : i + step], int) for i in range(0, len(every), step))
            return
        yield self.order[None]
        for start in range(1, most, step):
            copies = np.repeat(self.order[None], min(step, most - start), axis=0)
            yield rng.permuted(copies, axis=2 if self.is_paired else 1)

    def describe(self, bins: np.ndarray) -> tuple[float, float, str, float]:
        """A cluster's start and end, and its largest difference by name and size."""
        means = self.means(self.order[None])[0][0][:, bins].mean(axis=1)
        contrast = f"{self.groups[means.argmax()]} minus {self.groups[means.argmin()]}"
        start_ms, end_ms = self.times_ms[bins[[0, -1]]] + np.array([-0.5, 0.5]) * self.width_ms
        return start_ms, end_ms, contrast, np.ptp(means)
