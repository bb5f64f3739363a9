"""Removing every trace of a participant, apart from what the ledger must keep.

Each step stands by itself, so that a damaged or locked file stops no other. A search of the study
then tells what remains.
"""

import os
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path
from typing import Any

from analysis.dataset.bids.manifest import MANIFEST as BIDS_MANIFEST
from analysis.dataset.bids.write import bids_in
from analysis.dataset.exclusions import EXCLUDED_FILE, GAZE_FILE, read_exclusions, write_exclusions
from analysis.dataset.reimport import tombstone, without_participant
from analysis.dataset.schema import TABLES
from analysis.dataset.store import dataset_in, read_stored, save_dataset
from protocols.storage.journal import HEADER_FILE, Journal
from protocols.storage.records import recording_prefix
from protocols.tracker.kinds import DEFAULT_TRACKER, TRACKERS
from stimuli_tools.catalogue import IMAGE_FOLDER, SALIENCY_FOLDER
from stimuli_tools.common.cache import Cache
from stimuli_tools.common.csv_text import read_csv
from stimuli_tools.common.drafts import locked_work_folder, remove_empty
from stimuli_tools.common.errors import GazelabError, InputError, warn, without_warnings
from stimuli_tools.common.files import PACKAGE_FILE, UNFINISHED, delete_file, files_in, safe_name
from stimuli_tools.common.outputs import Output, results_in
from stimuli_tools.common.settings import suggest
from stimuli_tools.common.stored import read_json
from stimuli_tools.common.workers import Workers
from study.exporting import export_study
from study.folder import (
    PREDICTIONS_FILE,
    Study,
    StudyLike,
    imported_dataset,
    lock_data,
    lock_in,
    lock_participant,
    open_study,
)
from study.parts import follow_ups, parts
from study.sessions.files import is_junk_file, is_session_file, original_of, recording_of
from study.sessions.inventory import SessionFolder, clean_id, take_inventory
from study.upkeep.id_search import IdSearch


@dataclass
class Withdrawal:
    """What a withdrawal came to."""

    problems: list[str] = field(default_factory=list)
    """What could not be done. The withdrawal can be run again."""
    remaining: list[Path] = field(default_factory=list)
    """Files in the study that still hold the ID, or lay in the participant's folders."""
    on_host: list[str] = field(default_factory=list)
    """Their recordings on the tracker's own computer, which are yours to delete."""
    exported_again: bool = False
    """Whether the study's dataset was written again, without them."""

    def attempt(self, step: Callable[[], object]) -> None:
        try:
            step()
        except (GazelabError, OSError) as error:
            if str(error) not in self.problems:
                self.problems.append(str(error))


def withdraw(
    study: StudyLike, participant: str, *, jobs: int = 1, progress: bool = False
) -> Withdrawal:
    """Delete a participant for good, as ``gazelab withdraw --yes`` does.

    Their sessions go, with every dataset, cache and result in the folder that holds them. The
    others are then exported again. Backups and copies elsewhere are yours to clear.

    Parameters
    ----------
    study
        The study's folder, or an imported dataset's.
    participant
        Their ID.
    jobs
        How many processes export the others, with -1 for all cores.
    progress
        Whether to show a progress bar.

    Returns
    -------
    Withdrawal
        Look at its ``problems``, and at the files that are ``remaining``.

    Examples
    --------
    >>> import shutil, study
    >>> folder = shutil.copytree("my-study", "copy-of-my-study")
    >>> study.withdraw(folder, "007").problems
    []
    """
    if imported := imported_dataset(study):
        return _withdraw_from_dataset(imported, participant)
    folder = open_study(study)
    was_exported = (folder.data / PACKAGE_FILE).exists()
    outcome = _withdraw_from_study(folder, clean_id(participant))
    if was_exported and not outcome.problems and take_inventory(folder).sessions:
        # The withdrawal is done, whatever keeps the others from being exported.
        try:
            for problem in export_study(folder, Workers(jobs, show_progress=progress)).problems:
                warn(problem)
            outcome.exported_again = True
        except GazelabError as error:
            warn(str(error))
    return outcome


def folders_of(study: Study, participant: str) -> list[SessionFolder]:
    """Every folder with this participant's session, its copies and remains included.

    Raises if the study knows nothing of them, or if the ID stands for several people.
    """
    places = take_inventory(study).places
    own = [p for p in places if p.is_of(participant) and p.participant in (None, participant)]
    if not own and not _has_traces(study, participant):
        known = [place.participant for place in places if place.participant]
        hint = suggest(participant, known) if known else ""
        raise InputError(f"{study.sessions}: there is no session of '{participant}'. {hint}")
    if len({place.token for place in own} - {None}) > 1:
        raise InputError(
            f"Several people have the ID '{participant}': {', '.join(str(p.folder) for p in own)}. "
            "Move the folder of whoever stays out of the study, and withdraw again."
        )
    # A folder that has lost its header is told by its recordings, whose names are unique.
    certain = [p for p in own if p.participant or p.folder.name == safe_name(participant)]
    recordings = {*_recordings_in(certain)}
    if not recordings:
        return own
    nameless = {p: {*_recordings_in([p])} for p in places if p not in certain and not p.participant}
    return certain + [
        p for p, its in nameless.items() if its & recordings or (p in own and not its)
    ]


def _files_on_host(places: list[SessionFolder]) -> list[str]:
    """The copies on the tracker's own computer. A session without its header may have some."""
    kinds = [TRACKERS.get(place.source or DEFAULT_TRACKER) for place in places]
    kind = next((kind for kind in kinds if kind), None)
    return (
        [file for name in _recordings_in(places) for file in kind.host_files(name)] if kind else []
    )


def _has_traces(study: Study, participant: str) -> bool:
    """Whether something is left of someone whose session is gone, as after a failed withdrawal."""
    if _follow_ups_of(study, participant) or any(p.knows(study, participant) for p in parts()):
        return True
    for folder, names in walk(study):
        for name in {"participants.csv", "features.csv"} & {*names}:
            with suppress(OSError, ValueError, KeyError):
                if participant in {*read_csv(folder / name, {"participant": "str"})["participant"]}:
                    return True
    return False


def _follow_ups_of(study: Study, participant: str) -> list[SessionFolder]:
    places = (place for inventory in follow_ups(study).values() for place in inventory.places)
    return [place for place in places if place.is_of(participant)]


def _recordings_in(places: list[SessionFolder]) -> list[str]:
    """The names of the tracker's files, from whatever is left of the folders and journals."""
    paths = ((place, path) for place in places for path in place.folder.iterdir())
    return sorted(
        {n for place, path in paths if _is_own(place, path) for n in _recordings_of(path)}
    )


def _recordings_of(path: Path) -> list[str]:
    """The recording that a file is, or those that it tells of."""
    if name := recording_of(original_of(path.name) or path.name):
        return [name]
    with suppress(OSError):
        content = path.read_bytes() if path.suffix == ".jsonl" else b""
        return [n.decode() for n in re.findall(rb'"recording_opened","name":"(\w+)"', content)]
    return []


def _is_own(place: SessionFolder, path: Path) -> bool:
    """Whether a file is this session's. A folder that was copied over another has others too."""
    names = _recordings_of(path)
    prefix = recording_prefix(str(place.token)) if place.token else ""
    return not names or any(name.startswith(prefix) for name in names)


def _withdraw_from_study(study: Study, participant: str) -> Withdrawal:
    """Remove the sessions and all that was made from them, which includes the whole dataset."""
    outcome = Withdrawal()
    with lock_participant(study, participant), lock_data(study):
        places = folders_of(study, participant)
        ids = [participant, *(name for place in places for name in place.former_ids)]
        search, outcome.on_host = IdSearch(*ids), _files_on_host(places)
        returns = _follow_ups_of(study, participant)
        # Without a header, the names of the recordings still tell which session it was.
        tombstones = {study.tombstone(str(place.token)) for place in places if place.token}
        for path in tombstones or {study.withdrawn / name[:6] for name in _recordings_in(places)}:
            outcome.attempt(partial(_touch, path))
        if places:
            outcome.attempt(partial(delete_file, study.results / PREDICTIONS_FILE))
        for output in list(_outputs(study)):
            is_main = bool(places) and output.folder in (study.data, study.results)
            outcome.attempt(partial(_remove_output, output, None if is_main else search))
        for name in ids:
            outcome.attempt(partial(study.cache.forget, name))
        for step in (
            step for part in parts() for step in part.withdrawal_steps(study, participant)
        ):
            outcome.attempt(step)
        own = sorted(places + returns, key=lambda place: place.folder, reverse=True)
        others = {place.folder for place in take_inventory(study).places if place not in own}
        for place in own:
            outcome.attempt(partial(_remove_session, place))
        left = (place.folder / name for place in own for name in files_in(place.folder))
        outcome.remaining = sorted(
            {*mentions(study, search), *(path for path in left if path.parent not in others)}
        )
    return outcome


def _outputs(study: Study) -> Iterator[Output]:
    """The dataset and the results, and those made from them under any other name in the study."""
    yield from (results_in(study.results), dataset_in(study.data))
    for folder, names in walk(study):
        if UNFINISHED in folder.relative_to(study.root).parts:
            if folder.name == UNFINISHED:
                yield Output(folder.parent, "draft")
        elif (folder / BIDS_MANIFEST).exists():
            if _is_from(study, folder / BIDS_MANIFEST.with_name(PACKAGE_FILE), "gazelab"):
                yield bids_in(folder)
        elif PACKAGE_FILE in names and _is_from(study, folder / PACKAGE_FILE, "gazelab"):
            yield dataset_in(folder)
        elif "record.json" in names and _is_from(study, folder / "record.json", "dataset"):
            yield results_in(folder)


def _is_from(study: Study, description: Path, key: str) -> bool:
    """Whether an output was made from this study.

    An imported dataset may use the same ID for someone else, so it is reported and not removed.
    """
    with suppress(InputError, OSError, KeyError, TypeError, AttributeError):
        info = read_json(description)[key]
        if info.get("identity") == study.identity:
            return True
        return not info.get("identity") and info["provenance"]["command"] == "gazelab export"
    return False


def _remove_output(output: Output, only_with: IdSearch | None) -> None:
    if (output.folder / UNFINISHED).exists():
        with locked_work_folder(output.folder):
            pass  # Taking the lock clears what a killed command left.
    paths = [output.folder / name for name in output.listed()]
    if not only_with or any(only_with.in_file(path) for path in paths if path.is_file()):
        output.remove()


def _remove_session(place: SessionFolder) -> None:
    """The header goes last, so that an interrupted withdrawal can be run again."""
    folder = place.folder
    names = [n for n in files_in(folder) if is_session_file(n) or original_of(n) or is_junk_file(n)]
    names = [name for name in names if _is_own(place, folder / name)]
    paths = [folder / name for name in sorted(names, key=lambda name: name == HEADER_FILE)]
    for path in paths:
        delete_file(path)
    remove_empty(folder.parent, paths)


def _touch(path: Path) -> None:
    path.parent.mkdir(exist_ok=True)
    path.touch()


def mentions(study: Study, search: IdSearch) -> Iterator[Path]:
    """The files that hold the ID, apart from prepared images and other people's raw data."""
    sessions: list[Journal[Any]] = [*take_inventory(study).sessions]
    for inventory in follow_ups(study).values():
        sessions += inventory.sessions
    of_others = {s.folder for s in sessions if s.header.participant != search.participant}
    for folder, names in walk(study):
        for path in (folder / name for name in names):
            if not path.is_file() or (folder in of_others and is_session_file(path.name)):
                continue
            if search.in_name(path.relative_to(study.root).as_posix()) or search.in_file(path):
                yield path


def walk(study: Study) -> Iterator[tuple[Path, list[str]]]:
    """Each folder of the study that may hold a withdrawn participant's data, with its files."""
    own = (study.data, study.results, study.sessions, study.validation, study.validation_sessions)
    skipped = {study.locks, study.stimuli / IMAGE_FOLDER, study.stimuli / SALIENCY_FOLDER}
    skipped |= {study.cache.root / "participants", study.cache.root / "images"}
    for root in (study.root, *(folder for folder in own if folder.is_symlink())):
        for folder, subfolders, names in os.walk(root):
            subfolders[:] = [name for name in subfolders if Path(folder, name) not in skipped]
            yield Path(folder), names


def check_in_dataset(folder: Path, participant: str) -> None:
    """Raise unless they are in it, or their withdrawal has begun and may need another try."""
    with without_warnings():
        people = read_stored(folder, without=set(TABLES) - {"participants"}).participants
    known = people["participant"].tolist()
    if participant not in known and not tombstone(folder, participant).exists():
        hint = suggest(participant, known) if known else ""
        raise InputError(f"{folder}: there is no participant '{participant}' in it. {hint}")


def _withdraw_from_dataset(folder: Path, participant: str) -> Withdrawal:
    """Remove their rows and samples, the cache and the results. Later imports leave them out.

    The files that were imported are the user's, and stay.
    """
    outcome, search = Withdrawal(), IdSearch(participant)
    with lock_in(folder, "excluded"):
        check_in_dataset(folder, participant)
        _touch(tombstone(folder, participant))
        outcome.attempt(partial(_remove_rows, folder, participant))
        outcome.attempt(partial(_remove_exclusions, folder, participant))
        outcome.attempt(partial(Cache(folder / "cache").forget, participant))
        outcome.attempt(partial(delete_file, folder / "results" / PREDICTIONS_FILE))
        outcome.attempt(results_in(folder / "results").remove)
        for output in list(_outputs_within(folder)):
            outcome.attempt(partial(_remove_output, output, search))
        # The dataset's own tables are exact, and an ID such as 7 is also a number in them.
        output = dataset_in(folder)
        own = {output.manifest, *(folder / name for name in output.untouched())}
        outcome.remaining = [
            path
            for path in _files_of_dataset(folder)
            if path not in own
            and (search.in_name(path.relative_to(folder).as_posix()) or search.in_file(path))
        ]
    return outcome


def _remove_rows(folder: Path, participant: str) -> None:
    with without_warnings():
        dataset = without_participant(read_stored(folder), participant)
    # The next import keeps the tables that the user has filled in, and must still know them.
    untouched = dataset_in(folder).untouched()
    edited = [name for name in TABLES if f"{name}.csv" not in untouched]
    provenance = dataset.info.provenance
    filled_in = list(dict.fromkeys([*provenance.get("filled_in", ()), *edited]))
    info = dataset.info.model_copy(update={"provenance": provenance | {"filled_in": filled_in}})
    save_dataset(replace(dataset, info=info), folder, taken_over=TABLES)


def _remove_exclusions(folder: Path, participant: str) -> None:
    for file in (EXCLUDED_FILE, GAZE_FILE):
        if rows := read_exclusions(folder, file):
            write_exclusions(folder, [row for row in rows if row.subject[0] != participant], file)


def _outputs_within(folder: Path) -> Iterator[Output]:
    """Results and BIDS copies that were written to other places in the folder."""
    for path in _files_of_dataset(folder):
        if path.name == "record.json":
            yield results_in(path.parent)
        elif path.match(BIDS_MANIFEST.as_posix()):
            yield bids_in(path.parents[len(BIDS_MANIFEST.parts) - 1])


def _files_of_dataset(folder: Path) -> Iterator[Path]:
    """All but the cached work on other participants."""
    for parent, subfolders, names in os.walk(folder):
        if Path(parent) == folder / "cache":
            subfolders[:] = [name for name in subfolders if name not in ("participants", "images")]
        yield from (Path(parent, name) for name in sorted(names))
