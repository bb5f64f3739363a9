"""A folder's lock, and moving files within the folder all together or not at all.

The moves are written down before the first is made. Whoever next takes the lock undoes those of a
command that was killed among them.
"""

import shutil
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from pathlib import Path, PureWindowsPath

from filelock import FileLock, Timeout
from pydantic import BaseModel

from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import (
    UNFINISHED,
    append_line,
    path_in_errors,
    replacing_file,
    retry_if_locked,
)
from stimuli_tools.common.stored import load_json

LOCK_FILE = ".gazelab-work.lock"
READER_WAIT_S = 60
_MOVES_FILE = "moves.json"
_DRAFT_OF_FIRST_RELEASE = ".gazelab-work"

Move = tuple[Path, Path]


class _Moves(BaseModel):
    format_version: int = 1
    moves: list[tuple[str, str]]


@contextmanager
def locked(folder: Path, wait_s: float = 0) -> Iterator[None]:
    """Keep other writers out of `folder`. If it is made here and stays empty, it goes again."""
    made = [path for path in (folder, *folder.parents) if not path.exists()]
    folder.mkdir(parents=True, exist_ok=True)
    try:
        lock = FileLock(folder / LOCK_FILE).acquire(timeout=wait_s)
    except Timeout:
        raise InputError(
            f"Another gazelab command is writing to {folder}. Wait for it to finish."
        ) from None
    try:
        with lock:
            try:
                yield
            finally:
                # Safe only while it is held. On Windows, releasing it removes it.
                with suppress(OSError):
                    (folder / LOCK_FILE).unlink()
    finally:
        with suppress(OSError):
            for path in made:
                path.rmdir()


@contextmanager
def locked_work_folder(folder: Path) -> Iterator[Path]:
    """Lock `folder`, and yield an empty folder inside it, which is removed afterwards."""
    with locked(folder):
        _clear_up(folder)
        (folder / UNFINISHED).mkdir()
        try:
            yield folder / UNFINISHED
        finally:
            _clear_up(folder)


def await_whole_folder(folder: Path) -> None:
    """Before reading: wait for a writer that is moving files, or undo a killed one's moves."""
    if (folder / UNFINISHED / _MOVES_FILE).exists():
        with locked(folder, READER_WAIT_S):
            _clear_up(folder)


def move_all(folder: Path, moves: list[Move]) -> None:
    """Make the moves inside `locked_work_folder`, which undoes them unless this returns."""
    record = folder / UNFINISHED / _MOVES_FILE
    with replacing_file(record) as draft:
        names = [tuple(path.relative_to(folder).as_posix() for path in move) for move in moves]
        text = _Moves(moves=names).model_dump_json()
        append_line(draft, text)  # So that it outlives a power cut.
    for source, target in moves:
        if is_taken(target):
            raise InputError(
                f"{target} would be overwritten, and nothing says that gazelab wrote it. "
                "Move it away, or choose another folder."
            )
        _move(source, target, folder)
    retry_if_locked(record.unlink, record)


def is_taken(path: Path) -> bool:
    return path.exists() or path.is_symlink()


def stays_inside(name: str) -> bool:
    """Whether a stored path names something within its folder, on every system."""
    path = PureWindowsPath(name)
    return bool(path.parts) and not path.anchor and ".." not in path.parts


def remove_empty(folder: Path, files: list[Path]) -> None:
    """Remove the subfolders of `folder` that these files have left empty."""
    parents = {folder / parent for file in files for parent in file.relative_to(folder).parents}
    for parent in sorted(parents - {folder}, reverse=True):
        with suppress(OSError):
            parent.rmdir()


def _move(source: Path, target: Path, folder: Path) -> None:
    users_name = target if source.is_relative_to(folder / UNFINISHED) else source
    with path_in_errors(users_name):
        target.parent.mkdir(parents=True, exist_ok=True)
        retry_if_locked(partial(source.rename, target), users_name)


def _clear_up(folder: Path) -> None:
    work = folder / UNFINISHED
    record = work / _MOVES_FILE
    if record.exists():
        try:
            moves = load_json(record, _Moves, newest=1).moves
        except InputError:
            raise InputError(
                f"{record} is damaged or from a later gazelab, so a killed command cannot be "
                f"undone. Move {work} out of {folder}, and run that command again. It may hold "
                "the earlier files."
            ) from None
        names = [move for move in moves if all(map(stays_inside, move))]
        undone = []
        for source, target in ((folder / a, folder / b) for a, b in reversed(names)):
            if is_taken(target) and not is_taken(source):
                _move(target, source, folder)
                undone.append(target)
        retry_if_locked(record.unlink, record)
        remove_empty(folder, undone)
    for draft in filter(Path.exists, (work, folder / _DRAFT_OF_FIRST_RELEASE)):
        retry_if_locked(partial(shutil.rmtree, draft), draft)
