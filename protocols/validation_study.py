"""The follow-up study, in which participants judge what the private models give away."""

from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from string import ascii_uppercase

from PIL import Image
from pydantic import Field

from protocols.display.pages import beneath, fitted
from protocols.display.scene import Button, Photo, Scene, Shape
from protocols.journal import Journal
from protocols.operator_desk import Operator, Status
from protocols.records import Ended, Finished, Header, Shown, Value
from protocols.stage import Choice, Stage, Stop, turn_pages
from protocols.texts import Texts, fill_in
from stimuli_tools.common.seeds import generator
from stimuli_tools.common.settings import Settings
from stimuli_tools.geometry import Rect
from stimuli_tools.validation_items import ValidationItem

TASK = "validation"
_LIKERT_LEVELS = 5


class ValidationSettings(Settings):
    """The follow-up study of `gazelab validation`."""

    participants: int = Field(20, ge=1)
    """How many participants are asked back."""
    items: int = Field(250, ge=1)
    """Items for each: at most their search trials times the five models."""
    break_every: int = Field(50, ge=1)
    """A break after every so many items."""
    instructions: tuple[str, ...] = (
        "Welcome back.\n\nYou will see images that you searched for last time, with the rating "
        "that you gave them. A computer model has tried to guess what you were searching for.",
        "You will also see what an outsider could recover from that model, under four kinds of "
        "protection called A to D. The letters change their meaning from image to image.",
    )
    earlier_rating: str = (
        "You rated this image {rating} (1 is very private, {levels} is very safe)."
    )
    prediction_question: str = (
        "The model guessed that you searched for: {prediction}. Is that right?"
    )
    alignment_question: str = (
        "Does reconstruction {letter} match your privacy expectation for this image?"
    )
    alignment_ends: tuple[str, str] = ("not at all", "perfectly aligned")
    preference_question: str = "How much do you like protection {letter} for this image?"
    preference_ends: tuple[str, str] = ("not at all", "very much")
    control_label: str = "typical image of this kind"
    debrief: str = "That was all. Thank you for coming back!"


class ValidationSession:
    """One run of one participant's validation session. `name_of` turns an attribute into a cue."""

    def __init__(
        self,
        settings: ValidationSettings,
        texts: Texts,
        journal: Journal[Header],
        stage: Stage,
        *,
        folder: Path,
        levels: int,
        name_of: Callable[[str], str],
        tell: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._settings, self._texts, self._journal = settings, texts, journal
        self._stage, self._pages = stage, stage.pages
        self._folder, self._levels, self._name_of = folder, levels, name_of
        self._total = 0
        self._operator = Operator(stage, texts.paused, self._status, tell)

    def run(self, items: Sequence[ValidationItem]) -> None:
        """Go on until the end, or until the operator stops; ``journal.ended`` tells which."""
        self._total, done = len(items), len(self._journal.finished)
        self._journal.start_run({})
        with suppress(Stop), self._stage.stopping_on_ctrl_c():
            self._read(*self._settings.instructions)
            for number, item in enumerate(items[done:], start=done + 1):
                self._operator.attend(partial(self._present, number, item))
                self._operator.report()
                if number % self._settings.break_every == 0 and number < len(items):
                    self._read(self._texts.rest)
            self._journal.add(Ended())
            self._read(self._settings.debrief)

    def _present(self, number: int, item: ValidationItem) -> None:
        settings = self._settings
        rng = generator(0, "mappings", self._journal.header.participant, item.id)
        order = [str(mapping) for mapping in rng.permutation(sorted(item.reconstructions))]
        letters = dict(zip(order, ascii_uppercase, strict=False))
        exhibit = self._exhibit(item, letters)
        self._journal.add(Shown(task=TASK, trial=number))
        values: dict[str, Value] = {"item": item.id, "mapping_order": " ".join(order)}
        values["prediction_right"] = self._ask_prediction(item, exhibit)
        question = fill_in(settings.alignment_question, letter=letters[item.predicted_mapping])
        values["alignment"] = self._ask_scale(item, exhibit, question, settings.alignment_ends)
        for mapping, letter in letters.items():
            question = fill_in(settings.preference_question, letter=letter)
            values[f"preference_{mapping}"] = self._ask_scale(
                item, exhibit, question, settings.preference_ends
            )
        times_shown = self._journal.times_shown(TASK, number)
        self._journal.add(Finished(task=TASK, trial=number, times_shown=times_shown, values=values))

    def _exhibit(self, item: ValidationItem, letters: Mapping[str, str]) -> list[Shape]:
        """The original with its earlier rating, above a row of reconstructions and the control."""
        pages = self._pages
        rated = fill_in(self._settings.earlier_rating, rating=item.rating, levels=self._levels)
        shapes: list[Shape] = [
            self._photo(item.image, pages.rect(0, -365, 440, 300)),
            pages.text(rated, pages.rect(0, -185, 1200, 44), 24),
        ]
        row = [(letter, item.reconstructions[mapping]) for mapping, letter in letters.items()]
        row.append((self._settings.control_label, item.control))
        step = 1350 / len(row)
        for index, (label, file) in enumerate(row):
            x = (index - (len(row) - 1) / 2) * step
            shapes.append(self._photo(file, pages.rect(x, -45, step - 30, 190)))
            shapes.append(
                pages.text(label, pages.rect(x, 85, step - 20, 56), 28 if len(label) == 1 else 20)
            )
        return shapes

    def _ask_prediction(self, item: ValidationItem, exhibit: list[Shape]) -> bool:
        pages = self._pages
        question = fill_in(
            self._settings.prediction_question, prediction=self._name_of(item.predicted)
        )
        scene = Scene(
            (*exhibit, pages.text(question, pages.rect(0, 215, 1150, 110))),
            purpose="choose",
            subject=item.id,
            expected="yes" if item.predicted == item.target else "no",
        )
        buttons = [
            (f"1   {self._texts.yes}", Button("yes", pages.rect(-170, 330, 300, 96), "1")),
            (f"2   {self._texts.no}", Button("no", pages.rect(170, 330, 300, 96), "2")),
        ]
        return self._stage.choose(pages.with_buttons(scene, buttons)).value == "yes"

    def _ask_scale(
        self, item: ValidationItem, exhibit: list[Shape], question: str, ends: tuple[str, str]
    ) -> int:
        scene = beneath(self._pages.scale(question, _LIKERT_LEVELS, ends, y=330), *exhibit)
        return int(self._stage.choose(replace(scene, subject=f"{item.id} {question}")).value)

    def _photo(self, file: str, box: Rect) -> Photo:
        with Image.open(self._folder / file) as image:
            return fitted(Photo(self._folder / file, Rect(0, 0, *image.size)), box)

    def _read(self, *texts: str) -> None:
        turn_pages(self._pages.messages(texts, self._texts.go_on, self._texts.back), self._choose)

    def _choose(self, scene: Scene) -> Choice:
        return self._operator.attend(partial(self._stage.choose, scene))

    def _status(self) -> Status:
        return Status([f"item {len(self._journal.finished)} of {self._total}"])
