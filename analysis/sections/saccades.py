"""The saccades section: how soon the first saccade began, and whether it went the right way."""

import numpy as np
import pandas as pd

from analysis.events.detect import NOMINAL_PX_PER_DEG
from analysis.features.first_saccade import MAX_ERROR_DEG, MIN_AMPLITUDE_DEG, MIN_LATENCY_MS
from analysis.report.blocks import Block, Finding, Heading, Paragraph, Plot, Table
from analysis.report.style import COLOURS, new_figure, short
from analysis.sections.context import Context
from analysis.sections.findings import Findings, UnsupportedError

MAX_TASKS = 4


def run(context: Context) -> Findings:
    """Describe each task. A model of ``saccade_latency_ms`` or ``saccade_correct`` tests them."""
    trials = context.viewing.astype({"saccade_correct": float})
    if not trials["saccade_correct"].count():
        raise UnsupportedError(
            "It takes saccades, and a column correct_side or a target among several images."
        )
    trials = trials[trials.groupby("task")["saccade_correct"].transform("count") > 0]
    latency_ms = trials["saccade_latency_ms"]
    measures = {
        "correct_share": trials["saccade_correct"],
        "correct_latency_ms": latency_ms.where(trials["saccade_correct"] == 1),
        "error_latency_ms": latency_ms.where(trials["saccade_correct"] == 0),
        "anticipation_share": (latency_ms < MIN_LATENCY_MS).where(latency_ms.notna()).astype(float),
    }
    people = pd.DataFrame(measures).groupby([trials["task"], trials["participant"]]).mean()
    table = (
        people.groupby("task").mean().assign(n=trials.groupby("task")["saccade_correct"].count())
    )
    sentences = []
    for task, row in table.iterrows():
        when = f", after {row.correct_latency_ms:.0f} ms" if row.correct_share else ""
        where = f"In {task}, " if len(context.tested_tasks) > 1 else ""
        sentences.append(
            f"{where}{row.correct_share:.0%} of the first saccades went the right way{when}."
        )
    # A study that names its places asks where gaze goes. In a search that is a side issue.
    placements = context.dataset.placements
    minor = len(placements) > 0 and not placements["name"].count()
    finding = Finding(
        " ".join(sentences), figure="saccade_latencies", minor=minor, table="saccade_summary", row=0
    )
    tables = {"saccade_summary": table.reset_index(), "saccade_participants": people.reset_index()}
    return Findings(tables, [finding])


def draw(findings: Findings, context: Context) -> list[Block]:
    table, trials = findings.tables["saccade_summary"], context.viewing
    trials, tasks = trials.dropna(subset="saccade_correct"), table["task"][:MAX_TASKS]
    figure, grid = new_figure(
        min(9, 2 + 3 * len(tasks)), 2.6, 1, len(tasks), sharex=True, sharey=True, squeeze=False
    )
    edges_ms = np.linspace(0, 1.2 * trials["saccade_latency_ms"].quantile(0.99), 31)
    for axes, task in zip(grid[0], tasks, strict=True):
        own = trials[trials["task"] == task]
        ways = [own["saccade_latency_ms"][own["saccade_correct"] == way] for way in (True, False)]
        labels = "The right way", "The wrong way"
        axes.hist(ways, edges_ms, stacked=True, color=COLOURS[:2], label=labels)
        axes.set(title=short(task) if len(context.tested_tasks) > 1 else "", xlabel="Latency (ms)")
    grid[0, 0].set_ylabel("Trials")
    figure.legend(*axes.get_legend_handles_labels(), loc="outside lower center", ncols=2)
    text = (
        f"The first saccade is the first of {MIN_AMPLITUDE_DEG}° or more. It went the right way if "
        f"it headed within {MAX_ERROR_DEG}° of the side or place that the trials name as right, "
        f"or else of the target. One that began before {MIN_LATENCY_MS} ms is an anticipation, "
        "and no answer."
    )
    if not all(context.dataset.screens()):
        text += f" Where the screen is unknown, a degree is taken to be {NOMINAL_PX_PER_DEG:g} px."
    return [
        Heading("Latency and direction"),
        Plot("saccade_latencies", figure, "When the first saccade of each trial began."),
        Paragraph(text),
        Table("saccade_summary", table, "Means of the participants"),
    ]
