"""The user's own mixed models: fitted, checked and tabled."""

from collections import defaultdict

import numpy as np
import pandas as pd

from analysis.dataset.layout import is_word
from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.tables import Dataset
from analysis.features.exclusion import is_main
from analysis.features.table import FEATURES
from analysis.report.blocks import Finding
from analysis.sections import confounds
from analysis.sections.context import Context
from analysis.sections.findings import Findings
from analysis.sections.statistics.model_page import observed_means, sentence
from analysis.stats import apa
from analysis.stats.corrections import corrected
from analysis.stats.formula import Formula, parse, term_name
from analysis.stats.mixed import MixedModel
from analysis.stats.model_data import model_rows
from analysis.stats.nuisances import VERSION, independent_part, nuisance_columns
from analysis.stats.rows import UntestableError, image_column
from analysis.stats.settings import ModelSettings, StatisticsSettings
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.names import prefixed

MAX_PAIRED_LEVELS = 12
MIN_SAMPLED_IMAGES = 3
"""Two displays, such as a cue on the left and on the right, are conditions and no sample."""


def check(context: Context) -> None:
    """Refuse a model that names a column which is not there."""
    for model in models_of(context):
        rows_of(model, parse(model.formula), context)


def run(context: Context) -> Findings:
    """Fit each of ``[analysis.statistics] models``. In the tables, ``model`` counts them from 1."""
    findings, settings = Findings(), context.settings.statistics
    pieces: dict[str, list[pd.DataFrame]] = defaultdict(list)
    for number, asked in enumerate(models_of(context), start=1):
        formula = parse(asked.formula)
        rows = rows_of(asked, formula, context)
        try:
            model = _fitted(rows, formula, asked, context)
        except UntestableError as reason:
            text = f"The model {asked.formula} was not fitted, as {reason}"
            outcome = str(formula.outcome)
            findings.summary.append(Finding(text, planned=True, significant=False, measure=outcome))
            continue
        terms = {term_name(term): term for term in formula.fixed if term}
        tests = model.tests[model.tests["term"].isin(terms)].reset_index(drop=True)
        tests["finding"] = [
            sentence(model, formula, terms[t], settings.alpha) for t in tests["term"]
        ]
        rows = rows.dropna(subset=formula.columns)
        confounded, omitted = _confounds(rows, formula, context)
        cautions = _with_confounds_held(omitted, tests, rows, asked, context)
        cautions += left_out(rows, formula, context.dataset) + lost_by_correction(tests, settings)
        cautions += _ambiguous_names(formula, context)
        earlier = sum(map(len, pieces["mixed_tests"]))
        for row, test in enumerate(tests.itertuples()):
            is_last = row == len(tests) - 1
            among = f" Only cases where {_conditions(asked)} count." if asked.where else ""
            finding = Finding(
                test.finding + (among if is_last else ""),
                figure=f"statistics_model_{number}",
                caveat=" ".join(model.cautions + cautions) if is_last else "",
                planned=True,
                significant=test.p < settings.alpha,
                measure=str(formula.outcome),
                predictor=test.term,
                estimate=_estimate(model, test.term),
                p=test.p,
                table="mixed_tests",
                row=earlier + row,
            )
            findings.summary.append(finding)
        about = {"formula": asked.formula, "where": _conditions(asked), "fitted": model.formula}
        counts = {"family": model.family, "n": model.n, "n_dropped": model.n_dropped}
        tables = _tables(model, formula, settings.correction)
        if len(observed := observed_means(rows, formula, model, settings.alpha)):
            tables["mixed_observed"] = observed
        tables["mixed_models"] = pd.DataFrame(
            [about | counts | {"notes": " ".join(model.notes + cautions)}]
        )
        for name, table in (tables | {"mixed_tests": tests}).items():
            pieces[name].append(table.assign(model=number)[["model", *table]])
        for table in confounded:
            pieces["confounds"].append(table.assign(test=f"model {number}")[["test", *table]])
    findings.tables = {name: pd.concat(parts, ignore_index=True) for name, parts in pieces.items()}
    return findings


def _fitted(
    rows: pd.DataFrame, formula: Formula, asked: ModelSettings, context: Context
) -> MixedModel:
    """The model as it is written, with a term for the design's version if the rows have several."""
    if VERSION in rows and rows[VERSION].nunique() > 1 and VERSION not in formula.columns:
        formula = parse(f"{asked.formula} + factor({VERSION})")
    alpha = context.settings.statistics.alpha
    return MixedModel(rows, formula, asked.family, alpha=alpha, where=asked.where)


def _estimate(model: MixedModel, term: str) -> float | None:
    """The term's coefficient, if it has just one."""
    names = model.coefficients["term"].str.replace(r"\[[^\]]*\]", "", regex=True)
    estimates = model.coefficients["estimate"][names == term]
    return estimates.iloc[0] if len(estimates) == 1 else None


def _confounds(
    rows: pd.DataFrame, formula: Formula, context: Context
) -> tuple[list[pd.DataFrame], dict[str, list[str]]]:
    """The table of confounds for each predictor, and those that may matter but are omitted."""
    outcome = formula.outcome.column
    is_gaze = outcome in FEATURES or outcome not in context.all_trials
    relevant = {*confounds.nuisances_of(outcome, is_gaze=is_gaze, around=context.around)} - {
        VERSION
    }
    if outcome in FEATURES:
        relevant.add(confounds.LENGTH)
    done = dict.fromkeys(confounds.TITLES, "Nothing, as it hardly bears on this outcome")
    done |= dict.fromkeys(relevant, "Nothing: your model runs as it is written")
    done |= dict.fromkeys([VERSION, *formula.columns], "It is a term of the model")
    tables, omitted = [], {}
    for name in dict.fromkeys(variable.column for term in formula.fixed for variable in term):
        if rows[name].nunique() < 2:
            continue
        tables.append(confounds.confound_table(rows, name, context, done))
        found = confounds.confounded_with(rows, rows[name], context)
        found = [each for each in found if each in relevant and each not in formula.columns]
        if found:
            omitted[name] = found
    return tables, omitted


def _with_confounds_held(
    omitted: dict[str, list[str]],
    tests: pd.DataFrame,
    rows: pd.DataFrame,
    asked: ModelSettings,
    context: Context,
) -> list[str]:
    """Name the `omitted` confounds, and what becomes of the significant `tests` with them."""
    cautions = [
        f"{name} goes with {confounds.in_words(found)}, which the model omits."
        for name, found in omitted.items()
    ]
    terms = tests["term"][tests["p"] < context.settings.statistics.alpha]
    if not omitted or terms.empty:
        return cautions
    names = list(dict.fromkeys(name for found in omitted.values() for name in found))
    curves = nuisance_columns(confounds.confounds_of(rows, context), names).values()
    held = independent_part(np.column_stack(list(curves)), np.ones((len(rows), 1)))
    columns = {f"confound_{n}": column for n, column in enumerate(held.T)}
    larger = asked.model_copy(update={"formula": " + ".join([asked.formula, *columns])})
    try:
        model = _fitted(rows.assign(**columns), parse(larger.formula), larger, context)
    except UntestableError:
        return [*cautions, "The model cannot tell them apart."]
    p_of = model.tests.set_index("term")["p"]
    results = " and ".join(f"{term} has {apa.p_value(p_of[term])}" for term in terms)
    return [*cautions, f"With that held constant, {results}."]


def _ambiguous_names(formula: Formula, context: Context) -> list[str]:
    return [
        f"{name} is the participants' column. That of the trials is called {new}."
        for name, new in context.renamed[0].items()
        if name in formula.columns and name in context.dataset.participants
    ]


def models_of(context: Context) -> list[ModelSettings]:
    models = context.settings.statistics.models
    return [ModelSettings(formula=model) if isinstance(model, str) else model for model in models]


def rows_of(model: ModelSettings, formula: Formula, context: Context) -> pd.DataFrame:
    """The included main trials; or their areas, if the model names a column of those alone."""
    rows, names = context.all_trials, [*formula.columns, *model.where]
    rows = rows[is_main(rows) & ~rows["excluded"]]
    if context.tasks:
        rows = rows[rows["task"].isin(context.tasks)]
    if missing := set(names) - set(rows):
        areas = context.areas
        if missing & set(areas):
            rows = prefixed(rows.drop(columns=list(FEATURES)), areas.columns.difference(TRIAL_KEY))
            rows = areas.merge(rows, on=TRIAL_KEY)
    try:
        return model_rows(rows, formula, model.where)
    except InputError as error:
        raise InputError(f"In the model '{model.formula}': {error}", option=error.option) from None


def _conditions(model: ModelSettings) -> str:
    return " and ".join(
        f"{name} is {' or '.join(map(str, value)) if isinstance(value, tuple) else value}"
        for name, value in model.where.items()
    )


def _tables(model: MixedModel, formula: Formula, correction: str) -> dict[str, pd.DataFrame]:
    means, contrasts = [], []
    for term in formula.fixed:
        names = [str(variable) for variable in term]
        if not 0 < len(term) <= 2 or set(names) - set(model.factors):
            continue
        table = model.marginal_means(names)
        levels = (
            table.iloc[:, : len(names)]
            .astype("str")
            .set_axis(["level", "by"][: len(names)], axis=1)
        )
        means.append(levels.join(table.iloc[:, len(names) :]).assign(term=term_name(term)))
        if levels["level"].nunique() <= MAX_PAIRED_LEVELS:
            pairs = model.contrasts(names[0], names[1:], correction)
            pairs.columns = [*["by"][: len(names) - 1], *pairs.columns[len(names) - 1 :]]
            pairs = pairs.astype(dict.fromkeys(pairs.columns[: len(names) + 1], "str"))
            contrasts.append(pairs.assign(term=term_name(term)))
    tables = {"mixed_coefficients": model.coefficients, "mixed_variances": model.variances}
    for name, parts in {"mixed_means": means, "mixed_contrasts": contrasts}.items():
        if parts:
            table = pd.concat(parts, ignore_index=True)
            tables[name] = table.reindex(columns=list(dict.fromkeys(["term", "by", *table])))
    return tables


def lost_by_correction(tests: pd.DataFrame, settings: StatisticsSettings) -> list[str]:
    """Each term has its own p, as is usual. A finding that depends on this says so."""
    is_lost = corrected(tests["p"], settings.correction) >= settings.alpha
    return [
        f"Corrected for the model's {len(tests)} terms, {term} is not significant."
        for term in tests["term"][is_lost & (tests["p"] < settings.alpha)]
    ]


def _signs(dataset: Dataset) -> pd.Index:
    """The stimuli that are only shapes or single characters, which nobody takes for a sample."""
    placements, areas = dataset.placements, dataset.aois
    is_character = is_word(areas) & areas["aoi"].str.fullmatch(r"1 \W*\w?")
    characters = is_character.groupby(areas["image"]).all()
    is_sign = placements["shape"].notna() | placements["image"].isin(characters.index[characters])
    are_signs = is_sign.groupby(placements["stimulus"]).all()
    return are_signs.index[are_signs]


def left_out(rows: pd.DataFrame, formula: Formula, dataset: Dataset) -> list[str]:
    """What trials share, and the formula leaves out. Each makes p too small if it matters."""
    groups = [{variable.column for variable in random.group} for random in formula.random]
    lacking = []
    shown = rows.get("stimulus")  # In a search, many displays share a target.
    images = shown if shown is not None and shown.count() else image_column(rows)
    images = None if images is None else images.mask(images.isin(_signs(dataset)))
    units = {"participants": rows["participant"], "stimuli": images}
    for name, unit in units.items():
        least = MIN_SAMPLED_IMAGES if name == "stimuli" else 2
        if unit is None or unit.nunique() < least or not unit.dropna().duplicated().any():
            continue
        # Another column may stand for the unit, as an item does for its image.
        if not any(
            (rows.groupby(unit)[list(group)].nunique() <= 1).all(axis=None) for group in groups
        ):
            lacking.append(f"random effect of {name}")
    for group in dict.fromkeys(r.group[0].column for r in formula.random if len(r.group) == 1):
        own = [
            random for random, names in zip(formula.random, groups, strict=True) if group in names
        ]
        covered = {
            v.column for random in own for term in (*random.terms, random.group) for v in term
        }
        each = rows.groupby(group)
        lacking += [
            f"random slope of {column} by {group}"
            for column in dict.fromkeys(v.column for term in formula.fixed for v in term)
            if column not in covered and each[column].nunique().max() > 1 and each.size().max() > 2
        ]
    if not lacking:
        return []
    return [f"The model has no {' and no '.join(lacking)}, so p may be too small."]
