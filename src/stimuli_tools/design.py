"""Which images a study needs."""

from typing import NamedTuple

from stimuli_tools.common.settings import Settings


class TaskNeeds(NamedTuple):
    """What one task shows to one participant. An attention check is always a single image."""

    trials: int
    practice_trials: int
    attention_checks: int
    images_per_trial: int


class Design(Settings):
    """The blocks and their attributes."""

    blocks: tuple[tuple[str, ...], ...] = ()
    """The private attributes of each block. Each participant sees one block."""
    names: dict[str, str] = {}
    """What participants read as a search cue, for each attribute and safe category."""

    def name_of(self, attribute: str) -> str:
        return self.names.get(attribute, attribute)
