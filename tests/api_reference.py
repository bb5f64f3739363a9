"""Writes docs/reference/api.md from the docstrings: ``python -m tests.api_reference``."""

import ast
import importlib
import inspect
import re
import textwrap
from pathlib import Path

from tests.release.surface import fields, members, public_modules

PAGE = Path(__file__).parents[1] / "docs/reference/api.md"
HEAD = """# API reference

Every public name, from its docstring. The [Python guide](../tutorials/notebook.md) shows them at work. The examples run as tests, in a folder with a study `my-study`, whose path is `study_folder`, and an EyeLink file `recording.asc`.

<!-- Written by `python -m tests.api_reference`. Edit the docstrings, not this page. -->
"""  # noqa: E501
_LISTS = ("Parameters", "Returns", "Raises", "Attributes", "Yields")


def reference():
    modules = [importlib.import_module(name) for name in public_modules()]
    modules = [module for module in modules if module.__all__]
    rows = [
        f"| [`{m.__name__}`](#{m.__name__.replace('.', '')}) | {_line(m.__doc__.splitlines()[0])} |"
        for m in modules
    ]
    parts = [HEAD, "\n".join(["| Module | Holds |", "|---|---|", *rows])]
    for module in modules:
        parts.append(f"## {module.__name__}")
        for name in module.__all__:
            parts += _entry(f"{module.__name__}.{name}", getattr(module, name), "###")
    return "\n\n".join(part.strip() for part in parts if part.strip()) + "\n"


def _entry(name, value, marks):
    if inspect.ismodule(value):
        return []
    title = f"{marks} `{name}`"
    if inspect.isroutine(value):
        call = f"```python\n{_signature(name.rpartition('.')[2], value)}\n```"
        return [title, call, _markdown(inspect.getdoc(value) or "")]
    if not inspect.isclass(value):
        return [title, ", ".join(f"`{item}`" for item in value)]
    parts = [title]
    if "__init__" in vars(value) and not fields(value):
        parts.append(f"```python\n{_signature(value.__name__, value.__init__)}\n```")
    attributes = dict(_attributes(value))
    described = [f"- `{name}`: {_line(text)}" for name, text in attributes.items() if text]
    plain = ", ".join(f"`{name}`" for name, text in attributes.items() if not text)
    parts += [_markdown(inspect.getdoc(value)), plain and f"It has {plain}.", "\n".join(described)]
    for member, part in members(value).items():
        if (inspect.isfunction(part) or inspect.ismethod(part)) and part.__doc__:
            parts += _entry(f"{value.__name__}.{member}", part, "####")
    return parts


def _signature(name, function):
    """As the source has it, without annotations, so that no library's version shows."""
    node = ast.parse(textwrap.dedent(inspect.getsource(function))).body[0]
    for argument in ast.walk(node.args):
        if isinstance(argument, ast.arg):
            argument.annotation = None
    listed = re.sub(r"^(self|cls)\b,? ?", "", ast.unparse(node.args))
    return textwrap.fill(f"{name}({listed})", 96, subsequent_indent="    ")


def _attributes(kind):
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


def _markdown(docstring):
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


def _paragraphs(text):
    return [
        f"```pycon\n{part}\n```" if part.startswith(">>>") else _line(part)
        for part in text.strip().split("\n\n")
    ]


def _line(text):
    return " ".join(text.replace("``", "`").split())


if __name__ == "__main__":
    PAGE.write_text(reference(), encoding="utf-8", newline="\n")
