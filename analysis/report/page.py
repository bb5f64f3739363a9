"""The one writer of HTML: a page that needs no other file, no network and no script."""

import base64
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, Literal

import jinja2
import pandas as pd
from pydantic import BaseModel

from analysis.report import cells
from analysis.report.blocks import Block, Finding, Heading, Paragraph, Plot, Table
from analysis.report.style import RenderedFigure, finish
from stimuli_tools.common.csv_text import write_csv
from stimuli_tools.common.files import safe_name

REPORT_FILE = "report.html"
FINDINGS_TABLE = "findings"
MAX_ROWS = 150
_PX_PER_IN = 104


@dataclass(frozen=True)
class FinishedPlot:
    """A `Plot` that is already rendered, and so takes little memory."""

    name: str
    picture: RenderedFigure
    caption: str


@dataclass(frozen=True)
class Page:
    """One of many alike, such as a participant's, which shows when its link is followed."""

    title: str
    blocks: Sequence[Block | FinishedPlot]


@dataclass(frozen=True)
class Chapter:
    """One section of the report."""

    title: str
    blocks: Sequence[Block] = ()
    notes: Sequence[str] = ()
    skipped: str | None = None
    """Why there are no results."""
    pages: Sequence[Page] = ()
    failed: bool = False
    """The reason is a fault of the program, not a limit of the data."""
    findings: Sequence[str] | None = None
    """If given, what stands under a heading is folded, unless it has the figure of one of these."""


class Lead(BaseModel, frozen=True):
    """A finding as the page shows it."""

    text: str
    caveat: str = ""
    figure: str = ""
    """The anchor of its figure."""
    minor: bool = False
    row: str = ""
    """The anchor of its row in a table."""
    kind: Literal["planned", "exploratory", "descriptive"] = "descriptive"
    significant: bool = False
    measure: str = ""
    predictor: str = ""
    estimate: float | None = None
    p: float | None = None


class RenderedPart(BaseModel, frozen=True):
    """A part as HTML, with what the navigation needs."""

    title: str
    anchor: str
    headings: list[str]
    skipped: str | None
    failed: bool
    html: str
    leads: list[Lead] = []


def write_report(
    folder: Path,
    *,
    title: str,
    summary: list[str],
    parts: list[Chapter],
    simulated: bool,
    record: dict[str, Any],
) -> Path:
    """Write report.html, each figure as SVG, and each table that has no CSV file in `folder` yet.

    `summary` holds the findings that open the page, and `record` the settings, seed and versions.
    To replace earlier results, take `folder` from `Output.replacing`.
    """
    rendered = [render_part(part, folder, simulated=simulated) for part in parts]
    return write_page(
        folder, title=title, opening=summary, parts=rendered, simulated=simulated, record=record
    )


def render_part(part: Chapter, folder: Path, *, simulated: bool) -> RenderedPart:
    """Turn a part into HTML, and write its figures and its unsaved tables into `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    anchor = safe_name(part.title.lower().replace(" ", "-"))
    leads = [_lead(finding, part.blocks) for finding in part.findings or ()]
    rows = {lead.row for lead in leads}
    blocks = []
    for block in part.blocks:
        blocks.append(_prepare(block, folder, simulated, rows))
        rows -= set(blocks[-1].get("row_anchors", ()))  # Two tables may show the same row.
    linked = {lead.figure for lead in leads if not lead.minor and lead.kind != "exploratory"}
    html = (
        _templates()
        .get_template("part.html")
        .render(
            part=part,
            anchor=anchor,
            groups=_grouped(blocks, None if part.findings is None else linked),
            pages=[
                (page.title, [_prepare(block, folder, simulated) for block in page.blocks])
                for page in part.pages
            ],
        )
    )
    return RenderedPart(
        title=part.title,
        anchor=anchor,
        headings=[block.text for block in part.blocks if isinstance(block, Heading)],
        skipped=part.skipped,
        failed=part.failed,
        html=html,
        leads=leads,
    )


def _lead(finding: str, blocks: Sequence[Block]) -> Lead:
    """The finding with links to its figure and its row, as far as the `blocks` show them."""
    if not isinstance(finding, Finding):
        return Lead(text=finding)
    figures = {block.name for block in blocks if isinstance(block, Plot)}
    tables = [block for block in blocks if isinstance(block, Table) and block.name == finding.table]
    rows = [name for table in tables for name in _row_anchors(table)]
    row = rows[0] if rows and finding.row is None else _row_anchor(finding.table, finding.row)
    unplanned = "descriptive" if finding.significant is None else "exploratory"
    return Lead(
        text=finding.text,
        caveat=finding.caveat,
        figure=_figure_anchor(finding.figure) if finding.figure in figures else "",
        minor=finding.minor,
        row=row if row in rows else "",
        kind="planned" if finding.planned else unplanned,
        significant=bool(finding.significant),
        measure=finding.measure,
        predictor=finding.predictor,
        estimate=finding.estimate,
        p=finding.p,
    )


def findings_table(parts: Mapping[str, RenderedPart]) -> pd.DataFrame:
    """findings.csv: a row for each finding on the page, by its section's name."""
    rows = [
        {"section": name, "planned": lead.kind == "planned"} | lead.model_dump()
        for name, part in parts.items()
        for lead in part.leads
    ]
    columns = ["section", "planned", "measure", "predictor", "estimate", "p", "significant", "text"]
    return pd.DataFrame(rows, columns=[*columns, "caveat", "kind"])


def _row_anchors(table: Table) -> list[str]:
    return [_row_anchor(table.name, row) for row in table.rows.index[:MAX_ROWS]]


def _row_anchor(table: str, row: object) -> str:
    return f"row-{safe_name(f'{table}-{row}')}"


def _figure_anchor(name: str) -> str:
    return f"figure-{safe_name(name)}"


def _grouped(blocks: list[dict[str, Any]], linked: set[str] | None) -> list[dict[str, Any]]:
    """The blocks under each heading. The `linked` figures stand in the open, above the fold."""
    groups: list[dict[str, Any]] = [{"heading": None, "shown": [], "folded": []}]
    for block in blocks:
        if block["kind"] == "heading":
            groups.append({"heading": block["text"], "shown": [], "folded": []})
        else:
            is_shown = linked is None or len(groups) == 1 or block.get("anchor") in linked
            groups[-1]["shown" if is_shown else "folded"].append(block)
    return groups


def write_page(
    folder: Path,
    *,
    title: str,
    opening: Sequence[str],
    parts: Sequence[RenderedPart],
    simulated: bool,
    record: Mapping[str, Any],
    notice: str = "",
) -> Path:
    """Write report.html. `notice` stands above the findings, and `opening` on the data below."""
    folder.mkdir(parents=True, exist_ok=True)
    html = (
        _templates()
        .get_template("report.html")
        .render(
            title=title,
            notice=notice,
            opening=opening,
            parts=parts,
            simulated=simulated,
            facts=_flatten({k: v for k, v in record.items() if not isinstance(v, Mapping)}),
            groups={k: _flatten(v) for k, v in record.items() if isinstance(v, Mapping)},
            files=sorted(path.name for path in folder.glob("*.csv")),
        )
    )
    (folder / REPORT_FILE).write_text(html, encoding="utf-8")
    return folder / REPORT_FILE


def save_table(table: pd.DataFrame, name: str, folder: Path, *, simulated: bool) -> None:
    """Write ``<name>.csv``. One of simulated data says so in a column, as it may travel alone."""
    path = folder / table_file(name)
    if path.exists():
        raise FileExistsError(f"Two tables are named {name}.")
    write_csv(table.assign(simulated=True) if simulated else table, path)


def table_file(name: str) -> str:
    return f"{safe_name(name)}.csv"


def _prepare(
    block: Block | FinishedPlot, folder: Path, simulated: bool, linked_rows: Collection[str] = ()
) -> dict[str, Any]:
    match block:
        case Heading(text):
            return {"kind": "heading", "text": text}
        case Paragraph(text):
            return {"kind": "paragraph", "text": text}
        case Table():
            return _prepare_table(block, folder, simulated, linked_rows)
        case Plot(name, figure, caption):
            return _prepare_plot(name, finish(figure, simulated=simulated), caption, folder)
        case FinishedPlot(name, picture, caption):
            return _prepare_plot(name, picture, caption, folder)


def _prepare_table(
    table: Table, folder: Path, simulated: bool, linked_rows: Collection[str]
) -> dict[str, Any]:
    file = table_file(table.name)
    if not (folder / file).exists():
        save_table(table.rows, table.name, folder, simulated=simulated)
    return {
        "kind": "table",
        "file": file,
        "caption": table.caption,
        "folded": table.folded,
        "columns": cells.columns(table.rows.head(MAX_ROWS)),
        "row_anchors": [name if name in linked_rows else "" for name in _row_anchors(table)],
        "shown": min(len(table.rows), MAX_ROWS),
        "total": len(table.rows),
    }


def _prepare_plot(name: str, picture: RenderedFigure, caption: str, folder: Path) -> dict[str, Any]:
    file = f"figures/{safe_name(name)}.{'svg' if picture.svg else 'webp'}"
    (folder / "figures").mkdir(exist_ok=True)
    (folder / file).write_bytes(picture.svg or picture.embedded)
    return {
        "kind": "plot",
        "anchor": _figure_anchor(name),
        "file": file,
        "caption": caption,
        "source": f"data:{picture.media_type};base64,{base64.b64encode(picture.embedded).decode()}",
        "size_px": [round(side_in * _PX_PER_IN) for side_in in picture.size_in],
    }


def _flatten(values: Mapping[str, Any], prefix: str = "") -> dict[str, str]:
    flat: dict[str, str] = {}
    for key, value in values.items():
        if isinstance(value, Mapping):
            flat |= _flatten(value, f"{prefix}{key}.")
        elif isinstance(value, list | tuple):
            flat[f"{prefix}{key}"] = ", ".join(map(str, value)) or cells.MISSING
        else:
            flat[f"{prefix}{key}"] = cells.MISSING if value is None else str(value)
    return flat


@cache
def _templates() -> jinja2.Environment:
    return jinja2.Environment(
        loader=jinja2.PackageLoader("analysis.report"),
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        trim_blocks=True,
        lstrip_blocks=True,
    )
