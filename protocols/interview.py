"""What a participant reads and answers around the tasks: consent, and the questionnaire."""

from collections.abc import Callable, Iterable
from functools import partial

from protocols.calibration import Excluded
from protocols.display.operator_pages import operator_choice
from protocols.journal import Journal
from protocols.operator_desk import Operator
from protocols.questionnaire import ask, ask_agreement
from protocols.records import Answered, SessionHeader, Value
from protocols.settings import ProtocolSettings
from protocols.stage import Stage
from protocols.texts import fill_in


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
        texts, stage, questionnaire = self._texts, self._stage, self._settings.questionnaire
        if "consent" not in self._journal.answers:
            self.read(texts.information)
        labels = texts.agree, texts.disagree
        if not self._answer(
            "consent", partial(ask_agreement, stage, "consent", texts.consent, labels)
        ):
            raise Excluded("no consent")
        if questionnaire.vision:
            labels = texts.yes, texts.no
            ask_vision = partial(ask_agreement, stage, "vision", questionnaire.vision, labels)
            if not self._answer("vision", ask_vision) and not self._journal.finished:
                self._operator.attend(self._decide_on_vision)
        for question in questionnaire.questions:
            self._answer(question.id, partial(ask, stage, texts, question))

    def after_tasks(self) -> None:
        pass

    def read(self, pages: Iterable[str]) -> None:
        for page in pages:
            text = fill_in(page, levels=self._settings.scale.levels)
            self._operator.attend(partial(self._stage.tell, text, self._texts.go_on))

    def _answer(self, question: str, ask_it: Callable[[], Value]) -> Value:
        if question not in self._journal.answers:
            self._journal.add(Answered(question=question, answer=self._operator.attend(ask_it)))
        return self._journal.answers[question]

    def _decide_on_vision(self) -> None:
        text = f"{self._texts.paused}\n\nThe participant reports a problem with their vision."
        options = {"go on": "O: override and go on", "exclude": "X: exclude the participant"}
        self._operator.tell("The participant reports a vision problem. Decide in the window.")
        scene = operator_choice(self._stage.pages, "vision problem", text, options)
        if self._stage.choose(scene).value == "exclude":
            raise Excluded("vision")
