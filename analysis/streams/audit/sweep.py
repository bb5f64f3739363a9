"""One stream through one family of mechanisms: what each setting costs, and what it hides."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from itertools import pairwise

import numpy as np

from analysis.streams.attackers.attack import all_views, countered, features_of, losses_of
from analysis.streams.attackers.matching import Features, Lineup, fit_whitening, similarities
from analysis.streams.attackers.signals import common_rate_hz
from analysis.streams.audit.families import POINTS, Family, Limit
from analysis.streams.mechanisms.base import Mechanism
from analysis.streams.mechanisms.catalogue import WeightFiles, parse_mechanism
from analysis.streams.slider import fill
from analysis.streams.splits import FOLDS, halved
from analysis.streams.tracks import Track
from analysis.streams.utility import measure
from stimuli_tools.common.seeds import generator

_EDGE_TRIES = 2

Scores = list[np.ndarray]
"""For each lineup, similarities as (alone, pooled) x probes x people."""


@dataclass(eq=False)
class Point:
    """One setting of a family."""

    family: Family
    value: float
    costs: list[dict[str, float]] = field(default_factory=list)
    """The measures of utility, for each draw of the noise."""
    scores: dict[str, Scores] = field(default_factory=dict)
    """By attacker. Empty where there are too few people to identify. A setting that cannot be
    recommended has the first seed's only."""
    is_random: bool = False

    @property
    def mechanism(self) -> str:
        return fill(self.family.template, self.value)

    @property
    def utility(self) -> dict[str, float]:
        return {name: float(np.mean([c[name] for c in self.costs])) for name in self.costs[0]}

    @property
    def seeds(self) -> int:
        """What its rates rest on. Noise is not drawn again once it has broken the limits."""
        return len(self.costs) if self.is_random else len(self.scores["statistics"]) // FOLDS

    def load(self, limit: Limit) -> float:
        """At most 1 if every draw stays within the limit."""
        return max(limit.load(cost) for cost in self.costs)


def operating_point(points: Sequence[Point], limit: Limit) -> Point:
    """The strongest setting within the limit, or else the weakest.

    Rank-1 takes no part in the choice: the lowest of several noisy rates would flatter.
    """
    return next((point for point in reversed(points) if point.load(limit) <= 1), points[0])


@dataclass
class Bench:
    """The tracks of one stream, with all that stays the same from setting to setting."""

    tracks: Sequence[Track]
    lineups: Sequence[Lineup]
    """The four folds of the first seed, then those of the second, and so on."""
    limits: dict[str, Limit]
    """By use."""
    halve: bool
    """People have one recording each, whose halves stand in for two."""
    weights: WeightFiles
    seed: int
    seeds: int
    rate_hz: float = field(init=False)
    raw: Features = field(init=False)
    _masked: dict[tuple[str, int], list[Track]] = field(default_factory=dict)
    _raw_whitening: dict[int, Callable] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.rate_hz = common_rate_hz(self.tracks)
        self.raw = features_of(self.as_attacked(self.tracks), self.rate_hz) if self.lineups else {}

    def as_attacked(self, tracks: Sequence[Track]) -> Sequence[Track]:
        return halved(tracks) if self.halve else tracks

    def privatised(self, text: str, draw: int = 0) -> tuple[Mechanism, Sequence[Track], bool]:
        """The mechanism, the tracks after it, and whether another `draw` would give others."""
        mechanism = parse_mechanism(text, self.tracks[0].kind, self.weights)
        tracks, is_random = self.tracks, False
        for place, stage in enumerate(mechanism.chain):
            if (str(stage), draw) in self._masked:
                tracks, is_random = self._masked[str(stage), draw], True
                continue
            rngs = [generator(self.seed, draw, place, t.kind, *t.key) for t in tracks]
            unused = [rng.bit_generator.state for rng in rngs]
            pairs = zip(tracks, rngs, strict=True)
            tracks = [t.holding(stage.apply(t.t_s, t.values, rng)) for t, rng in pairs]
            is_random |= [rng.bit_generator.state for rng in rngs] != unused
            if str(stage) in WeightFiles._fields:  # A network is slow, and composites share it.
                self._masked[str(stage), draw] = tracks
        return mechanism, tracks, is_random

    def sweep(self, families: Sequence[Family]) -> list[list[Point]]:
        """Measure each family's settings, from the weakest to the first that no use can bear."""
        sweeps = [self._sweep(family) for family in families]
        self._masked.clear()
        return sweeps

    def _sweep(self, family: Family) -> list[Point]:
        points, limits = [], list(self.limits.values())
        for value in family.values:
            points.append(self._costed(family, value))
            if all(points[-1].load(limit) > 1 for limit in limits):
                break
        for limit in limits:
            for _ in range(_EDGE_TRIES):
                self._add_edge(points, limit)
            # A setting gives way to a weaker one if any seed breaks the limit.
            while not self._stays_within(operating_point(points, limit), limit, points):
                if len(points) < POINTS + 3 * len(limits):
                    self._add_edge(points, limit)
        if not self.lineups:
            return points
        # An attack costs many times what utility does, so between the ends few settings get one.
        for point in (points[0], points[-1]):
            if not point.scores:
                self._attack(point, *self.privatised(point.mechanism)[:2], range(FOLDS))
        points = [point for point in points if point.scores]
        for limit in limits:  # What was tried for a later use may now be an earlier one's choice.
            while not self._stays_within(operating_point(points, limit), limit, points):
                pass
        return points

    def _costed(self, family: Family, value: float) -> Point:
        _, private, is_random = self.privatised(fill(family.template, value))
        return Point(family, value, [measure(self.tracks, private)], is_random=is_random)

    def _add_edge(self, points: list[Point], limit: Limit) -> None:
        family = points[0].family
        if value := _near_edge(points, limit):
            points.append(self._costed(family, value))
            points.sort(key=lambda point: abs(np.log(point.value / family.weakest)))

    def _stays_within(self, point: Point, limit: Limit, points: list[Point]) -> bool:
        """Give a setting that may be recommended every seed, and tell whether it still may."""
        if self.lineups and not point.scores:
            self._attack(point, *self.privatised(point.mechanism)[:2], range(len(self.lineups)))
        while point.is_random and len(point.costs) < self.seeds and point.load(limit) <= 1:
            draw = len(point.costs)
            mechanism, private, _ = self.privatised(point.mechanism, draw)
            point.costs.append(measure(self.tracks, private))
            if self.lineups:
                self._attack(point, mechanism, private, range(draw * FOLDS, (draw + 1) * FOLDS))
        return point is operating_point(points, limit)

    def _attack(
        self, point: Point, mechanism: Mechanism, private: Sequence[Track], places: range
    ) -> None:
        for attacker, (gallery, probes) in self._views(mechanism, private).items():
            scores = [self._compare(place, gallery, probes) for place in places]
            point.scores.setdefault(attacker, [])[places.start : places.stop] = scores

    def _views(
        self, mechanism: Mechanism, private: Sequence[Track]
    ) -> dict[str, tuple[Features, Features]]:
        """What each attacker sees of the gallery and of the probes."""
        losses = losses_of(self.as_attacked(private), mechanism)
        if mechanism.name == "none":
            plain = undone = self.raw
        else:
            plain = features_of(self.as_attacked(private), self.rate_hz)
            private = [countered(track, mechanism) for track in private]
            undone = features_of(self.as_attacked(private), self.rate_hz)
        informed = all_views(plain, undone, losses)
        views = {"statistics": plain, "losses": losses, "informed": informed}
        return {name: (v, v) for name, v in views.items()} | {"raw gallery": (self.raw, plain)}

    def _compare(self, place: int, gallery: Features, probes: Features) -> np.ndarray:
        lineup = self.lineups[place]
        fitted = self._raw_whitening if gallery is self.raw else {}
        if place not in fitted:
            train = {key: rows for key, rows in gallery.items() if key[0] not in lineup.people}
            fitted[place] = fit_whitening(train)
        return similarities(lineup, gallery, probes, fitted[place])


def _near_edge(points: list[Point], limit: Limit) -> float | None:
    """Interpolate a setting just inside the limit, taking the loss for a power of the setting."""
    for inside, outside in pairwise(points):
        loads = np.maximum([inside.load(limit), outside.load(limit)], 0.05)
        if loads[0] < 0.85 and loads[1] > 1:
            values = np.log([inside.value, outside.value])
            return float(np.exp(np.interp(np.log(0.94), np.log(loads), values)))
    return None
