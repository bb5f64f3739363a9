"""The few numbers that a private model reads of each input."""

from dataclasses import dataclass

import numpy as np

from stimuli_tools.common.errors import UnsupportedError

FEATURE_SD = 0.5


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
