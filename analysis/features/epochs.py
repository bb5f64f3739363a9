"""Cutting events to a window, which counts from stimulus onset or from a message."""

from collections.abc import Sequence

import numpy as np
import pandas as pd

from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.tables import Dataset
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.settings import suggest


def checked_window(
    window_ms: Sequence[float] | None, around: str | None = None
) -> tuple[float, float] | None:
    """A user's window as two numbers."""
    if window_ms is None:
        return None
    try:
        start_ms, end_ms = map(float, window_ms)
    except (TypeError, ValueError):
        start_ms = end_ms = np.nan
    if not (end_ms > start_ms and (end_ms > 0 or around is not None)):
        raise InputError(
            f"{window_ms!r} is no window. Give a start and a later end in milliseconds from "
            "stimulus onset, such as 200 and 1000. Only one around a message may end earlier.",
            option="window",
        )
    return start_ms, end_ms


def zero_times_ms(dataset: Dataset, message: str | None) -> pd.Series:
    """By row: 0, or the time of the first message that is, or else begins with, `message`."""
    rows = pd.RangeIndex(len(dataset.trials))
    if message is None:
        return pd.Series(0.0, rows)
    keys = dataset.trials[TRIAL_KEY].assign(row=rows)
    messages = dataset.messages.dropna(subset=["time_ms", "text"]).merge(keys)
    text = messages["text"].str.strip()
    found = text == message if (text == message).any() else text.str.startswith(message)
    if not found.any():
        usual = text.value_counts().index[:20]
        advice = suggest(message, usual) if len(usual) else "The dataset holds no messages."
        raise InputError(f"No trial has a message that begins with '{message}'. {advice}")
    return messages[found].groupby("row")["time_ms"].min().rename_axis(None)


def during_stimulus(samples: pd.DataFrame) -> pd.Series:
    """Samples between phases have none. If none has one, the stimulus lasts from the onset on."""
    has_phases = samples["phase"].notna().any()
    return samples["phase"] == "stimulus" if has_phases else samples["time_ms"] >= 0


def cut(events: pd.DataFrame, from_ms: float, to_ms: float, *, whole: bool) -> pd.DataFrame:
    """The events that overlap a window, cut to it; or, `whole`, those that start in it."""
    start_ms, end_ms = events["start_ms"], events["start_ms"] + events["duration_ms"]
    starts_inside = start_ms.between(from_ms, to_ms, "left")
    if whole:
        return events[starts_inside]
    cut = events.assign(
        start_ms=start_ms.clip(lower=from_ms),
        duration_ms=end_ms.clip(upper=to_ms) - start_ms.clip(lower=from_ms),
        clipped=events["clipped"].mask((start_ms < from_ms) | (end_ms > to_ms), True),
    )
    return cut[starts_inside | (start_ms < from_ms) & (end_ms > from_ms)]


def rejoined(events: pd.DataFrame) -> pd.DataFrame:
    """Make one event of the pieces that the edges between phases left. It stays ``clipped``."""
    end_ms = events["start_ms"] + events["duration_ms"]
    is_cut = events["clipped"].fillna(False).astype(bool)
    goes_on = is_cut & is_cut.groupby(level=0).shift(fill_value=False)
    goes_on &= (events["start_ms"] - end_ms.groupby(level=0).shift()).abs() < 0.01
    total_ms = events["duration_ms"].groupby((~goes_on).cumsum().to_numpy()).sum(min_count=1)
    return events[~goes_on].assign(duration_ms=total_ms.to_numpy())
