"""What every task has, and the registry of those that are written in Python."""

from collections.abc import Callable
from typing import Annotated

from pydantic import Field

from protocols.steps.functions import RunningTrial
from stimuli_tools.common.registry import Registry
from stimuli_tools.common.settings import Settings

MAX_VISITS = 100

TaskFunction = Callable[[RunningTrial], object]
TASKS: Registry[TaskFunction] = Registry("task")


def register_task(name: str, function: TaskFunction) -> TaskFunction:
    """Add a task that is written in Python, for ``[session] tasks`` to name.

    Parameters
    ----------
    function
        Runs one trial, by calling steps with the trial that it is given. It is also rehearsed for
        each row, so it must keep no state of its own: ``trial.earlier`` has the finished trials.

    Examples
    --------
    >>> from protocols import fixate, show
    >>> def glance(trial):
    ...     fixate(trial)
    ...     answer = show(trial, text=trial.row["word"], keys=["f", "j"], seconds=2)
    ...     trial.values["was_quick"] = not answer.timed_out and answer.rt_ms < 600
    >>> _ = register_task("glance_at_a_word", glance)
    """
    return TASKS.register(name, function)


class Task(Settings):
    """The settings that every task has."""

    instructions: tuple[str, ...] = Field((), max_length=50)
    """The pages before the task."""
    break_every: int = Field(0, ge=0, le=10_000)
    """A further break, with a new calibration, after every so many trials. 0 means none."""
    visits: tuple[Annotated[int, Field(ge=1, le=MAX_VISITS)], ...] = ()
    """The visits at which it runs, such as [2]. Empty means every visit."""

    def runs_at(self, visit: int) -> bool:
        return not self.visits or visit in self.visits
