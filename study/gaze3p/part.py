"""The validation study in the upkeep of a study."""

from __future__ import annotations

import re
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from protocols.storage.records import Header
from stimuli_tools.common.drafts import remove_empty
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import delete_file, files_in, safe_name
from stimuli_tools.gaze3p.validation_items import (
    ITEMS_FILE,
    ValidationSet,
    participant_folder,
    validation_in,
)
from study.folder import Study
from study.parts import StudyPart
from study.sessions.inventory import Inventory, take_inventory, take_validation_inventory

if TYPE_CHECKING:
    from analysis.sections.section import Section
    from study.upkeep.copies import Copy
    from study.upkeep.merging import Merge

_PARTICIPANTS_FILE = re.compile(r"trial-.*\.(png|jpg)|similarity\.csv")


class ValidationStudy(StudyPart):
    """Its items lie in ``validation/``, and the answers in ``validation-sessions/``."""

    def follow_ups(self, study: Study) -> dict[str, Inventory[Header]]:
        return {"Validation study": take_validation_inventory(study)}

    def sections(self, study: Study) -> list[Section]:
        from study.gaze3p.validation import validation_sections  # It loads the analysis.

        return validation_sections(study)

    def merge(self, target: Study, source: Study, outcome: Merge) -> dict[Path, list[Copy]]:
        from study.upkeep.copies import listed_files
        from study.upkeep.merging import Merge, plan_sessions

        mine, theirs = take_validation_inventory(target), take_validation_inventory(source)
        headers = [session.header for session in take_inventory(source).sessions]
        gone = {h.participant for h in headers if target.tombstone(h.token).exists()}
        theirs.sessions = [s for s in theirs.sessions if s.header.participant not in gone]
        returns = Merge(notes=outcome.notes, problems=outcome.problems)
        copies = {target.validation_sessions: plan_sessions(target, mine, source, theirs, returns)}
        if brought := returns.added + returns.updated:
            outcome.notes.append(f"Brought the validation sessions of {', '.join(brought)}.")
        # The other folder's items may show someone who has withdrawn here.
        is_safe = set(files_in(target.withdrawn)) <= set(files_in(source.withdrawn))
        if is_safe and not (target.validation / ITEMS_FILE).exists():
            items = listed_files(validation_in(source.validation), target.validation)
            return {target.validation: items} | copies
        return copies

    def counting_by_id(self, study: Study, participant: str) -> dict[Path, str]:
        places = (
            participant_folder(study.validation, participant),
            study.validation_sessions / safe_name(participant),
        )
        return dict.fromkeys(places, "the validation study")

    def knows(self, study: Study, participant: str) -> bool:
        with suppress(InputError):
            return participant in ValidationSet.load(study.validation).items
        return False

    def withdrawal_steps(self, study: Study, participant: str) -> list[Callable[[], None]]:
        return [partial(step, study, participant) for step in (_forget_pictures, _forget_items)]


def _forget_pictures(study: Study, participant: str) -> None:
    folder = participant_folder(study.validation, participant)
    paths = [folder / name for name in files_in(folder) if _PARTICIPANTS_FILE.fullmatch(name)]
    for path in paths:
        delete_file(path)
    remove_empty(study.validation, paths)
    validation_in(study.validation).unlist_missing()


def _forget_items(study: Study, participant: str) -> None:
    if (study.validation / ITEMS_FILE).exists():
        prepared = ValidationSet.load(study.validation)
        if participant in prepared.items:
            items = {name: items for name, items in prepared.items.items() if name != participant}
            prepared.model_copy(update={"items": items}).save(study.validation)


PART = ValidationStudy()
