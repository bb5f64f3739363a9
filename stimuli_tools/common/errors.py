"""What reaches a user as one message: errors without a traceback, warnings and notes."""

import re
import sys
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from importlib.util import find_spec

EXTRA_OF_MODULE = {
    "psychopy": "lab",
    "serial": "lab",
    "sounddevice": "lab",
    "pylsl": "lsl",
    "pylink": "eyelink",
    "eyelinkio": "edf",
    "torch": "deep",
    "transformers": "deep",
    "opacus": "deep",
    "distributed": "cluster",
    "h5py": "dmm",
}
Note = Callable[[str], None]
"""Takes one remark. The `append` of a list collects them."""


class GazelabError(Exception):
    """A problem that the user can mend. The message names the place, the cause and the remedy."""

    def __init__(self, *message: object, option: str | None = None) -> None:
        super().__init__(*message)
        self.option = option
        """The option that mends it, such as "rig". A command adds its own spelling of that."""


class InputError(GazelabError, ValueError):
    """A file, setting or argument that cannot be used."""


class UnsupportedError(GazelabError):
    """The data cannot support an analysis. The message is the reason that the report gives."""


class MissingExtraError(GazelabError, ImportError):
    """An optional part of gazelab is not installed."""


class GazelabWarning(UserWarning):
    """The work went on, but the user should know something about the result."""


@contextmanager
def options_as_keywords() -> Iterator[None]:
    """For a function that does a command's work: add Python's spelling of an error's options."""
    try:
        yield
    except GazelabError as error:
        options = re.findall(r"(?<!\S)--([a-z][a-z-]*)(?: (\w+)=([\w.]*\w))?", str(error))
        if keywords := {
            option: f'{{"{ours}": "{theirs}"}}' if ours else "..."
            for option, ours, theirs in options
        }:
            spelled = (f"--{name} is {name.replace('-', '_')}={v}" for name, v in keywords.items())
            error.add_note(f"In Python, {' and '.join(spelled)}")
        raise


def is_installed(module: str) -> bool:
    """Tell whether an optional module is there, without importing it."""
    return find_spec(module) is not None


def require(module: str, purpose: str) -> None:
    """Raise an error that names the extra to install, unless `module` is there."""
    if not is_installed(module):
        extra = EXTRA_OF_MODULE[module]
        if extra in ("lab", "eyelink", "lsl") and sys.version_info >= (3, 13):
            raise MissingExtraError(
                f"{purpose} needs the '{extra}' extra, whose PsychoPy does not run on this Python. "
                "Install gazelab with Python 3.11."
            )
        raise MissingExtraError(f"{purpose} needs the '{extra}' extra. {how_to_install(extra)}")


def how_to_install(extra: str) -> str:
    return (
        f"Install gazelab again with [{extra}] after its name or file. "
        f'In a copy of its repository, run: pip install -c constraints.txt ".[{extra}]"'
    )


_MAX_LISTED = 10


class Faults:
    """Collects the errors of many rows. Rows with the same fault share a line."""

    def __init__(self) -> None:
        self._places: dict[str, list[str]] = {}

    @contextmanager
    def at(self, place: str) -> Iterator[None]:
        try:
            yield
        except InputError as error:
            self._places.setdefault(str(error), []).append(place)
            if len(self._places) > 10 * _MAX_LISTED:
                self.raise_any()

    def raise_any(self) -> None:
        lines = [
            f"{first}{f' (and {len(others)} more)' if others else ''}: {cause}"
            for cause, (first, *others) in self._places.items()
        ]
        if len(lines) > _MAX_LISTED:
            lines = [*lines[:_MAX_LISTED], "There are more faults."]
        if lines:
            raise InputError("\n".join(lines)) from None


def warn(text: str) -> None:
    """The `Note` of a caller who does not collect them."""
    warnings.warn(text, GazelabWarning, stacklevel=3)


def without_warnings() -> warnings.catch_warnings:
    """For a second reading of what another step warns of."""
    return warnings.catch_warnings(action="ignore", category=GazelabWarning)


def some(texts: Iterable[object], most: int = 8) -> str:
    """List the first few, and count the rest."""
    texts = list(texts)
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(map(str, texts[:most])) + rest


def counted(number: int, noun: str) -> str:
    """Such as "1 trial" or "1,500 trials"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
