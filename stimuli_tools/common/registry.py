"""Named parts that a study can add to: tasks, features, models, mappings and sections."""

import inspect
import re
from typing import Generic, TypeVar

from stimuli_tools.common.errors import InputError

T = TypeVar("T")

_REGISTRIES: list["Registry"] = []


class Registry(dict[str, T], Generic[T]):
    """The parts of one `kind` by name, in the order in which they were registered."""

    def __init__(self, kind: str) -> None:
        super().__init__()
        self.kind = kind
        self.origins: dict[str, str] = {}
        """The module that registered each name."""
        _REGISTRIES.append(self)

    def register(self, name: str, part: T) -> T:
        """Add a part. Only the module that took a name may take it again, as a notebook does."""
        # Names become columns, file names, TOML keys and terms of a formula.
        if not isinstance(name, str) or not re.fullmatch(r"[a-z][a-z0-9_]*", name):
            raise InputError(
                f"{name!r} cannot name a {self.kind}. Use lower-case letters, digits and "
                "underscores, and begin with a letter."
            )
        origin = _running_module()
        if name in self and self.origins.get(name) != origin:
            raise InputError(f"There is already a {self.kind} '{name}'. Choose another name.")
        self[name], self.origins[name] = part, origin
        return part

    def look_up(self, name: str) -> T:
        """The part of this name, or an error that offers the nearest."""
        if name not in self:
            from stimuli_tools.common.settings import suggest  # Slow to load, for `--help`.

            raise InputError(f"There is no {self.kind} '{name}'. {suggest(name, self)}")
        return self[name]


def unregister_module(module: str) -> None:
    """Remove all that one module registered."""
    for registry in _REGISTRIES:
        for name in [name for name, origin in registry.origins.items() if origin == module]:
            del registry.origins[name]
            registry.pop(name, None)


def _running_module() -> str:
    """The module whose top level is running, through however many functions it has called."""
    frame = inspect.currentframe()
    while frame is not None and frame.f_code.co_name != "<module>":
        frame = frame.f_back
    return frame.f_globals.get("__name__", "") if frame else ""
