"""``gazelab power``: how many participants a study needs."""

from typing import Annotated

import typer

from study.cli import console, options

SIZES = (10, 20, 40, 60, 100)
EFFECTS = (0, 0.05, 0.15, 0.5)
OWN_EFFECTS = (0, 0.25, 0.5, 1)


def command(
    study: options.StudyPath,
    participants: Annotated[
        list[int] | None,
        typer.Option(
            min=2, max=2000, help="A size to try. Can be repeated.", show_default=str(SIZES)
        ),
    ] = None,
    effect: Annotated[
        list[float] | None,
        typer.Option(
            min=0,
            max=5,
            help="As in simulate. Can be repeated.",
            show_default=f"{EFFECTS}, or {OWN_EFFECTS} for your own",
        ),
    ] = None,
    cohorts: Annotated[int, typer.Option(min=2, max=10_000, help="Studies for each point.")] = 100,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Plot the power of the default tests against the number of participants."""
    from study.folder import Study
    from study.setup.power import power_table, write_power_report

    folder, workers = Study(study), options.workers(jobs, scheduler)
    effects = effect or (OWN_EFFECTS if folder.settings.simulation.effects else EFFECTS)
    table = power_table(folder, participants or SIZES, effects, cohorts, seed, workers)
    summary = write_power_report(folder, table, seed)
    console.out.print("\n".join(summary))
    console.conclude(
        f"Wrote report.html and power.csv (simulated) to {folder.power}.", "check", study
    )
