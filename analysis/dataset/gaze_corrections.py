"""Gaze that a user has corrected by hand: a trial's shift, and the line of a fixation.

A study keeps these among its sessions' corrections, and an imported dataset in
``corrected-gaze.csv``. The events include the shift that ``trials`` states. The files of samples
stay as they were recorded, and the shift is added when they are read.
"""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.dataset.exclusions import GAZE_FILE, read_exclusions
from analysis.dataset.schema import SHIFT_COLUMNS, TRIAL_KEY
from analysis.dataset.tables import Dataset
from stimuli_tools.common.corrections import Correction
from stimuli_tools.common.errors import InputError, counted

CORRECTED_LINE = "corrected_line"
"""A column that fixations may have: the user's own line from 1, or 0 to discard the fixation."""
GAZE_ACTIONS = ("shift", "line")
_NOTE = "Gaze was corrected by hand in"

GazeCorrections = list[tuple[str, Correction]]
"""Each with its participant, from the oldest to the newest."""


def with_gaze_corrections(dataset: Dataset, corrections: GazeCorrections) -> Dataset:
    """Apply the last correction of each trial and fixation, unless the dataset has it already."""
    shifts_px = {}
    lines: dict[tuple, int | None] = {}
    for participant, each in corrections:
        key = (participant, *(each.trial or ()))
        if each.action == "shift":
            shifts_px[key] = each.shift_px
        elif each.action == "line":
            # Two moments may lie in one fixation, so the newest correction must come last.
            lines.pop((key, each.fixation_ms), None)
            lines[key, each.fixation_ms] = each.line
    if not shifts_px and not lines:
        return dataset
    if shifts_px:
        dataset = _shifted(dataset, shifts_px)
    if lines:
        dataset = replace(dataset, fixations=_with_lines(dataset.fixations, lines))
    trials = {key for key, shift_px in shifts_px.items() if any(shift_px or ())}
    trials |= {key for (key, _), line in lines.items() if line is not None}
    notes = [note for note in dataset.info.notes if not note.startswith(_NOTE)]
    if trials:
        notes.append(f"{_NOTE} {counted(len(trials), 'trial')}: a shift, or a fixation's line.")
    return replace(dataset, info=dataset.info.model_copy(update={"notes": tuple(notes)}))


def cells_of(correction: Correction) -> dict[str, str]:
    """A correction as a row of ``corrected-gaze.csv``."""
    cells = {"by": correction.by, "time": correction.time.isoformat(timespec="seconds")}
    numbers = dict(zip(SHIFT_COLUMNS, correction.shift_px or (), strict=False))
    numbers |= correction.model_dump(include={"fixation_ms", "line"}, exclude_none=True)
    return cells | {name: str(number) for name, number in numbers.items()}


def read_gaze_file(folder: Path) -> GazeCorrections:
    """The corrections of an imported dataset, but for trials that the last import lacked."""
    corrections = []
    rows = [row for row in read_exclusions(folder, GAZE_FILE) if not row.is_absent]
    for (participant, trial), cells in rows:
        if trial is None or ("line" in cells and "fixation_ms" not in cells):
            raise InputError(
                f"{folder / GAZE_FILE}: a row of '{participant}' lacks its trial or its "
                "fixation_ms. Fill that in, or delete the row."
            )
        if "fixation_ms" in cells:
            line = round(float(cells["line"])) if "line" in cells else None
            time_ms = float(cells["fixation_ms"])
            each = Correction(action="line", trial=trial, fixation_ms=time_ms, line=line)
        else:
            right_px, down_px = (float(cells.get(name, 0)) for name in SHIFT_COLUMNS)
            each = Correction(action="shift", trial=trial, shift_px=(right_px, down_px))
        corrections.append((participant, each))
    return corrections


def _shifted(dataset: Dataset, shifts_px: dict) -> Dataset:
    wanted = pd.DataFrame(
        [(*key, *shift_px) for key, shift_px in shifts_px.items()],
        columns=[*TRIAL_KEY, *SHIFT_COLUMNS],
    )
    trials = dataset.trials
    before_px = trials[SHIFT_COLUMNS].to_numpy(float, na_value=np.nan)
    after_px = trials[TRIAL_KEY].merge(wanted, "left")[SHIFT_COLUMNS].to_numpy(float)
    after_px = np.where(np.isnan(after_px), before_px, after_px)
    right_px, down_px = (np.nan_to_num(after_px) - np.nan_to_num(before_px)).T
    moves = trials[TRIAL_KEY].assign(x_px=right_px, y_px=down_px)
    tables = {}
    for name in ("fixations", "saccades", "pursuits"):
        events = dataset.tables[name]
        own = events[TRIAL_KEY].merge(moves, "left").set_axis(events.index)
        columns = [c for c in ("x_px", "y_px", "end_x_px", "end_y_px") if c in events]
        tables[name] = events.assign(**{c: events[c] + own[c[-4:]].fillna(0) for c in columns})
    after_px[~after_px.any(axis=1)] = np.nan
    trials = trials.assign(**dict(zip(SHIFT_COLUMNS, after_px.T, strict=True)))
    return replace(dataset, trials=trials, **tables)


def _with_lines(fixations: pd.DataFrame, lines: dict) -> pd.DataFrame:
    """A correction names a moment, so it holds for either eye and for other event settings."""
    corrected = fixations.reindex(columns=[CORRECTED_LINE]).to_numpy(float, copy=True)[:, 0]
    rows_of = fixations.groupby(TRIAL_KEY).indices
    start_ms, duration_ms = fixations[["start_ms", "duration_ms"]].to_numpy(float).T
    for (key, time_ms), line in lines.items():
        rows = rows_of.get(key, np.empty(0, int))
        since_ms = time_ms - start_ms[rows]
        corrected[rows[(since_ms >= 0) & (since_ms < duration_ms[rows])]] = line
    return fixations.assign(**{CORRECTED_LINE: corrected})
