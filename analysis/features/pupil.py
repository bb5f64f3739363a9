"""Pupil size without blinks and artefacts, and its baseline."""

import numpy as np
from numpy.typing import ArrayLike

from analysis.events.timing import fill_in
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


def baseline(time_ms: np.ndarray, pupil: np.ndarray, settings: FeatureSettings) -> float:
    """Median size at the end of what was recorded before the onset, which is at time 0.

    If nothing was, the start of the stimulus serves, before the pupil can respond to it.
    """
    before = time_ms < 0
    if before.any():
        window = pupil[before & (time_ms > time_ms[before][-1] - settings.pupil_baseline_ms)]
    else:
        window = pupil[time_ms < min(settings.pupil_baseline_ms, LATENCY_MS)]
    return float(np.nanmedian(window)) if is_mostly_known(window) else np.nan


def in_bins(time_ms: np.ndarray, pupil: np.ndarray) -> tuple[np.ndarray, np.ndarray]:
    """The middle and the mean size of each bin of `BIN_MS` that has a size."""
    known = ~np.isnan(pupil)
    bins = np.floor(time_ms[known] / BIN_MS)
    starts, ends = runs(bins)
    return (bins[starts] + 0.5) * BIN_MS, np.add.reduceat(pupil[known], starts) / (ends - starts)


def is_mostly_known(pupil: np.ndarray) -> bool:
    return len(pupil) > 0 and bool(np.isfinite(pupil).mean() >= MIN_KNOWN_SHARE)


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
