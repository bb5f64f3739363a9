"""Draws the privacy section: Figure 7, Table 4 and the privacy-utility curves."""

from itertools import cycle

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.patches import Patch

from analysis.gaze3p.sections.privacy.evaluation import CELL, MAIN_METRICS
from analysis.privacy.budgets import SOURCE_IN_WORDS
from analysis.privacy.schemes import PLAIN
from analysis.report.blocks import Block, Heading, Paragraph, Plot, Table
from analysis.report.style import COLOURS, GREY, INK, new_figure, short
from analysis.sections.context import Context
from analysis.sections.findings import Findings
from stimuli_tools.gaze3p.vocabulary import NAMES

MAX_ATTRIBUTES = 40
_MARKERS = "osD^vP*X"
_CONTROLS = ("static", "random", "shuffled")


def draw(findings: Findings, context: Context) -> list[Block]:
    tables = findings.tables
    results = tables["privacy"][tables["privacy"]["metric"].isin(MAIN_METRICS)]
    source = SOURCE_IN_WORDS[results["budgets_from"].iloc[0]]
    return [
        *_budget_blocks(tables, source, context),
        *_utility_blocks(tables, results, source, context),
        *_guarantee_blocks(tables, results, context.settings.privacy.mapping),
    ]


def _budget_blocks(tables: dict[str, pd.DataFrame], source: str, context: Context) -> list[Block]:
    mappings = tables["privacy_mappings"]
    blocks: list[Block] = [
        Heading("From a rating to ε"),
        Plot(
            "privacy-mappings",
            _mapping_curves(mappings),
            "How each mapping turns a rating into a budget. On the right, an adversary sees one "
            "result, knows all other trials, and must tell two versions of this one apart.",
        ),
        Table("privacy_mappings", mappings, "Each ε in plain words.", folded=True),
        Plot(
            "privacy-by-attribute",
            _figure_7(tables["privacy_by_attribute"], context.dataset.info.scale.levels),
            f"Figure 7 of Gaze3P, for these search trials. Left: the stated ratings. Right: the "
            f"mean ε that each mapping gives the attribute's trials, from {source}, split by the "
            f"level that it comes from. Up to {MAX_ATTRIBUTES} attributes are shown.",
        ),
    ]
    if "privacy_under_protection" in tables:
        caption = (
            "The share of trials whose predicted ε is larger (under-protected) or smaller than "
            "that of the stated rating. Each prediction comes from a model of other "
            "participants. Cautious gaze takes the "
            f"{context.settings.privacy.cautious_quantile:g} quantile of the "
            "predicted rating instead of its median."
        )
        blocks.append(
            Table("privacy_under_protection", tables["privacy_under_protection"], caption)
        )
    return blocks


def _utility_blocks(
    tables: dict[str, pd.DataFrame], results: pd.DataFrame, source: str, context: Context
) -> list[Block]:
    settings = context.settings.privacy
    errors, scores = (results[results["metric"] == metric] for metric in MAIN_METRICS)
    answers = tables["privacy"].query("metric == 'answer' and budgets == @PLAIN")
    truths = ", ".join(
        f"{row.benchmark} {row.mean:g}" for row in answers.drop_duplicates("benchmark").itertuples()
    )
    blocks: list[Block] = [
        Heading("What privacy costs"),
        Paragraph(
            f"This is Table 4 of Gaze3P for these data, with budgets from {source}. Plain adds no "
            f"noise. Static gives every trial ε = {settings.eps_min:g}. Random draws budgets from "
            f"the same range, and shuffled deals out those of the {settings.mapping} mapping anew, "
            "so neither respects a rating. The intervals (95%) cover the noise of repeated runs, "
            "not the choice of participants. The noise is seeded and the plain values are shown, "
            "so this section is itself not private: publish with gazelab release."
        ),
        Table(
            "privacy",
            _wide(errors[errors["budgets"] != PLAIN], "{:.1f}"),
            f"Queries: mean absolute error over {errors['runs'].max()} runs; lower is better. The "
            f"plain answers, whose error is 0, are: {truths}. Median and minimum "
            "are of a trial's fixations.",
        ),
    ]
    if len(scores):
        caption = (
            f"Learners: accuracy at predicting the search target over {scores['runs'].max()} runs; "
            f"higher is better. Always naming the commonest target scores "
            f"{scores['majority'].iloc[0]:.2f}, and luck can reach {scores['chance'].iloc[0]:.2f}."
        )
        blocks.append(Table("privacy", _wide(scores.drop(columns="mechanism"), "{:.2f}"), caption))
    curves = tables["privacy_curves"][tables["privacy_curves"]["metric"].isin(MAIN_METRICS)]
    return [
        *blocks,
        Table(
            "privacy_ranking",
            tables["privacy_ranking"],
            "Each scheme's mean rank over the benchmarks (1 is best), and the rows in which its "
            "interval overlaps the best one's. Above request is the share of trials that get more "
            f"ε than the {settings.mapping} mapping gives their stated rating. A scheme that "
            "spends more does better for that alone. Minimum ignores personal budgets and is left "
            "out, as is a row that stays at chance.",
        ),
        Table(
            "privacy_equal_budget_ranking",
            tables["privacy_equal_budget_ranking"],
            "The same, with every scheme stretched to the mean ε of the "
            f"{settings.mapping} mapping. Static then gives everyone that mean.",
        ),
        *_ranks(tables["privacy_equal_budget_ranking"]),
        Plot(
            "privacy-utility",
            _curves(curves, results),
            "Privacy against utility. Lines give every trial one common ε, with 95% bands; the "
            "dashed line is the plain result. Markers put each scheme at its mean ε (for queries, "
            "under the exponential mechanism).",
        ),
    ]


def _ranks(ranking: pd.DataFrame) -> list[Block]:
    if ranking.empty:
        return []
    figure, (ranks, excess) = new_figure(7, 0.9 + 0.22 * len(ranking), 1, 2, sharey=True)
    places = np.arange(len(ranking))
    ranks.plot(ranking["mean_rank"], places, "o", color=COLOURS[0])
    ranks.set_yticks(places, [short(name) for name in ranking["budgets"]])
    ranks.set(xlabel="Mean rank in utility (1 is best)", xlim=(0.8, len(ranking) + 0.2))
    ranks.set_ylim(len(ranking) - 0.4, -0.6)
    ranks.grid(axis="y")
    excess.barh(places, 100 * ranking["above_request"], 0.6, color=GREY)
    excess.set(xlabel="Trials with more ε than their rating allows (%)", xlim=(0, 100))
    return [Plot("privacy-ranks", figure, "The schemes of budgets, all at the same mean ε.")]


def _guarantee_blocks(
    tables: dict[str, pd.DataFrame], results: pd.DataFrame, mapping: str
) -> list[Block]:
    private = results[results["budgets"] != PLAIN]
    terms = private.groupby(CELL, sort=False)[
        ["unit", "neighbours", "delta", "participant_delta"]
    ].max()
    totals = private.pivot_table("participant_epsilon", CELL, "budgets", sort=False)
    blocks: list[Block] = [
        Heading("What is promised"),
        Table(
            "privacy",
            terms.reset_index(),
            "The terms of each result. The last column is the largest δ for a participant as a "
            "whole; at 1, nothing is promised for them.",
        ),
        Table(
            "privacy_participant_epsilon",
            totals.reset_index(),
            "The largest ε that one participant's trials add up to in a single result. Above "
            'about 7 it means no real protection; unit = "participant" protects people as a whole.',
        ),
    ]
    if "privacy_spent" in tables:
        spent = tables["privacy_spent"][tables["privacy_spent"]["budgets"] == mapping]
        spent = spent.drop(columns=["mechanism", "budgets", "steps"], errors="ignore")
        caption = (
            f"The ε that each budget group really spent in training under the {mapping} mapping; "
            "DP-SGD's and PATE's are by Opacus. The file has every scheme."
        )
        blocks.append(Table("privacy_spent", spent, caption, folded=True))
    return blocks


def _wide(rows: pd.DataFrame, number: str) -> pd.DataFrame:
    # The interval is one word, so that a narrow column breaks after the mean.
    template = f"{number} [{number},\u00a0{number}]"
    cells = [template.format(*row) for row in rows[["mean", "ci_low", "ci_high"]].to_numpy()]
    index = [name for name in CELL if name in rows]
    wide = rows.assign(cell=cells).pivot_table("cell", index, "budgets", "first", sort=False)
    return wide.reset_index()


def _mapping_curves(mappings: pd.DataFrame) -> Figure:
    figure, (left, right) = new_figure(9, 2.6, 1, 2)
    for (name, rows), marker in zip(mappings.groupby("mapping", sort=False), cycle(_MARKERS)):
        left.plot(rows["level"], rows["epsilon"], marker=marker, markersize=4, label=name)
        right.plot(rows["level"], 50 * (1 + rows["advantage"]), marker=marker, markersize=4)
    for axes, label in ((left, "ε"), (right, "Adversary is right at most (%)")):
        axes.set(
            xlabel="Rating (1 is very private)", ylabel=label, xticks=mappings["level"].unique()
        )
    left.legend()
    return figure


def _figure_7(table: pd.DataFrame, n_levels: int) -> Figure:
    by_level = table.set_index(["attribute", "level"]).unstack("level", fill_value=0)
    by_level = by_level.loc[by_level["used_trials"].sum(axis=1).nlargest(MAX_ATTRIBUTES).index]
    stated, used = (
        by_level[name].div(by_level[name].sum(axis=1).clip(lower=1), axis=0)
        for name in ("stated_trials", "used_trials")
    )
    order = (stated * stated.columns.astype(int)).sum(axis=1).sort_values(kind="stable").index
    epsilons = [name for name in table if name.startswith("epsilon_")]
    figure, axes = new_figure(
        9,
        1.3 + 0.17 * len(order),
        1,
        1 + len(epsilons),
        sharey=True,
        width_ratios=[2.4] + [1] * len(epsilons),
    )
    colours = mpl.colormaps["RdYlBu"](np.linspace(0.05, 0.95, n_levels))
    _stack(axes[0], stated.loc[order], colours)
    axes[0].set(
        title="Stated ratings", xlabel="Share of trials", xlim=(0, 1), ylim=(len(order) - 0.4, -0.6)
    )
    axes[0].set_yticks(range(len(order)), [short(NAMES.get(name, name)) for name in order])
    parts = {name: (used * by_level[name]).loc[order] for name in epsilons}
    longest = max(part.sum(axis=1).max() for part in parts.values())
    for panel, (name, part) in zip(axes[1:], parts.items(), strict=True):
        _stack(panel, part, colours)
        panel.set(title=name.removeprefix("epsilon_"), xlabel="Mean ε", xlim=(0, longest))
    ends = {1: "1 very private", n_levels: f"{n_levels} very safe"}
    keys = [
        Patch(color=colour, label=ends.get(level, level)) for level, colour in enumerate(colours, 1)
    ]
    figure.legend(handles=keys, loc="outside lower center", ncols=n_levels, columnspacing=1)
    return figure


def _stack(axes: Axes, widths: pd.DataFrame, colours: np.ndarray) -> None:
    lefts = widths.cumsum(axis=1) - widths
    for level in widths:
        axes.barh(range(len(widths)), widths[level], left=lefts[level], color=colours[level - 1])


def _curves(curves: pd.DataFrame, results: pd.DataFrame) -> Figure:
    benchmarks = curves["benchmark"].unique()
    n_rows = -(-len(benchmarks) // 4)
    figure, grid = new_figure(9, 0.6 + 2.2 * n_rows, n_rows, 4, squeeze=False)
    for axes in grid.flat[len(benchmarks) :]:
        axes.remove()
    for axes, benchmark in zip(grid.flat, benchmarks, strict=False):
        _curve(axes, *(table[table["benchmark"] == benchmark] for table in (curves, results)))
    handles, labels = grid.flat[0].get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=5)
    return figure


def _curve(axes: Axes, curves: pd.DataFrame, results: pd.DataFrame) -> None:
    mechanisms, metric = curves["mechanism"].unique(), curves["metric"].iloc[0]
    for mechanism, colour in zip(mechanisms[::-1], (INK, "#aab2bb"), strict=False):
        rows = curves[curves["mechanism"] == mechanism]
        label = f"common ε, {mechanism} mechanism" if colour != INK else "common ε"
        axes.plot(rows["mean_budget"], rows["mean"], color=colour, linewidth=1, label=label)
        axes.fill_between(
            rows["mean_budget"],
            rows["ci_low"],
            rows["ci_high"],
            color=colour,
            alpha=0.15,
            linewidth=0,
        )
    cells = results[results["mechanism"] == mechanisms[-1]].set_index("budgets")
    axes.axhline(cells.at[PLAIN, "mean"], color=GREY, linestyle="--", linewidth=0.8)
    mappings = cells.index.difference([PLAIN, *_CONTROLS], sort=False)
    styles = [
        *zip(mappings, cycle(COLOURS), cycle(_MARKERS)),
        *((name, GREY, marker) for name, marker in zip(_CONTROLS, "+x1", strict=True)),
    ]
    for name, colour, marker in styles:
        x, y = cells.loc[name, ["mean_budget", "mean"]]
        axes.plot(x, y, marker, color=colour, markersize=5, label=name)
    axes.set(title=curves["benchmark"].iloc[0].replace("_", " "), xscale="log", xlabel="ε")
    axes.set_ylabel(metric.replace("_", " "))
    if metric == "accuracy":
        axes.set_ylim(0, 1)
