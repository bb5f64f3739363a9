"""Numbers that cannot be what their column says: damaged decimals, and other units."""

import pandas as pd

from stimuli_tools.common.user_table import UserTable

FARTHEST_PX = 8000
"""Beyond the widest screens, which have 7680 pixels."""
FARTHEST_EYELINK_PX = 3300
"""EyeLink events stop at 3276.7 pixels unless the screen is wider."""
STRAY_SHARE = 0.05
"""Around blinks, real gaze can be reported far off the screen; but not this often."""
_LOST_MARK = (
    "The decimals are damaged: a spreadsheet with other regional settings has dropped the decimal "
    "mark, so that 432,00 became 43200. That cannot be undone safely. Export the report again, "
    "and import it without saving it from a spreadsheet."
)


def read_positions(table: UserTable, column: str, extent_px: int | None) -> pd.Series:
    """Read screen positions along an axis on which the screen has `extent_px`, if that is known."""
    values = table.numbers(column)
    values = values.mask(values.abs() == 1e8)  # EyeLink's mark for lost gaze.
    sizes = values.dropna().abs()
    if sizes.empty:
        return values
    farthest_px = 3 * extent_px if extent_px else FARTHEST_PX
    if not extent_px and (sizes % 1 == 0).all() and sizes.median() > FARTHEST_EYELINK_PX:
        farthest_px = FARTHEST_EYELINK_PX
    far = values.abs() > farthest_px
    if far.sum() > STRAY_SHARE * len(sizes):
        count = f"{far.sum()} of its {len(sizes)} values"
        raise table.fault(column, far, f"is far off the screen, as are {count}. {_LOST_MARK}")
    if (farthest := values.abs() > max(farthest_px, FARTHEST_PX)).any():
        table.note(str(table.fault(column, farthest, "is far off the screen. Check its decimals.")))
    if len(sizes) >= 10 and 0 < sizes.quantile(0.95) <= 1.5:
        remedy = "Convert the positions to pixels from the top left."
        raise table.fault(column, values.notna(), f"is a share of the screen, not pixels. {remedy}")
    if len(sizes) >= 30 and (values < 0).sum() > 0.3 * len(sizes):
        table.note(
            f"{table.path}: many values of '{column}' are negative. gazelab takes them as pixels "
            "from the top left; convert them if they count from the centre."
        )
    return values


def read_amplitudes(table: UserTable, column: str) -> pd.Series:
    """Read saccade amplitudes in degrees."""
    values = table.numbers(column)
    if (wide := values > 180).sum() > 2 * STRAY_SHARE * values.count():
        cause = f"is more degrees than an eye can turn. If it is not in pixels: {_LOST_MARK}"
        raise table.fault(column, wide, cause)
    return values


def check_durations(table: UserTable, column: str, duration_ms: pd.Series) -> None:
    """Refuse durations, which came from `column`, that cannot be those of events in ms."""
    if (negative := duration_ms < 0).any():
        raise table.fault(column, negative, "ends the event before it starts. Correct the row.")
    known = duration_ms.dropna()
    if len(known) and not 3 <= known.median() <= 20_000:
        cause = (
            f"cannot be in milliseconds: the median event would last {known.median():g} ms. "
            "Convert the times, and check that their decimals are whole."
        )
        raise table.fault(column, duration_ms.notna(), cause)
