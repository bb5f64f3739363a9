"""The questions before the tasks, and how each kind is asked."""

from dataclasses import replace
from typing import Literal, Self

from pydantic import Field, model_validator

from protocols.display.pages import CONTINUE, DECLINE
from protocols.display.scene import Input, Key
from protocols.stage import Stage, pressed
from protocols.texts import Texts, fill_in
from stimuli_tools.common.settings import Settings

MAX_TYPED_CHARS = 120
_TAKEN_IDS = {
    *("participant", "source", "block", "complete", "attention_failed"),
    *("excluded", "exclusion_reason", "consent", "vision"),
}

Answer = str | int | bool | None


class Question(Settings):
    """One question. Each also offers "prefer not to say", which is stored as missing."""

    id: str = Field(pattern=r"^\w+$", max_length=40)
    text: str
    kind: Literal["choice", "yes_no", "number", "text"]
    options: tuple[str, ...] = Field((), max_length=20)
    minimum: int = Field(0, ge=0)
    maximum: int = 1000

    @model_validator(mode="after")
    def _check(self) -> Self:
        if self.id in _TAKEN_IDS:
            raise ValueError(f"gazelab uses the id '{self.id}' itself. Choose another.")
        if (self.kind == "choice") != (len(self.options) >= 2):
            raise ValueError(f"'{self.id}': give two or more options for a choice, else none.")
        if self.id == "expert" and self.kind != "yes_no":
            raise ValueError("the question 'expert' must have the kind yes_no.")
        if self.minimum > self.maximum:
            raise ValueError(f"'{self.id}': the minimum is above the maximum. Swap them.")
        return self

    def accepts(self, typed: str) -> bool:
        if self.kind == "number":
            return typed.isdecimal() and self.minimum <= int(typed) <= self.maximum
        return bool(typed)


class Questionnaire(Settings):
    """What participants are asked before the tasks."""

    vision: str = "Is your vision normal, or corrected to normal, and free of eye disorders?"
    """After a no, the operator decides whether to go on. Leave it empty not to ask."""
    questions: tuple[Question, ...] = (
        Question(id="age", text="How old are you?", kind="number", minimum=16, maximum=110),
        Question(
            id="gender",
            text="What is your gender?",
            kind="choice",
            options=("Woman", "Man", "Non-binary", "Another gender"),
        ),
        Question(id="nationality", text="What is your nationality?", kind="text"),
        Question(
            id="expert",
            text="Do you hold a master's degree or a doctorate in information security or privacy?",
            kind="yes_no",
        ),
        Question(
            id="education",
            text="What is your highest completed education?",
            kind="choice",
            options=("School", "Vocational training", "Bachelor", "Master", "Doctorate"),
        ),
        Question(id="occupation", text="What is your occupation?", kind="text"),
        Question(id="field_of_study", text="What is, or was, your field of study?", kind="text"),
    )
    """Each id becomes a column of participants.csv; `expert` marks the privacy experts.
    The kinds are choice (with options), yes_no, number (with minimum and maximum) and text."""

    @model_validator(mode="after")
    def _check_ids(self) -> Self:
        ids = [question.id for question in self.questions]
        if repeated := [name for name in ids if ids.count(name) > 1]:
            raise ValueError(f"two questions have the id '{repeated[0]}'. Rename one.")
        return self


def ask(stage: Stage, texts: Texts, question: Question) -> Answer:
    """Return the answer, or None for "prefer not to say"."""
    if question.kind in ("number", "text"):
        return _ask_typed(stage, texts, question)
    answers: dict[str, Answer] = {f"option {n}": text for n, text in enumerate(question.options)}
    labels = {value: str(answer) for value, answer in answers.items()}
    if question.kind == "yes_no":
        answers, labels = {"yes": True, "no": False}, {"yes": texts.yes, "no": texts.no}
    scene = stage.pages.choice(
        question.id, question.text, labels | {DECLINE: texts.prefer_not_to_say}
    )
    return answers.get(stage.choose(scene).value)


def ask_agreement(stage: Stage, subject: str, question: str, labels: tuple[str, str]) -> bool:
    """Ask a question whose yes is needed to take part."""
    scene = stage.pages.choice(subject, question, {"yes": labels[0], "no": labels[1]})
    return stage.choose(replace(scene, expected="yes")).value == "yes"


def _ask_typed(stage: Stage, texts: Texts, question: Question) -> Answer:
    is_number = question.kind == "number"
    hint = texts.type_number if is_number else texts.type_text
    hint = fill_in(hint, minimum=question.minimum, maximum=question.maximum)
    labels, typed = (texts.confirm, texts.prefer_not_to_say), ""
    while True:
        scene = stage.pages.typing(question.id, question.text, typed, hint, labels)
        event = stage.next_input(scene, keep_earlier=bool(typed))
        button = pressed(scene, event)
        if button and button.value == DECLINE:
            return None
        if button and button.value == CONTINUE and question.accepts(typed.strip()):
            return int(typed) if is_number else typed.strip()
        typed = _edited(typed, event)


def _edited(typed: str, event: Input) -> str:
    if isinstance(event, Key) and event.name == "backspace":
        return typed[:-1]
    if isinstance(event, Key) and len(event.name) == 1:
        return (typed + event.name)[:MAX_TYPED_CHARS]
    return typed
