"""--areas: the user's tables, interest area sets and label masks.

In a label mask, each value or colour other than black is an area.
"""

import re
from collections.abc import Iterable
from pathlib import Path

import numpy as np
import pandas as pd
from PIL import Image

from analysis.dataset.schema import TRIAL_KEY
from analysis.importing.keys import comparable, spelled_as
from analysis.importing.scenes.conditions import match_conditions
from analysis.importing.scenes.logged import read_ias
from analysis.importing.scenes.scene import Names, Scenes
from analysis.importing.scenes.timed_areas import as_areas
from analysis.importing.variables import WORKING_COLUMNS
from stimuli_tools.areas import on_screen, polygon
from stimuli_tools.catalogue import Area
from stimuli_tools.common.errors import InputError, some
from stimuli_tools.common.user_table import UserTable
from stimuli_tools.geometry import Rect
from stimuli_tools.sources.area_table import (
    COLUMNS,
    FILE_COLUMNS,
    PRIVATE_COLUMNS,
    areas_by_line,
    columns_found,
    read_area_table,
)
from stimuli_tools.sources.folder import IMAGE_SUFFIXES, SourceFolder


def find_area_files(paths: Iterable[Path]) -> dict[Path, Path]:
    """Each file that these paths hold, with the path under which it was found."""
    files = {}
    for path in paths:
        if not path.exists():
            raise InputError(f"--areas {path}: no such file or folder. Check the path.")
        if path.is_file():
            files[path] = path
            continue
        folder = SourceFolder(path)
        inside = folder.ending_in(".ias") or folder.images
        if not inside:
            raise InputError(
                f"--areas {path}: it holds no .ias file and no mask. Name a table in it."
            )
        files |= {path / file: path for file in inside}
    return files


def add_given_areas(scenes: Scenes, files: dict[Path, Path]) -> None:
    """Add the areas of `files`, as `find_area_files` gives them."""
    shown = _Shown(scenes)
    unmatched = []
    for file, given in files.items():
        if file.suffix.lower() == ".ias":
            is_used = _add_set(shown, file, is_alone=file == given and len(files) == 1)
        elif file.suffix.lower() in IMAGE_SUFFIXES:
            is_used = _add_mask(
                shown, file, file.parent.name if given in file.parents[1:] else None
            )
        else:
            is_used = _add_table(shown, read_area_table(file, scenes.note))
        unmatched += [] if is_used else [file.name]
    if unmatched:
        text = f"--areas: no trial has a stimulus or another value named like {some(unmatched, 3)}."
        if len(unmatched) == len(files) and not any(scenes.on_screen.values()):
            raise InputError(f"{text} Name each file after its stimulus.")
        scenes.note(text)


class _Shown:
    """Finds the images, or else the trials, that a name stands for."""

    def __init__(self, scenes: Scenes) -> None:
        self.scenes = scenes
        self.images = Names(image for shown in scenes.shown.values() for image, _ in shown)
        trials = scenes.trials.drop(
            columns=[*TRIAL_KEY, "recording", *WORKING_COLUMNS], errors="ignore"
        )
        texts = trials.select_dtypes("str").dropna(axis="columns", how="all")
        ordered = sorted(texts, key=lambda name: (name != "stimulus", -texts[name].nunique()))
        self._rows = [texts.groupby(name).groups for name in ordered]
        self._stimuli = Names(scenes.trials["stimulus"].dropna())
        self._values = [Names(rows) for rows in self._rows]

    def trials(self, name: str) -> list[int]:
        """The trials that show this image, or have this value in the first column where any has."""
        if images := self.images.matches(name):
            return [
                row for row, own in self.scenes.shown.items() if any(i in images for i, _ in own)
            ]
        for rows, values in zip(self._rows, self._values, strict=True):
            if found := values.matches(name):
                return [row for value in found for row in rows[value]]
        return []

    def is_stimulus(self, name: str) -> bool:
        return bool(self.images.matches(name) or self._stimuli.matches(name))

    def add(self, name: str, areas: list[Area]) -> bool:
        """Add areas in pixels of the image of this name or, if there is none, of the screen."""
        if image := self._image(name):
            self.scenes.on_images[image] += areas
            return True
        rows = self.trials(name)
        for row in rows:
            self.scenes.on_screen[row] += areas
        return bool(rows)

    def add_in_trials(self, name: str, area: Area, rows: list[int]) -> None:
        """Like `add`, but only in these trials, and so at the image's place on each screen."""
        scenes, image = self.scenes, self._image(name)
        for row in rows:
            if image is None:
                scenes.on_screen[row].append(area)
                continue
            for rect in (rect for own, rect in scenes.shown[row] if own == image):
                size_px = scenes.size_px(image) or (rect.width_px, rect.height_px)
                scenes.on_screen[row].append(on_screen(area, size_px, rect))

    def _image(self, name: str) -> str | None:
        images = self.images.matches(name)
        if len(images) > 1:
            raise InputError(f"--areas: '{name}' could be {images[0]} or {images[1]}. Write which.")
        return images[0] if images else None


def _add_set(shown: _Shown, path: Path, *, is_alone: bool) -> bool:
    scenes = shown.scenes
    rows = shown.trials(path.name)
    if not rows and is_alone:
        rows = list(scenes.trials.index)
        scenes.note(f"{path} is named after no stimulus, so its areas hold in every trial.")
    areas = as_areas(read_ias(path)) if rows else []
    for row in rows:
        scenes.on_screen[row] += areas
    return bool(rows)


def _add_mask(shown: _Shown, path: Path, folder: str | None) -> bool:
    """A mask is IMAGE.png, IMAGE_LABEL.png, LABEL/IMAGE.png or IMAGE/LABEL.png."""
    cuts = [len(path.stem), *(m.start() for m in reversed([*re.finditer(r"[_ .-]", path.stem)]))]
    end = next((end for end in cuts if end and shown.trials(path.stem[:end])), 0)
    name, label = path.stem[:end], re.sub(r"(?i)^masks?$", "", path.stem[end + 1 :]) or folder
    if shown.is_stimulus(path.parent.name) and not shown.is_stimulus(name):
        name, label, folder = path.parent.name, path.stem, None
    elif folder and shown.is_stimulus(folder):
        folder = None
    if not name:
        return False
    labelled, size_px = read_mask(path)
    scenes, images = shown.scenes, shown.images.matches(name)
    whole = Rect(0, 0, *((images and scenes.size_px(images[0])) or size_px))
    areas = []
    for value, area in labelled.items():
        own = f"{label} {value}" if label and len(labelled) > 1 else label or value
        category = folder or (label and label.rstrip("0123456789_ -")) or None
        facts = {"name": own, "category": category, "is_private": None}
        areas.append(on_screen(area, size_px, whole).model_copy(update=facts))
    return shown.add(name, areas)


def _add_table(shown: _Shown, table: UserTable) -> bool:
    scenes = shown.scenes
    if table.text.empty:
        raise InputError(f"{table.path}: it has no rows below its header. Save it with its areas.")
    of_areas = {table.find(n) for names in (*COLUMNS.values(), PRIVATE_COLUMNS) for n in names}
    others = [column for column in table.columns if column not in of_areas]
    keys = {
        column: name
        for name in scenes.trials.columns.difference(WORKING_COLUMNS[1:])
        if (column := table.find(name)) in others and scenes.trials[name].notna().any()
    }
    marked = {
        column: name
        for name in scenes.trials.columns.difference(WORKING_COLUMNS)
        if (column := table.find(f"trial_{name}")) in others and column not in keys
    }
    keys |= marked
    name_column = _naming_column(shown, table, [c for c in others if c not in marked])
    if name_column and not {*keys.values()} & {"trial", "trial_id", "participant"}:
        keys.pop(name_column, None)
        _add_by_name(shown, table, name_column, keys, list(marked))
        return True
    areas = areas_by_line(table, [*keys, *filter(None, [name_column])])
    if keys:
        _add_by_keys(scenes, table, keys, areas)
    else:
        for row in scenes.trials.index:
            scenes.on_screen[row] += areas.values()
        scenes.note(f"{table.path} names no image and no trial, so its areas hold in every trial.")
    return True


def _naming_column(shown: _Shown, table: UserTable, columns: list[str]) -> str | None:
    """The column that says which image or stimulus each area lies in."""
    expected = columns_found(table, (*FILE_COLUMNS, "stimulus"))
    for column in (*expected, *(c for c in columns if c.lower() not in TRIAL_KEY)):
        names = table.text[column].dropna().unique()
        if any(map(shown.trials if column in expected else shown.is_stimulus, names)):
            return column
    if expected:
        raise InputError(
            f"{table.path}: its '{expected[0]}', such as '{table.text[expected[0]].iloc[0]}', "
            "names nothing that a trial showed. Spell them as the trials do."
        )
    return None


def _add_by_name(
    shown: _Shown, table: UserTable, column: str, shared: dict[str, str], marked: list[str]
) -> None:
    """Areas of what `column` names. Columns `shared` with the trials may narrow that down."""
    empty = table.text[column].isna()
    if empty.any():
        raise table.fault(column, empty, "names no image. Fill it in, or delete the row.")
    conditions: list[str] = []
    rows: dict[int, list[int]] = {}
    if shared:
        trials = {name: shown.trials(name) for name in table.text[column].unique()}
        conditions, rows = match_conditions(
            table, column, shown.scenes.trials, trials, shared, marked
        )
    areas = areas_by_line(table, [column, *conditions])
    unknown, outside = [], []
    for name, lines in table.text.groupby(column, sort=False).groups.items():
        own = [areas[line] for line in lines]
        if not shown.trials(name):
            unknown.append(name)
        elif conditions:
            for line in lines:
                shown.add_in_trials(name, areas[line], rows.get(line, []))
        else:
            shown.add(name, own)
        for size_px in filter(None, map(shown.scenes.size_px, shown.images.matches(name))):
            if any(a.x_px >= size_px[0] or a.y_px >= size_px[1] for a in own):
                outside.append(name)
    if unknown:
        table.note(f"{table.path}: it has areas for what no trial showed: {some(unknown)}.")
    if outside:
        table.note(
            f"{table.path}: some areas lie outside their image: {some(outside)}. Give them in "
            "pixels of the image's file, not of the screen."
        )


def _add_by_keys(
    scenes: Scenes, table: UserTable, keys: dict[str, str], areas: dict[int, Area]
) -> None:
    """Areas in pixels of the screen, for the trials that agree with a row in all its `keys`."""
    theirs = table.text[list(keys)].rename(columns=keys).apply(comparable)
    ours = scenes.trials[list(keys.values())].apply(comparable)
    if "participant" in ours:
        theirs["participant"] = spelled_as(ours["participant"], theirs["participant"], table)
    if "trial" in ours:  # A table's trials go by the numbers that it gave them.
        ours["trial"] = ours["trial"].where(
            scenes.trials["trial_is_counted"], scenes.trials["trial_id"]
        )
    pairs = theirs.dropna().reset_index(names="_line").merge(ours.reset_index(names="_row"))
    spare = pd.Series(~theirs.index.isin(pairs["_line"]), theirs.index)
    if spare.any():
        fault = table.fault(next(iter(keys)), spare, f"and its row match no trial by {some(keys)}.")
        if spare.all():
            raise InputError(f"{fault} Spell them as the trials do.")
        table.note(f"{fault} {spare.sum()} such areas were left out.")
    for line, row in zip(pairs["_line"], pairs["_row"], strict=True):
        scenes.on_screen[row].append(areas[line])


MAX_PIXELS = 50_000_000
MAX_LABELS = 255


def read_mask(path: Path) -> tuple[dict[str, Area], tuple[int, int]]:
    """The outline of each label, in the mask's own pixels, and the mask's size."""
    labels, spell = _labels(path)
    values = np.unique(labels[labels > 0])
    if len(values) > MAX_LABELS:
        raise InputError(
            f"{path}: it has {len(values)} colours, so it is no label mask. Save each area in one "
            "flat colour on black, as PNG."
        )
    names = {spell.format(value): value for value in values.tolist()}
    areas = {name: polygon(name, _outline(labels == value)) for name, value in names.items()}
    return areas, (labels.shape[1], labels.shape[0])


def _labels(path: Path) -> tuple[np.ndarray, str]:
    """A number for each pixel, 0 outside all areas, and how to spell one as a name."""
    try:
        with Image.open(path) as image:
            if image.width * image.height > MAX_PIXELS:
                raise InputError(f"{path}: a mask may have {MAX_PIXELS:,} pixels. Scale it down.")
            is_lossy = image.format == "JPEG"
            if len(image.getbands()) == 1 and not is_lossy and not _has_ground_elsewhere(image):
                labels, spell = np.asarray(image).astype(np.int32), "{}"
            else:
                red, green, blue, alpha = np.asarray(image.convert("RGBA"), np.int32).T
                is_grey = (red == green).all() and (green == blue).all()
                colours = red if is_grey else red << 16 | green << 8 | blue
                # On a transparent ground, black is paint too.
                colours = np.maximum(colours, alpha.min() == 0) * (alpha > 127)
                labels, spell = colours.T, "{}" if is_grey else "#{:06x}"
    except (OSError, Image.DecompressionBombError) as error:
        raise InputError(
            f"{path}: it cannot be read as a mask ({error}). Save it as PNG."
        ) from None
    return _without_soft_edges(labels, is_grey=spell == "{}", is_lossy=is_lossy), spell


def _has_ground_elsewhere(image: Image.Image) -> bool:
    """Whether a palette has black or transparency, but not at 0, so that its indices mislead."""
    if image.mode != "P":
        return False
    colours = np.asarray(image.convert("RGBA"))
    is_ground = (colours[..., 3] == 0) | ~colours[..., :3].any(axis=-1)
    return bool(is_ground.any() and not is_ground[np.asarray(image) == 0].any())


def _without_soft_edges(labels: np.ndarray, *, is_grey: bool, is_lossy: bool) -> np.ndarray:
    """Smoothing leaves thin rims of values between those of the areas and the ground."""
    from scipy import ndimage

    values = np.unique(labels)
    lowest, highest = ndimage.minimum_filter(labels, 3), ndimage.maximum_filter(labels, 3)
    is_inner = lowest == highest
    inner, counts = np.unique(labels[is_inner], return_counts=True)
    totals = np.array([np.count_nonzero(labels == value) for value in inner])
    flat = inner[(counts >= 0.1 * totals) & (inner > 0)]
    if len(values) <= 2 or (len(flat) == 0 and not is_lossy):
        return labels
    # A rim has many values, each between those of its neighbours. A thin area has sharp edges.
    is_rim = ~np.isin(labels, [0, *flat])
    is_between = ((lowest < labels) & (labels < highest))[is_rim]
    has_few = 0 < len(values) - len(flat) - 1 <= max(len(flat), 8)
    if has_few and not is_lossy and is_between.sum() < 0.2 * len(is_between):
        return labels
    # A wide blur or a JPEG has flat stretches too, but only in the shades next to the extremes.
    top = labels.max()
    is_extreme = (flat < top / 8) | (flat > 7 * top / 8)
    has_middle = ((values > top / 8) & (values < 7 * top / 8)).any()
    is_blurred = is_extreme.all() and (is_lossy or (len(values) > 16 and has_middle))
    if is_grey and (is_blurred or list(flat) == [top]) and top > 16:
        return np.where(labels > top / 2, top, 0)
    if is_grey and top <= 16:  # Small numbers are labels, however thin their areas.
        return labels
    nearest = ndimage.distance_transform_edt(is_rim, return_distances=False, return_indices=True)
    return labels[tuple(nearest)]


def _outline(inside: np.ndarray) -> list[tuple[float, float]]:
    """One polygon for any shape.

    It goes from each part and hole back to its start. Those edges are drawn twice, so by the
    even-odd rule they enclose nothing.
    """
    from contourpy import contour_generator

    rows, columns = np.flatnonzero(inside.any(axis=1)), np.flatnonzero(inside.any(axis=0))
    cropped = np.pad(inside[rows[0] : rows[-1] + 1, columns[0] : columns[-1] + 1], 1)
    corners: list[tuple[float, float]] = []
    for line in contour_generator(z=cropped.astype(float)).lines(0.5):
        ring = np.asarray(line) + np.array([columns[0], rows[0]]) - 0.5
        turns = np.diff(ring, 2, axis=0).any(axis=1)
        corners += map(tuple, ring[np.r_[True, turns, True]].tolist())
        corners.append(corners[0])
    return corners
