"""What the user says about the files, and what reading them gives."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field

from analysis.streams.tracks import BODY_COLUMNS, GAZE_COLUMNS, Track
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.settings import suggest
from stimuli_tools.geometry import Screen

PIXEL_COLUMNS = ["gaze_x_px", "gaze_y_px"]
TEXT_COLUMNS = ["subject", "recording", "gaze_object"]
OUR_COLUMNS = [*TEXT_COLUMNS, "t_ms", "t_s", "gaze_valid", *GAZE_COLUMNS, *PIXEL_COLUMNS]
OUR_COLUMNS += BODY_COLUMNS


@dataclass(frozen=True)
class ReadOptions:
    """How to understand tables."""

    columns: Mapping[str, str] = field(default_factory=dict)
    """The user's name for each of our columns that they call something else."""
    screen: Screen | None = None
    centimetres: bool = False


@dataclass
class Recordings:
    """The tracks of some files."""

    tracks: list[Track] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    simulated: bool = False
    shortened: bool = False
    """Only a part of the frames was read."""


def parse_columns(pairs: Iterable[str]) -> dict[str, str]:
    """Read ``ours=theirs`` pairs. ``head_p*=hmd_pos_*`` maps every column that starts so."""
    columns: dict[str, str] = {}
    for pair in pairs:
        ours, _, theirs = (side.strip() for side in pair.partition("="))
        stem, is_group = ours.casefold().removesuffix("*"), ours.endswith("*")
        if not theirs or is_group != ("*" in theirs):
            raise InputError(
                f"{pair}: write ours=theirs, with a * in both or in neither.", option="column"
            )
        names = [n for n in OUR_COLUMNS if (n.startswith(stem) if is_group else n == stem)]
        if not names:
            raise InputError(
                f"{pair}: '{ours}' is not ours. {suggest(ours, OUR_COLUMNS)}", option="column"
            )
        columns |= {name: theirs.replace("*", name.removeprefix(stem)) for name in names}
    if len(set(columns.values())) < len(columns):
        raise InputError("One of your columns is named twice. Map each only once.", option="column")
    return columns
