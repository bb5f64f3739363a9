"""The whole import: find the files, read each, join the user's sheets, write the dataset."""

import shutil
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import pandas as pd

from analysis.dataset.drawn_areas import with_drawn_areas
from analysis.dataset.schema import TABLES
from analysis.dataset.store import save_dataset
from analysis.dataset.tables import Dataset, DatasetInfo, conform
from analysis.importing.assemble import assemble, without_pilots
from analysis.importing.bids.restore import is_ours, restore_dataset
from analysis.importing.bids.runs import read_participants
from analysis.importing.joins import join_participants, join_trials, read_sheet
from analysis.importing.options import ImportOptions
from analysis.importing.part import Part, PartInfo
from analysis.importing.reading import read_source
from analysis.importing.recordings import check_resolution
from analysis.importing.scenes.build import Materials, scene_tables
from analysis.importing.scenes.filled_in import read_filled_in, with_filled_in
from analysis.importing.sources import find_sources, is_bids
from analysis.importing.variables import WORKING_COLUMNS
from stimuli_tools.common.cache import Cache
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import STUDY_FILE, refuse_target
from stimuli_tools.common.notes import Note
from stimuli_tools.common.table_rows import name_key
from stimuli_tools.common.user_table import UserTable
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
    sources: list[PartInfo] = field(default_factory=list)
    named_areas: pd.DataFrame | None = None
    """The areas that each trial's gaze names. None for a dataset that came with its areas."""


def run_import(
    paths: Sequence[Path],
    out: Path,
    options: ImportOptions,
    *,
    trials: Path | None = None,
    participants: Path | None = None,
    images: Path | None = None,
    areas: Sequence[Path] = (),
    placement: str | None = None,
    workers: Workers,
) -> Outcome:
    """Make a dataset in `out`. A file that cannot be read does not stop the others."""
    materials = Materials.find(images, list(areas), placement)
    others = (trials, participants, Path(placement) if placement else None)
    _check_out(out, [*paths, *areas, *filter(None, others)])
    cache = Cache(out.resolve() / "cache")
    remarks: list[str] = []
    told = {"rating_of": options.rating_of} if options.rating_of else {}
    note = remarks.append
    sheets = [read_sheet(path, options, note) if path else None for path in (trials, participants)]
    filled_in = read_filled_in(out, note)
    if any(map(is_ours, paths)):
        outcome = _restore(paths, options, materials, cache, workers)
        info = outcome.dataset.info
        options = replace(options, scale=info.scale, rating_of=options.rating_of or info.rating_of)
    else:
        outcome = _read_all(paths, options, cache, workers, note)
    if not outcome.failures:
        seen = [name for source in outcome.sources for name in source.columns_seen]
        options.columns.check_used([*seen, *(c for s in sheets if s for c in s.columns)])
    dataset = _with_sheets(outcome.dataset, sheets[0], sheets[1], options, note)
    if outcome.named_areas is not None:
        scenes = scene_tables(dataset, outcome.sources, outcome.named_areas, materials, note)
        dataset = _with_tables(dataset, scenes)
    tables = with_filled_in(dataset, filled_in, out, note)
    dataset = _with_tables(dataset, tables | {"trials": _without_working_columns(dataset.trials)})
    dataset = with_drawn_areas(dataset, out)
    outcome.notes = list(dict.fromkeys([*outcome.notes, *remarks]))
    info = _described(dataset, outcome, options, told | {"filled_in": [*filled_in]})
    outcome.dataset = replace(dataset, info=info)
    save_dataset(outcome.dataset, out, taken_over=filled_in)
    return outcome


def _check_out(out: Path, inputs: list[Path]) -> None:
    if out.is_file():
        raise InputError(f"{out} is a file. Name a folder with --out.")
    whole = out.resolve()
    if (whole / STUDY_FILE).exists() or (
        whole.name == "data" and (whole.parent / STUDY_FILE).exists()
    ):
        raise InputError(
            f"{out} belongs to a study, whose data `gazelab export` makes. Choose another --out."
        )
    refuse_target(out)
    written = {whole / f"{name}.csv" for name in TABLES}
    for path in inputs:
        if path.resolve() in written or (
            path.is_dir() and is_bids(path) and whole.is_relative_to(path.resolve())
        ):
            raise InputError(f"Writing to {out} would change {path}. Choose another --out.")


def _with_tables(dataset: Dataset, tables: Mapping[str, pd.DataFrame]) -> Dataset:
    return replace(dataset, **{name: conform(name, table) for name, table in tables.items()})


def _with_sheets(
    dataset: Dataset,
    of_trials: UserTable | None,
    of_people: UserTable | None,
    options: ImportOptions,
    note: Note,
) -> Dataset:
    trials, people = dataset.trials, dataset.participants
    if of_trials:
        trials = join_trials(trials, of_trials, options)
    if of_people:
        people = join_participants(people, of_people, options)
    # A recording's variables do not become ours unasked, except the one that can do no harm.
    for ours in ("stimulus", "rating"):
        similar = [c for c in trials if c != ours and name_key(c.removeprefix("var_")) == ours]
        if similar and trials[ours].isna().all() and ours == "stimulus":
            trials = trials.assign(stimulus=trials[similar[0]].astype("str"))
        elif similar and trials[ours].isna().all():
            note(
                f"The column '{similar[0]}' is not used as the {ours}. If it should be, add "
                f"--column {ours}={similar[0].removeprefix('var_')}."
            )
    trials = trials.assign(kind=trials["kind"].fillna("main"))
    return _with_tables(dataset, {"trials": trials, "participants": people})


def _described(
    dataset: Dataset, outcome: Outcome, options: ImportOptions, provenance: Mapping[str, object]
) -> DatasetInfo:
    info = dataset.info
    notes = [*info.notes, *outcome.notes, *(f"Not imported: {f}" for f in outcome.failures)]
    is_fractional = dataset.trials["rating"].dtype.kind == "f"
    made_by = {"command": "gazelab import", "versions": versions()}
    return info.model_copy(
        update={
            "notes": tuple(dict.fromkeys(notes)),
            "rating_of": options.rating_of or ("unspecified" if is_fractional else "privacy"),
            "equipment": info.equipment | options.equipment,
            "provenance": {**made_by, **info.provenance, **provenance},
        }
    )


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
    notes = [text for part in parts for text in part.info.notes]
    parts = without_pilots(parts, note)
    dataset, named_areas = assemble(parts, options, cache, workers, note)
    for root in dict.fromkeys(source.run.root for source in sources if source.run):
        if sheet := read_participants(root, dataset.participants["participant"], note):
            people = join_participants(dataset.participants, sheet, options)
            dataset = replace(dataset, participants=people)
    return Outcome(
        dataset,
        notes=notes,
        failures=failures,
        n_read=len(good),
        n_cached=sum(reading.was_cached for reading in good),
        sources=[part.info for part in parts],
        named_areas=named_areas,
    )


def _remove_if_empty(folder: Path, last: Path) -> None:
    """Leave no empty folders behind, from `folder` up to `last`."""
    while folder.is_relative_to(last) and folder.is_dir() and not any(folder.iterdir()):
        folder.rmdir()
        folder = folder.parent


def _restore(
    paths: Sequence[Path],
    options: ImportOptions,
    materials: Materials,
    cache: Cache,
    workers: Workers,
) -> Outcome:
    """Our own BIDS output holds a whole dataset, with its trials and events settled."""
    if len(paths) > 1 or options.start_message or options.end_message or materials:
        raise InputError(
            f"{next(filter(is_ours, paths))} holds a whole gazelab dataset, whose trials are cut. "
            "Import it by itself, without options on messages, images or areas."
        )
    dataset = restore_dataset(paths[0], cache, workers)
    info, trials = dataset.info, dataset.trials
    check_resolution(paths[0], info.resolution_px, options)
    given = {"screen": options.screen, "resolution_px": options.resolution_px}
    info = info.model_copy(update={name: value for name, value in given.items() if value})
    ids = trials.get("trial_id", trials["trial"].astype("str"))
    trials = trials.assign(trial_id=ids, trial_is_counted="trial_id" in trials)
    return Outcome(replace(dataset, info=info, trials=trials))


def _without_working_columns(trials: pd.DataFrame) -> pd.DataFrame:
    """The source's name of a trial stays, where that says something."""
    is_same = (trials["trial_id"] == trials["trial"].astype("str")).all()
    return trials.drop(columns=list(WORKING_COLUMNS[0 if is_same else 1 :]), errors="ignore")
