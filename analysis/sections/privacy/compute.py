"""The report's privacy section: from gaze to ε, and what each way of choosing ε costs."""

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from analysis.privacy.budgets import SOURCE_IN_WORDS, caveats, mapping_tables, under_protection
from analysis.privacy.mappings import advantage, in_plain_words
from analysis.privacy.schemes import COMMON, PLAIN, curve_schemes, table_schemes
from analysis.privacy.settings import BudgetSource
from analysis.sections.context import Context
from analysis.sections.findings import Findings, UnsupportedError
from analysis.sections.privacy.evaluation import evaluate, learner_cells, query_cells
from analysis.sections.privacy.levels import Levels

MAIN_METRICS = ("absolute_error", "accuracy")
CELL = ["benchmark", "mechanism"]
_PREDICTED: tuple[BudgetSource, ...] = ("gaze", "cautious_gaze")


def run(context: Context) -> Findings:
    """Evaluate every mechanism under every scheme of budgets, on the main search trials."""
    trials, settings = context.search, context.settings.privacy
    if not context.rates_privacy:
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
    schemes += curve_schemes(len(trials))
    # More threads would add floating-point numbers in another order than a worker does.
    with threadpool_limits(1):
        queries, query_notes = query_cells(context, schemes)
        learners, learner_notes = learner_cells(context, schemes)
        results, accounts = evaluate(context, [*learners, *queries])
    notes += [*query_notes, *learner_notes, *caveats(source, settings.eps_max)]
    is_query = results["benchmark"].isin([cell.benchmark for cell in queries])
    results = pd.concat([results[is_query], results[~is_query]]).assign(budgets_from=source)
    on_curve = results["budgets"] == COMMON
    table = results[~on_curve].reset_index(drop=True)
    ranks = ranking(table)
    findings.tables |= {
        "privacy": table,
        "privacy_ranking": ranks,
        "privacy_curves": results[on_curve].drop(columns="budgets_from").reset_index(drop=True),
        "privacy_by_attribute": _by_attribute(trials, levels.of(source), tables),
    } | ({"privacy_spent": accounts} if len(accounts) else {})
    findings.summary = _summary(findings.tables, source, settings.mapping)
    return findings


def ranking(table: pd.DataFrame) -> pd.DataFrame:
    """Rank the schemes within each row of Table 4, and average the ranks over the benchmarks.

    Minimum is left out, since it ignores all budgets but the smallest.
    """
    rows = table[table["metric"].isin(MAIN_METRICS) & (table["budgets"] != PLAIN)]
    rows = rows[rows["mechanism"] != "minimum"]
    is_error = rows["metric"] == "absolute_error"
    rows = rows.assign(
        loss=rows["mean"].where(is_error, -rows["mean"]),
        at_best=rows["ci_low"].where(is_error, -rows["ci_high"]),
        at_worst=rows["ci_high"].where(is_error, -rows["ci_low"]),
    )
    by_row = rows.groupby(CELL)
    leader_at_worst = rows["at_worst"].loc[by_row["loss"].transform("idxmin")].to_numpy()
    rows = rows.assign(rank=by_row["loss"].rank(), near_best=rows["at_best"] <= leader_at_worst)
    by_benchmark = rows.groupby(["budgets", "benchmark"])["rank"].mean()
    ranks = rows.groupby("budgets").agg(
        rows=("rank", "size"),
        rows_near_best=("near_best", "sum"),
        mean_budget=("mean_budget", "first"),
    )
    ranks.insert(0, "mean_rank", by_benchmark.groupby("budgets").mean())
    return ranks.sort_values("mean_rank", kind="stable").reset_index()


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
    ranks, table = tables["privacy_ranking"], tables["privacy"]
    order = ", ".join(f"{row.budgets} ({row.mean_rank:.1f})" for row in ranks.itertuples())
    total = table.loc[table["budgets"] == mapping, "participant_epsilon"].max()
    summary = [
        f"With budgets from {SOURCE_IN_WORDS[source]}, the schemes rank by utility (mean rank, "
        f"best first): {order}. Under the {mapping} mapping, one participant's trials add up to "
        f"as much as ε = {total:.3g} in a single result."
    ]
    if (found := tables.get("privacy_under_protection")) is not None:
        shares = found[found["mapping"] == mapping].set_index("budgets_from")["under_protected"]
        summary.append(
            f"Gaze gives {shares['gaze']:.0%} of the trials a larger ε than their stated rating "
            f"would, and {shares['cautious_gaze']:.0%} at the cautious quantile."
        )
    return summary
