"""The analysis of a study, with its own settings, extensions and cache."""

import os
from pathlib import Path
from typing import Any

import analysis
from analysis.events.settings import EventSettings
from analysis.sections.runner import Outcome
from stimuli_tools.common.errors import warn
from stimuli_tools.common.workers import Workers
from study.exporting import refresh
from study.extensions import is_study_itself, load_extensions
from study.folder import find_study, find_workspace
from study.parts import parts

PathLike = str | os.PathLike[str]


def analyze(
    folder: PathLike,
    out: PathLike | None = None,
    *,
    settings: PathLike | None = None,
    **options: Any,
) -> Outcome:
    """Do what ``gazelab analyze`` does: run a study's extensions, and analyse its dataset.

    A study is exported first if its dataset is missing or out of date.

    Parameters
    ----------
    folder
        A study. Or a dataset, for which no extension is run.
    out
        The folder for the results; by default, ``results`` in the study or the dataset.
    settings
        A study.toml to take ``[analysis]`` from, in place of the study's own.
    **options
        Those of `analysis.analyze`.

    Returns
    -------
    Outcome
        As from `analysis.analyze`. Its ``report`` is the page.

    Examples
    --------
    >>> import study
    >>> study.analyze("my-study", only="quality").report.as_posix()
    'my-study/results/report.html'
    """
    path = Path(folder)
    if is_study_itself(path):
        load_extensions(path)
    place, study = find_workspace(path, Path(settings) if settings else None), find_study(path)
    further = [section for part in parts() for section in part.sections(study)] if study else []
    own: dict[str, Any] = {"cache": place.cache.root, "further": further}
    refresh(path, Workers(options.get("jobs") or 1, options.get("scheduler")))
    data = analysis.load_dataset(place.data)
    detected_with = data.info.provenance.get("events", {})
    if settings and study and place.settings.events != EventSettings(**detected_with):
        warn(
            "The events were detected with the study's own [analysis.events], not with those in "
            f"{settings}. To use these, copy them into the study's study.toml."
        )
    return analysis.analyze(data, out or place.results, settings=place.settings, **own | options)
