"""From the features of windows to a name: whitening, cosine similarity and Rank-1."""

from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np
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


def fit_whitening(train: Features, shrinkage: float | None = None) -> Callable:
    """Learn to shrink the directions in which one person's windows differ from each other.

    This is discriminant analysis without the final projection, which would fit the training
    people only. The function returned gives one vector for a recording's windows.
    """
    if not train:
        return lambda rows: np.zeros(1)
    windows = np.concatenate(list(train.values())).astype(float)
    subjects = np.repeat([subject for subject, _ in train], [len(rows) for rows in train.values()])
    known = np.ma.masked_invalid(windows)
    centre, spread = known.mean(axis=0).filled(0), known.std(axis=0).filled(0)
    spread[spread < 1e-6] = np.inf

    def standard(rows: np.ndarray) -> np.ndarray:
        return np.clip(np.where(np.isfinite(rows), rows - centre, 0) / spread, -4, 4)

    residuals = standard(windows)
    for subject in np.unique(subjects):
        residuals[subjects == subject] -= residuals[subjects == subject].mean(axis=0)
    within = residuals.std(axis=0) + 0.05
    variances, directions = np.linalg.eigh(np.cov((residuals / within).T, bias=True))
    if shrinkage is None:
        shrinkage = 0.002 + 0.2 * windows.shape[1] / len(windows)
    matrix = directions / np.sqrt(variances + shrinkage) / within[:, None]

    def whiten(rows: np.ndarray) -> np.ndarray:
        return standard(rows).mean(axis=0) @ matrix

    # A cosine ignores length, and would confuse the tall with the very tall. This axis keeps some.
    lift = _LIFT * np.sqrt(np.mean([np.square(whiten(rows)).sum() for rows in train.values()]))
    return lambda rows: np.append(whiten(rows), lift)


def similarities(
    lineup: Lineup, gallery: Features, probes: Features, embed: Callable
) -> np.ndarray:
    """Cosines as (alone, pooled) x probes x people. What has no features scores 0.

    A pooled probe is the mean of all probes under the same pseudonym.
    """
    enrolled = {key: embed(gallery[key]) for key in lineup.gallery if key in gallery}
    seen = {key: embed(probes[key]) for key in lineup.probes if key in probes}
    if not (enrolled and seen):
        return np.zeros((2, len(lineup.probes), len(lineup.people)))
    nothing = 0 * next(iter(seen.values()))
    people, pools = _sums(enrolled), _sums(seen)
    templates = _unit([people.get(person, nothing) for person in lineup.people])
    alone = _unit([seen.get(key, nothing) for key in lineup.probes])
    pooled = _unit([pools.get(subject, nothing) for subject, _ in lineup.probes])
    return np.stack([alone, pooled]) @ templates.T


def rank1(lineups: Sequence[Lineup], scores: Sequence[np.ndarray]) -> Identification:
    """Sum up the probes x people scores of one or more lineups."""
    hits: Counter = Counter()
    probes: Counter = Counter()
    sizes = []
    for lineup, score in zip(lineups, scores, strict=True):
        best = score >= score.max(axis=1, keepdims=True) - 1e-12
        for (subject, _), named in zip(lineup.probes, best, strict=True):
            hits[subject] += named[lineup.people.index(subject)] / named.sum()
            probes[subject] += 1
        sizes += [len(lineup.people)] * len(lineup.probes)
    right, tried = np.array([(hits[subject], probes[subject]) for subject in probes]).T
    share = float(right.sum() / tried.sum())
    low, high = _wilson(share, _effective_count(right, tried))
    chance = float(np.mean(1 / np.array(sizes)))
    return Identification(share, float(np.mean(sizes)), chance, low, high, len(sizes))


def _sums(vectors: Mapping[Key, np.ndarray]) -> dict[str, np.ndarray]:
    sums: dict[str, np.ndarray] = {}
    for (subject, _), vector in vectors.items():
        sums[subject] = sums.get(subject, 0) + vector
    return sums


def _unit(vectors: list[np.ndarray]) -> np.ndarray:
    return np.array(vectors) / np.maximum(np.linalg.norm(vectors, axis=1, keepdims=True), 1e-12)


def _effective_count(right: np.ndarray, tried: np.ndarray) -> float:
    """How many independent probes would vary as much as these, which cluster by person."""
    people, share = len(tried), right.sum() / tried.sum()
    if people < 2 or not 0 < share < 1:
        return people
    variance = ((right - share * tried) ** 2).sum() / tried.sum() ** 2 * people / (people - 1)
    return float(np.clip(share * (1 - share) / max(variance, 1e-12), people, tried.sum()))


def _wilson(share: float, count: float) -> tuple[float, float]:
    pull = _Z**2 / count
    centre = (share + pull / 2) / (1 + pull)
    half = np.sqrt(pull * share * (1 - share) + pull**2 / 4) / (1 + pull)
    return float(np.clip(centre - half, 0, share)), float(np.clip(centre + half, share, 1))
