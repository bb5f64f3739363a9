"""Where cached work lies, sorted by whose data it holds so that a withdrawal can remove it."""

import hashlib
import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass
from functools import cache, partial
from pathlib import Path

from stimuli_tools.common.drafts import LOCK_FILE, locked
from stimuli_tools.common.extensions import active_extensions
from stimuli_tools.common.files import (
    file_sha256,
    files_in,
    path_in_errors,
    retry_if_locked,
    safe_name,
)

WAIT_S = 3600
"""How long another command may take over the same entry."""


@dataclass(frozen=True)
class Cache:
    """A folder that can be deleted at any time."""

    root: Path

    def of_participant(self, participant: str, work: str) -> Path:
        """Folder for one kind of work on one participant's data."""
        return self._participant_folder(participant) / work

    def of_images(self, work: str) -> Path:
        """Folder for work on images alone."""
        return self.root / "images" / safe_name(work)

    def pooled(self, work: str) -> Path:
        """Folder for work that mixes several participants' data."""
        return self.root / "pooled" / work

    def forget(self, participant: str) -> None:
        """Remove everything that holds this participant's data."""
        for folder in (self._participant_folder(participant), self.root / "pooled"):
            if folder.exists():
                retry_if_locked(partial(shutil.rmtree, folder), folder)

    def _participant_folder(self, participant: str) -> Path:
        # A hash keeps P1 and p1 apart where the file system does not.
        return self.root / "participants" / hashlib.sha256(participant.encode()).hexdigest()[:16]


def fill(folder: Path, inputs: object, write: Callable[[Path], None]) -> bool:
    """Have `write` fill `folder`, unless it was filled from the same inputs by the same code.

    `inputs` is anything that JSON can hold, such as file hashes and dumped settings.
    A damaged entry is made again. Returns whether the work was done anew.
    """
    if is_filled(folder, inputs):
        return False
    with locked(folder, WAIT_S), path_in_errors(folder):
        if is_filled(folder, inputs):
            return False
        _empty(folder)
        try:
            write(folder)
            # The key is written last, so that a half-written entry has none.
            (folder / _key_file(inputs)).write_bytes(_content_hash(folder))
        except BaseException:
            _empty(folder)
            raise
    return True


def cached_text(folder: Path, inputs: object, make: Callable[[], str]) -> str:
    """What `make` returns, kept in `folder` as `fill` does, if that can be written."""
    path, make = folder / "text", cache(make)

    def write(_: Path) -> None:
        path.write_text(make(), encoding="utf-8")

    with suppress(OSError):
        fill(folder, inputs, write)
        return path.read_text(encoding="utf-8")
    return make()


def is_filled(folder: Path, inputs: object) -> bool:
    try:
        return (folder / _key_file(inputs)).read_bytes() == _content_hash(folder)
    except OSError:
        return False


def _content_hash(folder: Path) -> bytes:
    names = [name for name in files_in(folder) if not name.endswith((".key", LOCK_FILE))]
    listing = json.dumps({name: file_sha256(folder / name) for name in names})
    return hashlib.sha256(listing.encode()).hexdigest().encode()


def _empty(folder: Path) -> None:
    for path in set(folder.iterdir()) - {folder / LOCK_FILE}:
        retry_if_locked(partial(shutil.rmtree, path) if path.is_dir() else path.unlink, path)


def _key_file(inputs: object) -> str:
    digest = hashlib.sha256(
        json.dumps([_code_hash(), active_extensions().sha256, inputs], default=str).encode()
    )
    return f"{digest.hexdigest()}.key"


@cache
def _code_hash() -> str:
    root = Path(__file__).parents[2]
    packages = ("stimuli_tools", "analysis", "protocols", "study")
    sources = sorted(path for package in packages for path in (root / package).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
