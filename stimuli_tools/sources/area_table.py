"""A user's table of areas of interest, in pixels of the upright original images."""

import re
import warnings
from collections import defaultdict
from collections.abc import Mapping
from pathlib import Path

import pandas as pd

from stimuli_tools.areas import polygon
from stimuli_tools.catalogue import Area
from stimuli_tools.common.errors import GazelabWarning, InputError
from stimuli_tools.common.user_table import UserTable, read_table
from stimuli_tools.sources.folder import SourceFolder
from stimuli_tools.sources.label_table import FILE_COLUMNS, file_column, private_flags
from stimuli_tools.vocabulary import listed

COLUMNS = {
    "name": ("aoi", "area", "name", "label"),
    "shape": ("shape", "type"),
    "points": ("points", "points_px", "vertices", "polygon"),
    "x_px": ("x", "x_px", "left", "xmin", "x1"),
    "y_px": ("y", "y_px", "top", "ymin", "y1"),
    "width_px": ("width", "width_px", "w"),
    "height_px": ("height", "height_px", "h"),
    "right": ("right", "xmax", "x2"),
    "bottom": ("bottom", "ymax", "y2"),
}
SHAPES = {
    **dict.fromkeys(["rectangle", "rect", "box"], "rectangle"),
    **dict.fromkeys(["ellipse", "oval", "circle"], "ellipse"),
    **dict.fromkeys(["polygon", "poly"], "polygon"),
}
_BOX = ["x_px", "y_px", "width_px", "height_px"]
_NUMBER = re.compile(r"-?\d+(\.\d*)?")


def read_areas(
    path: Path, source: SourceFolder, is_private: Mapping[str, bool]
) -> dict[str, list[Area]]:
    """The areas of each image file. An area is as private as its image, unless the table says."""
    expected = (*FILE_COLUMNS, *(name for names in COLUMNS.values() for name in names))
    table = read_table(path, expect=expected, text_columns=FILE_COLUMNS)
    areas: dict[str, list[Area]] = defaultdict(list)
    if table.text.empty:
        return areas
    unknown = []
    for line, row in _rows(table, file_column(table, source)).iterrows():
        place = f"{path}, line {line}"
        file = source.find(row["file"], place)
        if file is None:
            unknown.append(row["file"])
            continue
        flag = row["is_private"] if pd.notna(row["is_private"]) else is_private.get(file, True)
        areas[file].append(_area(row, _free_name(row["name"], areas[file]), bool(flag), place))
    if unknown:
        message = f"{path}: it has areas for images that the folder lacks: {listed(unknown)}"
        warnings.warn(message, GazelabWarning, stacklevel=2)
    return areas


def _rows(table: UserTable, files: str) -> pd.DataFrame:
    rows = pd.DataFrame({"file": table.text[files], "is_private": private_flags(table)})
    for ours, theirs in COLUMNS.items():
        column = next(
            (found for found in map(table.find, theirs) if found not in (None, files)), ""
        )
        if ours in ("name", "shape", "points"):
            rows[ours] = table.text[column].fillna("") if column else ""
        else:
            rows[ours] = table.numbers(column) if column else float("nan")
    return rows.assign(
        width_px=rows["width_px"].fillna(rows["right"] - rows["x_px"]),
        height_px=rows["height_px"].fillna(rows["bottom"] - rows["y_px"]),
    )


def _area(row: pd.Series, name: str, is_private: bool, place: str) -> Area:
    shape = SHAPES.get(row["shape"].lower() or ("polygon" if row["points"] else "rectangle"))
    if shape is None:
        raise InputError(
            f"{place}: '{row['shape']}' is no shape. Write rectangle, ellipse or polygon."
        )
    if shape == "polygon":
        area = polygon(name, _corners(row["points"], place), is_private)
    elif row[_BOX].isna().any():
        raise InputError(
            f"{place}: the {shape} needs numbers in the columns x, y (its top left corner), "
            "width and height."
        )
    else:
        area = Area(name=name, shape=shape, is_private=is_private, **row[_BOX])
    if min(area.width_px, area.height_px) <= 1:
        raise InputError(
            f"{place}: the area measures {area.width_px:g} by {area.height_px:g}. "
            "Give it in pixels of the image, more than one each way."
        )
    return area


def _corners(text: str, place: str) -> list[tuple[float, float]]:
    words = re.findall(r"[^\s,;()\[\]]+", text)
    # "1,2 3,4" are pairs, but in "1,5 2 3 4" the comma may be a decimal one.
    commas = {bool(re.search(r"\d,\d", group)) for group in text.split() if group != ";"}
    if (
        len(words) < 6
        or len(words) % 2
        or len(commas) > 1
        or not all(map(_NUMBER.fullmatch, words))
    ):
        raise InputError(
            f"{place}: '{text[:80]}' in the column 'points' is no polygon. Write three corners "
            "or more as x y x y x y, with a point in decimals."
        )
    numbers = [float(word) for word in words]
    return list(zip(numbers[::2], numbers[1::2], strict=True))


def _free_name(name: str, others: list[Area]) -> str:
    taken, base = {area.name for area in others}, name or "area"
    names = (base, *(f"{base} {n + 2}" for n in range(len(taken))))
    return next(each for each in names if each not in taken)
