"""What the rows of a table say of fixations, saccades and blinks."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from analysis.dataset.schema import TRIAL_KEY
from analysis.importing.columns import DATA_VIEWER, ColumnMap
from analysis.importing.options import ImportOptions
from analysis.importing.row_trials import in_trials, read_eyes
from analysis.importing.tables.gaze_columns import read_point, read_pupil, read_times
from analysis.importing.tables.plausibility import check_starts, checked_durations, read_amplitudes
from analysis.importing.tables.row_kinds import event_kinds, number_events, row_times
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.user_table import UserTable

NEEDS = (
    "A table of fixations needs x_px, y_px and duration_ms, or start_ms and end_ms in place of "
    "duration_ms. For measures by area alone, aoi can take the place of the position."
)
_LIKE_A_TIME = {"duration_ms": r"dur|dauer|len", "time_ms": r"time|zeit|stamp|^t(_|$)"}
_REPEATED_SHARE = 0.75
_NO_FIXATION_STEP_PX = 10
"""Gaze usually moves less than this between samples, and more between fixations."""


def exported_fixations(table: UserTable, options: ImportOptions) -> pd.DataFrame | None:
    """The fixations that a table of samples repeats on its rows, unless ours are asked for."""
    columns = options.columns
    if options.detect_anew or not columns.find(table, "fixation_x_px"):
        return None
    _, kinds = event_kinds(table, columns) or (None, "fixation")
    x_px, y_px = _position(table, "fixation_", options)
    events = _times(table, options).assign(x_px=x_px, y_px=y_px, kind=kinds, eye="")
    events = number_events(table, events, options)
    if events is None or (events := events[events["kind"] == "fixation"]).empty:
        return None
    events = events[events["duration_ms"] > 0]
    return events.assign(eye=None, end_ms=events["start_ms"] + events["duration_ms"])


def read_events(
    table: UserTable, kinds: pd.Series | None, usual_kind: str, options: ImportOptions
) -> tuple[UserTable, pd.DataFrame]:
    """The rows that hold events of a trial, and what they say of them."""
    columns = options.columns
    if kinds is not None and kinds.isna().any():
        if not columns.given("event"):
            table.note(
                f"{table.path}: {kinds.isna().sum()} rows are no fixation, saccade or blink, and "
                f"were left out; the first is line {kinds.isna().idxmax()}."
            )
        table = table.rows(kinds.notna())
    events = _measures(table, options, usual_kind).join(_times(table, options))
    events = events.assign(
        kind=usual_kind if kinds is None else kinds, eye=read_eyes(table, columns)
    )
    if events["duration_ms"].isna().all():
        _check_is_countable(table, events, columns)
    numbered = number_events(table, events, options)
    if numbered is None and (column := columns.find(table, "start_ms")):
        steps_ms = events["start_ms"].diff().where(_goes_on_with_trial(table, columns))
        check_starts(table, column, steps_ms, events["duration_ms"].median(), options)
    if numbered is None and (time_ms := row_times(table, options)) is not None:
        events["start_ms"] = events["start_ms"].fillna(time_ms)
    events = events if numbered is None else numbered
    table = in_trials(replace(table, text=table.text.loc[events.index]), columns)
    if numbered is not None:
        events["is_whole"] = (
            events["number"].isin(events["number"].drop(table.text.index)).eq(False)
        )
        return table, events.loc[table.text.index]
    return _without_copies(table, events.loc[table.text.index], columns)


def _position(table: UserTable, prefix: str, options: ImportOptions) -> tuple[pd.Series, pd.Series]:
    x_px, y_px = read_point(table, prefix, options, NEEDS)
    corner = [options.columns.find_given(table, f"image_{axis}_px") for axis in "xy"]
    if options.fixations_on_image and corner[0] and corner[1]:
        return x_px + table.numbers(corner[0]).fillna(0), y_px + table.numbers(corner[1]).fillna(0)
    return x_px, y_px


def _measures(table: UserTable, options: ImportOptions, kind: str) -> pd.DataFrame:
    columns = options.columns
    measures = pd.DataFrame({"x_px": np.nan, "y_px": np.nan}, index=table.text.index)
    if areas := columns.find(table, "aoi"):
        measures["aoi"] = table.text[areas]
    if "aoi" not in measures or columns.find(table, "x_px") or columns.given("x_px"):
        measures["x_px"], measures["y_px"] = _position(table, "", options)
    if kind == "saccade" or columns.find(table, "end_x_px"):
        measures["end_x_px"], measures["end_y_px"] = read_point(table, "end_", options, NEEDS)
    readers = {"amplitude_deg": read_amplitudes, "peak_velocity_deg_s": UserTable.numbers}
    for ours, read in readers.items():
        if found := columns.find(table, ours):
            measures[ours] = read(table, found)
    if (pupil := read_pupil(table, "", options)) is not None:
        measures["pupil"] = pupil.where(pupil > 0)
    return measures


def _times(table: UserTable, options: ImportOptions) -> pd.DataFrame:
    """Each event's start and duration, from any two of start, end and duration, or from one."""
    columns = options.columns
    found = {ours: columns.find(table, ours) for ours in ("start_ms", "end_ms", "duration_ms")}
    is_timed = found["duration_ms"] or (found["start_ms"] and found["end_ms"])
    if not is_timed and (typed := [n for n in found if columns.given(n) and not found[n]]):
        raise columns.missing(table, typed[0], NEEDS)
    start_ms, end_ms, duration_ms = (
        read_times(table, column, ours, options) if column else pd.Series(np.nan, table.text.index)
        for ours, column in found.items()
    )
    duration_ms = duration_ms.fillna((end_ms - start_ms).round(4))
    duration_ms = checked_durations(
        table, found["duration_ms"] or str(found["end_ms"]), duration_ms, options
    )
    return pd.DataFrame(
        {"start_ms": start_ms.fillna(end_ms - duration_ms), "duration_ms": duration_ms}
    )


def _check_is_countable(table: UserTable, events: pd.DataFrame, columns: ColumnMap) -> None:
    """Fixations need no durations. But these may have another name, or the rows may be samples."""
    used = {columns.find(table, ours) for ours in DATA_VIEWER}
    for ours, pattern in _LIKE_A_TIME.items():
        for column in (c for c in table.columns if c not in used and re.search(pattern, c.lower())):
            values = table.text[column]
            could_be_clock = events["start_ms"].isna().all() and values.nunique() > 5
            if ours == "duration_ms" or (
                could_be_clock and (values != values.shift()).mean() > 0.5
            ):
                raise InputError(
                    f"{table.path}: which column is '{ours}'? {NEEDS} If it is '{column}', add "
                    f"--column {ours}={column}; if no column is, rename that one."
                )
    steps_px = np.hypot(events["x_px"].diff(), events["y_px"].diff())
    if steps_px.count() > 30 and steps_px.median() < _NO_FIXATION_STEP_PX:
        raise columns.missing(table, "time_ms", "Its rows seem to be samples, which need times.")
    table.note(
        f"{table.path} has no durations, so its fixations can only be counted. If it has, name "
        "their column with --column duration_ms=NAME."
    )


def _without_copies(
    table: UserTable, events: pd.DataFrame, columns: ColumnMap
) -> tuple[UserTable, pd.DataFrame]:
    """Leave out rows that were pasted twice: no two events of an eye start at the same time."""
    copies = events.duplicated(keep=False) & events["start_ms"].notna()
    copies = table.text[copies].duplicated().reindex(events.index, fill_value=False).astype(bool)
    if events["start_ms"].isna().all():
        copies = _repeats_per_sample(table, events, columns)
    if copies.any():
        table.note(
            f"{table.path}: rows that repeat an earlier event exactly were left out "
            f"({copies.sum()}, the first in line {copies.idxmax()})."
        )
        return table.rows(~copies), events[~copies]
    return table, events


def _repeats_per_sample(table: UserTable, events: pd.DataFrame, columns: ColumnMap) -> pd.Series:
    """Without times, rows are an event's samples if most share place and duration with the last."""
    same = events[["x_px", "y_px", "duration_ms"]]
    repeats = (same == same.shift()).all(axis=1) & _goes_on_with_trial(table, columns)
    return repeats & (repeats.sum() > _REPEATED_SHARE * events["x_px"].count())


def _goes_on_with_trial(table: UserTable, columns: ColumnMap) -> pd.Series:
    keys = filter(None, (columns.find(table, ours) for ours in (*TRIAL_KEY, "stimulus")))
    cells = table.text[list(keys)].fillna("")
    return (cells == cells.shift()).all(axis=1)
