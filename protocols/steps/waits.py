"""The steps that take no answer: a fixation check, a blank screen and feedback."""

from collections.abc import Sequence
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from protocols.display.scene import Scene
from protocols.steps.answers import Answer
from protocols.steps.base import Canvas, Draw, ItemScene, Presented, Runner, Step, Timed, Words
from stimuli_tools.content import Positioned


class Fixate(Step, Positioned):
    """A dot, until gaze rests on it.

    If it does not, the trial begins again, and in the end the tracker is calibrated.
    """

    default_name: ClassVar[str] = "fixation"

    do: Literal["fixate"]
    seconds: Annotated[float, Field(ge=0.05)] | None = None
    """How long gaze must rest. By default, `drift_hold_s` of [quality]."""

    @property
    def follows_gaze(self) -> bool:
        return True

    def scenes(self, canvas: Canvas) -> Sequence[Scene]:
        return [canvas.pages.target(self.point_px(canvas.pages.screen))]

    def run(self, trial: Runner, draw: Draw | None) -> Answer:
        trial.check_fixation(trial.scenes(self)[0], self.seconds)
        return Answer()


class Blank(Presented):
    """An empty screen."""

    default_name: ClassVar[str] = "blank"

    do: Literal["blank"]
    seconds: float = Field(ge=0)
    """How long it lasts. With { from = 0.8, to = 1.2 }, each trial draws a number of frames."""

    def scenes(self, canvas: Canvas) -> Sequence[Scene]:
        dot = canvas.pages.target(canvas.dot_px).shapes if self.dot else ()
        sounds = (canvas.audio(self.sound),) if self.sound else ()
        return [ItemScene(dot, gaze_contingent=self.follows_gaze, sounds=sounds)]

    def run(self, trial: Runner, draw: Draw | None) -> Answer:
        return trial.present(self, draw) if trial.seconds_of(self) else Answer()

    @model_validator(mode="after")
    def _check_sound(self) -> Self:
        if self.sound and not self.seconds:
            raise ValueError("a blank of 0 seconds is skipped, and could play no sound.")
        if (self.trigger or self.marks) and not self.seconds:
            raise ValueError(
                "a blank of 0 seconds is skipped, and would lose its trigger and marks. Make it "
                "longer than 0, also at the start of a range, or move them to the next step."
            )
        if fault := self.timing_fault(1000 * (self.longest_s or 0)) if self.sound else "":
            raise ValueError(fault)
        return self


class Feedback(Timed):
    """Whether the last answer was right. An empty text or an unscored trial shows nothing."""

    default_name: ClassVar[str] = "feedback"
    read_keys: ClassVar[tuple[str, ...]] = ("right", "wrong", "late")

    do: Literal["feedback"]
    seconds: float = Field(1.0, ge=0)
    right: Words = "Right"
    wrong: Words = "Wrong"
    late: Words = "Too slow"

    def scenes(self, canvas: Canvas) -> Sequence[Scene]:
        return [canvas.pages.notice(text) for text in self._texts]

    def run(self, trial: Runner, draw: Draw | None) -> Answer:
        text, seconds = self.text_for(trial.last_scored), trial.seconds_of(self)
        if text and seconds:
            scene = trial.scenes(self)[self._texts.index(text)]
            trial.stage.hold(trial.enter(scene) + 1000 * seconds)
        return Answer()

    def text_for(self, answer: Answer) -> str:
        if answer.correct is None:
            return ""
        if answer.correct:
            return self.right
        return self.late if answer.timed_out else self.wrong

    @property
    def _texts(self) -> tuple[str, str, str]:
        return self.right, self.wrong, self.late
