"""Areas that move between keyframes.

The rows of one name that have a ``time_ms`` are the keyframes of one area. It goes from each to the
next at a steady speed, and stands still before the first and after the last. A keyframe without a
size takes it off the screen until the next.
"""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.typing import ArrayLike

from stimuli_tools.areas import box_of, contains, in_polygon
from stimuli_tools.catalogue import Area
from stimuli_tools.geometry import Rect


class Keyframes:
    """One area's outline over time, from its keyframes in any order."""

    def __init__(self, keyframes: Iterable[Area]) -> None:
        self.areas = sorted(keyframes, key=lambda area: area.time_ms or 0)
        self.times_ms = np.array([area.time_ms or 0 for area in self.areas], float)
        boxes = np.array([box_of(area) for area in self.areas], float)
        self._boxes = np.where(boxes[:, 2:].all(axis=1, keepdims=True), boxes, np.nan)
        self._outlines = [_in_unit_box(area) for area in self.areas]

    def at(self, time_ms: float) -> Area | None:
        """The area at one moment, or None while it is off the screen."""
        box = self.boxes_at([time_ms])[0]
        if np.isnan(box).any():
            return None
        (before,), (after,), share = self._between([time_ms])
        corners = self._corners(before, after, share, box[None])[..., 0]
        place = Rect(*box.tolist())._asdict()
        points_px = tuple(map(tuple, corners.tolist()))
        return self.areas[before].model_copy(
            update=place | {"points_px": points_px, "time_ms": None}
        )

    def boxes_at(self, time_ms: ArrayLike) -> np.ndarray:
        """A row for each time, with left, top, width and height. NaN while it is off the screen."""
        before, after, share = self._between(time_ms)
        return self._boxes[before] + share[:, None] * (self._boxes[after] - self._boxes[before])

    def contains(self, x_px: np.ndarray, y_px: np.ndarray, time_ms: np.ndarray) -> np.ndarray:
        """Tell for each point whether it lay in the area at its own time."""
        (before, after, share), boxes = self._between(time_ms), self.boxes_at(time_ms)
        x, y = (x_px - boxes[:, 0]) / boxes[:, 2], (y_px - boxes[:, 1]) / boxes[:, 3]
        inside = (x >= 0) & (x < 1) & (y >= 0) & (y < 1)
        if all(area.shape == "rectangle" for area in self.areas):
            return inside
        in_box = np.flatnonzero(inside)
        in_box = in_box[before[in_box].argsort()]
        numbers, firsts = np.unique(before[in_box], return_index=True)
        for number, own in zip(numbers, np.split(in_box, firsts[1:]), strict=False):
            if self.areas[number].shape == "polygon":
                corners = self._corners(number, after[own[0]], share[own], boxes[own])
                inside[own] = in_polygon(list(corners), x_px[own], y_px[own])
            else:
                inside[own] = contains(self._outlines[number], x[own], y[own])
        return inside

    def _between(self, time_ms: ArrayLike) -> tuple[np.ndarray, np.ndarray, np.ndarray]:
        """The keyframes before and after each time, and how much of the way has been gone."""
        place = np.interp(np.asarray(time_ms, float), self.times_ms, range(len(self.areas)))
        before = np.nan_to_num(place).astype(int)
        after = np.minimum(before + 1, len(self.areas) - 1)
        return before, np.where(np.isnan(self._boxes[after, 0]), before, after), place - before

    def _corners(self, before: int, after: int, share: np.ndarray, boxes: np.ndarray) -> np.ndarray:
        """By corner, axis and time. Polygons with unequal numbers of corners only stretch."""
        start, end = (np.reshape(self.areas[n].points_px, (-1, 2, 1)) for n in (before, after))
        if len(start) == len(end):
            return start + share * (end - start)
        outline = np.reshape(self._outlines[before].points_px, (-1, 2, 1))
        return boxes.T[:2] + outline * boxes.T[2:]


def moving_areas(areas: Iterable[Area]) -> dict[str, Keyframes]:
    """The areas that have keyframes, by name."""
    keyframes: dict[str, list[Area]] = {}
    for area in areas:
        if area.time_ms is not None:
            keyframes.setdefault(area.name, []).append(area)
    return {name: Keyframes(own) for name, own in keyframes.items()}


def areas_at(areas: Sequence[Area], time_ms: float) -> list[Area]:
    """The areas as they are at one moment: those that stand still, then those that move."""
    moved = [keyframes.at(time_ms) for keyframes in moving_areas(areas).values()]
    return [area for area in (*areas, *moved) if area and area.time_ms is None]


def _in_unit_box(area: Area) -> Area:
    corner, size = (area.x_px, area.y_px), (area.width_px or 1, area.height_px or 1)
    points = (np.reshape(area.points_px, (-1, 2)) - corner) / size
    unit_box = Rect(0, 0, 1, 1)._asdict()
    return area.model_copy(update=unit_box | {"points_px": tuple(map(tuple, points))})
