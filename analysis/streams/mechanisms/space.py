"""Mechanisms that blur where: Gaussian noise and spatial down-sampling."""

import numpy as np
from pydantic import Field

from analysis.streams.mechanisms.base import Mechanism, Step
from analysis.streams.mechanisms.filters import low_pass
from analysis.streams.rotations import displace
from analysis.streams.tracks import Kind, kind_of
from stimuli_tools.common.compiled import compiled

_FILTER_S = {"gaze": 0.03, "body": 0.1}


def _check_size(kind: Kind, name: str, metres: float | None, degrees: float | None) -> None:
    """Gaze needs a size in degrees. Poses need one in metres, and may have one in degrees."""
    if kind == "gaze" and (degrees is None or metres is not None):
        raise ValueError(f"gaze takes {name}_deg, and no {name}_m")
    if kind == "body" and metres is None:
        raise ValueError(f"head and hands take {name}_m, and optionally {name}_deg")


def _turn_rad(metres: float, degrees: float | None) -> float:
    """Untouched rotations identify people, so by default they move a point 1 m away as much."""
    return metres if degrees is None else float(np.radians(degrees))


class Gaussian(Mechanism):
    """Independent normal noise on each frame and axis. Rotations get a random rotation vector."""

    name = "gaussian"
    sigma_deg: float | None = Field(None, ge=0, le=90)
    sigma_m: float | None = Field(None, ge=0, le=1.5)

    def check(self, kind: Kind) -> None:
        _check_size(kind, "sigma", self.sigma_m, self.sigma_deg)

    def step(self, kind: Kind, rng: np.random.Generator) -> Step:
        def jitter_gaze(t_s: np.ndarray, gaze: np.ndarray) -> None:
            gaze += rng.normal(0, self.sigma_deg or 0, gaze.shape)

        if self.sigma_m is None:
            return jitter_gaze
        sigmas = np.repeat([self.sigma_m, _turn_rad(self.sigma_m, self.sigma_deg)], 3)
        return lambda t_s, poses: displace(poses, rng.standard_normal((len(poses), 3, 6)) * sigmas)

    def counter(self, t_s: np.ndarray, values: np.ndarray) -> np.ndarray:
        return low_pass(t_s, values, _FILTER_S[kind_of(values)])


class Spatial(Mechanism):
    """Rounds to the nearest point of a grid. Quaternions are rounded and scaled back to 1."""

    name = "spatial"
    step_deg: float | None = Field(None, ge=1e-6, le=90)
    step_m: float | None = Field(None, ge=1e-6, le=1.5)

    def check(self, kind: Kind) -> None:
        _check_size(kind, "step", self.step_m, self.step_deg)

    def step(self, kind: Kind, rng: np.random.Generator) -> Step:
        if self.step_m is None:
            steps = np.full(2, self.step_deg)
        else:
            # A quaternion's components change by half the angle.
            steps = np.repeat([self.step_m, _turn_rad(self.step_m, self.step_deg) / 2], [3, 4])
        return lambda t_s, values: _snap(values, steps)

    def counter(self, t_s: np.ndarray, values: np.ndarray) -> np.ndarray:
        return low_pass(t_s, values, _FILTER_S[kind_of(values)])


@compiled(error_model="numpy")
def _snap(values: np.ndarray, steps: np.ndarray) -> None:
    for frame in values:
        for row in frame:
            squares = 0.0
            for channel, step in enumerate(steps):
                # Adding zero turns -0.0, which would tell the side of the cell, into 0.0.
                row[channel] = np.rint(row[channel] / step) * step + 0.0
                squares += row[channel] ** 2 * (channel >= 3)
            for channel in range(3, len(row)):
                row[channel] /= np.sqrt(squares)
