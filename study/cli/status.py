"""``gazelab status``: the cohort at a glance."""

from collections import Counter

from study.cli import console, options


def command(study: options.StudyPath) -> None:
    """Show who is complete, interrupted or flagged, and how full the blocks are."""
    from rich.table import Table

    from study.enrolment import read_sessions
    from study.folder import Study
    from study.status import standing

    folder = Study(study)
    blocks = range(1, len(folder.settings.design.blocks) + 1)
    rows = [standing(session) for session in read_sessions(folder)]
    if not rows:
        console.conclude("No sessions yet.", "check", study)
        return
    table = Table(box=None)
    for heading in ("participant", "tracker", "block", "state", "trials", "flags"):
        table.add_column(heading, overflow="fold")
    for row in rows:
        table.add_row(
            *map(str, row[:-1]), "\n".join(row.flags), style="yellow" if row.flags else None
        )
    console.out.print(table, soft_wrap=False)
    for kind, is_real in (("Real participants", True), ("Pilots (simulated gaze)", False)):
        placed = [
            row for row in rows if (row.source == "eyelink") == is_real and row.state != "excluded"
        ]
        if sizes := Counter(row.block for row in placed):
            console.out.print(f"{kind}: " + ", ".join(f"{sizes[n]} in block {n}" for n in blocks))
    states = ", ".join(f"{n} {state}" for state, n in Counter(row.state for row in rows).items())
    if waiting := next((row for row in rows if row.state == "interrupted"), None):
        console.conclude(
            f"{states}.", "run", study, "--participant", waiting.participant, "--resume"
        )
    else:
        console.conclude(f"{states}.", "export", study)
