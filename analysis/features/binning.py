"""Bins of time that count from each trial's zero, and the pupil's size in them."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.dataset.sample_files import (
    Shifts,
    further_phases,
    is_measured,
    read_samples,
    sample_columns,
    shifted,
    shifts_of,
)
from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.tables import Dataset
from analysis.features import pupil
from analysis.features.samples import COURSE_START_MS
from analysis.features.settings import FeatureSettings
from stimuli_tools.common.errors import UnsupportedError
from stimuli_tools.common.workers import Workers


@dataclass(frozen=True)
class Bins:
    """Bins that have an edge at each trial's zero. One counts if half of it has data."""

    width_ms: float
    zeros_ms: pd.Series
    """By the trial's row, from stimulus onset. Trials without one get no bins."""
    window_ms: tuple[float, float] | None = None

    def edges_ms(self, row: int, start_ms: float, end_ms: float) -> np.ndarray:
        """From stimulus onset, for a trial whose data span these times. The outer are cut."""
        zero_ms = self.zeros_ms[row]
        if self.window_ms:
            start_ms = max(start_ms, zero_ms + self.window_ms[0])
            end_ms = min(end_ms, zero_ms + self.window_ms[1])
        first = np.ceil((start_ms - zero_ms) / self.width_ms - 0.5)
        last = np.floor((end_ms - zero_ms) / self.width_ms + 0.5)
        numbers = np.arange(first, last + 1) if last > first else np.empty(0)
        return (zero_ms + numbers * self.width_ms).clip(start_ms, end_ms)

    def middles_ms(self, row: int, edges_ms: np.ndarray) -> np.ndarray:
        """From the trial's zero."""
        inside_ms = (edges_ms[1:] + edges_ms[:-1]) / 2 - self.zeros_ms[row]
        return (np.floor(inside_ms / self.width_ms) + 0.5) * self.width_ms


class Piece(NamedTuple):
    """One participant's work: their samples, their measured phases and rows about their trials."""

    path: Path
    phases: pd.DataFrame
    rows: pd.DataFrame
    shifts_px: Shifts


def pupil_course(
    dataset: Dataset, eye: pd.Series, bins: Bins, settings: FeatureSettings, workers: Workers
) -> pd.DataFrame:
    """The pupil in each bin, and the baseline of the trial's zero, in the tracker's unit.

    The ``corrected`` columns allow for gaze position. The index is the trial's row.
    """
    trials = pd.DataFrame({"row": bins.zeros_ms.index}).join(eye.rename("eye"), on="row")
    work = partial(_pupil_of_samples, bins=bins, settings=settings)
    parts = each_participant(dataset, workers, work, trials, "Pupil over time")
    columns = ["time_ms", "size", "baseline", "corrected", "corrected_baseline", "interpolated"]
    table = stacked(parts, columns, "The pupil cannot be followed: no trial has samples of it.")
    return table.sort_index(kind="stable")


def each_participant(
    dataset: Dataset,
    workers: Workers,
    work: Callable[[Piece], list[np.ndarray]],
    table: pd.DataFrame,
    title: str,
) -> list[np.ndarray]:
    """Give `work` each file of samples, with the rows of `table` that are about its trials."""
    files = dataset.sample_files
    table = table.join(dataset.trials[TRIAL_KEY], on="row")
    pieces = [
        Piece(
            files[name], further_phases(dataset.phases, name), rows, shifts_of(dataset.trials, name)
        )
        for name, rows in table.groupby("participant")
        if name in files
    ]
    return [part for result in workers.map(work, pieces, title) for part in result]


def _pupil_of_samples(piece: Piece, bins: Bins, settings: FeatureSettings) -> list[np.ndarray]:
    of_eyes = [name for name in sample_columns(piece.path) if name.startswith(("left_", "right_"))]
    samples, places = read_trials(piece, of_eyes)
    pupils, shown, parts = pupil.PupilSamples(samples, settings), samples["shown"].to_numpy(), []
    for trial in piece.rows.itertuples() if pupils.eyes else ():
        rows = places.get((trial.task, trial.trial))
        if rows is None:
            continue
        time_ms = pupils.time_ms[rows]
        edges_ms = sample_edges_ms(bins, trial.row, time_ms, shown[rows], COURSE_START_MS)
        if not len(edges_ms):
            continue
        (size, is_filled), corrected = pupils.of_trial(rows, trial.eye)
        columns = []
        for each in [size] if corrected is size else [size, corrected]:
            smooth = pupil.smoothed(time_ms, each, settings.pupil_smoothing_hz)
            baseline = pupil.baseline(time_ms - bins.zeros_ms[trial.row], each, settings)
            columns += [bin_means(time_ms, smooth, edges_ms), np.full(len(edges_ms) - 1, baseline)]
        filled = bin_means(time_ms, np.where(np.isnan(size), np.nan, is_filled), edges_ms)
        if pupil.is_mostly_known(columns[0]):
            middles_ms = bins.middles_ms(trial.row, edges_ms)
            parts.append(block(trial.row, middles_ms, *columns[:2], *columns[-2:], filled))
    return parts


def read_trials(piece: Piece, columns: list[str]) -> tuple[pd.DataFrame, dict[Any, np.ndarray]]:
    """The samples, ``shown`` in the measured phases, and each trial's rows in order of time."""
    samples = shifted(read_samples(piece.path, ["phase", "time_ms", *columns]), piece.shifts_px)
    samples["shown"] = is_measured(samples, piece.phases)
    time_ms = samples["time_ms"].to_numpy()
    places = samples.groupby(["task", "trial"], observed=True).indices
    return samples, {
        key: rows[time_ms[rows].argsort(kind="stable")] for key, rows in places.items()
    }


def sample_edges_ms(
    bins: Bins, row: int, time_ms: np.ndarray, shown: np.ndarray, earliest_ms: float
) -> np.ndarray:
    """A window reaches into any phase. Without one, bins end with the stimulus or the samples."""
    zero_ms, step_ms = bins.zeros_ms[row], np.median(np.diff(time_ms)) if len(time_ms) > 1 else 0
    start_ms, end_ms = time_ms[0], time_ms[-1]
    if not bins.window_ms:
        start_ms = max(start_ms, min(0, zero_ms + earliest_ms))
        if shown.any() and zero_ms < time_ms[shown][-1]:
            end_ms = time_ms[shown][-1]
    return bins.edges_ms(row, start_ms, end_ms + step_ms)


def bin_sums(time_ms: np.ndarray, values: np.ndarray, edges_ms: np.ndarray) -> np.ndarray:
    so_far = np.concatenate([[0], values.cumsum()])[time_ms.searchsorted(edges_ms)]
    return so_far[1:] - so_far[:-1]


def bin_means(time_ms: np.ndarray, values: np.ndarray, edges_ms: np.ndarray) -> np.ndarray:
    """The mean of the known values in each bin, and NaN where there is none."""
    is_known = ~np.isnan(values)
    sums = bin_sums(time_ms, np.where(is_known, values, 0), edges_ms)
    counts = bin_sums(time_ms, is_known, edges_ms)
    return np.divide(sums, counts, out=np.full(len(sums), np.nan), where=counts > 0)


def block(number: int, *columns: np.ndarray) -> np.ndarray:
    return np.column_stack([np.full(len(columns[0]), number), *columns])


def stacked(parts: list[np.ndarray], columns: list[str], lack: str) -> pd.DataFrame:
    if not parts:
        raise UnsupportedError(lack)
    values = np.concatenate(parts)
    return pd.DataFrame(values[:, 1:], values[:, 0].astype(int), columns)
