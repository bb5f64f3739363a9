"""Putting the tables of several design versions into one dataset.

What is the same keeps one name, and what is not gets two:

- An image whose file was replaced, or an arrangement that lies elsewhere, is ``NAME (version 2)``.
- An item that was only laid out anew for another screen keeps its ``stimulus`` and
  ``target_image`` in the trials. The phases name the arrangement that was really shown.
- An answer whose question, scale or keys changed goes into ``COLUMN_v2``.
"""

from collections import defaultdict
from collections.abc import Hashable, Iterable, Iterator, Mapping, Sequence
from typing import Any, NamedTuple

import pandas as pd

from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.tables import conform
from protocols.steps.questions import QuestionStep
from protocols.steps.show import Show
from stimuli_tools.catalogue import Picture
from stimuli_tools.common.settings import Scale
from study.design.conditions import conditions_of
from study.design.descriptions import Descriptions
from study.design.differences import running_tasks
from study.design.versions import Version
from study.design.wording import cell_text, means_the_same, sentences_naming
from study.sessions.inventory import SessionJournal
from study.sessions.tables import (
    PastVisit,
    media_tables,
    participant_row,
    phase_table,
    pictures_shown,
    stimulus_tables,
    trial_rows,
    with_types,
)

Tables = dict[str, pd.DataFrame]
_NAMES = ("stimulus", "target_image", "clicked_image")
_IMAGE_TABLES = ("images", "image_attributes", "aois")


class Meaning(NamedTuple):
    """What the answers in a column are answers to. What varies from row to row is None."""

    kind: str
    levels: frozenset[int]
    """Each number of levels or options that it had."""
    text: str | None
    labels: tuple[str, ...] | None
    right_keys: Mapping[Hashable, set[str]] = {}
    """For a choice of keys: the right ones of each item."""

    def difference(self, later: "Meaning") -> str | None:
        """Why the two cannot share a column, if they cannot."""
        if self.kind != later.kind:
            return f"it was a question of the kind {self.kind}, and is now {later.kind}"
        if items := self.right_keys.keys() & later.right_keys.keys():
            n_swapped = sum(self.right_keys[i].isdisjoint(later.right_keys[i]) for i in items)
            return "most items now have another right key" if 2 * n_swapped > len(items) else None
        if not self.levels & later.levels:
            return f"it had {max(self.levels)} levels, and now has {max(later.levels)}"
        if self.text and later.text and not means_the_same(self.text, later.text):
            return "its question changed" if self.kind != "keys" else "its keys are explained anew"
        if self.labels and later.labels and not all(map(means_the_same, self.labels, later.labels)):
            return "the labels of its answers changed"
        return None


class Pool:
    """Takes each version in turn, and names what it holds so that the tables can be stacked.

    `phases` are those of all recordings.
    """

    def __init__(self, descriptions: Descriptions, phases: pd.DataFrame) -> None:
        self.notes: list[str] = []
        """One for each column that is not pooled."""
        self.scale: Scale | None = None
        """That of the column ``rating``, if there is one."""
        self.pictures: dict[str, Picture] = {}
        """By their names in the tables."""
        self._descriptions, self._phases = descriptions, phases
        self._parts: list[Tables] = []
        self._tasks: dict[str, None] = {}
        self._first_versions: dict[SessionJournal, int] = {}
        self._answer_names: dict[SessionJournal, dict[str, str]] = defaultdict(dict)
        self._images: dict[str, list[tuple[Picture, str]]] = defaultdict(list)
        self._arrangements: dict[str, dict[Hashable, str]] = defaultdict(dict)
        self._items: dict[Hashable, set[tuple[Any, Any]]] = {}
        self._columns: dict[Hashable, list[tuple[Meaning, str]]] = defaultdict(list)

    def add(self, version: Version) -> None:
        describe = self._descriptions.plan_of
        visits = [PastVisit(s, visit, describe(s, visit)) for s, visit in version.visits]
        meanings = _step_meanings(visits)
        for (task, column), meaning in _key_meanings(visits).items():
            meanings[task][column] = meaning
        self._follow_renamed_tasks(meanings, running_tasks(version.conditions[-1]["study.toml"]))
        names = {
            task: self._name_answers(version.number, f"the task {task}", own)
            for task, own in meanings.items()
        }
        ratings = [own["rating"] for own in meanings.values() if "rating" in own]
        if self.scale is None and ratings:
            levels = [n for rating in ratings if rating.kind == "rate" for n in rating.levels]
            self.scale = Scale(levels=max(levels)) if levels else visits[0].visit.scale
        rows = [
            {names.get(row["task"], {}).get(name, name): value for name, value in row.items()}
            for past in visits
            for row in trial_rows(past)
        ]
        trials = pd.DataFrame(rows, dtype=object).assign(design_version=version.number)
        trials = trials.reindex(columns=list(dict.fromkeys([*_NAMES, *TRIAL_KEY, *trials])))
        keys = pd.MultiIndex.from_frame(trials[TRIAL_KEY])
        is_own = pd.MultiIndex.from_frame(self._phases[TRIAL_KEY]).isin(keys)
        phases = phase_table(self._phases[is_own], visits)
        tables = stimulus_tables(visits) | {"trials": trials, "phases": phases}
        tables |= media_tables(visits, phases)
        cells = {key: row for past in visits for key, row in _used_cells(past)}
        self._parts.append(
            self._name_stimuli(version.number, tables, pictures_shown(visits), cells)
        )
        for past in visits:
            self._name_questionnaire(version.number, past)

    def tables(self, sessions: Sequence[SessionJournal]) -> Tables:
        """Those of all versions, with the participants in this order."""
        tables = {
            name: pd.concat([part[name] for part in self._parts], ignore_index=True)
            for name in self._parts[0]
        }
        places = {session.header.participant: place for place, session in enumerate(sessions)}
        for name in ("trials", "phases"):
            by = ["participant", "visit"] if "visit" in tables[name] else ["participant"]
            tables[name] = tables[name].sort_values(
                by, key=lambda c: c.map(places) if c.name == "participant" else c, kind="stable"
            )
        people = [
            participant_row(s, self._first_versions[s], self._answer_names[s]) for s in sessions
        ]
        tables["participants"] = with_types(pd.DataFrame(people, dtype=object))
        tables["trials"] = conform("trials", with_types(tables["trials"]))
        return tables

    def _follow_renamed_tasks(
        self, meanings: Mapping[str, Mapping[str, Meaning]], running: Sequence[str]
    ) -> None:
        """A task that came as another went may be that one, so it takes over its columns."""
        gone = [task for task in self._tasks if task not in running]
        for task in (task for task in meanings if task not in self._tasks):
            for column in meanings[task]:
                self._columns[f"the task {task}", column] = [
                    each for old in gone for each in self._columns[f"the task {old}", column]
                ]
        self._tasks |= dict.fromkeys(meanings)

    def _name_questionnaire(self, number: int, past: PastVisit) -> None:
        """The first visit asks the questions before the tasks, and the last those after them."""
        session, questionnaire = past.session, past.visit.conditions["study.toml"]["questionnaire"]
        meanings: dict[str, Meaning] = {}
        if past.visit.number == 1:
            self._first_versions[session] = number
            meanings |= _question_meanings(questionnaire, "before")
        if not past.plan.has_later_visit:
            meanings |= _question_meanings(questionnaire, "after")
        names = self._name_answers(number, "the questionnaire", meanings)
        self._answer_names[session] = names | self._answer_names[session]

    def _name_stimuli(
        self,
        number: int,
        tables: Tables,
        pictures: Mapping[str, Picture],
        rows: Mapping[tuple[str, str, int], Hashable],
    ) -> Tables:
        """Rename one version's images and stimuli, and leave out those that earlier ones had.

        `rows` has, for each trial, the cells of its row that steps used.
        """
        tables = dict(tables)
        known = {name for earlier in self._images.values() for _, name in earlier}
        shown = {name: pictures[name] for name in tables["images"]["image"]}
        images = {name: self._image_name(picture, number) for name, picture in shown.items()}
        self.pictures = {images[name]: p for name, p in shown.items()} | self.pictures
        for name in (*_IMAGE_TABLES, "placements", "frames"):
            tables[name] = _renamed(tables[name], ["image"], images)
        for name in _IMAGE_TABLES:
            tables[name] = tables[name][~tables[name]["image"].isin(known)]
        placed = _placements_by_stimulus(tables["placements"])
        known = {name for earlier in self._arrangements.values() for name in earlier.values()}
        stimuli = {name: self._stimulus_name(name, own, number) for name, own in placed.items()}
        placements = _renamed(tables["placements"], ["stimulus"], stimuli)
        tables["placements"] = placements[~placements["stimulus"].isin(known)]
        trials = _renamed(tables["trials"], ["target_image", "clicked_image"], images)
        trials = _renamed(trials, ["stimulus"], stimuli)
        tables["phases"] = _with_stimulus(_renamed(tables["phases"], ["stimulus"], stimuli), trials)
        # Texts and shapes are drawn anew for each screen, and then get other names.
        contents = {
            images[name]: images[name] if picture.original or picture.labels else picture.text
            for name, picture in shown.items()
        }
        shows = {
            stimuli[name]: tuple(contents.get(row.get("image", "")) for row in own)
            for name, own in placed.items()
        }
        tables["trials"] = self._with_first_names(trials, rows, shows)
        return tables

    def _name_answers(
        self, number: int, place: str, meanings: Mapping[str, Meaning]
    ) -> dict[str, str]:
        """The new name of each column that means something else than at first, in one task."""
        renamed = {}
        for column, meaning in meanings.items():
            earlier = self._columns[place, column]
            name = next((name for each, name in earlier if not each.difference(meaning)), None)
            if name is None:
                name = f"{column}_v{number}" if earlier else column
                if earlier:
                    cause = earlier[-1][0].difference(meaning)
                    self.notes.append(
                        f"In {place}, '{column}' is not pooled: {cause}. "
                        f"The answers of design version {number} are in '{name}'."
                    )
                earlier.append((meaning, name))
            if name != column:
                renamed[column] = name
        return renamed

    def _image_name(self, picture: Picture, number: int) -> str:
        earlier = self._images[picture.id]
        for other, name in earlier:
            if picture.text or other.fingerprint.matches(picture.fingerprint):
                return name
        earlier.append((picture, f"{picture.id} (version {number})" if earlier else picture.id))
        return earlier[-1][1]

    def _stimulus_name(self, name: str, placements: list[dict[Any, Any]], number: int) -> str:
        earlier = self._arrangements[name]
        return earlier.setdefault(
            repr(placements), f"{name} (version {number})" if earlier else name
        )

    def _with_first_names(
        self,
        trials: pd.DataFrame,
        rows: Mapping[tuple[str, str, int], Hashable],
        shows: Mapping[str, Hashable],
    ) -> pd.DataFrame:
        """Give each trial the names that its row, showing the same, had in an earlier version."""
        columns = ["stimulus", "target_image"]
        found = [
            ((task, rows[participant, task, trial], shows.get(stimulus)), (stimulus, target))
            for participant, task, trial, stimulus, target in trials[TRIAL_KEY + columns].values
            if pd.notna(stimulus)
        ]
        own: dict[Hashable, set[tuple[Any, Any]]] = defaultdict(set)
        for item, (stimulus, target) in found:
            own[item].add((stimulus, target if pd.notna(target) else None))
        # A row that had several arrangements within one version is no single item.
        first_names = {
            min(names)[0]: min(self._items[item])
            for item, names in own.items()
            if len(names) == len(self._items.get(item, ())) == 1
        }
        self._items = own | self._items
        shown = trials["stimulus"]
        return trials.assign(
            **{
                column: trials[column].mask(
                    shown.isin(first_names),
                    shown.map({new: first[index] for new, first in first_names.items()}),
                )
                for index, column in enumerate(columns)
            }
        )


def _step_meanings(visits: Iterable[PastVisit]) -> dict[str, dict[str, Meaning]]:
    """For each task, the meaning of each column that a question among its steps fills."""
    asked: dict[tuple[str, str], set[Any]] = defaultdict(set)
    for _, visit, plan in visits:
        for trial in plan.trials:
            if not trial.steps:  # The plans of format 1 and 2 have none for rated images.
                asked[trial.task, "rating"].add(("rate", visit.scale.levels, None, None))
            for step in (step for step in trial.steps if isinstance(step, QuestionStep)):
                options = tuple(sorted(map(str, step.buttons.values())))
                labels = getattr(step, "ends", options)
                asked[trial.task, step.label].add(
                    (step.answer_kind, len(options), step.text, labels)
                )
    meanings: dict[str, dict[str, Meaning]] = defaultdict(dict)
    for (task, column), questions in asked.items():
        kinds, levels, texts, labels = map(frozenset, zip(*questions, strict=True))
        meanings[task][column] = Meaning(
            min(kinds), levels, _single_value(texts), _single_value(labels)
        )
    return meanings


def _key_meanings(visits: Iterable[PastVisit]) -> dict[tuple[str, str], Meaning]:
    """By task and column: what a choice of keys stood for, by the right ones and by the texts."""
    rights: dict[tuple[str, str], dict[Hashable, set[str]]] = defaultdict(dict)
    texts: dict[tuple[str, str], set[str]] = defaultdict(set)
    for _, visit, plan in visits:
        for trial in plan.trials:
            shows = [step for step in trial.steps if isinstance(step, Show)]
            item = plan.list_name, *((*s.files, s.text, *(i.text for i in s.items)) for s in shows)
            pages = visit.conditions["study.toml"]["tasks"].get(trial.task, {}).get("instructions")
            for step in (step for step in shows if len(step.keys) > 1):
                key = trial.task, f"{step.column_prefix}response"
                texts[key].add(sentences_naming(step.keys, (*(pages or ()), step.caption)))
                if step.correct:
                    rights[key].setdefault(item, set()).update(map(str.casefold, step.correct))
    return {
        key: Meaning("keys", frozenset([0]), _single_value(frozenset(own)), None, rights[key])
        for key, own in texts.items()
    }


def _question_meanings(questionnaire: Mapping[str, Any], when: str) -> dict[str, Meaning]:
    """The meaning of each question that stored settings ask before, or after, the tasks."""
    meanings = {}
    questions = [
        each for group in questionnaire.values() if isinstance(group, list) for each in group
    ]
    for question in (each for each in questions if each.get("when", "before") == when):
        kind, options = question["kind"], tuple(question.get("options", ()))
        # A choice is stored as its text, which stays true whatever else could have been chosen.
        levels = (len(options) or question["levels"]) if kind == "likert" else 0
        labels = (options or tuple(question["ends"])) if kind == "likert" else None
        meanings[question["id"]] = Meaning(kind, frozenset([levels]), question["text"], labels)
    return meanings


def _used_cells(past: PastVisit) -> Iterator[tuple[tuple[str, str, int], Hashable]]:
    lists = conditions_of(past.visit, past.session.folder)["lists"]
    for trial in past.plan.trials:
        columns = lists.get(trial.task, {}).get("columns", ())
        cells = tuple(cell_text(trial.row.get(name)) for name in columns if name != "list")
        yield (past.session.header.participant, *trial.key), cells


def _single_value(values: frozenset[Any]) -> Any:
    return next(iter(values)) if len(values) == 1 else None


def _renamed(table: pd.DataFrame, columns: Sequence[str], names: Mapping[str, str]) -> pd.DataFrame:
    changed = {old: new for old, new in names.items() if old != new}
    return table.replace(dict.fromkeys(columns, changed)) if changed else table


def _placements_by_stimulus(placements: pd.DataFrame) -> dict[str, list[dict[Any, Any]]]:
    grouped = defaultdict(list)
    for row in placements.to_dict("records"):
        grouped[row.pop("stimulus")].append({k: v for k, v in row.items() if pd.notna(v)})
    return grouped


def _with_stimulus(phases: pd.DataFrame, trials: pd.DataFrame) -> pd.DataFrame:
    """Let the first measured phase name its arrangement, where the journal has not."""
    of_trial = trials.set_index(TRIAL_KEY)["stimulus"]
    first = of_trial.reindex(pd.MultiIndex.from_frame(phases[TRIAL_KEY])).set_axis(phases.index)
    first = first.astype("str").where(phases["phase"] == "stimulus")
    return phases.assign(stimulus=phases["stimulus"].fillna(first))
