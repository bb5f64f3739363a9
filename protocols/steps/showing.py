"""Keeping a screen up until its time is over, an answer comes, or gaze does something."""

import math
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from protocols.display.playback import Playback
from protocols.display.scene import Click, CustomDrawing, Input, Key
from protocols.gaze_checks import mean_of_eyes_px
from protocols.recorder import Recorder
from protocols.stage import MIN_RESPONSE_MS, Stage
from protocols.steps.answers import NO_ANSWER, Answer, Value
from protocols.steps.base import Draw, Frame
from protocols.steps.gaze import (
    MovingRegions,
    Region,
    Watch,
    boxes_of,
    gaze_trigger_of,
    look_away,
    regions_of,
    unclickable,
)
from protocols.steps.scenes import StepScene
from protocols.steps.show import Show
from stimuli_tools.areas import contains

DISPLAY_CHANGE = "DISPLAY_CHANGE"
"""The message at the flip that shows a step's `then`."""
_NEWEST_MS = 50


class Onset(NamedTuple):
    """The flip that began a phase."""

    time_ms: float
    tracker_ms: float
    dropped_frames: int


class Showing:
    """One `blank` step, or one page of a `show`. All that is slow happens before it goes up."""

    def __init__(
        self,
        stage: Stage,
        recorder: Recorder,
        scene: StepScene,
        *,
        changed: StepScene | None = None,
        hold: Watch | None = None,
        draw: Draw | None = None,
        refresh_ms: float,
    ) -> None:
        self.values: dict[str, Value] = {}
        """Columns besides those of the answer."""
        self.change_tracker_ms: float | None = None
        """When the screen changed to the step's `then`."""
        self.turn = 0
        """1 or -1 if the last wait ended because the participant turned the page."""
        self._stage, self._recorder, self._hold, self._draw = stage, recorder, hold, draw
        step = scene.step
        self._step = step if isinstance(step, Show) else None
        needs_regions = draw or (self._step and (self._step.click or self._step.has_gaze_trigger))
        self._regions = regions_of(scene.stimulus, scene.pictures) if needs_regions else []
        self._gaze_trigger = (
            gaze_trigger_of(self._step, self._regions, stage.pages.screen) if self._step else None
        )
        self._away = (
            look_away(self._step, scene.stimulus, stage.pages.screen) if self._step else None
        )
        self._unclickable = (
            unclickable(self._step, self._regions) if self._step and self._step.click else []
        )
        self._boxes = boxes_of(self._regions)
        self._kept: dict[str, Any] = {}
        self._onset: Onset | None = None
        self._read_ms = math.inf
        if scene.animated:
            scene = replace(scene, playback=Playback(scene.animated, refresh_ms))
        self._moving_regions = MovingRegions(scene, self._regions, refresh_ms)
        self.scene = self._with_drawing(scene)
        self._changed = changed and self._with_drawing(changed)

    def wait(
        self, onset: Onset, page_onset: Onset, seconds: float | None, *, stop_at_break: bool
    ) -> Answer:
        """Return the answer. If a page is turned, or fixation breaks and ends it, there is none.

        Time counts from `onset`, which is that of the step's first page.
        """
        if self._onset and self._step:  # A page that is turned back to starts its watch anew.
            self._away = look_away(self._step, self.scene.stimulus, self._stage.pages.screen)
        self._onset, self._read_ms, self.turn = onset, page_onset.tracker_ms, 0
        self._moving_regions.onset_ms = page_onset.time_ms
        until_ms = onset.time_ms + (math.inf if seconds is None else 1000 * seconds)

        def done() -> bool:
            broke, triggered = self._watch()
            return triggered or (broke and stop_at_break) or self._has_looked_away

        while True:
            events = self._stage.inputs_until(
                until_ms, done if self._hold or self._gaze_trigger or self._away else None
            )
            for event in events:
                turn = self._turn_of(event, page_onset.time_ms)
                if turn:
                    self.turn = turn
                    return Answer()
                if turn is None and (
                    answer := self._answer_of(event, event.time_ms - onset.time_ms)
                ):
                    return answer
            if not (self._step and self._gaze_trigger and self._gaze_trigger.is_met):
                return self._no_answer()
            if self._changed is None:
                reached, rt_ms = (
                    self._gaze_trigger.region,
                    self._gaze_trigger.since_ms - onset.tracker_ms,
                )
                return _answer_with(self._step, [reached] if reached else [], rt_ms, "boundary")
            flip_ms = self._stage.display.show(self._changed)
            self.change_tracker_ms = self._recorder.message(DISPLAY_CHANGE)
            self.values["change_ms"] = round(flip_ms - onset.time_ms, 1)
            self._gaze_trigger = None

    @property
    def _has_looked_away(self) -> bool:
        return bool(self._away and self._away.is_met)

    def _watch(self) -> tuple[bool, bool]:
        """Whether fixation has broken, and whether the trigger has been met."""
        samples = self._recorder.samples(self._read_ms)
        watches = self._hold, self._gaze_trigger
        if len(samples):
            self._read_ms = np.nextafter(samples[-1, 0], np.inf)
            self._feed(np.vstack([samples[:, 0], mean_of_eyes_px(samples)]))
        if self._step and self._away:
            prefix = f"{self._step.name}_" if self._step.name else ""
            self.values[f"{prefix}looked_away"] = self._away.is_met
        broke, triggered = (bool(watch and watch.is_met) for watch in watches)
        return broke, triggered

    def _feed(self, gaze: np.ndarray) -> None:
        """Give each watch these rows of time, x and y, with the areas as they lay meanwhile."""
        watches = list(filter(None, (self._hold, self._gaze_trigger, self._away)))
        if not (self._moving_regions.changes and self._onset):
            for watch in watches:
                watch.feed(*gaze)
            return
        self._simulate_flips()
        since_ms = gaze[0] - self._onset.tracker_ms
        for samples, place in self._moving_regions.by_flip(since_ms):
            for watch in watches:
                watch.follow(place)
                watch.feed(*gaze[:, samples])

    def _simulate_flips(self) -> None:
        if self.scene.playback and self._onset and not self._stage.display.frame_ms:
            self.scene.playback.run_without_window(self._onset.time_ms, self._stage.now_ms())

    def _regions_at(self, time_ms: float) -> list[Region]:
        """Those that were up at a time on the session's clock, where they then lay."""
        self._simulate_flips()
        place = self._moving_regions.at(time_ms - self._moving_regions.onset_ms)
        return list(filter(None, map(place, self._regions)))

    def _turn_of(self, event: Input, page_onset_ms: float) -> int | None:
        """By how many pages a press turns, or None if it may be the step's answer."""
        step, scene = self._step, self.scene
        if step is None or scene.n_pages == 1:
            return None
        if event.time_ms - page_onset_ms < MIN_RESPONSE_MS:
            return 0  # A double press must not skip a page.
        if isinstance(event, Key) and step.back and event.means(step.back):
            return -1 if scene.page > 1 else 0
        if scene.page == scene.n_pages:
            return None
        goes_on = step.click if isinstance(event, Click) else any(map(event.means, step.keys))
        return 1 if goes_on else 0

    def _answer_of(self, event: Input, rt_ms: float) -> Answer | None:
        step = self._step
        if step is None:
            return None
        if isinstance(event, Click):
            return self._click(step, event, rt_ms) if step.click else None
        key = next((key for key in step.keys if event.means(key)), None)
        return None if key is None else Answer(key, rt_ms, step.is_right(key))

    def _click(self, step: Show, click: Click, rt_ms: float) -> Answer | None:
        regions = self._regions_at(click.time_ms)
        under = [each for each in regions if contains(each.area, click.x_px, click.y_px)]
        under = [each for each in under if each.placement not in self._unclickable]
        is_search = sum(region.is_item for region in self._regions) > 1
        if (is_search or self._unclickable) and not under:
            return None  # A click beside the items is a slip of the hand, and the search goes on.
        if is_search:
            under = self._chosen_item(under)
        prefix = step.column_prefix
        self.values |= {
            f"{prefix}click_x_px": round(click.x_px, 1),
            f"{prefix}click_y_px": round(click.y_px, 1),
            f"{prefix}clicked_image": under[0].placement.image if under else None,
        }
        if under and under[0].placement.name:
            self.values[f"{prefix}clicked_item"] = under[0].placement.name
        if is_search and not prefix:
            self.values["search_rt_ms"] = round(rt_ms, 1)
        return _answer_with(step, under, rt_ms, "screen")

    def _chosen_item(self, under: list[Region]) -> list[Region]:
        """The topmost item under a click, and then what else lies there.

        A ring or a frame hides nothing. A click on a follower, such as a price, chooses the item
        that it follows.
        """

        def height(region: Region) -> tuple[bool, bool, int]:
            is_outline = region.placement.shape in ("ring", "frame")
            return region.is_item, not is_outline, under.index(region)

        topmost = max(under, key=height)
        leaders = [r for r in self._regions if r.is_item and not r.placement.follows]
        leader = topmost.placement.follows or None
        chosen = next((r for r in leaders if r.placement.name == leader), topmost)
        return [chosen, *(each for each in under if each.placement == topmost.placement)]

    def _no_answer(self) -> Answer:
        if self._step is None or not self._step.awaits_answer:
            return Answer()
        return Answer(correct=self._step.is_right(NO_ANSWER), timed_out=True)

    def _with_drawing(self, scene: StepScene) -> StepScene:
        if self._draw is None:
            return scene
        return replace(
            scene, shapes=(*scene.shapes, CustomDrawing(self._draw_frame)), gaze_contingent=True
        )

    def _draw_frame(self, window: Any) -> None:
        recorder, gaze_px = self._recorder, None
        newest = recorder.samples(recorder.tracker.now_ms() - _NEWEST_MS)[-1:]
        for x_px, y_px in mean_of_eyes_px(newest).T.tolist():
            gaze_px = None if math.isnan(x_px) else (x_px, y_px)
        time_ms = self._stage.now_ms() - self._onset.time_ms if self._onset else 0.0
        if self._onset and self._moving_regions.changes:
            self._boxes = boxes_of(self._regions_at(self._stage.now_ms()))
        if self._draw is not None:
            screen = self._stage.pages.screen
            with self._stage.interruptible(at_once=True):
                self._draw(Frame(window, screen, gaze_px, time_ms, self._boxes, self._kept))


def _answer_with(step: Show, regions: list[Region], rt_ms: float, otherwise: str) -> Answer:
    """The answer that a click or a look gave. It is stored under the first region's name."""
    names = [name for region in regions for name in region.names] or [otherwise]
    is_file = regions and regions[0].is_item and step.answers_by_file
    return Answer(regions[0].placement.image if is_file else names[0], rt_ms, step.is_right(*names))
