"""What an audit sweeps, and the limits of each use."""

import re
from typing import NamedTuple

import numpy as np

from analysis.streams.tracks import Kind

POINTS = 4


class Family(NamedTuple):
    """A mechanism with ``{}`` for the parameter that is swept."""

    kind: Kind
    name: str
    template: str
    weakest: float
    strongest: float
    in_paper: bool = True

    @property
    def values(self) -> list[float]:
        count = 1 if self.weakest == self.strongest else POINTS
        return np.geomspace(self.weakest, self.strongest, count).tolist()

    @property
    def first_stage(self) -> str:
        return re.split("[:+]", self.template)[0]

    def after(self, stage: str) -> "Family":
        return self._replace(name=f"{stage}+{self.name}", template=f"{stage}+{self.template}")


_PLAIN_BODY = [
    Family("body", "gaussian", "gaussian:sigma_m={}", 0.01, 0.2),
    Family("body", "spatial", "spatial:step_m={}", 0.03, 0.6),
    Family("body", "temporal", "temporal:period_s={}", 0.03, 3),
    Family("body", "smoothing", "smoothing:window_s={}", 0.08, 5),
]
FAMILIES = [
    Family("gaze", "none", "none", 1, 1),
    Family("gaze", "gaussian", "gaussian:sigma_deg={}", 0.1, 3),
    Family("gaze", "spatial", "spatial:step_deg={}", 0.5, 12),
    Family("gaze", "temporal", "temporal:period_s={}", 0.03, 0.6),
    Family("gaze", "smoothing", "smoothing:window_s={}", 0.03, 1),
    Family("gaze", "smoothing+spatial", "smoothing:window_s={}+spatial:step_deg=1", 0.03, 1, False),
    Family("gaze", "kaleido", "kaleido:epsilon={}", 100, 3, False),
    Family("gaze", "kaleido+bridge", "kaleido:epsilon={}+bridge", 100, 3, False),
    Family("gaze", "bridge+spatial", "bridge+spatial:step_deg={}", 0.5, 12, False),
    Family("body", "none", "none", 1, 1),
    *_PLAIN_BODY,
    Family("body", "ldp", "ldp:epsilon={}", 30, 0.1),
    Family("body", "mask", "mask:strength={}", 0.25, 2),
    *(family.after("mask") for family in _PLAIN_BODY),
    Family("body", "bridge+spatial", "bridge+spatial:step_m={}", 0.03, 0.6, False),
    Family("body", "dmm", "dmm", 1, 1),
    Family("body", "dmm, own scale", "dmm:scale=own", 1, 1, False),
    *(family.after("dmm") for family in _PLAIN_BODY),
]


class Limit(NamedTuple):
    """The most that a use can bear, in one measure of utility."""

    metric: str
    value: float
    is_floor: bool
    text: str

    def load(self, utility: dict[str, float]) -> float:
        """The share of the bearable loss that is used, so at most 1 within the limit."""
        found = utility[self.metric]
        return (1 - found) / (1 - self.value) if self.is_floor else found / self.value


ANGLE = Limit("angular_error_deg", 2, False, "a mean angular error of at most 2°")
DISTANCE = Limit("euclidean_error_cm", 21, False, "a mean Euclidean error of at most 21 cm")
SCORE = Limit("score_share", 0.8, True, "at least 80% of the Beat Saber score")
# The paper gives no figure for this one, so it takes that of the score.
AREAS = Limit("aoi_accuracy", 0.8, True, "an area-of-interest accuracy of at least 80%")


def limit_of(use: str, kind: Kind, has_score: bool) -> Limit:
    if kind == "gaze":
        return ANGLE if use == "casual" else AREAS
    return SCORE if use == "competitive" and has_score else DISTANCE
