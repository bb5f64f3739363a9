"""The statistics in plain sentences, and what a reader must know beside them."""

from typing import Any

import pandas as pd

from analysis.report.blocks import Finding
from analysis.sections.context import Context
from analysis.sections.statistics.hypotheses import Comparison
from analysis.sections.statistics.wording import describe, in_unit, with_unit
from analysis.stats import apa
from analysis.stats.nuisances import ORDER
from analysis.stats.rows import image_column
from stimuli_tools.common.errors import counted

_FEW_DF = 4


def summarise(
    tests: pd.DataFrame, comparisons: dict[str, Comparison], context: Context
) -> list[str]:
    """A finding for each planned test, and one for the exploratory tests of each comparison."""
    planned: list[str] = []
    explored: list[str] = []
    for name, rows in tests.groupby("comparison", sort=False):
        comparison = comparisons[name]
        if comparison.planned_features:
            planned.append(_summed_up(rows, comparison))
            continue
        planned += [_planned(row, context) for row in rows[rows["planned"]].itertuples()]
        if not rows["planned"].all():
            explored.append(_summed_up(rows[~rows["planned"]], comparison))
    return planned + explored


def agreement(table: pd.DataFrame) -> str:
    """The raters' agreement, from a row for each block."""
    size = table["apa"].iloc[0]
    if len(table) > 1:
        low, high = (apa.bounded(value) for value in (table["icc"].min(), table["icc"].max()))
        size = f"ICC(A,1) from {low} to {high} in {len(table)} blocks"
    share = max(table["icc"].mean(), 0)
    return Finding(
        f"Of the variance in ratings, {share:.0%} lay between images, and {1 - share:.0%} between "
        f"people who rated the same image ({size}).",
        minor=True,
        table="rater_agreement",
        row=0,
    )


def cautions(
    tests: pd.DataFrame, comparisons: dict[str, Comparison], context: Context
) -> list[str]:
    trials, notes = context.viewing, []
    if trials["participant"].nunique() == 1:
        notes.append("There is one participant, so the results say nothing about other people.")
    if image_column(trials) is None:
        notes.append(
            "The trials name no stimulus, so the default test allows for participants only. If "
            "stimuli were shared, import again with --column stimulus=YOUR_COLUMN."
        )
    for name, df in tests.groupby("comparison", sort=False)["df"].median().items():
        if df < _FEW_DF:
            notes.append(
                f"{comparisons[name].title}: there are few participants, images or attributes "
                f"({df:.1f} degrees of freedom), so only a very large effect can show."
            )
    return notes


def _planned(row: Any, context: Context) -> Finding:
    alpha, caveats = context.settings.statistics.alpha, []
    text = f"{describe(row.feature)} {row.finding}"
    if pd.isna(row.p):
        text += "."
    elif row.df1 > 1:
        text += f" (F test, {apa.p_value(row.p)})."
    elif row.significant:
        low, high = sorted(abs(limit) for limit in (row.ci_low, row.ci_high))
        interval = apa.interval(apa.measure(low), apa.measure(high), alpha)
        step = " a step" if row.contrast.startswith("per unit") else ""
        size = in_unit(abs(row.estimate), row.feature)
        text += f", by {size}{step} ({interval}, {apa.p_value(row.p)})."
    else:
        # The interval tells a small effect from one that the study could not have seen.
        interval = apa.interval(apa.measure(row.ci_low), apa.measure(row.ci_high), alpha)
        text += f" ({row.contrast}: {with_unit(interval, row.feature)}, {apa.p_value(row.p)})."
    if context.window_in_words:
        text += f" It was measured {context.window_in_words}."
    if row.p >= alpha and row.df < _FEW_DF:
        caveats.append("Only a very large effect could have shown.")
    if row.predictor == ORDER:
        caveats.append("The trial's number cannot be told apart from time on the task.")
    if row.significant and row.p_ranks >= alpha:
        caveats.append(f"On ranks, {apa.p_value(row.p_ranks)}, so extreme trials matter.")
    if row.significant and not row.n_images:
        caveats.append("The trials name no stimulus. If they share some, p is too small.")
    figure = f"statistics_{row.comparison}"
    if row.comparison == "same_image":  # It has no groups to draw.
        figure += "_effects"
    return _claim(text, row, figure, " ".join(caveats))


def _summed_up(rows: pd.DataFrame, comparison: Comparison) -> Finding:
    claims = rows.sort_values(["is_claim", "p_adjusted", "p"], ascending=[False, True, True])
    claims = claims.assign(significant=claims["significant"] & claims["is_claim"])
    clearest, count = next(claims.itertuples()), claims["significant"].sum()
    text = (
        f"{comparison.title}: after correction, {count} of "
        f"{counted(claims['p'].count(), 'test')} {'was' if count == 1 else 'were'} significant."
    )
    if not claims["p"].count():
        text = f"{comparison.title}: {describe(clearest.feature).lower()} {clearest.finding}."
    if count:
        p = apa.p_value(clearest.p_adjusted, "adjusted p")
        text += f" Most clearly: {describe(clearest.feature)} {clearest.finding} ({p})."
    if comparison.in_words:
        text = comparison.in_words(rows)
    return _claim(text, clearest, comparison.figure or f"statistics_{clearest.comparison}_effects")


def _claim(text: str, row: Any, figure: str, caveat: str = "") -> Finding:
    return Finding(
        text,
        figure=figure,
        caveat=caveat,
        planned=row.planned,
        significant=row.significant,
        measure=row.feature,
        predictor=row.predictor,
        estimate=row.estimate,
        p=row.p_adjusted,
        table="statistics",
        row=row.Index,
    )
