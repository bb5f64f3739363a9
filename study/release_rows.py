"""The rows of a release, from a study's trials or from any table of the user's."""

import re
import warnings
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd

from analysis.privacy.budgets import SOURCE_IN_WORDS, caveats, mapping_table
from analysis.privacy.settings import BudgetSource, PrivacySettings
from stimuli_tools.common.errors import GazelabWarning, InputError
from stimuli_tools.common.settings import suggest
from stimuli_tools.common.table_rows import name_key
from stimuli_tools.common.user_table import UserTable, read_table
from study.release import Budgets, Request, Rows

if TYPE_CHECKING:
    from analysis.sections.context import Context

SIMULATED_NOTE = "SIMULATED DATA: this result is not about real people."
_DECIMAL = re.compile(r"(-?\d+)[.,](\d+)")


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
        budgets = _mapped(levels, "ratings", settings, columns.n_levels)
    elif columns.epsilon is not None:
        budgets = _stated_epsilons(table, table.require(columns.epsilon))
    else:
        budgets = _common(epsilon, len(table.text))
    return Rows(_values_of_table(table, request), table.text[owner], budgets)


def rows_of_trials(
    context: "Context", request: Request, task: str | None, epsilon: float | None
) -> Rows:
    """Take the included main trials of one task or of all, with their features."""
    from analysis.features.exclusion import is_main
    from analysis.sections.privacy.levels import Levels

    trials, settings, info = context.all_trials, context.settings.privacy, context.dataset.info
    trials = trials[is_main(trials) & ~trials["excluded"]]
    if trials.empty:
        raise InputError(f"{context.dataset.folder}: it has no included main trials.")
    if task is not None:
        trials = trials[trials["task"] == _named(task, trials["task"].unique(), "--task", "task")]
    filled = [str(name) for name in trials if trials[name].notna().any()]
    values = _values_of_trials(
        trials[_named(request.column, filled, "--column", "column")], request
    )
    if epsilon is not None:
        budgets = _common(epsilon, len(trials))
    elif trials["rating"].isna().all():
        raise InputError("These trials have no ratings to take budgets from. Give --epsilon.")
    else:
        levels = Levels(context, trials).of(settings.budgets_from)
        budgets = _mapped(levels, settings.budgets_from, settings, info.scale.levels)
    notes = [f"The rows are the included main trials of: {', '.join(trials['task'].unique())}."]
    return Rows(
        values, trials["participant"], budgets, (*notes, *[SIMULATED_NOTE] * info.simulated)
    )


def _named(name: str, known: list[str], option: str, kind: str) -> str:
    found = (
        [name] if name in known else [each for each in known if name_key(each) == name_key(name)]
    )
    if len(found) != 1:
        raise InputError(f"{option}: the trials have no {kind} '{name}'. {suggest(name, known)}")
    return found[0]


def _mapped(
    levels: np.ndarray, source: BudgetSource, settings: PrivacySettings, n_levels: int
) -> Budgets:
    table = mapping_table(settings.mapping, settings, n_levels)
    how = (
        f"Each row's budget lies from {table[0]:g} to {table[-1]:g}, by the {settings.mapping} "
        f"mapping of {SOURCE_IN_WORDS[source]}. The totals assume the largest for every row."
    )
    return Budgets(table[levels - 1], table, (how, *caveats(source, table[-1])))


def _common(epsilon: float | None, n_rows: int) -> Budgets:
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
        return _matches(table.text[column], request)
    return table.flags(column).fillna(False).to_numpy(float)


def _values_of_trials(values: pd.Series, request: Request) -> np.ndarray:
    if request.equals:
        return _matches(values, request)
    if request.query == "count":
        if not values.dropna().isin([0, 1]).all():
            raise InputError(
                f"--column: '{request.column}' is not true or false. "
                "Say what to count with --equals."
            )
        return np.nan_to_num(values.to_numpy(float, na_value=np.nan))
    if not pd.api.types.is_numeric_dtype(values):
        raise InputError(
            f"--column: '{request.column}' holds no numbers, so it has no {request.query}."
        )
    return values.to_numpy(float, na_value=np.nan)


def _matches(values: pd.Series, request: Request) -> np.ndarray:
    """Which rows equal one of the values asked for, whatever the letter case or decimal mark."""
    keys = {value: _comparable(value) for value in values.dropna().unique()}
    for wanted in request.equals:
        if _comparable(wanted) not in keys.values():
            message = f"No row has '{wanted}' in '{request.column}'. (Do not publish this warning.)"
            warnings.warn(message, GazelabWarning, stacklevel=1)
    wanted_keys = {*map(_comparable, request.equals)}
    return values.isin([value for value, key in keys.items() if key in wanted_keys]).to_numpy(float)


def _comparable(value: object) -> str:
    text = " ".join(str(value).casefold().split())
    if number := _DECIMAL.fullmatch(text):
        return f"{number[1]}.{number[2].rstrip('0')}".removesuffix(".")
    return text
