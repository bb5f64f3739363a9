"""Everything that participants read, apart from the tasks' instructions and the questions."""

from typing import Self

from stimuli_tools.common.settings import Settings

_NEUTRAL = {
    "information": (
        "Welcome.\n\nIn this study you will do some tasks at the screen, while a camera follows "
        "your eyes.\n\nWe store where you look, your answers and a few facts about you, under a "
        "code instead of your name.",
    ),
    "instructions": (),
    "debrief": "That was all. Thank you!\n\nWe are happy to answer your questions.",
}


class Texts(Settings):
    """What participants read. Translate freely; {levels} stands for the top of the scale."""

    information: tuple[str, ...] = (
        "Welcome.\n\nThis study is about how private people find images. You will look at images "
        "and rate them, while a camera follows your eyes.\n\nWe store where you look, your answers "
        "and a few facts about you, under a code instead of your name.",
    )
    """The pages before the consent question. Put in the text that your ethics board approved."""
    consent: str = (
        "Taking part is voluntary. You may stop at any time without giving a reason, and have "
        "your data deleted.\n\nDo you agree to take part?"
    )
    agree: str = "I agree"
    disagree: str = "I do not agree"
    really_leave: str = "You chose not to take part. Shall the study end here?"
    """Asked after a no, with the next two as its answers."""
    leave: str = "Yes, end the study"
    stay: str = "No, go back"
    questions_done: str = "Those were the questions. You can still go back and correct an answer."
    instructions: tuple[str, ...] = (
        "Please treat every image as your own, as if it were in the gallery of your phone.\n\n"
        "You will rate how safe it would be to share each one, from 1 (very private) to "
        "{levels} (very safe). There are no right or wrong answers.",
    )
    """The pages before the first task."""
    calibration: str = (
        "We will now set up the eye tracker.\n\nKeep your head still, and look at the centre of "
        "each dot until it disappears."
    )
    practice: str = "First comes some practice. These trials do not count."
    practice_over: str = "That was the practice. Please ask now if anything is unclear."
    rating_question: str = "How safe would it be to share this image?"
    very_private: str = "very private"
    very_safe: str = "very safe"
    rest: str = "Time for a break.\n\nRest your eyes for as long as you like."
    saving: str = "One moment, please."
    paused: str = "The study is paused. Please wait."
    debrief: str = (
        "That was all. Thank you!\n\nWe want to learn whether eye movements show how private "
        "someone finds an image, so that software could protect what matters to each person. "
        "We are happy to answer your questions."
    )
    next_visit: str = "That was all for today. Thank you!\n\nWe look forward to your next visit."
    """Takes the place of the debrief while a visit is still to come."""
    goodbye: str = "The study ends here. Thank you for coming."
    """Shown to someone who does not agree, or who cannot take part."""
    go_on: str = "Continue (space bar)"
    back: str = "Back (↑)"
    confirm: str = "Continue (Enter)"
    prefer_not_to_say: str = "Prefer not to say"
    yes: str = "Yes"
    no: str = "No"
    type_number: str = "Type a whole number from {minimum} to {maximum}."
    type_text: str = "Type your answer."
    nothing_typed: str = "Please type an answer first."
    not_a_number: str = "That is not a whole number. Please use digits only."
    out_of_range: str = "That number is not between {minimum} and {maximum}."
    too_long: str = "An answer can have {maximum} characters at most."

    def left_in_english(self) -> list[str]:
        """The texts that a translated study lacks, such as those that a later release added."""
        usual = Texts()
        english = [  # "No" is Spanish and Italian too.
            name
            for name, text in self
            if text and text in (getattr(usual, name), _NEUTRAL.get(name)) and name != "no"
        ]
        is_translated = not {"yes", "agree", "prefer_not_to_say"} & {*english}
        return english if is_translated else []

    def without_privacy(self) -> Self:
        """For a study of something else: whatever is still Gaze3P's text becomes a neutral one."""
        usual = Texts()
        unchanged = (name for name in _NEUTRAL if getattr(self, name) == getattr(usual, name))
        return self.model_copy(update={name: _NEUTRAL[name] for name in unchanged})


def fill_in(text: str, **values: object) -> str:
    """Replace ``{name}`` by its value. Unlike `str.format`, this leaves other braces alone."""
    for name, value in values.items():
        text = text.replace(f"{{{name}}}", str(value))
    return text
