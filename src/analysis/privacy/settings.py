"""Settings of `analysis.privacy`."""

from stimuli_tools.common.settings import Settings


class PrivacySettings(Settings):
    """Personalised differential privacy."""
