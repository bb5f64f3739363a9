"""The commands that record sessions and keep track of them: run, simulate, status and merge."""

from collections import Counter
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

import study as library
from protocols.tracker.kinds import DEFAULT_TRACKER
from study.cli import console, options

if TYPE_CHECKING:
    from study.sessions.status import Standing, Status


def run(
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
    from study.running.decoding import decode_in_background
    from study.running.lab import run_session
    from study.sessions.inventory import clean_id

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
    if session.ended:
        decode_in_background(Study(study))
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


def simulate(
    study: options.StudyPath,
    participants: Annotated[int, typer.Option(min=1, max=2000, help="How many to add.")],
    seed: options.Seed = 0,
    effect: Annotated[
        float, typer.Option(min=0, max=5, help="Scales every planted effect; 0 plants none.")
    ] = 1.0,
    rate: Annotated[
        int | None,
        typer.Option(metavar="HZ", help="250, 500, 1000 or 2000.", show_default="as in rig.toml"),
    ] = None,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Run simulated participants through the protocol, with no window."""
    working = options.worker_keywords(jobs, scheduler)
    names = library.simulate(study, participants, seed=seed, effect=effect, rate=rate, **working)
    console.conclude(
        f"Wrote {len(names)} simulated session(s) to {study / 'sessions'}.", "export", study
    )


def status(study: options.StudyPath) -> None:
    """Show each session's state, date and quality, and how full the blocks and lists are."""
    found = library.status(study)
    rows = found.rows
    _print_table(rows, has_blocks=bool(found.n_blocks))
    _print_places(found)
    for title in dict.fromkeys(title for row in rows for title in row.follow_ups):
        returned = (row for row in rows if title in row.follow_ups)
        people = ", ".join(f"{row.participant} ({row.follow_ups[title]})" for row in returned)
        console.out.print(f"{title}: {people}")
    for line in found.design:
        console.out.print(line)
    for remark in found.remarks:
        console.warn(remark)
    states = ", ".join(f"{n} {state}" for state, n in Counter(row.state for row in rows).items())
    if waiting := [row.participant for row in rows if row.state == "interrupted"]:
        console.conclude(f"{states}.", "run", study, "--participant", waiting[0], "--resume")
    elif rows:
        console.conclude(f"{states}.", "export", study)
    elif not found.problems:
        console.conclude("No sessions yet.", "check", study)
    console.fail_with(found.problems)


def merge(
    study: Annotated[
        Path, typer.Argument(metavar="STUDY", help="It gets the sessions. A new one is a backup.")
    ],
    other: Annotated[
        Path, typer.Argument(metavar="OTHER", help="The same study elsewhere. It is only read.")
    ],
) -> None:
    """Bring in the sessions of another PC, or keep a backup up to date."""
    outcome = library.merge(study, other)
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


def _print_places(found: "Status") -> None:
    """How full each block, list and group is."""
    for kind, simulated in (("Real participants", False), ("Pilots (simulated gaze)", True)):
        placed = [r for r in found.rows if r.simulated == simulated and r.state != "excluded"]
        sizes = Counter({f"block {number}": 0 for number in range(1, found.n_blocks + 1)})
        sizes.update(f"block {row.block}" for row in placed if row.block)
        sizes.update(sorted(f"list {row.list_name}" for row in placed if row.list_name))
        sizes.update(sorted(f"group {row.group}" for row in placed if row.group))
        if placed and sizes:
            console.out.print(f"{kind}: " + ", ".join(f"{n} in {at}" for at, n in sizes.items()))


def _print_table(rows: list["Standing"], *, has_blocks: bool) -> None:
    """Flags go below their row, so that the table fits a terminal of 80 columns."""
    from rich.cells import cell_len

    place = "block" if has_blocks else "list"
    headings = "ID", "tracker", place, "state", "trials", "date", "duration", "accuracy", "loss"
    cells = [headings, *(_cells(row, has_blocks=has_blocks) for row in rows)] if rows else []
    widths = [max(map(cell_len, column)) for column in zip(*cells, strict=True)]
    for texts, flags in zip(cells, [[], *(row.flags for row in rows)], strict=False):
        padded = (
            text + " " * (width - cell_len(text)) for text, width in zip(texts, widths, strict=True)
        )
        console.out.print(" ".join(padded).rstrip(), style="yellow" if flags else None)
        for flag in flags:
            console.out.print(f"    {flag}", style="yellow")


def _cells(row: "Standing", *, has_blocks: bool) -> tuple[str, ...]:
    place = (row.block or "-") if has_blocks else row.list_name or "-"
    return (
        *map(str, (row.participant, row.source, place, row.state, row.trials)),
        f"{row.began.astimezone():%Y-%m-%d %H:%M}" if row.began else "-",
        "-" if row.duration_s is None else f"{row.duration_s / 60:.0f} min",
        "-" if row.accuracy_deg is None else f"{row.accuracy_deg:.2f}°",
        "-" if row.data_loss is None else f"{row.data_loss:.1%}",
    )
