"""The report's privacy section: from gaze to ε, and what each way of choosing ε costs."""

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from analysis.gaze3p.ratings import SEARCH, rates_privacy
from analysis.gaze3p.sections.privacy.evaluation import (
    evaluate,
    learner_cells,
    query_cells,
    ranking_with_excess,
    unranked_notes,
)
from analysis.gaze3p.sections.privacy.levels import Levels
from analysis.privacy.budgets import SOURCE_IN_WORDS, caveats, mapping_tables, under_protection
from analysis.privacy.guarantee import rounded_up
from analysis.privacy.mappings import advantage, in_plain_words
from analysis.privacy.schemes import COMMON, at_mean, curve_schemes, levels_of_units, table_schemes
from analysis.privacy.settings import BudgetSource
from analysis.report.blocks import Finding
from analysis.sections.context import Context
from analysis.sections.findings import Findings, UnsupportedError

_PREDICTED: tuple[BudgetSource, ...] = ("gaze", "cautious_gaze")


def run(context: Context) -> Findings:
    """Evaluate every mechanism under every scheme of budgets, on the main search trials."""
    trials, settings = context.included(SEARCH), context.settings.privacy
    if not rates_privacy(context.dataset):
        raise UnsupportedError("It needs ratings of privacy, and these rate something else.")
    if trials["rating"].isna().all():
        raise UnsupportedError(
            "It needs rated main trials of a task named 'search'; there are none."
        )
    tables, notes = mapping_tables(settings, context.dataset.info.scale.levels)
    findings = Findings({"privacy_mappings": _mappings(tables)}, notes=notes)
    levels, source = Levels(context, trials), settings.budgets_from
    try:
        findings.tables["privacy_under_protection"] = _under_protection(levels, tables)
    except UnsupportedError as error:
        source = "ratings"
        notes.append(f"No budget was predicted from gaze; the stated ratings serve. {error}")
    owners = pd.factorize(trials["participant"])[0]
    schemes = table_schemes(tables, levels.of(source), owners, settings, context.seed)
    mean = next(scheme for scheme in schemes if scheme.name == settings.mapping).budgets.mean()
    equal = [at_mean(scheme, mean) for scheme in schemes]
    asked = tables[settings.mapping][levels_of_units(levels.of("ratings"), owners, settings) - 1]
    asked = np.where(trials["rating"].notna(), asked, np.nan)
    everything = [*schemes, *equal, *curve_schemes(len(trials))]
    # More threads would add floating-point numbers in another order than a worker does.
    with threadpool_limits(1):
        queries, query_notes = query_cells(context, everything)
        learners, learner_notes = learner_cells(context, everything)
        results, accounts = evaluate(context, [*learners, *queries])
    notes += [*query_notes, *learner_notes, *caveats(source)]
    is_query = results["benchmark"].isin([cell.benchmark for cell in queries])
    results = pd.concat([results[is_query], results[~is_query]]).assign(budgets_from=source)
    is_equal, on_curve = results.pop("at_equal_mean"), results["budgets"] == COMMON
    table = results[~on_curve & ~is_equal].reset_index(drop=True)
    at_equal = results.loc[is_equal, :"mean_budget"].assign(chance=results["chance"])
    notes += unranked_notes(table)
    findings.tables |= {
        "privacy": table,
        "privacy_ranking": ranking_with_excess(table, schemes, asked),
        "privacy_equal_budget": at_equal.reset_index(drop=True),
        "privacy_equal_budget_ranking": ranking_with_excess(at_equal, equal, asked),
        "privacy_curves": results[on_curve].drop(columns="budgets_from").reset_index(drop=True),
        "privacy_by_attribute": _by_attribute(trials, levels.of(source), tables),
    } | ({"privacy_spent": accounts} if len(accounts) else {})
    findings.summary = _summary(findings.tables, source, settings.mapping)
    return findings


def _mappings(tables: dict[str, np.ndarray]) -> pd.DataFrame:
    return pd.DataFrame(
        {
            "mapping": name,
            "level": level,
            "epsilon": epsilon,
            "advantage": float(advantage(epsilon)),
            "meaning": in_plain_words(epsilon),
        }
        for name, table in tables.items()
        for level, epsilon in enumerate(table, start=1)
    )


def _under_protection(levels: Levels, tables: dict[str, np.ndarray]) -> pd.DataFrame:
    rated = levels.trials["rating"].notna().to_numpy()
    stated = levels.of("ratings")[rated]
    return pd.DataFrame(
        {"budgets_from": source, "mapping": name, "trials": len(stated)}
        | under_protection(table[levels.of(source)[rated] - 1], table[stated - 1])
        for source in _PREDICTED
        for name, table in tables.items()
    )


def _by_attribute(
    trials: pd.DataFrame, used: np.ndarray, tables: dict[str, np.ndarray]
) -> pd.DataFrame:
    """The data of Figure 7: how many trials of each attribute have each level, and its ε."""
    attribute = trials["attribute"].fillna("unlabelled")
    counts = {
        "stated": trials.groupby([attribute, trials["rating"].rename("level")]).size(),
        "used": trials.groupby([attribute, pd.Series(used, trials.index, name="level")]).size(),
    }
    table = pd.concat(counts, axis=1).fillna(0).astype(int).add_suffix("_trials")
    table = table.sort_index().reset_index()
    at = table["level"].to_numpy(int) - 1
    return table.assign(**{f"epsilon_{name}": values[at] for name, values in tables.items()})


def _summary(tables: dict[str, pd.DataFrame], source: BudgetSource, mapping: str) -> list[str]:
    table, equal = tables["privacy"], tables["privacy_equal_budget_ranking"]
    total = table.loc[table["budgets"] == mapping, "participant_epsilon"].max()
    budgets = f"With budgets from {SOURCE_IN_WORDS[source]}"
    summary: list[str] = [f"{budgets}, no private result beats chance, so nothing is ranked."]
    if len(equal):
        best = equal.iloc[0]
        order = ", ".join(f"{row.budgets} ({row.mean_rank:.1f})" for row in equal.itertuples())
        text = (
            f"{budgets} and the same mean ε, the {best['budgets']} scheme ranked first of "
            f"{len(equal)} in utility."
        )
        caveat = "The order of the schemes is not tested."
        if excess := best["above_request"]:
            caveat += f" This one gives {excess:.0%} of trials more ε than their rating allows."
        summary = [
            Finding(
                text,
                figure="privacy-ranks",
                caveat=caveat,
                table="privacy_equal_budget_ranking",
                row=0,
            ),
            Finding(
                f"The schemes' mean ranks, best first: {order}.",
                figure="privacy-ranks",
                minor=True,
                table="privacy_equal_budget_ranking",
            ),
        ]
    text = (
        f"Under the {mapping} mapping, one participant's trials add up to as much as "
        f"ε = {rounded_up(total, 3)} in a single result."
    )
    summary.append(Finding(text, table="privacy_participant_epsilon"))
    found = tables.get("privacy_under_protection")
    if found is not None:
        shares = found[found["mapping"] == mapping].set_index("budgets_from")["under_protected"]
        text = (
            f"Gaze gives {shares['gaze']:.0%} of the trials a larger ε than their stated rating "
            f"would, and {shares['cautious_gaze']:.0%} at the cautious quantile."
        )
        row = (found["mapping"] == mapping).idxmax()
        summary.append(Finding(text, minor=True, table="privacy_under_protection", row=row))
    return summary
