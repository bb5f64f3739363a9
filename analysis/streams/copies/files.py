"""A privatised copy of each of the user's files, in its own form."""

from collections.abc import Mapping, Sequence
from pathlib import Path

from analysis.dataset.store import load_dataset
from analysis.streams.copies import datasets, replays, tables
from analysis.streams.mechanisms.base import Mechanism
from analysis.streams.privatization import require_mechanisms
from analysis.streams.sources.files import expand
from analysis.streams.sources.options import ReadOptions
from analysis.streams.tracks import Kind
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.workers import Workers


def privatize_all(
    paths: Sequence[Path],
    out: Path,
    mechanisms: Mapping[Kind, Mechanism],
    options: ReadOptions,
    keep: Sequence[str],
    seed: int | None,
    workers: Workers,
) -> list[str]:
    """Write one file or dataset to `out`, or several into it. Return what the user should know."""
    files, notes = expand(paths), []
    is_one = files == list(paths[:1]) and (files[0].is_dir() or bool(out.suffix))
    targets = [out if is_one else out / _name_of_copy(file) for file in files]
    if len({str(target).casefold() for target in targets}) < len(targets):
        raise InputError("Two of the files have the same name. Privatise them one by one.")
    for target in targets:
        refuse_existing(target)
    for file, target in zip(files, targets, strict=True):
        if file.is_dir():
            require_mechanisms(["gaze"], mechanisms, str(file))
            dataset, gaze = load_dataset(file), mechanisms["gaze"]
            notes += datasets.write_private(dataset, target, gaze, keep, seed, workers)
        elif file.suffix.lower() == ".bsor":
            notes += replays.write_private(file, target, mechanisms, seed)
        else:
            notes += tables.write_private(file, target, mechanisms, options, keep, seed)
    return list(dict.fromkeys(notes))


def refuse_existing(target: Path) -> None:
    if target.is_file():
        raise InputError(
            f"{target} exists, and is never overwritten. Choose another place.", option="out"
        )


def _name_of_copy(path: Path) -> str:
    is_kept = path.is_dir() or path.suffix.lower() in (".parquet", ".bsor")
    return path.resolve().name if is_kept else f"{path.stem}.csv"
