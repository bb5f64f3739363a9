"""Reading one source in a worker: through the cache, and with its failure as a result."""

import hashlib
from dataclasses import dataclass
from pathlib import Path

from analysis.importing.options import ImportOptions
from analysis.importing.part import Part
from analysis.importing.recordings import read_bids_run, read_tracker_file
from analysis.importing.sources import Source
from analysis.importing.tables.events import read_event_table
from analysis.importing.tables.recognition import open_gaze_table
from analysis.importing.tables.samples import holds_samples, read_sample_report
from stimuli_tools.common.cache import fill
from stimuli_tools.common.errors import GazelabError
from stimuli_tools.common.files import file_sha256
from stimuli_tools.common.notes import Note


@dataclass(frozen=True)
class Reading:
    """Where a source's `Part` lies, or why there is none."""

    folder: Path
    was_cached: bool = False
    error: str | None = None


def read_source(source: Source, options: ImportOptions, cache_folder: Path) -> Reading:
    """Read a source into a folder of its own, unless it lies there already."""
    folder = cache_folder / hashlib.sha256(bytes(source.absolute)).hexdigest()[:16]

    def as_named(text: object) -> str:
        return str(text).replace(str(source.absolute), str(source.path))

    def write(draft: Path) -> None:
        notes: list[str] = []
        part = _read(source, options, draft, notes.append)
        part.info.notes = list(map(as_named, notes))
        part.info.path, part.info.sha256 = source.path, hashes[0]
        part.save()

    try:
        hashes = [file_sha256(path) for path in source.files]
        return Reading(folder, was_cached=not fill(folder, [hashes, source, options], write))
    except GazelabError as error:
        return Reading(folder, error=as_named(error))
    except OSError as error:
        cause = f"{error.filename or source.path}: {error.strerror or error}"
        return Reading(
            folder, error=f"{as_named(cause)}. Check its permissions and the free space."
        )


def _read(source: Source, options: ImportOptions, folder: Path, note: Note) -> Part:
    if source.run:
        return read_bids_run(source.run, options, folder, note)
    if source.is_recording:
        return read_tracker_file(source.absolute, source.participant, options, folder, note)
    table, options, seen = open_gaze_table(source.absolute, source.participant, options, note)
    if holds_samples(table, options.columns):
        part = read_sample_report(table, options, folder)
    else:
        part = read_event_table(table, options)
    part.folder, part.info.columns_seen = folder, seen
    part.info.resolution_px = options.resolution_px
    return part
