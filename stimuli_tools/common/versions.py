"""The versions that a stored result names."""

import platform
from contextlib import suppress
from functools import cache
from importlib import metadata


@cache
def versions(*libraries: str) -> dict[str, str]:
    """The versions of gazelab, Python, and those of `libraries` that are installed."""
    found = {"python": platform.python_version()}
    for name in ("gazelab", *libraries):
        with suppress(metadata.PackageNotFoundError):
            found[name] = metadata.version(name)
    return found
