"""The rating scale, which sessions show and analysis interprets."""

from pydantic import Field

from stimuli_tools.common.settings import Settings


class Scale(Settings):
    """The rating scale runs from 1 (very private) to `levels` (very safe)."""

    levels: int = Field(7, ge=2, le=11)
    """Number of levels."""

    @property
    def highest_private(self) -> int:
        """The last level below the middle: 3 of 7, or 2 of 5."""
        return self.levels // 2

    @property
    def lowest_safe(self) -> int:
        """The first level above the middle: 5 of 7, or 4 of 5."""
        return self.levels + 1 - self.highest_private
