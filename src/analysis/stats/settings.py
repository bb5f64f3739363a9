"""Settings of `analysis.stats`."""

from stimuli_tools.common.settings import Settings


class StatisticsSettings(Settings):
    """Statistical tests."""
