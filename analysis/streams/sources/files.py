"""Telling what the user's paths hold, and reading each in its own way."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from pathlib import Path

from analysis.dataset.store import PACKAGE_FILE, load_dataset
from analysis.streams.sources import datasets, replays, tables
from analysis.streams.sources.options import ReadOptions, Recordings
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.workers import Workers

MAX_NUMBERS = 40_000_000
"""An audit reads this many at most: 20 million frames of gaze, or 1.9 million of poses."""
MAX_FILES = 10_000
_SUFFIXES = (".csv", ".tsv", ".xlsx", ".parquet", ".bsor")


def is_dataset(path: Path) -> bool:
    return (path / PACKAGE_FILE).is_file() or (path / "data" / PACKAGE_FILE).is_file()


def expand(paths: Sequence[Path]) -> list[Path]:
    """Replace each folder that is no dataset by the tables and replays in it."""
    found: list[Path] = []
    for path in paths:
        if not path.exists():
            raise InputError(f"{path}: no such file or folder. Check the path.")
        if path.is_file() or is_dataset(path):
            found.append(path)
            continue
        inside = [p for p in path.iterdir() if p.suffix.lower() in _SUFFIXES and p.name[0] != "."]
        if not inside:
            raise InputError(
                f"{path}: it holds no dataset, table or replay. A study needs `gazelab export`."
            )
        found += sorted(inside)
    if len(found) > MAX_FILES:
        raise InputError(f"These are {len(found):,} files. Give {MAX_FILES:,} at most.")
    return list({path.resolve(): path for path in found}.values())


def read_all(paths: Sequence[Path], options: ReadOptions, workers: Workers) -> Recordings:
    files, whole = expand(paths), Recordings()
    read = partial(_read, options, MAX_NUMBERS // len(files))
    for part in workers.map(read, files, "Reading"):
        whole.tracks += part.tracks
        whole.notes += [note for note in part.notes if note not in whole.notes]
        whole.simulated |= part.simulated
        whole.shortened |= part.shortened
    if not whole.tracks:
        raise InputError(f"{files[0]}: nothing in it is tracked. Check the columns' meaning.")
    counts = Counter((track.kind, *track.key) for track in whole.tracks)
    [((_, subject, recording), count)] = counts.most_common(1)
    if count > 1:
        raise InputError(
            f"Recording {recording} of subject {subject} is in {count} of the files. "
            "Give it once, or give different recordings different names."
        )
    return whole


def _read(options: ReadOptions, max_numbers: int, path: Path) -> Recordings:
    if path.is_dir():
        return datasets.read_tracks(load_dataset(path), max_numbers)
    if path.suffix.lower() == ".bsor":
        return replays.read_tracks(path, max_numbers)
    return tables.read_tracks(path, options, max_numbers)
