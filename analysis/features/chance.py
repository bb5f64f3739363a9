"""What an area would draw by its size and place alone.

People look at the centre of any picture, and each has habits of their own. So chance is what the
area gets when the same person's gaze from other stimuli is laid on it.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from analysis.dataset.layout import Layout
from analysis.dataset.selection import stimulus_of
from analysis.features.areas import area_hits, locate_in_images
from analysis.features.exclusion import is_main
from analysis.features.trial_events import TrialEvents

DRAWS = 8
_LAID_ON = (
    "x_px",
    "y_px",
    "start_ms",
    "phase_ms",
    "duration_ms",
    "whole_ms",
    "event",
    "order",
    "pupil",
)
"""The columns of a fixation that areas, visits and the tests of regions need."""


def stimulus_names(trials: pd.DataFrame) -> pd.Series:
    """A trial that names nothing that it showed counts as having a stimulus of its own."""
    names = stimulus_of(trials)
    return names.fillna("trial " + trials["trial"].astype("str"))


def baseline_trials(events: TrialEvents, excluded: pd.Series) -> pd.DataFrame:
    """For each ``row`` and ``draw``, a ``baseline``: a main trial of the same person and task.

    An `excluded` trial is no baseline, since the gaze that it lost would lower the chance level.
    The stimuli are ordered by the hash of their names, and each takes the next ones, cyclically. So
    people who saw the same stimuli get the same baselines, and no seed or order of rows matters.
    """
    trials = events.dataset.trials
    place = pd.util.hash_array(stimulus_names(trials).to_numpy(object))
    is_usable = (is_main(trials) & ~excluded).to_numpy() & events.rows.isin(
        events.looks.dropna(subset=["x_px", "y_px"]).index
    )
    numbers, pairs = trials["trial"].to_numpy(int), [np.empty((0, 3), int)]
    for rows in trials.groupby(["participant", "task"]).indices.values():
        usable = rows[is_usable[rows]]
        usable = usable[numbers[usable].argsort()]
        ring, first = np.unique(place[usable], return_index=True)
        after = ring.searchsorted(place[rows], "right")
        for draw in range(min(DRAWS, len(ring))):
            baseline = usable[first[(after + draw) % len(ring)]]
            drawn = np.column_stack([rows, np.full(len(rows), draw), baseline])
            pairs.append(drawn[place[baseline] != place[rows]])
    table = pd.DataFrame(np.concatenate(pairs), columns=["row", "draw", "baseline"])
    return table.sort_values(["draw", "row"], ignore_index=True)


def baseline_gaze(
    events: TrialEvents, rows: pd.Index, excluded: pd.Series
) -> Iterator[tuple[pd.DataFrame, pd.DataFrame]]:
    """For each draw: the baseline trials' fixations, laid on the trials in `rows`, and their hits.

    The fixations of a trial's nth measured phase are laid on the other trial's nth. Gaze follows
    a lone picture to wherever it is shown, so it moves along to another of the same size.
    """
    pairs, layout = baseline_trials(events, excluded), events.layout
    fixations = events.looks.filter(_LAID_ON).assign(position=np.arange(len(events.looks)))
    boxes_px, scene_of_look = _lone_pictures(layout), events.looks["scene"].to_numpy()
    for _, draw in pairs[pairs["row"].isin(rows)].groupby("draw"):
        gaze = draw.join(fixations, on="baseline", how="inner").sort_values(["row", "position"])
        gaze["scene"] = layout.scene_of(gaze["row"], gaze["order"])
        gaze = gaze[gaze["scene"] >= 0].set_index("row").rename_axis(None).assign(aoi=None)
        change_px = boxes_px[gaze["scene"]] - boxes_px[scene_of_look[gaze["position"]]]
        is_alike = (np.abs(change_px[:, 2:]) <= 1).all(axis=1, keepdims=True)
        gaze[["x_px", "y_px"]] += np.where(is_alike, change_px[:, :2], 0)
        yield gaze, area_hits(locate_in_images(gaze, layout), layout)


def _lone_pictures(layout: Layout) -> np.ndarray:
    """By scene: left, top, width and height of its only item, if that has areas; or else NaN."""
    items = layout.items.drop_duplicates("scene", keep=False)
    items = items[items.index.isin(layout.parts["item"][~layout.parts["is_item"]])]
    boxes_px = items.set_index("scene")[["x_px", "y_px", "width_px", "height_px"]]
    return boxes_px.reindex(layout.scenes.index).to_numpy(float, na_value=np.nan)


def size_shares(events: TrialEvents, shown: pd.DataFrame) -> pd.Series:
    """What each row of `shown_areas` covers of its scene's items, or else of the screen."""
    items = events.layout.items
    items_px2 = (items["width_px"] * items["height_px"]).groupby(items["scene"]).sum(min_count=1)
    screen_px2 = events.dataset.resolutions_px().prod(axis=1)[shown["row"]]
    is_in_items = shown["image"].notna() | shown["is_item"]
    return shown["size_px2"] / shown["scene"].map(items_px2).where(is_in_items, screen_px2)
