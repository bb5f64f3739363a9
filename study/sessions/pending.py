"""The exclusions and the areas that a study has gained since its last export."""

from collections import Counter
from contextlib import suppress

from analysis.dataset.drawn_areas import with_drawn_areas
from analysis.dataset.exclusions import Subject, with_reasons
from analysis.dataset.tables import Dataset
from protocols.storage.corrections import CORRECTIONS_FOLDER, Correction, read_corrections
from protocols.storage.journal import Journal
from protocols.storage.records import SessionHeader
from stimuli_tools.common.errors import InputError
from study.folder import Study
from study.sessions.inventory import SessionJournal


def correction_notes(session: SessionJournal, *actions: str) -> list[str]:
    """How a dataset lists a session's corrections: all, or those of some kinds."""
    return [
        _note(session.header.participant, correction)
        for correction in session.corrections
        if not actions or correction.action in actions
    ]


def with_pending(dataset: Dataset, study: Study) -> Dataset:
    """The study's dataset with the exclusions and the areas that the next export would give it."""
    reasons: dict[Subject, str | None] = {}
    notes, people = [], set(dataset.participants["participant"])
    for session in _corrected(study, dataset):
        name = session.header.participant
        if name not in people:
            continue
        for each in (c for c in session.corrections if c.action in ("exclude", "include")):
            reasons[name, each.trial] = (
                session.excluded_trials.get(each.trial) if each.trial else session.exclusion_reason
            )
        notes += correction_notes(session, "exclude", "include")
    dataset = with_reasons(dataset, reasons).noting(*notes) if reasons else dataset
    return with_drawn_areas(dataset, study.root)


def _corrected(study: Study, exported: Dataset) -> list[SessionJournal]:
    """The sessions with corrections that the dataset does not list. A copy comes before its own."""
    listed, sessions = Counter(exported.info.notes), []
    for folder in (path.parent for path in study.sessions.glob(f"*/{CORRECTIONS_FOLDER}")):
        with suppress(InputError, OSError):  # The export names a damaged session.
            # Reading a journal is slow, and most folders have the ID as their name.
            said = (_note(folder.name, correction) for correction in read_corrections(folder))
            if Counter(said) - listed:
                sessions.append(Journal(folder, SessionHeader))
    return sorted(sessions, key=lambda session: len(session.corrections))


def _note(participant: str, correction: Correction) -> str:
    return f"Participant {participant}: {correction.describe()}"
