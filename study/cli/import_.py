"""``gazelab import``."""

import inspect
from dataclasses import MISSING, Field, fields
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from analysis.importing.options import ImportOptions
from stimuli_tools.common.errors import counted
from study.cli.console import conclude, fail_with, out, warn
from study.cli.options import Jobs, workers

if TYPE_CHECKING:
    from analysis.dataset.tables import Dataset
    from analysis.importing.importer import ImportOutcome

MOST_WARNINGS = 20


def command(jobs: int | None, **given: Any) -> None:
    """Make a dataset from recordings and tables of other software."""
    from analysis.importing.importer import run_import
    from stimuli_tools.common.settings import load_toml
    from study.rig import Rig

    options = ImportOptions(**{name: value for name, value in given.items() if value is not None})
    # The import reads only a part of each, and would not notice a misspelt table.
    if options.settings:
        from study.extensions import load_without_code

        load_without_code(Path(options.settings))
    if options.rig:
        load_toml(Path(options.rig), Rig)
    outcome = run_import(options, workers(jobs, options.scheduler))
    _tell(outcome, Path(options.out))
    fail_with([f"Not imported: {failure}" for failure in outcome.failures])


def _parameter(option: Field) -> inspect.Parameter:
    """One field of `ImportOptions`, as Typer takes it."""
    kind: Any = int if option.name == "levels" else str
    if option.name == "paths":
        annotation: Any = Annotated[list[Path], typer.Argument(**option.metadata)]
    elif option.name == "jobs":
        annotation = Jobs  # A command uses all cores unless it is told otherwise.
    else:
        kind = list[str] if option.default == () else kind
        flag = "--" + option.name.replace("_", "-")
        annotation = Annotated[kind | None, typer.Option(flag, **option.metadata)]
    default = inspect.Parameter.empty if option.default is MISSING else None
    keyword = inspect.Parameter.KEYWORD_ONLY
    return inspect.Parameter(option.name, keyword, default=default, annotation=annotation)


_PARAMETERS = [_parameter(option) for option in fields(ImportOptions)]
vars(command)["__signature__"] = inspect.Signature(_PARAMETERS)
command.__annotations__ = {parameter.name: parameter.annotation for parameter in _PARAMETERS}


def _tell(outcome: "ImportOutcome", data: Path) -> None:
    dataset = outcome.dataset
    for text in outcome.notes[:MOST_WARNINGS]:
        warn(text)
    if len(outcome.notes) > MOST_WARNINGS:
        warn(f"{len(outcome.notes) - MOST_WARNINGS} more are in {data / 'datapackage.json'}.")
    if not any(dataset.screens()):
        out.print("Nothing is measured in degrees: that needs the screen's geometry, from --rig.")
    label = []
    if dataset.trials["rating"].notna().any():
        if "rating_of" not in dataset.info.provenance:
            out.print("To name what the ratings rate, add --rating-of, as in --rating-of liking.")
    elif labels := _possible_labels(dataset):
        out.print(f"There are no ratings. Columns that --label can take: {', '.join(labels)}.")
        label = ["--label", labels[0]]
    wrote = f"Wrote {_contents(dataset)} to {data}."
    if outcome.n_cached:
        wrote += f" {outcome.n_cached} of {outcome.n_read} files had not changed."
    conclude(wrote, "analyze", data, *label)


def _contents(dataset: "Dataset") -> str:
    things = ("participant", "trial", "fixation", "saccade", "blink")
    counts = {thing: len(dataset.tables[f"{thing}s"]) for thing in things}
    counts |= {"image": len(dataset.images), "area": len(dataset.aois)}
    held = ", ".join(counted(n, thing) for thing, n in counts.items() if n)
    return f"{held} (simulated)" if dataset.info.simulated else held


def _possible_labels(dataset: "Dataset") -> list[str]:
    """The user's trial columns with a few values; first those that vary within participants."""
    from analysis.dataset.schema import TABLES

    trials = dataset.trials
    names = [
        n
        for n in trials
        if n not in (*TABLES["trials"], "trial_id") and 2 <= trials[n].nunique() <= 12
    ]
    varies = trials.groupby("participant")[names].nunique().max() > 1
    return sorted(names, key=lambda name: (not varies[name], trials[name].nunique()))[:10]
