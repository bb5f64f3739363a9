"""Who takes part: IDs, places in the blocks, and the lock that keeps two runs apart."""

import hashlib
import unicodedata
import warnings
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from itertools import count
from pathlib import Path
from typing import Any

from filelock import Timeout

from protocols.journal import HEADER_FILE, Journal
from protocols.plan import make_plan
from protocols.planned import Plan
from protocols.records import SessionHeader, Source
from protocols.settings import ProtocolSettings
from stimuli_tools.catalogue import Catalogue, Picture
from stimuli_tools.common.errors import GazelabWarning, InputError
from stimuli_tools.common.files import file_sha256, safe_name
from study.extensions import copy_extensions
from study.folder import Study

MAX_ID_CHARS = 60

SessionJournal = Journal[SessionHeader]


def clean_id(typed: str) -> str:
    """An ID is text: 007 is not 7. Only blanks around it are dropped."""
    participant = unicodedata.normalize("NFC", typed).strip()
    if not 0 < len(participant) <= MAX_ID_CHARS:
        raise InputError(f"A participant ID needs 1 to {MAX_ID_CHARS} characters, such as P01.")
    return participant


def session_folders(study: Study) -> list[Path]:
    folders = (path.parent for path in study.sessions.glob(f"*/{HEADER_FILE}"))
    return sorted(folder for folder in folders if not folder.name.startswith("."))


def read_sessions(study: Study) -> list[SessionJournal]:
    """Every session that can be read. A damaged one must not hold up the others."""
    sessions = []
    for folder in session_folders(study):
        try:
            sessions.append(Journal(folder, SessionHeader))
        except InputError as error:
            warnings.warn(str(error), GazelabWarning, stacklevel=1)
    return sessions


def find_session(study: Study, participant: str) -> SessionJournal | None:
    """IDs that differ only in letter case are one ID, as file names are on Windows."""
    if (study.sessions / safe_name(participant) / HEADER_FILE).exists():
        return Journal(study.sessions / safe_name(participant), SessionHeader)
    sessions = read_sessions(study)
    return next(
        (s for s in sessions if s.header.participant.casefold() == participant.casefold()), None
    )


def is_real(session: SessionJournal) -> bool:
    return not session.header.simulated


def has_real_sessions(study: Study) -> bool:
    """A session that cannot be read counts as real, to be safe."""
    sessions = read_sessions(study)
    return any(map(is_real, sessions)) or len(sessions) < len(session_folders(study))


@contextmanager
def holding(study: Study, participant: str) -> Iterator[None]:
    """Keep every other command off this participant. The lock dies with the process."""
    lock = study.lock(hashlib.sha256(participant.casefold().encode()).hexdigest()[:16])
    try:
        lock.acquire(timeout=0)
    except Timeout:
        raise InputError(
            f"Another gazelab command is working on '{participant}'. Wait for it, or stop it."
        ) from None
    try:
        yield
    finally:
        lock.release()


def enrol(
    study: Study,
    catalogue: Catalogue,
    tokens: Mapping[str, str],
    source: Source,
    observer: Mapping[str, float] | None = None,
) -> list[SessionJournal]:
    """Give each new participant a place in the emptiest block, a plan and a session folder.

    `tokens` maps each ID to its `SessionHeader.token`. Pilots fill blocks of their own, and an
    excluded or withdrawn participant's place is free again.
    """
    _ = study.identity  # Made now, so that every copy of a study with sessions shares it.
    with study.lock("enrolment"):
        peers = [s for s in read_sessions(study) if is_real(s) == (source == "eyelink")]
        if source == "eyelink":
            refuse_incomparable(study, peers)
        taken = [(s.header.block, s.header.seat) for s in peers if not s.exclusion_reason]
        enrolled = []
        for participant, token in tokens.items():
            block, seat = _free_place(taken, len(study.settings.design.blocks))
            taken.append((block, seat))
            area = study.rig.calibrated_area
            plan = make_plan(
                study.settings, catalogue, area, participant=participant, block=block, seat=seat
            )
            check_images(study, plan.pictures.values())
            header = SessionHeader(
                participant=participant,
                simulated=source != "eyelink",
                conditions=conditions(study, plan),
                source=source,
                token=token,
                block=block,
                seat=seat,
                screen=study.rig.screen,
                scale=study.settings.scale,
                synthetic_stimuli=catalogue.synthetic,
                observer=dict(observer or {}),
                plan=plan,
            )
            enrolled.append(Journal.create(study.sessions / safe_name(participant), header))
            copy_extensions(enrolled[-1].folder)
        return enrolled


def conditions(study: Study, plan: Plan) -> dict[str, Any]:
    """Everything that must stay the same within a session."""
    files = (picture.file for picture in plan.pictures.values())
    return {
        "study.toml": study.settings.model_dump(
            mode="json", include=set(ProtocolSettings.model_fields)
        ),
        "rig.toml": {
            "screen": study.rig.screen.model_dump(mode="json"),
            "tracker": study.rig.tracker.model_dump(mode="json", exclude={"address"}),
        },
        "stimuli": {file: _hash_or_none(study.stimuli / file) for file in files},
    }


def check_images(study: Study, pictures: Iterable[Picture]) -> None:
    """Refuse images that are missing, or no longer as they were prepared."""
    if bad := [p.file for p in pictures if _hash_or_none(study.stimuli / p.file) != p.sha256]:
        raise InputError(
            f"{study.stimuli}: {len(bad)} image(s) are missing or changed, the first being "
            f"{bad[0]}. Restore them from your backup, or run `gazelab stimuli` again."
        )


def refuse_incomparable(study: Study, real_sessions: Sequence[SessionJournal]) -> None:
    """One dataset has one rating scale, and shows each stimulus in one place."""
    for session in real_sessions:
        earlier = session.header.conditions
        fixed = {
            "scale.levels": (session.header.scale.levels, study.settings.scale.levels),
            "screen.width_px": (session.header.screen.width_px, study.rig.screen.width_px),
            "screen.height_px": (session.header.screen.height_px, study.rig.screen.height_px),
            "tracker.calibration_area": (
                tuple(earlier["rig.toml"]["tracker"]["calibration_area"]),
                study.rig.tracker.calibration_area,
            ),
        }
        for name, (then, now) in fixed.items():
            if then != now:
                raise InputError(
                    f"{name} is {now}, but was {then} for '{session.header.participant}', and one "
                    "dataset cannot hold both. Undo the change, or begin a new study."
                )


def _hash_or_none(path: Path) -> str | None:
    return file_sha256(path) if path.is_file() else None


def _free_place(taken: list[tuple[int, int]], n_blocks: int) -> tuple[int, int]:
    sizes = Counter(block for block, _ in taken)
    block = min(range(1, n_blocks + 1), key=lambda block: sizes[block])
    return block, next(seat for seat in count() if (block, seat) not in taken)
