"""The items of a screen as one picture."""

from collections.abc import Mapping
from contextlib import suppress
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image, ImageChops, ImageOps

from stimuli_tools.clips import frame_at
from stimuli_tools.geometry import Rect

MAX_SIDE_PX = 8192
_BLANK, _MISSING_IMAGE = (238, 240, 243), (205, 210, 216)


def backdrop(
    items: pd.DataFrame,
    files: Mapping[str, Path],
    videos: Mapping[str, Path],
    view: Rect,
    side_px: int | None,
) -> np.ndarray:
    """The `view`, `side_px` along its longer side; or so that no image loses a pixel.

    `items` are rows of `Layout.items`, from the lowest to the topmost. A video shows its frame at
    their ``video_ms`` if they have that, and else its first.
    """
    frames = {
        row.Index: frame_at(videos[row.image], max(0, getattr(row, "video_ms", 0)))
        for row in items.itertuples()
        if row.image in videos and ("video_ms" in items or row.image not in files)
    }
    longer_px = max(view.width_px, view.height_px)
    if side_px is None:
        zooms = [
            (frames[row.Index].width if row.Index in frames else _width_px(files, row.image))
            / max(row.width_px, 1)
            for row in items.itertuples()
        ]
        zoom = min(max(zooms, default=0) or 1, MAX_SIDE_PX / longer_px)
    else:
        zoom = side_px / longer_px

    def scaled(width_px: float, height_px: float) -> tuple[int, int]:
        return max(1, round(width_px * zoom)), max(1, round(height_px * zoom))

    canvas = Image.new("RGBA", scaled(view.width_px, view.height_px))
    for row in items.itertuples():
        left, top = round((row.x_px - view.x_px) * zoom), round((row.y_px - view.y_px) * zoom)
        size_px = scaled(row.width_px, row.height_px)
        if row.Index in frames:
            colours, alpha = frames[row.Index].resize(size_px), Image.new("L", size_px, 255)
        else:
            colours, alpha = _image(files, row.image, size_px)
        # A text's or a shape's own background shows, except where it would hide another item.
        is_free = ImageOps.invert(
            canvas.crop((left, top, left + colours.width, top + colours.height)).getchannel("A")
        )
        canvas.paste(colours, (left, top), ImageChops.lighter(alpha, is_free))
    blank = Image.new("RGBA", canvas.size, _BLANK)
    return np.asarray(Image.alpha_composite(blank, canvas).convert("RGB"))


def _width_px(files: Mapping[str, Path], image: str) -> int:
    with suppress(KeyError, OSError), Image.open(files[image]) as picture:
        return ImageOps.exif_transpose(picture).width
    return 0


def _image(
    files: Mapping[str, Path], image: str, size_px: tuple[int, int]
) -> tuple[Image.Image, Image.Image]:
    """Its colours and its opacity. A grey field stands for a file that is missing."""
    opaque = Image.new("L", size_px, 255)
    with suppress(KeyError, OSError), Image.open(files[image]) as picture:
        picture.draft("RGB", (max(size_px),) * 2)
        upright = ImageOps.exif_transpose(picture)
        colours = upright.convert("RGB").resize(size_px, Image.Resampling.BILINEAR, reducing_gap=2)
        has_alpha = "A" in upright.getbands()
        return colours, upright.getchannel("A").resize(size_px) if has_alpha else opaque
    return Image.new("RGB", size_px, _MISSING_IMAGE), opaque
