"""Privatised gaze, back on the screen."""

import numpy as np

from stimuli_tools.geometry import Screen

MAX_DEG = 80
"""Noise can send gaze past 90°, where it would come back on the screen's other side."""


def to_px(screen: Screen, gaze_deg: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    return screen.to_px(*np.clip(gaze_deg, -MAX_DEG, MAX_DEG).reshape(-1, 2).T)
