"""The last steps of reading, which ASC and EDF share."""

from collections.abc import Sequence
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.io.recording import EYES, INPUT_COLUMNS, MESSAGE_COLUMNS, Recording
from analysis.io.segments import Segment, rows_of_segments
from analysis.io.typed_table import typed_table
from stimuli_tools.common.text import decode


def to_text(raw: bytes) -> str:
    """Decode a message, which is in whatever encoding the experiment's software used."""
    # Nearly all are ASCII, and a file can hold a hundred thousand.
    text = raw.decode() if raw.isascii() else decode(raw)[0]
    return "\n".join(line.rstrip() for line in text.strip().split("\n") if line.strip())


def assemble(
    path: Path,
    header: Sequence[str],
    segments: list[Segment],
    samples: pd.DataFrame,
    events: pd.DataFrame,
    messages: Sequence[tuple[float, bytes]],
    inputs: Sequence[tuple[float, str, int]],
) -> Recording:
    """Complete the segments and events from each other. An event's segment is 0 if unknown."""
    time_ms, rows_of = samples["time_ms"].to_numpy(), rows_of_segments(samples)
    for number, rows in rows_of.items():
        segments[number - 1].cover(time_ms[rows])
    numbers = events["segment"].to_numpy()
    if len(events) and not segments:
        segments, numbers = [Segment(1, np.nan)], np.ones_like(numbers)
    events = events.assign(segment=_place_strays(numbers, events["end_ms"].to_numpy(), segments))
    _cover_events(segments, events, with_samples=set(rows_of))
    for segment in segments:
        segment.extend(segment.start_ms, segment.start_ms)
    interval_ms = np.array([0.0, *(segment.interval_ms for segment in segments)])
    events["duration_ms"] = events["end_ms"] - events["start_ms"] + interval_ms[events["segment"]]
    return Recording(
        samples,
        events,
        typed_table([(time_ms, to_text(raw)) for time_ms, raw in messages], MESSAGE_COLUMNS),
        segments=[segment for segment in segments if not np.isnan(segment.start_ms)],
        inputs=typed_table(inputs, INPUT_COLUMNS),
        header=[line for line in header if line],
        path=path,
    )


def _place_strays(numbers: np.ndarray, end_ms: np.ndarray, segments: list[Segment]) -> np.ndarray:
    """Give events that were logged outside any segment to the one in which they end."""
    timed = sorted((s for s in segments if s.end_ms >= s.start_ms), key=lambda s: s.start_ms)
    if not timed:
        return numbers
    starts_ms, ends_ms, owners = np.array([(s.start_ms, s.end_ms, s.number) for s in timed]).T
    nearest = np.searchsorted(starts_ms, end_ms, "right") - 1
    fits = (numbers == 0) & (nearest >= 0) & (end_ms <= ends_ms[nearest])
    return np.where(fits, owners[nearest].astype(numbers.dtype), numbers)


def _cover_events(segments: list[Segment], events: pd.DataFrame, with_samples: set[int]) -> None:
    """Where a segment has no samples, its events tell its eyes and its extent."""
    alone = events[~events["segment"].isin([0, *with_samples])]
    for number, own in alone.groupby("segment"):
        segment = segments[int(number) - 1]
        segment.extend(np.fmin(own["start_ms"], own["end_ms"]).min(), own["end_ms"].max())
        segment.eyes = segment.eyes or tuple(eye for eye in EYES if eye in set(own["eye"]))
