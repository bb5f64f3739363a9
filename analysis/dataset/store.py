"""A tidy dataset on disk: CSV and Parquet files, described by ``datapackage.json``."""

import json
import os
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow.parquet as pq

from analysis.dataset.schema import DTYPE_OF_TYPE, FORMAT_VERSION, SAMPLES, TABLES, Column
from analysis.dataset.tables import Dataset, DatasetInfo
from stimuli_tools.common.csv_text import guard, read_csv, unguard, write_csv
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import replacing_folder, safe_name
from stimuli_tools.common.settings import validate
from stimuli_tools.common.stored import check_version, read_json

PACKAGE_FILE = "datapackage.json"
_OUR_FILES = {PACKAGE_FILE, "samples", *(f"{name}.csv" for name in TABLES)}


def load_dataset(path: str | os.PathLike[str]) -> Dataset:
    """Open a tidy dataset. Samples stay on disk until `Dataset.samples` asks for them.

    Parameters
    ----------
    path
        The dataset's folder, or the study folder that holds it as ``data``.
    """
    folder = Path(path)
    if not (folder / PACKAGE_FILE).exists() and (folder / "data" / PACKAGE_FILE).exists():
        folder /= "data"
    if not (folder / PACKAGE_FILE).exists():
        raise InputError(
            f"{path}: there is no dataset here. Make one with `gazelab export` or `gazelab import`."
        )
    package = read_json(folder / PACKAGE_FILE)
    ours = package.get("gazelab") if isinstance(package, dict) else None
    check_version(folder / PACKAGE_FILE, ours, FORMAT_VERSION)
    resources = package["resources"]
    return Dataset.from_tables(
        validate(DatasetInfo, ours, folder / PACKAGE_FILE),
        {r["name"]: _read_table(folder, r) for r in resources if r["name"] in TABLES},
        {r["participant"]: folder / r["path"] for r in resources if "participant" in r},
        folder,
    )


def save_dataset(dataset: Dataset, folder: Path) -> None:
    """Write a dataset in place of any earlier one. Other files in the folder are kept."""
    if not (folder / PACKAGE_FILE).exists():
        for name in sorted(_OUR_FILES):
            if (folder / name).exists():
                raise InputError(
                    f"{folder / name} is not part of a gazelab dataset, and would be overwritten. "
                    "Choose an empty folder."
                )
    tables = dataset.tables | {"images": _images_seen_from(folder, dataset)}
    with replacing_folder(folder, is_ours=lambda path: path.name in _OUR_FILES) as draft:
        resources = [_write_table(draft, name, table) for name, table in tables.items()]
        resources += _write_samples(draft, dataset.sample_files)
        package = {
            "name": "gazelab-dataset",
            "title": dataset.info.title + (" (simulated data)" if dataset.info.simulated else ""),
            "gazelab": dataset.info.model_dump(mode="json"),
            "resources": resources,
        }
        (draft / PACKAGE_FILE).write_text(json.dumps(package, indent=1), encoding="utf-8")


def remove_dataset(folder: Path) -> None:
    """Remove a dataset's own files, and leave any others."""
    if (folder / PACKAGE_FILE).exists():
        with replacing_folder(folder, is_ours=lambda path: path.name in _OUR_FILES):
            pass


def _read_table(folder: Path, resource: dict[str, Any]) -> pd.DataFrame:
    path = folder / f"{resource['name']}.csv"
    fields = resource["schema"]["fields"]
    dtypes = {unguard(field["name"]): DTYPE_OF_TYPE[field["type"]] for field in fields}
    remedy = "Make the dataset again with `gazelab export` or `gazelab import`."
    try:
        table = read_csv(path, dtypes)
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path}: it cannot be read ({error}). {remedy}") from None
    if missing := [name for name in dtypes if name not in table]:
        raise InputError(
            f"{path}: the column '{missing[0]}' is gone; a spreadsheet may have saved the file "
            f"with another separator. {remedy}"
        )
    return table


def _images_seen_from(folder: Path, dataset: Dataset) -> pd.DataFrame:
    def relative(file: str) -> str:
        path = (dataset.folder / file).resolve()
        if path.drive != folder.resolve().drive:
            return path.as_posix()
        return Path(os.path.relpath(path, folder.resolve())).as_posix()

    return dataset.images.assign(file=dataset.images["file"].map(relative, na_action="ignore"))


def _write_table(folder: Path, name: str, table: pd.DataFrame) -> dict[str, Any]:
    write_csv(table, folder / f"{name}.csv")
    columns = {
        guard(column): TABLES[name].get(column) or _users_column(table[column]) for column in table
    }
    return {"name": name, "path": f"{name}.csv", "encoding": "utf-8", "schema": _schema(columns)}


def _write_samples(folder: Path, files: Mapping[str, Path]) -> list[dict[str, Any]]:
    resources, taken = [], set()
    for number, (participant, source) in enumerate(files.items(), start=1):
        stem = safe_name(participant)
        if stem.casefold() in taken:
            stem += f"~{number}"
        taken.add(stem.casefold())
        target = folder / "samples" / f"{stem}.parquet"
        target.parent.mkdir(exist_ok=True)
        shutil.copyfile(source, target)
        empty = pq.read_schema(target).empty_table().to_pandas()
        columns = {name: SAMPLES.get(name) or _users_column(empty[name]) for name in empty}
        resources.append(
            {
                "name": f"samples-{number}",
                "path": f"samples/{target.name}",
                "participant": participant,
                "schema": _schema(columns),
            }
        )
    return resources


def _users_column(values: pd.Series) -> Column:
    kinds = {"b": "boolean", "i": "integer", "u": "integer", "f": "number"}
    return Column(kinds.get(values.dtype.kind, "string"), "From the questionnaire or the import")


def _schema(columns: Mapping[str, Column]) -> dict[str, Any]:
    return {"fields": [{"name": name, **column._asdict()} for name, column in columns.items()]}
