"""A tracker's file or a BIDS run: cut into trials, with the trials' variables as columns."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.spans import BEFORE, TrialSpan, find_trials
from analysis.dataset.tidy import tidy_recording, write_samples
from analysis.importing.bids.read import read_run
from analysis.importing.bids.runs import Run
from analysis.importing.options import DEFAULT_TASK, ImportOptions
from analysis.importing.part import Part, PartInfo
from analysis.importing.row_trials import number_trials, read_key, trial_ids
from analysis.importing.variables import read_variables, variables_table
from analysis.io.reader import read_recording
from analysis.io.recording import EYES, Recording
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.messages import decode
from stimuli_tools.common.notes import Note, some
from stimuli_tools.common.user_table import UserTable


def read_tracker_file(
    path: Path, participant: str, options: ImportOptions, folder: Path, note: Note
) -> Part:
    """Read an ASC or EDF file, and write its samples into `folder`."""
    recording = read_recording(path, note=note)
    for eye in (eye for eye in EYES if options.lost and f"{eye}_x" in recording.samples):
        gaze = recording.samples[[f"{eye}_x", f"{eye}_y"]]
        recording.samples.loc[gaze.isin(options.lost_numbers).any(axis=1), gaze.columns] = np.nan
    spans = find_trials(recording, options.start_message, options.end_message, note)
    info = PartInfo(path=path, kind="recording", resolution_px=recording.resolution_px)
    if recording.is_gazelab and not (options.start_message or options.end_message):
        info.kind = "session"
        spans = [span for span in spans if span.finished]
        participant = path.parent.name if path.parent.parent.name == "sessions" else participant
    variables = variables_table(path, [span.variables for span in spans], note)
    if info.kind == "session":
        keys = _session_keys(spans, variables, participant)
        variables = variables.without(set(TRIAL_KEY) & set(variables.columns))
    else:
        keys, variables = _keys(spans, variables, participant, DEFAULT_TASK, options)
    info.columns_seen = list(dict.fromkeys(name for span in spans for name in span.variables))
    named = {name: name for name in variables.columns} if recording.is_gazelab else {}
    trials = keys.join(read_variables(variables, "trials", options, named))
    return _tidy(recording, spans, trials, Part(info, {}, folder), options, note)


def read_bids_run(run: Run, options: ImportOptions, folder: Path, note: Note) -> Part:
    """Read one run of somebody else's BIDS dataset, and write its samples into `folder`."""
    read = read_run(run, options.screen, options.start_message, options.end_message, note)
    info = PartInfo(path=run.path, kind="recording", resolution_px=read.resolution_px)
    info.screen, info.equipment = read.screen, read.equipment
    variables = read.events or variables_table(
        run.path, [span.variables for span in read.spans], note
    )
    info.columns_seen = variables.columns
    keys, variables = _keys(read.spans, variables, run.participant, run.task, options)
    named = {name: name for name in variables.columns} if read.events else {}
    trials = keys.join(read_variables(variables, "trials", options, named))
    trials = trials.assign(
        **{name: label for name, label in run.labels.items() if name not in trials}
    )
    return _tidy(read.recording, read.spans, trials, Part(info, {}, folder), options, note)


def _keep_whole_trials(
    recording: Recording,
    spans: Mapping[tuple[str, int], TrialSpan],
    options: ImportOptions,
    note: Note,
) -> dict[tuple[str, int], TrialSpan]:
    """Leave out trials without the user's end message; one without TRIAL_RESULT only is kept."""
    if open_ended := [span.trial_id for span in spans.values() if not span.finished]:
        fate = "left out" if options.end_message else "kept up to the end of their recorded part"
        note(f"{recording.name}: trials without an end message were {fate}: {some(open_ended)}.")
    return {key: span for key, span in spans.items() if span.finished or not options.end_message}


def _keys(
    spans: list[TrialSpan],
    variables: UserTable,
    participant: str,
    task: str,
    options: ImportOptions,
) -> tuple[pd.DataFrame, UserTable]:
    """The trials' keys, and the variables that --column has not made a part of them."""
    given = {ours: options.columns.find_given(variables, ours) for ours in TRIAL_KEY}
    ids = pd.Series([span.trial_id for span in spans], variables.text.index, dtype="str")
    keys = pd.DataFrame({"participant": participant, "task": task, "trial_id": ids})
    if column := given["participant"]:
        names = variables.text[column].dropna().unique()
        if len(names) != 1:
            raise InputError(
                f"{variables.path}: '{column}' has {len(names)} values, and one recording has one "
                "participant. Name another variable, or leave it to the file's name."
            )
        keys["participant"] = names[0]
    if column := given["task"]:
        keys["task"] = read_key(variables, column)
    if column := given["trial"]:
        keys["trial_id"] = trial_ids(read_key(variables, column))
    keys["trial_showing"] = keys.groupby(["task", "trial_id"]).cumcount() + 1
    keys["trial"] = number_trials(keys) if column else keys.groupby("task").cumcount() + 1
    keys["trial_is_counted"] = not column
    return keys, variables.without(set(filter(None, given.values())))


def _session_keys(spans: list[TrialSpan], variables: UserTable, participant: str) -> pd.DataFrame:
    """Our own TRIALID is task-trial-showing."""
    ids = pd.Series([span.trial_id for span in spans], variables.text.index, dtype="str")
    parts = ids.str.extract(r"^(.+)-(\d{1,9})-(\d{1,9})$")
    if (foreign := parts[0].isna()).any():
        raise InputError(
            f"{variables.path}: 'TRIALID {ids[foreign].iloc[0]}' is damaged. Copy the file again."
        )
    named = [span.variables["participant"] for span in spans if "participant" in span.variables]
    return pd.DataFrame(
        {
            "participant": named[0] if named else participant,
            "task": parts[0].map(decode),
            "trial": parts[1].astype(int),
            "trial_id": parts[1],
            "trial_showing": parts[2].astype(int),
            "trial_is_counted": False,
        }
    )


def _tidy(
    recording: Recording,
    spans: list[TrialSpan],
    trials: pd.DataFrame,
    part: Part,
    options: ImportOptions,
    note: Note,
) -> Part:
    info = part.info
    keys = zip(trials["task"], trials["trial"], strict=True)
    kept = _keep_whole_trials(recording, dict(zip(keys, spans, strict=True)), options, note)
    if not kept:
        raise InputError(f"{recording.name}: it holds no recorded, finished trial. Leave it out.")
    note_missing_baselines(recording.name, kept.values(), options, note)
    participant = trials["participant"].iloc[0]
    check_resolution(info.path, info.resolution_px, options)
    screen = options.screen or info.screen
    part.tables = tidy_recording(recording, kept, participant, screen, options.events, note)
    if len(samples := part.tables.pop("samples")):
        info.samples_of = [participant]
        write_samples(samples, part.samples_file(participant))
    outside = len(recording.samples) - len(samples)
    if outside and info.kind == "recording" and not (options.start_message or options.end_message):
        note(
            f"{recording.name}: {outside} of its {len(recording.samples)} samples lie outside "
            "every trial, and are not in the dataset."
        )
    measured = part.tables["trials"].assign(recording=info.path.name)
    measured = measured[[*TRIAL_KEY, *measured.columns.difference(trials.columns)]]
    trials = trials.drop_duplicates(TRIAL_KEY, keep="last")
    part.tables["trials"] = trials.merge(measured, on=TRIAL_KEY)
    info.equipment |= recording.equipment
    info.simulated, info.gaze_bounds = recording.simulated, recording.gaze_bounds
    return part


def check_resolution(path: Path, recorded: tuple[int, int] | None, options: ImportOptions) -> None:
    """Refuse a screen that is not the one on which `path` was recorded."""
    given = options.resolution_px
    if given and recorded and max(abs(a - b) for a, b in zip(given, recorded, strict=True)) > 1:
        raise InputError(
            f"{path} was recorded on a screen of {recorded[0]}x{recorded[1]} pixels, and "
            f"{'--rig' if options.screen else '--resolution'} says {given[0]}x{given[1]}. "
            "Describe the screen that was used, or leave the option out."
        )


def note_missing_baselines(
    source: str, spans: Iterable[TrialSpan], options: ImportOptions, note: Note
) -> None:
    if options.start_message and (count := sum(BEFORE not in span.phases for span in spans)):
        note(
            f"{source}: {count} trials have no samples of their own before the start message, so "
            "their pupil's baseline is taken from just after it."
        )
