"""A table of gaze whose columns are known, and its values in gazelab's units."""

from dataclasses import dataclass, field, replace

import numpy as np
import pandas as pd

from analysis.importing.columns import MS_PER_UNIT
from analysis.importing.keys import comparable, read_key
from analysis.importing.settings import ReadSettings
from analysis.importing.tables.formats import Format
from analysis.importing.tables.own_tables import read_validity
from analysis.io.assemble import MISSING_FROM, is_lost_mark
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.user_table import UserTable

MAX_ODD_SHARE = 0.02
"""Of samples with a damaged time or gaze, this many are left out; more are refused."""
STRAY_SHARE = 0.05
"""Around blinks, real gaze can be reported far off the screen; but not this often."""
FARTHEST_PX = 8000
"""Beyond the widest screens, which have 7680 pixels."""
FARTHEST_EYELINK_PX = 3300
"""EyeLink events stop at 3276.7 pixels unless the screen is wider."""
DAMAGED_DECIMALS = (
    "The decimals are damaged: a spreadsheet with other regional settings has dropped the decimal "
    "mark, so that 432,00 became 43200. That cannot be undone safely. Export the report again, "
    "and import it without saving it from a spreadsheet."
)
_EYES = {"left": "left", "l": "left", "links": "left", "right": "right", "r": "right"}
_EYES |= {"rechts": "right"} | dict.fromkeys(["both", "binocular", "average", "cyclopean"], "")


class NoGazeError(InputError):
    """The table has no column of gaze at all. Among a folder's files, it is some other table."""


@dataclass(frozen=True)
class GazeTable:
    """A user's table, of which the readers ask for columns by gazelab's names."""

    table: UserTable
    format: Format
    columns: dict[str, str]
    """The table's column for each of ours that it has."""
    settings: ReadSettings
    """The user's, with the format's units, origin and resolution where the user gave none."""
    named_by_user: frozenset[str] = frozenset()
    """Those of our columns that --column names."""
    doubts_units: bool = True
    """Whether to check the units against the values. Those that a format states are certain."""
    used: set[str] = field(default_factory=set)
    """The options that have had an effect so far. All selections of rows share it."""
    decimals: dict[str, list[str]] = field(default_factory=dict)
    """`decimal_cells` of its trials, once they are read."""

    @property
    def index(self) -> pd.Index:
        """The rows' lines in the file."""
        return self.table.text.index

    def has(self, *names: str) -> bool:
        """Whether it has any of these columns of ours."""
        return any(ours in self.columns for ours in names)

    def rows(self, which: pd.Series) -> "GazeTable":
        """The table with only the rows where `which` is true."""
        return replace(self, table=self.table.rows(which))

    def with_cells(self, ours: str, cells: pd.Series | str) -> "GazeTable":
        """The table with these cells as our column, whether or not it had that."""
        column = self.columns.get(ours, f"({ours})")
        table = replace(self.table, text=self.table.text.assign(**{column: cells}))
        return replace(self, table=table, columns=self.columns | {ours: column})

    def note(self, text: str) -> None:
        self.table.note(f"{self.table.path}: {text}")

    def fault(self, ours: str, where: pd.Series, cause: str) -> InputError:
        """The error for the first cell of our column at which `where` is true."""
        return self.table.fault(self.columns[ours], where, cause)

    def require(self, ours: str, needs: str = "") -> str:
        """The table's name for our column. `needs` says which columns such a table must have."""
        if ours not in self.columns:
            error = self.settings.columns.missing(self.table, ours, needs)
            has_gaze = any(name.endswith(("x_px", "aoi", "pupil")) for name in self.columns)
            raise error if has_gaze else NoGazeError(str(error))
        for theirs in self.settings.columns.given(ours):
            if self.table.find(theirs) == self.columns[ours]:
                self.used.add(f"--column {ours}={theirs}")
        return self.columns[ours]

    def cells(self, ours: str) -> pd.Series:
        """Our column as text. It is all NaN if the table lacks it."""
        if ours not in self.columns:
            return pd.Series(index=self.index, dtype="str")
        return self.table.text[self.require(ours)]

    def key(self, ours: str) -> pd.Series:
        """A column that says whose row it is, and so has no empty cell."""
        return read_key(self.table, self.require(ours))

    def numbers(self, ours: str) -> pd.Series:
        """Our column as floats. It is all NaN if the table lacks it."""
        if ours not in self.columns:
            return pd.Series(np.nan, index=self.index)
        return self.table.numbers(self.require(ours))

    def times(self, ours: str) -> pd.Series:
        """A column of times or durations, in ms."""
        units = self.settings.units
        if ours in self.columns:
            is_own = ours == "duration_ms" and units.duration
            self.used.add("--unit duration" if is_own else "--unit time")
        factor = units.ms_per_unit(ours)
        return self.numbers(ours) if factor == 1 else (self.numbers(ours) * factor).round(4)

    def eyes(self) -> pd.Series:
        """Each row's eye: left, right, or empty text where the table names neither."""
        if not self.has("eye"):
            return pd.Series("", self.index, "str")
        eyes = self.cells("eye").str.lower().map(_EYES).astype("str")
        unknown = eyes.isna() & self.cells("eye").notna()
        if unknown.any():
            raise self.fault("eye", unknown, "is neither left nor right. Write one of those.")
        return eyes.fillna("")

    def is_marked_lost(self, ours: str) -> pd.Series:
        """Where our column holds a value of --lost."""
        is_marked = pd.Series(False, self.index)
        for text in self.settings.lost if ours in self.columns else ():
            mark = comparable(pd.Series([text.casefold()])).item()
            matches = comparable(self.cells(ours).str.casefold()) == mark
            if matches.any():
                self.used.add(f"--lost {text}")
            is_marked |= matches
        return is_marked

    def is_valid(self, prefix: str) -> pd.Series:
        """What the validity column of the eye with this prefix says. True if there is none."""
        ours = f"{prefix}validity"
        if prefix in ("left_", "right_") and ours not in self.columns:
            ours = "validity"
        if ours not in self.columns:
            return pd.Series(True, self.index)
        if ours in self.named_by_user or not self.format.is_fixed:
            point = pd.concat([self.cells(f"{prefix}{axis}_px") for axis in "xy"], axis=1)
            return read_validity(self.table, self.require(ours), point)
        if self.format.least_confidence:
            return self.numbers(ours) >= self.format.least_confidence
        codes, words = pd.factorize(self.cells(ours))
        valid = comparable(pd.Series(words).str.lower()).replace("wahr", "true")
        is_known = valid.str.fullmatch(r"\d|(in)?valid|true|false|falsch")
        if not is_known.all():
            odd = self.cells(ours).isin(words[~is_known])
            self.table.note(str(self.fault(ours, odd, "says no validity, and counts as lost.")))
        return pd.Series(np.append(valid.isin(self.format.valid), False)[codes], self.index)

    def pupil(self, prefix: str) -> pd.Series:
        """Pupil sizes: 0 where the table says that it lost the pupil, NaN where it says nothing."""
        eyes = [prefix] if prefix else ["", "left_", "right_"]
        eyes += [""] if "pupil" in self.named_by_user else []
        for eye in (eye for eye in eyes if self.has(f"{eye}pupil")):
            self.used.add("--unit pupil")
            return self._measured(f"{eye}pupil").clip(lower=0).where(self.is_valid(f"{eye}pupil_"))
        return pd.Series(np.nan, self.index)

    def point(self, prefix: str, needs: str) -> tuple[pd.Series, pd.Series]:
        """Our columns `prefix` x_px and y_px, in pixels from the top left, and NaN where lost."""
        names = [f"{prefix}{axis}_px" for axis in "xy"]
        for ours in names:
            self.require(ours, needs)
        self.used.update(["--unit position", "--origin"])
        x, y = map(self._measured, names)
        origin = self.settings.origin
        is_marked = is_lost_mark(x.to_numpy(), y.to_numpy())
        if origin == "centre":  # There, (0, 0) is the fixation cross.
            is_marked &= x.abs().to_numpy() >= 9999
        is_seen = x.notna() & y.notna() & ~is_marked & (x.abs() < MISSING_FROM)
        width_px, height_px = self.settings.resolution_px or (0, 0)
        x = self._in_pixels(names[0], x.where(is_seen), width_px)
        y = self._in_pixels(names[1], y.where(is_seen), height_px)
        if origin == "top-left":
            return x, y
        if not height_px:
            raise self._unknown_screen(f"count from the {origin} of")
        if origin == "centre":
            return x + width_px / 2, height_px / 2 - y
        return x, (height_px - y).round(4)

    def unit_advice(self, ours: str, typical_ms: float, least_ms: float) -> str:
        """Name the unit in which a column that now gives `typical_ms` gives `least_ms` or more."""
        units = self.settings.units
        name = "duration" if ours == "duration_ms" and units.duration else "time"
        typical = typical_ms / units.ms_per_unit(ours)
        for unit, factor in MS_PER_UNIT.items():
            if least_ms <= typical * factor < 600 * least_ms:
                return f"Add --unit {name}={unit}."
        return "Check that the column is the right one, and that its decimals are whole."

    def _measured(self, ours: str) -> pd.Series:
        """A column of positions or pupil sizes, without the values of --lost."""
        if not self.settings.lost:
            return self.numbers(ours)
        return self.rows(~self.is_marked_lost(ours)).numbers(ours).reindex(self.index)

    def _unknown_screen(self, relation: str) -> InputError:
        return InputError(
            f"{self.table.path}: its positions {relation} a screen whose size is unknown. Give "
            "that in pixels, as with --resolution 1920x1080, or give a rig file."
        )

    def _in_pixels(self, ours: str, values: pd.Series, extent_px: int) -> pd.Series:
        """Scale positions along an axis on which the screen has `extent_px`, or 0 if unknown."""
        for own in self.table.by_file(values):
            self._check_position_unit(ours, own)
        if self.settings.units.position == "share":
            if not extent_px:
                raise self._unknown_screen("are shares of")
            values = (values * extent_px).round(4)
        for own in self.table.by_file(values.dropna()):
            if len(own):
                self._check_on_screen(ours, own, extent_px)
        return values

    def _check_position_unit(self, ours: str, values: pd.Series) -> None:
        sizes = np.abs(values.dropna().to_numpy())
        if self.settings.units.position == "share":
            if len(sizes) and np.median(sizes) > 3:
                cause = "is no share of the screen. If it is pixels, add --unit position=px."
                raise self.fault(ours, values.abs() > 3, cause)
        elif self.doubts_units and len(sizes) >= 3 and 0 < np.quantile(sizes, 0.95) <= 1.5:
            cause = "is a share of the screen, not pixels. Add --unit position=share."
            raise self.fault(ours, values.notna(), cause)

    def _check_on_screen(self, ours: str, values: pd.Series, extent_px: int) -> None:
        """Refuse positions that cannot be any: marks for lost gaze, and damaged decimals."""
        sizes = np.abs(values.to_numpy())
        farthest_px = 3 * extent_px or FARTHEST_PX
        if not extent_px and (sizes % 1 == 0).all() and np.median(sizes) > FARTHEST_EYELINK_PX:
            farthest_px = FARTHEST_EYELINK_PX
        if (sizes > farthest_px).mean() > STRAY_SHARE:
            far = values.abs() > farthest_px
            if values[far].nunique() == 1 and 1 < far.sum() < len(sizes):
                cause = f"is far off the screen, {far.sum()} times. If it means lost gaze, add"
                raise self.fault(ours, far, f"{cause} --lost={self.cells(ours)[far.idxmax()]}.")
            cause = f"is far off the screen, as are {far.sum()} of its {len(sizes)} values."
            raise self.fault(ours, far, f"{cause} {DAMAGED_DECIMALS}")
        if self.format.is_fixed:
            return
        if sizes.max() > max(farthest_px, FARTHEST_PX):
            far = values.abs() > max(farthest_px, FARTHEST_PX)
            cause = "is far off the screen. Check its decimals."
            self.table.note(str(self.fault(ours, far, cause)))
        is_negative = len(sizes) >= 30 and (values.to_numpy() < 0).mean() > 0.3
        if is_negative and self.settings.origin == "top-left":
            self.note(
                f"many values of '{self.columns[ours]}' are negative. If they count from the "
                "middle of the screen, add --origin centre."
            )
