"""The files behind the paths that the user names, and the reading of each in a worker."""

import hashlib
import re
from collections import Counter
from collections.abc import Collection, Iterable
from contextlib import suppress
from dataclasses import dataclass
from difflib import SequenceMatcher
from itertools import groupby
from pathlib import Path

from analysis.importing.bids.runs import Run, find_root, find_runs
from analysis.importing.parts import Part
from analysis.importing.recordings import read_bids_run, read_tracker_file
from analysis.importing.settings import ReadSettings
from analysis.importing.tables.events import read_event_table
from analysis.importing.tables.gaze_table import NoGazeError
from analysis.importing.tables.joining import require_alike, require_plain
from analysis.importing.tables.recognition import read_gaze_table, recognise
from analysis.importing.tables.samples import holds_samples, read_sample_table
from analysis.io.reader import file_start
from stimuli_tools.common.cache import fill
from stimuli_tools.common.errors import GazelabError, InputError, Note
from stimuli_tools.common.files import PACKAGE_FILE, file_sha256
from stimuli_tools.common.user_table import UnlikeFilesError

SMALL_TABLE_BYTES = 300_000
BATCH_FILES = 128
FEWEST_JOINED = 8
"""Fewer small tables than this are read singly. A batch that cannot be joined is cut to this."""
_RECORDING_ENDING = re.compile(r"\.(asc|edf)(\.gz)?$", re.IGNORECASE)
_TABLE_ENDING = re.compile(r"\.(csv|tsv|xlsx)(\.gz)?$", re.IGNORECASE)
_TEXT_ENDING = re.compile(r"\.(txt|xls)(\.gz)?$", re.IGNORECASE)
"""Either a table or a recording. Data Viewer calls its tab-separated text .xls."""
_RECORDING_START = re.compile(
    rb"SR_RESEARCH|(\xef\xbb\xbf)?\s*"
    rb"(\*\*|MSG\s|START\s|[SE](FIX|SACC|BLINK) |[\d.]+\s+[-\d.])"
)
_SAMPLE_LINE = re.compile(rb"^(\d+)(?:[.,]\d+)?\t", re.MULTILINE)
_EVENT_LINE = re.compile(rb"^(MSG|[SE]FIX)\s", re.MULTILINE)
_START_LINE = re.compile(rb"^(?:START|SFIX [LR])\s+(\d+)", re.MULTILINE)


@dataclass(frozen=True)
class Source:
    """One piece of work: a table, a tracker's recording or a BIDS run."""

    path: Path
    """As the user wrote it, for messages."""
    files: tuple[Path, ...]
    """All that it consists of, with absolute paths. A recording in two has its events first."""
    participant: str = ""
    """Whose it is, going by its name."""
    is_recording: bool = False
    run: Run | None = None
    is_from_folder: bool = False


@dataclass(frozen=True)
class ReadResult:
    """Where a source's `Part` lies, or why there is none."""

    folder: Path
    was_cached: bool = False
    error: str | None = None
    holds_no_gaze: bool = False
    """Whether it is some other table that lay in a folder of the user's, which is no error."""


def find_sources(paths: Iterable[Path], others: Collection[Path]) -> list[Source]:
    """Expand folders into their files or BIDS runs. A file that is named twice counts once.

    `others` are the files and folders that other options name, which hold no gaze.
    """
    files: dict[Path, Path] = {}
    runs: dict[Path, Source] = {}
    named = set()
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder. Check the path.")
        if is_bids(path):
            for run in find_runs(path):
                runs[run.path] = Source(Path(run.path.name), tuple(run.files), run=run)
        elif path.is_dir():
            files |= {file.resolve(): file for file in _files_in(path, others)}
        else:
            files[path.resolve()] = path
            named.add(path.resolve())
    recordings = [file for file in files if _is_recording(file)]
    samples_of = _recordings_in_two(recordings)
    single = [file for file in files if file not in samples_of.values()]
    stems = {file: _common_stem(file, samples_of.get(file, file)) for file in single}
    names = _participants({file: stems[file] for file in single if file in recordings})
    names |= _participants({file: stems[file] for file in single if file not in recordings})
    sources = []
    for file in single:
        own = (file, samples_of[file]) if file in samples_of else (file,)
        sources.append(
            Source(files[file], own, names[file], file in recordings, None, file not in named)
        )
    return [*sources, *runs.values()]


def is_bids(path: Path) -> bool:
    """Whether a path is a BIDS dataset, a participant's folder in one, or a recording there."""
    if path.is_file():
        return path.name.endswith("_physio.tsv.gz")
    is_part = path.resolve() == find_root(path) or path.name.startswith(("sub-", "ses-"))
    return is_part and (find_root(path) / "dataset_description.json").is_file()


def batches(sources: list[Source]) -> list[list[Source]]:
    """Small tables that follow one another make a batch. Any other source is one by itself."""
    found = []
    for is_small, run in groupby(sources, _is_small_table):
        own = list(run)
        found += _cut(own, BATCH_FILES if is_small and len(own) >= FEWEST_JOINED else 1)
    return found


def read_batch(batch: list[Source], settings: ReadSettings, cache_folder: Path) -> list[ReadResult]:
    """A reading for each source. Those that could be read as one table share theirs."""
    if len(batch) == 1:
        return [_read_into_cache(batch, settings, cache_folder)]
    with suppress(UnlikeFilesError):
        reading = _read_into_cache(batch, settings, cache_folder)
        if not reading.error:
            return [reading] * len(batch)
    smaller = _cut(batch, FEWEST_JOINED if len(batch) > FEWEST_JOINED else 1)
    return [reading for each in smaller for reading in read_batch(each, settings, cache_folder)]


def _cut(sources: list[Source], size: int) -> list[list[Source]]:
    return [sources[start : start + size] for start in range(0, len(sources), size)]


def _is_small_table(source: Source) -> bool:
    is_text = source.path.suffix.lower() in (".csv", ".tsv", ".txt", ".xls")
    is_table = is_text and not (source.is_recording or source.run)
    return is_table and source.files[0].stat().st_size <= SMALL_TABLE_BYTES


def _read_into_cache(batch: list[Source], settings: ReadSettings, cache_folder: Path) -> ReadResult:
    """Read a source, or a batch as one table, into a folder of its own, unless it lies there."""
    source, name = batch[0], b"\0".join(bytes(each.files[0]) for each in batch)
    folder = cache_folder / hashlib.sha256(name).hexdigest()[:16]

    def as_named(text: object) -> str:
        for each in batch:
            text = str(text).replace(str(each.files[0]), str(each.path))
        return str(text)

    def write(draft: Path) -> None:
        notes: list[str] = []
        part = _read(batch, settings, draft, notes.append)
        part.info.notes = list(map(as_named, notes))
        part.info.path, part.info.sha256 = source.path, hashes[0]
        if len(batch) > 1:
            part.info.joined = list(zip((each.path for each in batch), hashes, strict=True))
        part.save()

    try:
        hashes = [file_sha256(path) for each in batch for path in each.files]
        return ReadResult(folder, was_cached=not fill(folder, [hashes, batch, settings], write))
    except GazelabError as error:
        is_other = source.is_from_folder and isinstance(error, NoGazeError)
        return ReadResult(folder, error=as_named(error), holds_no_gaze=is_other)
    except OSError as error:
        cause = f"{error.filename or source.path}: {error.strerror or error}"
        return ReadResult(
            folder, error=f"{as_named(cause)}. Check its permissions and the free space."
        )


def _read_singly(_note: str) -> None:
    """A note names its file and line, which only reading that file alone can tell."""
    raise UnlikeFilesError


def _read(batch: list[Source], settings: ReadSettings, folder: Path, note: Note) -> Part:
    source, is_joined = batch[0], len(batch) > 1
    if source.run:
        return read_bids_run(source.run, settings, folder, note)
    if source.is_recording:
        return read_tracker_file(source.files, source.participant, settings, folder, note)
    paths = [each.files[0] for each in batch]
    table = read_gaze_table(paths, settings, _read_singly if is_joined else note)
    gaze = recognise(table, [each.participant for each in batch], settings, note)
    if is_joined:
        require_plain(gaze)
        require_alike(table)
    part = read_sample_table(gaze, folder) if holds_samples(gaze) else read_event_table(gaze)
    part.folder, info = folder, part.info
    info.columns_seen, info.decimals = [*table.columns, *gaze.decimals], gaze.decimals
    info.options_used = sorted({*gaze.used, "--rows"})
    info.resolution_px = gaze.settings.resolution_px
    info.program = gaze.format.name if gaze.format.is_fixed else None
    if "--unit pupil" in gaze.used and gaze.settings.units.pupil:
        info.equipment["pupil_unit"] = gaze.settings.units.pupil
    return part


def _files_in(folder: Path, others: Collection[Path]) -> list[Path]:
    """A folder's recordings or, if it has none, its tables."""
    found = sorted(path for path in folder.rglob("[!.~]*") if path.is_file())
    # Hidden folders hold copies, such as Jupyter's .ipynb_checkpoints.
    found = [p for p in found if not any(n.startswith(".") for n in p.relative_to(folder).parts)]
    recordings: dict[tuple[Path, str], Path] = {}
    # An EDF file is left out where its ASC conversion lies beside it.
    for path in sorted(found, key=lambda path: path.suffix.lower() == ".edf"):
        if _RECORDING_ENDING.search(path.name):
            recordings.setdefault((path.parent, _stem(path)), path)
    if recordings:
        return sorted(recordings.values())
    datasets = [path.parent for path in found if path.name == PACKAGE_FILE]
    skipped = [
        path.resolve() for path in (*others, *datasets) if path.resolve() != folder.resolve()
    ]
    tables = [
        path
        for path in found
        if _TABLE_ENDING.search(path.name) or _TEXT_ENDING.search(path.name)
        if not any(map(path.resolve().is_relative_to, skipped))
    ]
    if not tables:
        raise InputError(
            f"{folder} holds no recording and no table, and is no BIDS dataset. Name a folder of "
            "ASC, EDF, CSV, TSV, txt or xlsx files."
        )
    return tables


def _is_recording(path: Path) -> bool:
    if _RECORDING_ENDING.search(path.name):
        return True
    return not _TABLE_ENDING.search(path.name) and bool(_RECORDING_START.match(file_start(path)))


def _recordings_in_two(recordings: list[Path]) -> dict[Path, Path]:
    """For each file of ``edf2asc -e``, that of ``edf2asc -s`` which begins at the same time."""
    first_sample_ms, first_start_ms = {}, {}
    for path in recordings:
        text = file_start(path, 200_000)
        sample, start = _SAMPLE_LINE.search(text), _START_LINE.search(text)
        if sample and not _EVENT_LINE.search(text):
            first_sample_ms[path] = int(sample[1])
        elif start and not sample:
            first_start_ms[path] = int(start[1])
    # People's clocks hardly ever agree. Where they do, the more similar names belong together.
    pairs = [
        (SequenceMatcher(None, str(events), str(samples)).ratio(), events, samples)
        for events, start_ms in first_start_ms.items()
        for samples, sample_ms in first_sample_ms.items()
        if abs(start_ms - sample_ms) < 100
    ]
    samples_of: dict[Path, Path] = {}
    for _, events, samples in sorted(pairs, reverse=True):
        if events not in samples_of and samples not in samples_of.values():
            samples_of[events] = samples
    return samples_of


def _stem(path: Path) -> str:
    return Path(re.sub(r"(?i)\.gz$", "", path.name)).stem


def _common_stem(one: Path, other: Path) -> str:
    """What two names share: p01 of p01_events and p01_samples."""
    ours, theirs = (re.findall(r"[_. -]*[^_. -]+|[_. -]+", _stem(path)) for path in (one, other))
    shared = "".join(word for word in ours if word in theirs)
    return shared if one == other else shared.strip("_. -") or _stem(one)


def _participants(stems: dict[Path, str]) -> dict[Path, str]:
    """Name each file by its stem or, where files share one, also by their folders."""
    names = dict(stems)
    for depth in range(max((len(path.parents) for path in stems), default=0)):
        counts = Counter(names.values())
        for path in (path for path in stems if counts[names[path]] > 1):
            twins = [p for p in stems if p.parent == path.parent and stems[p] == stems[path]]
            if len(twins) > 1:
                raise InputError(
                    f"{twins[0]} and {twins[1].name} look like one recording in two forms. "
                    "Import one of them."
                )
            names[path] = "/".join([*path.parent.parts[-depth - 1 :], stems[path]])
    return names
