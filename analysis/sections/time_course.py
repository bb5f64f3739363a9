"""The time course section: curves of looks and pupil size, and where conditions differ."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np
import pandas as pd

from analysis.dataset.layout import REGION, is_word
from analysis.dataset.schema import TRIAL_KEY
from analysis.features import courses
from analysis.features.epochs import zero_times_ms
from analysis.features.trial_events import TrialEvents
from analysis.plot.course import draw_curves, pupil_label
from analysis.report.blocks import Block, Finding, Heading, Paragraph, Plot, Table
from analysis.report.style import GREY, new_figure, short
from analysis.sections import confounds
from analysis.sections.context import Context
from analysis.sections.findings import EXPLORING_SECTIONS, Findings, UnsupportedError
from analysis.stats import apa
from analysis.stats.curves import mean_curves
from analysis.stats.default import default_test
from analysis.stats.formula import parse
from analysis.stats.nuisances import IN_WORDS, ORDER, VERSION, is_inseparable, nuisance_columns
from analysis.stats.permutation import cluster_test
from analysis.stats.rows import UntestableError, image_column, is_quantity, within

MAX_CURVES = 8
_OF_THESE_ITEMS = "The items are unknown or too few, so this may not hold for others."
MIN_LOOKS = 0.01
SIGN_LEVEL = 0.2
MIN_UNITS = 6
"""With fewer attributes, no shuffle of them can reach p < .05."""
_SHOWN = ["subject", "start_ms", "end_ms", "contrast", "estimate", "mass", "p", "p_adjusted", "n"]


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
    by, conditions = _conditions(context, trials)
    attribute = context.paradigm.attribute_column
    is_sampled = attribute and trials[attribute].nunique() >= MIN_UNITS
    is_slope = by and is_quantity(trials[by]) and context.paradigm.groups(trials[by]) is None
    about = {
        "participant": trials["participant"],
        "curve": conditions,
        "predictor": trials[by] if is_slope and trials[by].nunique() > 2 else conditions,
        "item": trials[attribute] if is_sampled else trials.get("item", image_column(trials)),
    }
    trials = trials[TRIAL_KEY].assign(**about)
    panels: list[_Panel] = []
    for make in (_looks, _pupil):
        try:
            panels += make(events, bins, trials, by, context)
        except UnsupportedError as reason:
            findings.notes.append(str(reason))
    if not panels:
        raise UnsupportedError(" ".join(findings.notes))
    tested = [panel for panel in panels if panel.is_tested and panel.by]
    planned = [panel.name for panel in tested if panel.name != "areas" and _is_asked(by, context)]
    clusters: list[pd.DataFrame] = []
    for panel in tested:
        # Each exploratory curve has its share of what the section may spend.
        factor = 1 if panel.name in planned else EXPLORING_SECTIONS * (len(tested) - len(planned))
        try:
            table, text = (
                _leading_area(panel, factor, context)
                if panel.name == "areas"
                else _difference(panel, trials, factor, context)
            )
        except UntestableError as reason:
            text = f"{panel.subject} over time: not tested, as {reason}"
            table = pd.DataFrame(columns=["significant"])
        table.index += sum(map(len, clusters))
        finding = _finding(text, table, panel, settings.alpha / factor, panel.name in planned)
        findings.summary.append(finding)
        if len(table):
            table = table.drop(columns="is_claimed", errors="ignore")
            clusters.append(table.assign(**_about(panel), finding=text))
    curves = [_curves(each, settings.alpha).assign(**_about(each), by=each.by) for each in panels]
    findings.tables["time_course"] = pd.concat(curves, ignore_index=True)
    if clusters:
        findings.tables["time_course_clusters"] = pd.concat(clusters)
    return findings


def _about(panel: _Panel) -> dict[str, str]:
    return {"panel": panel.name, "measure": panel.measure, "subject": panel.subject}


def _is_asked(by: str, context: Context) -> bool:
    """A label that the user names asks about the curves too. A paradigm's rating does not."""
    return by == context.label and (context.label_is_given or by != "rating")


def _finding(
    text: str, clusters: pd.DataFrame, panel: _Panel, level: float, planned: bool
) -> Finding:
    claimed = clusters[clusters.get("is_claimed", clusters["significant"]).astype(bool)]
    is_found, people, caveat = not claimed.empty, panel.course["participant"].nunique(), ""
    if is_found and not claimed["n_items"].any():
        caveat = _OF_THESE_ITEMS
    elif not is_found and 2 ** (1 - people) >= level:  # The smallest p that their signs can give.
        caveat = f"With only {people} participants, hardly any difference could show."
    numbers = {}
    if len(clusters):
        best = (claimed if is_found else clusters).sort_values("p", kind="stable").iloc[0]
        p = claimed["p_adjusted"].max() if panel.name == "areas" else best["p_adjusted"]
        numbers = {"estimate": best["estimate"], "p": p, "row": best.name}
    return Finding(
        text,
        figure=f"time_course_{panel.name}",
        caveat=caveat,
        planned=planned,
        significant=is_found,
        measure=panel.measure,
        predictor=panel.by,
        table="time_course_clusters",
        **numbers,
    )


def _conditions(context: Context, trials: pd.DataFrame) -> tuple[str, pd.Series]:
    """The label or, if it has no values, the first predictor of the user's models, as groups."""
    models = context.settings.statistics.models
    formulas = [parse(model if isinstance(model, str) else model.formula) for model in models]
    names = [context.label, *(v.column for f in formulas for term in f.fixed for v in term)]
    for name in (name for name in names if name in trials and trials[name].nunique() > 1):
        values = trials[name]
        groups = context.paradigm.groups(values)
        if groups is not None:
            return name, groups
        if values.nunique() <= MAX_CURVES:
            return name, values.astype("category").cat.rename_categories(str)
        if is_quantity(values):
            return name, confounds.conditions_of(values)
    return "", pd.Series("all trials", trials.index, "category")


def _with_trials(course: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    about = trials.drop(columns=["task", "trial"])
    return course.join(about.astype({"participant": "category", "item": "category"}))


def _looks(
    events: TrialEvents, bins: courses.Bins, trials: pd.DataFrame, by: str, context: Context
) -> Iterator[_Panel]:
    """All kinds of area together; then the paradigm's or the most looked-at one, by condition."""
    areas = events.layout.shown_areas
    areas = areas[areas["row"].isin(trials.index) & ~areas["is_lone"]]
    is_text = is_word(areas) | (areas["category"] == REGION)
    if len(areas) and is_text.all():
        raise UnsupportedError("Looks to words are not drawn. The areas section measures reading.")
    areas = areas[~is_text]
    pooled = context.paradigm.area_kinds(areas)
    few = [name for name in ("category", "aoi") if 0 < areas[name].nunique() <= MAX_CURVES]
    per = pooled.column if pooled else next(iter(few), None)
    if per is None:
        lack = f"more than {MAX_CURVES} kinds of area" if len(areas) else "no areas of interest"
        raise UnsupportedError(f"Looks are not drawn, as the trials have {lack}.")
    course = courses.looks(events, bins, per)
    course = _with_trials(course[course[per].isin(areas[per].unique())], trials)
    names = course[per].map(pooled.names) if pooled else course[per]
    means = course["looks"].groupby(names.to_numpy()).mean().sort_values(ascending=False)
    if not means.max() >= MIN_LOOKS:
        raise UnsupportedError("Looks are not drawn, as hardly any fell on an area.")
    focus = next(iter(pooled.names.values())) if pooled else means.index[0]
    if len(means) > 1:
        by_area = course.assign(curve=pd.Categorical(names, means.index))
        is_fair = not pooled and _are_alike(areas, per)
        yield _Panel("areas", "looks", "Looks to each kind of area", "area", by_area, is_fair)
    if by or len(means) == 1:
        yield _Panel("looks", "looks", f"Looks to {focus}", by, course[names == focus])


def _pupil(
    events: TrialEvents, bins: courses.Bins, trials: pd.DataFrame, by: str, context: Context
) -> Iterator[_Panel]:
    yield _Panel(
        "pupil", "pupil", "Pupil size", by, _with_trials(courses.pupil_sizes(events, bins), trials)
    )


def _curves(panel: _Panel, alpha: float) -> pd.DataFrame:
    curves = mean_curves(panel.course, panel.measure, ["curve"], alpha)
    if "interpolated" in panel.course:
        curves["interpolated"] = mean_curves(panel.course, "interpolated", ["curve"])["mean"]
    return curves.astype({"curve": "str"})


def _are_alike(areas: pd.DataFrame, per: str) -> bool:
    """Whether each kind is one area of the same size. Others draw different looks by that alone."""
    sizes = areas["boxes_px2"].dropna()
    is_one_size = sizes.empty or sizes.max() <= 1.05 * sizes.min()
    return is_one_size and not areas.duplicated(["row", "scene", per]).any()


def _clusters(
    course: pd.DataFrame, measure: str, between: str, factor: int, context: Context
) -> pd.DataFrame:
    """One test for new people and new items, whose p is multiplied by `factor`."""
    table = cluster_test(course, measure, between, seed=context.seed)
    table.insert(list(table).index("p") + 1, "p_adjusted", (table["p"] * factor).clip(upper=1))
    return table.assign(significant=table["p_adjusted"] < context.settings.statistics.alpha)


def _difference(
    panel: _Panel, trials: pd.DataFrame, factor: int, context: Context
) -> tuple[pd.DataFrame, str]:
    """The clusters in which the conditions differ, and each significant one in words."""
    course, held = _without_confounds(panel, trials, context)
    table = _clusters(course, panel.measure, "predictor", factor, context)
    if held and table["significant"].any():
        plain = _clusters(panel.course, panel.measure, "predictor", factor, context)
        table = _more_cautious(table, plain, context.settings.statistics.alpha)
    table["contrast"] = table["contrast"].replace(
        "per unit of predictor", f"per unit of {panel.by}"
    )
    held_in_words = f", with {confounds.in_words(held)} held constant" if held else ""
    periods, unit = [], "percentage points"
    if panel.measure == "pupil" and courses.pupil_unit(context.dataset) == "mm":
        unit = "mm"
    for cluster in table[table["significant"]].itertuples():
        points = apa.measure(abs(cluster.estimate) * (100 if panel.measure == "looks" else 1))
        high, _, low = cluster.contrast.partition(" minus ")
        size = f"'{high}' {points} {unit} above '{low}'"
        if not low:
            size = f"{points} {unit} {'more' if cluster.estimate > 0 else 'less'} a unit"
        p = apa.p_value(cluster.p_adjusted, "cluster p" if factor == 1 else "adjusted cluster p")
        periods.append(f"from about {cluster.start_ms:g} to {cluster.end_ms:g} ms, {size} ({p})")
    if not periods:
        verdict = f"over time did not differ significantly by {panel.by}"
        return table, f"{panel.subject} {verdict}{held_in_words}."
    return (
        table,
        f"{panel.subject} differed by {panel.by}{held_in_words}: {'; and '.join(periods)}.",
    )


def _more_cautious(clusters: pd.DataFrame, plain: pd.DataFrame, alpha: float) -> pd.DataFrame:
    """A cluster must show in the `plain` curves too, or taking out a confound may have made it."""

    def of_plain(cluster: pd.Series) -> pd.Series:
        is_alike = (plain["contrast"] == cluster["contrast"]) & (
            plain["mass"] * cluster["mass"] > 0
        )
        overlaps = (plain["start_ms"] < cluster["end_ms"]) & (plain["end_ms"] > cluster["start_ms"])
        return plain.loc[is_alike & overlaps, ["p", "p_adjusted"]].min().fillna(1)

    p = np.maximum(clusters[["p", "p_adjusted"]], clusters.apply(of_plain, axis="columns"))
    text = clusters["apa"].str.partition(", cluster p")[0] + ", "
    text += p["p"].map(lambda each: apa.p_value(each, "cluster p"))
    return clusters.assign(**p, significant=p["p_adjusted"] < alpha, apa=text)


def _without_confounds(
    panel: _Panel, trials: pd.DataFrame, context: Context
) -> tuple[pd.DataFrame, list[str]]:
    """The course less what the confounds explain in each bin, and those confounds.

    They are the design's version, and any other that can move the measure and goes with the
    predictor. What they share with the predictor counts as theirs, which errs on the safe side.
    Their slopes are those within people if the predictor varies there, and else between people.
    """
    course = panel.course
    trials = trials[trials.index.isin(course.index)].dropna(subset="predictor")
    values = confounds.confounds_of(trials, context)
    predictor = trials["predictor"].rename(panel.by)
    found = {*confounds.confounded_with(trials, predictor, context), VERSION} - {panel.by}
    around = context.settings.statistics.time_course_around
    relevant = confounds.nuisances_of(panel.measure, is_gaze=True, around=around)
    held = nuisance_columns(values, [name for name in relevant if name in found])
    for name, columns in held.items():
        if is_inseparable(confounds.predictor_columns(predictor), columns, values[name]):
            raise UntestableError(
                f"{panel.by} cannot be told apart from {IN_WORDS.get(name, name)}."
            )
    people = pd.factorize(trials["participant"])[0]
    is_within = confounds.strata_of(
        confounds.predictor_columns(predictor), trials["participant"]
    ).any()

    def compared_part(column: np.ndarray) -> np.ndarray:
        return within(column, people) if is_within else column - within(column, people)

    means = course[panel.measure].groupby(level=0).mean()
    for name in {ORDER, confounds.LOSS} & set(held):
        amounts = np.sqrt(values[name].fillna(values[name].median()).clip(lower=0))
        if not _moves(means, compared_part(amounts.to_numpy()), trials):
            del held[name]
    if not held:
        return course, []
    course = course[course.index.isin(trials.index)].dropna(subset=panel.measure)
    x = np.apply_along_axis(compared_part, 0, np.column_stack(list(held.values())))
    x = np.where(np.abs(x) < 1e-9, 0, x)[trials.index.get_indexer(course.index)]
    y = course[panel.measure].to_numpy(float, copy=True)
    for rows in course.groupby("time_ms").indices.values():
        centred = x[rows] - x[rows].mean(axis=0)
        y[rows] -= centred @ np.linalg.lstsq(centred, y[rows], rcond=1e-8)[0]
    return course.assign(**{panel.measure: y}), list(held)


def _moves(means: pd.Series, confound: np.ndarray, trials: pd.DataFrame) -> bool:
    """Whether there is any sign that the trials' `means` follow a confound within conditions.

    Taking out one that they do not follow would only take a part of the effect with it.
    """
    conditions = pd.DataFrame(confounds.predictor_columns(trials["predictor"]), trials.index)
    conditions = conditions.add_prefix("condition_")
    table = conditions.assign(participant=trials["participant"], stimulus=trials["item"])
    table = table.assign(mean=means, confound=confound)
    try:
        test = default_test(table, "mean", "confound", covariates=list(conditions))
    except UntestableError:
        return True
    return bool(test["p"].iloc[0] < SIGN_LEVEL)


def _leading_area(panel: _Panel, factor: int, context: Context) -> tuple[pd.DataFrame, str]:
    """The most looked-at area leads only where it is significantly above each of the others."""
    first, *others = panel.course["curve"].cat.categories
    tables = []
    for other in others:
        pair = panel.course[panel.course["curve"].isin([first, other])]
        table = _clusters(pair, "looks", "curve", factor, context)
        leads = table[table["significant"] & (table["contrast"] == f"{first} minus {other}")]
        tables.append(
            table.assign(is_claimed=table.index.isin(leads.sort_values("mass").index[-1:]))
        )
    table = pd.concat(tables, ignore_index=True)
    best = table[table["is_claimed"]]
    start_ms, end_ms = best["start_ms"].max(), best["end_ms"].min()
    if len(best) < len(others) or start_ms >= end_ms:
        text = "At no time did one area draw significantly more looks than each of the others."
        return table.assign(is_claimed=False), text
    p = apa.p_value(best["p_adjusted"].max(), "largest adjusted cluster p")
    return table, (
        f"Looks to {first} were above those to each other area from about {start_ms:g} to "
        f"{end_ms:g} ms ({p})."
    )


def draw(findings: Findings, context: Context) -> list[Block]:
    settings, clusters = context.settings.statistics, findings.tables.get("time_course_clusters")
    blocks: list[Block] = [Heading("Curves")]
    for finding in findings.summary:
        is_planned = isinstance(finding, Finding) and finding.planned
        blocks.append(Paragraph(finding if is_planned else f"Exploratory: {finding}"))
    for name, curves in findings.tables["time_course"].groupby("panel", sort=False):
        measure, subject, by = curves[["measure", "subject", "by"]].iloc[0]
        is_pupil = measure == "pupil"
        figure, grid = new_figure(
            8,
            3.2 + is_pupil,
            1 + is_pupil,
            squeeze=False,
            sharex=True,
            height_ratios=[3, 1][: 1 + is_pupil],
        )
        top, bottom = grid[0, 0], grid[-1, 0]
        # The areas' clusters are of pairs, and would cover each other.
        own = None if clusters is None or name == "areas" else clusters[clusters["panel"] == name]
        draw_curves(curves.assign(curve=curves["curve"].map(short)), ["curve"], measure, top, own)
        if is_pupil:
            top.set_ylabel(pupil_label(courses.pupil_unit(context.dataset)))
        top.legend(title=short(by), loc="upper left", bbox_to_anchor=(1, 1))
        top.set(title=short(subject, 60), xlabel="")
        caption = f"{subject}: means of participants, with {1 - settings.alpha:.0%} intervals."
        if own is not None and own["significant"].any():
            caption += " The bar marks where the curves differ; its ends are approximate."
        if is_pupil:
            filled = 100 * curves.groupby("time_ms")["interpolated"].mean()
            bottom.fill_between(filled.index, filled, color=GREY, alpha=0.5, linewidth=0)
            bottom.set(ylabel="Interpolated (%)", ylim=(0, max(5, 1.1 * filled.max())))
            caption += f" Below: the samples that were interpolated, {filled.mean():.0f}% in all."
        zero = short(settings.time_course_around or "stimulus onset")
        bottom.set_xlabel(f"Time from {zero} (ms)")
        blocks.append(Plot(f"time_course_{name}", figure, caption))
    if clusters is not None:
        items = " and new items together" if clusters["n_items"].any() else ""
        caption = (
            f"Clusters of neighbouring bins, tested for new participants{items}. "
            "The adjusted p of an exploratory curve allows for the report's other such tests."
        )
        blocks.append(Table("time_course_clusters", clusters[_SHOWN], caption, folded=True))
    return blocks
