"""Numbers that cannot be what their column says: damaged decimals, and other units."""

import pandas as pd

from analysis.importing.options import ImportOptions
from analysis.importing.units import MS_PER_UNIT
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


def check_positions(
    table: UserTable, column: str, values: pd.Series, extent_px: int | None
) -> None:
    """Check positions along an axis on which the screen has `extent_px`, if that is known."""
    sizes = values.dropna().abs()
    if sizes.empty:
        return
    farthest_px = 3 * extent_px if extent_px else FARTHEST_PX
    if not extent_px and (sizes % 1 == 0).all() and sizes.median() > FARTHEST_EYELINK_PX:
        farthest_px = FARTHEST_EYELINK_PX
    far = values.abs() > farthest_px
    if far.sum() > STRAY_SHARE * len(sizes):
        if values[far].nunique() == 1 and far.sum() > 1 and not far[sizes.index].all():
            mark = table.text.at[far.idxmax(), column]
            cause = f"is far off the screen, {far.sum()} times. If it means lost gaze, add"
            raise table.fault(column, far, f"{cause} --lost={mark}.")
        count = f"{far.sum()} of its {len(sizes)} values"
        raise table.fault(column, far, f"is far off the screen, as are {count}. {_LOST_MARK}")
    if (farthest := values.abs() > max(farthest_px, FARTHEST_PX)).any():
        table.note(str(table.fault(column, farthest, "is far off the screen. Check its decimals.")))
    if len(sizes) >= 3 and 0 < sizes.quantile(0.95) <= 1.5:
        remedy = "Add --unit position=share, if they count from the top left."
        raise table.fault(column, values.notna(), f"is a share of the screen, not pixels. {remedy}")
    if len(sizes) >= 30 and (values < 0).sum() > 0.3 * len(sizes):
        table.note(
            f"{table.path}: many values of '{column}' are negative. gazelab takes them as pixels "
            "from the top left; convert them if they count from the centre."
        )


def read_amplitudes(table: UserTable, column: str) -> pd.Series:
    """Read saccade amplitudes in degrees."""
    values = table.numbers(column)
    if (wide := values > 180).sum() > 2 * STRAY_SHARE * values.count():
        cause = f"is more degrees than an eye can turn. If it is not in pixels: {_LOST_MARK}"
        raise table.fault(column, wide, cause)
    return values


def checked_durations(
    table: UserTable, column: str, duration_ms: pd.Series, options: ImportOptions
) -> pd.Series:
    """Refuse durations, which came from `column`, that cannot be those of events."""
    if (negative := duration_ms < 0).any():
        cause = "ends the event before it starts."
        if negative.mean() > STRAY_SHARE:
            raise table.fault(column, negative, f"{cause} Correct the row.")
        table.note(str(table.fault(column, negative, f"{cause} Its duration was left empty.")))
    known = duration_ms[duration_ms > 0]
    if len(known) and not 3 <= known.median() <= 20_000:
        name = "duration" if options.units.duration else "time"
        given = known.median() / options.units.ms_per_unit("duration_ms")
        cause = f"is in another unit: the median event would last {known.median():g} ms."
        raise table.fault(column, duration_ms > 0, f"{cause} {_unit_advice(name, given, 20)}")
    return duration_ms.mask(negative)


def check_starts(
    table: UserTable, column: str, steps_ms: pd.Series, usual_ms: float, options: ImportOptions
) -> None:
    """Refuse steps between a trial's events that are a thousand times off their `usual_ms`."""
    steps = steps_ms[steps_ms > 0] / usual_ms
    if len(steps) < 5 or not usual_ms > 0 or options.units.duration:
        return
    if steps.quantile(0.75) < 0.005 or steps.quantile(0.25) > 700:
        given = steps.median() * usual_ms / options.units.ms_per_unit("start_ms")
        advice = _unit_advice("time", given, usual_ms / 5).removesuffix(".")
        raise table.fault(
            column,
            steps_ms > 0,
            f"is in another unit than the durations: events of {usual_ms:g} ms would start "
            f"{steps.median() * usual_ms:g} ms apart. {advice} "
            f"--unit duration={options.units.time or 'ms'}.",
        )


def check_sample_steps(
    table: UserTable, clock: str, step_ms: float, repeated: float, options: ImportOptions
) -> None:
    """Refuse times whose usual step no tracker has. `repeated` is the share that do not step."""
    if step_ms < 0.25 or (step_ms > 150 and repeated < 0.5):
        advice = _unit_advice("time", step_ms / options.units.ms_per_unit("time_ms"), 0.25)
        cause = f"is in another unit: samples would be {step_ms:g} ms apart. {advice}"
        raise table.fault(clock, table.text[clock].notna(), cause)


def _unit_advice(name: str, given: float, least_ms: float) -> str:
    """Name the unit in which the number `given` is a little more than `least_ms`."""
    for unit, factor in MS_PER_UNIT.items():
        if least_ms <= given * factor < 600 * least_ms:
            return f"Add --unit {name}={unit}."
    return "Check that the column is the right one, and that its decimals are whole."
