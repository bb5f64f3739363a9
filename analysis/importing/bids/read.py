"""One run of anybody's BIDS dataset as a recording with trials."""

from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from analysis.dataset.bids.sidecars import SIMULATED
from analysis.dataset.bids.tsv import MISSING
from analysis.dataset.spans import TrialSpan, find_trials, with_lead
from analysis.importing.bids.physio import Physio, Presentation, read_physio
from analysis.importing.bids.runs import Run
from analysis.io.recording import EYES, Recording
from analysis.io.segments import Segment, split_at_pauses
from stimuli_tools.common import messages
from stimuli_tools.common.errors import InputError, Note
from stimuli_tools.common.user_table import UserTable, read_table
from stimuli_tools.geometry import Screen

_EQUIPMENT = {
    "model": "ManufacturersModelName",
    "software": "SoftwareVersions",
    "technology": "EyeTrackingMethod",
    "calibration": "CalibrationType",
}


@dataclass(frozen=True)
class ReadRun:
    """A run's gaze, trials and screen."""

    recording: Recording
    spans: list[TrialSpan]
    events: UserTable | None
    """The row of the events file for each span, if the trials were taken from there."""
    screen: Screen | None
    resolution_px: tuple[int, int] | None
    equipment: dict[str, str]


def read_run(
    run: Run, screen: Screen | None, start_message: str | None, end_message: str | None, note: Note
) -> ReadRun:
    """Read a run. Its trials are the events that have a duration or, failing that, by its messages.

    `start_message` chooses the events whose ``trial_type`` begins with it, if there are such.
    `screen` stands in for the one that the run describes.
    """
    stated = Presentation.of(run, (lambda _: None) if screen else note)
    used = (
        replace(stated, screen=screen, resolution_px=(screen.width_px, screen.height_px))
        if screen
        else stated
    )
    eyes = _by_eye(run, [read_physio(run, path, used, note) for path in run.physio], note)
    recording, first = _recording(run, eyes), next(iter(eyes.values()))
    events = None if end_message else _trial_events(run, start_message, note)
    if events is None:
        spans = find_trials(recording, start_message, end_message, note)
    else:
        start_ms, duration_ms = _event_times(run, events, first)
        spans, events = _spans(events, recording, start_ms, duration_ms, bool(start_message))
    return ReadRun(recording, spans, events, stated.screen, stated.resolution_px, _equipment(first))


def _by_eye(run: Run, files: list[Physio], note: Note) -> dict[str, Physio]:
    eyes = {physio.eye: physio for physio in files if physio.eye in EYES}
    if len(eyes) < sum(physio.eye in EYES for physio in files):
        raise InputError(
            f"{run.path}: two files of this run name the same RecordedEye. Correct one."
        )
    if not eyes and len(files) > 1:
        raise InputError(f"{run.path}: its sidecars name no left or right RecordedEye. Add that.")
    if not eyes:
        note(f"{run.path} holds {files[0].eye} gaze. It is stored as the left eye.")
    return eyes or {"left": files[0]}


def _recording(run: Run, eyes: dict[str, Physio]) -> Recording:
    first = next(iter(eyes.values()))
    gaze = pd.concat(
        [p.samples.add_prefix(f"{eye}_") for eye, p in eyes.items()], axis=1, sort=True
    )
    if len(gaze) > 1.2 * max(len(physio.samples) for physio in eyes.values()):
        raise InputError(
            f"{run.path}: the timestamps of the two eyes differ. Resample one to the other."
        )
    samples = gaze.rename_axis("time_ms").reset_index()
    time_ms, numbers, segments = samples["time_ms"].to_numpy(), np.zeros(len(samples), np.int32), []
    for number, rows in enumerate(split_at_pauses(time_ms), start=1):
        numbers[rows] = number
        segments.append(Segment(number, np.nan, eyes=tuple(eyes), rate_hz=first.rate_hz))
        segments[-1].cover(time_ms[rows])
    # The positions count from the top left by now, whatever the tracker's messages say.
    logged = first.messages[~first.messages["text"].str.contains("GAZE_COORDS|DISPLAY_COORDS")]
    if SIMULATED in str(first.fields.get("Manufacturer")):
        logged = pd.concat(
            [logged, pd.DataFrame({"time_ms": time_ms[:1], "text": messages.SIMULATED})]
        )
    return Recording(
        samples.assign(segment=numbers), messages=logged, segments=segments, path=run.path
    )


def _trial_events(run: Run, trial_type: str | None, note: Note) -> UserTable | None:
    files = run.inherited_files(run.path, "events.tsv")
    if not files:
        return None
    events = read_table(files[-1], expect=["onset", "duration"], note=note)
    is_trial = (events.numbers("duration") > 0) & events.numbers("onset").notna()
    if len(is_trial) and not is_trial.any() and not trial_type:
        note(f"{events.path}: no row has a duration, so none is a trial. If they are, fill it in.")
    events = events.rows(is_trial)
    types = events.text.get("trial_type", pd.Series(index=events.text.index, dtype="str"))
    if trial_type:
        chosen = types.str.casefold() == trial_type.casefold()
        events = events.rows(
            chosen if chosen.any() else types.str.casefold().str.startswith(trial_type.casefold())
        )
    if events.text.empty:
        return None
    onset_s = events.numbers("onset").sort_values(kind="stable")
    middle_s = onset_s + events.numbers("duration")[onset_s.index] / 2
    overlaps = onset_s < middle_s.cummax().shift()
    if overlaps.any():
        raise events.fault(
            "onset",
            overlaps,
            "lies within an earlier event, so not every row is a trial. Choose the trial_type "
            f"that is, with --start-message: {', '.join(types.dropna().unique()[:12])}.",
        )
    return replace(events, text=events.text.loc[onset_s.index])


def _event_times(run: Run, events: UserTable, physio: Physio) -> tuple[pd.Series, pd.Series]:
    """Each event's onset on the tracker's clock, and its duration, in ms."""
    fields = run.sidecar(run.path, "events")
    onsets, time_ms = events.numbers("onset"), physio.samples.index
    readings = {
        "StartTime": physio.zero_ms + 1000 * onsets,
        "the tracker's clock, in s": 1000 * onsets,
        "the tracker's clock": physio.ms_per_unit * onsets,
    }
    start_time = (time_ms[0] - physio.zero_ms) / 1000
    if np.isclose(time_ms[0], [1000 * start_time, physio.ms_per_unit * start_time]).any():
        # Some converters give the first timestamp as StartTime.
        readings["a clock that starts at the first sample"] = time_ms[0] + 1000 * onsets
    counts = {n: ms.between(time_ms[0] - 1000, time_ms[-1]).sum() for n, ms in readings.items()}
    best = "StartTime"
    if on_device := fields.get("OnsetSource", MISSING) != MISSING:
        counts[best] = counts.pop(best)  # The last choice among equals.
    if on_device or not counts[best]:
        best = max(counts, key=counts.__getitem__)
    if best != "StartTime" and not on_device:
        events.note(f"{events.path}: its onsets fit only {best}, and were taken so.")
    described, durations = fields.get("duration"), events.numbers("duration")
    ms_per_unit = 1.0 if isinstance(described, dict) and described.get("Units") == "ms" else 1000.0
    if best == "the tracker's clock" and 1000 * durations.median() > time_ms[-1] - time_ms[0]:
        ms_per_unit = physio.ms_per_unit
    return readings[best].round(4), durations * ms_per_unit


def _spans(
    events: UserTable,
    recording: Recording,
    start_ms: pd.Series,
    duration_ms: pd.Series,
    with_before: bool,
) -> tuple[list[TrialSpan], UserTable]:
    times_ms = np.array([time_ms for time_ms, _ in recording.timeline])
    spans: list[TrialSpan] = []
    recorded = pd.Series(False, events.text.index)
    timed = zip(recorded.index, start_ms, (start_ms + duration_ms).round(4), strict=True)
    for number, (line, start, end) in enumerate(timed, start=1):
        held_by = [s for s in recording.segments if s.start_ms < end and s.end_ms > start]
        if held_by:
            recorded[line] = True
            earliest = max(held_by[0].start_ms, spans[-1].end_ms if spans else -np.inf)
            first = min(start, earliest) if with_before else start
            logged = recording.timeline[slice(*times_ms.searchsorted([first, end]))]
            phases, numbers = with_lead(first, start, end), tuple(s.number for s in held_by)
            spans.append(TrialSpan(str(number), first, end, phases, {}, True, numbers, logged))
    if not recorded.all():
        cause = "is a time without samples. Check the sidecar's StartTime."
        fault = events.fault("onset", ~recorded, cause)
        if not spans:
            raise fault
        events.note(f"{fault} {(~recorded).sum()} such events were left out.")
    return spans, events.rows(recorded).without(
        [events.require("onset"), events.require("duration")]
    )


def _equipment(physio: Physio) -> dict[str, str]:
    facts = {
        ours: str(physio.fields[name])
        for ours, name in _EQUIPMENT.items()
        if physio.fields.get(name)
    }
    described = str(physio.fields.get("pupil_size", "")).lower()
    measures = [measure for measure in ("area", "diameter") if measure in described]
    return facts | ({"pupil_measure": measures[0]} if len(measures) == 1 else {})
