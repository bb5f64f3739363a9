"""What was on the screen in a trial: its images as one picture, and its areas."""

from contextlib import suppress
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image, ImageOps

from analysis.dataset.tables import Dataset
from analysis.features.areas import BOX, as_area, image_sizes_px
from stimuli_tools.areas import on_screen
from stimuli_tools.catalogue import Area
from stimuli_tools.geometry import Rect

MAX_SIDE_PX = 8192
_BLANK, _MISSING_IMAGE = (238, 240, 243), (205, 210, 216)


class Backdrops:
    """The stimuli of a dataset, without its gaze."""

    def __init__(self, dataset: Dataset) -> None:
        placements = dataset.placements.dropna(subset=BOX)
        size = placements["width_px"] * placements["height_px"]
        # The smaller of two overlapping images is pasted later, and so lies on top.
        self._placements = placements.assign(size=size).sort_values(
            ["size", "image"], ascending=False
        )
        self._aois = dataset.aois.dropna(subset=BOX)
        self._files, self._sizes_px = dataset.image_files(), image_sizes_px(dataset)

    def placed(self, stimulus: str | None) -> pd.DataFrame:
        return self._placements[self._placements["stimulus"] == stimulus]

    def areas(self, stimulus: str | None, aoi_set: str | None) -> list[Area]:
        """In pixels of the screen."""
        aois = self._aois
        free = aois["image"].isna() & (aois["aoi_set"].isna() | (aois["aoi_set"] == aoi_set))
        areas = [as_area(row) for row in aois[free].to_dict("records")]
        for image, *box in self.placed(stimulus)[["image", *BOX]].itertuples(index=False):
            own = aois[aois["image"] == image].to_dict("records")
            areas += [on_screen(as_area(a), tuple(self._sizes_px[image]), Rect(*box)) for a in own]
        return areas

    def picture(self, stimulus: str | None, view: Rect, side_px: int | None) -> np.ndarray:
        """The `view`, `side_px` along its longer side; or so that no image loses a pixel."""
        placed, longer_px = self.placed(stimulus), max(view.width_px, view.height_px)
        if side_px is None:
            zooms = [
                self._width_px(row.image) / max(row.width_px, 1) for row in placed.itertuples()
            ]
            zoom = min(max(zooms, default=0) or 1, MAX_SIDE_PX / longer_px)
        else:
            zoom = side_px / longer_px

        def scaled(*lengths_px: float) -> Any:
            return tuple(max(1, round(length * zoom)) for length in lengths_px)

        canvas = Image.new("RGB", scaled(view.width_px, view.height_px), _BLANK)
        for row in placed.itertuples():
            corner = round((row.x_px - view.x_px) * zoom), round((row.y_px - view.y_px) * zoom)
            canvas.paste(self._image(row.image, scaled(row.width_px, row.height_px)), corner)
        return np.asarray(canvas)

    def _width_px(self, image: str) -> int:
        with suppress(KeyError, OSError), Image.open(self._files[image]) as picture:
            return ImageOps.exif_transpose(picture).width
        return 0

    def _image(self, image: str, size_px: tuple[int, int]) -> Image.Image:
        with suppress(KeyError, OSError), Image.open(self._files[image]) as picture:
            picture.draft("RGB", (max(size_px),) * 2)
            upright = ImageOps.exif_transpose(picture).convert("RGB")
            return upright.resize(size_px, Image.Resampling.BILINEAR, reducing_gap=2)
        return Image.new("RGB", size_px, _MISSING_IMAGE)
