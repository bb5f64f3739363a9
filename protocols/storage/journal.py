"""A session's folder: ``session.json``, and one append-only ``run-NN.jsonl`` for each run.

Each record is on disk before the session goes on. A crash can tear only the last line of a
run's file, and that line is ignored. No file is ever rewritten. The operator's corrections lie
beside them, and a `Journal` shows the session with them applied.
"""

import re
from collections.abc import Iterable, Mapping
from datetime import UTC, datetime
from pathlib import Path
from typing import Any, Generic, NamedTuple, TypeVar, cast

from pydantic import BaseModel, TypeAdapter
from pydantic_core import from_json

from protocols.planning.planned import SessionPlan
from protocols.storage.records import (
    FORMAT_VERSION,
    Answered,
    Conditions,
    Ended,
    Finished,
    Header,
    NotShown,
    Record,
    RecordingOpened,
    RecordingSaved,
    SessionHeader,
    Shown,
    Started,
    Value,
    recording_prefix,
)
from stimuli_tools.common.corrections import Correction, read_corrections, write_correction
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import UNFINISHED, append_line, replacing_file
from stimuli_tools.common.settings import Scale
from stimuli_tools.common.stored import load_json, versions
from stimuli_tools.geometry import Screen

HEADER_FILE = "session.json"
RUN_FILE = re.compile(r"run-(\d+)\.jsonl")
_RECORD: TypeAdapter[Record] = TypeAdapter(Record)
_LIBRARIES = ("numpy", "psychopy-lib", "sr-research-pylink")

H = TypeVar("H", bound=Header)
R = TypeVar("R", bound=BaseModel)


class RunFile(NamedTuple):
    """One run's file. Its duration is unknown in format 1."""

    path: Path
    records: list[Record]
    duration_s: float | None


class Visit(NamedTuple):
    """One of a participant's visits, with the design that it had."""

    plan: SessionPlan
    """Only its own trials and pictures."""
    conditions: Conditions
    design_version: int
    screen: Screen
    """As rig.toml had it, and so as the stimuli were laid out for."""
    true_screen: Screen
    """The same with the operator's amendments. Gaze is read with this one."""
    scale: Scale
    began: datetime | None

    @property
    def number(self) -> int:
        return self.plan.visit

    def in_true_degrees(self, values: Mapping[str, Any], names: Iterable[str]) -> dict[str, Any]:
        """Scale the named small angles, which the session computed before an amendment."""
        factor = self.screen.px_per_deg / self.true_screen.px_per_deg
        measured = [name for name in names if values.get(name) is not None and factor != 1]
        return dict(values) | {name: round(values[name] * factor, 4) for name in measured}


class Journal(Generic[H]):
    """What has happened in a session so far. Only the holder of its lock may add to it."""

    def __init__(self, folder: Path, header_type: type[H], header: H | None = None) -> None:
        self.folder = folder
        self.header = header or load_json(folder / HEADER_FILE, header_type, FORMAT_VERSION)
        self.runs = [_read_run(path) for path in self.run_files()]
        self.records = [record for run in self.runs for record in run.records]
        self.corrections = read_corrections(folder)
        self._run_file: Path | None = None
        self._first_header = self.header
        self._new_visit: Started | None = None
        self._restored: list[Record] = []
        for started in self.all(Started):
            self._go_on_to_visit(started)
        self._refuse_misplaced_runs()
        self._take_amended_id()

    @classmethod
    def create(cls, folder: Path, header: H) -> "Journal[H]":
        if not is_vacant(folder):
            raise InputError(f"{folder} exists, and is never overwritten. Choose another ID.")
        with replacing_file(folder / HEADER_FILE) as draft:
            append_line(draft, header.model_dump_json(indent=1))
        return cls(folder, type(header))

    def run_files(self) -> list[Path]:
        paths = (path for path in self.folder.iterdir() if RUN_FILE.fullmatch(path.name))
        return sorted(paths, key=run_number)

    def begin_visit(self, plan: SessionPlan, conditions: Conditions, design_version: int) -> None:
        """Go on with a later visit. It is stored with the next run."""
        self._new_visit = Started(
            time=_now(),
            versions={},
            visit=plan,
            conditions=conditions,
            design_version=design_version,
        )
        self._go_on_to_visit(self._new_visit)

    def restore(self, record: Record) -> None:
        """Add a record that the files have lost. It is stored with the next run, if one comes."""
        self._restored.append(record)
        self.records.append(record)

    def start_run(self, equipment: Mapping[str, str]) -> None:
        number = max(map(run_number, self.run_files()), default=0) + 1
        path = self.folder / f"run-{number:02}.jsonl"
        fields = {"time": _now(), "versions": versions(*_LIBRARIES), "equipment": dict(equipment)}
        started = Started(**dict(self._new_visit or {}) | fields)
        with replacing_file(path) as draft:  # So an empty file is always a sign of damage.
            append_line(draft, "\n".join(map(_line, [started, *self._restored])))
        self._run_file, self._new_visit, self._restored = path, None, []
        self.records.append(started)

    def add(self, record: Record) -> None:
        # After a failed write the file may end in a torn line, which must stay its last.
        path, self._run_file = self._run_file, None
        if path is None:
            raise OSError(f"{self.folder}: the journal is not open for writing")
        append_line(path, _line(record))
        self._run_file = path
        self.records.append(record)

    def correct(self, correction: Correction) -> None:
        """Store a correction. This needs no lock, and may be done while the session runs."""
        correction = correction.model_copy(update={"after_records": len(self.records)})
        write_correction(self.folder, correction)
        self.corrections.append(correction)
        self._take_amended_id()

    def all(self, kind: type[R]) -> list[R]:
        """The records of one kind, without an exclusion that the operator has lifted."""
        included = (c for c in self.corrections if c.action == "include" and not c.trial)
        lifted = max((correction.after_records for correction in included), default=0)
        return [
            record
            for number, record in enumerate(self.records)
            if isinstance(record, kind) and not (number < lifted and _excludes(record))
        ]

    @property
    def visits(self) -> list[Visit]:
        """Each visit of an eye-tracking session so far."""
        header = cast(SessionHeader, self._first_header)
        conditions, version = header.conditions, header.design_version
        screen, scale = header.screen, header.scale
        starts = [(header.plan, conditions, version, screen, scale, self.began)]
        for started in [*self.all(Started), *filter(None, [self._new_visit])]:
            if started.conditions and started.design_version:
                conditions, version = started.conditions, started.design_version
                screen, scale = _screen_and_scale(conditions)
            if started.visit:
                began = datetime.fromisoformat(started.time)
                starts.append((started.visit, conditions, version, screen, scale, began))
        return [
            Visit(plan, conditions, version, screen, self._amend(screen, plan.visit), scale, began)
            for plan, conditions, version, screen, scale, began in starts
        ]

    @property
    def answers(self) -> dict[str, Value]:
        given = {record.question: record.answer for record in self.all(Answered)}
        return given | {name: answer for name, answer in self._amended().items() if name in given}

    @property
    def finished(self) -> dict[tuple[str, int], Finished]:
        return {(record.task, record.trial): record for record in self.all(Finished)}

    @property
    def ended(self) -> Ended | None:
        """The end of the latest visit."""
        visits = sum(bool(run.visit) for run in self.all(Started)) + bool(self._new_visit)
        return next(iter(self.all(Ended)[visits:]), None)

    @property
    def exclusion_reason(self) -> str | None:
        """Why the participant is excluded, by the operator afterwards or during the session."""
        return self._exclusions().get(None) or (self.ended.exclusion_reason if self.ended else None)

    @property
    def excluded_trials(self) -> dict[tuple[str, int], str]:
        """The operator's reason for each."""
        return {trial: reason for trial, reason in self._exclusions().items() if trial}

    @property
    def began(self) -> datetime | None:
        return next((datetime.fromisoformat(run.time) for run in self.all(Started)), None)

    @property
    def duration_s(self) -> float | None:
        """The time in the stored runs, without that between them, if it is known."""
        known = [run.duration_s for run in self.runs if run.duration_s is not None]
        return sum(known) if known and len(known) == len(self.runs) else None

    @property
    def unsaved_recordings(self) -> list[str]:
        saved = {record.name for record in self.all(RecordingSaved)}
        return [record.name for record in self.all(RecordingOpened) if record.name not in saved]

    def times_shown(self, task: str, trial: int) -> int:
        announced = self.all(Shown).count(Shown(task=task, trial=trial))
        return announced - self.all(NotShown).count(NotShown(task=task, trial=trial))

    def _refuse_misplaced_runs(self) -> None:
        """Each recording's name tells its session, and is given out once."""
        if not isinstance(self.header, SessionHeader):
            return
        seen = set()
        for run in self.runs:
            for name in (r.name for r in run.records if isinstance(r, RecordingOpened)):
                if name in seen:
                    raise InputError(
                        f"{run.path}: the recording {name} is in the journal twice, so one run's "
                        "file is a copy of another. Move the copy out of the folder."
                    )
                if not name.startswith(recording_prefix(self.header.token)):
                    raise InputError(
                        f"{run.path}: it belongs to another session than {HEADER_FILE}, as when "
                        "one folder is copied over another. Restore both from their PCs, and "
                        "bring them together with `gazelab merge`."
                    )
                seen.add(name)

    def _go_on_to_visit(self, started: Started) -> None:
        """The header is shown with the trials of every visit, and the latest one's conditions."""
        if not (started.visit and isinstance(self.header, SessionHeader)):
            return
        changes: dict[str, Any] = {"plan": self.header.plan.followed_by(started.visit)}
        if started.conditions:
            screen, scale = _screen_and_scale(started.conditions)
            changes |= {"conditions": started.conditions, "screen": screen, "scale": scale}
        self.header = self.header.model_copy(update=changes)

    def _take_amended_id(self) -> None:
        amended = self._amended()
        if "participant" in amended:
            self.header = self.header.model_copy(update={"participant": amended["participant"]})

    def _amended(self) -> dict[str, Value]:
        return {c.question: c.answer for c in self.corrections if c.question and not c.visits}

    def _amend(self, screen: Screen, visit: int) -> Screen:
        measures = {str(c.question): c.answer for c in self.corrections if visit in c.visits}
        return Screen.model_validate(screen.model_dump() | measures) if measures else screen

    def _exclusions(self) -> dict[tuple[str, int] | None, str]:
        last = {c.trial: c for c in self.corrections if c.action in ("exclude", "include")}
        return {trial: c.text for trial, c in last.items() if c.action == "exclude"}


def _screen_and_scale(conditions: Conditions) -> tuple[Screen, Scale]:
    screen, scale = conditions["rig.toml"]["screen"], conditions["study.toml"]["scale"]
    return Screen.model_validate(screen), Scale.model_validate(scale)


def is_vacant(folder: Path) -> bool:
    """Whether nothing lies there but what a kill may leave before the header is written."""
    return not folder.is_file() and all(p.name.startswith(UNFINISHED) for p in folder.glob("*"))


def run_number(path: Path) -> int:
    return int(path.stem.removeprefix("run-"))


def _now() -> str:
    return datetime.now(UTC).isoformat(timespec="seconds")


def _line(record: Record) -> str:
    return f'{record.model_dump_json()[:-1]},"at":"{_now()}"}}'


def _excludes(record: BaseModel) -> bool:
    """A refusal of consent goes with its exclusion, so that the participant is asked again."""
    if isinstance(record, Answered):
        return record.question == "consent" and not record.answer
    return isinstance(record, Ended) and record.exclusion_reason is not None


def _read_run(path: Path) -> RunFile:
    records, times = [], []
    lines = path.read_bytes().split(b"\n")
    for number, line in enumerate(lines, start=1):
        try:
            if line.strip():
                record, time = _RECORD.validate_json(line), from_json(line).get("at")
                times += [datetime.fromisoformat(time)] if time else []
                records.append(record)
        except (ValueError, TypeError):
            if number < len(lines):  # Only a line without its end can be torn.
                raise InputError(
                    f"{path}, line {number}: the record is damaged. Restore the file from a backup."
                ) from None
    return RunFile(path, records, (times[-1] - times[0]).total_seconds() if times else None)
