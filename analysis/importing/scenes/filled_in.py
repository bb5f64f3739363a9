"""The tables on the stimuli that the user filled in after an import, which the next one keeps."""

from pathlib import Path

import pandas as pd

from analysis.dataset.package import load_package
from analysis.dataset.schema import TABLES
from analysis.dataset.tables import Dataset, conform
from analysis.importing.variables import stack
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import file_sha256
from stimuli_tools.common.notes import Note
from stimuli_tools.common.user_table import UserTable, read_table

OWNERS = {
    "images": ["image"],
    "image_attributes": ["image"],
    "aois": ["image", "aoi_set"],
    "placements": ["stimulus"],
}
"""For each table, the columns that say what a row is about."""


def read_filled_in(folder: Path, note: Note) -> dict[str, pd.DataFrame]:
    """The tables in `folder` that the user has edited, now or before an earlier import."""
    try:
        package = load_package(folder)
    except InputError:
        return {}
    kept = package.gazelab.provenance.get("filled_in", ())
    tables = {}
    for resource in (resource for resource in package.tables if resource.name in OWNERS):
        name, path = resource.name, folder / resource.path
        if path.is_file() and (name in kept or file_sha256(path) != resource.sha256):
            texts = [column for column, spec in TABLES[name].items() if spec.type == "string"]
            table = read_table(path, expect=TABLES[name], text_columns=texts, note=note)
            if len(table.text):
                tables[name] = _typed(name, table)
    return tables


def with_filled_in(
    dataset: Dataset, filled: dict[str, pd.DataFrame], folder: Path, note: Note
) -> dict[str, pd.DataFrame]:
    """The user's tables, with the import's rows on whatever they say nothing of."""
    tables = {}
    for name, theirs in filled.items():
        if name == "images":
            files = theirs["file"].map(
                lambda file: str(folder.resolve() / file), na_action="ignore"
            )
            theirs = theirs.assign(file=files)
        ours = dataset.tables[name]
        owners = [pd.MultiIndex.from_frame(t[OWNERS[name]].fillna("")) for t in (ours, theirs)]
        tables[name] = stack([theirs, ours[~owners[0].isin(owners[1])]])
        note(f"{folder / name}.csv holds your own rows, which were kept. To start anew, delete it.")
    return tables


def _typed(name: str, table: UserTable) -> pd.DataFrame:
    readers = {"string": table.text.__getitem__, "boolean": table.flags}
    found = {ours: column for ours in TABLES[name] if (column := table.find(ours))}
    ours = {
        ours: readers.get(TABLES[name][ours].type, table.numbers)(column)
        for ours, column in found.items()
    }
    for column in (c for c in ours if TABLES[name][c].type == "integer"):
        ours[column] = ours[column].round()
    return conform(name, table.without(found.values()).typed().assign(**ours))
