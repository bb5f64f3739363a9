"""Areas of interest: which points lie in one, and where it is once its image is placed."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from stimuli_tools.catalogue import Area
from stimuli_tools.geometry import Rect


def polygon(
    name: str, points_px: Sequence[tuple[float, float]], is_private: bool | None = None
) -> Area:
    """Make the area that has these corners."""
    xs, ys = zip(*points_px, strict=True)
    return Area(
        name=name,
        shape="polygon",
        x_px=min(xs),
        y_px=min(ys),
        width_px=max(xs) - min(xs),
        height_px=max(ys) - min(ys),
        points_px=tuple(points_px),
        is_private=is_private,
    )


def box_of(area: Area) -> Rect:
    return Rect(area.x_px, area.y_px, area.width_px, area.height_px)


def contains(area: Area, x_px: ArrayLike, y_px: ArrayLike) -> np.ndarray:
    """Tell for each point whether it lies in `area`. A NaN position lies outside.

    Rectangles and polygons hold their left and top edges only, so neighbours share no point.
    """
    x, y = np.broadcast_arrays(np.asarray(x_px, dtype=float), np.asarray(y_px, dtype=float))
    if area.shape == "polygon":
        return in_polygon(area.points_px, x, y)
    right, down = x - area.x_px, y - area.y_px
    if area.shape == "ellipse" and area.width_px and area.height_px:
        return np.hypot(right / area.width_px - 0.5, down / area.height_px - 0.5) <= 0.5
    return (right >= 0) & (right < area.width_px) & (down >= 0) & (down < area.height_px)


def on_screen(area: Area, picture_size_px: tuple[float, float], rect: Rect) -> Area:
    """Convert an area from the pixels of its picture to those of the screen that shows it."""
    x_scale, y_scale = rect.width_px / picture_size_px[0], rect.height_px / picture_size_px[1]

    def place(x_px: float, y_px: float) -> tuple[float, float]:
        return rect.x_px + x_px * x_scale, rect.y_px + y_px * y_scale

    x_px, y_px = place(area.x_px, area.y_px)
    return area.model_copy(
        update={
            "x_px": x_px,
            "y_px": y_px,
            "width_px": area.width_px * x_scale,
            "height_px": area.height_px * y_scale,
            "points_px": tuple(place(*point) for point in area.points_px),
        }
    )


def moved(area: Area, right_px: float, down_px: float) -> Area:
    return on_screen(area, (1, 1), Rect(right_px, down_px, 1, 1))


def points_text(area: Area) -> str | None:
    """A polygon's corners as the tables hold them: x y x y ..."""
    numbers = (number for point in area.points_px for number in point)
    return " ".join(f"{round(number, 3):.10g}" for number in numbers) or None


def in_polygon(corners: Sequence[Any], x: np.ndarray, y: np.ndarray) -> np.ndarray:
    """The even-odd rule: a ray from an inner point crosses an odd number of edges.

    A corner's x and y are numbers, or arrays with a value for each point.
    """
    inside = np.zeros(x.shape, dtype=bool)
    for (x0, y0), (x1, y1) in zip(corners, (*corners[1:], *corners[:1]), strict=True):
        with np.errstate(divide="ignore", invalid="ignore"):  # No ray crosses a level edge.
            inside ^= ((y0 > y) != (y1 > y)) & (x < x0 + (y - y0) * (x1 - x0) / (y1 - y0))
    return inside
