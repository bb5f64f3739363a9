"""The pace of samples: where their rate changes, and where rows are absent."""

from itertools import pairwise
from typing import NamedTuple

import numpy as np

ABSENT_STEPS = 1.75
"""A time this many steps after the last has left out a row. Clocks jitter by less."""
STEADY_SAMPLES = 16
"""A rate must hold for this many samples to count as another."""


class Pace(NamedTuple):
    """Stretches of samples that each have one rate."""

    starts: np.ndarray
    """The first sample of each."""
    steps_ms: np.ndarray
    """The usual time between its samples."""
    in_bursts: bool = False
    """The times are those of arrival at a computer, so a long step need not mean an absent row."""

    def stretches(self, n_samples: int) -> list[tuple[slice, float]]:
        edges = pairwise([*self.starts.tolist(), n_samples])
        return [
            (slice(*pair), step) for pair, step in zip(edges, self.steps_ms.tolist(), strict=True)
        ]

    def step_at(self, rows: np.ndarray) -> np.ndarray:
        return self.steps_ms[self.starts.searchsorted(rows, "right") - 1]


class Absent(NamedTuple):
    """Samples that stand in for absent rows."""

    before: np.ndarray
    """The given sample before which each belongs."""
    time_ms: np.ndarray

    def put_in(self, values: np.ndarray, stand_ins: np.ndarray | float = np.nan) -> np.ndarray:
        return np.insert(values, self.before, stand_ins) if len(self.before) else values

    def take_out(self, values: np.ndarray) -> np.ndarray:
        """Undo `put_in`."""
        places = self.before + np.arange(len(self.before))
        return np.delete(values, places) if len(places) else values


def usual_step_ms(time_ms: np.ndarray) -> float:
    """The median step, taken over eight samples at a time since coarse clocks repeat a stamp."""
    lag = min(8, len(time_ms) - 1)
    stride = max(1, len(time_ms) // 200)
    spans_ms = time_ms[lag::stride] - time_ms[: -lag or None : stride]
    spans_ms = np.sort(spans_ms[spans_ms > 0])
    return float(spans_ms[(len(spans_ms) - 1) // 2] / lag) if len(spans_ms) else 1.0


def find_pace(time_ms: np.ndarray) -> Pace:
    """Find the rates of samples whose times never decrease."""
    steps_ms, step_ms, first = np.diff(time_ms), usual_step_ms(time_ms), np.zeros(1, int)
    if len(steps_ms) < 2 or steps_ms.max() < ABSENT_STEPS * steps_ms.min():
        return Pace(first, np.array([step_ms]))
    is_short = steps_ms < 0.35 * step_ms
    if np.count_nonzero(is_short[1:] & ~is_short[:-1]) > len(steps_ms) / 32 or not steps_ms.any():
        return Pace(first, np.array([step_ms]), in_bursts=True)
    from scipy.ndimage import median_filter

    local_ms = median_filter(steps_ms, 2 * STEADY_SAMPLES + 1, mode="reflect").clip(step_ms / 1000)
    octaves = np.rint(np.log2(local_ms / np.median(local_ms)))
    starts = np.append(0, np.flatnonzero(np.diff(octaves)) + 1)
    starts = starts[np.diff(starts, append=len(steps_ms)) >= STEADY_SAMPLES]
    starts = np.append(0, starts[1:][np.diff(octaves[starts]) != 0])
    usual_ms = [_whole_step_ms(part) or step_ms for part in np.split(steps_ms, starts[1:])]
    return Pace(starts, np.array(usual_ms))


def count_absent(
    time_ms: np.ndarray, pace: Pace, burst_ms: float = 50
) -> tuple[np.ndarray, np.ndarray]:
    """The samples after which rows are absent, and how many. Bursts are up to `burst_ms` apart."""
    gaps_ms = np.diff(time_ms)
    rows = np.flatnonzero(gaps_ms > ABSENT_STEPS * pace.steps_ms.min())
    gaps_ms, step_ms = gaps_ms[rows], pace.step_at(rows)
    # A clock that counts whole milliseconds lengthens some steps by nearly one.
    slack_ms = np.maximum(step_ms, burst_ms) if pace.in_bursts else (ABSENT_STEPS - 1) * step_ms
    is_gap = gaps_ms > step_ms + np.maximum(slack_ms, 0.99)
    return rows[is_gap], np.rint(gaps_ms / step_ms)[is_gap].astype(int) - 1


def find_absent(time_ms: np.ndarray, pace: Pace, max_dropout_ms: float) -> Absent:
    """A stand-in for each row of a dropout, and a single one for a longer gap."""
    rows, counts = count_absent(time_ms, pace, max_dropout_ms)
    step_ms = pace.step_at(rows)
    is_dropout = counts * step_ms < max_dropout_ms
    step_ms = np.where(is_dropout, (time_ms[rows + 1] - time_ms[rows]) / (counts + 1), step_ms)
    counts = np.where(is_dropout, counts, 1)
    places = np.arange(counts.sum()) - np.repeat(counts.cumsum() - counts, counts) + 1
    rows = np.repeat(rows, counts)
    return Absent(rows + 1, time_ms[rows] + places * np.repeat(step_ms, counts))


def fill_in(time_ms: np.ndarray, max_dropout_ms: float) -> tuple[np.ndarray, Pace, Absent]:
    """The times with those of the stand-ins among them, the pace of these, and the stand-ins."""
    pace = find_pace(time_ms)
    absent = find_absent(time_ms, pace, max_dropout_ms)
    starts = pace.starts + absent.before.searchsorted(pace.starts, "right")
    return absent.put_in(time_ms, absent.time_ms), pace._replace(starts=starts), absent


def _whole_step_ms(steps_ms: np.ndarray) -> float:
    """The mean of the steps that leave out no row."""
    short_ms = np.quantile(steps_ms, 0.4, method="lower")
    whole_ms = steps_ms[steps_ms < ABSENT_STEPS * short_ms]
    return float(whole_ms.mean()) if len(whole_ms) else 0.0
