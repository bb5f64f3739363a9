"""``gazelab exclude``: leave a participant or a trial out, or take that back."""

from typing import Annotated

import typer

from study.cli import console, options


def command(
    study: options.StudyPath,
    participant: options.Id,
    reason: Annotated[str, typer.Option(help="Why. The report lists it.")] = "",
    task: Annotated[str | None, typer.Option(help="With --trial: only that trial.")] = None,
    trial: Annotated[int | None, typer.Option(help="Its number, as in trials.csv.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Include them again.")] = False,
    by: options.By = None,
) -> None:
    """Leave a participant or one trial out of the analysis. No raw file changes."""
    from study.folder import Study
    from study.sessions.lookup import session_of
    from study.upkeep.corrections import exclude, is_lone_dataset

    correction = exclude(study, participant, reason, task=task, trial=trial, undo=undo, by=by)
    said = f"{participant}: {correction.describe()}"
    if is_lone_dataset(study):
        console.conclude(said, "analyze", study)
    elif undo and not task and not session_of(Study(study), participant).ended:
        console.conclude(said, "run", study, "--participant", participant, "--resume")
    else:
        console.conclude(said, "export", study)
