"""From scanned sample lines to named columns, segment by segment."""

from collections import Counter
from collections.abc import Collection
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.io.asc.layout import FLAG_FIELDS, Layout, SampleLine
from analysis.io.asc.scan import MAX_TIME_MS, DamagedLineError, Lines, line_at
from analysis.io.sample_table import SampleTable
from analysis.io.segments import Segment

HALF_MS = 0.5


class _Shape(NamedTuple):
    line: SampleLine
    start: int
    rows: int


class SegmentSamples:
    """Reads the sample lines of one segment, which come in one or more runs."""

    def __init__(self, table: SampleTable, segment: Segment) -> None:
        self.table = table
        self.segment = segment
        self.promised: Collection[str] = ()
        """The words of the SAMPLES line."""
        self.eyes: tuple[str, ...] = ()
        """The eyes that the lines hold."""
        self.first_repeat: int | None = None
        """In the last run, the first line that repeats a time although the rate is low."""
        self._layout: Layout | None = None
        self.last_ms = -np.inf

    def add(self, chunk: bytes, lines: Lines) -> None:
        values, starts = lines.values, lines.starts
        shapes, shape_of_streak, streaks = _distinct_shapes(chunk, lines)
        layout = self._layout or self._infer_layout(shapes)
        usable = [_usable_fields(layout, shape) for shape in shapes]
        self._order_times(values[0], starts)
        columns = dict(zip(layout.names, values, strict=False))
        if min(usable) < len(layout.names):
            n_usable = np.repeat(np.array(usable)[shape_of_streak], streaks)
            values[: len(layout.names)][np.arange(len(layout.names))[:, None] >= n_usable] = np.nan
        for place, name in enumerate(layout.names):
            if name in FLAG_FIELDS:
                codes = [
                    self.table.code(name, shape.line.fields[place]) if place < n_fields else -1
                    for shape, n_fields in zip(shapes, usable, strict=True)
                ]
                columns[name] = np.repeat(np.array(codes, np.int32)[shape_of_streak], streaks)
        self.table.append(self.segment.number, columns)

    def _infer_layout(self, shapes: list[_Shape]) -> Layout:
        """Go by the commonest number of fields, so that a damaged line gets the blame."""
        telling = [shape for shape in shapes if shape.line.has_gaze] or shapes
        votes: Counter[int] = Counter()
        for shape in telling:
            votes[len(shape.line.kinds)] += shape.rows
        width = max(votes, key=lambda width: (votes[width], width))
        typical = max((s for s in telling if len(s.line.kinds) == width), key=lambda s: s.rows)
        layout = Layout.infer(typical.line, self.segment.eyes, self.promised)
        self.eyes = layout.eyes
        if typical.line.has_gaze:
            self._layout = layout
        return layout

    def _order_times(self, time_ms: np.ndarray, starts: np.ndarray) -> None:
        """Move the second of two equal times half a millisecond on, as at 2000 Hz."""
        self.first_repeat = None
        if time_ms[0] <= self.last_ms or (time_ms[1:] <= time_ms[:-1]).any():
            steps_ms = np.diff(time_ms, prepend=self.last_ms)
            repeats = steps_ms == 0
            if self.segment.rate_hz < 2000 and repeats.any():
                self.first_repeat = int(starts[repeats.argmax()])
            time_ms += HALF_MS * repeats
            disordered = np.diff(time_ms, prepend=self.last_ms) <= 0
            if disordered.any():
                start = starts[disordered.argmax()]
                raise DamagedLineError(start, "its time is not later than the sample before it")
            if self.last_ms == -np.inf and repeats[1:3].tolist() == [False, True]:
                time_ms[0] += HALF_MS * (steps_ms[1] == 1)  # It is the second of its pair.
        self.last_ms = time_ms[-1]
        if self.last_ms >= MAX_TIME_MS:
            raise DamagedLineError(starts[-1], "its time is impossible")


def _distinct_shapes(chunk: bytes, lines: Lines) -> tuple[list[_Shape], np.ndarray, np.ndarray]:
    """Parse one line of each shape. Also return the shape and length of each streak of lines."""
    hashes = lines.shapes
    edges = np.flatnonzero(np.concatenate([[True], hashes[1:] != hashes[:-1], [True]]))
    firsts, streaks = edges[:-1], edges[1:] - edges[:-1]
    shape_of_streak, _ = pd.factorize(hashes[firsts])
    examples = firsts[np.unique(shape_of_streak, return_index=True)[1]]
    shapes = []
    for row, count in zip(examples, np.bincount(shape_of_streak, streaks), strict=True):
        start = lines.starts[row]
        try:
            line = SampleLine.parse(line_at(chunk, start), lines.values[:, row])
        except ValueError as error:
            raise DamagedLineError(start, str(error)) from None
        shapes.append(_Shape(line, start, count))
    return shapes, shape_of_streak, streaks


def _usable_fields(layout: Layout, shape: _Shape) -> int:
    try:
        return layout.usable_fields(shape.line)
    except ValueError as error:
        raise DamagedLineError(shape.start, str(error)) from None
