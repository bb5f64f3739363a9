"""Finds what users meet: the public names, the commands with their flags, and the settings."""

import dataclasses
import importlib
import inspect
import typing
from importlib.util import find_spec
from pathlib import Path

import pydantic
import typer

from study.cli.app import build_app
from study.rig import Rig
from study.settings import StudySettings

PACKAGES = ("analysis", "protocols", "stimuli_tools", "study")


def public_modules():
    """Each module that has an ``__all__``."""
    root = Path(find_spec("analysis").origin).parents[1]
    files = sorted(file for name in PACKAGES for file in (root / name).rglob("*.py"))
    with_all = [f for f in files if "__all__ =" in f.read_text("utf-8")]
    dotted = (".".join(file.relative_to(root).with_suffix("").parts) for file in with_all)
    return sorted(name.removesuffix(".__init__") for name in dotted)


def public_objects():
    """Each public function, class and constant, by its full name."""
    return {
        f"{name}.{attribute}": getattr(module, attribute)
        for name in public_modules()
        for module in [importlib.import_module(name)]
        for attribute in module.__all__
    }


def members(kind):
    """A class's public methods and properties, without those of the libraries that it extends."""
    own = [base for base in reversed(kind.__mro__) if base.__module__.startswith(PACKAGES)]
    names = [name for base in own for name in vars(base) if not name.startswith(("_", "model_"))]
    return {name: getattr(kind, name, None) for name in [*fields(kind), *names]}


def fields(kind):
    """The names of a dataclass's or a model's public fields."""
    if dataclasses.is_dataclass(kind):
        return [field.name for field in dataclasses.fields(kind) if not field.name.startswith("_")]
    return list(kind.model_fields) if issubclass(kind, pydantic.BaseModel) else []


def commands(command=None, path="gazelab"):
    """Each command's flags."""
    command = command or typer.main.get_command(build_app())
    listing = {path: [flag for one in command.params for flag in one.opts + one.secondary_opts]}
    for name, subcommand in getattr(command, "commands", {}).items():
        listing |= commands(subcommand, f"{path} {name}")
    return listing


def settings_keys(model, prefix):
    keys = []
    for name, field in model.model_fields.items():
        keys.append(f"{prefix}.{name}")
        for kind in dict.fromkeys(models_in(field.annotation)):
            keys += settings_keys(kind, f"{prefix}.{name}")
    return keys


def models_in(annotation):
    if inspect.isclass(annotation) and issubclass(annotation, pydantic.BaseModel):
        yield annotation
    for part in typing.get_args(annotation):
        yield from models_in(part)


def settings():
    return settings_keys(StudySettings, "study") + settings_keys(Rig, "rig")
