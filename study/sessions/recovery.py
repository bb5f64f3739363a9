"""Restoring from the recordings what a journal has lost, as when a copy of it was out of date.

A recording holds each trial's ID, its values and whether it was finished. It does not hold the
questionnaire or the validations' results.
"""

import re
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from protocols.planning.planned import PlannedTrial
from protocols.steps.answers import Answer
from protocols.steps.questions import Rate, Slider
from protocols.storage.records import (
    Finished,
    RecordingOpened,
    RecordingSaved,
    Shown,
    Value,
    recording_prefix,
)
from protocols.tracker.link_log import read_link_log
from protocols.tracker.settings import TrackerSettings
from stimuli_tools.common import messages
from stimuli_tools.common.errors import GazelabError
from study.sessions.files import recording_of
from study.sessions.inventory import SessionJournal

_ASC_MESSAGE = re.compile(rb"^MSG\s+[\d.]+ (.*?)\r?$", re.MULTILINE)
_LATENESS = re.compile(r"^-?\d+ ")
_TRIAL_START = re.compile(rf"{messages.TRIAL_START} (.+)-(\d+)-(\d+)")


@dataclass
class Recovery:
    """What the recordings added to a journal."""

    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """What they show to have happened, and cannot restore."""


@dataclass
class _Showing:
    key: tuple[str, int]
    number: int
    texts: list[str] = field(default_factory=list)

    @property
    def was_seen(self) -> bool:
        return any(text.split()[:2] == [messages.PHASE, "stimulus"] for text in self.texts)

    @property
    def was_finished(self) -> bool:
        return f"{messages.TRIAL_END} 0" in self.texts


def recover(session: SessionJournal) -> Recovery:
    """Add to `session` what its recordings show and its journal lacks. No file changes."""
    recovery, planned = Recovery(), {trial.key: trial for trial in session.header.plan.trials}
    for name in unconfirmed_recordings(session):
        showings = [showing for showing in _showings(session.folder, name) if showing.was_seen]
        if any(showing.key not in planned for showing in showings):
            recovery.problems.append(
                f"{session.folder}: the recording {name} holds a visit that the journal does not "
                "know. Restore the run-NN.jsonl files from a backup, or move the recording away."
            )
            continue
        if name not in {opened.name for opened in session.all(RecordingOpened)}:
            tracker = TrackerSettings(**session.header.conditions["rig.toml"]["tracker"])
            session.restore(
                RecordingOpened(name=name, rate_hz=tracker.rate_hz, eyes=tracker.eye_names)
            )
        finished_before = len(session.finished)
        for showing in showings:
            _restore(session, name, showing, planned[showing.key])
        if restored := len(session.finished) - finished_before:
            recovery.notes.append(
                f"the journal lacks {restored} finished trial(s), which are restored from the "
                f"recording {name}."
            )
    return recovery


def unconfirmed_recordings(session: SessionJournal) -> list[str]:
    """The session's recordings, but for those whose own run's journal goes on to their transfer."""
    whole = set()
    for run in session.runs:
        opened = {record.name for record in run.records if isinstance(record, RecordingOpened)}
        whole |= {r.name for r in run.records if isinstance(r, RecordingSaved) and r.name in opened}
    names = {recording_of(path.name) or "" for path in session.folder.iterdir()} - whole
    return sorted(name for name in names if name.startswith(recording_prefix(session.header.token)))


def _restore(session: SessionJournal, name: str, showing: _Showing, planned: PlannedTrial) -> None:
    task, trial = showing.key
    finished = session.finished.get(showing.key)
    if finished is None:
        for _ in range(showing.number - session.times_shown(task, trial)):
            session.restore(Shown(task=task, trial=trial))
        if showing.was_finished:
            values = _values(session, showing, planned)
            session.restore(
                Finished(
                    task=task,
                    trial=trial,
                    recording=name,
                    times_shown=showing.number,
                    values=values,
                )
            )
    elif name < (finished.recording or "") and finished.times_shown <= showing.number:
        # The session was resumed without this showing, so the later one was not the first.
        session.restore(finished.model_copy(update={"times_shown": showing.number + 1}))


def _showings(folder: Path, name: str) -> list[_Showing]:
    """From the link log or the tracker's file, whichever goes further."""
    sources = [_cut_into_showings(texts) for texts in _message_sources(folder, name)]
    return max(sources, key=lambda found: sum(len(each.texts) for each in found), default=[])


def _message_sources(folder: Path, name: str) -> Iterator[list[str]]:
    with suppress(GazelabError):
        yield [text for _, text in read_link_log(folder, name)[1]]
    for path in (path for path in folder.iterdir() if recording_of(path.name) == name):
        if path.suffix.lower() == ".asc":
            yield [
                text.decode(errors="replace") for text in _ASC_MESSAGE.findall(path.read_bytes())
            ]
        elif path.suffix.lower() == ".edf":
            from analysis.io.reader import read_recording  # Slow to load, and seldom needed.

            with suppress(GazelabError):
                yield read_recording(path, note=lambda _: None).messages["text"].tolist()


def _cut_into_showings(texts: list[str]) -> list[_Showing]:
    showings: list[_Showing] = []
    for text in (_LATENESS.sub("", text).strip() for text in texts):
        if start := _TRIAL_START.fullmatch(text):
            showings.append(_Showing((messages.decode(start[1]), int(start[2])), int(start[3])))
        elif showings:
            showings[-1].texts.append(text)
    return showings


def _values(session: SessionJournal, showing: _Showing, planned: PlannedTrial) -> dict[str, Value]:
    """The trial's variables, without those that only repeat its plan."""
    known = {"participant": None, "times_shown": None} | planned.columns
    # A key such as "1" is text, and so is whatever was text in the other trials.
    texts = {
        next(iter(step.columns(Answer())), "")
        for step in planned.steps
        if not isinstance(step, Rate | Slider)
    }
    for trial in session.finished.values():
        if trial.task == planned.task:
            texts |= {name for name, value in trial.values.items() if isinstance(value, str)}
    filled = {name for trial in session.finished.values() for name in trial.values}
    return {
        name: text if name in texts and text != "." else _parsed(text)
        for name, text in messages.read_trial_variables(showing.texts, encoded=True).items()
        if name not in known or name in filled
    }


def _parsed(text: str) -> Value:
    """Undo `str`. A text such as 007 would not come back the same, and so stays one."""
    constants: dict[str, Value] = {".": None, "True": True, "False": False}
    for number_type in (int, float):
        with suppress(ValueError):
            if str(number_type(text)) == text:
                return number_type(text)
    return constants.get(text, text)
