"""A tidy dataset on disk: CSV and Parquet files, described by ``datapackage.json``."""

import hashlib
import json
import os
import shutil
import warnings
from collections.abc import Collection, Mapping
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import Any

import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq

from analysis.dataset.checks import faults
from analysis.dataset.drawn_areas import DRAWN_FILE, with_drawn_areas
from analysis.dataset.exclusions import with_own_exclusions
from analysis.dataset.freshness import (
    gaze_corrections_of,
    refuse_if_stale,
    study_of,
    with_study_corrections,
)
from analysis.dataset.gaze_corrections import with_gaze_corrections
from analysis.dataset.package import Package, Resource, load_package
from analysis.dataset.schema import DTYPE_OF_TYPE, FILE_COLUMNS, SAMPLES, TABLES, Column
from analysis.dataset.tables import Dataset
from stimuli_tools.common.csv_text import guard, read_csv, unguard, write_csv
from stimuli_tools.common.drafts import await_whole_folder
from stimuli_tools.common.errors import GazelabWarning, InputError
from stimuli_tools.common.files import PACKAGE_FILE, file_sha256, safe_name
from stimuli_tools.common.outputs import Hashes, Output

_REMEDY = "Mend that, or make the dataset again with `gazelab export` or `gazelab import`."


def load_dataset(path: str | os.PathLike[str]) -> Dataset:
    """Open a tidy dataset. Samples stay on disk until `Dataset.samples` asks for them.

    Exclusions, drawn areas and corrections of gaze hold as they are now, also those made since the
    last export. If sessions have been added since, a warning says to export.

    Parameters
    ----------
    path
        The dataset's folder, or the study folder that holds it as ``data``.

    Returns
    -------
    Dataset
        Its tables. Excluded participants and trials are in them, and are marked.

    Raises
    ------
    InputError
        If a table has lost or gained rows, repeats a key, refers to someone unknown or holds an
        impossible value. Any other edit is accepted, and noted in ``info.notes``. Also if an
        amendment, a list, the areas or the detector's settings have changed since the export.

    Examples
    --------
    >>> import analysis
    >>> analysis.load_dataset("my-study").participants["participant"].tolist()
    ['007', 'sim001']
    """
    dataset = load_outline(path, without=())
    if study := study_of(dataset.folder):
        refuse_if_stale(dataset, study)
    return with_gaze_corrections(dataset, gaze_corrections_of(dataset))


def load_outline(path: str | os.PathLike[str], without: Collection[str]) -> Dataset:
    """Open a dataset, and leave the tables named in `without` empty and unchecked.

    Corrections of gaze are left to whoever adds the events.
    """
    dataset = read_stored(path, without)
    folder = dataset.folder
    dataset = with_own_exclusions(with_drawn_areas(dataset, folder), folder)
    study = study_of(folder)
    return with_study_corrections(dataset, study) if study else dataset


def read_stored(path: str | os.PathLike[str], without: Collection[str] = ()) -> Dataset:
    """The tables as they were written, without the corrections that have been made since."""
    folder = Path(path)
    for place in (folder, folder / "data"):
        await_whole_folder(place)
    if not (folder / PACKAGE_FILE).exists() and (folder / "data" / PACKAGE_FILE).exists():
        folder /= "data"
    if not (folder / PACKAGE_FILE).exists():
        raise InputError(
            f"{path}: there is no dataset here. Make one with `gazelab export` or `gazelab import`."
        )
    whole = load_package(folder)
    wanted = [resource for resource in whole.resources if resource.name not in without]
    package = whole.model_copy(update={"resources": wanted})
    tables = {resource.name: _read_table(folder, resource) for resource in package.tables}
    # Hashed after reading, so that a table that is replaced meanwhile shows as changed.
    edited = _edited(folder, package)
    if load_package(folder) != whole:
        return read_stored(folder, without)
    samples = {r.participant: folder / r.path for r in package.resources if r.participant}
    dataset = Dataset.from_tables(package.gazelab, tables, samples, folder)
    _refuse_faults(dataset, package, edited)
    notes = [f"{resource.path} was edited after gazelab wrote it." for resource in edited]
    for note in notes:
        warnings.warn(f"{folder}: {note}", GazelabWarning, stacklevel=2)
    identity = dataset.info.identity or _identity_of_content(folder)
    dataset = replace(dataset, info=dataset.info.model_copy(update={"identity": identity}))
    return dataset.noting(*notes)


def save_dataset(dataset: Dataset, folder: Path, *, taken_over: Collection[str] = ()) -> None:
    """Write a dataset in place of any earlier one. Other files in the folder stay as they are.

    An earlier table that the user has edited is kept under another name, unless it is among those
    whose content was `taken_over`.
    """
    files = [f"{name}.csv" for name in taken_over]
    with dataset_in(folder).replacing(taken_over=files) as draft:
        write_dataset(dataset, draft, folder)


def write_dataset(dataset: Dataset, draft: Path, folder: Path) -> None:
    """Write the files into an empty `draft`, from which they will move to `folder`."""
    draft.mkdir(parents=True, exist_ok=True)
    tables = dataset.tables | _with_paths_from(folder, dataset)
    resources = [_write_table(draft, name, table) for name, table in tables.items()]
    resources += _write_samples(draft, dataset.sample_files)
    identity = dataset.info.identity or dataset_identity(folder) or _identity_of_content(draft)
    description = dataset.info.model_dump(mode="json") | {"identity": identity}
    if study_of(folder):
        description["sources"] = dataset.info.sources
    if study_of(folder) or (folder / DRAWN_FILE).exists():
        description["replaced_areas"] = dataset.info.replaced_areas
    package = {
        "name": "gazelab-dataset",
        "title": dataset.info.title + (" (simulated data)" if dataset.info.simulated else ""),
        "gazelab": description,
        "resources": resources,
    }
    (draft / PACKAGE_FILE).write_text(json.dumps(package, indent=1), encoding="utf-8")


def dataset_in(folder: Path) -> Output:
    """The files that gazelab wrote for the dataset in `folder`."""
    return Output(folder, "dataset", _index)


def dataset_identity(folder: Path) -> str | None:
    """The identity of the dataset in `folder`, or None if there is none that can be read."""
    with suppress(InputError):
        return load_package(folder).gazelab.identity or _identity_of_content(folder)
    return None


def _identity_of_content(folder: Path) -> str:
    """For a dataset that has none yet. Every copy of it comes to the same one."""
    paths = [folder / f"{name}.csv" for name in ("participants", "trials", "fixations")]
    hashes = "".join(file_sha256(path) for path in paths if path.is_file())
    return hashlib.sha256(hashes.encode()).hexdigest()[:32]


def _index(folder: Path) -> Hashes:
    resources = load_package(folder).resources
    return {PACKAGE_FILE: []} | {r.path: [r.sha256] if r.sha256 else [] for r in resources}


def _edited(folder: Path, package: Package) -> list[Resource]:
    written_ns = (folder / PACKAGE_FILE).stat().st_mtime_ns

    def is_edited(resource: Resource) -> bool:
        path = folder / resource.path
        if not resource.sha256 or not path.is_file():
            return False
        # Samples run to gigabytes, and are hashed only if something has touched them.
        stat = path.stat()
        is_plausible = stat.st_size == resource.bytes and stat.st_mtime_ns <= written_ns
        return not (resource.participant and is_plausible) and file_sha256(path) != resource.sha256

    return [resource for resource in package.resources if is_edited(resource)]


def _refuse_faults(dataset: Dataset, package: Package, edited: list[Resource]) -> None:
    unverified = {r.name: r.rows for r in package.tables if r in edited or not r.sha256}
    for name, fault in faults(dataset, unverified):
        raise InputError(f"{dataset.folder / name}.csv: {fault} {_REMEDY}")
    for resource in (resource for resource in edited if resource.participant):
        path, rows = dataset.folder / resource.path, None
        with suppress(OSError, ValueError, pa.ArrowException), path.open("rb") as file:
            rows = pq.read_table(file, page_checksum_verification=True).num_rows
        if rows != resource.rows:
            raise InputError(f"{path}: it is damaged, or has lost or gained samples. {_REMEDY}")


def _read_table(folder: Path, resource: Resource) -> pd.DataFrame:
    path = folder / resource.path
    dtypes = {unguard(field.name): DTYPE_OF_TYPE[field.type] for field in resource.columns.fields}
    try:
        table = read_csv(path, dtypes)
    except UnicodeDecodeError:
        raise InputError(
            f"{path}: it is not UTF-8 text; in Excel, save it as 'CSV UTF-8'. {_REMEDY}"
        ) from None
    except (OSError, ValueError, TypeError) as error:
        raise InputError(f"{path}: it cannot be read ({str(error).strip()}). {_REMEDY}") from None
    if missing := [name for name in dtypes if name not in table]:
        raise InputError(
            f"{path}: the column '{missing[0]}' is gone; a spreadsheet may have saved the file "
            f"with another separator. {_REMEDY}"
        )
    if _is_cut_off(path, len(table.columns)):
        raise InputError(f"{path}: its last line is cut off. {_REMEDY}")
    return table.dropna(how="all")  # A spreadsheet keeps the rows that were emptied.


def _is_cut_off(path: Path, n_columns: int) -> bool:
    with path.open("rb") as file:
        file.seek(max(0, path.stat().st_size - 65536))
        last = file.read().rpartition(b"\n")[2]
    return bool(last) and b'"' not in last and last.count(b",") < n_columns - 1


def _with_paths_from(folder: Path, dataset: Dataset) -> dict[str, pd.DataFrame]:
    def relative(file: str) -> str:
        path = (dataset.folder / file).resolve()
        if path.drive != folder.resolve().drive:
            return path.as_posix()
        return Path(os.path.relpath(path, folder.resolve())).as_posix()

    tables = {name: dataset.tables[name] for name in FILE_COLUMNS}
    return {
        name: table.assign(
            **{key: table[key].map(relative, na_action="ignore") for key in FILE_COLUMNS[name]}
        )
        for name, table in tables.items()
    }


def _write_table(folder: Path, name: str, table: pd.DataFrame) -> dict[str, Any]:
    write_csv(table, folder / f"{name}.csv")
    columns = {
        guard(column): TABLES[name].get(column) or _users_column(table[column]) for column in table
    }
    return {
        "name": name,
        "path": f"{name}.csv",
        "encoding": "utf-8",
        **_measures(folder / f"{name}.csv", len(table)),
        "schema": _schema(columns),
    }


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
                **_measures(target, pq.read_metadata(target).num_rows),
                "schema": _schema(columns),
            }
        )
    return resources


def _measures(path: Path, rows: int) -> dict[str, Any]:
    return {"rows": rows, "bytes": path.stat().st_size, "hash": f"sha256:{file_sha256(path)}"}


def _users_column(values: pd.Series) -> Column:
    kinds = {"b": "boolean", "i": "integer", "u": "integer", "f": "number"}
    return Column(kinds.get(values.dtype.kind, "string"), "From the questionnaire or the import")


def _schema(columns: Mapping[str, Column]) -> dict[str, Any]:
    return {"fields": [{"name": name, **column._asdict()} for name, column in columns.items()]}
