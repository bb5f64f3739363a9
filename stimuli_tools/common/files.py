"""Single files: names from users' text, hashes, and writing one whole or not at all."""

import hashlib
import io
import os
import re
import shutil
import time
import uuid
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

from stimuli_tools.common.errors import InputError

if TYPE_CHECKING:
    from PIL.Image import Image

T = TypeVar("T")

STUDY_FILE = "study.toml"
PACKAGE_FILE = "datapackage.json"
RAW_FOLDERS = ("sessions", "validation-sessions")
UNFINISHED = "gazelab-unfinished"
"""Begins the name of whatever is still being written, so that a killed command hides nothing."""
MAX_NAME_CHARS = 80
RETRY_DELAYS_S = (0.05, 0.1, 0.2, 0.4, 0.8, 1.6)
_WINDOWS_DEVICES = re.compile(r"con|prn|aux|nul|com\d|lpt\d", re.IGNORECASE)


def study_of(folder: Path) -> Path | None:
    """The study whose ``data`` this folder is. Either of the two may be a link."""
    for whole in (Path(os.path.normpath(folder.absolute())), folder.resolve()):
        if whole.name == "data" and (whole.parent / STUDY_FILE).is_file():
            return whole.parent
    return None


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


def files_in(folder: Path) -> list[str]:
    """Every file under `folder`, by its path from there."""
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


def refuse_target(target: Path, source: Path | None = None) -> None:
    """Refuse to write among a study's raw data, or into a folder around the study of `source`."""
    whole = target.resolve()
    # Either spelling may be the one that shows the study, where a folder is a link.
    for path in (whole, Path(os.path.normpath(target.absolute()))):
        for folder in (path, *path.parents):
            if folder.name.casefold() in RAW_FOLDERS and (folder.parent / STUDY_FILE).is_file():
                raise InputError(
                    f"{target} lies in {folder}, which is for raw data alone. Name another place."
                )
    near = [source.resolve(), source.resolve().parent] if source else []
    for study in (whole, *near):
        if (study / STUDY_FILE).is_file() and study.is_relative_to(whole):
            raise InputError(
                f"{target} holds the study {study}, so it cannot take this output too. "
                "Name a folder beside the study, or a new one in it."
            )


@contextmanager
def replacing_file(target: Path) -> Iterator[Path]:
    """Yield a path to write to, which takes the place of `target` only if all goes well."""
    target.parent.mkdir(parents=True, exist_ok=True)
    draft = target.with_name(f"{UNFINISHED}-{uuid.uuid4().hex[:8]}{''.join(target.suffixes[-2:])}")
    try:
        with path_in_errors(target, draft):
            yield draft
        if target.is_file():
            shutil.copymode(target, draft)
        retry_if_locked(lambda: draft.replace(target), target)
    finally:
        with suppress(OSError):
            draft.unlink()


def append_line(path: Path, line: str) -> None:
    """Add a line, which is on the disk when this returns."""
    with path_in_errors(path), retry_if_locked(lambda: path.open("ab"), path) as file:
        file.write(f"{line}\n".encode())
        file.flush()
        os.fsync(file.fileno())


def delete_file(path: Path) -> None:
    retry_if_locked(lambda: path.unlink(missing_ok=True), path)


def save_image(image: "Image", path: Path, **options: Any) -> None:
    """Save an image. Pillow by itself takes a short write for a whole one, as on a full disk."""
    from PIL.Image import registered_extensions

    encoded = io.BytesIO()
    image.save(encoded, registered_extensions()[path.suffix.lower()], **options)
    with path_in_errors(path):
        path.write_bytes(encoded.getvalue())


@contextmanager
def path_in_errors(path: Path, draft: Path | None = None) -> Iterator[None]:
    """Let a failed write name `path`: a full disk names no file, and a draft is gone by then."""
    try:
        yield
    except OSError as error:
        if error.filename is None:
            error.strerror = error.strerror or str(error)
            error.filename = str(path)
        elif draft and Path(str(error.filename)).is_relative_to(draft):
            error.filename = str(path / Path(error.filename).relative_to(draft))
        raise


def retry_if_locked(action: Callable[[], T], path: Path) -> T:
    """Do something to `path`, which a virus scanner or OneDrive may hold for a moment."""
    for delay_s in (0, *RETRY_DELAYS_S):
        time.sleep(delay_s)
        with suppress(PermissionError):
            return action()
    raise InputError(
        f"{path} is open in another program, such as Excel, or is write-protected. "
        "Close it there, and run the command again."
    )
