"""Which files in a session's folder are gazelab's, how two copies compare, and what is amiss."""

import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any, NamedTuple

from protocols.storage.journal import HEADER_FILE, RUN_FILE, Journal, run_number
from protocols.storage.records import RecordingSaved, recording_prefix
from protocols.tracker.kinds import TRACKERS
from stimuli_tools.common.corrections import CORRECTION_FILE, CORRECTIONS_FOLDER
from stimuli_tools.common.drafts import LOCK_FILE
from stimuli_tools.common.files import UNFINISHED, file_sha256, files_in

_SUFFIXES = "|".join(
    {
        "samples",
        "messages",
        "host",
        *(end[1:] for kind in TRACKERS.values() for end in kind.suffixes),
    }
)
RECORDING_FILE = re.compile(rf"([0-9A-Z]{{8}})\.(?:partial\.)?(?i:{_SUFFIXES})")
_JOURNAL_FILE = re.compile(rf"{re.escape(HEADER_FILE)}|{RUN_FILE.pattern}")
_OTHER_FILE = re.compile(rf"{CORRECTIONS_FOLDER}/{CORRECTION_FILE.pattern}|extensions/[^/]+\.py")
_COPY = re.compile(rf"(run-\d+|session|[0-9A-Z]{{8}})[^\w/][^/]*(\.(?i:jsonl?|{_SUFFIXES}))")
"""As Explorer, Finder and OneDrive name them: run-01 - Copy.jsonl, session (2).json, ..."""
_JUNK_FILE = re.compile(
    rf"(?i:\.DS_Store|Thumbs\.db|desktop\.ini)|\._.*|{UNFINISHED}.*|{LOCK_FILE}"
)
_CHUNK_BYTES = 1 << 20
RESTORE = "Restore it from a backup."


def is_junk_file(name: str) -> bool:
    """Whether an operating system or a killed command left it, as with Thumbs.db or a lock."""
    return any(_JUNK_FILE.fullmatch(part) for part in name.split("/"))


def is_session_file(name: str) -> bool:
    """Whether gazelab gives a file this path within a session's folder."""
    return bool(_JOURNAL_FILE.fullmatch(name) or _OTHER_FILE.fullmatch(name) or recording_of(name))


def recording_of(name: str) -> str | None:
    """The recording that a file of this name holds, if any."""
    stem, dot, suffix = name.partition(".")
    # An EDF that was fetched from the Host PC by hand may have its name in lower case.
    upper = f"{stem.upper()}{dot}{suffix}" if stem[-2:].isdecimal() else name
    match = RECORDING_FILE.fullmatch(upper)
    return match[1] if match else None


def session_files(folder: Path) -> list[str]:
    return [name for name in files_in(folder) if is_session_file(name)]


def original_of(name: str) -> str | None:
    """The name of our file that this one seems to be a copy of."""
    match = None if is_session_file(name) else _COPY.fullmatch(name)
    return match[1] + match[2] if match and is_session_file(match[1] + match[2]) else None


def is_session_folder(folder: Path) -> bool:
    """Whether it holds a session, or what is left of one."""
    return any(is_session_file(path.name) for path in folder.iterdir() if path.is_file())


def is_start_of(part: Path, whole: Path) -> bool:
    """Whether `whole` holds all that `part` does. Raw files only ever grow."""
    if not whole.is_file() or part.stat().st_size > whole.stat().st_size:
        return False
    with part.open("rb") as first, whole.open("rb") as second:
        while chunk := first.read(_CHUNK_BYTES):
            if second.read(len(chunk)) != chunk:
                return False
    return True


def is_copy_of(copy: Path, original: Path) -> bool:
    """Whether one session's folder is a copy of another, made at any time."""
    return all(is_start_of(copy / name, original / name) for name in session_files(copy))


class Irregularity(NamedTuple):
    """Something that is not where or what it should be."""

    path: Path
    message: str
    """Names the path, the cause and the remedy."""
    is_problem: bool
    """Whether data may be missing because of it. A stray file or a plain copy is no problem."""

    @classmethod
    def at(cls, path: Path, text: str, *, is_problem: bool) -> "Irregularity":
        return cls(path, f"{path}: {text}", is_problem)


def check_session_files(session: Journal[Any]) -> Iterator[Irregularity]:
    """Account for the files of a session that can be read."""
    folder, numbers = session.folder, {run_number(run.path) for run in session.runs}
    has_recorded = any(RECORDING_FILE.fullmatch(path.name) for path in folder.iterdir())
    last = min(max(numbers, default=1 if has_recorded else 0), 100)
    for number in sorted(set(range(1, last + 1)) - numbers):
        text = f"it is missing, with what that run recorded. {RESTORE}"
        yield Irregularity.at(folder / f"run-{number:02}.jsonl", text, is_problem=True)
    for run in session.runs:
        content = run.path.read_bytes()
        if not run.records and not content.startswith(b'{"'):
            text = f"it is empty or unreadable, so what that run recorded is missing. {RESTORE}"
            yield Irregularity.at(run.path, text, is_problem=True)
        elif content.endswith(b"\0"):
            text = "it ends in zeros, as after a power cut. If trials are missing, restore it."
            yield Irregularity.at(run.path, text, is_problem=False)
    for name in foreign_recordings(session)[:1]:
        text = "this recording is of another session. Move it into that session's folder."
        yield Irregularity.at(folder / name, text, is_problem=True)
    for name in files_in(folder):
        # The inventory accounts for any other subfolder.
        is_near = "/" not in name or name.startswith((f"{CORRECTIONS_FOLDER}/", "extensions/"))
        if is_near and not is_session_file(name) and not is_junk_file(name):
            yield _unknown_file(folder, name)


def foreign_recordings(session: Journal[Any]) -> list[str]:
    """Tracker files whose names do not begin as this session's do."""
    prefix = recording_prefix(getattr(session.header, "token", ""))
    matches = (RECORDING_FILE.fullmatch(path.name) for path in sorted(session.folder.iterdir()))
    return [match[0] for match in matches if match and not match[1].startswith(prefix)]


def changed_recordings(session: Journal[Any], *, or_missing: bool = False) -> Iterator[str]:
    """Name the tracker's files that are not as they arrived. This reads each one whole."""
    for saved in session.all(RecordingSaved):
        path = session.folder / saved.file
        if not path.is_file():
            if or_missing:
                yield f"{path}: the recording is missing. Restore it, or fetch it from the Host PC."
        elif saved.sha256 and file_sha256(path) != saved.sha256:
            yield f"{path}: it has changed since it was recorded. {RESTORE}"


def _unknown_file(folder: Path, name: str) -> Irregularity:
    path, original = folder / name, original_of(name)
    if original is None:
        return Irregularity.at(path, "it is not gazelab's, and is not used.", is_problem=False)
    if is_start_of(path, folder / original):
        text = f"it is a copy of {original}, and is not used. Keep copies elsewhere."
        return Irregularity.at(path, text, is_problem=False)
    text = (
        f"it holds something that {original} does not, and is not used. Keep the right one "
        f"of the two as {original}, and move the other away."
    )
    return Irregularity.at(path, text, is_problem=True)
