"""What `status` needs of a session, which the cache keeps for the large ones.

A session of 2,000 sentences takes a third of a second to read whole, nearly all for its plan.
"""

import hashlib
import json
import shutil
from collections.abc import Callable
from contextlib import suppress
from functools import lru_cache
from pathlib import Path
from typing import Generic, TypeVar

from pydantic import BaseModel

from protocols.planning.planned import SessionPlan
from protocols.storage.journal import Journal, RunFile, Visit
from protocols.storage.records import SessionHeader, Started
from stimuli_tools.common.cache import cached_text
from stimuli_tools.common.corrections import read_corrections
from stimuli_tools.common.files import file_sha256, files_in
from study.design.conditions import conditions_of
from study.folder import Study
from study.sessions.files import is_session_file, recording_of
from study.sessions.inventory import SessionJournal, is_large, skim_session
from study.sessions.recovery import unconfirmed_recordings

S = TypeVar("S", bound=BaseModel)
_parse_conditions = lru_cache(maxsize=4)(json.loads)
"""Most sessions have the same conditions, and so share one copy."""


class _Stored(BaseModel, Generic[S]):
    header: SessionHeader
    runs: list[RunFile]
    visits: list[tuple[Visit, str]]
    """Each with its conditions as JSON."""
    summary: S


class Outline(Journal[SessionHeader], Generic[S]):
    """A session with only the last trial of each plan, and only the first record of each run.

    It serves the inventory and the design versions. All else must come from its `summary`.
    """

    def __init__(self, folder: Path, stored: _Stored[S]) -> None:
        self.folder, self.header, self.summary = folder, stored.header, stored.summary
        self.runs = [run._replace(path=folder / run.path.name) for run in stored.runs]
        self.records = [record for run in self.runs for record in run.records]
        self.corrections = read_corrections(folder)
        self._visits = [v._replace(conditions=_parse_conditions(text)) for v, text in stored.visits]

    @property
    def visits(self) -> list[Visit]:
        return self._visits


def read_outline(
    study: Study,
    folder: Path,
    kind: type[S],
    summarise: Callable[[SessionJournal], S],
    *,
    anew: bool = False,
) -> Outline[S]:
    """`summarise` is called again only if a file of the session has changed, or `anew`."""
    stored = _Stored[kind]  # type: ignore[valid-type]

    def make() -> _Stored[S]:
        session = skim_session(folder)
        if unconfirmed_recordings(session):  # Restoring trials needs their steps.
            session = Journal(folder, SessionHeader)
        short = {"plan": _shortened(session.header.plan), "conditions": {}}
        return stored(
            header=session.header.model_copy(update=short),
            runs=list(map(_first_record, session.runs)),
            visits=[
                (
                    visit._replace(plan=_shortened(visit.plan), conditions={}),
                    json.dumps(conditions_of(visit, folder)),
                )
                for visit in session.visits
            ],
            summary=summarise(session),
        )

    if anew or not is_large(folder):
        return Outline(folder, make())
    text = cached_text(_entry(study, folder), _contents(folder), lambda: make().model_dump_json())
    return Outline(folder, stored.model_validate_json(text))


def forget_others(study: Study, folders: list[Path]) -> None:
    """A session that was moved away or deleted leaves nothing in the cache."""
    kept = {_entry(study, folder) for folder in folders}
    for entry in set(study.cache.pooled("outlines").glob("*")) - kept:
        shutil.rmtree(entry, ignore_errors=True)


def _entry(study: Study, folder: Path) -> Path:
    name = hashlib.sha256(bytes(folder.relative_to(study.sessions))).hexdigest()[:16]
    return study.cache.pooled("outlines") / name


def _contents(folder: Path) -> dict[str, int | str]:
    """What a copy of the study has too, as it would not the files' times."""
    contents: dict[str, int | str] = {}
    for name in files_in(folder):
        with suppress(FileNotFoundError):  # A running session renames its files.
            path = folder / name
            is_read = is_session_file(name) and not recording_of(name)
            contents[name] = file_sha256(path) if is_read else path.stat().st_size
    return contents


def _shortened(plan: SessionPlan) -> SessionPlan:
    return plan.model_copy(update={"trials": plan.trials[-1:], "pictures": {}})


def _first_record(run: RunFile) -> RunFile:
    records = [
        Started(time=record.time, versions={}) if isinstance(record, Started) else record
        for record in run.records[:1]
    ]
    return run._replace(records=records)
