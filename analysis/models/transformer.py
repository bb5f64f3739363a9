"""A small transformer encoder that classifies a trial from its sequence of fixations."""

import math
import threading

import numpy as np
import torch
from torch import nn
from torch.nn.functional import cross_entropy, linear
from torch.nn.utils import parameters_to_vector, vector_to_parameters

from analysis.models.inputs import Prepared
from analysis.models.settings import PredictionSettings

BATCH_SIZE = 128
MIN_BATCHES = 6
"""A small training set is cut into smaller batches, so that there are enough steps to learn."""
PEAK_LEARNING_RATE = 0.02
WEIGHT_DECAY = 0.05
HEAD_WIDTH = 16

_GLOBAL_GENERATOR = threading.Lock()


class EncoderLayer(nn.TransformerEncoderLayer):
    """torch's layer, without the checks and copies that take half its time at this size."""

    def __init__(self, width: int) -> None:
        heads = width // HEAD_WIDTH
        super().__init__(width, heads, 2 * width, dropout=0, batch_first=True, norm_first=True)

    def encode(self, states: torch.Tensor, mask: torch.Tensor) -> torch.Tensor:
        """`mask` is trials × 1 × 1 × steps, with -inf at the padding and 0 elsewhere."""
        attention = self.self_attn
        weights = attention.in_proj_weight.chunk(3), attention.in_proj_bias.chunk(3)
        normed, shape = self.norm1(states), (*states.shape[:2], -1, HEAD_WIDTH)
        query, key, value = (
            linear(normed, *each).view(shape).transpose(1, 2) for each in zip(*weights, strict=True)
        )
        shares = torch.add(mask, query @ key.mT, alpha=HEAD_WIDTH**-0.5).softmax(-1)
        states = states + attention.out_proj((shares @ value).transpose(1, 2).flatten(2))
        return states + self.linear2(self.linear1(self.norm2(states)).relu())


class SequenceClassifier(nn.Module):
    """Self-attention over the fixations and one leading token for all else that is known."""

    def __init__(self, example: Prepared, n_classes: int, width: int, layers: int) -> None:
        super().__init__()
        _, steps, numbers = example.tokens.shape
        self.embed_side = nn.Linear(example.side.shape[1], width)
        self.embed_token = nn.Linear(numbers, width)
        self.position = nn.Parameter(0.02 * torch.randn(steps, width))
        self.layers = nn.ModuleList(EncoderLayer(width) for _ in range(layers))
        self.classify = nn.Linear(2 * width, n_classes)

    def forward(
        self, side: torch.Tensor, tokens: torch.Tensor, padding: torch.Tensor
    ) -> torch.Tensor:
        steps = int((~padding.numpy()).any(axis=0).sum())
        present = np.ones((len(side), 1, 1 + steps), np.float32)
        present[:, 0, 1:] = ~padding.numpy()[:, :steps]
        mask = torch.from_numpy(np.where(present, 0, np.float32(-np.inf))[:, None])
        fixations = self.embed_token(tokens[:, :steps].contiguous()) + self.position[:steps]
        states = torch.cat([self.embed_side(side)[:, None], fixations], dim=1)
        for layer in self.layers:
            states = layer.encode(states, mask)
        mean = torch.from_numpy(present / present.sum(axis=2, keepdims=True)) @ states
        return self.classify(torch.cat([states[:, 0], mean[:, 0]], dim=1))


class AdamW:
    """As torch's, on one array. torch's own takes seconds to load, and a fifth of each step."""

    def __init__(self, network: nn.Module) -> None:
        self.parameters, self.steps = list(network.parameters()), 0
        flat = parameters_to_vector(self.parameters).detach()
        vector_to_parameters(flat, self.parameters)  # They are now views of it.
        self.weights = flat.numpy()
        self.mean, self.square = np.zeros((2, len(flat)), np.float32)

    def step(self, loss: torch.Tensor, rate: float) -> None:
        gradients = torch.autograd.grad(loss, self.parameters)
        gradient = np.concatenate([each.numpy().ravel() for each in gradients])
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
    classes, targets = np.unique(truth, return_inverse=True)
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        with _GLOBAL_GENERATOR, torch.random.fork_rng(devices=[]):
            torch.manual_seed(seed)
            network = SequenceClassifier(
                train, len(classes), settings.transformer_width, settings.transformer_layers
            )
        _train(network, train, targets, settings.transformer_epochs, seed)
        with torch.no_grad():
            batches = np.array_split(np.arange(len(test.side)), 1 + len(test.side) // BATCH_SIZE)
            scores = torch.cat([network(*_tensors(test, rows)) for rows in batches])
    finally:
        torch.set_num_threads(threads)
    return classes[scores.argmax(dim=1).numpy()]


def _train(
    network: SequenceClassifier, train: Prepared, targets: np.ndarray, epochs: int, seed: int
) -> None:
    rng, optimiser = np.random.default_rng(seed), AdamW(network)
    n_batches = max(math.ceil(len(targets) / BATCH_SIZE), min(MIN_BATCHES, len(targets)))
    n_steps = epochs * n_batches
    orders = (rng.permutation(len(targets)) for _ in range(epochs))
    batches = (rows for order in orders for rows in np.array_split(order, n_batches))
    for step, rows in enumerate(batches):
        loss = cross_entropy(network(*_tensors(train, rows)), torch.from_numpy(targets[rows]))
        # The rate rises over the first fifth of the steps, and then falls to zero.
        share = min(5 * (step + 1) / n_steps, 1.25 * (1 - step / n_steps), 1)
        optimiser.step(loss, share * PEAK_LEARNING_RATE)


def _tensors(trials: Prepared, rows: np.ndarray) -> list[torch.Tensor]:
    return [torch.from_numpy(array[rows]) for array in (trials.side, trials.tokens, trials.padding)]
