"""Accuracy, precision and data loss, as sessions and analysis both measure them.

Positions are in degrees, with NaN for lost samples. An undefined measure is NaN.
"""

import math

import numpy as np


def data_loss(x: np.ndarray) -> float:
    """Share of samples without a position."""
    return float(np.isnan(x).mean()) if len(x) else np.nan


def accuracy_deg(x_deg: np.ndarray, y_deg: np.ndarray, target_deg: tuple[float, float]) -> float:
    """Distance from the target to the median gaze position, which a stray sample cannot move."""
    seen = np.isfinite(x_deg) & np.isfinite(y_deg)
    if not seen.any():
        return np.nan
    offset = np.median(x_deg[seen]) - target_deg[0], np.median(y_deg[seen]) - target_deg[1]
    return float(np.hypot(*offset))


def rms_s2s_deg(x_deg: np.ndarray, y_deg: np.ndarray) -> float:
    """Root mean square of the distance between successive samples."""
    steps = _seen(np.diff(x_deg + 1j * y_deg))
    return _rms(steps) if len(steps) else np.nan


def std_deg(x_deg: np.ndarray, y_deg: np.ndarray) -> float:
    """Standard deviation of the samples around their mean position."""
    places = _seen(x_deg + 1j * y_deg)
    return _rms(places - places.sum() / len(places)) if len(places) > 1 else np.nan


def _seen(points: np.ndarray) -> np.ndarray:
    """Points are complex numbers here, so that both axes take one step: this runs per fixation."""
    return points[np.isfinite(points)]


def _rms(points: np.ndarray) -> float:
    return math.sqrt(np.vdot(points, points).real / len(points))
