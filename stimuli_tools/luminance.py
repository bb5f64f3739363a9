"""Relative luminance of sRGB images, which pupil size follows."""

import numpy as np
from PIL import Image

_LEVELS = np.arange(256) / 255
_LINEAR = np.where(_LEVELS <= 0.04045, _LEVELS / 12.92, ((_LEVELS + 0.055) / 1.055) ** 2.4)
_CHANNEL_WEIGHTS = np.array([0.2126, 0.7152, 0.0722])


def mean_luminance(image: Image.Image) -> float:
    """The mean over an RGB image, from 0 (black) to 1 (white)."""
    return float(_level_weights(image) @ _LINEAR)


def with_luminance(image: Image.Image, luminance: float) -> Image.Image:
    """Bring an RGB image as near to this mean as a gamma curve can. Black and white stay."""
    gammas = np.geomspace(0.25, 6, 200)
    curves = np.rint(255 * _LEVELS ** gammas[:, None]).astype(int)
    errors = np.abs(_LINEAR[curves] @ _level_weights(image) - luminance)
    return image.point(curves[errors.argmin()].tolist() * 3)


def _level_weights(image: Image.Image) -> np.ndarray:
    shares = np.reshape(image.histogram(), (3, 256)) / (image.width * image.height)
    return _CHANNEL_WEIGHTS @ shares
