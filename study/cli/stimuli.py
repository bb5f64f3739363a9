"""``gazelab stimuli``."""

from pathlib import Path
from typing import Annotated

import typer

from stimuli_tools.common.errors import InputError
from study.cli.console import conclude, out, warn
from study.cli.options import Jobs, Scheduler, StudyPath, workers


def command(
    path: StudyPath,
    source: Annotated[
        Path | None,
        typer.Option("--from", help="VISPR, or a folder of images with a table of labels."),
    ] = None,
    synthetic: Annotated[
        bool, typer.Option("--synthetic", help="Draw plainly fake images, for pilots.")
    ] = False,
    labels: Annotated[
        Path | None,
        typer.Option(
            help="Table of file, labels and private.", show_default="labels.csv in --from"
        ),
    ] = None,
    areas: Annotated[
        Path | None,
        typer.Option(help="Table of areas of interest.", show_default="areas.csv in --from"),
    ] = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Choose and prepare the study's images, and write a contact sheet to review."""
    from stimuli_tools.contact_sheet import SHEET_FILE
    from stimuli_tools.prepare import prepare_from, prepare_synthetic
    from stimuli_tools.review import doubts, target_luminance
    from study.enrolment import has_real_sessions
    from study.folder import Study

    if synthetic == (source is not None):
        raise InputError("Give either --from with a folder of images, or --synthetic.")
    if synthetic and (labels or areas):
        raise InputError("--labels and --areas describe your own images. Use them with --from.")
    study = Study(path)
    if has_real_sessions(study):
        raise InputError(
            f"{study.stimuli}: participants have seen these images, so they cannot be replaced. "
            "For other images, start a new study with `gazelab init`."
        )
    design, area = study.settings.design, study.rig.calibrated_area
    needs, seed = study.settings.task_needs(), study.settings.seed
    common = (study.stimuli, design, needs, area, seed, workers(jobs, scheduler))
    if source is None:
        catalogue = prepare_synthetic(*common)
    else:
        catalogue = prepare_from(source, *common, labels=labels, areas=areas)

    for doubt in doubts(catalogue, design, area):
        warn(doubt)
    means = [f"{value:.2f} for {name}" for name, value in target_luminance(catalogue).items()]
    out.print(f"Mean luminance of the rated images: {', '.join(means)}.")
    conclude(
        f"Wrote {len(catalogue.pictures)} {'synthetic ' * synthetic}images to {study.stimuli}. "
        f"Review them in {study.stimuli / SHEET_FILE}",
        "check",
        path,
    )
