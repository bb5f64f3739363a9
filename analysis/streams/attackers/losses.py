"""An attacker's view of when tracking was lost, without a look at any position."""

import numpy as np

from analysis.streams.attackers.signals import places_on_grid
from analysis.streams.tracks import Track

STRETCH_S = 20.0
EDGES_S = (0.01, 0.03, 0.07, 0.12, 0.2, 0.4, 1.0)
"""Between the classes of duration in which gaps are counted."""


def loss_features(track: Track, frozen: bool = False) -> np.ndarray:
    """Return stretches x features: for each part, the share that is lost and its gaps by length.

    Missing rows are gaps too. If `frozen`, so are frames that repeat the one before, which is
    how a gap looks once it is bridged.
    """
    rate_hz = track.rate_hz
    if not np.isfinite(rate_hz):
        return np.empty((0, 0))
    # A bridged hand moves with the head, but does not turn.
    values = track.values if track.kind == "gaze" else track.values[..., 3:]
    total = values @ np.sqrt(np.arange(2, 2 + values.shape[2]))
    places = places_on_grid(track.t_s, rate_hz)
    lost = np.ones((places[-1] + 1, values.shape[1]), bool)
    lost[places] = ~np.isfinite(total)
    if frozen:
        lost[places[1:]] |= total[1:] == total[:-1]
    stretches = np.array_split(lost, max(1, round(len(lost) / rate_hz / STRETCH_S)))
    return np.array([np.concatenate([_gaps(p, rate_hz) for p in s.T]) for s in stretches])


def _gaps(lost: np.ndarray, rate_hz: float) -> np.ndarray:
    edges = np.flatnonzero(np.diff(lost, prepend=False, append=False))
    lengths_s = (edges[1::2] - edges[::2]) / rate_hz
    counts = np.bincount(np.searchsorted(EDGES_S, lengths_s), minlength=len(EDGES_S) + 1)
    per_minute = np.append(counts, counts.sum()) * 60 * rate_hz / len(lost)
    quartiles_s = np.sort(lengths_s)[len(lengths_s) * np.arange(1, 4) // 4] if len(edges) else 0
    sizes = np.log(np.append(quartiles_s + np.zeros(3), lost.mean()) + 0.003)
    return np.append(np.log(per_minute + 3), sizes)
