"""What an area would draw by its size and place alone.

People look at the centre of any picture, and each has habits of their own. So chance is what the
area gets when the same person's gaze from other stimuli is laid on it.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from analysis.dataset.selection import stimulus_of
from analysis.dataset.tables import Dataset
from analysis.features.areas import (
    BOX,
    area_hits,
    as_area,
    image_sizes_px,
    locate_in_images,
    shown_images,
)
from analysis.features.exclusion import is_main
from analysis.features.trial_events import TrialEvents

DRAWS = 8


def stimulus_names(trials: pd.DataFrame) -> pd.Series:
    """A trial that names nothing that it showed counts as having a stimulus of its own."""
    names = stimulus_of(trials)
    return names.fillna("trial " + trials["trial"].astype("str"))


def lenders(events: TrialEvents, excluded: pd.Series) -> pd.DataFrame:
    """For each ``row`` and ``draw``, a ``lender``: a main trial of the same person and task.

    An `excluded` trial lends nothing, since the gaze that it lost would lower the chance level.
    The stimuli stand in one scrambled ring, and each borrows from the next ones. So people who saw
    the same stimuli borrow from the same, and no seed or order of rows matters.
    """
    trials = events.dataset.trials
    place = pd.util.hash_array(stimulus_names(trials).to_numpy(object))
    can_lend = (is_main(trials) & ~excluded).to_numpy() & events.rows.isin(
        events.fixations.dropna(subset=["x_px", "y_px"]).index
    )
    numbers, pairs = trials["trial"].to_numpy(int), [np.empty((0, 3), int)]
    for rows in trials.groupby(["participant", "task"]).indices.values():
        able = rows[can_lend[rows]]
        able = able[numbers[able].argsort()]
        ring, first = np.unique(place[able], return_index=True)
        after = ring.searchsorted(place[rows], "right")
        for draw in range(min(DRAWS, len(ring))):
            lender = able[first[(after + draw) % len(ring)]]
            drawn = np.column_stack([rows, np.full(len(rows), draw), lender])
            pairs.append(drawn[place[lender] != place[rows]])
    table = pd.DataFrame(np.concatenate(pairs), columns=["row", "draw", "lender"])
    return table.sort_values(["draw", "row"], ignore_index=True)


def borrowed_gaze(
    events: TrialEvents, rows: pd.Index, excluded: pd.Series
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """For each draw: the lenders' fixations, indexed by the borrower's row, and their hits."""
    pairs = lenders(events, excluded)
    lent = events.fixations[["start_ms", "duration_ms", "whole_ms", "x_px", "y_px", "pupil"]]
    lent = lent.assign(order=np.arange(len(lent)))
    for _, draw in pairs[pairs["row"].isin(rows)].groupby("draw"):
        gaze = draw.join(lent, on="lender", how="inner").sort_values(["row", "order"])
        gaze = gaze.set_index("row").rename_axis(None).assign(aoi=None)
        gaze = locate_in_images(gaze, events.dataset)
        yield gaze, area_hits(gaze, events.dataset)


def size_shares(dataset: Dataset, shown: pd.DataFrame) -> pd.Series:
    """What each row of `shown_areas` covers of its trial's images, or else of the screen."""
    aois, sizes_px = dataset.aois, image_sizes_px(dataset)
    own_px2 = (
        aois["width_px"] * aois["height_px"] * np.where(aois["shape"] == "ellipse", np.pi / 4, 1)
    )
    for number in aois.index[(aois["shape"] == "polygon") & aois[BOX].notna().all(axis="columns")]:
        x, y = np.transpose(as_area(aois.loc[number]).points_px)
        own_px2[number] = abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
    screen = dataset.info.screen
    screen_px = (screen.width_px, screen.height_px) if screen else dataset.info.resolution_px
    whole_px2 = aois["image"].map({name: size.prod() for name, size in sizes_px.items()})
    whole_px2 = whole_px2.astype(float).mask(aois["image"].isna(), np.prod(screen_px or np.nan))
    images = shown_images(dataset).set_index(["row", "image"])
    placed_px2 = (images["width_px"] * images["height_px"]).groupby(level=[0, 1]).sum()
    weights = (placed_px2 / placed_px2.groupby(level=0).transform("sum")).rename("weight")
    weight = shown[["row", "image"]].join(weights, on=["row", "image"])["weight"].fillna(1)
    return weight * (own_px2 / whole_px2).to_numpy(float)[shown["area"]]
