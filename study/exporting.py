"""From sessions to the tidy dataset, one participant at a time."""

import json
import os
import warnings
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

import pandas as pd

import analysis
from analysis.dataset.drawn_areas import with_drawn_areas
from analysis.dataset.freshness import correction_note, stamp_sources, why_stale
from analysis.dataset.gaze_corrections import with_gaze_corrections
from analysis.dataset.package import load_package
from analysis.dataset.schema import EVENT_TABLES, TRIAL_KEY
from analysis.dataset.store import dataset_in, save_dataset
from analysis.dataset.tables import Dataset, DatasetInfo, conform
from analysis.dataset.tidy import write_samples
from analysis.events.settings import EventSettings
from protocols.calibration import describe_calibrations, describe_relaxed
from protocols.storage.records import Started
from stimuli_tools.catalogue import Picture
from stimuli_tools.common import cache
from stimuli_tools.common.errors import GazelabWarning, InputError, is_installed, warn
from stimuli_tools.common.files import PACKAGE_FILE, file_sha256, refuse_target
from stimuli_tools.common.stored import versions
from stimuli_tools.common.workers import Workers
from study.design.descriptions import Descriptions
from study.design.pooling import Pool
from study.design.versions import describe_versions, design_files, design_versions, point_to_amend
from study.extensions import extension_names, is_study_itself
from study.folder import (
    STUDY_FILE,
    Study,
    StudyLike,
    find_study,
    is_running,
    lock_data,
    open_study,
)
from study.sessions.files import changed_recordings, session_files
from study.sessions.gaze import session_gaze
from study.sessions.inventory import SessionJournal, is_real, real_or_pilots, take_inventory
from study.sessions.origins import origins_in
from study.sessions.recovery import recover
from study.sessions.tables import calibration_rows

_FROM_RECORDINGS = ("trials", "phases", "messages", *EVENT_TABLES.values())
_MEASURED_COLUMNS = ["data_loss", "rate_hz", "tracker_onset_ms", "recording"]
"""The columns of trials.csv that come from the recording, and not from the journal."""
_REMARKS_FILE = "remarks.json"
_SAMPLES_FILE = "samples.parquet"


@dataclass
class Export:
    """What an export did."""

    dataset: Dataset
    """The tables, as they were written."""
    made_anew: int
    """How many sessions were not in the cache."""
    problems: list[str] = field(default_factory=list)
    """Each names a session or recording that could not be read, and the remedy."""
    design: list[str] = field(default_factory=list)
    """Who had which design version and what differs, in lines. Empty if it never changed."""
    left_out_of_bids: list[str] = field(default_factory=list)
    """Sentences on what stayed in the study, if BIDS was written."""


class ExportProblemWarning(GazelabWarning):
    """Something could not be exported. The command reports it as an error instead."""


def export(
    study: StudyLike,
    *,
    bids: str | os.PathLike[str] | None = None,
    keep: Sequence[str] = (),
    jobs: int = 1,
    scheduler: str | None = None,
    progress: bool = False,
) -> Export:
    """Turn a study's sessions into the tidy dataset in ``data``, as ``gazelab export`` does.

    Only sessions that are new or changed are read again. One that cannot be read stops no other,
    and gets a warning.

    Parameters
    ----------
    study
        The study's folder.
    bids
        A folder to write the data to as BIDS as well.
    keep
        Columns for BIDS that would otherwise stay in the study.
    jobs, scheduler
        How many processes to use, with -1 for all cores; or the address of a Dask scheduler.
    progress
        Whether to show a progress bar.

    Returns
    -------
    Export
        The dataset, with what is to be said of its sessions and design versions.

    Examples
    --------
    >>> import study
    >>> study.export("my-study").dataset.participants["design_version"].tolist()
    [1, 1]
    """
    folder, workers = open_study(study), Workers(jobs, scheduler, show_progress=progress)
    if bids is not None:
        refuse_target(Path(bids), source=folder.root)
    elif keep:
        raise InputError("--keep adds a column to BIDS. Give --bids too, or leave it out.")
    outcome = export_study(folder, workers)
    for problem in outcome.problems:
        warnings.warn(problem, ExportProblemWarning, stacklevel=2)
    if bids is not None:
        dataset = analysis.load_dataset(folder.data)
        outcome.left_out_of_bids += analysis.write_bids(dataset, bids, workers, keep=keep)
    return outcome


def refresh(path: Path, workers: Workers | None = None) -> None:
    """Export a study if its dataset is missing or out of date. Any other folder is left alone.

    `path` is the study's folder or its ``data``.

    Raises
    ------
    InputError
        If the export would lose data that the dataset has, as when recordings were moved away.
    """
    study = find_study(path)
    if study is None or not why_stale(study.data):
        return
    if not is_study_itself(path) and extension_names(study.root / STUDY_FILE):
        return  # A dataset's folder runs no code, and loading it says to export.
    earlier = load_package(study.data).gazelab if (study.data / PACKAGE_FILE).exists() else None
    output = dataset_in(study.data)
    if earlier and not earlier.sources and output.untouched() != set(output.listed()):
        return  # Nothing says that it is out of date, and the user has edited its tables.
    with lock_data(study):
        outcome = _make_dataset(study, workers or Workers())
        new = [p for p in outcome.problems if earlier and _shared(study, p) not in earlier.notes]
        if new:
            remedy = "Mend that, or run `gazelab export` to go on without what is missing."
            raise InputError("\n".join([f"{study.data} is out of date, and:", *new, remedy]))
        save_dataset(outcome.dataset, study.data)
    for problem in outcome.problems:
        warn(problem)


def export_study(study: Study, workers: Workers = Workers()) -> Export:
    """Write ``data/``. A session that cannot be read is named in the result, and stops no other."""
    with lock_data(study):
        outcome = _make_dataset(study, workers)
        save_dataset(outcome.dataset, study.data)
    return outcome


def cache_ended_sessions(study: Study) -> None:
    """Read the recordings of each session that has ended, as the next export would have to."""
    sessions = real_or_pilots(take_inventory(study).sessions)
    for session in (each for each in sessions if each.ended):
        recover(session)
        _export_session(study.settings.analysis.events, (session, _cache_folder(study, session)))


def _cache_folder(study: Study, session: SessionJournal) -> Path:
    return study.cache.of_participant(session.header.participant, "export").resolve()


def _make_dataset(study: Study, workers: Workers) -> Export:
    sources = stamp_sources(study.root, design_files(study))
    sessions, notes, problems = _choose_sessions(study)
    folders = [_cache_folder(study, session) for session in sessions]
    work = partial(_export_session, study.settings.analysis.events)
    pieces = list(zip(sessions, folders, strict=True))
    made_anew = sum(workers.map(work, pieces, "Exporting sessions"))
    sample_files = {}
    for session, folder in pieces:
        name = session.header.participant
        remarks = json.loads((folder / _REMARKS_FILE).read_text(encoding="utf-8"))
        notes += [f"Participant {name}: {note}" for note in remarks["notes"]]
        problems += [f"Participant {name}: {problem}" for problem in remarks["problems"]]
        if (folder / _SAMPLES_FILE).exists():
            sample_files[name] = folder / _SAMPLES_FILE
    recorded = {
        name: _stacked(name, [pd.read_parquet(folder / f"{name}.parquet") for folder in folders])
        for name in ("calibrations", *_FROM_RECORDINGS)
    }
    designs, descriptions = design_versions(sessions), Descriptions(study, sessions)
    pool = Pool(descriptions, recorded["phases"])
    for version in designs:
        pool.add(version)
    descriptions.save()
    tables = recorded | pool.tables(sessions)
    tables["trials"] = _with_measured(tables["trials"], recorded["trials"])
    tables["images"]["file"] = tables["images"]["image"].map(_files_kept(study, pool.pictures))
    for note in notes + pool.notes:
        warn(note)
    notes += pool.notes + descriptions.notes
    notes += [correction_note(s.header.participant, c) for s in sessions for c in s.corrections]
    notes += [_shared(study, problem) for problem in problems]
    info = _info(study, sessions).model_copy(
        update={
            "scale": pool.scale or sessions[0].header.scale,
            "design_changes": {each.number: each.changes for each in designs[1:]},
            "origins": origins_in(sessions, tables),
            "sources": sources,
            "notes": tuple(notes),
        }
    )
    dataset = Dataset.from_tables(info, tables, sample_files, study.stimuli)
    lines = [*describe_versions(designs), *descriptions.notes, *point_to_amend(study, sessions)]
    corrections = [(s.header.participant, each) for s in sessions for each in s.corrections]
    dataset = with_gaze_corrections(with_drawn_areas(dataset, study.root), corrections)
    return Export(dataset, made_anew, problems, lines)


def _choose_sessions(study: Study) -> tuple[list[SessionJournal], list[str], list[str]]:
    """The sessions to export, with the notes and the problems that concern them."""
    inventory = take_inventory(study)
    notes, problems = [], inventory.problems
    for remark in inventory.remarks:
        warn(remark)
    if not inventory.sessions:
        remedy = "Record one with `gazelab run`, or use `gazelab simulate`."
        raise InputError("\n".join(problems) or f"{study.root} has no sessions yet. {remedy}")
    sessions = real_or_pilots(inventory.sessions)
    if pilots := len(inventory.sessions) - len(sessions):
        notes.append(f"{pilots} pilot session(s) are left out, as there are real ones.")
    for session in sessions:
        name = session.header.participant
        if is_running(study, name):
            notes.append(f"Participant {name} was still in their session during the export.")
        else:
            recovery = recover(session)
            notes += [f"Participant {name}: {note}" for note in recovery.notes]
            problems += recovery.problems
        session.folder = session.folder.resolve()  # A worker may have another working folder.
    return sessions, notes, problems


def _shared(study: Study, text: str) -> str:
    """Paths of this machine do not belong in a dataset that will be shared."""
    return text.replace(str(study.sessions), study.sessions.name)


def _export_session(settings: EventSettings, piece: tuple[SessionJournal, Path]) -> bool:
    """Tidy the session's recordings, unless the cache has them. Returns whether it had not."""
    session, cached = piece
    names = (name for name in session_files(session.folder) if "/" not in name)
    inputs = (
        {name: file_sha256(session.folder / name) for name in names},
        len(session.records),
        [visit.true_screen.model_dump() for visit in session.visits],
        settings.model_dump(),
        is_installed("eyelinkio"),
    )
    return cache.fill(cached, inputs, partial(_write_session, session, settings))


def _write_session(session: SessionJournal, settings: EventSettings, out: Path) -> None:
    gaze = session_gaze(session, settings)
    gaze.notes += changed_recordings(session)
    remarks = {
        kind: [text.replace(f"{session.folder}{os.sep}", "") for text in texts]
        for kind, texts in {"notes": gaze.notes, "problems": gaze.problems}.items()
    }
    (out / _REMARKS_FILE).write_text(json.dumps(remarks), encoding="utf-8")
    tables = {
        name: _stacked(name, [part[name] for part in gaze.parts]) for name in _FROM_RECORDINGS
    }
    tables["calibrations"] = conform("calibrations", pd.DataFrame(calibration_rows(session)))
    for name, table in tables.items():
        table.to_parquet(out / f"{name}.parquet")
    if gaze.parts:
        write_samples([part["samples"] for part in gaze.parts], out / _SAMPLES_FILE)


def _with_measured(trials: pd.DataFrame, measured: pd.DataFrame) -> pd.DataFrame:
    """The journals' trials, with what the recordings add. No gaze counts as total loss."""
    trials = trials.drop(columns=_MEASURED_COLUMNS)
    trials = trials.merge(measured[[*TRIAL_KEY, *_MEASURED_COLUMNS]], on=TRIAL_KEY, how="left")
    return conform("trials", trials.fillna({"data_loss": 1.0}))


def _stacked(name: str, tables: list[pd.DataFrame]) -> pd.DataFrame:
    return conform(name, pd.concat(tables) if tables else pd.DataFrame())


def _files_kept(study: Study, pictures: Mapping[str, Picture]) -> dict[str, str]:
    """The file of each image. Earlier releases replaced those that only pilots had seen."""
    hashes = {picture.file: picture.sha256 for picture in study.prepared_pictures().values()}
    return {
        name: picture.file
        for name, picture in pictures.items()
        if hashes.get(picture.file, picture.sha256) == picture.sha256
        and (study.stimuli / picture.file).is_file()
    }


def _info(study: Study, sessions: list[SessionJournal]) -> DatasetInfo:
    headers = [session.header for session in sessions]
    newest = max(sessions, key=lambda session: [run.time for run in session.all(Started)[:1]])
    equipment = {k: v for run in newest.all(Started) for k, v in run.equipment.items()}
    if is_real(newest):
        equipment |= study.rig.equipment()
    if relaxed := describe_relaxed(sessions):
        equipment["relaxed"] = relaxed
    screen = newest.header.screen
    observers = sorted({tuple(header.observer.items()) for header in headers if header.observer})
    return DatasetInfo(
        title=study.settings.title,
        identity=study.identity,
        simulated=newest.header.simulated,
        screen=screen,
        resolution_px=(screen.width_px, screen.height_px),
        rating_of=next(filter(None, (header.plan.rating_of for header in headers)), "rating"),
        equipment=equipment | {"calibration": describe_calibrations(sessions)},
        provenance={
            "command": "gazelab export",
            "versions": versions(),
            "events": study.settings.analysis.events.model_dump(),
            "synthetic_stimuli": newest.header.synthetic_stimuli,
            "simulated_observers": [dict(observer) for observer in observers],
        },
    )
