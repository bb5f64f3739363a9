"""A table of samples, such as Data Viewer's sample report, whose events are then detected."""

from pathlib import Path

import numpy as np
import pandas as pd

from analysis.dataset.schema import EVENT_TABLES, TRIAL_KEY
from analysis.dataset.spans import TrialSpan, find_trials
from analysis.dataset.tidy import tidy_recording, write_samples
from analysis.importing.columns import ColumnMap
from analysis.importing.gaze_table import read_clocks, split_trials
from analysis.importing.options import ImportOptions
from analysis.importing.part import Part, PartInfo
from analysis.importing.plausibility import read_positions
from analysis.importing.recordings import keep_whole_trials
from analysis.importing.row_trials import find_row_trials, read_eyes
from analysis.importing.variables import stack
from analysis.io.recording import EYES, Recording
from analysis.io.segments import Segment, rows_of_segments
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.messages import TRIAL_START
from stimuli_tools.common.notes import Note
from stimuli_tools.common.user_table import UserTable

NEEDS = (
    "A table of samples needs participant, trial, time_ms, and x_px and y_px or, for each eye, "
    "left_x_px, left_y_px, right_x_px and right_y_px."
)


def holds_samples(table: UserTable, columns: ColumnMap) -> bool:
    """Whether a table has a row for each sample, not each event."""
    if any(columns.find(table, f"{eye}_x_px") for eye in EYES):
        return True
    is_events = any(columns.find(table, ours) for ours in ("start_ms", "duration_ms"))
    return not is_events and columns.find(table, "time_ms") is not None


def read_sample_report(table: UserTable, options: ImportOptions, folder: Path) -> Part:
    """Read the table, and write each participant's samples into `folder`."""
    columns = options.columns
    clock = columns.require(table, "time_ms", NEEDS)
    time_ms = table.numbers(clock)
    if time_ms.isna().any():
        raise table.fault(clock, time_ms.isna(), "leaves a sample without a time. Delete the row.")
    times = pd.DataFrame({"eye": "", "start_ms": time_ms, "end_ms": time_ms})
    trials, keys, _ = split_trials(table, find_row_trials(table, columns, times, NEEDS), options)
    rows = keys.assign(
        segment=keys.groupby(TRIAL_KEY, sort=False).ngroup() + 1,
        time_ms=time_ms,
        eye=read_eyes(table, columns),
        onset_ms=read_clocks(table)["onset_ms"],
    )
    rows = rows.join(_gaze(table, options, rows)).sort_values(["segment", "time_ms"])
    rows["time_ms"] = _rising(table, clock, rows)

    info = PartInfo(path=table.path, kind="samples", columns_seen=table.columns)
    part, tidied = Part(info, {}, folder), []
    for participant, own in rows.groupby("participant", sort=False):
        recording = _recording(table, own)
        spans = _spans(recording, own, options, table.note)
        tidied.append(
            tidy_recording(
                recording, spans, participant, options.screen, options.events, table.note
            )
        )
        info.samples_of.append(participant)
        write_samples(tidied[-1].pop("samples"), part.samples_file(participant))
    part.tables = {
        name: stack(each[name] for each in tidied) for name in ("trials", *EVENT_TABLES.values())
    }
    measured = part.tables["trials"]
    measured = measured[[*TRIAL_KEY, *measured.columns.difference(trials.columns)]]
    part.tables["trials"] = trials.merge(measured, on=TRIAL_KEY)
    return part


def _gaze(table: UserTable, options: ImportOptions, rows: pd.DataFrame) -> pd.DataFrame:
    """Gaze and pupil in the columns of a `Recording`."""
    columns = options.columns
    width_px, height_px = options.resolution_px or (None, None)

    def read(prefix: str) -> pd.DataFrame:
        x = read_positions(table, columns.require(table, f"{prefix}x_px", NEEDS), width_px)
        y = read_positions(table, columns.require(table, f"{prefix}y_px", NEEDS), height_px)
        column = columns.find(table, f"{prefix}pupil")
        pupil = table.numbers(column) if column else x * np.nan
        return pd.DataFrame({"x": x + 0 * y, "y": y + 0 * x, "pupil": pupil.where(pupil > 0)})

    eyes = {eye: read(f"{eye}_") for eye in EYES if columns.find(table, f"{eye}_x_px")}
    if not eyes:
        if (rows["eye"].groupby(rows["segment"]).nunique() > 1).any():
            raise InputError(f"{table.path}: a trial has rows of both eyes. {NEEDS}")
        if (rows["eye"] == "").any():
            table.note(
                f"{table.path} does not say which eye it holds. It is stored as the left eye."
            )
        one, is_right = read(""), rows["eye"] == "right"
        eyes = {"left": one[~is_right], "right": one[is_right]}
    return pd.concat([gaze.add_prefix(f"{eye}_") for eye, gaze in eyes.items()], axis=1)


def _rising(table: UserTable, clock: str, rows: pd.DataFrame) -> pd.Series:
    """At 2000 Hz each whole millisecond is there twice, the second time half a one later."""
    step_ms = rows["time_ms"].groupby(rows["segment"]).diff()
    again = step_ms == 0
    if again.any() and (again.mean() < 0.3 or step_ms[step_ms > 0].median() != 1):
        raise table.fault(
            clock,
            again,
            "is also the time of the sample before. A spreadsheet may have rounded the times: "
            "use the original file.",
        )
    time_ms = rows["time_ms"] + 0.5 * again
    step_ms = time_ms.groupby(rows["segment"]).diff()
    if (step_ms <= 0).any():
        raise table.fault(clock, step_ms <= 0, "is the time of three samples. Delete the repeats.")
    if step_ms.median() < 0.4 or step_ms.median() > 100:
        cause = f"is not in ms: samples would be {step_ms.median():g} ms apart. Convert the times."
        raise table.fault(clock, time_ms.notna(), cause)
    return time_ms


def _recording(table: UserTable, rows: pd.DataFrame) -> Recording:
    """One participant's rows, a segment for each trial, without an eye that is never seen."""
    offered = [eye for eye in EYES if f"{eye}_x" in rows]
    eyes = tuple(eye for eye in offered if rows[f"{eye}_x"].notna().any()) or (offered[0],)
    gaze = [f"{eye}_{name}" for eye in eyes for name in ("x", "y", "pupil")]
    samples = rows[["time_ms", "segment", *gaze]].reset_index(drop=True)
    segments = []
    for number, own in rows_of_segments(samples).items():
        named = rows["eye"].iloc[own.start]
        segments.append(Segment(number, np.nan, eyes=(named,) if named in eyes else eyes))
        segments[-1].cover(samples["time_ms"].to_numpy()[own])
    column = table.find("SAMPLE_MESSAGE")
    texts = table.text.loc[rows.index, column] if column else pd.Series(dtype="str")
    # Several messages during one sample are joined by semicolons.
    texts = texts.dropna().str.split(";").explode().astype("str").str.strip()
    texts = texts[~texts.str.startswith(TRIAL_START)]
    messages = pd.DataFrame({"time_ms": rows["time_ms"][texts.index], "text": texts})
    return Recording(samples, messages=messages, segments=segments, path=table.path)


def _spans(
    recording: Recording, rows: pd.DataFrame, options: ImportOptions, note: Note
) -> dict[tuple[str, int], TrialSpan]:
    firsts = rows.drop_duplicates("segment").set_index("segment")
    keys = {number: (row.task, row.trial) for number, row in firsts.iterrows()}
    if options.start_message or options.end_message:
        found = find_trials(recording, options.start_message, options.end_message, note)
        whole = keep_whole_trials(recording, dict(enumerate(found)), options, note).values()
        spans = {keys[span.segments[0]]: span for span in reversed(whole)}
        if n_lost := len(keys) - len(spans):
            note(f"{recording.name}: {n_lost} trials without the messages are left out.")
        return dict(reversed(spans.items()))
    spans = {}
    for segment in recording.segments:
        onset_ms = firsts.at[segment.number, "onset_ms"]
        # Times that count from the trial's start are not on the clock of TRIAL_START_TIME.
        if not segment.start_ms - 60_000 < onset_ms < segment.end_ms:
            onset_ms = segment.start_ms
        phases = {"stimulus": (onset_ms, segment.end_ms)}
        spans[keys[segment.number]] = TrialSpan(
            "", segment.start_ms, segment.end_ms, phases, {}, True, (segment.number,)
        )
    return spans
