"""What Gaze3P adds to study.toml, and the defaults that hold while one of its tasks runs."""

from typing import Annotated, Any, Self

from pydantic import BeforeValidator, model_validator

from protocols.gaze3p.migrations import steps_of_stored_trial, without_papers_texts
from protocols.gaze3p.tasks import FreeViewing, Rating, SampledTask, Search
from protocols.gaze3p.texts import EXPERT_QUESTION, PAPER_TEXTS, TITLE, Gaze3PTexts
from protocols.planning.planned import PlannedTrial, Row
from protocols.settings import ProtocolSettings
from protocols.steps.base import Step
from protocols.tasks.settings import ListTask, Task, Tasks
from protocols.texts import Texts
from stimuli_tools.catalogue import Catalogue
from stimuli_tools.gaze3p.design import Design, TaskNeeds

_EXPERT_QUESTION_AT = 3


def _unless_listed(kind: type[Task]) -> BeforeValidator:
    """A study may give one of Gaze3P's names to a task of its own."""

    def read(table: Any) -> Any:
        if isinstance(table, Task):
            return table
        is_listed = isinstance(table, dict) and any(map(table.get, ("list", "steps", "python")))
        return (ListTask if is_listed else kind).model_validate(table)

    return BeforeValidator(read)


class Gaze3PTasks(Tasks):
    """A table for each task. There is a break between two tasks."""

    free_viewing: Annotated[FreeViewing | ListTask, _unless_listed(FreeViewing)] = FreeViewing()
    search: Annotated[Search | ListTask, _unless_listed(Search)] = Search()


class Gaze3PSettings(ProtocolSettings):
    """The settings of a study that may run Gaze3P's tasks, as it does if it names no others."""

    tasks: Gaze3PTasks = Gaze3PTasks()
    texts: Gaze3PTexts = Gaze3PTexts()
    design: Design = Design()

    @property
    def sampled_tasks(self) -> dict[str, SampledTask]:
        return {n: task for n, task in self.active_tasks.items() if isinstance(task, SampledTask)}

    def task_needs(self) -> dict[str, TaskNeeds]:
        return {name: task.needs for name, task in self.sampled_tasks.items()}

    @property
    def default_tasks(self) -> tuple[str, ...]:
        return tuple(Gaze3PTasks.model_fields)

    @property
    def n_blocks(self) -> int:
        return len(self.design.blocks) if self.sampled_tasks else 0

    @property
    def usual_texts(self) -> Texts:
        return Gaze3PTexts.model_validate(PAPER_TEXTS) if self.sampled_tasks else Texts()

    def generate_rows(self, catalogue: Catalogue) -> dict[str, list[Row]]:
        rating = Rating(self.texts, self.scale)
        return {
            name: task.rows(name, catalogue, self.design, rating)
            for name, task in self.sampled_tasks.items()
        }

    def steps_of(self, planned: PlannedTrial) -> tuple[Step, ...]:
        task = self.tasks.table(planned.task)
        if planned.steps or not isinstance(task, SampledTask):
            return planned.steps
        return steps_of_stored_trial(planned, task, Rating(self.texts, self.scale))

    @model_validator(mode="after")
    def _settle_texts(self) -> Self:
        changes = self._papers_defaults() if self.sampled_tasks else without_papers_texts(self)
        vars(self).update(changes)  # The model is frozen from here on.
        return self

    def _papers_defaults(self) -> dict[str, Any]:
        """The paper's title, texts and question, wherever the study has set none."""
        unset = {k: text for k, text in PAPER_TEXTS.items() if k not in self.texts.model_fields_set}
        changes: dict[str, Any] = {"texts": self.texts.model_copy(update=unset)}
        if "questions" not in self.questionnaire.model_fields_set:
            questions = list(self.questionnaire.questions)
            questions.insert(_EXPERT_QUESTION_AT, EXPERT_QUESTION)
            update = {"questions": tuple(questions)}
            changes["questionnaire"] = self.questionnaire.model_copy(update=update)
        if hasattr(self, "title") and "title" not in self.model_fields_set:
            changes["title"] = TITLE
        return changes
