"""Trials whose length does not tell what the raw gaze did.

A step that ends when gaze reaches a target lasts as long as the saccade's latency. The number of
its samples would show that, whatever noise is added to them. So before a mechanism sees a trial,
each phase that gaze may have ended gets the same length in all trials of its task.
"""

from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.dataset.schema import STIMULUS, TRIAL_KEY
from analysis.dataset.sharing import ANSWER
from analysis.dataset.tables import Dataset

SAME_LENGTH_MS = 40
"""Phases that differ by no more than this, a frame or two, were ended by the clock."""
# The common lengths are rounded to these, so that they are no single trial's.
_SHORTEST_STEP_MS, _LONGEST_STEP_MS = 50, 500


class Timing(NamedTuple):
    """What becomes of the phases of one task that gaze may have ended."""

    shortest_ms: dict[str, float]
    """For each such phase, a length that it has in every trial."""
    stimulus_ms: float | None = None
    """If the stimulus is among them, the length that it gets."""


def timings_of(dataset: Dataset) -> dict[str, Timing]:
    """Find the phases of each task whose length varies, unless keys or the clock decided it."""
    spans = pd.concat(
        phase_spans(dataset.samples(who, ["phase", "time_ms"])) for who in dataset.sample_files
    )
    timings = {}
    for task, own in spans.groupby("task"):
        n_trials = len(own.drop_duplicates(TRIAL_KEY))
        lengths_ms = own.groupby("phase")["duration_ms"].agg(["min", "max", "size"])
        varies = (lengths_ms["max"] - lengths_ms["min"] > SAME_LENGTH_MS) | (
            lengths_ms["size"] < max(n_trials, 2)
        )
        if dataset.info.origins.get("timing", {}).get(task) == ANSWER:
            varies &= lengths_ms.index.str.startswith("fixation")  # A dot waits for the gaze.
        shortest_ms = lengths_ms.loc[varies, "min"] // _SHORTEST_STEP_MS * _SHORTEST_STEP_MS
        timings[task] = Timing(shortest_ms.to_dict())
        if STIMULUS in shortest_ms:
            of_stimulus = own.loc[own["phase"] == STIMULUS, "duration_ms"]
            # One very long trial is cut, instead of making all others as long.
            longest_ms = min(of_stimulus.max(), 2 * of_stimulus.quantile(0.9))
            rounded_ms = max(1, np.ceil(longest_ms / _LONGEST_STEP_MS)) * _LONGEST_STEP_MS
            timings[task] = timings[task]._replace(stimulus_ms=rounded_ms)
    return _with_shared_lengths(timings)


def phase_spans(samples: pd.DataFrame) -> pd.DataFrame:
    """A row for each trial and phase of these samples, with its onset_ms and duration_ms."""
    times_ms = samples.groupby([*TRIAL_KEY, "phase"], observed=True)["time_ms"]
    spans = times_ms.agg(["min", "max", "count"]).dropna()
    interval_ms = (spans["max"] - spans["min"]) / np.maximum(spans["count"] - 1, 1)
    spans = spans.assign(onset_ms=spans["min"], duration_ms=interval_ms * spans["count"])
    spans = spans[["onset_ms", "duration_ms"]].reset_index()
    return spans.astype({"participant": "str", "task": "str", "phase": "str"})


def _with_shared_lengths(timings: dict[str, Timing]) -> dict[str, Timing]:
    """Give tasks of similar length one common length, so that it hides which was slower."""
    lengths_ms = [timing.stimulus_ms for timing in timings.values() if timing.stimulus_ms]
    for task, timing in timings.items():
        if timing.stimulus_ms:
            shared_ms = max(each for each in lengths_ms if each <= 3 * timing.stimulus_ms)
            timings[task] = timing._replace(stimulus_ms=shared_ms)
    return timings


def equalised_samples(
    time_ms: np.ndarray, phases: np.ndarray, timing: Timing
) -> tuple[np.ndarray, np.ndarray]:
    """Choose the samples of one trial for its copy. Returns their positions and their times.

    Before the stimulus, the last phase that gaze may have ended keeps only its end, and the earlier
    ones go. After it, the first such phase goes with all later ones. A stimulus that gaze may have
    ended goes on with its last sample, and nothing follows it.
    """
    is_suspect = np.isin(phases, list(timing.shortest_ms))
    is_kept = np.isfinite(time_ms) & (phases != "")
    before = np.flatnonzero(is_suspect & (time_ms < 0) & (phases != STIMULUS))
    if len(before):
        last = before[-1]
        is_kept &= time_ms > time_ms[last] - timing.shortest_ms[phases[last]]
    after = np.flatnonzero(is_suspect & ((time_ms >= 0) | (phases == STIMULUS)))
    if len(after):
        is_kept[after[0] :] = False
    kept, stimulus = np.flatnonzero(is_kept), np.flatnonzero(phases == STIMULUS)
    if timing.stimulus_ms is None or not len(stimulus) or len(time_ms) < 2:
        return kept, time_ms[kept]
    # The times are regular throughout, or their jitter would show where the real ones end.
    interval_ms = np.median(np.diff(time_ms))
    grid_ms = time_ms[stimulus[0]] + interval_ms * np.arange(
        round(timing.stimulus_ms / interval_ms)
    )
    nearest = np.rint(np.interp(grid_ms, time_ms[stimulus], stimulus)).astype(int)
    return np.concatenate([kept, nearest]), np.concatenate([time_ms[kept], grid_ms])


def describe(timings: dict[str, Timing]) -> list[str]:
    """Tell the user what became of the trials' lengths."""
    sentences = [
        f"In {task}, gaze may have ended the stimulus, so it lasts {timing.stimulus_ms / 1000:g} s "
        "in every trial: a shorter one goes on with its last gaze, and later phases are left out."
        for task, timing in timings.items()
        if timing.stimulus_ms
    ]
    if sentences:
        sentences.append("If gaze did not, keep stimulus_duration_ms, and the real times stay.")
    others = {phase for timing in timings.values() for phase in timing.shortest_ms} - {STIMULUS}
    if others:
        sentences.append(
            f"Shortened or left out, as gaze may have decided their length: the phases "
            f"{', '.join(sorted(others))}."
        )
    return sentences
