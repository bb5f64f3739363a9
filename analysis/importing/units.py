"""The units of a table's times and positions."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from stimuli_tools.common.errors import InputError

MS_PER_UNIT = {"s": 1000.0, "ms": 1.0, "us": 1e-3, "ns": 1e-6}
_CHOICES = {"time": MS_PER_UNIT, "duration": MS_PER_UNIT, "position": ("px", "share")}


@dataclass(frozen=True)
class Units:
    """None means the usual: ms, the unit of the times, and pixels."""

    time: str | None = None
    duration: str | None = None
    position: str | None = None

    @classmethod
    def parse(cls, arguments: Iterable[str]) -> "Units":
        units = {}
        for argument in arguments:
            name, _, unit = (part.strip() for part in argument.lower().partition("="))
            units[name] = plain_unit(unit)
            if units[name] not in _CHOICES.get(name, ()):
                choices = " or ".join(f"{n}={'|'.join(own)}" for n, own in _CHOICES.items())
                raise InputError(f"--unit {argument}: write {choices}.")
        return cls(**units)

    def over(self, others: "Units") -> "Units":
        """These units, and the `others` where these say nothing."""
        return replace(others, **{name: unit for name, unit in vars(self).items() if unit})

    def ms_per_unit(self, ours: str) -> float:
        """What a value of our column `ours` is multiplied by."""
        return MS_PER_UNIT[(self.duration if ours == "duration_ms" else None) or self.time or "ms"]


def plain_unit(unit: str) -> str:
    return unit.replace("\N{MICRO SIGN}", "u").replace("\N{GREEK SMALL LETTER MU}", "u")
