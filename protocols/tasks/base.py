"""What every task has."""

from abc import ABC, abstractmethod
from typing import ClassVar

from pydantic import Field

from protocols.trial import Trial
from stimuli_tools.common.settings import Settings
from stimuli_tools.design import TaskNeeds


class Task(Settings, ABC):
    """A task is its settings, and what happens in one of its trials."""

    images_per_trial: ClassVar[int] = 1

    trials: int = Field(50, ge=0, le=1000)
    """Recorded trials, half private and half safe. 0 turns the task off."""
    practice_trials: int = Field(3, ge=0, le=100)
    attention_checks: int = Field(4, ge=0, le=100)
    """Plainly private or plainly safe images, at random places among the trials."""
    attention_check_s: float = Field(5.0, gt=0)
    """How long each of those is shown."""
    break_every: int = Field(0, ge=0)
    """A further break, with a new calibration, after every so many trials. 0 means none."""
    instructions: tuple[str, ...] = ()

    @property
    def needs(self) -> TaskNeeds:
        counts = self.trials, self.practice_trials, self.attention_checks
        return TaskNeeds(*counts, self.images_per_trial)

    @abstractmethod
    def present(self, trial: Trial) -> None:
        """Run a practice or main trial. What is put in ``trial.values`` lands in trials.csv."""

    def present_attention_check(self, trial: Trial) -> None:
        trial.check_fixation()
        trial.show_stimulus(self.attention_check_s)
        rating = trial.ask_rating()
        trial.values["correct"] = (
            rating <= trial.scale.highest_private
            if trial.planned.is_private
            else rating >= trial.scale.lowest_safe
        )
