"""What a task's own drawing gets on each frame."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from protocols.display.scene import from_centre
from stimuli_tools.geometry import Rect, Screen


@dataclass(frozen=True)
class Frame:
    """One frame of a `show` step. Positions are pixels from the top left of the screen.

    Examples
    --------
    >>> from stimuli_tools.geometry import GAZE3P_SCREEN
    >>> frame = Frame(None, GAZE3P_SCREEN, (1060, 500), 16.7, {}, {})
    >>> frame.to_psychopy(frame.gaze_px)
    (100.0, 40.0)
    """

    window: Any
    """PsychoPy's window, whose units are pixels. gazelab flips it."""
    screen: Screen
    gaze_px: tuple[float, float] | None
    """The newest sample, as the mean of the eyes. None while they are lost."""
    time_ms: float
    """Since the step began."""
    areas: Mapping[str, Rect]
    """The box around each word or other area, by name."""
    kept: dict[str, Any]
    """Yours, from frame to frame within the step. Make PsychoPy's objects once, and keep them."""

    def to_psychopy(self, point_px: tuple[float, float]) -> tuple[float, float]:
        """A position as PsychoPy takes it: from the centre, with y upwards."""
        x_px, y_px = from_centre(self.screen, point_px).tolist()
        return x_px, y_px
