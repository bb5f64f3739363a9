"""Removing every trace of a participant, apart from the privacy budget that they spent."""

import shutil

from analysis.dataset.store import dataset_in
from analysis.report.results import results_in
from protocols.journal import HEADER_FILE
from protocols.records import RecordingOpened
from stimuli_tools.common.files import safe_name
from stimuli_tools.validation_items import ITEMS_FILE, ValidationSet, participant_folder
from study.enrolment import SessionJournal, holding, is_real
from study.folder import PREDICTIONS_FILE, Study


def withdraw(study: Study, session: SessionJournal) -> None:
    """Remove the session and all that was made from it, which includes the whole dataset."""
    participant = session.header.participant
    with holding(study, participant):
        (study.results / PREDICTIONS_FILE).unlink(missing_ok=True)
        results_in(study.results).remove()
        dataset_in(study.data).remove()
        study.cache.forget(participant)
        _forget_validation(study, participant)
        # The header goes last, so that an interrupted withdrawal can be run again.
        for path in sorted(session.folder.iterdir(), key=lambda path: path.name == HEADER_FILE):
            shutil.rmtree(path) if path.is_dir() else path.unlink()
        session.folder.rmdir()


def files_on_host(session: SessionJournal) -> list[str]:
    return [f"{opened.name}.EDF" for opened in session.all(RecordingOpened) if is_real(session)]


def _forget_validation(study: Study, participant: str) -> None:
    answers = study.validation_sessions / safe_name(participant)
    for folder in (answers, participant_folder(study.validation, participant)):
        if folder.exists():
            shutil.rmtree(folder)
    if (study.validation / ITEMS_FILE).exists():
        prepared = ValidationSet.load(study.validation)
        items = {name: items for name, items in prepared.items.items() if name != participant}
        prepared.model_copy(update={"items": items}).save(study.validation)
