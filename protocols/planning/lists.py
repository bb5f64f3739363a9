"""Reading a study's lists: a row for each trial, with its steps filled in."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import TYPE_CHECKING, cast, get_args

from protocols.planning.planned import PlannedTrial, Row
from protocols.settings import ProtocolSettings
from protocols.steps.answers import OWN_COLUMNS, Answer, Value
from protocols.steps.base import Step
from protocols.steps.rehearsal import rehearse_planned
from protocols.steps.script import (
    cells_meaning_false,
    columns_named,
    fill,
    number_columns,
    with_roles,
    word_columns,
)
from protocols.steps.show import Show, measured_steps
from protocols.tasks.registry import task_function
from protocols.tasks.settings import MAX_VISITS, ListTask
from stimuli_tools.catalogue import Catalogue, Kind
from stimuli_tools.common.errors import Faults, InputError
from stimuli_tools.common.names import free_names
from stimuli_tools.content import file_name
from stimuli_tools.listed import Originals

# Only reading a list needs pandas, for which a command such as `status` should not wait.
if TYPE_CHECKING:
    import pandas as pd

    from stimuli_tools.common.user_table import UserTable

MAX_ROWS = 20_000
MAX_TRIALS = 5_000
"""For one participant in one task."""
MAX_VIDEOS = 20
"""In one trial. The first frames of all are in memory before it begins."""
_SPECIAL = ("kind", "list", "visit")
_Cells = list[tuple[str, dict[str, Value], dict[str, str], dict[str, Value]]]
"""For each row: its origin, its columns, and the text and value of those that steps name."""


Lists = Mapping[str, Sequence[Row]]
"""The rows of each task."""


def read_lists(settings: ProtocolSettings, root: Path, catalogue: Catalogue | None = None) -> Lists:
    """Read and check every list. Paths count from `root`.

    With a `catalogue`, the tasks that generate their rows from it are among the result.
    """
    from stimuli_tools.common.user_table import code_columns

    spellings: dict[str, str] = {}
    tasks = {n: task for n, task in settings.active_tasks.items() if isinstance(task, ListTask)}
    tables = {name: _read_table(task, root) for name, task in tasks.items() if task.list}
    codes = code_columns(tables.values())
    lists = {}
    for name, task in tasks.items():
        cells = _read_cells(task, tables[name], codes, spellings) if task.list else None
        lists[name] = _read_task(name, task, settings, cells or [(f"tasks.{name}", {}, {}, {})])
    for name, rows in lists.items():
        own = list_names({name: rows})
        if own and (lacking := [each for each in list_names(lists) if each not in own]):
            raise InputError(
                f"{cast(ListTask, settings.active_tasks[name]).list}: no row has '{lacking[0]}' in "
                "the column 'list', as another task has. Give every task the same lists."
            )
    renamed = _new_names([row for rows in lists.values() for row in rows], settings)
    return (settings.generate_rows(catalogue) if catalogue else {}) | {
        name: [
            replace(row, renamed={old: new for old, new in renamed.items() if old in row.columns})
            for row in rows
        ]
        for name, rows in lists.items()
    }


def list_names(lists: Lists) -> list[str]:
    """The values of the column `list`, in the order in which they first appear."""
    names = (row.list_name for rows in lists.values() for row in rows)
    return list(dict.fromkeys(filter(None, names)))


def _new_names(rows: Sequence[Row], settings: ProtocolSettings) -> dict[str, str]:
    """All tasks share one table, so a name that any of them fills is taken in every list."""
    ours = OWN_COLUMNS.union(["rating_rt_ms"], *(row.filled for row in rows))
    if any(isinstance(t, ListTask) and t.repeats > 1 for t in settings.active_tasks.values()):
        ours.add("repetition")
    if _has_own_rating(settings) or any(
        isinstance(r.columns.get("rating"), str | bool) for r in rows
    ):
        ours.add("rating")  # The dataset holds numbers on one scale there.
    return free_names(dict.fromkeys(name for row in rows for name in row.columns), ours)


def _has_own_rating(settings: ProtocolSettings) -> bool:
    return any(task.rating_of for task in settings.active_tasks.values())


def _read_task(name: str, task: ListTask, settings: ProtocolSettings, cells: _Cells) -> list[Row]:
    function, script, faults = task_function(settings, name), with_roles(task.steps), Faults()
    sizes = Counter(columns.get("list") for _, columns, _, _ in cells)
    if (sizes.pop(None, 0) + max(sizes.values(), default=0)) * task.repeats > MAX_TRIALS:
        raise InputError(
            f"study.toml: {name} has over {MAX_TRIALS:,} trials a participant. Use fewer rows or "
            "repeats."
        )
    rows, false_cells = [], cells_meaning_false(script, [texts for _, _, texts, _ in cells])
    for origin, columns, texts, values in cells:
        row = Row(origin, cast(Kind, columns.get("kind") or "main"), columns)
        with faults.at(origin):
            if script:
                steps = tuple(fill(script, row.kind, texts, values, false_cells))
                row = replace(row, steps=steps, filled=_check_steps(steps))
            else:
                planned = PlannedTrial(task=name, trial=1, kind=row.kind, row=columns)
                good, bad = (
                    rehearse_planned(function, planned, settings, well=well)
                    for well in (True, False)
                )
                row = replace(
                    row,
                    steps=tuple(good.steps),
                    other_steps=tuple(bad.steps),
                    filled=frozenset(good.values | bad.values),
                )
            _check_row(row, is_rating_taken=_has_own_rating(settings))
            rows.append(row)
    faults.raise_any()
    return rows


def _read_table(task: ListTask, root: Path) -> UserTable:
    from stimuli_tools.common.user_table import read_table

    try:
        path = root / Originals(root).find(file_name(task.list))
    except InputError as error:
        raise InputError(f"study.toml: list = '{task.list}', but {error}") from None
    words = word_columns(task.steps)
    expect = [*columns_named(task.steps), *_SPECIAL]
    table = read_table(path, expect=expect, text_columns=words, blank=[""], is_list=True)
    if not 0 < len(table.text) <= MAX_ROWS:
        raise InputError(f"{path}: it has {len(table.text):,} rows. Give it 1 to {MAX_ROWS:,}.")
    return table


def _read_cells(
    task: ListTask, table: UserTable, codes: set[str], spellings: dict[str, str]
) -> _Cells:
    for column in task.ordering_columns:
        table.require(column)
    used = {name: table.require(name) for name in columns_named(task.steps)}
    # A cell that could be misread as a duration or a size stops here.
    numbers = {used[name]: table.numbers(name) for name in number_columns(task.steps)}
    # What participants read as 50% or $2.50 is recorded as that, and not as 0.5 or 2.5.
    shown = [used[name] for name in word_columns(task.steps) if used[name] in table.stored]
    with_units = [name for name in shown if table.text[name].str.contains(r"[^\d.,-]").any()]
    typed = table.typed(["list", "kind", *codes, *with_units]).astype(object)
    columns = _with_special_columns(table, typed, spellings)
    for column, cells in numbers.items():
        typed[column] = cells.convert_dtypes().astype(object)
    texts = table.text.fillna("").to_dict("index")
    values, rows = (each.where(each.notna(), None).to_dict("index") for each in (typed, columns))
    return [
        (
            f"{task.list}, line {line}",
            rows[line],
            {name: texts[line][column] for name, column in used.items()},
            {name: values[line][column] for name, column in used.items()},
        )
        for line in table.text.index
    ]


def _with_special_columns(
    table: UserTable, typed: pd.DataFrame, spellings: dict[str, str]
) -> pd.DataFrame:
    found = {name: column for name in _SPECIAL if (column := table.find(name))}
    columns = typed.rename(columns={column: name for name, column in found.items()})
    if "kind" in found:
        columns["kind"] = table.text[found["kind"]].str.lower().fillna("main")
        odd = ~columns["kind"].isin(get_args(Kind))
        if odd.any():
            raise table.fault(
                found["kind"],
                odd,
                "is not practice, main or attention. If the column is your own, rename it.",
            )
    if "list" in found:
        names = table.text[found["list"]].dropna().str.replace(r"^(\d+)[.,]0+$", r"\1", regex=True)
        columns["list"] = names.map(lambda name: spellings.setdefault(name.casefold(), name))
    if "visit" in found:
        visits = table.numbers("visit")
        odd = visits.notna() & ~visits.isin(range(1, MAX_VISITS + 1))
        if odd.any():
            raise table.fault(found["visit"], odd, "is no visit. Write 1, 2 and so on.")
    if "is_private" in columns:
        columns["is_private"] = table.flags("is_private")
    return columns.astype(object)


def _check_steps(steps: Sequence[Step]) -> frozenset[str]:
    """Return the columns that they fill."""
    written: set[str] = set()
    for step in steps:
        if (
            isinstance(step, Show)
            and step.is_empty
            and not (step.caption or step.dot or step.sound)
        ):
            raise InputError(
                "a step has nothing to show, as its cell is empty. Fill it, or let the step be "
                'skipped with when = "{column}".'
            )
        columns = step.columns(Answer(correct=step.is_right())).keys()
        if twice := written & columns:
            raise InputError(f"two steps fill the column '{min(twice)}'. Name them differently.")
        written |= columns
    return frozenset(written).union(filter(None, (step.duration_column for step in steps)))


def _check_row(row: Row, *, is_rating_taken: bool) -> None:
    if not measured_steps(row.steps):
        raise InputError("none of its steps is measured. Give a `show` of it stimulus = true.")
    shows = (step for step in row.steps if isinstance(step, Show) and step.is_animated)
    if sum(bool(item.video) for step in shows for item in step.all_items) > MAX_VIDEOS:
        raise InputError(f"it has over {MAX_VIDEOS} videos. Join them, or use several trials.")
    if row.kind == "attention" and "correct" not in row.filled:
        raise InputError(
            "an attention check needs a right answer. Give a step `correct`, and answer = true."
        )
    ours = OWN_COLUMNS - {"correct", "timed_out", "drift_deg"}
    if taken := row.filled & {*ours, *_SPECIAL, "repetition", "is_private"}:
        raise InputError(f"gazelab fills the column '{min(taken)}' itself. Choose another name.")
    if any(step.name == "rating" and step.do in ("choose", "type") for step in row.steps) or (
        is_rating_taken and "rating" in row.filled
    ):
        raise InputError("the column 'rating' is kept for the study's scale. Rename that step.")
