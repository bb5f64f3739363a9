"""Publishing one statistic for real: secure noise, and the ledger before the result.

Nothing but the value may depend on what the rows hold. The charges, the terms and the notes rest
on the request, the settings, whose each row is, and budgets that were declared public.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.privacy import averages
from analysis.privacy.averages import AVERAGE_MECHANISMS
from analysis.privacy.budgets import public_threshold
from analysis.privacy.guarantee import REPLACE, Guarantee, Protected
from analysis.privacy.inputs import one_of, positive, public_bounds
from analysis.privacy.ledger import Ledger, account_of
from analysis.privacy.queries import MECHANISMS, candidate_grid, private_query
from analysis.privacy.settings import PrivacySettings, Unit
from analysis.privacy.statistics import QUERIES
from stimuli_tools.common.errors import InputError

AVERAGES = ("mean", "heatmap")
_USE_A_THRESHOLD = ("threshold", "sample")


@dataclass(frozen=True)
class Request:
    """What is to be published."""

    query: str
    mechanism: str
    column: str = ""
    equals: tuple[str, ...] = ()
    """For a count, the values that count. Without any, the column holds true and false."""
    bounds: tuple[float, float] | None = None
    step: float = 1.0
    threshold: float | None = None
    stimulus: str | None = None
    grid: tuple[int, int] | None = None

    def __post_init__(self) -> None:
        one_of([*QUERIES, *AVERAGES], self.query, "query")
        known = AVERAGE_MECHANISMS if self.query in AVERAGES else MECHANISMS
        one_of(known, self.mechanism, f"mechanism for a {self.query} called")
        if self.threshold is not None and self.mechanism not in _USE_A_THRESHOLD:
            raise InputError(
                "--threshold is for the mechanisms threshold and sample. Leave it out."
            )
        if self.equals and self.query != "count":
            raise InputError("--equals says what to count. Leave it out, or use --query count.")
        if self.query == "heatmap":
            if self.column or self.bounds:
                raise InputError("A heat map is of fixations. Leave out --column and --bounds.")
            averages.checked_size(self.grid or (1, 1))
        elif self.grid:
            raise InputError("--grid is for --query heatmap. Leave it out.")
        elif self.query == "count":
            if self.bounds:
                raise InputError("A count takes no --bounds: each row adds 0 or 1. Leave them out.")
        elif self.bounds is None:
            raise InputError(
                f"A {self.query} needs public bounds. Give --bounds LOW HIGH, the lowest and the "
                "highest possible answer, chosen without looking at the data."
            )
        elif self.query == "mean":
            public_bounds(self.bounds)
        else:
            candidate_grid(self.bounds, self.step)

    def unit(self, settings: PrivacySettings) -> Unit:
        return "participant" if self.query in AVERAGES else settings.unit

    def __str__(self) -> str:
        on = f" on {self.stimulus}" if self.stimulus else ""
        if self.query == "heatmap":
            return f"heat map of fixations{on or ' on the screen'}"
        if self.bounds:
            low, high = self.bounds
            return f"{self.query} of {self.column}{on}, within {low:g} to {high:g}"
        return f"count of rows{on} where {self.column} is {' or '.join(self.equals) or 'true'}"


@dataclass(frozen=True)
class Budgets:
    """Each row's ε, and what may be known of it."""

    of_rows: np.ndarray
    possible: np.ndarray | None
    """If the budgets are themselves private, the public list of those that a row could have."""
    caveats: tuple[str, ...] = ()
    predict: Callable[[float], np.ndarray] | None = None
    """Gives the budgets in place of `of_rows`, for the ε that it may spend on each row."""
    predictor_epsilon: float = 0.0
    """What each unit spends on that."""


class Fixations(NamedTuple):
    """What a heat map is made of."""

    table: pd.DataFrame
    """``row`` of the release, ``x`` and ``y`` from 0 to 1, and ``duration_ms``."""
    rect_px: tuple[float, float, float, float]
    """Left, top, width and height of what the map covers on the screen."""


@dataclass(frozen=True)
class Rows:
    """The records of a release."""

    values: np.ndarray | Fixations
    """NaN where a row has none."""
    participants: pd.Series
    budgets: Budgets
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Release:
    """All that may be published."""

    request: Request
    value: float | np.ndarray | None
    """A number, or a heat map's rows by columns. None after a dry run."""
    guarantee: Guarantee
    cap: float
    highest_total: float
    """The most that any participant has spent, this release included."""
    notes: tuple[str, ...]


def release(
    request: Request,
    rows: Rows,
    settings: PrivacySettings,
    ledger: Ledger,
    *,
    dry_run: bool = False,
) -> Release:
    """Compute the statistic, and charge the ledger. If that fails, nothing is returned."""
    budgets, unit = rows.budgets, request.unit(settings)
    # Two spellings of one ID are one person. The order of the rows stays out of the ledger.
    owners, accounts = pd.factorize(rows.participants.map(account_of), sort=True)
    protected = Protected.of(len(owners), budgets.of_rows, owners, unit)
    public = protected.unit_budgets if budgets.possible is None else budgets.possible
    threshold = _threshold(request, public, budgets.predictor_epsilon, settings)
    # A charge that followed private budgets would put them into the ledger and into refusals.
    most = protected.unit_budgets
    if budgets.possible is not None:
        most = np.full(len(most), public.max())
    charged = Protected(most, owners if unit == "trial" else np.arange(len(accounts)), unit)
    spent = averages.spending(request.mechanism, most, threshold) + budgets.predictor_epsilon
    charges = dict(zip(accounts, np.bincount(charged.owners, spent).tolist(), strict=True))
    # The totals that are stated rest on the numbers of rows, so those are not hidden.
    guarantee = charged.pure_guarantee(spent, REPLACE)
    cap, highest = ledger.preview(charges, settings.cap)
    if isinstance(rows.values, Fixations) and request.grid is None:
        # A participant's smallest budget is nearly always the smallest there is.
        total = public.sum() if budgets.possible is None else public.min() * len(accounts)
        _, _, width_px, height_px = rows.values.rect_px
        request = replace(request, grid=averages.suitable_size(total, width_px / height_px))
    value = None
    if not dry_run:
        if budgets.predict:
            predicted = budgets.predict(budgets.predictor_epsilon / protected.records_per_unit)
            protected = replace(protected, budgets=predicted)
        value = _compute(request, rows.values, protected, threshold)
        about = {"statistic": str(request), "mechanism": request.mechanism}
        # One trial's rating can set the budget of its whole unit.
        of_trial = guarantee.largest_epsilon
        cap, highest = ledger.spend(charges, settings.cap, trial_epsilon=of_trial, **about)
    notes = (*budgets.caveats, *rows.notes, *_cautions(request, public))
    return Release(request, value, guarantee, cap, highest, notes)


def _compute(
    request: Request, values: np.ndarray | Fixations, protected: Protected, threshold: float
) -> float | np.ndarray:
    mechanism, budgets, owners = request.mechanism, protected.budgets, protected.owners
    if isinstance(values, Fixations):
        # An empty position for each row brings in the budgets of rows without any fixation.
        points = pd.concat([values.table, pd.DataFrame({"row": range(len(owners))})])
        at = points["row"].to_numpy(int)
        return averages.private_heatmap(
            points["x"],
            points["y"],
            budgets[at],
            participants=owners[at],
            size=request.grid or (1, 1),
            weights=points["duration_ms"],
            mechanism=mechanism,
            threshold=threshold,
        ).density
    if request.bounds and request.query == "mean":
        return averages.private_mean(
            values,
            budgets,
            bounds=request.bounds,
            participants=owners,
            mechanism=mechanism,
            threshold=threshold,
        ).value
    return private_query(
        request.query,
        values,
        budgets,
        mechanism=mechanism,
        bounds=request.bounds,
        step=request.step,
        threshold=threshold,
        participants=owners,
        unit=protected.unit,
        allow_missing=True,
    ).value


def _threshold(
    request: Request, public: np.ndarray, predictor_epsilon: float, settings: PrivacySettings
) -> float:
    if request.mechanism == "minimum":
        return float(public.min())
    if request.threshold is None:
        return public_threshold(public, settings)
    if request.threshold > (largest := public.max() + predictor_epsilon):
        raise InputError(
            f"--threshold is {request.threshold:g}, above the largest budget, {largest:g}. "
            "Lower it."
        )
    return min(float(positive(request.threshold, "value of --threshold")), public.max())


def _cautions(request: Request, public_budgets: np.ndarray) -> list[str]:
    cautions = [
        "Which rows there are, and whose, counts as public, as does that the input was not "
        "refused. What a row holds is protected, and so is whether it holds anything. What a "
        "participant's rows share, such as an age, is protected only at their total."
    ]
    if request.mechanism in _USE_A_THRESHOLD:
        effect = "so a count comes out too low" if request.query == "count" else "which can bias it"
        cautions.append(f"The mechanism leaves out rows whose budget is small, {effect}.")
    if request.mechanism == averages.LAPLACE and np.ptp(public_budgets):
        cautions.append("A participant weighs as much as their smallest budget, which can bias it.")
    if request.query == "min":
        cautions.append("A private minimum is often any value below the true one.")
    return cautions
