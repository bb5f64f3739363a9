"""The layout of every screen that a participant sees."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from protocols.display.scene import Box, Button, Disc, Photo, Scene, Shape, Text
from protocols.display.settings import Appearance
from stimuli_tools.geometry import Rect, Screen

CONTINUE = "continue"
DECLINE = "decline"
BACK = "back"
_PAGE_WIDTH, _PAGE_HEIGHT = 1440, 1080


@dataclass(frozen=True)
class Pages:
    """Lays pages out on a grid of 1440 x 1080 units, which is scaled to fit the screen."""

    screen: Screen
    appearance: Appearance

    @property
    def unit_px(self) -> float:
        return min(self.screen.width_px / _PAGE_WIDTH, self.screen.height_px / _PAGE_HEIGHT)

    def rect(self, x: float, y: float, width: float, height: float) -> Rect:
        """The rectangle whose centre lies `x` units right of and `y` below the screen's."""
        centre_x, centre_y = self.screen.centre_px
        left, top = (x - width / 2) * self.unit_px, (y - height / 2) * self.unit_px
        return Rect(centre_x + left, centre_y + top, width * self.unit_px, height * self.unit_px)

    def text(self, text: str, rect: Rect, size: float = 32, *, bold: bool = False) -> Text:
        return Text(text, rect, size * self.unit_px, self.appearance.ink, bold)

    def with_buttons(self, scene: Scene, labelled: Sequence[tuple[str, Button]]) -> Scene:
        shapes = [shape for label, button in labelled for shape in self._button(label, button)]
        buttons = [button for _, button in labelled]
        return replace(scene, shapes=(*scene.shapes, *shapes), buttons=(*scene.buttons, *buttons))

    def chosen(self, scene: Scene, button: Button) -> Scene:
        """The same page with one button lit, to confirm an answer."""
        rect = button.rect
        if not rect.width_px:
            return Scene(scene.shapes)
        bar = Rect(rect.x_px, rect.y_px + rect.height_px + 4, rect.width_px, 8 * self.unit_px)
        return Scene((*scene.shapes, Box(bar, self.appearance.accent, 4 * self.unit_px)))

    def notice(self, text: str) -> Scene:
        return Scene((self.text(text, self.rect(0, -70, 1150, 720)),))

    def message(self, text: str, continue_label: str) -> Scene:
        button = Button(CONTINUE, self.rect(0, 380, 480, 76), " ")
        scene = replace(self.notice(text), purpose="choose", subject=text, expected=CONTINUE)
        return self.with_buttons(scene, [(continue_label, button)])

    def target(self, focus_px: tuple[float, float]) -> Scene:
        """A disc of half a degree with a light centre, which holds the gaze still."""
        radius_px = 0.25 * self.screen.px_per_deg
        shapes = Disc(focus_px, radius_px, "#000000"), Disc(focus_px, radius_px / 4, "#ffffff")
        return Scene(shapes, purpose="fixate", subject=str(focus_px), focus_px=focus_px)

    def cue(self, lead_in: str, name: str) -> Scene:
        lead = self.text(lead_in, self.rect(0, -70, 1100, 60))
        return Scene((lead, self.text(name, self.rect(0, 20, 1100, 110), 56, bold=True)))

    def choice(self, subject: str, question: str, options: Mapping[str, str]) -> Scene:
        """A question above one button for each answer; `options` maps values to labels."""
        columns = math.ceil(len(options) / 7)
        rows = math.ceil(len(options) / columns)
        width, top = min(760, 1300 / columns - 20), min(200, 470 - rows * 88)
        labelled = []
        for index, (value, label) in enumerate(options.items()):
            column, row = divmod(index, rows)
            x = (column - (columns - 1) / 2) * (width + 20)
            key = str(index + 1) if len(options) < 10 else None
            button = Button(value, self.rect(x, top + row * 88, width, 70), key)
            labelled.append((f"{key}   {label}" if key else label, button))
        asked = self.text(question, self.rect(0, (top - 560) / 2, 1150, top + 420))
        return self.with_buttons(Scene((asked,), purpose="choose", subject=subject), labelled)

    def typing(
        self, subject: str, question: str, typed: str, hint: str, labels: tuple[str, str]
    ) -> Scene:
        """A question above a text field; `labels` are those for going on and for declining."""
        field = self.rect(0, 0, 760, 84)
        shapes = (
            self.text(question, self.rect(0, -220, 1150, 280)),
            Box(field, "#eceef0", 10 * self.unit_px),
            self.text(f"{typed}|", field, 34),
            self.text(hint, self.rect(0, 85, 1000, 60), 24),
        )
        buttons = (
            Button(CONTINUE, self.rect(0, 220, 480, 70), "return"),
            Button(DECLINE, self.rect(0, 310, 480, 70)),
        )
        scene = Scene(shapes, purpose="type", subject=subject)
        return self.with_buttons(scene, list(zip(labels, buttons, strict=True)))

    def scale(self, question: str, levels: int, ends: tuple[str, str], y: float = 0) -> Scene:
        """A question above a row of numbered buttons, whose centre lies at `y`."""
        step = min(150, 1250 / levels)
        xs = [(index - (levels - 1) / 2) * step for index in range(levels)]
        shapes = (
            self.text(question, self.rect(0, y - 115, 1150, 110)),
            self.text(ends[0], self.rect(xs[0], y + 100, min(260, -2 * xs[0]), 70), 26),
            self.text(ends[1], self.rect(xs[-1], y + 100, min(260, -2 * xs[0]), 70), 26),
        )
        labelled = [
            (str(level), Button(str(level), self.rect(x, y, step - 24, 96), _digit_key(level)))
            for level, x in enumerate(xs, start=1)
        ]
        return self.with_buttons(Scene(shapes, purpose="choose"), labelled)

    def _button(self, label: str, button: Button) -> tuple[Shape, Shape]:
        box = Box(button.rect, self.appearance.button, 12 * self.unit_px)
        return box, self.text(label, button.rect, 36 if label.isdigit() else 28)


def beneath(scene: Scene, *shapes: Shape) -> Scene:
    """The scene with more shapes, drawn first."""
    return replace(scene, shapes=(*shapes, *scene.shapes))


def fitted(photo: Photo, box: Rect) -> Photo:
    """The photo centred in `box`, as large as its proportions allow."""
    zoom = min(box.width_px / photo.rect.width_px, box.height_px / photo.rect.height_px)
    width_px, height_px = photo.rect.width_px * zoom, photo.rect.height_px * zoom
    x_px, y_px = box.centre_px
    return Photo(photo.source, Rect(x_px - width_px / 2, y_px - height_px / 2, width_px, height_px))


def _digit_key(level: int) -> str | None:
    return str(level % 10) if level <= 10 else None
