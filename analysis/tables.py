"""The two tables that most analyses start from: a row a trial, and a row a trial and area."""

from collections.abc import Sequence

import pandas as pd

from analysis.dataset.names import prefixed
from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.tables import Dataset
from analysis.features.dwell import area_measures
from analysis.features.exclusion import exclusion_rules, with_exclusions
from analysis.features.table import FEATURES
from analysis.features.trial_events import TrialEvents, checked_window
from analysis.features.trials import measured_trials
from analysis.settings import MeasuringSettings, SettingsOrFile, settings_for
from stimuli_tools.common.workers import Workers


def trial_table(
    data: Dataset,
    window_ms: Sequence[float] | None = None,
    *,
    settings: SettingsOrFile = None,
) -> pd.DataFrame:
    """A row a trial: its columns, its participant's, its features, and whether it is excluded.

    Parameters
    ----------
    data
        The dataset, or a selection of it.
    window_ms
        Start and end, from stimulus onset, of the part of the stimulus phase to measure; the end
        is not included. Fixations and blinks are cut at its edges, and a saccade counts where it
        starts. Quality and exclusion are always those of the whole phase.
    settings
        `AnalysisSettings`, or a study.toml. By default, those of the study that holds the dataset,
        so that the table agrees with the report.

    Returns
    -------
    pandas.DataFrame
        With the order and index of ``data.trials``. No trial is removed: practice trials have
        their ``kind``, and ``excluded`` and ``exclusion_reason`` mark what the report leaves out.
        A measure that is undefined is NaN. A column of yours that has one of gazelab's names gets
        the prefix ``var_``.

    Examples
    --------
    >>> import analysis
    >>> data = analysis.example_dataset()
    >>> table = analysis.trial_table(data, window_ms=(0, 500))
    >>> table[["participant", "trial", "fixation_count", "excluded"]].head(2)
      participant  trial  fixation_count  excluded
    0         p01      1             2.0     False
    1         p01      2             2.0     False
    """
    return _trials(data, window_ms, settings)[1].set_axis(data.trials.index)


def area_table(
    data: Dataset,
    window_ms: Sequence[float] | None = None,
    *,
    settings: SettingsOrFile = None,
) -> pd.DataFrame:
    """A row for each area of interest in each trial that has gaze.

    Parameters
    ----------
    data, window_ms, settings
        As for `trial_table`.

    Returns
    -------
    pandas.DataFrame
        The trial key; the area's ``image``, ``is_target``, ``aoi``, ``category`` and
        ``aoi_is_private``; ``fixation_count``, ``dwell_ms``, ``fixation_duration_mean_ms``,
        ``first_fixation_ms`` and ``revisits``; then the columns of `trial_table` but its features.
        An area that nobody looked at has a dwell and a count of 0, and NaN for the rest. All are
        NaN for a trial that ended before the window began. A fixation counts for every area that
        holds it. Where samples name their area, and areas or fixations have no position,
        ``dwell_ms`` is the time of those samples.

    Examples
    --------
    >>> import analysis
    >>> areas = analysis.area_table(analysis.example_dataset())
    >>> areas[["participant", "trial", "aoi", "category", "fixation_count"]].head(2)
      participant  trial   aoi category  fixation_count
    0         p01      1  disc    shape               2
    1         p01      1  sign     text               2
    """
    events, trials = _trials(data, window_ms, settings)
    areas = area_measures(events)
    trials = prefixed(trials.drop(columns=[*TRIAL_KEY, *FEATURES]), areas.columns)
    return areas.join(trials).reset_index(drop=True)


def _trials(
    data: Dataset, window_ms: Sequence[float] | None, given: SettingsOrFile
) -> tuple[TrialEvents, pd.DataFrame]:
    settings = settings_for(data, given, MeasuringSettings)
    events = TrialEvents(data, settings.features, Workers(), window_ms=checked_window(window_ms))
    trials = measured_trials(events)
    return events, with_exclusions(trials, exclusion_rules(trials, settings.exclusion))
