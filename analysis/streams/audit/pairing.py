"""The strongest attack on each setting and on each pairing, and whether that protects."""

from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np

from analysis.streams.attackers.matching import Identification, Key, Lineup, summed_up
from analysis.streams.audit.families import Limit
from analysis.streams.audit.sweep import Bench, Point, Scores
from analysis.streams.splits import FOLDS
from analysis.streams.tracks import Kind


class Result(NamedTuple):
    """What one attacker achieved."""

    attacker: str
    found: Identification
    hits: Sequence[np.ndarray] = ()
    """For each lineup, the success on each probe."""


def results_of(attacker: str, lineups: Sequence[Lineup], scores: Scores) -> list[Result]:
    """Judge the probes one by one, and pooled by pseudonym."""
    results = []
    for way, name in enumerate((attacker, f"{attacker}, pooled")):
        hits = [lineup.hits(score[way]) for lineup, score in zip(lineups, scores, strict=True)]
        results.append(Result(name, summed_up(lineups, hits), hits))
    return results


def strongest(results: Iterable[Result]) -> Result:
    return max(results, key=lambda result: result.found.rank1)


def narrowed(
    lineups: Sequence[Lineup], scores: Scores, keys: Collection[Key]
) -> tuple[list[Lineup], Scores]:
    """Keep the people and probes that have a stream, so that its absence is not called privacy."""
    kept_lineups, kept_scores = [], []
    for lineup, score in zip(lineups, scores, strict=True):
        enrolled = {
            subject for subject, recording in lineup.gallery if (subject, recording) in keys
        }
        people = [i for i, subject in enumerate(lineup.people) if subject in enrolled]
        probes = [i for i, key in enumerate(lineup.probes) if key in keys and key[0] in enrolled]
        if probes and len(people) > 1:
            names = tuple(lineup.people[i] for i in people)
            kept_lineups.append(Lineup(names, (), tuple(lineup.probes[i] for i in probes)))
            kept_scores.append(score[:, probes][:, :, people])
    return kept_lineups, kept_scores


def stream_results(point: Point, bench: Bench) -> list[Result]:
    """Every attacker's result on one setting of one stream."""
    results = []
    for attacker, scores in point.scores.items():
        lineups, kept = narrowed(bench.lineups[: len(scores)], scores, bench.raw)
        results += results_of(attacker, lineups, kept) if lineups else []
    return results


def bar_of(raw: Identification) -> float:
    """The rate at which half of the raw lead over chance is gone."""
    return (raw.rank1 + raw.chance) / 2


def protects(private: Iterable[Result], raw: Identification) -> bool:
    """Whether every attacker's whole interval lies below the bar."""
    return all(result.found.ci_high <= bar_of(raw) for result in private)


@dataclass(eq=False)
class Pairing:
    """One setting for each stream that the recordings have."""

    points: dict[Kind, Point]
    results: list[Result] = field(default_factory=list)
    """The attacks on all the streams together."""
    network_tried: bool = False

    @property
    def worst(self) -> Result:
        return strongest(self.results)

    def is_within(self, limits: dict[Kind, Limit]) -> bool:
        return all(point.load(limits[kind]) <= 1 for kind, point in self.points.items())


def pair(
    points: dict[Kind, Point], best: dict[Point, Result], lineups: Sequence[Lineup]
) -> Pairing:
    """Attack with the sum of each stream's best similarities, and with each stream by itself."""
    if len(points) == 1:
        views = next(iter(points.values())).scores
    else:
        attackers = {k: best[p].attacker.removesuffix(", pooled") for k, p in points.items()}
        views = {f"{name} on {k}": points[k].scores[name] for k, name in attackers.items()}
        both = [np.add(*fold) for fold in zip(*views.values(), strict=True)]
        views[" with ".join(views)] = both
    results = [r for name, scores in views.items() for r in results_of(name, lineups, scores)]
    return Pairing(points, results)


def held_out(pairings: Sequence[Pairing], lineups: Sequence[Lineup]) -> Result:
    """Score each fold with the pairing that was least exposed in the other three.

    The least of many noisy rates is too low. No fold's people have a say in what they get.
    """
    right = np.array([[[h.sum() for h in r.hits] for r in p.results] for p in pairings])
    right = right.reshape(*right.shape[:2], -1, FOLDS)
    elsewhere = (right.sum(axis=3, keepdims=True) - right).max(axis=1)
    chosen = elsewhere.argmin(axis=0).ravel()
    hits = [pairings[number].worst.hits[place] for place, number in enumerate(chosen)]
    return Result("the strongest, on people who had no say in the choice", summed_up(lineups, hits))
