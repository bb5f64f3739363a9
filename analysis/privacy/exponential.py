"""The personalised exponential mechanism (Jorgensen, Yu and Cormode 2015).

A candidate's cost is the smallest total budget of the records that would have to change for it
to be the true answer. It is released with probability proportional to exp(-cost/2).
"""

import heapq
from functools import partial

import numpy as np
from numpy.typing import ArrayLike

from analysis.privacy.inputs import finite, look_up, one_budget_each
from stimuli_tools.common.errors import InputError

# Changing a record moves both a candidate's weight and the sum of all weights; each gets half.
WEIGHT_PER_COST = 0.5
# A candidate that costs this much more than the best has probability 0 in floating point.
_NEGLIGIBLE_COST = 1500.0


def exponential_probabilities(
    query: str, values: ArrayLike, budgets: ArrayLike, candidates: ArrayLike
) -> np.ndarray:
    """The output distribution of the personalised exponential mechanism.

    Each record is protected at its own ε, with δ = 0, against a change of its value. The number
    of records and their budgets count as public. The distribution itself is not private.

    Parameters
    ----------
    query
        ``count`` (of the ones among zeros and ones), ``median`` (the upper one) or ``min``.
    values, budgets
        One for each record; none may be missing.
    candidates
        The possible answers, chosen without looking at the values.

    Returns
    -------
    numpy.ndarray
        The probability of each candidate. A count that cannot occur gets 0.

    Examples
    --------
    >>> exponential_probabilities("count", [1, 0], [2, 2], [0, 1, 2]).round(2).tolist()
    [0.21, 0.58, 0.21]
    """
    values = finite(values, "values")
    budgets, candidates = one_budget_each(budgets, len(values)), finite(candidates, "candidates")
    if len(np.unique(candidates)) < len(candidates):
        raise InputError("A candidate is listed twice. List each once.")
    logs = log_weights(query, values, budgets, candidates)
    weights = np.exp(logs - logs.max())
    return weights / weights.sum()


def log_weights(
    query: str, values: np.ndarray, budgets: np.ndarray, candidates: np.ndarray
) -> np.ndarray:
    if not len(candidates):
        raise InputError("There are no candidates. List the possible answers.")
    return -WEIGHT_PER_COST * look_up(_COSTS, query, "query")(values, budgets, candidates)


def check_zeros_and_ones(values: np.ndarray) -> None:
    if ((values != 0) & (values != 1)).any():
        raise InputError("A count takes zeros and ones. Pass a condition, such as values > 0.")


def _count_costs(values: np.ndarray, budgets: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    check_zeros_and_ones(values)
    possible = (candidates >= 0) & (candidates <= len(values)) & (candidates % 1 == 0)
    if not possible.any():
        raise InputError(f"No candidate is a whole number from 0 to {len(values)}, as a count is.")
    to_remove, to_add = (np.sort(budgets[values == value]).cumsum() for value in (1, 0))
    cost_of_count = np.concatenate([to_remove[::-1], [0.0], to_add])
    costs = np.full(len(candidates), np.inf)
    costs[possible] = cost_of_count[candidates[possible].astype(int)]
    return _with_ceiling(costs)


def _median_costs(values: np.ndarray, budgets: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    return _rank_costs(values, budgets, candidates, rank=len(values) // 2)


def _min_costs(values: np.ndarray, budgets: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    return _rank_costs(values, budgets, candidates, rank=0)


_COSTS = {"count": _count_costs, "median": _median_costs, "min": _min_costs}


def _rank_costs(
    values: np.ndarray, budgets: np.ndarray, candidates: np.ndarray, rank: int
) -> np.ndarray:
    """What it costs to make each candidate the value at `rank`, counted from 0."""
    if not len(values):
        raise InputError("There are no records, so there is no median or minimum.")
    order = np.argsort(values)
    values, budgets = values[order], budgets[order]
    too_low = np.searchsorted(values, candidates, "left") - rank
    too_high = rank + 1 - np.searchsorted(values, candidates, "right")
    changes = np.maximum(0, np.maximum(too_low, too_high))
    best_at_most = changes.min() * budgets.max()
    # More changes than this cost more than the ceiling, whichever records they fall on.
    limit = int(min(changes.max(), np.ceil((best_at_most + _NEGLIGIBLE_COST) / budgets.min())))
    lower = _cheapest_totals(budgets, rank, limit)
    higher = _cheapest_totals(budgets[::-1], len(values) - 1 - rank, limit)
    costs = lower[too_low.clip(0, limit)] + higher[too_high.clip(0, limit)]
    return _with_ceiling(costs)


def _cheapest_totals(budgets: np.ndarray, spared: int, limit: int) -> np.ndarray:
    """For each k up to `limit`, the sum of the k smallest of the first `spared` + k budgets."""
    arriving = budgets[spared : spared + limit]
    # The heap holds those that are spared. Each arrival pushes out the cheapest, for good.
    heap = np.sort(budgets[:spared])[: len(arriving)].tolist()
    pushed_out = np.fromiter(map(partial(heapq.heappushpop, heap), arriving.tolist()), float)
    return np.concatenate([[0.0], pushed_out.cumsum()])


def _with_ceiling(costs: np.ndarray) -> np.ndarray:
    """Level the negligible costs. When the truth is a candidate, the ceiling is a constant.

    A constant ceiling brings no two datasets' costs further apart, so the guarantee stands.
    """
    return np.minimum(costs, costs.min() + _NEGLIGIBLE_COST)
