"""The JSON files that gazelab stores, and the versions of format and software that they name."""

import json
import platform
from contextlib import suppress
from functools import cache
from importlib import metadata
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel

from stimuli_tools.common.errors import InputError
from stimuli_tools.common.settings import validate

M = TypeVar("M", bound=BaseModel)


def read_json(path: Path) -> Any:
    try:
        return json.loads(path.read_text(encoding="utf-8-sig"))
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. Check the path.") from None
    except ValueError as error:
        raise InputError(f"{path}: the file is damaged ({error}). Restore your backup.") from None


def check_version(path: Path, values: Any, newest: int) -> None:
    """Refuse what is not ours, or was stored by a later release."""
    version = values.get("format_version") if isinstance(values, dict) else None
    if not isinstance(version, int):
        raise InputError(f"{path}: it has no format version, so gazelab did not write it.")
    if version > newest:
        raise InputError(
            f"{path}: it has format version {version}, and this gazelab reads up to {newest}. "
            "Upgrade gazelab."
        )


def load_json(path: Path, model: type[M], newest: int) -> M:
    """Read a stored file whose top level has a ``format_version``."""
    values = read_json(path)
    check_version(path, values, newest)
    return validate(model, values, path)


@cache
def versions(*libraries: str) -> dict[str, str]:
    """The versions of gazelab, Python, and those of `libraries` that are installed."""
    found = {"python": platform.python_version()}
    for name in ("gazelab", *libraries):
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found
