"""The tables that most analyses start from: a row a trial, a fixation, an area or a bin of time."""

import warnings
from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import pandas as pd

from analysis.dataset.schema import AOI_SEPARATOR, SCREEN_COLUMNS, TRIAL_KEY
from analysis.dataset.tables import Dataset
from analysis.features import courses, first_saccade
from analysis.features.areas import innermost_first
from analysis.features.dwell import AreaGaze
from analysis.features.epochs import checked_window, zero_times_ms
from analysis.features.exclusion import Rule, exclusion_rules, is_main, with_exclusions
from analysis.features.map_scores import Maps, trial_scores
from analysis.features.samples import QUALITY_COLUMNS
from analysis.features.text import LINE_COLUMNS
from analysis.features.trial_events import TrialEvents
from analysis.features.trials import described_trials, with_features
from analysis.settings import AnalysisSettings, MeasuringSettings, SettingsOrFile, settings_for
from stimuli_tools.common.cache import Cache
from stimuli_tools.common.errors import GazelabWarning, InputError, UnsupportedError
from stimuli_tools.common.names import prefixed
from stimuli_tools.common.workers import Workers

_OF_RECORDING = (
    *QUALITY_COLUMNS,
    *first_saccade.COLUMNS,
    *SCREEN_COLUMNS,
    *("source", "recording", "rate_hz", "tracker_onset_ms", "dropped_frames", "drift_deg", "eye"),
    *("data_loss", "has_gaze", "accuracy_deg", "exclusion_reason", "session_start", "complete"),
)
"""Not worth repeating in every bin of a time course."""
_OF_FIXATION = [
    *("start_ms", "duration_ms", "clipped", "x_px", "y_px", "x_deg", "y_deg", "pupil"),
    *("step_px", "step_deg", "image", "aoi", *LINE_COLUMNS),
]
"""Of `TrialEvents.located`, as far as it has them."""


@dataclass
class Measurements:
    """One pass over a dataset, from which every table comes, for a notebook and for the report."""

    data: Dataset
    settings: MeasuringSettings | AnalysisSettings
    window_ms: tuple[float, float] | None = None
    around: str | None = None
    workers: Workers = field(default_factory=Workers)
    cache: Cache | None = None

    @cached_property
    def events(self) -> TrialEvents:
        features = self.settings.features
        return TrialEvents(
            self.data, features, self.workers, self.cache, self.window_ms, self.around
        )

    @cached_property
    def rules(self) -> list[Rule]:
        return exclusion_rules(self._described, self.data.calibrations, self.settings.exclusion)

    @cached_property
    def trials(self) -> pd.DataFrame:
        """As `trial_table`, indexed by the trial's row."""
        return with_features(self._judged, self.events)

    def area_gaze(self, per: str = "aoi") -> AreaGaze:
        return AreaGaze(self.events, self._judged["excluded"], per)

    def areas(self, per: str = "aoi", *, chance: bool = False) -> pd.DataFrame:
        return self._with_trials(self.area_gaze(per).measures(chance=chance))

    def transitions(self, per: str = "aoi", *, chance: bool = False) -> pd.DataFrame:
        return self._with_trials(self.area_gaze(per).transitions(chance=chance))

    def fixations(self) -> pd.DataFrame:
        events, layout = self.events, self.events.layout
        located = events.located
        hits = innermost_first(events.hits, layout).join(layout.areas["aoi"], on="area")
        names = hits.set_index("fixation")["aoi"]
        is_shared = names.index.duplicated(keep=False)
        joined = names[is_shared].groupby(level=0).agg(AOI_SEPARATOR.join)
        all_names = pd.concat([names[~is_shared], joined]).astype("str")
        of_area = layout.areas[["category", "inside"]].reindex(located["area"])
        table = located[TRIAL_KEY].assign(
            fixation=0,
            phase=layout.scenes["phase"].array[located["scene"]],
            **{name: located[name].array for name in _OF_FIXATION if name in located},
            **{name: values.array for name, values in of_area.items()},
            aois=all_names.reindex(range(len(located))).array,
        )
        if layout.has_several_phases:
            table = _one_row_each(table, events.fixations)
        table["fixation"] = table.groupby(level=0).cumcount() + 1
        return self._with_trials(table)

    def time_course(
        self, measure: str, bins: courses.Bins, per: str = "aoi", baseline: str | None = None
    ) -> pd.DataFrame:
        """The `bins` have their own zero and window."""
        events = self.events
        if events.limits_ms:
            events = replace(events, window_ms=None, around=None)
        if measure == "looks":
            course = courses.looks(events, bins, per)
        else:
            course = courses.pupil_sizes(events, bins, baseline)
        if events.layout.has_several_phases:
            course.insert(1, "phase", courses.phases_of(course, events, bins))
        about = self._judged.drop(columns=[*TRIAL_KEY, *_OF_RECORDING], errors="ignore")
        about = prefixed(about.dropna(axis="columns", how="all"), course.columns)
        rows, course = course.index, course.reset_index(drop=True)
        keys, about = (courses.repeated(own, rows) for own in (self._judged[TRIAL_KEY], about))
        return pd.concat([keys, course, about], axis="columns")

    def map_scores(
        self, maps: Maps | None, sigma_deg: float, sigma_px: float | None
    ) -> pd.DataFrame:
        included = is_main(self.trials) & ~self.trials["excluded"]
        scores = trial_scores(self.events, included, maps, sigma_deg, sigma_px)
        return self._with_trials(self.trials[TRIAL_KEY].join(scores))

    @cached_property
    def _described(self) -> pd.DataFrame:
        return described_trials(self.events)

    @cached_property
    def _judged(self) -> pd.DataFrame:
        """`trials` without the features, which take long and which no other table repeats."""
        return with_exclusions(self._described, self.rules)

    def _with_trials(self, table: pd.DataFrame) -> pd.DataFrame:
        trials = prefixed(self._judged.drop(columns=TRIAL_KEY), table.columns)
        return table.join(trials).reset_index(drop=True)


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
        Start and end, from stimulus onset, of the part of the measured steps to take; the end
        is not included. Fixations and blinks are cut at its edges, and a saccade counts where it
        starts. Quality and exclusion are always those of the whole steps.
    around
        Count the window, and every time that is measured, from the onset of the step with this
        name, or from each trial's first message that is, or else begins with, this text. The window
        may then reach into any phase; without one, the rest of the measured steps is taken. Trials
        without the step or message get NaN, with a warning.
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
    return _measure(data, window_ms, around, settings).trials.set_axis(data.trials.index)


def fixation_table(
    data: Dataset,
    window_ms: Sequence[float] | None = None,
    *,
    around: str | None = None,
    settings: SettingsOrFile = None,
) -> pd.DataFrame:
    """A row for each fixation in the measured steps, of the eye that `trial_table` measures.

    Parameters
    ----------
    data, window_ms, around, settings
        As for `trial_table`.

    Returns
    -------
    pandas.DataFrame
        The trial key; ``fixation``, which counts from 1 in the trial; ``phase``; ``start_ms``,
        ``duration_ms`` and ``clipped``; the position in pixels and degrees, and ``pupil``; its
        distance from the fixation before as ``step_px`` and ``step_deg``; the
        ``image`` under it; the smallest area that holds it as ``aoi``, with its ``category`` and
        the item that it lies ``inside``; all areas that hold it as ``aois``, joined by ``|``; then
        the columns of `trial_table` but its features. A fixation that lasts into the next measured
        step has the phase and the areas of the step in which it spent longest.
        Data with words add ``line``, from 1; ``line_y_px``, that line's middle, where it took the
        place of ``y_px`` in finding the word; ``is_stray``, for a fixation that counts for no word
        as it read nothing; and ``line_doubtful``, if the trial's lines should be checked by eye.

    Examples
    --------
    >>> import analysis
    >>> fixations = analysis.fixation_table(analysis.example_dataset())
    >>> fixations[["participant", "trial", "fixation", "phase", "start_ms"]].head(1)
      participant  trial  fixation     phase  start_ms
    0         p01      1         1  stimulus       0.0
    """
    return _measure(data, window_ms, around, settings).fixations()


def area_table(
    data: Dataset,
    window_ms: Sequence[float] | None = None,
    *,
    around: str | None = None,
    per: str = "aoi",
    chance: bool = False,
    settings: SettingsOrFile = None,
) -> pd.DataFrame:
    """A row for each area of interest in each measured step of each trial that has gaze.

    Every named item of a screen is an area, and so is each area or word within it, and each region
    of words. Items of one name are one area.

    Parameters
    ----------
    data, window_ms, around, settings
        As for `trial_table`.
    per
        "aoi"; "items", for the items without the areas inside them; or "category", or a column of
        your table of areas, to measure all of a step's areas with one value of it as one.
    chance
        Add ``size_share``, and for each measure ``chance_<measure>``: what the area gets when the
        participant's gaze from up to eight other stimuli of the task is laid on it. The gaze of
        excluded trials is not used.

    Returns
    -------
    pandas.DataFrame
        The trial key and ``phase``, the step's name; the area's ``image``, ``is_target``, ``aoi``,
        ``category`` and ``aoi_is_private``; whether it ``is_item``, or else the item that it lies
        ``inside``; its box on the screen, and any ``place`` of items and ``region`` of words;
        ``fixation_count``, ``dwell_ms``, ``fixation_duration_mean_ms``, ``first_fixation_ms``,
        ``revisits``, ``dwell_share``, ``fixations_before``, ``first_pass_ms`` and
        ``transitions_in``; for words and regions, the measures of reading, such as
        ``gaze_duration_ms``; the further columns of your table of areas, with the prefix ``aoi_``
        if the name is taken; then the columns of `trial_table` but its features.
        Shares and ``fixations_before`` count within the step, and times from the trial's zero.
        An area that nobody looked at has a dwell and a count of 0, and NaN for the rest. All are
        NaN for a step that lies outside the window. A fixation counts for every area that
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
    return _measure(data, window_ms, around, settings).areas(per, chance=chance)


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
        ``to_image``, since two images may each have an area of one name. An item that is alone on
        its screen takes no part. Where several steps are measured, moves are counted within each,
        and ``phase`` names it.

    Examples
    --------
    >>> import analysis
    >>> moves = analysis.transition_table(analysis.example_dataset(), per="category")
    >>> sorted(set(moves["from"]))
    ['(elsewhere)', 'shape', 'text']
    """
    return _measure(data, window_ms, around, settings).transitions(per, chance=chance)


def time_course(
    data: Dataset,
    measure: str,
    bin_ms: float = 50,
    *,
    around: str | None = None,
    window_ms: Sequence[float] | None = None,
    per: str = "aoi",
    baseline: str | None = None,
    baseline_ms: Sequence[float] | None = None,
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
        Count time from this step or message, as for `trial_table`. Trials without it are left out,
        with a warning. By default, time counts from stimulus onset.
    window_ms
        Start and end of the epoch, from that zero. By default it runs from the first measured step
        to the end of the last, and for the pupil begins 500 ms before the zero.
    per
        For looks: "aoi" for each area, or "category" or "aoi_is_private" for all of a kind as one.
    baseline
        For the pupil. "subtract" gives the change in the tracker's unit, and "percent" that change
        in percent of the participant's median baseline. "divide" gives it in percent of the trial's
        own baseline, and "none" gives the size itself. The default is "subtract" if the unit is mm,
        and otherwise "percent".
    baseline_ms
        Start and end of the baseline, from the zero. By default it is that of the settings: the
        200 ms before the zero or, if nothing was recorded then, the first 200 ms.

    Returns
    -------
    pandas.DataFrame
        The trial key, ``time_ms`` (the bin's middle), and the trial's and participant's
        conditions and answers, with ``excluded``. Data loss is judged within `window_ms`.
        Looks add the area; ``looks``, the share of the bin's tracked time spent there, which is NaN
        if none was tracked; the counts ``samples_on`` and ``samples_tracked``; and ``elog``, their
        empirical logit. They have the same source as ``dwell_ms`` in `area_table`.
        The pupil adds ``pupil``, whose unit is in ``attrs["unit"]``; ``pupil_baseline``; and
        ``interpolated``, the share of the samples that were filled in. A trial that lacks the
        baseline or half of its bins is left out.
        Where several steps are measured, ``phase`` is the
        last that had begun, and an area has bins only in the steps that show it.
        With over 2 million rows, texts are categorical, and counts and measures have 32 bits.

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
    own = settings_for(data, settings, MeasuringSettings)
    if baseline_ms is not None:
        window = {"pupil_baseline_window_ms": courses.checked_span(baseline_ms)}
        own = own.model_copy(update={"features": own.features.model_copy(update=window)})
    zeros_ms = zero_times_ms(data, around)
    if len(zeros_ms) < len(data.trials):
        text = _missing_onset_note(len(data.trials) - len(zeros_ms), data, around)
        warnings.warn(f"{text} They are left out.", GazelabWarning, stacklevel=2)
    bins = courses.Bins(bin_ms, zeros_ms, window_ms)
    try:
        table = Measurements(data, own, window_ms, around).time_course(measure, bins, per, baseline)
    except MemoryError:
        raise UnsupportedError(
            f"The time course does not fit into this computer's free memory. {courses.FEWER_ROWS}"
        ) from None
    table.attrs = {"around": around, "simulated": data.info.simulated}
    if measure == "pupil":
        table.attrs |= {"unit": courses.pupil_unit(data, baseline), "baseline": baseline}
    return table


def map_scores(
    data: Dataset,
    maps: Maps | None = None,
    sigma_deg: float = 1,
    *,
    sigma_px: float | None = None,
    window_ms: Sequence[float] | None = None,
    around: str | None = None,
    settings: SettingsOrFile = None,
) -> pd.DataFrame:
    """How well the other viewers, or a model, foretell where each trial's fixations fell.

    Parameters
    ----------
    data, window_ms, around, settings
        As for `trial_table`.
    maps
        A model's maps: a folder of grey pictures or .npy files that are named after the images; a
        dictionary of such files or of arrays; or a function from an image's file to an array. A map
        may have any size, and is not blurred. By default, each trial is scored against the
        fixations of all other participants' included main trials on its image.
    sigma_deg, sigma_px
        The standard deviation of the Gaussian that blurs the other viewers' fixations. Give it in
        pixels of the screen if the screen's size is unknown.

    Returns
    -------
    pandas.DataFrame
        A row a trial: its key, ``nss``, ``auc``, ``sauc``, ``n_scored`` (its fixations on an
        image), and the columns of `trial_table` but its features. NSS is the map's mean at the
        fixations, in its standard deviations. AUC sets them against all pixels, and shuffled AUC
        against the fixations on the other images, which takes out the pull of the centre.

    Examples
    --------
    >>> import analysis
    >>> scores = analysis.map_scores(analysis.example_dataset())
    >>> bool(scores["auc"].mean() > 0.5)
    True
    """
    if not 0 < (sigma_deg if sigma_px is None else sigma_px) < 10_000:
        raise InputError("The blur's sigma must be above 0, such as 1 degree or 35 pixels.")
    return _measure(data, window_ms, around, settings).map_scores(maps, sigma_deg, sigma_px)


def _measure(
    data: Dataset, window_ms: Sequence[float] | None, around: str | None, given: SettingsOrFile
) -> Measurements:
    settings = settings_for(data, given, MeasuringSettings)
    measurements = Measurements(data, settings, checked_window(window_ms, around), around)
    lacking = measurements.events.zeros_ms.isna().sum()
    if lacking:
        text = _missing_onset_note(lacking, data, around)
        warnings.warn(f"{text} They are not measured.", GazelabWarning, stacklevel=3)
    return measurements


def _missing_onset_note(count: int, data: Dataset, around: str | None) -> str:
    kind = "step" if (data.phases["step"] == around).any() else "message"
    return f"{count} of {len(data.trials)} trials lack the {kind} '{around}'."


def _one_row_each(pieces: pd.DataFrame, whole: pd.DataFrame) -> pd.DataFrame:
    """Of each fixation that edges of phases cut, the longest piece, with the times of the whole."""
    starts = [pd.MultiIndex.from_arrays([t.index, t["start_ms"]]) for t in (pieces, whole)]
    numbers = starts[0].isin(starts[1]).cumsum() - 1
    longest = pd.Series(pieces["duration_ms"].fillna(0).to_numpy()).groupby(numbers).idxmax()
    times = whole[["start_ms", "duration_ms", "clipped"]]
    return pieces.iloc[longest].assign(**{name: values.array for name, values in times.items()})
