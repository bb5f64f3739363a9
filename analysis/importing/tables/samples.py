"""A table of samples, such as Data Viewer's sample report, whose events are then detected."""

from pathlib import Path

import numpy as np
import pandas as pd

from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.spans import TrialSpan
from analysis.dataset.tidy import tidy_recording, write_samples
from analysis.importing.columns import ColumnMap
from analysis.importing.options import ImportOptions
from analysis.importing.part import Part, PartInfo
from analysis.importing.recordings import note_missing_baselines
from analysis.importing.row_trials import SOURCE_KEY, find_row_trials, in_trials, read_eyes
from analysis.importing.tables.event_rows import exported_fixations
from analysis.importing.tables.gaze_columns import MAX_ODD_SHARE, read_times
from analysis.importing.tables.plausibility import check_sample_steps
from analysis.importing.tables.row_kinds import find_samples
from analysis.importing.tables.sample_gaze import NEEDS, read_gaze
from analysis.importing.tables.sample_trials import cut_at_messages, read_messages, whole_trial
from analysis.importing.tables.trials import read_clocks, split_trials
from analysis.importing.variables import stack
from analysis.io.recording import EYES, Recording
from analysis.io.segments import Segment, rows_of_segments
from stimuli_tools.common.user_table import UserTable


def holds_samples(table: UserTable, columns: ColumnMap) -> bool:
    """Whether a table is read for its samples, not for its events."""
    is_events = any(columns.find(table, ours) for ours in ("start_ms", "duration_ms"))
    if is_events and columns.find_given(table, "x_px") and not columns.given("fixation_x_px"):
        return False
    if any(columns.find(table, f"{which}_x_px") for which in (*EYES, "fixation")):
        return True
    return not is_events and columns.find(table, "time_ms") is not None


def read_sample_report(whole: UserTable, options: ImportOptions, folder: Path) -> Part:
    """Read the table, and write each participant's samples into `folder`."""
    columns = options.columns
    clock = columns.require(whole, "time_ms", NEEDS)
    time_ms = read_times(whole, clock, "time_ms", options)
    table = whole.rows(find_samples(whole, columns))
    table = _without(table, clock, time_ms[table.text.index].isna(), "leaves a sample untimed.")
    fixations = exported_fixations(table, options)
    table = in_trials(table, columns)
    times = pd.DataFrame({"eye": "", "start_ms": time_ms, "end_ms": time_ms}).loc[table.text.index]
    rows = find_row_trials(table, columns, times, NEEDS)
    rows["segment"] = rows.groupby(SOURCE_KEY, sort=False).ngroup() + 1
    if (alone := ~rows["segment"].duplicated(keep=False)).any():
        table.note(
            f"{table.path}, line {alone.idxmax()}: this sample is a trial by itself. Check the "
            "cells that name its participant, trial and stimulus."
        )
    timelines = read_messages(whole, columns, time_ms, rows["segment"])
    rows = rows.assign(
        time_ms=time_ms, eye=read_eyes(table, columns), onset_ms=read_clocks(table)["onset_ms"]
    )
    rows = rows.join(read_gaze(table, rows, options)).sort_values(["segment", "time_ms"])
    rows = _rising(table, clock, rows, options)
    segments, places = _segments(rows), rows_of_segments(rows)
    if options.start_message or options.end_message:
        spans = cut_at_messages(table, segments, timelines, options)
        note_missing_baselines(str(table.path), spans, options, table.note)
    else:
        onsets_ms = rows["onset_ms"].to_numpy()
        spans = [
            whole_trial(s, onsets_ms[places[s.number].start], timelines.get(s.number, []))
            for s in segments
        ]
    trials, keyed = _trials(table, rows, spans, options)

    info = PartInfo(path=table.path, kind="samples")
    part, tidied = Part(info, {}, folder), []
    for participant, own in rows.groupby("participant", sort=False):
        if participant in keyed:
            tidied.append(_tidy(table, own, keyed[participant], fixations, options))
            info.samples_of.append(participant)
            write_samples(tidied[-1].pop("samples"), part.samples_file(participant))
    part.tables = {name: stack(each[name] for each in tidied) for name in tidied[0]}
    info.has_own_fixations = fixations is not None
    measured = part.tables["trials"]
    measured = measured[[*TRIAL_KEY, *measured.columns.difference(trials.columns)]]
    part.tables["trials"] = trials.merge(measured, on=TRIAL_KEY)
    return part


def _without(table: UserTable, clock: str, odd: pd.Series, cause: str) -> UserTable:
    """Leave out a few odd rows with a note, and refuse many."""
    if odd.mean() > MAX_ODD_SHARE:
        remedy = "A spreadsheet may have rounded the times: use the original file."
        raise table.fault(clock, odd, f"{cause} So do {odd.sum() - 1} more. {remedy}")
    if odd.any():
        table.note(str(table.fault(clock, odd, f"{cause} Such rows were left out ({odd.sum()}).")))
    return table.rows(~odd.reindex(table.text.index)) if odd.any() else table


def _rising(
    table: UserTable, clock: str, rows: pd.DataFrame, options: ImportOptions
) -> pd.DataFrame:
    """At 2000 Hz each whole millisecond is there twice, the second time half a one later."""
    step_ms = rows["time_ms"].groupby(rows["segment"]).diff()
    check_sample_steps(table, clock, step_ms[step_ms > 0].median(), (step_ms == 0).mean(), options)
    if (step_ms == 0).mean() >= 0.1 and step_ms[step_ms > 0].median() == 1:
        rows = rows.assign(time_ms=rows["time_ms"] + 0.5 * (step_ms == 0))
        step_ms = rows["time_ms"].groupby(rows["segment"]).diff()
    _without(table, clock, step_ms <= 0, "repeats the time of another sample.")
    return rows[~(step_ms <= 0)]


def _segments(rows: pd.DataFrame) -> list[Segment]:
    """A segment for each trial of the source, with those of its eyes that these rows ever see."""
    offered = [eye for eye in EYES if f"{eye}_x" in rows]
    eyes = tuple(eye for eye in offered if rows[f"{eye}_x"].notna().any()) or tuple(offered[:1])
    time_ms, segments = rows["time_ms"].to_numpy(), []
    for number, own in rows_of_segments(rows).items():
        named = rows["eye"].iloc[own.start]
        segments.append(Segment(number, np.nan, eyes=(named,) if named in eyes else eyes))
        segments[-1].cover(time_ms[own])
    return segments


def _trials(
    table: UserTable, rows: pd.DataFrame, spans: list[TrialSpan], options: ImportOptions
) -> tuple[pd.DataFrame, dict[str, dict[tuple[str, int], TrialSpan]]]:
    """The trials, with what is constant during their stimulus, and each participant's spans."""
    time_ms, places = rows["time_ms"].to_numpy(), rows_of_segments(rows)
    numbers = np.full(len(rows), -1)
    for number, span in enumerate(spans):
        own = places[span.segments[0]]
        first, stop = own.start + time_ms[own].searchsorted(span.phases["stimulus"])
        numbers[first:stop] = number
    keys = rows[SOURCE_KEY].assign(span=numbers)[numbers >= 0].sort_index()
    if options.start_message:
        keys["trial_showing"] = keys.groupby(SOURCE_KEY[:-1])["span"].rank("dense").astype(int)
    shown = table.rows(pd.Series(table.text.index.isin(keys.index), table.text.index))
    trials, row_keys, _ = split_trials(shown, keys[SOURCE_KEY], options)
    keyed: dict[str, dict[tuple[str, int], TrialSpan]] = {}
    for row in row_keys.assign(span=keys["span"]).drop_duplicates("span").itertuples():
        keyed.setdefault(row.participant, {})[row.task, row.trial] = spans[row.span]
    return trials, keyed


def _tidy(
    table: UserTable,
    rows: pd.DataFrame,
    spans: dict[tuple[str, int], TrialSpan],
    fixations: pd.DataFrame | None,
    options: ImportOptions,
) -> dict[str, pd.DataFrame]:
    """One participant's tables. `fixations` has the export's own, on each row that repeats one."""
    segments = _segments(rows)
    eyes = [eye for eye in EYES if any(eye in segment.eyes for segment in segments)]
    measured = [f"{eye}_{name}" for eye in eyes for name in ("x", "y", "pupil")]
    samples = rows.filter(["time_ms", "segment", *measured, "aoi"]).reset_index(drop=True)
    if fixations is not None:
        fixations = fixations.join(rows["segment"], how="inner").drop_duplicates(
            ["number", "segment"]
        )
    recording = Recording(samples, segments=segments, path=table.path)
    who, screen = rows["participant"].iloc[0], options.screen
    tables = tidy_recording(recording, spans, who, screen, options.events, table.note, fixations)
    if not eyes:
        tables["trials"]["data_loss"] = np.nan  # A sample in no area need not be lost.
    if "aoi" in samples:
        named = tables["samples"][[*TRIAL_KEY, "aoi"]].dropna().drop_duplicates()
        tables["named_areas"] = named.astype(dict.fromkeys(["participant", "task", "aoi"], "str"))
        tables["fixations"]["aoi"] = _area_at_middle(tables["fixations"], tables["samples"])
    return tables


def _area_at_middle(fixations: pd.DataFrame, samples: pd.DataFrame) -> pd.Series:
    areas = pd.Series(index=fixations.index, dtype="str")
    places = samples.groupby(["task", "trial"], observed=True).indices
    time_ms, labels = samples["time_ms"].to_numpy(), samples["aoi"].array
    middle_ms = (fixations["start_ms"] + fixations["duration_ms"] / 2).to_numpy()
    for key, own in fixations.groupby(["task", "trial"]).indices.items():
        nearest = (time_ms[places[key]].searchsorted(middle_ms[own], "right") - 1).clip(0)
        areas.iloc[own] = labels[places[key][nearest]].astype("str")
    return areas
