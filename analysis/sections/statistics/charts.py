"""The statistics section's charts, each drawn from one of its tables."""

import textwrap

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.report.style import COLOURS, FAINT, GREY, INK, new_figure, short
from analysis.sections.statistics.wording import describe, unit_of
from analysis.stats.rows import is_quantity

MAX_GROUPS = 12
MAX_TERMS = 4


def boxes(descriptives: pd.DataFrame, features: list[str]) -> Figure:
    """A panel for each feature, with a box for each group."""
    groups = descriptives["group"].nunique()
    features = features[: 1 if groups > MAX_GROUPS else 3]
    width_in = 9 if groups > MAX_GROUPS else 3 * len(features)
    is_crowded = descriptives["group"].str.len().clip(upper=18).max() * groups > 30
    figure, grid = new_figure(width_in, 2.6 + 0.8 * is_crowded, 1, len(features), squeeze=False)
    for axes, feature in zip(grid[0], features, strict=True):
        rows = descriptives[descriptives["feature"] == feature]
        places = np.arange(len(rows))
        axes.vlines(places, rows["q10"], rows["q90"], color=GREY, linewidth=0.8)
        axes.bar(places, rows["q75"] - rows["q25"], 0.55, rows["q25"], color="#b9d7ea", zorder=2)
        axes.hlines(rows["median"], places - 0.275, places + 0.275, color=COLOURS[0], zorder=3)
        axes.plot(places, rows["mean"], "o", color=INK, markersize=3, zorder=4)
        slant = {"rotation": 45, "ha": "right", "rotation_mode": "anchor"} if is_crowded else {}
        axes.set_xticks(places, [short(group, 18) for group in rows["group"]], **slant)
        axes.set(title=textwrap.fill(describe(feature), 32), ylabel=unit_of(feature))
        axes.set(xlabel=short(rows["predictor"].iloc[0]), xlim=(-0.7, len(rows) - 0.3))
        axes.use_sticky_edges = False
        axes.grid(axis="y")
    return figure


def forest(tests: pd.DataFrame, scale: str) -> Figure:
    """Each feature's standardised effect with its interval, largest first."""
    tests = tests.dropna(subset="p").sort_values("effect", kind="stable")
    figure, axes = new_figure(8, 0.8 + 0.165 * len(tests))
    places = np.arange(len(tests))
    colours = np.where(tests["significant"], COLOURS[0], "#9aa5b1")
    axes.axvline(0, color=GREY, linewidth=0.6)
    axes.hlines(places, tests["effect_ci_low"], tests["effect_ci_high"], color=colours)
    faces = np.where(tests["significant"], COLOURS[0], "white")
    axes.scatter(tests["effect"], places, 20, faces, edgecolors=colours, zorder=3)
    axes.set_yticks(places, [describe(feature) for feature in tests["feature"]], size=8)
    axes.set(xlabel=short(scale, 70), ylim=(-0.8, len(tests) - 0.2))
    axes.tick_params(axis="y", length=0)
    axes.spines["left"].set_visible(False)
    axes.grid(axis="y", color=FAINT, linewidth=0.4)
    return figure


def model_means(panels: list[tuple[str, pd.DataFrame]], outcome: str) -> Figure:
    """A panel for each of a model's first terms. A second factor's levels get colours."""
    panels = panels[:MAX_TERMS]
    width_in = min(9, 3.2 * len(panels) + 0.6)
    figure, grid = new_figure(width_in, 2.8, 1, len(panels), squeeze=False, sharey=True)
    for axes, (term, rows) in zip(grid[0], panels, strict=True):
        is_number, levels = is_quantity(rows["level"]), list(rows["level"].unique())
        series = rows.groupby(rows.get("by", rows["term"]).astype("str").fillna(""), sort=False)
        for n, (name, own) in enumerate(series):
            middle, low, high = own[["estimate", "ci_low", "ci_high"]].to_numpy().T
            aside = 0.4 * (n - (series.ngroups - 1) / 2) / series.ngroups
            x = own["level"] if is_number else np.arange(len(own)) + aside
            style = {"fmt": "o-" if is_number else "o", "c": None if series.ngroups > 1 else INK}
            axes.errorbar(x, middle, (middle - low, high - middle), label=short(name), **style)
        first, _, second = term.partition(":")
        if series.ngroups > 1:
            axes.legend(title=short(second), loc="lower left", bbox_to_anchor=(0, 1), ncols=3)
        if not is_number:
            slant = {"rotation": 45, "ha": "right"} if len("".join(levels)) > 30 else {}
            axes.set_xticks(range(len(levels)), [short(level, 18) for level in levels], **slant)
            axes.set_xlim(-0.6, len(levels) - 0.4)
        axes.set_xlabel(short(first))
        axes.grid(axis="y")
    grid[0, 0].set_ylabel(textwrap.fill(short(outcome, 80), 36))
    return figure


def coefficients(table: pd.DataFrame) -> Figure:
    """A model's coefficients with their intervals. The intercept would dwarf the others."""
    slopes = table[table["term"] != "(Intercept)"]
    rows = slopes if len(slopes) else table
    figure, axes = new_figure(6, 0.9 + 0.25 * len(rows))
    places = np.arange(len(rows))
    axes.axvline(0, color=GREY, linewidth=0.6)
    axes.hlines(places, rows["ci_low"], rows["ci_high"], color=COLOURS[0])
    axes.plot(rows["estimate"], places, "o", color=COLOURS[0])
    axes.set_yticks(places, [short(term, 40) for term in rows["term"]])
    axes.set(xlabel="Coefficient", ylim=(len(rows) - 0.4, -0.6))
    return figure
