"""A table's times, positions and pupil sizes: in our units, and without marks for lost gaze."""

from dataclasses import replace

import pandas as pd

from analysis.importing.options import ImportOptions
from analysis.importing.tables.plausibility import check_positions
from analysis.io.sample_table import MISSING_FROM, is_lost_mark
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.user_table import UserTable

MAX_ODD_SHARE = 0.02
"""Of samples with a damaged time or gaze, this many are left out; more are refused."""
_VALID_WORDS = dict.fromkeys(["valid", "true", "yes"], True)
_VALID_WORDS |= dict.fromkeys(["invalid", "false", "no"], False)
_WORST_USABLE_CODE, _WORST_CODE = 1, 4
"""Tobii's codes run from 0 (certainly this eye) over 2 (either eye) to 4 (not found)."""


def read_times(table: UserTable, column: str, ours: str, options: ImportOptions) -> pd.Series:
    """Read a column as `ours`, in ms."""
    factor = options.units.ms_per_unit(ours)
    return table.numbers(column) if factor == 1 else (table.numbers(column) * factor).round(4)


def read_numbers(table: UserTable, column: str, options: ImportOptions) -> pd.Series:
    """Read a column in which the user's marks for lost gaze may stand, as text or as numbers."""
    if not options.lost:
        return table.numbers(column)
    text = table.text[column]
    values = replace(table, text=table.text.assign(**{column: text.mask(text.isin(options.lost))}))
    numbers = values.numbers(column)
    return numbers.mask(numbers.isin(options.lost_numbers))


def read_point(
    table: UserTable, prefix: str, options: ImportOptions, needs: str
) -> tuple[pd.Series, pd.Series]:
    """Read our columns `prefix` x_px and y_px, in pixels. Where one is lost, both are."""
    columns = [options.columns.require(table, f"{prefix}{axis}_px", needs) for axis in "xy"]
    x, y = (read_numbers(table, column, options) for column in columns)
    is_marked = is_lost_mark(x.to_numpy(), y.to_numpy()) | (x.abs() >= MISSING_FROM)
    is_seen = x.notna() & y.notna() & ~is_marked
    point = []
    extents_px = options.resolution_px or (None, None)
    for column, given, extent_px in zip(columns, (x, y), extents_px, strict=True):
        values = given.where(is_seen)
        if options.units.position == "share":
            values = _in_pixels(table, column, values, extent_px)
        check_positions(table, column, values, extent_px)
        point.append(values)
    return point[0], point[1]


def read_pupil(table: UserTable, prefix: str, options: ImportOptions) -> pd.Series | None:
    """Pupil sizes, with 0 where the table says that it lost the pupil. None without a column."""
    for eye in [prefix] if prefix else ["", "left_", "right_"]:
        if column := options.columns.find(table, f"{eye}pupil"):
            pupil = read_numbers(table, column, options).clip(lower=0)
            if flags := options.columns.find_given(table, f"{eye}pupil_validity"):
                pupil = pupil.where(read_validity(table, flags))
            return pupil
    return None


def read_validity(table: UserTable, column: str, is_still: pd.Series | None = None) -> pd.Series:
    """Whether each row is valid: by words, by 1 against 0, or by Tobii's codes from 0 to 4.

    `is_still` marks the rows whose position is missing or that of the row before, as lost gaze's
    is. It tells which of 0 and 1 means lost.
    """
    words = table.text[column].str.lower()
    if words.dropna().isin(_VALID_WORDS).all():
        return words.map(_VALID_WORDS).eq(True)
    codes = table.numbers(column)
    if (odd := codes.notna() & ~codes.isin(range(_WORST_CODE + 1))).any():
        cause = "says no validity. Write valid or invalid, 1 or 0, or Tobii's codes from 0 to 4."
        raise table.fault(column, odd, cause)
    if is_still is not None and set(codes.dropna()) == {0, 1}:
        still = is_still.groupby(codes).mean()
        if still.min() < 0.5 < still.max():
            return codes == still.idxmin()
        if codes.mean() < 0.5 and "validity" in column.lower():
            table.note(
                f"{table.path}: 0 and 1 in '{column}' were taken as Tobii's codes, by which both "
                "are valid. If one means lost gaze, write valid and invalid instead."
            )
    is_coded = codes.max() > 1 or ("validity" in column.lower() and codes.mean() < 0.5)
    return codes <= _WORST_USABLE_CODE if is_coded else codes == 1


def _in_pixels(
    table: UserTable, column: str, shares: pd.Series, extent_px: int | None
) -> pd.Series:
    if shares.abs().median() > 3:
        cause = "is no share of the screen. Leave out --unit position=share."
        raise table.fault(column, shares.abs() > 3, cause)
    if extent_px is None:
        raise InputError(
            f"{table.path}: its positions are shares of a screen whose size is unknown. Give that "
            "in pixels, as with --resolution 1920x1080, or give a rig file."
        )
    return (shares * extent_px).round(4)
