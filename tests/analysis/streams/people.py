"""Made-up recordings of people who differ, by `effect`, in how they look around and stand."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter
from scipy.spatial.transform import Rotation

from analysis.streams.mechanisms.mask import LAYERS, save_mask
from analysis.streams.tracks import BODY_COLUMNS, GAZE_COLUMNS


def made_up_streams(people=8, recordings=2, seconds=10, kinds=("gaze",), effect=1.0, rate_hz=50):
    rng = np.random.default_rng(0)
    frames, tables = round(seconds * rate_hz), []
    for person in range(people):
        trait = effect * (person / people - 0.5)
        for recording in range(1, recordings + 1):
            table = pd.DataFrame({"t_ms": np.arange(frames) * 1000 / rate_hz})
            if "gaze" in kinds:
                table[GAZE_COLUMNS] = gaze_of(frames, trait, rng)
            if "body" in kinds:
                table[BODY_COLUMNS] = poses_of(frames, trait, rng).reshape(frames, -1)
            tables.append(table.assign(subject=f"p{person}", recording=recording))
    return pd.concat(tables, ignore_index=True)


def gaze_of(frames, trait, rng):
    fixations = rng.uniform(-8, 8, (frames, 2))[np.cumsum(rng.random(frames) < 0.05)]
    return fixations + rng.normal(0, 0.03 * np.exp([4 * trait, -4 * trait]), (frames, 2))


def poses_of(frames, trait, rng):
    sway = lfilter([0.01], [1, -0.95], rng.normal(size=(frames, 3, 6)), axis=0)
    stance = np.array([[0, 1.65, 0], [-0.3, 1.1, 0.3], [0.3, 1.1, 0.3]]) * (1 + 0.2 * trait)
    turns = Rotation.from_rotvec(4 * sway[..., 3:].reshape(-1, 3)).as_quat().reshape(frames, 3, 4)
    return np.concatenate([stance + sway[..., :3], turns], axis=2)


def untrained_mask(path):
    rng = np.random.default_rng(0)
    save_mask({name: rng.normal(0, 0.1, (i + 1, o)) for name, (i, o) in LAYERS.items()}, path)
    return path
