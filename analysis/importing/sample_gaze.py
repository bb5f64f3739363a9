"""What a table of samples says of each sample, in the columns of a `Recording`."""

import numpy as np
import pandas as pd

from analysis.importing.gaze_columns import read_point, read_pupil, read_validity
from analysis.importing.options import ImportOptions
from analysis.io.recording import EYES
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.user_table import UserTable

NEEDS = (
    "A table of samples needs time_ms, and x_px and y_px or, for each eye, left_x_px, left_y_px, "
    "right_x_px and right_y_px. For measures by area alone, aoi can take their place."
)
_VALIDITY_NAMES = ("validity", "valid")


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
    is_valid = _validity(table, prefix, segments, options)
    pupil = read_pupil(table, prefix, options)
    if is_valid is None and pupil is not None and (pupil > 0).any():
        is_valid = pupil != 0
    # What stands in the position of an invalid sample need not be a position.
    x, y = read_point(table if is_valid is None else table.rows(is_valid), prefix, options, NEEDS)
    gaze = pd.DataFrame({"x": x, "y": y, "pupil": np.nan}).reindex(segments.index)
    if pupil is not None:
        gaze["pupil"] = pupil.where((pupil > 0) & (True if is_valid is None else is_valid))
    return gaze


def _validity(
    table: UserTable, prefix: str, segments: pd.Series, options: ImportOptions
) -> pd.Series | None:
    for ours in dict.fromkeys([f"{prefix}validity", "validity"]):
        if column := options.columns.find_given(table, ours):
            return read_validity(table, column)
    eye = prefix.rstrip("_")
    names = [both for name in _VALIDITY_NAMES for both in (eye + name, name + eye)]
    for column in filter(None, map(table.find, [*names, *_VALIDITY_NAMES])):
        # In a cueing study, validity is a condition, and the same throughout a trial.
        if (table.text[column].groupby(segments).nunique() > 1).any():
            return read_validity(table, column)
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
