"""Draws the section on data quality."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.report.blocks import Block, Heading, Paragraph, Plot, Table
from analysis.report.style import COLOURS, GREY, new_figure, short
from analysis.sections.context import Context
from analysis.sections.findings import Findings
from analysis.sections.quality.compute import MEASURES
from analysis.sections.quality.methods import GUIDELINE

MAX_NAMED_PARTICIPANTS = 30


def draw(findings: Findings, context: Context) -> list[Block]:
    tables = findings.tables

    def table(name: str, caption: str, *, folded: bool = False) -> list[Block]:
        if name not in tables:
            return []
        return [Table(name, tables[name].dropna(axis=1, how="all"), caption, folded)]

    people = tables.get("quality_participants", pd.DataFrame(columns=list(MEASURES)))
    plots: list[Block] = []
    if drawn := [name for name in list(MEASURES)[:4] if people[name].notna().any()]:
        caption = (
            "Each participant's mean over all main trials. Crosses are participants who were left "
            "out, and dashed lines are the limits."
        )
        plots.append(Plot("quality_participants", _participants(people, drawn, context), caption))
    if "pupil_course" in tables:
        caption = "Pupil size over the included trials: mean of participants, ± standard error."
        plots.append(Plot("pupil_course", _pupil(tables["pupil_course"]), caption))
    return [
        Heading("Accuracy, precision and loss"),
        *table("quality_summary", "Participants' means over the included main trials."),
        *plots,
        *table("quality_participants", "Quality by participant.", folded=True),
        Heading("Exclusions"),
        *table(
            "exclusions",
            "The rules in the order in which they apply to the main trials. A trial counts under "
            "the first that removes it. Where the data do not allow a check, the trial stays.",
        ),
        Heading("A draft of the methods"),
        *map(Paragraph, findings.files["methods.txt"].decode().strip().split("\n\n")),
        *table("methods_checklist", f"The items of {GUIDELINE}.", folded=True),
        *table("feature_definitions", "The features of each trial.", folded=True),
    ]


def _participants(people: pd.DataFrame, measures: list[str], context: Context) -> Figure:
    rules = context.settings.exclusion
    limits = {"accuracy_deg": rules.max_error_deg, "data_loss": rules.max_participant_data_loss}
    figure, grid = new_figure(
        9, 0.7 + 1.1 * len(measures), len(measures), sharex=True, squeeze=False
    )
    places = np.arange(len(people))
    unclipped = {"clip_on": False, "in_layout": False}
    left_out = people["exclusion_reason"].notna().to_numpy()
    for axes, name in zip(grid[:, 0], measures, strict=True):
        values = people[name].to_numpy()
        axes.plot(places[~left_out], values[~left_out], "o", markersize=4, **unclipped)
        axes.plot(places[left_out], values[left_out], "x", color=COLOURS[1], **unclipped)
        top = 1.15 * np.nanmax(values) or 1
        if limits.get(name, np.inf) < 5 * top:  # A far limit would flatten the points.
            axes.axhline(limits[name], color=GREY, linestyle="--", linewidth=0.8)
            top = max(top, 1.15 * limits[name])
        axes.set(title=MEASURES[name], ylim=(0, top), xlim=(-1, len(people)))
        axes.grid(axis="y")
    every = -(-len(people) // MAX_NAMED_PARTICIPANTS)
    names = [short(name, 12) for name in people["participant"][::every]]
    axes.set_xticks(places[::every], names, rotation=90)
    return figure


def _pupil(course: pd.DataFrame) -> Figure:
    figure, axes = new_figure(6.5, 2.4)
    tasks = list(course.groupby("task"))[: len(COLOURS)]
    for (task, rows), colour in zip(tasks, COLOURS, strict=False):
        mean, error = rows["change_percent"], rows["sem_percent"]
        axes.fill_between(
            rows["time_ms"], mean - error, mean + error, color=colour, alpha=0.2, lw=0
        )
        axes.plot(rows["time_ms"], mean, color=colour, label=short(str(task).replace("_", " ")))
    axes.axhline(0, color=GREY, linewidth=0.6)
    axes.set(xlabel="Time from stimulus onset (ms)", ylabel="Change from baseline (%)")
    figure.legend(loc="outside right center")
    return figure
