"""The tables that most analyses start from: a row a trial, an area, or a bin of time."""

import warnings
from collections.abc import Sequence

import pandas as pd

from analysis.dataset.names import prefixed
from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.tables import Dataset
from analysis.features import courses, first_saccade
from analysis.features.dwell import AreaGaze
from analysis.features.epochs import checked_window, zero_times_ms
from analysis.features.exclusion import exclusion_rules, with_exclusions
from analysis.features.samples import QUALITY_COLUMNS
from analysis.features.table import FEATURES
from analysis.features.trial_events import TrialEvents
from analysis.features.trials import measured_trials
from analysis.settings import MeasuringSettings, SettingsOrFile, settings_for
from stimuli_tools.common.errors import GazelabWarning
from stimuli_tools.common.workers import Workers

_OF_RECORDING = (
    *QUALITY_COLUMNS,
    *first_saccade.COLUMNS,
    *("source", "recording", "rate_hz", "tracker_onset_ms", "dropped_frames", "drift_deg", "eye"),
    *("data_loss", "has_gaze", "accuracy_deg", "exclusion_reason", "session_start", "complete"),
)
"""Not worth repeating in every bin of a time course."""


def trial_table(
    data: Dataset,
    window_ms: Sequence[float] | None = None,
    *,
    around: str | None = None,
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
    around
        Count the window, and every time that is measured, from each trial's first message that is,
        or else begins with, this text. The window may then reach into any phase; without one, the
        rest of the stimulus phase is measured. Trials without the message get NaN, with a warning.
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
    return _trials(data, window_ms, settings, around)[1].set_axis(data.trials.index)


def area_table(
    data: Dataset,
    window_ms: Sequence[float] | None = None,
    *,
    around: str | None = None,
    per: str = "aoi",
    chance: bool = False,
    settings: SettingsOrFile = None,
) -> pd.DataFrame:
    """A row for each area of interest in each trial that has gaze.

    Parameters
    ----------
    data, window_ms, around, settings
        As for `trial_table`.
    per
        "aoi", or "category" to measure all of a trial's areas of one category as one.
    chance
        Add ``size_share``, and for each measure ``chance_<measure>``: what the area gets when the
        participant's gaze from up to eight other stimuli of the task is laid on it. Excluded trials
        lend no gaze.

    Returns
    -------
    pandas.DataFrame
        The trial key; the area's ``image``, ``is_target``, ``aoi``, ``category`` and
        ``aoi_is_private``; ``fixation_count``, ``dwell_ms``, ``fixation_duration_mean_ms``,
        ``first_fixation_ms``, ``revisits``, ``dwell_share``, ``fixations_before``,
        ``first_pass_ms`` and ``transitions_in``; for words, the measures of reading, such as
        ``gaze_duration_ms``; then the columns of `trial_table` but its features.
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
    events, trials = _trials(data, window_ms, settings, around)
    return _with_trials(AreaGaze(events, trials["excluded"], per).measures(chance=chance), trials)


def transition_table(
    data: Dataset,
    window_ms: Sequence[float] | None = None,
    *,
    around: str | None = None,
    per: str = "aoi",
    chance: bool = False,
    settings: SettingsOrFile = None,
) -> pd.DataFrame:
    """How often gaze moved from one area to another: a row for each trial and move that was made.

    Parameters
    ----------
    data, window_ms, around, per, settings
        As for `area_table`.
    chance
        Add ``chance_count``, and the rows of the moves that only chance made.

    Returns
    -------
    pandas.DataFrame
        The trial key, ``from``, ``to`` and ``count``; then the trial's columns. A move is two
        successive fixations in different areas. A fixation outside all areas is "(elsewhere)", and
        of overlapping areas the smallest has it. Single areas come with ``from_image`` and
        ``to_image``, since two images may each have an area of one name.

    Examples
    --------
    >>> import analysis
    >>> moves = analysis.transition_table(analysis.example_dataset(), per="category")
    >>> sorted(set(moves["from"]))
    ['(elsewhere)', 'shape', 'text']
    """
    events, trials = _trials(data, window_ms, settings, around)
    return _with_trials(
        AreaGaze(events, trials["excluded"], per).transitions(chance=chance), trials
    )


def time_course(
    data: Dataset,
    measure: str,
    bin_ms: float = 50,
    *,
    around: str | None = None,
    window_ms: Sequence[float] | None = None,
    per: str = "aoi",
    settings: SettingsOrFile = None,
) -> pd.DataFrame:
    """Looks or pupil size over time: a row for each trial and bin, and for looks each area.

    Parameters
    ----------
    data, settings
        As for `trial_table`.
    measure
        "looks" or "pupil".
    bin_ms
        The width of the bins. One that the trial covers less than half of is left out.
    around
        Count time from each trial's first message that is, or else begins with, this text. Trials
        without one are left out, with a warning. By default, time counts from stimulus onset.
    window_ms
        Start and end of the epoch, from that zero. By default it is the stimulus phase, and for
        the pupil also the 500 ms before the zero.
    per
        For looks: "aoi" for each area, or "category" or "aoi_is_private" for all of a kind as one.

    Returns
    -------
    pandas.DataFrame
        The trial key, ``time_ms`` (the bin's middle), and the trial's and participant's
        conditions and answers, with ``excluded``. Looks add the area, and ``looks``: the share of
        the bin's time spent there, from the same source as ``dwell_ms`` in `area_table`. The pupil
        adds ``pupil``, its change in percent from the median of the 200 ms before the zero, and
        ``interpolated``, the share of those samples that were filled in. A trial that lacks the
        baseline or half of its bins is left out.

    Examples
    --------
    >>> import analysis
    >>> course = analysis.time_course(analysis.example_dataset(), "looks", bin_ms=500)
    >>> course[["participant", "trial", "time_ms", "aoi"]].head(3)
      participant  trial  time_ms   aoi
    0         p01      1    250.0  disc
    1         p01      1    250.0  sign
    2         p01      1    750.0  disc
    """
    window_ms = courses.checked_request(measure, bin_ms, window_ms, per)
    events, trials = _trials(data, None, settings)
    zeros_ms = zero_times_ms(events.dataset, around)
    if lacking := len(trials) - len(zeros_ms):
        text = f"{lacking} of {len(trials)} trials lack the message '{around}', and are left out."
        warnings.warn(text, GazelabWarning, stacklevel=2)
    bins = courses.Bins(bin_ms, zeros_ms, window_ms)
    course = (
        courses.looks(events, bins, per)
        if measure == "looks"
        else courses.pupil_sizes(events, bins)
    )
    about = trials.drop(columns=[*TRIAL_KEY, *FEATURES, *_OF_RECORDING], errors="ignore")
    about = prefixed(about.dropna(axis="columns", how="all"), course.columns)
    parts = trials[TRIAL_KEY].iloc[course.index], course, about.iloc[course.index]
    table = pd.concat([part.reset_index(drop=True) for part in parts], axis="columns")
    table.attrs = {"around": around, "simulated": data.info.simulated}
    return table


def _with_trials(table: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    trials = prefixed(trials.drop(columns=[*TRIAL_KEY, *FEATURES]), table.columns)
    return table.join(trials).reset_index(drop=True)


def _trials(
    data: Dataset,
    window_ms: Sequence[float] | None,
    given: SettingsOrFile,
    around: str | None = None,
) -> tuple[TrialEvents, pd.DataFrame]:
    settings = settings_for(data, given, MeasuringSettings)
    window_ms = checked_window(window_ms, around)
    events = TrialEvents(data, settings.features, Workers(), window_ms=window_ms, around=around)
    if lacking := events.zeros_ms.isna().sum():
        text = f"{lacking} of {len(events.rows)} trials lack the message '{around}'."
        warnings.warn(f"{text} They are not measured.", GazelabWarning, stacklevel=3)
    trials = measured_trials(events)
    rules = exclusion_rules(trials, events.dataset.calibrations, settings.exclusion)
    return events, with_exclusions(trials, rules)
