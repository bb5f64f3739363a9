"""Temporal down-sampling."""

import numpy as np
from pydantic import Field

from analysis.streams.mechanisms.base import Mechanism, Step
from analysis.streams.rotations import tidied
from analysis.streams.tracks import SHAPES, Kind
from stimuli_tools.common.compiled import compiled

_SLACK_S = 1e-6
"""Keeps a frame that lies on the edge of a period from falling short through rounding."""


class Temporal(Mechanism):
    """Repeats the first tracked frame of each period. The rate stays as it was."""

    name = "temporal"
    period_s: float = Field(ge=1e-4, le=10)

    def step(self, kind: Kind, rng: np.random.Generator) -> Step:
        held = np.zeros(SHAPES[kind])
        periods, origin_s = np.full(len(held), -1.0), np.full(1, np.nan)
        return lambda t_s, values: _hold(t_s, values, self.period_s, origin_s, periods, held)

    def counter(self, t_s: np.ndarray, values: np.ndarray) -> np.ndarray:
        """Join the frames that were kept by straight lines."""
        values = tidied(values)
        for part in np.moveaxis(values, 1, 0):
            seen = np.flatnonzero(np.isfinite(part[:, 0]))
            kept = seen[np.diff(part[seen], axis=0, prepend=np.inf).any(axis=1)]
            for channel in part.T if len(kept) else ():
                channel[seen] = np.interp(t_s[seen], t_s[kept], channel[kept])
        return tidied(values)


@compiled
def _hold(
    t_s: np.ndarray,
    values: np.ndarray,
    period_s: float,
    origin_s: np.ndarray,
    periods: np.ndarray,
    held: np.ndarray,
) -> None:
    for frame in range(len(t_s)):
        if np.isnan(origin_s[0]):
            origin_s[0] = t_s[frame]
        period = np.floor((t_s[frame] - origin_s[0] + _SLACK_S) / period_s)
        for part in range(len(held)):
            if np.isnan(values[frame, part, 0]):
                continue
            for channel in range(held.shape[1]):
                if period != periods[part]:
                    held[part, channel] = values[frame, part, channel]
                values[frame, part, channel] = held[part, channel]
            periods[part] = period
