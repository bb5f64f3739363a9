"""The whole import: find the files, read each, join the user's sheets, write the dataset."""

import inspect
import logging
import shutil
import textwrap
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, fields, replace
from functools import partial, wraps
from itertools import chain
from pathlib import Path
from typing import Any, ParamSpec

import pandas as pd

from analysis.dataset.bids.manifest import is_gazelab_bids
from analysis.dataset.drawn_areas import with_drawn_areas
from analysis.dataset.reimport import save_import
from analysis.dataset.schema import TABLES
from analysis.dataset.store import load_dataset
from analysis.dataset.tables import Dataset, DatasetInfo, conform
from analysis.importing.bids.runs import read_participants
from analysis.importing.options import ImportOptions, as_texts
from analysis.importing.parts import Part, PartInfo, assemble, files_of
from analysis.importing.pursuit import with_pursuit
from analysis.importing.scenes.build import Materials, read_filled_in, scene_tables, with_filled_in
from analysis.importing.settings import LEVELS_RATE, ReadSettings
from analysis.importing.sheets import join_participants, join_trials, read_sheet
from analysis.importing.sources import (
    ReadResult,
    Source,
    batches,
    find_sources,
    is_bids,
    read_batch,
)
from analysis.importing.variables import WORKING_COLUMNS
from stimuli_tools.common.cache import Cache
from stimuli_tools.common.errors import InputError, Note, options_as_keywords, some, warn
from stimuli_tools.common.files import STUDY_FILE, refuse_target
from stimuli_tools.common.stored import versions
from stimuli_tools.common.table_numbers import are_codes
from stimuli_tools.common.table_rows import name_key
from stimuli_tools.common.user_table import UserTable
from stimuli_tools.common.workers import Workers

MAX_NOTES = 10
P = ParamSpec("P")


@dataclass
class ImportOutcome:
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


def _with_parameters_of(
    model: Callable[P, ImportOptions],
) -> Callable[[Callable], Callable[P, Dataset]]:
    """Give a function of `ImportOptions` the model's parameters, for editors and for `help`."""

    def decorate(function: Callable) -> Callable[P, Dataset]:
        @wraps(function)
        def with_options(*arguments: P.args, **keywords: P.kwargs) -> Dataset:
            with options_as_keywords():
                return function(model(*arguments, **keywords))

        texts = {each.name: each.metadata["help"] for each in fields(ImportOptions)}
        entries = [f"{name}\n    {text}" for name, text in texts.items()]
        parameters = textwrap.indent("\n".join(entries), "    ").lstrip()
        with_options.__doc__ = (function.__doc__ or "").replace("{options}", parameters)
        signature: Any = inspect.signature(model).replace(return_annotation=Dataset)
        vars(with_options)["__signature__"] = signature
        return with_options

    return decorate


@_with_parameters_of(ImportOptions)
def import_files(options: ImportOptions) -> Dataset:
    r"""Make a dataset from the recordings and tables of other software, as ``gazelab import`` does.

    Each option is the command's of that name. Those of the form A=B also take a dict.

    Parameters
    ----------
    {options}

    Returns
    -------
    Dataset
        Its ``info.notes`` say what was assumed or left out. The first ten are also logged, which
        by default prints them.

    Warns
    -----
    GazelabWarning
        For each file that could not be read while others could.

    Examples
    --------
    >>> import analysis
    >>> from pathlib import Path
    >>> _ = Path("p01.csv").write_text("trial,x,y,seconds\n1,400,300,0.25\n1,650,320,0.31\n")
    >>> names = {"x_px": "x", "y_px": "y", "duration_ms": "seconds"}
    >>> data = analysis.import_files("p01.csv", "imported", column=names, unit={"time": "s"})
    >>> data.fixations[["participant", "x_px", "duration_ms"]]
      participant   x_px  duration_ms
    0         p01  400.0        250.0
    1         p01  650.0        310.0
    """
    outcome = run_import(options, Workers(options.jobs, options.scheduler))
    logger = logging.getLogger("gazelab")
    for note in outcome.notes[:MAX_NOTES]:
        logger.warning(note)
    if len(outcome.notes) > MAX_NOTES:
        more = len(outcome.notes) - MAX_NOTES
        logger.warning("%d more notes are in the dataset's info.notes.", more)
    for failure in outcome.failures:
        warn(f"Not imported: {failure}")
    return load_dataset(options.out)


def run_import(options: ImportOptions, workers: Workers) -> ImportOutcome:
    """Make the dataset. A file that cannot be read does not stop the others."""
    settings, out = ReadSettings.of(options), Path(options.out)
    paths = [Path(path) for path in as_texts(options.paths)]
    materials = Materials.find(options)
    named = (options.trials, options.participants, options.placement, options.areas)
    others = [Path(path) for option in named for path in as_texts(option)]
    _check_out(out, [*paths, *others])
    cache = Cache(out.resolve() / "cache")
    notes: list[str] = []
    note = notes.append
    sheets = {
        of: read_sheet(Path(path), settings, note)
        for of, path in {"trials": options.trials, "participants": options.participants}.items()
        if path
    }
    filled_in = read_filled_in(out, note)
    provenance: dict[str, object] = {"filled_in": [*filled_in]}
    if settings.rating_of:
        provenance["rating_of"] = settings.rating_of

    if any(map(is_gazelab_bids, paths)):
        outcome = _restore(paths, settings, materials, cache, workers)
        stored = outcome.dataset.info
        rating_of = settings.rating_of or stored.rating_of
        settings = replace(
            settings,
            scale=stored.scale,
            rating_of=rating_of,
            has_rating_levels=rating_of == LEVELS_RATE,
        )
    else:
        outcome = _read_all(find_sources(paths, [out, *others]), settings, cache, workers, note)
    if not outcome.failures:
        _check_options_used(settings, outcome.sources, sheets)
    dataset = _with_sheets(outcome.dataset, sheets, settings, note)
    if outcome.named_areas is not None:
        scenes = scene_tables(dataset, outcome.sources, outcome.named_areas, materials, note)
        dataset = _with_tables(dataset, scenes)
    tables = with_filled_in(dataset, filled_in, out, note)
    dataset = _with_tables(dataset, tables | {"trials": _without_working_columns(dataset.trials)})
    dataset = with_drawn_areas(dataset, out)
    if outcome.named_areas is not None:
        dataset = with_pursuit(dataset, outcome.sources, settings.events)
    outcome.notes = list(dict.fromkeys([*outcome.notes, *notes]))
    outcome.dataset = replace(dataset, info=_described(dataset, outcome, settings, provenance))
    outcome.dataset = save_import(outcome.dataset, out, taken_over=filled_in)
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


def _check_options_used(
    settings: ReadSettings, sources: list[PartInfo], sheets: Mapping[str, UserTable]
) -> None:
    seen = [name for source in sources for name in source.columns_seen]
    used = [option for source in sources for option in source.options_used]
    for of, sheet in sheets.items():
        seen += sheet.columns
        used += settings.columns.used_for(sheet, of)
    settings.columns.check_found(seen)
    settings.check_all_used(used)


def _with_tables(dataset: Dataset, tables: Mapping[str, pd.DataFrame]) -> Dataset:
    return replace(dataset, **{name: conform(name, table) for name, table in tables.items()})


def _with_sheets(
    dataset: Dataset, sheets: Mapping[str, UserTable], settings: ReadSettings, note: Note
) -> Dataset:
    trials, people = dataset.trials, dataset.participants
    if "trials" in sheets:
        trials = join_trials(trials, sheets["trials"], settings)
    if "participants" in sheets:
        people = join_participants(people, sheets["participants"], settings)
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
    dataset: Dataset,
    outcome: ImportOutcome,
    settings: ReadSettings,
    provenance: Mapping[str, object],
) -> DatasetInfo:
    info = dataset.info
    notes = [*info.notes, *outcome.notes, *(f"Not imported: {f}" for f in outcome.failures)]
    made_by = {"command": "gazelab import", "versions": versions()}
    return info.model_copy(
        update={
            "notes": tuple(dict.fromkeys(notes)),
            "rating_of": settings.rating_of or "unspecified",
            "equipment": info.equipment | settings.equipment,
            "provenance": {**made_by, **info.provenance, **provenance},
        }
    )


def _read_all(
    sources: list[Source], settings: ReadSettings, cache: Cache, workers: Workers, note: Note
) -> ImportOutcome:
    folder = cache.pooled("import")

    def read(settings: ReadSettings) -> tuple[list[ReadResult], list[Part]]:
        work = partial(read_batch, settings=settings, cache_folder=folder)
        readings = list(chain(*workers.map(work, batches(sources), "Importing")))
        folders = dict.fromkeys(reading.folder for reading in readings if not reading.error)
        return readings, [Part.load(each) for each in folders]

    readings, parts = read(settings)
    codes = _codes_across_files(parts)
    if codes:
        readings, parts = read(replace(settings, code_columns=codes))
    good = [reading for reading in readings if not reading.error]
    if not good:
        _remove_if_empty(folder, cache.root.parent)
        raise InputError("\n".join(str(reading.error) for reading in readings))
    for stale in set(folder.iterdir()) - {reading.folder for reading in good}:
        shutil.rmtree(stale)
    failures = [each.error for each in readings if each.error and not each.holds_no_gaze]
    others = [s.path.name for s, each in zip(sources, readings, strict=True) if each.holds_no_gaze]
    if others:
        note(f"Tables without any column of gaze were left out: {some(others)}.")
    parts = _without_doubles(_without_pilots(parts, note), note)
    notes = [text for part in parts for text in part.info.notes]
    dataset, named_areas = assemble(parts, settings, cache, workers, note)
    for root in dict.fromkeys(source.run.root for source in sources if source.run):
        if sheet := read_participants(root, dataset.participants["participant"], note):
            people = join_participants(dataset.participants, sheet, settings)
            dataset = replace(dataset, participants=people)
    return ImportOutcome(
        dataset,
        notes=notes,
        failures=failures,
        n_read=len(good),
        n_cached=sum(reading.was_cached for reading in good),
        sources=files_of(parts),
        named_areas=named_areas,
    )


def _codes_across_files(parts: list[Part]) -> tuple[str, ...]:
    """The columns in which one file's 1.1 and another's 1.10 would become the same number."""
    cells: dict[str, set[str]] = {}
    for part in parts:
        for name, own in part.info.decimals.items():
            if name in part.tables["trials"]:
                cells.setdefault(name, set()).update(own)
    return tuple(
        name
        for name in cells
        if are_codes(cells[name])
        and any(name in part.tables["trials"].select_dtypes("number") for part in parts)
    )


def _without_pilots(parts: list[Part], note: Note) -> list[Part]:
    real = [part for part in parts if not part.info.simulated]
    pilots = [part.info.path for part in parts if part.info.simulated]
    if real and pilots:
        note(f"Simulated recordings never mix with real ones, and were left out: {some(pilots)}.")
    return real or parts


def _without_doubles(parts: list[Part], note: Note) -> list[Part]:
    """Some programs export each recording twice: as samples, and as fixations."""

    def whose(part: Part) -> set[tuple[str | None, str]]:
        return {(part.info.program, name) for name in part.tables["trials"]["participant"].unique()}

    sampled = {key for part in parts if part.info.kind == "samples" for key in whose(part)}
    doubles = [
        part.info.path
        for part in parts
        if part.info.program and part.info.kind == "fixations" and whose(part) <= sampled
    ]
    if doubles:
        note(f"Exports of fixations were left out, as their samples are imported: {some(doubles)}.")
    return [part for part in parts if part.info.path not in doubles]


def _remove_if_empty(folder: Path, last: Path) -> None:
    """Leave no empty folders behind, from `folder` up to `last`."""
    while folder.is_relative_to(last) and folder.is_dir() and not any(folder.iterdir()):
        folder.rmdir()
        folder = folder.parent


def _restore(
    paths: Sequence[Path],
    settings: ReadSettings,
    materials: Materials,
    cache: Cache,
    workers: Workers,
) -> ImportOutcome:
    """Our own BIDS output holds a whole dataset, with its trials and events settled."""
    if len(paths) > 1 or settings.cuts_at_messages or materials:
        raise InputError(
            f"{next(filter(is_gazelab_bids, paths))} holds a whole gazelab dataset, whose trials "
            "are cut. Import it by itself, without options on messages, images or areas."
        )
    from analysis.importing.bids.restore import restore_dataset  # Only BIDS needs polars.

    dataset = restore_dataset(paths[0], cache, workers)
    info, trials = dataset.info, dataset.trials
    settings.check_resolution(paths[0], info.resolution_px)
    given = {"screen": settings.screen, "resolution_px": settings.resolution_px}
    info = info.model_copy(update={name: value for name, value in given.items() if value})
    ids = trials.get("trial_id", trials["trial"].astype("str"))
    trials = trials.assign(trial_id=ids, trial_is_counted="trial_id" in trials)
    return ImportOutcome(replace(dataset, info=info, trials=trials))


def _without_working_columns(trials: pd.DataFrame) -> pd.DataFrame:
    """The source's name of a trial stays, where that says something."""
    is_same = (trials["trial_id"] == trials["trial"].astype("str")).all()
    return trials.drop(columns=list(WORKING_COLUMNS[0 if is_same else 1 :]), errors="ignore")
