"""The task that a list describes."""

from typing import Annotated, Any, Self

from pydantic import Field, field_validator, model_validator

from protocols.steps.functions import RunningTrial
from protocols.steps.script import MAX_STEPS, check_script, columns_named
from protocols.tasks.base import Task


class ListTask(Task):
    """One trial for each row of a list."""

    list: str = ""
    """A table with a row for each trial. Without one, the task has `repeats` trials."""
    steps: tuple[dict[str, Any], ...] = Field((), max_length=MAX_STEPS)
    """What a trial is made of, in order."""
    python: str = ""
    """Instead of steps, the name under which an extension registered a function.
    With neither, it is the task's own name."""
    shuffle: bool = False
    """The order follows from `seed` and the participant's ID. Attention checks go to random
    places."""
    shuffle_within: str = ""
    """A column whose values are blocks. They keep their order, and their rows are shuffled."""
    max_run: dict[str, Annotated[int, Field(ge=1)]] = {}
    """{ status = 3 } allows at most three main trials in a row with the same `status`."""
    repeats: int = Field(1, ge=1, le=1000)
    """How often all the main rows are shown. The column `repetition` counts the rounds."""
    retries: int = Field(2, ge=0, le=20)
    """How often a trial comes again, later, after fixation broke in it."""
    balanced: bool = True
    """Whether `gazelab check` expects as many trials under each value of the column `list`."""

    @field_validator("instructions", mode="before")
    @classmethod
    def _one_page(cls, pages: Any) -> Any:
        return [pages] if isinstance(pages, str) else pages

    @model_validator(mode="after")
    def _check(self) -> Self:
        check_script(self.steps)
        if self.steps and self.python:
            raise ValueError("it has both steps and python. Keep one.")
        if (self.max_run or self.shuffle_within) and not self.shuffle:
            raise ValueError("max_run and shuffle_within need shuffle = true. Add it.")
        named = [*columns_named(self.steps), *self.max_run, *filter(None, [self.shuffle_within])]
        if named and not self.list:
            raise ValueError(f"it uses the column '{named[0]}', and has no list. Name one.")
        return self


def run_steps(trial: RunningTrial) -> None:
    for step in trial.planned.steps:
        trial.do(step)
