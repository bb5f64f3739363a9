"""A table of fixations or saccades: a Data Viewer report, or any other through --column."""

import numpy as np
import pandas as pd

from analysis.dataset.schema import TABLES, TRIAL_KEY
from analysis.importing.columns import ColumnMap
from analysis.importing.gaze_table import phase_column, read_clocks, split_trials
from analysis.importing.options import ImportOptions
from analysis.importing.part import Part, PartInfo
from analysis.importing.plausibility import check_durations, read_amplitudes, read_positions
from analysis.importing.row_trials import find_row_trials, read_eyes
from analysis.importing.variables import apart_from
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.messages import PHASES
from stimuli_tools.common.user_table import UserTable

NEEDS = (
    "A table of fixations needs participant, trial, x_px, y_px and duration_ms, "
    "or start_ms and end_ms in place of duration_ms."
)


def read_event_table(table: UserTable, options: ImportOptions) -> Part:
    """Read a table with one row for each fixation or, if it has end positions, each saccade."""
    columns = options.columns
    is_saccades = columns.find(table, "end_x_px") or table.find("CURRENT_SAC_START_X")
    info = PartInfo(
        path=table.path, kind="saccades" if is_saccades else "fixations", columns_seen=table.columns
    )
    columns.require(table, "participant", NEEDS)
    if options.start_message or options.end_message:
        raise InputError(
            f"{table.path}: a table of events has no messages to cut trials at. Leave out "
            "--start-message and --end-message; in Data Viewer, an interest period does this."
        )
    events = _measures(table, options, info.kind).join(_times(table, columns))
    events["eye"] = read_eyes(table, columns)
    table, events = _without_copies(table, events)
    times = events[["eye", "start_ms"]].assign(end_ms=events["start_ms"] + events["duration_ms"])
    keys = find_row_trials(table, columns, times, NEEDS)
    trials, row_keys, varying = split_trials(table, keys, options)

    clocks = read_clocks(table)
    delay_ms = _period_delay(clocks, times["end_ms"])
    events = row_keys.join(events).assign(
        phase=_phases(table, columns),
        eye=events["eye"].replace("", np.nan),
        start_ms=events["start_ms"] - delay_ms,
        tracker_start_ms=events["start_ms"] - delay_ms + clocks["onset_ms"],
    )
    measured = {
        "tracker_onset_ms": clocks["onset_ms"],
        "stimulus_duration_ms": clocks["end_ms"] - clocks["onset_ms"],
    }
    trials = trials.assign(**{name: ms for name, ms in measured.items() if name not in trials})

    further = table.without(set(table.columns) - set(varying)).typed()
    events = events.join(apart_from(further, info.kind))
    # Data Viewer gives a trial without events one row that has none of their values.
    events = events.dropna(subset=["start_ms", "duration_ms", "x_px"], how="all")
    tables = {"trials": trials, info.kind: events}
    if is_saccades:
        tables |= _saccades_and_blinks(table, events, delay_ms, clocks["onset_ms"])
    return Part(info, tables)


def _measures(table: UserTable, options: ImportOptions, kind: str) -> pd.DataFrame:
    columns = options.columns
    measures: dict[str, pd.Series] = {}
    extents_px = dict(zip("xy", options.resolution_px or (None, None), strict=True))
    for ours in ("x_px", "y_px", "end_x_px", "end_y_px"):
        if ours in TABLES[kind]:
            column = columns.require(table, ours, NEEDS)
            measures[ours] = read_positions(table, column, extents_px[ours[-4]])
    readers = {"amplitude_deg": read_amplitudes}
    for ours in ("pupil", "amplitude_deg", "peak_velocity_deg_s"):
        if ours in TABLES[kind] and (found := columns.find(table, ours)):
            measures[ours] = readers.get(ours, UserTable.numbers)(table, found)
    if "pupil" in measures:
        measures["pupil"] = measures["pupil"].where(measures["pupil"] > 0)
    return pd.DataFrame(measures)


def _times(table: UserTable, columns: ColumnMap) -> pd.DataFrame:
    """Each event's start and duration, from any two of start, end and duration, or the last."""
    found = {ours: columns.find(table, ours) for ours in ("start_ms", "end_ms", "duration_ms")}
    if not found["duration_ms"] and not (found["start_ms"] and found["end_ms"]):
        typed = [ours for ours in found if columns.given(ours) and not found[ours]]
        raise columns.missing(table, typed[0] if typed else "duration_ms", NEEDS)
    start_ms, end_ms, duration_ms = (
        table.numbers(column) if column else pd.Series(np.nan, index=table.text.index)
        for column in found.values()
    )
    duration_ms = duration_ms.fillna(end_ms - start_ms)
    check_durations(table, found["duration_ms"] or str(found["end_ms"]), duration_ms)
    return pd.DataFrame(
        {"start_ms": start_ms.fillna(end_ms - duration_ms), "duration_ms": duration_ms}
    )


def _without_copies(table: UserTable, events: pd.DataFrame) -> tuple[UserTable, pd.DataFrame]:
    """Leave out rows that were pasted twice: no two events of an eye start at the same time."""
    copies = events.duplicated(keep=False) & events["start_ms"].notna()
    copies = table.text[copies].duplicated().reindex(events.index, fill_value=False).astype(bool)
    if copies.any():
        table.note(
            f"{table.path}: rows that repeat an earlier row exactly were left out "
            f"({copies.sum()}, the first in line {copies.idxmax()})."
        )
        return table.rows(~copies), events[~copies]
    return table, events


def _phases(table: UserTable, columns: ColumnMap) -> pd.Series | str:
    column = phase_column(table, columns)
    if column is None:
        return "stimulus"
    phases = table.text[column].str.lower()
    if (unknown := ~phases.isin(PHASES)).any():
        raise table.fault(column, unknown, f"is no phase. Write one of {', '.join(PHASES)}.")
    return phases


def _period_delay(clocks: pd.DataFrame, end_ms: pd.Series) -> pd.Series:
    """How much later than the report's times the interest period, which is our onset, begins.

    Data Viewer counts from the trial's start or, by a preference, from the period's. In the
    second case, some events seem to end before the period begins.
    """
    delay_ms = (clocks["onset_ms"] - clocks["trial_ms"]).fillna(0)
    return delay_ms * ((end_ms < delay_ms).sum() <= 0.01 * len(end_ms))


def _saccades_and_blinks(
    table: UserTable, saccades: pd.DataFrame, delay_ms: pd.Series, onset_ms: pd.Series
) -> dict[str, pd.DataFrame]:
    """EyeLink wraps each blink in a saccade, whose amplitude and speed are those of the lid."""
    if not table.find("CURRENT_SAC_CONTAINS_BLINK"):
        return {}
    is_blink = table.flags("CURRENT_SAC_CONTAINS_BLINK").fillna(False)[saccades.index]
    blinks = saccades.loc[is_blink, [*TRIAL_KEY, "phase", "eye", "start_ms", "duration_ms"]]
    if table.find("CURRENT_SAC_BLINK_START") and table.find("CURRENT_SAC_BLINK_DURATION"):
        start_ms = table.numbers("CURRENT_SAC_BLINK_START") - delay_ms
        duration_ms = table.numbers("CURRENT_SAC_BLINK_DURATION")
        blinks.update(pd.DataFrame({"start_ms": start_ms, "duration_ms": duration_ms}))
    blinks["tracker_start_ms"] = blinks["start_ms"] + onset_ms
    saccades = saccades.copy()
    saccades.loc[is_blink, ["amplitude_deg", "peak_velocity_deg_s"]] = np.nan
    return {"saccades": saccades, "blinks": blinks}
