"""From the features of windows to a name: whitening, cosine similarity and Rank-1."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import ArrayLike
from scipy.special import ndtri

Key = tuple[str, str]
"""A subject and a recording."""
Features = Mapping[Key, np.ndarray]
"""Windows x features of each recording."""
_Z = ndtri(0.975)
_LIFT = 0.6


@dataclass(frozen=True)
class Identification:
    """How often an attacker named the right person."""

    rank1: float
    """Share of the probes given to the right subject. A tie among k counts 1/k."""
    gallery_size: float
    """People to choose from; with folds, the mean over the probes."""
    chance: float
    ci_low: float
    ci_high: float
    """95% Wilson interval, widened because one person's probes succeed or fail together."""
    n_probes: int

    @property
    def interval(self) -> tuple[float, float]:
        return self.ci_low, self.ci_high

    def __str__(self) -> str:
        return (
            f"{self.rank1:.1%} (95% interval {self.ci_low:.1%} to {self.ci_high:.1%}) among "
            f"{self.gallery_size:.3g} people, where chance is {self.chance:.1%}"
        )


@dataclass(frozen=True)
class Lineup:
    """The people of one gallery, and the probes that are compared with them."""

    people: tuple[str, ...]
    gallery: tuple[Key, ...]
    probes: tuple[Key, ...]

    @cached_property
    def truth(self) -> np.ndarray:
        """Whose each probe is, as a place in `people`."""
        return np.array([self.people.index(subject) for subject, _ in self.probes], int)

    def hits(self, score: np.ndarray) -> np.ndarray:
        """Each probe's success, given probes x people scores. A tie among k counts 1/k."""
        best = score >= score.max(axis=1, keepdims=True) - 1e-12
        return best[np.arange(len(best)), self.truth] / best.sum(axis=1)


def fit_whitening(train: Features, shrinkage: float | None = None) -> Callable:
    """Learn to shrink the directions in which one person's windows differ from each other.

    This is discriminant analysis without the final projection, which would fit the training
    people only. The function returned gives one vector for each recording's windows.
    """
    if not train:
        return lambda recordings: np.zeros((len(recordings), 1))
    windows = np.concatenate(list(train.values())).astype(float)
    subjects = np.unique([subject for subject, _ in train], return_inverse=True)[1]
    subjects = np.repeat(subjects, [len(rows) for rows in train.values()])
    known = np.isfinite(windows)
    counts = np.maximum(known.sum(axis=0), 1)
    centre = np.where(known, windows, 0).sum(axis=0) / counts
    spread = np.sqrt(np.square(np.where(known, windows - centre, 0)).sum(axis=0) / counts)
    spread[spread < 1e-6] = np.inf

    def standard(rows: np.ndarray) -> np.ndarray:
        return np.clip(np.where(np.isfinite(rows), rows - centre, 0) / spread, -4, 4)

    scaled = standard(windows)
    means = _sums(scaled, subjects, subjects.max() + 1) / np.bincount(subjects)[:, None]
    residuals = scaled - means[subjects]
    covariance = residuals.T @ residuals / len(residuals)
    within = np.sqrt(covariance.diagonal()) + 0.05
    variances, directions = np.linalg.eigh(covariance / np.outer(within, within))
    if shrinkage is None:
        shrinkage = 0.002 + 0.2 * windows.shape[1] / len(windows)
    matrix = directions / np.sqrt(variances + shrinkage) / within[:, None]

    def whiten(rows: np.ndarray, recordings: Collection[np.ndarray]) -> np.ndarray:
        sizes = np.array([len(own) for own in recordings])
        return np.add.reduceat(rows, sizes.cumsum() - sizes) / sizes[:, None] @ matrix

    # A cosine ignores length, and would confuse the tall with the very tall. This axis keeps some.
    lift = _LIFT * np.sqrt(np.square(whiten(scaled, train.values())).sum(axis=1).mean())
    return lambda recordings: np.column_stack(
        [whiten(standard(np.concatenate(recordings)), recordings), np.full(len(recordings), lift)]
    )


def similarities(
    lineup: Lineup, gallery: Features, probes: Features, embed: Callable
) -> np.ndarray:
    """Cosines as (alone, pooled) x probes x people. What has no features scores 0.

    A pooled probe is the mean of all probes under the same pseudonym.
    """
    enrolled = [key for key in lineup.gallery if key in gallery]
    seen = [place for place, key in enumerate(lineup.probes) if key in probes]
    count = len(lineup.people)
    if not (enrolled and seen):
        return np.zeros((2, len(lineup.probes), count))
    owners = [lineup.people.index(subject) for subject, _ in enrolled]
    templates = _sums(embed([gallery[key] for key in enrolled]), owners, count)
    alone = np.zeros((len(lineup.probes), templates.shape[1]))
    alone[seen] = embed([probes[lineup.probes[place]] for place in seen])
    pooled = _sums(alone, lineup.truth, count)[lineup.truth]
    return np.stack([_unit(alone), _unit(pooled)]) @ _unit(templates).T


def rank1(lineups: Sequence[Lineup], scores: Sequence[np.ndarray]) -> Identification:
    """Sum up the probes x people scores of one or more lineups."""
    return summed_up(lineups, [own.hits(s) for own, s in zip(lineups, scores, strict=True)])


def summed_up(lineups: Sequence[Lineup], hits: Sequence[np.ndarray]) -> Identification:
    """A probe that stands in several lineups gets its mean, and counts once in the interval."""
    numbers: dict[str, int] = {}
    people = [[numbers.setdefault(who, len(numbers)) for who in own.people] for own in lineups]
    owners = np.concatenate([np.take(p, own.truth) for p, own in zip(people, lineups, strict=True)])
    right, tried = np.bincount(owners, np.concatenate(hits)), np.bincount(owners)
    probes = len(set().union(*(lineup.probes for lineup in lineups)))
    share = float(right.sum() / tried.sum())
    low, high = _wilson(share, _effective_count(right[tried > 0], tried[tried > 0], probes))
    sizes = np.repeat([len(own.people) for own in lineups], [len(own.probes) for own in lineups])
    return Identification(share, float(sizes.mean()), float(np.mean(1 / sizes)), low, high, probes)


def _sums(vectors: np.ndarray, groups: ArrayLike, count: int) -> np.ndarray:
    return (np.arange(count)[:, None] == groups) @ vectors


def _unit(vectors: np.ndarray) -> np.ndarray:
    return vectors / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def _effective_count(right: np.ndarray, tried: np.ndarray, probes: int) -> float:
    """How many independent probes would vary as much as these, which cluster by person."""
    people, share = len(tried), right.sum() / tried.sum()
    if people < 2 or not 0 < share < 1:
        return people
    variance = ((right - share * tried) ** 2).sum() / tried.sum() ** 2 * people / (people - 1)
    return float(np.clip(share * (1 - share) / max(variance, 1e-12), people, probes))


def _wilson(share: float, count: float) -> tuple[float, float]:
    pull = _Z**2 / count
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return float(np.clip(centre - half, 0, share)), float(np.clip(centre + half, share, 1))
