"""Settings of `analysis.features`."""

from stimuli_tools.common.settings import Settings


class FeatureSettings(Settings):
    """Measures of each trial."""


class ExclusionSettings(Settings):
    """Which trials and participants are left out."""
