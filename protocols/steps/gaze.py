"""Watching gaze during a step: resting on an area, crossing a boundary, leaving the dot."""

import math
import re
from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial
from typing import NamedTuple

import numpy as np

from protocols.steps.base import ItemScene
from protocols.steps.show import Show
from stimuli_tools.areas import box_of, contains, moved
from stimuli_tools.catalogue import Area, Picture
from stimuli_tools.common.errors import InputError
from stimuli_tools.content import same_file
from stimuli_tools.geometry import Rect, Screen
from stimuli_tools.keyframes import Keyframes, moving_areas
from stimuli_tools.layout import ROLES, Placement, Stimulus

BREAK_MS = 60
"""Gaze must be away for this long to break fixation, since a closing lid drags it for a moment."""
NOWHERE = -1

Locate = Callable[[np.ndarray, np.ndarray], np.ndarray]
"""For screen positions, the number of the region that holds each, or `NOWHERE`."""


class Region(NamedTuple):
    """An item, or an area within one, in pixels of the screen."""

    area: Area
    placement: Placement
    is_item: bool
    keyframes: Keyframes | None = None
    """Of an area that moves within its item. `area` is then the first that it has a size at."""

    @property
    def is_word(self) -> bool:
        return not self.is_item and self.area.category == "word"

    @property
    def names(self) -> tuple[str, ...]:
        """What a study may call it. An answer is stored under the first."""
        if self.is_item:
            item = self.placement
            name = item.name if self.area.name in ROLES else self.area.name
            return tuple(dict.fromkeys(filter(None, (item.place, name, item.image))))
        if not self.is_word:
            return (self.area.name,)
        parts = self.area.name.split(" ", 1)  # A word that the user renamed may have no number.
        number, word = parts[0], parts[-1]
        return self.area.name, number, word, re.sub(r"^\W+|\W+$", "", word), *self.text_regions

    @property
    def text_regions(self) -> list[str]:
        """The regions that the mark-up of its text puts a word in."""
        return self.area.region.split("|") if self.area.region else []

    @property
    def centre_px(self) -> tuple[float, float]:
        return box_of(self.area).centre_px


Relocation = Callable[[Region], Region | None]
"""Puts a region where it lay at some moment, or gives None if it was not there."""


def regions_of(stimulus: Stimulus | None, pictures: Mapping[str, Picture]) -> list[Region]:
    """The items of a screen and their areas. The areas within an item come before it."""
    if stimulus is None:
        return []
    regions = []
    for placement, name in zip(stimulus.placements, stimulus.area_names(pictures), strict=True):
        areas = placement.areas_of(pictures[placement.image])
        regions += [Region(each, placement, False) for each in areas if each.time_ms is None]
        for keyframes in moving_areas(areas).values():
            first = max(keyframes.areas, key=lambda area: area.width_px * area.height_px > 0)
            regions.append(Region(first, placement, False, keyframes))
        regions.append(Region(placement.as_area(name), placement, is_item=True))
    return regions


def unclickable(step: Show, regions: Sequence[Region]) -> list[Placement]:
    """The items on which a click is no answer. A follower does as the item that it follows."""
    items = [each for each in regions if each.is_item]
    leaders = [each for each in items if not each.placement.follows]
    placements = [each.placement for each in leaders]
    # Where nothing else can be clicked, a cross is a button and no fixation cross.
    has_others = any(
        p.clickable or (p.clickable is None and p.shape != "cross") for p in placements
    )
    ignored = []
    for region, item in zip(leaders, placements, strict=True):
        is_fixation = has_others and item.shape == "cross" and not step.is_right(*region.names)
        if item.clickable is False or (item.clickable is None and is_fixation):
            ignored.append(item)
    names = {item.name for item in ignored}
    followers = [each.placement for each in items if each.placement.follows]
    return ignored + [p for p in followers if p.clickable is False or p.follows in names]


def boxes_of(regions: Sequence[Region]) -> dict[str, Rect]:
    """The box around each word, other area or named item, by name."""
    areas = (each.area for each in regions if not each.is_item or each.placement.name)
    return {area.name: box_of(area) for area in areas}


def regions_named(names: Sequence[str], regions: Sequence[Region]) -> list[Region]:
    """The regions with these names. "target" also names the target, and "any" every item."""
    found = []
    for name in names:
        hits = [each for each in regions if any(same_file(name, own) for own in each.names)]
        of_region = [r for r in hits if any(same_file(name, own) for own in r.text_regions)]
        if not hits and name in ("target", "any"):
            hits = [r for r in regions if r.is_item and (name == "any" or r.placement.is_target)]
        elif not hits:
            known = [each.area.name if each.is_word else each.names[0] for each in regions[:20]]
            listed = ", ".join(dict.fromkeys(known)) or "none"
            raise InputError(f"its screen has no area '{name}'. It has: {listed}.")
        if not of_region and sum(each.is_word for each in hits) > 1:
            raise InputError(f"its text has '{name}' more than once. Give the word's number.")
        found += of_region or hits
    return found


class Watch:
    """Goes through every sample, and notices when gaze has stayed in one region for long enough."""

    def __init__(
        self,
        locate: Locate,
        dwell_ms: float,
        regions: Sequence[Region] = (),
        relocate: Callable[[Relocation], Locate] | None = None,
    ) -> None:
        self.since_ms = math.nan
        """When gaze entered that region, on the tracker's clock."""
        self.is_met = False
        self._locate, self._dwell_ms, self._regions = locate, dwell_ms, regions
        self._current, self._relocate = NOWHERE, relocate

    @property
    def region(self) -> Region | None:
        return self._regions[self._current] if self._regions and self.is_met else None

    def follow(self, place: Relocation) -> None:
        """Judge the samples that come next by where the regions then lay."""
        if self._relocate and not self.is_met:
            self._locate = self._relocate(place)

    def feed(self, time_ms: np.ndarray, x_px: np.ndarray, y_px: np.ndarray) -> bool:
        if not self.is_met:
            for now_ms, where in zip(
                time_ms.tolist(), self._locate(x_px, y_px).tolist(), strict=True
            ):
                if where != self._current:
                    self._current, self.since_ms = where, now_ms
                if where != NOWHERE and now_ms - self.since_ms >= self._dwell_ms:
                    self.is_met = True
                    break
        return self.is_met


def gaze_trigger_of(step: Show, regions: Sequence[Region], screen: Screen) -> Watch | None:
    """What the step waits for gaze to do, if anything."""
    if step.until_gaze:
        wanted = regions_named(step.until_gaze, regions)
        if not wanted and not (step.may_time_out or step.keys or step.click):
            raise InputError("it has no target to look at, and would never end. Give it seconds.")
        margin_px = step.margin_deg * screen.px_per_deg

        def within(place: Relocation) -> Locate:
            return _within([place(each) or _absent(each) for each in wanted], margin_px)

        return Watch(_within(wanted, margin_px), 1000 * step.dwell_s, wanted, within)
    if step.boundary:
        named = regions_named([step.boundary], regions)

        def past(place: Relocation) -> Locate:
            placed = [place(each) or _absent(each) for each in named]
            return _past_word(placed, list(filter(None, map(place, regions))))

        return Watch(_past_word(named, regions), 0, relocate=past)
    return Watch(_across(step.boundary_px), 0) if step.boundary_px else None


def fixation_break(dot_px: tuple[float, float], limit_deg: float, screen: Screen) -> Watch:
    """Watch for gaze to leave the dot. A blink does not count."""
    dot_x_deg, dot_y_deg = screen.to_deg(*dot_px)

    def locate(x_px: np.ndarray, y_px: np.ndarray) -> np.ndarray:
        x_deg, y_deg = screen.to_deg(x_px, y_px)
        return _where(np.hypot(x_deg - dot_x_deg, y_deg - dot_y_deg) > limit_deg)

    return Watch(locate, BREAK_MS)


def look_away(step: Show, stimulus: Stimulus | None, screen: Screen) -> Watch | None:
    """Watch for gaze to leave the items. Lost gaze counts, as when an infant turns the head."""
    if step.until_away_s is None:
        return None
    placements = stimulus.placements if stimulus else ()
    items = [Region(each.as_area(""), each, is_item=True) for each in placements]

    def outside(place: Relocation) -> Locate:
        boxes = [box_of((place(item) or item).area) for item in items]
        shown = Rect.around(boxes) if boxes else Rect(0, 0, screen.width_px, screen.height_px)
        return _outside(shown, step.margin_deg * screen.px_per_deg)

    return Watch(outside(lambda region: region), 1000 * step.until_away_s, relocate=outside)


def _absent(region: Region) -> Region:
    """A region that is off the screen. It keeps its index in the list, and holds no point."""
    return region._replace(area=region.area.model_copy(update={"x_px": math.nan}))


def _outside(box: Rect, margin_px: float) -> Locate:
    left, right = box.x_px - margin_px, box.x_px + box.width_px + margin_px
    top, bottom = box.y_px - margin_px, box.y_px + box.height_px + margin_px

    def locate(x_px: np.ndarray, y_px: np.ndarray) -> np.ndarray:
        return _where(~((left <= x_px) & (x_px <= right) & (top <= y_px) & (y_px <= bottom)))

    return locate


def _within(regions: Sequence[Region], margin_px: float) -> Locate:
    """With a margin, an area counts as its bounding box. Where two overlap, the nearer wins."""
    areas = [region.area for region in regions]
    centres = np.reshape([region.centre_px for region in regions], (-1, 2, 1))
    reach = np.reshape([(a.width_px / 2, a.height_px / 2) for a in areas], (-1, 2, 1)) + margin_px
    shaped = [n for n, area in enumerate(areas) if area.shape != "rectangle" and not margin_px]

    def locate(x_px: np.ndarray, y_px: np.ndarray) -> np.ndarray:
        offsets = np.abs(np.array([x_px, y_px]) - centres)
        inside = (offsets <= reach).all(axis=1)
        for number in shaped:
            if inside[number].any():
                inside[number] &= contains(areas[number], x_px, y_px)
        if not inside.any():
            return np.full(len(x_px), NOWHERE)
        nearest = np.where(inside, np.hypot(offsets[:, 0], offsets[:, 1]), np.inf).argmin(axis=0)
        return np.where(inside.any(axis=0), nearest, NOWHERE)

    return locate


def _past_word(named: Sequence[Region], regions: Sequence[Region]) -> Locate:
    """The boundary is the edge from which a word is read. Later lines lie beyond it too."""
    if not named:
        raise InputError("its boundary is the target, and it has none.")
    area = named[0].area
    words = [region.area for region in regions if region.is_word]
    line = [word for word in words if word.y_px == area.y_px] or [area]
    is_leftward = line[-1].x_px < line[0].x_px
    top_px = area.y_px if any(word.y_px < area.y_px for word in words) else -math.inf
    has_more = area in words and any(word.y_px > area.y_px for word in words)
    bottom_px = area.y_px + area.height_px if has_more else math.inf

    def locate(x_px: np.ndarray, y_px: np.ndarray) -> np.ndarray:
        past = x_px < area.x_px + area.width_px if is_leftward else x_px >= area.x_px
        return _where((past & (y_px >= top_px)) | (y_px >= bottom_px))

    return locate


def _across(boundary_px: float) -> Locate:
    """Detect crossing a vertical line, from the side on which gaze is first seen."""
    sides: list[float] = []

    def locate(x_px: np.ndarray, _: np.ndarray) -> np.ndarray:
        side = np.sign(x_px - boundary_px)
        if not sides:
            sides.extend(side[np.abs(side) == 1][:1])
        return _where(side == (-sides[0] if sides else np.nan))

    return locate


def _where(is_met: np.ndarray) -> np.ndarray:
    return np.where(is_met, 0, NOWHERE)


class MovingRegions:
    """Where the regions lay at a given moment, for gaze triggers and clicks.

    An area moves between its keyframes, and with its item as the flips really showed it.
    """

    def __init__(self, scene: ItemScene, regions: Sequence[Region], refresh_ms: float) -> None:
        self.onset_ms = 0.0
        """The onset of the scene, on the session's clock. Other times count from it."""
        self._playback, self._refresh_ms = scene.playback, refresh_ms
        self._numbers = {item.placement: number for number, item in enumerate(scene.animated)}
        self._frame_times_ms = [
            item.clip.frame_times_ms if item.clip else None for item in scene.animated
        ]
        self.changes = any(item.trajectory for item in scene.animated) or any(
            region.keyframes for region in regions
        )

    def at(self, since_ms: float) -> Relocation:
        return partial(self._place, since_ms=since_ms)

    def by_flip(self, since_ms: np.ndarray) -> Iterator[tuple[np.ndarray, Relocation]]:
        """For each flip, a mask of the times at which its picture was up, and the regions then."""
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
