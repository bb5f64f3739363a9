"""The rows of a list, and a participant's trials, as plain data."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple, cast

from protocols.steps.answers import Value
from protocols.steps.base import Step
from protocols.steps.kinds import StoredStep
from protocols.steps.script import columns_named
from protocols.steps.show import Show, measured_steps
from stimuli_tools.catalogue import Kind, Picture
from stimuli_tools.common.settings import Sparse
from stimuli_tools.common.table_rows import name_key
from stimuli_tools.layout import Stimulus


class Place(NamedTuple):
    """A participant's place in the design. `seat` counts from 0 among those who share the rest."""

    block: int = 1
    seat: int = 0
    list_name: str | None = None
    group: str | None = None


@dataclass(frozen=True, eq=False)
class Row:
    """One row of a list."""

    origin: str
    kind: Kind
    columns: dict[str, Value]
    steps: tuple[Step, ...] = ()
    other_steps: tuple[Step, ...] = ()
    """What a task in Python does after wrong answers."""
    filled: frozenset[str] = frozenset()
    """The columns that its steps fill."""
    renamed: dict[str, str] = field(default_factory=dict)
    """What trials.csv calls those of its own columns that have a name of gazelab's."""
    block: int | None = None
    """A generated row may be for the participants of one block only."""
    stimulus: str = ""
    """A generated row may say what its stimulus is called."""

    @property
    def list_name(self) -> str | None:
        return cast(str | None, self.columns.get("list"))

    def is_for(self, place: Place, visit: int) -> bool:
        return (
            self.list_name in (None, place.list_name)
            and self.block in (None, place.block)
            and self.columns.get("visit") in (None, visit)
        )


class PlannedTrial(Sparse, frozen=True):
    """One trial, before it is run."""

    task: str
    trial: int
    kind: Kind
    stimulus: Stimulus | None = None
    """The first screen that is measured."""
    later_screens: dict[str, Stimulus] = {}
    """The other measured screens, each under the name of its step or page."""
    visit: int = 1
    origin: str = ""
    """The list and the line that it comes from."""
    row: dict[str, Value] = {}
    renamed: dict[str, str] = {}
    """What trials.csv calls those columns of the row that have a name of gazelab's."""
    repetition: int = 0
    """Counts the row's showings from 1, in a task with `repeats`."""
    steps: tuple[StoredStep, ...] = ()
    """With the row's values filled in. For a task in Python, those of its rehearsal."""
    seed: int = 0
    """For what is left to chance within the trial."""
    turn: int = 0
    """The target's place where a shuffle is balanced."""

    @property
    def key(self) -> tuple[str, int]:
        return self.task, self.trial

    @property
    def measured_steps(self) -> list[Show]:
        return measured_steps(self.steps)

    @property
    def stimuli(self) -> list[Stimulus]:
        """All its measured screens."""
        return [*filter(None, [self.stimulus]), *self.later_screens.values()]

    @property
    def columns(self) -> dict[str, Value]:
        """What trials.csv says of it before any answer."""
        known: dict[str, Value] = {"task": self.task, "trial": self.trial, "kind": self.kind}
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
    has_blocks: bool = False
    """Whether the participant's block decided any of the rows."""
    rating_of: str | None = None
    """What the column `rating` measures, if one of the tasks declares that."""
    refresh_hz: float = 60.0
    """Random durations are whole frames of this rate."""

    @property
    def tasks(self) -> list[str]:
        return list(dict.fromkeys(trial.task for trial in self.trials))

    @property
    def visit(self) -> int:
        return self.trials[-1].visit if self.trials else 1

    def followed_by(self, later: "SessionPlan") -> "SessionPlan":
        both = {"trials": self.trials + later.trials, "pictures": self.pictures | later.pictures}
        declared = {
            "has_blocks": self.has_blocks or later.has_blocks,
            "rating_of": self.rating_of or later.rating_of,
        }
        return later.model_copy(update=both | declared)

    def trials_of(self, task: str) -> list[PlannedTrial]:
        return [trial for trial in self.trials if trial.task == task]


def page_label(step: str, page: int) -> str:
    """What a page of a long text is called. The first has its step's own name."""
    return step if page == 1 else f"{step}_page{page}"


def stimulus_columns(stimulus: Stimulus | None) -> dict[str, Value]:
    if stimulus is None:
        return {"stimulus": None, "target_image": None}
    return {"stimulus": stimulus.id, "target_image": stimulus.target_image}


def used_columns(
    table: Mapping[str, Any], rows: Iterable[Mapping[str, Value]], code: str
) -> list[str]:
    """The columns of a list that decide what participants go through. The others describe it.

    `table` is the task's in study.toml. Without steps there, the columns that the task's Python
    `code` has in quotes count, as image1 does for "image", and without code, all of them.
    """
    columns = list(dict.fromkeys(name for row in rows for name in row))
    if table.get("steps"):
        named = set(map(name_key, columns_named(table["steps"])))
        used = [name for name in columns if name_key(name) in named]
    elif code:
        quoted = {text.rstrip("_") for text in re.findall(r"(?<=['\"])[^'\"{\n]+(?=['\"{])", code)}
        used = [name for name in columns if {name, name.rstrip("0123456789_")} & quoted]
    else:
        used = columns
    return list(dict.fromkeys([*used, "kind", "list", "visit"]))


def stored_list(rows: Iterable[Mapping[str, Value]], columns: list[str]) -> dict[str, Any]:
    """A list as the conditions hold it: only these columns, and no cell that has its default."""
    cells = [{name: row[name] for name in columns if row.get(name) is not None} for row in rows]
    for row in (row for row in cells if row.get("kind") == "main"):
        del row["kind"]
    return {"columns": columns, "rows": cells}
