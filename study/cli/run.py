"""``gazelab run``: one participant's session."""

from typing import Annotated

import typer

from protocols.tracker.kinds import DEFAULT_TRACKER
from study.cli import console, options


def command(
    study: options.StudyPath,
    participant: options.Participant,
    tracker: Annotated[
        str | None,
        typer.Option(
            metavar=options.TRACKER_NAMES,
            help="All but a real one make pilots. dummy rehearses the EyeLink's driver without it.",
            show_default=DEFAULT_TRACKER,
        ),
    ] = None,
    resume: options.Resume = False,
    autopilot: options.Autopilot = False,
    speed: options.Speed = 1.0,
    visit: Annotated[
        int | None, typer.Option(min=1, max=100, help="2 or more, for someone who returns.")
    ] = None,
    list_name: Annotated[
        str | None,
        typer.Option("--list", help="A value of the column 'list'.", show_default="the emptiest"),
    ] = None,
    group: Annotated[str | None, typer.Option(help="One of the groups in study.toml.")] = None,
) -> None:
    """Run a participant's session in a window. Escape pauses it."""
    from study.folder import Study
    from study.running.lab import run_session
    from study.sessions.lookup import clean_id

    participant = clean_id(participant)
    session = run_session(
        Study(study),
        participant,
        tracker,
        resume=resume,
        autopilot=autopilot,
        speed=speed,
        visit=visit,
        list_name=list_name,
        group=group,
        tell=console.out.print,
    )
    kind = " (a pilot with simulated gaze)" if session.header.simulated else ""
    wrote = f"Saved {len(session.finished)} trials{kind} in {session.folder}."
    if not session.ended or session.unsaved_recordings:
        left = (
            "A tracker file is still on the Host PC."
            if session.ended
            else "The session is not finished."
        )
        console.conclude(f"{wrote} {left}", "run", study, "--participant", participant, "--resume")
    elif session.exclusion_reason:
        console.conclude(f"{wrote} Excluded: {session.exclusion_reason}.", "status", study)
    elif (plan := session.header.plan).has_later_visit:
        later = "--participant", participant, "--visit", str(plan.visit + 1)
        console.conclude(f"{wrote} A further visit is to come.", "run", study, *later)
    else:
        console.conclude(wrote, "export", study)
