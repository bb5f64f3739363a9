"""The rows of a release, from a study's trials or from any table of the user's."""

import re
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.dataset.schema import TRIAL_KEY
from analysis.features.exclusion import is_main
from analysis.features.table import FEATURES
from analysis.privacy.budgets import SOURCE_IN_WORDS, mapping_table
from analysis.privacy.guarantee import rounded_up
from analysis.privacy.level_predictor import FEATURE, SHARE_OF_LARGEST, private_levels
from analysis.privacy.noise import noise_from
from analysis.privacy.settings import BudgetSource, PrivacySettings
from analysis.sections.context import Context
from analysis.sections.privacy.levels import Levels
from stimuli_tools.common.errors import GazelabWarning, InputError
from stimuli_tools.common.settings import suggest
from stimuli_tools.common.table_rows import name_key
from stimuli_tools.common.user_table import UserTable, read_table
from study.release import Budgets, Fixations, Request, Rows

SIMULATED_NOTE = "SIMULATED DATA: this result is not about real people."
# These know of the images, but of nobody else.
_OF_ONE_PERSON = (
    "pupil_change_adjusted_percent",
    "target_dwell_share",
    "target_first_fixation_ms",
    "private_dwell_share",
    "private_first_fixation_ms",
)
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
    if request.query == "heatmap":
        raise InputError(f"{path}: a heat map needs a dataset. Make one with `gazelab import`.")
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
        budgets = _mapped(levels, settings, columns.n_levels)
    elif columns.epsilon is not None:
        budgets = _stated_epsilons(table, table.require(columns.epsilon))
    else:
        budgets = _common(epsilon, len(table.text))
    if np.isnan(values := _values_of_table(table, request)).all():
        raise InputError(f"{path}: the column '{request.column}' has no values. Choose another.")
    return Rows(values, table.text[owner], budgets)


def rows_of_trials(
    context: Context, request: Request, task: str | None, epsilon: float | None
) -> Rows:
    """Take the main trials of one task or of all. An excluded one is a row without a value.

    Leaving it out would put the exclusions, which rest on gaze and answers, into the charges.
    """
    trials, info = context.all_trials, context.dataset.info
    trials = trials[is_main(trials)]
    for column, name in (("task", task), ("stimulus", request.stimulus)):
        if name is not None:
            known = list(trials[column].dropna().unique())
            trials = trials[trials[column] == _named(name, known, f"--{column}", column)]
    if trials["excluded"].all():
        raise InputError(f"{context.dataset.folder}: it has no included main trials of this kind.")
    values: np.ndarray | Fixations
    if request.query == "heatmap":
        values = _fixations(context, trials, of_stimulus=request.stimulus is not None)
    else:
        filled = [str(name) for name in trials if trials[name].notna().any()]
        column = _named(request.column, filled, "--column", "column")
        _refuse_pooled(column)
        values = np.where(trials["excluded"], np.nan, _values_of_trials(trials[column], request))
    if epsilon is not None:
        budgets = _common(epsilon, len(trials))
    elif trials["rating"].isna().all() or not context.rates_privacy:
        raise InputError(
            "These trials have no ratings of privacy to take budgets from. Give --epsilon."
        )
    else:
        settings, levels = context.settings.privacy, Levels(context, trials).of("ratings")
        budgets = _mapped(levels, settings, info.scale.levels)
        if settings.budgets_from != "ratings" and request.mechanism != "minimum":
            budgets = _predicted(trials, settings, info.scale.levels)
    tasks = ", ".join(sorted(trials["task"].unique()))
    notes = [f"The rows are the main trials of: {tasks}. An excluded one holds nothing."]
    return Rows(
        values, trials["participant"], budgets, (*notes, *[SIMULATED_NOTE] * info.simulated)
    )


def _refuse_pooled(column: str) -> None:
    if column in FEATURES and not (FEATURES[column].gaze_only or column in _OF_ONE_PERSON):
        raise InputError(
            f"--column: '{column}' may draw on other people. Then one person's gaze moves many "
            "rows, and no guarantee would hold. Choose a measure of one trial."
        )


def _fixations(context: Context, trials: pd.DataFrame, of_stimulus: bool) -> Fixations:
    """The included trials' fixations, within the stimulus's images or else on the screen."""
    dataset = context.dataset
    placed = dataset.placements[dataset.placements["stimulus"] == trials["stimulus"].iloc[0]]
    placed = placed.dropna(subset=["x_px", "y_px", "width_px", "height_px"])
    if of_stimulus and len(placed):
        left, top = placed["x_px"].min(), placed["y_px"].min()
        width = (placed["x_px"] + placed["width_px"]).max() - left
        height = (placed["y_px"] + placed["height_px"]).max() - top
    elif dataset.info.resolution_px:
        left, top, (width, height) = 0, 0, dataset.info.resolution_px
    else:
        raise InputError(
            f"{dataset.folder}: the screen's size is unknown, and a map's edges may not come from "
            "the gaze. Import the data again with --rig."
        )
    numbered = trials[TRIAL_KEY].assign(row=np.arange(len(trials)))[~trials["excluded"]]
    found = context.fixations.merge(numbered, on=TRIAL_KEY)
    found = found.assign(x=(found["x_px"] - left) / width, y=(found["y_px"] - top) / height)
    return Fixations(found[["row", "x", "y", "duration_ms"]], (left, top, width, height))


def _named(name: str, known: list[str], option: str, kind: str) -> str:
    found = (
        [name] if name in known else [each for each in known if name_key(each) == name_key(name)]
    )
    if len(found) != 1:
        raise InputError(f"{option}: the trials have no {kind} '{name}'. {suggest(name, known)}")
    return found[0]


def _mapped(levels: np.ndarray, settings: PrivacySettings, n_levels: int) -> Budgets:
    table = mapping_table(settings.mapping, settings, n_levels)
    return Budgets(table[levels - 1], table, _caveats(table, "ratings", settings, table[-1]))


def _predicted(trials: pd.DataFrame, settings: PrivacySettings, n_levels: int) -> Budgets:
    """Budgets from gaze. The predictor takes its part out of the largest, so that still holds."""
    whole = mapping_table(settings.mapping, settings, n_levels)
    cost = SHARE_OF_LARGEST * whole[-1]
    table, source = np.minimum(whole, whole[-1] - cost), settings.budgets_from
    durations_ms, ratings = trials[[FEATURE, "rating"]].to_numpy(float, na_value=np.nan).T
    if np.isnan(durations_ms).all():
        raise InputError("These trials have no gaze to predict a rating from. Leave out --budgets.")
    quantile = settings.cautious_quantile if source == "cautious_gaze" else 0.5

    def predict(epsilon: float) -> np.ndarray:
        levels = private_levels(
            durations_ms,
            ratings,
            n_levels,
            epsilon=epsilon,
            quantile=quantile,
            noise=noise_from(None),
        )
        return table[levels - 1]

    predictor = (
        "The predictor learns from these rows' ratings and fixation durations, with noise of its "
        f"own, at ε = {rounded_up(cost)}. That is included in the largest ε and in the totals."
    )
    said = (*_caveats(table, source, settings, whole[-1]), predictor)
    return Budgets(np.full(len(trials), table[0]), table, said, predict, cost)


def _caveats(
    table: np.ndarray, source: BudgetSource, settings: PrivacySettings, largest: float
) -> tuple[str, ...]:
    return (
        f"Each row's budget lies from {table[0]:g} to {table[-1]:g}, by the {settings.mapping} "
        f"mapping of {SOURCE_IN_WORDS[source]}. The totals assume the largest for every row.",
        "A row's own budget covers a change that leaves its "
        f"{'rating as it is' if source == 'ratings' else 'rating and gaze as they are'}. An item's "
        f"sensitivity itself is protected only at the largest ε, {rounded_up(largest)}.",
    )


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
