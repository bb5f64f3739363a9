"""What a command may change about its process, and a library call may not."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

COLLECT_AFTER_OBJECTS = 50_000
"""At Python's 700, looking for garbage among the libraries' objects takes a tenth of the time."""
TELLS_OF_WAITS = ContextVar("tells_of_waits", default=False)
"""Whether work that takes unusually long, as compiling does, says so on stderr."""


@contextmanager
def collecting_seldom() -> Iterator[None]:
    earlier = gc.get_threshold()
    gc.set_threshold(COLLECT_AFTER_OBJECTS)
    try:
        yield
    finally:
        gc.set_threshold(*earlier)


@contextmanager
def telling_of_waits(tells: bool = True) -> Iterator[None]:
    earlier = TELLS_OF_WAITS.set(tells)
    try:
        yield
    finally:
        TELLS_OF_WAITS.reset(earlier)
