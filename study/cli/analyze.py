"""``gazelab analyze``: from a dataset to tables and a report."""

from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from stimuli_tools.common.errors import GazelabError
from study.cli import console, options

if TYPE_CHECKING:
    from analysis.sections.runner import Outcome, Section
    from stimuli_tools.common.workers import Workers


def command(
    data: options.DataPath,
    out: Annotated[
        Path | None, typer.Option(help="Folder for the results.", show_default="DATA/results")
    ] = None,
    only: Annotated[
        list[str] | None,
        typer.Option(
            metavar="SECTION",
            help="Run this section, and keep the others' results if they are up to date: quality, "
            "gaze, statistics, prediction, profiles, attributes, privacy or participants. "
            "Can be repeated.",
        ),
    ] = None,
    label: Annotated[
        str, typer.Option(metavar="COLUMN", help="The trial column to test and predict.")
    ] = "rating",
    seed: options.Seed = 0,
    full: Annotated[
        bool, typer.Option("--full", help="Run the whole grid of models, which takes far longer.")
    ] = False,
    settings_file: options.SettingsFile = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Analyse a dataset, and write its tables and report.html."""
    run_analysis(
        data,
        out=out,
        only=only or (),
        label=label,
        seed=seed,
        full=full,
        settings_file=settings_file,
        workers=options.workers(jobs, scheduler),
    )


def run_analysis(
    path: Path,
    *,
    workers: "Workers",
    out: Path | None = None,
    only: Sequence[str] = (),
    label: str = "rating",
    seed: int = 0,
    full: bool = False,
    settings_file: Path | None = None,
) -> None:
    """Analyse a study or dataset and say what came of it. A failed section ends the command."""
    from analysis.dataset.store import load_dataset
    from analysis.sections.context import Context
    from analysis.sections.runner import analyze
    from study.folder import find_workspace

    place = find_workspace(path, settings_file)
    context = Context(
        load_dataset(place.data), place.settings, label, seed, full, workers, place.cache
    )
    outcome = analyze(
        context,
        out or place.results,
        only,
        _extra_parts(path),
        announce=lambda title: console.err.print(f"{title} ...", style="dim"),
    )
    for name, reason in outcome.skipped.items():
        console.out.print(f"Skipped {name}: {reason}")
    kind = " of simulated data" if context.dataset.info.simulated else ""
    console.conclude(f"Wrote the report{kind}, its tables and figures to {outcome.report.parent}.")
    console.out.print(f"Next: open {outcome.report} in a browser.")
    _stop_if_failed(outcome)


def _extra_parts(path: Path) -> list["Section"]:
    """Sections that rest on more than the dataset."""
    from study.folder import find_study
    from study.validation import validation_sections

    study = find_study(path)
    return validation_sections(study) if study else []


def _stop_if_failed(outcome: "Outcome") -> None:
    """Exit 2 if bad input is all that made sections fail, and 1 otherwise."""
    bugs = {name for name, error in outcome.failed.items() if not isinstance(error, GazelabError)}
    for name, error in outcome.failed.items():
        details = outcome.report.with_name(f"{name}-error.txt")
        cause = f"{error!r}. The details are in {details}." if name in bugs else error
        console.err.print(f"Error: the {name} section failed: {cause}", style="red")
    if outcome.failed:
        raise typer.Exit(1 if bugs else 2)
