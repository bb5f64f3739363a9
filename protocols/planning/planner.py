"""Drawing a participant's plan: the order of tasks and trials, and where each target lies."""

from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import count, product

import numpy as np

from protocols.planning.lists import Lists
from protocols.planning.ordering import balanced_order, order_rows, shuffled
from protocols.planning.planned import Place, PlannedTrial, Row, SessionPlan, page_label
from protocols.settings import ProtocolSettings
from protocols.steps.show import Show, measured_steps
from protocols.steps.waits import Blank
from protocols.tasks.settings import ListTask, Task
from stimuli_tools.catalogue import Catalogue, Picture
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.seeds import generator
from stimuli_tools.content import Content, Surface, file_name
from stimuli_tools.layout import Stimulus
from stimuli_tools.listed import is_one_file
from stimuli_tools.placing import arrange, find_picture, sources_of
from stimuli_tools.sound import Sound
from stimuli_tools.sources.folder import IMAGE_SUFFIXES, SOUND_SUFFIXES, VIDEO_SUFFIXES


@dataclass(frozen=True)
class Planner:
    """All that plans are drawn from. The same participant, place and seed give the same plan."""

    settings: ProtocolSettings
    catalogue: Catalogue
    surface: Surface
    lists: Lists
    refresh_hz: float = 60.0

    @property
    def rows(self) -> list[Row]:
        """The rows of all lists."""
        return [row for rows in self.lists.values() for row in rows]

    @property
    def last_visit(self) -> int:
        """The last visit that a task or a row names. Someone may return even after it."""
        of_tasks = [visit for task in self.settings.active_tasks.values() for visit in task.visits]
        of_rows = [row.columns.get("visit") or 1 for row in self.rows]
        return max([1, *of_tasks, *map(int, of_rows)])

    def plan(
        self, participant: str, place: Place, visit: int = 1, earlier: Iterable[PlannedTrial] = ()
    ) -> SessionPlan:
        """Plan one visit. The numbers of its trials count on from the `earlier` ones."""
        tasks = self.settings.active_tasks
        rng = generator(self.settings.seed, "plan", participant, *([visit] if visit > 1 else []))
        counts, trials = Counter(trial.task for trial in earlier), []
        pictures: dict[str, Picture] = {}
        for name in self._task_order(visit, place.seat, rng):
            rows = [row for row in self.lists[name] if row.is_for(place, visit)]
            drawn = self._trials(name, rows, place.seat, rng)
            pictures |= self.pictures_of(name, rows)
            trials += [
                trial.model_copy(update={"trial": number, "visit": visit})
                for number, trial in enumerate(drawn, start=counts[name] + 1)
            ]
        if not trials:
            raise InputError(f"study.toml: no task has any trial at visit {visit}.")
        return SessionPlan(
            trials=tuple(trials),
            pictures=pictures,
            list_name=place.list_name,
            group=place.group,
            has_later_visit=visit < self.last_visit,
            has_blocks=any(row.block for row in self.rows),
            rating_of=next(filter(None, (tasks[trial.task].rating_of for trial in trials)), None),
            refresh_hz=self.refresh_hz,
        )

    def pictures_of(self, task: str, rows: Iterable[Row]) -> dict[str, Picture]:
        """The prepared pictures that these rows may show. Only a list's texts must be prepared."""
        known, table = self.catalogue.pictures, self.settings.active_tasks[task]
        found = []
        for _, content in contents_of(rows, table):
            media = (*content.sound_files, *content.path_files)
            found += [find_picture(known, file) for file in media]
            for source in sources_of(content, self.surface):
                if source.file:
                    found.append(find_picture(known, source.file))
                found += [known[drawn.id] for drawn in source.drawn if drawn.id in known]
                if isinstance(table, ListTask) and any(d.id not in known for d in source.drawn):
                    raise InputError(
                        f"its {source.item.shape or 'text'} has not been prepared for this screen. "
                        "Run `gazelab stimuli` again."
                    )
        return {picture.id: picture for picture in found}

    def trial_of(self, task: str, row: Row, seed: int = 0, turn: int = 0) -> PlannedTrial:
        is_balanced = any(getattr(step, "shuffle", None) == "balanced" for step in row.steps)
        first, later = None, {}
        for number, step in enumerate(measured_steps(row.steps)):
            pages = arrange(step, self.surface, self.catalogue.pictures, seed, turn).pages
            for page, stimulus in enumerate(pages, start=1):
                if (number, page) == (0, 1):
                    first = _renamed(stimulus, row.stimulus) if row.stimulus else stimulus
                else:
                    label = step.name or (step.label if number else "stimulus")
                    later[page_label(label, page)] = stimulus
        return PlannedTrial(
            task=task,
            trial=1,
            kind=row.kind,
            stimulus=first,
            later_screens=later,
            origin=row.origin,
            row=row.columns,
            renamed=row.renamed,
            steps=row.steps,
            seed=seed,
            turn=turn if is_balanced else 0,
        )

    def _task_order(self, visit: int, seat: int, rng: np.random.Generator) -> list[str]:
        session, tasks = self.settings.session, self.settings.active_tasks
        names = [name for name, task in tasks.items() if task.runs_at(visit)]
        match session.order or ("fixed" if session.tasks else "random"):
            case "random":
                return shuffled(names, rng)
            case "counterbalanced":
                return balanced_order(names, seat)
        return names

    def _trials(
        self, name: str, rows: list[Row], seat: int, rng: np.random.Generator
    ) -> Iterator[PlannedTrial]:
        """A balanced target moves on by one place with each row, each seat and each repetition."""
        task = self.settings.active_tasks[name].as_list()
        numbers = {row: number for number, row in enumerate(rows)}
        showings: Counter[Row] = Counter()
        for row in order_rows(rows, task, rng):
            turn = numbers[row] + seat + showings[row]
            showings[row] += 1
            trial = self.trial_of(name, row, int(rng.integers(2**31)), turn)
            yield trial.model_copy(update={"repetition": showings[row] if task.repeats > 1 else 0})


def free_place(
    taken: Sequence[Place], n_blocks: int, lists: Sequence[str | None], group: str | None = None
) -> Place:
    """The first free seat in the emptiest block and list: within the group, and then overall."""
    in_group = Counter((each.block, each.list_name) for each in taken if each.group == group)
    in_list = Counter(each.list_name for each in taken)
    in_block = Counter(each.block for each in taken)
    block, list_name = min(
        product(range(1, n_blocks + 1), lists or [None]),
        key=lambda cell: (in_group[cell], in_list[cell[1]], in_block[cell[0]]),
    )
    places, occupied = (Place(block, seat, list_name, group) for seat in count()), set(taken)
    return next(place for place in places if place not in occupied)


def contents_of(rows: Iterable[Row], task: Task) -> Iterator[tuple[str, Content]]:
    """All that these rows may show, each with its origin."""
    for row in rows:
        shows = [step for step in (*row.steps, *row.other_steps) if isinstance(step, Show)]
        contents: list[Content] = [*shows, *(step.changed for step in shows if step.then)]
        contents += [
            Show(do="show", sound=step.sound)
            for step in (*row.steps, *row.other_steps)
            if isinstance(step, Blank) and step.sound
        ]
        if isinstance(task, ListTask) and not task.steps:
            contents += _other_files(row, contents)
        yield from ((row.origin, content) for content in contents)


def _other_files(row: Row, met: list[Content]) -> list[Content]:
    """A function may choose among the row's files in ways that no rehearsal met."""

    def unmet(suffixes: tuple[str, ...]) -> Iterator[str]:
        cells = (str(cell) for cell in row.columns.values() if is_one_file(cell, suffixes))
        return (cell for cell in cells if file_name(cell) not in known)

    known = {file for content in met for file in (*content.files, *content.sound_files)}
    others = [Content(image=file) for file in unmet(IMAGE_SUFFIXES)]
    if any(item.video for content in met for item in content.all_items):
        others += [Content(video=file, fit=True) for file in unmet(VIDEO_SUFFIXES)]
    if any(content.sound_files for content in met):
        others += [Show(do="show", sound=Sound(file=file)) for file in unmet(SOUND_SUFFIXES)]
    return others


def _renamed(stimulus: Stimulus, name: str) -> Stimulus:
    """Among several items, the name also tells the target's place."""
    targets = [n for n, each in enumerate(stimulus.placements, start=1) if each.is_target]
    if targets and len(stimulus.placements) > 1:
        name = f"{name}-at{targets[0]}"
    return Stimulus(id=name, placements=stimulus.placements)
