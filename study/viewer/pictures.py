"""Images for the page, and figures for print."""

import io
import math
from pathlib import Path
from threading import Lock
from typing import Literal

import pandas as pd
from PIL import Image

import analysis
from stimuli_tools.common.errors import InputError
from stimuli_tools.geometry import Rect
from stimuli_tools.sources.photos import load_photo
from study.viewer.gaze import Groups, selection
from study.viewer.source import Source

MAX_SIDE_PX = 2560
_DRAWING, _DECODING = Lock(), Lock()
"""Neither matplotlib nor Pillow's limit of size is made for threads."""


class FigureOf(Groups):
    """The scanpath of the first trial, or a heat map of each group."""

    kind: Literal["scanpath", "heatmap"]
    format: Literal["png", "pdf", "svg"]
    areas: bool = True


def encoded(file: Path) -> bytes:
    """An image as an upright JPEG. Only pixels are served: no other file, and no metadata."""
    content = io.BytesIO()
    try:
        with _DECODING:
            picture, _ = load_photo(file, Rect(0, 0, MAX_SIDE_PX, MAX_SIDE_PX))
    except Image.DecompressionBombError:
        raise InputError(f"{file} is too large to show. Save a smaller copy.") from None
    picture.save(content, "JPEG", quality=92, subsampling=0)
    return content.getvalue()


def figure(source: Source, asked: FigureOf) -> bytes:
    from matplotlib.figure import Figure

    data = selection(source.now(), [key for group in asked.groups for key in group.trials])
    columns = math.ceil(math.sqrt(len(asked.groups)))
    rows, content = math.ceil(len(asked.groups) / columns), io.BytesIO()
    with _DRAWING:
        page = Figure((7 * columns, 5 * rows), layout="constrained")
        for number, group in enumerate(asked.groups, start=1):
            ax = page.add_subplot(rows, columns, number)
            if asked.kind == "scanpath":
                key = group.trials[0].model_dump()
                analysis.plot.scanpath(data, ax=ax, areas=asked.areas, **key)
                continue
            own = data.select(pd.DataFrame(key.model_dump() for key in group.trials))
            analysis.plot.heatmap(own, asked.stimulus, ax, areas=asked.areas)
            ax.set_title(f"{group.label}\n{ax.get_title()}".strip(), parse_math=False)
        if asked.kind == "heatmap":
            layers = [ax.images[-1] for ax in page.axes if ax.images]
            top = max(layer.get_clim()[1] for layer in layers)
            for layer in layers:
                layer.set_clim(0, top)
        page.savefig(content, format=asked.format, dpi=300 / columns, bbox_inches="tight")
    return content.getvalue()
