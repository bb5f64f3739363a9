"""The whole import: find the files, read each, join the user's sheets, write the dataset."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pandas as pd

from analysis.dataset.schema import TABLES
from analysis.dataset.store import save_dataset
from analysis.dataset.tables import Dataset, conform
from analysis.importing.assemble import assemble
from analysis.importing.bids.restore import is_ours, restore_dataset
from analysis.importing.bids.runs import read_participants
from analysis.importing.joins import join_participants, join_trials, read_sheet
from analysis.importing.options import ImportOptions
from analysis.importing.part import Part
from analysis.importing.reading import read_source
from analysis.importing.recordings import check_resolution
from analysis.importing.sources import find_sources, is_bids
from analysis.importing.variables import WORKING_COLUMNS
from stimuli_tools.common.cache import Cache
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.notes import Note
from stimuli_tools.common.table_rows import name_key
from stimuli_tools.common.versions import versions
from stimuli_tools.common.workers import Workers


@dataclass
class Outcome:
    """What an import gave."""

    dataset: Dataset
    notes: list[str] = field(default_factory=list)
    failures: list[str] = field(default_factory=list)
    """One message for each file that could not be read, and is not in the dataset."""
    n_read: int = 1
    n_cached: int = 0
    columns_seen: list[str] = field(default_factory=list)


def import_files(
    paths: Sequence[Path],
    out: Path,
    options: ImportOptions,
    *,
    trials: Path | None = None,
    participants: Path | None = None,
    equipment: Mapping[str, str] | None = None,
    workers: Workers,
) -> Outcome:
    """Make a dataset in `out`. A file that cannot be read does not stop the others.

    Parameters
    ----------
    paths
        Recordings, tables of events or samples, folders of recordings, or BIDS datasets.
    trials, participants
        The user's sheets to join.
    equipment
        What the rig says of the equipment, which goes before what the recordings say.
    """
    _check_out(out, [*paths, *filter(None, (trials, participants))])
    cache = Cache(out.resolve() / "cache")
    remarks: list[str] = []
    note = remarks.append
    trial_sheet, people_sheet = (p and read_sheet(p, options, note) for p in (trials, participants))
    if any(map(is_ours, paths)):
        outcome = _restore(paths, options, cache, workers)
        options = replace(options, scale=outcome.dataset.info.scale)
    else:
        outcome = _read_all(paths, options, cache, workers, note)
    sheets = [sheet for sheet in (trial_sheet, people_sheet) if sheet]
    if not outcome.failures:
        options.columns.check_used([*outcome.columns_seen, *(c for s in sheets for c in s.columns)])
    tables = {"trials": outcome.dataset.trials, "participants": outcome.dataset.participants}
    if trial_sheet:
        tables["trials"] = join_trials(tables["trials"], trial_sheet, options)
    if people_sheet:
        tables["participants"] = join_participants(tables["participants"], people_sheet, options)
    tables["trials"] = _finish_trials(tables["trials"], note)
    outcome.notes += remarks
    dataset = outcome.dataset
    notes = [*dataset.info.notes, *outcome.notes, *(f"Not imported: {f}" for f in outcome.failures)]
    info = dataset.info.model_copy(
        update={
            "notes": tuple(dict.fromkeys(notes)),
            "equipment": {**dataset.info.equipment, **(equipment or {})},
            "provenance": {"command": "gazelab import", "versions": versions()}
            | dataset.info.provenance,
        }
    )
    outcome.dataset = replace(dataset, info=info, **{n: conform(n, t) for n, t in tables.items()})
    save_dataset(outcome.dataset, out)
    return outcome


def _check_out(out: Path, inputs: list[Path]) -> None:
    if out.is_file():
        raise InputError(f"{out} is a file. Name a folder with --out.")
    written = {(out / f"{name}.csv").resolve() for name in TABLES}
    for path in inputs:
        if path.resolve() in written or (
            path.is_dir() and is_bids(path) and out.resolve().is_relative_to(path.resolve())
        ):
            raise InputError(f"Writing to {out} would change {path}. Choose another --out.")


def _read_all(
    paths: Sequence[Path], options: ImportOptions, cache: Cache, workers: Workers, note: Note
) -> Outcome:
    sources, folder = find_sources(paths), cache.pooled("import")
    work = partial(read_source, options=options, cache_folder=folder)
    readings = workers.map(work, sources, "Importing")
    failures = [reading.error for reading in readings if reading.error]
    good = [reading for reading in readings if not reading.error]
    if not good:
        _remove_if_empty(folder, cache.root.parent)
        raise InputError("\n".join(failures))
    for stale in set(folder.iterdir()) - {reading.folder for reading in good}:
        shutil.rmtree(stale)
    parts = [Part.load(reading.folder) for reading in good]
    dataset = assemble(parts, options, cache, workers, note)
    for root in dict.fromkeys(source.run.root for source in sources if source.run):
        if sheet := read_participants(root, dataset.participants["participant"], note):
            people = join_participants(dataset.participants, sheet, options)
            dataset = replace(dataset, participants=people)
    return Outcome(
        dataset,
        notes=[text for part in parts for text in part.info.notes],
        failures=failures,
        n_read=len(good),
        n_cached=sum(reading.was_cached for reading in good),
        columns_seen=[name for part in parts for name in part.info.columns_seen],
    )


def _remove_if_empty(folder: Path, last: Path) -> None:
    """Leave no empty folders behind, from `folder` up to `last`."""
    while folder.is_relative_to(last) and folder.is_dir() and not any(folder.iterdir()):
        folder.rmdir()
        folder = folder.parent


def _restore(
    paths: Sequence[Path], options: ImportOptions, cache: Cache, workers: Workers
) -> Outcome:
    """Our own BIDS output holds a whole dataset, with its trials and events settled."""
    if len(paths) > 1 or options.start_message or options.end_message:
        raise InputError(
            f"{next(filter(is_ours, paths))} holds a whole gazelab dataset, whose trials are cut. "
            "Import it by itself, without --start-message and --end-message."
        )
    dataset = restore_dataset(paths[0], cache, workers)
    info, trials = dataset.info, dataset.trials
    check_resolution(paths[0], info.resolution_px, options)
    given = {"screen": options.screen, "resolution_px": options.resolution_px}
    info = info.model_copy(update={name: value for name, value in given.items() if value})
    ids = trials.get("trial_id", trials["trial"].astype("str"))
    trials = trials.assign(trial_id=ids, trial_is_counted="trial_id" in trials)
    return Outcome(replace(dataset, info=info, trials=trials))


def _finish_trials(trials: pd.DataFrame, note: Note) -> pd.DataFrame:
    """Drop the working columns, but for the source's name of a trial where that says something."""
    is_same = (trials["trial_id"] == trials["trial"].astype("str")).all()
    trials = trials.drop(columns=list(WORKING_COLUMNS[0 if is_same else 1 :]), errors="ignore")
    for ours in ("stimulus", "rating"):
        similar = [c for c in trials if c != ours and name_key(c.removeprefix("var_")) == ours]
        if similar and trials[ours].isna().all():
            note(
                f"The column '{similar[0]}' is not used as the {ours}. If it should be, add "
                f"--column {ours}={similar[0].removeprefix('var_')}."
            )
    return trials.assign(kind=trials["kind"].fillna("main"))
