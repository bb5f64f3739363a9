"""Loops that numba compiles on their first use after an install, and then keeps on disk."""

import hashlib
import inspect
import sys
from collections.abc import Callable
from functools import cache
from typing import Any

import numba
from numba.core import event
from numba.extending import register_jitable

from stimuli_tools.common.process import ANNOUNCES_WAITS

_COMPILED: list[Any] = []
"""Every function that `compiled` or `inner` has decorated."""


def compiled(function: Any = None, **options: Any) -> Any:
    """Decorate a function that Python calls. `options` are those of ``numba.njit``."""

    def decorate(function: Callable[..., Any]) -> Any:
        # numba names its cache file after this, and otherwise watches only the function's own file.
        function.__qualname__ += f"_{_imports_digest(function)}"
        _COMPILED.append(numba.njit(cache=True, no_cfunc_wrapper=True, **options)(function))
        return _COMPILED[-1]

    return decorate if function is None else decorate(function)


def inner(**options: Any) -> Any:
    """Decorate a function that only compiled ones call. That halves the time to compile it."""

    def decorate(function: Callable[..., Any]) -> Any:
        _COMPILED.append(register_jitable(no_cfunc_wrapper=True, **options)(function))
        return _COMPILED[-1]

    return decorate


def _imports_digest(function: Callable[..., Any]) -> str:
    """Changes with the numbers and the compiled code that machine code takes from other modules."""
    parts = []
    for name, value in function.__globals__.items():
        if isinstance(value, int | float):
            parts.append(f"{name} = {value!r}")
        elif any(value is each for each in _COMPILED) and value.__module__ != function.__module__:
            parts.append(inspect.getsource(sys.modules[value.__module__]))
    return hashlib.sha256("\n".join(parts).encode()).hexdigest()[:8]


class _Announcer(event.Listener):
    def on_start(self, _: event.Event) -> None:
        if ANNOUNCES_WAITS.get():
            _announce()

    def on_end(self, _: event.Event) -> None:
        pass


@cache
def _announce() -> None:
    text = "Compiling for this computer. That takes a few seconds, once after an install."
    print(text, file=sys.stderr)


event.register("numba:compile", _Announcer())
