"""The checks of a study's lists: all that `gazelab check` says, and what `run` checks by itself."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, cast

from protocols.display.base import Display
from protocols.display.scene import CustomDrawing, Scene
from protocols.observer.effects import check_effects
from protocols.planning.lists import list_names
from protocols.planning.planned import PlannedTrial, Row
from protocols.planning.planner import Planner
from protocols.screens import check_texts
from protocols.steps.base import Draw, Frame, Presented
from protocols.steps.gaze import boxes_of, regions_of
from protocols.steps.rehearsal import naming_users_faults, rehearse_planned
from protocols.steps.show import NAMES_STAY, Show, is_name_of_place
from protocols.tasks.registry import task_function
from protocols.tasks.settings import ListTask
from stimuli_tools.catalogue import Clip
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.names import joined_names
from stimuli_tools.drawn import unclosed_tags
from stimuli_tools.listed import ImageMaker, Maker
from stimuli_tools.migrations import recipe_of_format_2
from stimuli_tools.placing import arrange, find_picture, overlaps, sources_of
from study.folder import Study
from study.running.planning import listed_pictures, load_planner, sample_plans

_FRAME_TOLERANCE = 0.1
_MAX_LEVELS = 6
"""A column with more values is taken to name items, and no conditions."""
_ROWS_DRAWN = 10


def check_lists(study: Study) -> str:
    """Raise for a fault. Otherwise describe the lists, with whatever deserves a second look."""
    makers = listed_pictures(study)
    planner = load_planner(study)
    check_effects(study.settings.simulation.effects, planner.lists, study.settings.session.groups)
    trials = [trial for plan in sample_plans(planner) for trial in plan.trials]
    _refuse_changed_originals(makers, planner)
    findings: list[str] = []
    for name, rows in planner.lists.items():
        task = study.settings.active_tasks[name]
        if isinstance(task, ListTask) and task.balanced and list_names({name: rows}):
            findings += _check_balance(task.list, rows, name)
    findings += _renamed(planner)
    findings += _named_like_questions(planner, study)
    findings += _two_spellings(planner)
    findings += _rounded_durations(planner, study.rig.monitor.refresh_hz)
    findings += _media_that_do_not_fit(planner, study.rig.monitor.refresh_hz)
    findings += _overlapping(planner, trials)
    findings += _odd_names_of_places(trials)
    findings += _unclosed_tags(trials)
    findings += _split_regions(planner, trials)
    findings += _beyond_calibration(planner, trials)
    counts = ", ".join(f"{name} has {len(rows)} row(s)" for name, rows in planner.lists.items())
    names = list_names(planner.lists)
    lists = f", in the lists {', '.join(names)}" if names else ""
    return ". ".join([counts + lists, *findings])


def check_originals(study: Study, planner: Planner) -> None:
    """Refuse images that have changed since they were prepared."""
    try:
        makers = listed_pictures(study)
    except InputError:
        return  # A session shows the prepared images, and can do without the originals.
    _refuse_changed_originals(makers, planner)


def _refuse_changed_originals(makers: Iterable[Maker], planner: Planner) -> None:
    for maker in (each for each in makers if isinstance(each, ImageMaker)):
        picture = planner.catalogue.pictures.get(maker.id)
        if picture is None or picture.recipe not in (maker.recipe, recipe_of_format_2(maker)):
            raise InputError(
                f"{maker.origin}: {maker.file} or the background has changed since it was "
                "prepared. Run `gazelab stimuli` again."
            )


def _check_balance(file: str, rows: Sequence[Row], task: str) -> Iterator[str]:
    main = [row for row in rows if row.kind == "main" and row.list_name]
    by_list = {name: [r for r in main if r.list_name == name] for name in list_names({task: rows})}
    if len({len(own) for own in by_list.values()}) > 1:
        sizes = ", ".join(f"{len(own)} in {name}" for name, own in by_list.items())
        odd = max(by_list.values(), key=len)[-1]
        raise InputError(
            f"{file}: its lists are unbalanced, with these main trials: {sizes}. The longest "
            f"ends at {odd.origin}. Even them out, or write balanced = false under "
            f"[tasks.{task}]."
        )
    for column in rows[0].columns:
        tallies = [Counter(row.columns[column] for row in own) for own in by_list.values()]
        is_shared = all(tally.keys() == tallies[0].keys() for tally in tallies)
        if is_shared and len(tallies[0]) <= _MAX_LEVELS and any(t != tallies[0] for t in tallies):
            yield f"Note that in {file}, the lists differ in how often '{column}' has each value"


def _renamed(planner: Planner) -> list[str]:
    renames = (pair for row in planner.rows for pair in row.renamed.items())
    pairs = dict.fromkeys(f"'{old}' is '{new}'" for old, new in renames)
    return [f"In trials.csv, the lists' {', '.join(pairs)}"] if pairs else []


def _named_like_questions(planner: Planner, study: Study) -> list[str]:
    columns = {name for row in planner.rows for name in row.columns}
    asked = [question.id for question in study.settings.questionnaire.questions]
    return [
        f"In the analysis, '{old}' is the participants' answer, and the lists' is '{new}'"
        for old, new in joined_names(sorted(columns), asked, ours=())[0].items()
        if old not in ("list", "kind", "visit")
    ]


def _two_spellings(planner: Planner) -> list[str]:
    """The analysis would take Old and old for two conditions."""
    spellings: dict[str, dict[str, set[str]]] = {}
    for row in planner.rows:
        for column, cell in row.columns.items():
            if isinstance(cell, str):
                spellings.setdefault(column, {}).setdefault(cell.casefold(), set()).add(cell)
    return [
        f"Note that '{column}' has both '{min(same)}' and '{max(same)}', which the analysis "
        "tells apart"
        for column, levels in spellings.items()
        for same in levels.values()
        if len(same) > 1 and len(levels) <= _MAX_LEVELS
    ][:3]


def _rounded_durations(planner: Planner, refresh_hz: float) -> list[str]:
    steps = (step for row in planner.rows for step in row.steps)
    wanted_s = {
        step.seconds
        for step in steps
        if isinstance(step, Presented) and step.seconds and not step.up_to_s
    }
    shown_s = {seconds: max(1, round(seconds * refresh_hz)) / refresh_hz for seconds in wanted_s}
    return [
        f"At {refresh_hz:g} Hz, {1000 * wanted:g} ms become {1000 * shown:.0f} ms, in whole frames"
        for wanted, shown in sorted(shown_s.items())
        if abs(shown / wanted - 1) > _FRAME_TOLERANCE
    ][:3]


def _media_that_do_not_fit(planner: Planner, refresh_hz: float) -> list[str]:
    """Sounds that their step cuts off, and videos with more frames than the screen can show."""
    pictures, cut = planner.catalogue.pictures, []
    for row in planner.rows:
        for step in (step for step in row.steps if isinstance(step, Presented)):
            if not (step.sound and step.seconds) or step.sound.continues:
                continue
            clips = [find_picture(pictures, file).clip or Clip() for file in step.sound_files]
            lasts_s = clips[0].duration_ms / 1000 if clips else step.sound.seconds or 0
            if step.sound.delay_s + lasts_s > step.seconds + 1 / refresh_hz:
                cut.append(
                    f"Note that in {row.origin}, the step ends after {step.seconds:g} s and cuts "
                    f"off its sound of {lasts_s:.3g} s. With continues = true, a sound plays on"
                )
    fast = [
        f"Note that {name} has {picture.clip.frame_rate_hz:.4g} frames a second, so at "
        f"{refresh_hz:g} Hz some are left out"
        for name, picture in pictures.items()
        if picture.clip and picture.clip.frame_rate_hz > 1.01 * refresh_hz
    ]
    return cut[:1] + fast[:1]


def _shows(trials: Sequence[PlannedTrial]) -> Iterator[tuple[PlannedTrial, Show]]:
    return ((trial, step) for trial in trials for step in trial.steps if isinstance(step, Show))


def _overlapping(planner: Planner, trials: Sequence[PlannedTrial]) -> list[str]:
    """An overlap may be meant, as that of a label on a picture is, so it is no fault."""
    origins: dict[str, str] = {}
    for trial, step in _shows(trials):
        arranged = arrange(
            step, planner.surface, planner.catalogue.pictures, trial.seed, trial.turn
        )
        for page in arranged.pages:
            for overlap in overlaps(page, arranged.pictures):
                origins.setdefault(overlap, trial.origin)
    return [
        f"Note that in {origin}, {overlap}. The later one is drawn on top, and a look there counts "
        "for both"
        for overlap, origin in origins.items()
    ][:3]


def _odd_names_of_places(trials: Sequence[PlannedTrial]) -> list[str]:
    return [
        f"Note that in {trial.origin}, '{name}' may be meant for a picture, but "
        + NAMES_STAY.rstrip(".")
        for trial, step in _shows(trials)
        for name in step.names
        if step.shuffle and not is_name_of_place(name)
    ][:1]


def _unclosed_tags(trials: Sequence[PlannedTrial]) -> list[str]:
    return [
        f"Note that in {trial.origin}, participants will read <{tag}>. If it begins a region, end "
        f"that with </{tag}>"
        for trial, step in _shows(trials)
        for item in step.all_items
        for tag in unclosed_tags(item.text)
    ][:1]


def _split_regions(planner: Planner, trials: Sequence[PlannedTrial]) -> list[str]:
    """Each page is a phase, so a region on two pages has a row for each in the tables."""
    for trial, step in _shows(trials):
        pages: Counter[str] = Counter()
        if step.may_turn_pages and "</" in "".join(item.text for item in step.all_items):
            for page in (each for s in sources_of(step, planner.surface) for each in s.drawn):
                marked = (area.region.split("|") for area in page.areas() if area.region)
                pages.update({name for names in marked for name in names})
        if split := [name for name, count in pages.items() if count > 1]:
            return [
                f"Note that in {trial.origin}, the region '{split[0]}' runs over a page's end, "
                "and is measured on each page by itself. A <page> before it keeps it whole"
            ]
    return []


def _beyond_calibration(planner: Planner, trials: Sequence[PlannedTrial]) -> list[str]:
    left, top, width, height = planner.surface.area
    slack_px = planner.surface.screen.px_per_deg
    outside = [
        trial.origin
        for trial in trials
        for x, y, w, h in (p.rect for stimulus in trial.stimuli for p in stimulus.placements)
        if max(left - x, top - y, x + w - left - width, y + h - top - height) > slack_px
    ]
    return [
        f"Note that the stimulus of {origin} reaches beyond the calibrated area, where gaze is "
        "less accurate; calibration_area in rig.toml widens it"
        for origin in outside[:1]
    ]


def check_before_session(study: Study, planner: Planner) -> None:
    """Refuse what would spoil a new session."""
    list(sample_plans(planner))  # Each list must have an order that keeps to its rules.
    check_texts(study.settings, study.rig.screen)
    check_originals(study, planner)


def try_drawings(study: Study, window: Display) -> None:
    """Let each task in Python draw a few of its rows, with gaze and without. Nothing shows."""
    tasks = study.settings.active_tasks.items()
    in_python = [name for name, task in tasks if isinstance(task, ListTask) and not task.steps]
    if not in_python:
        return
    try:
        planner = load_planner(study)
    except InputError:
        return  # The checks of the lists and the images say why.
    for name in in_python:
        task, rows = task_function(study.settings, name), planner.lists[name]
        for row in rows[:: math.ceil(len(rows) / _ROWS_DRAWN)]:
            rehearsal = rehearse_planned(task, planner.trial_of(name, row), study.settings)
            for number, draw in rehearsal.drawings.items():
                with naming_users_faults(task):
                    _try_drawing(draw, cast(Show, rehearsal.steps[number]), planner, window)


def _try_drawing(draw: Draw, step: Show, planner: Planner, window: Display) -> None:
    screen, pictures = planner.surface.screen, planner.catalogue.pictures
    arranged = arrange(step, planner.surface, pictures)
    boxes = boxes_of(regions_of(next(iter(arranged.pages), None), arranged.pictures))
    kept: dict[str, Any] = {}

    def draw_twice(canvas: Any) -> None:
        for gaze_px in (None, screen.centre_px):
            draw(Frame(canvas, screen, gaze_px, 0.0, boxes, kept))
        canvas.clearBuffer()  # The participant may be looking already.

    window.show(Scene((CustomDrawing(draw_twice),)))
    window.show(Scene())
