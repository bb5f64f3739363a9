"""What tables of events and tables of samples share: their trials and the trials' columns."""

from dataclasses import replace

import pandas as pd

from analysis.dataset.schema import TABLES, TRIAL_KEY
from analysis.importing.columns import ABOUT_ONE_ROW, DATA_VIEWER, ColumnMap, is_data_viewer
from analysis.importing.options import ImportOptions
from analysis.importing.row_trials import SOURCE_KEY, number_trials, task_column
from analysis.importing.variables import read_variables, with_columns
from stimuli_tools.common.messages import PHASES
from stimuli_tools.common.user_table import UserTable

_CLOCKS = ("TRIAL_START_TIME", "IP_START_TIME", "IP_END_TIME")
_BOOKKEEPING = r"IP_|LAST_BUTTON_|GROUPING_VARIABLES$|TRIAL_(LABEL|START_TIME|\w+_TOTAL)$"


def split_trials(
    table: UserTable, keys: pd.DataFrame, options: ImportOptions
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Take the trials out of a table whose rows have the source's `keys`.

    Returns the trials, each row's trial key, and the user's columns that vary within a trial.
    """
    place = keys.groupby(SOURCE_KEY, sort=False).ngroup()
    is_first = ~place.duplicated()
    trials = keys[is_first].assign(trial=number_trials(keys[is_first]), trial_is_counted=False)
    row_keys = trials[TRIAL_KEY].iloc[place].set_index(keys.index)

    others = _other_columns(table, options)
    varying = [name for name in others if _varies(table, name, place)]
    for ours in (ours for ours in TABLES["trials"] if ours not in TRIAL_KEY):
        if (column := options.columns.find_given(table, ours)) in varying:
            differs = table.text[column] != table.text[column].groupby(place).transform("first")
            cause = f"differs from the rest of its trial, which has one {ours}. Correct the row."
            raise table.fault(column, differs & table.text[column].notna(), cause)
    constant = [name for name in others if name not in varying]
    text = table.text[constant].groupby(place).first().set_index(trials.index)
    named = {} if is_data_viewer(table) else {name: name for name in constant}
    variables = read_variables(replace(table, text=text), "trials", options, named)
    return with_columns(trials.assign(recording=table.path.name), variables), row_keys, varying


def read_clocks(table: UserTable) -> pd.DataFrame:
    """Data Viewer's times of each row's trial and interest period on the tracker's clock.

    Returns ``trial_ms``, ``onset_ms`` and ``end_ms``, NaN where the report lacks them.
    """
    clocks = {name: table.numbers(name) for name in _CLOCKS if table.find(name)}
    found = pd.DataFrame(clocks, index=table.text.index).reindex(columns=_CLOCKS)
    trial_ms, period_ms, end_ms = (found[name] for name in _CLOCKS)
    return pd.DataFrame(
        {"trial_ms": trial_ms, "onset_ms": period_ms.fillna(trial_ms), "end_ms": end_ms}
    )


def phase_column(table: UserTable, columns: ColumnMap) -> str | None:
    """The column of phases. Many studies have a ``phase`` that means something else."""
    if given := columns.find_given(table, "phase"):
        return given
    column = None if is_data_viewer(table) else columns.find(table, "phase")
    return column if column and table.text[column].str.lower().isin(PHASES).all() else None


def _other_columns(table: UserTable, options: ImportOptions) -> list[str]:
    """The user's own columns: not the key, the gaze, or Data Viewer's bookkeeping."""
    columns, names = options.columns, pd.Index(table.columns)
    taken = {columns.find(table, ours) for ours in DATA_VIEWER if ours not in ("task", "phase")}
    taken |= {task_column(table, columns), phase_column(table, columns)}
    if is_data_viewer(table):
        taken |= set(names[names.str.match(_BOOKKEEPING, case=False)])
        taken |= set(names[names.str.match("(NEXT|PREVIOUS)_(FIX|SAC)_", case=False)])
    taken -= {columns.find_given(table, name) for name in TABLES["trials"] if name not in TRIAL_KEY}
    return [name for name in names if name not in taken and table.text[name].notna().any()]


def _varies(table: UserTable, name: str, place: pd.Series) -> bool:
    if ABOUT_ONE_ROW.match(name.upper()) and is_data_viewer(table):
        return True
    values = table.text[name]
    varies = values.groupby(place).nunique() > 1
    if 0 < varies.mean() < 0.05:
        line = values.index[place == varies.idxmax()][0]
        table.note(
            f"{table.path}: '{name}' is constant in most trials, but not in the one that starts "
            f"in line {line}, so it did not become a trial column."
        )
    return bool(varies.any())
