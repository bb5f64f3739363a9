"""One private count, median or minimum from values that each have their own budget.

Minimum, Threshold and Sample (Jorgensen, Yu and Cormode 2015) choose records, and then run a form
of the query at one common budget t. Those forms are t-DP whether a record is replaced, added or
removed. They accept an empty input and never reveal its size, so they can run on a secret sample.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from analysis.privacy import exponential
from analysis.privacy.guarantee import EITHER, REPLACE, Guarantee, Protected
from analysis.privacy.inputs import finite, look_up, one_of, positive, public_bounds
from analysis.privacy.noise import Noise, current_noise
from analysis.privacy.settings import Unit
from stimuli_tools.common.errors import InputError

MAX_CANDIDATES = 1_000_001


class Query(NamedTuple):
    """A statistic."""

    plain: Callable[[np.ndarray], float]
    uniform: Callable[[np.ndarray, float, np.ndarray, Noise], float]
    """Takes the values, t, the rising candidates and the noise."""


def _count(values: np.ndarray, t: float, candidates: np.ndarray, noise: Noise) -> float:
    return max(0, noise.add_integer_laplace(int(values.sum()), 1 / t))


def _median(values: np.ndarray, t: float, candidates: np.ndarray, noise: Noise) -> float:
    below, above = _below_and_above(values, candidates)
    # The half breaks ties in favour of the upper median, and leaves the sensitivity at 1.
    return candidates[noise.choose(-t * np.maximum(below, above + 0.5) / 2)]


def _min(values: np.ndarray, t: float, candidates: np.ndarray, noise: Noise) -> float:
    below, above = _below_and_above(values, candidates)
    return candidates[noise.choose(-t * np.where(above == len(values), 1, below) / 2)]


def _below_and_above(values: np.ndarray, candidates: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    rising = np.sort(values)
    at_most = np.searchsorted(rising, candidates, "right")
    return np.searchsorted(rising, candidates, "left"), len(values) - at_most


QUERIES = {
    "count": Query(np.sum, _count),
    "median": Query(lambda values: np.sort(values)[len(values) // 2], _median),
    "min": Query(np.min, _min),
}


def keep_probabilities(budgets: ArrayLike, threshold: float) -> np.ndarray:
    """The chance with which Sample keeps each record: min(1, (exp(ε) - 1)/(exp(t) - 1)).

    Parameters
    ----------
    budgets
        Each record's ε.
    threshold
        The budget t at which the kept records are then used. Fix it without looking at the data.

    Returns
    -------
    numpy.ndarray
        One chance for each budget.

    Examples
    --------
    >>> keep_probabilities([0.1, 1, 5], threshold=1).round(3).tolist()
    [0.061, 1.0, 1.0]
    """
    t = positive(threshold, "threshold")
    budgets = np.minimum(positive(budgets, "budgets", ndim=None), t)
    return np.exp(budgets - t) * np.expm1(-budgets) / np.expm1(-t)  # This form cannot overflow.


@dataclass(frozen=True)
class Answer:
    """A private statistic, and its terms."""

    value: float
    """The noisy statistic."""
    guarantee: Guarantee
    """Who is protected, and at which ε."""


class QueryInput(NamedTuple):
    """What a mechanism is given."""

    query: str
    values: np.ndarray
    """NaN where a record has none, but never for a count."""
    budgets: np.ndarray
    candidates: np.ndarray
    threshold: float
    may_be_missing: bool


class QueryMechanism(NamedTuple):
    """A way to honour personal budgets."""

    answer: Callable[[QueryInput, Noise], float]
    spent: Callable[[np.ndarray, float], np.ndarray]
    """What each record spends, given its budget and the threshold."""
    neighbours: str = EITHER


def _on_kept(given: QueryInput, kept: np.ndarray, noise: Noise) -> float:
    uniform = QUERIES[given.query].uniform
    return uniform(
        given.values[kept & ~np.isnan(given.values)], given.threshold, given.candidates, noise
    )


def _threshold(given: QueryInput, noise: Noise) -> float:
    return _on_kept(given, given.budgets >= given.threshold, noise)


def _sample(given: QueryInput, noise: Noise) -> float:
    kept = noise.keep(keep_probabilities(given.budgets, given.threshold))
    return _on_kept(given, kept, noise)


def _exponential(given: QueryInput, noise: Noise) -> float:
    query, values, budgets, candidates, _, may_be_missing = given
    if may_be_missing and query == "median":
        # Each record becomes two at half its budget, and a missing one goes to both ends. That
        # leaves the median where it is, and the number of records the same whatever is missing.
        ends = [np.nan_to_num(values, nan=end) for end in candidates[[0, -1]]]
        values, budgets = np.concatenate(ends), np.tile(budgets / 2, 2)
    values = np.nan_to_num(values, nan=candidates[-1])
    return candidates[noise.choose(exponential.log_weights(query, values, budgets, candidates))]


MECHANISMS = {
    "minimum": QueryMechanism(_threshold, np.minimum),
    "threshold": QueryMechanism(_threshold, lambda budgets, t: np.where(budgets >= t, t, 0.0)),
    "sample": QueryMechanism(_sample, np.minimum),
    "exponential": QueryMechanism(_exponential, lambda budgets, _: budgets, REPLACE),
}


def private_query(
    query: str,
    values: ArrayLike,
    budgets: ArrayLike,
    *,
    mechanism: str = "exponential",
    bounds: tuple[float, float] | None = None,
    step: float = 1.0,
    threshold: float | None = None,
    participants: ArrayLike | None = None,
    unit: Unit = "trial",
    allow_missing: bool = False,
) -> Answer:
    """Answer a query so that each record loses at most its own budget, with δ = 0.

    Parameters
    ----------
    query
        ``count`` (of the ones among zeros and ones), ``median`` (the upper one) or ``min``.
    values, budgets
        One for each record. One number serves as everyone's budget.
    mechanism
        ``minimum`` runs everyone at the threshold, which no budget may be below. ``threshold``
        drops the records below it, and ``sample`` keeps them by chance; both count too low.
        ``exponential`` uses every record at its own budget, and treats their number as public.
    bounds, step
        For a median or minimum: the lowest and highest possible answer, chosen without looking
        at the values, and the distance between answers. Values move to the nearest answer.
    threshold
        By default the smallest budget for ``minimum``, and else the mean budget. The guarantee
        then covers replacing a value only. Fix it beforehand to cover adding or removing too.
    participants, unit
        Whose each record is. With ``unit="participant"``, all of a person's records together
        spend no more than their smallest budget.
    allow_missing
        Lets values be NaN. They add 0 to a count, and are left out of a median or minimum.
        Whether a record has a value is then protected like the value itself.

    Returns
    -------
    Answer
        The noisy ``value``, and its ``guarantee``.

    Examples
    --------
    >>> answer = private_query("median", [3, 9, 4], [100, 200, 200], bounds=(0, 24))
    >>> answer.value, answer.guarantee.largest_epsilon
    (4.0, 200.0)
    """
    options = mechanism, bounds, step, threshold, participants, unit, allow_missing
    return checked_query(query, values, budgets, *options)()


def checked_query(
    query: str,
    values: ArrayLike,
    budgets: ArrayLike,
    mechanism: str,
    bounds: tuple[float, float] | None,
    step: float,
    threshold: float | None,
    participants: ArrayLike | None,
    unit: Unit,
    allow_missing: bool = False,
) -> Callable[[], Answer]:
    """`private_query` up to its noise, for an evaluation. Each call spends the budgets anew."""
    one_of(QUERIES, query, "query")
    chosen = look_up(MECHANISMS, mechanism, "mechanism")
    values = finite(values, "values", allow_missing=allow_missing)
    protected = Protected.of(len(values), budgets, participants, unit)
    if query == "count":
        values = np.nan_to_num(values)
        exponential.check_zeros_and_ones(values)
        candidates = np.arange(len(values) + 1.0)
    else:
        candidates = candidate_grid(bounds, step)
        values = np.where(np.isnan(values), np.nan, nearest(values, candidates))
    t = record_threshold(protected, threshold, smallest=mechanism == "minimum")
    shares = protected.shares
    given = QueryInput(query, values, shares, candidates, t, allow_missing)
    neighbours = REPLACE if threshold is None else chosen.neighbours
    guarantee = protected.pure_guarantee(chosen.spent(shares, t), neighbours)
    return lambda: Answer(float(chosen.answer(given, current_noise())), guarantee)


def record_threshold(
    protected: Protected, threshold: float | None, smallest: bool = False
) -> float:
    """The budget at which single records are used, given the one for whole units.

    With `smallest`, every record is to be used.
    """
    budgets = protected.unit_budgets
    if threshold is None:
        if not len(budgets):
            raise InputError("There are no records to take a threshold from.")
        # Rounding can lift the mean of equal budgets above all of them.
        threshold = budgets.min() if smallest else min(budgets.mean(), budgets.max())
    threshold = float(positive(threshold, "threshold"))
    if smallest and (budgets < threshold).any():
        raise InputError("Minimum uses every record, so no budget may be below the threshold.")
    return threshold / protected.records_per_unit


def candidate_grid(bounds: tuple[float, float] | None, step: float) -> np.ndarray:
    """The possible answers: from the lower bound in steps, and the upper bound itself."""
    low, high = public_bounds(bounds)
    n_steps = (high - low) / float(positive(step, "step"))
    if n_steps >= MAX_CANDIDATES:
        raise InputError(
            f"From {low:g} to {high:g} in steps of {step:g} there are more than "
            f"{MAX_CANDIDATES:,} possible answers. Choose a larger step."
        )
    # Rounding gives 0.3 rather than 0.30000000000000004.
    decimals = 6 - int(np.floor(np.log10(step)))
    grid = np.round(low + step * np.arange(max(1, np.ceil(n_steps - 1e-6))), max(0, decimals))
    return np.append(grid, high)


def nearest(values: np.ndarray, candidates: np.ndarray) -> np.ndarray:
    """Move each value to the nearest of the rising candidates."""
    return candidates[np.searchsorted((candidates[1:] + candidates[:-1]) / 2, values)]
