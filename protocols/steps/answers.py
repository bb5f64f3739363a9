"""What a participant answered in a step, and the columns of trials.csv that it fills."""

import math
from collections.abc import Mapping
from typing import Any, NamedTuple

import numpy as np

from stimuli_tools.common.corrections import Value as Value
from stimuli_tools.common.errors import InputError

NO_ANSWER = "none"
"""As the right answer, it means that the participant should let the time run out."""

OWN_COLUMNS = {
    *("participant", "task", "trial", "stimulus", "target_image", "aoi_set"),
    *("correct", "timed_out", "search_rt_ms", "click_x_px", "click_y_px", "clicked_image"),
    *("stimulus_duration_ms", "dropped_frames", "drift_deg", "data_loss", "fixation_broken"),
    *("rate_hz", "tracker_onset_ms", "recording", "times_shown", "change_ms"),
    *("focus_lost", "ended_task", "looked_away", "clicked_item", "attention_getter"),
    *("late_frames", "sound_underrun"),
    *("excluded", "exclusion_reason", "operator_exclusion"),
}
"""The columns of trials.csv that gazelab fills, besides those of a step's answer."""


class Answer(NamedTuple):
    """What a step returns. All is None where nothing was asked.

    Examples
    --------
    >>> Answer("f", rt_ms=512.0, correct=True).timed_out
    False
    """

    response: str | float | None = None
    """The key, the name of what was clicked or looked at, the level, the option or the text."""
    rt_ms: float | None = None
    """From the step's onset to the answer."""
    correct: bool | None = None
    """Whether it was right. None if the step has no right answer."""
    timed_out: bool = False
    """The time ran out before an answer came."""


def storable(values: Mapping[str, Any]) -> dict[str, Value]:
    """What a task in Python put into its trial's values, as the journal can hold it."""
    stored = {}
    for name, given in values.items():
        value = given.item() if isinstance(given, np.generic) else given
        if not isinstance(name, str) or not isinstance(value, Value):
            raise InputError(
                f"trial.values[{name!r}] is a {type(value).__name__}. Under a name, store one "
                "number, text, True, False or None."
            )
        stored[name] = None if isinstance(value, float) and not math.isfinite(value) else value
    return stored
