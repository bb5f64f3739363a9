"""What describes the sessions, as it stands today: the lists' other columns, and the areas.

A correction holds for every session. So that it outlasts its row or image being dropped or edited
later, ``descriptions.json`` keeps the last description of whatever differs from the journals.
"""

import hashlib
import json
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from pydantic import BaseModel

from analysis.dataset.drawn_areas import DRAWN_FILE, read_drawings
from protocols.planning.lists import Lists, read_lists
from protocols.planning.planned import PlannedTrial, SessionPlan
from protocols.storage.journal import Visit
from protocols.storage.records import Value
from stimuli_tools.areas import on_screen
from stimuli_tools.catalogue import Area, Catalogue, Picture
from stimuli_tools.common.errors import (
    GazelabError,
    InputError,
    counted,
    some,
    warn,
    without_warnings,
)
from stimuli_tools.common.files import file_sha256, replacing_file
from stimuli_tools.common.stored import load_json
from stimuli_tools.drawings import Drawing, Drawings
from stimuli_tools.geometry import Rect
from stimuli_tools.listed import areas_of_files
from stimuli_tools.migrations import source_size_px
from study.design.conditions import columns_in_use, conditions_of
from study.design.differences import row_name
from study.design.wording import Cells, cell_text, is_same_item, item_columns
from study.folder import Study
from study.sessions.inventory import SessionJournal

DESCRIPTIONS_FILE = "descriptions.json"
_MOST_COMPARISONS = 250_000
"""Where more pairs of rows than this went and came, the list is a new one, and none was edited."""
_MOST_TEXT_COMPARISONS = 10_000
"""The same where no description rules a pair out, so that each needs its texts compared."""


class DescribedRow(BaseModel, frozen=True):
    """A row that a session had, as the list last gave it."""

    used: dict[str, Value]
    """The cells that steps used, by which it is found in the list."""
    described: dict[str, Value]


class StoredDescriptions(BaseModel):
    """``descriptions.json``. The keys are hashes of what the journals hold."""

    format_version: int = 1
    rows: dict[str, DescribedRow] = {}
    pictures: dict[str, Picture] = {}


class _CurrentList(NamedTuple):
    rows: list[Cells]
    used: list[str]


class Descriptions:
    """Gives the plans of past visits today's descriptions.

    `notes` collects what could not be brought up to date.
    """

    def __init__(self, study: Study, sessions: Sequence[SessionJournal]) -> None:
        self._study = study
        self.notes: list[str] = []
        self._stored = read_descriptions(study)
        self._before = self._stored.model_dump_json()
        plans = [visit.plan for session in sessions for visit in session.visits]
        lists = self._read_lists()
        self._today = {}
        for task, rows in lists.items():
            cells = [row.columns for row in rows]
            self._today[task] = _CurrentList([*cells], columns_in_use(study, task, cells))
        # All sessions share one table, so a column has one name in all of them.
        renames = [t.renamed for plan in plans for t in plan.trials]
        renames += [row.renamed for rows in lists.values() for row in rows]
        self._renamed = {old: new for renamed in renames for old, new in renamed.items()}
        self._rows: dict[tuple[str, ...], dict[str, DescribedRow]] = {}
        self._unmatched: dict[str, set[str]] = defaultdict(set)
        self._ambiguous_edits: dict[str, None] = {}
        self._pictures = self._describe_pictures(
            p for plan in plans for p in plan.pictures.values()
        )

    def plan_of(self, session: SessionJournal, visit: Visit) -> SessionPlan:
        """The visit's plan, with today's columns and areas."""
        lists = conditions_of(visit, session.folder)["lists"]
        described = {
            task: self._describe_rows(visit.plan.trials_of(task), lists[task]["columns"])
            for task in visit.plan.tasks
            if task in lists
        }
        trials = []
        for trial in visit.plan.trials:
            if trial.origin in described.get(trial.task, ()):
                row = described[trial.task][trial.origin]
                renamed = {old: new for old, new in self._renamed.items() if old in row}
                trials.append(trial.model_copy(update={"row": row, "renamed": renamed}))
            else:
                trials.append(trial)
        pictures = {
            name: self._pictures[_picture_key(p)] for name, p in visit.plan.pictures.items()
        }
        return visit.plan.model_copy(update={"trials": tuple(trials), "pictures": pictures})

    def save(self) -> None:
        """Save ``descriptions.json``, and report unmatched rows. Call it after all plans."""
        for task, names in self._unmatched.items():
            self.notes.append(
                f"The list of {task} no longer has {counted(len(names), 'row')} that people "
                f"had, whose columns stay as they last were: {some(sorted(names), 3)}."
            )
        if self._ambiguous_edits:
            first, *others = self._ambiguous_edits
            more = f" The same goes for {counted(len(others), 'other row')}." if others else ""
            warn(first + more)
        if self._stored.model_dump_json() != self._before:
            write_descriptions(self._study, self._stored)

    def _read_lists(self) -> Lists:
        try:
            return read_lists(self._study.settings, self._study.root)
        except GazelabError as error:
            note = "Today's lists cannot be read, so the dataset lacks their latest corrections."
            self.notes.append(note)
            warn(f"{note} {error}")
            return {}

    def _describe_rows(
        self, trials: list[PlannedTrial], used: list[str]
    ) -> dict[str, dict[str, Value]]:
        """Each row's whole cells, by its origin. Those that steps used stay as they were."""
        task = trials[0].task
        by_line = sorted({trial.origin: trial.row for trial in trials}.items(), key=_line_order)
        keys = tuple(_digest([task, used, origin, row]) for origin, row in by_line)
        if keys not in self._rows:
            journalled = [_split(row, used) for _, row in by_line]
            last = [self._stored.rows.get(k, row) for k, row in zip(keys, journalled, strict=True)]
            current = self._bring_up_to_date(task, [origin for origin, _ in by_line], last)
            self._rows[keys] = dict(zip(keys, current, strict=True))
            for key, was, now in zip(keys, journalled, current, strict=True):
                if now != was or key in self._stored.rows:
                    self._stored.rows[key] = now
        rows = {}
        for key, (origin, row) in zip(keys, by_line, strict=True):
            cells = self._rows[keys][key].described | _split(row, used).used
            rows[origin] = {name: cells[name] for name in {**row, **cells} if name in cells}
        return rows

    def _bring_up_to_date(
        self, task: str, origins: list[str], rows: list[DescribedRow]
    ) -> list[DescribedRow]:
        if task not in self._today:
            return rows
        today, current = self._today[task], list(rows)
        olds = [DescribedRow(used=_with_kind(row.used), described=row.described) for row in rows]
        news = [_with_kind(cells) for cells in today.rows]
        same = dict(_pair_unchanged(olds, news))
        edited = dict(_pair_edited(olds, news, same))
        redescribed = dict(_pair_edited(olds, news, same | edited, any_description=True))
        item_keys = item_columns([row.used for row in rows], list(rows[0].used))
        for index, row in enumerate(rows):
            line = same.get(index, edited.get(index))
            if line is None:
                name = row_name(row.used, item_keys) if row.used else origins[index]
                if index in redescribed:
                    doubt = _ambiguous_edit_warning(
                        task, name, olds[index], news[redescribed[index]]
                    )
                    self._ambiguous_edits[doubt] = None
                else:
                    self._unmatched[task].add(name)
                continue
            cells = today.rows[line]
            # A column that steps use today says what comes next, and not what this row was.
            kept = {name: cell for name, cell in row.described.items() if name in today.used}
            fresh = {n: cell for n, cell in cells.items() if n not in (*row.used, *today.used)}
            used = {name: cells.get(name, cell) for name, cell in row.used.items()}
            current[index] = DescribedRow(used=used, described=kept | fresh)
        return current

    def _describe_pictures(self, shown: Iterable[Picture]) -> dict[str, Picture]:
        """Take labels from the catalogue, if it still has the image, and areas from the table."""
        study, journalled = self._study, {_picture_key(picture): picture for picture in shown}
        catalogue = study.prepared_pictures()
        marked = marked_areas(study, [*journalled.values(), *catalogue.values()])
        pictures = {}
        for key, original in journalled.items():
            picture, now = self._stored.pictures.get(key, original), catalogue.get(original.id)
            is_current = now is not None and now.fingerprint.matches(original.fingerprint)
            if now and is_current:
                described = {
                    name: getattr(now, name) for name in ("attribute", "labels", "is_private")
                }
                areas = now.areas if picture.text else rescaled_areas(now, picture)
                picture = picture.model_copy(update=described | {"areas": areas})
            if marked is not None and (is_current or (not now and picture.original in marked)):
                picture = with_areas(study, picture, marked.get(picture.original, []))
            pictures[key] = picture
            if picture != original or key in self._stored.pictures:
                self._stored.pictures[key] = picture
        return pictures


def read_descriptions(study: Study) -> StoredDescriptions:
    path = study.outputs / DESCRIPTIONS_FILE
    try:
        return (
            load_json(path, StoredDescriptions, newest=1) if path.exists() else StoredDescriptions()
        )
    except InputError as error:
        raise InputError(
            f"{error} Or delete it: rows and images that the lists no longer have then lose their "
            "corrections."
        ) from None


def write_descriptions(study: Study, stored: StoredDescriptions) -> None:
    with replacing_file(study.outputs / DESCRIPTIONS_FILE) as draft:
        draft.write_text(stored.model_dump_json(), encoding="utf-8")


def remember_descriptions(study: Study, sessions: Sequence[SessionJournal]) -> None:
    """Follow the lists' edits one at a time, even if nobody exports between them."""
    # Faults are passed over here, since the export reports them.
    with suppress(GazelabError), without_warnings():
        descriptions = Descriptions(study, sessions)
        for session in sessions:
            for visit in session.visits:
                descriptions.plan_of(session, visit)
        descriptions.save()


def _with_kind(cells: Cells) -> dict[str, Value]:
    """A list without ``kind`` has main trials, so its row is not today's practice row."""
    return {**cells, "kind": cell_text(cells.get("kind")).casefold() or "main"}


def _pair_unchanged(
    rows: Sequence[DescribedRow], today: Sequence[Cells]
) -> Iterator[tuple[int, int]]:
    """Pair each row with today's that has the same cells for the steps, by their indices."""
    columns = [name for name in rows[0].used if name in today[0]]
    groups: dict[tuple[str, ...], tuple[list[int], list[int]]] = defaultdict(lambda: ([], []))
    for side, table in enumerate(([row.used for row in rows], today)):
        for index, cells in enumerate(table):
            groups[tuple(cell_text(cells.get(name)) for name in columns)][side].append(index)
    for olds, news in groups.values():
        if len(olds) == len(news) == 1:
            yield olds[0], news[0]
        elif olds and news:
            pairs = _most_alike([rows[n].described for n in olds], [today[n] for n in news])
            yield from ((olds[old], news[new]) for old, new in pairs)


def _most_alike(olds: Sequence[Cells], news: Sequence[Cells]) -> Iterator[tuple[int, int]]:
    """Among rows that the steps cannot tell apart, pair those that agree most, else in order."""
    from scipy.optimize import linear_sum_assignment

    distances = np.subtract.outer(np.arange(len(olds)), np.arange(len(news))).astype(float)
    cost = distances**2 / (len(olds) + len(news)) ** 3  # In sum less than one cell that differs.
    for name in (name for name in olds[0] if name in news[0]):
        codes, _ = pd.factorize(np.array([cell_text(row.get(name)) for row in (*olds, *news)]))
        cost += np.not_equal.outer(codes[: len(olds)], codes[len(olds) :])
    return zip(*(side.tolist() for side in linear_sum_assignment(cost)), strict=True)


def _pair_edited(
    rows: Sequence[DescribedRow],
    today: Sequence[Cells],
    unchanged: dict[int, int],
    *,
    any_description: bool = False,
) -> Iterator[tuple[int, int]]:
    """Pair the rows in which a typo, a duration or an answer key was edited.

    Their descriptions must not have changed with that. Otherwise the new row may be another item or
    condition, which says nothing of what earlier participants saw. `any_description` finds those.
    """
    gone = [index for index in range(len(rows)) if index not in unchanged]
    come = sorted(set(range(len(today))) - set(unchanged.values()))
    if len(gone) * len(come) > (_MOST_TEXT_COMPARISONS if any_description else _MOST_COMPARISONS):
        return
    item_keys = item_columns([row.used for row in rows], list(rows[0].used))
    for old in gone:
        for new in come:
            agrees = any_description or not _changed_columns(rows[old].described, today[new])
            if agrees and is_same_item(rows[old].used, today[new], item_keys):
                come.remove(new)
                yield old, new
                break


def _changed_columns(earlier: Cells, today: Cells) -> list[str]:
    return [n for n in earlier if n in today and cell_text(earlier[n]) != cell_text(today[n])]


def _ambiguous_edit_warning(task: str, name: str, row: DescribedRow, today: Cells) -> str:
    used, described = (_changed_columns(cells, today) for cells in (row.used, row.described))
    old_values = some(repr(cell_text(row.described[column])) for column in described)
    return (
        f"In the list of {task}, the row {name}: {some(used)} changed together with "
        f"{some(described)}. That may be a new condition, so earlier trials keep all their "
        f"columns. If it corrects them too, put {old_values} back, run `gazelab export`, and then "
        f"correct {some(described)} again."
    )


def _split(row: Cells, used: Sequence[str]) -> DescribedRow:
    return DescribedRow(
        used={name: cell for name, cell in row.items() if name in used},
        described={name: cell for name, cell in row.items() if name not in used},
    )


def _line_order(pair: tuple[str, Any]) -> tuple[int, str]:
    """Line 9 comes before line 10."""
    return len(pair[0]), pair[0]


def _picture_key(picture: Picture) -> str:
    return f"{picture.id} {picture.sha256[:16]}"


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value).encode()).hexdigest()[:16]


def with_current_areas(study: Study, catalogue: Catalogue) -> Catalogue:
    """The catalogue with today's areas: those of the table, or in their place the drawn ones."""
    drawings, pictures = Drawings(read_drawings(study.root)), {}
    for name, picture in with_marked_areas(study, catalogue).pictures.items():
        own = Drawing(picture.areas, picture.size_px, picture.fingerprint.source_hash)
        drawn = drawings.areas_for(name, own) if drawings.by_name else None
        if drawn is not None:
            picture = picture.model_copy(update={"areas": tuple(drawn)})
        elif name in drawings.by_name:
            warn(
                f"{study.root / DRAWN_FILE}: the areas of {name} were drawn before its file was "
                "replaced, so the new image does not get them. Draw them in `gazelab view`, or "
                "empty their image_hash if they still fit."
            )
        pictures[name] = picture
    return catalogue.model_copy(update={"pictures": pictures})


def with_marked_areas(study: Study, catalogue: Catalogue) -> Catalogue:
    """The catalogue as if `gazelab stimuli` had run since the table of areas was last edited."""
    pictures = catalogue.pictures.values()
    marked = marked_areas(study, pictures)
    if marked is None:
        return catalogue
    current = {p.id: with_areas(study, p, marked.get(p.original, [])) for p in pictures}
    return catalogue.model_copy(update={"pictures": current})


def marked_areas(study: Study, pictures: Iterable[Picture]) -> dict[str, list[Area]] | None:
    """The table's areas for each original file, in its pixels. None if no table applies."""
    table, files = study.areas_table(), {p.original for p in pictures if p.recipe}
    return areas_of_files(table, study.root, files) if table and files else None


def rescaled_areas(source: Picture, target: Picture) -> tuple[Area, ...]:
    """The areas of one picture, for the same image at the size of another."""
    whole = Rect(0, 0, *target.size_px)
    return tuple(on_screen(area, source.size_px, whole) for area in source.areas)


def with_areas(study: Study, picture: Picture, areas: list[Area]) -> Picture:
    """Give a listed image these areas of its original, unless that has been replaced since."""
    if not picture.recipe or not (areas or picture.areas):
        return picture
    original = study.root / picture.original
    size_px = source_size_px(picture, study.root)
    if size_px is None:
        warn(f"{original} is gone, so its areas stay as they were. Restore it to change them.")
        return picture
    whole = Rect(0, 0, *picture.size_px)
    scaled = tuple(on_screen(area, size_px, whole) for area in areas)
    if scaled == picture.areas:
        return picture
    if original.is_file() and picture.source_sha256 not in ("", file_sha256(original)):
        return picture
    return picture.model_copy(update={"areas": scaled})
