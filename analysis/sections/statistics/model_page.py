"""How the page shows one of the user's models: its sentences, its figure and its tables."""

import math

import numpy as np
import pandas as pd
from scipy import stats

from analysis.report.blocks import Block, Finding, Heading, Paragraph, Plot, Table
from analysis.sections.findings import Findings
from analysis.sections.statistics import charts
from analysis.sections.statistics.wording import describe, in_unit, unit_of, with_unit
from analysis.stats import apa
from analysis.stats.design import model_frame
from analysis.stats.formula import Call, Formula, NamedColumn, Term, Variable, parse, term_name
from analysis.stats.mixed import MixedModel
from analysis.stats.model_data import complete_rows, response_of

MAX_BINS = 8
_KINDS = {"gaussian": "linear", "binomial": "logistic", "poisson": "Poisson", "gamma": "Gamma"}
_CAPTIONS = {
    "mixed_tests": "One test for each term (type III)",
    "mixed_means": "Marginal means",
    "mixed_observed": "Observed means of the participants, along each number",
    "mixed_contrasts": "Pairs of levels: group2 minus group1; p is adjusted within each factor",
    "mixed_coefficients": "Coefficients: each level against the first, averaged over other factors",
    "mixed_variances": "Random effects",
}
_LIMITS = ["estimate", "ci_low", "ci_high"]


def sentence(model: MixedModel, formula: Formula, term: Term, alpha: float) -> str:
    test = model.tests.set_index("term").loc[term_name(term)]
    is_log = _is_only("log", formula.outcome) and model.family == "gaussian"
    measure = formula.outcome.column if is_log else str(formula.outcome)
    outcome, names = describe(measure), [_name(variable) for variable in term]
    is_found = test.p < alpha
    if len(term) > 1:
        verb = "depended" if is_found else "did not depend significantly"
        return f"The effect of {names[0]} {verb} on {' and '.join(names[1:])} ({test.apa})."
    is_factor = str(term[0]) in model.factors
    if not is_found:
        verb = "differ significantly by" if is_factor else "change significantly with"
        return f"{outcome} did not {verb} {names[0]} ({test.apa})."
    if is_factor:
        means = model.marginal_means(str(term[0])).sort_values("estimate")
        low, high = (means.iloc[i] for i in (0, -1))
        if model.family == "binomial":
            sizes = [f"{row.probability:.0%}" for row in (high, low)]
        else:
            values = [row.get("mean", row.estimate) for row in (high, low)]
            sizes = [in_unit(math.exp(value) if is_log else value, measure) for value in values]
        return (
            f"{outcome} was {'highest' if len(means) > 2 else 'higher'} where {names[0]} was "
            f"{high.iloc[0]}: {sizes[0]}, against {sizes[1]} for {low.iloc[0]} "
            f"({'geometric means; ' if is_log else ''}{test.apa})."
        )
    slope = model.coefficients.set_index("term")["estimate"].get(str(term[0]))
    if slope is None:  # A polynomial has several.
        return f"{outcome} changed with {term[0].column} ({test.apa})."
    size = in_unit(abs(slope), measure).replace("%", " percentage points")
    if model.family == "binomial":
        size = f"{apa.measure(abs(slope))} in log odds"
    elif is_log or model.family != "gaussian":
        size = f"{apa.measure(100 * abs(math.expm1(slope)))}%"
    verb, step = "rose" if slope > 0 else "fell", "SD" if _is_only("scale", term[0]) else "unit"
    return f"{outcome} {verb} by {size} per {step} of {names[0]} ({test.apa})."


def _is_only(function: str, variable: Variable) -> bool:
    """Whether it is that function of a plain column, with no further argument."""
    call = variable.expression or Call("", ())
    given = [argument for argument in call.arguments if argument is not None]
    return call.function == function and given == [NamedColumn(variable.column)]


def _name(variable: Variable) -> str:
    is_plain = _is_only("scale", variable) or _is_only("factor", variable)
    return variable.column if is_plain else str(variable)


def observed_means(
    rows: pd.DataFrame, formula: Formula, model: MixedModel, alpha: float
) -> pd.DataFrame:
    """The outcome along each numeric predictor, split by a factor that it interacts with."""
    keep = complete_rows(rows, formula)
    rows, frame = rows[keep], model_frame(rows, formula, keep)
    response = response_of(frame, formula, model.family)
    y = pd.Series(response.y / (1 if response.attempts is None else response.attempts))
    parts = {}
    for term in formula.fixed:  # An interaction comes later, and replaces its number's own panel.
        factors = [v for v in term if str(v) in model.factors]
        numbers = [v for v in term if v not in factors]
        if len(numbers) != 1 or len(factors) > 1 or len(numbers[0].columns) > 1:
            continue
        x = pd.Series(rows[numbers[0].column].to_numpy(float))
        if x.nunique() > MAX_BINS:
            x = x.groupby(pd.qcut(x, MAX_BINS, duplicates="drop")).transform("mean")
        by = np.asarray(frame[factors[0]]).astype(str) if factors else np.full(len(x), "")
        people = y.groupby([by, x, rows["participant"].to_numpy()]).mean().groupby(level=[0, 1])
        mean, margin = people.mean(), people.sem() * stats.t.isf(alpha / 2, people.size() - 1)
        table = pd.DataFrame({"estimate": mean, "ci_low": mean - margin, "ci_high": mean + margin})
        name = ":".join([numbers[0].column, *map(_name, factors)])
        parts[numbers[0].column] = table.reset_index(names=["by", "level"]).assign(term=name)
    if not parts:
        return pd.DataFrame()
    table = pd.concat(parts.values(), ignore_index=True)[["term", "by", "level", *_LIMITS]]
    return table.assign(by=table["by"].mask(table["by"] == ""))


def draw(findings: Findings) -> list[Block]:
    unfitted = [f for f in findings.summary if isinstance(f, Finding) and f.planned and not f.table]
    blocks: list[Block] = [Paragraph(finding) for finding in unfitted]
    for model in findings.tables.get("mixed_models", pd.DataFrame()).itertuples():
        tables = {
            name: rows.drop(columns="model").dropna(axis="columns", how="all")
            for name in _CAPTIONS
            if name in findings.tables
            and len(rows := findings.tables[name][findings.tables[name]["model"] == model.model])
        }
        kind = _KINDS[model.family]
        among = f" where {model.where}" if model.where else ""
        dropped = f"; {model.n_dropped:,} more lacked a value" if model.n_dropped else ""
        blocks += [
            Heading(f"Model {model.model}: {model.formula}"),
            *map(Paragraph, tables.get("mixed_tests", {}).get("finding", [])),
            Paragraph(
                f"The {kind} mixed model {model.fitted} was fitted to {model.n:,} rows{among}"
                f"{dropped}. The tests are not corrected for their number. {model.notes}"
            ),
            _plot(f"statistics_model_{model.model}", tables, parse(model.formula), model.family),
        ]
        for name, rows in tables.items():
            shown = rows.drop(columns=["apa", "finding"], errors="ignore")
            blocks.append(Table(name, shown, _CAPTIONS[name], folded=True))
    return blocks


def _plot(name: str, tables: dict[str, pd.DataFrame], formula: Formula, family: str) -> Plot:
    """The outcome in its own unit, against each factor and each number."""
    is_log = _is_only("log", formula.outcome) and family == "gaussian"
    measure = formula.outcome.column if is_log else str(formula.outcome)
    panels, captions = [], []
    if "mixed_means" in tables:
        means = tables["mixed_means"]
        for scale in {"probability", "mean"} & set(means):
            means = means.assign(estimate=means[scale])
            means[_LIMITS[1:]] = means[[f"{scale}_{limit}" for limit in _LIMITS[1:]]].to_numpy()
        panels += list(means.groupby("term", sort=False))
        captions.append("Marginal means. Two can differ although their intervals overlap.")
    if "mixed_observed" in tables:
        observed = tables["mixed_observed"].reindex(columns=["term", "by", "level", *_LIMITS])
        panels += list(observed.groupby("term", sort=False))
        captions.append("Lines join the observed means of the participants, with their intervals.")
    if not panels:
        figure = charts.coefficients(tables["mixed_coefficients"])
        return Plot(name, figure, "The coefficients, with their intervals.")
    if is_log:
        panels = [(term, rows.assign(**np.exp(rows[_LIMITS]))) for term, rows in panels]
        captions.append("The means are geometric.")
    label = describe(measure)
    if with_unit("", measure):
        label += f" ({unit_of(measure)})"
    return Plot(name, charts.model_means(panels, label), " ".join(captions))
