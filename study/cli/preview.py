"""``gazelab preview``: every screen on one page."""

from typing import Annotated

import typer

from study.cli import console, options


def command(
    study: options.StudyPath,
    trials: Annotated[int, typer.Option(help="How many trials of each kind to draw.")] = 1,
) -> None:
    """Draw every screen and a trial of each kind into a page, with no window and no tracker."""
    from study.setup.previewing import preview

    console.conclude(f"Wrote {preview(study, trials=trials)}.", "check", study)
