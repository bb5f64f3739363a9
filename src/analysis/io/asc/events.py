"""The lines that start and end a fixation, saccade or blink."""

import math
from collections import defaultdict

import numpy as np
import pandas as pd

from analysis.io.assemble import MISSING_FROM, UNKNOWN_TIME
from analysis.io.recording import EVENT_COLUMNS

EYE_OF_LETTER = {b"L": "left", b"R": "right"}
KIND_OF_END = {b"EFIX": "fixation", b"ESACC": "saccade", b"EBLINK": "blink"}
KIND_OF_START = {b"SFIX": "fixation", b"SSACC": "saccade", b"SBLINK": "blink"}

_FIXATION = ("x", "y", "pupil")
_SACCADE = ("x", "y", "end_x", "end_y", "amplitude_deg", "peak_velocity_deg_s")
_RESOLUTION = ("x_per_deg", "y_per_deg")
_FIELDS = {"fixation": _FIXATION, "saccade": _SACCADE, "blink": ()}


def _possible_fields(own: tuple[str, ...]) -> dict[int, tuple[str, ...]]:
    """Head-referenced events may go on with the same measures on the screen."""
    on_screen = tuple(f"gaze_{name}" for name in own)
    forms = [own, own + _RESOLUTION, own + on_screen, own + on_screen + _RESOLUTION]
    return {len(form): form for form in forms} if own else {0: ()}


_FORMS = {kind: _possible_fields(fields) for kind, fields in _FIELDS.items()}
_MAX_TIME_MS = 1e13
_N_TIMES = 3
"""Start, end and a duration, which can overflow and is not used."""


def to_number(field: bytes) -> float:
    """Read a field that may be missing, or have a decimal comma."""
    try:
        return math.nan if field == b"." else float(field.replace(b",", b"."))
    except ValueError:
        raise ValueError(f"{field[:20].decode('ascii', 'replace')!r} is not a number") from None


def to_time(fields: list[bytes], place: int) -> float:
    """Read the time that a line must have in this place."""
    time_ms = to_number(fields[place]) if place < len(fields) else math.nan
    if not 0 <= time_ms < _MAX_TIME_MS:
        raise ValueError("it has no time")
    return time_ms


class EventLines:
    """Collects events, one list of rows for each form of line."""

    def __init__(self) -> None:
        self._rows: dict[tuple[str, str, int], list[float]] = defaultdict(list)
        self._count = 0
        self._begun: dict[tuple[str, bytes], bytes] = {}

    def start(self, fields: list[bytes]) -> None:
        """Take the fields of a start line, or raise ValueError with the cause."""
        if len(fields) != 3 or fields[1] not in EYE_OF_LETTER:
            raise ValueError("the start of an event has an eye and a time")
        self._begun[KIND_OF_START[fields[0]], fields[1]] = fields[2]

    def end(self, fields: list[bytes], segment: int) -> None:
        """Take the fields of an end line, which repeats the start unless the tracker lost it."""
        kind, n_measures = KIND_OF_END[fields[0]], len(fields) - 2 - _N_TIMES
        if n_measures not in _FORMS[kind]:
            raise ValueError(f"a {kind} cannot have {len(fields)} fields")
        if fields[1] not in EYE_OF_LETTER:
            raise ValueError("its eye is neither L nor R")
        try:
            numbers = list(map(float, fields[2:]))
        except ValueError:
            numbers = list(map(to_number, fields[2:]))
        begun = self._begun.pop((kind, fields[1]), b".")
        if not 0 <= numbers[0] != UNKNOWN_TIME:
            numbers[0] = to_number(begun)
        if not 0 <= numbers[1] < _MAX_TIME_MS or numbers[0] > numbers[1] or numbers[0] < 0:
            raise ValueError("its times are out of order")
        rows = self._rows[kind, EYE_OF_LETTER[fields[1]], n_measures]
        rows += (self._count, segment, *numbers)
        self._count += 1

    def finish(self) -> pd.DataFrame:
        """Return the events in the order of the file, as yet without durations."""
        columns: dict[str, np.ndarray] = defaultdict(lambda: np.full(self._count, np.nan))
        columns["kind"], columns["eye"] = np.empty((2, self._count), object)
        for (kind, eye, n_measures), rows in self._rows.items():
            table = np.array(rows).reshape(-1, 2 + _N_TIMES + n_measures).T
            places, measures = table[0].astype(int), table[2 + _N_TIMES :]
            measures[np.abs(measures) >= MISSING_FROM] = np.nan
            names = ("kind", "eye", "segment", "start_ms", "end_ms", *_FORMS[kind][n_measures])
            for name, values in zip(names, (kind, eye, *table[1:4], *measures), strict=True):
                columns[name][places] = values
        names = tuple(dict.fromkeys([*EVENT_COLUMNS, *columns]))
        return pd.DataFrame({name: columns[name] for name in names}).astype(EVENT_COLUMNS)
