"""The built-in image descriptor: colours and edges in each cell of a grid. It needs no download."""

import numpy as np
from PIL import Image

GRID = 7
SIDE_PX = 224
_HUES, _GREYS, _DIRECTIONS = 12, 6, 6
_EDGE_SCALES = (1, 2, 4)


def describe(image: Image.Image) -> np.ndarray:
    """Return GRID × GRID × 48 numbers: hues when dark and light, greys, and edges at 3 scales."""
    image = image.resize((SIDE_PX, SIDE_PX), Image.Resampling.BILINEAR, reducing_gap=2)
    bands = image.reduce(2).convert("HSV").split()
    hue, saturation, value = (np.asarray(band, np.float32) / 256 for band in bands)
    colourful = (2 * saturation * value).clip(max=1)
    grey = image.convert("L")
    histograms = [
        _cell_histograms(_nearest(hue, _HUES) + _HUES * (value > 0.6), colourful, 2 * _HUES),
        _cell_histograms((value * _GREYS).astype(np.uint8), 1 - colourful, _GREYS),
        *(_edges(grey.reduce(scale)) for scale in _EDGE_SCALES),
    ]
    # Roots keep one large plain area from drowning out small things.
    return np.sqrt(np.concatenate(histograms, axis=2))


def _edges(grey: Image.Image) -> np.ndarray:
    down, across = np.gradient(np.asarray(grey, np.float32))
    # A diagonal lies between two directions, and always goes to the later.
    direction = _nearest(np.arctan2(down, across) / np.float32(np.pi) + 1.00001, _DIRECTIONS)
    return _cell_histograms(direction, np.sqrt(down**2 + across**2) * (8 / 255), _DIRECTIONS)


def _nearest(turns: np.ndarray, n_bins: int) -> np.ndarray:
    """The nearest of `n_bins` even places on a circle."""
    bins = (turns * n_bins + 0.5).astype(np.uint8)
    return bins - bins // n_bins * n_bins  # Several times as fast as %.


def _cell_histograms(bins: np.ndarray, weights: np.ndarray, n_bins: int) -> np.ndarray:
    """The mean weight in each bin, for each cell of a square picture."""
    cell_px = len(bins) // GRID
    cell = np.arange(len(bins)) // cell_px * n_bins
    flat = cell[:, None] * GRID + cell + bins
    sums = np.bincount(flat.ravel(), weights.ravel(), GRID * GRID * n_bins)
    return sums.reshape(GRID, GRID, n_bins) / cell_px**2
