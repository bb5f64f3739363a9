"""How figures look, and how they become files. Nothing here changes matplotlib's global state."""

import base64
import io
import math
import re
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple

import numpy as np
from matplotlib import style
from matplotlib.artist import Artist
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure
from matplotlib.rcsetup import cycler
from matplotlib.text import Text
from matplotlib.ticker import FormatStrFormatter, LogFormatterMathtext, NullFormatter
from matplotlib.transforms import Bbox
from PIL import Image

from analysis.plot.colours import COLOURS, FAINT, GREY, INK

PANEL_COLUMNS = 4
MAX_LABEL_CHARS = 28
_STAMP_HEIGHT_IN = 0.15
_MAX_EMBEDDED_SVG_BYTES = 500_000
_EMBEDDED_PNG = re.compile(r"image/png;base64,([\w+/=\s]{8000,})")
_NOT_IN_XML = re.compile("[\x00-\x08\x0b-\x1f\ufffe\uffff]")
_STYLE: dict[Any, Any] = {
    "axes.axisbelow": True,
    "axes.edgecolor": GREY,
    "axes.labelcolor": INK,
    "axes.linewidth": 0.6,
    "axes.prop_cycle": cycler(color=COLOURS),
    "axes.spines.right": False,
    "axes.spines.top": False,
    "axes.titlelocation": "left",
    "axes.titlesize": 9,
    "axes.titley": 1.0,  # Otherwise each drawing measures all ticks to place it.
    "font.sans-serif": ["DejaVu Sans", "Helvetica", "Arial"],
    "font.size": 8.5,
    "grid.color": FAINT,
    "image.cmap": "cividis",
    "legend.frameon": False,
    "lines.linewidth": 1.4,
    "svg.fonttype": "none",  # Text stays editable, and any script gets the reader's own fonts.
    "svg.hashsalt": "gazelab",
    "text.color": INK,
    "text.parse_math": False,
    "xtick.color": GREY,
    "xtick.labelcolor": INK,
    "ytick.color": GREY,
    "ytick.labelcolor": INK,
}


class RenderedFigure(NamedTuple):
    """A finished figure."""

    svg: bytes
    """Empty for a figure that is only a bitmap."""
    embedded: bytes
    """What the page shows: the SVG, or a bitmap where that is much smaller."""
    media_type: str
    size_in: tuple[float, float]


@contextmanager
def report_style() -> Iterator[None]:
    """Draw in the report's style, whatever the user's own matplotlib settings are."""
    with style.context(["default", _STYLE]):
        yield


def new_figure(
    width_in: float, height_in: float, rows: int = 1, columns: int = 1, **options: Any
) -> tuple[Figure, Any]:
    """Return a figure and its axes. `options` go to ``Figure.subplots``. The page is 9 in wide."""
    with report_style():
        figure = Figure((width_in, height_in), layout="constrained")
        return figure, figure.subplots(rows, columns, **options)


def panels(
    count: int, columns: int = PANEL_COLUMNS, aspect: float = 0.75
) -> tuple[Figure, list[Axes]]:
    """A figure with `count` panels for scenes that are `aspect` times as high as wide."""
    rows, columns = math.ceil(count / columns), min(count, columns)
    width_in = 9 if columns > 2 else 3 * columns
    figure, grid = new_figure(
        width_in, rows * (min(aspect, 1.3) * width_in / columns + 0.35), rows, columns
    )
    axes = list(np.ravel(grid))
    for unused in axes[count:]:
        unused.remove()
    return figure, axes[:count]


def short(text: object, max_chars: int = MAX_LABEL_CHARS) -> str:
    """Fit a user's text on one line of a figure."""
    line = " ".join(str(text).split())
    return line if len(line) <= max_chars else f"{line[: max_chars - 1]}…"


def finish(figure: Figure, *, simulated: bool, as_bitmap: bool = False) -> RenderedFigure:
    """Render a figure, with all of its text taken literally.

    The page embeds a bitmap if the SVG is very large. With `as_bitmap`, no SVG is made.
    """
    # matplotlib warns of glyphs that its own font lacks, and of layouts that it finds too tight.
    with report_style(), warnings.catch_warnings(action="ignore", category=UserWarning):
        size_in = figure.get_figwidth(), figure.get_figheight() + _STAMP_HEIGHT_IN * simulated
        if simulated:
            # Above the figure's own top edge, it can cover nothing.
            figure.text(0.995, 1, "SIMULATED DATA", ha="right", va="bottom", size=7, c="#9a5b00")
        _make_text_literal(figure)
        if engine := figure.get_layout_engine():  # Saving would draw everything once more for it.
            engine.execute(figure)
            figure.set_layout_engine(None)
        svg = b""
        if not as_bitmap:
            text = _save(figure, size_in, "svg", metadata={"Date": None}).decode()
            svg = _EMBEDDED_PNG.sub(_compressed, _NOT_IN_XML.sub(" ", text)).encode()
            if len(svg) <= _MAX_EMBEDDED_SVG_BYTES:
                return RenderedFigure(svg, svg, "image/svg+xml", size_in)
        bitmap = _save(figure, size_in, "webp", pil_kwargs={"quality": 80, "method": 2})
        return RenderedFigure(svg, bitmap, "image/webp", size_in)


def _make_text_literal(figure: Figure) -> None:
    for axes in figure.axes:
        for axis in (axes.xaxis, axes.yaxis):
            # The default labels of a logarithmic axis are formulas.
            if isinstance(axis.get_major_formatter(), LogFormatterMathtext):
                axis.set_major_formatter(FormatStrFormatter("%g"))
            if isinstance(axis.get_minor_formatter(), LogFormatterMathtext):
                axis.set_minor_formatter(NullFormatter())
    pending: list[Artist] = [figure]
    while pending:
        artist = pending.pop()
        if isinstance(artist, Text):
            artist.set_parse_math(False)
        # Asking a hidden axis for its children would make its ticks, which is slow.
        if not isinstance(artist, Axis) or artist.axes.axison:
            pending += artist.get_children()


def _compressed(png: re.Match[str]) -> str:
    """Store a photograph as JPEG; matplotlib embeds all bitmaps as PNG, at ten times the size."""
    image, jpeg = Image.open(io.BytesIO(base64.b64decode(png[1]))).convert("RGBA"), io.BytesIO()
    image.convert("RGB").save(jpeg, "JPEG", quality=82)
    text = base64.b64encode(jpeg.getvalue()).decode()
    is_opaque = image.getchannel("A").getextrema() == (255, 255)
    return f"image/jpeg;base64,{text}" if is_opaque and len(text) < len(png[1]) / 2 else png[0]


def _save(figure: Figure, size_in: tuple[float, float], kind: str, **options: Any) -> bytes:
    file = io.BytesIO()
    figure.savefig(file, format=kind, dpi=150, bbox_inches=Bbox([(0, 0), size_in]), **options)
    return file.getvalue()
