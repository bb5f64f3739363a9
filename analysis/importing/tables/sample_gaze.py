"""What a table of samples says of each sample, in the columns of a `Recording`."""

import re
from dataclasses import replace

import numpy as np
import pandas as pd

from analysis.importing.options import ImportOptions
from analysis.importing.tables.gaze_columns import (
    MAX_ODD_SHARE,
    read_point,
    read_pupil,
    read_validity,
)
from analysis.io.recording import EYES
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.table_rows import name_key
from stimuli_tools.common.user_table import UserTable

NEEDS = (
    "A table of samples needs time_ms, and x_px and y_px or, for each eye, left_x_px, left_y_px, "
    "right_x_px and right_y_px. For measures by area alone, aoi can take their place."
)
_VALIDITY_NAME = r"(is|gaze|point|eye|sample|data|code|flag|{eye})*".join(["", "valid(ity)?", ""])
_FEWEST_MARKS = 5


def read_gaze(table: UserTable, rows: pd.DataFrame, options: ImportOptions) -> pd.DataFrame:
    """Gaze, pupil and area. `rows` has each row's ``segment`` and ``eye``."""
    columns = options.columns
    areas = _read_areas(table, rows["segment"], options)
    eyes = {
        eye: _read_eye(table, f"{eye}_", rows["segment"], options)
        for eye in EYES
        if columns.find(table, f"{eye}_x_px")
    }
    if not eyes and (areas.columns.empty or columns.find(table, "x_px") or columns.given("x_px")):
        if (rows["eye"].groupby(rows["segment"]).nunique() > 1).any():
            raise InputError(f"{table.path}: a trial has rows of both eyes. {NEEDS}")
        one, is_right = _read_eye(table, "", rows["segment"], options), rows["eye"] == "right"
        if (rows["eye"] == "").any():
            table.note(f"{table.path} names no eye for its gaze. It is stored as the left eye.")
        eyes = {"left": one[~is_right], "right": one[is_right]}
    return pd.concat([areas, *(gaze.add_prefix(f"{eye}_") for eye, gaze in eyes.items())], axis=1)


def _read_eye(
    table: UserTable, prefix: str, segments: pd.Series, options: ImportOptions
) -> pd.DataFrame:
    table = _without_odd_cells(table, prefix, options)
    is_valid = _validity(table, prefix, segments, options)
    pupil = read_pupil(table, prefix, options)
    if is_valid is None and pupil is not None and (pupil > 0).any():
        is_valid = pupil != 0
    # What stands in the position of an invalid sample need not be a position.
    x, y = read_point(table if is_valid is None else table.rows(is_valid), prefix, options, NEEDS)
    gaze = pd.DataFrame({"x": x, "y": y, "pupil": np.nan}).reindex(segments.index)
    gaze.loc[_is_parked(table, gaze), ["x", "y"]] = np.nan
    if pupil is not None:
        gaze["pupil"] = pupil.where((pupil > 0) & (True if is_valid is None else is_valid))
    return gaze


def _without_odd_cells(table: UserTable, prefix: str, options: ImportOptions) -> UserTable:
    """A few cells such as #VALUE! are lost gaze. Many are refused when they are read."""
    for ours in ("x_px", "y_px", "pupil"):
        if column := options.columns.find(table, prefix + ours):
            cells = table.text[column]
            odd = cells.str.contains(r"[A-DF-Za-df-z#?]") & ~cells.isin(options.lost)
            # A spreadsheet's 1. Jan has damaged other decimals too, and is refused as such.
            if 0 < odd.mean() <= MAX_ODD_SHARE and not cells[odd].str.match(r"\d+\. ?\D").any():
                cause = f"is not a number. Such cells were taken as lost gaze ({odd.sum()})."
                table.note(str(table.fault(column, odd, cause)))
                table = replace(table, text=table.text.assign(**{column: cells.mask(odd)}))
    return table


def _is_parked(table: UserTable, gaze: pd.DataFrame) -> pd.Series:
    """A mark of -1 that a script has scaled to pixels lies at one point, far above and left."""
    is_far = (gaze["x"] <= -99) & (gaze["y"] <= -99)
    counts = gaze.loc[is_far, ["x", "y"]].value_counts()
    if counts.empty or counts.iloc[0] < max(_FEWEST_MARKS, is_far.sum() / 2):
        return pd.Series(False, gaze.index)
    x, y = counts.index[0]
    table.note(f"{table.path}: {counts.iloc[0]} samples at ({x:g}, {y:g}) were taken as lost gaze.")
    return (gaze["x"] == x) & (gaze["y"] == y)


def _validity(
    table: UserTable, prefix: str, segments: pd.Series, options: ImportOptions
) -> pd.Series | None:
    columns = options.columns
    cells = table.text[[columns.require(table, f"{prefix}{axis}_px", NEEDS) for axis in "xy"]]
    is_still = (cells.isna() | (cells == cells.shift())).all(axis=1)
    for ours in dict.fromkeys([f"{prefix}validity", "validity"]):
        if column := columns.find_given(table, ours):
            return read_validity(table, column, is_still)
    pattern = _VALIDITY_NAME.format(eye=prefix.rstrip("_") or "eye")
    named = [column for column in table.columns if re.fullmatch(pattern, name_key(column))]
    for column in sorted(named, key=lambda name: prefix.rstrip("_") not in name.lower()):
        values = table.text[column]
        still = is_still.groupby(values).mean()
        # In a cueing study, validity is a condition: the same throughout a trial, with gaze in all.
        if (values.groupby(segments).nunique() > 1).any() or (
            still.min() < 0.5 and still.get("4", 0) > 0.9
        ):
            return read_validity(table, column, is_still)
    return None


def _read_areas(table: UserTable, segments: pd.Series, options: ImportOptions) -> pd.DataFrame:
    """The area that each sample names. Of two eyes, each trial takes the one that names more."""
    columns = options.columns
    names = ("aoi",) if columns.find_given(table, "aoi") else ("left_aoi", "right_aoi", "aoi")
    labels = [table.text[c] for c in filter(None, (columns.find(table, ours) for ours in names))]
    labels = [own for own in labels if own.notna().any()]
    if not labels:
        return pd.DataFrame(index=segments.index)
    best, most = labels[0], labels[0].groupby(segments).transform("count")
    for other in labels[1:]:
        count = other.groupby(segments).transform("count")
        best, most = best.where(most >= count, other), np.maximum(most, count)
    return best.to_frame("aoi")
