"""A user's own Python files, which register parts as they run.

A process has one set of them at a time. Each runs as a module under a name of ours, and its folder
is never searched for imports, so a file may be called ``analysis.py``.
"""

import hashlib
import sys
import threading
import traceback
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from types import ModuleType
from typing import Any, NamedTuple

from stimuli_tools.common.errors import GazelabError, InputError
from stimuli_tools.common.registry import unregister_module


class Extension(NamedTuple):
    """A file as it was when it was read, so that a later edit cannot change a running job."""

    name: str
    """Its path as the study gives it."""
    path: Path
    source: bytes


@dataclass(frozen=True)
class Extensions:
    """The files of one study, in the order in which they run."""

    files: tuple[Extension, ...] = ()

    @classmethod
    def read(cls, folder: Path, names: Iterable[str]) -> "Extensions":
        """Read the files, whose paths count from `folder`. Nothing runs yet."""
        files: dict[Path, Extension] = {}
        for name in (name.replace("\\", "/") for name in names):
            path = (folder / name).resolve()
            if path.suffix.lower() != ".py" or not path.is_file():
                raise InputError(
                    f"{folder / name}: there is no such Python file. Correct `extensions` under "
                    "[session], whose paths count from the study folder and end in .py."
                )
            files.setdefault(path, Extension(name, path, path.read_bytes()))
        return cls(tuple(files.values()))

    @property
    def sha256(self) -> dict[str, str]:
        """The hash of each file, by its name."""
        return {file.name: hashlib.sha256(file.source).hexdigest() for file in self.files}

    def __reduce__(self) -> tuple[Any, ...]:
        # A worker runs the files on arrival, before it unpacks work that may refer to them.
        return _activate_in_worker, (self.files,)


_active = Extensions()
_modules: list[str] = []
_lock = threading.RLock()  # A Dask worker has several threads.


def active_extensions() -> Extensions:
    return _active


def activate(extensions: Extensions) -> None:
    """Run the files, unless they have run. What other files registered is taken back."""
    global _active
    with _lock:
        if extensions == _active:
            return
        _unload()
        try:
            for number, file in enumerate(extensions.files, start=1):
                _run(file, f"gazelab_extension_{number}")
        except BaseException:
            _unload()
            raise
        _active = extensions


def _activate_in_worker(files: tuple[Extension, ...]) -> Extensions:
    extensions = Extensions(files)
    activate(extensions)
    return extensions


def _unload() -> None:
    global _active
    _active = Extensions()
    while _modules:
        name = _modules.pop()
        unregister_module(name)
        sys.modules.pop(name, None)


def _run(file: Extension, name: str) -> None:
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(file.path)
    _modules.append(name)
    try:
        exec(compile(file.source, file.path, "exec"), vars(module))
    except (Exception, SystemExit) as error:
        raise InputError(
            f"{_place(error, file.path)}: {_cause(error)} Mend the file, or take it out of "
            "`extensions` under [session]."
        ) from error


def _place(error: BaseException, path: Path) -> str:
    frames = traceback.extract_tb(error.__traceback__)
    lines = [frame.lineno for frame in frames if frame.filename == str(path)]
    line = lines[-1] if lines else getattr(error, "lineno", None)
    return f"{path}, line {line}" if line else str(path)


def _cause(error: BaseException) -> str:
    if isinstance(error, GazelabError):
        return str(error)
    text = error.msg if isinstance(error, SyntaxError) else str(error)
    return f"{type(error).__name__}: {text.rstrip('.')}."
