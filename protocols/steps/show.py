"""The step that shows a screen of items, and what its keys must agree on."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import PurePosixPath
from typing import Annotated, ClassVar, Literal, Self

from pydantic import Field, model_validator

from protocols.display.scene import Animated, Scene, Shape, is_key_name
from protocols.steps.answers import NO_ANSWER, Answer, Value
from protocols.steps.base import (
    Answerable,
    Canvas,
    Draw,
    ItemScene,
    Names,
    Presented,
    Runner,
    Step,
    Words,
    rounded_ms,
)
from stimuli_tools.catalogue import Picture
from stimuli_tools.content import Content, ScreenItem, same_file
from stimuli_tools.layout import Stimulus


class Show(Answerable, Presented, Content):
    """A screen of items, until the time is up or an answer comes."""

    default_name: ClassVar[str] = "show"
    read_keys: ClassVar[tuple[str, ...]] = ("text", "caption", "then")

    do: Literal["show"]
    stimulus: bool | None = None
    """Whether the analysis measures this step. If no step says true, it measures every `show` that
    has an item or a sound, and does not say false."""
    has_drawing: bool = Field(False, repr=False)
    """A task in Python draws on it, which counts as an item."""
    caption: Words = ""
    """A line at the foot of the screen, or alone at its centre. It has no areas."""
    seconds: Annotated[float, Field(ge=0.001)] | None = None
    """End after this time, or a range such as { from = 0.8, to = 1.2 }. With `correct = "none"`, it
    is right to wait for that."""
    until_end: bool = False
    """End when its sound, its videos and its moves are over, even if no answer has come. A step
    that has no seconds and takes no answer does that anyway."""
    keys: Names = Field((), max_length=100)
    """End at one of these keys: characters, space, return, left, right, up or down."""
    click: bool = False
    """End at a click. The response is the area of one image or text. Among several items it is the
    name of the place or the item, or else the file, and a click beside them is ignored."""
    back: str = ""
    """A key that turns to the page before, in a text of several pages. `keys` and `click` turn to
    the next, and answer on the last."""
    until_gaze: Names = ()
    """End when gaze rests on one of these: an item, an area, a region, a word or its number, a
    place, a file, "target", or "any" item. The response time is when gaze entered it."""
    dwell_s: float = Field(0.1, ge=0)
    """How long gaze must rest there."""
    margin_deg: float = Field(0, ge=0, le=20)
    """Widen each area's bounding box by this. Where two overlap, the nearer counts."""
    boundary: str = ""
    """End at the first sample past the beginning of this word, or the left edge of this area."""
    boundary_px: float | None = Field(None, gt=0, le=16384)
    """The same for a vertical line, from whichever side gaze starts."""
    then: str = ""
    """Do not end when gaze gets there, but show this text or image instead. The areas stay.
    `change_ms` is the time of that flip, and the recording has the message DISPLAY_CHANGE."""
    until_away_s: Annotated[float, Field(ge=0.05)] | None = None
    """End when gaze has been lost, or outside the box around all that is shown, for this long in
    one go. `margin_deg` widens the box. The column `looked_away` tells whether it came to that."""

    @property
    def has_content(self) -> bool:
        return bool(self.has_drawing or self.sound or not self.is_empty)

    @property
    def has_gaze_trigger(self) -> bool:
        """Whether it waits for gaze to get somewhere."""
        return bool(self.until_gaze or self.boundary or self.boundary_px)

    @property
    def follows_gaze(self) -> bool:
        return bool(self.has_gaze_trigger or self.hold_deg or self.until_away_s)

    @property
    def awaits_answer(self) -> bool:
        return bool(self.keys or self.click or (self.has_gaze_trigger and not self.then))

    @property
    def may_turn_pages(self) -> bool:
        return bool(self.keys or self.click) and not (self.has_gaze_trigger or self.is_animated)

    @property
    def is_animated(self) -> bool:
        """Whether an item moves or is a video."""
        return any(each.move or each.video for each in self._own_and_items)

    @property
    def ends_with_media(self) -> bool:
        wants_to = self.until_end or not (self.seconds or self.awaits_answer)
        shown = self._own_and_items
        ends = (each.video or (each.move and not each.move.back_and_forth) for each in shown)
        return wants_to and (bool(self.sound) or any(ends))

    @property
    def may_time_out(self) -> bool:
        return bool(self.seconds) or self.ends_with_media

    @property
    def changed(self) -> Self:
        """The step as it looks once gaze has set off `then`."""
        return self.model_copy(update={"text" if self.text else "image": self.then})

    @property
    def column_prefix(self) -> str:
        """Empty for the trial's own answer, whose columns are `response`, `correct` and so on."""
        is_trials_answer = not self.name if self.answer is None else self.answer
        if is_trials_answer:
            return ""
        return f"{self.name or ('show' if self.stimulus is False else 'stimulus')}_"

    @property
    def answers_by_file(self) -> bool:
        """Whether a chosen one of `images` is stored as its file, and not as its column."""
        spoken_of = (*self.correct, *self.until_gaze, self.target)
        return not (self.items or self.names) and not any(
            same_file(column, name)
            for column in filter(None, self.image_columns)
            for name in spoken_of
        )

    @property
    def _own_and_items(self) -> list[Content | ScreenItem]:
        """What may have a video or a move. `all_items` is too slow to ask at a step's onset."""
        both: list[Content | ScreenItem] = [self, *self.items]
        return [each for each in both if not each.is_empty]

    def scenes(self, canvas: Canvas) -> Sequence[Scene]:
        """Each of its pages, and then the screen of `then`."""
        pages = self._pages(canvas)
        if not self.then:
            return pages
        return [*pages, replace(self.changed._pages(canvas)[0], goes_on=True, sounds=())]

    def run(self, trial: Runner, draw: Draw | None) -> Answer:
        return trial.present(self, draw)

    def rehearse(self, *, well: bool) -> Answer:
        if not self.awaits_answer:
            return Answer()
        if self.may_time_out and not well:
            return Answer(correct=self.is_right(NO_ANSWER), timed_out=True)
        if self.keys and not self.click:
            return self._best_or_worst(self.keys, well=well)
        named = [item.name for item in self.items if item.name and not item.is_empty]
        possible = [*self.keys, *self.names, *named, *self.files, "screen"]
        return self._best_or_worst(possible, well=well)

    def columns(self, answer: Answer) -> dict[str, Value]:
        if not self.awaits_answer:
            return {}
        prefix = self.column_prefix
        columns: dict[str, Value] = {
            f"{prefix}response": answer.response,
            f"{prefix or 'response_'}rt_ms": rounded_ms(answer.rt_ms),
            f"{prefix}timed_out": answer.timed_out,
        }
        if answer.correct is not None:
            if self.name and not self.has_default_name:
                columns[f"{self.name}_correct"] = answer.correct
            columns[f"{prefix}correct"] = answer.correct
        return columns

    def is_right(self, *given: str) -> bool | None:
        if self.target and not (self.correct or self.keys) and self.awaits_answer:
            return any(same_file(self.target, name) for name in given)
        return super().is_right(*given)

    def _pages(self, canvas: Canvas) -> list[ItemScene]:
        arranged, pages = canvas.arrange(self), canvas.pages
        stimuli: Sequence[Stimulus | None] = arranged.pages or [None]
        scenes: list[ItemScene] = []
        for number, stimulus in enumerate(stimuli, start=1):
            shapes = self._items(canvas, stimulus, arranged.pictures) if stimulus else []
            sounds = [each.track for each in shapes if isinstance(each, Animated) and each.track]
            if self.sound and number == 1:
                sounds.insert(0, canvas.audio(self.sound))
            if self.caption:
                shapes.append(
                    pages.text(self.caption, pages.rect(0, 490 if shapes else 0, 1300, 90))
                )
            if self.dot:
                shapes += pages.target(canvas.dot_px).shapes
            scene = ItemScene(
                tuple(shapes),
                pointer=self.click,
                gaze_contingent=self.follows_gaze,
                purpose="search" if self.click else "view",
                subject=stimulus.id if stimulus else "",
                duration_ms=1000 * (self.longest_s or 0),
                stimulus=stimulus,
                pictures=arranged.pictures,
                page=number,
                n_pages=len(stimuli),
                sounds=tuple(sounds),
            )
            if self.ends_with_media:
                duration_ms = min(scene.duration_ms or math.inf, (scenes or [scene])[0].media_ms)
                scene = replace(scene, duration_ms=duration_ms)
            scenes.append(scene)
        return scenes

    def _items(
        self, canvas: Canvas, stimulus: Stimulus, pictures: Mapping[str, Picture]
    ) -> list[Shape]:
        heard = [item for item in self.all_items if item.video and not item.mute]
        shapes: list[Shape] = []
        for name, placement in zip(stimulus.area_names(pictures), stimulus.placements, strict=True):
            fitting = [each for each in heard if same_file(each.video, placement.image)]
            # One file may be up twice, once with its sound and once mute.
            own = next((each for each in fitting if each.name in ("", placement.name)), None)
            if own:
                heard.remove(own)
            shapes.append(canvas.photo(placement, name, mute=own is None))
        return shapes

    @model_validator(mode="after")
    def _check(self) -> Self:
        self._at_most_one("until_gaze", "boundary", "boundary_px")
        self._at_most_one("until_gaze", "hold_deg")
        if not (self.may_time_out or self.awaits_answer or self.until_away_s):
            raise ValueError("it would never end. Give it seconds, keys, click or until_gaze.")
        leaders = [item for item in self.all_items if not (item.is_empty or item.follows)]
        needs_click = self.click and not (self.keys or self.has_gaze_trigger or self.may_time_out)
        if needs_click and leaders and all(item.clickable is False for item in leaders):
            raise ValueError("it would never end, since no item is clickable. Make one so.")
        if fault := self.timing_fault(1000 * (self.longest_s or math.inf)):
            raise ValueError(fault)
        if self.then and self.is_animated:
            raise ValueError("`then` cannot change a screen that moves. Use two steps.")
        if bad := [key for key in (*self.keys, self.back) if key and not is_key_name(key.lower())]:
            raise ValueError(
                f"'{bad[0]}' is no key that a participant can press. Write one character, or "
                "space, return, left, right, up or down, each in quotes of its own."
            )
        if self.back and (
            not self.may_turn_pages or any(same_file(self.back, k) for k in self.keys)
        ):
            raise ValueError("`back` needs keys or click to turn the pages, and a key of its own.")
        if self.then and not (self.has_gaze_trigger and (self.text or self.image)):
            raise ValueError("`then` replaces a text or an image at a boundary. Give it both.")
        if self.correct and not self.awaits_answer:
            raise ValueError("it has a right answer, and no way to give one. Add keys or click.")
        if self.keys and not (self.click or (self.has_gaze_trigger and not self.then)):
            self._check_correct((*self.keys, NO_ANSWER) if self.may_time_out else self.keys)
        return self

    @model_validator(mode="after")
    def _check_names_of_places(self) -> Self:
        """`names` stay with the places, so a shuffle would pin a picture's name on another."""
        if not (self.shuffle and self.names):
            return self
        items = self.all_items
        stems = [PurePosixPath(file).stem for file in self.files]
        of_pictures = ["target", *self.correct, *stems, *(item.name for item in items)]
        may_be_empty = sum(not item.is_empty for item in items) < len(self.names)
        for name in filter(None, self.names):
            if not is_name_of_place(name) and any(same_file(name, each) for each in of_pictures):
                raise ValueError(f"'{name}' is meant for a picture, but {NAMES_STAY}")
            goals = *self.until_gaze, self.boundary
            if may_be_empty and any(same_file(name, goal) for goal in goals):
                raise ValueError(
                    f"gaze must reach '{name}', which shuffle may leave empty. Name the image."
                )
        return self


NAMES_STAY = (
    "`names` are the places, and shuffle moves the pictures among them. Take `names` out, and name "
    'each picture: items = [{ name = "target", image = "{target}" }, ...]. In '
    'images = ["{target}", "{rival}"], each is named after its column.'
)
_PLACE = re.compile(
    r"(?i)([\W_]?(left|right|top|bottom|up(per)?|down|low(er)?|middle|cent(re|er)|north|south|east"
    r"|west|place|pos(ition)?|slot|cell|\d))+|[a-z]\d*|[tbulns][lrew]"
)


def is_name_of_place(name: str) -> bool:
    """Whether it plainly names a position, as "top left", "tl" and "3" do."""
    return bool(_PLACE.fullmatch(name))


def is_measured(step: Step, steps: Sequence[Step]) -> bool:
    """Whether the analysis measures this step of a trial that has these steps."""
    if not isinstance(step, Show):
        return False
    if step.stimulus is not None:
        return step.stimulus
    shows = [each for each in steps if isinstance(each, Show) and each.stimulus is not False]
    if any(each.stimulus for each in shows):
        return False
    if step.has_content:
        return True
    # With no item in the whole trial, time counts from its first screen.
    return not any(each.has_content for each in shows) and shows[:1] in (
        [],
        [step],
    )


def measured_steps(steps: Sequence[Step]) -> list[Show]:
    return [step for step in steps if isinstance(step, Show) and is_measured(step, steps)]
