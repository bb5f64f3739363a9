"""A session of the follow-up study, in which participants judge how their images are protected."""

import math
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from functools import partial
from pathlib import Path

from PIL import Image

from protocols.display.scene import Key, Scene
from protocols.gaze3p.validation_list import BACK_KEY, ValidationList
from protocols.gaze3p.validation_settings import ValidationSettings
from protocols.interview import ask_consent, consent_form
from protocols.operator_desk import Operator, SessionProgress
from protocols.planning.planned import PlannedTrial, Row
from protocols.stage import Choice, Stage, Stop, turn_pages
from protocols.steps.answers import Answer, Value
from protocols.steps.base import Draw, Presented, Step, Timed
from protocols.steps.scenes import Scenery, TrialScenes, surface_of
from protocols.steps.show import Show
from protocols.storage.journal import Journal
from protocols.storage.records import Answered, Ended, Finished, Header, Shown
from stimuli_tools.catalogue import Picture
from stimuli_tools.common.errors import InputError
from stimuli_tools.gaze3p.validation_items import ValidationItem

TASK = "validation"
NO_CONSENT = "did not consent"
MAX_CHECKS = 3
"""Whoever has failed the check so often goes on, and is left out of the analysis."""
FAILED_CHECKS = "failed_checks"
_CONSENT, _PRACTICE = "consent", "practice"
# Allowances, not measurements: for all before the items, an item's first look, a question, a break.
_START_S, _LOOK_S, _QUESTION_S, _BREAK_S = 480, 10, 8, 120


def minutes_needed(items: Sequence[ValidationItem], settings: ValidationSettings) -> float:
    """A generous estimate of one participant's session."""
    questions = sum(2 + len(item.pictures) for item in items)
    breaks = (len(items) - 1) // settings.break_every
    return (_START_S + _LOOK_S * len(items) + _QUESTION_S * questions + _BREAK_S * breaks) / 60


def failed_the_check(journal: Journal[Header]) -> bool:
    """Whether the participant got the check of understanding wrong every time."""
    return journal.answers.get(FAILED_CHECKS) == MAX_CHECKS


def scenery_of(rows: ValidationList, folder: Path) -> Scenery:
    """What the rows are shown with. A missing picture or an overlong text is refused here."""
    files = sorted({file for item in rows.items for file in item.files})
    pictures = {file: _picture(folder, file) for file in files}
    scenery = Scenery(rows.pages, rows.texts, surface_of(rows.pages, (1, 1)), pictures, folder)
    for row in (*rows.example(), *rows.checks(), *rows.practice()):
        try:
            list(TrialScenes(scenery, _planned(row, 0)).all())
        except InputError as error:
            raise InputError(f"study.toml: shorten the texts under [validation]: {error}") from None
    return scenery


def _picture(folder: Path, file: str) -> Picture:
    try:
        with Image.open(folder / file) as image:
            width_px, height_px = image.size
    except OSError:
        raise InputError(f"{folder / file} is missing or damaged. Restore your backup.") from None
    return Picture(
        id=file, file=file, sha256="", width_px=width_px, height_px=height_px, luminance=0.5
    )


def _planned(row: Row, number: int) -> PlannedTrial:
    return PlannedTrial(task=TASK, trial=number, kind=row.kind, row=row.columns, steps=row.steps)


class UntrackedTrial:
    """The `Runner` of steps that need no tracker: questions, and screens with a time or keys."""

    def __init__(self, stage: Stage, scenery: Scenery, planned: PlannedTrial) -> None:
        self.stage, self.texts, self.last_scored = stage, scenery.texts, Answer()
        self._planned, self._scenes = planned, TrialScenes(scenery, planned)
        self._scenes.stimulus = self._scenes.of(planned.steps[0])[0].stimulus

    def run(self) -> Answer:
        """Run the steps, and return the last one's answer."""
        self.stage.display.prepare(*self._scenes.all())
        return [step.run(self, None) for step in self._planned.steps][-1]

    def scenes(self, step: Step) -> Sequence[Scene]:
        return self._scenes.of(step)

    def enter(self, scene: Scene) -> float:
        return self.stage.show(scene)

    def seconds_of(self, step: Timed) -> float | None:
        return step.seconds

    def check_fixation(self, scene: Scene, hold_s: float | None) -> None:
        raise InputError("A fixation check needs a tracker.")

    def present(self, step: Presented, draw: Draw | None) -> Answer:
        onset_ms = self.enter(self.scenes(step)[0])
        keys = step.keys if isinstance(step, Show) else ()
        for event in self.stage.inputs_until(onset_ms + 1000 * (step.seconds or math.inf)):
            for key in keys:
                if isinstance(event, Key) and event.means(key):
                    return Answer(key, event.time_ms - onset_ms)
        return Answer()


class ValidationSession:
    """One run of one participant's session. It skips what the journal shows as done."""

    def __init__(
        self,
        rows: ValidationList,
        scenery: Scenery,
        journal: Journal[Header],
        stage: Stage,
        tell: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._rows, self._scenery, self._journal, self._stage = rows, scenery, journal, stage
        self._settings, self._texts = rows.settings, rows.texts
        self._operator = Operator(stage, rows.texts.paused, self._status, tell)
        self._rows_run = 0

    def run(self) -> None:
        """Go on until the end, or until the operator stops; ``journal.ended`` tells which."""
        total, done = len(self._rows.items), len(self._journal.finished)
        self._journal.start_run({})
        with suppress(Stop), self._stage.stopping_on_ctrl_c():
            if not self._consents():
                self._journal.add(Ended(exclusion_reason=NO_CONSENT))
                self._read(self._texts.goodbye)
                return
            self._prepare_participant()
            for number in range(done + 1, total + 1):
                self._present(number)
                self._operator.report()
                if number % self._settings.break_every == 0 and number < total:
                    self._read(self._texts.rest)
            self._journal.add(Ended())
            self._read(self._settings.debrief)

    def _consents(self) -> bool:
        if _CONSENT not in self._journal.answers:
            texts = self._texts.model_copy(update={"information": self._settings.information})
            form = consent_form(self._stage.pages, texts, levels=self._rows.levels)
            self._journal.add(Answered(question=_CONSENT, answer=ask_consent(form, self._choose)))
        return bool(self._journal.answers[_CONSENT])

    def _prepare_participant(self) -> None:
        """The example is shown in every run, and the check and the practice until they are done."""
        self._read(*self._settings.introduction)
        self._show_example()
        if FAILED_CHECKS not in self._journal.answers:
            self._journal.add(Answered(question=FAILED_CHECKS, answer=self._check_understanding()))
        if _PRACTICE not in self._journal.answers:
            self._read(self._settings.overview, self._texts.practice)
            self._ask(self._rows.practice())
            self._journal.add(Answered(question=_PRACTICE, answer=True))
            self._read(self._settings.practice_over)

    def _show_example(self) -> None:
        pages, index = self._rows.example(), 0
        while index < len(pages):
            [answer] = self._ask([pages[index]])
            index += -1 if answer.response == BACK_KEY else 1

    def _check_understanding(self) -> int:
        """Return how often the check was failed."""
        for failures in range(MAX_CHECKS):
            if all(answer.correct for answer in self._ask(self._rows.checks())):
                self._read(self._settings.check_passed)
                return failures
            self._operator.tell("The check of understanding was failed. Please offer help.")
            self._read(self._settings.check_failed)
            self._show_example()
        return MAX_CHECKS

    def _present(self, number: int) -> None:
        item, rows = self._rows.items[number - 1], self._rows.of_item(number)
        self._journal.add(Shown(task=TASK, trial=number))
        prediction, *ratings = self._ask(rows)
        values: dict[str, Value] = {
            "item": item.id,
            "mapping_order": " ".join(self._rows.mapping_order(item)),
            "prediction_right": prediction.response == self._texts.yes,
        }
        for row, answer in zip(rows[1:], ratings, strict=True):
            values |= dict.fromkeys(str(row.columns["fills"]).split(), answer.response)
        times_shown = self._journal.times_shown(TASK, number)
        self._journal.add(Finished(task=TASK, trial=number, times_shown=times_shown, values=values))

    def _ask(self, rows: Iterable[Row]) -> list[Answer]:
        """After a pause, the row that was up begins again."""
        answers = []
        for row in rows:
            self._rows_run += 1
            trial = UntrackedTrial(self._stage, self._scenery, _planned(row, self._rows_run))
            answers.append(self._operator.run_pausable(trial.run))
        return answers

    def _read(self, *texts: str) -> None:
        scenes = self._stage.pages.messages(texts, self._texts.go_on, self._texts.back)
        turn_pages(scenes, self._choose)

    def _choose(self, scene: Scene) -> Choice:
        return self._operator.run_pausable(partial(self._stage.choose, scene))

    def _status(self) -> SessionProgress:
        return SessionProgress([f"item {len(self._journal.finished)} of {len(self._rows.items)}"])
