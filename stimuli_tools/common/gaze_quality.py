"""Accuracy, precision and data loss, as sessions and analysis both measure them.

Positions are in degrees, with NaN for lost samples. An undefined measure is NaN.
"""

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
    squared = np.diff(x_deg) ** 2 + np.diff(y_deg) ** 2
    squared = squared[np.isfinite(squared)]
    return float(np.sqrt(squared.mean())) if len(squared) else np.nan


def std_deg(x_deg: np.ndarray, y_deg: np.ndarray) -> float:
    """Standard deviation of the samples around their mean position."""
    seen = np.isfinite(x_deg) & np.isfinite(y_deg)
    return float(np.sqrt(x_deg[seen].var() + y_deg[seen].var())) if seen.sum() > 1 else np.nan
