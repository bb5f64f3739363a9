"""What every section of an analysis starts from: the trials, measured and screened once."""

from dataclasses import dataclass, field, replace
from functools import cached_property

import pandas as pd

from analysis import registration
from analysis.dataset.schema import TABLES, TRIAL_KEY
from analysis.dataset.sharing import TYPED, origin_of, without_records
from analysis.dataset.tables import Dataset
from analysis.features.exclusion import Rule, is_main
from analysis.features.table import FEATURES
from analysis.features.trial_events import TrialEvents
from analysis.features.trials import renamed_columns
from analysis.plot.scenes import ScenePlotter
from analysis.sections import confounds
from analysis.sections.paradigm import PARADIGMS, Paradigm
from analysis.sections.stretch import common_stretch
from analysis.settings import AnalysisSettings
from analysis.tables import Measurements
from stimuli_tools.common.cache import Cache
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.settings import suggest
from stimuli_tools.common.workers import Workers

BACKGROUNDS = ("gender", "nationality", "continent", "age", "expert")


@dataclass
class Context:
    """A dataset with the choices of one analysis, as a section gets it.

    ``viewing`` holds the included main trials of the tasks that are tested, and ``all_trials``
    every trial, both as `trial_table` gives them. ``areas`` has a row a trial and area, and
    ``fixations`` what each fixation fell on. Each table is computed on first use.
    """

    dataset: Dataset
    """The data, in the order of the trial key."""
    settings: AnalysisSettings = field(default_factory=AnalysisSettings)
    """The ``[analysis]`` table."""
    label: str = "rating"
    """The column to test and predict. If it is the user's and had to be renamed, the new name."""
    seed: int = 0
    """Everything that is drawn at random derives from it."""
    full: bool = False
    """Whether the slow parts of a section are wanted too."""
    workers: Workers = field(default_factory=Workers)
    """Its ``map`` spreads independent pieces of work over the cores."""
    cache: Cache | None = None
    """Where slow work is kept for the next run."""
    window_ms: tuple[float, float] | None = None
    """The part of each stimulus phase that is measured; by default, all of it."""
    tasks: tuple[str, ...] = ()
    """The tasks to test. By default the paradigm's main task, or else all."""
    around: str | None = None
    """The message from which the window and all times count; by default, stimulus onset."""
    label_is_given: bool = False
    """Whether the user named the label. Any other than ``rating`` counts as named."""

    def __post_init__(self) -> None:
        self.dataset = without_records(self.dataset).in_order()
        of_trials, of_people = self.renamed
        is_filled = (
            self.label in self.dataset.trials and self.dataset.trials[self.label].notna().any()
        )
        if is_filled or self.label not in self.dataset.participants:
            self.label = of_trials.get(self.label, self.label)
        else:
            self.label = of_people.get(self.label, self.label)

    @cached_property
    def paradigm(self) -> Paradigm:
        """What this kind of study declares about its analysis."""
        registration.load_paradigms()
        names = sorted(PARADIGMS, key=lambda name: PARADIGMS.origins[name].startswith("analysis."))
        fitting = (PARADIGMS[name] for name in names if PARADIGMS[name].fits(self.dataset))
        return next(fitting, Paradigm)(self)

    @property
    def asks_label(self) -> bool:
        """Whether the label's effect is a question of the study's, and not only explored."""
        is_rating = self.label.partition("_v")[0] == "rating"
        return self.label_is_given or not is_rating or self.paradigm.asks_rating

    @property
    def label_examples(self) -> str:
        """Such as ", such as 'condition'", to end a sentence; empty if no column would do."""
        trials = self.dataset.trials[self.dataset.trials["task"].isin(self.tested_tasks)]
        theirs = set(self.dataset.trials) - {*TABLES["trials"], "item"}
        names = [name for name in trials if name in theirs or name in ("task", "rating")]
        most = min(confounds.MAX_GROUPS, len(trials) / 2)
        usable = [f"'{name}'" for name in names if 2 <= trials[name].nunique() <= most]
        return f", such as {' or '.join(usable[:4])}" if usable else ""

    @cached_property
    def confounds(self) -> pd.DataFrame:
        """Each trial's length, data loss, place, luminance and gaze position, by the trial key."""
        return confounds.measure_confounds(self)

    @cached_property
    def same_stretch(self) -> "Context":
        """The analysis cut to the time that all conditions share, if their lengths differ.

        Most features grow with a trial's length, so the default tests and classifiers use this.
        """
        stretch = common_stretch(self)
        if stretch is None:
            return self
        cut = replace(self, dataset=stretch.dataset, window_ms=stretch.window_ms)
        cut.viewing = cut.viewing.merge(stretch.trials)
        cut.same_stretch = cut
        return cut

    @property
    def has_blocks(self) -> bool:
        """Whether ``block`` is a group of participants. Otherwise it may be a list's own column."""
        return bool(self.dataset.participants["block"].count())

    @property
    def window_in_words(self) -> str:
        """Empty if the whole stimulus phase is measured."""
        zero = "stimulus onset" if self.around is None else f"the message '{self.around}'"
        if self.window_ms:
            return f"from {self.window_ms[0]:g} to {self.window_ms[1]:g} ms after {zero}"
        return "" if self.around is None else f"from {zero} to the end of the stimulus"

    @cached_property
    def tested_tasks(self) -> list[str]:
        """The tasks whose trials `viewing` holds."""
        names = sorted(self.dataset.trials["task"].dropna().unique())
        main = self.paradigm.main_task
        return list(self.tasks) or ([main] if main and main in names else names)

    @cached_property
    def other_tasks(self) -> list[str]:
        """The dataset's tasks that are not tested."""
        return sorted(set(self.dataset.trials["task"].dropna()) - set(self.tested_tasks))

    @property
    def unit_columns(self) -> list[str]:
        """The columns that name what trials share besides their participant."""
        attribute = self.paradigm.attribute_column
        return ["target_image", "stimulus", *([attribute] if attribute else [])]

    def check_label(self) -> None:
        """Refuse a label that is no column of the trials."""
        if self.label not in self.all_trials:
            remedy = suggest(self.label, self.all_trials.dropna(axis="columns", how="all"))
            raise InputError(f"--label: the trials have no column '{self.label}'. {remedy}")

    @cached_property
    def all_trials(self) -> pd.DataFrame:
        """Every trial, with its participant's columns, its features, quality and exclusion."""
        return self.measurements.trials

    @cached_property
    def exclusion_rules(self) -> list[Rule]:
        """Each reason to leave trials out, with the trials that it applies to."""
        return self.measurements.rules

    @cached_property
    def viewing(self) -> pd.DataFrame:
        """The included main trials of the `tested_tasks`."""
        return self.included(*self.tested_tasks)

    @cached_property
    def viewing_by_row(self) -> pd.DataFrame:
        """`viewing`, indexed by the trial's row in `all_trials`."""
        rows = self.dataset.trials[TRIAL_KEY].assign(row=self.gaze.rows).set_index(TRIAL_KEY)
        return self.viewing.join(rows, on=TRIAL_KEY).set_index("row")

    @cached_property
    def feature_names(self) -> list[str]:
        """The features that rest on one trial's gaze alone, and that vary in `viewing`."""
        return [name for name in self.measure_names if FEATURES[name].gaze_only]

    @cached_property
    def measure_names(self) -> list[str]:
        """All features that vary in `viewing`: to be tested, but not all fit to predict from.

        One in pixels is left out where its twin in degrees is there, as is the adjusted pupil where
        nothing was adjusted.
        """
        varying = [name for name in FEATURES if self.viewing[name].nunique() > 1]
        twins = {name.removesuffix("_deg") + "_px" for name in varying if name.endswith("_deg")}
        plain, adjusted = (f"pupil_change_{kind}_percent" for kind in ("mean", "adjusted"))
        if self.viewing[plain].equals(self.viewing[adjusted]):
            twins.add(adjusted)
        return [name for name in varying if name not in twins and name != self.label]

    @cached_property
    def backgrounds(self) -> pd.DataFrame:
        """Gender, nationality, continent, age and expertise, where asked, by participant.

        They come from the participants' own table, so never from a list's column of that name.
        Typed text may hold anything, so it becomes "answer 1" and so on, from the commonest.
        """
        people = self.dataset.participants.drop_duplicates("participant").set_index("participant")
        found = {str(name).casefold(): name for name in people}
        answers = {name: _tidied(people[found[name]]) for name in BACKGROUNDS if name in found}
        for name, own in answers.items():
            is_typed = origin_of(self.dataset.info, "participants", found[name]) == TYPED
            if is_typed and pd.api.types.is_string_dtype(own):
                ranks = enumerate(own.value_counts().index, start=1)
                answers[name] = own.map({text: f"answer {rank}" for rank, text in ranks})
        return pd.DataFrame(answers, index=people.index).dropna(axis="columns", how="all")

    @cached_property
    def fixations(self) -> pd.DataFrame:
        """The stimulus phase's fixations of every trial, of one eye, with what they fell on."""
        place = ["image", "is_target", "image_x", "image_y"]
        return self.gaze.located[[*TABLES["fixations"], *place]].reset_index(drop=True)

    @cached_property
    def areas(self) -> pd.DataFrame:
        """Dwell, count, entry time and the other measures, for each trial, step and area.

        An item that is alone on its screen is left out, since the trial's features describe it.
        """
        gaze = self.measurements.area_gaze()
        return gaze.measures()[~gaze.shown["is_lone"].to_numpy()].reset_index(drop=True)

    @cached_property
    def gaze(self) -> TrialEvents:
        """The events of one eye, by the trial's row in `all_trials`."""
        return self.measurements.events

    @cached_property
    def measurements(self) -> Measurements:
        """The one pass over the data from which `trial_table` and its kin come too."""
        window = self.window_ms, self.around
        return Measurements(self.dataset, self.settings, *window, self.workers, self.cache)

    @cached_property
    def renamed(self) -> tuple[dict[str, str], dict[str, str]]:
        """New names for the user's columns of the trials, and for those of the participants."""
        return renamed_columns(self.dataset)

    @cached_property
    def scenes(self) -> ScenePlotter:
        """Draws gaze on the stimuli."""
        return ScenePlotter(self.dataset, self.gaze.drawn_gaze)

    def included(self, *tasks: str) -> pd.DataFrame:
        """The included main trials of some tasks.

        Parameters
        ----------
        tasks
            Their names.

        Returns
        -------
        pandas.DataFrame
            Those rows of `all_trials`, numbered from 0.
        """
        trials = self.all_trials
        included = is_main(trials) & ~trials["excluded"] & trials["task"].isin(tasks)
        return trials[included].reset_index(drop=True)


def _tidied(answers: pd.Series) -> pd.Series:
    """One spelling for each typed answer."""
    if pd.api.types.is_bool_dtype(answers):
        return answers.map({True: "yes", False: "no"}).astype("str")
    if not pd.api.types.is_string_dtype(answers):
        return answers
    as_numbers = pd.to_numeric(answers, errors="coerce")
    if as_numbers.count() > answers.count() / 2:  # Ages, beside "prefer not to say".
        return as_numbers
    answers = answers.str.strip()
    return answers.groupby(answers.str.casefold()).transform("first")
