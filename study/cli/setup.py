"""The commands that set a study up: init, stimuli, power, preview and check."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import study as library
from protocols.tracker.kinds import DEFAULT_TRACKER
from study.cli import console, options
from study.registration import DEFAULT_TEMPLATE, DEFAULT_TITLE

if TYPE_CHECKING:
    from study.running.lab import Check


def init(
    study: options.StudyPath,
    template: Annotated[
        str,
        typer.Option(
            metavar="NAME",
            help=f"{DEFAULT_TEMPLATE}, scene-memory, search, antisaccade, cueing, choice, "
            "reading, passages, digit-span, moving-window, visual-world, pupil or pursuit.",
        ),
    ] = DEFAULT_TEMPLATE,
) -> None:
    """Begin a study from a template: writes study.toml and rig.toml, and any lists and images."""
    library.init(study, template)
    if template.strip().lower() == DEFAULT_TEMPLATE:
        wrote = (
            f"Wrote study.toml and rig.toml in {study}, for {DEFAULT_TITLE}. Edit both, then add "
            "images. For a study of your own, replace study.toml, or begin from another --template."
        )
        console.conclude(wrote, "stimuli", study, "--synthetic")
    else:
        wrote = f"Wrote a study that runs as it is in {study}. Put your screen into rig.toml."
        console.conclude(wrote, "stimuli", study)


def stimuli(
    study: options.StudyPath,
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
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Prepare the study's images and texts, and write a contact sheet to review."""
    from stimuli_tools.registration import describe_luminance
    from stimuli_tools.store import SHEET_FILE

    catalogue = library.stimuli(
        study,
        source=source,
        synthetic=synthetic,
        labels=labels,
        areas=areas,
        **options.worker_keywords(jobs, scheduler),
    )
    if luminance := describe_luminance(catalogue):
        console.out.print(luminance)
    kind, folder = "synthetic images" if synthetic else "images", study / "stimuli"
    console.conclude(
        f"Wrote {len(catalogue.pictures)} {kind} to {folder}. Review them in {folder / SHEET_FILE}",
        "check",
        study,
    )


def power(
    study: options.StudyPath,
    participants: Annotated[
        list[int] | None,
        typer.Option(
            min=2,
            max=2000,
            help="A size to try. Can be repeated.",
            show_default="10, 20, 40, 60, 100",
        ),
    ] = None,
    effect: Annotated[
        list[float] | None,
        typer.Option(
            min=0,
            max=5,
            help="As in simulate. Can be repeated.",
            show_default="0, 0.05, 0.15, 0.5; for your own, 0, 0.25, 0.5, 1",
        ),
    ] = None,
    pilot: Annotated[
        Path | None,
        typer.Option(
            metavar="DATA", help="A study or dataset whose measures vary as you expect yours to."
        ),
    ] = None,
    cohorts: Annotated[int, typer.Option(min=2, max=10_000, help="Studies for each point.")] = 100,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Plot the power of the study's tests against the number of participants."""
    working = options.worker_keywords(jobs, scheduler)
    table = library.power(
        study, participants, effect, pilot=pilot, cohorts=cohorts, seed=seed, **working
    )
    console.out.print("\n".join(table.attrs["summary"]))
    console.conclude(
        f"Wrote report.html and its tables (simulated) to {study / 'power'}.", "check", study
    )


def preview(
    study: options.StudyPath,
    trials: Annotated[int, typer.Option(help="How many trials of each kind to draw.")] = 1,
) -> None:
    """Draw every screen and a trial of each kind into a page, with no window and no tracker."""
    console.conclude(f"Wrote {library.preview(study, trials=trials)}.", "check", study)


def check(
    study: options.StudyPath,
    tracker: Annotated[
        str, typer.Option(metavar=options.TRACKER_NAMES, help="What the session will use.")
    ] = DEFAULT_TRACKER,
    hardware: Annotated[
        bool,
        typer.Option(
            "--hardware", help="Also record for a minute with nobody in the chair, and test that."
        ),
    ] = False,
    play_sound: Annotated[
        bool, typer.Option("--play-sound", help="Play a tone of one second on the sound device.")
    ] = False,
) -> None:
    """Check settings, stimuli, disk and devices before a participant arrives."""
    findings = library.check(
        study, tracker, hardware=hardware, play_sound=play_sound, progress=_print_finding
    )
    if failed := sum(not finding.passed for finding in findings):
        console.fail_with([f"{failed} check(s) failed. Mend them, and check again."])
    console.conclude(
        "Ready for a session.", "run", study, "--participant", "ID", "--tracker", tracker
    )


def _print_finding(check: "Check") -> None:
    verdict, style = ("ok", None) if check.passed else ("FAILED", "red")
    heading = f"{verdict:<7}{check.name:<10}"
    console.out.print(heading + check.finding.replace("\n", "\n" + " " * len(heading)), style=style)
