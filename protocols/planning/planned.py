"""A participant's trials as plain data."""

from typing import Annotated

from pydantic import Field

from protocols.steps.answers import Value
from protocols.steps.specs import Step
from stimuli_tools.catalogue import Kind, Picture
from stimuli_tools.common.sparse import Sparse
from stimuli_tools.layout import Stimulus


class PlannedTrial(Sparse, frozen=True):
    """One trial, before it is run."""

    task: str
    trial: int
    kind: Kind
    stimulus: Stimulus | None = None
    attribute: str | None = None
    is_private: bool | None = None
    cue: str | None = None
    """The attribute's name, for tasks that show it."""
    visit: int = 1
    origin: str = ""
    """The list and the line that it comes from."""
    row: dict[str, Value] = {}
    renamed: dict[str, str] = {}
    """What trials.csv calls those columns of the row that have a name of gazelab's."""
    repetition: int = 0
    """Counts the row's showings from 1, in a task with `repeats`."""
    steps: tuple[Annotated[Step, Field(discriminator="do")], ...] = ()
    """With the row's values filled in. For a task in Python, those of its rehearsal."""
    seed: int = 0
    """For what is left to chance within the trial."""

    @property
    def key(self) -> tuple[str, int]:
        return self.task, self.trial

    @property
    def columns(self) -> dict[str, Value]:
        """What trials.csv says of it before any answer."""
        known: dict[str, Value] = {"task": self.task, "trial": self.trial, "kind": self.kind}
        if self.attribute is not None:
            known |= {"attribute": self.attribute, "is_private": self.is_private}
        if self.repetition:
            known["repetition"] = self.repetition
        row = {self.renamed.get(name, name): value for name, value in self.row.items()}
        return row | known | stimulus_columns(self.stimulus) | {"visit": self.visit}


class SessionPlan(Sparse, frozen=True):
    """All trials in their order, with the pictures that they show."""

    trials: tuple[PlannedTrial, ...]
    pictures: dict[str, Picture]
    list_name: str | None = None
    """The participant's value of the column `list`."""
    group: str | None = None
    has_later_visit: bool = False
    """Whether the study names a visit after the last one in here."""

    @property
    def tasks(self) -> list[str]:
        return list(dict.fromkeys(trial.task for trial in self.trials))

    @property
    def visit(self) -> int:
        return self.trials[-1].visit if self.trials else 1

    @property
    def is_about_privacy(self) -> bool:
        return any(trial.attribute is not None for trial in self.trials)

    def followed_by(self, later: "SessionPlan") -> "SessionPlan":
        both = {"trials": self.trials + later.trials, "pictures": self.pictures | later.pictures}
        return later.model_copy(update=both)

    def trials_of(self, task: str) -> list[PlannedTrial]:
        return [trial for trial in self.trials if trial.task == task]


def stimulus_columns(stimulus: Stimulus | None) -> dict[str, Value]:
    if stimulus is None:
        return {"stimulus": None, "target_image": None}
    return {"stimulus": stimulus.id, "target_image": stimulus.target_image}
