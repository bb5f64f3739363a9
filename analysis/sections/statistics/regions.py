"""Gaze on private regions, beside what their size and place would draw by chance."""

import numpy as np
import pandas as pd

from analysis.dataset.schema import TRIAL_KEY
from analysis.features.areas import area_hits, locate_in_areas, locate_in_images
from analysis.sections.context import Context
from analysis.sections.statistics.designs import UNITS
from stimuli_tools.common.seeds import generator

OF_FIXATIONS = ["fixation_duration_mean_ms", "pupil_mean"]
"""These are set against the rest of the screen. The others speak of the private region alone."""
REGION_FEATURES = [OF_FIXATIONS[0], "fixation_count", "dwell_ms", "first_fixation_ms", "pupil_mean"]
BORROWED_TRIALS = 8


def region_table(context: Context) -> pd.DataFrame:
    """Two rows for each trial that shows a private area: that ``region``, and the other."""
    trials = _trials(context)
    located = context.gaze.located
    measures = _measures(located[located.index.isin(trials.index)].assign(draw=0), trials.index)
    table = measures.droplevel("draw").reset_index("region")
    return trials.join(table).reset_index(drop=True)


def beyond_chance(context: Context) -> pd.DataFrame:
    """A row a trial: each measure of its private region, less the measure's chance level.

    Chance is what the same region gives when the participant's gaze from other images is laid on
    it. That gaze has the person's habits, such as starting at the centre, but not the content.
    """
    trials, events = _trials(context), context.gaze
    pairs = _borrowed(context, trials)
    gaze = pairs.join(events.fixations, on="lender", how="inner").drop(columns="lender")
    gaze = locate_in_images(gaze.assign(aoi=None), events.dataset)
    located = locate_in_areas(gaze, area_hits(gaze, events.dataset), events.dataset)
    own = events.located[events.located.index.isin(trials.index)].assign(draw=0)
    seen, chance = (_contrasts(_measures(each, trials.index)) for each in (own, located))
    return trials.join(seen - chance)


def _trials(context: Context) -> pd.DataFrame:
    """The analysed trials that show a private area, by their row in the dataset."""
    return context.viewing_by_row.dropna(subset="private_dwell_share")[[*TRIAL_KEY, *UNITS]]


def _borrowed(context: Context, trials: pd.DataFrame) -> pd.DataFrame:
    """For each trial's row, a few ``lender`` rows of the same person and task, each a ``draw``."""
    rng, pairs = generator(context.seed, "borrowed gaze"), []
    for _, own in context.viewing_by_row.groupby(["participant", "task"]):
        stimuli = pd.Series(pd.factorize(own["stimulus"])[0], own.index)
        for row in own.index.intersection(trials.index):
            others = own.index[(stimuli != stimuli[row]) | (stimuli < 0)].difference([row])
            lenders = rng.permutation(others)[:BORROWED_TRIALS]
            pairs += [(row, draw, lender) for draw, lender in enumerate(lenders)]
    table = pd.DataFrame(np.reshape(pairs, (-1, 3)), columns=["row", "draw", "lender"], dtype=int)
    return table.set_index("row").rename_axis(None)


def _measures(located: pd.DataFrame, rows: pd.Index) -> pd.DataFrame:
    """By row, draw and region."""
    fixations = located.dropna(subset=["x_px", "y_px", "aoi_is_private"]).rename_axis("row")
    fixations = fixations.assign(
        region=np.where(fixations["aoi_is_private"].astype(bool), "private", "other"),
    )
    measures = fixations.groupby(["row", "draw", "region"]).agg(
        fixation_duration_mean_ms=("whole_ms", "mean"),
        fixation_count=("duration_ms", "size"),
        dwell_ms=("duration_ms", "sum"),
        first_fixation_ms=("start_ms", "min"),
        pupil_mean=("pupil", "mean"),
    )
    drawn = measures.index.to_frame(index=False)[["row", "draw"]].drop_duplicates()
    both = drawn[drawn["row"].isin(rows)].merge(
        pd.Series(["other", "private"], name="region"), "cross"
    )
    measures = measures.reindex(pd.MultiIndex.from_frame(both))
    return measures.fillna({"fixation_count": 0, "dwell_ms": 0})


def _contrasts(measures: pd.DataFrame) -> pd.DataFrame:
    """By row, as the mean over the draws."""
    regions = measures.index.get_level_values("region")
    private, other = (
        measures[regions == name].droplevel("region") for name in ("private", "other")
    )
    private[OF_FIXATIONS] -= other[OF_FIXATIONS]
    return private.groupby("row").mean()
