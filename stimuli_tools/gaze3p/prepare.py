"""Making a study's stimuli, from drawings or from users' own images."""

import hashlib
from collections.abc import Callable, Mapping, Sequence
from functools import partial
from pathlib import Path

from PIL import Image

from stimuli_tools.areas import on_screen
from stimuli_tools.catalogue import IMAGE_FOLDER, Area, Catalogue, Picture
from stimuli_tools.common.errors import InputError, some, warn
from stimuli_tools.common.files import file_sha256, safe_name, save_image
from stimuli_tools.common.workers import Workers
from stimuli_tools.gaze3p.design import Design, TaskNeeds
from stimuli_tools.gaze3p.review import write_review_sheet
from stimuli_tools.gaze3p.sampling.plan import ChosenItems
from stimuli_tools.gaze3p.sampling.pool import Candidate, Candidates
from stimuli_tools.gaze3p.sampling.shortage import complete_plan
from stimuli_tools.gaze3p.source import Inspector, read_source
from stimuli_tools.gaze3p.synthetic.drawings import draw, synthetic_candidates
from stimuli_tools.gaze3p.vocabulary import plain
from stimuli_tools.geometry import Rect
from stimuli_tools.layout import cells
from stimuli_tools.listed import Maker
from stimuli_tools.luminance import mean_luminance
from stimuli_tools.saliency import save_saliency
from stimuli_tools.sources.photos import load_photo
from stimuli_tools.store import store_stimuli

MAX_IMAGES = 20_000
# In a larger source, such as VISPR, only the chosen files are opened.
INSPECT_ALL_UP_TO = 2_000

Render = Callable[[Candidate, Rect], tuple[Image.Image, tuple[Area, ...]]]
"""Makes a candidate's RGB image, no larger than the cell, and its areas."""
SourceHash = Callable[[Candidate], str]
"""Tells what a candidate's image is made from, at whatever size."""


def prepare_synthetic(
    folder: Path,
    design: Design,
    needs: Mapping[str, TaskNeeds],
    area: Rect,
    seed: int,
    workers: Workers,
    *,
    from_lists: Sequence[Maker] = (),
) -> Catalogue:
    """Draw the images that the design needs, and replace `folder` with them.

    Parameters
    ----------
    area
        The part of the screen that images and collages fill.
    seed
        One seed gives the same images and items, for any number of workers.
    """
    _check_size(design, needs)
    candidates = _without_left_out(synthetic_candidates(design, needs), design)
    plan = complete_plan(Candidates(candidates, design, seed), design, needs)
    render = partial(draw, design=design, seed=seed)
    return store_stimuli(
        folder,
        [*_makers(plan, render, partial(_hash_of_drawing, seed), area), *from_lists],
        seed,
        workers,
        items=[item.as_item() for item in plan.items],
        synthetic=True,
        write_sheet=partial(write_review_sheet, design=design, area=area, skipped={}),
    )


def prepare_from(
    path: Path,
    folder: Path,
    design: Design,
    needs: Mapping[str, TaskNeeds],
    area: Rect,
    seed: int,
    workers: Workers,
    *,
    labels: Path | None = None,
    areas: Path | None = None,
    from_lists: Sequence[Maker] = (),
) -> Catalogue:
    """Sample the design's images from VISPR or a labelled folder, and replace `folder`.

    Parameters
    ----------
    path
        The folder to sample from, which is only read.
    labels, areas
        Tables to use in place of those that lie in `path`.

    Raises
    ------
    InputError
        If images are short. It lists every shortage, and `folder` stays as it was.
    """
    _check_size(design, needs)
    source, candidates = read_source(path, design, labels, areas)
    candidates = _without_left_out(candidates, design)
    inspector = Inspector(source, workers)
    try:
        unusable = inspector.unusable(candidates if len(candidates) <= INSPECT_ALL_UP_TO else [])
        while True:
            candidates = [each for each in candidates if each.id not in unusable]
            plan = complete_plan(Candidates(candidates, design, seed), design, needs)
            unusable = inspector.unusable(plan.images)
            if not unusable:
                break
    finally:
        source.warn_of_skipped()
    render = partial(_render_photo, root=source.root.absolute())
    return store_stimuli(
        folder,
        [
            *_makers(plan, render, partial(_hash_of_photo, source.root.absolute()), area),
            *from_lists,
        ],
        seed,
        workers,
        items=[item.as_item() for item in plan.items],
        write_sheet=partial(write_review_sheet, design=design, area=area, skipped=source.skipped),
    )


def _makers(plan: ChosenItems, render: Render, source_hash: SourceHash, area: Rect) -> list[Maker]:
    jobs = [
        (slot.image, slot.label_of(slot.image), cells(area, item.size)[0])
        for item in plan.items
        for slot in item.slots
        if slot.image
    ]
    return [partial(_store_picture, render, source_hash, job) for job in jobs]


def _hash_of_drawing(seed: int, candidate: Candidate) -> str:
    return hashlib.sha256(f"{seed} {candidate.id}".encode()).hexdigest()


def _hash_of_photo(root: Path, candidate: Candidate) -> str:
    return file_sha256(root / candidate.file)


def _store_picture(
    render: Render, source_hash: SourceHash, job: tuple[Candidate, str, Rect], folder: Path
) -> Picture:
    candidate, attribute, cell = job
    image, areas = render(candidate, cell)
    file = f"{IMAGE_FOLDER}/{safe_name(candidate.id)}.jpg"
    # Full colour resolution keeps small print sharp.
    save_image(image, folder / file, quality=92, subsampling=0)
    save_saliency(image, folder, candidate.id)
    return Picture(
        id=candidate.id,
        file=file,
        width_px=image.width,
        height_px=image.height,
        attribute=attribute,
        labels=candidate.labels,
        is_private=candidate.is_private,
        luminance=round(mean_luminance(image), 4),
        sha256=file_sha256(folder / file),
        areas=areas,
        original=candidate.file,
        source_sha256=source_hash(candidate),
    )


def _render_photo(
    candidate: Candidate, cell: Rect, *, root: Path
) -> tuple[Image.Image, tuple[Area, ...]]:
    """A candidate's image and areas, at the size at which they are stored."""
    image, original_px = load_photo(root / candidate.file, cell)
    whole = Rect(0, 0, *image.size)
    return image, tuple(on_screen(area, original_px, whole) for area in candidate.areas)


def _check_size(design: Design, needs: Mapping[str, TaskNeeds]) -> None:
    count = design.image_count(needs)
    if not count:
        raise InputError("Every task has trials = 0 in study.toml. Give one of them trials.")
    if count > MAX_IMAGES:
        raise InputError(
            f"The design needs {count:,} images, and the limit is {MAX_IMAGES:,}. "
            "Use fewer blocks or trials in study.toml."
        )


def _without_left_out(candidates: list[Candidate], design: Design) -> list[Candidate]:
    unwanted = {plain(name): name for name in design.leave_out}
    kept, matched = [], {plain(name) for name in Design().leave_out}
    for each in candidates:
        names = (each.id, each.file, each.file.rpartition("/")[2], *each.labels)
        if hits := unwanted.keys() & map(plain, names):
            matched |= hits
        else:
            kept.append(each)
    if unmatched := [name for key, name in unwanted.items() if key not in matched]:
        message = f"leave_out matches no label or image with {some(unmatched)}. Check study.toml."
        warn(message)
    return kept
