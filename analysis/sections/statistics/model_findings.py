"""A user's model in words: what each term showed, and what puts that in doubt."""

import pandas as pd

from analysis.sections.statistics.wording import describe, in_unit
from analysis.stats import apa
from analysis.stats.corrections import corrected
from analysis.stats.formula import Formula, Term, term_name
from analysis.stats.mixed import MixedModel
from analysis.stats.rows import image_column
from analysis.stats.settings import StatisticsSettings

MIN_SAMPLED_IMAGES = 3
"""Two displays, such as a cue on the left and on the right, are conditions and no sample."""


def sentence(model: MixedModel, formula: Formula, term: Term, alpha: float) -> str:
    test = model.tests.set_index("term").loc[term_name(term)]
    outcome, names = describe(str(formula.outcome)), [str(variable) for variable in term]
    is_found = test.p < alpha
    if len(term) > 1:
        verb = "depended" if is_found else "did not depend significantly"
        return f"The effect of {names[0]} {verb} on {' and '.join(names[1:])} ({test.apa})."
    is_factor = names[0] in model.factors
    if not is_found:
        verb = "differ significantly by" if is_factor else "change significantly with"
        return f"{outcome} did not {verb} {names[0]} ({test.apa})."
    if is_factor:
        means = model.marginal_means(names).sort_values("estimate")
        low, high = (means.iloc[i] for i in (0, -1))
        if model.family == "binomial":
            sizes = [f"{row.probability:.0%}" for row in (high, low)]
        else:
            sizes = [in_unit(row.estimate, str(formula.outcome)) for row in (high, low)]
        return (
            f"{outcome} was {'highest' if len(means) > 2 else 'higher'} where {names[0]} was "
            f"{high.iloc[0]}: {sizes[0]}, against {sizes[1]} for {low.iloc[0]} ({test.apa})."
        )
    slope = model.coefficients.set_index("term").loc[names[0], "estimate"]
    size = in_unit(abs(slope), str(formula.outcome))
    if model.family == "binomial":
        size = f"{apa.measure(abs(slope))} in log odds"
    verb = "rose" if slope > 0 else "fell"
    return f"{outcome} {verb} by {size} per unit of {names[0]} ({test.apa})."


def lost_by_correction(tests: pd.DataFrame, settings: StatisticsSettings) -> list[str]:
    """Each term has its own p, as is usual. A finding that depends on this says so."""
    is_lost = corrected(tests["p"], settings.correction) >= settings.alpha
    return [
        f"Corrected for the model's {len(tests)} terms, {term} is not significant."
        for term in tests["term"][is_lost & (tests["p"] < settings.alpha)]
    ]


def left_out(rows: pd.DataFrame, formula: Formula) -> list[str]:
    """What trials share, and the formula leaves out. Each makes p too small if it matters."""
    groups = [{variable.column for variable in random.group} for random in formula.random]
    lacking = []
    shown = rows.get("stimulus")  # In a search, many displays share a target.
    images = shown if shown is not None and shown.count() else image_column(rows)
    units = {"participants": rows["participant"], "images": images}
    for name, unit in units.items():
        least = MIN_SAMPLED_IMAGES if name == "images" else 2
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
    return [f"The model has no {' and no '.join(lacking)}, so p may be too small."] * bool(lacking)
