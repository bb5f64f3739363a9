"""The real window. This is the only module that imports PsychoPy."""

import os
from functools import lru_cache
from typing import Any

import numpy as np
from PIL import Image

from protocols.clock import Clock, RealClock
from protocols.display.scene import Box, Click, Disc, Input, Key, Line, Photo, Scene, Shape, Text
from protocols.display.settings import Appearance, Monitor
from stimuli_tools.common.errors import GazelabError, InputError, require
from stimuli_tools.geometry import Screen

_NAMED_KEYS = {
    **{name.upper(): name for name in ("return", "escape", "backspace", "pageup", "pagedown")},
    **{name.upper(): name for name in ("up", "down", "left", "right", "f2")},
    "ENTER": "return",
    "NUM_ENTER": "return",
}


class Window:
    """A PsychoPy window that draws scenes. Use it in a ``with`` block."""

    def __init__(
        self,
        screen: Screen,
        monitor: Monitor,
        appearance: Appearance,
        clock: RealClock,
        *,
        always_pointer: bool = False,
    ) -> None:
        self.clock: Clock = clock
        self.frame_ms = 1000 / monitor.refresh_hz * clock.speed
        self.dropped_frames = 0
        self.is_only_monitor = _count_monitors(monitor.index) == 1
        self._screen, self._appearance = screen, appearance
        self._always_pointer = always_pointer
        self._visual = _import_visual()
        self._window = self._visual.Window(
            size=(screen.width_px, screen.height_px),
            screen=monitor.index,
            fullscr=monitor.full_screen,
            allowGUI=not monitor.full_screen,
            color=appearance.background,
            units="pix",
            winType="pyglet",
            checkTiming=False,
            autoLog=False,
            title="gazelab",
        )
        self._inputs: list[Input] = []
        self._pointer_px, self._button_down = screen.centre_px, False
        self._stims: list[Any] = []
        self._last_flip_ms = 0.0
        # Photos are large, and are needed for one trial only.
        self._photo_stim = lru_cache(maxsize=16)(self._build)
        self._other_stim = lru_cache(maxsize=512)(self._build)
        self._listen()

    def __enter__(self) -> "Window":
        return self

    def __exit__(self, *_: object) -> None:
        self._stims = []
        self._photo_stim.cache_clear()
        self._other_stim.cache_clear()
        self._window.close()

    @property
    def size_px(self) -> tuple[int, int]:
        """The size that the system really gave; `Window.size` is doubled on Retina screens."""
        width_px, height_px = self._window.clientSize
        return int(width_px), int(height_px)

    def prepare(self, *scenes: Scene) -> None:
        for scene in scenes:
            self._stims_of(scene)

    def show(self, scene: Scene) -> float:
        self._stims = self._stims_of(scene)
        self._window.mouseVisible = self._always_pointer or scene.pointer or bool(scene.buttons)
        return self._flip()

    def wait(self, until_ms: float) -> None:
        previous_ms = self._last_flip_ms
        self.dropped_frames += max(0, round((self._flip() - previous_ms) / self.frame_ms) - 1)

    def inputs(self) -> list[Input]:
        self._window.winHandle.dispatch_events()
        inputs, self._inputs = self._inputs, []
        return inputs

    def pointer(self) -> tuple[float, float, bool]:
        return *self._pointer_px, self._button_down

    def centre_pointer(self) -> None:
        self._pointer_px = self._screen.centre_px
        self._window.winHandle.set_mouse_position(*(size // 2 for size in self.size_px))

    def measure_refresh_hz(self, frames: int = 90) -> float:
        return 1000 / float(np.median(np.diff([self._flip() for _ in range(frames)])))

    def _flip(self) -> float:
        for stim in self._stims:
            stim.draw()
        self._window.flip()
        self._last_flip_ms = self.clock.now_ms()
        return self._last_flip_ms

    def _listen(self) -> None:
        """Take events straight from pyglet: PsychoPy's mouse misses clicks shorter than a frame."""
        from pyglet.window import key, mouse

        def on_text(text: str) -> None:
            typed = filter(str.isprintable, text)
            self._inputs += [Key(character, self.clock.now_ms()) for character in typed]

        def on_key_press(symbol: int, _modifiers: int) -> bool:
            if name := _NAMED_KEYS.get(key.symbol_string(symbol)):
                self._inputs.append(Key(name, self.clock.now_ms()))
            return True  # Otherwise Escape would close the window.

        def on_mouse_motion(x: int, y: int, *_: int) -> None:
            self._pointer_px = float(x), float(self.size_px[1] - y)

        def on_mouse_press(x: int, y: int, button: int, _modifiers: int) -> None:
            on_mouse_motion(x, y)
            self._button_down = True
            if button == mouse.LEFT:
                self._inputs.append(Click(*self._pointer_px, self.clock.now_ms()))

        def on_mouse_release(*_: int) -> None:
            self._button_down = False

        def on_close() -> bool:
            self._inputs.append(Key("escape", self.clock.now_ms()))
            return True

        self._window.winHandle.push_handlers(
            on_text,
            on_key_press,
            on_mouse_motion,
            on_mouse_press,
            on_mouse_release,
            on_close,
            on_mouse_drag=on_mouse_motion,
        )

    def _stims_of(self, scene: Scene) -> list[Any]:
        return [
            (self._photo_stim if isinstance(shape, Photo) else self._other_stim)(shape)
            for shape in scene.shapes
        ]

    def _build(self, shape: Shape) -> Any:
        match shape:
            case Text():
                return self._text(shape)
            case Photo():
                return self._photo(shape)
            case Box():
                return self._polygon(_rounded_outline(shape), fillColor=shape.colour)
            case Disc():
                turn = np.linspace(0, 2 * np.pi, 48, endpoint=False)
                outline = shape.radius_px * np.column_stack([np.cos(turn), np.sin(turn)])
                return self._polygon(outline + shape.centre_px, fillColor=shape.colour)
            case Line():
                return self._polygon(shape.points_px, lineColor=shape.colour, closeShape=False)

    def _polygon(self, points_px: Any, **style: Any) -> Any:
        style = {"fillColor": None, "lineColor": None, "lineWidth": 2} | style
        vertices = self._centred(points_px)
        return self._visual.ShapeStim(self._window, vertices=vertices, autoLog=False, **style)

    def _photo(self, photo: Photo) -> Any:
        image = photo.source if isinstance(photo.source, Image.Image) else Image.open(photo.source)
        return self._visual.ImageStim(
            self._window,
            image=image.convert("RGB"),
            pos=self._centred(photo.rect.centre_px),
            size=photo.rect[2:],
            interpolate=True,
            autoLog=False,
        )

    def _text(self, text: Text) -> Any:
        size_px = text.size_px
        while True:
            stim = self._visual.TextStim(
                self._window,
                text.text,
                font=self._appearance.font,
                pos=self._centred(text.rect.centre_px).round(),
                color=text.colour,
                bold=text.bold,
                height=round(size_px),
                wrapWidth=text.rect.width_px,
                languageStyle=self._appearance.direction,
                autoLog=False,
            )
            width_px, height_px = stim.boundingBox
            if size_px < 10 or (
                width_px <= text.rect.width_px and height_px <= text.rect.height_px
            ):
                return stim
            size_px *= 0.88

    def _centred(self, points_px: Any) -> np.ndarray:
        """PsychoPy's origin is the centre, with y upwards."""
        return (np.asarray(points_px, dtype=float) - self._screen.centre_px) * (1, -1)


def list_monitors() -> list[tuple[int, int]]:
    """The width and height of each monitor."""
    _import_visual()
    import pyglet

    return [(screen.width, screen.height) for screen in pyglet.canvas.get_display().get_screens()]


def _count_monitors(index: int) -> int:
    count = len(list_monitors())
    if index >= count:
        raise InputError(
            f"rig.toml: monitor.index is {index}, but this computer has {count} "
            "monitor(s), counted from 0. Connect the monitor, or lower the index."
        )
    return count


def _import_visual() -> Any:
    require("psychopy", "A session in a real window")
    os.environ.setdefault("PSYCHOPYNOPACKAGES", "1")
    try:
        from psychopy import logging

        logging.console.setLevel(logging.ERROR)
        from psychopy import visual
    except Exception as error:  # pyglet has its own classes for a missing display or OpenGL.
        raise GazelabError(
            f"No window can be opened ({error}). Run this at a desktop with OpenGL; "
            "`gazelab simulate` needs no screen."
        ) from error
    return visual


def _rounded_outline(box: Box) -> np.ndarray:
    left, top, width, height = box.rect
    radius = max(box.corner_px, 0.01)
    xs, ys = (left + radius, left + width - radius), (top + radius, top + height - radius)
    corners = [(xs[1], ys[1]), (xs[0], ys[1]), (xs[0], ys[0]), (xs[1], ys[0])]
    arcs = [np.linspace(quarter, quarter + 1, 7) * np.pi / 2 for quarter in range(4)]
    return np.vstack(
        [
            corner + radius * np.column_stack([np.cos(arc), np.sin(arc)])
            for corner, arc in zip(corners, arcs, strict=True)
        ]
    )
