"""Writing a new study. In the default study.toml, the comments are the settings' own docstrings."""

import inspect
import os
import textwrap
from collections.abc import Iterator, Mapping
from importlib import resources
from pathlib import Path
from typing import Any

import tomlkit
from PIL.Image import Image
from pydantic import BaseModel
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python

from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import save_image
from stimuli_tools.geometry import GAZE3P_SCREEN
from study.folder import RIG_FILE, STUDY_FILE, Study
from study.registration import DEFAULT_TEMPLATE
from study.rig import Rig
from study.settings import StudySettings

_WIDTH = 98


def init(folder: str | os.PathLike[str], template: str = DEFAULT_TEMPLATE) -> Path:
    """Begin a study from a template, as ``gazelab init`` does. No file is overwritten.

    Parameters
    ----------
    folder
        Gets study.toml and rig.toml, and the template's lists, images and sounds.
    template
        Its name, such as reading or search. ``gazelab init --help`` lists them all.

    Returns
    -------
    Path
        The study's folder.

    Examples
    --------
    >>> import study
    >>> sorted(path.name for path in study.init("new-study", "reading").glob("*.toml"))
    ['rig.toml', 'study.toml']
    """
    if template.strip().lower() == DEFAULT_TEMPLATE:
        return create_study(Path(folder)).root
    return write_template(Path(folder), template).root


def create_study(
    root: Path, settings: StudySettings | None = None, rig: Rig | None = None
) -> Study:
    """Write study.toml and rig.toml, by default with every setting at its default."""
    _write_new(root, {STUDY_FILE: as_toml(settings or StudySettings())}, rig)
    return Study(root)


def write_template(root: Path, template: str, rig: Rig | None = None) -> Study:
    """Write one of the complete studies in `study.examples`."""
    from study.examples.materials import MATERIALS

    name = template.strip().lower().replace("_", "-")
    if name not in MATERIALS:
        raise InputError(
            f"There is no template '{template}'. Choose from: {DEFAULT_TEMPLATE}, "
            f"{', '.join(MATERIALS)}."
        )
    folder = resources.files("study.examples") / name
    files: dict[str, str | bytes | Image] = {
        file.name: file.read_text(encoding="utf-8") for file in folder.iterdir() if file.is_file()
    }
    for file, made in MATERIALS[name]():
        files[file] = (
            made
            if isinstance(made, Image | bytes)
            else made.to_csv(index=False, lineterminator="\n")
        )
    _write_new(root, files, rig)
    return Study(root)


def _write_new(root: Path, files: Mapping[str, str | bytes | Image], rig: Rig | None) -> None:
    files = {**files, RIG_FILE: as_toml(rig or Rig(screen=GAZE3P_SCREEN))}
    for name in files:
        if (root / name).exists():
            raise InputError(f"{root / name} exists, and is never overwritten. Name a new folder.")
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        if isinstance(content, Image):
            save_image(content, root / name)
        elif isinstance(content, bytes):
            (root / name).write_bytes(content)
        else:
            (root / name).write_text(content, encoding="utf-8")


def as_toml(settings: BaseModel) -> str:
    return "\n".join(_table(settings, "", None)).strip() + "\n"


def _table(settings: BaseModel, path: str, description: str | None) -> Iterator[str]:
    yield ""
    yield from _comment(description or inspect.getdoc(type(settings)))
    yield f"[{path}]" if path else ""
    subtables: list[str] = []
    for name, value in settings:
        field, place = (
            type(settings).model_fields.get(name, FieldInfo()),
            f"{path}.{name}".lstrip("."),
        )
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
    if isinstance(value, dict):
        return f"{{ {', '.join(_pairs(value))} }}" if value else "{}"
    return tomlkit.item(to_jsonable_python(value)).as_string()


def _comment(text: str | None) -> list[str]:
    paragraphs = (" ".join(paragraph.split()) for paragraph in (text or "").split("\n\n"))
    return [f"# {line}" for paragraph in paragraphs for line in textwrap.wrap(paragraph, _WIDTH)]
