"""The operator's corrections: exclusions, notes and amended answers. Raw files never change."""

import re
from pathlib import Path

from protocols.questionnaire import Question
from protocols.storage.records import Value
from stimuli_tools.common.corrections import Correction
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.settings import suggest, validate
from stimuli_tools.geometry import Screen
from study.design.versions import SCREEN_MEASURES
from study.folder import (
    Study,
    StudyLike,
    imported_dataset,
    lock_data,
    lock_in,
    lock_participant,
    open_study,
)
from study.parts import parts
from study.sessions.inventory import (
    SessionJournal,
    clean_id,
    find_session,
    rename_folder_to_id,
    session_of,
)
from study.sessions.recovery import recover

MAX_TEXT_CHARS = 2000
_YES_NO = {"yes": True, "y": True, "true": True, "no": False, "n": False, "false": False}


def exclude(
    study: StudyLike,
    participant: str,
    reason: str = "",
    *,
    task: str | None = None,
    trial: int | None = None,
    undo: bool = False,
    by: str | None = None,
) -> Correction:
    """Leave a participant, or one of their trials, out of every analysis, or take that back.

    The rows stay in the dataset, marked with the reason. It holds at once, for every reader.

    Parameters
    ----------
    study
        The study's folder. Or an imported dataset's, which keeps the exclusion in excluded.csv.
    participant
        Their ID.
    reason
        Why. It is optional only with `undo`.
    task, trial
        The one trial to exclude, as ``trials.csv`` names it.
    undo
        Include them again, also after an exclusion during the session, which can then be resumed.
    by
        Who decided; by default, the login name.

    Returns
    -------
    Correction
        As it is stored, with its time and who made it.

    Examples
    --------
    >>> import study
    >>> study.exclude("my-study", "sim001", "sneezed", task="search", trial=1).trial
    ('search', 1)
    >>> study.exclude("my-study", "sim001", task="search", trial=1, undo=True).action
    'include'
    """
    if (task is None) != (trial is None):
        raise InputError("One trial is named by its task and its number. Give both.")
    key = None if task is None or trial is None else (task, trial)
    if imported := imported_dataset(study):
        return _exclude_in_dataset(imported, participant, _exclusion(key, reason, undo, by))
    session = session_of(open_study(study), participant)
    if key:
        recover(session)
        check_finished(session, *key)
    earlier = session.excluded_trials.get(key) if key else session.exclusion_reason
    if undo and not earlier:
        named = _named(session.header.participant, key)
        raise InputError(f"{named} is not excluded, so there is nothing to undo.")
    session.correct(_exclusion(key, reason, undo, by))
    return session.corrections[-1]


def note(study: StudyLike, participant: str, text: str, *, by: str | None = None) -> Correction:
    """Add a note to a session, even while it runs. `status` lists it.

    Parameters
    ----------
    study
        The study's folder.
    participant
        Their ID.
    text
        What a reader of the data should know.
    by
        Who wrote it; by default, the login name.

    Returns
    -------
    Correction
        As it is stored, with its time and who made it.

    Examples
    --------
    >>> import study
    >>> study.note("my-study", "sim001", "wore glasses").text
    'wore glasses'
    """
    session = session_of(_with_sessions(study), participant)
    return _store(session, by, action="note", text=_text(text, "A note needs some text."))


def amend(
    study: StudyLike,
    participant: str,
    question: str,
    value: Value,
    *,
    visit: int | None = None,
    reason: str = "",
    by: str | None = None,
) -> Correction:
    """Correct a mistyped answer, a mistyped ID, or a screen that was measured wrongly.

    Parameters
    ----------
    study
        The study's folder.
    participant
        Their ID.
    question
        The question's id, or ``participant`` for the ID. For the screen, ``distance_mm``,
        ``width_mm`` or ``height_mm``: all of the session's degrees then follow the new value.
    value
        The right answer, which must be one that the question allows. None or an empty text
        stands for "prefer not to say".
    visit
        The one visit whose screen to correct. Without it, all so far, if they had the same value.
    reason
        Why.
    by
        Who corrected it; by default, the login name.

    Returns
    -------
    Correction
        As it is stored in the session's folder.

    Examples
    --------
    >>> import study
    >>> study.amend("my-study", "sim001", "age", "42").answer
    42
    >>> study.amend("my-study", "sim001", "distance_mm", 650).was
    700.0
    """
    folder = _with_sessions(study)
    session, text = session_of(folder, participant), _text(reason, "")
    typed = "" if value is None else str(value).strip()
    if question in SCREEN_MEASURES and question not in session.answers:
        fields = _screen_amendment(session, question, typed, visit)
        return _store(session, by, action="amend", question=question, text=text, **fields)
    if visit is not None:
        raise InputError("Only a measure of the screen belongs to a visit. Leave out --visit.")
    if question == "participant":
        with (
            lock_participant(folder, session.header.participant),
            lock_data(folder),
            folder.lock("enrolment"),
        ):
            was, new = session.header.participant, _free_id(folder, session, typed)
            folder.cache.forget(was)
            correction = _store(
                session, by, action="amend", question=question, was=was, answer=new, text=text
            )
            rename_folder_to_id(session)
            return correction
    answer = _answer(_question(session, question), typed)
    given = session.answers[question]
    return _store(
        session, by, action="amend", question=question, was=given, answer=answer, text=text
    )


def _with_sessions(study: StudyLike) -> Study:
    if imported_dataset(study):
        raise InputError(
            f"{study} holds imported data, which takes no notes or amendments. Correct the value "
            "in the files that you imported, or in the import's options, and import them again."
        )
    return open_study(study)


def _store(session: SessionJournal, by: str | None, **fields: object) -> Correction:
    session.correct(new_correction(by, **fields))
    return session.corrections[-1]


def new_correction(by: str | None, **fields: object) -> Correction:
    who = {"by": _text(by, "Say who makes the correction.")} if by is not None else {}
    return validate(Correction, fields | who, "The correction")


def _exclusion(key: tuple[str, int] | None, reason: str, undo: bool, by: str | None) -> Correction:
    text = _text(reason, "" if undo else "An exclusion needs a reason.")
    return new_correction(by, action="include" if undo else "exclude", text=text, trial=key)


def _text(typed: str, if_empty: str) -> str:
    text = " ".join(typed.encode(errors="replace").decode().split())
    if if_empty and not text:
        raise InputError(if_empty)
    if len(text) > MAX_TEXT_CHARS:
        raise InputError(f"The text has {len(text)} characters. Shorten it to {MAX_TEXT_CHARS}.")
    return text


def check_finished(session: SessionJournal, task: str, trial: int) -> None:
    if (task, trial) not in session.finished:
        numbers = [number for name, number in session.finished if name == task]
        tasks = dict.fromkeys(name for name, _ in session.finished)
        remedy = f"Its trials run from 1 to {max(numbers)}." if numbers else suggest(task, tasks)
        if not tasks:
            remedy = "The session has no finished trial."
        raise InputError(f"{session.folder}: no trial {trial} of '{task}' is finished. {remedy}")


def _screen_amendment(
    session: SessionJournal, measure: str, typed: str, visit: int | None
) -> dict[str, object]:
    screens = {v.number: v.true_screen for v in session.visits if visit in (None, v.number)}
    if not screens:
        raise InputError(f"{session.folder}: there is no visit {visit}. Leave out --visit.")
    was_mm, *others = {getattr(screen, measure) for screen in screens.values()}
    if others:
        raise InputError(
            f"{session.folder}: the visits differ in {measure}. Name one with --visit."
        )
    if not re.fullmatch(r"\d{1,5}([.,]\d{1,2})?", typed):
        raise InputError(f"'{typed}' is no length. Give {measure} in millimetres, such as 650.")
    value_mm = float(typed.replace(",", "."))
    for screen in screens.values():
        validate(Screen, screen.model_dump() | {measure: value_mm}, "The amended screen")
    return {"was": was_mm, "answer": value_mm, "visits": tuple(screens)}


def _question(session: SessionJournal, name: str) -> Question:
    """The question as this participant was asked it."""
    if name == "consent":
        raise InputError(
            "Only the participant gives consent. To ask again, use `gazelab exclude --undo` and "
            "resume; to take it back, use `gazelab withdraw`."
        )
    tables = (visit.conditions["study.toml"]["questionnaire"] for visit in session.visits[::-1])
    asked = [group for table in tables for group in table.values()]
    stored = {each["id"]: each for group in asked if isinstance(group, list) for each in group}
    stored["vision"] = {"id": "sight", "text": "", "kind": "yes_no"}
    if name not in stored or name not in session.answers:
        known = [
            "participant",
            "distance_mm",
            *(each for each in session.answers if each in stored),
        ]
        raise InputError(f"{session.folder}: '{name}' was not answered. {suggest(name, known)}")
    return validate(Question, stored[name], session.folder)


def _answer(question: Question, typed: str) -> Value:
    if not typed:
        return None
    if question.kind in ("choice", "yes_no"):
        options = {option.casefold(): option for option in question.options}
        if typed.casefold() not in (answers := options or _YES_NO):
            remedy = suggest(typed, question.options or ("yes", "no"))
            raise InputError(f"'{typed}' is not among the answers to that question. {remedy}")
        return answers[typed.casefold()]
    if question.kind == "text":
        return _text(typed, "")
    if not (len(typed) < 20 and typed.isdecimal()) or int(typed) not in question.numbers:
        raise InputError(
            f"'{typed}' is no answer to '{question.id}'. Give a whole number from "
            f"{question.numbers[0]} to {question.numbers[-1]}."
        )
    return int(typed)


def _free_id(study: Study, session: SessionJournal, typed: str) -> str:
    new, old = clean_id(typed), session.header.participant
    other = find_session(study, new)
    if other and other.folder != session.folder:
        raise InputError(f"{other.folder} has the ID '{new}' already. Choose another.")
    places = {k: v for part in parts() for k, v in part.counting_by_id(study, old).items()}
    for place, what in places.items():
        if place.exists():
            raise InputError(f"{place}: {what} counts by ID, so '{old}' cannot be changed now.")
    return new


def _exclude_in_dataset(folder: Path, participant: str, correction: Correction) -> Correction:
    """An imported dataset has no sessions, and keeps its exclusions in ``excluded.csv``."""
    from analysis.dataset.exclusions import (
        EXCLUDED_FILE,
        Exclusion,
        read_exclusions,
        subjects_of,
        write_exclusions,
    )
    from analysis.dataset.reimport import with_trial_identifiers
    from analysis.dataset.store import read_stored

    subject = participant, correction.trial
    named = _named(*subject)
    with lock_in(folder, "excluded"):
        rows = read_exclusions(folder)
        others = [row for row in rows if row.subject != subject or row.is_absent]
        if correction.action == "include":
            if len(others) == len(rows):
                raise InputError(f"{folder / EXCLUDED_FILE}: {named} is not in it to undo.")
            write_exclusions(folder, others)
            return correction
        dataset = read_stored(folder)
        if subject not in subjects_of(dataset):
            raise InputError(f"{folder}: {named} is not in it. Spell them as trials.csv does.")
        time = correction.time.isoformat(timespec="seconds")
        cells = {"reason": correction.text, "by": correction.by, "time": time}
        write_exclusions(
            folder, [*others, with_trial_identifiers(Exclusion(subject, cells), dataset)]
        )
    return correction


def _named(participant: str, trial: tuple[str, int] | None) -> str:
    return f"'{participant}', {trial[0]} trial {trial[1]}," if trial else f"'{participant}'"
