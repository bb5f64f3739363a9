"""Which field of a sample line is which.

A line holds the time; x, y and pupil for each eye; then, each of them optional, velocities,
resolution, the input port, flags, and the remote mode's target with flags of its own. The SAMPLES
line can promise fields that are not there, so the lines themselves have the last word.
"""

import math
import re
from collections.abc import Collection
from itertools import combinations
from typing import NamedTuple

import numpy as np

from analysis.io.asc.scan import MAX_FIELDS
from analysis.io.recording import EYES

GAZE_FIELDS = ("x", "y", "pupil")
TARGET_FIELDS = ("target_x", "target_y", "target_distance_mm")
FLAG_FIELDS = ("flags", "target_flags")

_MISSING = re.compile(r"\.|-?(nan|NaN|NAN)|NA")
_FLAGS = re.compile(r"[.A-Z]+")


class SampleLine(NamedTuple):
    """The fields of one line, and what each is: a number (n), missing (.) or flags (f)."""

    fields: tuple[str, ...]
    kinds: str

    @classmethod
    def parse(cls, line: bytes, values: np.ndarray) -> "SampleLine":
        """Raise ValueError, with the cause, if the line can be no sample."""
        fields = tuple(field.decode("ascii", "replace") for field in line.split())
        if not 1 + len(GAZE_FIELDS) <= len(fields) <= MAX_FIELDS:
            raise ValueError(f"a sample cannot have {len(fields)} fields")
        kinds = "".join(map(field_kind, fields, values))
        if kinds[0] != "n" or "f" in kinds[: 1 + len(GAZE_FIELDS)]:
            raise ValueError(f"{fields[max(kinds.find('f'), 0)][:20]!r} is not a number")
        return cls(fields, kinds)

    @property
    def has_gaze(self) -> bool:
        """Whether the first eye, and any second, has a position."""
        return "." not in self.kinds[1:3] and self.kinds[4:6] != ".."


def field_kind(field: str, value: float) -> str:
    """Say what a field is, given what the scanner made of it."""
    if not math.isnan(value):
        return "n"
    if _MISSING.fullmatch(field):
        return "."
    if _FLAGS.fullmatch(field):
        return "f"
    raise ValueError(f"{field[:20]!r} is not a number")


class Layout(NamedTuple):
    """The name of each field in the sample lines of a segment."""

    names: tuple[str, ...]
    eyes: tuple[str, ...]

    @classmethod
    def infer(cls, line: SampleLine, eyes: tuple[str, ...], promised: Collection[str]) -> "Layout":
        """Name the fields of a typical line. `eyes` is empty if the file does not name them."""
        n_numbers = line.kinds.find("f") if "f" in line.kinds else len(line.kinds)
        flags = line.fields[n_numbers] if n_numbers < len(line.kinds) else ""
        if n_numbers <= 2 * len(GAZE_FIELDS) or (not eyes and len(flags) == 3):
            eyes = eyes if len(eyes) == 1 else EYES[:1]
        eyes = eyes or EYES
        names = ["time_ms", *(f"{eye}_{name}" for eye in eyes for name in GAZE_FIELDS)]
        groups = _optional_groups(eyes, promised, with_target=not flags)
        room = n_numbers - len(names)
        # Flags that are one character wide look like a missing number.
        dot_is_flag = room > 0 and not flags and line.fields[-1] == "."
        if dot_is_flag and room != sum(map(len, groups)):
            return cls((*names, *_name_optional(groups, room - 1), "flags"), eyes)
        names += _name_optional(groups, room)
        after = line.kinds[n_numbers + 1 :]
        if flags:
            names.append("flags")
        if len(after) in (3, 4) and "f" not in after[:3]:
            names += [*TARGET_FIELDS, "target_flags"][: len(after)]
        elif after == "f":
            names.append("target_flags")
        names += [f"field_{place + 1}" for place in range(len(names), len(line.kinds))]
        return cls(tuple(names), eyes)

    def usable_fields(self, line: SampleLine) -> int:
        """Count the leading fields of a line that mean what this layout says.

        Raise ValueError, with the cause, if the line is damaged.
        """
        usable = len(line.kinds)
        if usable != len(self.names):
            n_gaze = 1 + len(self.eyes) * len(GAZE_FIELDS)
            lacks_target = usable < len(self.names) and self.names[usable - 1] == "flags"
            # Converters leave out further fields while the eye or the target is lost.
            lost = usable > n_gaze and not line.has_gaze and line.kinds[-1] == "f"
            if not lacks_target and not lost:
                raise ValueError(f"it has {usable} fields, and the others have {len(self.names)}")
            usable = usable if lacks_target else n_gaze
        for name, field, kind in zip(self.names[:usable], line.fields, line.kinds, strict=False):
            if name in FLAG_FIELDS and kind == "n":
                raise ValueError(f"{field!r} stands where the flags should be")
            if name not in FLAG_FIELDS and kind == "f":
                raise ValueError(f"{field[:20]!r} is not a number")
        return usable


def _optional_groups(
    eyes: tuple[str, ...], promised: Collection[str], *, with_target: bool
) -> list[tuple[str, ...]]:
    groups = {
        "VEL": tuple(f"{eye}_velocity_{axis}_deg_s" for eye in eyes for axis in "xy"),
        "RES": ("x_per_deg", "y_per_deg"),
        "INPUT": ("input",),
        "HTARGET": TARGET_FIELDS if with_target else (),
    }
    return [names for word, names in groups.items() if word in promised and names]


def _name_optional(groups: list[tuple[str, ...]], room: int) -> list[str]:
    """Pick the promised groups that fill the room. If that is ambiguous, number the fields."""
    fitting = [
        [name for group in chosen for name in group]
        for size in range(len(groups) + 1)
        for chosen in combinations(groups, size)
        if sum(map(len, chosen)) == room
    ]
    return fitting[0] if len(fitting) == 1 else [f"extra_{n + 1}" for n in range(room)]
