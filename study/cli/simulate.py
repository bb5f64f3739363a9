"""``gazelab simulate``: a cohort of simulated observers."""

from typing import Annotated

import typer

from study.cli import console, options


def command(
    study: options.StudyPath,
    participants: Annotated[int, typer.Option(min=1, max=2000, help="How many to add.")],
    seed: options.Seed = 0,
    effect: Annotated[
        float, typer.Option(min=0, max=5, help="Scales every planted effect; 0 plants none.")
    ] = 1.0,
    rate: Annotated[
        int | None,
        typer.Option(metavar="HZ", help="250, 500, 1000 or 2000.", show_default="as in rig.toml"),
    ] = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Run simulated participants through the protocol, with no window."""
    from study.folder import Study
    from study.running.simulation import simulate_cohort

    folder, workers = Study(study), options.workers(jobs, scheduler)
    names = simulate_cohort(
        folder, participants, seed=seed, effect=effect, rate_hz=rate, workers=workers
    )
    console.conclude(
        f"Wrote {len(names)} simulated session(s) to {folder.sessions}.", "export", study
    )
