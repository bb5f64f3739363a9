"""Merging one editor's changes to an image's areas with what others have saved meanwhile."""

from collections.abc import Sequence
from itertools import count
from typing import NamedTuple

import numpy as np

from stimuli_tools.areas import box_of
from stimuli_tools.catalogue import Area
from stimuli_tools.common.errors import InputError

MAX_AREAS = 5000
_TOLERANCE_PX = 0.02
"""Scaling to the image and writing the file round an area by less than this."""

AreaChange = tuple[Area | None, Area | None]
"""An area as the editor last knew it, and as it shall be. None is for one that is new or goes."""


class ChangeOutcome(NamedTuple):
    """What became of one change to an image's areas."""

    stored: Area | None
    """The area as it is saved. It has a number after its name if another had that name."""
    is_conflict: bool = False
    """Someone else has changed this area too, so nothing was done to it."""


def merged(
    areas: Sequence[Area], changes: Sequence[AreaChange], size_px: tuple[float, float]
) -> tuple[list[Area], list[ChangeOutcome]]:
    """The `areas` after all `changes` that are no conflict. An area keeps its place in the list."""
    result, outcomes = list(areas), []
    for before, after in changes:
        if after:
            _check(after, size_px)
        place = _place_of(before, result)
        if before and place is None:
            is_gone = all((a.name, a.time_ms) != (before.name, before.time_ms) for a in result)
            is_done = _place_of(after, result) is not None if after else is_gone
            outcomes.append(ChangeOutcome(after if is_done else None, is_conflict=not is_done))
            continue
        if place is None:
            place = len(result)
        else:
            del result[place]
        if after:
            after = _with_free_name(after, result)
            result.insert(place, after)
        outcomes.append(ChangeOutcome(after))
    if len(result) > MAX_AREAS:
        raise InputError(f"An image can have up to {MAX_AREAS:,} areas. Delete some.")
    return result, outcomes


def _check(area: Area, size_px: tuple[float, float]) -> None:
    corner, size = np.reshape(_numbers(area)[:4], (2, 2))
    is_line = area.shape == "polygon" and (
        len(area.points_px) < 3 or np.linalg.matrix_rank(np.diff(area.points_px, axis=0)) < 2
    )
    if not area.name.strip():
        raise InputError("Each area needs a name.")
    if area.time_ms is not None and not size.any():  # This keyframe hides the area.
        return
    if is_line or not (size > 0).all():
        raise InputError(f"The area '{area.name}' has no surface. Give it a width and a height.")
    if not ((corner < size_px) & (corner + size > 0)).all():
        raise InputError(f"The area '{area.name}' lies off the image. Move it onto it.")


def _place_of(wanted: Area | None, areas: Sequence[Area]) -> int | None:
    return next((n for n, area in enumerate(areas) if wanted and _is_same(area, wanted)), None)


def _is_same(one: Area, other: Area) -> bool:
    def facts(area: Area) -> tuple:
        about = area.name, area.time_ms, area.category, area.is_private
        return *about, area.shape, len(area.points_px)

    return facts(one) == facts(other) and np.allclose(
        _numbers(one), _numbers(other), rtol=0, atol=_TOLERANCE_PX
    )


def _numbers(area: Area) -> list[float]:
    return [*box_of(area), *np.ravel(area.points_px)]


def _with_free_name(area: Area, others: Sequence[Area]) -> Area:
    """Keyframes at different times share a name."""
    taken = {other.name for other in others}
    times_ms = {other.time_ms for other in others if other.name == area.name}
    if not times_ms or (area.time_ms is not None and not times_ms & {None, area.time_ms}):
        return area
    name = next(name for n in count(2) if (name := f"{area.name} {n}") not in taken)
    return area.model_copy(update={"name": name})
