"""The events of a recording's trials: detected or the tracker's own, then clipped to phases."""

from collections.abc import Iterable, Iterator

import numpy as np
import pandas as pd

from analysis.dataset.schema import DTYPE_OF_TYPE, EVENT_TABLES, TABLES
from analysis.dataset.spans import TrialSpan
from analysis.dataset.tidy_samples import NO_PHASE, Windows, to_pixels
from analysis.events.detect import event_columns
from analysis.events.settings import EventSettings
from analysis.io.recording import Recording
from analysis.io.segments import Segment, rows_of_segments, split_at_pauses
from analysis.io.typed_table import typed_columns
from stimuli_tools.common.errors import Note
from stimuli_tools.geometry import Screen

_SACCADE_MEASURES = ["amplitude_deg", "peak_velocity_deg_s"]
_Detected = tuple[int, str, dict[str, np.ndarray]]
"""A segment, an eye, and the events of one stretch."""


def gather_events(
    recording: Recording,
    spans: Iterable[TrialSpan],
    screen: Screen | None,
    settings: EventSettings,
    note: Note,
) -> pd.DataFrame:
    """Return the events of the trials' segments as `detect_events` does, with eye and segment."""
    spans = list(spans)
    moving_ms = [times for s in spans for name, times in s.phases.items() if name in s.moving]
    used = {number for span in spans for number in span.segments}
    rows_of = rows_of_segments(recording.samples)
    segments = [segment for segment in recording.segments if segment.number in used]
    detectable = [s for s in segments if s.number in rows_of and s.coordinates == "gaze"]
    if settings.detector == "tracker" and len(recording.events):
        detectable = []
    elif settings.detector == "tracker" and detectable:
        note(
            f"{recording.name}: it holds no events of the tracker's, so the adaptive detector "
            "was used for it."
        )
    detected = list(_detect(recording, detectable, rows_of, screen, settings, moving_ms))
    others = used - {segment.number for segment in detectable}
    if not others and detected:
        return _joined(detected)
    own = _trackers_events(recording, [s for s in segments if s.number in others])
    return pd.concat([own, _joined(detected)], ignore_index=True) if detected else own


def rows_in_phases(events: pd.DataFrame, windows: Windows) -> pd.DataFrame:
    """Return one row for each event and phase that it touches, cut at the phase's edges."""
    start_ms, end_ms = events["start_ms"].to_numpy(float), events["end_ms"].to_numpy(float)
    order = np.argsort(start_ms, kind="stable")
    sorted_start_ms, ended_by_ms = start_ms[order], np.maximum.accumulate(end_ms[order])
    segments = events["segment"].to_numpy()
    phased = [window for window in windows.all if window.phase != NO_PHASE]
    picks = []
    for window in phased:
        first = ended_by_ms.searchsorted(window.start_ms, "right")
        near = order[first : sorted_start_ms.searchsorted(window.end_ms)]
        picks.append(
            near[(end_ms[near] > window.start_ms) & (segments[near] == window.segment.number)]
        )
    rows = np.concatenate([order[:0], *picks])
    facts = np.array(
        [(w.span, w.phase, w.start_ms, w.end_ms, *_inner_ms(w.segment)) for w in phased]
    )
    facts = np.repeat(facts.reshape(-1, 6), [len(pick) for pick in picks], axis=0)
    span, phase, from_ms, until_ms, inner_start_ms, inner_end_ms = facts.T
    is_open = (start_ms[rows] < inner_start_ms) | (end_ms[rows] > inner_end_ms)
    first_ms, last_ms = np.maximum(start_ms[rows], from_ms), np.minimum(end_ms[rows], until_ms)
    return events.take(rows).assign(
        span=span.astype(int),
        phase=np.array(windows.phases, object)[phase.astype(int)],
        start_ms=first_ms - windows.onsets_ms[span.astype(int)],
        tracker_start_ms=first_ms,
        duration_ms=last_ms - first_ms,
        clipped=(start_ms[rows] < from_ms) | (end_ms[rows] > until_ms) | is_open,
    )


def _inner_ms(segment: Segment) -> tuple[float, float]:
    """An event beyond these times holds the first or last sample, and may have lasted longer."""
    return segment.start_ms + segment.interval_ms, segment.end_ms - segment.interval_ms


def event_tables(
    events: pd.DataFrame, windows: Windows, participant: str
) -> dict[str, pd.DataFrame]:
    """Give the result of `rows_in_phases` its trial keys, and split it by kind."""
    span = events["span"].to_numpy()
    events = events.assign(
        participant=participant,
        task=np.array([task for task, _ in windows.spans], object)[span],
        trial=np.array([trial for _, trial in windows.spans], int)[span],
    )
    return {
        name: typed(name, events[events["kind"] == kind]) for kind, name in EVENT_TABLES.items()
    }


def typed(name: str, table: pd.DataFrame) -> pd.DataFrame:
    """Use the schema's order and types. Trials keep to the columns that a recording can fill."""
    columns = [column for column in TABLES[name] if name != "trials" or column in table]
    dtypes = {column: DTYPE_OF_TYPE[TABLES[name][column].type] for column in columns}
    return typed_columns(table, dtypes, len(table))


def _detect(
    recording: Recording,
    segments: list[Segment],
    rows_of: dict[int, slice],
    screen: Screen | None,
    settings: EventSettings,
    moving_ms: list[tuple[float, float]],
) -> Iterator[_Detected]:
    samples = recording.samples
    time_ms = samples["time_ms"].to_numpy()
    gaze_px = {
        eye: to_pixels(recording.gaze_bounds, *(samples[f"{eye}_{a}"].to_numpy() for a in "xy"))
        for eye in recording.eyes
        if f"{eye}_x" in samples
    }
    for eye, (x_px, y_px) in gaze_px.items():
        pupil = samples[f"{eye}_pupil"].to_numpy()
        for segment in (segment for segment in segments if eye in segment.eyes):
            own = rows_of[segment.number]
            for stretch in split_at_pauses(time_ms[own]):
                rows = slice(own.start + stretch.start, own.start + stretch.stop)
                gaze = time_ms[rows], x_px[rows], y_px[rows], pupil[rows]
                others = [gaze_px[name] for name in segment.eyes if name != eye and name in gaze_px]
                other_px = (others[0][0][rows], others[0][1][rows]) if others else None
                found = event_columns(*gaze, screen, settings, other_px, moving_ms)
                yield segment.number, eye, found


def _joined(detected: list[_Detected]) -> pd.DataFrame:
    segments, eyes, tables = zip(*detected, strict=True)
    counts = [len(table["kind"]) for table in tables]
    columns = {name: np.concatenate([table[name] for table in tables]) for name in tables[0]}
    columns["segment"] = np.repeat(segments, counts)
    columns["eye"] = np.repeat(np.array(eyes, object), counts)
    return pd.DataFrame(columns)


def _trackers_events(recording: Recording, segments: list[Segment]) -> pd.DataFrame:
    events = recording.events
    events = events[events["segment"].isin([s.number for s in segments])].dropna(subset="start_ms")
    on_screen = events["segment"].isin(
        [s.number for s in segments if s.event_coordinates == "gaze"]
    )
    table = events[["kind", "eye", "segment", "start_ms", "pupil", *_SACCADE_MEASURES]].assign(
        end_ms=events["start_ms"] + events["duration_ms"]
    )
    for end in ("", "end_"):
        x, y = (
            events[name].where(on_screen, events.get(f"gaze_{name}", np.nan)).to_numpy()
            for name in (f"{end}x", f"{end}y")
        )
        table[f"{end}x_px"], table[f"{end}y_px"] = to_pixels(recording.gaze_bounds, x, y)
    # The tracker wraps each blink in a saccade, whose measures are those of the eyelid.
    unmeasured = _holds_blink(events) | events[["x", "end_x"]].isna().any(axis=1).to_numpy()
    table.loc[unmeasured, _SACCADE_MEASURES] = np.nan
    return table


def _holds_blink(events: pd.DataFrame) -> np.ndarray:
    holds = np.zeros(len(events), bool)
    for rows in events.groupby("eye").indices.values():
        own = events.iloc[rows]
        blinks_ms = np.sort(own.loc[own["kind"] == "blink", "start_ms"].to_numpy())
        before = blinks_ms.searchsorted(own["start_ms"])
        holds[rows] = blinks_ms.searchsorted(own["end_ms"], "right") > before
    return holds
