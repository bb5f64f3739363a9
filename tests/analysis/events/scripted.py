"""Gaze that follows a script, so that the right answer is known."""

import numpy as np

TARGETS_DEG = np.array([(0, 0), (8, 0), (8, 6), (-4, -3), (-7, 1), (3, 4)])
AMPLITUDES_DEG = [8, 6, 15, 5, np.hypot(10, 3)]
SACCADE_STARTS_MS = [400, 840, 1280, 1720, 2160]
SACCADE_MS = 40


def scripted_gaze(rate_hz=500, noise_deg=0.01, time_ms=None):
    """Six fixations of 400 ms, joined by saccades whose speed is half a sine wave."""
    time_ms = np.arange(0, 2600, 1000 / rate_hz) if time_ms is None else time_ms
    gaze = np.random.default_rng(0).normal(0, noise_deg, (len(time_ms), 2))
    for start_ms, move in zip(SACCADE_STARTS_MS, np.diff(TARGETS_DEG, axis=0), strict=True):
        share = np.clip((time_ms - start_ms) / SACCADE_MS, 0, 1)
        gaze += np.outer((1 - np.cos(np.pi * share)) / 2, move)
    return time_ms, gaze[:, 0], gaze[:, 1]


def between(time_ms, start_ms, end_ms):
    return (time_ms >= start_ms) & (time_ms < end_ms)
