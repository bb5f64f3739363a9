"""Which of a user's columns is which of ours: by --column, by Data Viewer's name, or by ours."""

import re
from collections.abc import Iterable, Mapping
from dataclasses import dataclass

from analysis.dataset.schema import TABLES
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.settings import suggest
from stimuli_tools.common.table_rows import name_key
from stimuli_tools.common.user_table import UserTable

DATA_VIEWER = {
    "participant": ("RECORDING_SESSION_LABEL", "DATA_FILE"),
    "task": (),
    "trial": ("TRIAL_INDEX", "TRIAL_LABEL"),
    "eye": ("EYE_USED", "EYE_TRACKED"),
    "start_ms": ("CURRENT_FIX_START", "CURRENT_SAC_START_TIME"),
    "end_ms": ("CURRENT_FIX_END", "CURRENT_SAC_END_TIME"),
    "duration_ms": ("CURRENT_FIX_DURATION", "CURRENT_SAC_DURATION"),
    "x_px": ("CURRENT_FIX_X", "CURRENT_SAC_START_X", "GAZE_X", "AVERAGE_GAZE_X"),
    "y_px": ("CURRENT_FIX_Y", "CURRENT_SAC_START_Y", "GAZE_Y", "AVERAGE_GAZE_Y"),
    "pupil": ("CURRENT_FIX_PUPIL", "PUPIL_SIZE", "AVERAGE_PUPIL_SIZE"),
    "end_x_px": ("CURRENT_SAC_END_X",),
    "end_y_px": ("CURRENT_SAC_END_Y",),
    "amplitude_deg": ("CURRENT_SAC_AMPLITUDE",),
    "peak_velocity_deg_s": ("CURRENT_SAC_PEAK_VELOCITY",),
    "time_ms": ("TIMESTAMP",),
    "left_x_px": ("LEFT_GAZE_X",),
    "left_y_px": ("LEFT_GAZE_Y",),
    "left_pupil": ("LEFT_PUPIL_SIZE",),
    "right_x_px": ("RIGHT_GAZE_X",),
    "right_y_px": ("RIGHT_GAZE_Y",),
    "right_pupil": ("RIGHT_PUPIL_SIZE",),
    "phase": (),
    "aoi": (
        "CURRENT_FIX_INTEREST_AREA_LABEL",
        "AVERAGE_INTEREST_AREA_LABEL",
        "INTEREST_AREA_LABEL",
    ),
    "left_aoi": ("LEFT_INTEREST_AREA_LABEL",),
    "right_aoi": ("RIGHT_INTEREST_AREA_LABEL",),
}
"""Our columns in a table of gaze, and what Data Viewer's reports call them."""

ABOUT_ROWS = (
    *(f"{which}validity" for which in ("", "left_", "right_", "fixation_")),
    *(f"{eye}pupil_validity" for eye in ("", "left_", "right_")),
    *("event", "event_index", "fixation_x_px", "fixation_y_px", "message", "message_value"),
)
"""Further columns of such a table. A user's own may have these names, so --column names them."""
IMAGE_PLACE = ("image_x_px", "image_y_px", "image_width_px", "image_height_px")
"""Where on the screen a trial's image lay."""
_KEYS = ("participant", "task", "trial")
ID_NAMES = ("participant_id", "participant_name", "subject", "subject_id", "subject_nr")

DEMOGRAPHICS = ("age", "gender", "nationality")
"""The analysis knows these by name, though the format leaves their values to the study."""
OURS = tuple(
    dict.fromkeys(
        [
            *DATA_VIEWER,
            *TABLES["trials"],
            *TABLES["participants"],
            *DEMOGRAPHICS,
            *ABOUT_ROWS,
            *IMAGE_PLACE,
            "trial_id",
        ]
    )
)

ABOUT_ONE_ROW = re.compile(
    r"(CURRENT|NEXT|PREVIOUS)_(FIX|SAC)_|(LEFT|RIGHT|AVERAGE|SAMPLE|HTARGET|RESOLUTION|VIDEO)_"
)
"""Data Viewer's columns that describe an event or sample, even where they happen not to vary."""


@dataclass(frozen=True)
class ColumnMap:
    """The pairs of --column. One of ours may have several, of which each file uses its own."""

    pairs: tuple[tuple[str, str], ...] = ()

    @classmethod
    def parse(cls, arguments: Iterable[str]) -> "ColumnMap":
        pairs = []
        for argument in arguments:
            ours, _, theirs = (part.strip() for part in argument.partition("="))
            if not ours or not theirs:
                raise InputError(f"--column {argument}: write it as ours=theirs, as in x_px=PosX.")
            if ours.lower() not in OURS:
                longer = next((name for name in OURS if name.startswith(ours.lower())), ours)
                turned = f"Ours comes first: --column {theirs}={ours}"
                remedy = turned if theirs in OURS else suggest(longer, OURS)
                raise InputError(f"--column {argument}: gazelab has no column '{ours}'. {remedy}")
            pairs.append((ours.lower(), theirs))
        return cls(tuple(pairs))

    def with_defaults(self, table: UserTable, defaults: Mapping[str, str]) -> "ColumnMap":
        """Add pairs for those of our columns, and of the table's, that no pair is about."""
        used = [(ours, table.find(theirs)) for ours, theirs in self.pairs if table.find(theirs)]
        claimed = {column for ours, column in used if ours in DATA_VIEWER and ours not in _KEYS}
        added = [(o, c) for o, c in defaults.items() if o not in dict(used) and c not in claimed]
        return ColumnMap((*self.pairs, *added))

    def given(self, ours: str) -> list[str]:
        """The user's names for one of our columns."""
        return [theirs for name, theirs in self.pairs if name == ours]

    def spellings(self, *names: str) -> list[str]:
        """Every name under which these columns of ours may come, the user's own first."""
        return [
            theirs
            for ours in names
            for theirs in (*self.given(ours), *DATA_VIEWER.get(ours, ()), ours)
        ]

    def find(self, table: UserTable, ours: str) -> str | None:
        """The table's column for one of ours."""
        return self.find_given(table, ours) or _first(table, self._unclaimed(self.spellings(ours)))

    def find_given(self, table: UserTable, ours: str) -> str | None:
        """The table's column for one of ours, if --column names one."""
        return _first(table, self.given(ours))

    def require(self, table: UserTable, ours: str, needs: str) -> str:
        """Like `find`. `needs` is a sentence on all the columns that such a table must have."""
        if column := self.find(table, ours):
            return column
        raise self.missing(table, ours, needs)

    def missing(self, table: UserTable, ours: str, needs: str) -> InputError:
        """The error for a table that lacks one of the columns that it needs."""
        if given := self.given(ours):
            return InputError(
                f"{table.path}: it has no column '{given[0]}', which --column names as {ours}. "
                + suggest(given[0], table.columns)
            )
        if is_data_viewer(table) and DATA_VIEWER.get(ours):
            return InputError(
                f"{table.path}: this Data Viewer report has no column for '{ours}'. Export it "
                f"again with {' or '.join(DATA_VIEWER[ours][:2])}, or add --column {ours}=NAME."
            )
        shown = ", ".join(table.columns[:25]) + (", ..." if len(table.columns) > 25 else "")
        return InputError(
            f"{table.path}: which column is '{ours}'? {needs} Name each with --column, as in "
            f"--column {ours}=NAME. The file has: {shown}."
        )

    def check_used(self, seen: Iterable[str]) -> None:
        """Refuse a pair whose column no file has, which is a typo."""
        seen = list(dict.fromkeys(seen))
        keys = {name_key(name) for name in seen}
        for ours, theirs in self.pairs:
            if name_key(theirs) not in keys:
                remedy = suggest(theirs, seen) if seen else "Leave it out."
                raise InputError(
                    f"--column {ours}={theirs}: no file has a column or variable '{theirs}'. "
                    + remedy
                )

    def _unclaimed(self, names: list[str]) -> list[str]:
        claimed = {name_key(theirs) for ours, theirs in self.pairs if ours in DATA_VIEWER}
        return [name for name in names if name_key(name) not in claimed]


def is_data_viewer(table: UserTable) -> bool:
    telling = ("RECORDING_SESSION_LABEL", *DATA_VIEWER["x_px"][:2], "LEFT_GAZE_X", "RIGHT_GAZE_X")
    return _first(table, telling) is not None


def _first(table: UserTable, names: Iterable[str]) -> str | None:
    return next(filter(None, map(table.find, names)), None)
