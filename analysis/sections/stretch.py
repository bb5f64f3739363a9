"""The stretch of time in which conditions are compared, if their trials differ in length."""

from __future__ import annotations

from dataclasses import replace
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.tables import Dataset
from analysis.features.table import FEATURES
from analysis.sections import confounds
from analysis.sections.confounds import FRAME_MS

if TYPE_CHECKING:
    from analysis.sections.context import Context

SHORT_SHARE = 0.1
"""This share of a condition's trials may be too short for the common stretch, and is left out."""
SHORT_SHARE_OF_SPANS = 0.03
"""The same where only the events tell the length. Those trials stay, since to choose trials by
their events would bias the features."""


class Stretch(NamedTuple):
    """The time that nearly all trials of every condition lasted."""

    window_ms: tuple[float, float]
    trials: pd.DataFrame
    """The keys of the tested trials that count."""
    dataset: Dataset
    """With events that the window cuts alike in short and in long trials."""


def common_stretch(context: Context) -> Stretch | None:
    """None unless the trials' length goes with the label, or with what else is compared."""
    if context.label in FEATURES:
        return None
    trials, has_lengths = context.viewing, confounds.has_lengths(context)
    lengths_ms = confounds.confounds_of(trials, context)[confounds.LENGTH]
    share = SHORT_SHARE if has_lengths else SHORT_SHARE_OF_SPANS
    shortest_ms = [
        lengths_ms.groupby(confounds.conditions_of(values), observed=True).quantile(share).min()
        for values in (trials[name] for name in (context.label, *context.paradigm.predictors))
        if confounds.differs(lengths_ms, values, trials["participant"], min_correlation=0)
        and confounds.lengths_matter(lengths_ms, values, context)
    ]
    if not shortest_ms:
        return None
    dataset, start_ms = context.dataset, (context.window_ms or (0,))[0]
    length_ms = round(min(shortest_ms))
    is_covered = (lengths_ms >= length_ms - FRAME_MS / 2) | (not has_lengths)
    if not dataset.fixations["clipped"].any():
        length_ms -= FRAME_MS
        dataset = _ending_by(start_ms + length_ms, context)
    window_ms = start_ms, start_ms + max(1, length_ms)
    return Stretch(window_ms, trials.loc[is_covered, TRIAL_KEY], dataset)


def _ending_by(end_ms: float, context: Context) -> Dataset:
    """The dataset without the fixations that last beyond this time from each trial's zero.

    An imported table may have a trial's last fixation whole, cut short or not at all, and does not
    say which. Without the last fixation of the stretch, all three give the same features.
    """
    dataset = context.dataset
    fixations = dataset.fixations
    if fixations["start_ms"].isna().all():
        so_far_ms = fixations.groupby([*TRIAL_KEY, "eye"], dropna=False)["duration_ms"].cumsum()
        fixations = fixations.assign(start_ms=so_far_ms - fixations["duration_ms"])
    zeros_ms = context.gaze.zeros_ms.set_axis(pd.MultiIndex.from_frame(dataset.trials[TRIAL_KEY]))
    limits_ms = end_ms + zeros_ms.reindex(pd.MultiIndex.from_frame(fixations[TRIAL_KEY])).to_numpy()
    is_beyond = fixations["start_ms"] + fixations["duration_ms"] > limits_ms
    return replace(dataset, fixations=fixations[~is_beyond])
