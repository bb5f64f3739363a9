"""The frame loop: show a scene, drain the tracker, and listen for answers and the operator."""

import math
import signal
import threading
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import NamedTuple

from protocols.display.attractors import Attractors
from protocols.display.base import Display
from protocols.display.pages import BACK, Pages
from protocols.display.scene import Button, Click, Input, Key, Scene
from protocols.speaker import Speaker
from protocols.triggers import Triggers

MIN_RESPONSE_MS = 300
"""A press that comes sooner than this after a question's onset was meant for the screen before."""
DOUBLE_PRESS_MS = 500
"""The time within which Windows takes two clicks for a double click."""
_SAME_SPOT_PX = 20
PAUSE_NOW_KEY = "escape"
PAUSE_AFTER_TRIAL_KEY = "f2"
ATTENTION_KEY = "f3"
CONFIRMATION_MS = 200
_ATTENTION_BEATS = 3
_ATTENTION_SCENE_MS = 50
_FOCUS_TIMEOUT_MS = 300
"""How long the system may take to give the keyboard back, before the session pauses."""
_MAX_LEAD_MS = 75
"""With --speed, a frame is so long on the session's clock that whole scenes would be skipped."""


# Like KeyboardInterrupt, these two pass through an `except Exception` in a user's task.


class Pause(BaseException):
    """The session pauses now. The message is the cause, unless the operator asked for it."""


class Stop(BaseException):
    """The session ends here, and can be resumed."""


class Choice(NamedTuple):
    """A button's value, and how long after the scene's onset it was chosen."""

    value: str
    rt_ms: float


class Stage:
    """Runs scenes on a display. Any wait may raise `Pause`, `Stop` or a device's error."""

    def __init__(self, display: Display, pages: Pages) -> None:
        self.display = display
        self.pages = pages
        self.each_frame: Callable[[], None] = lambda: None
        self.pause_requested = False
        self.stop_requested = False
        self.triggers = Triggers(display.clock)
        self.speaker = Speaker(display.clock)
        self.attractors = Attractors()
        self.attention_requested = False
        """The operator has asked for the attention-getter, which waits until no stimulus is up."""
        self.attention_getters = 0
        """How many have been shown."""
        self.focus_losses = 0
        """How often another window has taken the keyboard."""
        self.guards_focus = True
        """While this is on, the keyboard is taken back, or else the session pauses."""
        self._focus_lost_ms: float | None = None
        self._is_interruptible = False
        self._inputs: deque[Input] = deque()
        self._presses = PressFilter()

    @property
    def lead_ms(self) -> float:
        """How early a wait ends: one frame for the next scene, and a half for rounding."""
        return min(1.5 * self.display.frame_ms, _MAX_LEAD_MS)

    def now_ms(self) -> float:
        return self.display.clock.now_ms()

    def show(self, scene: Scene, trigger: int = 0) -> float:
        """Put up a scene and return its onset. Only presses made after it count as answers.

        A `trigger` goes out straight after the flip. To redraw a screen that goes on taking
        answers, use ``display.show``.
        """
        self._listen()
        self._inputs.clear()
        if trigger:
            self.triggers.end_pulse()
        onset_ms = self.display.show(scene)
        if trigger:
            self.triggers.send(trigger)
        if scene.chime:
            self.speaker.chime(scene.chime)
        self._presses.begin(scene, onset_ms)
        return onset_ms

    def hold(self, until_ms: float) -> None:
        """Keep the scene up, so that the next one appears at `until_ms`."""
        for _ in self.inputs_until(until_ms):
            pass

    def inputs_until(
        self, until_ms: float = math.inf, done: Callable[[], bool] | None = None
    ) -> Iterator[Input]:
        """Yield keys and clicks as they come. `done` is asked whenever the tracker was read."""
        until_ms -= self.lead_ms
        while True:
            while self._inputs:
                yield self._inputs.popleft()
            if (done and done()) or self.now_ms() >= until_ms:
                return
            self.display.wait(until_ms)
            self.triggers.poll()
            self.speaker.poll()
            self.each_frame()
            self._listen()

    def take_inputs(self) -> list[Input]:
        """The keys and clicks so far, without waiting for any."""
        self._listen()
        return list(self.inputs_until(-math.inf))

    def choose(self, scene: Scene) -> Choice:
        """Show a scene until one of its buttons is chosen."""
        choice = self.await_choice(scene, self.show(scene))
        self.confirm(scene, choice)
        return choice

    def await_choice(self, scene: Scene, onset_ms: float) -> Choice:
        presses = ((pressed(scene, event), event) for event in self.inputs_until())
        return next(Choice(button.value, at.time_ms - onset_ms) for button, at in presses if button)

    def confirm(self, scene: Scene, choice: Choice) -> None:
        """Light the chosen button for a moment. An answer once given is not lost to a pause."""
        button = next(button for button in scene.buttons if button.value == choice.value)
        try:
            self.hold(self.display.show(self.pages.chosen(scene, button)) + CONFIRMATION_MS)
        except Pause:
            self.pause_requested = True
        except Stop:
            pass  # The next scene raises Stop again.

    def target(self, at_px: tuple[float, float]) -> Scene:
        """A target of the calibration or the validation."""
        return self.attractors.target(self.pages, at_px)

    def draw_attention(self, at_px: tuple[float, float] | None = None) -> None:
        """Play the attention-getter if the operator has asked for it, by default at the centre."""
        while self.attention_requested:
            self.attention_requested = False
            self.attention_getters += 1
            beat = self.attractors.attention_getter(
                self.pages, at_px or self.pages.screen.centre_px
            )
            self.display.prepare(*beat)
            if chime := self.attractors.attention_sound or self.attractors.target_sound:
                self.speaker.chime(chime)
            for scene in beat * _ATTENTION_BEATS:
                self.hold(self.show(scene) + _ATTENTION_SCENE_MS)

    def tell(self, text: str, continue_label: str) -> None:
        turn_pages(self.pages.messages([text], continue_label), self.choose)

    @contextmanager
    def stopping_on_ctrl_c(self) -> Iterator[None]:
        """Turn Ctrl-C into a `Stop` at the next frame; raised inside pylink, it kills Python."""
        if threading.current_thread() is not threading.main_thread():
            yield  # Only the main thread gets signals.
            return

        def request_stop(*_: object) -> None:
            self.stop_requested = True
            if self._is_interruptible:
                self._is_interruptible = False
                raise Stop

        earlier = {n: signal.signal(n, request_stop) for n in (signal.SIGINT, signal.SIGTERM)}
        try:
            yield
        finally:
            for number, handler in earlier.items():
                signal.signal(number, handler)

    @contextmanager
    def interruptible(self, *, at_once: bool) -> Iterator[None]:
        """With `at_once`, Ctrl-C does not wait for a frame, which a user's code may never reach."""
        earlier, self._is_interruptible = self._is_interruptible, at_once
        try:
            yield
        finally:
            self._is_interruptible = earlier

    def _listen(self) -> None:
        if self.stop_requested:
            raise Stop
        for event in self.display.inputs():
            name = event.name if isinstance(event, Key) and not event.repeat else None
            if name == PAUSE_NOW_KEY:
                raise Pause
            if name == PAUSE_AFTER_TRIAL_KEY:
                self.pause_requested = True
            elif name == ATTENTION_KEY:
                self.attention_requested = True
            elif self._presses.admits(event):
                self._inputs.append(event)
        self._guard_focus()

    def _guard_focus(self) -> None:
        """After a click on another window, answers would time out and Escape would be dead."""
        if self.display.has_focus or not self.guards_focus:
            self._focus_lost_ms = None
        elif self._focus_lost_ms is None:
            self._focus_lost_ms = self.now_ms()
            self.focus_losses += 1
            self.display.take_focus()
        elif self.now_ms() - self._focus_lost_ms > _FOCUS_TIMEOUT_MS:
            raise Pause("Another window has the keyboard. Click on the session's window.")


def turn_pages(scenes: Sequence[Scene], choose: Callable[[Scene], Choice], start: int = 0) -> None:
    """Let a participant go back and forth, until they go on from the last page."""
    index = start
    while index < len(scenes):
        index += -1 if choose(scenes[index]).value == BACK else 1


class PressFilter:
    """Sorts out held keys, double presses and presses that came too early.

    A scene without buttons is a stimulus, whose keys count from its onset and however fast they
    follow each other: a response time must not be cut off.
    """

    def __init__(self) -> None:
        self._has_buttons = self._has_fresh_key = False
        self._from_ms = -math.inf
        self._last: Input | None = None
        self._last_stray: Input | None = None

    def begin(self, scene: Scene, onset_ms: float) -> None:
        self._has_buttons, self._has_fresh_key, self._last_stray = (
            bool(scene.buttons),
            False,
            self._last,
        )
        self._from_ms = onset_ms + MIN_RESPONSE_MS * self._has_buttons

    def admits(self, event: Input) -> bool:
        """Judge each event once, in order."""
        if isinstance(event, Key) and event.repeat:
            # A new press ends the repeats of any older key, so these began on this screen.
            return self._has_fresh_key
        self._last = event
        if event.time_ms < self._from_ms:
            self._last_stray, is_fresh = event, False
        else:
            is_fresh = not self._is_double_press(event)
        if isinstance(event, Key):
            self._has_fresh_key = is_fresh
        return is_fresh

    def _is_double_press(self, event: Input) -> bool:
        """Whether this repeats the last press that was meant for another screen."""
        earlier = self._last_stray
        if earlier is None or event.time_ms - earlier.time_ms >= DOUBLE_PRESS_MS:
            return False
        if isinstance(event, Click) and isinstance(earlier, Click):
            return math.hypot(event.x_px - earlier.x_px, event.y_px - earlier.y_px) < _SAME_SPOT_PX
        if isinstance(event, Key) and isinstance(earlier, Key):
            return self._has_buttons and event.name == earlier.name
        return False


def pressed(scene: Scene, event: Input) -> Button | None:
    """The button that a key or click chooses, if any."""
    if isinstance(event, Click):
        return next((b for b in scene.buttons if b.rect.contains(event.x_px, event.y_px)), None)
    return next((b for b in scene.buttons if b.key and event.means(b.key)), None)
