"""A simulated participant in a trial: it looks, reads, turns pages, presses, clicks and rates."""

import math
from collections import Counter
from collections.abc import Sequence
from typing import TypeVar

import numpy as np

from protocols.display.scene import Click, Input, Key
from protocols.observer.effects import DWELL, LOOKS, Tendencies
from protocols.observer.eye import LATENCY_MS, Eye, Look
from protocols.steps.answers import NO_ANSWER
from protocols.steps.base import Presented
from protocols.steps.gaze import Region, regions_named, regions_of, unclickable
from protocols.steps.questions import QuestionStep
from protocols.steps.scenes import StepScene
from protocols.steps.show import Show
from stimuli_tools.geometry import Screen

T = TypeVar("T")
_BREAK_SHARE = 0.03
_REGRESSION_SHARE = 0.07
_PAGE_BACK_SHARE = 0.1
_SHORT_WORD, _LONG_WORD = 3, 9
_PROSE_WORDS = 5
"""Beside other items, a text of fewer words is a label, which is looked at and not read."""
_SACCADE_MS = 40
_CATCH_UP_DEG = 1.0
"""How far the eye falls behind a moving item before a saccade catches up."""
_LONGEST_PURSUIT_MS = 20_000
"""In a step that has no time limit."""
_LAST_LOOK_SHARE = 0.3
"""So much of the time before a click goes to the item that is then clicked."""


class Performer:
    """Carries out what `tendencies` says."""

    def __init__(self, tendencies: Tendencies, eye: Eye, screen: Screen) -> None:
        self._tendencies, self._mind = tendencies, tendencies.mind
        self._eye, self._screen = eye, screen
        self._slips, self._returns = self._mind.rng("slips"), self._mind.rng("paging back")

    def hold(self, step: Presented, now_ms: float) -> None:
        """Keep still, with now and then a slip, which need not recur when the trial does."""
        if step.hold_deg and self._slips.random() < _BREAK_SHARE:
            gaze_deg, _ = self._eye.state(np.array([now_ms]))
            x_deg, y_deg = np.nan_to_num(gaze_deg[:, 0])
            self._eye.follow([Look(x_deg, y_deg + step.hold_deg + 2, 400)], now_ms)

    def regard(self, scene: StepScene, step: Show, now_ms: float) -> list[Input]:
        trial = scene.planned
        page = [scene.page] if scene.n_pages > 1 else []
        rng = self._mind.rng("regard", *trial.key, step.name, *page)
        regions = regions_of(scene.stimulus, scene.pictures)
        rt_ms = self._tendencies.rt_ms(trial, step) if step.awaits_answer else math.inf
        rt_ms += self._tendencies.over_time(trial, step)[-1][0]  # They wait for what they react to.
        given = self._answer(scene, step, regions, rng)
        goal = given if isinstance(given, Region) else self._gaze_goal(step, regions)
        words = _prose(regions)
        moving = _region_to_follow(scene, regions, goal, rng)
        if step.hold_deg:
            self.hold(step, now_ms)
        elif moving and not words:
            self._pursue(scene, step, moving, rt_ms, now_ms)
        elif step.has_gaze_trigger and not (words or step.keys or step.click or step.then):
            if given != NO_ANSWER and (spot_px := self._beyond(step, goal, now_ms)):
                self._eye.follow([self._rest_at(spot_px, step, rng)], now_ms, rt_ms)
        elif scene.n_pages > 1 or (step.may_turn_pages and any(w.text_regions for w in words)):
            # They press when they have read it all, however long a region held them up.
            looks = self._read(scene, words, rng)
            rt_ms = LATENCY_MS + 200 + sum(_time_ms(look) for look in looks)
            self._eye.follow(looks, now_ms)
        else:
            lasts_ms = min(rt_ms, scene.duration_ms or math.inf)
            self._eye.follow(self._looks(scene, step, regions, goal, lasts_ms, now_ms, rng), now_ms)
        at_ms = now_ms + round(rt_ms) if step.awaits_answer else now_ms
        if scene.page > 1 and step.back and self._returns.random() < _PAGE_BACK_SHARE:
            return [_key(step.back, at_ms)]
        if scene.page < scene.n_pages:
            return [
                _key(step.keys[0], at_ms) if step.keys else Click(*self._screen.centre_px, at_ms)
            ]
        if isinstance(given, Region):
            x_px, y_px = _way_px(scene, given, np.array([at_ms - now_ms]))[0].tolist()
            return [Click(x_px, y_px, at_ms)] if step.click else []
        if given in step.keys:
            return [_key(given, at_ms)]
        return [Click(*self._screen.centre_px, at_ms)] if step.click and given != NO_ANSWER else []

    def choice(self, scene: StepScene, step: QuestionStep) -> tuple[str, float]:
        """The value of the button, and the time that it takes."""
        trial, tendencies, values = scene.planned, self._tendencies, list(step.buttons)
        if step.is_scale and not step.correct:
            return values[tendencies.level(trial, step)], tendencies.rt_ms(trial, step)
        rights = [step.is_right(str(answer)) for answer in step.buttons.values()]
        rng = self._mind.rng("choice", *trial.key, step.name)
        value = _pick(values, rights, tendencies.is_right(trial, step), rng)
        return value, tendencies.rt_ms(trial, step)

    def _answer(
        self, scene: StepScene, step: Show, regions: list[Region], rng: np.random.Generator
    ) -> str | Region:
        """A key, a place to click or look at, no answer, or an empty text for anywhere."""
        possible: list[str | Region] = list(step.keys)
        if step.click:
            items = [each for each in regions if each.is_item]
            choices = [each for each in items if not each.placement.follows]
            ignored = unclickable(step, regions)
            choices = [each for each in choices if each.placement not in ignored]
            possible += choices if len(items) > 1 or ignored else regions or [""]
        elif step.until_gaze and not (step.then or step.keys):
            possible += regions_named(step.until_gaze, regions)
        if step.may_time_out and step.is_right(NO_ANSWER):
            possible.append(NO_ANSWER)
        rights = [step.is_right(*(p.names if isinstance(p, Region) else [p])) for p in possible]
        means_well = self._tendencies.is_right(scene.planned, step)
        return _pick(possible, rights, means_well, rng) if possible else ""

    def _gaze_goal(self, step: Show, regions: list[Region]) -> Region | None:
        names = [step.boundary] if step.boundary else step.until_gaze
        return next(iter(regions_named(names, regions)), None)

    def _beyond(self, step: Show, goal: Region | None, now_ms: float) -> tuple[float, float] | None:
        """Where gaze meets the step's trigger."""
        if step.boundary_px is None:
            return goal.centre_px if goal else None
        gaze_deg, _ = self._eye.state(np.array([now_ms]))
        x_px, y_px = self._screen.to_px(*np.nan_to_num(gaze_deg[:, 0]))
        side = 1 if x_px < step.boundary_px else -1
        return step.boundary_px + side * 2 * self._screen.px_per_deg, float(y_px)

    def _pursue(
        self, scene: StepScene, step: Show, region: Region, rt_ms: float, now_ms: float
    ) -> None:
        """Follow an item or an area, and closely if gaze has to rest on it."""

        def target_deg(times_ms: np.ndarray) -> np.ndarray:
            return np.column_stack(self._screen.to_deg(*_way_px(scene, region, times_ms).T))

        lasts_ms = scene.duration_ms or _LONGEST_PURSUIT_MS
        if step.until_away_s:
            lasts_ms = min(lasts_ms, self._tendencies.looking_ms(scene.planned, step))
        elif step.keys or step.click:
            lasts_ms = min(lasts_ms, rt_ms)
        gain, tolerance_deg = self._tendencies.pursuit_gain(scene.planned), _CATCH_UP_DEG
        if step.has_gaze_trigger:
            gain, tolerance_deg = 1, _CATCH_UP_DEG / 5
        self._eye.pursue(target_deg, now_ms, lasts_ms, gain, tolerance_deg)
        if step.until_away_s:
            self._eye.follow([self._look_away(step)], now_ms + lasts_ms)

    def _look_away(self, step: Show) -> Look:
        """They look down, past the foot of the screen."""
        _, foot_deg = self._screen.to_deg(0, self._screen.height_px)
        return Look(0, float(foot_deg) + step.margin_deg + 3, 1000 * (step.until_away_s or 0) + 500)

    def _rest_at(self, spot_px: tuple[float, float], step: Show, rng: np.random.Generator) -> Look:
        x_deg, y_deg = rng.normal(self._screen.to_deg(*spot_px), 0.05)
        return Look(x_deg, y_deg, 400 + 1000 * step.dwell_s)

    def _looks(
        self,
        scene: StepScene,
        step: Show,
        regions: list[Region],
        goal: Region | None,
        lasts_ms: float,
        now_ms: float,
        rng: np.random.Generator,
    ) -> list[Look]:
        """Look around for as long as the step lasts, and end where it wants gaze to go."""
        if step.until_away_s:
            lasts_ms = min(lasts_ms, self._tendencies.looking_ms(scene.planned, step))
        words, items = _prose(regions), [region for region in regions if region.is_item]
        has_goal = step.has_gaze_trigger and not step.then
        looks = self._read(scene, words, rng) if words else []
        # Whoever is done with a text before their time reads it again, unless there is more to see.
        while words and len(items) == 1 and not has_goal and sum(map(_time_ms, looks)) < lasts_ms:
            looks += self._read(scene, words, rng)
        if items and (len(items) > 1 or not words):
            ends_on_choice = step.click and goal and len(items) > 1
            free_ms = (1 - _LAST_LOOK_SHARE) * lasts_ms if ends_on_choice else lasts_ms
            for since_ms, tendencies in self._tendencies.over_time(scene.planned, step):
                if since_ms:  # The first saccade that can answer a mark comes one latency later.
                    looks = _cut_at_ms(looks, since_ms)
                looks += self._scan(scene, tendencies, items, max(0, free_ms - since_ms), rng)
        if step.has_gaze_trigger and not (words and step.then):
            if spot_px := self._beyond(step, goal, now_ms):
                looks = looks if words else looks[: len(looks) // 4]
                looks.append(self._rest_at(spot_px, step, rng))
        elif step.click and goal and len(items) > 1:
            looks = _within_ms(looks, (1 - _LAST_LOOK_SHARE) * lasts_ms)
            looks += self._scan(scene, self._tendencies, [goal], lasts_ms, rng)
        elif step.until_away_s:
            looks = [*_within_ms(looks, lasts_ms), self._look_away(step)]
        return looks

    def _scan(
        self,
        scene: StepScene,
        tendencies: Tendencies,
        items: list[Region],
        lasts_ms: float,
        rng: np.random.Generator,
    ) -> list[Look]:
        """Looks that fall on the items by chance, with more on those in which some are planted."""
        trial = scene.planned
        mean_ms, pull = tendencies.fixation_ms(trial), tendencies.pull(trial)
        count = math.ceil(1.3 * lasts_ms / mean_ms) + 1
        looking_ms = max(1, lasts_ms - LATENCY_MS) * mean_ms / (mean_ms + _SACCADE_MS)
        names = [item.area.name for item in items]
        planted = np.array(
            [
                pull * item.placement.is_target
                + tendencies.shift(LOOKS, trial=trial, item=name) / names.count(name)
                + tendencies.shift(DWELL, trial=trial, item=name) / names.count(name) / looking_ms
                for item, name in zip(items, names, strict=True)
            ]
        )
        chances, is_plain = np.clip(1 / len(items) + planted, 1e-9, 1), planted == 0
        if is_plain.any():
            chances[is_plain] = max(1e-9, 1 - chances[~is_plain].sum()) / is_plain.sum()
        chosen = rng.choice(len(items), count, p=chances / chances.sum())
        spots_deg = np.zeros((count, 2))
        for number in np.unique(chosen):
            own, placement = chosen == number, items[number].placement
            picture, rect = scene.pictures[placement.image], placement.rect
            is_alone = len(items) == 1
            if not (placement.shape or picture.text) and (is_alone or picture.areas):
                in_areas = pull if is_alone else 0
                spots_deg[own] = self._mind.scanpath_deg(picture, rect, in_areas, own.sum(), rng)
            else:
                spots_px = rect[:2] + rng.beta(3, 3, (own.sum(), 2)) * rect[2:]
                spots_deg[own] = np.column_stack(self._screen.to_deg(*spots_px.T))
        return self._mind.dwell(spots_deg, mean_ms, rng)

    def _read(
        self, scene: StepScene, words: Sequence[Region], rng: np.random.Generator
    ) -> list[Look]:
        """Short words are often skipped, long ones get two looks, and some get a return."""
        read: list[Region] = []
        for before, word in zip([words[0], *words], words, strict=False):
            letters = len(word.names[2])
            if letters > _SHORT_WORD or word is words[-1] or rng.random() >= 0.5:
                read += [word, word] if letters >= _LONG_WORD else [word]
            if rng.random() < _REGRESSION_SHARE:
                read += [before, word]
        spots_px = np.array([word.centre_px for word in read])
        spots_px[:, 0] += [word.area.width_px for word in read] * rng.uniform(-0.3, 0.3, len(read))
        spots_deg = np.column_stack(self._screen.to_deg(*spots_px.T))
        looks = self._mind.dwell(spots_deg, self._tendencies.fixation_ms(scene.planned), rng)
        for name in dict.fromkeys(name for word in read for name in word.text_regions):
            own = [number for number, word in enumerate(read) if name in word.text_regions]
            more_ms = self._tendencies.shift(DWELL, trial=scene.planned, item=name) / len(own)
            for number in own:
                duration_ms = max(60, looks[number].duration_ms + more_ms)
                looks[number] = looks[number]._replace(duration_ms=duration_ms)
        return looks


def _prose(regions: Sequence[Region]) -> list[Region]:
    """The words that get read."""
    items = [region.placement for region in regions if region.is_item]
    words = [region for region in regions if region.is_word]
    counts = Counter(word.placement for word in words)
    return [word for word in words if len(items) == 1 or counts[word.placement] >= _PROSE_WORDS]


def _time_ms(look: Look) -> float:
    """With the way there."""
    return look.duration_ms + (look.blink_ms or _SACCADE_MS)


def _within_ms(looks: list[Look], limit_ms: float) -> list[Look]:
    """The first looks, which end about then."""
    times_ms = np.array([_time_ms(look) for look in looks])
    return looks[: np.searchsorted(LATENCY_MS + times_ms.cumsum() - times_ms / 2, limit_ms)]


def _cut_at_ms(looks: list[Look], limit_ms: float) -> list[Look]:
    """The looks that begin before then. The last lasts at least until then."""
    starts_ms = np.cumsum([0, *map(_time_ms, looks)])
    kept = looks[: np.searchsorted(starts_ms[:-1], limit_ms)]
    if kept and (missing_ms := limit_ms - starts_ms[len(kept)]) > 0:
        kept[-1] = kept[-1]._replace(duration_ms=kept[-1].duration_ms + missing_ms)
    return kept


def _region_to_follow(
    scene: StepScene, regions: Sequence[Region], goal: Region | None, rng: np.random.Generator
) -> Region | None:
    """What they are after, if it moves. Else an item that moves, or an area of the only item."""
    moving = [each for each in regions if each.keyframes or each.placement.motion]
    if goal:
        return goal if goal.keyframes or goal.placement.motion else None
    if items := [each for each in moving if each.is_item]:
        return min(items, key=lambda item: not item.placement.is_target)
    is_alone = scene.stimulus and len(scene.stimulus.placements) == 1
    return moving[rng.integers(len(moving))] if moving and is_alone else None


def _way_px(scene: StepScene, region: Region, times_ms: np.ndarray) -> np.ndarray:
    """A row of x and y for its centre at each time from the onset."""
    centres_px = np.tile(region.centre_px, (len(times_ms), 1))
    if keyframes := region.keyframes:
        boxes = keyframes.boxes_at(keyframes.times_ms)
        shown = ~np.isnan(boxes[:, 0])
        axes = (boxes[shown, :2] + boxes[shown, 2:] / 2).T
        centres_px = np.transpose([np.interp(times_ms, keyframes.times_ms[shown], a) for a in axes])
    for item in scene.animated:
        if item.trajectory and item.placement == region.placement:
            return centres_px + item.trajectory.shift_px(times_ms, exact=True)
    return centres_px


def _key(name: str, time_ms: float) -> Key:
    return Key({"space": " ", "enter": "return"}.get(name.lower(), name), time_ms)


def _pick(
    possible: Sequence[T], rights: Sequence[bool | None], means_well: bool, rng: np.random.Generator
) -> T:
    fitting = [each for each, right in zip(possible, rights, strict=True) if right == means_well]
    among = fitting or possible
    return among[int(rng.integers(len(among)))]
