"""The effects that a study plants in its simulated observers, and how they then tend to act.

The baselines are round numbers. None is taken from a published result.
"""

import copy
import math
from collections.abc import Iterable, Iterator, Sequence
from typing import Self

from pydantic import Field

from protocols.observer.mind import Mind, standard_normal
from protocols.planning.lists import Lists
from protocols.planning.planned import PlannedTrial
from protocols.steps.answers import Answer, Value
from protocols.steps.base import Answerable, Presented, Step
from protocols.steps.questions import QuestionStep
from protocols.steps.show import Show
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.settings import Settings, suggest
from stimuli_tools.drawn import read_markup

FIXATION_DURATION = "fixation_duration_mean_ms"
PUPIL, LOOKS, DWELL = "pupil", "looks", "dwell_ms"
LOOKING_TIME = "stimulus_duration_ms"
PURSUIT_GAIN = "pursuit_gain"
_LOOKING_MS = 4000
_GAIN = 0.9
_ACCURACY = 0.9


class Effect(Settings):
    """A column of the lists that moves one measure."""

    column: str = ""
    """A column of a list, or "group" or "visit". Without one, the effect is in every trial."""
    level: str | bool | int | float | None = None
    """The value that has the effect. Without it, the column is a number, and each unit adds it."""
    on: str = Field(min_length=1)
    """fixation_duration_mean_ms, pupil, looks, dwell_ms, or a column that a step fills. With
    `until_away_s`, also stimulus_duration_ms, and where an item moves, pursuit_gain."""
    item: str = ""
    """For looks and dwell_ms: the name of an item, or of a region in a text."""
    after: str = ""
    """For looks and pupil: the name of a mark. The effect then begins there, as a reaction."""
    size: float = Field(ge=-60_000, le=60_000)
    """Milliseconds for a time, and the scale's units for a rating. For `correct`, it adds to the
    chance of a right answer. For pupil it is a share of the area. For looks it adds to the share on
    the `item`, or else on the target or an image's areas."""
    varies_by: float = Field(0.3, ge=0, le=100)
    """The standard deviation of people's own sizes, as a share of `size`."""
    varies_by_item: float = Field(0.3, ge=0, le=100)
    """The same for the items' own sizes. Only `gazelab power` uses it."""
    task: str = ""
    """Empty means every task."""

    def dose(self, task: str, columns: dict[str, Value]) -> float:
        """How many times its size applies to a trial."""
        value = columns.get(self.column) if self.column else 1
        if value is None or self.task not in ("", task):
            return 0.0
        if self.level is None:
            return 0.0 if isinstance(value, str) else float(value)
        return float(value == self.level or str(value).casefold() == str(self.level).casefold())


class Simulation(Settings):
    """For `gazelab simulate` and `gazelab power` with tasks of your own."""

    effects: tuple[Effect, ...] = Field((), max_length=100)
    """Such as { column = "status", level = "old", on = "response_rt_ms", size = -80 }."""


class Tendencies:
    """What one observer does in a trial, before the eye and the hand carry it out."""

    def __init__(self, mind: Mind, effects: Sequence[Effect], group: str | None = None) -> None:
        self.mind, self._effects, self._group = mind, effects, group
        self._marks_to_come: frozenset[str] = frozenset()

    def over_time(self, trial: PlannedTrial, step: Step) -> list[tuple[float, Self]]:
        """The tendencies at a step's onset, and from each of its marks that sets off an effect."""
        causes = {effect.after for effect in self._effects}
        later = trial.steps[trial.steps.index(step) + 1 :] if step in trial.steps else ()
        delay_ms = 1000 * step.sound.delay_s if isinstance(step, Presented) and step.sound else 0
        marks = {text: delay_ms + time_ms for text, time_ms in step.marks if text in causes}
        marks = {text: math.inf for each in later for text, _ in each.marks} | marks
        return [
            (now_ms, self._before(text for text, time_ms in marks.items() if time_ms > now_ms))
            for now_ms in sorted({0, *marks.values()} - {math.inf})
        ]

    def _before(self, marks: Iterable[str]) -> Self:
        earlier = copy.copy(self)
        earlier._marks_to_come = frozenset(marks)
        return earlier

    def columns(self, trial: PlannedTrial) -> dict[str, Value]:
        """All that an effect can depend on."""
        return {"group": self._group, "visit": trial.visit} | trial.row

    def shift(self, *measures: str, trial: PlannedTrial, item: str = "") -> float:
        """All that is planted in a measure, which may go by several names."""
        mind, columns = self.mind, self.columns(trial)
        return mind.effect * sum(
            each.size
            * each.dose(trial.task, columns)
            * (
                1
                + each.varies_by
                * standard_normal(mind.seed, mind.participant, "slope", str(number))
            )
            for number, each in enumerate(self._effects)
            if each.on in measures and each.item == item and each.after not in self._marks_to_come
        )

    def fixation_ms(self, trial: PlannedTrial) -> float:
        """The mean duration of the trial's fixations."""
        mood = self.mind.rng("pace", *trial.key).normal(0, 0.08) + 0.06 * self._item("pace", trial)
        usual_ms = self.mind.traits.fixation_ms * math.exp(mood)
        return max(80, usual_ms + self.shift(FIXATION_DURATION, trial=trial))

    def arousal(self, trial: PlannedTrial, step: Show) -> float:
        """The factor by which the pupil's area grows. It begins with the first measured step."""
        measured = trial.measured_steps
        if (
            step in trial.steps
            and measured
            and trial.steps.index(step) < trial.steps.index(measured[0])
        ):
            return 1.0
        return max(0.2, 1 + self.shift(PUPIL, trial=trial))

    def pull(self, trial: PlannedTrial) -> float:
        """What is added to the share of looks on the target, or on an image's areas."""
        return self.shift(LOOKS, trial=trial)

    def pursuit_gain(self, trial: PlannedTrial) -> float:
        """The eye's speed as a share of a moving item's."""
        own = 0.03 * standard_normal(self.mind.seed, self.mind.participant, "gain")
        gain = _GAIN + own + self.mind.rng("gain", *trial.key).normal(0, 0.02)
        return min(1.2, max(0.1, gain + self.shift(PURSUIT_GAIN, trial=trial)))

    def looking_ms(self, trial: PlannedTrial, step: Show) -> float:
        """How long a screen holds their interest."""
        usual_ms = _LOOKING_MS * self.mind.rng("interest", *trial.key, step.name).lognormal(0, 0.25)
        return max(
            500, usual_ms + self.shift(LOOKING_TIME, step.duration_column or "", trial=trial)
        )

    def rt_ms(self, trial: PlannedTrial, step: Answerable) -> float:
        traits, rng = self.mind.traits, self.mind.rng("rt", *trial.key, step.name)
        usual_ms, least_ms = traits.response_ms, 550
        if isinstance(step, Show):
            by_gaze = not (step.keys or step.click)
            usual_ms, least_ms = (0.17 * usual_ms, 90) if by_gaze else (0.6 * usual_ms, 250)
            shown = [item for item in step.items if not item.is_empty]
            if shown and not by_gaze and all(item.shape for item in shown):
                usual_ms, least_ms = 0.3 * traits.response_ms, 150  # Nothing has to be recognised.
            words = sum(len(text.split()) for text in (step.text, *(item.text for item in shown)))
            usual_ms += 1.2 * traits.fixation_ms * max(0, words - 2)
            if step.click:  # Each picture gets a look or two before the choice.
                usual_ms += 2 * traits.fixation_ms * sum(bool(item.image) for item in shown)
        usual_ms *= rng.lognormal(0.05 * self._item("rt", trial), 0.15)
        return max(least_ms, usual_ms + self.shift(*_columns(step, "rt_ms"), trial=trial))

    def accuracy(self, trial: PlannedTrial, step: Answerable) -> float:
        """The chance of a right answer."""
        chance = 1 - self.mind.traits.lapse_rate
        if trial.kind != "attention":
            chance += _ACCURACY - 1 + self.shift(*_columns(step, "correct"), trial=trial)
        return chance

    def is_right(self, trial: PlannedTrial, step: Answerable) -> bool:
        chance = self.accuracy(trial, step)
        return bool(self.mind.rng("right", *trial.key, step.name).random() < chance)

    def level(self, trial: PlannedTrial, step: QuestionStep) -> int:
        """Which of a scale's levels they choose, counted from 0."""
        traits, highest = self.mind.traits, len(step.buttons) - 1
        noise = self.mind.rng("rate", *trial.key, step.name).normal(0, 0.35)
        leaning = traits.leniency + noise + 0.15 * self._item(step.name, trial)
        shift = self.shift(step.label, trial=trial) / step.level_size
        level = 1 + highest / 2 * (1 + leaning) + shift
        return min(highest, max(0, round(level) - 1))

    def _item(self, measure: str, trial: PlannedTrial) -> float:
        """Single images and texts differ, whoever sees them."""
        item = _item_of(trial)
        return standard_normal(self.mind.seed, measure, item) if item else 0.0


def check_effects(effects: Sequence[Effect], lists: Lists, groups: Sequence[str]) -> None:
    """Refuse an effect that would plant nothing."""
    for effect in effects:
        tasks = {name: rows for name, rows in lists.items() if effect.task in ("", name)}
        rows = [row for rows in tasks.values() for row in rows]
        known: list[dict[str, Value]] = [{"group": name, "visit": 1} for name in (None, *groups)]
        trials = [each | row.columns for each in known for row in rows]
        steps = [step for row in rows for step in row.steps]
        measures = [
            FIXATION_DURATION,
            PUPIL,
            LOOKS,
            DWELL,
            *(m for s in steps for m in _measures_of(s)),
        ]
        items = {name for step in steps if isinstance(step, Show) for name in _item_names(step)}
        marks = {text for step in steps for text, _ in step.marks}
        columns = {name for trial in trials for name, value in trial.items() if value is not None}
        if not tasks:
            fault = f"there is no task '{effect.task}' with a list."
        elif effect.on not in measures:
            fault = f"nothing can be planted in '{effect.on}'. {suggest(effect.on, measures)}"
        elif effect.item and effect.on not in (LOOKS, DWELL):
            fault = f"`item` goes with {LOOKS} and {DWELL} only. Take it out."
        elif (effect.item or effect.on == DWELL) and effect.item not in items:
            hint = suggest(effect.item, items) if items else "Give the items names."
            fault = (
                f"give it the name of an `item` or a region, which '{effect.item}' is not. {hint}"
            )
        elif effect.after and (effect.on not in (LOOKS, PUPIL) or effect.after not in marks):
            fault = f"`after` goes with {LOOKS} and {PUPIL}, and names one of a step's `marks`."
        elif effect.column and effect.column not in columns:
            fault = f"no list has a column '{effect.column}'. {suggest(effect.column, columns)}"
        elif effect.column != "visit" and not any(effect.dose(effect.task, t) for t in trials):
            levels = {str(trial.get(effect.column)) for trial in trials} - {"None"}
            fault = (
                f"give it a level that '{effect.column}' has. {suggest(str(effect.level), levels)}"
            )
        else:
            continue
        raise InputError(f"study.toml: in an effect under [simulation], {fault}")


def _item_of(trial: PlannedTrial) -> str:
    """The one image or text that the trial's first measured screen has, if it has such."""
    for step in trial.measured_steps[:1]:
        only = step.items[0] if len(step.items) == 1 else step
        return only.image or only.video or only.text
    return ""


def _measures_of(step: Step) -> list[str]:
    """The columns of a step in which an effect can be planted."""
    measures = _columns(step, "rt_ms")
    if step.is_right() is not None:
        measures += _columns(step, "correct")
    if isinstance(step, QuestionStep) and step.is_scale:
        measures.append(step.label)
    if isinstance(step, Show) and step.until_away_s:
        measures += filter(None, [LOOKING_TIME, step.duration_column])
    if isinstance(step, Show) and any(each.move for each in (step, *step.items)):
        measures.append(PURSUIT_GAIN)
    return measures


def _columns(step: Step, ending: str) -> list[str]:
    return [name for name in step.columns(Answer(correct=True)) if name.endswith(ending)]


def _item_names(step: Show) -> Iterator[str]:
    if not step.shuffle:
        yield from step.names
    for item in step.all_items:
        yield from filter(None, [item.name])
        yield from (name for name, _, _ in read_markup(item.text)[1])
