"""Settings of `analysis.models`."""

from stimuli_tools.common.settings import Settings


class PredictionSettings(Settings):
    """Predicting from gaze."""
