"""Which item and which areas of interest each fixation falls on.

Fixations are indexed by their trial's row, and each has the ``scene`` of the `Layout` that was on
the screen. Where something moves, each is compared with the screen at its ``phase_ms``, the time
from its phase's onset. Where an area or a fixation has no position, the two are matched by name. In
the tables of hits, ``fixation`` is a position among the fixations.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from numpy.lib.stride_tricks import sliding_window_view

from analysis.dataset.layout import BOX, REGION, Layout
from analysis.dataset.schema import AOI_SEPARATOR
from stimuli_tools.areas import contains

_MAX_PAIRS = 100_000
"""Fixations are compared with areas in batches of about this many pairs, to bound the memory."""


def locate_in_images(fixations: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Add the topmost ``item``, its ``image`` and ``is_target``, and ``image_x`` and ``image_y``.

    Those run from 0 to 1. Beside all items, ``item`` is -1.
    """
    items, topmost = layout.items, np.full(len(fixations), -1)
    points_px, boxes = fixations[BOX[:2]].to_numpy(float), items[BOX].to_numpy(float)
    is_still = ~items.index.isin(layout.moving_items)
    for fixation, under in _in_boxes(fixations, items):
        np.maximum.at(topmost, fixation[is_still[under]], under[is_still[under]])
    shifts_px = np.zeros_like(points_px)
    for item, own, showings, phase_ms in _moments(fixations, items[~is_still], layout):
        shift_px = layout.flips.pose(showings, item, phase_ms).shift_px
        within_px = points_px[own] - shift_px - boxes[item, :2]
        is_on = ((within_px >= 0) & (within_px < boxes[item, 2:])).all(1) & (item > topmost[own])
        topmost[own[is_on]], shifts_px[own[is_on]] = item, shift_px[is_on]
    found = np.vstack([boxes, np.full(4, np.nan)]).take(topmost, axis=0)
    image_x, image_y = ((points_px - shifts_px - found[:, :2]) / found[:, 2:]).T
    return fixations.assign(
        item=topmost,
        image=items["image"].array.take(topmost, allow_fill=True),
        is_target=items["is_target"].array.take(topmost, allow_fill=True),
        image_x=image_x,
        image_y=image_y,
    )


def area_hits(fixations: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Pair each ``fixation`` of `locate_in_images` with every ``area`` that holds it.

    The areas of an image do not count where another item covers it.
    """
    parts, topmost = layout.parts, fixations["item"].to_numpy()
    owners, is_shaped = parts["item"].to_numpy(int), parts["outline"].notna().to_numpy()
    pairs, moves = [np.empty((0, 2), int)], parts["moves"].to_numpy()
    for fixation, part in _in_boxes(fixations, parts, closed=is_shaped):
        is_visible = (owners[part] < 0) | (owners[part] == topmost[fixation])
        pairs.append(np.column_stack([fixation, part])[is_visible & ~moves[part]])
    in_boxes = np.concatenate(pairs)
    fixation, part = in_boxes[in_boxes[:, 0].argsort(kind="stable")].T
    points_px, outlines = fixations[BOX[:2]].to_numpy(float), parts["outline"].to_numpy()
    is_inside, unsure = ~is_shaped[part], np.flatnonzero(is_shaped[part])
    for number, places in pd.Series(unsure).groupby(part[unsure]).indices.items():
        chosen = unsure[places]
        is_inside[chosen] = contains(outlines[number], *points_px[fixation[chosen]].T)
    pairs = [np.column_stack([fixation, part])[is_inside]]
    for number, own, showings, phase_ms in _moments(fixations, parts[moves], layout):
        is_on = layout.holds(number, showings, phase_ms, points_px[own])
        is_on &= (owners[number] < 0) | (owners[number] == topmost[own])
        pairs.append(np.column_stack([own[is_on], np.full(is_on.sum(), number)]))
    fixation, part = np.concatenate(pairs).T
    hits = pd.DataFrame({"fixation": fixation, "area": parts["area"].to_numpy(int)[part]})
    if fixations["aoi"].count():
        hits = pd.concat([hits, _hits_by_name(fixations, layout)])
    elif parts["area"].is_unique:
        return hits
    return hits.drop_duplicates(ignore_index=True)


def split_names(names: pd.Series) -> pd.Series:
    """Each of the areas that a cell names. The whole cell counts too: a name may hold a bar."""
    joined = names[names.str.contains(AOI_SEPARATOR, regex=False)]
    single = joined.str.split(AOI_SEPARATOR, regex=False).explode().astype("str")
    return pd.concat([names.dropna(), single])


def innermost_first(hits: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """The hits in the order in which areas claim a fixation: the smallest first."""
    areas = layout.areas.assign(is_region=layout.areas["category"] == REGION)
    order = areas.sort_values(["is_lone", "is_region", "boxes_px2", "is_item", "aoi"]).index
    return hits.iloc[order.argsort()[hits["area"]].argsort(kind="stable")]


def locate_in_areas(fixations: pd.DataFrame, hits: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """Add the innermost ``area`` under each fixation, or -1, and its name as ``aoi``.

    Between the words of a text, a fixation is in no area. So an item that is alone on the screen
    counts only if the screen has no other area.
    """
    areas = layout.areas
    is_background = areas["is_lone"] & areas["scene"].duplicated(keep=False)
    hits = innermost_first(hits[~is_background.to_numpy()[hits["area"]]], layout)
    innermost = hits.drop_duplicates("fixation").set_index("fixation")["area"]
    area = innermost.reindex(range(len(fixations)), fill_value=-1).to_numpy()
    names = areas["aoi"].reindex(area).set_axis(fixations.index)
    return fixations.assign(area=area, aoi=names.where(names.notna(), fixations["aoi"]).array)


def _moments(
    fixations: pd.DataFrame, moving: pd.DataFrame, layout: Layout
) -> Iterator[tuple[int, np.ndarray, np.ndarray, np.ndarray]]:
    """Yield each moving item or part, with its scene's fixations and their showings and times."""
    if moving.empty:
        return
    of_scene, phase_ms = fixations.groupby("scene").indices, fixations["phase_ms"].to_numpy()
    showings = layout.showing_of(fixations.index, fixations["order"])
    for number, scene in moving["scene"].items():
        if scene in of_scene:
            yield number, of_scene[scene], showings[of_scene[scene]], phase_ms[of_scene[scene]]


def _in_boxes(
    fixations: pd.DataFrame, boxes: pd.DataFrame, closed: np.ndarray | None = None
) -> Iterator[tuple[np.ndarray, np.ndarray]]:
    """Yield the positions of fixations, and of the boxes of their scene that hold them.

    `boxes` is in order of scene. Only those that are `closed` hold their right and bottom edges.
    """
    scenes, points_px = fixations["scene"].to_numpy(), fixations[BOX[:2]].to_numpy(float)
    first, stop = (boxes["scene"].searchsorted(scenes, side) for side in ("left", "right"))
    starts_px = boxes[BOX[:2]].to_numpy(float)
    ends_px = starts_px + boxes[BOX[2:]].to_numpy(float)
    if closed is not None:
        ends_px[closed] = np.nextafter(ends_px[closed], np.inf)
    left_px, top_px, right_px, bottom_px = np.vstack([starts_px.T, ends_px.T]).copy()
    counts = stop - first
    # Where scenes have equally many boxes, these make an array with a row for each fixation.
    for count in np.unique(counts[counts > 0]):
        tops_px, bottoms_px = (sliding_window_view(y, count) for y in (top_px, bottom_px))
        alike = np.flatnonzero(counts == count)
        for batch in np.array_split(alike, len(alike) * count // _MAX_PAIRS + 1):
            own, y_px = first[batch], points_px[batch, 1:]
            is_level = (tops_px[own] <= y_px) & (y_px < bottoms_px[own])
            pairs = np.flatnonzero(is_level)
            place = pairs // count
            box = pairs + (own - count * np.arange(len(own))).take(place)
            x_px = points_px[batch, 0].take(place)
            inside = np.flatnonzero((left_px.take(box) <= x_px) & (x_px < right_px.take(box)))
            yield batch[place[inside]], box[inside]


def _hits_by_name(fixations: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    fixations = fixations[["scene", "aoi", "x_px"]].reset_index(drop=True).astype({"aoi": "str"})
    names = split_names(fixations["aoi"]).rename("aoi")
    named = fixations[["scene", "x_px"]].join(names, how="inner").reset_index(names="fixation")
    areas = layout.areas[["scene", "aoi"]].assign(has_box=layout.areas["boxes_px2"].notna())
    pairs = named.merge(areas.reset_index(), on=["scene", "aoi"])
    return pairs.loc[pairs["x_px"].isna() | ~pairs["has_box"], ["fixation", "area"]]
