"""Gaze drawn over what was on the screen, or over a blank screen where that is unknown.

The report's panels and a notebook's figures are both drawn here.
"""

from collections import defaultdict
from copy import copy
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

import matplotlib as mpl
import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import ListedColormap
from matplotlib.patches import Ellipse, Polygon, Rectangle
from matplotlib.patheffects import withStroke

from analysis.dataset.layout import BOX, CommonLayout, Layout
from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.tables import Dataset
from analysis.features.maps import gaze_map
from analysis.plot.backdrop import backdrop
from analysis.plot.colours import COLOURS, INK
from stimuli_tools.areas import box_of
from stimuli_tools.catalogue import Area
from stimuli_tools.geometry import Rect

PANEL_SIDE_PX = 330
MAX_FIXATIONS_IN_PANEL = 150
MAX_NAMED_AREAS = 12
BLUR = 0.025
"""The standard deviation of a fixation in a heat map, as a share of the scene's width."""
_USUAL_MS = 250
_DRAWN = ["x_px", "y_px", "duration_ms"]
_RAMP = np.linspace(0, 1, 256) ** 0.7
_HEAT = ListedColormap(
    np.column_stack([mpl.colormaps["plasma"](_RAMP)[:, :3], np.minimum(1.6 * _RAMP, 0.72)])
)
"""Fades out towards 0, so that what nobody looked at stays visible."""


class _Picture(NamedTuple):
    picture: np.ndarray
    view: Rect
    areas: list[Area]


class ScenePlotter:
    """Draws trials, which are given as rows with the trial key.

    `fixations` are `TrialEvents.drawn_gaze`. Of each trial one measured phase is drawn: `phase`, or
    else that of its stimulus.

    A panel of the report is small and plain. `for_print` gives the images at full resolution,
    numbered fixations, named areas and a colour bar. `frame` is the part of the screen to draw, in
    place of the scene's own. `layout` is the dataset's, if that has been made already. What
    moves is drawn where it began, or as the first trial had it at `time_ms` from stimulus onset.
    With `rows`, only the trials at these positions can be drawn.
    """

    def __init__(
        self,
        dataset: Dataset,
        fixations: pd.DataFrame,
        *,
        phase: str | None = None,
        for_print: bool = False,
        frame: Rect | None = None,
        layout: Layout | None = None,
        time_ms: float | None = None,
        rows: pd.Index | None = None,
    ) -> None:
        self._for_print, self._frame, self._time_ms = for_print, frame, time_ms
        self._dataset: Dataset | None = dataset
        self._layout = layout or Layout(dataset.tables)
        showings = self._layout.main_showings if phase is None else self._layout.showings
        sizes_px = dataset.resolutions_px()
        if rows is not None:
            showings, sizes_px = showings[showings["row"].isin(rows)], sizes_px[rows]
            fixations = fixations[fixations.index.isin(rows)]
        if phase is not None:
            showings = showings[(showings[["phase", "recorded_phase"]] == phase).any(axis=1)]
        showings = showings.drop_duplicates("row")
        trials = dataset.trials[[*TRIAL_KEY, "stimulus"]].iloc[showings["row"]]
        keys = _keys(trials)
        self._scene_of = dict(zip(keys, showings["scene"], strict=True))
        self._showing_of = dict(zip(keys, showings.index, strict=True))
        self._stimulus_of = dict(zip(keys, trials["stimulus"], strict=True))
        is_drawn = fixations["scene"] == fixations.index.map(showings.set_index("row")["scene"])
        self._fixations = fixations[is_drawn].dropna(subset=_DRAWN[:2])
        self._rows = self._fixations.groupby(TRIAL_KEY).indices
        self._pictures: dict[tuple[int, ...], _Picture] = {}
        size_px = np.fmax.reduce(sizes_px, initial=0)
        self._screen = Rect(0, 0, *size_px) if size_px.all() else _guessed_screen(self._fixations)

    @cached_property
    def _files(self) -> dict[str, Path]:
        return self._dataset.image_files() if self._dataset else {}

    @cached_property
    def _videos(self) -> dict[str, Path]:
        return self._dataset.video_files() if self._dataset else {}

    def share_files(self, other: "ScenePlotter") -> None:
        """Take the files that a plotter of the same dataset has found, which is slow for many."""
        self._files, self._videos = other._files, other._videos

    def of_participant(self, participant: str) -> "ScenePlotter":
        """The same scenes with one participant's fixations, small enough to send to a worker."""
        own = copy(self)
        own.share_files(self)
        own._dataset = None
        is_own = self._fixations["participant"] == participant
        own._fixations = self._fixations.loc[is_own, [*TRIAL_KEY, *_DRAWN, "is_pursuit"]]
        own._rows, own._pictures = own._fixations.groupby(TRIAL_KEY).indices, {}
        return own

    def aspect(self, trials: pd.DataFrame) -> float:
        """Height over width of the scene of `trials`."""
        view = self._scene(trials).view
        return view.height_px / view.width_px

    def heat_map(
        self,
        axes: Axes,
        trials: pd.DataFrame,
        title: str,
        *,
        areas: bool = True,
        blur_px: float | None = None,
    ) -> None:
        """Fixation time of all `trials`, over their stimulus if they have the same one."""
        picture, view, outlines = self._scene(trials)
        x_px, y_px, duration_ms = self._of(trials)
        x, y = (x_px - view.x_px) / view.width_px, (y_px - view.y_px) / view.height_px
        shrink = min(1, 600 / max(picture.shape))
        size = max(1, round(picture.shape[1] * shrink)), max(1, round(picture.shape[0] * shrink))
        share = gaze_map(x, y, duration_ms, size, blur_px / view.width_px if blur_px else BLUR)
        total_ms = duration_ms[(x >= 0) & (x <= 1) & (y >= 0) & (y <= 1)].sum()
        cell_px2 = view.width_px * view.height_px / share.size
        heat_ms = share * total_ms / len(trials) * 100**2 / cell_px2
        if total_ms > 0:  # A paler picture keeps its colours apart from the map's.
            grey = picture.mean(axis=2, keepdims=True, dtype=np.float32)
            picture = (70 + 0.24 * (picture + 2 * grey)).astype(np.uint8)
        if total_ms > 0 and not self._for_print:  # One opaque picture makes a far smaller file.
            heat = _HEAT(heat_ms / heat_ms.max())
            picture = (picture + (255 * heat[..., :3] - picture) * heat[..., 3:]).astype(np.uint8)
        self._show(axes, _Picture(picture, view, outlines if areas else []), title)
        if self._for_print:
            top, extent = heat_ms.max() or 1, axes.images[-1].get_extent()
            layer = axes.imshow(
                heat_ms, _HEAT, vmin=0, vmax=top, extent=extent, interpolation="bilinear"
            )
            label = "Fixation time a trial (ms in 100 × 100 px)"
            fraction = 0.046 * min(self.aspect(trials), 2)
            axes.figure.colorbar(layer, ax=axes, fraction=fraction, pad=0.03, label=label)

    def scanpath(
        self,
        axes: Axes,
        trial: pd.DataFrame,
        title: str,
        *,
        areas: bool = True,
        numbers: bool = False,
    ) -> None:
        """One trial's fixations in order. A circle's area is its duration. Pursuit is a line."""
        scene, size = self._scene(trial), 2.2 if self._for_print else 1
        self._show(axes, scene if areas else scene._replace(areas=[]), title)
        gaze, is_pursuit = self._of(trial), self.fixations(trial)["is_pursuit"].to_numpy(bool)
        if not self._for_print:
            is_drawn = (~is_pursuit).cumsum() <= MAX_FIXATIONS_IN_PANEL
            gaze, is_pursuit = gaze[:, is_drawn], is_pursuit[is_drawn]
        axes.plot(*gaze[:2], color="white", linewidth=1.5 * size, alpha=0.7)
        axes.plot(*gaze[:2], color=INK, linewidth=0.5 * size)
        if is_pursuit.any():
            pursued_px = np.where(is_pursuit, gaze[:2], np.nan)
            axes.plot(*pursued_px, color=COLOURS[2], linewidth=1.2 * size)
        x_px, y_px, duration_ms = gaze[:, ~is_pursuit]
        area = np.clip(duration_ms, 0, 1500) / 7 * size**2
        axes.scatter(x_px, y_px, area, COLOURS[1], alpha=0.8, edgecolors="white", lw=0.5, zorder=3)
        axes.plot(x_px[:1], y_px[:1], "s", color=COLOURS[0], mec="white", ms=6 * size, zorder=4)
        for number, place in enumerate(zip(x_px, y_px, strict=True) if numbers else (), start=1):
            _label(axes, place, str(number), ha="center", va="center_baseline", weight="bold")
        if self._for_print and gaze.size:
            self._widen(axes, scene.view, gaze[:2].T)

    def _widen(self, axes: Axes, view: Rect, points_px: np.ndarray) -> None:
        """Show the looks beside the images too, as far as the screen goes."""
        corner, margin = np.array(self._screen[:2]), 0.03 * view.width_px
        points_px = points_px.clip(corner, corner + self._screen[2:])
        around = np.pad(points_px - margin, [(0, 0), (0, 2)], constant_values=2 * margin)
        left, top, width_px, height_px = Rect.around([view, *around])
        axes.set(xlim=(left, left + width_px), ylim=(top + height_px, top))

    def fixations(self, trials: pd.DataFrame) -> pd.DataFrame:
        """Those of `trials`, each at its place in the scene that is drawn."""
        moves, parts = self._moves(trials), [self._fixations[:0]]
        by_scene = self._by_scene(trials)
        unmoved = {-1: [key for keys in by_scene.values() for key in keys]}
        for scene, keys in (by_scene if moves else unmoved).items():
            rows = [self._rows[key] for key in keys if key in self._rows]
            own = self._fixations.iloc[np.concatenate([np.empty(0, int), *rows])]
            if scene in moves:
                source, target = moves[scene]
                shares = (own[_DRAWN[:2]].to_numpy(float) - source[:2]) / source[2:]
                x_px, y_px = (shares * target[2:] + target[:2]).T
                own = own.assign(x_px=x_px, y_px=y_px)
            parts.append(own)
        return pd.concat(parts)

    def shared(self, trials: pd.DataFrame) -> CommonLayout:
        """The items and areas that are drawn for `trials`."""
        return self._layout.shared(self._drawn_scenes(trials))

    def _drawn_scenes(self, trials: pd.DataFrame) -> tuple[int, ...]:
        scenes = tuple(self._by_scene(trials))
        return scenes[:1] if self._moves(trials) else scenes

    def _of(self, trials: pd.DataFrame) -> np.ndarray:
        """x_px, y_px and duration_ms. A fixation of unknown duration is drawn as a usual one."""
        return self.fixations(trials)[_DRAWN].fillna(_USUAL_MS).to_numpy(float).T

    def _by_scene(self, trials: pd.DataFrame) -> dict[int, list[tuple]]:
        """The keys of the trials of each scene, the commonest scene first."""
        keys = defaultdict(list)
        for key in _keys(trials):
            if key in self._scene_of:
                keys[self._scene_of[key]].append(key)
        return dict(sorted(keys.items(), key=lambda pair: -len(pair[1])))

    def _moves(self, trials: pd.DataFrame) -> dict[int, tuple[Rect, Rect]]:
        """For one stimulus that other rigs showed at other sizes: from where to where gaze moves.

        It is drawn as in its commonest scene. That takes the same items in the same order.
        """
        by_scene = self._by_scene(trials)
        stimuli = {self._stimulus_of[key] for keys in by_scene.values() for key in keys}
        if len(stimuli) != 1 or self._layout.scenes["stimulus"][list(by_scene)].nunique() < 2:
            return {}
        placed = {n: self._layout.placed(n).sort_values(["y_px", "x_px"]) for n in by_scene}
        names = {tuple(items["name"].fillna(items["image"])) for items in placed.values()}
        if len(names) > 1 or not names.pop():
            return {}
        bounds = {scene: Rect.around(items[BOX]) for scene, items in placed.items()}
        return {scene: (own, bounds[next(iter(bounds))]) for scene, own in bounds.items()}

    def _scene(self, trials: pd.DataFrame) -> _Picture:
        scenes = self._drawn_scenes(trials)
        if scenes not in self._pictures:
            items, areas, has_set = self._layout.shared(scenes)
            if self._time_ms is not None and len(scenes) == 1:
                showing = self._showing_of[self._by_scene(trials)[scenes[0]][0]]
                phase_ms = self._time_ms - self._layout.showings.at[showing, "onset_ms"]
                items, areas, has_set = self._layout.at(showing, phase_ms)
            view = self._screen
            if not (items.empty or items.index.isin(self._layout.moving_items).any()):
                boxes = [box_of(area) for area in areas if has_set]
                view = Rect.around([*items[BOX].to_numpy(float), *boxes])
            view = self._frame or view
            side_px = None if self._for_print else PANEL_SIDE_PX
            picture = backdrop(items, self._files, self._videos, view, side_px)
            self._pictures[scenes] = _Picture(picture, view, areas)
        return self._pictures[scenes]

    def _show(self, axes: Axes, scene: _Picture, title: str) -> None:
        left, top, width_px, height_px = scene.view
        extent = left, left + width_px, top + height_px, top
        # Without interpolation, a PDF or SVG holds every pixel of the picture.
        axes.imshow(scene.picture, extent=extent, interpolation="none")
        axes.set(xlim=extent[:2], ylim=extent[2:], anchor="C" if self._for_print else "N")
        small: Any = {} if self._for_print else {"size": 8, "pad": 3}
        axes.set_title(title, parse_math=False, **small)
        axes.set_axis_off()
        for area in scene.areas:
            axes.add_patch(_outline(area, 1.2 if self._for_print else 0.5))
            if self._for_print and len(scene.areas) <= MAX_NAMED_AREAS:
                _label(axes, (area.x_px, area.y_px), area.name, va="top")


def _outline(area: Area, width_pt: float) -> Any:
    edged = [withStroke(linewidth=2.2 * width_pt, foreground=INK, alpha=0.7)]
    look: Any = {"fill": False, "color": "white", "lw": width_pt, "path_effects": edged}
    if area.shape == "polygon":
        return Polygon(area.points_px, **look)
    if area.shape == "ellipse":
        return Ellipse(box_of(area).centre_px, area.width_px, area.height_px, **look)
    return Rectangle((area.x_px, area.y_px), area.width_px, area.height_px, **look)


def _label(axes: Axes, place: tuple[float, float], text: str, **look: Any) -> None:
    """White text with a dark edge, which can be read on any picture."""
    look |= {"path_effects": [withStroke(linewidth=1.6, foreground=INK)], "parse_math": False}
    axes.text(*place, text, color="white", size=8, zorder=5, clip_on=True, **look)


def _keys(trials: pd.DataFrame) -> list[tuple]:
    return list(zip(*(trials[column].tolist() for column in TRIAL_KEY), strict=True))


def _guessed_screen(fixations: pd.DataFrame) -> Rect:
    """A stand-in for a screen of unknown size, which a few stray fixations do not stretch."""
    if fixations.empty:
        return Rect(0, 0, 4, 3)
    low, high = np.quantile(fixations[["x_px", "y_px"]], [0.005, 0.995], axis=0)
    margin = 0.08 * (high - low).max() or 1
    size = np.maximum(high - low, (high - low).max() / 2) + 2 * margin
    return Rect(*((low + high - size) / 2), *size)
