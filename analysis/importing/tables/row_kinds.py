"""Exports mix rows of several kinds, and repeat an event on each of its samples."""

import numpy as np
import pandas as pd

from analysis.importing.columns import ColumnMap, is_data_viewer
from analysis.importing.options import ImportOptions
from analysis.importing.tables.gaze_columns import read_times, read_validity
from stimuli_tools.common.user_table import UserTable

_KIND_PATTERNS = {
    "fixation": r"e?fix(ation)?s?( [lrb])?",
    "saccade": r"e?sacc?(ade)?s?( [lrb])?",
    "blink": r"e?blinks?( [lrb])?",
}
_SAMPLE_WORDS = ("smp", "sample", "eye tracker")
_OTHER_ROWS = r"msg|mess|event|e?fix|e?sac|e?blink|key|mouse"
_MOST_KINDS = 12


def event_kinds(table: UserTable, columns: ColumnMap) -> tuple[str, pd.Series] | None:
    """The column that says which rows are fixations, saccades or blinks, and each row's kind."""
    given = columns.find_given(table, "event")
    if not given and is_data_viewer(table):
        return None
    for column in [given] if given else _with_few_words(table):
        words = table.text[column].str.lower()
        kinds = pd.Series(index=words.index, dtype="str")
        for kind, pattern in _KIND_PATTERNS.items():
            kinds[words.str.fullmatch(pattern)] = kind
        if given and kinds.isna().all():
            cause = "is no kind of event. gazelab knows fixation, saccade and blink."
            raise table.fault(column, words.notna(), cause)
        # A task may be called saccade and another fixation, but these do not alternate row by row.
        if given or (
            kinds.nunique() > 1 and "fixation" in set(kinds) and _alternates(table, kinds, columns)
        ):
            return column, kinds
    return None


def find_samples(table: UserTable, columns: ColumnMap) -> pd.Series:
    """Which rows are samples, and not messages or what another sensor measured."""
    is_sample = pd.Series(True, index=table.text.index)
    if is_data_viewer(table):
        return is_sample

    def filled(*names: str) -> pd.Series:
        found = filter(None, (columns.find(table, name) for name in names))
        return table.text[list(found)].notna().any(axis=1)

    for column in _with_few_words(table):
        words = table.text[column].str.lower()
        marked = words.isin(_SAMPLE_WORDS)
        # In a memory task, "sample" is a part of the trial, beside "test".
        is_plain = "sample" not in set(words[marked]) or words[~marked].str.match(_OTHER_ROWS).all()
        if marked.mean() > 0.3 and is_plain:
            return marked | filled("y_px", "left_y_px", "right_y_px")  # A message has no y.

    has_gaze = filled("x_px", "left_x_px", "right_x_px")
    if (is_judged := filled("validity", "left_validity", "right_validity")).any():
        return has_gaze | is_judged if columns.given("left_validity") else is_sample
    if columns.given("message_value") or columns.given("event"):
        is_sample = has_gaze | ~filled("message")
    clock = table.text[columns.require(table, "time_ms", "")]
    is_twin = (clock == clock.shift()) | (clock == clock.shift(-1))
    if is_twin[has_gaze].mean() < 0.3:  # Otherwise all times come twice, as at 2000 Hz.
        is_sample &= has_gaze | ~is_twin
    return is_sample & (has_gaze | clock.notna())


def row_times(table: UserTable, options: ImportOptions) -> pd.Series | None:
    """The time of each row of events. Another column of such a name may hold a trial's date."""
    given = options.columns.find_given(table, "time_ms")
    if clock := given or options.columns.find(table, "time_ms"):
        stamps = table.text[clock]
        is_clock = stamps.dropna().str.fullmatch(r"[\d.,]+").all()
        if given or (is_clock and (stamps != stamps.shift()).mean() > 0.9):
            return read_times(table, clock, "time_ms", options)
    return None


def number_events(
    table: UserTable, events: pd.DataFrame, options: ImportOptions
) -> pd.DataFrame | None:
    """Give the rows that repeat one event its ``number``, and its start, duration and position.

    `events` has these as each row gives them, with its ``kind`` and ``eye``. Returns None if each
    row is another event.
    """
    columns = options.columns
    index, time_ms = columns.find_given(table, "event_index"), row_times(table, options)
    time_ms = events["start_ms"] if time_ms is None else time_ms
    same = pd.DataFrame({"kind": events["kind"], "eye": events["eye"]})
    same["who"] = table.text[columns.require(table, "participant", "")]
    if index:
        same["index"] = table.text[index]
        is_between = table.text[index].isna() & events["x_px"].isna()
        events = events[~is_between | (events["kind"] != "fixation")]
    if not index or table.text[index].isna().any():
        same[["x_px", "y_px", "duration_ms"]] = events[["x_px", "y_px", "duration_ms"]]
    if flags := columns.find_given(table, "fixation_validity"):
        events = events[read_validity(table, flags)]
    same, time_ms = same.loc[events.index], time_ms[events.index]
    repeats = ((same == same.shift()) | (same.isna() & same.shift().isna())).all(axis=1)
    step_ms = time_ms.diff()
    if index:
        repeats &= ~(step_ms < 0)
    else:
        repeats &= (step_ms > 0) & (step_ms < events["duration_ms"] / 2)
    if not repeats.any() and len(events) == len(table.text):
        return None
    number = np.cumsum(~repeats)
    each = events.groupby(number)
    # A fixation's position and duration may grow from row to row, so the last row has them.
    whole = each[["x_px", "y_px", "duration_ms"]].transform("last")
    start_ms = events["start_ms"].fillna(time_ms).groupby(number).transform("first")
    return events.assign(**whole, start_ms=start_ms, time_ms=time_ms, number=number)


def _with_few_words(table: UserTable) -> list[str]:
    some = table.text.iloc[:: len(table.text) // 2000 + 1]
    return [column for column in table.columns if 0 < some[column].nunique() <= _MOST_KINDS]


def _alternates(table: UserTable, kinds: pd.Series, columns: ColumnMap) -> bool:
    if trial := columns.find(table, "trial") or columns.find(table, "stimulus"):
        within = table.text[trial] == table.text[trial].shift()
        return bool((within & (kinds != kinds.shift()) & kinds.notna()).any())
    return True
