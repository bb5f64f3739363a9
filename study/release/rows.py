"""The rows of a release from any table of the user's, and their budgets."""

import re
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.dataset.schema import EVENT_TABLES
from analysis.dataset.store import dataset_identity
from analysis.features.table import FEATURES
from analysis.privacy.budgets import SOURCE_IN_WORDS, mapping_table
from analysis.privacy.guarantee import rounded_up
from analysis.privacy.settings import BudgetSource, PrivacySettings, Unit
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.notes import warn
from stimuli_tools.common.settings import suggest
from stimuli_tools.common.user_table import UserTable, read_table
from study.release.statistic import Budgets, Request, Rows

_DECIMAL = re.compile(r"(-?\d+)[.,](\d+)")
# Features that know of more than one trial's gaze, but of nobody else, and the unit that they need.
_RESTS_ON: dict[str, Unit] = {
    "target_dwell_share": "trial",
    "target_first_fixation_ms": "trial",
    "private_dwell_share": "trial",
    "private_first_fixation_ms": "trial",
    "pupil_change_adjusted_percent": "participant",
}


class TableColumns(NamedTuple):
    """Where a user's table keeps its participants and budgets."""

    participant: str
    rating: str | None
    epsilon: str | None
    n_levels: int


def rows_of_table(
    path: Path,
    request: Request,
    columns: TableColumns,
    settings: PrivacySettings,
    epsilon: float | None,
) -> Rows:
    """Read a table with one row a record. `epsilon` is a budget for all rows alike."""
    if sum(source is not None for source in (columns.rating, columns.epsilon, epsilon)) != 1:
        raise InputError(
            f"{path}: say where its budgets come from, with exactly one of --rating-column, "
            "--epsilon-column and --epsilon."
        )
    if request.query == "heatmap":
        raise InputError(f"{path}: a heat map needs a dataset. Make one with `gazelab import`.")
    if path.stem in EVENT_TABLES.values() and request.query != "mean":
        _refuse_events(path)
    named = [name for name in (request.column, columns.rating, columns.epsilon) if name]
    table = read_table(path, expect=named, text_columns=[columns.participant])
    if (owner := table.find(columns.participant)) is None:
        raise InputError(
            f"{path}: it has no column '{columns.participant}', and the ledger needs to know whose "
            f"each row is. Name it with --participant-column. "
            f"{suggest(columns.participant, table.columns)}"
        )
    if (nameless := table.text[owner].isna()).any():
        raise table.fault(owner, nameless, "names nobody. Fill it in, or remove the row.")
    if columns.rating is not None:
        levels = _levels(table, table.require(columns.rating), columns.n_levels)
        budgets = mapped_budgets(levels, settings, columns.n_levels)
    elif columns.epsilon is not None:
        budgets = _stated_epsilons(table, table.require(columns.epsilon))
    else:
        budgets = common_budgets(epsilon, len(table.text))
    refuse_pooled(table.require(request.column), request.unit(settings))
    if np.isnan(values := _values_of_table(table, request)).all():
        raise InputError(f"{path}: the column '{request.column}' has no values. Choose another.")
    return Rows(values, table.text[owner], budgets, ("Each row of the table counts as a trial.",))


def _refuse_events(path: Path) -> None:
    if dataset_identity(path.parent):
        raise InputError(
            f"{path}: the number of its rows is itself a measure of gaze, which the ledger and "
            f"the noise would show. Use --query mean, or release from {path.parent}."
        )


def refuse_pooled(column: str, unit: Unit) -> None:
    """Refuse a feature by which the gaze of one unit moves the rows of others."""
    if column not in FEATURES or FEATURES[column].gaze_only:
        return
    if column not in _RESTS_ON:
        raise InputError(
            f"--column: '{column}' may draw on other people. Then one person's gaze moves many "
            "rows, and no guarantee would hold. Choose a measure of one trial."
        )
    if unit not in (_RESTS_ON[column], "participant"):
        raise InputError(
            f"--column: '{column}' draws on all of a participant's trials, so one trial's gaze "
            "moves many rows. Add --unit participant."
        )


def mapped_budgets(levels: np.ndarray, settings: PrivacySettings, n_levels: int) -> Budgets:
    table = mapping_table(settings.mapping, settings, n_levels)
    return Budgets(table[levels - 1], table, budget_caveats(table, "ratings", settings, table[-1]))


def budget_caveats(
    table: np.ndarray, source: BudgetSource, settings: PrivacySettings, largest: float
) -> tuple[str, ...]:
    return (
        f"Each row's budget lies from {table[0]:g} to {table[-1]:g}, by the {settings.mapping} "
        f"mapping of {SOURCE_IN_WORDS[source]}. The totals assume the largest for every row.",
        "A row's own budget covers a change that leaves its "
        f"{'rating as it is' if source == 'ratings' else 'rating and gaze as they are'}. An item's "
        f"sensitivity itself is protected only at the largest ε, {rounded_up(largest)}.",
    )


def common_budgets(epsilon: float | None, n_rows: int) -> Budgets:
    return Budgets(np.full(n_rows, epsilon, dtype=float), None)


def _stated_epsilons(table: UserTable, column: str) -> Budgets:
    budgets = table.numbers(column)
    if (unusable := ~(np.isfinite(budgets) & (budgets > 0))).any():
        raise table.fault(column, unusable, "is no budget. Write a number above 0.")
    caveat = (
        f"The budgets in '{column}' count as public. If they come from ratings or gaze, use "
        "--rating-column: an item's sensitivity itself is protected only at the largest ε."
    )
    return Budgets(budgets.to_numpy(), None, (caveat,))


def _levels(table: UserTable, column: str, n_levels: int) -> np.ndarray:
    levels = table.numbers(column).fillna(1)
    if (off_scale := ~levels.isin(range(1, n_levels + 1))).any():
        cause = f"is no rating from 1 to {n_levels}. Correct it, or give the scale's --levels."
        raise table.fault(column, off_scale, cause)
    return levels.to_numpy(int)


def _values_of_table(table: UserTable, request: Request) -> np.ndarray:
    column = table.require(request.column)
    if request.query != "count":
        return table.numbers(column).to_numpy()
    if request.equals:
        return matches(table.text[column], request)
    return table.flags(column).fillna(False).to_numpy(float)


def matches(values: pd.Series, request: Request) -> np.ndarray:
    """Which rows equal one of the values asked for, whatever the letter case or decimal mark."""
    keys = {value: _comparable(value) for value in values.dropna().unique()}
    for wanted in request.equals:
        if _comparable(wanted) not in keys.values():
            message = f"No row has '{wanted}' in '{request.column}'. (Do not publish this warning.)"
            warn(message)
    wanted_keys = {*map(_comparable, request.equals)}
    return values.isin([value for value, key in keys.items() if key in wanted_keys]).to_numpy(float)


def _comparable(value: object) -> str:
    text = " ".join(str(value).casefold().split())
    if number := _DECIMAL.fullmatch(text):
        return f"{number[1]}.{number[2].rstrip('0')}".removesuffix(".")
    return text
