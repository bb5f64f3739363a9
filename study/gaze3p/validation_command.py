"""``gazelab validation``: the follow-up study."""

from typing import Annotated

import typer

from study.cli import console, options

command = typer.Typer(
    help="Ask participants back to judge what the private models give away.", no_args_is_help=True
)


@command.command()
def prepare(
    study: options.StudyPath,
    participant: Annotated[
        list[str] | None,
        typer.Option(
            metavar="ID",
            help="Who returns. Can be repeated.",
            show_default="a draw from every block",
        ),
    ] = None,
    seed: options.Seed = 0,
    jobs: options.Jobs = None,
    scheduler: options.Scheduler = None,
) -> None:
    """Make each item's prediction and pictures, and check that there is something to judge."""
    from study.folder import Study
    from study.gaze3p import validation
    from study.sessions.inventory import clean_id

    folder, names = Study(study), [clean_id(name) for name in participant or ()]
    prepared = validation.prepare(folder, names, seed, options.workers(jobs, scheduler))
    found, warnings = validation.review(folder, prepared)
    console.out.print(found)
    for warning in warnings:
        console.warn(warning)
    count, names = len(prepared.all_items), list(prepared.items)
    wrote = f"Wrote {count} items to {folder.validation}, for {', '.join(names)}."
    console.conclude(wrote, "validation", "run", study, "--participant", names[0])


@command.command()
def run(
    study: options.StudyPath,
    participant: options.Participant,
    resume: options.Resume = False,
    autopilot: options.Autopilot = False,
    speed: options.Speed = 1.0,
) -> None:
    """Run a returning participant's session in a window. It needs no tracker."""
    from study.folder import Study
    from study.gaze3p import validation
    from study.sessions.inventory import clean_id

    name = clean_id(participant)
    journal = validation.run(
        Study(study), name, resume=resume, autopilot=autopilot, speed=speed, tell=console.out.print
    )
    wrote = f"Saved {len(journal.finished)} items in {journal.folder}."
    if journal.ended:
        console.conclude(wrote, "validation", "analyze", study)
    else:
        console.conclude(wrote, "validation", "run", study, "--participant", name, "--resume")


@command.command()
def simulate(
    study: options.StudyPath,
    mapping: Annotated[
        str | None,
        typer.Option(
            metavar="NAME",
            help="The mapping that the observers prefer.",
            show_default="that of study.toml",
        ),
    ] = None,
) -> None:
    """Let the simulated observer take every session of a simulated study, with no window."""
    from study.folder import Study
    from study.gaze3p import validation

    folder = Study(study)
    count = len(validation.simulate(folder, mapping))
    wrote = f"Wrote {count} simulated session(s) to {folder.validation_sessions}."
    console.conclude(wrote, "validation", "analyze", study)


@command.command()
def analyze(study: options.StudyPath, seed: options.Seed = 0, jobs: options.Jobs = None) -> None:
    """Add the validation study's results to the report."""
    from stimuli_tools.gaze3p.validation_items import ValidationSet
    from study.cli.analyze import run_analysis
    from study.folder import Study

    ValidationSet.load(Study(study).validation)
    run_analysis(study, only=["validation"], seed=seed, workers=options.workers(jobs))
