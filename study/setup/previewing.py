"""Every screen of a study on one page, drawn without a window or a tracker."""

import base64
import io
import os
from collections import defaultdict
from collections.abc import Iterable, Iterator
from importlib.resources import files
from pathlib import Path
from typing import NamedTuple

import jinja2

from protocols import screens
from protocols.display.pages import Pages
from protocols.display.painter import paint
from protocols.display.scene import Photo, Scene, Text, problems
from protocols.planning.planned import PlannedTrial
from protocols.planning.planner import Planner
from protocols.steps.base import Step, Timed
from protocols.steps.gaze import regions_of
from protocols.steps.scenes import StepScene
from stimuli_tools.catalogue import CATALOGUE_FILE, Area
from stimuli_tools.common.errors import InputError, warn
from stimuli_tools.common.outputs import Output
from stimuli_tools.geometry import Rect
from stimuli_tools.motion import Trajectory
from stimuli_tools.placing import overlaps
from study.folder import Study
from study.running.planning import load_planner, sample_plans, trial_scenes

MAX_TRIALS = 20
_MAX_CORNERS = 1000
_MAX_SHAPES = 6
"""Of a task's trials that differ in their steps or their number of images, so many are drawn."""
_UNTOLD = {
    *("do", "name", "stimulus", "answer"),
    *("text", "caption", "ends", "options", "images", "items", "right", "wrong", "late"),
    *("has_default_name", "has_drawing", "image_columns", "up_to_s", "note_if_wrong"),
    *("sound", "video", "move"),
}
"""What a step's caption leaves out: it changes nothing on the screen, or can be read there."""


class _Card(NamedTuple):
    """One screen."""

    name: str
    image_uri: str
    words: str
    problems: list[str]
    details: str = ""
    areas: tuple[Area, ...] = ()
    ways: tuple[str, ...] = ()
    """For each item that moves, the corners of its way as SVG points."""


def preview(study: str | os.PathLike[str], *, trials: int = 1) -> Path:
    """Draw every screen of a study, and a trial of each kind, into ``preview/index.html``.

    The page holds its images, so it can be sent on by itself. A text that cannot be read is
    marked there, with a warning.

    Parameters
    ----------
    study
        The study folder. Until its stimuli are prepared, the page has no trials.
    trials
        How many trials of each kind to draw, up to 20.

    Returns
    -------
    Path
        The page.

    Examples
    --------
    >>> preview("my-study").as_posix()
    'my-study/preview/index.html'
    """
    if not 1 <= trials <= MAX_TRIALS:
        raise InputError(
            f"Draw 1 to {MAX_TRIALS} trials of each kind, not {trials}.", option="trials"
        )
    folder = Study(Path(study))
    is_prepared = (folder.stimuli / CATALOGUE_FILE).exists()
    parts = dict(_parts(folder, load_planner(folder) if is_prepared else None, trials))
    cards = [card for rows in parts.values() for row in rows.values() for card in row]
    notes = list(
        {p: f"{card.name}: {p}" for card in reversed(cards) for p in card.problems}.values()
    )
    if not is_prepared:
        notes.append("The trials are missing, since there are no stimuli. Run `gazelab stimuli`.")
    template = files("study.setup").joinpath("preview.html.j2").read_text(encoding="utf-8")
    environment = jinja2.Environment(
        autoescape=True, trim_blocks=True, undefined=jinja2.StrictUndefined
    )
    page = environment.from_string(template).render(
        title=folder.settings.title, rig=folder.rig, parts=parts, notes=notes
    )
    output = Output(folder.root / "preview", "preview")
    with output.replacing() as draft:
        (draft / "index.html").write_text(page, encoding="utf-8")
    for note in notes:
        warn(note)
    return output.folder / "index.html"


def _parts(
    study: Study, planner: Planner | None, count: int
) -> Iterator[tuple[str, dict[str, list[_Card]]]]:
    """Each part's title, with its rows of screens under their own titles."""
    settings, pages = study.settings, study.pages

    def cards(named: Iterable[screens.Named]) -> dict[str, list[_Card]]:
        return {"": [_card(name, scene, pages) for name, scene in named]}

    yield "Before the tasks", cards(screens.opening_screens(settings, pages))
    examples = list(_examples(planner, count)) if planner else []
    for task in settings.active_tasks:
        rows = cards(screens.task_screens(settings, pages, task))
        for planned in examples:
            if planner and planned.task == task:
                title = f"{planned.kind.capitalize()} trial: {_origin(planned)}"
                rows[title] = list(_trial_cards(study, planner, planned, pages))
        yield f"Task {task}", rows
    yield "After the tasks", cards(screens.closing_screens(settings, pages))
    yield "When needed", cards(screens.occasional_screens(settings, pages))


def _examples(planner: Planner, count: int) -> Iterator[PlannedTrial]:
    """The first trials of each task and kind, for each set of steps and number of images."""
    found: dict[tuple[str, str], dict[object, dict[str, PlannedTrial]]] = defaultdict(dict)
    for planned in (each for plan in sample_plans(planner) for each in plan.trials):
        images = len(planned.stimulus.placements) if planned.stimulus else 0
        shape = images, *(step.do for step in planned.steps)
        alike = found[planned.task, planned.kind].setdefault(shape, {})
        if len(alike) < count:
            alike.setdefault(_origin(planned), planned)
    for shapes in found.values():
        for alike in list(shapes.values())[:_MAX_SHAPES]:
            yield from alike.values()


def _origin(planned: PlannedTrial) -> str:
    return planned.origin or (planned.stimulus.id if planned.stimulus else planned.task)


def _trial_cards(
    study: Study, planner: Planner, planned: PlannedTrial, pages: Pages
) -> Iterator[_Card]:
    for scene in trial_scenes(study, planner.catalogue, planned):
        regions = regions_of(scene.stimulus, scene.pictures)
        texts = (scene.pictures[each.placement.image].text for each in regions if each.is_item)
        words = " ".join(" ".join(texts).split())
        name = scene.step.do
        if scene.goes_on:
            name += ", then"
        elif scene.n_pages > 1:
            name += f", page {scene.page} of {scene.n_pages}"
        card = _card(name, scene, pages)
        remarks = (
            [f"Note that {each}" for each in overlaps(scene.stimulus, scene.pictures)]
            if scene.stimulus
            else []
        )
        yield card._replace(
            words=card.words or words,
            details=" · ".join(filter(None, [_details(scene.step), *_media(scene), *remarks])),
            areas=tuple(region.area for region in regions),
            ways=tuple(
                _way(item.rect, item.trajectory) for item in scene.animated if item.trajectory
            ),
        )


def _way(start: Rect, trajectory: Trajectory) -> str:
    corners_px = trajectory.corners_px[:: 1 + len(trajectory.corners_px) // _MAX_CORNERS]
    return " ".join(f"{x:g},{y:g}" for x, y in corners_px + start.centre_px)


def _media(scene: StepScene) -> Iterator[str]:
    """What a still picture of the screen does not tell."""
    for audio in (audio for audio in scene.sounds if not audio.is_track):
        yield f"sound {audio.sound.name}, {audio.duration_ms / 1000:.3g} s" + (
            f" after {audio.sound.delay_s:g} s" if audio.sound.delay_s else ""
        )
    for item in scene.animated:
        if clip := item.clip:
            yield (
                f"first frame of {item.placement.image}, {clip.duration_ms / 1000:.3g} s at "
                f"{clip.frame_rate_hz:.4g} frames a second, {'with' if item.track else 'no'} sound"
            )
        if motion := item.placement.motion:
            yield f"{item.name} moves: {_pairs(motion.move.model_dump(mode='json'), ', ')}"


def _details(step: Step) -> str:
    given = step.model_dump(mode="json", exclude_defaults=True, exclude=_UNTOLD)
    if isinstance(step, Timed) and step.up_to_s is not None:
        given["seconds"] = f"{step.seconds:g} to {step.up_to_s:g}"
    return _pairs(given, " · ")


def _pairs(given: dict[str, object], separator: str) -> str:
    return separator.join(
        f"{name} = {', '.join(map(str, value)) if isinstance(value, list) else value}"
        for name, value in given.items()
    )


def _card(name: str, scene: Scene, pages: Pages) -> _Card:
    has_photo, encoded = any(isinstance(shape, Photo) for shape in scene.shapes), io.BytesIO()
    paint(scene, pages).save(
        encoded, "WEBP", lossless=not has_photo, quality=90 * has_photo, method=1
    )
    uri = f"data:image/webp;base64,{base64.b64encode(encoded.getvalue()).decode()}"
    words = "\n".join(shape.text for shape in scene.shapes if isinstance(shape, Text))
    return _Card(name, uri, words, problems(scene))
