"""Curves of looks and pupil size, and the stretches in which conditions differ."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from analysis.features import courses
from analysis.features.areas import BOX, shown_areas
from analysis.features.epochs import zero_times_ms
from analysis.features.reading import is_word
from analysis.features.trial_events import TrialEvents
from analysis.report.blocks import Finding
from analysis.sections.context import Context
from analysis.sections.findings import Findings, UnsupportedError
from analysis.sections.time_course.differences import MIN_UNITS, difference, leading_area
from analysis.stats.curves import mean_curves
from analysis.stats.formula import parse
from analysis.stats.rows import UntestableError, image_column, is_quantity

MAX_CURVES = 8
_OF_PARTICIPANTS = "This was tested over participants only, and may not hold for other items."
_PRIVATE_AREAS = {True: "private areas", False: "other areas"}


@dataclass(frozen=True)
class _Panel:
    """Curves that are drawn and compared together. Each row of `course` has its ``curve``."""

    name: str
    measure: str
    subject: str
    by: str
    course: pd.DataFrame
    is_tested: bool = True


def run(context: Context) -> Findings:
    """Draw up the curves that the data support."""
    settings, findings = context.settings.statistics, Findings()
    events, trials = context.gaze, context.viewing_by_row.copy()
    if events.limits_ms:
        events = replace(events, window_ms=None, around=None)
    zeros_ms = zero_times_ms(events.dataset, settings.time_course_around)
    if lacking := len(trials.index.difference(zeros_ms.index)):
        findings.notes.append(
            f"{lacking} trials lack {settings.time_course_around}, and are left out."
        )
    zeros_ms = zeros_ms[zeros_ms.index.isin(trials.index)]
    bins = courses.Bins(settings.time_course_bin_ms, zeros_ms, context.window_ms)
    by, trials["condition"] = _conditions(context, trials)
    panels: list[_Panel] = []
    for make in (_looks, _pupil):
        try:
            panels += make(events, bins, trials, by)
        except UnsupportedError as reason:
            findings.notes.append(str(reason))
    if not panels:
        raise UnsupportedError(
            "It takes areas of interest and timed gaze, or samples of the pupil."
        )
    curves, clusters = [], []
    for panel in panels:
        about = {"panel": panel.name, "measure": panel.measure, "subject": panel.subject}
        curves.append(_curves(panel, settings.alpha).assign(**about, by=panel.by))
        if not panel.is_tested or not panel.by:
            continue
        try:
            found, text = (
                leading_area(panel.course, context)
                if panel.name == "areas"
                else difference(panel.course, panel.measure, panel.subject, panel.by, context)
            )
        except UntestableError as reason:
            findings.notes.append(f"{panel.subject}: not tested, as {reason}")
            continue
        clusters.append(found.assign(**about, finding=text))
        is_found = bool(found["significant"].any())
        caveat = _OF_PARTICIPANTS * bool(is_found and found["p_items"].isna().all())
        if not is_found and (people := panel.course["participant"].nunique()) < MIN_UNITS:
            caveat = f"With only {people} participants, hardly any difference could show."
        figure = f"time_course_{panel.name}"
        findings.summary.append(Finding(text, figure=figure, caveat=caveat, minor=not is_found))
    findings.tables["time_course"] = pd.concat(curves, ignore_index=True)
    if clusters := [table for table in clusters if len(table)]:
        findings.tables["time_course_clusters"] = pd.concat(clusters, ignore_index=True)
    return findings


def _conditions(context: Context, trials: pd.DataFrame) -> tuple[str, pd.Series]:
    """The label or, if it has no values, the first predictor of the user's models, as groups."""
    models = context.settings.statistics.models
    formulas = [parse(model if isinstance(model, str) else model.formula) for model in models]
    names = [context.label, *(v.column for f in formulas for term in f.fixed for v in term)]
    for name in (name for name in names if name in trials and trials[name].nunique() > 1):
        values = trials[name]
        if name == "rating" and context.names_privacy:
            limit, words = context.highest_private, ("rated private", "rated safe")
        elif values.nunique() <= MAX_CURVES:
            return name, values.astype("category").cat.rename_categories(str)
        elif is_quantity(values):
            limit = min(values.median(), values[values < values.max()].max())
            words = f"up to {limit:g}", f"above {limit:g}"
        else:
            continue
        return name, pd.cut(values.astype(float), [-np.inf, limit, np.inf], labels=words)
    return "", pd.Series("all trials", trials.index, "category")


def _with_trials(course: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    about = trials[["participant", "attribute", "condition"]].assign(item=image_column(trials))
    return course.join(about.astype("category")).assign(curve=lambda rows: rows["condition"])


def _looks(
    events: TrialEvents, bins: courses.Bins, trials: pd.DataFrame, by: str
) -> Iterator[_Panel]:
    """All kinds of area together; then the private or the most looked-at kind, by condition."""
    areas = shown_areas(events.dataset).rename(columns={"is_private": "aoi_is_private"})
    areas = areas[areas["row"].isin(trials.index)]
    if len(areas) and is_word(areas).all():
        raise UnsupportedError("Looks to words are not drawn. The areas section measures reading.")
    kinds = ["aoi_is_private"] if areas["aoi_is_private"].any() else ["category", "aoi"]
    per = next((name for name in kinds if 0 < areas[name].nunique() <= MAX_CURVES), None)
    if per is None:
        lack = f"more than {MAX_CURVES} kinds of area" if len(areas) else "no areas of interest"
        raise UnsupportedError(f"Looks are not drawn, as the trials have {lack}.")
    course = _with_trials(courses.looks(events, bins, per), trials)
    names = course[per].map(_PRIVATE_AREAS) if per == "aoi_is_private" else course[per]
    means = course["looks"].groupby(names.to_numpy()).mean().sort_values(ascending=False)
    focus = _PRIVATE_AREAS[True] if per == "aoi_is_private" else means.index[0]
    if len(means) > 1:
        by_area = course.assign(curve=pd.Categorical(names, means.index))
        is_fair = per != "aoi_is_private" and _are_alike(areas, per, events)
        yield _Panel("areas", "looks", "Looks to each kind of area", "area", by_area, is_fair)
    if by or len(means) == 1:
        yield _Panel("looks", "looks", f"Looks to {focus}", by, course[names == focus])


def _pupil(
    events: TrialEvents, bins: courses.Bins, trials: pd.DataFrame, by: str
) -> Iterator[_Panel]:
    yield _Panel(
        "pupil", "pupil", "Pupil size", by, _with_trials(courses.pupil_sizes(events, bins), trials)
    )


def _curves(panel: _Panel, alpha: float) -> pd.DataFrame:
    curves = mean_curves(panel.course, panel.measure, ["curve"], alpha)
    if "interpolated" in panel.course:
        curves["interpolated"] = mean_curves(panel.course, "interpolated", ["curve"])["mean"]
    return curves.astype({"curve": "str"})


def _are_alike(areas: pd.DataFrame, per: str, events: TrialEvents) -> bool:
    """Whether each kind is one area of the same size. Others draw different looks by that alone."""
    sizes = events.dataset.aois[BOX[2:]].iloc[areas["area"].unique()].dropna().prod(axis="columns")
    is_one_size = sizes.empty or sizes.max() <= 1.05 * sizes.min()
    return is_one_size and not areas.duplicated(["row", per]).any()
