"""What tables of events and tables of samples share: their trials and the trials' columns."""

from dataclasses import replace

import numpy as np
import pandas as pd

from analysis.dataset.schema import TABLES, TRIAL_KEY
from analysis.importing.columns import (
    ABOUT_ONE_ROW,
    ABOUT_ROWS,
    DATA_VIEWER,
    ColumnMap,
    is_data_viewer,
)
from analysis.importing.joins import comparable
from analysis.importing.options import ImportOptions
from analysis.importing.row_trials import SOURCE_KEY, number_trials, task_column
from analysis.importing.variables import read_variables, with_columns
from stimuli_tools.common.messages import PHASES
from stimuli_tools.common.user_table import UserTable

_CLOCKS = ("TRIAL_START_TIME", "IP_START_TIME", "IP_END_TIME")
_ODD_SHARE = 0.05
"""A column that varies within more of the trials than this describes rows, not trials."""
_MOST_EXAMINED = 50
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
    named = {} if is_data_viewer(table) else _named(table, others)
    varying, constant, odd = [], [], {}
    for name in others:
        differs = _differs(table, name, place)
        n_trials = place[differs].nunique()
        if n_trials:
            _refuse_if_ours(table, name, differs, options.columns, named)
        if n_trials or (ABOUT_ONE_ROW.match(name.upper()) and is_data_viewer(table)):
            varying.append(name)
        if (
            n_trials
            and n_trials <= max(_ODD_SHARE * len(trials), len(trials) > 1)
            and not ABOUT_ONE_ROW.match(name.upper())
        ):
            cause = "differs from the rest of its trial, so that trial has no value of it."
            table.note(str(table.fault(name, differs, cause)))
            odd[name] = place[differs].unique()
        if name in odd or name not in varying:
            constant.append(name)
    text = table.text[constant].groupby(place).first()
    for name, places in odd.items():
        text.loc[places, name] = None
    named = {ours: name for ours, name in named.items() if name in constant}
    of_trials = replace(table, text=text.set_index(trials.index))
    variables = read_variables(of_trials, "trials", options, named)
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
    taken |= {columns.find_given(table, ours) for ours in ABOUT_ROWS}
    if is_data_viewer(table):
        taken |= set(names[names.str.match(_BOOKKEEPING, case=False)])
        taken |= set(names[names.str.match("(NEXT|PREVIOUS)_(FIX|SAC)_", case=False)])
    taken -= {columns.find_given(table, name) for name in TABLES["trials"] if name not in TRIAL_KEY}
    return [name for name in names if name not in taken and table.text[name].notna().any()]


def _named(table: UserTable, others: list[str]) -> dict[str, str]:
    """The columns that have our names. For the three that matter most, any letter case will do."""
    found = {ours: table.find(ours) for ours in ("stimulus", "rating", "kind")}
    return {name: name for name in others} | {o: c for o, c in found.items() if c in others and c}


def _differs(table: UserTable, name: str, place: pd.Series) -> pd.Series:
    """The cells that differ from the commonest value in their trial."""
    spelled, spellings = pd.factorize(table.text[name])
    if len(spellings) <= _MOST_EXAMINED:  # 5 and 5.0 are one rating.
        spelled = np.append(pd.factorize(comparable(pd.Series(spellings)))[0], -1)[spelled]
    codes = pd.Series(spelled, place.index).where(spelled >= 0)
    differs = codes.notna() & (codes != codes.groupby(place).transform("first"))
    if not 0 < place[differs].nunique() <= _MOST_EXAMINED:
        return differs
    own = codes[place.isin(place[differs])].dropna()
    counts = own.groupby([place[own.index], own]).transform("size")
    usual = own[counts == counts.groupby(place[own.index]).transform("max")]
    usual = usual.groupby(place[usual.index]).first()
    return (own != place[own.index].map(usual)).reindex(place.index, fill_value=False)


def _refuse_if_ours(
    table: UserTable, name: str, differs: pd.Series, columns: ColumnMap, named: dict[str, str]
) -> None:
    """A trial has one rating, say, and to guess which would be worse than to ask."""
    for ours in (ours for ours in TABLES["trials"] if ours not in TRIAL_KEY):
        is_essential = ours in ("stimulus", "rating") and not columns.given(ours)
        if name == (named.get(ours) if is_essential else columns.find_given(table, ours)):
            cause = f"differs from the rest of its trial, which has one {ours}. Correct the row."
            raise table.fault(name, differs, cause)
