"""The messages that let Data Viewer show a trial's images, areas and variables.

The tracker takes one message a millisecond, so a screen's messages would hold up its frames. They
are sent once the trial is over, each with its lateness, which puts it back at the screen's onset.
"""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from dataclasses import dataclass

from PIL import ImageColor

from protocols.recorder import Recorder
from protocols.storage.records import Value
from stimuli_tools.areas import box_of
from stimuli_tools.catalogue import Area, Picture
from stimuli_tools.common import messages
from stimuli_tools.common.errors import warn
from stimuli_tools.geometry import Rect
from stimuli_tools.keyframes import areas_at
from stimuli_tools.layout import Stimulus

_STIMULI_FROM_RECORDING = "../../stimuli"


class ViewerLog:
    """Collects the screens of one showing of a trial, and sends their messages afterwards."""

    def __init__(self, pictures: Mapping[str, Picture], background: str) -> None:
        self._pictures = pictures
        self._clear = f"!V CLEAR {_whole(*ImageColor.getrgb(background))}"
        self._screens: list[tuple[float, Stimulus | None]] = []
        self._measured: list[_Measured] = []

    def add_screen(self, tracker_ms: float, stimulus: Stimulus | None) -> None:
        """Note the flip that began a phase, which ends the phase before."""
        if self._measured and self._measured[-1].end_ms is None:
            self._measured[-1].end_ms = tracker_ms
        self._screens.append((tracker_ms, stimulus))

    def add_change(self, tracker_ms: float, stimulus: Stimulus | None) -> None:
        """Note a flip that changed the images within a phase, whose areas stay."""
        self._screens.append((tracker_ms, stimulus))

    def add_areas(self, step: str, stimulus: Stimulus | None) -> None:
        """Note that the phase that began last is measured, under this name."""
        if stimulus is not None:
            self._measured.append(_Measured(step, stimulus, self._screens[-1][0]))

    def send(self, recorder: Recorder, variables: Mapping[str, Value]) -> None:
        has_images_up = False
        for tracker_ms, stimulus in self._screens:
            if has_images_up:  # Otherwise Data Viewer keeps them under the screens that follow.
                recorder.message(self._clear, tracker_ms)
            for text in _image_messages(stimulus, self._pictures):
                recorder.message(text, tracker_ms)
            has_images_up = stimulus is not None
        self._send_areas(recorder)
        for name, value in variables.items():
            # Data Viewer takes the first word for the name.
            joined = name.replace(" ", "_")
            for text in messages.trial_variable(name if joined in variables else joined, value):
                recorder.message(text)

    def _send_areas(self, recorder: Recorder) -> None:
        """With several measured screens, each area has its step's name and holds for its time."""
        numbers: dict[tuple[str, int], int] = {}
        for screen in self._measured:
            for index, area in enumerate(_areas(screen.stimulus, self._pictures)):
                # A page that is read again has the areas that it had before.
                number = numbers.setdefault((screen.step, index), len(numbers) + 1)
                label, span = area.name, ""
                if len(self._measured) > 1:
                    label, span = f"{screen.step}:{label}", _span(screen, recorder)
                recorder.message(_area_message(f"!V IAREA {span}", number, area, label))


@dataclass
class _Measured:
    """A measured screen, with its times on the tracker's clock."""

    step: str
    stimulus: Stimulus
    start_ms: float
    end_ms: float | None = None


def _span(screen: _Measured, recorder: Recorder) -> str:
    """How long before the next message a screen's first and last millisecond lay."""
    recorder.tracker.await_message_gap()
    now_ms = int(recorder.tracker.now_ms())
    last_ms = max(screen.start_ms, (screen.end_ms or now_ms) - 1)
    return f"{now_ms - int(screen.start_ms)} {now_ms - int(last_ms)} "


def _image_messages(stimulus: Stimulus | None, pictures: Mapping[str, Picture]) -> Iterator[str]:
    for placement in stimulus.placements if stimulus else ():
        file = pictures[placement.image].file
        if not file:
            continue  # A task in Python drew it during the session.
        numbers = _whole(*placement.rect.centre_px, *placement.rect[2:])
        text = f"!V IMGLOAD CENTER {_STIMULI_FROM_RECORDING}/{file} {numbers}"
        if len(text.encode()) <= messages.MAX_LATE_BYTES:
            yield text
        else:
            warn(
                f"Data Viewer will not show {placement.image}, whose name is too long for the "
                "tracker. gazelab's own analysis is not affected."
            )


def _areas(stimulus: Stimulus, pictures: Mapping[str, Picture]) -> Iterator[Area]:
    """Each item, the areas within it, and the regions of its text."""
    for placement, name in zip(stimulus.placements, stimulus.area_names(pictures), strict=True):
        within = areas_at(placement.areas_of(pictures[placement.image]), 0)
        yield placement.as_area(name)
        yield from within
        yield from _regions(within)


def _regions(words: list[Area]) -> Iterator[Area]:
    """A box around each line's part of a region."""
    lines: dict[tuple[str, float], list[Area]] = defaultdict(list)
    for word in words:
        for region in word.region.split("|") if word.region else ():
            lines[region, word.y_px].append(word)
    for (region, _), line in lines.items():
        yield Area(name=region, **Rect.around([box_of(word) for word in line])._asdict())


def _area_message(head: str, number: int, area: Area, name: str) -> str:
    label = "_".join(messages.encode_text(word) for word in name.split())
    corners = " ".join(f"{x:.0f},{y:.0f}" for x, y in area.points_px)
    freehand = f"{head}FREEHAND {number} {corners} {label}"
    if area.shape == "polygon" and len(freehand.encode()) <= messages.MAX_BYTES:
        return freehand
    # A polygon too long for one message is shown as its bounding box.
    shape = "ELLIPSE" if area.shape == "ellipse" else "RECTANGLE"
    edges = _whole(area.x_px, area.y_px, area.x_px + area.width_px, area.y_px + area.height_px)
    return f"{head}{shape} {number} {edges} {label}"


def _whole(*numbers: float) -> str:
    return " ".join(str(round(number)) for number in numbers)
