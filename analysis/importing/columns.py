"""Which of a user's columns is which of ours, and in which units: --column and --unit."""

from collections.abc import Iterable
from dataclasses import dataclass, replace

from analysis.dataset.schema import TABLES
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.settings import suggest
from stimuli_tools.common.table_rows import name_key
from stimuli_tools.common.user_table import UserTable

DATA_VIEWER_NAMES = {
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

ONLY_ON_REQUEST = (
    *(f"{which}validity" for which in ("", "left_", "right_", "fixation_")),
    *(f"{eye}pupil_validity" for eye in ("", "left_", "right_")),
    *("event", "event_index", "fixation_x_px", "fixation_y_px", "message", "message_value"),
)
"""Further columns of such a table. A user's own may have these names, so --column or a format
must name them. A format can also name `row_type`, which tells samples from other rows."""
IMAGE_PLACE = ("image_x_px", "image_y_px", "image_width_px", "image_height_px")
"""Where on the screen a trial's image lay."""
ID_NAMES = ("participant_id", "participant_name", "subject", "subject_id", "subject_nr")

DEMOGRAPHICS = ("age", "gender", "nationality")
"""The analysis knows these by name, though the format leaves their values to the study."""
OURS = tuple(
    dict.fromkeys(
        [
            *DATA_VIEWER_NAMES,
            *TABLES["trials"],
            *TABLES["participants"],
            *DEMOGRAPHICS,
            *ONLY_ON_REQUEST,
            *IMAGE_PLACE,
            "trial_id",
        ]
    )
)

MS_PER_UNIT = {"s": 1000.0, "ms": 1.0, "us": 1e-3, "ns": 1e-6}
_UNITS = {
    "time": MS_PER_UNIT,
    "duration": MS_PER_UNIT,
    "position": ("px", "share"),
    "pupil": ("mm", "px", "arbitrary"),
}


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

    def given(self, ours: str) -> list[str]:
        """The user's names for one of our columns."""
        return [theirs for name, theirs in self.pairs if name == ours]

    def spellings(self, *names: str) -> list[str]:
        """Every name under which these columns of ours may come, the user's own first."""
        return [
            theirs
            for ours in names
            for theirs in (*self.given(ours), *DATA_VIEWER_NAMES.get(ours, ()), ours)
        ]

    def find(self, table: UserTable, ours: str) -> str | None:
        """The table's column for one of ours."""
        return self.find_given(table, ours) or table.find(*self._unclaimed(self.spellings(ours)))

    def find_given(self, table: UserTable, ours: str) -> str | None:
        """The table's column for one of ours, if --column names one."""
        return table.find(*self.given(ours))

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
        if table.find("RECORDING_SESSION_LABEL") and DATA_VIEWER_NAMES.get(ours):
            names = " or ".join(DATA_VIEWER_NAMES[ours][:2])
            return InputError(
                f"{table.path}: this Data Viewer report has no column for '{ours}'. Export it "
                f"again with {names}, or add --column {ours}=NAME."
            )
        shown = ", ".join(table.columns[:25]) + (", ..." if len(table.columns) > 25 else "")
        return InputError(
            f"{table.path}: which column is '{ours}'? {needs} Name each with --column, as in "
            f"--column {ours}=NAME. The file has: {shown}."
        )

    def used_for(self, table: UserTable, of: str) -> list[str]:
        """The pairs that apply to a table with a row for each of the "trials" or "participants"."""
        others = (*IMAGE_PLACE, "trial_id") if of == "trials" else DEMOGRAPHICS
        return [
            f"--column {ours}={theirs}"
            for ours, theirs in self.pairs
            if ours in (*TABLES[of], *others) and table.find(theirs)
        ]

    def check_found(self, seen: Iterable[str]) -> None:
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
        claimed = {name_key(theirs) for ours, theirs in self.pairs if ours in DATA_VIEWER_NAMES}
        return [name for name in names if name_key(name) not in claimed]


@dataclass(frozen=True)
class Units:
    """None means the usual: ms, the unit of the times, pixels, and an arbitrary one."""

    time: str | None = None
    duration: str | None = None
    position: str | None = None
    pupil: str | None = None

    @classmethod
    def parse(cls, arguments: Iterable[str]) -> "Units":
        units = {}
        for argument in arguments:
            name, _, unit = (part.strip() for part in argument.lower().partition("="))
            units[name] = unit.replace("\N{MICRO SIGN}", "u").replace(
                "\N{GREEK SMALL LETTER MU}", "u"
            )
            if units[name] not in _UNITS.get(name, ()):
                choices = " or ".join(f"{n}={'|'.join(own)}" for n, own in _UNITS.items())
                raise InputError(f"--unit {argument}: write {choices}.")
        return cls(**units)

    def over(self, others: "Units") -> "Units":
        """These units, and the `others` where these say nothing."""
        return replace(others, **{name: unit for name, unit in vars(self).items() if unit})

    def ms_per_unit(self, ours: str) -> float:
        """What a value of our column `ours` is multiplied by."""
        return MS_PER_UNIT[(self.duration if ours == "duration_ms" else None) or self.time or "ms"]
