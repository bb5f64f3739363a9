"""A tracker's file or a BIDS run: cut into trials, with the trials' variables as columns."""

import re
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.dataset.cuts import matcher
from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.spans import BEFORE, TrialSpan, find_trials
from analysis.dataset.tidy import tidy_recording, write_samples
from analysis.importing.bids.runs import Run
from analysis.importing.keys import number_trials, read_key, trial_ids
from analysis.importing.parts import Part, PartInfo
from analysis.importing.screens import with_screens
from analysis.importing.settings import DEFAULT_TASK, ReadSettings
from analysis.importing.variables import decimal_cells, read_variables, variables_table
from analysis.io.reader import read_recording, read_recording_in_two
from analysis.io.recording import EYES, Recording
from stimuli_tools.common.errors import InputError, Note, some
from stimuli_tools.common.messages import decode
from stimuli_tools.common.user_table import UserTable

_EYETRACK_ID = re.compile(
    r"(?P<trial_type>[EFP])(?P<condition>\d+)I(?P<item>\d+)D(?P<dependent>\d+)"
)


def read_tracker_file(
    files: Sequence[Path], participant: str, settings: ReadSettings, folder: Path, note: Note
) -> Part:
    """Read an ASC or EDF file, or a file of events and one of samples. Samples go to `folder`."""
    path = files[0]
    if len(files) == 2:
        recording = read_recording_in_two(path, files[1], note)
    else:
        recording = read_recording(path, note=note)
    for eye in (eye for eye in EYES if settings.lost and f"{eye}_x" in recording.samples):
        gaze = recording.samples[[f"{eye}_x", f"{eye}_y"]]
        recording.samples.loc[gaze.isin(settings.lost_numbers).any(axis=1), gaze.columns] = np.nan
    spans = find_trials(recording, settings.start_message, settings.end_message, note)
    info = PartInfo(path=path, kind="recording", resolution_px=recording.resolution_px)
    if settings.lost_numbers and len(recording.samples):
        info.options_used = [f"--lost {text}" for text in settings.lost]
    if recording.is_gazelab and not settings.cuts_at_messages:
        info.kind = "session"
        spans = [span for span in spans if span.finished]
        participant = path.parent.name if path.parent.parent.name == "sessions" else participant
    variables = variables_table(path, _variables(recording, spans, settings), note)
    _describe_variables(info, variables, settings)
    if info.kind == "session":
        keys = _session_keys(spans, variables, participant)
        variables = variables.without(set(TRIAL_KEY) & set(variables.columns))
    else:
        keys, variables = _keys(spans, variables, participant, DEFAULT_TASK, settings)
    named = {name: name for name in variables.columns} if recording.is_gazelab else {}
    trials = keys.join(read_variables(variables, "trials", settings, named))
    return _tidy(recording, spans, trials, Part(info, {}, folder), settings, note)


def read_bids_run(run: Run, settings: ReadSettings, folder: Path, note: Note) -> Part:
    """Read one run of somebody else's BIDS dataset, and write its samples into `folder`."""
    from analysis.importing.bids.read import read_run  # Only BIDS needs polars.

    read = read_run(run, settings.screen, settings.start_message, settings.end_message, note)
    info = PartInfo(path=run.path, kind="recording", resolution_px=read.resolution_px)
    info.screen, info.equipment = read.screen, read.equipment
    variables = read.events or variables_table(
        run.path, _variables(read.recording, read.spans, settings), note
    )
    _describe_variables(info, variables, settings)
    keys, variables = _keys(read.spans, variables, run.participant, run.task, settings)
    named = {name: name for name in variables.columns} if read.events else {}
    trials = keys.join(read_variables(variables, "trials", settings, named))
    trials = trials.assign(
        **{name: label for name, label in run.labels.items() if name not in trials}
    )
    return _tidy(read.recording, read.spans, trials, Part(info, {}, folder), settings, note)


def start_messages(spans: Sequence[TrialSpan], typed: str) -> list[str | None]:
    """The message that started each trial. All are None unless they differ between trials."""
    texts = {text for span in spans for _, text in span.messages}
    try:
        is_start = matcher("", texts, typed)
    except InputError:  # The trials are rows of a BIDS events file.
        return [None] * len(spans)
    found: list[str | None] = []
    for span in spans:
        own = [(abs(ms - span.onset_ms), text) for ms, text in span.messages if is_start(text)]
        found.append(min(own)[1] if own else None)
    return found if len(set(found)) > 1 else [None] * len(spans)


def _variables(
    recording: Recording, spans: list[TrialSpan], settings: ReadSettings
) -> list[dict[str, str]]:
    """Each trial's logged variables, with those that its TRIALID and its start message hold."""
    variables = [{} if recording.is_gazelab else _fields(span.trial_id) for span in spans]
    if settings.start_message:
        for own, text in zip(variables, start_messages(spans, settings.start_message), strict=True):
            own.update({"start_message": text} if text else {})
    return [own | span.variables for own, span in zip(variables, spans, strict=True)]


def _fields(trial_id: str) -> dict[str, str]:
    """The variables in a TRIALID such as E2I14D0, "7 item=3 side=left" or "7_high_left"."""
    coded = _EYETRACK_ID.fullmatch(trial_id)
    if coded:
        return coded.groupdict()
    words = re.split(r"[\s,;|]+", re.sub(r"\s*([=:])\s*", r"\1", trial_id).strip(" ,;|"))
    if len(words) == 1 and not re.search("[=:]", trial_id):
        words = trial_id.split("_")
    fields = {}
    for number, word in enumerate(words, start=1):
        pair = re.fullmatch(r"([^\W\d]\w+)[=:](.+)", word)
        if pair or len(words) > 1:
            fields[pair[1] if pair else f"trialid_{number}"] = pair[2] if pair else word
    return fields


def _describe_variables(info: PartInfo, variables: UserTable, settings: ReadSettings) -> None:
    info.columns_seen, info.decimals = variables.columns, decimal_cells(variables)
    info.options_used += settings.columns.used_for(variables, "trials")


def _keep_whole_trials(
    recording: Recording,
    spans: Mapping[tuple[str, int], TrialSpan],
    settings: ReadSettings,
    note: Note,
) -> dict[tuple[str, int], TrialSpan]:
    """Leave out trials without the user's end message; one without TRIAL_RESULT only is kept."""
    if open_ended := [span.trial_id for span in spans.values() if not span.finished]:
        fate = "left out" if settings.end_message else "kept up to the end of their recorded part"
        note(f"{recording.name}: trials without an end message were {fate}: {some(open_ended)}.")
    return {key: span for key, span in spans.items() if span.finished or not settings.end_message}


def _keys(
    spans: list[TrialSpan],
    variables: UserTable,
    participant: str,
    task: str,
    settings: ReadSettings,
) -> tuple[pd.DataFrame, UserTable]:
    """The trials' keys, and the variables that --column has not made a part of them."""
    given = {ours: settings.columns.find_given(variables, ours) for ours in TRIAL_KEY}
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
    foreign = parts[0].isna()
    if foreign.any():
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
    settings: ReadSettings,
    note: Note,
) -> Part:
    info = part.info
    keys = zip(trials["task"], trials["trial"], strict=True)
    spans = spans if info.kind == "session" else list(map(with_screens, spans))
    kept = _keep_whole_trials(recording, dict(zip(keys, spans, strict=True)), settings, note)
    if not kept:
        raise InputError(f"{recording.name}: it holds no recorded, finished trial. Leave it out.")
    note_missing_baselines(recording.name, kept.values(), settings, note)
    participant = trials["participant"].iloc[0]
    settings.check_resolution(info.path, info.resolution_px)
    screen = settings.screen or info.screen
    part.tables = tidy_recording(recording, kept, participant, screen, settings.events, note)
    samples = part.tables.pop("samples")
    if len(samples):
        info.samples_of = [participant]
        write_samples(samples, part.samples_file(participant))
    outside = len(recording.samples) - len(samples)
    if outside and info.kind == "recording" and not settings.cuts_at_messages:
        note(
            f"{recording.name}: {outside} of its {len(recording.samples)} samples lie outside "
            "every trial, and are not in the dataset."
        )
    sampled = set(recording.samples["segment"].unique())
    n_unsampled = sum(sampled.isdisjoint(span.segments) for span in kept.values())
    if sampled and n_unsampled and settings.events.detector != "tracker":
        note(
            f"{recording.name}: {n_unsampled} of its trials were recorded without samples, so "
            "their events are the tracker's own. For its events throughout, set "
            'detector = "tracker" in a file of --settings.'
        )
    measured = part.tables["trials"].assign(recording=info.path.name)
    measured = measured[[*TRIAL_KEY, *measured.columns.difference(trials.columns)]]
    trials = trials.drop_duplicates(TRIAL_KEY, keep="last")
    part.tables["trials"] = trials.merge(measured, on=TRIAL_KEY)
    info.equipment |= recording.equipment
    info.simulated, info.gaze_bounds = recording.simulated, recording.gaze_bounds
    return part


def note_missing_baselines(
    source: str, spans: Iterable[TrialSpan], settings: ReadSettings, note: Note
) -> None:
    if settings.start_message and (count := sum(BEFORE not in span.phases for span in spans)):
        note(
            f"{source}: {count} trials have no samples of their own before the start message, so "
            "their pupil's baseline is taken from just after it."
        )
