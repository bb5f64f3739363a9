"""``gazelab init``: a new study folder."""

from study.cli import console, options


def command(study: options.StudyPath) -> None:
    """Begin a study with the paper's design: writes study.toml and rig.toml."""
    from study.templates import create_study

    create_study(study)
    wrote = f"Wrote study.toml and rig.toml in {study}. Edit both, then add images."
    console.conclude(wrote, "stimuli", study, "--synthetic")
