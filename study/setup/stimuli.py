"""Making a study's stimuli: those that its lists name, and those that its tasks sample."""

import os
from pathlib import Path

from stimuli_tools.catalogue import Catalogue
from stimuli_tools.common.errors import InputError, warn
from stimuli_tools.common.workers import Workers
from stimuli_tools.registration import prepare_from, prepare_synthetic, weaknesses
from stimuli_tools.store import store_stimuli
from study.design.descriptions import remember_descriptions
from study.folder import AREAS_FILE, Study, StudyLike, open_study
from study.running.planning import listed_pictures, load_planner, sample_plans
from study.sessions.inventory import take_inventory


def stimuli(
    study: StudyLike,
    *,
    source: str | os.PathLike[str] | None = None,
    synthetic: bool = False,
    labels: str | os.PathLike[str] | None = None,
    areas: str | os.PathLike[str] | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: bool = False,
) -> Catalogue:
    """Prepare a study's images and texts and a contact sheet, as ``gazelab stimuli`` does.

    Once the study has a session, files are only added.

    Parameters
    ----------
    study
        The study's folder.
    source
        For tasks that sample their images: the folder to sample from, as ``--from``.
    synthetic
        For such tasks: draw plainly fake images instead, for pilots.
    labels, areas
        Tables to use in place of labels.csv and areas.csv in `source`.
    jobs, scheduler
        How many processes to use, with -1 for all cores; or the address of a Dask scheduler.
    progress
        Whether to show a progress bar.

    Returns
    -------
    Catalogue
        Its ``pictures`` has each prepared image by its ID, with its ``file`` in ``stimuli``.

    Examples
    --------
    >>> import study
    >>> catalogue = study.stimuli(study.init("sentences", "reading"))
    >>> all(picture.text for picture in catalogue.pictures.values())
    True
    """
    folder = open_study(study)
    catalogue = prepare_stimuli(
        folder,
        Workers(jobs, scheduler, show_progress=progress),
        source=Path(source) if source else None,
        synthetic=synthetic,
        labels=Path(labels) if labels else None,
        areas=Path(areas) if areas else None,
    )
    for weakness in weaknesses(catalogue, folder.settings.design, folder.rig.calibrated_area):
        warn(weakness)
    return catalogue


def prepare_stimuli(
    study: Study,
    workers: Workers = Workers(),
    *,
    source: Path | None = None,
    synthetic: bool = False,
    labels: Path | None = None,
    areas: Path | None = None,
) -> Catalogue:
    """Update ``stimuli/``. Only tasks that sample need a `source`, or `synthetic` images."""
    settings, needs = study.settings, study.settings.task_needs()
    if idle := [
        name for name in settings.tasks.model_extra or () if name not in settings.active_tasks
    ]:
        warn(f"[tasks.{idle[0]}] does not run, since `tasks` under [session] does not name it.")
    if needs and synthetic == (source is not None):
        raise InputError("Give either --from with a folder of images, or --synthetic.")
    if not needs and (synthetic or source or labels or areas):
        raise InputError(
            f"This study's lists name its images, and {AREAS_FILE} in its folder has any areas. "
            "Run `gazelab stimuli` with no further option."
        )
    if synthetic and (labels or areas):
        raise InputError("--labels and --areas describe your own images. Use them with --from.")
    listed = listed_pictures(study)
    design, area, seed = settings.design, study.rig.calibrated_area, settings.seed
    common = study.stimuli, design, needs, area, seed, workers
    if source:
        catalogue = prepare_from(source, *common, labels=labels, areas=areas, from_lists=listed)
    elif synthetic:
        catalogue = prepare_synthetic(*common, from_lists=listed)
    else:
        catalogue = store_stimuli(study.stimuli, listed, seed, workers)
    if listed:  # Only now can it be told whether each screen holds its images.
        list(sample_plans(load_planner(study, catalogue)))
    if sessions := take_inventory(study).sessions:
        remember_descriptions(study, sessions)
    return catalogue
