"""What the search-intent models see: one small picture of what a trial's gaze fell on."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from analysis.dataset.schema import TRIAL_KEY
from analysis.features.maps import gaze_map
from analysis.models.images import open_image
from stimuli_tools.common.errors import UnsupportedError

GREY = 0.5
FEATURE_SD = 0.5
_FOVEA_BLUR = 0.2
"""As a share of one image's width, which is about 13 degrees in a collage."""
_PERIPHERY = 0.5
"""How much of a part of an image shows when only another part of it was looked at."""


def gaze_weighted_images(
    trials: pd.DataFrame, fixations: pd.DataFrame, files: Mapping[str, Path], side: int
) -> np.ndarray:
    """Blend each trial's images by their share of the dwell time, fading where gaze never went.

    The images are laid over each other, so where the target stood in the collage does not matter.
    Neither the cue nor the click is used. A trial without a fixation on any image is plain grey.

    Returns
    -------
    numpy.ndarray
        Trials by height by width by RGB, from 0 to 1.
    """
    numbered = trials[TRIAL_KEY].assign(row=np.arange(len(trials)))
    fixations = fixations.dropna(subset="image").merge(numbered, on=TRIAL_KEY)
    fixations = fixations[fixations["duration_ms"] > 0]
    if fixations.empty:
        raise UnsupportedError("No fixation of a search trial lies on an image.")
    small = thumbnails(fixations["image"].unique(), files, side)
    x, y, duration_ms = fixations[["image_x", "image_y", "duration_ms"]].to_numpy(float).T
    dwell_ms = np.bincount(fixations["row"], duration_ms)
    blends = np.full((len(trials), side, side, 3), GREY)
    for (row, image), at in fixations.groupby(["row", "image"]).indices.items():
        density = gaze_map(x[at], y[at], duration_ms[at], (side, side), _FOVEA_BLUR)
        focus = _PERIPHERY + (1 - _PERIPHERY) * density / density.max()
        share = duration_ms[at].sum() / dwell_ms[row]
        blends[row] += share * focus[..., None] * (small[image] - GREY)
    return blends


def thumbnails(
    images: Iterable[str], files: Mapping[str, Path], side_px: int
) -> dict[str, np.ndarray]:
    """Each image as a square of the models' size, from 0 to 1."""
    images, size = list(images), (side_px, side_px)
    if missing := [image for image in images if image not in files]:
        raise UnsupportedError(
            f"{len(missing)} of the search task's image files are not on this machine, such as "
            f"'{missing[0]}'. Keep the dataset beside its stimuli."
        )
    return {
        image: np.asarray(open_image(files[image]).resize(size, Image.Resampling.BOX)) / 255
        for image in images
    }


@dataclass(frozen=True)
class Components:
    """Principal components of public pictures, scaled so that most features lie in [-1, 1]."""

    mean: np.ndarray
    """The average picture."""
    directions: np.ndarray
    """One flattened picture of length 1 a row."""
    scales: np.ndarray

    @classmethod
    def fit(cls, public: np.ndarray, count: int) -> "Components":
        mean = public.mean(axis=0)
        _, sizes, directions = np.linalg.svd((public - mean).reshape(len(public), -1), False)
        kept = np.flatnonzero(sizes[:count] > 1e-8)
        if not len(kept):
            raise UnsupportedError("The public participants' gaze-weighted images are all alike.")
        return cls(mean, directions[kept], sizes[kept] / np.sqrt(len(public)) / FEATURE_SD)

    def features(self, pictures: np.ndarray) -> np.ndarray:
        return (pictures - self.mean).reshape(len(pictures), -1) @ self.directions.T / self.scales

    def pictures(self, features: np.ndarray) -> np.ndarray:
        offsets = (features * self.scales) @ self.directions
        return (self.mean + offsets.reshape(-1, *self.mean.shape)).clip(0, 1)
