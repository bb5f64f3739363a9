"""gazelab's own features. `FEATURES` is taken from here, where these are in it."""

from collections.abc import Callable

import numpy as np
import pandas as pd

from analysis import registration
from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.tables import Dataset
from analysis.features import measures, pursuit, scanpaths
from analysis.features.registry import FEATURES as FEATURES
from analysis.features.registry import register_feature as register_feature
from analysis.features.settings import FeatureSettings
from analysis.features.trial_events import TrialEvents
from stimuli_tools.common.workers import Workers


def _of(table: str, column: str, statistic: str) -> Callable[[TrialEvents], pd.Series]:
    """The measure that takes a pandas statistic of one column in each trial."""

    def measure(events: TrialEvents) -> pd.Series:
        values = events.each(table)[column]
        return values.agg(statistic).where(values.count() > 0)

    return measure


def _add(
    name: str,
    unit: str,
    description: str,
    measure: Callable[[TrialEvents], pd.Series],
    gaze_only: bool = True,
) -> None:
    register_feature(
        name, measure, unit=unit, description=description, gaze_only=gaze_only, all_at_once=True
    )


# fmt: off
_add("fixation_count",
     "count", "Number of fixations", lambda events: events.count("fixations"))
_add("fixation_rate_hz",
     "1/s", "Fixations per second",
     lambda events: events.count("fixations") / events.duration_s)
_add("fixation_duration_mean_ms",
     "ms", "Mean fixation duration", measures.mean_fixation_duration)
_add("fixation_duration_median_ms",
     "ms", "Median fixation duration", _of("fixations", "whole_ms", "median"))
_add("fixation_duration_sd_ms",
     "ms", "SD of fixation duration", _of("fixations", "whole_ms", "std"))
_add("fixation_duration_max_ms",
     "ms", "Longest fixation", _of("fixations", "whole_ms", "max"))
_add("fixation_duration_early_ms",
     "ms", "Mean fixation duration in the first half",
     lambda events: measures.half_mean(events.fixations, "whole_ms", late=False))
_add("fixation_duration_late_ms",
     "ms", "Mean fixation duration in the second half",
     lambda events: measures.half_mean(events.fixations, "whole_ms", late=True))

_add("saccade_count",
     "count", "Number of saccades", lambda events: events.count("saccades"))
_add("saccade_duration_mean_ms",
     "ms", "Mean saccade duration", _of("saccades", "whole_ms", "mean"))
_add("saccade_amplitude_mean_deg",
     "deg", "Mean saccade amplitude", _of("saccades", "amplitude_deg", "mean"))
_add("saccade_amplitude_mean_px",
     "px", "Mean saccade amplitude in pixels", _of("saccades", "amplitude_px", "mean"))
_add("saccade_amplitude_sd_deg",
     "deg", "SD of saccade amplitude", _of("saccades", "amplitude_deg", "std"))
_add("saccade_amplitude_max_deg",
     "deg", "Largest saccade amplitude", _of("saccades", "amplitude_deg", "max"))
_add("saccade_peak_velocity_mean_deg_s",
     "deg/s", "Mean peak velocity of saccades", _of("saccades", "peak_velocity_deg_s", "mean"))
_add("saccade_horizontal_share",
     "share", "Share of saccades that are more horizontal than vertical",
     measures.horizontal_share)

_add("blink_count",
     "count", "Number of blinks", lambda events: events.count("blinks"))
_add("blink_rate_hz",
     "1/s", "Blinks per second", lambda events: events.count("blinks") / events.duration_s)
_add("blink_duration_mean_ms",
     "ms", "Mean blink duration", _of("blinks", "whole_ms", "mean"))

_add("dispersion_deg",
     "deg", "RMS distance of fixations from their centre",
     lambda events: measures.dispersion(events, "deg"))
_add("dispersion_px",
     "px", "RMS distance of fixations from their centre in pixels",
     lambda events: measures.dispersion(events, "px"))
_add("spread_x_px",
     "px", "SD of horizontal fixation position", _of("fixations", "x_px", "std"))
_add("spread_y_px",
     "px", "SD of vertical fixation position", _of("fixations", "y_px", "std"))
_add("scanpath_length_deg",
     "deg", "Scanpath length", _of("fixations", "step_deg", "sum"))
_add("scanpath_length_px",
     "px", "Scanpath length in pixels", _of("fixations", "step_px", "sum"))
_add("step_mean_deg",
     "deg", "Mean distance between successive fixations", _of("fixations", "step_deg", "mean"))
_add("step_mean_px",
     "px", "Mean distance between successive fixations in pixels",
     _of("fixations", "step_px", "mean"))
_add("step_median_px",
     "px", "Median distance between successive fixations",
     _of("fixations", "step_px", "median"))
_add("step_sd_px",
     "px", "SD of the distance between successive fixations",
     _of("fixations", "step_px", "std"))
_add("step_late_minus_early_px",
     "px", "Mean distance between fixations, second half minus first",
     lambda events: measures.late_minus_early(events.fixations, "step_px"))
_add("stationary_entropy_bits",
     "bits", "Entropy of fixations over grid cells",
     lambda events: scanpaths.stationary_entropy(events.fixations["cell"]))
_add("transition_entropy_bits",
     "bits", "Entropy of the next grid cell given the present one",
     lambda events: scanpaths.transition_entropy(events.fixations["cell"]))

_add("pupil_mean",
     "tracker units", "Mean pupil size of fixations",
     lambda events: measures.fixation_pupil(events).groupby(level=0).mean())
_add("pupil_sd",
     "tracker units", "SD of pupil size between fixations",
     lambda events: measures.fixation_pupil(events).groupby(level=0).std())
_add("pupil_change_mean_percent",
     "%", "Mean pupil change from baseline", _of("pupil", "change", "mean"))
_add("pupil_change_peak_percent",
     "%", "Peak pupil change from baseline", _of("pupil", "change", "max"))
_add("pupil_peak_time_ms",
     "ms", "Time to peak pupil size", measures.pupil_peak_time)
_add("pupil_slope_percent_s",
     "%/s", "Linear trend of pupil change",
     lambda events: measures.slope(events.pupil["time_ms"] / 1000, events.pupil["change"]))

_add("pupil_change_adjusted_percent",
     "%", "Mean pupil change adjusted for luminance and gaze position",
     measures.pupil_change_beyond_luminance, gaze_only=False)
_add("scanpath_similarity",
     "0 to 1", "Scanpath similarity to other viewers of the stimulus",
     measures.scanpath_similarity, gaze_only=False)
_add("target_dwell_share",
     "share", "Share of fixation time on the target image",
     lambda events: measures.dwell_share(events, measures.on_target(events)), gaze_only=False)
_add("target_first_fixation_ms",
     "ms", "Time to the first fixation on the target image",
     lambda events: measures.first_fixation_time(events, measures.on_target(events)),
     gaze_only=False)
_add("pursuit_gain",
     "ratio", "Pursuit gain", pursuit.pursuit_gain, gaze_only=False)
_add("catch_up_saccades",
     "count", "Number of catch-up saccades", pursuit.catch_up_saccades, gaze_only=False)
_add("pursuit_share",
     "share", "Share of the looking time in smooth pursuit", pursuit.pursuit_share,
     gaze_only=False)
# fmt: on

registration.load_features()


def trial_features(
    dataset: Dataset, settings: FeatureSettings | None = None, *, use_samples: bool = True
) -> pd.DataFrame:
    """Compute the features of every trial, on one eye.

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
