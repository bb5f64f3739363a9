"""The tasks. To add one, subclass `Task` and give it a line in `Tasks`."""

from typing import Self

from pydantic import model_validator

from protocols.tasks.base import Task
from protocols.tasks.free_viewing import FreeViewing
from protocols.tasks.search import Search
from stimuli_tools.common.settings import Settings


class Tasks(Settings):
    """Each participant does every task, in random order, with a break in between."""

    free_viewing: FreeViewing = FreeViewing()
    search: Search = Search()

    @property
    def active(self) -> dict[str, Task]:
        return {name: task for name, task in self if task.trials}

    @model_validator(mode="after")
    def _check_any(self) -> Self:
        if not self.active:
            raise ValueError("every task has trials = 0. Give one some trials.")
        return self
