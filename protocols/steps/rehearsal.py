"""Running a Python task with nobody there, to learn its screens and its faults beforehand."""

import inspect
import sys
import traceback
from collections.abc import Callable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress

from protocols.planning.planned import PlannedTrial
from protocols.settings import ProtocolSettings
from protocols.steps.answers import Answer, Value, storable
from protocols.steps.base import Draw, Step
from protocols.steps.functions import RunningTrial, checked_trigger
from protocols.steps.script import MAX_STEPS
from protocols.steps.waits import Fixate
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.messages import check_mark

_DEVICE_WRITES = (
    ("serial", "Serial", "write"),
    ("pylsl", "StreamOutlet", "push_sample"),
    ("pylsl", "StreamOutlet", "push_chunk"),
    ("psychopy.parallel", "ParallelPort", "setData"),
    ("psychopy.parallel", "ParallelPort", "setPin"),
)
"""The module, class and method by which tasks usually send triggers of their own."""


class _EndlessError(Exception):
    """The task goes on until it gets another answer."""


class Rehearsal:
    """Stands in for a trial. It answers each step at once: rightly, or else as badly as it can."""

    is_rehearsal = True

    def __init__(self, planned: PlannedTrial, settings: ProtocolSettings, *, well: bool) -> None:
        self.planned, self.settings = planned, settings
        self.row = dict(planned.row)
        self.values: dict[str, Value] = {}
        self.earlier: list[dict[str, Value]] = []
        self.steps: list[Step] = []
        self.drawings: dict[int, Draw] = {}
        """The `draw` of each step that has one, by its place in `steps`."""
        self._well = well

    def mark(self, text: str) -> None:
        check_mark(str(text))

    def trigger(self, code: int) -> None:
        checked_trigger(code)

    def end_task(self) -> None:
        pass

    def do(self, step: Step, draw: Draw | None = None) -> Answer:
        if len(self.steps) >= MAX_STEPS:
            raise _EndlessError
        if draw:
            self.drawings[len(self.steps)] = draw
        self.steps.append(step)
        answer = step.rehearse(well=self._well)
        if isinstance(step, Fixate):
            self.values["drift_deg"] = 0.0
        self.values |= step.columns(answer)
        return answer


def rehearse(
    task: Callable[[RunningTrial], object], row: Mapping[str, Value] | None = None
) -> Rehearsal:
    """Run one trial of a Python task with no window, giving the right answers at once.

    Parameters
    ----------
    task
        The task's function.
    row
        The row of the list that the trial has.

    Returns
    -------
    Rehearsal
        Its `steps` are those that the task took, and its `values` the columns that it filled.

    Examples
    --------
    >>> from protocols import fixate, show
    >>> def glance(trial):
    ...     fixate(trial)
    ...     show(trial, image=trial.row["file"], seconds=0.2)
    >>> [step.do for step in rehearse(glance, {"file": "cat.png"}).steps]
    ['fixate', 'show']
    """
    planned = PlannedTrial(task="task", trial=1, kind="main", row=dict(row or {}))
    return rehearse_planned(task, planned, ProtocolSettings())


def rehearse_planned(
    task: Callable[[RunningTrial], object],
    planned: PlannedTrial,
    settings: ProtocolSettings,
    *,
    well: bool = True,
) -> Rehearsal:
    rehearsal = Rehearsal(planned, settings, well=well)
    with naming_users_faults(task), _devices_muted(), suppress(_EndlessError):
        task(rehearsal)
    rehearsal.values = storable(rehearsal.values)
    return rehearsal


@contextmanager
def _devices_muted() -> Iterator[None]:
    """A task that writes to a port or a stream by itself must not do so in a rehearsal."""
    from unittest.mock import patch

    with ExitStack() as patches:
        for module, owner, method in _DEVICE_WRITES:
            if device := getattr(sys.modules.get(module), owner, None):
                patches.enter_context(patch.object(device, method, lambda *_, **__: None))
        yield


@contextmanager
def naming_users_faults(
    task: Callable[..., object], *passing: type[BaseException]
) -> Iterator[None]:
    """Turn an error that passed through a user's file into a message with its line."""
    try:
        yield
    except passing:
        raise
    except (Exception, SystemExit) as error:
        file = getattr(getattr(inspect.unwrap(task), "__code__", None), "co_filename", None)
        theirs = [
            each for each in traceback.extract_tb(error.__traceback__) if each.filename == file
        ]
        if not theirs or task.__module__.startswith("protocols."):
            raise
        cause = str(error) if isinstance(error, InputError) else f"{type(error).__name__}: {error}"
        if isinstance(error, SystemExit):
            cause = "the task tried to end the program. To end the task, call trial.end_task()."
        raise InputError(f"{theirs[-1].filename}, line {theirs[-1].lineno}: {cause}") from error
