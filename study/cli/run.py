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
) -> None:
    """Run a participant's session in a window. Escape pauses it."""
    from study.enrolment import clean_id
    from study.folder import Study
    from study.lab import run_session

    participant = clean_id(participant)
    session = run_session(
        Study(study),
        participant,
        tracker,
        resume=resume,
        autopilot=autopilot,
        speed=speed,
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
    else:
        console.conclude(wrote, "export", study)
