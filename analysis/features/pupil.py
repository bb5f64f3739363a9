"""Pupil size without blinks and artefacts, and its baseline. methods.md has the sources."""

from collections.abc import Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from analysis.events.timing import fill_in, usual_step_ms
from analysis.events.trace import bridge, runs
from analysis.features.settings import FeatureSettings

BLINK_MS = 50.0
"""A shorter gap is a dropout, and is not padded."""
SPEED_LAG_MS = 10.0
SPEED_MADS = 16.0
MAX_NATURAL_CHANGE_PER_S = 3.0
"""In multiples of the median size. It keeps the light reflex in recordings with little noise."""
MAX_SIZE_RATIO = 3.0
LATENCY_MS = 200.0
"""The pupil takes at least this long to respond to a stimulus."""
BIN_MS = 50.0
MIN_KNOWN_SHARE = 0.5
FILTER_ORDER = 4

JUMP_MS = 120.0
"""Longer than most saccades, and too short for the pupil itself to respond."""
MIN_JUMP_PX, MAX_STEADY_PX = 70.0, 25.0
MIN_JUMPS = 20
_BLINK_MARGIN_MS = 150.0
_UNIT_PX = 500.0


class Pupil(NamedTuple):
    """One trial's pupil size, with a value for each sample."""

    size: np.ndarray
    is_filled: np.ndarray
    """Where no eye was measured, so that a size is interpolated."""


class PupilSamples:
    """One participant's samples, from which each trial's pupil is prepared in the same way."""

    def __init__(self, samples: pd.DataFrame, settings: FeatureSettings) -> None:
        self.settings, self.time_ms = settings, samples["time_ms"].to_numpy(float)
        self.eyes = {
            eye: samples[f"{eye}_pupil"].to_numpy(float)
            for eye in ("left", "right")
            if f"{eye}_pupil" in samples and (samples[f"{eye}_pupil"] > 0).any()
        }
        self._factors: dict[str, np.ndarray] = {}
        trials = samples["trial"].to_numpy(int)
        for eye, size in self.eyes.items():
            if settings.pupil_gaze_correction and f"{eye}_x_px" in samples:
                x_px, y_px = (samples[f"{eye}_{axis}_px"].to_numpy(float) for axis in "xy")
                factors = foreshortening(self.time_ms, trials, size, x_px, y_px)
                if factors is not None:
                    self._factors[eye] = factors

    def of_trial(self, rows: np.ndarray, measured_eye: str) -> tuple[Pupil, np.ndarray]:
        """The pupil in these rows, and its size once gaze position is allowed for."""
        eyes, time_ms = list(self.eyes), self.time_ms[rows]
        if self.settings.pupil_eyes == "one":
            best = max(eyes, key=lambda eye: np.sum(self.eyes[eye][rows] > 0))
            eyes = [measured_eye if measured_eye in eyes else best]
        pupil = of_eyes(time_ms, [self.eyes[eye][rows] for eye in eyes], self.settings)
        factors = [self._factors[eye][rows] for eye in eyes if eye in self._factors]
        # Around a blink, the lid gives false positions.
        is_usable = [np.isfinite(each) & ~pupil.is_filled for each in factors]
        known = [
            np.interp(time_ms, time_ms[usable], each[usable])
            for each, usable in zip(factors, is_usable, strict=True)
            if usable.any()
        ]
        return pupil, pupil.size / np.mean(known, axis=0) if known else pupil.size


def clean_pupil(
    time_ms: ArrayLike, pupil: ArrayLike, settings: FeatureSettings | None = None
) -> np.ndarray:
    """Remove blinks and artefacts from one eye's pupil size, and interpolate over them.

    Parameters
    ----------
    time_ms
        Never decreasing. The rate may change, and rows that are absent count as lost.
    pupil
        Area or diameter in any unit, with NaN or 0 where it was lost.
    settings
        The padding around blinks and the longest gap to interpolate; the defaults, if None.

    Returns
    -------
    numpy.ndarray
        One value a sample. Longer gaps, and those at either end, stay NaN.

    Examples
    --------
    >>> import numpy as np
    >>> from analysis.features import clean_pupil
    >>> time_ms = np.arange(0, 1000, 10.0)
    >>> with_blink = np.where((time_ms >= 400) & (time_ms < 500), 0, 900)
    >>> clean_pupil(time_ms, with_blink)[[0, 45]].tolist()
    [900.0, 900.0]
    """
    settings = settings or FeatureSettings()
    time_ms, pupil = np.array(time_ms, dtype=float), np.array(pupil, dtype=float)
    bad = ~(np.isfinite(pupil) & (pupil > 0))
    pupil[bad] = np.nan
    if bad.all():
        return pupil
    time_ms, pace, absent = fill_in(time_ms, BLINK_MS)
    pupil = absent.put_in(pupil)
    bad = np.isnan(pupil)
    size = np.median(pupil[~bad])
    for rows, step_ms in pace.stretches(len(pupil)):
        bad[rows] |= _artefacts(pupil[rows], size, step_ms)
    if not bad.any():
        return absent.take_out(pupil)
    starts, ends = runs(bad)
    starts, ends = starts[bad[starts]], ends[bad[starts]]
    steps_ms = pace.step_at(starts)
    from_ms, until_ms = time_ms[starts], np.append(time_ms, time_ms[-1] + pace.steps_ms[-1])[ends]
    blinks = until_ms - from_ms >= BLINK_MS
    # Half a step rounds the padding to the nearest sample.
    firsts = time_ms.searchsorted(from_ms - settings.pupil_padding_ms - steps_ms / 2, "right")
    stops = time_ms.searchsorted(until_ms + settings.pupil_padding_ms - steps_ms / 2)
    for first, stop in zip(firsts[blinks], stops[blinks], strict=True):
        bad[first:stop] = True
    return absent.take_out(bridge(time_ms, pupil, bad, float(settings.pupil_max_gap_ms)))


def of_eyes(time_ms: np.ndarray, eyes: Sequence[np.ndarray], settings: FeatureSettings) -> Pupil:
    """The mean of the cleaned eyes, without a step where one of them is lost.

    As in Kret and Sjak-Shie (2019), a lost eye follows the other at the offset that they had before
    and after.
    """
    cleaned = np.array([clean_pupil(time_ms, eye, settings) for eye in eyes])
    is_measured = cleaned == np.array(eyes)
    has_both = is_measured.all(axis=0)
    if len(eyes) == 1 or not has_both.any():
        best = is_measured.sum(axis=1).argmax()
        size, is_filled = cleaned[best], ~is_measured[best]
    else:
        left, right = cleaned
        offset = np.interp(time_ms, time_ms[has_both], (left - right)[has_both]) / 2
        size = np.where(has_both, (left + right) / 2, np.nan)
        size = np.where(is_measured[0] & ~has_both, left - offset, size)
        size = np.where(is_measured[1] & ~has_both, right + offset, size)
        is_filled = np.isnan(size)
        size = np.interp(time_ms, time_ms[~is_filled], size[~is_filled])
        size[np.isnan(cleaned).all(axis=0)] = np.nan
    # A blink at the start of a recording has only one side to be interpolated from.
    first = np.isfinite(size).argmax()
    if time_ms[first] - time_ms[0] < settings.pupil_max_gap_ms:
        size[:first] = size[first]
    return Pupil(size, is_filled)


def smoothed(time_ms: np.ndarray, size: np.ndarray, cutoff_hz: float) -> np.ndarray:
    """After a Butterworth filter that runs both ways, and so delays nothing. Gaps stay."""
    is_known = np.isfinite(size)
    if not cutoff_hz or is_known.sum() < 2 or time_ms[-1] == time_ms[0]:
        return size
    step_ms = max(usual_step_ms(time_ms), 0.25)
    rate_hz = round(1000 / step_ms)
    if 2 * cutoff_hz >= rate_hz:
        return size
    result = size.copy()
    # Each stretch of recording gets even steps, since the rate may change and rows may be absent.
    known = np.flatnonzero(is_known)
    for rows in np.split(
        known, np.flatnonzero(np.diff(time_ms[known]) > 2 * step_ms + BLINK_MS) + 1
    ):
        even_ms = np.arange(time_ms[rows[0]], time_ms[rows[-1]] + step_ms, step_ms)
        even = np.interp(even_ms, time_ms[rows], size[rows])
        reach = min(len(even) - 1, round(2 * rate_hz / cutoff_hz))
        from scipy.signal import sosfiltfilt  # Slow to load, and few tables need it.

        even = sosfiltfilt(_low_pass(cutoff_hz, rate_hz), even, padlen=reach)
        result[rows] = np.interp(time_ms[rows], even_ms, even)
    return result


def foreshortening(
    time_ms: np.ndarray, trials: np.ndarray, pupil: np.ndarray, x_px: np.ndarray, y_px: np.ndarray
) -> np.ndarray | None:
    """The factor by which gaze position distorts each of one person's samples of one eye.

    The camera sees the pupil from another angle as soon as the eye has turned, whereas the pupil
    itself is slow. So the jumps in size across saccades are regressed on those in position.
    Regressing the size itself would also remove real effects that go with where people look.
    Without `MIN_JUMPS` saccades, the result is None.
    """
    is_lost = ~((pupil > 0) & np.isfinite(x_px) & np.isfinite(y_px))
    if is_lost.all() or len(time_ms) < 2:
        return None
    step_ms = max(float(np.median(np.abs(np.diff(time_ms[:10_000])))), 0.25)
    near, lag, margin = (max(1, round(ms / step_ms)) for ms in (20, JUMP_MS, _BLINK_MARGIN_MS))
    before = np.arange(margin, len(time_ms) - lag - margin, near)
    after = before + lag

    def moved_px(first: np.ndarray, second: np.ndarray) -> np.ndarray:
        return np.hypot(x_px[second] - x_px[first], y_px[second] - y_px[first])

    lost_so_far = np.cumsum(is_lost)
    is_jump = (lost_so_far[after + margin] == lost_so_far[before - margin]) & (
        (trials[before] == trials[after])
        & (time_ms[after] - time_ms[before] < 1.5 * JUMP_MS)
        & (moved_px(before, after) > MIN_JUMP_PX)
        & (moved_px(before - near, before) < MAX_STEADY_PX)
        & (moved_px(after, after + near) < MAX_STEADY_PX)
    )
    before, after = before[is_jump], after[is_jump]
    if np.count_nonzero(np.diff(before) > lag) + 1 < MIN_JUMPS:
        return None
    # Beyond the positions that the jumps span, the polynomial is not to be trusted.
    ends = np.r_[before, after]
    x, y = (
        (each.clip(each[ends].min(), each[ends].max()) - np.median(each[ends])) / _UNIT_PX
        for each in (x_px, y_px)
    )
    terms = np.column_stack([x, y, x * x, y * y, x * y])
    changes = np.column_stack([terms[after] - terms[before], np.ones(len(before))])
    jumps, weights = np.log(pupil[after] / pupil[before]), np.ones(len(before))
    for _ in range(3):  # A robust ridge regression, which is 0 along an axis that gaze never took.
        weighted = changes.T * weights
        slopes = np.linalg.solve(weighted @ changes + 0.1 * np.eye(6), weighted @ jumps)
        errors = np.abs(jumps - changes @ slopes)
        weights = 1 / (1 + (errors / (3 * np.median(errors) + 1e-9)) ** 2)
    return np.exp(terms @ slopes[:-1])


def baseline(time_ms: np.ndarray, pupil: np.ndarray, settings: FeatureSettings) -> float:
    """Median size in the settings' window, or at the end of what was recorded before time 0.

    If nothing was, the start of the stimulus serves, before the pupil can respond to it.
    """
    before = time_ms < 0
    if settings.pupil_baseline_window_ms:
        start_ms, end_ms = settings.pupil_baseline_window_ms
        window = pupil[(time_ms >= start_ms) & (time_ms < end_ms)]
    elif before.any():
        window = pupil[before & (time_ms > time_ms[before][-1] - settings.pupil_baseline_ms)]
    else:
        window = pupil[time_ms < min(settings.pupil_baseline_ms, LATENCY_MS)]
    return float(np.median(window[~np.isnan(window)])) if is_mostly_known(window) else np.nan


def in_bins(time_ms: np.ndarray, pupil: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The middle and the mean size of each bin of `BIN_MS` that has a size."""
    known = ~np.isnan(pupil)
    bins = np.floor(time_ms[known] / BIN_MS)
    starts, ends = runs(bins)
    return (bins[starts] + 0.5) * BIN_MS, np.add.reduceat(pupil[known], starts) / (ends - starts)


def is_mostly_known(pupil: np.ndarray) -> bool:
    return int(np.count_nonzero(np.isfinite(pupil))) >= max(1, MIN_KNOWN_SHARE * len(pupil))


@cache
def _low_pass(cutoff_hz: float, rate_hz: int) -> np.ndarray:
    from scipy.signal import butter

    return butter(FILTER_ORDER, cutoff_hz, fs=rate_hz, output="sos")


def _artefacts(pupil: np.ndarray, size: float, step_ms: float) -> np.ndarray:
    """Sizes far from the median, and outliers in dilation speed (Kret and Sjak-Shie 2019)."""
    bad = (pupil > size * MAX_SIZE_RATIO) | (pupil < size / MAX_SIZE_RATIO)
    lag = max(1, round(SPEED_LAG_MS / step_ms))
    speed = np.abs(pupil[lag:] - pupil[:-lag]) * (1000 / (lag * step_ms * size))
    known = speed[~np.isnan(speed)][::lag]
    if len(known):
        usual = np.median(known)
        limit = usual + SPEED_MADS * np.median(np.abs(known - usual))
        too_fast = speed > max(limit, MAX_NATURAL_CHANGE_PER_S)
        bad[lag:] |= too_fast
        bad[:-lag] |= too_fast
    return bad
