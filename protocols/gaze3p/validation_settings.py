"""The ``[validation]`` table: the follow-up study's size, and all that participants read in it."""

from pydantic import Field, model_validator

from protocols.gaze3p.migrations import without_texts_of_old_screens
from stimuli_tools.common.settings import Settings
from stimuli_tools.gaze3p.validation_items import Attack


class ValidationSettings(Settings):
    """The follow-up study of `gazelab validation`."""

    participants: int = Field(20, ge=1)
    """How many participants are asked back."""
    items: int = Field(40, ge=1)
    """Items for each: at most their search trials times the five models. The paper's 250 take
    several hours."""
    attack: Attack = "informed"
    """What the pictures show: the tries of an "informed" attacker at telling which image was the
    target, or the "inversion" of a model's output, which ε hardly changes."""
    break_every: int = Field(20, ge=1)
    """A break after every so many items."""
    information: tuple[str, ...] = (
        "Welcome back.\n\nIn this second part you will see images from your first visit again, and "
        "judge how well your recordings of them are protected. No camera is used.\n\nWe store your "
        "answers with those of your first visit, under the same code.",
    )
    """The pages before the consent question of [texts]. Put in what your ethics board approved."""
    introduction: tuple[str, ...] = (
        "Last time, we recorded your eye movements while you searched for images.\n\nResearchers "
        "want to learn from such recordings. But they can also give away which image you were "
        "looking for.\n\nRandom noise protects the recordings, and it makes them less useful. We "
        "want to know how much protection you would like. First comes an example.",
    )
    """The pages before the example."""

    example_search: str = (
        "In one search you saw these images. Yours, the one that you had to find, has a red "
        "frame.\nAn outsider knows the images, and wants to find out which was yours."
    )
    """The first three pages of the example. {tries} is the number of the attacker's tries."""
    example_tries: str = (
        "We let the outsider try {tries} times. The noise is new each time, so their answer "
        "changes. Each small picture is the image that they named in one try, and a red frame "
        "means that it was yours.\nHere the noise hides everything, and they are right only by "
        "luck. No protection can do better than that."
    )
    example_trade_off: str = (
        "The research model is a program that tells from eye movements what someone is looking "
        "for, such as something private or something harmless. The green bar shows how often it "
        "is right if everyone's recordings are protected in this way.\nIn this made-up example, "
        "A hides your image better, and B is more useful for research."
    )
    example_inversion: str = (
        "In one search you had to find the image on the left. An outsider tries to rebuild it from "
        "what a computer model says about your eye movements, and gets the picture on the right."
        "\nThe more it looks like your image, the more the outsider has learnt."
    )
    """With the attack "inversion", this takes the place of the first two."""
    check_protection: str = "A quick check: under which protection is your image better hidden?"
    check_usefulness: str = "A quick check: which protection is more useful for research?"
    check_passed: str = "That is right."
    check_failed: str = "Not quite. Here is the example again."
    overview: str = (
        "For each image, we ask you three things.\n\n1. Did the research model guess rightly what "
        "you were looking for?\n\n2. How much do you like each of several protections? A blue box "
        "marks the one in question.\n\n3. A program has chosen a protection from your eye "
        "movements. Is it what you expect?"
    )
    """The page before the practice."""
    practice_over: str = (
        "That was the practice. From now on your answers count, and none is right or wrong.\n\n"
        "The letters are shuffled for each image. All numbers are measured, so one protection may "
        "be better than another in both ways.\n\nPlease ask now if anything is unclear."
    )

    practice_label: str = "Practice"
    """Stands where the items have their `progress`."""
    progress: str = "Image {number} of {total}"
    image_label: str = "Your image"
    earlier_rating: str = (
        "You rated this image {rating} (1 is very private, {levels} is very safe)."
    )
    option_label: str = "Protection {letter}"
    predicted_label: str = "The protection that a program chose for it,\nfrom your eye movements"
    hits_label: str = "The outsider names your image\nin {hits} of {tries} tries"
    rebuilt_label: str = "What the outsider rebuilds"
    """Takes the place of hits_label with the attack "inversion"."""
    usefulness_label: str = "If all use it, the research model is right in {right} of 100 searches"
    blind_hits_label: str = "By guessing blindly, the outsider would get {hits} of {tries}."
    blind_usefulness_label: str = "With useless data, the research model would get {right} of 100."

    class_names: dict[str, str] = Field(
        default={"private": "something private", "safe": "something harmless"}
    )
    """What the model's guesses are called, where it tells private targets from safe ones."""
    prediction_question: str = (
        "From your eye movements, the research model guessed that you searched for: {prediction}. "
        "Is that right?"
    )
    expectation_question: str = (
        "How well does this protection match the privacy that you expect for this image?"
    )
    alignment_ends: tuple[str, str] = ("not at all", "perfectly")
    preference_question: str = "How much would you like protection {letter} for this image?"
    preference_ends: tuple[str, str] = ("not at all", "very much")
    debrief: str = "That was all. Thank you for coming back!"

    _migrate = model_validator(mode="before")(without_texts_of_old_screens)

    @property
    def texts_in_english(self) -> list[str]:
        """The keys of the texts that still have their default."""
        usual = ValidationSettings()
        texts = [name for name, value in self if isinstance(value, str | tuple | dict)]
        return [n for n in texts if n != "attack" and getattr(self, n) == getattr(usual, n)]
