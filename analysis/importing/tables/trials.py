"""Which trial each row of a table belongs to, and which of its columns describe the trials."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from analysis.dataset.schema import AOI_SEPARATOR, TABLES, TRIAL_KEY
from analysis.importing.columns import IMAGE_PLACE
from analysis.importing.keys import (
    SOURCE_KEY,
    comparable,
    group_numbers,
    number_trials,
    participant_ids,
    trial_ids,
)
from analysis.importing.settings import DEFAULT_TASK
from analysis.importing.tables.formats import DATA_VIEWER
from analysis.importing.tables.gaze_table import GazeTable
from analysis.importing.variables import decimal_cells, read_variables, with_columns
from analysis.io.segments import PAUSE_MS
from stimuli_tools.common.errors import InputError, some

OVERLAP_SHARE = 0.1
"""Events of one eye follow one another. Where more than this share overlap, the clock restarted."""
_ODD_SHARE = 0.05
"""A column that varies within more of the trials than this describes rows, not trials."""
_MOST_EXAMINED = 50
_LIKE_A_TRIAL = re.compile(r"(?i)trial|durchgang|stim|image|picture|item")
_ABOUT_ONE_ROW = re.compile(
    r"(CURRENT|NEXT|PREVIOUS)_(FIX|SAC)_|(LEFT|RIGHT|AVERAGE|SAMPLE|HTARGET|RESOLUTION|VIDEO)_",
    re.IGNORECASE,
)
"""Data Viewer's columns that describe an event or sample, even where they happen not to vary."""


def in_trials(gaze: GazeTable, time_ms: pd.Series) -> GazeTable:
    """Where only the stimulus tells trials apart, leave out the rows that have none.

    An export's rows are in order, so each showing of a stimulus is numbered as a trial here.
    """
    if gaze.has("trial"):
        return gaze
    stimuli = gaze.cells("stimulus")
    is_shown = stimuli.notna() | (not gaze.has("stimulus"))
    if not is_shown.all():
        gaze.note(f"{(~is_shown).sum()} rows have no stimulus, and were left out.")
    if not gaze.format.is_fixed:
        return gaze.rows(is_shown)
    people, stimuli = gaze.cells("participant").fillna(""), stimuli.fillna("")
    begins = (stimuli != stimuli.groupby(people).shift()) | _clock_restarts(time_ms, [people])
    numbers = (begins & is_shown).groupby(people).cumsum()
    if not gaze.has("stimulus") and numbers.max() == 1 and not gaze.settings.start_message:
        gaze.note("it names no stimulus, and so is one trial. --column trial=NAME would divide it.")
    return gaze.with_cells("trial", numbers.astype("str")).rows(is_shown)


def find_row_trials(gaze: GazeTable, times: pd.DataFrame, needs: str) -> pd.DataFrame:
    """Return the `SOURCE_KEY` of each row.

    `times` has each row's ``eye``, ``start_ms`` and ``end_ms``, NaN where they are unknown.
    """
    rows = times.assign(participant=participant_ids(gaze.key("participant")), task=_tasks(gaze))
    rows["sequence"] = group_numbers(rows[["participant", "task", "eye"]])
    if gaze.has("trial"):
        rows["trial_id"] = trial_ids(gaze.key("trial"))
        rows["trial_showing"] = _showings(gaze, "trial", rows)
        return _split_by_stimulus(gaze, rows[SOURCE_KEY])
    if gaze.has("stimulus"):
        gaze.table.require_apart(rows["participant"])
        rows["trial_id"] = gaze.key("stimulus")
        rows["trial_showing"] = _showings(gaze, "stimulus", rows)
        order = group_numbers(rows[SOURCE_KEY])
        numbers = order.groupby([rows["participant"], rows["task"]]).rank("dense")
    else:
        numbers = _count_trials(gaze, rows, needs)
    return rows.assign(trial_id=numbers.astype(int).astype("str"), trial_showing=1)[SOURCE_KEY]


def split_trials(
    gaze: GazeTable, keys: pd.DataFrame
) -> tuple[pd.DataFrame, pd.DataFrame, list[str]]:
    """Take the trials out of a table whose rows have the source's `keys`.

    Returns the trials, each row's trial key, and the user's columns that vary within a trial.
    """
    table, is_report = gaze.table, gaze.format is DATA_VIEWER
    place = group_numbers(keys[SOURCE_KEY])
    table.require_apart(place)
    is_first = ~place.duplicated()
    trials = keys[is_first].assign(trial=number_trials(keys[is_first]), trial_is_counted=False)
    row_keys = trials[TRIAL_KEY].iloc[place].set_index(keys.index)

    others = _users_columns(gaze)
    named = {} if is_report else {name: name for name in others}
    for ours in () if is_report else ("stimulus", "rating", "kind"):  # These in any letter case.
        named |= {ours: str(table.find(ours))} if table.find(ours) in others else {}
    varying, text = [], table.text[others].groupby(place).first()
    for name in others:
        differs = _differs(table.text[name], place)
        odd_trials = place[differs].unique()
        is_about_rows = is_report and _ABOUT_ONE_ROW.match(name)
        if not (len(odd_trials) or is_about_rows):
            continue
        varying.append(name)
        _refuse_if_ours(gaze, name, differs, named)
        is_odd = place[is_first].isin(odd_trials)
        if is_about_rows or table.agreed(map(_are_many, table.by_file(is_odd))):
            del text[name]
        else:
            cause = "differs from the rest of its trial, so that trial has no value of it."
            table.note(str(table.fault(name, differs, cause)))
            text.loc[odd_trials, name] = None
    named = {ours: name for ours, name in named.items() if name in text}
    of_trials = replace(table, text=text.set_index(trials.index))
    gaze.used.update(gaze.settings.columns.used_for(of_trials, "trials"))
    gaze.decimals.update(decimal_cells(of_trials))
    variables = read_variables(of_trials, "trials", gaze.settings, named)
    trials["recording"] = of_trials.of_each_row(path.name for path in table.paths)
    trials["trial_source"] = table.file_of(trials.index)
    return with_columns(trials, variables), row_keys, varying


def _are_many(is_odd: pd.Series) -> bool:
    return is_odd.sum() > max(_ODD_SHARE * len(is_odd), len(is_odd) > 1)


def named_areas(keys: pd.DataFrame, names: pd.Series) -> pd.DataFrame:
    """A row for each area that a trial's rows name. `keys` has each row's trial key."""
    named = keys[TRIAL_KEY].assign(aoi=names).dropna().drop_duplicates()
    named = named.astype(dict.fromkeys(["participant", "task", "aoi"], "str"))
    named["aoi"] = named["aoi"].str.split(AOI_SEPARATOR, regex=False)
    return named.explode("aoi").astype({"aoi": "str"}).drop_duplicates()


def shown_areas(gaze: GazeTable, keys: pd.DataFrame) -> pd.DataFrame:
    """As `named_areas`, for an export that lists each trial's areas, hit or not."""
    sure, unsure = (named_areas(keys, gaze.cells(ours)) for ours in ("aois_shown", "aois_unsure"))
    return pd.concat([sure, unsure.assign(is_unsure=True)]).assign(is_complete=True)


def _tasks(gaze: GazeTable) -> pd.Series | str:
    if gaze.has("task"):
        return gaze.key("task")
    if gaze.cells("period").nunique() > 1:
        gaze.note("it has several interest periods. Each became a task.")
        return gaze.key("period")
    return DEFAULT_TASK


def _sequences(rows: pd.DataFrame) -> list[pd.Series]:
    """Within each of these groups, one thing happens after another."""
    return [rows["sequence"]]


def _changes(labels: pd.Series, rows: pd.DataFrame) -> pd.Series:
    return labels != labels.groupby(_sequences(rows)).shift()


def _clock_restarts(time_ms: pd.Series, sequences: list[pd.Series]) -> pd.Series:
    """Where a clock jumps back far, or to its beginning. Rows that are merely swapped do not."""
    each = time_ms.groupby(sequences)
    step_ms = each.diff()
    usual_ms = step_ms[step_ms > 0].median()
    is_at_beginning = time_ms <= each.transform("min") + 2 * usual_ms
    if usual_ms > PAUSE_MS / 5:  # These rows are events, or the time's unit is wrong.
        return (step_ms < 0) & (is_at_beginning | (step_ms < -5 * usual_ms))
    return (step_ms < -PAUSE_MS) | (is_at_beginning & (step_ms < -5 * usual_ms))


def _restarts(rows: pd.DataFrame) -> pd.Series:
    """Mark the rows at which the clock starts again."""
    if (rows["start_ms"] == rows["end_ms"]).all():  # Samples.
        return _clock_restarts(rows["start_ms"], _sequences(rows))
    each = rows.groupby(_sequences(rows))[["start_ms", "end_ms"]]
    last, before_last = each.shift(), each.shift(2)
    is_swapped = (rows["start_ms"] >= before_last["end_ms"]) & (rows["end_ms"] <= last["start_ms"])
    is_swapped &= each.shift(-1)["start_ms"] >= last["end_ms"]
    return (rows["start_ms"] < (last["start_ms"] + last["end_ms"]) / 2) & ~is_swapped


def _overlap_share(rows: pd.DataFrame, groups: list[pd.Series]) -> pd.Series:
    """For each row, the share of its group's events that begin in the first half of another."""
    ordered = rows.sort_values("start_ms")
    middle_ms = (ordered["start_ms"] + ordered["end_ms"]) / 2
    overlaps = ordered["start_ms"] < middle_ms.groupby(groups).shift()
    return overlaps.groupby(groups).transform("mean").reindex(rows.index)


def _showings(gaze: GazeTable, ours: str, rows: pd.DataFrame) -> pd.Series:
    """Count the trials that share a name, as when the numbers start again in each block."""
    same_name = [*_sequences(rows), rows["trial_id"]]
    begins = _changes(rows["trial_id"], rows) | _restarts(rows)
    if begins.groupby(same_name).sum().max() == 1:
        return pd.Series(1, index=rows.index)
    gaze.table.require_single()
    is_in_order = (rows["start_ms"] == rows["end_ms"]).all() and begins.mean() < 0.05  # Samples.
    is_repeat = pd.Series(True, index=rows.index)
    if rows["start_ms"].notna().any() and not is_in_order:
        if _overlap_share(rows, _sequences(rows)).max() == 0:  # One clock for the whole session.
            ordered = rows.sort_values("start_ms")
            begins = _changes(ordered["trial_id"], ordered)
        else:  # Without overlap, the rows of a trial are merely out of order.
            is_repeat = _overlap_share(rows, same_name) > OVERLAP_SHARE
    showings = begins.groupby(same_name).cumsum().reindex(rows.index).where(is_repeat, 1)
    again = showings > 1
    if again.any() and begins.reindex(rows.index)[is_repeat].mean() > 0.4:
        raise gaze.fault(
            ours,
            again,
            "names a trial whose rows are mixed with others of that name. Name the column that "
            "tells them apart, with --column task=BLOCK or --column eye=EYE.",
        )
    if again.any():
        gaze.note(
            f"'{gaze.columns[ours]}' repeats for {some(rows['participant'][again].unique())}, "
            f"first in line {again.idxmax()}. Each repeat became a trial of its own. If a column "
            "tells them apart, name it with --column task=NAME, participant=NAME or eye=NAME."
        )
    return showings


def _split_by_stimulus(gaze: GazeTable, keys: pd.DataFrame) -> pd.DataFrame:
    """Where most trials show several stimuli, one after the other, each becomes a trial."""
    if not gaze.has("stimulus"):
        return keys
    trials = group_numbers(keys[SOURCE_KEY])
    stimuli = gaze.cells("stimulus").groupby(trials).ffill().groupby(trials).bfill().fillna("")
    begins = stimuli != stimuli.groupby(trials).shift()
    counts = begins.groupby(trials).sum()
    if counts.max() == 1:
        return keys
    gaze.table.require_single()
    is_usual = (counts > 1).mean() > 0.5
    is_orderly = counts.sum() <= min(len(keys) / 2, 2 * stimuli.groupby(trials).nunique().sum())
    if not (is_usual and is_orderly) and not gaze.format.is_fixed:
        return keys
    gaze.note(
        f"its trials have several values of '{gaze.columns['stimulus']}'. Each became a trial."
    )
    showings = begins.groupby([keys[name] for name in SOURCE_KEY[:-1]]).cumsum()
    return keys.assign(trial_showing=showings)


def _count_trials(gaze: GazeTable, rows: pd.DataFrame, needs: str) -> pd.Series:
    """Number the trials of a table that has no trial column."""
    sequences = _sequences(rows)
    begins = _restarts(rows) | (rows.groupby(sequences).cumcount() == 0)
    begins |= gaze.numbers("counter").groupby(sequences).diff() <= 0
    for start in ("trial_start_ms", "period_start_ms"):
        begins |= _changes(gaze.cells(start).fillna(""), rows)
    is_one_each = begins.groupby(sequences).sum().max() == 1 and gaze.format is not DATA_VIEWER
    is_out_of_order = len(rows) > 10 and begins.mean() > 0.4
    is_marked = gaze.has("counter", "trial_start_ms", "period_start_ms")
    if not is_marked and (rows["start_ms"].isna().all() or is_one_each or is_out_of_order):
        return _one_trial_each(gaze, rows, needs, is_possible=not is_out_of_order)
    # After a trial with one short event, the clock need not run backwards; but variables change.
    runs = [*sequences, begins.groupby(sequences).cumsum()]
    is_second = rows.groupby(runs).cumcount() == 1
    for name in (name for name in _users_columns(gaze) if not _ABOUT_ONE_ROW.match(name)):
        values = gaze.table.text[name]
        if values.notna().all() and values.groupby(runs).nunique().eq(1).mean() > 0.9:
            begins |= is_second & _changes(values, rows)
    gaze.note(
        "it has no trial index, so its trials were counted in the order of its rows, each ending "
        "where the clock starts again. A trial without rows is not counted: join ratings by a "
        "column such as the stimulus, not by number."
    )
    return begins.groupby(sequences).cumsum()


def _one_trial_each(
    gaze: GazeTable, rows: pd.DataFrame, needs: str, *, is_possible: bool
) -> pd.Series:
    table = gaze.table
    for column in filter(_LIKE_A_TRIAL.search, _users_columns(gaze)):
        if table.text[column].groupby(rows["participant"]).nunique().max() > 1:
            raise InputError(
                f"{table.path}: which column is 'trial'? If it is '{column}', add --column "
                f"trial={column}; if each participant has one trial, rename that column."
            )
    if not is_possible or gaze.settings.columns.given("trial"):
        gaze.require("trial", needs)
    gaze.note(
        "it has no trial column, so each participant's rows are one trial. If it has, name it "
        "with --column trial=NAME."
    )
    return pd.Series(1, index=rows.index)


def _users_columns(gaze: GazeTable) -> list[str]:
    """The filled columns that hold neither a key nor gaze."""
    table, of_trials = gaze.table, ("stimulus", *IMAGE_PLACE)
    taken = {column for ours, column in gaze.columns.items() if ours not in of_trials}
    for ours in (*TABLES["trials"].keys() - TRIAL_KEY, *IMAGE_PLACE):
        taken.discard(gaze.settings.columns.find_given(table, ours) or "")
    return [name for name in table.columns if name not in taken and table.text[name].notna().any()]


def _differs(cells: pd.Series, place: pd.Series) -> pd.Series:
    """The cells that differ from the commonest value in their trial."""
    spelled, spellings = pd.factorize(cells)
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


def _refuse_if_ours(gaze: GazeTable, name: str, differs: pd.Series, named: dict[str, str]) -> None:
    """A trial has one rating, say, and to guess which would be worse than to ask."""
    table, given = gaze.table, gaze.settings.columns
    for ours in TABLES["trials"].keys() - TRIAL_KEY if differs.any() else ():
        is_essential = ours in ("stimulus", "rating") and not given.given(ours)
        if name == (named.get(ours) if is_essential else given.find_given(table, ours)):
            cause = f"differs from the rest of its trial, which has one {ours}. Correct the row."
            raise table.fault(name, differs, cause)
