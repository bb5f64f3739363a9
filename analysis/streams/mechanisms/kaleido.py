"""Gaze noise with a formal guarantee, in the manner of Kalεido (Li et al., 2021)."""

import math
from collections import deque

import numba
import numpy as np
from pydantic import Field

from analysis.streams.mechanisms.base import Mechanism, Step, low_pass
from analysis.streams.tracks import Kind


class Kaleido(Mechanism):
    """(ε, w, r)-geo-indistinguishability.

    Two streams that differ only within one window of `window_s`, and there by at most
    `radius_deg` a frame, give outputs whose probabilities differ by a factor of at most e^ε.
    Their times, and which frames are lost, must be the same: these are not protected.
    """

    name = "kaleido"
    kinds = ("gaze",)
    epsilon: float = Field(ge=0.01, le=1000)
    window_s: float = Field(0.5, ge=0.01, le=60)
    radius_deg: float = Field(1.0, gt=0, le=90)
    skip_s: float = Field(0.05, ge=0.001, le=10)
    """Gaze is looked at no more often than this."""

    def step(self, kind: Kind, rng: np.random.Generator) -> Step:
        return _Publisher(self, rng)

    def counter(self, t_s: np.ndarray, values: np.ndarray) -> np.ndarray:
        return low_pass(t_s, values, 2 * self.skip_s)


class _Publisher:
    """Half of a window's budget pays for tests of whether gaze moved, and half for positions."""

    def __init__(self, settings: Kaleido, rng: np.random.Generator) -> None:
        self._settings, self._rng = settings, rng
        self._test_epsilon = settings.epsilon / 2 / math.ceil(settings.window_s / settings.skip_s)
        self._spent: deque[tuple[float, float]] = deque()
        self._published = math.nan, math.nan
        self._next_look_s = -math.inf

    def __call__(self, t_s: np.ndarray, values: np.ndarray) -> None:
        at = 0
        while (at := _repeat(t_s, values, at, self._next_look_s, *self._published)) < len(t_s):
            self._look(float(t_s[at]), *values[at, 0].tolist())

    def _look(self, now_s: float, x_deg: float, y_deg: float) -> None:
        settings, rng = self._settings, self._rng
        self._next_look_s = math.nextafter(now_s + settings.skip_s * (1 + 1e-9), math.inf)
        if not math.isnan(self._published[0]):
            noise_deg = rng.laplace(0, settings.radius_deg / self._test_epsilon)
            if math.dist(self._published, (x_deg, y_deg)) <= settings.radius_deg + noise_deg:
                return
        while self._spent and self._spent[0][0] <= now_s - settings.window_s:
            self._spent.popleft()
        epsilon = (settings.epsilon / 2 - sum(cost for _, cost in self._spent)) / 2
        if epsilon > 1e-9:
            self._spent.append((now_s, epsilon))
            distance_deg = rng.gamma(2, settings.radius_deg / epsilon)
            angle = rng.uniform(0, 2 * math.pi)
            noisy = x_deg + distance_deg * math.cos(angle), y_deg + distance_deg * math.sin(angle)
            self._published = max(-180, min(180, noisy[0])), max(-90, min(90, noisy[1]))


@numba.njit(cache=True)
def _repeat(
    t_s: np.ndarray, values: np.ndarray, start: int, until_s: float, x_deg: float, y_deg: float
) -> int:
    """Give the tracked frames before `until_s` this position, and return the next tracked one."""
    for frame in range(start, len(t_s)):
        if not np.isnan(values[frame, 0, 0]):
            if t_s[frame] >= until_s:
                return frame
            values[frame, 0, 0], values[frame, 0, 1] = x_deg, y_deg
    return len(t_s)
