"""The page of a power analysis."""

import math

import numpy as np
import pandas as pd

from analysis.report.blocks import Block, Paragraph, Plot, Table
from analysis.report.page import Chapter, write_report
from analysis.report.style import COLOURS, GREY, new_figure, report_style
from analysis.sections.statistics.wording import describe, with_unit
from stimuli_tools.common.csv_text import write_csv
from stimuli_tools.common.outputs import results_in
from stimuli_tools.common.stored import versions
from study.folder import Study
from study.setup.power_inputs import SIMULATED
from study.setup.power_model import DEFAULT

WANTED_POWER = 0.8
_SHOWN = ["model", "coefficient", "effect", "size", "participants", "power", "ci_low", "ci_high"]
_TEST = ["model", "predictor"]


def write_power_report(
    study: Study, table: pd.DataFrame, variation: pd.DataFrame, seed: int
) -> list[str]:
    """Replace the study's ``power`` folder, and return the report's summary."""
    summary, alpha = _summarise(table, variation), study.settings.analysis.statistics.alpha
    with results_in(study.power).replacing() as draft, report_style():
        write_csv(table, draft / "power.csv")
        write_report(
            draft,
            title=f"Power: {study.settings.title}",
            summary=summary,
            parts=[Chapter("Power", _blocks(table, variation, alpha))],
            simulated=True,
            record={
                "seed": seed,
                "cohorts": int(table["cohorts"].max()),
                "versions": versions("numpy"),
            },
        )
    return summary


def _title(row: pd.Series) -> str:
    return f"{describe(row['measure'])} by {row['predictor']}"


def _summarise(power: pd.DataFrame, variation: pd.DataFrame) -> list[str]:
    """For each test and effect, the smallest size that reaches the wanted power; then the basis."""
    sentences = []
    for _, rows in power[power["effect"] > 0].groupby([*_TEST, "effect"]):
        enough, last = rows[rows["power"] >= WANTED_POWER], rows.iloc[-1]
        verdict = f"{last.participants} participants are too few for {WANTED_POWER:.0%} power"
        verdict += f" ({last.power:.0%})"
        if len(enough):
            first = enough.iloc[0]
            verdict = f"{first.participants} participants give {first.power:.0%} power"
        level = last.coefficient.removeprefix(last.predictor).strip("[]")
        size = with_unit(f"{last['size']:+.3g}", last.measure)
        size += f" for {level}" if level else " a unit"
        sentences.append(f"{_title(last)}, at effect {last.effect:g} ({size}): {verdict}.")
    for measure, rows in variation.groupby("measure", sort=False):
        sources = list(rows["source"].unique())
        sentence = f"{describe(str(measure))} varies as in {' and '.join(sources)}."
        if sources == [SIMULATED]:
            sentence += " Real people probably vary more, and so need a larger study: give --pilot."
        sentences.append(sentence)
    return sentences


def _blocks(power: pd.DataFrame, variation: pd.DataFrame, alpha: float) -> list[Block]:
    tests = [rows for _, rows in power.groupby(_TEST)]
    n_rows = math.ceil(len(tests) / 2)
    figure, grid = new_figure(9, 3.4 * n_rows, n_rows, min(2, len(tests)), sharey=True)
    panels = np.ravel(grid)
    for axes in panels[len(tests) :]:
        axes.remove()
    for axes, test in zip(panels, tests, strict=False):
        for number, (effect, rows) in enumerate(test.groupby("effect")):
            colour, sizes = COLOURS[number % len(COLOURS)], rows["participants"]
            axes.plot(sizes, rows["power"], "o-", color=colour, label=f"effect {effect:g}")
            axes.fill_between(
                sizes, rows["ci_low"], rows["ci_high"], color=colour, alpha=0.15, lw=0
            )
        for level in (alpha, WANTED_POWER):
            axes.axhline(level, color=GREY, linestyle=":")
        axes.set(title=_title(test.iloc[0]), xlabel="Participants", ylim=(0, 1.02))
    panels[0].set_ylabel("Share of cohorts that reject")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return [
        Paragraph(
            "Each cohort has this study's design, and is drawn from a mixed model with the planted "
            "effects and the standard deviations below. "
            "Choose the effect by its size in the measure's own unit, and add participants for "
            "those who will be excluded."
        ),
        *(
            Paragraph(f"Model {model}: {'the default test' if test == DEFAULT else test}.")
            for model, test in power.groupby("model")["test"].first().items()
        ),
        Plot(
            "power",
            figure,
            f"Power at alpha = {alpha:g}, with 95% Wilson intervals. "
            "At effect 0 it is the rate of false alarms.",
        ),
        Table("power", power[_SHOWN], "Power for each test, effect and number of participants."),
        Table(
            "variation",
            variation,
            "The standard deviations of the cohorts. Outside a linear model, they are on the scale "
            "of log odds or logarithms.",
        ),
    ]
