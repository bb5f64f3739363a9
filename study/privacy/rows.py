"""The rows of a release and their budgets, from a dataset's trials or from any table.

No message here may depend on what a row holds, since it would tell of that for free. So a value
that nobody has is counted like any other, and an unreadable cell counts as empty.
"""

import re
import warnings
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.dataset.layout import BOX
from analysis.dataset.schema import EVENT_TABLES, TRIAL_KEY
from analysis.dataset.store import dataset_identity, load_dataset
from analysis.dataset.tables import Dataset
from analysis.features.exclusion import is_main
from analysis.features.table import FEATURES
from analysis.features.trial_events import TrialEvents
from analysis.privacy.budgets import SOURCE_IN_WORDS, mapping_table
from analysis.privacy.guarantee import rounded_up
from analysis.privacy.level_predictor import SHARE_OF_LARGEST, private_levels
from analysis.privacy.noise import current_noise
from analysis.privacy.settings import BudgetSource, PrivacySettings, Unit
from analysis.settings import AnalysisSettings
from analysis.tables import trial_table
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.settings import suggest
from stimuli_tools.common.table_rows import name_key
from stimuli_tools.common.user_table import FLAGS, UserTable, read_table
from study.privacy.request import Budgets, HeatMapRecords, Records, Request

_DECIMAL = re.compile(r"(-?\d+)[.,](\d+)")
_NUMBER = r"[+\-−]?[\d.,' ’]*\d[.,]?([eE][+-]?\d{1,2})?"
# Features that know of more than one trial's gaze, but of nobody else, and the unit that they need.
_UNIT_OF_FEATURE: dict[str, Unit] = {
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


def rows_of_trials(
    dataset: Dataset,
    request: Request,
    task: str | None,
    settings: AnalysisSettings,
    epsilon: float | None,
) -> Records:
    """Take the main trials of one task or of all. An excluded one is a row without a value.

    Leaving it out would put the exclusions, which rest on gaze and answers, into the charges.
    """
    trials, info = measured(dataset, settings, request.unit), dataset.info
    trials = trials[is_main(trials)]
    for column, name in (("task", task), ("stimulus", request.stimulus)):
        if name is not None:
            known = list(trials[column].dropna().unique())
            trials = trials[trials[column] == _named(name, known, f"--{column}", column)]
    if trials.empty:
        raise InputError(f"{dataset.folder}: it has no main trials.")
    values: np.ndarray | HeatMapRecords
    if request.query == "heatmap":
        values = _fixations(dataset, trials, settings, of_stimulus=request.stimulus is not None)
    else:
        column = _named(request.column, [str(name) for name in trials], "--column", "column")
        _refuse_pooled(column, request.unit)
        cells = UserTable(dataset.folder, trials[[column]].astype("str"))
        values = np.where(trials["excluded"], np.nan, _values(cells, column, request))
    if epsilon is not None:
        budgets = Budgets(np.full(len(trials), epsilon), None)
    elif info.rating_of != "privacy":
        raise InputError(
            "These trials have no ratings of privacy to take budgets from. Give --epsilon. If "
            "imported ratings are of privacy, import them again with --rating-of privacy."
        )
    elif settings.privacy.budgets_from == "ratings" or request.mechanism == "minimum":
        ratings = trials["rating"].astype(float)
        budgets = _mapped_budgets(ratings, settings.privacy, info.scale.levels)
    else:
        budgets = _predicted_budgets(trials, settings.privacy, info.scale.levels)
    tasks = ", ".join(sorted(trials["task"].unique()))
    notes = [
        f"The rows are the main trials of: {tasks}. An excluded one holds nothing.",
        "Which kinds of eye event were recorded at all, and for whom, counts as public.",
    ]
    if request.unit == "trial":
        notes.append("Lost gaze excludes single trials here, and no participant as a whole.")
    return Records(values, trials["participant"], budgets, tuple(notes), info.simulated)


def measured(dataset: Dataset, settings: AnalysisSettings, unit: Unit) -> pd.DataFrame:
    """The trials with their features, screened by rules by which no unit moves another's rows."""
    if unit == "trial":
        # One trial's lost gaze could tip the mean, and take all of a participant's trials with it.
        limits = settings.exclusion.model_copy(update={"max_participant_data_loss": 1.0})
        settings = settings.model_copy(update={"exclusion": limits})
    with warnings.catch_warnings(action="ignore"):  # They would tell of somebody's gaze.
        return trial_table(dataset, settings=settings)


def rows_of_table(
    path: Path,
    owner: Path | None,
    request: Request,
    columns: TableColumns,
    settings: PrivacySettings,
    epsilon: float | None,
) -> Records:
    """Read a table with one row a record. `owner` is the dataset or study that it belongs to."""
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
    table = read_table(path, expect=named, text_columns=[columns.participant], note=lambda _: None)
    whose = table.find(columns.participant)
    if whose is None:
        raise InputError(
            f"{path}: it has no column '{columns.participant}', and the ledger needs to know whose "
            f"each row is. Name it with --participant-column. "
            f"{suggest(columns.participant, table.columns)}"
        )
    nameless = table.text[whose].isna()
    if nameless.any():
        raise table.fault(whose, nameless, "names nobody. Fill it in, or remove the row.")
    if table.text.empty:
        raise InputError(f"{path}: it has no rows.")
    if columns.rating is not None:
        ratings = _numbers(table, table.require(columns.rating))
        budgets = _mapped_budgets(ratings, settings, columns.n_levels)
    elif columns.epsilon is not None:
        budgets = _stated_epsilons(table, table.require(columns.epsilon))
    else:
        budgets = Budgets(np.full(len(table.text), epsilon), None)
    column = table.require(request.column)
    _refuse_pooled(column, request.unit)
    values, notes = _values(table, column, request), ["Each row of the table counts as a trial."]
    if owner is None:
        return Records(values, table.text[whose], budgets, tuple(notes))
    dataset = load_dataset(owner)
    values = np.where(_is_excluded(table, whose, dataset), np.nan, values)
    notes.append("A row of an excluded participant or trial holds nothing.")
    return Records(values, table.text[whose], budgets, tuple(notes), dataset.info.simulated)


def _is_excluded(table: UserTable, whose: str, dataset: Dataset) -> np.ndarray:
    """Which rows of a dataset's own table, or of a table of its results, are excluded by now."""
    people = dataset.participants
    excluded_people = people.loc[people["excluded"].fillna(False), "participant"]
    is_excluded = table.text[whose].isin(excluded_people).to_numpy()
    task, trial = table.find("task"), table.find("trial")
    if task is None or trial is None:
        return is_excluded
    excluded_trials = dataset.trials.dropna(subset="operator_exclusion")[TRIAL_KEY].astype("str")
    keys = pd.MultiIndex.from_frame(table.text[[whose, task, trial]])
    return is_excluded | keys.isin(pd.MultiIndex.from_frame(excluded_trials))


def _refuse_events(path: Path) -> None:
    if dataset_identity(path.parent):
        raise InputError(
            f"{path}: the number of its rows is itself a measure of gaze, which the ledger and "
            f"the noise would show. Use --query mean, or release from {path.parent}."
        )


def _refuse_pooled(column: str, unit: Unit) -> None:
    """Refuse a feature by which the gaze of one unit moves the rows of others."""
    if column not in FEATURES or FEATURES[column].gaze_only:
        return
    if column not in _UNIT_OF_FEATURE:
        raise InputError(
            f"--column: '{column}' may draw on other people. Then one person's gaze moves many "
            "rows, and no guarantee would hold. Choose a measure of one trial."
        )
    if unit not in (_UNIT_OF_FEATURE[column], "participant"):
        raise InputError(
            f"--column: '{column}' draws on all of a participant's trials, so one trial's gaze "
            "moves many rows. Leave out --unit trial."
        )


def _named(name: str, known: list[str], option: str, kind: str) -> str:
    found = (
        [name] if name in known else [each for each in known if name_key(each) == name_key(name)]
    )
    if len(found) != 1:
        raise InputError(f"{option}: the trials have no {kind} '{name}'. {suggest(name, known)}")
    return found[0]


def _values(table: UserTable, column: str, request: Request) -> np.ndarray:
    """A number for each row, or NaN. For a count, whether the row counts."""
    cells = table.text[column]
    if request.query != "count":
        return _numbers(table, column).to_numpy()
    if request.equals:
        wanted = {_comparable(value) for value in request.equals}
        counting = [cell for cell in cells.dropna().unique() if _comparable(cell) in wanted]
        return cells.isin(counting).to_numpy(float)
    flags = cells.str.lower().map(FLAGS).astype(float)
    if _is_mostly_unreadable(cells, flags):
        raise InputError(
            f"{table.path}: the column '{column}' is neither true nor false. "
            "Say what to count with --equals."
        )
    return flags.fillna(0).to_numpy()


def _numbers(table: UserTable, column: str) -> pd.Series:
    cells = table.text[column]
    is_number = cells.str.fullmatch(_NUMBER)
    if column in table.stored:  # A workbook holds a number behind what it shows, such as 50%.
        is_number |= table.stored[column].reindex(cells.index).notna()
    try:
        numbers = table.rows(is_number).numbers(column).reindex(cells.index)
    except InputError:
        # Cells that disagree on the decimal mark are read one by one, with either.
        numbers = pd.to_numeric(cells.str.replace(",", "."), errors="coerce").astype(float)
    numbers = numbers.where(np.isfinite(numbers))
    if _is_mostly_unreadable(cells, numbers):
        raise InputError(f"{table.path}: the column '{column}' holds no numbers. Choose another.")
    return numbers


def _is_mostly_unreadable(cells: pd.Series, values: pd.Series) -> bool:
    """Whether the user named a column of the wrong kind. The terms declare that to be public."""
    return bool((cells.notna() & values.isna()).mean() > 0.5)


def _comparable(value: object) -> str:
    text = " ".join(str(value).casefold().split())
    if number := _DECIMAL.fullmatch(text):
        return f"{number[1]}.{number[2].rstrip('0')}".removesuffix(".")
    return text


def _mapped_budgets(ratings: pd.Series, settings: PrivacySettings, n_levels: int) -> Budgets:
    """A row whose rating is missing, or is not on the scale, counts as very private."""
    levels = ratings.where(ratings.isin(range(1, n_levels + 1)), 1).to_numpy(int)
    table = mapping_table(settings.mapping, settings, n_levels)
    return Budgets(table[levels - 1], table, _caveats(table, "ratings", settings, table[-1]))


def _predicted_budgets(trials: pd.DataFrame, settings: PrivacySettings, n_levels: int) -> Budgets:
    """Budgets from gaze. The predictor takes its part out of the largest, so that still holds."""
    whole = mapping_table(settings.mapping, settings, n_levels)
    cost = SHARE_OF_LARGEST * whole[-1]
    table, source = np.minimum(whole, whole[-1] - cost), settings.budgets_from
    quantile = settings.cautious_quantile if source == "cautious_gaze" else 0.5

    def predict(epsilon: float) -> np.ndarray:
        levels = private_levels(
            trials, n_levels, epsilon=epsilon, quantile=quantile, noise=current_noise()
        )
        return table[levels - 1]

    predictor = (
        "The predictor learns from these rows' ratings and gaze, with noise of its own, "
        f"at ε = {rounded_up(cost)}. That is included in the largest ε and in the totals."
    )
    said = (*_caveats(table, source, settings, whole[-1]), predictor)
    return Budgets(np.full(len(trials), table[0]), table, said, predict, cost)


def _caveats(
    table: np.ndarray, source: BudgetSource, settings: PrivacySettings, largest: float
) -> tuple[str, ...]:
    return (
        f"Each row's budget lies from {table[0]:g} to {table[-1]:g}, by the {settings.mapping} "
        f"mapping of {SOURCE_IN_WORDS[source]}. The totals assume the largest for every row, "
        "and a row without a rating on the scale gets the smallest.",
        "A row's own budget covers a change that leaves its "
        f"{'rating as it is' if source == 'ratings' else 'rating and gaze as they are'}. An item's "
        f"sensitivity itself is protected only at the largest ε, {rounded_up(largest)}.",
    )


def _stated_epsilons(table: UserTable, column: str) -> Budgets:
    budgets = table.numbers(column)
    unusable = ~(np.isfinite(budgets) & (budgets > 0))
    if unusable.any():
        raise table.fault(column, unusable, "is no budget. Write a number above 0.")
    caveat = (
        f"The budgets in '{column}' count as public. If they come from ratings or gaze, use "
        "--rating-column: an item's sensitivity itself is protected only at the largest ε."
    )
    return Budgets(budgets.to_numpy(), None, (caveat,))


def _fixations(
    dataset: Dataset, trials: pd.DataFrame, settings: AnalysisSettings, *, of_stimulus: bool
) -> HeatMapRecords:
    """The included trials' fixations, within the stimulus's images or else on the screen."""
    events = TrialEvents(dataset, settings.features)
    numbered = trials[TRIAL_KEY].assign(row=np.arange(len(trials)))
    own = numbered.merge(events.dataset.trials[TRIAL_KEY].assign(of_dataset=events.rows))[
        "of_dataset"
    ]
    # Each trial has its own edges, since the rig may have changed between sessions.
    items = events.layout.shown_items.query("order == 0").dropna(subset=BOX).set_index("row")
    starts_px = items[BOX[:2]].groupby("row").min().reindex(own).to_numpy()
    ends_px = (
        (items[BOX[:2]] + items[BOX[2:]].to_numpy()).groupby("row").max().reindex(own).to_numpy()
    )
    fixations = events.fixations
    if of_stimulus and not np.isnan(starts_px).any():
        fixations = events.fixations_by_phase.query("order == 0")
    else:
        ends_px = dataset.resolutions_px()[own]
        starts_px = np.zeros_like(ends_px)
    if np.isnan(ends_px).any():
        raise InputError(
            f"{dataset.folder}: its trials have no known screen, and a map's edges may not "
            "come from the gaze. Give --stimulus, or import the data again with --rig."
        )
    found = fixations.merge(numbered[~trials["excluded"]], on=TRIAL_KEY)
    sizes_px = ends_px - starts_px
    rows = found["row"]
    found[["x", "y"]] = (found[BOX[:2]].to_numpy() - starts_px[rows]) / sizes_px[rows]
    left, top, width, height = np.r_[starts_px[0], sizes_px[0]].tolist()
    return HeatMapRecords(found[["row", "x", "y", "duration_ms"]], (left, top, width, height))
