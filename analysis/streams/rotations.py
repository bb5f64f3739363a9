"""Unit quaternions in the order x, y, z, w."""

import numpy as np

from stimuli_tools.common.compiled import compiled

MIN_NORM = 1e-6


@compiled
def tidy(values: np.ndarray, previous: np.ndarray) -> None:
    """Make frames fit to filter, in place.

    A part with any missing number, or with a quaternion of zero, is lost as a whole. Other
    quaternions get length 1, and the sign nearer to the part's `previous` one, which is updated.
    """
    frames, parts, channels = values.shape
    for frame in range(frames):
        for part in range(parts):
            row = values[frame, part]
            total, squares, along = 0.0, 0.0, 0.0
            for channel in range(channels):
                total += row[channel]
            for channel in range(3, channels):
                squares += row[channel] ** 2
                along += row[channel] * previous[part, channel - 3]
            if not np.isfinite(total) or (channels > 3 and squares < MIN_NORM**2):
                row[:] = np.nan
                continue
            for channel in range(3, channels):
                row[channel] *= (-1.0 if along < 0 else 1.0) / np.sqrt(squares)
                previous[part, channel - 3] = row[channel]


def upright(parts: int) -> np.ndarray:
    """The `previous` that `tidy` starts from."""
    return np.tile([0.0, 0.0, 0.0, 1.0], (parts, 1))


def tidied(values: np.ndarray) -> np.ndarray:
    """Apply `tidy` to a copy of a whole recording."""
    values = np.array(values, float, order="C")
    tidy(values, upright(values.shape[1]))
    return values


@compiled
def displace(poses: np.ndarray, moves: np.ndarray) -> None:
    """Add a shift (m) and compose a rotation vector (rad), six numbers a pose, in place."""
    for frame in range(poses.shape[0]):
        for part in range(poses.shape[1]):
            pose, move = poses[frame, part], moves[frame, part]
            for axis in range(3):
                pose[axis] += move[axis]
            angle = np.sqrt(move[3] ** 2 + move[4] ** 2 + move[5] ** 2)
            scale = np.sin(angle / 2) / angle if angle > 0 else 0.0
            a, b, c, d = move[3] * scale, move[4] * scale, move[5] * scale, np.cos(angle / 2)
            x, y, z, w = pose[3], pose[4], pose[5], pose[6]
            pose[3] = d * x + a * w + b * z - c * y
            pose[4] = d * y - a * z + b * w + c * x
            pose[5] = d * z + a * y - b * x + c * w
            pose[6] = d * w - a * x - b * y - c * z


def axes(quaternions: np.ndarray) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
    """Where the local x, y and z axes point. Unlike SciPy's, this lets NaN through."""
    x, y, z, w = np.moveaxis(quaternions, -1, 0)
    return (
        np.stack([1 - 2 * (y * y + z * z), 2 * (x * y + z * w), 2 * (x * z - y * w)], axis=-1),
        np.stack([2 * (x * y - z * w), 1 - 2 * (x * x + z * z), 2 * (y * z + x * w)], axis=-1),
        np.stack([2 * (x * z + y * w), 2 * (y * z - x * w), 1 - 2 * (x * x + y * y)], axis=-1),
    )
