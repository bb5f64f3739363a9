"""Which image and which area of interest each fixation falls on.

An area lies in an image, or on the screen of the trials that have its ``aoi_set``. Where the area
or the fixation has no position, the two are matched by name. Tables have a plain index here, so
``row``, ``fixation`` and ``area`` are positions.
"""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd

from analysis.dataset.schema import TABLES
from analysis.dataset.tables import Dataset
from stimuli_tools.areas import contains
from stimuli_tools.catalogue import Area

BOX = ["x_px", "y_px", "width_px", "height_px"]
_MAX_PAIRS = 2_000_000
"""Fixations are compared with areas in batches of this many pairs, which bounds the memory."""


def shown_images(dataset: Dataset) -> pd.DataFrame:
    """The placements of each trial's images, with the trial's ``row``."""
    trials = dataset.trials[["stimulus"]].assign(row=np.arange(len(dataset.trials))).dropna()
    return trials.merge(dataset.placements[list(TABLES["placements"])], on="stimulus")


def shown_areas(dataset: Dataset) -> pd.DataFrame:
    """A row for each ``area`` that a trial's ``row`` has, with what is known of the area."""
    about = ["image", "aoi_set", "aoi", "category", "is_private"]
    areas = dataset.aois[about].reset_index(names="area")
    images = shown_images(dataset)[["row", "image", "is_target"]].sort_values("is_target")
    trials = dataset.trials[["aoi_set"]].reset_index(names="row")
    free = areas[areas["image"].isna()]
    parts = [
        images.drop_duplicates(["row", "image"], keep="last").dropna(subset="image").merge(areas),
        trials.dropna().merge(free, on="aoi_set"),
        trials[["row"]].merge(free[free["aoi_set"].isna()], "cross"),
    ]
    return pd.concat(parts).sort_values(["row", "area"], ignore_index=True)


def locate_in_images(fixations: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    """Add ``image``, ``is_target``, and ``image_x`` and ``image_y`` from 0 to 1.

    Of overlapping images, the smaller lies on top.
    """
    numbers = np.arange(len(fixations))
    points = fixations[["x_px", "y_px"]].assign(row=fixations.index, fixation=numbers)
    pairs = points.merge(shown_images(dataset), on="row", suffixes=("", "_edge"))
    pairs["image_x"] = (pairs["x_px"] - pairs["x_px_edge"]) / pairs["width_px"]
    pairs["image_y"] = (pairs["y_px"] - pairs["y_px_edge"]) / pairs["height_px"]
    pairs = pairs[pairs["image_x"].between(0, 1, "left") & pairs["image_y"].between(0, 1, "left")]
    pairs = pairs.assign(size=pairs["width_px"] * pairs["height_px"]).sort_values(["size", "image"])
    topmost = pairs.drop_duplicates("fixation").set_index("fixation")
    found = topmost[["image", "is_target", "image_x", "image_y"]].reindex(numbers)
    return fixations.assign(**{name: values.array for name, values in found.items()})


def area_hits(fixations: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    """Pair each ``fixation`` with every ``area`` that holds it."""
    aois, sizes_px = dataset.aois, image_sizes_px(dataset)
    has_box = aois[BOX].notna().all(axis="columns")
    in_image = fixations[["image_x", "image_y"]].to_numpy()
    on_screen = fixations[["x_px", "y_px"]].to_numpy()
    on_image = fixations.groupby("image").indices
    in_set = fixations.groupby(dataset.trials["aoi_set"].array[fixations.index]).indices
    boxes = aois[BOX].to_numpy(float, na_value=np.nan)
    shaped = aois[has_box & (aois["shape"].fillna("rectangle") != "rectangle")]
    outlines = {number: as_area(row) for number, row in shaped.to_dict("index").items()}
    owners = aois[has_box].groupby(["image", "aoi_set"], dropna=False).indices
    hits, placed = [np.empty((0, 2), dtype=int)], np.flatnonzero(has_box)
    for (image, aoi_set), areas in owners.items():
        if pd.isna(image):
            near = np.arange(len(fixations)) if pd.isna(aoi_set) else in_set.get(aoi_set, [])
            hits += _hits(near, on_screen[near], placed[areas], boxes, outlines)
        elif (near := on_image.get(image)) is not None:
            hits += _hits(near, in_image[near] * sizes_px[image], placed[areas], boxes, outlines)
    if fixations["aoi"].notna().any():
        named = fixations[["aoi", "x_px"]].assign(fixation=np.arange(len(fixations)))
        pairs = named.dropna(subset="aoi").reset_index(names="row").merge(shown_areas(dataset))
        by_name = pairs["x_px"].isna() | ~has_box.to_numpy()[pairs["area"]]
        hits.append(pairs.loc[by_name, ["fixation", "area"]].to_numpy(int))
    return pd.DataFrame(np.concatenate(hits), columns=["fixation", "area"])


def _hits(
    numbers: np.ndarray,
    points_px: np.ndarray,
    areas: np.ndarray,
    boxes: np.ndarray,
    outlines: dict[int, Area],
) -> list[np.ndarray]:
    """Pairs of a fixation's number and an area's. Most areas are rectangles, and go at once."""
    plain = np.array([area for area in areas if area not in outlines], int)
    hits, batch = [], _MAX_PAIRS // max(len(plain), 1) + 1
    for start in range(0, len(points_px), batch):
        offsets = points_px[start : start + batch, None] - boxes[plain, :2]
        point, box = ((offsets >= 0) & (offsets < boxes[plain, 2:])).all(axis=2).nonzero()
        hits.append(np.column_stack([numbers[start + point], plain[box]]))
    for area in areas if len(points_px) else ():
        if area in outlines:
            inside = numbers[contains(outlines[area], *points_px.T)]
            hits.append(np.column_stack([inside, np.full(len(inside), area)]))
    return hits


def locate_in_areas(fixations: pd.DataFrame, hits: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    """Add ``aoi`` and ``aoi_is_private``. Of overlapping areas, the smallest private one counts.

    Outside all areas a fixation is not private, unless nobody marked where the private content is.
    """
    aois = dataset.aois
    ranked = hits.join(aois[["aoi", "is_private"]], on="area").assign(
        size=(aois["width_px"] * aois["height_px"]).to_numpy()[hits["area"]]
    )
    ranked = ranked.sort_values(["is_private", "size", "aoi"], ascending=[False, True, True])
    found = ranked.drop_duplicates("fixation").set_index("fixation").reindex(range(len(fixations)))
    images = dataset.images
    unmarked = images["image"][
        images["is_private"].fillna(False) & ~images["image"].isin(aois["image"])
    ]
    placed = fixations.index.isin([*shown_images(dataset)["row"], *_rows_with_sets(dataset)])
    known = placed & ~fixations["image"].isin(unmarked).to_numpy() & (len(aois) > 0)
    private = found["is_private"].mask(found["area"].isna() & known, False)
    names = found["aoi"].set_axis(fixations.index)
    names = names.where(names.notna(), fixations["aoi"])
    return fixations.assign(aoi=names.array, aoi_is_private=private.array)


def _rows_with_sets(dataset: Dataset) -> np.ndarray:
    return np.flatnonzero(dataset.trials["aoi_set"].notna())


def image_sizes_px(dataset: Dataset) -> dict[str, np.ndarray]:
    """Areas are in pixels of the image's file. An image of unknown size is shown unscaled."""
    columns = ["image", "width_px", "height_px"]
    known = pd.concat([dataset.placements[columns].sort_values(columns), dataset.images[columns]])
    known = known.dropna()
    return dict(zip(known["image"], known[columns[1:]].to_numpy(float), strict=True))


def as_area(row: Mapping[str, Any] | pd.Series) -> Area:
    """A row of ``aois`` that has a box."""
    corners = [] if pd.isna(row["points_px"]) else row["points_px"].split()
    return Area(
        name=str(row["aoi"]),
        shape="rectangle" if pd.isna(row["shape"]) else row["shape"],
        points_px=tuple(zip(corners[::2], corners[1::2], strict=True)),
        **{name: row[name] for name in BOX},
    )
