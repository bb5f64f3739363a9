"""The quick attacker's view of a recording: plain statistics of its five-second windows."""

import numpy as np

from analysis.streams.attackers.signals import evenly_spaced, posture
from analysis.streams.rotations import axes
from analysis.streams.tracks import Track

WINDOW_S = 5.0
MIN_FRAMES = 16
"""A window with fewer tracked frames is skipped."""
SPEED_PERCENTILES = (10, 25, 50, 75, 90, 95, 98)
PLACE_PERCENTILES = (10, 50, 90)
LAGS = (1, 2, 3, 4, 5, 6, 8, 12)
SPANS_S = (0.016, 0.06, 0.25)


def window_features(track: Track, rate_hz: float) -> np.ndarray:
    """Return windows x features, with NaN for what a window cannot show. It may have no rows."""
    frames = evenly_spaced(track, rate_hz).astype(np.float32)
    count = max(1, round(len(frames) / (WINDOW_S * rate_hz)))
    length = len(frames) // count
    windows = frames[: count * length].reshape(count, length, *frames.shape[1:])
    windows = windows[np.isfinite(windows[..., 0]).any(axis=2).sum(axis=1) >= MIN_FRAMES]
    if not len(windows):
        return np.empty((0, 0))
    describe = _gaze if track.kind == "gaze" else _body
    with np.errstate(invalid="ignore", divide="ignore"):
        features = describe(windows, rate_hz)
    return np.concatenate([block.reshape(len(windows), -1) for block in features], axis=1)


def _gaze(windows: np.ndarray, rate_hz: float) -> list[np.ndarray]:
    place = _time_last(windows[:, :, 0])
    velocity = np.diff(place) * rate_hz
    speed = np.hypot(velocity[:, :1], velocity[:, 1:])
    slow_limit, fast_limit = np.split(_percentiles(speed, (75, 95)), 2, axis=-1)
    slow = np.clip(velocity, -slow_limit, slow_limit)
    fast = np.where(speed > fast_limit, velocity, 0 * velocity)
    features = [
        _percentiles(place, PLACE_PERCENTILES),
        _log_percentiles(np.abs(velocity), 0.5),
        _log_percentiles(np.abs(np.diff(velocity)), 0.5),
        _autocorrelations(slow),
        _autocorrelations(fast),
        _mean(slow / (slow_limit + 0.5)),
        _mean(slow[:, 0] * slow[:, 1]) / np.sqrt(_mean(slow**2).prod(axis=1)),
        np.sqrt(np.isnan(place[:, 0]).mean(axis=1)),
    ]
    for span_s in SPANS_S:
        distance = np.linalg.norm(_change(place, span_s * rate_hz), axis=1)
        features.append(_log_percentiles(distance, 0.01))
    return features


def _body(windows: np.ndarray, rate_hz: float) -> list[np.ndarray]:
    count, length = windows.shape[:2]
    stance = _time_last(posture(windows.reshape(-1, 3, 7)).reshape(count, length, -1))
    features = [_percentiles(stance, PLACE_PERCENTILES), np.isnan(windows[..., 0]).mean(axis=1)]
    for vectors in (windows[..., :3], axes(windows[..., 3:])[2]):
        path = _time_last(vectors)
        steps = np.diff(path)
        for change in (steps, np.diff(steps), _change(path, SPANS_S[-1] * rate_hz)):
            features.append(_log_percentiles(np.linalg.norm(change, axis=2), 1e-4)[..., ::2])
        features.append(_autocorrelations(steps[:, :, 1])[..., [0, 1, 3, 6]])
    return features


def _time_last(windows: np.ndarray) -> np.ndarray:
    return np.ascontiguousarray(np.moveaxis(windows, 1, -1))


def _change(signal: np.ndarray, frames: float) -> np.ndarray:
    lag = int(np.clip(round(frames), 1, signal.shape[-1] - 1))
    return signal[..., lag:] - signal[..., :-lag]


def _percentiles(signal: np.ndarray, percents: tuple[int, ...]) -> np.ndarray:
    # np.nanpercentile loops in Python over the windows, which is many times slower.
    last = np.maximum(np.isfinite(signal).sum(axis=-1, keepdims=True) - 1, 0)
    return np.take_along_axis(np.sort(signal), last * np.array(percents) // 100, axis=-1)


def _log_percentiles(signal: np.ndarray, floor: float) -> np.ndarray:
    return np.log(_percentiles(signal, SPEED_PERCENTILES) + floor)


def _mean(signal: np.ndarray) -> np.ndarray:
    seen = np.isfinite(signal)
    return np.where(seen, signal, 0).sum(axis=-1) / seen.sum(axis=-1)


def _autocorrelations(signal: np.ndarray) -> np.ndarray:
    signal = np.where(np.isfinite(signal), signal, 0)
    products = [np.vecdot(signal[..., lag:], signal[..., :-lag]) for lag in LAGS]
    return np.stack(products, axis=-1) / np.vecdot(signal, signal)[..., None]
