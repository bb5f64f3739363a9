"""The commands that put a study right: exclude, note, amend and withdraw."""

from pathlib import Path
from typing import Annotated

import typer

import study as library
from study.cli import console, options


def exclude(
    study: options.StudyPath,
    participant: options.Id,
    reason: Annotated[str, typer.Option(help="Why. The report lists it.")] = "",
    task: Annotated[str | None, typer.Option(help="With --trial: only that trial.")] = None,
    trial: Annotated[int | None, typer.Option(help="Its number, as in trials.csv.")] = None,
    undo: Annotated[bool, typer.Option("--undo", help="Include them again.")] = False,
    by: options.By = None,
) -> None:
    """Leave a participant or one trial out of the analysis. No raw file changes."""
    from study.folder import Study, imported_dataset
    from study.sessions.inventory import session_of

    correction = library.exclude(
        study, participant, reason, task=task, trial=trial, undo=undo, by=by
    )
    said = f"{participant}: {correction.describe()}"
    may_resume = undo and not task and not imported_dataset(study)
    if may_resume and not session_of(Study(study), participant).ended:
        console.conclude(said, "run", study, "--participant", participant, "--resume")
    else:
        console.conclude(said, "analyze", study)


def note(
    study: options.StudyPath,
    participant: options.Id,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="What a reader should know.")],
    by: options.By = None,
) -> None:
    """Add a note to a participant's session. `gazelab status` lists it."""
    correction = library.note(study, participant, text, by=by)
    console.conclude(f"{participant}: {correction.describe()}", "export", study)


def amend(
    study: options.StudyPath,
    participant: options.Id,
    question: Annotated[
        str,
        typer.Argument(
            metavar="QUESTION",
            help="Its id, 'participant' for the ID, or 'distance_mm' for the screen.",
        ),
    ],
    value: Annotated[
        str, typer.Argument(metavar="VALUE", help='The right answer; "" for prefer not to say.')
    ],
    visit: Annotated[
        int | None, typer.Option(help="With distance_mm: only this visit.", show_default="all")
    ] = None,
    reason: Annotated[str, typer.Option(help="Why. The report lists it.")] = "",
    by: options.By = None,
) -> None:
    """Correct a mistyped answer, ID or distance. The first value stays in the raw files."""
    correction = library.amend(
        study, participant, question, value, visit=visit, reason=reason, by=by
    )
    console.conclude(f"{participant}: {correction.describe()}", "export", study)


def withdraw(
    study: options.DataPath,
    participant: Annotated[str, typer.Argument(metavar="ID", help="Who withdraws.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")] = False,
    jobs: options.Jobs = None,
) -> None:
    """Delete a participant from a study or an imported dataset, with caches and results."""
    from stimuli_tools.common.files import files_in
    from study.folder import imported_dataset

    is_imported = imported_dataset(study) is not None
    if not yes:
        what = _what_goes(study, participant, is_imported=is_imported)
        typer.confirm(f"Delete '{participant}' ({what}) for good?", abort=True)
    outcome = library.withdraw(study, participant, jobs=jobs or -1, progress=True)
    but = ", but for what follows" if outcome.problems else ""
    console.out.print(f"Deleted '{participant.strip()}'{but}.")
    if outcome.on_host:
        console.out.print(f"Delete these on the Host PC yourself: {', '.join(outcome.on_host)}")
    for path in outcome.remaining:
        if path.is_relative_to(study / "ledger"):
            console.out.print(f"{path} keeps the ID, with the budget that was spent.")
        else:
            console.out.print(f"{path} remains, and may name them. Look through it yourself.")
    if kept := files_in(study / "results"):
        console.out.print(f"These files in {study / 'results'} stay: {', '.join(kept)}")
    if is_imported:
        console.out.print(
            "The files that you imported still hold their data, and are yours to clear. Later "
            "imports into this folder leave them out."
        )
    console.out.print("Backups, and copies or results outside the folder, are yours to clear.")
    if outcome.problems:
        console.fail_with([*outcome.problems, "Mend that, and run the same command again."])
    if is_imported or outcome.exported_again:
        data = study if is_imported else study / "data"
        console.conclude(f"Wrote {data} again, without them.", "analyze", study)
    else:
        console.conclude("Nothing else was written.", "status", study)


def _what_goes(folder: Path, participant: str, *, is_imported: bool) -> str:
    """Raises if there is nobody with that ID, so that no question is asked in vain."""
    from study.folder import Study
    from study.sessions.inventory import clean_id
    from study.upkeep.withdrawal import check_in_dataset, folders_of

    if is_imported:
        check_in_dataset(folder, participant)
        return f"their rows in {folder}, and its results"
    places = folders_of(Study(folder), clean_id(participant))
    return ", ".join([*(str(place.folder) for place in places), "the dataset and the results"])
