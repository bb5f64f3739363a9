"""Events detected anew from tidy samples: for a webcam's rate, and for a single new trial."""

from collections.abc import Iterator
from contextlib import contextmanager
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import pandas as pd

from analysis.dataset.sample_events import events_of_samples
from analysis.dataset.schema import EVENT_TABLES, TABLES
from analysis.dataset.tables import Dataset
from analysis.events.settings import EventSettings
from stimuli_tools.common.cache import Cache, fill
from stimuli_tools.common.errors import InputError, UnsupportedError
from stimuli_tools.common.files import file_sha256
from stimuli_tools.common.workers import Workers
from stimuli_tools.geometry import Screen

LOW_RATE_HZ = 30


def downsample(samples: pd.DataFrame, rate_hz: float) -> pd.DataFrame:
    """Keep each trial's first sample of every frame. A slow camera does not filter either."""
    frames = samples[["task", "trial"]].assign(frame=samples["time_ms"] * rate_hz // 1000)
    return samples[~frames.duplicated()].reset_index(drop=True)


def stimulus_events(
    samples: pd.DataFrame, screen: Screen | None, settings: EventSettings
) -> dict[str, pd.DataFrame]:
    """The fixations, saccades and blinks of each trial's stimulus phase, for each eye there."""
    tables = events_of_samples(samples[samples["phase"] == "stimulus"], screen, settings)
    return {name: table for name, table in tables.items() if len(table)}


class _Recording(NamedTuple):
    samples: Path
    tasks: list[str]
    folder: Path


@contextmanager
def at_low_rate(
    dataset: Dataset,
    trials: pd.DataFrame,
    settings: EventSettings,
    workers: Workers,
    cache: Cache | None,
) -> Iterator[Dataset]:
    """These `trials` as a tracker of 30 Hz would have given them, in the same order."""
    info, files = dataset.info, dataset.sample_files
    if not (people := sorted(set(trials["participant"]) & set(files))):
        raise UnsupportedError("the dataset has events but no samples")
    with TemporaryDirectory(prefix="gazelab-") as temporary:
        cache, tasks = cache or Cache(Path(temporary)), sorted(set(trials["task"]))
        pieces = [_Recording(files[p], tasks, cache.of_participant(p, "30hz")) for p in people]
        work = partial(_slow_down, screen=info.screen, settings=settings)
        try:
            workers.map(work, pieces, f"Down-sampling to {LOW_RATE_HZ} Hz")
        except InputError as reason:
            raise UnsupportedError(str(reason).rstrip(".")) from None
        tables = {"trials": trials[list(TABLES["trials"])]}
        for name in EVENT_TABLES.values():
            paths = [piece.folder / f"{name}.parquet" for piece in pieces]
            if parts := [pd.read_parquet(path) for path in paths if path.exists()]:
                tables[name] = pd.concat(parts)
        slow = {
            p: piece.folder / "samples.parquet" for p, piece in zip(people, pieces, strict=True)
        }
        yield Dataset.from_tables(info, tables, slow)


def _slow_down(recording: _Recording, screen: Screen | None, settings: EventSettings) -> None:
    def write(folder: Path) -> None:
        samples = pd.read_parquet(recording.samples, filters=[("task", "in", recording.tasks)])
        samples = downsample(samples, LOW_RATE_HZ)
        for name, table in {
            "samples": samples,
            **stimulus_events(samples, screen, settings),
        }.items():
            table.to_parquet(folder / f"{name}.parquet", index=False)

    inputs = [file_sha256(recording.samples), recording.tasks, screen, settings]
    fill(recording.folder, inputs, write)
