"""The adaptive detector. Its smoothing and its thresholds follow the noise of the recording."""

from typing import NamedTuple

import numba
import numpy as np

from analysis.events.trace import FIXATION, LOST, PSO, SACCADE, Trace, velocity


class Thresholds(NamedTuple):
    """All that the detector knows. "Noise" is the median speed, which is that of fixations."""

    min_reach_ms: float = 3.0
    max_reach_ms: float = 16.0
    target_noise_deg_s: float = 8.0
    peak_noise: float = 5.0
    peak_deg_s: float = 30.0
    edge_noise: float = 2.5
    edge_deg_s: float = 15.0
    edge_peak: float = 0.05
    end_noise: float = 1.0
    end_deg_s: float = 10.0
    curve_peak: float = 0.3
    min_saccade_ms: float = 8.0
    min_amp: float = 0.2
    pso_noise: float = 3.0
    pso_deg_s: float = 15.0
    pso_calm_ms: float = 10.0
    pso_max_ms: float = 50.0
    lid_noise: float = 3.0
    lid_deg_s: float = 15.0
    lid_calm_ms: float = 20.0
    lid_max_ms: float = 300.0
    local_ms: float = 200.0
    blur: float = 0.0
    lead: float = 0.0
    despike: float = 6.0


class Motion(NamedTuple):
    time_ms: np.ndarray
    x: np.ndarray
    y: np.ndarray
    vx: np.ndarray
    vy: np.ndarray
    speed: np.ndarray
    noise: float
    step_ms: float
    reach: int


def label_adaptive(trace: Trace, limits: Thresholds = Thresholds()) -> np.ndarray:
    motion = _motion(trace, limits)
    labels = np.where(np.isnan(trace.x), np.int8(LOST), np.int8(FIXATION))
    _widen_blinks(labels, motion, limits)
    _mark_saccades(labels, motion, limits)
    return labels


def _motion(trace: Trace, limits: Thresholds) -> Motion:
    x, y = trace.x, trace.y
    if trace.step_ms <= limits.despike:
        x, y = _despike(x), _despike(y)
    reach = max(1, trace.samples_in(limits.min_reach_ms))
    moves = velocity(trace.time_ms, x, y, reach, trace.step_ms)
    noise = _median(moves[2], 1000)
    wanted = round(reach * (noise / limits.target_noise_deg_s) ** (2 / 3))
    if (wider := min(wanted, trace.samples_in(limits.max_reach_ms))) > reach:
        reach = wider
        moves = velocity(trace.time_ms, x, y, wider, trace.step_ms)
        noise = _median(moves[2], 1000)
    return Motion(trace.time_ms, x, y, *moves, noise, trace.step_ms, reach)


@numba.njit(cache=True)
def _despike(values: np.ndarray) -> np.ndarray:
    smooth = values.copy()
    for i in range(1, len(values) - 1):
        a, b, c = values[i - 1], values[i], values[i + 1]
        median = max(min(a, b), min(max(a, b), c))
        smooth[i] = b if np.isnan(a + b + c) else median
    return smooth


@numba.njit(cache=True)
def _median(speed: np.ndarray, at_most: int) -> float:
    some = speed[:: len(speed) // at_most + 1]
    some = some[~np.isnan(some)]
    return np.median(some) if len(some) else 0.0


@numba.njit(cache=True)
def _last_fast(
    motion: Motion, start: int, way: int, fast: float, calm_ms: float, max_ms: float
) -> int:
    last = start - way
    i = start
    while 0 <= i < len(motion.speed) and abs(i - start) * motion.step_ms < max_ms:
        if motion.speed[i] > fast:
            last = i
        elif abs(i - last) * motion.step_ms >= calm_ms:
            break
        i += way
    return last


@numba.njit(cache=True)
def _widen_blinks(labels: np.ndarray, motion: Motion, limits: Thresholds) -> None:
    fast = max(limits.lid_noise * motion.noise, limits.lid_deg_s)
    for i in range(len(labels) - 1):
        here, after = np.isnan(motion.x[i]), np.isnan(motion.x[i + 1])
        if after and not here:
            first = _last_fast(motion, i - 1, -1, fast, limits.lid_calm_ms, limits.lid_max_ms)
            labels[first + 1 : i + 1] = LOST
        elif here and not after:
            last = _last_fast(motion, i + 1, 1, fast, limits.lid_calm_ms, limits.lid_max_ms)
            labels[i + 1 : last + 1] = LOST


@numba.njit(cache=True)
def _follow(labels, motion, peak, way, slow, curved):
    ux, uy = motion.vx[peak] / motion.speed[peak], motion.vy[peak] / motion.speed[peak]
    i = peak + way
    while 0 <= i < len(labels) and labels[i] == FIXATION:
        along = motion.vx[i] * ux + motion.vy[i] * uy
        if not (along > slow or (motion.speed[i] > curved and along > -0.5 * motion.speed[i])):
            break
        i += way
    return i - way


@numba.njit(cache=True)
def _mark_saccades(labels: np.ndarray, motion: Motion, limits: Thresholds) -> None:
    speed, n = motion.speed, len(labels)
    fast = max(limits.peak_noise * motion.noise, limits.peak_deg_s)
    around = int(limits.local_ms / motion.step_ms)
    i = 0
    while i < n:
        if not (speed[i] > fast and labels[i] == FIXATION):
            i += 1
            continue
        peak = i
        while i < n and speed[i] > fast and labels[i] == FIXATION:
            peak = i if speed[i] > speed[peak] else peak
            i += 1
        noise = max(motion.noise, _median(speed[max(0, peak - around) : peak + around + 1], 50))
        top = speed[peak]
        if top < limits.peak_noise * noise * 0.8:
            continue
        blur = min(0.3, limits.blur * motion.reach * motion.step_ms) * top
        slow = max(limits.edge_noise * noise, limits.edge_deg_s, limits.edge_peak * top, blur)
        curved = max(limits.curve_peak * top, fast)
        first = _follow(labels, motion, peak, -1, slow, curved)
        last = _follow(
            labels, motion, peak, 1, max(limits.end_noise * noise, limits.end_deg_s, blur), curved
        )
        i = max(last + 1, peak + 1)
        if (last + 1 - first) * motion.step_ms < limits.min_saccade_ms:
            continue
        if (
            np.hypot(motion.x[last + 1] - motion.x[first], motion.y[last + 1] - motion.y[first])
            < limits.min_amp
        ):
            continue
        wobble = max(limits.pso_noise * noise, limits.pso_deg_s)
        end = _last_fast(motion, last + 1, 1, wobble, limits.pso_calm_ms, limits.pso_max_ms)
        stop = last + 2 if motion.step_ms < 8 else max(last + 1, first + 2)
        for j in range(
            first + 1 - int(limits.lead), min(n, max(stop, end + 2 if end > last else 0))
        ):
            if labels[j] == FIXATION:
                labels[j] = SACCADE if j < stop else PSO
        i = max(i, end + 1)
