"""What a user should know of a result: told as a warning, or collected by whoever asks for it."""

import warnings
from collections.abc import Callable, Iterable

from stimuli_tools.common.errors import GazelabWarning

Note = Callable[[str], None]
"""Takes one remark. The `append` of a list collects them."""


def warn(text: str) -> None:
    """The `Note` of a caller who does not collect them."""
    warnings.warn(text, GazelabWarning, stacklevel=3)


def some(texts: Iterable[object], most: int = 8) -> str:
    """List the first few, and count the rest."""
    texts = list(texts)
    rest = f" and {len(texts) - most} more" if len(texts) > most else ""
    return ", ".join(map(str, texts[:most])) + rest


def counted(number: int, noun: str) -> str:
    """Such as "1 trial" or "1,500 trials"."""
    return f"{number:,} {noun}{'' if number == 1 else 's'}"
