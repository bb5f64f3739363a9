"""The built-in image descriptor: colours and edges in each cell of a grid. It needs no download."""

import numpy as np
from PIL import Image

GRID = 7
_CELL_PX = 32
_HUES, _GREYS, _DIRECTIONS = 12, 6, 6
_EDGE_SCALES = (1, 2, 4)


def describe(image: Image.Image) -> np.ndarray:
    """Return GRID × GRID × 48 numbers: hues when dark and light, greys, and edges at 3 scales."""
    side = GRID * _CELL_PX
    image = image.resize((side, side), Image.Resampling.BILINEAR, reducing_gap=2)
    hue, saturation, value = np.moveaxis(np.asarray(image.reduce(2).convert("HSV")) / 256, 2, 0)
    colourful = (2 * saturation * value).clip(max=1)
    grey = image.convert("L")
    histograms = [
        _cell_histograms(
            (hue * _HUES + 0.5) % _HUES // 1 + _HUES * (value > 0.6), colourful, 2 * _HUES
        ),
        _cell_histograms(value * _GREYS, 1 - colourful, _GREYS),
        *(_edges(grey.reduce(scale)) for scale in _EDGE_SCALES),
    ]
    # Roots keep one large plain area from drowning out small things.
    return np.sqrt(np.concatenate(histograms, axis=2))


def _edges(grey: Image.Image) -> np.ndarray:
    down, across = np.gradient(np.asarray(grey) / 255)
    direction = (np.arctan2(down, across) / np.pi * _DIRECTIONS + 0.5) // 1 % _DIRECTIONS
    return _cell_histograms(direction, 8 * np.hypot(down, across), _DIRECTIONS)


def _cell_histograms(bins: np.ndarray, weights: np.ndarray, n_bins: int) -> np.ndarray:
    """The mean weight in each bin, for each cell of a square picture."""
    cell_px = len(bins) // GRID
    row, column = np.indices(bins.shape) // cell_px
    flat = (row * GRID + column) * n_bins + bins.astype(int)
    sums = np.bincount(flat.ravel(), weights.ravel(), GRID * GRID * n_bins)
    return sums.reshape(GRID, GRID, n_bins) / cell_px**2
