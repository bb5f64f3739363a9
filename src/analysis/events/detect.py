"""From one eye's samples to labels and to events."""

from collections.abc import Callable
from typing import NamedTuple

import numba
import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from analysis.events import classic
from analysis.events.adaptive import label_adaptive
from analysis.events.settings import EventSettings
from analysis.events.trace import (
    FIXATION,
    LABELS,
    LOST,
    PSO,
    SACCADE,
    Trace,
    make_trace,
    runs,
    velocity,
)
from stimuli_tools.common.errors import InputError
from stimuli_tools.geometry import Screen


class Detector(NamedTuple):
    """One choice of `EventSettings.detector`."""

    label: Callable[[Trace, EventSettings], np.ndarray]
    needs_degrees: bool
    description: str
    """For the methods paragraph; settings are filled in by name."""


DETECTORS = {
    "adaptive": Detector(
        lambda trace, _: label_adaptive(trace),
        needs_degrees=False,
        description="gazelab's adaptive velocity detector, whose thresholds follow each trial's noise",
    ),
    "ivt": Detector(
        classic.label_ivt,
        needs_degrees=True,
        description="a velocity threshold (I-VT) of {ivt_velocity_deg_s:g}°/s",
    ),
    "idt": Detector(
        classic.label_idt,
        needs_degrees=True,
        description="a dispersion threshold (I-DT) of {idt_dispersion_deg:g}° over {idt_window_ms:g} ms",
    ),
    "microsaccades": Detector(
        classic.label_microsaccades,
        needs_degrees=False,
        description="Engbert and Kliegl's algorithm (λ = {microsaccade_threshold:g}, "
        "at least {microsaccade_min_ms:g} ms)",
    ),
}

NOMINAL_PX_PER_DEG = 35.0
"""Places the adaptive detector's floors when the screen is unknown. No measure rests on it."""
PEAK_REACH_MS = 3.0
_MEASURES = pd.Index(
    [
        *("start_ms", "end_ms", "x_px", "y_px", "end_x_px", "end_y_px"),
        *("pupil", "amplitude_deg", "peak_velocity_deg_s"),
    ]
)
_KIND_OF_LABEL = pd.array(["fixation", "saccade", None, "blink"], dtype="str")


def label_samples(
    time_ms: ArrayLike, x_deg: ArrayLike, y_deg: ArrayLike, settings: EventSettings | None = None
) -> np.ndarray:
    """Say what one eye is doing at each sample.

    Parameters
    ----------
    time_ms
        Never decreasing. Any rate from 30 to 2000 Hz; steps may be uneven and may have gaps.
    x_deg, y_deg
        Gaze position, with NaN where it was lost.
    settings
        By default, the adaptive detector, which needs no tuning.

    Returns
    -------
    numpy.ndarray
        For each sample ``"fixation"``, ``"saccade"``, ``"pso"`` (post-saccadic oscillation) or
        ``"lost"``. Lost are the samples without a position, and those around a blink in which the
        moving lid gives a false one.
    """
    settings = settings or EventSettings()
    time_ms, x_deg, y_deg = _columns(time_ms, x_deg, y_deg)
    trace = make_trace(time_ms, x_deg, y_deg, settings.min_blink_ms)
    labels = _detector(settings).label(trace, settings)
    labels[trace.missing] = LOST
    return np.array(LABELS, dtype=object)[trace.unpadded(labels)]


def detect_events(
    time_ms: ArrayLike,
    x_px: ArrayLike,
    y_px: ArrayLike,
    pupil: ArrayLike | None = None,
    screen: Screen | None = None,
    settings: EventSettings | None = None,
) -> pd.DataFrame:
    """Find the fixations, saccades and blinks of one eye in one stretch of recording.

    Parameters
    ----------
    time_ms, x_px, y_px, pupil
        One value a sample, with NaN where it was lost. Time never decreases.
    screen
        Without it, the measures in degrees are NaN.
    settings
        By default, the adaptive detector.

    Returns
    -------
    pandas.DataFrame
        One row an event, in order: ``kind``, ``start_ms``, ``end_ms`` (exclusive), ``x_px`` and
        ``y_px`` (a fixation's mean, a saccade's start), ``end_x_px``, ``end_y_px``, ``pupil``,
        ``amplitude_deg`` and ``peak_velocity_deg_s``. Oscillations belong to no event.
    """
    settings = settings or EventSettings()
    detector = _detector(settings)
    if screen is None and detector.needs_degrees:
        raise InputError(
            f"The detector '{settings.detector}' has thresholds in degrees, but the screen's size "
            "and distance are unknown. Give them with --rig, or use the detector 'adaptive'."
        )
    pupil = np.full(np.shape(time_ms), np.nan) if pupil is None else pupil
    time_ms, x_px, y_px, pupil = _columns(time_ms, x_px, y_px, pupil)
    x, y = (
        screen.to_deg(x_px, y_px)
        if screen
        else (x_px / NOMINAL_PX_PER_DEG, y_px / NOMINAL_PX_PER_DEG)
    )
    trace = make_trace(time_ms, x, y, settings.min_blink_ms)
    labels = detector.label(trace, settings)

    starts, ends = runs(labels)
    kinds = labels[starts]
    measures = _measure(
        trace, starts, ends, kinds, trace.padded(x_px), trace.padded(y_px), trace.padded(pupil)
    )
    if screen is None:
        measures[:, -2:] = np.nan
    duration_ms = measures[:, 1] - measures[:, 0]
    cut_off = (starts == 0) | (ends == len(labels))
    is_blink = (_lost_ms(trace, starts, ends, kinds) <= settings.max_blink_ms) & ~cut_off
    keep = (kinds == SACCADE) | (kinds == LOST) & is_blink
    keep |= (
        (kinds == FIXATION) & (duration_ms >= settings.min_fixation_ms) & ~np.isnan(measures[:, 2])
    )
    events = pd.DataFrame(measures[keep], columns=_MEASURES)
    events.insert(0, "kind", _KIND_OF_LABEL.take(kinds[keep]))
    return events


def _lost_ms(trace, starts, ends, kinds):
    return trace.time_ms[np.minimum(ends, len(trace.time_ms) - 1)] - trace.time_ms[starts]


def _detector(settings: EventSettings) -> Detector:
    """Where samples must be labelled anew, the tracker's own events cannot serve."""
    return DETECTORS["adaptive" if settings.detector == "tracker" else settings.detector]


def _columns(*columns: ArrayLike) -> list[np.ndarray]:
    # One type and layout, so that numba compiles each function once.
    arrays = [np.require(column, float, ["C", "W", "E"]) for column in columns]
    if any(array.shape != (arrays[0].size,) for array in arrays):
        shapes = ", ".join(str(array.shape) for array in arrays)
        raise InputError(f"The samples have the shapes {shapes}. Give one value a sample in each.")
    return arrays


@numba.njit(cache=True, error_model="numpy")
def _measure(
    trace: Trace,
    starts: np.ndarray,
    ends: np.ndarray,
    kinds: np.ndarray,
    x_px: np.ndarray,
    y_px: np.ndarray,
    pupil: np.ndarray,
) -> np.ndarray:
    """One row of `_MEASURES` for each run of labels."""
    time_ms, x, y, n = trace.time_ms, trace.x, trace.y, len(trace.x)
    reach = max(1, round(PEAK_REACH_MS / trace.step_ms))
    rows = np.full((len(starts), 9), np.nan)
    for row, start, end, kind in zip(rows, starts, ends, kinds):  # noqa: B905
        row[0] = time_ms[start]
        row[1] = time_ms[end] if end < n else time_ms[-1] + trace.step_ms
        if kind == FIXATION:
            row[2], row[3] = np.nanmean(x_px[start:end]), np.nanmean(y_px[start:end])
            row[6] = np.nanmean(pupil[start:end])
        elif kind == SACCADE:
            a, b = _nearest_known(trace, start, -1), _nearest_known(trace, end - 1, 1)
            row[2], row[3], row[4], row[5] = x_px[a], y_px[a], x_px[b], y_px[b]
            row[7] = np.hypot(x[b] - x[a], y[b] - y[a])
            span = slice(a, b + 1)
            row[8] = np.nanmax(velocity(time_ms[span], x[span], y[span], reach, trace.step_ms)[2])
    return rows


@numba.njit(cache=True)
def _nearest_known(trace: Trace, edge: int, way: int) -> int:
    """The first measured sample beyond an edge, or the edge if a blink or the end comes first."""
    i = edge + way
    while 0 <= i < len(trace.x) and not np.isnan(trace.x[i]):
        if not trace.missing[i]:
            return i
        i += way
    return edge
