"""A session's folder: ``session.json``, and one append-only ``run-NN.jsonl`` for each run.

Each record is on disk before the session goes on. A crash can tear only the last line of a
run's file, and that line is ignored. No file is ever rewritten.
"""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Generic, TypeVar

from pydantic import BaseModel, TypeAdapter, ValidationError

from protocols.records import (
    FORMAT_VERSION,
    Answered,
    Ended,
    Finished,
    Header,
    Record,
    RecordingOpened,
    RecordingSaved,
    Shown,
    Started,
    Value,
)
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import UNFINISHED, append_line, replacing_file
from stimuli_tools.common.stored import load_json
from stimuli_tools.common.versions import versions

HEADER_FILE = "session.json"
_RECORD: TypeAdapter[Record] = TypeAdapter(Record)
_LIBRARIES = ("numpy", "psychopy-lib", "sr-research-pylink")

H = TypeVar("H", bound=Header)
R = TypeVar("R", bound=BaseModel)


class Journal(Generic[H]):
    """What has happened in a session so far. Only the holder of its lock may add to it."""

    def __init__(self, folder: Path, header_type: type[H]) -> None:
        self.folder = folder
        self.header = load_json(folder / HEADER_FILE, header_type, FORMAT_VERSION)
        self.records = [record for path in self.run_files() for record in _read_run(path)]
        self._run_file: Path | None = None

    @classmethod
    def create(cls, folder: Path, header: H) -> "Journal[H]":
        if not is_vacant(folder):
            raise InputError(f"{folder} exists, and is never overwritten. Choose another ID.")
        with replacing_file(folder / HEADER_FILE) as draft:
            append_line(draft, header.model_dump_json(indent=1))
        return cls(folder, type(header))

    def run_files(self) -> list[Path]:
        return sorted(self.folder.glob("run-*.jsonl"), key=lambda path: (len(path.name), path.name))

    def start_run(self, equipment: Mapping[str, str]) -> None:
        self._run_file = self.folder / f"run-{len(self.run_files()) + 1:02}.jsonl"
        self._run_file.touch(exist_ok=False)
        time = datetime.now(UTC).isoformat(timespec="seconds")
        self.add(Started(time=time, versions=versions(*_LIBRARIES), equipment=dict(equipment)))

    def add(self, record: Record) -> None:
        # After a failed write the file may end in a torn line, which must stay its last.
        path, self._run_file = self._run_file, None
        if path is None:
            raise OSError(f"{self.folder}: the journal is not open for writing")
        append_line(path, record.model_dump_json())
        self._run_file = path
        self.records.append(record)

    def all(self, kind: type[R]) -> list[R]:
        return [record for record in self.records if isinstance(record, kind)]

    @property
    def answers(self) -> dict[str, Value]:
        return {record.question: record.answer for record in self.all(Answered)}

    @property
    def finished(self) -> dict[tuple[str, int], Finished]:
        return {(record.task, record.trial): record for record in self.all(Finished)}

    @property
    def ended(self) -> Ended | None:
        return next(iter(self.all(Ended)), None)

    @property
    def exclusion_reason(self) -> str | None:
        return self.ended.exclusion_reason if self.ended else None

    @property
    def unsaved_recordings(self) -> list[str]:
        saved = {record.name for record in self.all(RecordingSaved)}
        return [record.name for record in self.all(RecordingOpened) if record.name not in saved]

    def times_shown(self, task: str, trial: int) -> int:
        return self.all(Shown).count(Shown(task=task, trial=trial))

    def refuse_changes(self, conditions: Mapping[str, Any]) -> None:
        """Raise unless the session would go on under the conditions that it began with."""
        if changes := list(differences(self.header.conditions, conditions)):
            more = [f"and {len(changes) - 5} more"] if len(changes) > 5 else []
            raise InputError(
                f"{self.folder} cannot be resumed, as the study has changed since it began:\n  "
                + "\n  ".join(changes[:5] + more)
                + f"\nUndo that; {HEADER_FILE} in that folder holds the earlier settings."
            )


def differences(earlier: Any, now: Any, place: str = "") -> Iterator[str]:
    """Name each value that changed. Settings that a later release added do not count."""
    if isinstance(earlier, list) and isinstance(now, list) and len(earlier) == len(now):
        earlier, now = dict(enumerate(earlier, start=1)), dict(enumerate(now, start=1))
    if isinstance(earlier, Mapping) and isinstance(now, Mapping):
        for key, value in earlier.items():
            yield from differences(value, now.get(key), f"{place}.{key}".lstrip("."))
    elif earlier != now:
        yield f"{place} was {earlier!r:.70} and is now {now!r:.70}"


def is_vacant(folder: Path) -> bool:
    """Whether nothing lies there but what a kill may leave before the header is written."""
    return not folder.is_file() and all(p.name.startswith(UNFINISHED) for p in folder.glob("*"))


def _read_run(path: Path) -> Iterator[Record]:
    lines = path.read_bytes().splitlines()
    for number, line in enumerate(lines, start=1):
        try:
            yield _RECORD.validate_json(line)
        except ValidationError:
            if number < len(lines):
                raise InputError(
                    f"{path}, line {number}: the record is damaged. Restore the file from a backup."
                ) from None
