"""What lay where and when, in pixels of the screen. Every reader of areas starts from here.

A dataset stores each area once: as a named item in ``placements``, in the pixels of its image, or
in a set of areas on the screen. `Layout` puts them on the screen of each measured phase.

``row`` is a trial's position in ``trials``. A ``scene`` is one step showing one arrangement, which
many trials may share. An ``area`` belongs to one scene and has one or more parts: items of one name
are one area, and so are the words of a region.

A ``showing`` is one measured phase of one trial. What moves has its first place in these tables,
and `Layout.boxes_at`, `Layout.holds` and `Layout.at` know it at each moment of a showing.
"""

from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.dataset.motion import Flips, Pose
from analysis.dataset.schema import AOI_SEPARATOR, STIMULUS, TABLES, TRIAL_KEY
from stimuli_tools.areas import contains, moved, on_screen, points_text
from stimuli_tools.catalogue import Area
from stimuli_tools.common.names import free_names
from stimuli_tools.geometry import Rect
from stimuli_tools.keyframes import Keyframes

BOX = ["x_px", "y_px", "width_px", "height_px"]
AREA_COLUMNS = [
    *("phase", "image", "is_target", "aoi", "category", "aoi_is_private"),
    *("is_item", "inside", "place", "region", *BOX),
]
"""What `Layout.areas` tells users of each area, before the columns of their own."""
REGION = "region"
"""The category of an area that is made of several words."""
_OWN = "own:"
"""Stands before the name of a user's column while it lies among ours."""
_SCENE = ["phase", "stimulus", "aoi_set"]


class CommonLayout(NamedTuple):
    """What several scenes have in common."""

    items: pd.DataFrame
    """Rows of `Layout.items` that have a place, from the lowest to the topmost."""
    areas: list[Area]
    has_set: bool
    """Whether some of the areas lie on the screen, and so perhaps beside the items."""


class Layout:
    """The items and areas of some trials. Each table is made on first use."""

    def __init__(self, tables: Mapping[str, pd.DataFrame]) -> None:
        about = [*TRIAL_KEY, "stimulus", "aoi_set", "stimulus_duration_ms"]
        self._trials = tables["trials"][about].reset_index(drop=True)
        self._phases, self._images = tables["phases"], tables["images"]
        self._frames = tables["frames"]
        self._placements, self._aois = (
            _with_own_marked(name, tables[name]) for name in ("placements", "aois")
        )

    @cached_property
    def showings(self) -> pd.DataFrame:
        """A row for each measured phase of each trial, in order of time. Every trial has one.

        ``order`` counts them from 0 within the trial. ``recorded_phase`` is the name that events
        and samples carry, and ``phase`` is the step's name if it has one.
        """
        trials = self._trials.reset_index(names="row")
        phases = self._phases[list(TABLES["phases"])]
        measured = phases[phases["is_measured"].fillna(False) | (phases["phase"] == STIMULUS)]
        table = trials.merge(measured, "left", on=TRIAL_KEY, suffixes=("_of_trial", ""))
        table = table.sort_values(["row", "onset_ms"], kind="stable", ignore_index=True)
        recorded = table["phase"].fillna(STIMULUS)
        is_alone = ~table["row"].duplicated(keep=False)
        # Phases that name no arrangement at all showed the trial's.
        names_one = table["stimulus"].notna().groupby(table["row"]).transform("any")
        table = table.assign(
            order=table.groupby("row").cumcount(),
            recorded_phase=recorded,
            phase=table["step"].fillna(recorded),
            onset_ms=table["onset_ms"].fillna(0),
            duration_ms=table["stimulus_duration_ms"].where(is_alone).fillna(table["duration_ms"]),
            stimulus=table["stimulus"].where(names_one, table["stimulus_of_trial"]),
        )
        table["earliest"] = table.groupby(_SCENE, dropna=False)["order"].transform("min")
        table["scene"] = table.groupby(["earliest", *_SCENE], dropna=False).ngroup()
        times = ["onset_ms", "duration_ms"]
        return table[["row", "order", "recorded_phase", *times, "scene", *_SCENE]]

    @cached_property
    def main_showings(self) -> pd.DataFrame:
        """Of each trial's `showings`, the one of its ``stimulus``, or else the first."""
        showings = self.showings
        is_other = showings["stimulus"] != showings["row"].map(self._trials["stimulus"])
        return showings.loc[is_other.groupby(showings["row"]).idxmin()]

    @property
    def has_several_phases(self) -> bool:
        """Whether some trial has more than one measured phase."""
        return len(self.showings) > len(self._trials)

    @cached_property
    def scenes(self) -> pd.DataFrame:
        """The ``phase``, ``stimulus`` and ``aoi_set`` of each scene, by its number."""
        return self.showings.drop_duplicates("scene").set_index("scene").sort_index()[_SCENE]

    @cached_property
    def items(self) -> pd.DataFrame:
        """The placements of each ``scene``, numbered as ``item``.

        Within a scene, the smaller of two items comes later, and lies on top.
        """
        scenes = self.scenes["stimulus"].dropna().reset_index()
        items = scenes.merge(self._placements, on="stimulus")
        items = items.assign(_size=items["width_px"] * items["height_px"])
        items = items.sort_values(["scene", "_size", "image"], ascending=[True, False, False])
        return items.drop(columns="_size").reset_index(drop=True).rename_axis("item")

    @cached_property
    def parts(self) -> pd.DataFrame:
        """The shapes of the areas, in order of scene and area.

        ``item`` is the item within which a part lies, or -1. ``outline`` is an `Area` for a part
        that is no rectangle. A part whose place is unknown has no box, and is matched by name. One
        that ``moves`` does so with its ``carrier``, an item or -1, or by its ``keyframes``.
        """
        own = pd.concat([self._in_items(), self._on_screen()], ignore_index=True)
        items = self._named_items()
        # The numbers in ``source`` put the areas in the order of their table, and the items last.
        parts = pd.concat([own, _regions(own, len(self._aois)), items], ignore_index=True)
        parts = parts.join(self.scenes["phase"], on="scene")
        parts["area"] = parts.groupby(
            ["scene", "is_item", "source", "inside"], dropna=False
        ).ngroup()
        parts["carrier"] = parts["carrier"].fillna(parts["item"]).astype(int)
        parts["moves"] = parts["carrier"].isin(self.moving_items) | parts["keyframes"].notna()
        return parts.sort_values("area", kind="stable", ignore_index=True)

    @cached_property
    def areas(self) -> pd.DataFrame:
        """A row for each area, by its number: its ``scene`` and `AREA_COLUMNS`.

        The box holds all of its parts. ``size_px2`` is what they cover, and ``boxes_px2`` what
        their boxes do. An item ``is_lone`` if it is the only one in its scene.
        """
        parts = self.parts
        areas = parts.drop_duplicates("area").set_index("area")[["scene", "aoi_set", *AREA_COLUMNS]]
        areas[["image", "category", "place"]] = self._common(["image", "category", "place"])
        areas["is_target"] = parts.groupby("area")["is_target"].max()
        starts = parts[BOX[:2]].groupby(parts["area"]).min()
        ends = (parts[BOX[:2]] + parts[BOX[2:]].to_numpy()).groupby(parts["area"]).max()
        areas[BOX] = np.hstack([starts, ends - starts])
        boxes_px2 = parts["width_px"] * parts["height_px"]
        shaped = parts["outline"].dropna()
        sizes_px2 = shaped.map(_size_px2).astype(float).reindex(parts.index).fillna(boxes_px2)
        areas["boxes_px2"] = boxes_px2.groupby(parts["area"]).sum(skipna=False)
        areas["size_px2"] = sizes_px2.groupby(parts["area"]).sum(skipna=False)
        n_items = self.items["scene"].value_counts()
        return areas.assign(is_lone=areas["is_item"] & (areas["scene"].map(n_items) == 1))

    @cached_property
    def flips(self) -> Flips:
        showings = self.showings[["row", "recorded_phase", "scene", "onset_ms"]]
        showings = showings.join(self._trials[TRIAL_KEY], on="row").reset_index(names="showing")
        frames = self._frames[list(TABLES["frames"])].rename(columns={"phase": "recorded_phase"})
        return Flips(frames.fillna({"recorded_phase": STIMULUS}).merge(showings), self.items)

    @cached_property
    def moving_items(self) -> np.ndarray:
        if self._frames.empty:
            return np.empty(0, int)
        return self.flips.table.loc[self.flips.table["moves"], "item"].unique()

    @cached_property
    def moves(self) -> np.ndarray:
        """For each scene, whether an item or an area changes its place."""
        if self._frames.empty and self._aois["time_ms"].isna().all():
            return np.zeros(len(self.scenes), bool)
        scenes = self.items["scene"][self.moving_items], self.parts["scene"][self.parts["moves"]]
        return self.scenes.index.isin(pd.concat(scenes))

    @cached_property
    def own_values(self) -> pd.DataFrame:
        """By area: the further columns of the user's tables of areas and of items."""
        columns = [name for name in self.parts if name.startswith(_OWN)]
        return self._common(columns).rename(columns=lambda name: name.removeprefix(_OWN))

    @cached_property
    def shown_areas(self) -> pd.DataFrame:
        """A row for each ``area`` in each trial's ``row``, in the order in which they appeared."""
        table = self._first_showings.merge(self.areas.reset_index(), on="scene")
        return table.sort_values(["row", "order", "area"], ignore_index=True)

    @cached_property
    def shown_items(self) -> pd.DataFrame:
        """A row for each item in each trial's ``row``."""
        return self._first_showings.merge(self.items[["scene", *TABLES["placements"]]], on="scene")

    def scene_of(self, rows: Any, order: Any) -> np.ndarray:
        """The scene of each trial's phase with this `order`, or -1 if the trial has fewer."""
        showings, rows = self.showings, np.asarray(rows)
        first = showings["row"].searchsorted(rows)
        places = first + np.asarray(order)
        exists = places < showings["row"].searchsorted(rows, "right")
        return np.where(exists, showings["scene"].to_numpy()[np.where(exists, places, first)], -1)

    def showing_of(self, rows: Any, order: Any) -> np.ndarray:
        """The row in `showings` of each trial's phase with this `order`."""
        return self.showings["row"].searchsorted(np.asarray(rows)) + np.asarray(order, int)

    def boxes_at(self, part: int, showings: Any, phase_ms: np.ndarray) -> np.ndarray:
        """A part's box at times from the onset of its showings. NaN while it is off the screen."""
        carrier, keyframes, _, box = self._of_part[part]
        shift_px, keyframe_ms = self._pose(showings, carrier, phase_ms)
        boxes = keyframes.boxes_at(keyframe_ms) if keyframes else box
        return boxes + np.pad(shift_px, [(0, 0), (0, 2)])

    def holds(
        self, part: int, showings: Any, phase_ms: np.ndarray, points_px: np.ndarray
    ) -> np.ndarray:
        """Whether a part held each point at that point's time."""
        carrier, keyframes, outline, (left, top, width, height) = self._of_part[part]
        shift_px, keyframe_ms = self._pose(showings, carrier, phase_ms)
        x_px, y_px = (points_px - shift_px).T
        if keyframes:
            return keyframes.contains(x_px, y_px, keyframe_ms)
        if outline:
            return contains(outline, x_px, y_px)
        return (x_px >= left) & (x_px < left + width) & (y_px >= top) & (y_px < top + height)

    def at(self, showing: int, phase_ms: float) -> CommonLayout:
        """One showing at one moment. Its items have ``video_ms``, the time in their video."""
        scene = self.showings.at[showing, "scene"]
        items, parts = self.placed(scene).assign(video_ms=phase_ms), self._outlined(scene)
        for item in items.index:
            shift_px, video_ms = self.flips.pose([showing], item, [phase_ms])
            items.loc[item, BOX[:2]] += shift_px[0]
            items.loc[item, "video_ms"] = video_ms[0]
        areas = [
            self._outline_at(part, area, showing, phase_ms)
            for part, area in zip(parts.index, _areas_of(parts), strict=True)
        ]
        return CommonLayout(
            items, list(filter(None, areas)), has_set=bool(parts["aoi_set"].count())
        )

    def keyframes(self, scene: int) -> dict[int, list[Area]]:
        """As `outlines`, by the item that carries them or -1, and with all their keyframes."""
        parts = self._outlined(scene)
        carried: dict[int, list[Area]] = defaultdict(list)
        for part, area in zip(parts.itertuples(), _areas_of(parts), strict=True):
            is_keyed = isinstance(part.keyframes, Keyframes)
            carried[part.carrier] += part.keyframes.areas if is_keyed else [area]
        return dict(carried)

    def places(self, part: int, showing: int) -> pd.DataFrame:
        """A row for each ``time_ms`` from stimulus onset at which a moving part has a new place.

        These are the flips of its item, or else its keyframes, between which it moves steadily.
        """
        carrier, keyframes, outline, _ = self._of_part[part]
        phase_ms = self.flips.times_ms(showing, carrier)
        if not len(phase_ms):
            zero_ms = self._pose([showing], carrier, [0]).keyframe_ms
            phase_ms = keyframes.times_ms - zero_ms if keyframes else np.zeros(1)
        boxes = self.boxes_at(part, [showing], phase_ms)
        table = pd.DataFrame(boxes, columns=BOX).assign(points_px=None)
        if outline and outline.points_px:
            outlines = (self._outline_at(part, outline, showing, ms) for ms in phase_ms)
            table["points_px"] = [each and points_text(each) for each in outlines]
        return table.assign(time_ms=phase_ms + self.showings.at[showing, "onset_ms"])

    def order_at(self, rows: Any, time_ms: Any) -> np.ndarray:
        """The ``order`` of the last measured phase that had begun in each trial at each time."""
        rows, time_ms = np.asarray(rows), np.asarray(time_ms, float)
        order = np.zeros(len(rows), int)
        for _, later in self.showings[self.showings["order"] > 0].groupby("order"):
            onsets_ms = later.set_index("row")["onset_ms"].reindex(rows).to_numpy()
            order += onsets_ms <= time_ms + 1e-6
        return order

    def placed(self, scene: int) -> pd.DataFrame:
        """The items of a scene that have a place, from the lowest to the topmost."""
        return self.items[self.items["scene"] == scene].dropna(subset=BOX)

    def outlines(self, scene: int) -> list[Area]:
        """The parts of a scene's areas that have a place, but for regions and a lone item."""
        return _areas_of(self._outlined(scene))

    def shared(self, scenes: Any) -> CommonLayout:
        """What all of these scenes have in common, to draw their trials together."""
        about = self.scenes.loc[pd.unique(np.asarray(scenes))]
        if about.empty:
            return CommonLayout(self.items[:0], [], has_set=False)
        placed, parts = self.placed(about.index[0]), self._outlined(about.index[0])
        if about["stimulus"].nunique(dropna=False) > 1:
            placed, parts = placed[:0], parts[~parts["is_item"] & (parts["item"] < 0)]
        if about["aoi_set"].nunique(dropna=False) > 1:
            parts = parts[parts["aoi_set"].isna()]
        return CommonLayout(placed, _areas_of(parts), has_set=bool(parts["aoi_set"].count()))

    def table(self) -> pd.DataFrame:
        """What `Dataset.screen_areas` returns."""
        parts = self.parts.assign(
            points_px=self.parts["outline"].map(points_text, na_action="ignore")
        )
        ours = [*AREA_COLUMNS[1:], "shape", "points_px"]
        own = parts.filter(regex=f"^{_OWN}").rename(columns=lambda name: name.removeprefix(_OWN))
        first = [*TRIAL_KEY, "phase", "onset_ms", "duration_ms"]
        own = own.rename(columns=free_names(own.columns, [*first, *ours]))
        placed = parts[["scene", "moves", *ours]].reset_index(names="part")
        table = self.showings.drop(columns=_SCENE[1:]).reset_index().merge(placed, on="scene")
        if table["moves"].any():
            moving = table[table["moves"]]
            places = map(self.places, moving["part"], moving["index"])
            moved = pd.concat(places, keys=moving.index).droplevel(1)
            moved = moving.drop(columns=moved.columns, errors="ignore").join(moved)
            table = pd.concat([table[~table["moves"]], moved]).sort_index(kind="stable")
            table, first = table.reset_index(drop=True), [*first, "time_ms"]
        table = table.join(self._trials[TRIAL_KEY], on="row").astype({"points_px": "str"})
        return table[[*first, *ours]].join(own.iloc[table["part"]].reset_index(drop=True))

    @cached_property
    def _of_part(self) -> list[tuple[int, Keyframes | None, Area | None, np.ndarray]]:
        """Each part's carrier, keyframes, outline and box, which a table is slow to give singly."""
        parts = self.parts
        objects = (parts[name].astype(object) for name in ("keyframes", "outline"))
        keyframes, outlines = (column.where(column.notna(), None) for column in objects)
        boxes = parts[BOX].to_numpy(float)
        return list(zip(parts["carrier"], keyframes, outlines, boxes, strict=True))

    def _pose(self, showings: Any, carrier: int, phase_ms: Any) -> Pose:
        """An area on the screen belongs to the whole trial, and its keyframes count from there."""
        if carrier < 0:
            phase_ms = phase_ms + self.showings["onset_ms"].to_numpy()[showings]
        return self.flips.pose(showings, carrier, phase_ms)

    def _outline_at(self, part: int, first: Area, showing: int, phase_ms: float) -> Area | None:
        carrier, keyframes, *_ = self._of_part[part]
        shift_px, keyframe_ms = self._pose([showing], carrier, [phase_ms])
        area = keyframes.at(keyframe_ms[0]) if keyframes else first
        right_px, down_px = shift_px[0].tolist()
        return area and moved(area, right_px, down_px)

    def _outlined(self, scene: int) -> pd.DataFrame:
        first, stop = self.parts["scene"].searchsorted([scene, scene + 1])
        parts = self.parts[first:stop].dropna(subset=BOX)
        is_lone = parts["is_item"] & ((self.items["scene"] == scene).sum() == 1)
        return parts[~is_lone & (parts["category"] != REGION)]

    def _common(self, columns: list[str]) -> pd.DataFrame:
        """For each area, the values that all of its parts have in common."""
        parts = self.parts
        values = parts.drop_duplicates("area").set_index("area")[columns]
        pooled = parts[parts["area"].duplicated(keep=False)]
        differs = pooled.groupby("area")[columns].nunique(dropna=False) > 1
        return values.mask(differs.reindex(values.index, fill_value=False))

    @property
    def _first_showings(self) -> pd.DataFrame:
        """A scene that a trial shows again, as after paging back, has the same areas."""
        return self.showings.drop_duplicates(["row", "scene"])[["row", "order", "scene"]]

    def _in_items(self) -> pd.DataFrame:
        """The areas of images, moved and scaled to where each image lay."""
        items = self.items[["scene", "image", "is_target", "name", "place", *BOX]].reset_index()
        aois = self._sources
        parts = items.dropna(subset="image").merge(aois, on="image", suffixes=("_of_item", ""))
        sizes_px = image_sizes_px(self._images, self._placements)
        size_px = np.array([sizes_px.get(name, (np.nan,) * 2) for name in parts["image"]])
        of_item = parts[[f"{name}_of_item" for name in BOX]].to_numpy(float)
        size_px = size_px.reshape(-1, 2)
        outlines = {
            number: on_screen(outline, tuple(size_px[number]), Rect(*of_item[number]))
            for number, outline in parts["outline"].dropna().items()
            if not np.isnan(of_item[number]).any()
        }
        keyframes = {
            number: Keyframes(
                on_screen(area, tuple(size_px[number]), Rect(*of_item[number]))
                for area in own.areas
            )
            for number, own in parts["keyframes"].dropna().items()
        }
        parts["keyframes"] = pd.Series(keyframes, dtype=object)
        scale = of_item[:, 2:] / size_px
        parts[BOX[:2]] = of_item[:, :2] + parts[BOX[:2]].to_numpy(float) * scale
        parts[BOX[2:]] = parts[BOX[2:]].to_numpy(float) * scale
        parts["outline"] = pd.Series(outlines, dtype=object)
        parts = parts.rename(columns={"name": "inside"})
        return parts.drop(columns=[f"{name}_of_item" for name in BOX])

    def _on_screen(self) -> pd.DataFrame:
        """The areas of each scene's set, and those that every trial has."""
        aois, scenes = self._sources, self.scenes["aoi_set"].reset_index()
        free = aois[aois["image"].isna()]
        in_sets = scenes.dropna().merge(free, on="aoi_set")
        everywhere = scenes[["scene"]].merge(free[free["aoi_set"].isna()], "cross")
        return pd.concat([in_sets, everywhere]).assign(item=-1)

    @cached_property
    def _sources(self) -> pd.DataFrame:
        aois = _with_keyframes(self._aois).rename(columns={"is_private": "aoi_is_private"})
        return aois.assign(source=aois.index, is_item=False, outline=_outlines(aois))

    def _named_items(self) -> pd.DataFrame:
        items = self.items.dropna(subset="name").drop(columns=["stimulus", "colour"])
        items = items.rename(columns={"name": "aoi"}).sort_values(["scene", "y_px", "x_px"])
        source = items.groupby("aoi").ngroup()
        items = items.assign(source=source, is_item=True, item=-1, carrier=items.index)
        return items.assign(outline=_outlines(items))


def image_sizes_px(images: pd.DataFrame, placements: pd.DataFrame) -> dict[str, np.ndarray]:
    """Areas are in pixels of the image's file. An image of unknown size is shown unscaled."""
    columns = ["image", "width_px", "height_px"]
    known = pd.concat([placements[columns].sort_values(columns), images[columns]]).dropna()
    return dict(zip(known["image"], known[columns[1:]].to_numpy(float), strict=True))


def as_area(row: Mapping[str, Any] | pd.Series) -> Area:
    """A row of ``aois`` that has a box."""
    points, shape = row.get("points_px"), row.get("shape")
    corners = points.split() if isinstance(points, str) else []
    return Area(
        name=str(row["aoi"]),
        shape=shape if shape in ("ellipse", "polygon") else "rectangle",
        points_px=tuple(zip(corners[::2], corners[1::2], strict=True)),
        **{name: row[name] for name in BOX},
    )


def is_word(areas: pd.DataFrame) -> pd.Series:
    return areas["category"].str.casefold() == "word"


def _with_own_marked(name: str, table: pd.DataFrame) -> pd.DataFrame:
    own = {column: f"{_OWN}{column}" for column in table if column not in TABLES[name]}
    return table.rename(columns=own).reset_index(drop=True)


def _with_keyframes(aois: pd.DataFrame) -> pd.DataFrame:
    """One row for each area that moves: its first place, with all of them as ``keyframes``."""
    timed = aois.dropna(subset="time_ms").fillna(dict.fromkeys(BOX, 0)).sort_values("time_ms")
    firsts, keyframes = [aois[aois["time_ms"].isna()]], {}
    for _, rows in timed.groupby(["image", "aoi_set", "aoi"], dropna=False):
        visible = rows[rows[BOX[2:]].all(axis="columns")]
        if len(visible):
            firsts.append(visible.bfill()[:1])
            keyframes[visible.index[0]] = Keyframes(
                as_area(row).model_copy(update={"time_ms": row["time_ms"]})
                for row in rows[["aoi", "shape", "points_px", "time_ms", *BOX]].to_dict("records")
            )
    table = pd.concat(firsts).sort_index().drop(columns="time_ms")
    return table.assign(keyframes=pd.Series(keyframes, dtype=object).reindex(table.index))


def _areas_of(parts: pd.DataFrame) -> list[Area]:
    rows = parts[["aoi", *BOX, "outline"]].to_dict("records")
    return [row["outline"] if isinstance(row["outline"], Area) else as_area(row) for row in rows]


def _outlines(table: pd.DataFrame) -> pd.Series:
    shaped = table[table["shape"].isin(["ellipse", "polygon"])].dropna(subset=BOX)
    areas = {number: as_area(row) for number, row in shaped.to_dict("index").items()}
    return pd.Series(areas, dtype=object).reindex(table.index)


def _regions(parts: pd.DataFrame, first_source: int) -> pd.DataFrame:
    """Each word once more for each region that holds it, as a part of that region."""
    words = parts[is_word(parts)].dropna(subset="region")
    kept = ["scene", "image", "is_target", "inside", "place", "item", "aoi_set", "is_item"]
    names = words["region"].str.split(AOI_SEPARATOR, regex=False)
    regions = words[[*kept, *BOX, "shape", "outline"]].assign(aoi=names).explode("aoi")
    regions = regions.astype({"aoi": "str"}).reset_index(drop=True)
    source = first_source + regions.groupby("aoi").ngroup()
    return regions.assign(source=source, category=pd.Series(REGION, regions.index, "str"))


def _size_px2(area: Area) -> float:
    if area.shape == "ellipse":
        return area.width_px * area.height_px * np.pi / 4
    x, y = np.transpose(area.points_px)
    return abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) / 2
