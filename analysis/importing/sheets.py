"""--trials and --participants: the user's sheets, joined to what the recordings gave."""

import re
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.dataset.schema import TABLES
from analysis.importing.columns import DEMOGRAPHICS, ID_NAMES
from analysis.importing.keys import comparable, participant_ids, spelled_as, trial_ids
from analysis.importing.settings import ReadSettings
from analysis.importing.variables import (
    WORKING_COLUMNS,
    read_ours,
    read_variables,
    stack,
    with_columns,
)
from stimuli_tools.common.errors import InputError, Note, some
from stimuli_tools.common.table_rows import name_key
from stimuli_tools.common.user_table import UserTable, read_table

_NEEDS = "The sheet needs a column that says whose row it is."
_COUNTS_FROM_ZERO = re.compile(r"\.this(Trial|Rep)?N$|^this(Trial|Rep)?N$|^count_|^live_row")
"""The counters of PsychoPy and OpenSesame."""


def read_sheet(path: Path, settings: ReadSettings, note: Note) -> UserTable:
    spellings = settings.columns.spellings
    ids = [*spellings("participant"), *ID_NAMES, "id"]
    sheet = read_table(
        path, expect=spellings("trial", "stimulus", "rating"), text_columns=ids, note=note
    )
    if sheet.text.empty:
        raise InputError(f"{path}: it has no rows below its header. Save it again with its data.")
    if rating := settings.columns.find(sheet, "rating"):  # PsychoPy writes None for no answer.
        sheet = replace(sheet, text=sheet.text.replace({rating: "None"}, np.nan))
    return sheet


def join_participants(
    participants: pd.DataFrame, sheet: UserTable, settings: ReadSettings
) -> pd.DataFrame:
    """Add a sheet with one row for each participant."""
    column = _participant_column(sheet, settings) or sheet.find("id")
    if column is None:
        raise settings.columns.missing(sheet, "participant", _NEEDS)
    theirs = participant_ids(sheet.text[column]).to_frame(column)
    ours = participants[["participant"]].set_axis([column], axis=1)
    joined = _join(participants, ours, sheet, theirs, "participants", settings)
    found = {
        name: settings.columns.find(sheet, name) for name in DEMOGRAPHICS if name not in joined
    }
    return joined.rename(columns={column: name for name, column in found.items()})


def join_trials(trials: pd.DataFrame, sheet: UserTable, settings: ReadSettings) -> pd.DataFrame:
    """Add a sheet whose rows are found by participant, task and trial, or by shared columns.

    A sheet that names no participant, such as one about the stimuli, is about all of them.
    """
    ours, theirs = pd.DataFrame(index=trials.index), pd.DataFrame(index=sheet.text.index)
    if person := _participant_column(sheet, settings):
        ours[person] = trials["participant"]
        typed = participant_ids(sheet.text[person])
        theirs[person] = spelled_as(ours[person], typed, sheet)
    task = settings.columns.find(sheet, "task")
    if task and (trials["task"].nunique() > 1 or sheet.text[task].isin(trials["task"]).any()):
        ours[task], theirs[task] = trials["task"], sheet.text[task]
    by_id = settings.columns.find_given(sheet, "trial_id")
    if trial := by_id or settings.columns.find(sheet, "trial") or sheet.find("trial_id"):
        theirs[trial] = trial_ids(sheet.text[trial])
        ours[trial] = trial_ids(trials["trial_id"].astype("str"))
        if not by_id and name_key(trial) != "trialid":
            ours[trial] = _trial_names(trials, sheet, trial, theirs[trial], ours[trial])
    for name, column in _shared_columns(trials, sheet, settings).items():
        is_open = theirs.dropna().duplicated().any() or (
            person and ours.dropna().duplicated().any()
        )
        if column not in theirs and (is_open or not trial):
            ours[column] = comparable(trials[name])
            theirs[column] = comparable(sheet.text[column])
            trial = column
    if not trial:
        raise InputError(
            f"{sheet.path}: nothing in it says which trial a row is about. "
            + _suggest_key(trials, sheet)
        )
    if person and (twice := ours[ours.duplicated()].dropna().merge(theirs)).size:
        raise InputError(
            f"{sheet.path}: {_describe(twice.iloc[0])} fits more than one trial. Add a column that "
            "tells them apart, such as the task, the trial or the stimulus."
        )
    if not person and trials["participant"].nunique() > 1:
        _check_is_about_all(sheet, theirs, trials["participant"], settings)
    return _join(trials, ours, sheet, theirs, "trials", settings)


def _suggest_key(trials: pd.DataFrame, sheet: UserTable) -> str:
    """Offer the two columns that have the most texts in common."""
    texts = trials.drop(columns=["participant", *WORKING_COLUMNS], errors="ignore").select_dtypes(
        "str"
    )
    in_common = {
        (theirs, ours): len(set(sheet.text[theirs].dropna()) & set(texts[ours].dropna()))
        for theirs in sheet.columns
        for ours in texts
    }
    if not any(in_common.values()):
        return f"Name its column with --column trial=NAME. It has: {some(sheet.columns, 25)}."
    theirs, ours = max(in_common, key=in_common.__getitem__)
    pairs = " ".join(
        f"--column stimulus={n.removeprefix('var_')}" for n in (theirs, ours) if n != "stimulus"
    )
    return f"Its '{theirs}' looks like the data's '{ours}': add {pairs}, or --column trial=NAME."


def _participant_column(sheet: UserTable, settings: ReadSettings) -> str | None:
    return settings.columns.find(sheet, "participant") or sheet.find(*ID_NAMES)


def _check_is_about_all(
    sheet: UserTable, keys: pd.DataFrame, people: pd.Series, settings: ReadSettings
) -> None:
    """Ratings that are one person's must not be given to everyone."""
    rating = settings.columns.find(sheet, "rating")
    others = sheet.text.drop(columns=[*keys.columns, rating], errors="ignore")
    has_ids = others.isin(people.unique()).mean() > 0.5
    if people.str.match(r"0\d").any():  # A spreadsheet drops the zeros.
        has_ids |= others.isin(people.str.lstrip("0").unique()).all() & (others.nunique() > 1)
    id_columns = others.columns[has_ids]
    if len(id_columns) and (rating or keys.duplicated().any()):
        raise InputError(
            f"{sheet.path}: '{id_columns[0]}' seems to say whose each row is. If so, add --column "
            f"participant={id_columns[0]}; if not, remove that column."
        )
    sheet.note(f"{sheet.path} has no participant column, so each of its rows applies to everyone.")


def _trial_names(
    trials: pd.DataFrame, sheet: UserTable, column: str, names: pd.Series, ids: pd.Series
) -> pd.Series:
    """What the sheet's column calls each trial: a recording's by their place, others by `ids`."""
    counted, places = trials["trial_is_counted"], trials["trial"]
    if not counted.any():
        _check_same_start(sheet, column, names, ids)
        return ids
    remedy = f"To match the recording's TRIALID instead, add --column trial_id={column}."
    if "var_trial" in trials:
        remedy += " To match its variable 'trial', add --column trial=trial."
    from_zero = bool((names == "0").any() or _COUNTS_FROM_ZERO.search(column))
    numbers = pd.to_numeric(names, errors="coerce") + from_zero
    _check_no_doubles(trials, sheet, numbers.max())
    is_numbered = ids.str.fullmatch(r"\d+").all()
    if is_numbered and numbers.count() > min(len(trials), places.max()):
        places = _with_unrecorded(trials, sheet, ids.astype(float), numbers)
    if from_zero and (beyond := numbers > places.max()).any():
        cause = f"counts from 0, and yet up to more than the recordings' {places.max()} trials."
        raise sheet.fault(column, beyond, f"{cause} {remedy}")
    places = (places - from_zero).astype("str")
    is_shuffled = is_numbered and (ids.astype(float) - places.astype(float)).nunique() > 1
    if "var_trial" in trials or ((from_zero or is_shuffled) and (ids != places).any()):
        sheet.note(
            f"{sheet.path}: '{column}' was taken as the trial's place in its recording, from "
            f"{int(not from_zero)}. {remedy}"
        )
    return places.where(counted, ids)


def _check_no_doubles(trials: pd.DataFrame, sheet: UserTable, n_rows: float) -> None:
    """A sheet with a row for each TRIALID cannot be joined by place where these stand twice."""
    key = trials[["participant", "task", "trial_id"]]
    again = (key == key.shift()).all(axis=1) & trials["trial_is_counted"]
    n_ids = (~again).groupby([key["participant"], key["task"]]).transform("sum")
    doubled = again & (n_ids == n_rows) & (n_ids > 1)
    if doubled.any():
        who, _, trial_id = key[doubled].iloc[0]
        raise InputError(
            f"{sheet.path} has {n_rows:g} trials, and {who} has more, as TRIALID {trial_id} stands "
            "twice in a row. Name a message that only the real trials have, with --start-message."
        )


def _with_unrecorded(
    trials: pd.DataFrame, sheet: UserTable, ids: pd.Series, numbers: pd.Series
) -> pd.Series:
    """The trials' places, counting those that rising TRIALIDs skip, if the sheet has these too."""
    steps = ids.groupby([trials["participant"], trials["task"]]).diff()
    places = ids - ids.min() + 1
    has_more = numbers.count() > len(trials) or not numbers.dropna().duplicated().any()
    if (steps <= 0).any() or places.max() != numbers.max() or not has_more:
        return trials["trial"]
    if (places != trials["trial"]).any():
        sheet.note(f"{sheet.path}: the TRIALIDs skip some numbers, whose rows were passed over.")
    return places.astype(int)


def _check_same_start(sheet: UserTable, column: str, theirs: pd.Series, ours: pd.Series) -> None:
    """Counting from 0 in one file and from 1 in the other would shift every row by a trial."""
    first, last = (
        [pick(pd.to_numeric(names, errors="coerce")) for names in (theirs, ours)]
        for pick in (pd.Series.min, pd.Series.max)
    )
    if set(first) == {0, 1} and first[0] - first[1] == last[0] - last[1]:
        raise InputError(
            f"{sheet.path}: '{column}' runs from {first[0]:g} to {last[0]:g}, and the data's "
            f"trials from {first[1]:g} to {last[1]:g}. Count them in the same way."
        )


def _shared_columns(
    trials: pd.DataFrame, sheet: UserTable, settings: ReadSettings
) -> dict[str, str]:
    """The sheet's column for each of the trials' that it shares; those that tell most first."""
    shared = {}
    for name in trials.columns.difference(["participant", "task", "trial", *WORKING_COLUMNS]):
        given = settings.columns.find_given(sheet, name)
        column = given or sheet.find(name, name.removeprefix("var_"))
        if column and name.removeprefix("var_") != "rating" and trials[name].notna().any():
            shared[name] = column
    order = sorted(shared, key=lambda name: (name != "stimulus", -trials[name].nunique()))
    return {name: shared[name] for name in order}


def _describe(key: pd.Series) -> str:
    return ", ".join(f"{name} '{value}'" for name, value in key.items())


def _join(
    table: pd.DataFrame,
    ours: pd.DataFrame,
    sheet: UserTable,
    theirs: pd.DataFrame,
    of: str,
    settings: ReadSettings,
) -> pd.DataFrame:
    """Add the sheet's columns to the rows of `table` whose keys in `ours` are in `theirs`."""
    theirs = theirs.apply(lambda ids: spelled_as(ours[ids.name], ids, sheet))
    keyless = theirs.isna().any(axis=1)
    if keyless.all():
        raise InputError(f"{sheet.path}: no row has a value for {some(theirs.columns)}. Fill them.")
    if keyless.any():
        sheet.note(
            f"{sheet.path}: rows with an empty cell for {' or '.join(theirs.columns)} were left "
            f"out: line {some(theirs.index[keyless])}."
        )
    distinct = ~sheet.text.duplicated() & ~keyless
    sheet, theirs = sheet.rows(distinct), theirs[distinct]
    again = theirs.duplicated()
    if again.any():
        raise InputError(
            f"{sheet.path}, line {again.idxmax()}: {_describe(theirs[again].iloc[0])} is there a "
            "second time, with other values. Delete one of the rows, or name the column that "
            "tells them apart with --column participant=NAME or --column task=NAME."
        )
    line_of_key = pd.Series(theirs.index, index=pd.MultiIndex.from_frame(theirs))
    lines = line_of_key.reindex(pd.MultiIndex.from_frame(ours)).set_axis(table.index)
    matched = pd.Series(theirs.index.isin(lines), index=theirs.index)
    _report_unmatched(sheet, of, theirs[~matched], ours[lines.isna()], matched.any())

    sheet = sheet.rows(matched).without(theirs.columns)
    named = {name: column for name in TABLES[of] if (column := sheet.find(name))}
    if "rating" in named and not settings.columns.find_given(sheet, "rating"):
        read_ours(sheet, named["rating"], "rating", of, settings)  # A sheet's must fit.
    added = read_variables(sheet, of, settings, named).reindex(lines).set_axis(table.index)
    for name in added.columns.intersection(table.columns):
        added[name] = _combine(table[name], added[name], lines, sheet)
    return with_columns(table, added)


def _combine(old: pd.Series, new: pd.Series, lines: pd.Series, sheet: UserTable) -> pd.Series:
    """The sheet's values, and the recording's where it has none."""
    differs = old.notna() & new.notna() & (comparable(old) != comparable(new))
    if differs.any():
        row = differs.idxmax()
        fact = (
            f"{sheet.path}, line {lines[row]:.0f}: its {old.name} is '{new[row]}', and the "
            f"recording's is '{old[row]}'; {differs.sum()} of {len(old)} differ."
        )
        if old.name == "stimulus":
            raise InputError(f"{fact} Check that both count their trials in the same way.")
        sheet.note(f"{fact} The sheet's values were taken.")
    return stack([new.dropna().to_frame(), old[new.isna()].to_frame()], keep_index=True).get(
        old.name, new
    )


def _report_unmatched(
    sheet: UserTable, of: str, spare_rows: pd.DataFrame, without_row: pd.DataFrame, any_match: bool
) -> None:
    path = sheet.path
    if not any_match:
        raise InputError(
            f"{path}: none of its rows matches one of the {of}. It has "
            f"{_describe(spare_rows.iloc[0])}, and the data has {_describe(without_row.iloc[0])}. "
            "Spell them alike."
        )
    if len(spare_rows):
        rows = [f"line {line} ({_describe(key)})" for line, key in spare_rows[:5].iterrows()]
        rest = f" and lines {some(spare_rows.index[5:], 20)}" if len(spare_rows) > 5 else ""
        sheet.note(
            f"{path}: rows that match none of the {of} were left out ({len(spare_rows)}): "
            f"{some(rows)}{rest}."
        )
    if len(without_row):
        keys = [_describe(key) for _, key in without_row[:3].iterrows()]
        sheet.note(
            f"{path} has no row for {len(without_row)} of the {of}: "
            + "; ".join(keys)
            + ("; ..." if len(without_row) > 3 else "")
        )
