"""The process that gazelab runs in: what a command changes, and scripts that hide a package."""

import atexit
import gc
import sys
import warnings
from collections.abc import Collection, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from pathlib import Path

from stimuli_tools.common.errors import GazelabWarning

COLLECT_AFTER_OBJECTS = 50_000
"""At Python's 700, looking for garbage among the libraries' objects takes a tenth of the time."""
ANNOUNCES_WAITS = ContextVar("announces_waits", default=False)
"""Whether work that takes unusually long, as compiling does, says so on stderr."""


def collect_garbage_rarely() -> None:
    """Nor is any collected at the exit, where that takes a second once PyTorch is loaded."""
    gc.set_threshold(COLLECT_AFTER_OBJECTS)
    atexit.unregister(gc.freeze)
    atexit.register(gc.freeze)


@contextmanager
def rare_garbage_collection() -> Iterator[None]:
    earlier = gc.get_threshold()
    collect_garbage_rarely()
    try:
        yield
    finally:
        gc.set_threshold(*earlier)


@contextmanager
def announce_waits(announces: bool = True) -> Iterator[None]:
    earlier = ANNOUNCES_WAITS.set(announces)
    try:
        yield
    finally:
        ANNOUNCES_WAITS.reset(earlier)


SCRIPT_NAMES = ("analysis.py", "protocols.py", "study.py")


def warn_of_scripts_in(folder: Path, extensions: Collection[str] = ()) -> None:
    """Warn of each such script in `folder`. A study's `extensions` are run by their path."""
    for name in SCRIPT_NAMES:
        if name not in extensions and (folder / name).is_file():
            warnings.warn(
                f"{folder / name} has the name of one of gazelab's packages. In a script or "
                f"notebook in that folder, `import {Path(name).stem}` finds this file instead. "
                f"Rename it, for example to my_{name}.",
                GazelabWarning,
                stacklevel=2,
            )


def warn_of_scripts_on_path() -> None:
    """Warn of one in the folder where Python looks first: the script's, or the working folder."""
    # During `python -m study`, argv[0] is still "-m". That command takes the folder off the path.
    if sys.path and sys.argv[:1] != ["-m"]:
        warn_of_scripts_in(Path(sys.path[0]).absolute())
