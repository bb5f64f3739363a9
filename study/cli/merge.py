"""``gazelab merge``: sessions from another PC, or a backup."""

from pathlib import Path
from typing import Annotated

import typer

from study.cli import console


def command(
    study: Annotated[
        Path, typer.Argument(metavar="STUDY", help="It gets the sessions. A new one is a backup.")
    ],
    other: Annotated[
        Path, typer.Argument(metavar="OTHER", help="The same study elsewhere. It is only read.")
    ],
) -> None:
    """Bring in the sessions of another PC, or keep a backup up to date."""
    from study.upkeep.merging import merge

    outcome = merge(study, other)
    for note in outcome.notes:
        console.warn(note)
    for verb, names in {"Added": outcome.added, "Brought up to date": outcome.updated}.items():
        if names:
            console.out.print(f"{verb}: {', '.join(names)}")
    console.conclude(
        f"Copied {len(outcome.added) + len(outcome.updated)} session(s) from {other} to {study}, "
        f"and checked the copies. Skipped {len(outcome.skipped)} that were there already.",
        "status",
        study,
    )
    console.fail_with(outcome.problems)
