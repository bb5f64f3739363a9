"""``gazelab withdraw``: delete a participant's data."""

from typing import Annotated

import typer

from stimuli_tools.common.errors import InputError
from study.cli import console, options


def command(
    study: options.StudyPath,
    participant: Annotated[str, typer.Argument(metavar="ID", help="Who withdraws.")],
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask for confirmation.")] = False,
    jobs: options.Jobs = None,
) -> None:
    """Delete a participant from sessions, data, caches and results, for good."""
    from analysis.report.results import files_in
    from study.enrolment import clean_id, find_session, session_folders
    from study.export import export_study
    from study.folder import Study
    from study.withdrawal import files_on_host, withdraw

    folder, participant = Study(study), clean_id(participant)
    session = find_session(folder, participant)
    if session is None or session.header.participant != participant:
        hint = (
            f"Did you mean '{session.header.participant}'?"
            if session
            else "`gazelab status` lists the IDs."
        )
        raise InputError(f"{folder.sessions}: there is no session of '{participant}'. {hint}")
    question = f"Delete '{participant}' ({len(session.finished)} trials) and the results for good?"
    if not yes:
        typer.confirm(question, abort=True)
    was_exported = folder.data.exists()
    withdraw(folder, session)
    console.out.print(
        f"Deleted '{participant}'. The place in block {session.header.block} is free again."
    )
    if names := files_on_host(session):
        console.out.print(f"Delete these on the Host PC yourself: {', '.join(names)}")
    if kept := files_in(folder.results):
        console.out.print(f"Your own files in {folder.results} stay: {', '.join(kept)}")
    console.out.print(
        "Backups, BIDS exports and results outside the study folder are yours to clear."
    )
    if was_exported and session_folders(folder):
        for problem in export_study(folder, options.workers(jobs)).problems:
            console.warn(problem)
        console.conclude(f"Wrote {folder.data} again, without them.", "analyze", study)
    else:
        console.conclude("Nothing else was written.", "status", study)
