"""How the conditions of two visits differ, in plain words."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from difflib import SequenceMatcher
from itertools import zip_longest
from typing import Any

from protocols.storage.records import Conditions
from stimuli_tools.catalogue import Fingerprint
from stimuli_tools.common.errors import counted, some
from study.design.wording import Cells, cell_text, is_same_item, item_columns

_SHOWN_CHARS = 70
_MOST_NAMED = 3
_MOST_PAIRED = 200
"""Of more rows than this that went and came, none is taken for an edited one."""
_RIG_WORDS = {
    "screen.distance_mm": "the viewing distance",
    "screen.width_mm": "the screen's width",
    "screen.height_mm": "the screen's height",
    "screen.width_px": "the screen's resolution",
    "screen.height_px": "the screen's resolution",
    "monitor.refresh_hz": "the refresh rate",
    "tracker.rate_hz": "the sampling rate",
    "tracker.calibration_area": "the calibrated area",
}
_MEASURED = {
    "first": "only one screen of a trial is now measured",
    "all": "other screens than the first are now measured; to measure only one, give its step "
    "stimulus = true",
}
_UNSEEN_KEYS = ("list", "balanced")
"""Keys of a task that no participant notices. The list's rows are compared by themselves."""


def design_differences(earlier: Conditions, later: Conditions) -> list[str]:
    """One sentence for each difference. What only one of the two has stored is not compared."""
    tasks = [task for task in earlier["lists"] if task in later["lists"]]
    sentences = [
        *_rig_changes(earlier["rig.toml"], later["rig.toml"]),
        *_settings_changes(earlier, later),
        *(sentence for task in tasks for sentence in _list_changes(task, earlier, later)),
        *_file_changes(earlier["files"], later["files"]),
        *(
            f"The Python code of the task {task} changed"
            for task, digest in earlier["code"].items()
            if later["code"].get(task, digest) != digest
        ),
        *(
            f"In the task {task}, {_MEASURED[now]}"
            for task, now in later.get("measured", {}).items()
            if earlier.get("measured", {}).get(task, now) != now
        ),
    ]
    return [f"{sentence}." for sentence in sentences]


def changed_values(earlier: Any, later: Any, place: str = "") -> Iterator[str]:
    """Name each value that differs between two tables of settings, by its keys."""
    if isinstance(earlier, Mapping) and isinstance(later, Mapping):
        for key in {**earlier, **later}:
            yield from changed_values(
                earlier.get(key), later.get(key), f"{place}.{key}".lstrip(".")
            )
    elif earlier == later:
        return
    elif _are_tables(earlier) and _are_tables(later):
        yield from _changed_tables(earlier, later, place)
    elif earlier is None:
        yield f"{place} was added, as {_shown(later)[0]}"
    elif later is None:
        yield f"{place} was removed"
    else:
        yield "{} was {} and is now {}".format(place, *_shown(earlier, later))


def _rig_changes(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> Iterator[str]:
    for table, values in earlier.items():
        for key in (key for key in values if key in later.get(table, ())):
            place = f"{table}.{key}"
            for change in changed_values(values[key], later[table][key], place):
                meaning = f" ({_RIG_WORDS[place]})" if place in _RIG_WORDS else ""
                yield f"In rig.toml, {change}{meaning}"


def _settings_changes(earlier: Conditions, later: Conditions) -> Iterator[str]:
    """A task that runs in only one of the two is named once, by ``session.tasks``."""
    then, now = (running_tasks(each["study.toml"]) for each in (earlier, later))
    shared = [task for task in then if task in now]

    def noticed(conditions: Conditions) -> dict[str, Any]:
        settings = conditions["study.toml"]
        tables = {task: settings["tasks"].get(task, {}) for task in shared}
        for task in shared:
            if all(each.get("measured", {}).get(task) == "first" for each in (earlier, later)):
                tables[task] = _without_marks_of_first_screen(tables[task])
        return settings | {
            "session": settings.get("session", {}) | {"extensions": None},
            "tasks": {task: table | dict.fromkeys(_UNSEEN_KEYS) for task, table in tables.items()},
        }

    for change in changed_values(noticed(earlier), noticed(later)):
        yield f"In study.toml, {change}"


def _without_marks_of_first_screen(task: dict[str, Any]) -> dict[str, Any]:
    """Where only the first screen was measured anyway, saying so with ``stimulus`` is no change."""
    steps = [dict(step) for step in task.get("steps") or ()]
    for number, show in enumerate(step for step in steps if step.get("do") == "show"):
        if show.get("stimulus") == (number == 0):
            del show["stimulus"]
    return task | {"steps": steps}


def running_tasks(settings: dict[str, Any]) -> list[str]:
    return list(settings.get("session", {}).get("tasks") or settings["tasks"])


def _are_tables(value: Any) -> bool:
    return isinstance(value, list) and all(isinstance(each, Mapping) for each in value)


def _changed_tables(earlier: list[Any], later: list[Any], place: str) -> Iterator[str]:
    """Steps or questions, of which some may have been added or removed among the others."""
    then, now = ([json.dumps(each, sort_keys=True) for each in side] for side in (earlier, later))
    for change, a, b, c, d in SequenceMatcher(None, then, now, autojunk=False).get_opcodes():
        for old, new in zip_longest(range(a, b), range(c, d)) if change != "equal" else ():
            if new is None:
                yield f"{_table_name(place, old, earlier[old])} was removed"
            elif old is None:
                yield f"{_table_name(place, new, later[new])} was added"
            else:
                name = _table_name(place, new, later[new])
                yield from (f"{name}: {each}" for each in changed_values(earlier[old], later[new]))


def _table_name(place: str, index: int, table: Mapping[str, Any]) -> str:
    label = table.get("name") or table.get("id") or table.get("do")
    return f"number {index + 1}{f' ({label})' if label else ''} of {place}"


def _list_changes(task: str, earlier: Conditions, later: Conditions) -> Iterator[str]:
    lists = earlier["lists"][task], later["lists"][task]
    columns = [name for name in lists[0]["columns"] if name in lists[1]["columns"]]
    limits = [each["only"] for each in lists if "only" in each]
    old, new = (
        [tuple(cell_text(row.get(name)) for name in columns) for row in _within(each, limits)]
        for each in lists
    )
    table = later["study.toml"]["tasks"].get(task, {})
    place = f"In {table.get('list') or f'the task {task}'}"
    gone, come = (
        [dict(zip(columns, cells, strict=True)) for cells in surplus.elements()]
        for surplus in (Counter(old) - Counter(new), Counter(new) - Counter(old))
    )
    if not (gone or come) and old != new and table.get("shuffle") is False:
        yield f"{place}, the order of the rows changed"
    item_keys = item_columns(lists[0]["rows"], columns)
    edits = list(_take_edited(gone, come, item_keys)) if len(gone + come) <= _MOST_PAIRED else []
    if edits:
        yield f"{place}, {counted(len(edits), 'row')} changed: {some(edits, _MOST_NAMED)}"
    for rows, verb in ((come, "added"), (gone, "removed")):
        if rows:
            names = some((row_name(row, item_keys) for row in rows), _MOST_NAMED)
            were = "was" if len(rows) == 1 else "were"
            yield f"{place}, {counted(len(rows), 'row')} {were} {verb}: {names}"


def _within(stored: Mapping[str, Any], limits: Sequence[Cells]) -> list[Cells]:
    """The rows that belong to the list and the visit of each of the `limits`."""
    return [
        row
        for row in stored["rows"]
        if all(row.get(key) in (None, value) for limit in limits for key, value in limit.items())
    ]


def _take_edited(gone: list[Any], come: list[Any], item_keys: Sequence[str]) -> Iterator[str]:
    """Take each row that was only edited out of both lists, and say how."""
    for old in list(gone):
        new = next((row for row in come if is_same_item(old, row, item_keys)), None)
        if new is not None:
            gone.remove(old)
            come.remove(new)
            changes = " and ".join(changed_values(old, new))
            is_named = any(old[name] != new[name] for name in item_keys)
            yield changes if is_named else f"{changes} for {row_name(old, item_keys)}"


def row_name(row: Cells, item_keys: Sequence[str]) -> str:
    cells = [row[name] for name in item_keys if row[name]] or [c for c in row.values() if c]
    return _shown(" ".join(map(str, cells)))[0] if cells else "a row"


def _file_changes(earlier: Mapping[str, Any], later: Mapping[str, Any]) -> Iterator[str]:
    replaced = [
        name
        for name, stored in earlier.items()
        if name in later and not Fingerprint(*stored).matches(Fingerprint(*later[name]))
    ]
    if replaced:
        yield f"The content of {counted(len(replaced), 'file')} changed: {some(replaced, 3)}"


def _shown(*values: Any) -> list[str]:
    """Values as short texts. Long ones are cut around the first place where they differ."""
    texts = [cell_text(value) if isinstance(value, float) else repr(value) for value in values]
    first = next((n for n, chars in enumerate(zip_longest(*texts)) if len(set(chars)) > 1), 0)
    start = max(0, first - _SHOWN_CHARS // 2) if max(map(len, texts)) > _SHOWN_CHARS else 0
    end = start + _SHOWN_CHARS
    return [
        f"{'...' if start else ''}{text[start:end]}{'...' if text[end:] else ''}" for text in texts
    ]
