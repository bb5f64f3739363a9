"""Filters over a whole recording, with which an attacker counters noise."""

import numpy as np

from analysis.streams.rotations import tidied
from analysis.streams.tracks import rate_of


def low_pass(t_s: np.ndarray, values: np.ndarray, sigma_s: float) -> np.ndarray:
    """Average each frame with the tracked ones before and after it."""
    from scipy.ndimage import uniform_filter1d

    values, rate_hz = tidied(values), rate_of(t_s)
    if not np.isfinite(rate_hz):
        return values
    # Two passes of a box make a triangle, at a cost that does not grow with its width.
    width = 2 * max(1, round(sigma_s * rate_hz * 6**0.5 / 2)) + 1
    seen = np.isfinite(values[..., :1])
    sums = np.concatenate([np.where(seen, values, 0), seen], axis=2)
    for _ in range(2):
        sums = uniform_filter1d(sums, width, axis=0, mode="constant")
    return tidied(sums[..., :-1] / np.where(seen, sums[..., -1:], np.nan))


def recentred(poses: np.ndarray) -> np.ndarray:
    """Take out the mean position of each part, and with it any offset drawn once a recording."""
    poses = tidied(poses)
    poses[..., :3] -= np.ma.masked_invalid(poses[..., :3]).mean(axis=0).filled(0)
    return poses
