"""``gazelab amend``: correct a mistyped answer."""

from typing import Annotated

import typer

from study.cli import console, options


def command(
    study: options.StudyPath,
    participant: options.Id,
    question: Annotated[
        str, typer.Argument(metavar="QUESTION", help="Its id, or 'participant' for the ID itself.")
    ],
    value: Annotated[
        str, typer.Argument(metavar="VALUE", help='The right answer; "" for prefer not to say.')
    ],
    reason: Annotated[str, typer.Option(help="Why. The report lists it.")] = "",
    by: options.By = None,
) -> None:
    """Correct a mistyped answer or ID. The first one stays in the raw files."""
    from study.upkeep.corrections import amend

    correction = amend(study, participant, question, value, reason=reason, by=by)
    console.conclude(f"{participant}: {correction.describe()}", "export", study)
