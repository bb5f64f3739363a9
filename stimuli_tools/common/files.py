"""File names from users' text, hashes, and outputs that are replaced whole or not at all."""

import hashlib
import re
import shutil
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from stimuli_tools.common.errors import InputError

MAX_NAME_CHARS = 80
_WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)


def safe_name(text: str) -> str:
    """Turn any text into one file name that is valid everywhere and stays inside its folder.

    Plain names stay as they are. Others get a hash, so that different texts never share a name.
    Texts that differ only in letter case still collide on Windows and macOS.
    """
    plain = re.sub(r"[^A-Za-z0-9_-]", "_", text)[:MAX_NAME_CHARS]
    if text and plain == text and not _WINDOWS_DEVICES.fullmatch(text):
        return text
    return f"{plain}~{hashlib.sha256(text.encode()).hexdigest()[:8]}"


def file_sha256(path: Path) -> str:
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


@contextmanager
def replacing_file(target: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `target` only if all goes well."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f".{uuid.uuid4().hex[:8]}.{target.name}")
    try:
        yield draft
        draft.replace(target)
    finally:
        draft.unlink(missing_ok=True)


@contextmanager
def replacing_folder(target: Path, is_ours: Callable[[Path], bool]) -> Iterator[Path]:
    """Yield an empty folder, which takes the place of `target` only if all goes well.

    Entries of the old folder for which `is_ours` is false belong to the user, and are kept.
    """
    target = target.resolve()
    if target.is_file():
        raise InputError(f"{target} is a file. Name a folder.")
    if Path.cwd().is_relative_to(target):
        raise InputError(f"{target} cannot be replaced while you are in it. Leave it first.")
    draft = target.with_name(f".{target.name}.new")
    retired = target.with_name(f".{target.name}.old")
    if retired.exists() and not target.exists():
        retired.rename(target)  # An earlier run was killed between its two renames.
    shutil.rmtree(draft, ignore_errors=True)
    draft.mkdir(parents=True)
    try:
        yield draft
        if target.exists():
            _copy_missing([path for path in target.iterdir() if not is_ours(path)], draft)
            shutil.rmtree(retired, ignore_errors=True)
            target.rename(retired)
        draft.rename(target)
        shutil.rmtree(retired, ignore_errors=True)
    finally:
        shutil.rmtree(draft, ignore_errors=True)


def _copy_missing(paths: list[Path], folder: Path) -> None:
    for path in paths:
        if (folder / path.name).exists():
            continue
        if path.is_dir():
            shutil.copytree(path, folder / path.name, symlinks=True)
        else:
            shutil.copy2(path, folder / path.name)
