"""A folder of results, which may also hold files of the user's.

A manifest lists what gazelab wrote. Only those files are ever replaced or removed.
"""

import shutil
import warnings
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from itertools import count
from pathlib import Path, PureWindowsPath

from filelock import FileLock, Timeout
from pydantic import BaseModel, field_validator

from stimuli_tools.common.errors import GazelabWarning, InputError
from stimuli_tools.common.files import file_sha256, replacing_file
from stimuli_tools.common.stored import load_json

MANIFEST_FILE = ".gazelab-results.json"
_WORK_FOLDER = ".gazelab-work"


class Manifest(BaseModel):
    """What gazelab wrote into a folder."""

    format_version: int = 1
    files: dict[str, list[str]] = {}
    """Each file's SHA-256, by its path in the folder. While it is being replaced, it has two."""

    @field_validator("files")
    @classmethod
    def _stay_inside(cls, files: dict[str, list[str]]) -> dict[str, list[str]]:
        for name in files:
            if PureWindowsPath(name).anchor or ".." in PureWindowsPath(name).parts:
                raise ValueError(f"'{name}' lies outside the folder. Delete this manifest.")
        return files


@contextmanager
def replacing_results(folder: Path) -> Iterator[Path]:
    """Yield an empty folder, whose files replace the results in `folder` only if all goes well.

    The user's files stay. One that has the name of a result, or a result that the user has edited,
    is renamed, with a warning.
    """
    if folder.is_file():
        raise InputError(f"{folder} is a file. Name a folder for the results.")
    with _working_in(folder) as work:
        old = _read_manifest(folder)
        (work / "new").mkdir()
        yield work / "new"
        _swap(folder, old, work)


def remove_results(folder: Path) -> list[Path]:
    """Remove every file that gazelab wrote into `folder`, edited or not, and return them.

    Files of the user's stay, and so does the folder if it holds any.
    """
    if not folder.is_dir():
        return []
    with _working_in(folder):
        paths = [folder / name for name in _read_manifest(folder).files]
        paths = [path for path in paths if path.is_file()]
        for path in paths:
            path.unlink()
        (folder / MANIFEST_FILE).unlink(missing_ok=True)
        _remove_empty({path.parent for path in paths} - {folder})
    _remove_empty({folder})
    return paths


def untouched_results(folder: Path) -> set[str]:
    """The files in `folder` that are still as gazelab wrote them."""
    return {
        name
        for name, hashes in _read_manifest(folder).files.items()
        if (folder / name).is_file() and file_sha256(folder / name) in hashes
    }


def files_in(folder: Path) -> list[str]:
    """Every file under `folder`, by its path from there."""
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


@contextmanager
def _working_in(folder: Path) -> Iterator[Path]:
    work, lock_file = folder / _WORK_FOLDER, folder / f"{_WORK_FOLDER}.lock"
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(lock_file).acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"Another gazelab command is writing to {folder}. Wait for it to finish."
        ) from None
    try:
        with lock:
            shutil.rmtree(work, ignore_errors=True)  # What a killed run left.
            work.mkdir()
            try:
                yield work
            finally:
                shutil.rmtree(work, ignore_errors=True)
    finally:
        with suppress(OSError):
            lock_file.unlink()


def _swap(folder: Path, old: Manifest, work: Path) -> None:
    new = {name: [file_sha256(work / "new" / name)] for name in files_in(work / "new")}
    ours = untouched_results(folder)
    theirs = [
        folder / name for name in sorted({*new, *old.files} - ours) if (folder / name).exists()
    ]
    renamed = [(path, _free_name(path)) for path in theirs]
    retired = [(folder / name, work / "old" / name) for name in sorted(ours)]
    arriving = [(work / "new" / name, folder / name) for name in new]
    # Both generations are listed first, so that even a kill leaves no file unaccounted for.
    both = {name: old.files.get(name, []) + new.get(name, []) for name in {*old.files, *new}}
    _write_manifest(folder, Manifest(files=both))
    try:
        _move_all_or_none(renamed + retired + arriving)
    except BaseException:
        _write_manifest(folder, old)
        raise
    _write_manifest(folder, Manifest(files=new))
    _remove_empty({path.parent for path, _ in retired} - {folder})
    for path, kept in renamed:
        message = f"{path} was written or edited by you, so it was kept, as {kept.name}."
        warnings.warn(message, GazelabWarning, stacklevel=1)


def _move_all_or_none(moves: list[tuple[Path, Path]]) -> None:
    done = []
    try:
        for source, target in moves:
            target.parent.mkdir(parents=True, exist_ok=True)
            source.rename(target)
            done.append((source, target))
    except BaseException:  # Such as a table that is open in a spreadsheet on Windows.
        for source, target in reversed(done):
            target.rename(source)
        raise


def _free_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}.yours-{number}") for number in count(1))
    return next(name for name in names if not name.exists())


def _remove_empty(folders: set[Path]) -> None:
    for folder in folders:
        with suppress(OSError):
            folder.rmdir()


def _read_manifest(folder: Path) -> Manifest:
    path = folder / MANIFEST_FILE
    return load_json(path, Manifest, newest=1) if path.exists() else Manifest()


def _write_manifest(folder: Path, manifest: Manifest) -> None:
    with replacing_file(folder / MANIFEST_FILE) as draft:
        draft.write_text(manifest.model_dump_json(indent=1), encoding="utf-8")
