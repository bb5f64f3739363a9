"""The steps of a task as study.toml has them, with ``{column}`` where a row's value goes."""

import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import cache
from typing import Any, Literal, get_args, get_origin

from pydantic import BaseModel, ValidationError

from protocols.steps.answers import Value
from protocols.steps.base import Step
from protocols.steps.kinds import STEPS
from protocols.steps.show import NAMES_STAY
from stimuli_tools.catalogue import Kind
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.settings import suggest, validate
from stimuli_tools.common.table_rows import MISSING
from stimuli_tools.content import ScreenItem
from stimuli_tools.motion import Move
from stimuli_tools.sound import Sound

Written = dict[str, Any]

MAX_STEPS = 200
_CONDITIONS = ("only", "when")
_FIXED = ("do", "name", "stimulus", "answer", "only")
_SHOWN = ("image", "video", "text", "shape")
"""The keys of an item that say what it shows."""
_CONTENT = ("image", "images", "video", "text", "items", "sound")
_TABLES: dict[str, type[BaseModel]] = {"sound": Sound, "move": Move}
"""The keys whose value may be a table with keys of its own."""
_PLACEHOLDER = re.compile(r"\{\{|\}\}|\{([^{}]+)\}")
_ZERO, _ONE = ("0", "0.0", "0,0"), ("1", "1.0", "1,0")
_NO, _YES = ("false", "falsch", "no", "nein"), ("true", "wahr", "yes", "ja")


def check_script(steps: Sequence[Written]) -> None:
    """Raise a ValueError for whatever is wrong in any row."""
    for number, step in enumerate(steps, start=1):
        try:
            _check_step(step)
        except ValueError as error:
            raise ValueError(f"step {number}: {error}") from None
    if steps and not any(step["do"] == "show" for step in steps):
        raise ValueError('no step shows anything. Add one with do = "show".')


def columns_named(value: Any) -> Iterator[str]:
    """The columns that a step, or one of its values, takes from the list."""
    if isinstance(value, str):
        yield from filter(None, _PLACEHOLDER.findall(value))
    elif isinstance(value, dict | list | tuple):
        for part in value.values() if isinstance(value, dict) else value:
            yield from columns_named(part)


def word_columns(steps: Sequence[Written]) -> list[str]:
    """The columns that participants read or give. There, NA and a full stop are not missing."""
    return _columns_of_keys(steps, "keys", "correct")


def number_columns(steps: Sequence[Written]) -> list[str]:
    """The columns that give a step a number, such as a duration, a size or a position."""
    numbers = [
        value for model, key, value in _entries(steps) if _leaf_types(model, key) & {int, float}
    ]
    return list(columns_named(numbers))


def cells_meaning_false(
    steps: Sequence[Written], rows: Sequence[Mapping[str, str]]
) -> dict[str, tuple[str, ...]]:
    """For each column, the cells at which `when` skips a step, besides the empty ones.

    What a step shows is never a no. 0 is one only in a column of yes and no, or where it would be a
    duration or a size, and not where it is one digit among others.
    """
    shown, numbers = _columns_of_keys(steps, "image", "images", "video"), number_columns(steps)
    found: dict[str, tuple[str, ...]] = {}
    for column in columns_named([entry for _, key, entry in _entries(steps) if key == "when"]):
        cells = {row[column].strip().lower() for row in rows if row[column].strip() not in MISSING}
        if column in shown:
            found[column] = ()
        elif column in numbers or cells <= {*_ZERO, *_ONE, *_NO, *_YES}:
            found[column] = (*_ZERO, *_NO)
        else:
            found[column] = _NO
    return found


def with_roles(steps: Sequence[Written]) -> list[Written]:
    """Settle names, the measured steps and the trial's answer, which no skipped step may move."""
    steps = [dict(step) for step in steps]
    shows = [step for step in steps if step["do"] == "show"]
    if not any(step.get("stimulus") for step in shows):
        undecided = [step for step in shows if "stimulus" not in step]
        for step in [step for step in undecided if any(map(step.get, _CONTENT))] or undecided[:1]:
            step["stimulus"] = True
    if not any(step.get("answer") for step in steps):
        for step in _trials_answer([step for step in steps if "answer" not in step]):
            step["answer"] = True
    first_measured = next((step for step in shows if step.get("stimulus")), None)
    seen: Counter[str] = Counter()
    for step in steps:
        model = STEPS[step["do"]]
        step |= {k: step.get(k, False) for k in ("stimulus", "answer") if k in model.model_fields}
        if not step.get("name") and step is not first_measured:
            name = model.default_name
            seen[name] += 1
            step["name"] = f"{name}{seen[name]}" if seen[name] > 1 else name
            step["has_default_name"] = True
    for step in shows:
        _name_after_columns(step)
        if any(columns_named(step.get("target"))):
            step["may_lack_target"] = True
    return steps


def fill(
    steps: Sequence[Written],
    kind: str,
    texts: Mapping[str, str],
    values: Mapping[str, Value],
    false_cells: Mapping[str, Collection[str]],
) -> Iterator[Step]:
    """One row's steps. `texts` has its cells as they were written, and `values` their numbers.

    `false_cells` comes from `cells_meaning_false`.
    """

    def filled(model: type[BaseModel], written: Written) -> Written:
        given: Written = {}
        for key, value in written.items():
            if key == "items":
                items = [
                    (filled(ScreenItem, each), _is_skipped(each, texts, false_cells))
                    for each in value
                ]
                given[key] = [
                    _emptied(item, each) if is_skipped or not any(map(item.get, _SHOWN)) else item
                    for each, (item, is_skipped) in zip(value, items, strict=True)
                ]
            elif key in _TABLES and isinstance(value, dict):
                given[key] = filled(_TABLES[key], value)
            elif key in _TABLES:
                given[key] = _filled(value, texts, texts) or None
            elif key not in _CONDITIONS:
                cells = texts if _leaf_types(model, key) == {str} else values
                given[key] = _filled(value, texts, cells)
        return {key: value for key, value in given.items() if value is not None}

    for number, step in enumerate(steps, start=1):
        if kind not in _kinds(step) or _is_skipped(step, texts, false_cells):
            continue
        try:
            yield validate(STEPS[step["do"]], filled(STEPS[step["do"]], step), f"step {number}")
        except InputError as error:
            empty = [f"'{column}'" for column in columns_named(step) if not texts[column]]
            hint = f" The cell {' and '.join(dict.fromkeys(empty))} is empty." if empty else ""
            raise InputError(f"{error}{hint}") from None


def _check_step(step: Written) -> None:
    do = str(step.get("do", ""))
    if do not in STEPS:
        raise ValueError(f'there is no step do = "{do}". {suggest(do, STEPS)}')
    _refuse_unknown_keys(step, STEPS[do], _CONDITIONS)
    if wrong := [kind for kind in _kinds(step) if kind not in get_args(Kind)]:
        raise ValueError(f"only = {wrong[0]!r}. {suggest(str(wrong[0]), get_args(Kind))}")
    if fixed := [key for key in _FIXED if any(columns_named(step.get(key)))]:
        raise ValueError(f"{fixed[0]} is the same in every row, and cannot name a column.")
    items = step.get("items", [])
    if not isinstance(items, list | tuple) or not all(isinstance(item, dict) for item in items):
        raise ValueError('write items as [{ image = "cat.png" }, { text = "{word}" }].')
    for number, item in enumerate(items, start=1):
        try:
            _refuse_unknown_keys(item, ScreenItem, ["when"])
            if not item.keys() & _SHOWN:
                raise ValueError("it shows nothing. Give it an image, a video, a text or a shape.")
            _check_what_is_fixed(item, ScreenItem)
        except ValueError as error:
            raise ValueError(f"item {number}: {error}") from None
    if step.get("shuffle") is True and any(columns_named(step.get("names"))):
        raise ValueError(f"it takes its names from the list, but {NAMES_STAY}")
    plain = [{key: value for key, value in item.items() if key != "when"} for item in items]
    named = step | {"items": plain} if items else dict(step)
    _name_after_columns(named)
    _check_what_is_fixed(named, STEPS[do])


def _refuse_unknown_keys(written: Written, model: type[BaseModel], more: Iterable[str]) -> None:
    keys = [*(key for key, field in model.model_fields.items() if field.repr), *more]
    if unknown := [key for key in written if key not in keys]:
        raise ValueError(f"unknown key '{unknown[0]}'. {suggest(unknown[0], keys)}")
    for key in (key for key in _TABLES if isinstance(written.get(key), dict)):
        _refuse_unknown_keys(written[key], _TABLES[key], ())


def _check_what_is_fixed(written: Written, model: type[BaseModel]) -> None:
    """Validate the keys that name no column. The others are checked later, row by row."""
    given = {key: value for key, value in written.items() if key not in _CONDITIONS}
    open_keys = {key for key, value in given.items() if any(columns_named(value))}
    try:
        model.model_validate(given)
    except ValidationError as error:
        for fault in error.errors():
            key = fault["loc"][0] if fault["loc"] else None
            key = "seconds" if key == "up_to_s" else key
            if key not in open_keys and (key or not open_keys):
                cause = fault["msg"].removeprefix("Value error, ").rstrip(".")
                raise ValueError(f"{key}: {cause}." if key else f"{cause}.") from None


def _name_after_columns(step: Written) -> None:
    """Give each picture and text that has no name that of the one column which it comes from."""

    def column_of(value: Any) -> str:
        columns = list(columns_named(value))
        return columns[0] if len(columns) == 1 else ""

    if isinstance(step.get("images"), list | tuple) and any(columns_named(step["images"])):
        step["image_columns"] = [column_of(image) for image in step["images"]]
    if "items" in step:
        step["items"] = [
            {"name": column_of([item.get(key) for key in _SHOWN])} | item for item in step["items"]
        ]


def _trials_answer(steps: list[Written]) -> list[Written]:
    """The last step that has a right answer, and the screen whose response is the trial's."""
    asking = [
        step
        for step in steps
        if step.keys() & {"keys", "click"}
        or (step.keys() & {"until_gaze", "boundary", "boundary_px"} and "then" not in step)
    ]
    if scored := [step for step in asking if step.keys() & {"correct", "target"}]:
        return scored[-1:]
    asking.sort(key=lambda step: not step.get("stimulus"))
    return asking[:1] + [step for step in steps if "correct" in step][-1:]


def _entries(steps: Sequence[Written]) -> Iterator[tuple[type[BaseModel], str, Any]]:
    """Each key and value of the steps and of their items, with the model that it belongs to."""

    def entries(model: type[BaseModel], written: Written) -> Iterator[Any]:
        for key, value in written.items():
            if key == "items":
                yield from (entry for item in value for entry in entries(ScreenItem, item))
            elif key in _TABLES and isinstance(value, dict):
                yield from entries(_TABLES[key], value)
            else:
                yield model, key, value

    for step in steps:
        yield from entries(STEPS[step["do"]], step)


def _columns_of_keys(steps: Sequence[Written], *more_keys: str) -> list[str]:
    """The columns in what participants read, and in these further keys."""
    values = [
        value
        for model, key, value in _entries(steps)
        if key in more_keys or key in (model.read_keys if issubclass(model, Step) else ["text"])
    ]
    return list(columns_named(values))


@cache
def _leaf_types(model: type[BaseModel], key: str) -> frozenset[object]:
    """Which of str, int, float and bool a key's value is made of."""

    def leaves(annotation: Any) -> Iterator[object]:
        if any(annotation is each for each in (str, int, float, bool)):
            yield annotation
        elif get_origin(annotation) is not Literal:
            for part in get_args(annotation):
                yield from leaves(part)

    field = model.model_fields.get(key)
    return frozenset(leaves(field.annotation) if field else ())


def _is_skipped(
    written: Written, texts: Mapping[str, str], false_cells: Mapping[str, Collection[str]]
) -> bool:
    when = written.get("when", "yes")
    cell = str(_filled(when, texts, texts)).strip()
    says_no = false_cells.get(next(columns_named(when), ""), (*_ZERO, *_NO))
    return cell in MISSING or cell.lower() in says_no


def _emptied(item: Written, written: Written) -> Written:
    """An item that shows nothing holds its place, unless the cells for that are empty too."""
    return {
        key: value
        for key, value in item.items()
        if key not in _SHOWN and not (isinstance(value, list) and None in value)
    } | {"left_out": next(key for key in _SHOWN if key in written)}


def _kinds(step: Written) -> Sequence[Any]:
    only = step.get("only", get_args(Kind))
    return only if isinstance(only, list | tuple) else [only]


def _filled(value: Any, texts: Mapping[str, str], whole: Mapping[str, Value]) -> Any:
    if isinstance(value, list | tuple):
        return [_filled(part, texts, whole) for part in value]
    if isinstance(value, dict):
        return {key: _filled(part, texts, whole) for key, part in value.items()}
    if not isinstance(value, str):
        return value
    match = _PLACEHOLDER.fullmatch(value)
    if match and match[1]:
        return whole[match[1]]
    return _PLACEHOLDER.sub(lambda match: texts[match[1]] if match[1] else match[0][0], value)
