"""The mouse as gaze, for piloting a study by hand."""

import numpy as np

from protocols.display.base import Display
from protocols.tracker.base import GazeEvent

_PUPIL = 1000.0


class MouseGaze:
    """Both eyes follow the pointer, and are shut while a mouse button is down."""

    model = "gazelab mouse pilot (simulated gaze)"
    fixation_ms = 0.0

    def __init__(self, display: Display) -> None:
        self._display = display
        self._last_px = display.pointer()[:2]

    def gaze(self, time_ms: np.ndarray) -> np.ndarray:
        x_px, y_px, button_down = self._display.pointer()
        # The pointer is known once a frame; the samples in between lie on a straight line.
        path_px = np.linspace(self._last_px, (x_px, y_px), len(time_ms) + 1)[1:]
        self._last_px = x_px, y_px
        eye = np.column_stack([path_px, np.full(len(time_ms), _PUPIL)])
        return np.tile(eye, 2) * (np.nan if button_down else 1)

    def events(self, start_ms: float, end_ms: float) -> list[GazeEvent]:
        return []

    def draw_calibration(self) -> None:
        pass
