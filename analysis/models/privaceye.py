"""Eye-movement features in the style of PrivacEye: rates, saccade kinds and saccade wordbooks."""

import numpy as np
import pandas as pd

from analysis.features.trial_events import whole_durations_ms

MAX_WORD = 4
_DIRECTIONS = 4
_LETTERS = 2 * _DIRECTIONS
LARGE_SACCADE_PX = 200
"""About 4.6° on the paper's screen."""


def privaceye_features(
    fixations: pd.DataFrame, blinks: pd.DataFrame, duration_s: pd.Series
) -> pd.DataFrame:
    """Return one row for each of `duration_s`, whose index the events share.

    A saccade is the move from one fixation to the next, so a table of fixations is enough.
    """
    moves = fixations[["x_px", "y_px"]].groupby(level=0).diff().dropna()
    amplitude = pd.Series(np.hypot(moves["x_px"], moves["y_px"]))
    large, right = amplitude >= LARGE_SACCADE_PX, moves["x_px"] > 0
    kinds = {"all": large | ~large, "small": ~large, "large": large, "right": right, "left": ~right}

    def per_trial(values: pd.Series, statistic: str) -> pd.Series:
        return values.groupby(level=0).agg(statistic).reindex(duration_s.index)

    n_fixations = per_trial(fixations["duration_ms"], "size")
    n_saccades = {kind: per_trial(is_kind, "sum").fillna(0) for kind, is_kind in kinds.items()}
    columns = {
        "fixation_rate": n_fixations / duration_s,
        "saccades_per_fixation": n_saccades["all"] / n_fixations,
        "blink_rate": per_trial(blinks["duration_ms"], "size").fillna(0) / duration_s,
    }
    for kind, count in n_saccades.items():
        columns[f"{kind}_saccade_rate"] = count / duration_s
        if kind != "all":
            columns[f"{kind}_saccade_share"] = count / n_saccades["all"]
    measures = {
        "fixation_duration": (whole_durations_ms(fixations), ("mean", "max", "var")),
        "fixation_x": (fixations["x_px"], ("mean", "var")),
        "fixation_y": (fixations["y_px"], ("mean", "var")),
        "saccade_amplitude": (amplitude, ("mean", "max", "var")),
        "blink_duration": (whole_durations_ms(blinks), ("mean", "var")),
        "pupil": (fixations["pupil"].where(fixations["pupil"] > 0), ("mean", "var")),
    }
    for name, (values, statistics) in measures.items():
        columns |= {f"{name}_{statistic}": per_trial(values, statistic) for statistic in statistics}
    quarter_turns = (np.arctan2(moves["y_px"], moves["x_px"]) / (np.pi / 2)).round() % _DIRECTIONS
    for length, counts in _word_counts(quarter_turns + _DIRECTIONS * large).items():
        summaries = {name: per_trial(counts, name).fillna(0) for name in ("size", "max", "min")}
        summaries["range"] = summaries["max"] - summaries["min"]
        columns |= {f"words_{length}_{name}": values for name, values in summaries.items()}
    return pd.DataFrame(columns, dtype=float).replace([np.inf, -np.inf], np.nan)


def _word_counts(letters: pd.Series) -> dict[int, pd.Series]:
    """For each length, how often each run of saccades that occurs in a trial occurs there."""
    counts, words = {}, letters
    for length in range(1, MAX_WORD + 1):
        counts[length] = words.groupby(level=0).value_counts().droplevel(1)
        words = words * _LETTERS + letters.groupby(level=0).shift(length)
    return counts
