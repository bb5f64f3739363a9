"""Where a screen's areas lay at a given moment, for gaze triggers and clicks."""

from collections.abc import Iterator, Sequence
from functools import partial

import numpy as np

from protocols.steps.base import ItemScene
from protocols.steps.gaze import Place, Region
from stimuli_tools.areas import moved


class Whereabouts:
    """An area moves between its keyframes, and with its item as the flips really showed that."""

    def __init__(self, scene: ItemScene, regions: Sequence[Region], refresh_ms: float) -> None:
        self.onset_ms = 0.0
        """The scene's, on the session's clock. Other times count from it."""
        self._playback, self._refresh_ms = scene.playback, refresh_ms
        self._numbers = {item.placement: number for number, item in enumerate(scene.animated)}
        self._frame_times_ms = [
            item.clip.frame_times_ms if item.clip else None for item in scene.animated
        ]
        self.changes = any(item.trajectory for item in scene.animated) or any(
            region.keyframes for region in regions
        )

    def at(self, since_ms: float) -> Place:
        return partial(self._place, since_ms=since_ms)

    def by_flip(self, since_ms: np.ndarray) -> Iterator[tuple[np.ndarray, Place]]:
        """For each flip, which of these times its picture was up at, and its places."""
        if self._playback:
            flips = np.array([self._playback.flip_at(self.onset_ms + t) for t in since_ms.tolist()])
        else:
            flips = since_ms // self._refresh_ms
        for flip in np.unique(flips):
            yield flips == flip, self.at(since_ms[flips == flip][0])

    def _place(self, region: Region, since_ms: float) -> Region | None:
        number = self._numbers.get(region.placement)
        shift_px, own_ms = [0, 0], since_ms
        if number is not None and self._playback and self._playback.states:
            flip = self._playback.flip_at(self.onset_ms + since_ms)
            *shift_px, frame = self._playback.states[flip][number].tolist()
            times_ms = self._frame_times_ms[number]
            if times_ms is not None:
                own_ms = times_ms[frame]  # A video's keyframes count in the video.
        area = region.keyframes.at(own_ms) if region.keyframes else region.area
        if area is None:
            return None
        return region._replace(area=moved(area, *shift_px))
