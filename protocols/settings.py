"""Everything in study.toml that shapes a session."""

from collections.abc import Sequence
from typing import Annotated, Literal, Self

from pydantic import Field, StringConstraints, model_validator

from protocols.display.settings import Appearance
from protocols.planning.planned import PlannedTrial, Row
from protocols.quality import Quality
from protocols.questionnaire import Questionnaire
from protocols.steps.base import Step
from protocols.tasks.settings import ListTask, Task, Tasks
from protocols.texts import Texts
from stimuli_tools.catalogue import Catalogue
from stimuli_tools.common.settings import Scale, Settings

Label = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=40)]


class SessionSettings(Settings):
    """Which tasks make up a session."""

    tasks: tuple[Label, ...] | None = Field(
        None, min_length=1, max_length=50, examples=[["free_viewing", "search"]]
    )
    """Only these run. Without this key, free_viewing and search do."""
    order: Literal["fixed", "random", "counterbalanced"] | None = Field(None, examples=["random"])
    """fixed, random or counterbalanced. Without this key, the tasks that you name above keep
    their order, and free_viewing and search come in random order."""
    groups: tuple[Label, ...] = Field((), max_length=50)
    """If you name any, the operator puts each participant in one: `gazelab run --group`."""
    extensions: tuple[str, ...] = Field((), max_length=100)
    """Python files of your own, which add tasks, features, models, mappings or sections."""

    @model_validator(mode="after")
    def _check_repeats(self) -> Self:
        for key, names in {"tasks": self.tasks or (), "groups": self.groups}.items():
            if len({name.casefold() for name in names}) < len(names):
                raise ValueError(f"{key} has a name twice. List each once.")
        return self


class ProtocolSettings(Settings):
    """The settings of any study.

    A subclass can add tasks that generate their rows instead of reading a list, by overriding the
    members from `default_tasks` on. `protocols.registration` names the one that studies get.
    """

    seed: int = Field(1, ge=0)
    """Fixes the choice of images, and each participant's order of tasks and trials."""
    session: SessionSettings = SessionSettings()
    scale: Scale = Scale()
    tasks: Tasks = Tasks()
    quality: Quality = Quality()
    texts: Texts = Texts()
    questionnaire: Questionnaire = Questionnaire()
    appearance: Appearance = Appearance()

    @property
    def active_tasks(self) -> dict[str, Task]:
        """The tasks that run, in the order in which study.toml names them."""
        tables = {name: self.tasks.table(name) for name in self.session.tasks or self.default_tasks}
        return {name: task for name, task in tables.items() if not task.is_off}

    @property
    def generated_tasks(self) -> dict[str, Task]:
        """Those of them whose rows come from the prepared images, and not from a list."""
        return {n: task for n, task in self.active_tasks.items() if not isinstance(task, ListTask)}

    @property
    def default_tasks(self) -> Sequence[str]:
        """The tasks that run if ``[session]`` names none."""
        return [name for name, _ in self.tasks]

    @property
    def n_blocks(self) -> int:
        """Each participant gets the generated rows of one block. 0 if no row has a block."""
        return 0

    @property
    def usual_texts(self) -> Texts:
        """The English texts that this study would show if it set none."""
        return Texts()

    def generate_rows(self, catalogue: Catalogue) -> dict[str, list[Row]]:
        """The rows of each of `generated_tasks`. Refuses images that were made for others."""
        return {}

    def steps_of(self, planned: PlannedTrial) -> tuple[Step, ...]:
        """A trial's steps, which the plans of earlier formats lack for generated rows."""
        return planned.steps

    @model_validator(mode="after")
    def _check_tasks(self) -> Self:
        if self.default_tasks and not self.active_tasks:
            raise ValueError("every task has trials = 0. Give one some trials.")
        return self
