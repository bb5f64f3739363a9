"""Where everything lies in a study folder, and the locks that keep its commands apart."""

import hashlib
import os
import uuid
from collections.abc import Iterator
from contextlib import AbstractContextManager, contextmanager, suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from filelock import FileLock, Timeout
from pydantic import BaseModel

from analysis.settings import AnalysisSettings
from protocols.display.pages import Pages
from protocols.storage.migrations import measured_as_begun
from protocols.storage.records import recording_prefix
from stimuli_tools.catalogue import CATALOGUE_FILE, Picture, load_catalogue
from stimuli_tools.common.cache import Cache
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import PACKAGE_FILE, append_line, replacing_file, study_of
from stimuli_tools.common.files import STUDY_FILE as STUDY_FILE
from stimuli_tools.common.settings import load_toml
from stimuli_tools.common.stored import load_json
from study.extensions import load_analysis_settings, load_study_settings, study_settings_for
from study.rig import Rig
from study.settings import StudySettings

RIG_FILE = "rig.toml"
AREAS_FILE = "areas.csv"
IDENTITY_FILE = "identity.json"
PREDICTIONS_FILE = "predicted_levels.csv"
_LOCKS = ".locks"
_LOCK_TIMEOUT_S = 0.5
"""How long to wait for a lock, which `is_running` may have taken for a moment."""


@dataclass(frozen=True)
class Workspace:
    """The places that the commands on a dataset use."""

    data: Path
    results: Path
    cache: Cache
    ledger: Path
    """The record of what was published, which cannot be made again."""
    settings: AnalysisSettings


class _Identity(BaseModel):
    format_version: int = 1
    identity: str


class Study:
    """An existing study folder. Its settings are read when first needed.

    With `outputs`, the stimuli, the sessions and all that follows from them lie in that folder, so
    that a simulation leaves the study as it is.
    """

    def __init__(self, root: Path, outputs: Path | None = None) -> None:
        if not (root / STUDY_FILE).is_file():
            raise InputError(
                f"{root} is not a study: it has no {STUDY_FILE}. Make one with `gazelab init`."
            )
        self.root = root
        self.outputs = outputs = outputs or root
        self.stimuli = outputs / "stimuli"
        self.sessions = outputs / "sessions"
        self.validation = outputs / "validation"
        self.validation_sessions = outputs / "validation-sessions"
        self.data = outputs / "data"
        self.results = outputs / "results"
        self.power = outputs / "power"
        self.ledger = outputs / "ledger"
        self.withdrawn = outputs / "withdrawn"
        self.locks = outputs / _LOCKS
        self.decoding_marker = self.locks / "may-decode"
        self.cache = Cache(outputs / "cache")

    @cached_property
    def settings(self) -> StudySettings:
        settings = load_study_settings(self.root / STUDY_FILE)
        tasks = measured_as_begun(settings.tasks, self.root / self.sessions.name)
        return settings.model_copy(update={"tasks": tasks})

    @cached_property
    def rig(self) -> Rig:
        return load_toml(self.root / RIG_FILE, Rig)

    @property
    def pages(self) -> Pages:
        """Draws pages for this rig's screen, in the study's appearance."""
        return Pages(self.rig.screen, self.settings.appearance)

    @cached_property
    def identity(self) -> str:
        """What the study, its copies and their datasets share. It is made when first needed."""
        if not (self.outputs / IDENTITY_FILE).exists():
            from analysis.dataset.store import dataset_identity

            self.give_identity(dataset_identity(self.data) or uuid.uuid4().hex)
        try:
            return load_json(self.outputs / IDENTITY_FILE, _Identity, newest=1).identity
        except InputError as error:
            raise InputError(f"{error} Or delete it: the dataset has the identity too.") from None

    def areas_table(self) -> Path | None:
        """The user's table of areas of interest, which may be a workbook."""
        tables = self.root / AREAS_FILE, (self.root / AREAS_FILE).with_suffix(".xlsx")
        return next(filter(Path.is_file, tables), None)

    def prepared_pictures(self) -> dict[str, Picture]:
        """Those of the catalogue, by ID. There are none before `gazelab stimuli` has run."""
        is_prepared = (self.stimuli / CATALOGUE_FILE).exists()
        return load_catalogue(self.stimuli).pictures if is_prepared else {}

    def give_identity(self, identity: str) -> None:
        """Store this identity, unless the study has one."""
        with self.lock("identity"):
            path = self.outputs / IDENTITY_FILE
            if not path.exists():
                with replacing_file(path) as draft:
                    append_line(draft, _Identity(identity=identity).model_dump_json())

    def lock(self, name: str) -> FileLock:
        """A lock on some part of the study, which dies with the process."""
        return lock_in(self.outputs, name)

    def tombstone(self, token: str) -> Path:
        """The file that marks a session as withdrawn, by its token, so that no copy returns."""
        return self.withdrawn / recording_prefix(token)


StudyLike = Study | str | os.PathLike[str]


def open_study(study: StudyLike) -> Study:
    return study if isinstance(study, Study) else Study(Path(study))


def lock_in(folder: Path, name: str) -> FileLock:
    """A lock on some part of a study or a dataset."""
    (folder / _LOCKS).mkdir(exist_ok=True)
    return FileLock(folder / _LOCKS / f"{name}.lock")


def find_study(path: Path) -> Study | None:
    """The study that a DATA argument names, by its own folder or by its data folder."""
    root = study_of(path) or path
    return Study(root) if (root / STUDY_FILE).is_file() else None


def imported_dataset(given: StudyLike) -> Path | None:
    """The folder, if it holds a dataset that has no study."""
    if isinstance(given, Study):
        return None
    folder = Path(given)
    return folder if (folder / PACKAGE_FILE).is_file() and not find_study(folder) else None


def find_workspace(path: Path, settings_file: Path | None = None) -> Workspace:
    """Resolve a DATA argument: a study, a study's data folder, or a dataset by itself."""
    chosen = load_analysis_settings(settings_file) if settings_file else None
    if study := find_study(path):
        settings = chosen or study_settings_for(path, study.root / STUDY_FILE)
        return Workspace(study.data, study.results, study.cache, study.ledger, settings)
    ledger = Path(f"{path.resolve()}-ledger")
    cache = Cache(path / "cache")
    return Workspace(path, path / "results", cache, ledger, chosen or AnalysisSettings())


def lock_participant(study: Study, participant: str) -> AbstractContextManager[None]:
    """Keep every other command off this participant."""
    return _lock(study, _name(participant), f"is working on '{participant}'")


@contextmanager
def lock_data(study: Study) -> Iterator[None]:
    """Keep exports, withdrawals and merges apart. Sessions may run meanwhile."""
    with _lock(study, "data", f"is exporting, withdrawing or merging in {study.root}"):
        # The decoder must have stopped, or it could cache a participant who has withdrawn.
        if (study.locks / "decoding.lock").exists():
            with study.lock("decoding"):
                pass
        yield


def is_running(study: Study, participant: str) -> bool:
    """Whether a command, here or in another process, holds `lock_participant`."""
    return _is_held(study, _name(participant))


def is_busy(study: Study) -> bool:
    """Whether a command holds any of the study's locks."""
    return any(_is_held(study, path.stem) for path in study.locks.glob("*.lock"))


def _is_held(study: Study, name: str) -> bool:
    if not (study.locks / f"{name}.lock").exists():
        return False
    try:
        with study.lock(name).acquire(timeout=0):
            return False
    except OSError as error:  # Nothing runs in a study that cannot be written.
        return isinstance(error, Timeout)


@contextmanager
def _lock(study: Study, name: str, doing: str) -> Iterator[None]:
    try:
        lock = study.lock(name).acquire(timeout=_LOCK_TIMEOUT_S)
    except Timeout:
        raise InputError(f"Another gazelab command {doing}. Wait for it, or stop it.") from None
    with lock:
        with suppress(OSError):
            study.decoding_marker.unlink()  # This stops `study.running.decoding`.
        yield


def _name(participant: str) -> str:
    return hashlib.sha256(participant.casefold().encode()).hexdigest()[:16]
