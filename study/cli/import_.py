"""``gazelab import``."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from study.cli.console import conclude, fail_with, out, warn
from study.cli.options import Jobs, Scheduler, SettingsFile, workers

if TYPE_CHECKING:
    from analysis.dataset.tables import Dataset
    from analysis.importing.importer import Outcome

MOST_WARNINGS = 20


def command(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="ASC or EDF files, folders of them, exports of Data Viewer, Tobii or GazePoint, "
            "other tables of fixations or samples, or a BIDS dataset.",
        ),
    ],
    data: Annotated[Path, typer.Option("--out", metavar="DATA", help="The folder to write.")],
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="OURS=THEIRS",
            help="Say which of your columns or trial variables is which of ours. A table of "
            "fixations needs x_px, y_px, and duration_ms or start_ms with end_ms. Also useful: "
            "participant, trial, stimulus, rating, task, eye, pupil, aoi.",
        ),
    ] = None,
    unit: Annotated[
        list[str] | None,
        typer.Option(
            metavar="WHAT=UNIT",
            help="A table's units: time=s|ms|us|ns, position=px|share, and duration=s|ms|us|ns "
            "where that differs from time.",
        ),
    ] = None,
    lost: Annotated[
        list[str] | None, typer.Option(metavar="VALUE", help="What stands for lost gaze.")
    ] = None,
    images: Annotated[
        Path | None, typer.Option(metavar="DIR", help="The folder of the images that were shown.")
    ] = None,
    areas: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="Areas of interest: a table, an .ias file, or a folder of .ias files or masks.",
        ),
    ] = None,
    placement: Annotated[
        str | None,
        typer.Option(
            metavar="WHERE",
            help="Where the images lay: centre, fit, fill, X,Y[,WIDTH,HEIGHT], or a table.",
            show_default="centre",
        ),
    ] = None,
    trials: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A sheet about the trials, such as ratings.")
    ] = None,
    participants: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A sheet about the participants.")
    ] = None,
    rig: Annotated[
        Path | None,
        typer.Option(metavar="FILE", help="A rig.toml, whose screen gives measures in degrees."),
    ] = None,
    resolution: Annotated[
        str | None,
        typer.Option(metavar="WxH", help="The screen in pixels, where its size is unknown."),
    ] = None,
    levels: Annotated[
        int | None,
        typer.Option(min=2, max=11, help="Levels of the rating scale.", show_default="7"),
    ] = None,
    rating_of: Annotated[
        str | None,
        typer.Option(metavar="TEXT", help="What the ratings rate.", show_default="privacy"),
    ] = None,
    start_message: Annotated[
        str | None, typer.Option(metavar="TEXT", help="How the message that starts a trial begins.")
    ] = None,
    end_message: Annotated[
        str | None, typer.Option(metavar="TEXT", help="How the message that ends a trial begins.")
    ] = None,
    settings: SettingsFile = None,
    jobs: Jobs = None,
    scheduler: Scheduler = None,
) -> None:
    """Make a dataset from recordings and tables of other software."""
    from analysis.importing.importer import run_import
    from analysis.importing.options import parse_options
    from stimuli_tools.common.settings import load_toml
    from study.extensions import load_without_code
    from study.settings import Rig

    # The import reads only a part of each, and would not notice a misspelt table.
    if settings:
        load_without_code(settings)
    if rig:
        load_toml(rig, Rig)
    options = parse_options(
        column=column or (),
        unit=unit or (),
        lost=lost or (),
        rig=rig,
        resolution=resolution,
        levels=levels,
        rating_of=rating_of,
        start_message=start_message,
        end_message=end_message,
        settings=settings,
    )
    outcome = run_import(
        files,
        data,
        options,
        trials=trials,
        participants=participants,
        images=images,
        areas=areas or (),
        placement=placement,
        workers=workers(jobs, scheduler),
    )
    _tell(outcome, data)
    fail_with([f"Not imported: {failure}" for failure in outcome.failures])


def _tell(outcome: "Outcome", data: Path) -> None:
    dataset = outcome.dataset
    for text in outcome.notes[:MOST_WARNINGS]:
        warn(text)
    if len(outcome.notes) > MOST_WARNINGS:
        warn(f"{len(outcome.notes) - MOST_WARNINGS} more are in {data / 'datapackage.json'}.")
    if dataset.info.screen is None:
        out.print("Nothing is measured in degrees: that needs the screen's geometry, from --rig.")
    label = []
    if dataset.trials["rating"].notna().any() and dataset.info.rating_of != "privacy":
        out.print("The ratings are not about privacy, so no analysis of privacy will use them.")
    elif dataset.trials["rating"].notna().any():
        out.print(f"Ratings run from 1 (very private) to {dataset.info.scale.levels} (very safe).")
        if "rating_of" not in dataset.info.provenance:
            out.print("That is only assumed. Say what they rate with --rating-of, such as privacy.")
    elif labels := _possible_labels(dataset):
        out.print(f"There are no ratings. Columns that --label can take: {', '.join(labels)}.")
        label = ["--label", labels[0]]
    wrote = f"Wrote {_contents(dataset)} to {data}."
    if outcome.n_cached:
        wrote += f" {outcome.n_cached} of {outcome.n_read} files had not changed."
    conclude(wrote, "analyze", data, *label)


def _contents(dataset: "Dataset") -> str:
    things = ("participant", "trial", "fixation", "saccade", "blink")
    counts = {thing: len(dataset.tables[f"{thing}s"]) for thing in things}
    counts |= {"image": len(dataset.images), "area": len(dataset.aois)}
    held = ", ".join(f"{n:,} {thing}{'s' * (n > 1)}" for thing, n in counts.items() if n)
    return f"{held} (simulated)" if dataset.info.simulated else held


def _possible_labels(dataset: "Dataset") -> list[str]:
    """The user's trial columns with a few values; first those that vary within participants."""
    from analysis.dataset.schema import TABLES

    trials = dataset.trials
    names = [
        n
        for n in trials
        if n not in (*TABLES["trials"], "trial_id") and 2 <= trials[n].nunique() <= 12
    ]
    varies = trials.groupby("participant")[names].nunique().max() > 1
    return sorted(names, key=lambda name: (not varies[name], trials[name].nunique()))[:10]
