"""Figures for print, of what the page shows."""

import io
import math
from dataclasses import replace
from threading import Lock
from typing import TYPE_CHECKING, Literal

import analysis
from study import Browser
from study.viewer.gaze import GroupsRequest, included, scene_in
from study.viewer.overview import TRIAL_KEY

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_DRAWING = Lock()
"""matplotlib is not made for threads."""


class FigureOf(GroupsRequest):
    """The scanpath of the first trial, or a heat map of each group."""

    kind: Literal["scanpath", "heatmap"]
    format: Literal["png", "pdf", "svg"]
    areas: bool = True
    eye: Literal["left", "right"] | None = None
    time_ms: float | None = None
    """For a scanpath on a screen that moves: the moment to draw."""
    filter: str = ""
    """In words, how the page chose the trials."""


def figure(browser: Browser, asked: FigureOf) -> bytes:
    from matplotlib.figure import Figure

    content = io.BytesIO()
    with _DRAWING:
        page = Figure((7, 5), layout="constrained")
        draw = _draw_scanpath if asked.kind == "scanpath" else _draw_heat_maps
        draw(page, browser, asked)
        dpi = 300 * 7 / page.get_figwidth()
        page.savefig(content, format=asked.format, dpi=dpi, bbox_inches="tight")
    return content.getvalue()


def _draw_scanpath(page: "Figure", browser: Browser, asked: FigureOf) -> None:
    data, key = browser.select(asked.groups[0].keys), asked.groups[0].trials[0].model_dump()
    if asked.eye:
        looks = {"fixations": data.fixations, "pursuits": data.pursuits}
        data = replace(data, **{n: table[table["eye"] == asked.eye] for n, table in looks.items()})
    scene, steps = scene_in(browser, data, asked.step)
    phase = scene.phase if len(steps) > 1 else None
    ax = analysis.plot.scanpath(
        data, ax=page.subplots(), areas=asked.areas, phase=phase, time_ms=asked.time_ms, **key
    )
    if asked.eye:
        ax.set_title(f"{ax.get_title()}, {asked.eye} eye", parse_math=False)


def _draw_heat_maps(page: "Figure", browser: Browser, asked: FigureOf) -> None:
    data = included(browser, asked)
    scene, steps = scene_in(browser, data, asked.step)
    phase = scene.step if len(steps) > 1 else None
    groups = [group for group in asked.groups if len(data.trials[TRIAL_KEY].merge(group.keys))]
    columns = math.ceil(math.sqrt(len(groups)))
    rows = math.ceil(len(groups) / columns)
    page.set_size_inches(7 * columns, 5 * rows)
    layers = []
    for number, group in enumerate(groups, start=1):
        ax, own = page.add_subplot(rows, columns, number), data.select(group.keys)
        analysis.plot.heatmap(
            own, asked.stimulus, ax, areas=asked.areas, phase=phase, frame_px=scene.frame_px
        )
        ax.set_title(f"{group.label}\n{ax.get_title()}".strip(), parse_math=False)
        layers.append(ax.images[-1])
    top = max(layer.get_clim()[1] for layer in layers)
    for layer in layers:
        layer.set_clim(0, top)
    chosen = f"Trials where {asked.filter}" if asked.filter else "All trials"
    page.supxlabel(f"{chosen}, without those excluded by hand", size="medium", parse_math=False)
