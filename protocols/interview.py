"""What a participant reads and answers around the tasks: consent, and the questionnaire."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import NamedTuple

from protocols.calibration import Excluded
from protocols.display.operator_pages import operator_choice
from protocols.display.pages import BACK, Pages
from protocols.display.scene import Scene
from protocols.operator_desk import Operator, confirm_exclusion
from protocols.questionnaire import VISION, Question, WentBack, ask, closing_scene
from protocols.settings import ProtocolSettings
from protocols.stage import Choice, Stage, turn_pages
from protocols.storage.journal import Journal
from protocols.storage.records import Answered, SessionHeader
from protocols.texts import Texts, fill_in


class Interview:
    """Asks what the journal does not hold yet. The operator can pause at any screen."""

    def __init__(
        self,
        settings: ProtocolSettings,
        journal: Journal[SessionHeader],
        stage: Stage,
        operator: Operator,
    ) -> None:
        self._settings, self._texts = settings, settings.texts
        self._journal, self._stage, self._operator = journal, stage, operator

    def before_tasks(self) -> None:
        """Raises `Excluded` for someone who does not agree, or cannot take part."""
        journal = self._journal
        if "consent" not in journal.answers:
            journal.add(Answered(question="consent", answer=self._has_consent()))
        if not journal.answers["consent"]:
            raise Excluded("no consent")
        # A session may have broken off between a no and the operator's decision.
        again = not journal.finished and self._must_ask_vision_again()
        self._ask(self._settings.questionnaire.asked("before"), from_the_start=again)

    def after_tasks(self) -> None:
        self._ask(self._settings.questionnaire.asked("after"))

    def read(self, texts: Iterable[str]) -> None:
        """Show these one after the other, each on as many pages as it needs."""
        filled = [fill_in(text, levels=self._settings.scale.levels) for text in texts]
        scenes = self._stage.pages.messages(filled, self._texts.go_on, self._texts.back)
        turn_pages(scenes, self._choose)

    def _has_consent(self) -> bool:
        if self._settings.questionnaire.consent == "paper":
            self._operator.tell("Consent is taken on paper. Make sure that the form is signed.")
            return True
        form = consent_form(self._stage.pages, self._texts, levels=self._settings.scale.levels)
        return ask_consent(form, self._choose)

    def _choose(self, scene: Scene) -> Choice:
        return self._operator.run_pausable(partial(self._stage.choose, scene))

    def _ask(self, questions: list[Question], *, from_the_start: bool = False) -> None:
        """A correction is one more record in the journal, where the last answer counts."""
        to_do = [n for n, each in enumerate(questions) if each.id not in self._journal.answers]
        if not (to_do or from_the_start):
            return
        index = 0 if from_the_start else to_do[0]
        while True:
            if index < len(questions):
                index += self._ask_one(questions[index], may_go_back=index > 0)
            elif self._choose(closing_scene(self._stage.pages, self._texts)).value == BACK:
                index -= 1
            else:
                return

    def _ask_one(self, question: Question, *, may_go_back: bool) -> int:
        """Return how many questions to move on."""
        earlier = self._journal.answers.get(question.id)
        ask_it = partial(ask, self._stage, self._texts, question, earlier, may_go_back=may_go_back)
        try:
            answer = self._operator.run_pausable(ask_it)
        except WentBack:
            return -1
        self._journal.add(Answered(question=question.id, answer=answer))
        return 0 if question.id == VISION and self._must_ask_vision_again() else 1

    def _must_ask_vision_again(self) -> bool:
        if self._journal.answers.get(VISION, True):
            return False
        self._operator.tell("The participant reports a vision problem. Decide in the window.")
        text = f"{self._texts.paused}\n\nThe participant reports a problem with their vision."
        options = {
            "go on": "O: override and go on",
            "again": "A: ask again",
            "exclude": "X: exclude the participant",
        }
        scene = operator_choice(self._stage.pages, "vision problem", text, options)
        while (decision := self._choose(scene).value) == "exclude":
            if self._operator.run_pausable(partial(confirm_exclusion, self._stage)):
                raise Excluded("vision")
        return decision == "again"


class ConsentForm(NamedTuple):
    """The pages to read, the question, and the check after a no."""

    information: list[Scene]
    question: Scene
    confirmation: Scene


def consent_form(pages: Pages, texts: Texts, *, levels: int) -> ConsentForm:
    *lead_in, question = pages.before_choice(texts.consent)
    to_read = [fill_in(text, levels=levels) for text in texts.information]
    information = pages.messages([*to_read, *lead_in], texts.go_on, texts.back)
    asked = pages.choice("consent", question, {"yes": texts.agree, "no": texts.disagree})
    # The way back has the key and the place of the no, so pressing that twice ends nothing.
    options = {"no": texts.leave, BACK: texts.stay}
    return ConsentForm(
        information,
        replace(pages.with_back(asked, texts.back) if information else asked, expected="yes"),
        replace(pages.choice("refusal", texts.really_leave, options), expected=BACK),
    )


def ask_consent(form: ConsentForm, choose: Callable[[Scene], Choice]) -> bool:
    turn_pages(form.information, choose)
    while (answer := choose(form.question).value) != "yes":
        if answer == BACK:
            turn_pages(form.information, choose, start=len(form.information) - 1)
        elif choose(form.confirmation).value == "no":
            return False
    return True
