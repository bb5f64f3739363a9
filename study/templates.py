"""Writing settings as commented TOML. The comments are the settings' own docstrings."""

import inspect
import textwrap
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import tomlkit
from pydantic import BaseModel
from pydantic_core import to_jsonable_python

from stimuli_tools.common.errors import InputError
from stimuli_tools.geometry import GAZE3P_SCREEN
from study.folder import RIG_FILE, STUDY_FILE, Study
from study.settings import Rig, StudySettings

_WIDTH = 98


def create_study(
    root: Path, settings: StudySettings | None = None, rig: Rig | None = None
) -> Study:
    """Write study.toml and rig.toml, by default with the paper's design and screen."""
    files = {STUDY_FILE: settings or StudySettings(), RIG_FILE: rig or Rig(screen=GAZE3P_SCREEN)}
    for name in files:
        if (root / name).exists():
            raise InputError(f"{root / name} exists, and is never overwritten. Name a new folder.")
    root.mkdir(parents=True, exist_ok=True)
    for name, values in files.items():
        (root / name).write_text(as_toml(values), encoding="utf-8")
    return Study(root)


def as_toml(settings: BaseModel) -> str:
    return "\n".join(_table(settings, "", None)).strip() + "\n"


def _table(settings: BaseModel, path: str, description: str | None) -> Iterator[str]:
    yield ""
    yield from _comment(description or inspect.getdoc(type(settings)))
    yield f"[{path}]" if path else ""
    subtables: list[str] = []
    for name, field in type(settings).model_fields.items():
        value, place = getattr(settings, name), f"{path}.{name}".lstrip(".")
        if isinstance(value, BaseModel):
            subtables += _table(value, place, field.description)
        elif isinstance(value, dict) and value:
            subtables += ["", *_comment(field.description), f"[{place}]", *_pairs(value)]
        elif isinstance(value, tuple) and value and isinstance(value[0], BaseModel):
            subtables += ["", *_comment(field.description)]
            for row in value:
                subtables += [f"[[{place}]]", *_pairs(row.model_dump(exclude_defaults=True)), ""]
            subtables.pop()
        else:
            yield from _comment(field.description)
            example = (field.examples or ["..."])[0]
            yield f"# {name} = {_value(example)}" if value is None else f"{name} = {_value(value)}"
    yield from subtables


def _pairs(values: dict[Any, Any]) -> list[str]:
    return [
        f"{tomlkit.key(str(key)).as_string()} = {_value(value)}" for key, value in values.items()
    ]


def _value(value: Any) -> str:
    if isinstance(value, str) and "\n" in value:
        return tomlkit.string(value, multiline=True).as_string()
    if isinstance(value, tuple | list):
        items = [_value(item) for item in value]
        one_line = f"[{', '.join(items)}]"
        if len(one_line) < 70 or not any(" " in item for item in items):
            return one_line
        return "[\n" + "".join(f"  {item},\n" for item in items) + "]"
    return "{}" if value == {} else tomlkit.item(to_jsonable_python(value)).as_string()


def _comment(text: str | None) -> list[str]:
    paragraphs = (" ".join(paragraph.split()) for paragraph in (text or "").split("\n\n"))
    return [f"# {line}" for paragraph in paragraphs for line in textwrap.wrap(paragraph, _WIDTH)]
