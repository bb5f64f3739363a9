"""Settings of `analysis.events`."""

from stimuli_tools.common.settings import Settings


class EventSettings(Settings):
    """Fixations, saccades and blinks from samples."""
