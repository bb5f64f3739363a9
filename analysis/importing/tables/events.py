"""A table of fixations or saccades, and the events that a table of samples repeats on its rows."""

import re

import numpy as np
import pandas as pd

from analysis.dataset.schema import EVENT_TABLES, STIMULUS, TABLES, TRIAL_KEY
from analysis.importing.parts import Part, PartInfo
from analysis.importing.tables.gaze_table import (
    DAMAGED_DECIMALS,
    STRAY_SHARE,
    GazeTable,
    NoGazeError,
)
from analysis.importing.tables.own_tables import event_kinds
from analysis.importing.tables.trials import (
    find_row_trials,
    in_trials,
    named_areas,
    shown_areas,
    split_trials,
)
from analysis.importing.variables import apart_from
from analysis.importing.words import NUMBERED_COLUMNS
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.messages import PHASES

NEEDS = (
    "A table of fixations needs x_px, y_px and duration_ms, or start_ms and end_ms in place of "
    "duration_ms. For measures by area alone, aoi can take the place of the position."
)
_LIKE_A_TIME = {"duration_ms": r"dur|dauer|len", "time_ms": r"time|zeit|stamp|^t(_|$)"}
_OF_AN_EVENT = ["start_ms", "duration_ms", "x_px", "aoi"]
_REPEATED_SHARE = 0.75
_NO_FIXATION_STEP_PX = 10
"""Gaze usually moves less than this between samples, and more between fixations."""


def read_event_table(gaze: GazeTable) -> Part:
    """Read a table of fixations, of saccades if it has end positions, or of several kinds."""
    if gaze.settings.cuts_at_messages:
        raise InputError(
            f"{gaze.table.path}: a table of events has no messages to cut trials at. Leave out "
            "--start-message and --end-message; in Data Viewer, an interest period does this."
        )
    is_saccades = not gaze.has("event") and (
        gaze.has("end_x_px") or gaze.table.find("CURRENT_SAC_START_X")
    )
    gaze, events = _read_events(gaze, "saccade" if is_saccades else "fixation")
    times = events[["eye", "start_ms"]].assign(end_ms=events["start_ms"] + events["duration_ms"])
    is_per_sample = "number" in events and events["number"].duplicated().any()
    if is_per_sample:
        times = times.assign(start_ms=events["time_ms"], end_ms=events["time_ms"])
    trials, keys, varying = split_trials(gaze, find_row_trials(gaze, times, NEEDS))
    places = keys.groupby(TRIAL_KEY).ngroup()

    # `zero_ms` is the trial's onset in the table's own times, and `onset_ms` on the tracker's.
    onset_ms = gaze.numbers("period_start_ms").fillna(gaze.numbers("trial_start_ms"))
    zero_ms = _period_delay(onset_ms - gaze.numbers("trial_start_ms"), times["end_ms"])
    if (is_per_sample or gaze.format.is_fixed) and not gaze.format.counts_from_onset:
        onset_ms = zero_ms = times["start_ms"].groupby(places).transform("min")
    if is_per_sample:
        events = _one_row_each(events, places)
    events = events.join(keys).assign(
        phase=_phases(gaze),
        eye=events["eye"].replace("", np.nan),
        start_ms=events["start_ms"] - zero_ms,
        tracker_start_ms=events["start_ms"] - zero_ms + onset_ms,
    )
    duration_ms = gaze.numbers("period_end_ms") - onset_ms
    measured = {"tracker_onset_ms": onset_ms, "stimulus_duration_ms": duration_ms}
    tables = {"trials": trials.assign(**{n: ms for n, ms in measured.items() if n not in trials})}
    if gaze.has("aois_shown"):
        tables["named_areas"] = shown_areas(gaze, keys)
    elif "aoi" in events:
        tables["named_areas"] = named_areas(events, events["aoi"])

    # Data Viewer gives a trial without events one row that has none of their values.
    events = events.dropna(subset=events.columns.intersection(_OF_AN_EVENT), how="all")
    further = gaze.table.without(set(gaze.table.columns) - set(varying)).typed()
    for kind, own in events.groupby("kind"):
        name = EVENT_TABLES[kind]
        tables[name] = own.filter(TABLES[name]).join(apart_from(further, name))
    if "fixations" in tables and gaze.has("aoi_number"):
        tables["fixations"] = tables["fixations"].join(_numbered_areas(gaze, events))
    if "saccades" in tables and gaze.has("holds_blink"):
        tables |= _saccades_and_blinks(gaze, tables["saccades"], zero_ms, onset_ms)
    kind = "saccades" if is_saccades else "fixations"
    return Part(PartInfo(path=gaze.table.path, kind=kind), tables)


def exported_events(gaze: GazeTable) -> pd.DataFrame | None:
    """The events that a table of samples repeats on its rows, unless ours are asked for.

    Each row of an event has its ``number``, ``kind``, ``start_ms``, ``end_ms`` and position.
    """
    if gaze.settings.detect_anew or not gaze.has("fixation_x_px"):
        return None
    x_px, y_px = _position(gaze, "fixation_")
    kinds = _kinds(gaze) if gaze.has("event") else "fixation"
    events = _times(gaze).assign(x_px=x_px, y_px=y_px, kind=kinds, eye="")
    numbered = _number_events(gaze, events)
    if numbered is None or not (numbered["kind"] == "fixation").any():
        return None
    events = numbered[numbered["kind"].notna() & (numbered["duration_ms"] > 0)]
    events = events.assign(end_ms=events["start_ms"] + events["duration_ms"])
    blinks = gaze.numbers("blink_index").drop(events.index).loc[lambda numbers: numbers > 0]
    time_ms = gaze.times("time_ms")
    number = -((blinks.diff() != 0) | (time_ms[blinks.index].diff() < 0)).cumsum()
    each = time_ms[blinks.index].groupby(number)
    start_ms, end_ms = each.transform("min"), each.transform("max") + time_ms.diff().median()
    rows = {"number": number, "kind": "blink", "start_ms": start_ms, "end_ms": end_ms}
    return pd.concat([events, pd.DataFrame(rows, blinks.index)]).assign(eye=None)


def _read_events(gaze: GazeTable, usual_kind: str) -> tuple[GazeTable, pd.DataFrame]:
    """The rows that hold events of a trial, and what they say of them."""
    if gaze.format.is_fixed:
        gaze = gaze.rows(gaze.cells("message").isna() | gaze.cells("x_px").notna())
        clock = gaze.times("time_ms" if gaze.has("time_ms") else "start_ms")
        shown = in_trials(gaze, clock)
    if gaze.has("event"):
        is_other = _kinds(gaze).isna()
        if is_other.any() and "event" not in gaze.named_by_user and not gaze.format.is_fixed:
            gaze.note(
                f"{is_other.sum()} rows are no fixation, saccade or blink, and were left out; the "
                f"first is line {is_other.idxmax()}."
            )
        gaze = gaze.rows(~is_other)
    if gaze.has("validity") and not gaze.format.is_fixed:
        gaze = gaze.rows(gaze.is_valid(""))
    events = _measures(gaze, usual_kind).join(_times(gaze))
    events = events.assign(kind=_kinds(gaze) if gaze.has("event") else usual_kind, eye=gaze.eyes())
    if events["duration_ms"].isna().all():
        _check_is_countable(gaze, events)
    numbered = _number_events(gaze, events)
    if numbered is None:
        _check_starts(gaze, events)
        events["start_ms"] = events["start_ms"].fillna(_row_times(gaze))
        events = events if gaze.format.is_fixed else events[~_copies(gaze, events)]
    else:
        events = numbered
    if not gaze.format.is_fixed:
        shown = in_trials(gaze, events["start_ms"])
    is_shown = events.index.isin(shown.index)
    if numbered is not None:
        events["is_whole"] = ~events["number"].isin(events["number"][~is_shown])
    if not is_shown.any():
        raise NoGazeError(f"{gaze.table.path}: none of its rows is an event. Leave the file out.")
    return shown.rows(shown.index.isin(events.index)), events[is_shown]


def _kinds(gaze: GazeTable) -> pd.Series:
    kinds, words = event_kinds(gaze.cells("event")), gaze.cells("event")
    if kinds.isna().all() and "event" in gaze.named_by_user:
        raise gaze.fault(
            "event",
            words.notna(),
            "is no kind of event. gazelab knows fixation, saccade and blink. To read only the rows "
            f"of one value, write --rows {gaze.columns['event']}={words.mode()[0]} instead.",
        )
    return kinds


def _position(gaze: GazeTable, prefix: str) -> tuple[pd.Series, pd.Series]:
    x_px, y_px = gaze.point(prefix, NEEDS)
    if not gaze.format.fixations_on_image:
        return x_px, y_px
    return x_px + gaze.numbers("image_x_px").fillna(0), y_px + gaze.numbers("image_y_px").fillna(0)


def _measures(gaze: GazeTable, kind: str) -> pd.DataFrame:
    measures = pd.DataFrame({"x_px": np.nan, "y_px": np.nan}, index=gaze.index)
    if gaze.has("aoi", "aoi_number"):
        measures["aoi"] = gaze.cells("aoi").mask(gaze.is_marked_lost("aoi"))
    if "aoi" not in measures or gaze.has("x_px") or gaze.settings.columns.given("x_px"):
        measures["x_px"], measures["y_px"] = _position(gaze, "")
    if kind == "saccade" or gaze.has("end_x_px"):
        measures["end_x_px"], measures["end_y_px"] = gaze.point("end_", NEEDS)
    amplitude_deg = gaze.numbers("amplitude_deg")
    files = gaze.table.by_file(amplitude_deg.dropna() > 180)
    if any(is_large.sum() > 2 * STRAY_SHARE * len(is_large) for is_large in files):
        cause = f"is more degrees than an eye can turn. If it is not in pixels: {DAMAGED_DECIMALS}"
        raise gaze.fault("amplitude_deg", amplitude_deg > 180, cause)
    return measures.assign(
        amplitude_deg=amplitude_deg,
        peak_velocity_deg_s=gaze.numbers("peak_velocity_deg_s"),
        pupil=gaze.pupil("").replace(0, np.nan),
    )


def _times(gaze: GazeTable) -> pd.DataFrame:
    """Each event's start and duration, from any two of start, end and duration, or from one."""
    names = ("start_ms", "end_ms", "duration_ms")
    if not (gaze.has("duration_ms") or (gaze.has("start_ms") and gaze.has("end_ms"))):
        for ours in filter(gaze.settings.columns.given, names):
            gaze.require(ours, NEEDS)
    start_ms, end_ms, duration_ms = map(gaze.times, names)
    duration_ms = duration_ms.fillna((end_ms - start_ms).round(4))
    ours = "duration_ms" if gaze.has("duration_ms") else "end_ms"
    is_negative, cause = duration_ms < 0, "ends the event before it starts."
    if is_negative.mean() > STRAY_SHARE:
        raise gaze.fault(ours, is_negative, f"{cause} Correct the row.")
    if is_negative.any():
        gaze.table.note(str(gaze.fault(ours, is_negative, f"{cause} Its duration was left empty.")))
    for usual_ms in map(pd.Series.median, gaze.table.by_file(duration_ms[duration_ms > 0])):
        if gaze.doubts_units and (usual_ms < 3 or usual_ms > 20_000):
            cause = f"is in another unit: the median event would last {usual_ms:g} ms."
            advice = gaze.unit_advice(ours, usual_ms, 20)
            raise gaze.fault(ours, duration_ms > 0, f"{cause} {advice}")
    duration_ms = duration_ms.mask(is_negative)
    start_ms = start_ms.fillna(end_ms - duration_ms)
    return pd.DataFrame({"start_ms": start_ms, "duration_ms": duration_ms})


def _row_times(gaze: GazeTable) -> pd.Series:
    """The time of each row of events. Another column of such a name may hold a trial's date."""
    stamps = gaze.cells("time_ms")
    is_clock = gaze.format.is_fixed or "time_ms" in gaze.named_by_user
    if not is_clock:
        is_number = stamps.dropna().str.fullmatch(r"[\d.,]+").all()
        is_clock = is_number and (stamps != stamps.shift()).mean() > 0.9
    return gaze.times("time_ms") if is_clock else pd.Series(np.nan, gaze.index)


def _number_events(gaze: GazeTable, events: pd.DataFrame) -> pd.DataFrame | None:
    """Give the rows that repeat one event its ``number``, and its start, duration and position.

    `events` has these as each row gives them, with its ``kind`` and ``eye``. Returns None if each
    row is another event.
    """
    time_ms, index = _row_times(gaze).fillna(events["start_ms"]), gaze.cells("event_index")
    same = events[["kind", "eye"]].assign(participant=gaze.cells("participant"), index=index)
    if index.isna().any():
        same[["x_px", "y_px", "duration_ms"]] = events[["x_px", "y_px", "duration_ms"]]
    is_event = gaze.is_valid("fixation_")
    if gaze.has("event_index"):
        is_event &= index.notna() | events["x_px"].notna() | (events["kind"] != "fixation")
    events, same, time_ms = events[is_event], same[is_event], time_ms[is_event]
    repeats = ((same == same.shift()) | (same.isna() & same.shift().isna())).all(axis=1)
    step_ms = time_ms.diff()
    if gaze.has("event_index"):
        repeats &= ~(step_ms < -events["duration_ms"].shift() / 2)  # The clock starts again.
    else:
        repeats &= (step_ms > 0) & (step_ms < events["duration_ms"] / 2)
    if not repeats.any() and is_event.all():
        return None
    gaze.table.require_single()
    number = np.cumsum(~repeats)
    # A fixation's position and duration may grow from row to row, so the last row has them.
    whole = events.groupby(number)[["x_px", "y_px", "duration_ms"]].transform("last")
    start_ms = events["start_ms"].fillna(time_ms).groupby(number).transform("min")
    return events.assign(**whole, start_ms=start_ms, time_ms=time_ms, number=number)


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


def _goes_on_with_trial(gaze: GazeTable) -> pd.Series:
    cells = pd.concat([gaze.cells(ours).fillna("") for ours in (*TRIAL_KEY, "stimulus")], axis=1)
    return (cells == cells.shift()).all(axis=1)


def _copies(gaze: GazeTable, events: pd.DataFrame) -> pd.Series:
    """Mark rows that were pasted twice: no two events of an eye start at the same time."""
    if events["start_ms"].notna().any():
        is_twin = events.duplicated(keep=False) & events["start_ms"].notna()
        copies = gaze.table.text[is_twin].duplicated().reindex(gaze.index, fill_value=False)
    else:  # Without times, rows are an event's samples if most have the place of the row before.
        same = events[["x_px", "y_px", "duration_ms"]]
        copies = (same == same.shift()).all(axis=1) & _goes_on_with_trial(gaze)
        if copies.any():
            gaze.table.require_single()
        copies &= copies.sum() > _REPEATED_SHARE * events["x_px"].count()
    if copies.any():
        gaze.note(
            f"rows that repeat an earlier event exactly were left out ({copies.sum()}, the first "
            f"in line {copies.idxmax()})."
        )
    return copies.astype(bool)


def _check_starts(gaze: GazeTable, events: pd.DataFrame) -> None:
    """Refuse steps between a trial's events that are a thousand times off their durations."""
    units, by_file = gaze.settings.units, gaze.table.by_file
    if not (gaze.doubts_units and gaze.has("start_ms")) or units.duration:
        return
    steps_ms = events["start_ms"].diff().where(_goes_on_with_trial(gaze))
    files = zip(by_file(steps_ms[steps_ms > 0]), by_file(events["duration_ms"]), strict=True)
    for own_ms, durations_ms in files:
        usual_ms = durations_ms.median()
        if len(own_ms) < 5 or not usual_ms > 0:
            continue
        low_ms, apart_ms, high_ms = np.quantile(own_ms.to_numpy(), [0.25, 0.5, 0.75])
        if high_ms < 0.005 * usual_ms or low_ms > 700 * usual_ms:
            advice = gaze.unit_advice("start_ms", apart_ms, usual_ms / 5).removesuffix(".")
            raise gaze.fault(
                "start_ms",
                steps_ms > 0,
                f"is in another unit than the durations: events of {usual_ms:g} ms would start "
                f"{apart_ms:g} ms apart. {advice} --unit duration={units.time or 'ms'}.",
            )


def _check_is_countable(gaze: GazeTable, events: pd.DataFrame) -> None:
    """Fixations need no durations. But these may have another name, or the rows may be samples."""
    table = gaze.table
    others = [column for column in table.columns if column not in gaze.columns.values()]
    for ours, pattern in _LIKE_A_TIME.items():
        for column in (column for column in others if re.search(pattern, column.lower())):
            values = table.text[column]
            ticks = values.nunique() > 5 and (values != values.shift()).mean() > 0.5
            if ours == "duration_ms" or (ticks and events["start_ms"].isna().all()):
                raise InputError(
                    f"{table.path}: which column is '{ours}'? {NEEDS} If it is '{column}', add "
                    f"--column {ours}={column}; if no column is, rename that one."
                )
    steps_px = np.hypot(events["x_px"].diff(), events["y_px"].diff())
    if steps_px.count() > 30 and steps_px.median() < _NO_FIXATION_STEP_PX:
        gaze.require("time_ms", "Its rows seem to be samples, which need times.")
    gaze.note(
        "it has no durations, so its fixations can only be counted. If it has, name their column "
        "with --column duration_ms=NAME."
    )


def _numbered_areas(gaze: GazeTable, events: pd.DataFrame) -> pd.DataFrame:
    """The `NUMBERED_COLUMNS`, by which all of a task's files together tell if areas are words."""
    numbers = pd.to_numeric(gaze.cells("aoi_number"), errors="coerce")[events.index]
    labels, as_word = gaze.cells("aoi_label")[events.index], numbers.astype("Int64").astype("str")
    if gaze.columns.get("aoi") in (None, gaze.columns.get("aoi_label")):
        # As gazelab names the words of its own texts, so that two "the" stay apart.
        as_word = (as_word + " " + labels).fillna(as_word)
    elif gaze.columns["aoi"] != gaze.columns["aoi_number"]:
        as_word[:] = None
    return pd.DataFrame(dict(zip(NUMBERED_COLUMNS, (numbers, labels, as_word), strict=True)))


def _phases(gaze: GazeTable) -> pd.Series | str:
    if not gaze.has("phase"):
        return STIMULUS
    phases = gaze.cells("phase").str.lower()
    if not phases.isin(PHASES).all():
        cause = f"is no phase. Write one of {', '.join(PHASES)}."
        raise gaze.fault("phase", ~phases.isin(PHASES), cause)
    return phases


def _period_delay(delay_ms: pd.Series, end_ms: pd.Series) -> pd.Series:
    """When the interest period, which is our onset, begins in a report's own times.

    Data Viewer counts from the trial's start, `delay_ms` earlier, or by a preference from the
    period's. In the second case, some events seem to end before the period begins.
    """
    counts_from_trial = (end_ms < delay_ms).sum() <= 0.01 * len(end_ms)
    return delay_ms.fillna(0) if counts_from_trial else pd.Series(0.0, delay_ms.index)


def _saccades_and_blinks(
    gaze: GazeTable, saccades: pd.DataFrame, zero_ms: pd.Series, onset_ms: pd.Series
) -> dict[str, pd.DataFrame]:
    """EyeLink wraps each blink in a saccade, whose amplitude and speed are those of the lid."""
    is_blink = gaze.table.flags(gaze.columns["holds_blink"]).fillna(False)[saccades.index]
    blinks = saccades.loc[is_blink, [*TRIAL_KEY, "phase", "eye", "start_ms", "duration_ms"]]
    if gaze.has("blink_start_ms") and gaze.has("blink_duration_ms"):
        start_ms = gaze.numbers("blink_start_ms") - zero_ms
        duration_ms = gaze.numbers("blink_duration_ms")
        blinks.update(pd.DataFrame({"start_ms": start_ms, "duration_ms": duration_ms}))
    blinks["tracker_start_ms"] = blinks["start_ms"] + onset_ms
    saccades = saccades.copy()
    saccades.loc[is_blink, ["amplitude_deg", "peak_velocity_deg_s"]] = np.nan
    return {"saccades": saccades, "blinks": blinks}
