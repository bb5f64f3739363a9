"""The transformer's layers in NumPy. At this size, torch spends most of its time on bookkeeping.

A layer takes rows of numbers, and returns its result with a function for the way back. That takes
the loss's gradient by the result, notes the one by the layer's weights, and returns the one by
the rows.
"""

from collections.abc import Callable
from functools import cache
from typing import NamedTuple

import numpy as np

HEAD_WIDTH = 16
Back = Callable[[np.ndarray], np.ndarray]


class Parameter(NamedTuple):
    """Weights, with the biases as their last row."""

    value: np.ndarray
    gradient: np.ndarray


def linear(rows: np.ndarray, own: Parameter) -> tuple[np.ndarray, Back]:
    def back(by_result: np.ndarray) -> np.ndarray:
        own.gradient[:-1], own.gradient[-1] = rows.T @ by_result, _ones(len(rows)) @ by_result
        return by_result @ own.value[:-1].T

    result = rows @ own.value[:-1]
    result += own.value[-1]
    return result, back


def layer_norm(rows: np.ndarray, own: Parameter) -> tuple[np.ndarray, Back]:
    mean = _averaging(rows.shape[1])
    centred = rows - rows @ mean
    spread = np.sqrt(np.square(centred) @ mean + 1e-5)
    normed, ones = centred / spread, _ones(len(rows))

    def back(by_result: np.ndarray) -> np.ndarray:
        own.gradient[0], own.gradient[1] = ones @ (by_result * normed), ones @ by_result
        by_normed = by_result * own.value[0]
        return (by_normed - by_normed @ mean - normed * ((by_normed * normed) @ mean)) / spread

    return normed * own.value[0] + own.value[1], back


def relu(rows: np.ndarray) -> tuple[np.ndarray, Back]:
    is_on = (rows > 0).astype(np.float32)
    return rows * is_on, lambda by_result: by_result * is_on


def attention(rows: np.ndarray, present: np.ndarray) -> tuple[np.ndarray, Back]:
    """A row is one step's query, key and value. `present` is trials × steps, and 0 at padding."""
    (n_trials, steps), width, scale = present.shape, rows.shape[1] // 3, HEAD_WIDTH**-0.5

    def by_head(table: np.ndarray) -> np.ndarray:
        """Parts × trials × heads × steps × numbers."""
        shape = n_trials, steps, -1, width // HEAD_WIDTH, HEAD_WIDTH
        return table.reshape(shape).transpose(2, 0, 3, 1, 4)

    query, key, value = by_head(rows)
    shares = query @ (key.mT * scale).copy()
    # Measured against the leading step, which is always there. A row's maximum takes far longer.
    shares = np.exp((shares - shares[..., :1]).clip(-40, 40)) * present[:, None, None]
    shares /= _sums(shares)
    result = np.empty((len(rows), width), np.float32)
    np.matmul(shares, value, out=by_head(result)[0])

    def back(by_result: np.ndarray) -> np.ndarray:
        by_rows, (by_mix,) = np.empty_like(rows), by_head(by_result)
        by_scores = by_mix @ (value.mT * scale).copy() * shares
        by_scores -= shares * _sums(by_scores)
        pairs = (by_scores, key), (by_scores.mT, query), (shares.mT, by_mix)
        for (left, right), part in zip(pairs, by_head(by_rows), strict=True):
            np.matmul(left, right, out=part)
        return by_rows

    return result, back


def residual(rows: np.ndarray, *layers: Callable) -> tuple[np.ndarray, Back]:
    """Add to the rows what these layers, one after the other, make of them."""
    change, backs = rows, []
    for layer in layers:
        change, way_back = layer(change)
        backs.append(way_back)

    def back(by_result: np.ndarray) -> np.ndarray:
        by_change = by_result
        for way_back in reversed(backs):
            by_change = way_back(by_change)
        return by_result + by_change

    return rows + change, back


# On rows this short, a product of matrices is several times as fast as NumPy's sum or mean.
def _sums(array: np.ndarray) -> np.ndarray:
    length = array.shape[-1]
    return (array.reshape(-1, length) @ _ones(length)).reshape(*array.shape[:-1], 1)


def _ones(length: int) -> np.ndarray:
    return np.ones(length, np.float32)


@cache
def _averaging(width: int) -> np.ndarray:
    return np.full((width, width), 1 / width, np.float32)
