"""Which sessions make up the dataset."""

import warnings
from typing import NamedTuple

from analysis.dataset.package import load_package
from protocols.storage.records import Started
from stimuli_tools.common.errors import GazelabWarning, InputError
from stimuli_tools.common.notes import warn
from study.folder import Study
from study.locks import is_running
from study.sessions.inventory import SessionJournal, take_inventory
from study.sessions.lookup import is_real
from study.sessions.pending import correction_notes
from study.sessions.tables import stimuli_shown


class Cohort(NamedTuple):
    """The chosen sessions, and what is to be said of the others."""

    sessions: list[SessionJournal]
    newest: SessionJournal
    notes: list[str]
    problems: list[str]


def choose_cohort(study: Study) -> Cohort:
    """Take the real sessions or, while there are none, the pilots that fit the newest one."""
    inventory = take_inventory(study)
    sessions, notes, problems = inventory.sessions, [], inventory.problems
    for remark in inventory.remarks:
        warn(remark)
    if not sessions:
        remedy = "Record one with `gazelab run`, or use `gazelab simulate`."
        raise InputError("\n".join(problems) or f"{study.root} has no sessions yet. {remedy}")
    real = [session for session in sessions if is_real(session)]
    if 0 < len(real) < len(sessions):
        notes.append(
            f"{len(sessions) - len(real)} pilot session(s) are left out, as there are real ones."
        )
    sessions = real or sessions
    newest = max(sessions, key=lambda session: [run.time for run in session.all(Started)[:1]])
    chosen, seen = [], _what_was_shown(newest)
    for session in sessions:
        shown = _what_was_shown(session)
        if all(seen.get(name, value) == value for name, value in shown.items()):
            chosen.append(session)
            seen |= shown
        else:
            (problems if real else notes).append(
                f"Participant {session.header.participant} is left out: the scale, the resolution, "
                "the calibrated area or the stimuli differ from those of later sessions."
            )
    notes += [
        f"Participant {session.header.participant} was still in their session during the export."
        for session in chosen
        if is_running(study, session.header.participant)
    ]
    if len({session.header.screen for session in chosen}) > 1:
        notes.append(
            "The screen's size or distance differs between sessions. Saccades use each session's "
            "own; other measures in degrees use the newest session's."
        )
    return Cohort(chosen, newest, notes, problems)


def _what_was_shown(session: SessionJournal) -> dict[object, object]:
    """Things of which a dataset can hold only one version."""
    header = session.header
    return {
        "scale": header.scale,
        "resolution": (header.screen.width_px, header.screen.height_px),
        **{("image", name): picture.sha256 for name, picture in header.plan.pictures.items()},
        **{("stimulus", name): stimulus for name, stimulus in stimuli_shown(session).items()},
    }


def warn_if_behind(study: Study, *applied: str) -> None:
    """Warn if an export would give other data, but for the corrections that are `applied`."""
    try:
        with warnings.catch_warnings(action="ignore", category=GazelabWarning):
            package, sessions = load_package(study.data), choose_cohort(study).sessions
    except InputError:
        return  # A study may be passed on without its sessions.
    listed, actions = set(package.gazelab.notes), {"exclude", "include", "amend"} - {*applied}
    written = next((table.rows for table in package.tables if table.name == "trials"), None)
    is_corrected = any({*correction_notes(session, *actions)} - listed for session in sessions)
    if is_corrected or written not in (None, sum(len(session.finished) for session in sessions)):
        warn(
            f"{study.data} is out of date: sessions have come, gone or been corrected since. "
            "Run `gazelab export` first."
        )
