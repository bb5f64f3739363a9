"""Several faults in one message, so that a list is mended in one go."""

from collections.abc import Iterator
from contextlib import contextmanager

from stimuli_tools.common.errors import InputError

_NAMED = 10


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
            if len(self._places) > 10 * _NAMED:
                self.raise_any()

    def raise_any(self) -> None:
        lines = [
            f"{first}{f' (and {len(others)} more)' if others else ''}: {cause}"
            for cause, (first, *others) in self._places.items()
        ]
        if lines:
            more = ["There are more faults."] * (len(lines) > _NAMED)
            raise InputError("\n".join(lines[:_NAMED] + more)) from None
