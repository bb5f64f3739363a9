"""The formulas of the features that take more than a line. Each gives one value a trial."""

import numpy as np
import pandas as pd

from analysis.features.areas import shown_images
from analysis.features.gaze import Gaze

MIN_TRIALS_FOR_LUMINANCE = 8


def dispersion(gaze: Gaze, unit: str) -> pd.Series:
    variances = gaze.each("fixations")[[f"x_{unit}", f"y_{unit}"]].var(ddof=0)
    placed = gaze.each("fixations")[f"x_{unit}"].count()
    return np.sqrt(variances.sum(axis=1, skipna=False)).where(placed > 1)


def half_mean(events: pd.DataFrame, column: str, *, late: bool) -> pd.Series:
    return events.loc[events["late"] == late, column].groupby(level=0).mean()


def late_minus_early(events: pd.DataFrame, column: str) -> pd.Series:
    return half_mean(events, column, late=True) - half_mean(events, column, late=False)


def horizontal_share(gaze: Gaze) -> pd.Series:
    moves = gaze.saccades[["dx_px", "dy_px"]].dropna().abs()
    return (moves["dx_px"] > moves["dy_px"]).groupby(level=0).mean()


def blink_duration(gaze: Gaze) -> pd.Series:
    """A trial has few blinks, so one that is cut by the phase's edge would swamp the mean."""
    return (
        gaze.blinks.loc[~gaze.blinks["clipped"].fillna(False), "duration_ms"]
        .groupby(level=0)
        .mean()
    )


def fixation_pupil(gaze: Gaze) -> pd.Series:
    """Pupil size of each fixation. Trackers write 0 where they have none."""
    return gaze.fixations["pupil"].where(gaze.fixations["pupil"] > 0)


def slope(x: pd.Series, y: pd.Series) -> pd.Series:
    """Least-squares slope of `y` on `x`, among the rows that share an index value."""
    x, y = x.where(y.notna()), y.where(x.notna())
    varies = x.groupby(level=0).max() > x.groupby(level=0).min()
    x, y = (values - values.groupby(level=0).transform("mean") for values in (x, y))
    return ((x * y).groupby(level=0).sum() / (x * x).groupby(level=0).sum()).where(varies)


def pupil_peak_time(gaze: Gaze) -> pd.Series:
    at_peak = gaze.pupil["change"] == gaze.each("pupil")["change"].transform("max")
    return gaze.pupil.loc[at_peak, "time_ms"].groupby(level=0).first()


def luminance(gaze: Gaze) -> pd.Series:
    """Mean luminance of a trial's images, by their size on the screen; or else its target's."""
    of_image = gaze.dataset.images.drop_duplicates("image").set_index("image")["luminance"]
    shown = shown_images(gaze.dataset).set_index("row")
    size = shown["width_px"] * shown["height_px"]
    light = (shown["image"].map(of_image).astype(float) * size).groupby(level=0).sum(skipna=False)
    of_target = gaze.dataset.trials["target_image"].map(of_image).astype(float)
    return (light / size.groupby(level=0).sum()).reindex(gaze.rows).fillna(of_target)


def pupil_change_beyond_luminance(gaze: Gaze) -> pd.Series:
    """Pupil change at the mean luminance, by one regression for each participant and task."""
    series = pd.Index(gaze.dataset.trials.groupby(["participant", "task"]).ngroup())
    change = gaze.each("pupil")["change"].mean().reindex(gaze.rows).set_axis(series)
    light = luminance(gaze).set_axis(series).where(change.notna())
    enough = light.groupby(level=0).count() >= MIN_TRIALS_FOR_LUMINANCE
    response = slope(light, change).where(enough).reindex(series)
    adjusted = change - response * (light - light.groupby(level=0).transform("mean"))
    return adjusted.set_axis(gaze.rows)


def on_target(gaze: Gaze) -> pd.Series:
    """Whether each fixation is on the target image; missing if the trial has none."""
    shown = shown_images(gaze.dataset)
    has_target = gaze.fixations.index.isin(shown.loc[shown["is_target"].fillna(False), "row"])
    return gaze.on_images["is_target"].fillna(False).where(has_target)


def on_private(gaze: Gaze) -> pd.Series:
    """Whether each fixation is on a private area; missing if the trial shows none."""
    shown, aois = shown_images(gaze.dataset), gaze.dataset.aois
    marked = shown["image"].isin(aois.loc[aois["is_private"].fillna(False), "image"])
    has_area = gaze.fixations.index.isin(shown.loc[marked, "row"])
    return gaze.located["aoi_is_private"].fillna(False).where(has_area)


def dwell_share(gaze: Gaze, inside: pd.Series) -> pd.Series:
    dwell_ms = (gaze.fixations["duration_ms"] * inside.astype(float)).groupby(level=0)
    return dwell_ms.sum(min_count=1) / gaze.each("fixations")["duration_ms"].sum()


def first_fixation_time(gaze: Gaze, inside: pd.Series) -> pd.Series:
    return gaze.fixations.loc[inside.fillna(False), "start_ms"].groupby(level=0).min()
