"""A table of fixations or saccades: a Data Viewer report, or any other through --column."""

import numpy as np
import pandas as pd

from analysis.dataset.schema import EVENT_TABLES, TABLES, TRIAL_KEY
from analysis.importing.columns import ColumnMap
from analysis.importing.options import ImportOptions
from analysis.importing.part import Part, PartInfo
from analysis.importing.row_trials import find_row_trials
from analysis.importing.tables.event_rows import NEEDS, read_events
from analysis.importing.tables.row_kinds import event_kinds
from analysis.importing.tables.trials import phase_column, read_clocks, split_trials
from analysis.importing.variables import apart_from
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.messages import PHASES
from stimuli_tools.common.user_table import UserTable


def read_event_table(table: UserTable, options: ImportOptions) -> Part:
    """Read a table of fixations, of saccades if it has end positions, or of several kinds."""
    columns = options.columns
    if options.start_message or options.end_message:
        raise InputError(
            f"{table.path}: a table of events has no messages to cut trials at. Leave out "
            "--start-message and --end-message; in Data Viewer, an interest period does this."
        )
    kind_column, kinds = event_kinds(table, columns) or (None, None)
    is_saccades = not kind_column and (
        columns.find(table, "end_x_px") or table.find("CURRENT_SAC_START_X")
    )
    info = PartInfo(path=table.path, kind="saccades" if is_saccades else "fixations")
    table, events = read_events(table, kinds, "saccade" if is_saccades else "fixation", options)
    table = table.without([kind_column] if kind_column else [])
    times = events[["eye", "start_ms"]].assign(end_ms=events["start_ms"] + events["duration_ms"])
    is_per_sample = "number" in events and events["number"].duplicated().any()
    if is_per_sample:
        times = times.assign(start_ms=events["time_ms"], end_ms=events["time_ms"])
    keys = find_row_trials(table, columns, times, NEEDS)
    trials, row_keys, varying = split_trials(table, keys, options)

    clocks = read_clocks(table)
    delay_ms = _period_delay(clocks, times["end_ms"])
    if is_per_sample:
        places = row_keys.groupby(TRIAL_KEY).ngroup()
        clocks["onset_ms"] = delay_ms = events["time_ms"].groupby(places).transform("min")
        events = _one_row_each(events, places)
    events = events.join(row_keys).assign(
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

    # Data Viewer gives a trial without events one row that has none of their values.
    events = events.dropna(
        subset=events.filter(["start_ms", "duration_ms", "x_px", "aoi"]).columns, how="all"
    )
    further = table.without(set(table.columns) - set(varying)).typed()
    tables = {"trials": trials}
    for kind, own in events.groupby("kind"):
        name = EVENT_TABLES[kind]
        tables[name] = own.filter(dict.fromkeys([*TABLES[name], "aoi"])).join(
            apart_from(further, name)
        )
    if is_saccades and "saccades" in tables:
        tables |= _saccades_and_blinks(table, tables["saccades"], delay_ms, clocks["onset_ms"])
    _note_shared_labels(table, row_keys, columns)
    return Part(info, tables)


def _one_row_each(events: pd.DataFrame, trials: pd.Series) -> pd.DataFrame:
    """Of rows that repeat an event, keep one in each trial. An event in two is cut between them."""
    step_ms = events["time_ms"].diff().median()
    each = events["time_ms"].groupby([events["number"], trials])
    is_cut = ~events["is_whole"] | (trials.groupby(events["number"]).transform("nunique") > 1)
    end_ms = np.minimum(events["start_ms"] + events["duration_ms"], each.transform("max") + step_ms)
    start_ms = events["start_ms"].mask(is_cut, each.transform("min"))
    duration_ms = events["duration_ms"].mask(is_cut, (end_ms - start_ms).clip(lower=0))
    cut = events.assign(start_ms=start_ms, duration_ms=duration_ms, clipped=is_cut)
    return cut[each.cumcount() == 0]


def _note_shared_labels(table: UserTable, keys: pd.DataFrame, columns: ColumnMap) -> None:
    """In a text, two areas may have one label, such as "the"."""
    label, number = columns.find(table, "aoi"), table.find("CURRENT_FIX_INTEREST_AREA_ID")
    if label and number:
        each = table.text[number].groupby([*(keys[name] for name in TRIAL_KEY), table.text[label]])
        if (shared := each.transform("nunique") > 1).any():
            cause = "names several areas of its trial, which count as one. To keep them apart, add"
            table.note(str(table.fault(label, shared, f"{cause} --column aoi={number}.")))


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
