"""The messages that let Data Viewer show a trial's images, areas and variables."""

from collections.abc import Iterator, Mapping

from PIL import ImageColor

from protocols.storage.records import Value
from stimuli_tools.areas import on_screen
from stimuli_tools.catalogue import Area, Picture
from stimuli_tools.common import messages
from stimuli_tools.layout import Stimulus

_STIMULI_FROM_RECORDING = "../../stimuli"


def image_messages(stimulus: Stimulus | None, pictures: Mapping[str, Picture]) -> Iterator[str]:
    for placement in stimulus.placements if stimulus else ():
        path = f"{_STIMULI_FROM_RECORDING}/{pictures[placement.image].file}"
        numbers = _whole(*placement.rect.centre_px, *placement.rect[2:])
        text = f"!V IMGLOAD CENTER {path} {numbers}"
        if len(text) <= messages.MAX_CHARS and text.isascii():
            yield text


def clear_message(background: str) -> str:
    """Without it, Data Viewer keeps the images under the screens that follow them."""
    return f"!V CLEAR {_whole(*ImageColor.getrgb(background))}"


def area_messages(stimulus: Stimulus | None, pictures: Mapping[str, Picture]) -> Iterator[str]:
    areas = []
    for number, placement in enumerate(stimulus.placements if stimulus else (), start=1):
        picture = pictures[placement.image]
        name = placement.name or ("target" if placement.is_target else f"distractor{number}")
        areas.append(Area(name=name, **placement.rect._asdict()))
        size_px = picture.width_px, picture.height_px
        areas += [on_screen(area, size_px, placement.rect) for area in picture.areas]
    for number, area in enumerate(areas, start=1):
        yield _area_message(number, area)


def variable_messages(values: Mapping[str, Value]) -> Iterator[str]:
    for name, value in values.items():
        yield from messages.trial_variable(name, value)


def _area_message(number: int, area: Area) -> str:
    label = messages.encode(area.name)[:40]
    corners = " ".join(f"{x:.0f},{y:.0f}" for x, y in area.points_px)
    freehand = f"!V IAREA FREEHAND {number} {corners} {label}"
    if area.shape == "polygon" and len(freehand) <= messages.MAX_CHARS:
        return freehand
    # A polygon too long for one message is shown as its bounding box.
    shape = "ELLIPSE" if area.shape == "ellipse" else "RECTANGLE"
    edges = _whole(area.x_px, area.y_px, area.x_px + area.width_px, area.y_px + area.height_px)
    return f"!V IAREA {shape} {number} {edges} {label}"


def _whole(*numbers: float) -> str:
    return " ".join(str(round(number)) for number in numbers)
