"""One account of everything under ``sessions/``, and finding a session in it by its ID."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Generic, NamedTuple, TypeVar

from pydantic_core import from_json

from protocols.storage.journal import HEADER_FILE, Journal
from protocols.storage.records import FORMAT_VERSION, Header, SessionHeader
from stimuli_tools.common.corrections import CORRECTIONS_FOLDER, Correction, read_corrections
from stimuli_tools.common.drafts import await_whole_folder
from stimuli_tools.common.errors import InputError, warn
from stimuli_tools.common.files import file_sha256, retry_if_locked, safe_name
from stimuli_tools.common.settings import suggest
from stimuli_tools.common.stored import read_json
from study.folder import Study
from study.sessions.files import (
    RESTORE,
    Irregularity,
    check_session_files,
    is_copy_of,
    is_junk_file,
    is_session_file,
    is_session_folder,
    original_of,
)

H = TypeVar("H", bound=Header)
SessionJournal = Journal[SessionHeader]
LARGE_BYTES = 200_000
"""From this size on, a header is worth skimming."""
_OF_TRIAL = ("task", "trial", "kind", "visit")
_ID_WITHIN_BYTES = 1000
"""A header names its participant near its beginning."""
_COPY_SUFFIX = re.compile(" .*")
"""Our folders' names have no blank, and those of copies do: P1 - Copy, P1 (2), P1 copy."""
MAX_ID_CHARS = 60


class SessionFolder(NamedTuple):
    """A folder that holds a session or its remains, with what can still be told of it."""

    folder: Path
    participant: str | None
    token: str | None
    source: str | None
    former_ids: tuple[str, ...] = ()
    """Those that it had before they were amended."""

    def is_of(self, participant: str) -> bool:
        if self.participant is None:
            name = _COPY_SUFFIX.sub("", self.folder.name)
            return name.casefold() == safe_name(participant).casefold()
        return self.participant.casefold() == participant.casefold()


@dataclass
class Inventory(Generic[H]):
    """Each participant's one session, and a finding for everything else."""

    root: Path
    sessions: list[Journal[H]] = field(default_factory=list)
    findings: list[Irregularity] = field(default_factory=list)
    places: list[SessionFolder] = field(default_factory=list)
    """Every folder with session files: those of `sessions`, copies, and damaged ones."""

    @property
    def problems(self) -> list[str]:
        return [finding.message for finding in self.findings if finding.is_problem]

    @property
    def remarks(self) -> list[str]:
        return [finding.message for finding in self.findings if not finding.is_problem]

    def find(self, participant: str) -> Journal[H] | None:
        """IDs that differ only in letter case are one ID, as file names are on Windows.

        Raises if the ID belongs to a session that cannot be used.
        """
        for session in self.sessions:
            if session.header.participant.casefold() == participant.casefold():
                return session
        for place in (place for place in self.places if place.is_of(participant)):
            raise InputError("\n".join(self.problems_in(place.folder)))
        return None

    def problems_in(self, folder: Path) -> list[str]:
        return [f.message for f in self.findings if f.is_problem and f.path.is_relative_to(folder)]

    def warn(self) -> None:
        for finding in self.findings:
            warn(finding.message)

    def note(self, path: Path, text: str, *, is_problem: bool) -> None:
        self.findings.append(Irregularity.at(path, text, is_problem=is_problem))


def take_inventory(
    study: Study, read: Callable[[Path], SessionJournal] | None = None, about: str | None = None
) -> Inventory[SessionHeader]:
    """Account for everything under ``sessions/``. `take_inventory_of` explains the options."""
    inventory = take_inventory_of(study.sessions, SessionHeader, read, about)
    for session in [s for s in inventory.sessions if study.tombstone(s.header.token).exists()]:
        inventory.sessions.remove(session)
        text = "this participant has withdrawn, and is left out. Run `gazelab withdraw` again."
        inventory.note(session.folder, text, is_problem=True)
    return inventory


def is_large(folder: Path) -> bool:
    return (folder / HEADER_FILE).stat().st_size >= LARGE_BYTES


def skim_session(folder: Path) -> SessionJournal:
    """Open a session; a large one without its trials' rows and screens, which take long to read.

    It is read whole to migrate it, or to say what is damaged.
    """
    with suppress(ValueError, KeyError, TypeError, AttributeError):
        stored = from_json((folder / HEADER_FILE).read_bytes()) if is_large(folder) else {}
        if stored.get("format_version") == FORMAT_VERSION and "lists" in stored["conditions"]:
            plan = stored["plan"]
            trials = [{k: each[k] for k in _OF_TRIAL if k in each} for each in plan["trials"]]
            header = SessionHeader(**stored | {"plan": plan | {"trials": trials, "pictures": {}}})
            return Journal(folder, SessionHeader, header)
    return Journal(folder, SessionHeader)


def take_validation_inventory(study: Study) -> Inventory[Header]:
    """Account for everything under ``validation-sessions/``."""
    return take_inventory_of(study.validation_sessions, Header)


def check_sessions(study: Study) -> str:
    """Say how many sessions there are, or raise if data may be missing."""
    inventory = take_inventory(study)
    if inventory.problems:
        raise InputError("\n".join(inventory.problems + inventory.remarks))
    return "\n".join([f"{len(inventory.sessions)} so far", *inventory.remarks])


def session_fingerprint(session: Journal[H]) -> object:
    """The header's hash and the starting time. They are the same only in copies of one session."""
    return file_sha256(session.folder / HEADER_FILE), session.began


def rename_folder_to_id(session: Journal[H]) -> None:
    """Give a session's folder its amended ID, so that the former one is free for someone else."""
    folder = session.folder
    home = folder.with_name(safe_name(session.header.participant))
    # Where letter case does not count, the new name may be taken by the folder itself.
    if not home.exists() or home.samefile(folder):
        with suppress(InputError):  # It is used under its ID anyway, with a warning.
            session.folder = retry_if_locked(lambda: folder.rename(home), folder)


def take_inventory_of(
    root: Path,
    header_type: type[H],
    read: Callable[[Path], Journal[H]] | None = None,
    about: str | None = None,
) -> Inventory[H]:
    """Account for everything in a folder of sessions of any kind.

    `read` opens a session in place of `Journal`. With `about`, only the sessions that may have that
    ID are opened, which is enough for `Inventory.find`.
    """
    await_whole_folder(root)
    inventory: Inventory[H] = Inventory(root)
    copies: dict[object, list[Journal[H]]] = {}
    folders = _walk(root, inventory, seen={root.resolve()})
    for folder in folders if about is None else _folders_with_id(about, folders):
        try:
            if not (folder / HEADER_FILE).is_file():
                raise InputError(f"{folder / HEADER_FILE}: it is missing. {RESTORE}")
            session = read(folder) if read else Journal(folder, header_type)
        except (InputError, OSError) as error:
            inventory.places.append(_unreadable_session(folder))
            inventory.findings.append(
                Irregularity(folder, f"{error} The session is left out.", True)
            )
        else:
            copies.setdefault(session_fingerprint(session), []).append(session)
    by_id: dict[str, list[Journal[H]]] = {}
    for same in copies.values():
        # A copy may have been made before the ID was amended.
        latest = max(same, key=lambda session: len(_former_ids(session.corrections)))
        for session in same:
            inventory.places.append(_place_of(latest)._replace(folder=session.folder))
        by_id.setdefault(latest.header.participant.casefold(), []).append(latest)
        by_id[latest.header.participant.casefold()] += [s for s in same if s is not latest]
    for same_id in by_id.values():
        _choose_among_copies(same_id, inventory)
    return inventory


def _walk(folder: Path, inventory: Inventory[H], seen: set[Path]) -> Iterator[Path]:
    """Yield the folders with session files, at any depth, and note the files outside them."""
    is_session = len(seen) > 1 and is_session_folder(folder)
    if is_session:
        yield folder
    for path in sorted(folder.iterdir()) if folder.is_dir() else ():
        if is_junk_file(path.name) or path.resolve() in seen:
            continue
        if path.is_dir():
            if not (is_session and path.name in (CORRECTIONS_FOLDER, "extensions")):
                yield from _walk(path, inventory, seen | {path.resolve()})
        elif not path.exists():
            text = "it is a link that leads nowhere. Connect its disk, or delete the link."
            inventory.note(path, text, is_problem=True)
        elif not is_session:
            is_raw = is_session_file(path.name) or original_of(path.name) is not None
            remedy = "Move it into its session's folder." if is_raw else "Keep it elsewhere."
            inventory.note(path, f"it belongs to no session. {remedy}", is_problem=is_raw)


def _folders_with_id(participant: str, folders: Iterable[Path]) -> list[Path]:
    """The sessions that have or had this ID, their copies, and those whose ID is not plain."""
    first_ids: dict[Path, str | None] = {}
    wanted = {None, participant.casefold()}
    for folder in folders:
        try:
            with (folder / HEADER_FILE).open("rb") as file:
                start = from_json(file.read(_ID_WITHIN_BYTES), allow_partial=True)
            first_ids[folder] = str(start["participant"]).casefold()
            amended = (c.answer for c in read_corrections(folder) if c.question == "participant")
            if participant.casefold() in (str(each).casefold() for each in amended):
                wanted.add(first_ids[folder])
        except (InputError, OSError, ValueError, TypeError, KeyError):
            first_ids[folder] = None
    return [folder for folder, first_id in first_ids.items() if first_id in wanted]


def _former_ids(corrections: Sequence[Correction]) -> tuple[str, ...]:
    return tuple(str(c.was) for c in corrections if c.question == "participant")


def _place_of(session: Journal[H]) -> SessionFolder:
    header = session.header
    token, source = (getattr(header, name, None) for name in ("token", "source"))
    return SessionFolder(
        session.folder, header.participant, token, source, _former_ids(session.corrections)
    )


def _unreadable_session(folder: Path) -> SessionFolder:
    """What can still be told of a session that cannot be read: its ID, token and tracker."""
    with suppress(InputError, OSError, TypeError, KeyError):
        header = read_json(folder / HEADER_FILE)
        ids = [str(header["participant"])]
        with suppress(InputError):
            ids += [str(c.answer) for c in read_corrections(folder) if c.question == "participant"]
        return SessionFolder(
            folder, ids[-1], header.get("token"), header.get("source"), (*ids[:-1],)
        )
    return SessionFolder(folder, None, None, None)


def _choose_among_copies(same_id: list[Journal[H]], inventory: Inventory[H]) -> None:
    """Of the sessions with one ID, take the one in its own folder, and account for the rest."""
    participant, root = same_id[0].header.participant, inventory.root
    home = root / safe_name(participant)
    first, *others = sorted(
        same_id,
        key=lambda s: (
            s.header.participant.casefold() != participant.casefold(),
            s.folder != home,
            len(s.folder.parts),
            -sum(run.path.stat().st_size for run in s.runs),
            s.folder,
        ),
    )
    if first.folder.parent != root:
        text = f"the session of '{participant}' lies too deep, and is left out. Move it to {home}."
        inventory.note(first.folder, text, is_problem=True)
    else:
        inventory.sessions.append(first)
        if first.folder != home:
            text = f"it holds the session of '{participant}', and is used under that ID."
            inventory.note(first.folder, text, is_problem=False)
        inventory.findings += check_session_files(first)
    for other in others:
        if is_copy_of(other.folder, first.folder):
            text = f"it is a copy of {first.folder}, and is left out. Keep copies elsewhere."
            inventory.note(other.folder, text, is_problem=False)
        else:
            text = (
                f"it has the ID '{participant}', like {first.folder}, but other data, and is left "
                "out. If it is the same person, keep only the fuller of the two here. If not, move "
                "it into a copy of the study, give it a new ID there with `gazelab amend STUDY ID "
                "participant NEW`, and bring it back with `gazelab merge`."
            )
            inventory.note(other.folder, text, is_problem=True)


def clean_id(typed: str) -> str:
    """An ID is text: 007 is not 7. Only blanks around it are dropped."""
    participant = unicodedata.normalize("NFC", typed).strip()
    if not 0 < len(participant) <= MAX_ID_CHARS:
        raise InputError(f"A participant ID needs 1 to {MAX_ID_CHARS} characters, such as P01.")
    return participant


def read_sessions(
    study: Study, read: Callable[[Path], SessionJournal] | None = None
) -> list[SessionJournal]:
    """Every session that can be used. Whatever else there is gets a warning, and stops nothing."""
    inventory = take_inventory(study, read)
    inventory.warn()
    return inventory.sessions


def find_session(study: Study, participant: str) -> SessionJournal | None:
    return take_inventory(study, about=participant).find(participant)


def session_of(study: Study, typed: str) -> SessionJournal:
    """The session with exactly this ID, which must exist."""
    participant = clean_id(typed)
    session = find_session(study, participant)
    if session is None or session.header.participant != participant:
        known = [each.header.participant for each in take_inventory(study, skim_session).sessions]
        hint = suggest(participant, known) if known else ""
        raise InputError(f"{study.sessions}: there is no session of '{participant}'. {hint}")
    return session


def is_real(session: SessionJournal) -> bool:
    return not session.header.simulated


def real_or_pilots(sessions: Sequence[SessionJournal]) -> list[SessionJournal]:
    """The sessions that count: the real ones or, while there are none, the pilots."""
    return list(filter(is_real, sessions)) or list(sessions)


def is_complete(session: SessionJournal) -> bool:
    """Whether every visit that the study names has run to its end."""
    ended = session.ended
    return bool(ended and not ended.exclusion_reason and not session.header.plan.has_later_visit)


def has_real_sessions(study: Study) -> bool:
    """Whatever cannot be placed counts as real, to be safe, and is named in a warning."""
    inventory = take_inventory(study, skim_session)
    inventory.warn()
    return any(map(is_real, inventory.sessions)) or bool(inventory.problems)
