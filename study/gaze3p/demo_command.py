"""``gazelab demo``: from nothing to a report."""

from pathlib import Path
from typing import Annotated

import typer

from study.cli import console, options


def command(
    folder: Annotated[Path, typer.Argument(metavar="[DIR]", help="Where to put the study.")] = Path(
        "gazelab-demo"
    ),
    participants: Annotated[int, typer.Option(min=1, max=2000, help="How many to simulate.")] = 12,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Run a whole study on simulated participants. Needs no screen, tracker or download."""
    from study.cli.analyze import run_analysis
    from study.gaze3p.demo import build_demo

    workers = options.workers(jobs, scheduler)
    build_demo(folder, participants, workers, console.out.print)
    run_analysis(folder, workers=workers)
