"""Beginning a session or a visit with a place, a plan and a folder, or going on with one."""

from collections.abc import Mapping

from protocols.planning.lists import list_names
from protocols.storage.journal import Journal
from protocols.storage.records import SessionHeader, Source
from protocols.tracker.kinds import tracker_kind
from stimuli_tools.catalogue import Catalogue
from stimuli_tools.common.errors import InputError, warn
from stimuli_tools.common.files import safe_name
from study.design.conditions import check_images, current_conditions
from study.design.versions import design_versions, version_for
from study.extensions import copy_extensions
from study.folder import Study
from study.running.planning import load_planner, next_place, one_of, place_of
from study.sessions.files import check_session_files
from study.sessions.inventory import (
    SessionJournal,
    find_session,
    is_real,
    read_sessions,
    skim_session,
    take_inventory,
)
from study.sessions.recovery import recover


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
        peers = [s for s in read_sessions(study, skim_session) if is_real(s) == real]
        conditions = current_conditions(study, planner)
        version = version_for(conditions, design_versions(peers))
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
                conditions=conditions,
                source=source,
                token=token,
                block=place.block,
                seat=place.seat,
                screen=study.rig.screen,
                scale=study.settings.scale,
                synthetic_stimuli=catalogue.synthetic,
                observer=dict(observer or {}),
                plan=plan,
                design_version=version.number,
            )
            study.tombstone(token).unlink(missing_ok=True)  # Simulated tokens come again.
            enrolled.append(Journal.create(study.sessions / safe_name(participant), header))
            copy_extensions(enrolled[-1].folder)
        return enrolled


def begin_visit(study: Study, session: SessionJournal, list_name: str | None = None) -> None:
    """Plan the next visit of someone whose last one has ended, with today's design.

    They keep their block and list. `list_name` is for someone whose list is gone.
    """
    header, planner = session.header, load_planner(study)
    place, names = place_of(header), list_names(planner.lists)
    if names and place.list_name not in names:
        if list_name is None:
            raise InputError(
                f"'{header.participant}' has none of today's lists. Add --list with one of: "
                f"{', '.join(names)}."
            )
        place = place._replace(list_name=one_of(list_name, names, "list", "a column 'list'"))
    plan = planner.plan(header.participant, place, header.plan.visit + 1, header.plan.trials)
    check_images(study, plan.pictures.values())
    conditions = current_conditions(study, planner)
    others = [] if header.observer else take_inventory(study, skim_session).sessions
    peers = [s for s in others if is_real(s) == is_real(session)] or [session]
    session.begin_visit(plan, conditions, version_for(conditions, design_versions(peers)).number)


def session_to_resume(
    study: Study, participant: str, source: Source | None, *, resume: bool, visit: int | None = None
) -> SessionJournal | None:
    """The session that ``--resume`` goes on with, or None for a new participant.

    If `visit` is the next one, it is the session whose last visit has ended.
    """
    session = find_session(study, participant)
    if session is None:
        if (visit or 1) > 1:
            raise InputError(
                f"{study.sessions}: '{participant}' has had no first visit. `gazelab status` "
                "lists the IDs; leave out --visit for someone new."
            )
        if resume:
            raise InputError(
                f"{study.sessions}: there is no session of '{participant}' to resume. "
                "`gazelab status` lists the IDs; leave out --resume to begin one."
            )
        return None
    known = f"'{session.header.participant}'"
    if session.header.participant != participant:
        raise InputError(
            f"'{participant}' differs from the existing ID {known} only in letter case. "
            f"Type {known} if it is the same person, and choose another ID if not."
        )
    only_fetches = session.ended and resume and session.unsaved_recordings
    if session.exclusion_reason and not only_fetches:
        raise InputError(
            f"{known} is excluded ({session.exclusion_reason}), and the session is never "
            "overwritten. If that was a mistake, take it back with `gazelab exclude --undo`, and "
            "resume. Otherwise choose another ID."
        )
    latest = session.header.plan.visit
    returns = visit == latest + 1 and session.ended is not None and not session.exclusion_reason
    if visit not in (None, latest) and not returns:
        remedy = (
            f"The next is --visit {latest + 1}." if session.ended else "Finish it with --resume."
        )
        raise InputError(f"{known} is at visit {latest}, and cannot do visit {visit}. {remedy}")
    if session.ended and not (only_fetches or returns):
        raise InputError(
            f"The session of {known} has ended, and is never overwritten. Choose another ID, or "
            f"add --visit {latest + 1} if the same person has returned."
        )
    if not (resume or returns):
        raise InputError(
            f"{known} has an unfinished session, which is never overwritten. "
            "Add --resume to go on with it, or choose another ID."
        )
    if source not in (None, session.header.source):
        raise InputError(
            f"{known} began with --tracker {session.header.source}. Resume with the same."
        )
    if returns or not session.ended:
        check_resumption(study, session)
    return session


def check_resumption(study: Study, session: SessionJournal) -> None:
    """Restore what the journal has lost, and refuse if the session's own images are gone."""
    recovery = recover(session)
    problems = recovery.problems
    if recovery.notes:  # A backup would bring back more than the recordings can.
        problems += [
            finding.message for finding in check_session_files(session) if finding.is_problem
        ]
    if problems:
        raise InputError("\n".join(problems))
    for note in recovery.notes:
        warn(f"Participant {session.header.participant}: {note}")
    if not session.ended:
        check_images(study, session.visits[-1].plan.pictures.values())
