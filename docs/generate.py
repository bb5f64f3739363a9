"""Writes the reference of commands, settings, columns and functions: ``python -m docs.generate``.

Each source yields entries, and all entries are set alike. A page keeps what stands above `MARK`.
"""

import ast
import importlib
import inspect
import json
import re
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, Literal, NamedTuple, get_args, get_origin, get_type_hints

import typer
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from analysis.dataset.schema import SAMPLES, TABLES
from analysis.features import FEATURES
from docs.surface import fields, members, models_in, public_modules
from protocols.steps.kinds import STEPS
from protocols.tasks.settings import ListTask
from stimuli_tools.motion import Move
from stimuli_tools.sound import Sound
from study.cli.app import build_app
from study.rig import Rig
from study.settings import StudySettings

FOLDER = Path(__file__).parent / "reference"
MARK = "<!-- `python -m docs.generate` writes the rest of this page. Edit the code instead. -->"
_LISTS = ("Parameters", "Returns", "Raises", "Attributes", "Yields")
_SHARED_TABLES: dict[type[BaseModel], str] = {Sound: "sound", Move: "move"}
"""Several keys take these, and each is described once."""


class Entry(NamedTuple):
    """A heading with its text in Markdown, and a table of plain text."""

    level: int
    title: str
    text: Sequence[str] = ()
    rows: Sequence[dict[str, str]] = ()


def page(name: str) -> str:
    """The page as it should be."""
    head = (FOLDER / name).read_text(encoding="utf-8").partition(MARK)[0]
    parts = [head, MARK]
    for entry in PAGES[name]():
        parts += [f"{'#' * entry.level} {entry.title}", *entry.text, _table(entry.rows)]
    return "\n\n".join(part.strip() for part in parts if part.strip()) + "\n"


def commands(command: Any = None, path: str = "gazelab") -> Iterator[Entry]:
    """From the help of each command."""
    for name, each in (command or typer.main.get_command(build_app())).commands.items():
        title = f"{path} {name}"
        if hasattr(each, "commands"):
            yield from commands(each, title)
            continue
        hints, usage, rows = get_type_hints(each.callback), title, []
        for one in each.params:
            flag, about = _flag(one, hints[one.name]), one.help or ""
            rows.append({"Argument": f"`{flag}`", "Default": _preset(one), "Meaning": about})
            if one.required or one.param_type_name == "argument":
                usage += f" {flag}"
        yield Entry(2, title, [_line(each.help), f"```text\n{usage} [OPTIONS]\n```"], rows)


def settings() -> Iterator[Entry]:
    """From the docstring under each field."""
    yield from _tables(Rig, "", "rig.toml")
    yield from _tables(StudySettings, "", "study.toml")
    yield Entry(2, "Steps", ["These are the values of `do` in a task's `steps`."])
    for name, step in STEPS.items():
        yield from _tables(step, name, f"`{name}`")
    for model, key in _SHARED_TABLES.items():
        yield from _tables(model, key, f"`{key}`")


def columns() -> Iterator[Entry]:
    """From the dataset's schema, and the registered features."""
    files = {f"{name}.csv": table for name, table in TABLES.items()} | {"Samples": SAMPLES}
    for file, table in files.items():
        rows = [
            {"Column": f"`{name}`", "Type": column.type, "Meaning": column.description}
            for name, column in table.items()
        ]
        yield Entry(2, file, rows=rows)
    for title, gaze_only in {"Features": True, "Features that no model is given": False}.items():
        rows = [
            {"Column": f"`{name}`", "Unit": feature.unit, "Meaning": feature.description}
            for name, feature in FEATURES.items()
            if feature.gaze_only == gaze_only
        ]
        yield Entry(2, title, rows=rows)


def api() -> Iterator[Entry]:
    """From the docstring of each name in an ``__all__``."""
    for module in map(importlib.import_module, public_modules()):
        if module.__all__:
            yield Entry(2, module.__name__, [_line(module.__doc__.splitlines()[0])])
        for name in module.__all__:
            yield from _described(3, f"{module.__name__}.{name}", getattr(module, name))


PAGES = {"commands.md": commands, "settings.md": settings, "columns.md": columns, "api.md": api}


def _flag(parameter: Any, hint: Any) -> str:
    if parameter.param_type_name == "argument":
        return parameter.metavar or parameter.name.upper()
    if parameter.is_flag:
        return parameter.opts[0]
    return f"{parameter.opts[0]} {parameter.metavar or _value_of(hint)}"


def _value_of(hint: Any) -> str:
    if get_origin(hint) is Literal:
        return "|".join(get_args(hint))
    if get_args(hint):
        return _value_of(get_args(hint)[0])
    return {int: "N", float: "NUMBER", Path: "PATH"}.get(hint, "TEXT")


def _preset(parameter: Any) -> str:
    shown, value = parameter.show_default, parameter.default
    if isinstance(shown, str):
        return shown
    return "" if value is False or value in (None, "") else f"`{value}`"


def _tables(model: type[BaseModel], path: str, title: str) -> Iterator[Entry]:
    """A table of TOML, and the tables within it."""
    schema, rows, within = model.model_json_schema()["properties"], [], []
    for name, field in model.model_fields.items():
        kind, place = next(models_in(field.annotation), None), f"{path}.{name}".lstrip(".")
        if kind and (field.is_required() or isinstance(field.default, BaseModel)):
            within += _tables(kind, place, f"`[{place}]`")
        elif name != "do" and field.repr:
            about = {"Allowed": _allowed(schema[name]), "Meaning": field.description or ""}
            rows.append({"Key": f"`{name}`", "Default": _default(field)} | about)
            within += (
                _tables(kind, place, f"`[[{place}]]`")
                if kind and kind not in _SHARED_TABLES
                else []
            )
    yield Entry(3 if path else 2, title, _paragraphs(inspect.getdoc(model) or ""), rows)
    if path == "tasks":
        yield from _tables(ListTask, "tasks.NAME", "`[tasks.NAME]`")
    yield from within


def _default(field: FieldInfo) -> str:
    if field.is_required():
        return "needed"
    if field.default in (None, "", (), {}):
        return ""
    text = json.dumps(to_jsonable_python(field.default), ensure_ascii=False)
    is_prose = isinstance(field.default, str) and " " in text
    return (
        textwrap.shorten(text, 50, placeholder=" …") if is_prose or len(text) > 40 else f"`{text}`"
    )


def _allowed(schema: dict[str, Any]) -> str:
    schema = schema.get("anyOf", [schema])[0]
    if "enum" in schema:
        return ", ".join(map(str, schema["enum"]))
    signs = {"minimum": "≥", "exclusiveMinimum": ">", "maximum": "≤", "exclusiveMaximum": "<"}
    bounds = (f"{sign}&nbsp;{schema[key]:,g}" for key, sign in signs.items() if key in schema)
    return ", ".join(bounds)


def _described(level: int, name: str, value: Any) -> Iterator[Entry]:
    title = f"`{name}`"
    if inspect.isroutine(value):
        call = _signature(name.rpartition(".")[2], value)
        yield Entry(level, title, [call, _markdown(inspect.getdoc(value) or "")])
    elif inspect.isclass(value):
        is_called = "__init__" in vars(value) and not fields(value)
        call = _signature(value.__name__, value.__init__) if is_called else ""
        rows = [{"Attribute": f"`{key}`", "Meaning": text} for key, text in attributes(value)]
        yield Entry(level, title, [call, _markdown(inspect.getdoc(value) or "")], rows)
        for member, part in members(value).items():
            if (inspect.isfunction(part) or inspect.ismethod(part)) and part.__doc__:
                yield from _described(level + 1, f"{value.__name__}.{member}", part)
    elif not inspect.ismodule(value):
        yield Entry(level, title, [", ".join(f"`{item}`" for item in value)])


def _signature(name: str, function: Any) -> str:
    """As the source has it, without annotations, so that no library's version shows."""
    node = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    listed = re.sub(r"^(self|cls)\b,? ?", "", ast.unparse(node.args))
    call = textwrap.fill(f"{name}({listed})", 88, subsequent_indent="    ")
    return f"```python\n{call}\n```"


def attributes(kind: type) -> Iterator[tuple[str, str]]:
    """Fields with the docstrings under them, and the properties that have one."""
    body = ast.parse(textwrap.dedent(inspect.getsource(kind))).body[0].body
    for node, following in zip(body, [*body[1:], None], strict=True):
        if isinstance(node, ast.AnnAssign):
            is_text = isinstance(following, ast.Expr) and isinstance(following.value, ast.Constant)
            name, text = node.target.id, following.value.value if is_text else ""
        elif isinstance(node, ast.FunctionDef) and "property" in str(
            [*map(ast.unparse, node.decorator_list)]
        ):
            name, text = node.name, ast.get_docstring(node)
        else:
            continue
        if text is not None and not name.startswith("_"):
            yield name, text


def _markdown(docstring: str) -> str:
    text, *sections = re.split(r"^(\w[\w ]*)\n-{3,}\n", docstring, flags=re.MULTILINE)
    parts = _paragraphs(text)
    for title, body in zip(sections[::2], sections[1::2], strict=True):
        parts.append(f"**{title}**")
        if title in _LISTS and re.search(r"^ +\S", body, re.MULTILINE):
            items = re.findall(r"^(\S.*)\n?((?: +.*\n?|\n)*)", body, re.MULTILINE)
            parts.append("\n".join(f"- `{name}`: {_line(about)}" for name, about in items))
        else:
            parts += _paragraphs(body)
    return "\n\n".join(parts)


def _paragraphs(text: str) -> list[str]:
    return [
        f"```pycon\n{part}\n```" if part.startswith(">>>") else _line(part)
        for part in text.strip().split("\n\n")
    ]


def _table(rows: Sequence[dict[str, str]]) -> str:
    if not rows:
        return ""
    heads = [head for head in rows[0] if any(row[head] for row in rows)]
    lines = [heads, ["---"] * len(heads), *([_cell(row[head]) for head in heads] for row in rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)


def _cell(text: str) -> str:
    """Git hosts and MkDocs escape a bar in code differently, but both read it as HTML."""
    parts = _line(text).split("`")
    parts[1::2] = [f"<code>{code}</code>" if "|" in code else f"`{code}`" for code in parts[1::2]]
    return "".join(parts).replace("|", "&#124;")


def _line(text: str) -> str:
    parts = " ".join(text.replace("``", "`").split()).split("`")
    parts[::2] = [part.replace("*", r"\*").replace("<", "&lt;") for part in parts[::2]]
    return "`".join(parts)


if __name__ == "__main__":
    for file in PAGES:
        (FOLDER / file).write_text(page(file), encoding="utf-8", newline="\n")
