"""The files under a user's folder, found by whatever a table calls them."""

import os
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from pathlib import Path, PurePosixPath

from stimuli_tools.catalogue import CATALOGUE_FILE, IMAGE_FOLDER, SALIENCY_FOLDER
from stimuli_tools.common.errors import InputError, some, warn

MAX_FILES = 300_000
IMAGE_SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".tif", ".tiff", ".bmp", ".gif", ".webp", ".avif"),
    ".heic",  # Listed to be named as unreadable, not as missing.
)
VIDEO_SUFFIXES = (".mp4", ".m4v", ".mov", ".avi", ".mkv", ".webm", ".wmv", ".mpg", ".mpeg", ".ogv")
SOUND_SUFFIXES = (".wav", ".mp3", ".m4a", ".ogg", ".flac", ".aac", ".aif", ".aiff", ".wma", ".opus")


class SourceFolder:
    """A folder of images, and the record of those that cannot be used."""

    def __init__(
        self, root: Path, files: Iterable[str] | None = None, *, with_videos: bool = False
    ) -> None:
        self.root = root
        self.files = sorted(_walk(root) if files is None else files)
        """Relative to the root, with forward slashes."""
        self.images = self.ending_in(*IMAGE_SUFFIXES, *(VIDEO_SUFFIXES if with_videos else ()))
        self.skipped: dict[str, list[str]] = defaultdict(list)
        """For each cause, the files that it keeps out."""
        self._by_name: dict[str, list[str]] = defaultdict(list)
        for file in self.images:
            path = PurePosixPath(_key(file))
            self._by_name[path.name].append(file)
            self._by_name[path.stem].append(file)

    def ending_in(self, *suffixes: str) -> list[str]:
        return [file for file in self.files if file.lower().endswith(suffixes)]

    def matches(self, name: str) -> list[str]:
        """The images that `name` may mean, in any case, and without folders or extension."""
        files = self._by_name.get(PurePosixPath(_key(name)).name, [])
        if name in files:
            return [name]
        # The name may start inside or outside the root, but its folders must not contradict.
        fits, named = {}, _folders(name)
        for file in files:
            actual = _folders(file)
            shared = min(len(actual), len(named))
            if actual[:shared] == named[:shared]:
                fits[file] = (shared, shared == len(actual))
        best = max(fits.values(), default=None)
        return [file for file, fit in fits.items() if fit == best]

    def find(self, name: str, place: str) -> str | None:
        """The one image that `name` means. `place` says where the name was written."""
        files = self.matches(name)
        if len(files) > 1:
            raise InputError(
                f"{place}: '{name}' could be {files[0]} or {files[1]}. Write the one you mean."
            )
        return files[0] if files else None

    def warn_of_skipped(self) -> None:
        for cause, files in self.skipped.items():
            message = f"{self.root}: left out {len(files)} {cause}: {some(files)}"
            warn(message)


def _key(name: str) -> str:
    return unicodedata.normalize("NFC", name.replace("\\", "/")).casefold()


def _folders(name: str) -> tuple[str, ...]:
    """From the innermost outwards."""
    return PurePosixPath(_key(name)).parent.parts[::-1]


def _walk(root: Path) -> Iterator[str]:
    """Follow links once, and pass over hidden files and what gazelab itself prepared."""
    seen, count = set(), 0
    for place, folders, files in os.walk(root, followlinks=True):
        seen.add(Path(place).resolve())
        ours = (IMAGE_FOLDER, SALIENCY_FOLDER) if CATALOGUE_FILE in files else ()
        folders[:] = [
            name
            for name in sorted(folders)
            if not (name.startswith(".") or name in ours or Path(place, name).resolve() in seen)
        ]
        count += len(files)
        if count > MAX_FILES:
            raise InputError(f"{root} holds over {MAX_FILES:,} files. Name the images' own folder.")
        inside = PurePosixPath(Path(place).relative_to(root).as_posix())
        yield from (str(inside / name) for name in files if not name.startswith((".", "~$")))
