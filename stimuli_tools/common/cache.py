"""Where cached work lies, sorted by whose data it holds so that a withdrawal can remove it."""

import hashlib
import json
import shutil
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from pathlib import Path

from stimuli_tools.common.files import replacing_folder, safe_name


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
                shutil.rmtree(folder)

    def _participant_folder(self, participant: str) -> Path:
        # A hash keeps P1 and p1 apart where the file system does not.
        return self.root / "participants" / hashlib.sha256(participant.encode()).hexdigest()[:16]


def fill(folder: Path, inputs: object, write: Callable[[Path], None]) -> bool:
    """Have `write` fill `folder`, unless it was filled from the same inputs by the same code.

    `inputs` is anything that JSON can hold, such as file hashes and dumped settings.
    Returns whether the work was done anew.
    """
    if is_filled(folder, inputs):
        return False
    with replacing_folder(folder, is_ours=lambda _: True) as draft:
        write(draft)
        (draft / _key_file(inputs)).touch()
    return True


def is_filled(folder: Path, inputs: object) -> bool:
    return (folder / _key_file(inputs)).exists()


def _key_file(inputs: object) -> str:
    digest = hashlib.sha256(json.dumps([_code_hash(), inputs], default=str).encode())
    return f"{digest.hexdigest()}.key"


@cache
def _code_hash() -> str:
    root = Path(__file__).parents[2]
    packages = ("stimuli_tools", "analysis", "protocols", "study")
    sources = sorted(path for package in packages for path in (root / package).rglob("*.py"))
    return hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()
