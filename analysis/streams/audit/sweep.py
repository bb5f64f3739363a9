"""One stream through one family of mechanisms: what each setting costs, and what it hides."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path

import numpy as np

from analysis.streams.attackers.attack import countered, features_of, side_by_side
from analysis.streams.attackers.matching import Features, Lineup, fit_whitening, similarities
from analysis.streams.attackers.signals import common_rate_hz
from analysis.streams.audit.families import Family, Limit
from analysis.streams.mechanisms.base import Mechanism
from analysis.streams.mechanisms.catalogue import parse_mechanism
from analysis.streams.slider import fill
from analysis.streams.splits import halved
from analysis.streams.tracks import Track
from analysis.streams.utility import measure
from stimuli_tools.common.seeds import generator

_EDGE_TRIES = 2

Scores = list[np.ndarray]
"""For each fold, similarities as (alone, pooled) x probes x people."""


@dataclass(frozen=True, eq=False)
class Point:
    """One setting of a family."""

    family: Family
    value: float
    utility: dict[str, float]
    scores: dict[str, Scores]
    """By attacker. Empty where there are too few people to identify."""

    @property
    def mechanism(self) -> str:
        return fill(self.family.template, self.value)


@dataclass
class Bench:
    """The tracks of one stream, with all that stays the same from setting to setting."""

    tracks: Sequence[Track]
    lineups: Sequence[Lineup]
    limits: dict[str, Limit]
    """By use."""
    halve: bool
    """People have one recording each, whose halves stand in for two."""
    mask: Path | None
    seed: int
    rate_hz: float = field(init=False)
    raw: Features = field(init=False)

    def __post_init__(self) -> None:
        self.rate_hz = common_rate_hz(self.tracks)
        self.raw = features_of(self.as_attacked(self.tracks), self.rate_hz)

    def as_attacked(self, tracks: Sequence[Track]) -> Sequence[Track]:
        return halved(tracks) if self.halve else tracks

    def privatised(self, text: str) -> tuple[Mechanism, list[Track]]:
        mechanism = parse_mechanism(text, self.tracks[0].kind, self.mask)
        return mechanism, [
            t.holding(mechanism.apply(t.t_s, t.values, generator(self.seed, t.kind, *t.key)))
            for t in self.tracks
        ]

    def sweep(self, family: Family) -> list[Point]:
        """Measure the family's settings, and more until one lies just inside each limit."""
        points = [self._point(family, value) for value in family.values]
        for limit in [*self.limits.values()] * _EDGE_TRIES:
            if value := _near_edge(points, limit):
                points.append(self._point(family, value))
                points.sort(key=lambda point: abs(np.log(point.value / family.weakest)))
        return points

    def _point(self, family: Family, value: float) -> Point:
        mechanism, private = self.privatised(fill(family.template, value))
        utility = measure(self.tracks, private)
        if not self.lineups:
            return Point(family, value, utility, {})
        if family.name == "none":
            return Point(family, value, utility, {"statistics": self._attack(self.raw, self.raw)})
        plain = features_of(self.as_attacked(private), self.rate_hz)
        private = [countered(track, mechanism) for track in private]
        informed = side_by_side(plain, features_of(self.as_attacked(private), self.rate_hz))
        scores = {
            "raw gallery": self._attack(self.raw, plain),
            "statistics": self._attack(plain, plain),
            "informed": self._attack(informed, informed),
        }
        return Point(family, value, utility, scores)

    def _attack(self, gallery: Features, probes: Features) -> Scores:
        scores = []
        for lineup in self.lineups:
            train = {key: rows for key, rows in gallery.items() if key[0] not in lineup.people}
            scores.append(similarities(lineup, gallery, probes, fit_whitening(train)))
        return scores


def _near_edge(points: list[Point], limit: Limit) -> float | None:
    """Interpolate a setting just inside the limit, taking the loss for a power of the setting."""
    for inside, outside in pairwise(points):
        loads = np.maximum([limit.load(point.utility) for point in (inside, outside)], 0.05)
        if loads[0] < 0.85 and loads[1] > 1:
            values = np.log([inside.value, outside.value])
            return float(np.exp(np.interp(np.log(0.94), np.log(loads), values)))
    return None
