"""The one way in which gazelab writes into a folder, which may also hold files of the user's.

A manifest in the folder lists what gazelab wrote. Only those files are ever replaced or removed,
and no other is moved or copied.
"""

import filecmp
import shutil
from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from itertools import count
from pathlib import Path

from pydantic import BaseModel, field_validator

from stimuli_tools.common.drafts import (
    await_whole_folder,
    is_taken,
    locked_work_folder,
    move_all,
    remove_empty,
    stays_inside,
)
from stimuli_tools.common.errors import InputError, warn
from stimuli_tools.common.files import (
    file_sha256,
    files_in,
    path_in_errors,
    refuse_target,
    replacing_file,
    retry_if_locked,
)
from stimuli_tools.common.stored import load_json

Hashes = Mapping[str, list[str]]
"""The SHA-256 that each file may have, by its path in the folder; any, if the list is empty."""


class Manifest(BaseModel):
    """What gazelab wrote into a folder."""

    format_version: int = 1
    files: dict[str, list[str]] = {}

    @field_validator("files")
    @classmethod
    def _stay_inside(cls, files: dict[str, list[str]]) -> dict[str, list[str]]:
        for name in files:
            if not stays_inside(name):
                raise ValueError(f"'{name}' lies outside the folder. Delete this manifest.")
        return files


@dataclass(frozen=True)
class Output:
    """The files of one kind that gazelab keeps in a folder."""

    folder: Path
    kind: str
    """Names the manifest: results, dataset, stimuli, ..."""
    index: Callable[[Path], Hashes] | None = None
    """Lists the files from the output's own index, such as a catalogue, where the manifest is
    missing or damaged. Release 0.1.0 wrote a manifest for results alone."""

    @property
    def manifest(self) -> Path:
        return self.folder / f".gazelab-{self.kind}.json"

    @contextmanager
    def replacing(
        self,
        *,
        editable: Collection[str] = (),
        taken_over: Collection[str] = (),
        keep_earlier: bool = False,
    ) -> Iterator[Path]:
        """Yield an empty folder, whose files replace the earlier output only if all goes well.

        A file of the user's that is in the way stops it. One of ours that the user has edited is
        kept as ``NAME.yours-1``, with a warning.

        Parameters
        ----------
        editable
            Files that are there to be filled in. The user's version stays in place of the new.
        taken_over
            Files whose edits the new output includes, so that no copy need be kept.
        keep_earlier
            Remove no earlier file, unless a new one has its name.
        """
        if self.folder.is_file():
            raise InputError(f"{self.folder} is a file. Name a folder.")
        refuse_target(self.folder)
        with locked_work_folder(self.folder) as work:
            self.listed()  # A damaged manifest is reported before the long work.
            draft = work / "new"
            draft.mkdir()
            with path_in_errors(self.folder, draft):
                yield draft
                self._swap(work, editable, taken_over, keep_earlier=keep_earlier)

    def remove(self) -> list[Path]:
        """Remove every listed file, edited or not, and return them."""
        if not self.folder.is_dir():
            return []
        with locked_work_folder(self.folder) as work:
            paths = [self.folder / name for name in self._present()]
            going = [*paths, *filter(is_taken, [self.manifest])]
            move_all(self.folder, [(path, work / str(n)) for n, path in enumerate(going)])
        remove_empty(self.folder, paths)
        return paths

    def unlist_missing(self) -> None:
        """Take the files that are gone off the manifest, since their names may hold an ID."""
        if self.manifest.exists():
            with locked_work_folder(self.folder), replacing_file(self.manifest) as draft:
                files = {n: h for n, h in self.listed().items() if (self.folder / n).exists()}
                draft.write_text(Manifest(files=files).model_dump_json(indent=1), encoding="utf-8")

    def listed(self) -> Hashes:
        if self.manifest.exists():
            try:
                return load_json(self.manifest, Manifest, newest=1).files
            except InputError as error:
                if self.index is None:
                    raise InputError(
                        f"{error} Without it, gazelab cannot tell its {self.kind} from your files. "
                        "Otherwise, delete it and them yourself."
                    ) from None
        with suppress(InputError):
            files = self.index(self.folder) if self.index else {}
            return {name: hashes for name, hashes in files.items() if stays_inside(name)}
        return {}

    def untouched(self) -> set[str]:
        """The files that are still as gazelab wrote them."""
        await_whole_folder(self.folder)
        return {name for name, is_untouched in self._present().items() if is_untouched}

    def _present(self) -> dict[str, bool]:
        """Whether each listed file that exists is untouched."""
        return {
            name: not hashes or _sha256(self.folder / name) in hashes
            for name, hashes in sorted(self.listed().items())
            if (self.folder / name).is_file()
        }

    def _swap(
        self,
        work: Path,
        editable: Collection[str],
        taken_over: Collection[str],
        *,
        keep_earlier: bool,
    ) -> None:
        folder, draft, old = self.folder, work / "new", self._present()
        theirs = {name for name in editable if is_taken(folder / name) and not old.get(name)}
        new = {name: [_sha256(draft / name)] for name in files_in(draft) if name not in theirs}
        earlier = {n: h for n, h in self.listed().items() if keep_earlier and n not in new}
        (draft / self.manifest.name).write_text(
            Manifest(files=earlier | new).model_dump_json(indent=1), encoding="utf-8"
        )
        if self.manifest.exists():
            old[self.manifest.name] = True
        arriving = [*new, self.manifest.name]
        # A file that would not change stays, and may well be open in another program.
        staying = theirs | {name for name in arriving if _is_same(draft, folder, name, old)}
        going = [name for name in old if name not in staying and name not in earlier]
        kept = {n: _free_name(folder / n) for n in going if not old[n] and n not in taken_over}
        for name in {*going} & {*arriving}:
            with suppress(OSError):  # Not every file system has modes.
                shutil.copymode(folder / name, draft / name)
        moves = [(folder / name, kept.get(name, work / "old" / name)) for name in going]
        moves += [(draft / name, folder / name) for name in arriving if name not in staying]
        move_all(folder, moves)
        remove_empty(folder, [folder / name for name in going])
        for name, path in kept.items():
            message = f"{folder / name} had been edited, so it was kept, as {path.name}."
            warn(message)


def _sha256(path: Path) -> str:
    return retry_if_locked(lambda: file_sha256(path), path)


def _is_same(draft: Path, folder: Path, name: str, old: Collection[str]) -> bool:
    path = folder / name
    if not path.is_file():
        return False
    if name not in old and name.casefold() in map(str.casefold, old):
        return False  # Where letter case does not count, it is a listed file, which is going.
    return filecmp.cmp(draft / name, path, shallow=False)


def _free_name(path: Path) -> Path:
    names = (path.with_stem(f"{path.stem}.yours-{number}") for number in count(1))
    return next(name for name in names if not is_taken(name))


def results_in(folder: Path) -> Output:
    """The results of an analysis, which may lie among files of the user's."""
    return Output(folder, "results")
