"""A decision tree and a random forest, with scikit-learn's defaults at a fraction of its cost.

One report grows some 100,000 trees. scikit-learn sorts the trials again at every node, and sets
up each tree in Python. Here each feature is sorted once, and no tree is kept: the test trials go
down a tree while it grows, and a branch that none of them takes is not grown.
"""

import math
from collections.abc import Iterable
from typing import Any, NamedTuple, Self

import numpy as np
from numba.cpython.unsafe.numbers import trailing_zeros
from sklearn.base import BaseEstimator, ClassifierMixin

from stimuli_tools.common.compiled import compiled, inner

# Nothing here allocates, so references to the arrays need no counting.
_OPTIONS: dict[str, Any] = {"error_model": "numpy", "_nrt": False}
_ONE = np.uint64(1)


class _Trials(NamedTuple):
    """What a tree grows from. The first four have a row a feature."""

    test: np.ndarray
    train: np.ndarray
    order: np.ndarray
    """The training trials, by rising value."""
    ranks: np.ndarray
    """Each one's place in that order."""
    labels: np.ndarray
    counts: np.ndarray
    """How often each is in the tree's sample."""


class _Scratch(NamedTuple):
    """Memory that all nodes share."""

    pending: np.ndarray
    """The nodes still to split: each a stretch of the training trials and one of the others."""
    features: np.ndarray
    marks: np.ndarray
    """A bit for each rank. Setting a node's bits and reading them back sorts its trials."""
    totals: np.ndarray
    """The node's trials of each class."""
    left: np.ndarray


class RandomForest(ClassifierMixin, BaseEstimator):
    """The trees grow in `predict`, so give it all test trials at once. No value may be missing."""

    def __init__(self, n_estimators: int = 100, random_state: int | None = None) -> None:
        self.n_estimators, self.random_state = n_estimators, random_state

    def fit(self, train: np.ndarray, truth: np.ndarray) -> Self:
        self.train_ = train
        self.classes_, self.labels_ = np.unique(truth, return_inverse=True)
        return self

    def predict_proba(self, test: np.ndarray) -> np.ndarray:
        rng, (n_trials, n_features) = np.random.default_rng(self.random_state), self.train_.shape
        draws = (rng.integers(n_trials, size=n_trials) for _ in range(self.n_estimators))
        samples = (np.bincount(drawn, minlength=n_trials) for drawn in draws)
        votes = tree_votes(self.train_, self.labels_, test, samples, math.isqrt(n_features), rng)
        return votes / self.n_estimators

    def predict(self, test: np.ndarray) -> np.ndarray:
        return self.classes_[self.predict_proba(test).argmax(axis=1)]


class DecisionTree(RandomForest):
    """One tree, on all trials and all features. The seed breaks ties between features."""

    def __init__(self, random_state: int | None = None) -> None:
        self.random_state = random_state

    def predict_proba(self, test: np.ndarray) -> np.ndarray:
        rng, (n_trials, n_features) = np.random.default_rng(self.random_state), self.train_.shape
        return tree_votes(
            self.train_, self.labels_, test, [np.ones(n_trials, int)], n_features, rng
        )


def tree_votes(
    train: np.ndarray,
    labels: np.ndarray,
    test: np.ndarray,
    samples: Iterable[np.ndarray],
    n_tried: int,
    rng: np.random.Generator,
) -> np.ndarray:
    """Grow a tree on each of the `samples`, which say how often each training trial is drawn.

    A tree grows until its leaves are pure. Each split is the best by Gini's impurity on `n_tried`
    random features. Returns the sum of the leaves' shares: test trials × classes.
    """
    votes = np.zeros((len(test), labels.max() + 1))
    # No threshold lies between a number and infinity.
    test, train = (each.T.clip(-1e38, 1e38).astype(np.float32, order="C") for each in (test, train))
    order = train.argsort(axis=1).astype(np.uint32)
    fixed = test, train, order, order.argsort(axis=1).astype(np.uint32), labels.astype(np.uint32)
    scratch = _Scratch(
        np.empty((len(labels), 4), np.int64),
        np.empty(len(train), np.int64),
        np.zeros(len(labels) // 64 + 1, np.uint64),
        *np.empty((2, votes.shape[1]), np.int64),
    )
    tested = np.arange(len(votes), dtype=np.uint32)
    for counts in samples:
        drawn, luck = np.flatnonzero(counts).astype(np.uint32), rng.bit_generator.random_raw() >> 1
        _grow(_Trials(*fixed, counts), drawn, tested, n_tried, luck, scratch, votes)
    return votes


@compiled(**_OPTIONS)
def _grow(
    trials: _Trials,
    drawn: np.ndarray,
    tested: np.ndarray,
    n_tried: int,
    luck: int,
    scratch: _Scratch,
    votes: np.ndarray,
) -> None:
    pending, totals, depth = scratch.pending, scratch.totals, 1
    _note(pending[0], 0, len(drawn), 0, len(tested))
    while depth:
        depth -= 1
        start, end = pending[depth, 0], pending[depth, 1]
        first, last = pending[depth, 2], pending[depth, 3]
        if first == last:
            continue
        node, size, feature, threshold = drawn[start:end], 0, -1, 0.0
        totals.fill(0)
        for trial in node:
            totals[trials.labels[trial]] += trials.counts[trial]
            size += trials.counts[trial]
        if totals[trials.labels[node[0]]] < size:
            # Each node has its own luck, so no test trial changes the tree for another.
            own_luck = _mixed(luck + (start << 32) + end)
            feature, threshold = _best_split(trials, node, size, n_tried, own_luck, scratch)
        if feature < 0:
            for trial in tested[first:last]:
                for label in range(len(totals)):
                    votes[trial, label] += totals[label] / size
            continue
        middle = start + _partition(node, trials.train[feature], threshold)
        border = first + _partition(tested[first:last], trials.test[feature], threshold)
        _note(pending[depth], start, middle, first, border)
        _note(pending[depth + 1], middle, end, border, last)
        depth += 2


@inner(**_OPTIONS)
def _best_split(
    trials: _Trials, node: np.ndarray, size: int, n_tried: int, luck: int, scratch: _Scratch
) -> tuple[int, float]:
    """The feature and its threshold; -1 if all are constant. A constant one counts as tried."""
    features, best, chosen, at = scratch.features, 0.0, -1, 0.0
    for number in range(len(features)):
        features[number] = number
    for number in range(len(features)):
        if number >= n_tried and chosen >= 0:
            break
        luck = _mixed(luck)
        pick = number + ((luck & 0xFFFFFFFF) * (len(features) - number) >> 32)
        feature, features[pick] = features[pick], features[number]
        purity, threshold = _best_threshold(trials, feature, node, size, scratch)
        if purity > best:
            best, chosen, at = purity, feature, threshold
    return chosen, at


@inner(**_OPTIONS)
def _best_threshold(
    trials: _Trials, feature: int, node: np.ndarray, size: int, scratch: _Scratch
) -> tuple[float, float]:
    """Move the trials to the left side one by one, and keep the purest division.

    Purity is Σ count² / size over both sides, which is largest where Gini's impurity is least.
    """
    values, order, ranks = trials.train[feature], trials.order[feature], trials.ranks[feature]
    marks, totals, left = scratch.marks, scratch.totals, scratch.left
    for trial in node:
        marks[ranks[trial] >> 6] |= _ONE << np.uint64(ranks[trial] & 63)
    n_left, squares_left, squares_right = 0, 0, 0
    for label in range(len(totals)):
        left[label], squares_right = 0, squares_right + totals[label] ** 2
    best, threshold, previous = 0.0, 0.0, np.inf
    for word in range(len(marks)):
        bits, marks[word] = marks[word], 0
        while bits:
            trial = order[np.uint64(64 * word) + trailing_zeros(bits)]
            bits &= bits - _ONE
            value, label, count = values[trial], trials.labels[trial], trials.counts[trial]
            purity = squares_left / n_left + squares_right / (size - n_left)
            if purity > best and value > previous:
                best, threshold = purity, (previous + value) / 2
            squares_left += count * (count + 2 * left[label])
            squares_right += count * (count - 2 * (totals[label] - left[label]))
            left[label] += count
            n_left, previous = n_left + count, value
    return best, threshold


@inner(**_OPTIONS)
def _partition(trials: np.ndarray, values: np.ndarray, threshold: float) -> int:
    """Put the trials up to the threshold first, and return their number."""
    n_first = 0
    for place in range(len(trials)):
        trial = trials[place]
        trials[place], trials[n_first] = trials[n_first], trial
        n_first += values[trial] <= threshold
    return n_first


@inner(**_OPTIONS)
def _note(row: np.ndarray, start: int, end: int, first: int, last: int) -> None:
    row[0], row[1], row[2], row[3] = start, end, first, last


@inner(**_OPTIONS)
def _mixed(state: int) -> int:
    """A random-looking number from another, by multiplying and folding."""
    state = (state ^ (state >> 31) ^ 1) * 6364136223846793005
    state = (state ^ (state >> 29)) * 6364136223846793005
    return state ^ ((state >> 32) & 0xFFFFFFFF)
