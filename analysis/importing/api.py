"""`import_files`, and the options that it shares with the command."""

import logging
import os
from collections.abc import Iterable, Mapping
from pathlib import Path
from typing import Any

from analysis.dataset.store import load_dataset
from analysis.dataset.tables import Dataset
from analysis.importing.importer import run_import
from analysis.importing.options import parse_options
from stimuli_tools.common.errors import options_as_keywords
from stimuli_tools.common.notes import warn
from stimuli_tools.common.workers import Workers

File = str | os.PathLike[str]
MOST_NOTES = 10


@options_as_keywords()
def import_files(
    paths: File | Iterable[File],
    out: File,
    *,
    column: Mapping[str, str] | Iterable[str] = (),
    unit: Mapping[str, str] | Iterable[str] = (),
    lost: float | str | Iterable[float | str] = (),
    trials: File | None = None,
    participants: File | None = None,
    images: File | None = None,
    areas: File | Iterable[File] = (),
    placement: File | None = None,
    rig: File | None = None,
    resolution: str | tuple[int, int] | None = None,
    levels: int | None = None,
    rating_of: str | None = None,
    start_message: str | None = None,
    end_message: str | None = None,
    settings: File | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
) -> Dataset:
    r"""Make a dataset from the recordings and tables of other software, as ``gazelab import`` does.

    Each option is the command's of that name.

    Parameters
    ----------
    paths
        Recordings or folders of them, tables of events or samples, or BIDS datasets.
    out
        The dataset's folder.
    column
        Which of your columns is which of ours, as in ``{"x_px": "PosX"}`` or ``["x_px=PosX"]``.
    unit
        As in ``{"time": "s", "position": "share"}``. By default, ms and pixels.
    lost
        What stands for lost gaze, beside the usual marks.
    trials, participants
        Sheets to join.
    images, areas, placement
        The folder of the images; tables, ``.ias`` files or masks of areas; where the images lay.
    rig, resolution
        A rig.toml with the screen's geometry, or else the screen's width and height in pixels.
    levels, rating_of
        The size of the rating scale, and what is rated if not privacy.
    start_message, end_message
        How the messages begin that start and end the stimulus.
    settings
        A study.toml to take the scale and the event settings from. Its extensions do not run.
    jobs, scheduler
        The number of processes, or the address of a Dask scheduler.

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
    options = parse_options(
        column=_pairs(column),
        unit=_pairs(unit),
        lost=[str(value) for value in _several(lost)],
        rig=_path(rig),
        resolution="x".join(map(str, _several(resolution))) if resolution else None,
        levels=levels,
        rating_of=rating_of,
        start_message=start_message,
        end_message=end_message,
        settings=_path(settings),
    )
    outcome = run_import(
        [Path(path) for path in _several(paths)],
        Path(out),
        options,
        trials=_path(trials),
        participants=_path(participants),
        images=_path(images),
        areas=[Path(path) for path in _several(areas)],
        placement=None if placement is None else str(placement),
        workers=Workers(jobs, scheduler),
    )
    for note in outcome.notes[:MOST_NOTES]:
        logging.getLogger("gazelab").warning(note)
    if more := len(outcome.notes[MOST_NOTES:]):
        logging.getLogger("gazelab").warning("%d more notes are in the dataset's info.notes.", more)
    for failure in outcome.failures:
        warn(f"Not imported: {failure}")
    return load_dataset(out)


def _several(values: Any) -> list[Any]:
    if values is None:
        return []
    return [values] if isinstance(values, str | os.PathLike | int | float) else list(values)


def _pairs(pairs: Mapping[str, str] | Iterable[str]) -> list[str]:
    if isinstance(pairs, Mapping):
        return [f"{name}={value}" for name, value in pairs.items()]
    return _several(pairs)


def _path(file: File | None) -> Path | None:
    return None if file is None else Path(file)
