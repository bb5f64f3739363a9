"""Draws the gaze section: heat maps, scanpaths, and the counterpart of the paper's Figure 3."""

from collections.abc import Callable
from functools import partial
from typing import Any

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.tables import Dataset
from analysis.plot.gaze import heatmap, scanpath
from analysis.report.blocks import Block, Heading, Plot, Table
from analysis.report.style import PANEL_COLUMNS, attribute_name, panels, short
from analysis.sections.context import Context
from analysis.sections.findings import Findings
from stimuli_tools.common.notes import counted

MAX_POOLED_GROUPS = 12
SCANPATH_KEY = "The blue square is the first fixation, and a circle's area is its duration."


def draw(findings: Findings, context: Context) -> list[Block]:
    pictured = dict(list(findings.tables["gaze_pictured"].groupby("figure")))
    blocks: list[Block] = []
    is_rated = bool(context.viewing["rating"].count())
    captions = {
        "heat_maps": "Fixation time on stimuli that were viewed most, from violet (little) to "
        "yellow (most)." + " They span the range of the ratings." * is_rated,
        "search_heat_maps": "Fixation time on displays of the search task.",
    }
    for name in (name for name in captions if name in pictured):
        groups = pictured[name].groupby("stimulus", sort=False)
        titled = [(rows, _stimulus_title(rows)) for _, rows in groups]
        figure = _gallery(context, _heat_map, titled)
        blocks += [Heading("Search")] * bool(blocks)
        blocks.append(Plot(f"gaze_{name}", figure, captions[name]))
    if not context.viewing.empty:
        blocks += [*[Heading("All stimuli together")] * bool(blocks), _pooled(context)]
    if not (stimuli := findings.tables["gaze_by_stimulus"]).empty:
        shown = stimuli.dropna(axis=1, how="all")
        blocks.append(Table("gaze_by_stimulus", shown, "Means for each stimulus", folded=True))
    caption = f"Trials drawn at random. {SCANPATH_KEY}"
    blocks += [
        Heading("Scanpaths"),
        Plot("gaze_scanpaths", scanpaths(context, pictured["scanpaths"]), caption),
    ]
    if "differences" in pictured:
        trials = pictured["differences"]
        low, high = ("most private", "safest") if context.names_privacy else ("lowest", "highest")
        caption = (
            f"The same images of {attribute_name(trials['attribute'].iloc[0])}, seen by the "
            f"participant who rated them {low} (top) and the one who rated them {high} (bottom). "
            f"This is the study's widest disagreement, not a typical one. {SCANPATH_KEY}"
        ) + " Counterpart of Figure 3 of the Gaze3P paper." * context.names_privacy
        figure = scanpaths(context, trials, columns=len(trials) // 2)
        blocks += [Heading("Differences between people"), Plot("gaze_differences", figure, caption)]
    return blocks


def scanpaths(context: Context, trials: pd.DataFrame, columns: int = PANEL_COLUMNS) -> Figure:
    each = [trials.iloc[[row]] for row in range(len(trials))]
    return _gallery(context, _scanpath, [(trial, trial_title(trial)) for trial in each], columns)


def trial_title(trial: pd.DataFrame) -> str:
    row = trial.iloc[0]
    about = [
        short(attribute_name(name), 22) for name in row[["attribute", "stimulus"]].dropna()[:1]
    ]
    about += [f"rated {row['rating']}"] if pd.notna(row["rating"]) else []
    return f"{short(row['participant'], 16)}, trial {row['trial']}\n{', '.join(about)}".strip()


def _pooled(context: Context) -> Plot:
    trials, label = context.viewing, context.label
    groups, caption = [("all trials", trials)], "Fixation time over all analysed trials."
    if 2 <= trials[label].nunique() <= MAX_POOLED_GROUPS:
        groups = [
            (f"{short(label, 14)}: {short(v, 14)}", rows) for v, rows in trials.groupby(label)
        ]
        caption = f"Fixation time on the screen for each value of {label}, each on its own scale."
    titled = [(rows, f"{name}\n{counted(len(rows), 'trial')}") for name, rows in groups]
    return Plot("gaze_pooled", _gallery(context, _heat_map, titled), caption)


def _gallery(
    context: Context,
    draw_one: Callable[..., None],
    titled: list[tuple[pd.DataFrame, str]],
    columns: int = PANEL_COLUMNS,
) -> Figure:
    """Panels of `analysis.plot`, so that a notebook can draw each of them again."""
    aspect = max(context.scenes.aspect(rows) for rows, _ in titled)
    figure, grid = panels(len(titled), columns, aspect)
    data = context.dataset.select(pd.concat([rows[TRIAL_KEY] for rows, _ in titled]))
    options = {"window_ms": context.window_ms, "around": context.around, "small": True}
    draw = partial(draw_one, data, settings=context.settings, **options)
    measured = context.fixations.dropna(subset=["x_px", "y_px"])[TRIAL_KEY].drop_duplicates()
    for axes, (trials, title) in zip(grid, titled, strict=True):
        axes.set_axis_off()
        if len(trials := trials.merge(measured)):
            draw(trials, axes)
        axes.set_title(title, size=8, pad=3)
    return figure


def _scanpath(data: Dataset, trial: pd.DataFrame, axes: Axes, **options: Any) -> None:
    participant, task, number = trial[TRIAL_KEY].iloc[0]
    scanpath(data, participant, task, number, axes, numbers=False, **options)


def _heat_map(data: Dataset, trials: pd.DataFrame, axes: Axes, **options: Any) -> None:
    heatmap(data.select(trials), None, axes, **options)


def _stimulus_title(trials: pd.DataFrame) -> str:
    name = trials["attribute"].fillna(trials["stimulus"]).iloc[0]
    rated = f", mean rating {trials['rating'].mean():.1f}" if trials["rating"].count() else ""
    return f"{short(attribute_name(name))}\n{counted(len(trials), 'trial')}{rated}"
