"""One private answer from a column of values, each with its own budget."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from analysis.privacy import exponential
from analysis.privacy.guarantee import EITHER, REPLACE, Guarantee, Protected
from analysis.privacy.inputs import finite, look_up, positive
from analysis.privacy.noise import Noise, noise_from
from analysis.privacy.sampling import keep_probabilities
from analysis.privacy.settings import Unit
from analysis.privacy.statistics import QUERIES
from stimuli_tools.common.errors import InputError

MAX_CANDIDATES = 1_000_001


@dataclass(frozen=True)
class Answer:
    """A private statistic, and its terms."""

    value: float
    guarantee: Guarantee


class QueryInput(NamedTuple):
    """What a mechanism is given."""

    query: str
    values: np.ndarray
    budgets: np.ndarray
    candidates: np.ndarray
    threshold: float


class Mechanism(NamedTuple):
    """A way to honour personal budgets."""

    answer: Callable[[QueryInput, Noise], float]
    spent: Callable[[np.ndarray, float], np.ndarray]
    """What each record spends, given its budget and the threshold."""
    neighbours: str = EITHER


def _on_kept(given: QueryInput, kept: np.ndarray, noise: Noise) -> float:
    uniform = QUERIES[given.query].uniform
    return uniform(given.values[kept], given.threshold, given.candidates, noise)


def _minimum(given: QueryInput, noise: Noise) -> float:
    if (given.budgets < given.threshold).any():
        raise InputError("Minimum uses every record, so no budget may be below the threshold.")
    return _threshold(given, noise)


def _threshold(given: QueryInput, noise: Noise) -> float:
    return _on_kept(given, given.budgets >= given.threshold, noise)


def _sample(given: QueryInput, noise: Noise) -> float:
    kept = noise.keep(keep_probabilities(given.budgets, given.threshold))
    return _on_kept(given, kept, noise)


def _exponential(given: QueryInput, noise: Noise) -> float:
    query, values, budgets, candidates, _ = given
    return candidates[noise.choose(exponential.log_weights(query, values, budgets, candidates))]


MECHANISMS = {
    "minimum": Mechanism(_minimum, np.minimum),
    "threshold": Mechanism(_threshold, lambda budgets, t: np.where(budgets >= t, t, 0.0)),
    "sample": Mechanism(_sample, np.minimum),
    "exponential": Mechanism(_exponential, lambda budgets, _: budgets, REPLACE),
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
    rng: np.random.Generator | Noise | None = None,
) -> Answer:
    """Answer a query so that each record loses at most its own budget, with δ = 0.

    Parameters
    ----------
    query
        ``count`` (of the ones among zeros and ones), ``median`` (the upper one) or ``min``.
    values, budgets
        One for each record; none may be missing. One number serves as everyone's budget.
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
    rng
        None draws secure noise. Give a generator for simulations only.
    """
    look_up(QUERIES, query, "query")
    chosen = look_up(MECHANISMS, mechanism, "mechanism")
    values = finite(values, "values")
    protected = Protected.of(len(values), budgets, participants, unit)
    if query == "count":
        exponential.check_zeros_and_ones(values)
        candidates = np.arange(len(values) + 1.0)
    else:
        candidates = candidate_grid(bounds, step)
        values = nearest(values, candidates)
    t = record_threshold(protected, threshold, smallest=mechanism == "minimum")
    shares = protected.shares
    value = chosen.answer(QueryInput(query, values, shares, candidates, t), noise_from(rng))
    neighbours = REPLACE if threshold is None else chosen.neighbours
    return Answer(float(value), protected.pure_guarantee(chosen.spent(shares, t), neighbours))


def record_threshold(
    protected: Protected, threshold: float | None, smallest: bool = False
) -> float:
    """The budget at which single records are used, given the one for whole units."""
    if threshold is None:
        budgets = protected.unit_budgets
        if not len(budgets):
            raise InputError("There are no records to take a threshold from.")
        # Rounding can lift the mean of equal budgets above all of them.
        threshold = budgets.min() if smallest else min(budgets.mean(), budgets.max())
    return float(positive(threshold, "threshold")) / protected.records_per_unit


def candidate_grid(bounds: tuple[float, float] | None, step: float) -> np.ndarray:
    """The possible answers: from the lower bound in steps, and the upper bound itself."""
    if bounds is None or np.shape(bounds) != (2,):
        raise InputError(
            "A median or minimum needs public bounds: the lowest and the highest possible answer, "
            "chosen without looking at the data."
        )
    low, high = finite(bounds, "bounds").tolist()
    if low >= high:
        raise InputError(f"The bounds are {low:g} and {high:g}. Give the lower one first.")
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
