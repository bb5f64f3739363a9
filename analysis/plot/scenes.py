"""Gaze drawn over what was on the screen, or over a blank screen where that is unknown."""

from contextlib import suppress
from copy import copy
from typing import Any

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from PIL import Image, ImageOps

from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.tables import Dataset
from analysis.features.maps import gaze_map
from analysis.plot.colours import COLOURS, INK, PRIVATE
from stimuli_tools.geometry import Rect

PANEL_WIDTH_PX = 330
MAX_FIXATIONS_DRAWN = 150
_DRAWN = ["x_px", "y_px", "duration_ms"]
_BLANK, _MISSING_IMAGE = (238, 240, 243), (205, 210, 216)


class Scenes:
    """Draws trials, which are given as rows with the trial key and ``stimulus``."""

    def __init__(self, dataset: Dataset, fixations: pd.DataFrame) -> None:
        self._fixations = fixations[[*TRIAL_KEY, *_DRAWN]].dropna(subset=["x_px", "y_px"])
        self._rows = self._fixations.groupby(TRIAL_KEY).indices
        self._placements = dataset.placements.dropna(subset=list(Rect._fields))
        self._files = dataset.image_files()
        self._backdrops: dict[str | None, tuple[np.ndarray, Rect]] = {}
        screen = dataset.info.screen
        size_px = (screen.width_px, screen.height_px) if screen else dataset.info.resolution_px
        self._screen = Rect(0, 0, *size_px) if size_px else _around(self._fixations)

    def of_participant(self, participant: str) -> "Scenes":
        """The same scenes with one participant's fixations, small enough to send to a worker."""
        own = copy(self)
        own._fixations = self._fixations[self._fixations["participant"] == participant]
        own._rows, own._backdrops = own._fixations.groupby(TRIAL_KEY).indices, {}
        return own

    def aspect(self, trials: pd.DataFrame) -> float:
        """Height over width of the scene of `trials`."""
        view = self._backdrop(trials)[1]
        return view.height_px / view.width_px

    def heat_map(self, axes: Axes, trials: pd.DataFrame, title: str) -> None:
        """Fixation time of all `trials`, over their stimulus if they have the same one."""
        picture, view = self._backdrop(trials)
        x_px, y_px, duration_ms = self._of(trials)
        x, y = (x_px - view.x_px) / view.width_px, (y_px - view.y_px) / view.height_px
        density = gaze_map(x, y, duration_ms, picture.shape[1::-1], blur=0.025)
        if np.ptp(density) > 0:
            picture = 70 + 0.72 * (picture + 2 * picture.mean(axis=2, keepdims=True)) / 3  # Pale.
            heat = (density / density.max()) ** 0.7
            cover = np.minimum(1.6 * heat, 0.72)[..., None]
            picture = picture * (1 - cover) + 255 * mpl.colormaps["plasma"](heat)[..., :3] * cover
        _show(axes, picture.astype(np.uint8), view, title)

    def scanpath(self, axes: Axes, trial: pd.DataFrame, title: str) -> None:
        """One trial's fixations in order. A circle's area is its duration."""
        picture, view = self._backdrop(trial)
        _show(axes, picture, view, title)
        x_px, y_px, duration_ms = self._of(trial)[:, :MAX_FIXATIONS_DRAWN]
        axes.plot(x_px, y_px, color="white", linewidth=1.5, alpha=0.7)
        axes.plot(x_px, y_px, color=INK, linewidth=0.5)
        area = np.clip(duration_ms, 0, 1500) / 7
        axes.scatter(x_px, y_px, area, PRIVATE, alpha=0.8, edgecolors="white", lw=0.5, zorder=3)
        axes.plot(x_px[:1], y_px[:1], "s", color=COLOURS[0], mec="white", ms=6, zorder=4)

    def _of(self, trials: pd.DataFrame) -> np.ndarray:
        """x_px, y_px and duration_ms. A fixation of unknown duration is drawn as a usual one."""
        keys = trials[TRIAL_KEY].itertuples(index=False, name=None)
        rows = np.concatenate([np.empty(0, int), *(self._rows[k] for k in keys if k in self._rows)])
        return self._fixations[_DRAWN].iloc[rows].fillna(250).to_numpy(dtype=float).T

    def _backdrop(self, trials: pd.DataFrame) -> tuple[np.ndarray, Rect]:
        stimuli = trials["stimulus"].unique()
        stimulus = stimuli[0] if len(stimuli) == 1 and pd.notna(stimuli[0]) else None
        if stimulus not in self._backdrops:
            self._backdrops[stimulus] = self._compose(stimulus)
        return self._backdrops[stimulus]

    def _compose(self, stimulus: str | None) -> tuple[np.ndarray, Rect]:
        placed = self._placements[self._placements["stimulus"] == stimulus]
        view = self._screen if placed.empty else _bounds(placed)
        zoom = PANEL_WIDTH_PX / max(view.width_px, view.height_px)

        def scaled(*lengths_px: float) -> Any:
            return tuple(max(1, round(length * zoom)) for length in lengths_px)

        canvas = Image.new("RGB", scaled(view.width_px, view.height_px), _BLANK)
        for row in placed.itertuples():
            corner = round((row.x_px - view.x_px) * zoom), round((row.y_px - view.y_px) * zoom)
            canvas.paste(self._thumbnail(row.image, scaled(row.width_px, row.height_px)), corner)
        return np.asarray(canvas), view

    def _thumbnail(self, image: str, size_px: tuple[int, int]) -> Image.Image:
        with suppress(KeyError, OSError), Image.open(self._files[image]) as picture:
            picture.draft("RGB", (max(size_px),) * 2)
            upright = ImageOps.exif_transpose(picture).convert("RGB")
            return upright.resize(size_px, Image.Resampling.BILINEAR, reducing_gap=2)
        return Image.new("RGB", size_px, _MISSING_IMAGE)


def _show(axes: Axes, picture: np.ndarray, view: Rect, title: str) -> None:
    left, top, right, bottom = view.x_px, view.y_px, view.x_px + view[2], view.y_px + view[3]
    axes.imshow(picture, extent=(left, right, bottom, top), interpolation="none")
    axes.set(xlim=(left, right), ylim=(bottom, top), anchor="N")
    axes.set_title(title, size=8, pad=3)
    axes.set_axis_off()


def _bounds(placed: pd.DataFrame) -> Rect:
    left, top = placed["x_px"].min(), placed["y_px"].min()
    right = (placed["x_px"] + placed["width_px"]).max()
    bottom = (placed["y_px"] + placed["height_px"]).max()
    return Rect(left, top, max(right - left, 1), max(bottom - top, 1))


def _around(fixations: pd.DataFrame) -> Rect:
    """A stand-in for a screen of unknown size, which a few stray fixations do not stretch."""
    if fixations.empty:
        return Rect(0, 0, 4, 3)
    low, high = np.quantile(fixations[["x_px", "y_px"]], [0.005, 0.995], axis=0)
    margin = 0.08 * (high - low).max() or 1
    size = np.maximum(high - low, (high - low).max() / 2) + 2 * margin
    return Rect(*((low + high - size) / 2), *size)
