"""Body-LDP: a body of another size, drawn once a recording (MetaGuard, Nair et al., 2023)."""

import math

import numba
import numpy as np
from pydantic import Field

from analysis.streams.mechanisms.base import Mechanism, Step, recentred
from analysis.streams.tracks import Kind

HEIGHT_M = (1.496, 1.826)
WINGSPAN_M = (1.556, 1.899)
ROOM_M = (0.1, 1.0)


def bounded_laplace(
    value: float, bounds: tuple[float, float], epsilon: float, rng: np.random.Generator
) -> float:
    """Draw from a Laplace density cut off at the bounds. Any two values are ε-indistinguishable."""
    low, high = bounds
    value, scale = min(max(value, low), high), (high - low) / epsilon
    below, above = -math.expm1((low - value) / scale), -math.expm1((value - high) / scale)
    mass = rng.uniform(-below, above)
    return value - math.copysign(scale, mass) * math.log1p(-abs(mass))


class BodyLdp(Mechanism):
    """Rescales the poses to a noisy height and wingspan, and optionally a noisy room size.

    The noisy sizes are ε-locally differentially private. The motion itself is not, and a size
    outside its bounds shows through. Nothing is released while the sizes are being measured.
    """

    name = "ldp"
    kinds = ("body",)
    epsilon: float = Field(4.0, ge=0.001, le=1000)
    """Three quarters go to the height and one to the wingspan, as in the paper's 3 and 1."""
    room_epsilon: float | None = Field(None, ge=0.001, le=1000)
    """Spent on each of the room's two extents, on top of `epsilon`."""
    calibration_s: float = Field(1.0, ge=0, le=600)
    height_m: float | None = Field(None, gt=0, le=3)
    wingspan_m: float | None = Field(None, gt=0, le=3)
    """Height and wingspan replace the measured ones where the application knows them."""

    def step(self, kind: Kind, rng: np.random.Generator) -> Step:
        _rescale(np.empty((0, 3, 7)), np.ones(3), np.ones(3))  # Loads it before the live frames.
        return _Rescaler(self, rng)

    def counter(self, t_s: np.ndarray, values: np.ndarray) -> np.ndarray:
        return recentred(values)


class _Rescaler:
    def __init__(self, settings: BodyLdp, rng: np.random.Generator) -> None:
        self._settings, self._rng = settings, rng
        self._calibration: list[np.ndarray] = []
        self._ready_s: float | None = None
        self._ratios: tuple[np.ndarray, np.ndarray] | None = None

    def __call__(self, t_s: np.ndarray, poses: np.ndarray) -> None:
        if self._ratios is None:
            poses = poses[self._calibrate(t_s, poses) :]
        if self._ratios is not None:
            _rescale(poses, *self._ratios)

    def _calibrate(self, t_s: np.ndarray, poses: np.ndarray) -> int:
        """Measure and withhold the first frames. Return how many of these were such."""
        tracked = np.isfinite(poses[:, 0, 0])
        if self._ready_s is None and tracked.any():
            self._ready_s = t_s[tracked.argmax()] + self._settings.calibration_s
        ready = tracked & (t_s >= (math.inf if self._ready_s is None else self._ready_s))
        withheld = int(ready.argmax()) if ready.any() else len(poses)
        self._calibration.append(poses[: withheld + 1, :, :3][tracked[: withheld + 1]])
        poses[:withheld] = np.nan
        if ready.any():
            self._ratios = self._draw(np.concatenate(self._calibration))
        return withheld

    def _draw(self, positions: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
        settings = self._settings
        spans_m = np.linalg.norm(positions[:, 1] - positions[:, 2], axis=1)
        height_m = settings.height_m or float(np.median(positions[:, 0, 1]))
        wingspan_m = settings.wingspan_m or float(np.nan_to_num(spans_m).max())
        tall = self._ratio(height_m, HEIGHT_M, settings.epsilon * 3 / 4)
        wide = self._ratio(wingspan_m, WINGSPAN_M, settings.epsilon / 4)
        across, along = (
            self._ratio(extent_m, ROOM_M, settings.room_epsilon) if settings.room_epsilon else 1.0
            for extent_m in np.abs(positions[:, 0, [0, 2]]).max(axis=0)
        )
        return np.array([across, tall, along]), np.array([wide, tall, wide])

    def _ratio(self, size_m: float, bounds: tuple[float, float], epsilon: float) -> float:
        return bounded_laplace(size_m, bounds, epsilon, self._rng) / float(np.clip(size_m, *bounds))


@numba.njit(cache=True)
def _rescale(poses: np.ndarray, of_head: np.ndarray, of_reach: np.ndarray) -> None:
    for frame in poses:
        for axis in range(3):
            head_m = frame[0, axis]
            for part in range(3):
                reach_m = frame[part, axis] - head_m
                frame[part, axis] = head_m * of_head[axis] + reach_m * of_reach[axis]
        if np.isnan(frame[0, 0]):
            frame[:] = np.nan  # The hands are placed from the head, so they are lost with it.
