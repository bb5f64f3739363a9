"""Draws the areas section."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from analysis.dataset.schema import TRIAL_KEY
from analysis.features.chance import DRAWS
from analysis.report.blocks import Block, Heading, Paragraph, Plot, Table
from analysis.report.style import COLOURS, GREY, INK, new_figure, short
from analysis.sections.context import Context
from analysis.sections.findings import Findings

MAX_WORDS = 30
_CHANCE = (
    f"Chance is what an area gets when the same person's gaze from up to {DRAWS} other stimuli is "
    "laid on it. That allows for its size and place, and for habits such as looking at the centre. "
    "An area that has the same place in every stimulus therefore always equals its chance."
)
_CAPTIONS = {
    "area_summary": "Each measure: the mean of the participants, in the trials that have the area",
    "area_tests": "The share of dwell against chance. p is the larger of that of a mixed model, "
    "and that of swapping gaze between stimuli",
    "area_transitions": "Moves between areas, in the mean trial that has areas",
}


def draw(findings: Findings, context: Context) -> list[Block]:
    tables = findings.tables
    blocks: list[Block] = []
    if "area_summary" in tables:
        people = tables["area_participants"]
        caption = "The share of dwell in each kind of area. Bars are means, and dots participants."
        blocks += [Heading("Dwell and visits"), Plot("area_shares", _shares(people), caption)]
        blocks += [Paragraph(_CHANCE)] * bool(people["chance_dwell_share"].count())
        for name in (name for name in _CAPTIONS if name in tables):
            shown = tables[name].drop(columns="model", errors="ignore").dropna(axis=1, how="all")
            blocks.append(Table(name, shown, _CAPTIONS[name], folded=name != "area_summary"))
    if "reading_summary" in tables:
        words = context.areas.merge(context.viewing[TRIAL_KEY])
        means = "Means of the participants. The last three measures are shares of the words"
        blocks += [
            Heading("Reading"),
            Plot(
                "reading_words",
                _words(words),
                "Means by the word's place, as far as a quarter of the texts go.",
            ),
            Table("reading_summary", tables["reading_summary"], means),
        ]
    return blocks


def _shares(people: pd.DataFrame) -> Figure:
    means = people.groupby("area").mean(numeric_only=True).sort_values("dwell_share")
    figure, axes = new_figure(7, 1.2 + 0.4 * len(means))
    y = pd.Series(np.arange(len(means)), means.index)
    axes.barh(y, means["dwell_share"], 0.6, color=COLOURS[5], label="Observed")
    axes.plot(people["dwell_share"], people["area"].map(y), ".", color=COLOURS[0], alpha=0.6)
    marks = {"chance_dwell_share": ("By chance", INK), "size_share": ("By size alone", GREY)}
    for name, (label, colour) in marks.items():
        if means[name].count():
            style = ":" if name == "size_share" else "-"
            axes.vlines(means[name], y - 0.38, y + 0.38, colour, style, label=label, zorder=3)
    axes.set_yticks(y, [short(name) for name in means.index])
    axes.set(xlabel="Share of dwell", xlim=(0, None), ylim=(-0.6, len(means) - 0.4))
    axes.xaxis.set_major_formatter(PercentFormatter(1, 0))
    figure.legend(loc="outside lower center", ncols=3)
    return figure


def _words(words: pd.DataFrame) -> Figure:
    counts = words["word_number"].value_counts()
    usual = counts.index[(counts >= counts.max() / 4) & (counts.index <= MAX_WORDS)]
    each = words[words["word_number"].isin(usual)].groupby("word_number")
    figure, grid = new_figure(8, 2.6, 1, 2, sharex=True)
    durations = {"gaze_duration_ms": "Gaze duration", "go_past_ms": "Go-past time"}
    shares = {"skipped": "Skipped", "regression_out": "Left by a regression"}
    for axes, names, unit in zip(grid, (durations, shares), ("ms", "Share"), strict=True):
        for name, label in names.items():
            means = each[name].mean().astype(float)
            axes.plot(means.index, means, "o-", markersize=3, label=label)
        axes.set(xlabel="Word", ylabel=unit, ylim=(0, None))
        axes.xaxis.set_major_locator(MaxNLocator(integer=True))
        axes.legend(loc="lower left", bbox_to_anchor=(0, 1), ncols=2)
    return figure
