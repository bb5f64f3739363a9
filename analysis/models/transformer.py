"""A small transformer encoder that classifies a trial from its sequence of fixations."""

import math
from collections.abc import Callable
from functools import partial

import numpy as np
from scipy.special import softmax

from analysis.models.inputs import Prepared
from analysis.models.layers import Parameter, attention, layer_norm, linear, relu, residual
from analysis.models.settings import PredictionSettings

BATCH_SIZE = 128
MIN_BATCHES = 6
"""A small training set is cut into smaller batches, so that there are enough steps to learn."""
PEAK_LEARNING_RATE = 0.02
WEIGHT_DECAY = 0.05


class SequenceClassifier:
    """Self-attention over the fixations and one leading token for all else that is known.

    Its layers and their first weights are those of torch's encoder, with the norm first.
    """

    def __init__(
        self, example: Prepared, n_classes: int, width: int, layers: int, rng: np.random.Generator
    ) -> None:
        def dense(n_in: int, n_out: int, bias: int = 1) -> np.ndarray:
            weights = rng.uniform(-1, 1, (n_in + 1, n_out)) / math.sqrt(n_in)
            weights[-1] *= bias
            return weights

        _, steps, numbers = example.tokens.shape
        first = {
            "side": dense(example.side.shape[1], width),
            "token": dense(numbers, width),
            "position": 0.02 * rng.standard_normal((steps, width)),
            "classify": dense(2 * width, n_classes),
        }
        for n in range(layers):
            first[f"norm1 {n}"] = first[f"norm2 {n}"] = np.array([[1] * width, [0] * width])
            first[f"in {n}"] = math.sqrt(1.5) * dense(width, 3 * width, bias=0)
            first[f"out {n}"] = dense(width, width, bias=0)
            first[f"up {n}"], first[f"down {n}"] = dense(width, 2 * width), dense(2 * width, width)
        # Each parameter is a view of these two, so that the optimiser needs only them.
        self.weights = np.concatenate([each.ravel() for each in first.values()], dtype=np.float32)
        self.gradient, self.layers = np.zeros_like(self.weights), layers
        ends = np.cumsum([each.size for each in first.values()])[:-1]
        views = zip(np.split(self.weights, ends), np.split(self.gradient, ends), strict=True)
        self.parameters = {
            name: Parameter(*(view.reshape(each.shape) for view in pair))
            for (name, each), pair in zip(first.items(), views, strict=True)
        }

    def scores(
        self, trials: Prepared, rows: np.ndarray
    ) -> tuple[np.ndarray, Callable[[np.ndarray], None]]:
        """Rows × classes, and what fills in `gradient` from the loss's gradient by these."""
        own, count = self.parameters, len(rows)
        steps = np.count_nonzero(~trials.padding[rows].all(axis=0))
        present = np.ones((count, 1 + steps), np.float32)
        present[:, 1:] = ~trials.padding[rows, :steps]
        tokens = trials.tokens[rows, :steps].reshape(-1, trials.tokens.shape[2])
        side, side_back = linear(trials.side[rows], own["side"])
        fixations, token_back = linear(tokens, own["token"])
        width = side.shape[1]
        fixations = fixations.reshape(count, steps, width) + own["position"].value[:steps]
        states = np.concatenate([side[:, None], fixations], axis=1).reshape(-1, width)
        backs = []
        for block in self._blocks(present):
            states, way_back = residual(states, *block)
            backs.append(way_back)
        # The leading token and the mean of all go into the classifier.
        pooling = np.zeros((count, 2, 1 + steps), np.float32)
        pooling[:, 0, 0], pooling[:, 1] = 1, present / present.sum(axis=1, keepdims=True)
        pooled = pooling @ states.reshape(count, -1, width)
        scores, classify_back = linear(pooled.reshape(count, -1), own["classify"])

        def back(by_scores: np.ndarray) -> None:
            by_pooled = classify_back(by_scores).reshape(pooled.shape)
            by_states = (pooling.mT @ by_pooled).reshape(-1, width)
            for way_back in reversed(backs):
                by_states = way_back(by_states)
            by_states = by_states.reshape(count, -1, width)
            side_back(by_states[:, 0])
            token_back(by_states[:, 1:].reshape(-1, width))
            own["position"].gradient[:steps] = by_states[:, 1:].sum(axis=0)
            own["position"].gradient[steps:] = 0

        return scores, back

    def _blocks(self, present: np.ndarray) -> list[list[Callable]]:
        def layer(kind: Callable, name: str) -> Callable:
            return partial(kind, own=self.parameters[name])

        blocks: list[list[Callable]] = []
        attend = partial(attention, present=present)
        for n in range(self.layers):
            first, second = (layer(layer_norm, f"norm{k} {n}") for k in (1, 2))
            blocks += [
                [first, layer(linear, f"in {n}"), attend, layer(linear, f"out {n}")],
                [second, layer(linear, f"up {n}"), relu, layer(linear, f"down {n}")],
            ]
        return blocks


class AdamW:
    """Adam with decoupled weight decay, at the usual rates of forgetting."""

    def __init__(self, weights: np.ndarray) -> None:
        self.weights, self.steps = weights, 0
        self.mean, self.square = np.zeros_like(weights), np.zeros_like(weights)

    def step(self, gradient: np.ndarray, rate: float) -> None:
        self.steps += 1
        self.mean += 0.1 * (gradient - self.mean)
        self.square += 0.001 * (gradient**2 - self.square)
        spread = np.sqrt(self.square / (1 - 0.999**self.steps)) + 1e-8
        self.weights *= 1 - rate * WEIGHT_DECAY
        self.weights -= rate / (1 - 0.9**self.steps) * self.mean / spread


def fit_and_predict(
    train: Prepared, truth: np.ndarray, test: Prepared, settings: PredictionSettings, seed: int
) -> np.ndarray:
    """Train a new network, and return the class that it gives each test trial."""
    (classes, targets), rng = np.unique(truth, return_inverse=True), np.random.default_rng(seed)
    size = settings.transformer_width, settings.transformer_layers
    network = SequenceClassifier(train, len(classes), *size, rng)
    optimiser, wanted = AdamW(network.weights), np.eye(len(classes), dtype=np.float32)[targets]
    n_batches = max(math.ceil(len(targets) / BATCH_SIZE), min(MIN_BATCHES, len(targets)))
    n_steps = settings.transformer_epochs * n_batches
    orders = (rng.permutation(len(targets)) for _ in range(settings.transformer_epochs))
    batches = (rows for order in orders for rows in np.array_split(order, n_batches))
    for step, rows in enumerate(batches):
        scores, back = network.scores(train, rows)
        back((softmax(scores, axis=1) - wanted[rows]) / len(rows))  # Of the cross-entropy.
        # The rate rises over the first fifth of the steps, and then falls to zero.
        share = min(5 * (step + 1) / n_steps, 1.25 * (1 - step / n_steps), 1)
        optimiser.step(network.gradient, share * PEAK_LEARNING_RATE)
    tested = np.array_split(np.arange(len(test.side)), math.ceil(len(test.side) / BATCH_SIZE))
    return classes[np.vstack([network.scores(test, rows)[0] for rows in tested]).argmax(axis=1)]
