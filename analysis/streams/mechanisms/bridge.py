"""Hiding when tracking was lost, since blinks and drop-outs alone tell people apart."""

import numpy as np

from analysis.streams.mechanisms.base import Mechanism, Step
from analysis.streams.tracks import Kind
from stimuli_tools.common.compiled import compiled

# The head above the floor, and the hands as seen from it.
_AT_REST = [[0, 1.6, 0, 0, 0, 0, 1], [-0.2, -0.6, 0, 0, 0, 0, 1], [0.2, -0.6, 0, 0, 0, 0, 1]]


class Bridge(Mechanism):
    """Fills a lost part with its last value. A lost hand moves along with the head.

    Until it is first tracked, gaze is straight ahead and the body stands at rest.
    """

    name = "bridge"

    def guarantee(self) -> str:
        return (
            "Every lost sample is filled. Rows that are missing stay missing, and a filled "
            "stretch can still show by its stillness, so audit what this hides."
        )

    def step(self, kind: Kind, rng: np.random.Generator) -> Step:
        last = np.zeros((1, 2)) if kind == "gaze" else np.array(_AT_REST, float)
        return lambda t_s, values: _fill(values, last)

    def counter(self, t_s: np.ndarray, values: np.ndarray) -> np.ndarray:
        return values


@compiled
def _fill(values: np.ndarray, last: np.ndarray) -> None:
    for frame in values:
        for part, row in enumerate(frame):
            is_lost = np.isnan(row[0])
            for channel in range(len(row)):
                origin = frame[0, channel] if part and channel < 3 else 0.0
                if is_lost:
                    row[channel] = last[part, channel] + origin
                else:
                    last[part, channel] = row[channel] - origin
