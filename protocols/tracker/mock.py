"""A simulated camera on a simulated eye: it adds noise and calibration error, for each eye."""

import numpy as np
from scipy.signal import lfilter

from protocols.observer.eye import Eye
from protocols.tracker.base import GazeEvent
from protocols.tracker.settings import TrackerSettings
from stimuli_tools.geometry import Screen

_NOISE_TIME_CONSTANT_MS = 4.0
"""An EyeLink filters its samples, so its noise is not white."""
_GAIN_ERROR = 0.008
_PUPIL_NOISE = 0.002


class MockGaze:
    """What an EyeLink would report of the eye."""

    model = "gazelab mock (simulated gaze)"
    fixation_ms = 600.0

    def __init__(
        self, eye: Eye, settings: TrackerSettings, screen: Screen, rng: np.random.Generator
    ) -> None:
        self._eye, self._screen, self._rng = eye, screen, rng
        self._memory = np.exp(-1000 / settings.rate_hz / _NOISE_TIME_CONSTANT_MS)
        self._noise_state = np.zeros((2, 3, 1))
        self.draw_calibration()

    def draw_calibration(self) -> None:
        """Each calibration leaves its own error: an offset, and a gain that grows outwards."""
        self._offset_deg = self._rng.normal(0, self._eye.traits.calibration_sd_deg, (2, 2, 1))
        self._gain = self._rng.normal(1, _GAIN_ERROR, (2, 2, 1))

    def gaze(self, time_ms: np.ndarray) -> np.ndarray:
        true_deg, pupil = self._eye.state(time_ms)
        white = self._rng.standard_normal((2, 3, len(time_ms)))
        feed = [np.sqrt(1 - self._memory**2)]
        noise, self._noise_state = lfilter(feed, [1, -self._memory], white, zi=self._noise_state)
        seen_deg = (
            true_deg * self._gain + self._offset_deg + noise[:, :2] * self._eye.traits.noise_deg
        )
        x_px, y_px = self._screen.to_px(seen_deg[:, 0], seen_deg[:, 1])
        sizes = np.round(pupil * (1 + _PUPIL_NOISE * noise[:, 2]))
        return np.column_stack([x_px[0], y_px[0], sizes[0], x_px[1], y_px[1], sizes[1]])

    def events(self, start_ms: float, end_ms: float) -> list[GazeEvent]:
        return self._eye.events(start_ms, end_ms)
