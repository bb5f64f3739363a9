"""The base of all settings and stored models, and reading settings from TOML."""

import difflib
import re
import tomllib
from collections.abc import Iterable
from pathlib import Path
from typing import Any, TypeVar

from pydantic import (
    BaseModel,
    ConfigDict,
    Field,
    SerializerFunctionWrapHandler,
    ValidationError,
    ValidationInfo,
    field_validator,
    model_serializer,
    model_validator,
)

from stimuli_tools.common.errors import InputError

M = TypeVar("M", bound=BaseModel)

MAX_SECONDS = 600
_BOUNDS = {
    "_deg_s": (5000, "degrees a second"),
    "_s": (MAX_SECONDS, "seconds"),
    "seconds": (MAX_SECONDS, "seconds"),
    "_ms": (600_000, "milliseconds"),
    "_deg": (180, "degrees"),
    "_px": (100_000, "pixels"),
    "_mm": (20_000, "millimetres"),
    "_hz": (10_000, "Hz"),
    "seed": (2**128, ""),
    "minimum": (10**15, ""),
    "maximum": (10**15, ""),
    "": (1_000_000, ""),
}
"""The largest number that a setting takes, by how its name ends, unless it has its own bound."""
_THRESHOLD = re.compile(r"\w*(max|limit)_\w*(deg|ms)")
_NEVER = 10**12
"""A threshold costs no memory, and a huge one is how a lab turns its rule off."""


class Settings(BaseModel):
    """A group of settings. The docstring under each field becomes its comment in the file."""

    model_config = ConfigDict(
        extra="forbid",
        frozen=True,
        use_attribute_docstrings=True,
        allow_inf_nan=False,
        defer_build=True,  # A command uses few of the validators, and each is slow to build.
    )

    @model_validator(mode="before")
    @classmethod
    def _refuse_unknown_keys(cls, values: Any) -> Any:
        for key in values if isinstance(values, dict) else ():
            if key not in cls.model_fields:
                raise ValueError(f"unknown key '{key}'. {suggest(key, cls.model_fields)}")
        return values

    @field_validator("*")
    @classmethod
    def _refuse_huge_numbers(cls, value: Any, info: ValidationInfo) -> Any:
        if isinstance(value, str | bool):
            return value
        name = info.field_name or ""
        if any(
            hasattr(rule, "le") or hasattr(rule, "lt") for rule in cls.model_fields[name].metadata
        ):
            return value
        most, unit = next(bound for end, bound in _BOUNDS.items() if name.endswith(end))
        if _THRESHOLD.fullmatch(name):
            most = _NEVER
        for number in value if isinstance(value, tuple | list) else [value]:
            if isinstance(number, int | float) and abs(number) > most:
                hint = f" It counts in {unit}." if unit else ""
                raise ValueError(f"{number} is too large, as the limit is {most:,}.{hint}")
        return value


def suggest(found: str, valid: Iterable[str]) -> str:
    """Return a sentence that offers the nearest valid name, or lists them if none is near."""
    names = {name.casefold(): name for name in valid}
    nearest = difflib.get_close_matches(found.casefold(), names, n=1, cutoff=0.5)
    if nearest:
        return f"Did you mean '{names[nearest[0]]}'?"
    return f"Choose from: {', '.join(names.values())}."


def load_toml(path: Path, model: type[M]) -> M:
    """Read and check a settings file."""
    try:
        values = tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. `gazelab init` writes one.") from None
    except UnicodeDecodeError:
        raise InputError(f"{path}: the file is not UTF-8 text. Save it as UTF-8.") from None
    except tomllib.TOMLDecodeError as error:
        raise InputError(
            f"{path}: {error}. Put text in quotes, and write decimals with a point."
        ) from None
    return validate(model, values, path)


def validate(model: type[M], values: Any, source: Path | str) -> M:
    """Build `model` from `values`, or raise one message that names `source` and each fault."""
    try:
        return model.model_validate(values)
    except ValidationError as error:
        faults = [_describe(fault) for fault in error.errors()]
        raise InputError(f"{source}: " + "\n  ".join(faults)) from None


def _describe(fault: Any) -> str:
    place = ".".join(str(part) for part in fault["loc"])
    if fault["type"] == "missing":
        return f"{place} is missing. Add it."
    if fault["type"] == "value_error":
        cause = fault["msg"].removeprefix("Value error, ")
        return f"in {place}: {cause}" if place else cause
    return f"{place} is {fault['input']!r}. {fault['msg']}."


class Sparse(BaseModel, frozen=True, defer_build=True):
    """Leaves out the fields that have their default, so that a stored plan stays readable."""

    @model_serializer(mode="wrap")
    def _without_defaults(self, handler: SerializerFunctionWrapHandler) -> dict[str, Any]:
        fields = type(self).model_fields
        return {
            name: value
            for name, value in handler(self).items()
            if getattr(self, name) != fields[name].default
        }


def build_validators(*bases: type[BaseModel]) -> None:
    """Build now what each model would at its first use, where that must not delay a frame."""
    for base in bases or (Settings, Sparse):
        base.model_rebuild()
        for model in base.__subclasses__():
            build_validators(model)


class Scale(Settings):
    """The rating scale, which runs from 1 to `levels`."""

    levels: int = Field(7, ge=2, le=11)
    """Number of levels."""
