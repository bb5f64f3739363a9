"""A participant's trials as plain data."""

from pydantic import BaseModel

from stimuli_tools.catalogue import Kind, Picture
from stimuli_tools.layout import Stimulus


class PlannedTrial(BaseModel, frozen=True):
    """One trial, before it is run."""

    task: str
    trial: int
    kind: Kind
    stimulus: Stimulus
    attribute: str
    is_private: bool
    cue: str
    """The attribute's name, for tasks that show it."""

    @property
    def key(self) -> tuple[str, int]:
        return self.task, self.trial

    @property
    def columns(self) -> dict[str, str | int | bool]:
        """What trials.csv says of it before any answer."""
        known = self.model_dump(include={"task", "trial", "kind", "attribute", "is_private"})
        return known | {"stimulus": self.stimulus.id, "target_image": self.stimulus.target.image}


class Plan(BaseModel, frozen=True):
    """All trials in their order, with the pictures that they show."""

    trials: tuple[PlannedTrial, ...]
    pictures: dict[str, Picture]

    @property
    def tasks(self) -> list[str]:
        return list(dict.fromkeys(trial.task for trial in self.trials))

    def trials_of(self, task: str) -> list[PlannedTrial]:
        return [trial for trial in self.trials if trial.task == task]
