"""Every feature of a trial."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.tables import Dataset
from analysis.features import measures, scanpaths
from analysis.features.settings import FeatureSettings
from analysis.features.trial_events import TrialEvents
from stimuli_tools.common.registry import Registry
from stimuli_tools.common.workers import Workers


class Feature(NamedTuple):
    """One measure of a trial."""

    unit: str
    description: str
    measure: Callable[[TrialEvents], pd.Series]
    """Returns values by the trial's row. A trial that it leaves out gets NaN."""
    gaze_only: bool = True
    """It rests on this trial's gaze alone. Others know of images or of other trials, and would
    leak across the splits of a prediction."""


def _of(table: str, column: str, statistic: str) -> Callable[[TrialEvents], pd.Series]:
    """The measure that takes a pandas statistic of one column in each trial."""

    def measure(events: TrialEvents) -> pd.Series:
        values = events.each(table)[column]
        return values.agg(statistic).where(values.count() > 0)

    return measure


# fmt: off
_OURS = {
    "fixation_count": Feature(
        "count", "Number of fixations", lambda events: events.count("fixations")),
    "fixation_rate_hz": Feature(
        "1/s", "Fixations per second",
        lambda events: events.count("fixations") / events.duration_s),
    "fixation_duration_mean_ms": Feature(
        "ms", "Mean fixation duration", _of("fixations", "whole_ms", "mean")),
    "fixation_duration_median_ms": Feature(
        "ms", "Median fixation duration", _of("fixations", "whole_ms", "median")),
    "fixation_duration_sd_ms": Feature(
        "ms", "SD of fixation duration", _of("fixations", "whole_ms", "std")),
    "fixation_duration_max_ms": Feature(
        "ms", "Longest fixation", _of("fixations", "whole_ms", "max")),
    "fixation_duration_early_ms": Feature(
        "ms", "Mean fixation duration in the first half",
        lambda events: measures.half_mean(events.fixations, "whole_ms", late=False)),
    "fixation_duration_late_ms": Feature(
        "ms", "Mean fixation duration in the second half",
        lambda events: measures.half_mean(events.fixations, "whole_ms", late=True)),

    "saccade_count": Feature(
        "count", "Number of saccades", lambda events: events.count("saccades")),
    "saccade_duration_mean_ms": Feature(
        "ms", "Mean saccade duration", _of("saccades", "whole_ms", "mean")),
    "saccade_amplitude_mean_deg": Feature(
        "deg", "Mean saccade amplitude", _of("saccades", "amplitude_deg", "mean")),
    "saccade_amplitude_mean_px": Feature(
        "px", "Mean saccade amplitude in pixels", _of("saccades", "amplitude_px", "mean")),
    "saccade_amplitude_sd_deg": Feature(
        "deg", "SD of saccade amplitude", _of("saccades", "amplitude_deg", "std")),
    "saccade_amplitude_max_deg": Feature(
        "deg", "Largest saccade amplitude", _of("saccades", "amplitude_deg", "max")),
    "saccade_peak_velocity_mean_deg_s": Feature(
        "deg/s", "Mean peak velocity of saccades", _of("saccades", "peak_velocity_deg_s", "mean")),
    "saccade_horizontal_share": Feature(
        "share", "Share of saccades that are more horizontal than vertical",
        measures.horizontal_share),

    "blink_count": Feature(
        "count", "Number of blinks", lambda events: events.count("blinks")),
    "blink_rate_hz": Feature(
        "1/s", "Blinks per second", lambda events: events.count("blinks") / events.duration_s),
    "blink_duration_mean_ms": Feature(
        "ms", "Mean blink duration", _of("blinks", "whole_ms", "mean")),

    "dispersion_deg": Feature(
        "deg", "RMS distance of fixations from their centre",
        lambda events: measures.dispersion(events, "deg")),
    "dispersion_px": Feature(
        "px", "RMS distance of fixations from their centre in pixels",
        lambda events: measures.dispersion(events, "px")),
    "spread_x_px": Feature(
        "px", "SD of horizontal fixation position", _of("fixations", "x_px", "std")),
    "spread_y_px": Feature(
        "px", "SD of vertical fixation position", _of("fixations", "y_px", "std")),
    "scanpath_length_deg": Feature(
        "deg", "Scanpath length", _of("fixations", "step_deg", "sum")),
    "scanpath_length_px": Feature(
        "px", "Scanpath length in pixels", _of("fixations", "step_px", "sum")),
    "step_mean_deg": Feature(
        "deg", "Mean distance between successive fixations", _of("fixations", "step_deg", "mean")),
    "step_mean_px": Feature(
        "px", "Mean distance between successive fixations in pixels",
        _of("fixations", "step_px", "mean")),
    "step_median_px": Feature(
        "px", "Median distance between successive fixations",
        _of("fixations", "step_px", "median")),
    "step_sd_px": Feature(
        "px", "SD of the distance between successive fixations",
        _of("fixations", "step_px", "std")),
    "step_late_minus_early_px": Feature(
        "px", "Mean distance between fixations, second half minus first",
        lambda events: measures.late_minus_early(events.fixations, "step_px")),
    "stationary_entropy_bits": Feature(
        "bits", "Entropy of fixations over grid cells",
        lambda events: scanpaths.stationary_entropy(events.fixations["cell"])),
    "transition_entropy_bits": Feature(
        "bits", "Entropy of the next grid cell given the present one",
        lambda events: scanpaths.transition_entropy(events.fixations["cell"])),

    "pupil_mean": Feature(
        "tracker units", "Mean pupil size of fixations",
        lambda events: measures.fixation_pupil(events).groupby(level=0).mean()),
    "pupil_sd": Feature(
        "tracker units", "SD of pupil size between fixations",
        lambda events: measures.fixation_pupil(events).groupby(level=0).std()),
    "pupil_change_mean_percent": Feature(
        "%", "Mean pupil change from baseline", _of("pupil", "change", "mean")),
    "pupil_change_peak_percent": Feature(
        "%", "Peak pupil change from baseline", _of("pupil", "change", "max")),
    "pupil_peak_time_ms": Feature(
        "ms", "Time to peak pupil size", measures.pupil_peak_time),
    "pupil_slope_percent_s": Feature(
        "%/s", "Linear trend of pupil change",
        lambda events: measures.slope(events.pupil["time_ms"] / 1000, events.pupil["change"])),

    "pupil_change_adjusted_percent": Feature(
        "%", "Mean pupil change adjusted for luminance",
        measures.pupil_change_beyond_luminance, gaze_only=False),
    "scanpath_similarity": Feature(
        "0 to 1", "Scanpath similarity to other viewers of the stimulus",
        measures.scanpath_similarity, gaze_only=False),
    "target_dwell_share": Feature(
        "share", "Share of fixation time on the target image",
        lambda events: measures.dwell_share(events, measures.on_target(events)), gaze_only=False),
    "target_first_fixation_ms": Feature(
        "ms", "Time to the first fixation on the target image",
        lambda events: measures.first_fixation_time(events, measures.on_target(events)),
        gaze_only=False),
    "private_dwell_share": Feature(
        "share", "Share of fixation time on private areas",
        lambda events: measures.dwell_share(events, measures.on_private(events)), gaze_only=False),
    "private_first_fixation_ms": Feature(
        "ms", "Time to the first fixation on a private area",
        lambda events: measures.first_fixation_time(events, measures.on_private(events)),
        gaze_only=False),
}
# fmt: on

FEATURES: Registry[Feature] = Registry("feature")
"""Each feature's `unit`, `description` and `gaze_only`, by its name."""
for _name, _feature in _OURS.items():
    FEATURES.register(_name, _feature)


def trial_features(
    dataset: Dataset, settings: FeatureSettings | None = None, *, use_samples: bool = True
) -> pd.DataFrame:
    """Measure the stimulus phase of every trial, on one eye.

    Parameters
    ----------
    dataset
        Any of its tables but ``trials`` may be empty.
    settings
        The defaults, if None.
    use_samples
        Whether to read the samples, which only the pupil's change from baseline needs.

    Returns
    -------
    pandas.DataFrame
        The trial key and one column for each of `FEATURES`, with the order and index of
        ``dataset.trials``. A measure that is undefined, or that the data do not give, is NaN.

    Examples
    --------
    >>> import analysis
    >>> features = analysis.features.trial_features(analysis.example_dataset())
    >>> features["fixation_count"].unique()
    array([8.])
    """
    events = TrialEvents(dataset, settings or FeatureSettings(), Workers() if use_samples else None)
    table = events.dataset.trials[TRIAL_KEY].join(measure_trials(events))
    return table.set_axis(dataset.trials.index)


def measure_trials(events: TrialEvents) -> pd.DataFrame:
    columns = {
        name: feature.measure(events).reindex(events.rows) for name, feature in FEATURES.items()
    }
    return pd.DataFrame(columns, dtype=float).replace([np.inf, -np.inf], np.nan)
