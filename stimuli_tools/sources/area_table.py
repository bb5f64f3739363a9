"""A user's table of areas of interest, in pixels of the upright original images."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import Any

import pandas as pd

from stimuli_tools.areas import polygon
from stimuli_tools.catalogue import Area
from stimuli_tools.common.errors import InputError, Note, some, warn
from stimuli_tools.common.names import free_names
from stimuli_tools.common.user_table import UserTable, read_table
from stimuli_tools.sources.folder import SourceFolder

FILE_COLUMNS = ("file", "filename", "image", "image_path", "path", "picture", "photo")
PRIVATE_COLUMNS = ("private", "is_private", "privacy")
SAFE_COLUMNS = ("safe", "is_safe")
"""Either kind of column fills the stored column `is_private`."""
COLUMNS = {
    "name": ("aoi", "area", "name", "label"),
    "category": ("category", "class"),
    "shape": ("shape", "type"),
    "points": ("points", "points_px", "vertices", "polygon"),
    "x_px": ("x", "x_px", "left", "xmin", "x1"),
    "y_px": ("y", "y_px", "top", "ymin", "y1"),
    "width_px": ("width", "width_px", "w"),
    "height_px": ("height", "height_px", "h"),
    "right": ("right", "xmax", "x2"),
    "bottom": ("bottom", "ymax", "y2"),
    "time_ms": ("time_ms",),
}
SHAPES = {
    **dict.fromkeys(["rectangle", "rect", "box"], "rectangle"),
    **dict.fromkeys(["ellipse", "oval", "circle"], "ellipse"),
    **dict.fromkeys(["polygon", "poly"], "polygon"),
}
_BOX = ["x_px", "y_px", "width_px", "height_px"]
_NUMBER = re.compile(r"-?\d+(\.\d*)?")


def read_areas(
    path: Path, source: SourceFolder, is_private: Mapping[str, bool] | None = None
) -> dict[str, list[Area]]:
    """The areas of each image file.

    An area is as private as its image, unless the table says. Without `is_private`, only it does.
    """
    table = read_area_table(path)
    areas: dict[str, list[Area]] = defaultdict(list)
    if table.text.empty:
        return areas
    files, unknown = file_column(table, source), []
    for line, area in areas_by_line(table, [files]).items():
        name = table.text.at[line, files]
        file = source.find(name, f"{path}, line {line}")
        if file is None:
            unknown.append(name)
            continue
        flag = area.is_private
        if flag is None and is_private is not None:
            flag = is_private.get(file, True)
        areas[file].append(area.model_copy(update={"is_private": flag}))
    if unknown:
        table.note(f"{path}: it has areas for images that the folder lacks: {some(unknown)}")
    return defaultdict(list, {file: named_apart(own) for file, own in areas.items()})


def read_area_table(path: Path, note: Note = warn) -> UserTable:
    expected = (*FILE_COLUMNS, *(name for names in COLUMNS.values() for name in names))
    ids = (*FILE_COLUMNS, "stimulus", "participant", "word")
    return read_table(path, expect=expected, text_columns=ids, blank=[""], note=note)


def areas_by_line(table: UserTable, keys: Collection[str]) -> dict[int, Area]:
    """The area of each row. `keys` are the columns that say what it belongs to."""
    owners, table = table.text[list(keys)], table.without(keys)
    rows, own = _rows(table).to_dict("index"), _own_columns(table).to_dict("index")
    _require_one_place_at_a_time(table, rows, owners)
    return {
        line: _area(row, f"{table.path}, line {line}").model_copy(update=own[line])
        for line, row in rows.items()
    }


def _require_one_place_at_a_time(
    table: UserTable, rows: dict[int, dict[str, Any]], owners: pd.DataFrame
) -> None:
    seen: dict[tuple, int] = {}
    for line, row in rows.items():
        if pd.notna(row["time_ms"]):
            key = *owners.loc[line].fillna(""), row["name"], row["time_ms"]
            if seen.setdefault(key, line) != line:
                raise InputError(
                    f"{table.path}, lines {seen[key]} and {line}: the area '{row['name']}' has two "
                    f"keyframes at {row['time_ms']:g} ms. Give each area that moves its own name."
                )


def _own_columns(table: UserTable) -> pd.DataFrame:
    """The columns that do not describe the outline. They stay with the area."""
    ours = [table.find(*names) for names in (*COLUMNS.values(), (*PRIVATE_COLUMNS, *SAFE_COLUMNS))]
    own = table.without(filter(None, ours)).typed(["word", "region"])
    own = own.dropna(axis="columns", how="all").astype(object)
    taken = {*Area.model_fields, "image", "aoi", "aoi_set"} - {"region"}
    return own.where(own.notna(), None).rename(columns=free_names(own.columns, taken))


def named_apart(areas: Iterable[Area]) -> list[Area]:
    """The areas, of which the second of one name becomes "name 2". Keyframes stay one area."""
    named, taken = [], set()
    counts: Counter[str] = Counter()
    moving: dict[str, str] = {}
    for area in areas:
        base = name = area.name or "area"
        if area.time_ms is not None and base in moving:
            name = moving[base]
        else:
            while name in taken:
                counts[base] += 1
                name = f"{base} {counts[base] + 1}"
            taken.add(name)
        if area.time_ms is not None:
            moving[base] = name
        named.append(area if name == area.name else area.model_copy(update={"name": name}))
    return named


def file_column(table: UserTable, source: SourceFolder) -> str:
    """The column that names the images, under whatever heading. It has no empty cell."""
    if any(Path(name).suffix and source.matches(name) for name in table.columns):
        raise InputError(
            f"{table.path}: its first row names an image. Put the columns' names above it."
        )
    hits = {
        column: sum(bool(source.matches(name)) for name in table.text[column].dropna())
        for column in (*columns_found(table, FILE_COLUMNS), *table.columns)
    }
    if not any(hits.values()):
        raise InputError(
            f"{table.path}: no column names any image in {source.root}. "
            f"Add a column 'file' with names such as {source.images[0]}."
        )
    column = max(hits, key=hits.__getitem__)
    empty = table.text[column].isna()
    if empty.any():
        raise table.fault(column, empty, "names no image. Fill it in, or delete the row.")
    return column


def private_flags(table: UserTable) -> pd.Series:
    """For each row whether it is private, NA where the table does not say."""
    for column in columns_found(table, (*PRIVATE_COLUMNS, *SAFE_COLUMNS)):
        words = table.text[column].str.lower().map({"private": True, "safe": False})
        flags = table.rows(words.isna()).flags(column)
        flags = ~flags if column in columns_found(table, SAFE_COLUMNS) else flags
        return words.astype("boolean").fillna(flags)
    return pd.Series(pd.NA, index=table.text.index, dtype="boolean")


def columns_found(table: UserTable, names: tuple[str, ...]) -> list[str]:
    return list(filter(None, map(table.find, names)))


def _rows(table: UserTable) -> pd.DataFrame:
    rows = private_flags(table).to_frame("is_private")
    for ours, theirs in COLUMNS.items():
        column = table.find(*theirs)
        if ours in ("name", "category", "shape", "points"):
            rows[ours] = table.text[column].fillna("") if column else ""
        else:
            rows[ours] = table.numbers(column) if column else float("nan")
    if table.find("word"):  # A table of a text's words needs no names and no category.
        words = table.text[table.require("word")]
        rows["name"] = rows["name"].mask(rows["name"] == "", words.fillna(""))
        rows["category"] = rows["category"].mask((rows["category"] == "") & words.notna(), "word")
    return rows.assign(
        width_px=rows["width_px"].fillna(rows["right"] - rows["x_px"]),
        height_px=rows["height_px"].fillna(rows["bottom"] - rows["y_px"]),
    )


def _area(row: dict[str, Any], place: str) -> Area:
    time_ms = None if pd.isna(row["time_ms"]) else row["time_ms"]
    is_private = None if pd.isna(row["is_private"]) else bool(row["is_private"])
    facts = {"is_private": is_private, "category": row["category"] or None, "time_ms": time_ms}
    has_size = row["points"] or any(pd.notna(row[name]) and row[name] for name in _BOX[2:])
    if time_ms is not None and not has_size:  # From then on it is off the screen.
        box = {name: 0 if pd.isna(row[name]) else row[name] for name in _BOX}
        return Area(name=row["name"], **box, **facts)
    shape = SHAPES.get(row["shape"].lower() or ("polygon" if row["points"] else "rectangle"))
    if shape is None:
        raise InputError(
            f"{place}: '{row['shape']}' is no shape. Write rectangle, ellipse or polygon."
        )
    if shape == "polygon":
        area = polygon(row["name"], _corners(row["points"], place))
    elif any(pd.isna(row[name]) for name in _BOX):
        raise InputError(
            f"{place}: the {shape} needs numbers in the columns x, y (its top left corner), "
            "width and height."
        )
    else:
        area = Area(name=row["name"], shape=shape, **{name: row[name] for name in _BOX})
    if min(area.width_px, area.height_px) <= 1:
        raise InputError(
            f"{place}: the area measures {area.width_px:g} by {area.height_px:g}. "
            "Give it in pixels of the image, more than one each way."
        )
    return area.model_copy(update=facts)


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
