"""The page of a power analysis. It stands apart so that workers do without matplotlib."""

import math

import numpy as np
import pandas as pd

from analysis.report.blocks import Block, Paragraph, Plot, Table
from analysis.report.page import Chapter, write_report
from analysis.report.results import replacing_results
from analysis.report.style import COLOURS, GREY, new_figure, report_style
from protocols.registration import CONTRAST_TITLES, CONTRAST_UNITS
from stimuli_tools.common.stored import versions
from study.folder import Study

WANTED_POWER = 0.8


def write_power_report(study: Study, table: pd.DataFrame, seed: int) -> list[str]:
    """Replace the study's ``power`` folder, and return the report's summary."""
    summary, alpha = _summarise(table), study.settings.analysis.statistics.alpha
    with replacing_results(study.power) as draft, report_style():
        write_report(
            draft,
            title=f"Power: {study.settings.title}",
            summary=summary,
            parts=[Chapter("Power", _blocks(table, alpha))],
            simulated=True,
            record={
                "seed": seed,
                "cohorts": int(table["cohorts"].max()),
                "versions": versions("numpy"),
            },
        )
    return summary


def _summarise(power: pd.DataFrame) -> list[str]:
    """For each test and effect, the smallest simulated size that reaches the wanted power."""
    sentences = []
    for (predictor, effect), rows in power[power["effect"] > 0].groupby(["predictor", "effect"]):
        enough = rows.loc[rows["power"] >= WANTED_POWER, "participants"]
        verdict = (
            f"{enough.min()} participants give"
            if len(enough)
            else f"{rows['participants'].max()} participants are too few for"
        )
        estimate = rows.filter(like="estimate").iloc[-1, 0]
        size = (
            f"about {abs(estimate):.1f} {CONTRAST_UNITS[predictor]}"
            if predictor in CONTRAST_UNITS
            else f"about {estimate:+.3g}"
        )
        title = CONTRAST_TITLES.get(predictor, predictor)
        sentences.append(
            f"{title}, at effect {effect:g} ({size}): {verdict} {WANTED_POWER:.0%} power."
        )
    return sentences


def _blocks(power: pd.DataFrame, alpha: float) -> list[Block]:
    tests = sorted(set(power["predictor"]), key=lambda name: (name != "rating", name))
    n_rows = math.ceil(len(tests) / 2)
    figure, grid = new_figure(9, 3.4 * n_rows, n_rows, min(2, len(tests)), sharey=True)
    panels = np.ravel(grid)
    for axes in panels[len(tests) :]:
        axes.remove()
    for axes, predictor in zip(panels, tests, strict=False):
        curves = power[power["predictor"] == predictor].groupby("effect")
        for number, (effect, rows) in enumerate(curves):
            colour, sizes = COLOURS[number % len(COLOURS)], rows["participants"]
            axes.plot(sizes, rows["power"], "o-", color=colour, label=f"effect {effect:g}")
            axes.fill_between(
                sizes, rows["ci_low"], rows["ci_high"], color=colour, alpha=0.15, lw=0
            )
        for level in (alpha, WANTED_POWER):
            axes.axhline(level, color=GREY, linestyle=":")
        axes.set(
            title=CONTRAST_TITLES.get(predictor, predictor), xlabel="Participants", ylim=(0, 1.02)
        )
    panels[0].set_ylabel("Share of cohorts that reject")
    figure.legend(*panels[0].get_legend_handles_labels(), loc="outside right center")
    return [
        Paragraph(
            "Each cohort has this study's design and trials, and gets the test that the table "
            "names, one effect at a time. Without a pilot, the curves hold for the simulated "
            "observer's variation between people, images and trials; your participants may vary "
            "more. Choose the effect by its size in the measure's own unit."
        ),
        Plot(
            "power",
            figure,
            f"Power at alpha = {alpha:g}, with 95% Wilson intervals. "
            "At effect 0 it is the rate of false alarms.",
        ),
        Table("power", power, "Power for each test, effect and number of participants."),
    ]
