"""What is planted in a simulated participant who does Gaze3P's tasks.

The sizes of the effects are round numbers, chosen to be findable in a cohort of about twenty.
None is taken from a published result.
"""

import math
from collections import Counter
from collections.abc import Sequence
from typing import NamedTuple, cast

from protocols.gaze3p.settings import Gaze3PSettings
from protocols.observer.effects import FIXATION_DURATION, Effect, Tendencies
from protocols.observer.mind import MEAN_PER_MEDIAN, Mind, standard_normal
from protocols.planning.planned import PlannedTrial
from protocols.steps.base import Answerable
from protocols.steps.questions import QuestionStep
from protocols.steps.show import Show

# Each is multiplied by `effect`. Concern runs from -1 (rated very safe) to 1 (very private).
RATING_PER_SENSITIVITY = 0.5
RATING_PER_REPEAT = 0.06
LOG_DURATION_PER_CONCERN = 0.12
AREA_SHARE_PER_CONCERN = 0.12
PUPIL_PER_CONCERN = 0.04
LOG_DURATION_OF_EXPERTS = -0.2
AREA_SHARE_OF_EXPERTS = 0.1
LOG_DURATION_PER_REPEAT = 0.03
LOG_RESPONSE_PER_REPEAT = -0.04

_USUAL_REPEATS, _MAX_REPEATS = 1.5, 8
_SEARCH_MS, _SEARCH_PACE = 1700, 0.8
"""How long finding a target takes, and how long fixations then are, as a share of the usual."""
_LIKING_PER_ADVANTAGE, _LIKING_SD = 10, 0.35
"""In points of the validation study's scale. One more hit in 20 is about 0.1 of advantage."""


class Judgement(NamedTuple):
    """What an image means to the observer in one trial."""

    rating: int
    concern: float
    repeats: int
    response_ms: float


class PrivacyTendencies(Tendencies):
    """In Gaze3P's trials, all follows from how private the observer finds the target."""

    def __init__(
        self,
        mind: Mind,
        effects: Sequence[Effect],
        group: str | None,
        settings: Gaze3PSettings,
        trials: Sequence[PlannedTrial],
    ) -> None:
        super().__init__(mind, effects, group)
        tasks, seen = settings.sampled_tasks, Counter[object]()
        self._levels = settings.scale.levels
        self._repeats: dict[tuple[str, int], int] = {}
        """How many main trials of the same task showed each trial's attribute before it."""
        for trial in (trial for trial in trials if trial.task in tasks):
            self._repeats[trial.key] = seen[trial.task, trial.row["attribute"]]
            if trial.kind == "main":
                seen[trial.task, trial.row["attribute"]] += 1

    def judge(self, trial: PlannedTrial) -> Judgement:
        mind, traits, image = self.mind, self.mind.traits, _target_of(trial)
        rng, repeats = mind.rng("judge", image), min(self._repeats[trial.key], _MAX_REPEATS)
        planted = RATING_PER_REPEAT * (repeats - _USUAL_REPEATS)
        planted -= RATING_PER_SENSITIVITY * self._sensitivity(trial)
        safety = traits.extremity * (traits.leniency + mind.effect * planted + rng.normal(0, 0.4))
        half = (self._levels - 1) / 2
        rating = round(1 + half * (1 + min(1, max(-1, safety))))
        haste = mind.effect * LOG_RESPONSE_PER_REPEAT * repeats
        response_ms = traits.response_ms * rng.lognormal(haste, 0.3)
        return Judgement(rating, 1 - (rating - 1) / half, repeats, response_ms)

    def fixation_ms(self, trial: PlannedTrial) -> float:
        if trial.key not in self._repeats:
            return super().fixation_ms(trial)
        mind, image = self.mind, _target_of(trial)
        usual_ms = MEAN_PER_MEDIAN * mind.traits.fixation_ms
        if trial.measured_steps[0].click:
            return _SEARCH_PACE * usual_ms
        judgement = self.judge(trial)
        planted = (
            LOG_DURATION_PER_CONCERN * judgement.concern
            + LOG_DURATION_OF_EXPERTS * mind.traits.expert
            + LOG_DURATION_PER_REPEAT * judgement.repeats
        )
        # Pictures hold the eye for longer or shorter whatever their rating, and moods vary.
        unplanted = 0.06 * standard_normal(mind.seed, "pace", image)
        unplanted += mind.rng("durations", image).normal(0, 0.08)
        return usual_ms * math.exp(mind.effect * planted + unplanted)

    def arousal(self, trial: PlannedTrial, step: Show) -> float:
        if trial.key not in self._repeats or step.stimulus is False:
            return super().arousal(trial, step)
        return math.exp(self.mind.effect * PUPIL_PER_CONCERN * self.judge(trial).concern)

    def pull(self, trial: PlannedTrial) -> float:
        if trial.key not in self._repeats or trial.measured_steps[0].click:
            return super().pull(trial)
        planted = AREA_SHARE_PER_CONCERN * self.judge(trial).concern
        return self.mind.effect * (planted + AREA_SHARE_OF_EXPERTS * self.mind.traits.expert)

    def rt_ms(self, trial: PlannedTrial, step: Answerable) -> float:
        if trial.key not in self._repeats:
            return super().rt_ms(trial, step)
        if not isinstance(step, Show):
            return self.judge(trial).response_ms
        rng, traits = self.mind.rng("search", _target_of(trial)), self.mind.traits
        if rng.random() < traits.lapse_rate / 2:  # They give up.
            return 2000 * (step.seconds or 0)
        return _SEARCH_MS * traits.fixation_ms / 250 * rng.lognormal(0, 0.3)

    def accuracy(self, trial: PlannedTrial, step: Answerable) -> float:
        if trial.key not in self._repeats:
            return super().accuracy(trial, step)
        return 1 - self.mind.traits.lapse_rate

    def level(self, trial: PlannedTrial, step: QuestionStep) -> int:
        if trial.key not in self._repeats:
            return super().level(trial, step)
        return self.judge(trial).rating - 1

    def _sensitivity(self, trial: PlannedTrial) -> float:
        """About 1 for private and -1 for safe; attributes, people and pictures each differ."""
        mind, attribute = self.mind, str(trial.row["attribute"])
        return (
            (1 if trial.row["is_private"] else -1)
            + 0.3 * standard_normal(mind.seed, "attribute", attribute)
            + 0.35 * standard_normal(mind.seed, mind.participant, attribute)
            + 0.2 * standard_normal(mind.seed, "picture", _target_of(trial))
        )


class ReturningTendencies(Tendencies):
    """In the validation study, a protection is liked the more, the nearer it is to a planted one.

    `planted` has the ε that the observer wants for each rating.
    """

    def __init__(self, mind: Mind, planted: Sequence[float]) -> None:
        super().__init__(mind, effects=())
        self._planted = planted

    def level(self, trial: PlannedTrial, step: QuestionStep) -> int:
        wanted = self._planted[cast(int, trial.row["rating"]) - 1]
        distance = abs(math.tanh(cast(float, trial.row["epsilon"]) / 2) - math.tanh(wanted / 2))
        noise = self.mind.rng("like", *trial.key).normal(0, _LIKING_SD)
        highest = len(step.buttons) - 1
        return min(highest, max(0, round(highest - _LIKING_PER_ADVANTAGE * distance + noise)))

    def accuracy(self, trial: PlannedTrial, step: Answerable) -> float:
        return 1 - self.mind.traits.lapse_rate


def built_in_effects(settings: Gaze3PSettings) -> list[Effect]:
    """What `gazelab power` tests if the study plants nothing. The observer has their sizes."""
    if "free_viewing" not in settings.sampled_tasks:
        return []
    return [
        Effect(column=column, on=FIXATION_DURATION, size=0, task="free_viewing")
        for column in ("rating", "expert")
    ]


def _target_of(trial: PlannedTrial) -> str:
    step = trial.measured_steps[0]
    return step.target or step.image
