"""When the first saccade of each trial began, and where it headed."""

import numpy as np
import pandas as pd

from analysis.events.detect import NOMINAL_PX_PER_DEG
from analysis.features.trial_events import TrialEvents
from stimuli_tools.common.errors import InputError, warn
from stimuli_tools.common.settings import suggest

COLUMNS = ("saccade_latency_ms", "saccade_direction_deg", "saccade_direction", "saccade_correct")
MIN_AMPLITUDE_DEG = 1
"""Smaller ones keep gaze where it is."""
MIN_LATENCY_MS = 80
"""An earlier one was planned before the stimulus could be seen, and so is no answer to it."""
MAX_ERROR_DEG = 45
GOAL_COLUMNS = ("correct_side", "correct_direction", "answer")
_SIDES_DEG = {
    "right": 0,
    "r": 0,
    "up": 90,
    "top": 90,
    "left": 180,
    "l": 180,
    "down": 270,
    "bottom": 270,
}


def first_saccades(events: TrialEvents) -> pd.DataFrame:
    """`COLUMNS` by the trial's row. Directions count anticlockwise from the right."""
    saccades = events.saccades
    if events.window_ms and events.around is None:  # Without a message, the window is the zero.
        saccades = saccades.assign(start_ms=saccades["start_ms"] - max(events.window_ms[0], 0))
    size_deg = saccades["amplitude_deg"].fillna(saccades["amplitude_px"] / NOMINAL_PX_PER_DEG)
    began_earlier = saccades["clipped"].fillna(False) & (saccades["start_ms"] == 0)
    first = saccades[(size_deg >= MIN_AMPLITUDE_DEG) & (saccades["start_ms"] >= 0) & ~began_earlier]
    first = first[~first.index.duplicated()].reindex(events.rows)
    direction_deg = np.degrees(np.arctan2(-first["dy_px"], first["dx_px"])) % 360
    goals = _goals(events).reindex(events.rows)
    to_goal = np.arctan2(first["y_px"] - goals["y_px"], goals["x_px"] - first["x_px"])
    goal_deg = _goals_deg(events, np.degrees(to_goal))
    error_deg = abs((direction_deg - goal_deg + 180) % 360 - 180)
    is_answer = error_deg.notna() & (first["start_ms"] >= MIN_LATENCY_MS)
    words = dict(enumerate(["right", "up", "left", "down"]))
    values = (
        first["start_ms"],
        direction_deg,
        ((direction_deg + 45) % 360 // 90).map(words).astype("str"),
        (error_deg <= MAX_ERROR_DEG).astype("boolean").where(is_answer),
    )
    return pd.DataFrame(dict(zip(COLUMNS, values, strict=True)))


def _goals_deg(events: TrialEvents, to_goal_deg: pd.Series) -> pd.Series:
    """The direction that a column of the trials gives as the right one, or else `to_goal_deg`."""
    trials, asked = events.dataset.trials, events.settings.saccade_goal_column
    spelling = {str(name).casefold(): name for name in trials}
    if asked and asked.casefold() not in spelling:
        advice = suggest(asked, map(str, trials))
        raise InputError(f"saccade_goal_column: the trials have no column '{asked}'. {advice}")
    names = [spelling[n] for n in ([asked.casefold()] if asked else GOAL_COLUMNS) if n in spelling]
    if not names:
        return to_goal_deg
    cells = trials[names[0]].astype("str").str.strip()
    goals_deg = cells.str.casefold().map(_SIDES_DEG).astype(float)
    if not asked and names[0].casefold() == "answer":
        # Where the screen is known, an answer names an item, or a key.
        return goals_deg.mask(events.rows.isin(events.layout.shown_items["row"]), to_goal_deg)
    numbers = pd.to_numeric(cells, errors="coerce").astype(float)
    # Small numbers, such as -1 and 1, are codes, and nothing says which side is which. A pair such
    # as -12 and 12 or -150 and 150 are eccentricities, and those beyond a full turn are pixels.
    is_pair = numbers.nunique() == 2 and -numbers.min() == numbers.max() != 90
    if MAX_ERROR_DEG <= numbers.abs().max() <= 360 and not is_pair:
        goals_deg = goals_deg.fillna(numbers)
    unknown = cells[cells.notna() & goals_deg.isna()]
    if len(unknown):
        fault = (
            f"'{unknown.iloc[0]}' in '{names[0]}' is no direction, so saccade_correct cannot be "
            "scored. Write left, right, up or down, or degrees anticlockwise from the right."
        )
        if asked:
            raise InputError(f"saccade_goal_column: {fault}")
        warn(fault)
    return goals_deg.mask(cells.isna(), to_goal_deg)


def _goals(events: TrialEvents) -> pd.DataFrame:
    """Of several images, the centre of the one that the column ``answer`` names, or the target."""
    trials, layout, rows = events.dataset.trials, events.layout, events.rows
    at_zero = layout.scene_of(rows, layout.order_at(rows, events.zeros_ms))
    shown = layout.shown_items[layout.shown_items["scene"] == at_zero[layout.shown_items["row"]]]
    shown = shown[shown["row"].duplicated(keep=False)]
    answers = trials.get("answer", pd.Series(index=trials.index)).astype("str")
    is_named = shown[["name", "place"]].eq(shown["row"].map(answers), axis="index").any(axis=1)
    is_target = shown["is_target"].fillna(False) & ~shown["row"].isin(shown["row"][is_named])
    goals = shown[is_named | is_target].drop_duplicates("row", keep=False).set_index("row")
    return goals[["x_px", "y_px"]] + goals[["width_px", "height_px"]].to_numpy() / 2
