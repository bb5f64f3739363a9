"""``gazelab check``: the pre-flight."""

from typing import Annotated

import typer

from protocols.tracker.kinds import DEFAULT_TRACKER
from study.cli import console, options


def command(
    study: options.StudyPath,
    tracker: Annotated[
        str, typer.Option(metavar=options.TRACKER_NAMES, help="What the session will use.")
    ] = DEFAULT_TRACKER,
) -> None:
    """Check settings, images, disk, screen and tracker before a participant arrives."""
    from study.folder import Study
    from study.preflight import preflight

    failed = 0
    for check in preflight(Study(study), tracker):
        verdict, style = ("ok", None) if check.passed else ("FAILED", "red")
        console.out.print(f"{verdict:<7}{check.name:<10}{check.finding}", style=style)
        failed += not check.passed
    if failed:
        console.err.print(
            f"Error: {failed} check(s) failed. Mend them, and check again.", style="red"
        )
        raise typer.Exit(2)
    console.conclude(
        "Ready for a session.", "run", study, "--participant", "ID", "--tracker", tracker
    )
