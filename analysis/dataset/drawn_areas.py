"""``drawn-areas.csv``: the user's own areas, which stand in for those of each image that it names.

It lies in a study, or in an imported dataset. Sessions and analyses both read it.
"""

import json
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path

import pandas as pd

from analysis.dataset.layout import BOX, as_area, image_sizes_px
from analysis.dataset.tables import Dataset, conform
from stimuli_tools.areas import points_text
from stimuli_tools.catalogue import Area
from stimuli_tools.common.csv_text import write_csv
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import STUDY_FILE, replacing_file
from stimuli_tools.common.table_rows import BLANK
from stimuli_tools.common.user_table import UserTable, read_table
from stimuli_tools.drawings import Drawing, Drawings
from stimuli_tools.sources.area_table import areas_by_line, named_apart

DRAWN_FILE = "drawn-areas.csv"
FORMAT_VERSION = 2
"""Version 1 had no keyframes, and reads as it is."""
_NOTE = f"Some images have the areas of {DRAWN_FILE}, in place of those that they came with."
_OF_AREA = ["aoi", "category", "shape", "x_px", "y_px", "width_px", "height_px", "points_px"]
_SIZE = ["image_width_px", "image_height_px"]
_HASH = "image_hash"
_COLUMNS = ["image", *_OF_AREA, "time_ms", "is_private", *_SIZE, _HASH, "format_version"]


def read_own_table(
    path: Path, columns: Sequence[str], texts: Sequence[str], blank: Sequence[str] = BLANK
) -> UserTable:
    """A table that gazelab writes for the user, who may have saved it from a spreadsheet since."""
    table = read_table(path, expect=columns, text_columns=texts, blank=blank)
    if table.find("format_version") and (table.numbers("format_version") > FORMAT_VERSION).any():
        raise InputError(f"{path}: a later gazelab wrote it. Upgrade gazelab.")
    return table


def read_drawings(folder: Path) -> dict[str, Drawing]:
    """By image. A row that names only the image says that it has no areas."""
    return _drawings(_read(folder / DRAWN_FILE)) if (folder / DRAWN_FILE).exists() else {}


def save_drawing(
    folder: Path, image: str, drawing: Drawing, renamed: Mapping[str, str] | None = None
) -> None:
    """Replace one image's rows. The user's further columns follow the areas, `renamed` ones too."""
    path = folder / DRAWN_FILE
    old = _read(path) if path.exists() else None
    rows = _rows((_drawings(old) if old else {}) | {image: drawing})
    if old:
        names = {found: ours for ours in _COLUMNS if (found := old.find(ours))}
        further = old.text.rename(columns=names).drop(columns=_COLUMNS[2:], errors="ignore")
        key = [name for name in _COLUMNS[:2] if name in further]
        if renamed and "aoi" in key:
            is_own = further["image"] == image
            further.loc[is_own, "aoi"] = further.loc[is_own, "aoi"].replace(dict(renamed))
        rows = rows.merge(further.drop_duplicates(key), "left", on=key)
    with replacing_file(path) as draft:
        write_csv(rows, draft)
        _drawings(replace(_read(draft), path=path))  # What could not be read is never stored.


def with_drawn_areas(dataset: Dataset, folder: Path) -> Dataset:
    """The dataset with the areas that are drawn in `folder` now, and a note that says so."""
    # A study's dataset that was copied away from it keeps the areas that were drawn there.
    if (folder / STUDY_FILE).exists() == bool(dataset.info.sources):
        dataset = without_drawn_areas(dataset)
    drawings = Drawings(read_drawings(folder))
    if not drawings.by_name:
        return dataset
    found = {name: drawings.areas_for(name, own) for name, own in as_drawings(dataset).items()}
    images = [image for image, areas in found.items() if areas is not None]
    if not images:
        return dataset
    rows = [_row(image, area) for image in images for area in found[image] or ()]
    is_replaced = dataset.aois["image"].isin(images)
    drawn = _with_earlier_columns(conform("aois", pd.DataFrame(rows)), dataset.aois[is_replaced])
    aois = conform("aois", pd.concat([dataset.aois[~is_replaced], drawn]))
    replaced: dict[str, list[dict]] = {image: [] for image in images}
    for row in json.loads(dataset.aois[is_replaced].to_json(orient="records")):
        replaced[row["image"]].append(row)
    update = {"replaced_areas": replaced | dataset.info.replaced_areas}
    return replace(dataset, aois=aois, info=dataset.info.model_copy(update=update)).noting(_NOTE)


def as_drawings(dataset: Dataset) -> dict[str, Drawing]:
    """Each image's size and file, with its words if it has any, by which a text is known."""
    sizes_px = image_sizes_px(dataset.images, dataset.placements)
    hashes = dataset.images.set_index("image")["source_hash"].dropna()
    words: dict[str, list[Area]] = {}
    placed = dataset.aois[dataset.aois["category"] == "word"].dropna(subset=["image", *BOX])
    for row in placed[["image", "aoi", "region", *BOX]].to_dict("records"):
        region = row["region"] if pd.notna(row["region"]) else None
        words.setdefault(row["image"], []).append(
            as_area(row).model_copy(update={"category": "word", "region": region})
        )
    return {
        image: Drawing(
            words.get(image, []),
            tuple(sizes_px[image]) if image in sizes_px else None,
            hashes.get(image, ""),
        )
        for image in sorted({*dataset.images["image"], *dataset.placements["image"].dropna()})
    }


def without_drawn_areas(dataset: Dataset) -> Dataset:
    """The dataset with the areas that its images came with."""
    replaced = dataset.info.replaced_areas
    if not replaced:
        return dataset
    rows = conform("aois", pd.DataFrame([row for own in replaced.values() for row in own]))
    aois = conform("aois", pd.concat([dataset.aois[~dataset.aois["image"].isin(replaced)], rows]))
    notes = tuple(note for note in dataset.info.notes if note != _NOTE)
    info = dataset.info.model_copy(update={"replaced_areas": {}, "notes": notes})
    return replace(dataset, aois=aois, info=info)


def _with_earlier_columns(drawn: pd.DataFrame, replaced: pd.DataFrame) -> pd.DataFrame:
    """An area that is drawn anew under its name keeps the user's columns of the one before."""
    key = ["image", "aoi"]
    earlier = drawn[key].merge(replaced.drop_duplicates(key), "left", on=key)
    for name in replaced.columns.difference(_COLUMNS):
        given = drawn[name] if name in drawn and drawn[name].count() else earlier[name]
        drawn[name] = given.where(given.notna(), earlier[name])
    return drawn


def _read(path: Path) -> UserTable:
    return read_own_table(path, _COLUMNS, ["image", "aoi", "category", _HASH], blank=[""])


def _drawings(table: UserTable) -> dict[str, Drawing]:
    column = table.require("image")
    images = table.text[column]
    if images.isna().any():
        raise table.fault(column, images.isna(), "names no image. Fill it in, or delete the row.")
    about_images = [column, *filter(None, map(table.find, [*_SIZE, _HASH, "format_version"]))]
    has_area = table.without(about_images).text.notna().any(axis="columns")
    areas = areas_by_line(table.rows(has_area), about_images)
    sizes = pd.DataFrame({name: table.numbers(name) for name in _SIZE if table.find(name)})
    sizes_px = {
        images[line]: (width_px, height_px)
        for line, width_px, height_px in sizes.reindex(columns=_SIZE).itertuples()
        if width_px > 0 and height_px > 0
    }
    hashes = (
        table.text[table.require(_HASH)].groupby(images).first().dropna()
        if table.find(_HASH)
        else {}
    )
    return {
        image: Drawing(
            named_apart(areas[n] for n in lines if n in areas),
            sizes_px.get(image),
            hashes.get(image, ""),
        )
        for image, lines in images.groupby(images, sort=False).groups.items()
    }


def _rows(drawings: Mapping[str, Drawing]) -> pd.DataFrame:
    rows = [
        row
        | dict(zip(_SIZE, drawing.size_px or (), strict=False))
        | {_HASH: drawing.source_hash or None}
        for image, drawing in drawings.items()
        for row in [_row(image, area) for area in drawing.areas] or [{"image": image}]
    ]
    table = pd.DataFrame(rows, columns=_COLUMNS).assign(format_version=FORMAT_VERSION)
    return table.astype({"image": "str", "aoi": "str", _HASH: "str"})


def _row(image: str, area: Area) -> dict[str, object]:
    own = {"image": image, "aoi": area.name, "points_px": points_text(area)}
    return area.model_dump(exclude={"name"}) | own
