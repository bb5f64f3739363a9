"""The learning task of Table 4: from a search trial's gaze, what was searched for.

A trial's input is what its gaze fell on, as an encoder's features or as a small picture. A model
reads a few principal components of that, which are fitted on participants who count as public.
"""

from collections.abc import Collection, Mapping
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.tables import Dataset
from analysis.features.maps import gaze_map
from analysis.models.encoders import GRID
from analysis.models.images import open_image, scene_features
from analysis.privacy.guarantee import Protected
from analysis.privacy.learners import LEARNERS
from analysis.privacy.settings import PrivacySettings
from analysis.privacy.training import TrainingSet
from stimuli_tools.common.cache import Cache
from stimuli_tools.common.errors import UnsupportedError, how_to_install, is_installed
from stimuli_tools.common.seeds import generator

FEATURE_SD = 0.5
GREY = 0.5
_FOVEA_BLUR = 0.2
"""As a share of one image's width, which is about 13 degrees in a collage."""
_PERIPHERY = 0.5
"""How much of a part of an image shows when only another part of it was looked at."""
_DWELL_POWER = 3
"""A search dwells longest on its target, and this lets that image outweigh the other three."""
N_FOLDS = 5
_MIN_PARTICIPANTS = 3


@dataclass(frozen=True)
class Components:
    """Principal components of public inputs, scaled so that most features lie in [-1, 1]."""

    mean: np.ndarray
    """The average input."""
    directions: np.ndarray
    """One flattened input of length 1 a row."""
    scales: np.ndarray

    @classmethod
    def fit(cls, public: np.ndarray, count: int) -> "Components":
        mean = public.mean(axis=0)
        _, sizes, directions = np.linalg.svd((public - mean).reshape(len(public), -1), False)
        kept = np.flatnonzero(sizes[:count] > 1e-8)
        if not len(kept):
            raise UnsupportedError("The public participants' gaze fell on nothing that differs.")
        return cls(mean, directions[kept], sizes[kept] / np.sqrt(len(public)) / FEATURE_SD)

    def features(self, inputs: np.ndarray) -> np.ndarray:
        return (inputs - self.mean).reshape(len(inputs), -1) @ self.directions.T / self.scales

    def pictures(self, features: np.ndarray) -> np.ndarray:
        offsets = (features * self.scales) @ self.directions
        return (self.mean + offsets.reshape(-1, *self.mean.shape)).clip(0, 1)


def _looks(
    trials: pd.DataFrame, fixations: pd.DataFrame, side: int
) -> tuple[pd.DataFrame, np.ndarray]:
    """Each trial's ``row`` with each ``image`` that it looked at: the ``dwell_ms``, and a map."""
    numbered = trials[TRIAL_KEY].assign(row=np.arange(len(trials)))
    fixations = fixations.dropna(subset="image").merge(numbered, on=TRIAL_KEY)
    fixations = fixations[fixations["duration_ms"] > 0]
    if fixations.empty:
        raise UnsupportedError("No fixation of a search trial lies on an image.")
    x, y, duration_ms = fixations[["image_x", "image_y", "duration_ms"]].to_numpy(float).T
    each = fixations.groupby(["row", "image"]).indices
    looks = [(*key, duration_ms[at].sum()) for key, at in each.items()]
    maps = [
        gaze_map(x[at], y[at], duration_ms[at], (side, side), _FOVEA_BLUR) for at in each.values()
    ]
    return pd.DataFrame(looks, columns=["row", "image", "dwell_ms"]), np.array(maps)


def _shares(looks: pd.DataFrame, power: int) -> np.ndarray:
    weights = looks["dwell_ms"] ** power
    return (weights / weights.groupby(looks["row"]).transform("sum")).to_numpy()


def gaze_weighted_features(
    trials: pd.DataFrame,
    fixations: pd.DataFrame,
    dataset: Dataset,
    encoder: str,
    cache: Cache | None = None,
) -> np.ndarray:
    """One row a trial: the encoder's features under the gaze, mostly of the image seen longest.

    Neither the cue nor the click is used. A trial without a fixation on any image has zeros.
    """
    looks, maps = _looks(trials, fixations, GRID)
    check_files(looks["image"].unique(), dataset.image_files())
    seen = np.asarray(scene_features(dataset, looks["image"], encoder, maps, cache).under_gaze)
    features = np.zeros((len(trials), seen.shape[1]))
    np.add.at(features, looks["row"].to_numpy(), seen * _shares(looks, _DWELL_POWER)[:, None])
    return features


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
    looks, maps = _looks(trials, fixations, side)
    small = thumbnails(looks["image"].unique(), files, side)
    blends = np.full((len(trials), side, side, 3), GREY)
    for look, share, density in zip(looks.itertuples(), _shares(looks, 1), maps, strict=True):
        focus = _PERIPHERY + (1 - _PERIPHERY) * density / density.max()
        blends[look.row] += share * focus[..., None] * (small[look.image] - GREY)
    return blends


def thumbnails(
    images: Collection[str], files: Mapping[str, Path], side_px: int
) -> dict[str, np.ndarray]:
    """Each image as a square of the models' size, from 0 to 1."""
    check_files(images, files)
    size = side_px, side_px
    return {
        image: np.asarray(open_image(files[image]).resize(size, Image.Resampling.BOX)) / 255
        for image in images
    }


def check_files(images: Collection[str], files: Mapping[str, Path]) -> None:
    missing = [image for image in images if image not in files]
    if missing:
        raise UnsupportedError(
            f"{len(missing)} of the search task's image files are not on this machine, such as "
            f"'{missing[0]}'. Keep the dataset beside its stimuli."
        )


@dataclass(frozen=True)
class Training:
    """The records that the private models learn from."""

    rows: np.ndarray
    """Their rows among the search trials."""
    train: TrainingSet
    owners: np.ndarray
    components: Components

    def protected(self, budgets: np.ndarray, settings: PrivacySettings) -> Protected:
        return Protected(budgets, self.owners, settings.unit)


@dataclass(frozen=True)
class SearchIntent:
    """An input and a label for each search trial."""

    participants: np.ndarray
    inputs: np.ndarray
    classes: list[str]
    labels: np.ndarray
    """Numbers into `classes`; -1 where a trial has no label."""
    folds: np.ndarray
    """Each participant's trials lie in one fold, and each block is spread over all folds."""

    @classmethod
    def of(cls, trials: pd.DataFrame, inputs: np.ndarray, seed: int) -> "SearchIntent":
        """Features tell whether the target was private, and pictures tell its attribute."""
        names = trials["is_private"].map({False: "safe", True: "private"})
        if inputs.ndim > 2 or names.nunique() < 2:
            names = trials["attribute"]
        labels, classes = pd.factorize(names, sort=True)
        if len(classes) < 2:
            raise UnsupportedError("The search trials' column 'attribute' has fewer than 2 values.")
        people = trials.loc[labels >= 0, ["participant", "block"]].drop_duplicates("participant")
        if len(people) < _MIN_PARTICIPANTS:
            raise UnsupportedError(
                f"Learning takes {_MIN_PARTICIPANTS} participants (one to protect, one who stands "
                f"in for the public, one to test on), and there are {len(people)}."
            )
        people = people.sort_values("participant")
        people = people.iloc[generator(seed, "privacy folds").permutation(len(people))]
        dealt = people.sort_values("block", kind="stable")["participant"]
        fold_of = dict(zip(dealt, np.arange(len(dealt)) % N_FOLDS, strict=True))
        folds = np.where(labels >= 0, trials["participant"].map(fold_of).fillna(-1), -1).astype(int)
        return cls(trials["participant"].to_numpy(), inputs, list(classes), labels, folds)

    def training(
        self, settings: PrivacySettings, *, public: int, test: int | None = None
    ) -> Training:
        """Set one fold aside as public, and perhaps one for testing. The others are protected."""
        rows = np.flatnonzero(~np.isin(self.folds, [-1, public, public if test is None else test]))
        unprotected = self.inputs[self.folds == public]
        learning = settings.learning
        count = learning.components if self.inputs.ndim > 2 else learning.encoder_components
        components = Components.fit(unprotected, count)
        owners = pd.factorize(self.participants[rows])[0]
        train = TrainingSet(
            components.features(self.inputs[rows]),
            self.labels[rows],
            len(self.classes),
            owners if settings.unit == "participant" else np.arange(len(rows)),
            components.features(unprotected),
            learning,
        )
        return Training(rows, train, owners, components)


def available_learners() -> tuple[list[str], list[str]]:
    """The learners that can run here, and a note on those that cannot."""
    if is_installed("opacus"):
        return list(LEARNERS), []
    missing = [name for name, learner in LEARNERS.items() if learner.needs_accountant]
    note = (
        f"{', '.join(missing)} were left out: their accounting needs the 'deep' extra. "
        + how_to_install("deep")
    )
    return [name for name in LEARNERS if name not in missing], [note]
