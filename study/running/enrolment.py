"""Who takes part: IDs, and places in the blocks."""

import unicodedata
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from protocols.planning.lists import list_names
from protocols.planning.planned import SessionPlan
from protocols.settings import ProtocolSettings
from protocols.storage.journal import Journal
from protocols.storage.records import SessionHeader, Source
from protocols.tracker.kinds import tracker_kind
from stimuli_tools.catalogue import Catalogue, Picture
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import file_sha256, safe_name
from stimuli_tools.common.settings import suggest
from study.extensions import copy_extensions
from study.folder import Study
from study.sessions.inventory import SessionJournal as SessionJournal
from study.sessions.inventory import take_inventory
from study.setup.planning import load_planner, next_place, place_of

MAX_ID_CHARS = 60


def clean_id(typed: str) -> str:
    """An ID is text: 007 is not 7. Only blanks around it are dropped."""
    participant = unicodedata.normalize("NFC", typed).strip()
    if not 0 < len(participant) <= MAX_ID_CHARS:
        raise InputError(f"A participant ID needs 1 to {MAX_ID_CHARS} characters, such as P01.")
    return participant


def read_sessions(study: Study) -> list[SessionJournal]:
    """Every session that can be used. Whatever else there is gets a warning, and stops nothing."""
    inventory = take_inventory(study)
    inventory.warn()
    return inventory.sessions


def find_session(study: Study, participant: str) -> SessionJournal | None:
    return take_inventory(study).find(participant)


def session_of(study: Study, typed: str) -> SessionJournal:
    """The session with exactly this ID, which must exist."""
    participant, inventory = clean_id(typed), take_inventory(study)
    session = inventory.find(participant)
    if session is None or session.header.participant != participant:
        known = [session.header.participant for session in inventory.sessions]
        hint = suggest(participant, known) if known else ""
        raise InputError(f"{study.sessions}: there is no session of '{participant}'. {hint}")
    return session


def is_real(session: SessionJournal) -> bool:
    return not session.header.simulated


def is_complete(session: SessionJournal) -> bool:
    """Whether every visit that the study names has run to its end."""
    ended = session.ended
    return bool(ended and not ended.exclusion_reason and not session.header.plan.has_later_visit)


def has_real_sessions(study: Study) -> bool:
    """Whatever cannot be placed counts as real, to be safe, and is named in a warning."""
    inventory = take_inventory(study)
    inventory.warn()
    return any(map(is_real, inventory.sessions)) or bool(inventory.problems)


def enrol(
    study: Study,
    catalogue: Catalogue,
    tokens: Mapping[str, str],
    source: Source,
    observer: Mapping[str, float] | None = None,
    *,
    list_name: str | None = None,
    group: str | None = None,
) -> list[SessionJournal]:
    """Give each new participant the emptiest block and list, a plan and a session folder.

    `tokens` maps each ID to its `SessionHeader.token`. Pilots fill blocks of their own, and an
    excluded or withdrawn participant's place is free again.
    """
    _ = study.identity  # Made now, so that every copy of a study with sessions shares it.
    planner = load_planner(study, catalogue)
    with study.lock("enrolment"):
        real = tracker_kind(source).is_real
        peers = [s for s in read_sessions(study) if is_real(s) == real]
        if real:
            refuse_incomparable(study, peers)
        taken = [place_of(s.header) for s in peers if not s.exclusion_reason]
        groups, enrolled = study.settings.session.groups, []
        for participant, token in tokens.items():
            if observer and groups:
                group = min(groups, key=[place.group for place in taken].count)
            taken.append(place := next_place(planner, taken, list_name, group))
            plan = planner.plan(participant, place)
            check_images(study, plan.pictures.values())
            header = SessionHeader(
                participant=participant,
                simulated=not real,
                conditions=conditions(study, plan),
                source=source,
                token=token,
                block=place.block,
                seat=place.seat,
                screen=study.rig.screen,
                scale=study.settings.scale,
                synthetic_stimuli=catalogue.synthetic,
                observer=dict(observer or {}),
                plan=plan,
            )
            study.tombstone(token).unlink(missing_ok=True)  # Simulated tokens come again.
            enrolled.append(Journal.create(study.sessions / safe_name(participant), header))
            copy_extensions(enrolled[-1].folder)
        return enrolled


def begin_visit(study: Study, session: SessionJournal) -> None:
    """Plan the next visit of someone whose last one has ended, in the same block and list."""
    header, planner = session.header, load_planner(study)
    if header.plan.list_name not in (None, *list_names(planner.lists)):
        raise InputError(
            f"'{header.participant}' had the list '{header.plan.list_name}', and the lists have "
            "changed since. Undo that."
        )
    visit = header.plan.visit + 1
    plan = planner.plan(header.participant, place_of(header), visit, header.plan.trials)
    check_images(study, plan.pictures.values())
    session.begin_visit(plan)


def conditions(study: Study, plan: SessionPlan) -> dict[str, Any]:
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
    if bad := [p.file for p in pictures if not _is_whole(study.stimuli / p.file, p.sha256)]:
        raise InputError(
            f"{study.stimuli}: {len(bad)} image(s) are missing, cut off or changed, the first "
            f"being {bad[0]}. Restore them from your backup, or run `gazelab stimuli` again."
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


def _is_whole(image: Path, sha256: str) -> bool:
    """Release 0.1.0 took the hash of a JPEG that a full disk had cut off before its end mark."""
    if _hash_or_none(image) != sha256:
        return False
    return image.suffix != ".jpg" or image.read_bytes().endswith(b"\xff\xd9")


def _hash_or_none(path: Path) -> str | None:
    return file_sha256(path) if path.is_file() else None
