"""``gazelab import``."""

import re
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stimuli_tools.common.errors import InputError
from study.cli.console import conclude, fail_with, out, warn
from study.cli.options import Jobs, Scheduler, SettingsFile, workers

if TYPE_CHECKING:
    from analysis.dataset.tables import Dataset
    from analysis.importing.importer import Outcome
    from study.settings import Rig

MOST_WARNINGS = 20


def command(
    files: Annotated[
        list[Path],
        typer.Argument(
            metavar="FILE...",
            help="ASC or EDF files, folders of them, Data Viewer reports, tables of fixations, "
            "or a BIDS dataset.",
        ),
    ],
    data: Annotated[Path, typer.Option("--out", metavar="DATA", help="The folder to write.")],
    column: Annotated[
        list[str] | None,
        typer.Option(
            metavar="OURS=THEIRS",
            help="Say which of your columns or trial variables is which of ours. A table of "
            "fixations needs participant, trial, x_px, y_px, and duration_ms or start_ms with "
            "end_ms. Also useful: stimulus, rating, task, eye, pupil.",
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
    from analysis.importing.columns import ColumnMap
    from analysis.importing.importer import import_files
    from analysis.importing.options import ImportOptions
    from stimuli_tools.common.scale import Scale
    from stimuli_tools.common.settings import load_toml
    from study.settings import Rig, StudySettings

    _refuse_study(data)
    study = load_toml(settings, StudySettings) if settings else StudySettings()
    lab = load_toml(rig, Rig) if rig else None
    options = ImportOptions(
        columns=ColumnMap.parse(column or ()),
        screen=lab.screen if lab else None,
        resolution_px=_resolution(resolution, lab),
        scale=Scale(levels=levels) if levels else study.scale,
        events=study.analysis.events,
        start_message=start_message,
        end_message=end_message,
    )
    outcome = import_files(
        files,
        data,
        options,
        trials=trials,
        participants=participants,
        equipment=lab.equipment() if lab else None,
        workers=workers(jobs, scheduler),
    )
    _tell(outcome, data)
    fail_with([f"Not imported: {failure}" for failure in outcome.failures])


def _refuse_study(data: Path) -> None:
    from study.folder import STUDY_FILE

    whole = data.resolve()
    if (whole / STUDY_FILE).exists() or (
        whole.name == "data" and (whole.parent / STUDY_FILE).exists()
    ):
        raise InputError(
            f"{data} belongs to a study, whose data `gazelab export` makes. Choose another --out."
        )


def _resolution(text: str | None, rig: "Rig | None") -> tuple[int, int] | None:
    of_rig = (rig.screen.width_px, rig.screen.height_px) if rig else None
    if text is None:
        return of_rig
    match = re.fullmatch(r"\s*([1-9]\d{2,4})\s*[xX×]\s*([1-9]\d{2,4})\s*", text)
    if not match:
        raise InputError(f"--resolution {text}: write width and height in pixels, as in 1920x1080.")
    if of_rig not in (None, given := (int(match[1]), int(match[2]))):
        raise InputError(f"--resolution {text} is not the screen of --rig. Leave one of them out.")
    return given


def _tell(outcome: "Outcome", data: Path) -> None:
    dataset = outcome.dataset
    for text in outcome.notes[:MOST_WARNINGS]:
        warn(text)
    if len(outcome.notes) > MOST_WARNINGS:
        warn(f"{len(outcome.notes) - MOST_WARNINGS} more are in {data / 'datapackage.json'}.")
    if dataset.info.screen is None:
        out.print("Nothing is measured in degrees: that needs the screen's geometry, from --rig.")
    label = []
    if dataset.trials["rating"].notna().any():
        out.print(f"Ratings run from 1 (very private) to {dataset.info.scale.levels} (very safe).")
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
