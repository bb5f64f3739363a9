"""Gaze3P's two tasks, as generators of rows and steps from the labelled images."""

from collections.abc import Sequence
from typing import Any, ClassVar, NamedTuple

from pydantic import Field

from protocols.gaze3p.texts import Gaze3PTexts
from protocols.planning.planned import Row
from protocols.steps.answers import Value
from protocols.steps.base import Step
from protocols.steps.questions import Rate
from protocols.steps.show import Show
from protocols.steps.waits import Fixate
from protocols.tasks.settings import Task
from protocols.texts import fill_in
from stimuli_tools.catalogue import Catalogue, Kind
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.settings import MAX_SECONDS, Scale
from stimuli_tools.content import ScreenItem
from stimuli_tools.gaze3p.design import Design, TaskNeeds
from stimuli_tools.gaze3p.vocabulary import levels_of


class Rating(NamedTuple):
    """What the rating is asked with."""

    texts: Gaze3PTexts
    scale: Scale

    def step(self, **options: Any) -> Rate:
        texts, levels = self.texts, self.scale.levels
        text = fill_in(texts.rating_question, levels=levels)
        ends = texts.very_private, texts.very_safe
        return Rate(do="rate", text=text, levels=levels, ends=ends, **options)


class SampledTask(Task):
    """A task whose images `gazelab stimuli` samples by their labels."""

    rating_of: ClassVar[str | None] = "privacy"
    images_per_trial: ClassVar[int] = 1

    trials: int = Field(50, ge=0, le=1000)
    """Recorded trials, half private and half safe. 0 turns the task off."""
    practice_trials: int = Field(3, ge=0, le=100)
    attention_checks: int = Field(4, ge=0, le=100)
    """Plainly private or plainly safe images, at random places among the trials."""
    attention_check_s: float = Field(5.0, ge=0.001)
    """How long each of those is shown."""

    @property
    def needs(self) -> TaskNeeds:
        counts = self.trials, self.practice_trials, self.attention_checks
        return TaskNeeds(*counts, self.images_per_trial)

    @property
    def is_off(self) -> bool:
        return not self.trials

    def rows(self, name: str, catalogue: Catalogue, design: Design, rating: Rating) -> list[Row]:
        """A row for each item, sorted so that the targets' places balance within each label."""
        for block, attributes in enumerate(design.blocks, start=1):
            if fault := self._mismatch(name, catalogue, block, attributes):
                raise InputError(
                    f"The stimuli do not fit study.toml: in block {block}, {name} has {fault}. "
                    "Run `gazelab stimuli` again, or undo the change."
                )
        rows = []
        for item in (item for item in catalogue.items if item.task == name):
            target = catalogue.pictures[item.target]
            columns: dict[str, Value] = {
                "attribute": target.attribute,
                "is_private": target.is_private,
            }
            if item.distractors:
                columns["cue"] = design.name_of(target.attribute or "")
            steps = self.steps(item.kind, [item.target, *item.distractors], columns, rating)
            rows.append(Row(item.id, item.kind, columns, steps, block=item.block, stimulus=item.id))
        return sorted(rows, key=lambda row: (row.kind, bool(row.columns["is_private"])))

    def steps(
        self, kind: Kind, images: Sequence[str], columns: dict[str, Value], rating: Rating
    ) -> tuple[Step, ...]:
        """The steps of one trial. The first of `images` is its target."""
        if kind != "attention":
            return self._main_steps(images, columns, rating)
        right = levels_of(is_private=bool(columns["is_private"]), n_levels=rating.scale.levels)
        return *_viewing(images[0], self.attention_check_s), rating.step(
            correct=[*right], answer=True
        )

    @property
    def _counts(self) -> dict[Kind, int]:
        return {
            "practice": self.practice_trials,
            "main": self.trials,
            "attention": self.attention_checks,
        }

    def _main_steps(
        self, images: Sequence[str], columns: dict[str, Value], rating: Rating
    ) -> tuple[Step, ...]:
        raise NotImplementedError

    def _mismatch(
        self, name: str, catalogue: Catalogue, block: int, attributes: Sequence[str]
    ) -> str | None:
        for kind, count in self._counts.items():
            found = len(catalogue.items_of(name, kind, block))
            if found != count:
                return f"images for {found} {kind} trials instead of {count}"
        for item in catalogue.items_of(name, "main", block):
            target = catalogue.pictures[item.target]
            if target.is_private and target.attribute not in attributes:
                return f"images of '{target.attribute}', which is not among the block's attributes"
        return None


class FreeViewing(SampledTask):
    """Free viewing: a fixation check, one image, and a rating of it."""

    instructions: tuple[str, ...] = (
        "Look at the dot until an image appears. Then look at the image as you like.\n\n"
        "Afterwards, rate it with a number key or a click.",
    )
    """The pages before the task."""
    viewing_s: float = Field(5.0, ge=0.001)
    """How long the image is shown."""

    def _main_steps(
        self, images: Sequence[str], columns: dict[str, Value], rating: Rating
    ) -> tuple[Step, ...]:
        return *_viewing(images[0], self.viewing_s), rating.step(answer=True)


class Search(SampledTask):
    """Search: a cue, a fixation check, a click in a 2x2 collage, and a rating of the target."""

    images_per_trial: ClassVar[int] = 4

    instructions: tuple[str, ...] = (
        "First you read what to look for. Then look at the dot until four images appear, and "
        "click the one that matches, as soon as you find it.\n\n"
        "Afterwards, rate that image with a number key or a click.",
    )
    """The pages before the task."""
    cue_text: str = "Find the image that shows"
    cue_s: float = Field(2.0, ge=0.001)
    """How long the cue is shown."""
    timeout_s: float = Field(10.0, ge=0.001, le=3600)
    """Without a click in this time, the trial goes on to the rating and is marked.
    No trial waits longer than 600."""

    def _main_steps(
        self, images: Sequence[str], columns: dict[str, Value], rating: Rating
    ) -> tuple[Step, ...]:
        cue = (
            ScreenItem(text=self.cue_text, position_deg=(0, -2), size_deg=0.75),
            ScreenItem(text=str(columns["cue"]), position_deg=(0, 0.5), size_deg=1.3, bold=True),
        )
        return (
            Show(
                do="show",
                name="cue",
                stimulus=False,
                items=cue,
                line_spacing=1.35,
                seconds=self.cue_s,
            ),
            Fixate(do="fixate"),
            Show(
                do="show",
                images=tuple(images),
                fit=True,
                target=images[0],
                shuffle="balanced",
                click=True,
                seconds=min(self.timeout_s, MAX_SECONDS),
            ),
            # The target is shown again, so that it is what gets rated even after a wrong click.
            rating.step(with_image=True, note_if_wrong=rating.texts.missed_target),
        )


def _viewing(image: str, seconds: float) -> tuple[Step, ...]:
    return Fixate(do="fixate"), Show(do="show", image=image, fit=True, seconds=seconds)
