"""``gazelab demo``: from nothing to a report."""

from dataclasses import replace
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
    from analysis.sections.runner import MODULES_OF_MODELS
    from study.cli.analyze import run_analysis
    from study.gaze3p.demo import build_demo

    # The same processes then serve the analysis too.
    workers = replace(options.workers(jobs, scheduler), preload=MODULES_OF_MODELS)
    build_demo(folder, participants, workers, console.out.print)
    run_analysis(folder, workers=workers)
