"""What has changed in a study since its dataset was exported.

Exclusions, notes, drawn areas and corrections of gaze are applied whenever the dataset is loaded.
Everything else needs the recordings or the lists, and so a new export: `why_stale` tells when.
"""

import hashlib
import json
import os
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from pathlib import Path

from pydantic import BaseModel

from analysis.dataset.drawn_areas import with_drawn_areas
from analysis.dataset.exclusions import Subject, with_reasons
from analysis.dataset.gaze_corrections import GAZE_ACTIONS, GazeCorrections, read_gaze_file
from analysis.dataset.package import load_package
from analysis.dataset.tables import Dataset, DatasetInfo
from analysis.events.settings import EventSettings
from stimuli_tools.common.corrections import CORRECTIONS_FOLDER, Correction, read_corrections
from stimuli_tools.common.errors import InputError, warn, without_warnings
from stimuli_tools.common.files import PACKAGE_FILE, STUDY_FILE, file_sha256, safe_name, study_of
from stimuli_tools.common.settings import load_toml, validate
from stimuli_tools.common.stored import read_json

SESSIONS = "sessions"
_APPLIED = ("exclude", "include", "note", *GAZE_ACTIONS)
"""The actions of the corrections that need no export."""
_OTHER_SESSIONS = "sessions have come, gone on or gone"
_NOT_DATA = ("", ".db", ".ini", ".lock")
"""Endings of what operating systems and locks leave in a session's folder."""


class _Analysis(BaseModel):
    events: EventSettings = EventSettings()


class _StudyFile(BaseModel):
    analysis: _Analysis = _Analysis()


def correction_note(participant: str, correction: Correction) -> str:
    """How a dataset lists a correction among its notes."""
    return f"Participant {participant}: {correction.describe()}"


def with_study_corrections(dataset: Dataset, study: Path) -> Dataset:
    """The study's dataset with the exclusions and areas that the next export would give it."""
    people, listed = set(dataset.participants["participant"]), Counter(dataset.info.notes)
    reasons: dict[Subject, str | None] = {}
    notes: list[str] = []
    for name, corrections in _corrections_by_participant(study, people).items():
        applied = [each for each in corrections if each.action in _APPLIED]
        own_notes = [correction_note(name, each) for each in applied]
        unlisted = Counter(own_notes) - listed
        notes += unlisted
        last = {each.trial: each for each in applied if each.action in ("exclude", "include")}
        for trial, each in last.items():
            if each.action == "exclude":
                reasons[name, trial] = each.text
            elif correction_note(name, each) in unlisted:
                # One that the export knew of may have been followed by an exclusion in a session.
                reasons[name, trial] = None
    if reasons:
        dataset = with_reasons(dataset, reasons)
    return with_drawn_areas(dataset.noting(*notes), study)


def gaze_corrections_of(dataset: Dataset) -> GazeCorrections:
    """Those in the sessions of the dataset's study, or else in its own folder."""
    study = study_of(dataset.folder)
    if study is None:
        return read_gaze_file(dataset.folder)
    with without_warnings():  # Loading has warned.
        found = _corrections_by_participant(study, set(dataset.participants["participant"]))
    return [(name, each) for name, own in found.items() for each in own]


def stamp_sources(study: Path, files: Iterable[Path] = ()) -> dict[str, str]:
    """The `DatasetInfo.sources` of an export, to be taken before it reads anything.

    `files` are those that describe the sessions, such as lists. One may be absent.
    """
    names = {Path(os.path.relpath(path, study)).as_posix() for path in files}
    stamps = {name: _stamp_of_file(study / name) for name in sorted(names)}
    return stamps | {SESSIONS: _stamp_of_sessions(study)}


def why_stale(folder: Path) -> list[str]:
    """What an export would take up that the dataset in a study's ``data`` lacks, in plain words."""
    study = study_of(folder)
    if study is None or not _has_sessions(study):
        return []
    if not (folder / PACKAGE_FILE).is_file():
        return ["nothing has been exported"]
    info = load_package(folder).gazelab
    return list(_changes(study, info)) if info.sources else ["an earlier release exported it"]


def refuse_if_stale(dataset: Dataset, study: Path) -> None:
    """Further sessions leave what the dataset holds true, and so only get a warning."""
    changes = list(_changes(study, dataset.info)) if _has_sessions(study) else []
    text = (
        f"{dataset.folder} is out of date: {'; '.join(changes)}. "
        "Run `gazelab export`, or study.export, and load it again."
    )
    if set(changes) - {_OTHER_SESSIONS}:
        raise InputError(text)
    if changes:
        warn(text)


def refuse_if_corrected_since(dataset: Dataset) -> None:
    """Refuse to share a dataset that lacks a later amendment or exclusion."""
    study = study_of(dataset.folder)
    if study is None:
        return
    people = set(dataset.participants["participant"])
    for corrections in _corrections_by_participant(study, people).values():
        for each in corrections:
            if each.action in ("amend", "exclude") and not _is_listed(each, dataset.info):
                raise InputError(
                    f"{dataset.folder}: a session has been amended or excluded since, and this "
                    "dataset still holds what was taken back. Run `gazelab export`, or "
                    "study.export, and load it again."
                )


def _is_listed(correction: Correction, info: DatasetInfo) -> bool:
    description = correction.describe()
    return any(note.endswith(description) for note in info.notes)


def _has_sessions(study: Path) -> bool:
    """A study may be passed on without its sessions, and then there is nothing to export."""
    return any(study.glob(f"{SESSIONS}/*/session.json"))


def _changes(study: Path, info: DatasetInfo) -> Iterator[str]:
    for name, stamp in info.sources.items():
        if name != SESSIONS and stamp != _stamp_of_file(study / name):
            yield f"{name} has changed"
    if info.sources.get(SESSIONS) != _stamp_of_sessions(study):
        if _has_unlisted_amendment(study, info):
            yield "a session has been amended"
        elif info.sources:
            yield _OTHER_SESSIONS
    with suppress(InputError):  # Whoever uses the settings reports a fault in them.
        now = load_toml(study / STUDY_FILE, _StudyFile).analysis.events
        if now != validate(EventSettings, info.provenance.get("events", now), PACKAGE_FILE):
            yield "[analysis.events] has changed"


def _has_unlisted_amendment(study: Path, info: DatasetInfo) -> bool:
    return any(
        each.action == "amend" and not _is_listed(each, info)
        for _, corrections in _corrected_sessions(study)
        for each in corrections
    )


def _stamp_of_file(path: Path) -> str:
    return file_sha256(path) if path.is_file() else "absent"


def _stamp_of_sessions(study: Path) -> str:
    """Journals and recordings only grow, so their sizes tell. The stamp names nobody."""
    sizes = {}
    for path in study.glob(f"{SESSIONS}/*/*"):
        if path.suffix.lower() not in _NOT_DATA and not path.name.startswith("."):
            with suppress(FileNotFoundError):  # A running session renames its files.
                sizes[f"{path.parent.name}/{path.name}"] = path.stat().st_size
    amendments = [
        [folder.name, each.describe()]
        for folder, corrections in _corrected_sessions(study)
        for each in corrections
        if each.action not in _APPLIED
    ]
    return hashlib.sha256(json.dumps([sizes, amendments], sort_keys=True).encode()).hexdigest()


def _corrected_sessions(study: Path) -> Iterator[tuple[Path, list[Correction]]]:
    for path in sorted(study.glob(f"{SESSIONS}/*/{CORRECTIONS_FOLDER}")):
        with suppress(InputError):  # `_corrections_by_participant` warns, and the export names it.
            yield path.parent, read_corrections(path.parent)


def _corrections_by_participant(study: Path, people: set[str]) -> dict[str, list[Correction]]:
    """By the ID that the dataset knows. A session in its own folder goes before any copy of it."""
    found: dict[str, list[Correction]] = {}
    for path in sorted(study.glob(f"{SESSIONS}/*/{CORRECTIONS_FOLDER}")):
        folder = path.parent
        try:
            corrections = read_corrections(folder)
            first_id = read_json(folder / "session.json")["participant"]
        except (InputError, KeyError, TypeError) as error:
            warn(f"The corrections in {folder} cannot be applied: {error}")
            continue
        ids = [first_id, *(each.answer for each in corrections if each.question == "participant")]
        # A former ID may be someone else's by now, as when a pilot has made way for them.
        own = [each for each in ids[:-1] if not _is_taken(folder, str(each))] + ids[-1:]
        known = [str(each) for each in own if each in people]
        if known and (known[-1] not in found or folder.name == safe_name(str(ids[-1]))):
            found[known[-1]] = corrections
    return found


def _is_taken(folder: Path, participant: str) -> bool:
    """Whether another session than the one in `folder` lies under this ID."""
    home = folder.with_name(safe_name(participant))
    return (home / "session.json").is_file() and not home.samefile(folder)
