"""What is on the screen, and where. Also home to what all other packages share."""

from stimuli_tools.common.errors import GazelabError, GazelabWarning

__all__ = ["GazelabError", "GazelabWarning"]
