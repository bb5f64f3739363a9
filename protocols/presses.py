"""Which presses are answers: only a fresh one, made after its screen could be seen."""

import math

from protocols.display.scene import Button, Click, Input, Key, Scene

SEEING_MS = 300
"""Nobody sees a question and answers it sooner: such a press was meant for the screen before."""
DOUBLE_PRESS_MS = 500
"""The time within which Windows takes two clicks for a double click."""
_SAME_SPOT_PX = 20


class FreshPresses:
    """Sorts out held keys, double presses and presses that came too early.

    A scene without buttons is a stimulus, whose keys count from its onset and however fast they
    follow each other: a response time must not be cut off.
    """

    def __init__(self) -> None:
        self._asks = self._has_fresh_key = False
        self._from_ms = -math.inf
        self._last: Input | None = None
        self._foreign: Input | None = None

    def begin(self, scene: Scene, onset_ms: float) -> None:
        self._asks, self._has_fresh_key, self._foreign = bool(scene.buttons), False, self._last
        self._from_ms = onset_ms + SEEING_MS * self._asks

    def admits(self, event: Input) -> bool:
        """Judge each event once, in order."""
        if isinstance(event, Key) and event.repeat:
            # A new press ends the repeats of any older key, so these began on this screen.
            return self._has_fresh_key
        self._last = event
        if event.time_ms < self._from_ms:
            self._foreign, is_fresh = event, False
        else:
            is_fresh = not self._echoes(event)
        if isinstance(event, Key):
            self._has_fresh_key = is_fresh
        return is_fresh

    def _echoes(self, event: Input) -> bool:
        """Whether this repeats the last press that was meant for another screen."""
        earlier = self._foreign
        if earlier is None or event.time_ms - earlier.time_ms >= DOUBLE_PRESS_MS:
            return False
        if isinstance(event, Click) and isinstance(earlier, Click):
            return math.hypot(event.x_px - earlier.x_px, event.y_px - earlier.y_px) < _SAME_SPOT_PX
        if isinstance(event, Key) and isinstance(earlier, Key):
            return self._asks and event.name == earlier.name
        return False


def pressed(scene: Scene, event: Input) -> Button | None:
    """The button that a key or click chooses, if any."""
    if isinstance(event, Click):
        return next((b for b in scene.buttons if b.rect.contains(event.x_px, event.y_px)), None)
    return next((b for b in scene.buttons if b.key and event.means(b.key)), None)
