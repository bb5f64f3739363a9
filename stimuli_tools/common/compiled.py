"""Loops that numba compiles on their first use after an install, and then keeps on disk."""

import sys
from functools import cache, partial

import numba
from numba.core import event
from numba.extending import register_jitable

from stimuli_tools.common.process import TELLS_OF_WAITS

compiled = partial(numba.njit, cache=True, no_cfunc_wrapper=True)
"""For a function that Python calls."""

inner = partial(register_jitable, no_cfunc_wrapper=True)
"""For one that only compiled functions call. It compiles in half the time, and only once."""


class _Announcer(event.Listener):
    def on_start(self, _: event.Event) -> None:
        if TELLS_OF_WAITS.get():
            _announce()

    def on_end(self, _: event.Event) -> None:
        pass


@cache
def _announce() -> None:
    text = "Compiling for this computer. That takes a few seconds, once after an install."
    print(text, file=sys.stderr)


event.register("numba:compile", _Announcer())
