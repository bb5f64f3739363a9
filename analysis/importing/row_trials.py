"""Which trial each row of a table of events or samples belongs to."""

import re

import pandas as pd

from analysis.importing.columns import ABOUT_ONE_ROW, ColumnMap, is_data_viewer
from analysis.importing.options import DEFAULT_TASK
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.notes import some
from stimuli_tools.common.user_table import UserTable

SOURCE_KEY = ["participant", "task", "trial_id", "trial_showing"]
"""What tells trials apart before they are numbered."""
OVERLAP_SHARE = 0.1
"""Events of one eye follow one another. Where more than this share overlap, the clock restarted."""
_LIKE_A_TRIAL = re.compile(r"(?i)trial|durchgang|stim|image|picture|item")
_EYES = {"left": "left", "l": "left", "links": "left", "right": "right", "r": "right"}
_EYES |= {"rechts": "right"} | dict.fromkeys(["both", "binocular", "average", "cyclopean"], "")


def trial_ids(texts: pd.Series) -> pd.Series:
    """Spell trial numbers one way: 03, 3.0 and Data Viewer's "Trial: 3" are all 3."""
    return texts.str.replace(r"^(?:Trial: *)?0*(\d+)(?:[.,]0+)?$", r"\1", regex=True)


def participant_ids(texts: pd.Series) -> pd.Series:
    """Take off the ending that Data Viewer's DATA_FILE has, and the .0 that software adds."""
    return texts.str.replace(r"(?i)\.edf$", "", regex=True).str.replace(
        r"^(\d+)\.0$", r"\1", regex=True
    )


def read_key(table: UserTable, column: str) -> pd.Series:
    """Read a column that says whose row it is, and so may not be empty."""
    if (empty := table.text[column].isna()).any():
        raise table.fault(column, empty, "leaves open where the row belongs. Fill or delete it.")
    return table.text[column]


def read_eyes(table: UserTable, columns: ColumnMap) -> pd.Series:
    """Each row's eye: left, right, or empty text where the table names neither."""
    column = columns.find(table, "eye")
    if column is None:
        return pd.Series("", index=table.text.index, dtype="str")
    eyes = table.text[column].str.lower().map(_EYES).astype("str")
    if (unknown := eyes.isna() & table.text[column].notna()).any():
        raise table.fault(column, unknown, "is neither left nor right. Write one of those.")
    return eyes.fillna("")


def in_trials(table: UserTable, columns: ColumnMap) -> UserTable:
    """Where only the stimulus tells trials apart, the rows without one belong to none."""
    stimulus = _own_or_given(table, columns, "stimulus")
    if (
        not stimulus
        or columns.find(table, "trial")
        or (shown := table.text[stimulus].notna()).all()
    ):
        return table
    if not shown.any():
        return table.without([stimulus])
    table.note(f"{table.path}: {(~shown).sum()} rows have no '{stimulus}', and were left out.")
    return table.rows(shown)


def find_row_trials(
    table: UserTable, columns: ColumnMap, times: pd.DataFrame, needs: str
) -> pd.DataFrame:
    """Return the `SOURCE_KEY` of each row.

    `times` has each row's ``eye``, ``start_ms`` and ``end_ms``, NaN where they are unknown.
    """
    participant = read_key(table, columns.require(table, "participant", needs))
    rows = times.assign(participant=participant_ids(participant), task=_tasks(table, columns))
    if column := columns.find(table, "trial"):
        rows["trial_id"] = trial_ids(read_key(table, column))
        rows["trial_showing"] = _showings(table, column, rows)
        return _split_by_stimulus(table, columns, rows[SOURCE_KEY])
    if column := _own_or_given(table, columns, "stimulus"):
        rows["trial_id"] = read_key(table, column)
        rows["trial_showing"] = _showings(table, column, rows)
        order = rows.groupby(SOURCE_KEY, sort=False).ngroup()
        numbers = order.groupby([rows["participant"], rows["task"]]).rank("dense")
    else:
        numbers = _count_trials(table, columns, rows, needs)
    return rows.assign(trial_id=numbers.astype(int).astype("str"), trial_showing=1)[SOURCE_KEY]


def _split_by_stimulus(table: UserTable, columns: ColumnMap, keys: pd.DataFrame) -> pd.DataFrame:
    """Where most trials show several stimuli, one after the other, each becomes a trial."""
    if not (column := _own_or_given(table, columns, "stimulus")):
        return keys
    trials = keys.groupby(SOURCE_KEY, sort=False).ngroup()
    stimuli = table.text[column].groupby(trials).ffill().groupby(trials).bfill().fillna("")
    begins = stimuli != stimuli.groupby(trials).shift()
    counts = begins.groupby(trials).sum()
    if (counts > 1).mean() <= 0.5 or counts.sum() > min(
        len(keys) / 2, 2 * stimuli.groupby(trials).nunique().sum()
    ):
        return keys
    table.note(f"{table.path}: its trials have several values of '{column}'. Each became a trial.")
    showings = begins.groupby([keys[name] for name in SOURCE_KEY[:-1]]).cumsum()
    return keys.assign(trial_showing=showings)


def task_column(table: UserTable, columns: ColumnMap) -> str | None:
    return _own_or_given(table, columns, "task")


def _own_or_given(table: UserTable, columns: ColumnMap, ours: str) -> str | None:
    """In a Data Viewer report, a column with our name is one of the experimenter's variables."""
    return (columns.find_given if is_data_viewer(table) else columns.find)(table, ours)


def _tasks(table: UserTable, columns: ColumnMap) -> pd.Series | str:
    if column := task_column(table, columns):
        return read_key(table, column)
    if (period := table.find("IP_LABEL")) and table.text[period].nunique() > 1:
        table.note(f"{table.path} has several interest periods. Each became a task.")
        return read_key(table, period)
    return DEFAULT_TASK


def _streams(rows: pd.DataFrame) -> list[pd.Series]:
    """Within each of these groups, one thing happens after another."""
    return [rows["participant"], rows["task"], rows["eye"]]


def _runs(labels: pd.Series, rows: pd.DataFrame, restarts: pd.Series | bool) -> pd.Series:
    """Mark the rows at which another label or another clock begins."""
    return (labels != labels.groupby(_streams(rows)).shift()) | restarts


def _restarts(rows: pd.DataFrame) -> pd.Series:
    before = rows.groupby(_streams(rows))[["start_ms", "end_ms"]].shift()
    return rows["start_ms"] < (before["start_ms"] + before["end_ms"]) / 2


def _overlap_share(rows: pd.DataFrame, groups: list[pd.Series]) -> pd.Series:
    """For each row, the share of its group's events that begin in the first half of another."""
    ordered = rows.sort_values("start_ms")
    middle_ms = (ordered["start_ms"] + ordered["end_ms"]) / 2
    overlaps = ordered["start_ms"] < middle_ms.groupby(groups).shift()
    return overlaps.groupby(groups).transform("mean").reindex(rows.index)


def _showings(table: UserTable, column: str, rows: pd.DataFrame) -> pd.Series:
    """Count the trials that share a name, as when the numbers start again in each block."""
    same_name = [*_streams(rows), rows["trial_id"]]
    begins = _runs(rows["trial_id"], rows, _restarts(rows))
    if begins.groupby(same_name).sum().max() == 1:
        return pd.Series(1, index=rows.index)
    is_in_order = (rows["start_ms"] == rows["end_ms"]).all() and begins.mean() < 0.05  # Samples.
    if rows["start_ms"].isna().all() or is_in_order:
        repeated = pd.Series(True, index=rows.index)
    elif _overlap_share(rows, _streams(rows)).max() == 0:  # One clock for the whole session.
        ordered = rows.sort_values("start_ms")
        begins = _runs(ordered["trial_id"], ordered, False)
        repeated = pd.Series(True, index=rows.index)
    else:  # Without overlap, the rows of a trial are merely out of order.
        repeated = _overlap_share(rows, same_name) > OVERLAP_SHARE
    showings = begins.groupby(same_name).cumsum().reindex(rows.index).where(repeated, 1)
    if (again := showings > 1).any():
        if begins.reindex(rows.index)[repeated].mean() > 0.4:
            raise table.fault(
                column,
                again,
                "names a trial whose rows are mixed with others of that name. Name the column "
                "that tells them apart, with --column task=BLOCK or --column eye=EYE.",
            )
        table.note(
            f"{table.path}: '{column}' repeats for {some(rows['participant'][again].unique())}, "
            f"first in line {again.idxmax()}. Each repeat became a trial of its own. If a column "
            "tells them apart, name it with --column task=NAME, participant=NAME or eye=NAME."
        )
    return showings


def _count_trials(
    table: UserTable, columns: ColumnMap, rows: pd.DataFrame, needs: str
) -> pd.Series:
    """Number the trials of a table that has no trial column."""
    streams = _streams(rows)
    begins = _restarts(rows) | (rows.groupby(streams).cumcount() == 0)
    if counter := table.find("CURRENT_FIX_INDEX") or table.find("CURRENT_SAC_INDEX"):
        begins |= table.numbers(counter).groupby(streams).diff() <= 0
    if start := table.find("TRIAL_START_TIME") or table.find("IP_START_TIME"):
        begins |= _runs(table.text[start].fillna(""), rows, False)
    one_each = begins.groupby(streams).sum().max() == 1 and not is_data_viewer(table)
    out_of_order = len(rows) > 10 and begins.mean() > 0.4
    if not (counter or start) and (rows["start_ms"].isna().all() or one_each or out_of_order):
        return _one_trial_each(table, columns, rows, needs, is_possible=not out_of_order)
    # After a trial with one short event, the clock need not run backwards; but variables change.
    runs = [*streams, begins.groupby(streams).cumsum()]
    is_second = rows.groupby(runs).cumcount() == 1
    for name in (name for name in table.columns if not ABOUT_ONE_ROW.match(name)):
        values = table.text[name]
        if values.notna().all() and values.groupby(runs).nunique().eq(1).mean() > 0.9:
            begins |= is_second & _runs(values, rows, False)
    table.note(
        f"{table.path} has no trial index, so its trials were counted in the order of its rows, "
        "each ending where the clock starts again. A trial without rows is not counted: join "
        "ratings by a column such as the stimulus, not by number."
    )
    return begins.groupby(streams).cumsum()


def _one_trial_each(
    table: UserTable, columns: ColumnMap, rows: pd.DataFrame, needs: str, *, is_possible: bool
) -> pd.Series:
    for column in filter(_LIKE_A_TRIAL.search, table.columns):
        if table.text[column].groupby(rows["participant"]).nunique().max() > 1:
            raise InputError(
                f"{table.path}: which column is 'trial'? If it is '{column}', add --column "
                f"trial={column}; if each participant has one trial, rename that column."
            )
    if not is_possible or columns.given("trial"):
        raise columns.missing(table, "trial", needs)
    table.note(
        f"{table.path} has no trial column, so each participant's rows are one trial. If it has, "
        "name it with --column trial=NAME."
    )
    return pd.Series(1, index=rows.index)


def number_trials(trials: pd.DataFrame) -> pd.Series:
    """Give numbers from 1 to trials, which have the `SOURCE_KEY`.

    Whole numbers that do not repeat stay, or all rise by one if one of them is 0. Otherwise a
    participant's trials are counted in their order.
    """
    groups = [trials["participant"], trials["task"]]
    is_number = trials["trial_id"].str.fullmatch(r"\d{1,9}") & (trials["trial_showing"] == 1)
    numbers = trials["trial_id"].where(is_number.groupby(groups).transform("all")).astype(float)
    counted = trials.groupby(groups).cumcount() + 1
    return (numbers + (numbers.min() == 0)).fillna(counted).astype("int64")
