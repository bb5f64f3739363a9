"""Asking for consent, with the information open to be read again."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

from protocols.display.pages import BACK, Pages
from protocols.display.scene import Scene
from protocols.stage import Choice, turn_pages
from protocols.texts import Texts, fill_in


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
