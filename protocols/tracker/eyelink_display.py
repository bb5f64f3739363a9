"""The screens of the EyeLink's set-up mode: the menu, the targets and the camera image.

pylink calls these methods from C, where an exception would crash Python and skip all clean-up.
So each is guarded: a failure is kept, and set-up is left at the next poll for keys.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

import numpy as np
from PIL import Image

from protocols.display.scene import Key, Line, Photo, Scene
from protocols.stage import Stage
from stimuli_tools.geometry import Rect

MENU = (
    "Tracker set-up\n\n"
    "Enter: camera image      Left, Right: other view      A: threshold\n"
    "Up, Down: pupil threshold      +, -: reflection threshold\n\n"
    "C: calibrate      Space: accept a fixation\n\n"
    "Escape: done, go on to the validation"
)
_KEY_CONSTANTS = {
    "return": "ENTER_KEY",
    "escape": "ESC_KEY",
    "up": "CURS_UP",
    "down": "CURS_DOWN",
    "left": "CURS_LEFT",
    "right": "CURS_RIGHT",
    "pageup": "PAGE_UP",
    "pagedown": "PAGE_DOWN",
    "f2": "F2_KEY",
}
_BACKSPACE = 8
_OVERLAY_COLOURS = {3: "#00d050", 4: "#ff4040", 5: "#ff4040"}
_OVERLAY_SIZE = (192, 160)
"""The Host gives overlay positions for a camera image of this size, whatever it sends."""


def custom_display(pylink: Any, link: Any, stage: Stage) -> "SetupDisplay":
    """Build the display on pylink's base class, which exists only once pylink is imported."""
    display = type("SetupDisplay", (SetupDisplay, pylink.EyeLinkCustomDisplay), {})
    return display(pylink, link, stage)


def _guarded(fallback: object = None) -> Callable[[Callable[..., Any]], Callable[..., Any]]:
    def decorate(callback: Callable[..., Any]) -> Callable[..., Any]:
        @wraps(callback)
        def guarded(self: "SetupDisplay", *arguments: Any) -> Any:
            try:
                return callback(self, *arguments)
            except BaseException as error:
                self.failure = self.failure or error
                return fallback

        return guarded

    return decorate


class SetupDisplay:
    """The callbacks of ``pylink.EyeLinkCustomDisplay``."""

    draw_cross_hair: Callable[[], None]

    def __init__(self, pylink: Any, link: Any, stage: Stage) -> None:
        super().__init__()
        self.failure: BaseException | None = None
        self._pylink, self._link, self._stage = pylink, link, stage
        self._display, self._pages = stage.display, stage.pages
        self._palette = np.zeros((256, 3), np.uint8)
        self._camera = np.zeros((0, 0), np.uint8)
        self._camera_rect = self._pages.rect(0, -60, 768, 640)
        self._overlay: list[Line] = []
        self._title = self._alert = ""

    @_guarded()
    def setup_cal_display(self) -> None:
        text = f"{MENU}\n\n{self._alert}".strip()
        self._display.show(Scene((self._pages.text(text, self._pages.rect(0, 0, 1200, 700), 28),)))

    @_guarded()
    def clear_cal_display(self) -> None:
        self._display.show(Scene())

    exit_cal_display = erase_cal_target = record_abort_hide = clear_cal_display
    exit_image_display = setup_cal_display

    @_guarded()
    def draw_cal_target(self, x: float, y: float) -> None:
        self._display.show(self._pages.target((x, y)))

    @_guarded()
    def play_beep(self, beepid: int) -> None:
        """Stay silent: many lab PCs have no audio device, and PsychoPy raises without one."""

    @_guarded()
    def alert_printf(self, msg: str) -> None:
        self._alert = str(msg)
        self.setup_cal_display()

    @_guarded()
    def get_input_key(self) -> list[Any]:
        if self.failure is not None or self._stage.stop_requested:
            self._link.exitCalibration()
            return []
        names = [event.name for event in self._display.inputs() if isinstance(event, Key)]
        return [self._pylink.KeyInput(self._key_code(name), 0) for name in names]

    @_guarded(fallback=((0, 0), 0))
    def get_mouse_state(self) -> tuple[tuple[int, int], int]:
        x_px, y_px, button_down = self._display.pointer()
        left, top, width_px, height_px = self._camera_rect
        shares = np.clip([(x_px - left) / width_px, (y_px - top) / height_px], 0, 1)
        x, y = shares * _OVERLAY_SIZE
        return (int(x), int(y)), int(button_down)

    @_guarded(fallback=0)
    def setup_image_display(self, width: int, height: int) -> int:
        self._camera = np.zeros((height, width), np.uint8)
        return 1

    @_guarded()
    def image_title(self, title: str) -> None:
        self._title = str(title)

    @_guarded()
    def set_image_palette(self, red: Any, green: Any, blue: Any) -> None:
        self._palette[: len(red)] = np.column_stack([list(red), list(green), list(blue)])

    @_guarded()
    def draw_image_line(self, width: int, line: int, totlines: int, buff: Any) -> None:
        if self._camera.shape != (totlines, width):
            self._camera = np.zeros((totlines, width), np.uint8)
        self._camera[line - 1] = list(buff[:width])
        if line == totlines:
            self._show_camera()

    @_guarded()
    def draw_line(self, x1: float, y1: float, x2: float, y2: float, colorindex: int) -> None:
        self._add_overlay(np.array([(x1, y1), (x2, y2)]), colorindex)

    @_guarded()
    def draw_lozenge(
        self, x: float, y: float, width: float, height: float, colorindex: int
    ) -> None:
        radius, turn = min(width, height) / 2, np.linspace(0, 2 * np.pi, 33) + 0.01
        circle = np.column_stack([np.cos(turn), np.sin(turn)])
        stretch = np.sign(circle) * (width / 2 - radius, height / 2 - radius)
        self._add_overlay(
            Rect(x, y, width, height).centre_px + stretch + radius * circle, colorindex
        )

    def _show_camera(self) -> None:
        self._overlay = []
        self.draw_cross_hair()
        image = Photo(Image.fromarray(self._palette[self._camera]), self._camera_rect)
        title = self._pages.text(self._title, self._pages.rect(0, 310, 1000, 50), 26)
        keys = self._pages.text(
            "Enter: back    A: threshold    C: calibrate", self._pages.rect(0, 380, 1000, 50), 24
        )
        self._display.show(Scene((image, *self._overlay, title, keys), pointer=True))

    def _add_overlay(self, points: np.ndarray, colorindex: int) -> None:
        points_px = points / _OVERLAY_SIZE * self._camera_rect[2:] + self._camera_rect[:2]
        colour = _OVERLAY_COLOURS.get(colorindex, "#ffffff")
        self._overlay.append(Line(tuple(map(tuple, points_px)), colour))

    def _key_code(self, name: str) -> int:
        if name in _KEY_CONSTANTS:
            return getattr(self._pylink, _KEY_CONSTANTS[name])
        if name == "backspace":
            return _BACKSPACE
        return ord(name.lower()) if name.isascii() else self._pylink.JUNK_KEY
