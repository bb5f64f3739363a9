"""The formulas of the features that take more than a line. Each gives one value a trial."""

import numpy as np
import pandas as pd

from analysis.features.scanpaths import similarity_to_others
from analysis.features.trial_events import TrialEvents

MIN_TRIALS_FOR_LUMINANCE = 8
STRAY_LUMINANCE = 0.01
"""A black screen still gives about this much of the light of a white one."""
MIN_LUMINANCE_RANGE = 0.004
"""Of the whole screen. This is one grey level of 255 around the middle."""
MIN_LONG_FIXATIONS = 10


def dispersion(events: TrialEvents, unit: str) -> pd.Series:
    variances = events.each("fixations")[[f"x_{unit}", f"y_{unit}"]].var(ddof=0)
    placed = events.each("fixations")[f"x_{unit}"].count()
    return np.sqrt(variances.sum(axis=1, skipna=False)).where(placed > 1)


def mean_fixation_duration(events: TrialEvents) -> pd.Series:
    """The mean of the whole fixations, which has no bias as long as no trial goes without one.

    A short trial has none when its first new fixation is a long one, so leaving such trials out
    would make short trials' fixations seem shorter. That fixation counts instead, with the time
    that the participant's long fixations still last on average. A window cuts all trials alike.
    """
    fixations = events.fixations
    means_ms = events.each("fixations")["whole_ms"].mean()
    new = fixations[events.each("fixations").cumcount() > 0]
    if events.limits_ms or not means_ms[new.index].hasnans:
        return means_ms
    people = events.dataset.trials["participant"].to_numpy()[new.index]
    beyond_ms = new["duration_ms"] - new["whole_ms"].groupby(people).transform("median")
    is_long = beyond_ms > 0
    # The exponential distribution's estimate, to which cut fixations add time and no ending.
    endings = (is_long & new["whole_ms"].notna()).groupby(people).transform("sum")
    rest_ms = beyond_ms.clip(lower=0).groupby(people).transform("sum") / endings
    expected_ms = (new["duration_ms"] + rest_ms)[is_long & (endings >= MIN_LONG_FIXATIONS)]
    return means_ms.fillna(expected_ms.groupby(level=0).last())


def half_mean(events: pd.DataFrame, column: str, *, late: bool) -> pd.Series:
    return events.loc[events["late"] == late, column].groupby(level=0).mean()


def late_minus_early(events: pd.DataFrame, column: str) -> pd.Series:
    return half_mean(events, column, late=True) - half_mean(events, column, late=False)


def horizontal_share(events: TrialEvents) -> pd.Series:
    moves = events.saccades[["dx_px", "dy_px"]].dropna().abs()
    return (moves["dx_px"] > moves["dy_px"]).groupby(level=0).mean()


def fixation_pupil(events: TrialEvents) -> pd.Series:
    """Pupil size of each fixation. Trackers write 0 where they have none."""
    return events.fixations["pupil"].where(events.fixations["pupil"] > 0)


def slope(x: pd.Series, y: pd.Series) -> pd.Series:
    """Least-squares slope of `y` on `x`, among the rows that share an index value."""
    x, y = x.where(y.notna()), y.where(x.notna())
    varies = x.groupby(level=0).max() > x.groupby(level=0).min()
    x, y = (values - values.groupby(level=0).transform("mean") for values in (x, y))
    return ((x * y).groupby(level=0).sum() / (x * x).groupby(level=0).sum()).where(varies)


def pupil_peak_time(events: TrialEvents) -> pd.Series:
    at_peak = events.pupil["change"] == events.each("pupil")["change"].transform("max")
    return events.pupil.loc[at_peak, "time_ms"].groupby(level=0).first()


def luminance(events: TrialEvents) -> pd.Series:
    """Mean luminance of a trial's images, by their size on the screen; or else its target's."""
    of_image = events.dataset.images.drop_duplicates("image").set_index("image")["luminance"]
    shown = events.layout.shown_items.set_index("row")
    size = shown["width_px"] * shown["height_px"]
    light = (shown["image"].map(of_image).astype(float) * size).groupby(level=0).sum(skipna=False)
    of_target = events.dataset.trials["target_image"].map(of_image).astype(float)
    return (light / size.groupby(level=0).sum()).reindex(events.rows).fillna(of_target)


def effective_luminance(events: TrialEvents) -> pd.Series:
    """`luminance`, or its mean throughout where the items are too small to change the screen's.

    The ink of a digit or a word goes with many a condition, and would take its effect away.
    """
    light, shown = luminance(events), events.layout.shown_items
    sizes_px2 = (shown["width_px"] * shown["height_px"]).groupby([shown["row"], shown["scene"]])
    screens_px2 = pd.Series(events.dataset.resolutions_px().prod(axis=1))
    covered = sizes_px2.sum(min_count=1).div(screens_px2, level="row").astype(float).max()
    if covered * (light.max() - light.min()) < MIN_LUMINANCE_RANGE:
        return light.mask(light.notna(), light.mean())
    return light


def pupil_change_beyond_luminance(events: TrialEvents) -> pd.Series:
    """Pupil change corrected for gaze position, and at the mean luminance where that is known.

    The effect of luminance is one regression for each participant and task. The pupil responds
    more among dark images than among bright ones, so the logarithm is a second predictor.
    """
    series = pd.Index(events.dataset.trials.groupby(["participant", "task"]).ngroup())
    change = events.each("pupil")["corrected_change"].mean().reindex(events.rows).set_axis(series)
    light = effective_luminance(events).set_axis(series).where(change.notna())
    counts = light.groupby(level=0).transform("count")
    adjusted = change - _explained(light, change).where(counts >= MIN_TRIALS_FOR_LUMINANCE)
    log_light = np.log(light + STRAY_LUMINANCE)
    bend = (log_light - _explained(light, log_light)).round(9)
    adjusted -= _explained(bend, change).where(counts >= 2 * MIN_TRIALS_FOR_LUMINANCE).fillna(0)
    return (adjusted if light.nunique() > 1 else change).set_axis(events.rows)


def _explained(x: pd.Series, y: pd.Series) -> pd.Series:
    """What the `slope` adds to the mean of `y` in each row."""
    return slope(x, y).reindex(x.index) * (x - x.groupby(level=0).transform("mean"))


def scanpath_similarity(events: TrialEvents) -> pd.Series:
    return similarity_to_others(events.fixations["cell"], events.dataset.trials)


def on_target(events: TrialEvents) -> pd.Series:
    """Whether each of the `looks` is on the target; missing if the trial has none."""
    shown, looks = events.layout.shown_items, events.looks_on_images
    has_target = looks.index.isin(shown.loc[shown["is_target"].fillna(False), "row"])
    return looks["is_target"].fillna(False).where(has_target)


def dwell_share(events: TrialEvents, inside: pd.Series) -> pd.Series:
    duration_ms = events.looks["duration_ms"]
    dwell_ms = (duration_ms * inside.astype(float)).groupby(level=0).sum(min_count=1)
    return dwell_ms / duration_ms.groupby(level=0).sum()


def first_fixation_time(events: TrialEvents, inside: pd.Series) -> pd.Series:
    return events.looks.loc[inside.fillna(False), "start_ms"].groupby(level=0).min()
