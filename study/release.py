"""Publishing one statistic for real: secure noise, and the ledger before the result."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from analysis.privacy.budgets import public_threshold
from analysis.privacy.guarantee import REPLACE, Guarantee, Protected
from analysis.privacy.inputs import look_up
from analysis.privacy.ledger import Ledger, account_of
from analysis.privacy.queries import MECHANISMS, candidate_grid, private_query, record_threshold
from analysis.privacy.settings import PrivacySettings
from analysis.privacy.statistics import QUERIES
from stimuli_tools.common.errors import InputError

_USE_A_THRESHOLD = ("threshold", "sample")


@dataclass(frozen=True)
class Request:
    """What is to be published."""

    query: str
    column: str
    equals: tuple[str, ...] = ()
    """For a count, the values that count. Without any, the column holds true and false."""
    bounds: tuple[float, float] | None = None
    step: float = 1.0
    mechanism: str = "exponential"
    threshold: float | None = None

    def __post_init__(self) -> None:
        look_up(QUERIES, self.query, "query")
        look_up(MECHANISMS, self.mechanism, "mechanism")
        if self.threshold is not None and self.mechanism not in _USE_A_THRESHOLD:
            raise InputError(
                "--threshold is for the mechanisms threshold and sample. Leave it out."
            )
        if self.query == "count":
            if self.bounds:
                raise InputError("A count takes no --bounds: each row adds 0 or 1. Leave them out.")
        elif self.equals:
            raise InputError("--equals says what to count. Leave it out, or use --query count.")
        elif self.bounds is None:
            raise InputError(
                f"A {self.query} needs public bounds. Give --bounds LOW HIGH, the lowest and the "
                "highest possible answer, chosen without looking at the data."
            )
        else:
            candidate_grid(self.bounds, self.step)

    def __str__(self) -> str:
        if self.bounds:
            low, high = self.bounds
            return f"{self.query} of {self.column}, within {low:g} to {high:g}"
        return f"count of rows where {self.column} is {' or '.join(self.equals) or 'true'}"


@dataclass(frozen=True)
class Budgets:
    """Each row's ε, and what may be known of it."""

    of_rows: np.ndarray
    possible: np.ndarray | None
    """If the budgets are themselves private, the public list of those that a row could have."""
    caveats: tuple[str, ...] = ()


@dataclass(frozen=True)
class Rows:
    """The records of a release."""

    values: np.ndarray
    """NaN where a row has none."""
    participants: pd.Series
    budgets: Budgets
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Release:
    """All that may be published. Nothing in it depends on a private budget, except the value."""

    request: Request
    value: float | None
    """None after a dry run."""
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
    present = ~np.isnan(rows.values)
    if not present.any():
        raise InputError(f"The column '{request.column}' has no values. Choose another.")
    owners, names = pd.factorize(rows.participants[present])
    # Two spellings of one ID are one person.
    merged, accounts = pd.factorize(names.map(account_of))
    protected = Protected.of(
        len(owners), rows.budgets.of_rows[present], merged[owners], settings.unit
    )
    threshold = _threshold(request, rows.budgets, protected, settings)
    # A charge that followed private budgets would put them into the ledger and into refusals.
    possible = rows.budgets.possible
    charged = (
        protected
        if possible is None
        else replace(protected, budgets=np.full(len(owners), possible.max()))
    )
    mechanism = MECHANISMS[request.mechanism]
    spent = mechanism.spent(charged.shares, record_threshold(charged, threshold))
    charges = dict(zip(accounts, np.bincount(charged.owners, spent).tolist(), strict=True))
    value = None
    cap, highest = ledger.preview(charges, settings.cap)
    if not dry_run:
        value = private_query(
            request.query,
            rows.values[present],
            protected.budgets,
            mechanism=request.mechanism,
            bounds=request.bounds,
            step=request.step,
            threshold=threshold,
            participants=protected.owners,
            unit=settings.unit,
        ).value
        about = {"statistic": str(request), "mechanism": request.mechanism}
        cap, highest = ledger.spend(charges, settings.cap, trial_epsilon=spent.max(), **about)
    # The totals that are stated rest on the numbers of rows, so those are not hidden.
    guarantee = charged.pure_guarantee(spent, REPLACE)
    notes = (*rows.budgets.caveats, *rows.notes, *_cautions(request))
    return Release(request, value, guarantee, cap, highest, notes)


def _threshold(
    request: Request, budgets: Budgets, protected: Protected, settings: PrivacySettings
) -> float:
    public = protected.unit_budgets if budgets.possible is None else budgets.possible
    if request.mechanism == "minimum":
        return float(public.min())
    if request.threshold is None:
        return public_threshold(public, settings)
    if request.threshold > public.max():
        raise InputError(
            f"--threshold is {request.threshold:g}, above the largest budget, {public.max():g}. "
            "Lower it."
        )
    return request.threshold


def _cautions(request: Request) -> list[str]:
    cautions = ["Which rows there are, and which of them have a value, counts as public."]
    if request.mechanism in _USE_A_THRESHOLD:
        effect = "so a count comes out too low" if request.query == "count" else "which can bias it"
        cautions.append(f"The mechanism leaves out rows whose budget is small, {effect}.")
    if request.query == "min":
        cautions.append("A private minimum is often any value below the true one.")
    return cautions
