"""Which image and which area of interest each fixation falls on."""

import numpy as np
import pandas as pd

from analysis.dataset.schema import TABLES, TRIAL_KEY
from analysis.dataset.tables import Dataset
from stimuli_tools.areas import contains
from stimuli_tools.catalogue import Area


def shown_images(dataset: Dataset) -> pd.DataFrame:
    """The placements of each trial's images, with the trial's ``row``."""
    trials = dataset.trials[["stimulus"]].assign(row=np.arange(len(dataset.trials))).dropna()
    return trials.merge(dataset.placements[list(TABLES["placements"])], on="stimulus")


def locate_in_images(fixations: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    """Add ``image``, ``is_target``, and ``image_x`` and ``image_y`` from 0 to 1."""
    numbers = np.arange(len(fixations))
    points = fixations[["x_px", "y_px"]].assign(row=fixations.index, fixation=numbers)
    pairs = points.merge(shown_images(dataset), on="row", suffixes=("", "_edge"))
    pairs["image_x"] = (pairs["x_px"] - pairs["x_px_edge"]) / pairs["width_px"]
    pairs["image_y"] = (pairs["y_px"] - pairs["y_px_edge"]) / pairs["height_px"]
    inside = pairs["image_x"].between(0, 1, "left") & pairs["image_y"].between(0, 1, "left")
    topmost = pairs[inside].drop_duplicates("fixation", keep="last").set_index("fixation")
    found = topmost[["image", "is_target", "image_x", "image_y"]].reindex(numbers)
    return fixations.assign(**{name: values.array for name, values in found.items()})


def area_hits(fixations: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    """Pair each ``fixation`` with every ``area`` that holds it, both by their position."""
    on_image = fixations.groupby("image").indices
    places = fixations[["image_x", "image_y"]].to_numpy()
    sizes_px = _image_sizes_px(dataset)
    hits = [np.empty((0, 2), dtype=int)]
    for number, row in enumerate(dataset.aois[list(TABLES["aois"])].to_dict("records")):
        if row["image"] in on_image:
            candidates = on_image[row["image"]]
            x_px, y_px = (places[candidates] * sizes_px[row["image"]]).T
            inside = candidates[contains(_area(row), x_px, y_px)]
            hits.append(np.column_stack([inside, np.full(len(inside), number)]))
    return pd.DataFrame(np.concatenate(hits), columns=["fixation", "area"])


def locate_in_areas(fixations: pd.DataFrame, hits: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    """Add ``aoi`` and ``aoi_is_private``. Of overlapping areas, the smallest private one counts.

    Outside all areas a fixation is not private, unless nobody marked where the private content is.
    """
    aois = dataset.aois
    ranked = hits.join(aois[["aoi", "is_private"]], on="area").assign(
        size=(aois["width_px"] * aois["height_px"]).to_numpy()[hits["area"]]
    )
    ranked = ranked.sort_values(["is_private", "size"], ascending=[False, True])
    found = ranked.drop_duplicates("fixation").set_index("fixation").reindex(range(len(fixations)))
    images = dataset.images
    unmarked = images["image"][
        images["is_private"].fillna(False) & ~images["image"].isin(aois["image"])
    ]
    placed = fixations.index.isin(shown_images(dataset)["row"])
    known = placed & ~fixations["image"].isin(unmarked).to_numpy() & (len(aois) > 0)
    private = found["is_private"].mask(found["area"].isna() & known, False)
    return fixations.assign(aoi=found["aoi"].array, aoi_is_private=private.array)


def area_measures(fixations: pd.DataFrame, hits: pd.DataFrame, dataset: Dataset) -> pd.DataFrame:
    """One row for each area that was shown in a trial with fixations.

    An area that was never fixated has a dwell and a count of 0, and NaN for the rest.
    """
    looks = fixations[["start_ms", "duration_ms"]].iloc[hits["fixation"]].reset_index(names="row")
    looks = pd.concat([looks, hits], axis=1).sort_values(["row", "area", "fixation"])
    looks["arrives"] = looks.groupby(["row", "area"])["fixation"].diff() != 1
    each = looks.groupby(["row", "area"])
    measures = pd.DataFrame(
        {
            "fixation_count": each.size(),
            "dwell_ms": each["duration_ms"].sum(min_count=1),
            "fixation_duration_mean_ms": each["duration_ms"].mean(),
            "first_fixation_ms": each["start_ms"].min(),
            "revisits": each["arrives"].sum() - 1.0,
        }
    )
    areas = dataset.aois[["image", "aoi", "is_private"]].reset_index(names="area")
    shown = shown_images(dataset)[["row", "image", "is_target"]].drop_duplicates(["row", "image"])
    table = shown[shown["row"].isin(fixations.index)].merge(areas, on="image")
    table = table.join(measures, on=["row", "area"])
    table.loc[table["fixation_count"].isna(), ["fixation_count", "dwell_ms"]] = 0
    keys = dataset.trials[TRIAL_KEY].iloc[table["row"]].reset_index(drop=True)
    table = table.drop(columns=["row", "area"]).rename(columns={"is_private": "aoi_is_private"})
    return keys.join(table.astype({"fixation_count": int}))


def _image_sizes_px(dataset: Dataset) -> dict[str, np.ndarray]:
    """Areas are in pixels of the image's file. An image of unknown size is shown unscaled."""
    sizes = [
        table[["image", "width_px", "height_px"]] for table in (dataset.placements, dataset.images)
    ]
    known = pd.concat(sizes).dropna()
    return dict(zip(known["image"], known[["width_px", "height_px"]].to_numpy(float), strict=True))


def _area(row: dict) -> Area:
    corners = [] if pd.isna(row["points_px"]) else row["points_px"].split()
    return Area(
        name="",
        shape="rectangle" if pd.isna(row["shape"]) else row["shape"],
        points_px=tuple(zip(corners[::2], corners[1::2], strict=True)),
        **{name: row[name] for name in ("x_px", "y_px", "width_px", "height_px")},
    )
