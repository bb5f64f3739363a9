"""One simulated participant: their traits, their random numbers, and how they scan a picture."""

import math
from collections.abc import Callable
from functools import lru_cache

import numpy as np

from protocols.observer.eye import Look
from protocols.observer.traits import draw_traits
from stimuli_tools.areas import on_screen
from stimuli_tools.catalogue import Picture
from stimuli_tools.common.seeds import generator
from stimuli_tools.geometry import Rect, Screen
from stimuli_tools.keyframes import areas_at

_AREA_SHARE = 0.45
_CANDIDATES = 4
_LOG_DURATION_SD = 0.35
MEAN_PER_MEDIAN = math.exp(_LOG_DURATION_SD**2 / 2)
"""Of the durations of fixations."""


class Mind:
    """`effect` scales all that is planted. Looks that go to no area follow `saliency`."""

    def __init__(
        self,
        participant: str,
        *,
        seed: int,
        effect: float,
        screen: Screen,
        saliency: Callable[[Picture], np.ndarray] = lambda _: np.ones((1, 1)),
    ) -> None:
        self.traits = draw_traits(seed, participant)
        self.participant, self.seed, self.effect = participant, seed, effect
        self._screen, self._saliency = screen, saliency

    def rng(self, *purpose: object) -> np.random.Generator:
        """The same for the same purpose, so that a repeated trial gets the same answers."""
        return generator(self.seed, self.participant, *purpose)

    def scanpath_deg(
        self, picture: Picture, rect: Rect, pull: float, count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """Places to look at in turn, each near the last. `pull` adds to the share in areas."""
        path_deg = [np.array(self._screen.to_deg(*rect.centre_px))]
        for candidates_deg in self._spots_deg(picture, rect, _AREA_SHARE + pull, count, rng):
            effort = np.hypot(*(candidates_deg - path_deg[-1]).T) / self.traits.reach_deg
            path_deg.append(candidates_deg[np.argmin(effort - rng.gumbel(size=_CANDIDATES))])
        return np.array(path_deg[1:])

    def glance(self, spots_deg: np.ndarray, rng: np.random.Generator) -> list[Look]:
        """Short looks at these places, in turn."""
        durations_ms = _durations_ms(0.8 * self.traits.fixation_ms, len(spots_deg), rng)
        return self._looks(spots_deg, durations_ms, rng)

    def dwell(self, spots_deg: np.ndarray, mean_ms: float, rng: np.random.Generator) -> list[Look]:
        """Looks at these places, which last `mean_ms` on average."""
        durations_ms = _durations_ms(mean_ms / MEAN_PER_MEDIAN, len(spots_deg), rng)
        return self._looks(spots_deg, durations_ms, rng)

    def _looks(
        self, spots_deg: np.ndarray, durations_ms: np.ndarray, rng: np.random.Generator
    ) -> list[Look]:
        blinks = rng.random(len(spots_deg)) < self.traits.blinks_per_s * durations_ms / 1000
        blinks_ms = blinks * rng.uniform(150, 280, len(blinks))
        return [
            Look(*row) for row in np.column_stack([spots_deg, durations_ms, blinks_ms]).tolist()
        ]

    def _spots_deg(
        self, picture: Picture, rect: Rect, area_share: float, count: int, rng: np.random.Generator
    ) -> np.ndarray:
        """For each of `count` looks, a few candidates: all in an area, or all salient."""
        saliency = self._saliency(picture) if picture.file else np.ones((1, 1))
        cells = rng.choice(saliency.size, (count, _CANDIDATES), p=saliency.ravel())
        rows, columns = np.unravel_index(cells, saliency.shape)
        shares = (np.stack([columns, rows], -1) + rng.random((*cells.shape, 2))) / saliency.shape[
            ::-1
        ]
        spots_px = rect[:2] + shares * rect[2:]
        if areas := areas_at(picture.areas, 0):
            placed = [on_screen(a, (picture.width_px, picture.height_px), rect) for a in areas]
            boxes_px = np.array([(a.x_px, a.y_px, a.width_px, a.height_px) for a in placed])
            boxes_px = boxes_px[rng.integers(len(placed), size=cells.shape)]
            inside_px = boxes_px[..., :2] + rng.beta(3, 3, shares.shape) * boxes_px[..., 2:]
            spots_px = np.where(rng.random((count, 1, 1)) < area_share, inside_px, spots_px)
        return np.stack(self._screen.to_deg(spots_px[..., 0], spots_px[..., 1]), axis=-1)


def _durations_ms(median_ms: float, count: int, rng: np.random.Generator) -> np.ndarray:
    return np.maximum(60, median_ms * rng.lognormal(0, _LOG_DURATION_SD, count))


@lru_cache(maxsize=4096)
def standard_normal(seed: int, *purpose: str) -> float:
    return generator(seed, *purpose).standard_normal()
