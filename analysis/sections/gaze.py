"""The gaze section: what each stimulus drew, with heat maps and scanpaths."""

import re
from collections.abc import Callable, Mapping
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.selection import stimulus_of
from analysis.plot.gaze import screen_to_draw
from analysis.plot.scenes import MAX_FIXATIONS_IN_PANEL, ScenePlotter
from analysis.report.blocks import Block, Finding, Heading, Plot, Table
from analysis.report.style import PANEL_COLUMNS, panels, short
from analysis.sections.context import Context
from analysis.sections.findings import Findings, UnsupportedError
from stimuli_tools.common.errors import counted
from stimuli_tools.common.seeds import generator

HEAT_MAPS = 12
OTHER_HEAT_MAPS = 4
SCANPATHS = 8
MAX_POOLED_GROUPS = 12
SCANPATH_KEY = "The blue square is the first fixation, and a circle's area is its duration."


def run(context: Context) -> Findings:
    """Sum up each stimulus, and pick what to picture by rule rather than by eye."""
    viewing = _drawable(context.viewing, context)
    others = _drawable(context.included(*context.other_tasks), context)
    trials = pd.concat([viewing, others])
    if trials.empty:
        raise UnsupportedError("No included main trial has a fixation with a position.")
    rng = generator(context.seed, "pictures")
    drawn = [rows.sample(frac=1, random_state=rng) for rows in (viewing, others)]
    n_others = min(len(others), SCANPATHS // 4)
    pictured = {"heat_maps": _spread_over_ratings(viewing, HEAT_MAPS)}
    for task, rows in others.groupby("task"):
        pictured[f"{task}_heat_maps"] = _spread_over_ratings(rows, OTHER_HEAT_MAPS)
    pictured["scanpaths"] = pd.concat([drawn[0][: SCANPATHS - n_others], drawn[1][:n_others]])
    pictured |= {name: each.trials for name, each in context.paradigm.galleries(viewing).items()}
    columns = ["figure", *TRIAL_KEY, "stimulus", "attribute", "rating"]
    listed = pd.concat([rows.assign(figure=name)[columns] for name, rows in pictured.items()])
    findings = Findings(
        {"gaze_by_stimulus": _by_stimulus(trials, context), "gaze_pictured": listed}
    )
    if viewing["fixation_duration_mean_ms"].count():
        count, duration_ms = viewing[["fixation_count", "fixation_duration_mean_ms"]].mean()
        text = f"The mean trial had {count:.1f} fixations of {duration_ms:.0f} ms."
        findings.summary = [Finding(text, figure="gaze_scanpaths", minor=True)]
    if not context.dataset.image_files():
        findings.notes.append("The dataset has no image files, so gaze is drawn on a blank screen.")
    elif missing := context.dataset.images["file"].count() - len(context.dataset.image_files()):
        findings.notes.append(f"{missing} image files were not found, and are drawn as blanks.")
    return findings


def _drawable(trials: pd.DataFrame, context: Context) -> pd.DataFrame:
    """Those of the `trials` that have a fixation with a position."""
    placed = context.fixations.dropna(subset=["x_px", "y_px"])[TRIAL_KEY].drop_duplicates()
    trials = trials.merge(placed)
    return trials.assign(stimulus=stimulus_of(trials))


def _by_stimulus(trials: pd.DataFrame, context: Context) -> pd.DataFrame:
    each = trials.astype({"rating": float}).groupby(["task", "stimulus"])
    table = each.agg(
        attribute=("attribute", "first"),
        n=("trial", "size"),
        rating_mean=("rating", "mean"),
        rating_sd=("rating", "std"),
        fixation_count=("fixation_count", "mean"),
        fixation_duration_mean_ms=("fixation_duration_mean_ms", "mean"),
        **{name: (name, "mean") for name in context.paradigm.features[:1]},
    )
    return table.reset_index()


def _spread_over_ratings(trials: pd.DataFrame, count: int) -> pd.DataFrame:
    """The trials of `count` well-viewed stimuli, from the lowest rated to the highest."""
    stimuli = trials.groupby("stimulus")["rating"].agg(["size", "mean"])
    stimuli = stimuli[stimuli["size"] >= stimuli["size"].nlargest(count).min() / 2]
    stimuli = stimuli.sort_values("mean", kind="stable")
    places = np.linspace(0, len(stimuli) - 1, min(count, len(stimuli))).round().astype(int)
    return stimuli.index[places].to_frame(index=False).merge(trials)[trials.columns]


def draw(findings: Findings, context: Context) -> list[Block]:
    pictured = dict(list(findings.tables["gaze_pictured"].groupby("figure")))
    blocks: list[Block] = []
    caption = "Fixation time on some of the stimuli, from violet (little) to yellow (most)."
    if context.viewing["rating"].count():
        caption += " They span the range of the ratings."
    captions = {"heat_maps": (None, caption)} | {
        f"{task}_heat_maps": (task, f"Fixation time on displays of the task {task}.")
        for task in context.other_tasks
    }
    for name, (task, caption) in captions.items():
        if name not in pictured:
            continue
        groups = pictured[name].groupby("stimulus", sort=False)
        titled = [(rows, _stimulus_title(rows, context.paradigm.value_names)) for _, rows in groups]
        figure = _gallery(context, ScenePlotter.heat_map, titled)
        if task and blocks:
            blocks.append(Heading(task.replace("_", " ").capitalize()))
        blocks.append(Plot(f"gaze_{name}", figure, caption))
    if not context.viewing.empty:
        if blocks:
            blocks.append(Heading("All stimuli together"))
        blocks.append(_pooled(context))
    stimuli = findings.tables["gaze_by_stimulus"]
    if not stimuli.empty:
        shown = stimuli.dropna(axis=1, how="all")
        blocks.append(Table("gaze_by_stimulus", shown, "Means for each stimulus", folded=True))
    drawn = pictured["scanpaths"][TRIAL_KEY].merge(context.all_trials)
    caption = f"Trials drawn at random. {scanpath_key(drawn)}"
    blocks += [
        Heading("Scanpaths"),
        Plot("gaze_scanpaths", scanpaths(context, pictured["scanpaths"]), caption),
    ]
    for name, gallery in context.paradigm.galleries(_drawable(context.viewing, context)).items():
        figure = scanpaths(context, gallery.trials, columns=len(gallery.trials) // 2)
        caption = f"{gallery.caption} {SCANPATH_KEY}"
        blocks += [Heading(gallery.heading), Plot(f"gaze_{name}", figure, caption)]
    return blocks


def scanpath_key(trials: pd.DataFrame) -> str:
    """A scanpath that is cut short must not pass for someone who stopped looking."""
    if trials["fixation_count"].max() > MAX_FIXATIONS_IN_PANEL:
        return f"{SCANPATH_KEY} Only a trial's first {MAX_FIXATIONS_IN_PANEL} are drawn."
    return SCANPATH_KEY


def scanpaths(context: Context, trials: pd.DataFrame, columns: int = PANEL_COLUMNS) -> Figure:
    names = context.paradigm.value_names
    each = [trials.iloc[[row]] for row in range(len(trials))]
    titled = [(trial, trial_title(trial, names)) for trial in each]
    return _gallery(context, ScenePlotter.scanpath, titled, columns)


def trial_title(trial: pd.DataFrame, names: Mapping[str, str]) -> str:
    row = trial.iloc[0]
    about = [
        short(_titled(name, names), 22) for name in row[["attribute", "stimulus"]].dropna()[:1]
    ]
    about += [f"rated {row['rating']}"] if pd.notna(row["rating"]) else []
    return f"{short(row['participant'], 16)}, trial {row['trial']}\n{', '.join(about)}".strip()


def _titled(name: str, names: Mapping[str, str]) -> str:
    """Without the hashes that tell drawn texts and arrangements apart."""
    return re.sub(r"[-@][0-9a-f]{10}\b", "", names.get(name, name))


def _pooled(context: Context) -> Plot:
    trials, label = context.viewing, context.label
    groups, caption = [("all trials", trials)], "Fixation time over all analysed trials."
    if 2 <= trials[label].nunique() <= MAX_POOLED_GROUPS:
        groups = [
            (f"{short(label, 14)}: {short(v, 14)}", rows) for v, rows in trials.groupby(label)
        ]
        caption = f"Fixation time on the screen for each value of {label}, each on its own scale."
    titled = [(rows, f"{name}\n{counted(len(rows), 'trial')}") for name, rows in groups]
    return Plot("gaze_pooled", _gallery(context, ScenePlotter.heat_map, titled), caption)


def _gallery(
    context: Context,
    draw_one: Callable[..., None],
    titled: list[tuple[pd.DataFrame, str]],
    columns: int = PANEL_COLUMNS,
) -> Figure:
    """The small panels of `analysis.plot`, from the events that the analysis has already."""
    events = context.gaze
    keys = events.dataset.trials[TRIAL_KEY].assign(row=events.rows)
    keys = keys[events.rows.isin(events.located.dropna(subset=["x_px", "y_px"]).index)]
    drawable = [keys.merge(trials[TRIAL_KEY]) for trials, _ in titled]
    plotters = [_plotter(context, pd.Index(trials["row"])) for trials in drawable]
    figure, grid = panels(len(titled), columns, max(map(ScenePlotter.aspect, plotters, drawable)))
    for axes, plotter, trials, (_, title) in zip(grid, plotters, drawable, titled, strict=True):
        axes.set_axis_off()
        axes.set_title(title, size=8, pad=3)
        if len(trials):
            draw_one(plotter, axes, trials, title)
    return figure


def _plotter(context: Context, rows: pd.Index) -> ScenePlotter:
    events = context.gaze
    phase, time_ms = screen_to_draw(events, rows)
    choice: Any = {"rows": rows, "phase": phase, "time_ms": time_ms}
    plotter = ScenePlotter(events.dataset, events.drawn_gaze, layout=events.layout, **choice)
    plotter.share_files(context.scenes)
    return plotter


def _stimulus_title(trials: pd.DataFrame, names: Mapping[str, str]) -> str:
    name = trials["attribute"].fillna(trials["stimulus"]).iloc[0]
    rated = f", mean rating {trials['rating'].mean():.1f}" if trials["rating"].count() else ""
    return f"{short(_titled(name, names))}\n{counted(len(trials), 'trial')}{rated}"
