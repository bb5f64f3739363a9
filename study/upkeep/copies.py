"""Copying what two folders of one study share: settings, the files that those name, and stimuli.

A user's own file is never replaced. A backup still follows its study, because a merge notes which
files it copied, and replaces those as long as none of them has been edited.
"""

import codecs
import os
import shutil
import tomllib
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from analysis.dataset.drawn_areas import DRAWN_FILE
from analysis.dataset.store import dataset_identity
from stimuli_tools.catalogue import CATALOGUE_FILE, Picture
from stimuli_tools.common.drafts import locked_work_folder, move_all, stays_inside
from stimuli_tools.common.errors import InputError, Note
from stimuli_tools.common.files import (
    file_sha256,
    files_in,
    path_in_errors,
    refuse_target,
    replacing_file,
)
from stimuli_tools.common.outputs import Output
from stimuli_tools.common.stored import load_json
from stimuli_tools.common.table_rows import read_sheets
from stimuli_tools.store import stimuli_in
from study.design.descriptions import read_descriptions, write_descriptions
from study.folder import AREAS_FILE, IDENTITY_FILE, RIG_FILE, STUDY_FILE, Study
from study.sessions.files import is_junk_file
from study.sessions.inventory import SessionJournal

Copy = tuple[Path, Path]
"""An original, and where its copy goes."""

_COPIED_FILE = ".gazelab-copied.json"
_AREA_TABLES = (DRAWN_FILE, AREAS_FILE, Path(AREAS_FILE).with_suffix(".xlsx").name)
_CATALOGUE = f"stimuli/{CATALOGUE_FILE}"


class _Copied(BaseModel):
    """The setup files that a merge put into a folder."""

    format_version: int = 1
    files: dict[str, tuple[str, int]] = {}
    """The hash of each, and when its original had last been saved, in ns."""


def open_target(source: Study, root: Path) -> Study:
    """Make a new or empty `root` a study like `source`. An existing study is left as it is."""
    if (root / STUDY_FILE).is_file():
        return Study(root)
    if root.is_file() or not all(map(is_junk_file, files_in(root))):
        raise InputError(f"{root} is neither a study nor empty. For a backup, name a new folder.")
    refuse_target(root, source=source.root)
    names = [*_setup_files(source), RIG_FILE, IDENTITY_FILE]
    present = [name for name in names if (source.root / name).is_file()]
    copy_checked(root, [(source.root / name, root / name) for name in present])
    target = Study(root)
    _note_copied(target, source, present)
    if identity := dataset_identity(source.data):  # All that a study of release 0.1.0 has.
        target.give_identity(identity)
    return target


def refuse_other_study(
    target: Study, mine: list[SessionJournal], source: Study, theirs: list[SessionJournal]
) -> None:
    """Refuse a `source` that has neither the identity of `target` nor any of its stimuli."""
    identity = _stored_identity(target)
    if identity is None and not mine and _read_copied(target).files:
        return  # A backup from before the first session, when a study gets its identity.
    if identity and identity == _stored_identity(source):
        return
    here, there = _contents(target, mine), _contents(source, theirs)
    if here and there and here.isdisjoint(there):
        raise InputError(
            f"{source.root} is not a copy of {target.root}: the two show no image or text in "
            "common. Check both names."
        )


def follow_setup(target: Study, source: Study, note: Note) -> None:
    """Bring the settings, lists, areas and stimuli that `target` lacks or has only copied."""
    names = _setup_files(source)
    differing = [n for n in names if _differs(source.root / n, target.root / n)]
    copied = _read_copied(target).files
    is_backup = (
        all(
            name in copied
            and file_sha256(target.root / name) == copied[name][0]
            and (source.root / name).stat().st_mtime_ns >= copied[name][1]
            for name in differing
        )
        and STUDY_FILE in copied
    )
    lacking = [name for name in names if not (target.root / name).exists()]
    coming = differing + lacking if is_backup else [n for n in lacking if n in _AREA_TABLES]
    copy_checked(target.root, [(source.root / n, target.root / n) for n in coming], replace=True)
    _note_copied(target, source, coming)
    if coming:
        note(f"Brought these from {source.root}, for all sessions here: {', '.join(coming)}.")
    for name in (name for name in differing if name not in coming):
        theirs, ours = source.root / name, target.root / name
        age = "later" if theirs.stat().st_mtime > ours.stat().st_mtime else "earlier"
        note(
            f"{theirs} differs from {ours}, which stays and holds here. The first was saved {age}. "
            "If it has corrections that you want, copy them over."
        )
    _follow_stimuli(target, source, is_backup=is_backup)
    _join_descriptions(target, source, theirs_first=is_backup)


def pictures_to_copy(
    target: Study, source: Study, sessions: Iterable[SessionJournal], note: Note
) -> list[Copy]:
    """The files that these sessions of `source` showed, and `target` lacks."""
    shown = _pictures_shown(sessions)
    hashes = {file: sha256 for picture in shown for file, sha256 in picture.hashes.items()}
    copies = []
    for file, sha256 in hashes.items():
        theirs, ours = source.stimuli / file, target.stimuli / file
        if not stays_inside(file) or _has_hash(ours, sha256):
            continue
        if _has_hash(theirs, sha256) and not ours.exists():
            copies.append((theirs, ours))
        else:
            note(
                f"{ours} is not the image that sessions of {source.root} showed, and that could "
                "not be brought. Their data is whole, but is drawn without it."
            )
    return copies


def listed_files(output: Output, folder: Path) -> list[Copy]:
    """The files that gazelab wrote for an output, with its manifest, to go into `folder`."""
    names = [*output.listed(), output.manifest.name]
    return [(output.folder / n, folder / n) for n in names if (output.folder / n).is_file()]


def missing_files(source: Path, target: Path) -> list[Copy]:
    names = (name for name in files_in(source) if not is_junk_file(name))
    return [(source / name, target / name) for name in names if not (target / name).exists()]


def copy_checked(folder: Path, copies: list[Copy], *, replace: bool = False) -> None:
    """Copy files into `folder`, all or none, and compare each copy with its original."""
    if not copies:
        return
    with locked_work_folder(folder) as work:
        moves = []
        for number, (original, target) in enumerate(copies):
            draft = work / f"new-{number}"
            with path_in_errors(target, draft):
                shutil.copyfile(original, draft)
            if file_sha256(draft) != file_sha256(original):
                raise InputError(f"{target}: the copy differs from {original}. Check both disks.")
            if replace and target.exists():
                moves.append((target, work / f"old-{number}"))
            moves.append((draft, target))
        move_all(folder, moves)


def _follow_stimuli(target: Study, source: Study, *, is_backup: bool) -> None:
    """Take the other folder's catalogue, unless this one has prepared stimuli by itself."""
    theirs, ours = source.root / _CATALOGUE, target.root / _CATALOGUE
    if not theirs.exists():
        return
    if ours.exists():
        sha256, saved_ns = _read_copied(target).files.get(_CATALOGUE, ("", 0))
        is_copy = file_sha256(ours) == sha256 and theirs.stat().st_mtime_ns >= saved_ns
        if not (is_backup and is_copy) or file_sha256(theirs) == sha256:
            return
    ours_too = {target.stimuli / name for name in stimuli_in(target.stimuli).listed()}
    ours_too.add(stimuli_in(target.stimuli).manifest)
    copies = [
        (original, copy)
        for original, copy in listed_files(stimuli_in(source.stimuli), target.stimuli)
        if not copy.exists() or (copy in ours_too and not _has_hash(copy, file_sha256(original)))
    ]
    copy_checked(target.stimuli, copies, replace=True)
    _note_copied(target, source, [_CATALOGUE])


def _join_descriptions(target: Study, source: Study, *, theirs_first: bool) -> None:
    ours, theirs = read_descriptions(target), read_descriptions(source)
    first, second = (theirs, ours) if theirs_first else (ours, theirs)
    both = {"rows": second.rows | first.rows, "pictures": second.pictures | first.pictures}
    joined = ours.model_copy(update=both)
    if joined != ours:
        write_descriptions(target, joined)


def _read_copied(study: Study) -> _Copied:
    with suppress(InputError):  # Without it, every file counts as the user's own.
        return load_json(study.root / _COPIED_FILE, _Copied, newest=1)
    return _Copied()


def _note_copied(target: Study, source: Study, names: list[str]) -> None:
    if not names:
        return
    copied = _read_copied(target)
    for name in names:
        saved_ns = (source.root / name).stat().st_mtime_ns
        copied.files[name] = file_sha256(target.root / name), saved_ns
    with replacing_file(target.root / _COPIED_FILE) as draft:
        draft.write_text(copied.model_dump_json(indent=1), encoding="utf-8")


def _stored_identity(study: Study) -> str | None:
    return study.identity if (study.root / IDENTITY_FILE).exists() else dataset_identity(study.data)


def _contents(study: Study, sessions: list[SessionJournal]) -> set[str]:
    """Every text and image that a study has prepared or shown, on whatever screen."""
    prepared = study.prepared_pictures().values()
    return {picture.text or picture.id for picture in (*prepared, *_pictures_shown(sessions))}


def _pictures_shown(sessions: Iterable[SessionJournal]) -> Iterator[Picture]:
    for session in sessions:
        for visit in session.visits:
            yield from visit.plan.pictures.values()


def _has_hash(path: Path, sha256: str) -> bool:
    return path.is_file() and file_sha256(path) == sha256


def _differs(theirs: Path, ours: Path) -> bool:
    return ours.is_file() and _lines(theirs) != _lines(ours)


def _lines(path: Path) -> list[bytes]:
    """A file's content, without what merely saving it may change, such as its line ends."""
    if path.suffix.lower() == ".xlsx":
        sheets = read_sheets(path).values()
        return ["\t".join(cells).rstrip().encode() for rows in sheets for _, cells in rows]
    return path.read_bytes().removeprefix(codecs.BOM_UTF8).splitlines()


def _setup_files(study: Study) -> list[str]:
    """study.toml, the tables of areas, and the files that study.toml names, such as lists.

    rig.toml is not among them, as it describes one PC's screen.
    """

    def texts(value: object) -> Iterator[str]:
        if isinstance(value, dict | list):
            for each in value.values() if isinstance(value, dict) else value:
                yield from texts(each)
        elif isinstance(value, str) and stays_inside(value):
            yield value

    values = {}
    with suppress(ValueError):  # A half-edited study.toml must not keep sessions from a backup.
        values = tomllib.loads((study.root / STUDY_FILE).read_text(encoding="utf-8-sig"))
    names = dict.fromkeys([STUDY_FILE, *_AREA_TABLES, *texts(values)])
    # os.path takes a text that is too long for a path as no file, where Path raises.
    return [name for name in names if os.path.isfile(study.root / name)]  # noqa: PTH113
