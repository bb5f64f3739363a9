"""Tracks as the evenly spaced signals that attackers read."""

from collections.abc import Sequence

import numpy as np

from analysis.streams.rotations import axes, tidied
from analysis.streams.tracks import Track

LONGEST_GAP_S = 0.3
"""Longer gaps, such as those between trials, are shortened to this."""


def common_rate_hz(tracks: Sequence[Track]) -> float:
    rates = [rate for track in tracks if np.isfinite(rate := track.rate_hz)]
    return float(np.median(rates)) if rates else 1.0


def places_on_grid(t_s: np.ndarray, rate_hz: float) -> np.ndarray:
    steps = np.minimum(np.diff(t_s), max(LONGEST_GAP_S, 1 / rate_hz)) * rate_hz
    return np.concatenate([[0], np.cumsum(np.maximum(np.floor(steps + 0.4), 1))]).astype(int)


def evenly_spaced(track: Track, rate_hz: float) -> np.ndarray:
    """Put frames on a grid, with NaN in the gaps.

    Near the track's own rate each frame is kept as it is, since interpolating would blur the
    fine noise that tells people apart.
    """
    values, own_hz = tidied(track.values), track.rate_hz
    if not np.isfinite(own_hz):
        return values[:1]
    places = places_on_grid(track.t_s, own_hz)
    grid = np.full((places[-1] + 1, *values.shape[1:]), np.nan)
    grid[places] = values
    if abs(own_hz / rate_hz - 1) < 0.1:
        return grid
    wanted = np.arange(0, len(grid) - 1, own_hz / rate_hz)
    before, share = wanted.astype(int), (wanted % 1)[:, None, None]
    return tidied(grid[before] * (1 - share) + grid[before + 1] * share)


def posture(poses: np.ndarray) -> np.ndarray:
    """Describe poses by 25 channels that do not depend on the quaternions' signs.

    Each part has its height and its tilt (3). Each hand has its place (3) and pointing direction
    (2), as seen from where the head faces. The last three are the head's place and its heading.
    """
    sideways, up, forward = axes(poses[..., 3:])
    tilt = np.stack([sideways[..., 1], up[..., 1], forward[..., 1]], axis=-1)
    heading = np.arctan2(-sideways[:, :1, 2], sideways[:, :1, 0])
    cos, sin = np.cos(heading), np.sin(heading)
    reach = poses[:, 1:, :3] - poses[:, :1, :3]
    columns = [poses[..., 1], tilt.reshape(len(poses), -1), reach[..., 1]]
    for vector in (reach, forward[:, 1:]):
        x, z = vector[..., 0], vector[..., 2]
        columns += [cos * x - sin * z, sin * x + cos * z]
    return np.concatenate([*columns, poses[:, 0, [0, 2]], sin], axis=1)
