"""Bringing the sessions of one study folder into another: from a second PC, or into a backup."""

from dataclasses import dataclass, field
from pathlib import Path

from protocols.storage.journal import HEADER_FILE, Journal
from protocols.storage.records import SessionHeader
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import safe_name
from study.folder import Study, StudyLike, is_running, lock_data, open_study
from study.parts import parts
from study.sessions.files import changed_recordings, is_start_of, session_files
from study.sessions.inventory import (
    H,
    Inventory,
    rename_folder_to_id,
    session_fingerprint,
    take_inventory,
)
from study.upkeep.copies import (
    Copy,
    copy_checked,
    follow_setup,
    missing_files,
    open_target,
    pictures_to_copy,
    refuse_other_study,
)


@dataclass
class Merge:
    """What a merge did, by participant."""

    added: list[str] = field(default_factory=list)
    """They were new here."""
    updated: list[str] = field(default_factory=list)
    """They were here, and had gone on or been corrected in the other folder."""
    skipped: list[str] = field(default_factory=list)
    """They were here already."""
    notes: list[str] = field(default_factory=list)
    """What else was brought, and which settings, lists or areas differ."""
    problems: list[str] = field(default_factory=list)
    """What could not be brought, or is damaged."""


def merge(study: StudyLike, other: StudyLike) -> Merge:
    """Copy into `study` the sessions and corrections of `other` that it lacks.

    Every copy is checked against its original. `other` is only read. The two may have had
    different designs: each session keeps its own, and brings the images that it showed. Of two
    corrections of one thing, the newer counts.

    Parameters
    ----------
    study
        The folder that receives them. A new or empty one becomes a backup of `other`.
    other
        A folder of the same study, such as the one on a second PC.

    Returns
    -------
    Merge
        Who was added, brought up to date or skipped, with notes and problems.

    Raises
    ------
    InputError
        If the two are different studies, or one ID stands for two sessions. Nothing is copied.

    Examples
    --------
    >>> import study
    >>> study.merge("backup", "my-study").added
    ['007', 'sim001']
    >>> study.merge("backup", "my-study").added
    []
    """
    root = study.root if isinstance(study, Study) else Path(study)
    source = _source(root, other)
    target = open_target(source, root)
    with lock_data(target), target.lock("enrolment"):
        outcome, mine, theirs = Merge(), take_inventory(target), take_inventory(source)
        refuse_other_study(target, mine.sessions, source, theirs.sessions)
        plans = {target.sessions: plan_sessions(target, mine, source, theirs, outcome)}
        plans[target.withdrawn] = missing_files(source.withdrawn, target.withdrawn)
        for part in parts():
            plans |= part.merge(target, source, outcome)
        # Only now is it certain that nothing clashes. What sessions rest on is copied before them.
        follow_setup(target, source, outcome.notes.append)
        here = outcome.added + outcome.updated + outcome.skipped
        sessions = [session for session in theirs.sessions if session.header.participant in here]
        copy_checked(
            target.stimuli, pictures_to_copy(target, source, sessions, outcome.notes.append)
        )
        for folder, copies in plans.items():
            copy_checked(folder, copies, replace=True)
        for before in mine.sessions if outcome.updated else ():
            now = Journal(before.folder, SessionHeader)
            if now.header.participant != before.header.participant:
                rename_folder_to_id(now)
    for session in mine.sessions:
        if source.tombstone(session.header.token).exists():
            outcome.problems.append(
                f"{session.folder}: this participant has withdrawn in {source.root}. "
                "Run `gazelab withdraw` here too."
            )
    return outcome


def _source(root: Path, other: StudyLike) -> Study:
    try:
        source = open_study(other)
    except InputError:
        raise InputError(
            f"{other} is not a study, so it has no sessions to bring. To make a backup there, "
            "name the backup first, and the study second."
        ) from None
    if root.resolve().is_relative_to(source.root.resolve()):
        raise InputError(f"{root} is {source.root}, or lies in it. Name a folder elsewhere.")
    return source


def plan_sessions(
    target: Study, mine: Inventory[H], source: Study, theirs: Inventory[H], outcome: Merge
) -> list[Copy]:
    """The files of their sessions to copy. Raises if any session clashes with one of mine."""
    outcome.problems += theirs.problems
    outcome.notes += theirs.remarks
    copies, clashes = [], []
    for session in theirs.sessions:
        name, token = session.header.participant, getattr(session.header, "token", "")
        if token and target.tombstone(token).exists():
            outcome.notes.append(f"{session.folder} is left out: this participant has withdrawn.")
        elif is_running(source, name) or is_running(target, name):
            outcome.notes.append(f"{session.folder} is left out while it runs. Merge again later.")
        else:
            try:
                copies += _plan_session(session, mine, outcome)
            except InputError as clash:
                clashes.append(str(clash))
            outcome.problems += changed_recordings(session, or_missing=True)
    if clashes:
        raise InputError("\n".join([*clashes, "No session was copied."]))
    return copies


def _plan_session(session: Journal[H], mine: Inventory[H], outcome: Merge) -> list[Copy]:
    name = session.header.participant
    # Its ID may have been amended on one side only.
    same = (
        here
        for here in mine.sessions
        if here.began == session.began and session_fingerprint(here) == session_fingerprint(session)
    )
    here = mine.find(name) or next(same, None)
    if here is None:
        folder = mine.root / safe_name(name)
        if session_files(folder):
            raise InputError(f"{folder} holds someone else's session. Rename it to their ID.")
        outcome.added.append(name)
        return [(session.folder / file, folder / file) for file in session_files(session.folder)]
    if not is_start_of(session.folder / HEADER_FILE, here.folder / HEADER_FILE):
        raise InputError(
            f"{session.folder} and {here.folder} are two sessions with the ID '{name}'. Give one a "
            "new ID with `gazelab amend STUDY ID participant NEW`."
        )
    files = ((session.folder / file, here.folder / file) for file in session_files(session.folder))
    copies = [(theirs, ours) for theirs, ours in files if not is_start_of(theirs, ours)]
    differing = [(a, b) for a, b in copies if b.exists() and not is_start_of(b, a)]
    for theirs, ours in [*differing, *_forks(session, here), *_forks(here, session)]:
        raise InputError(
            f"{theirs} differs from {ours}: one is damaged, or the session of '{name}' went on in "
            "both places. Move the damaged file, or the folder that should not count, elsewhere."
        )
    (outcome.updated if copies else outcome.skipped).append(name)
    return copies


def _forks(resumed: Journal[H], other: Journal[H]) -> list[Copy]:
    """The run that `resumed` took up where it stopped, though it went on in `other`."""
    if not other.runs or len(resumed.runs) <= len(other.runs):
        return []
    last = other.runs[-1]
    stopped = (run for run in resumed.runs[:-1] if run.path.name == last.path.name)
    return [(run.path, last.path) for run in stopped if 0 < len(run.records) < len(last.records)]
