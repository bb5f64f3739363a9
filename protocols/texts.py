"""Everything that participants read, apart from the tasks' instructions and the questions."""

from stimuli_tools.common.settings import Settings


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
    instructions: tuple[str, ...] = (
        "Please treat every image as your own, as if it were in the gallery of your phone.\n\n"
        "You will rate how sensitive it would be to share each one, from 1 (very private) to "
        "{levels} (very safe). There are no right or wrong answers.",
    )
    """The pages before the first task."""
    calibration: str = (
        "We will now set up the eye tracker.\n\nKeep your head still, and look at the centre of "
        "each dot until it disappears."
    )
    practice: str = "First comes some practice. These trials do not count."
    practice_over: str = "That was the practice. Please ask now if anything is unclear."
    rating_question: str = "How sensitive would it be to share this image?"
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
    goodbye: str = "The study ends here. Thank you for coming."
    """Shown to someone who does not agree, or who cannot take part."""
    go_on: str = "Continue (space bar)"
    confirm: str = "Continue (Enter)"
    prefer_not_to_say: str = "Prefer not to say"
    yes: str = "Yes"
    no: str = "No"
    type_number: str = "Type a whole number from {minimum} to {maximum}."
    type_text: str = "Type your answer."


def fill_in(text: str, **values: object) -> str:
    """Replace ``{name}`` by its value. Unlike `str.format`, this leaves other braces alone."""
    for name, value in values.items():
        text = text.replace(f"{{{name}}}", str(value))
    return text
