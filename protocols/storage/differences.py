"""How two sets of settings differ, in words."""

import re
from collections.abc import Iterator, Mapping
from itertools import zip_longest
from typing import Any

_WORDING = re.compile(r"study\.toml\.(texts\.|\S*\.instructions\b|\S*questions\.\d+\.text )")
_SHOWN_CHARS = 70
_MOST_LISTED = 5


def differences(earlier: Any, now: Any, place: str = "") -> Iterator[str]:
    """Name each value that changed. Settings that a later release added do not count."""
    if isinstance(earlier, list) and isinstance(now, list) and len(earlier) == len(now):
        earlier, now = dict(enumerate(earlier, start=1)), dict(enumerate(now, start=1))
    if isinstance(earlier, Mapping) and isinstance(now, Mapping):
        for key, value in earlier.items():
            yield from differences(value, now.get(key), f"{place}.{key}".lstrip("."))
    elif earlier != now:
        texts = [repr(earlier), repr(now)]
        first = next((n for n, (a, b) in enumerate(zip_longest(*texts)) if a != b), 0)
        start = max(0, first - _SHOWN_CHARS // 2)
        was, is_now = ("..." * (start > 0) + text[start : start + _SHOWN_CHARS] for text in texts)
        yield f"{place} was {was} and is now {is_now}"


def is_wording(difference: str) -> bool:
    """Whether only a text for the participant changed, which is neither stimulus nor answer."""
    return bool(_WORDING.match(difference))


def listed(changes: list[str]) -> str:
    """The first few, each on an indented line of its own."""
    more = [f"and {len(changes) - _MOST_LISTED} more"] if len(changes) > _MOST_LISTED else []
    return "".join(f"\n  {line}" for line in changes[:_MOST_LISTED] + more)
