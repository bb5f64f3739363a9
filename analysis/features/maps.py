"""Where gaze went, as a picture."""

import numpy as np
from numpy.typing import ArrayLike

_MOST_SINGLY, _FINE_CELLS = 12_000, 2048
"""More fixations are first added up on a fine grid, which bounds the time and the memory."""


def gaze_map(
    x: ArrayLike,
    y: ArrayLike,
    weights: ArrayLike | None,
    size: tuple[int, int],
    blur: float = 0.04,
) -> np.ndarray:
    """Spread fixations over a grid, each as a Gaussian.

    Parameters
    ----------
    x, y
        Positions from 0 to 1, from the top left. Missing ones and those outside are left out.
    weights
        Usually the durations. None counts each fixation once.
    size
        Width and height of the map, in cells.
    blur
        The Gaussian's standard deviation, as a share of the width. The default is about one
        degree on an image that is 25 degrees wide.

    Returns
    -------
    numpy.ndarray
        Height by width, summing to 1. Without any fixation it is uniform.

    Examples
    --------
    >>> from analysis.features import gaze_map
    >>> gaze_map([0.25, 0.75], [0.5, 0.5], weights=[300, 100], size=(2, 1)).round(2)
    array([[0.75, 0.25]])
    """
    width, height = size
    x, y = np.asarray(x, dtype=float), np.asarray(y, dtype=float)
    weights = np.ones(len(x)) if weights is None else np.asarray(weights, dtype=float)
    usable = (x >= 0) & (x <= 1) & (y >= 0) & (y <= 1) & (weights > 0)
    if not usable.any():
        return np.full((height, width), 1 / (width * height))
    x, y, weights, sd_cells = x[usable], y[usable], weights[usable], blur * width
    if len(x) <= _MOST_SINGLY:
        density = (_bells(y, height, sd_cells).T * weights) @ _bells(x, width, sd_cells)
    else:
        sums = np.histogram2d(y, x, _FINE_CELLS, [(0, 1), (0, 1)], weights=weights)[0]
        centres = (np.arange(_FINE_CELLS) + 0.5) / _FINE_CELLS
        density = _bells(centres, height, sd_cells).T @ sums @ _bells(centres, width, sd_cells)
    return density / density.sum()


def _bells(positions: np.ndarray, cells: int, sd_cells: float) -> np.ndarray:
    """One row a position. Each sums to 1, so that a fixation at the edge keeps its weight."""
    squared = ((np.arange(cells) + 0.5 - positions[:, None] * cells) / sd_cells) ** 2
    bells = np.exp(-0.5 * (squared - squared.min(axis=1, keepdims=True)))
    return bells / bells.sum(axis=1, keepdims=True)
