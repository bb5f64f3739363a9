"""`analyze`: from a user's options to a `Context`, and from there to the report."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd

from analysis.dataset.store import load_dataset
from analysis.dataset.tables import Dataset
from analysis.features.epochs import checked_window
from analysis.sections.builtin import wants_prediction
from analysis.sections.context import Context
from analysis.sections.runner import Outcome, run_sections
from analysis.sections.section import Section
from analysis.settings import AnalysisSettings, SettingsOrFile, settings_for
from stimuli_tools.common.cache import Cache
from stimuli_tools.common.errors import GazelabError, InputError, options_as_keywords
from stimuli_tools.common.settings import suggest, validate
from stimuli_tools.common.workers import Workers

_MODULES_OF_MODELS = ("analysis.sections.builtin", "analysis.models.transformer")
MIN_TRIALS_FOR_WORKERS = 600
"""With fewer, workers take longer to load the libraries than they save."""


class SectionsFailedError(GazelabError):
    """The report is written, but some of its sections stopped with an error."""

    def __init__(self, outcome: Outcome) -> None:
        causes = "; ".join(f"{name}: {error!r}" for name, error in outcome.failed.items())
        super().__init__(f"{outcome.report} is written, but some sections failed. {causes}")
        self.outcome = outcome


@options_as_keywords()
def analyze(
    data: Dataset | str | os.PathLike[str],
    out: str | os.PathLike[str],
    *,
    only: str | Sequence[str] = (),
    task: str | Sequence[str] = (),
    label: str | None = None,
    formula: str | Sequence[str] = (),
    where: Mapping[str, Any] | None = None,
    family: str | None = None,
    window_ms: Sequence[float] | None = None,
    around: str | None = None,
    seed: int = 0,
    full: bool = False,
    settings: SettingsOrFile = None,
    jobs: int = 1,
    scheduler: str | None = None,
    cache: str | os.PathLike[str] | None = None,
    progress: Callable[[str], None] | bool | None = None,
    further: Sequence[Section] = (),
) -> Outcome:
    """Analyse a dataset, and write its tables, figures and report.html. No extension is run.

    Parameters
    ----------
    data
        A dataset, a selection of one, or its folder.
    out
        The folder for the results. Earlier results are replaced, and files of yours stay.
    only
        The sections to run; by default, all that bear on the study. Earlier results of the others
        are kept if nothing that they depend on has changed, and otherwise removed, with a warning.
    task
        The tasks whose trials are analysed, together. By default all are, unless the study's
        `Paradigm` has a main task. The report names what it leaves out.
    label
        The column whose effect on gaze the study asks about. Without one, a column ``rating`` is
        explored; the study's `Paradigm` may ask about it.
    formula
        Mixed models to fit as well, in lme4's syntax.
    where, family
        The rows and the family of those models, as for `analysis.stats.mixed_model`.
    window_ms, around
        The part of each trial to measure, as for `trial_table`.
    seed
        One seed gives the same result.
    full
        Fit the models on every input and under every split, which takes far longer. This
        also asks for the classifiers and profiles in any study. By default
        they get the gaze features, and the stimulus alone as their control.
    settings
        `AnalysisSettings`, or a study.toml. By default, those of the study that holds the dataset.
    jobs, scheduler
        The number of processes, with -1 for as many as help; or the address of a Dask scheduler.
    cache
        A folder that keeps slow work for the next run.
    progress
        True prints the title of each step as it begins, with progress bars. A function is given
        those titles instead.
    further
        Sections for this run alone, after the registered ones.

    Returns
    -------
    Outcome
        Its ``report`` is the page's path, ``summary`` the findings, ``left_out`` what no section
        analysed, and ``skipped`` the reason for each section that the data cannot support.

    Raises
    ------
    GazelabError
        For bad input, before anything is written. If a section fails, the others still run and
        the report is written first; the error then has the ``outcome``.

    Examples
    --------
    >>> import analysis
    >>> outcome = analysis.analyze(analysis.example_dataset(), "results", only="quality")
    >>> outcome.report.name
    'report.html'
    >>> outcome.summary[0]
    'The analysis keeps 96 of 96 main trials, from 8 of 8 participants.'
    """
    dataset = data if isinstance(data, Dataset) else load_dataset(data)
    if (where or family) and not formula:
        raise InputError("--where and --family describe the model of a --formula. Give one.")
    models = [{"formula": f, "where": where or {}, "family": family} for f in _listed(formula)]
    settings = _with_choices(settings_for(dataset, settings, AnalysisSettings), models, around)
    announce = print if progress is True else progress or None
    tasks = _known_tasks(dataset, _listed(task))
    if jobs == -1 and not full and len(dataset.trials) < MIN_TRIALS_FOR_WORKERS:
        jobs = 1
    context = Context(
        dataset.select(dataset.trials[dataset.trials["task"].isin(tasks)]) if tasks else dataset,
        settings,
        label or commonest_rating(dataset.trials),
        seed,
        full,
        Workers(jobs, scheduler, show_progress=bool(progress), show_warnings=False),
        None if cache is None else Cache(Path(cache)),
        checked_window(window_ms, around),
        tasks,
        around,
        label_is_given=label is not None,
    )
    asked = ",".join(_listed(only))
    if "prediction" in asked or (not asked and wants_prediction(context)):
        # Before anything is measured, since other workers would take the place of these.
        context.workers = replace(context.workers, preload=_MODULES_OF_MODELS)
    left_out = _left_out(dataset, context)
    outcome = run_sections(context, Path(out), _listed(only), further, announce, left_out)
    if outcome.failed:
        raise SectionsFailedError(outcome) from next(iter(outcome.failed.values()))
    return outcome


def _listed(texts: str | Sequence[str] | None) -> tuple[str, ...]:
    return (texts,) if isinstance(texts, str) else tuple(texts or ())


def _with_choices(
    settings: AnalysisSettings, models: list[dict[str, Any]], around: str | None
) -> AnalysisSettings:
    statistics = dict(settings.statistics) | {"models": (*settings.statistics.models, *models)}
    if around is not None:
        statistics["time_course_around"] = around
    return validate(AnalysisSettings, dict(settings) | {"statistics": statistics}, "--formula")


def _known_tasks(dataset: Dataset, asked: tuple[str, ...]) -> tuple[str, ...]:
    names = sorted(dataset.trials["task"].dropna().unique())
    spelling = {name.casefold(): name for name in names}
    tasks = {
        text if text in names else spelling.get(text.strip().casefold(), text) for text in asked
    }
    for name in sorted(tasks.difference(names)):
        raise InputError(f"--task: the dataset has no task '{name}'. {suggest(name, names)}")
    return tuple(sorted(tasks))


def commonest_rating(trials: pd.DataFrame) -> str:
    """Of ``rating`` and, after a change of scale, ``rating_v2`` and so on: that of most people."""
    ratings = trials.filter(regex=r"^rating(_v\d+)?$")
    return str(ratings.notna().groupby(trials["participant"]).any().sum().idxmax())


def _left_out(whole: Dataset, context: Context) -> list[str]:
    """Sentences that say which trials, and which part of them, the findings rest on."""
    counts, tested = whole.trials["task"].value_counts().sort_index(), context.tested_tasks
    sentences = []
    if not (context.asks_label or context.settings.statistics.models):
        sentences.append(
            "This study asks no question yet, so the report describes its data. To ask one, name a "
            f"column with --label{context.label_examples}, or give a model with --formula."
        )
    if len(tested) > 1:
        sentences.append(
            f"The tasks {', '.join(tested)} are analysed together. Choose one with --task."
        )
    for name, count in counts.drop(tested).items():
        where = "this analysis" if context.tasks else "the tests and predictions"
        sentences.append(
            f"The task {name} ({count:,} trials) is left out of {where}. "
            f"Analyse it with --task {name}."
        )
    sentences += context.paradigm.remarks()
    if whole.is_selection:
        sentences.append("The data are a selection of the dataset's trials.")
    if context.window_in_words:
        sentences.append(f"Features and areas are measured {context.window_in_words}.")
    if lacking := context.gaze.zeros_ms.isna().sum():
        sentences.append(f"{lacking:,} trials lack that message, and have no measures.")
    return sentences
