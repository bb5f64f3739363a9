"""From a recording and its trials to the tables of the tidy dataset."""

from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from analysis.dataset.schema import TABLES, TRIAL_KEY
from analysis.dataset.spans import TrialSpan
from analysis.dataset.tidy_events import event_tables, gather_events, rows_in_phases, typed
from analysis.dataset.tidy_samples import Windows, tidy_samples, to_pixels
from analysis.events.settings import EventSettings
from analysis.io.recording import Recording
from analysis.io.segments import rows_of_segments
from stimuli_tools.common.errors import Note, warn
from stimuli_tools.geometry import Screen


def tidy_recording(
    recording: Recording,
    spans: Mapping[tuple[str, int], TrialSpan],
    participant: str,
    screen: Screen | None,
    settings: EventSettings,
    note: Note = warn,
    events: pd.DataFrame | None = None,
) -> dict[str, pd.DataFrame]:
    """Return the trials, phases, samples, events, calibrations and messages of a recording.

    Events are detected over whole segments, and then clipped to the phases. The tracker's own
    events stand in for a segment that has no samples on the screen.

    Parameters
    ----------
    spans
        The trials to keep, by task and trial number.
    screen
        Without it, detected saccades have no measures in degrees.
    events
        Other software's, in place of ours: ``segment``, ``eye`` and what `detect_events` gives.
    """
    _note_other_coordinates(recording, spans, note)
    windows = Windows.of(recording, spans)
    samples, seen = tidy_samples(recording, windows, participant)
    if events is None:
        events = gather_events(recording, spans.values(), screen, settings, note)
    clipped = rows_in_phases(events, windows)
    return {
        "trials": typed("trials", _trials(recording, windows, participant, seen, clipped)),
        "phases": typed("phases", _phases(spans, participant)),
        **event_tables(clipped, windows, participant),
        "calibrations": typed("calibrations", _calibrations(recording, participant)),
        "messages": typed("messages", _messages(spans, participant)),
        "samples": samples,
    }


def write_samples(samples: pd.DataFrame | Sequence[pd.DataFrame], path: Path) -> None:
    """Write tidy samples as Parquet: one table, or those of several recordings in a row."""
    parts = [samples] if isinstance(samples, pd.DataFrame) else samples
    tables = [pa.Table.from_pandas(part, preserve_index=False, nthreads=1) for part in parts]
    table = pa.concat_tables(tables, promote_options="permissive").replace_schema_metadata()
    floats = [field.name for field in table.schema if pa.types.is_floating(field.type)]
    pq.write_table(
        table,
        path,
        compression="zstd",
        compression_level=1,
        use_dictionary=[name for name in table.column_names if name not in floats],
        use_byte_stream_split=floats,
        write_statistics=False,
        row_group_size=65_536,  # So that one trial can be read by itself.
    )


def _note_other_coordinates(
    recording: Recording, spans: Mapping[tuple[str, int], TrialSpan], note: Note
) -> None:
    used = {number for span in spans.values() for number in span.segments}
    kinds = {s.coordinates for s in recording.segments if s.number in used} - {"gaze"}
    for kind in sorted(kinds):
        note(
            f"{recording.name}: its positions are {kind.upper()} coordinates, not screen pixels. "
            f"They are kept in the samples' *_{kind} columns, and the events are the tracker's "
            "own. For pixels throughout, import the EDF, or convert it with edf2asc -sg."
        )


def _trials(
    recording: Recording, windows: Windows, participant: str, seen: np.ndarray, events: pd.DataFrame
) -> pd.DataFrame:
    """`seen` is the share of each trial's measured samples that have gaze, or NaN without any."""
    segments = {segment.number: segment for segment in recording.segments}
    measured = [
        (n, name) for n, span in enumerate(windows.spans.values()) for name in span.measured
    ]
    blinks = events[events["kind"] == "blink"]
    blinks = blinks[pd.MultiIndex.from_frame(blinks[["span", "phase"]]).isin(measured)]
    blink_ms = np.bincount(blinks["span"], blinks["duration_ms"], minlength=len(windows.spans))
    with_events_alone = set(recording.events["segment"]) - set(rows_of_segments(recording.samples))
    rows = []
    for index, ((task, trial), span) in enumerate(windows.spans.items()):
        onset_ms = span.onset_ms
        shown = [times_ms for name, times_ms in span.phases.items() if name in span.measured]
        shown_ms = sum(end_ms - start_ms for start_ms, end_ms in shown) if shown else np.nan
        held_by = [segments[number] for number in span.segments]
        segment = next((s for s in held_by if s.end_ms > onset_ms), held_by[-1])
        data_loss = round(1 - seen[index], 12)
        if np.isnan(data_loss) and shown_ms > 0:
            # With events alone, blinks are all that is known of lost gaze.
            lost = blink_ms[index] / shown_ms / max(len(segment.eyes), 1)
            data_loss = lost if segment.number in with_events_alone else 1.0
        rows.append((participant, task, trial, shown_ms, data_loss, segment.rate_hz, onset_ms))
    measures = ["stimulus_duration_ms", "data_loss", "rate_hz", "tracker_onset_ms"]
    return pd.DataFrame(rows, columns=["participant", "task", "trial", *measures])


def _phases(spans: Mapping[tuple[str, int], TrialSpan], participant: str) -> pd.DataFrame:
    rows = [
        (participant, *key, name, name in span.measured, from_ms - span.onset_ms, to_ms - from_ms)
        for key, span in spans.items()
        for name, (from_ms, to_ms) in span.phases.items()
    ]
    return pd.DataFrame(
        rows, columns=[*TRIAL_KEY, "phase", "is_measured", "onset_ms", "duration_ms"]
    )


def _messages(spans: Mapping[tuple[str, int], TrialSpan], participant: str) -> pd.DataFrame:
    rows = [
        (participant, *key, time_ms - span.onset_ms, text)
        for key, span in spans.items()
        for time_ms, text in sorted(span.messages, key=lambda message: message[0])
    ]
    return pd.DataFrame(rows, columns=list(TABLES["messages"]))


def _calibrations(recording: Recording, participant: str) -> pd.DataFrame:
    """One row for each point and eye of a validation, or for its mean if no point was logged."""
    results = recording.calibrations
    kinds = results["kind"].to_numpy()
    keys = list(zip(results["number"].tolist(), results["eye"].fillna("").tolist(), strict=True))
    verdicts = {
        keys[row]: results["verdict"].iat[row] for row in np.flatnonzero(kinds == "validation")
    }
    with_points = {keys[row] for row in np.flatnonzero(kinds == "point")}
    kept = [
        row
        for row, kind in enumerate(kinds)
        if kind == "point" or (kind == "validation" and keys[row] not in with_points)
    ]
    rows = results.take(kept)
    x_px, y_px = to_pixels(
        recording.gaze_bounds, rows["target_x"].to_numpy(), rows["target_y"].to_numpy()
    )
    return pd.DataFrame(
        {
            "participant": participant,
            "recording": recording.path.name if recording.path else None,
            "validation": rows["number"].to_numpy(),
            "decision": [verdicts.get(keys[row]) for row in kept],
            "tracker_ms": rows["time_ms"].to_numpy(),
            "point": rows["point"].array,
            "eye": rows["eye"].to_numpy(),
            "target_x_px": x_px,
            "target_y_px": y_px,
            "error_deg": rows["error_deg"].to_numpy(),
        }
    )
