"""Random generators that depend on what they are for, not on the order of the work."""

import hashlib

import numpy as np


def generator(seed: int, *purpose: object) -> np.random.Generator:
    """Return the generator for one purpose, such as ``(participant, task, trial)``."""
    text = "\0".join(str(part) for part in (seed, *purpose))
    return np.random.default_rng(int.from_bytes(hashlib.sha256(text.encode()).digest()[:16]))
