"""Draws the curves of looks and pupil size."""

from analysis.plot.course import draw_curves
from analysis.report.blocks import Block, Heading, Paragraph, Plot, Table
from analysis.report.style import GREY, new_figure, short
from analysis.sections.context import Context
from analysis.sections.findings import Findings

_SHOWN = ["subject", "start_ms", "end_ms", "contrast", "estimate", "mass", "p", "p_items", "n"]


def draw(findings: Findings, context: Context) -> list[Block]:
    settings, clusters = context.settings.statistics, findings.tables.get("time_course_clusters")
    blocks: list[Block] = [Heading("Curves"), *map(Paragraph, findings.summary)]
    for name, curves in findings.tables["time_course"].groupby("panel", sort=False):
        measure, subject, by = curves[["measure", "subject", "by"]].iloc[0]
        is_pupil = measure == "pupil"
        figure, grid = new_figure(
            8,
            3.2 + is_pupil,
            1 + is_pupil,
            squeeze=False,
            sharex=True,
            height_ratios=[3, 1][: 1 + is_pupil],
        )
        top, bottom = grid[0, 0], grid[-1, 0]
        # The areas' clusters are of pairs, and would cover each other.
        own = None if clusters is None or name == "areas" else clusters[clusters["panel"] == name]
        draw_curves(curves.assign(curve=curves["curve"].map(short)), ["curve"], measure, top, own)
        top.legend(title=short(by), loc="upper left", bbox_to_anchor=(1, 1))
        top.set(title=short(subject, 60), xlabel="")
        caption = f"{subject}: means of participants, with {1 - settings.alpha:.0%} intervals."
        if own is not None and own["significant"].any():
            caption += " The bar marks where the curves differ; its ends are approximate."
        if is_pupil:
            filled = 100 * curves.groupby("time_ms")["interpolated"].mean()
            bottom.fill_between(filled.index, filled, color=GREY, alpha=0.5, linewidth=0)
            bottom.set(ylabel="Interpolated (%)", ylim=(0, max(5, 1.1 * filled.max())))
            caption += f" Below: the samples that were interpolated, {filled.mean():.0f}% in all."
        zero = short(settings.time_course_around or "stimulus onset")
        bottom.set_xlabel(f"Time from {zero} (ms)")
        blocks.append(Plot(f"time_course_{name}", figure, caption))
    if clusters is not None:
        caption = (
            "Clusters of neighbouring bins, from shuffling conditions among participants (p) and "
            "among attributes or images (p_items). A finding needs both."
        )
        blocks.append(Table("time_course_clusters", clusters[_SHOWN], caption, folded=True))
    return blocks
