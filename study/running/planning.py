"""From a study's folder to its participants' plans, and the checks that come before any."""

from collections.abc import Iterable, Iterator
from typing import cast

from protocols.display.scene import problems
from protocols.planning.lists import Lists, list_names, read_lists
from protocols.planning.planned import Place, PlannedTrial, SessionPlan
from protocols.planning.planner import Planner, contents_of, free_place
from protocols.steps.answers import NO_ANSWER
from protocols.steps.gaze import gaze_trigger_of, regions_of
from protocols.steps.scenes import Scenery, StepScene, TrialScenes, surface_of
from protocols.steps.show import Show
from protocols.storage.records import SessionHeader
from stimuli_tools.catalogue import Catalogue, load_catalogue
from stimuli_tools.common.errors import Faults, InputError
from stimuli_tools.common.settings import suggest
from stimuli_tools.content import Content, Surface
from stimuli_tools.layout import Stimulus
from stimuli_tools.listed import Maker, picture_makers
from stimuli_tools.placing import arrange
from study.design.descriptions import with_current_areas
from study.folder import Study


def study_surface(study: Study) -> Surface:
    pages = study.pages
    return surface_of(pages, study.rig.tracker.calibration_area)


def listed_pictures(study: Study) -> list[Maker]:
    """What `gazelab stimuli` must make for the lists."""
    lists = read_lists(study.settings, study.root)
    if not lists:
        return []
    contents = _contents(study, lists)
    return picture_makers(study.root, contents, study_surface(study), study.areas_table())


def listed_stimuli(study: Study, catalogue: Catalogue) -> list[Stimulus]:
    """Each arrangement of images that the lists describe, in one of its shuffles."""
    lists, surface = read_lists(study.settings, study.root, catalogue), study_surface(study)
    planner = Planner(study.settings, catalogue, surface, lists)
    trials = [planner.trial_of(name, row) for name, rows in lists.items() for row in rows]
    others = (arrange(each, surface, catalogue.pictures) for _, each in _contents(study, lists))
    planned = [stimulus for trial in trials for stimulus in trial.stimuli]
    shown = {placement.image for stimulus in planned for placement in stimulus.placements}
    unmeasured = [
        page
        for arranged in others
        for page in arranged.pages
        if not arranged.unprepared and any(each.image not in shown for each in page.placements)
    ]
    return list(dict.fromkeys(planned + unmeasured))


def load_planner(study: Study, catalogue: Catalogue | None = None) -> Planner:
    """Read the lists, and refuse any row that could not be shown."""
    catalogue = with_current_areas(study, catalogue or load_catalogue(study.stimuli))
    lists, faults = read_lists(study.settings, study.root, catalogue), Faults()
    refresh_hz = study.rig.monitor.refresh_hz
    planner = Planner(study.settings, catalogue, study_surface(study), lists, refresh_hz)
    for name, rows in lists.items():
        for row in rows:
            with faults.at(row.origin):
                planner.pictures_of(name, [row])
                planned = planner.trial_of(name, row)
                for steps in filter(None, (row.steps, row.other_steps)):
                    scenes = trial_scenes(
                        study, catalogue, planned.model_copy(update={"steps": steps})
                    )
                    _check_scenes(scenes, planner)
    faults.raise_any()
    return planner


def place_of(header: SessionHeader) -> Place:
    return Place(header.block, header.seat, header.plan.list_name, header.plan.group)


def next_place(
    planner: Planner, taken: list[Place], list_name: str | None = None, group: str | None = None
) -> Place:
    """The operator may name the list, and must name the group if the study has any."""
    settings, lists = planner.settings, list_names(planner.lists)
    if settings.session.groups and group is None:
        raise InputError(
            f"This study has groups. Add --group with one of: {', '.join(settings.session.groups)}."
        )
    if group is not None:
        group = one_of(group, settings.session.groups, "group", "[session] groups")
    if list_name is not None:
        lists = [one_of(list_name, lists, "list", "a column 'list'")]
    return free_place(taken, _count_blocks(planner), lists, group)


def sample_plans(planner: Planner) -> Iterator[SessionPlan]:
    """A plan for each block and list, at each visit that the study names."""
    for block in range(1, _count_blocks(planner) + 1):
        for name in cast(list[str | None], list_names(planner.lists)) or [None]:
            for visit in range(1, planner.last_visit + 1):
                yield planner.plan("sample", Place(block, 0, name), visit)


def trial_scenes(study: Study, catalogue: Catalogue, planned: PlannedTrial) -> list[StepScene]:
    """Every screen that a trial may show, in order."""
    settings = study.settings
    pages = study.pages
    scenery = Scenery(
        pages, settings.texts, study_surface(study), catalogue.pictures, study.stimuli
    )
    return list(TrialScenes(scenery, planned).all())


def _count_blocks(planner: Planner) -> int:
    return planner.settings.n_blocks or 1


def _check_scenes(scenes: Iterable[StepScene], planner: Planner) -> None:
    for scene in scenes:
        if found := problems(scene):
            raise InputError(" ".join(found))
        step = scene.step
        runs_out = isinstance(step, Show) and step.ends_with_media
        if runs_out and (fault := cast(Show, step).timing_fault(scene.duration_ms)):
            raise InputError(fault)
        if not isinstance(step, Show) or not (step.click or step.has_gaze_trigger):
            continue
        regions = regions_of(scene.stimulus, scene.pictures)
        if not scene.goes_on:
            gaze_trigger_of(step, regions, planner.surface.screen)
        possible = [*step.keys, "screen", "boundary", *(n for r in regions for n in r.names)]
        if step.may_time_out:
            possible.append(NO_ANSWER)
        if step.correct and scene.page == scene.n_pages and not step.is_right(*possible):
            raise InputError(
                f"the right answer '{step.correct[0]}' is no key, item or area of its screen. "
                + suggest(step.correct[0], possible)
            )


def _contents(study: Study, lists: Lists) -> Iterator[tuple[str, Content]]:
    for name, rows in lists.items():
        yield from contents_of(rows, study.settings.active_tasks[name])


def one_of(typed: str, known: Iterable[str], what: str, source: str) -> str:
    names = {name.casefold(): name for name in known}
    if not names:
        raise InputError(f"--{what} needs {source}, and this study has none. Leave it out.")
    name = names.get(typed.strip().casefold())
    if name is None:
        raise InputError(f"There is no {what} '{typed}'. Choose from: {', '.join(names.values())}.")
    return name
