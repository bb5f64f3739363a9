"""What needs the samples: precision, loss and the pupil. One participant is in memory at a time."""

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
from analysis.dataset.tables import Dataset
from analysis.events.timing import usual_step_ms
from analysis.features import pupil
from analysis.features.settings import FeatureSettings
from stimuli_tools.common import gaze_quality
from stimuli_tools.common.cache import Cache, fill
from stimuli_tools.common.files import file_sha256
from stimuli_tools.common.workers import Workers
from stimuli_tools.geometry import Screen

QUALITY_COLUMNS = ("eye_data_loss", "effective_rate_hz", "rms_s2s_deg", "std_deg")
COURSE_COLUMNS = ("time_ms", "change", "corrected_change")
"""In percent of the baseline. The corrected change allows for gaze position."""
COURSE_START_MS = -500


class SampleMeasures(NamedTuple):
    """Two tables, each indexed by trial."""

    quality: pd.DataFrame
    pupil_course: pd.DataFrame


class _Piece(NamedTuple):
    """One participant's work. Trials are numbered from 0, so others do not affect the cache."""

    path: Path
    trials: pd.DataFrame
    fixations: pd.DataFrame
    phases: pd.DataFrame
    shifts_px: Shifts
    screens: list[Screen | None]
    """Of each trial."""
    settings: FeatureSettings
    cache_folder: Path | None


def measure_samples(
    dataset: Dataset,
    eye: pd.Series,
    windows: pd.DataFrame,
    fixations: pd.DataFrame,
    settings: FeatureSettings,
    workers: Workers,
    cache: Cache | None,
) -> SampleMeasures:
    """Measure every trial that has samples. All indexes are the trial's row in the dataset.

    Data loss is that between each of the `windows`' ``from_ms`` and ``to_ms``, in the measured
    phases or in ``any_phase``.
    """
    trials = dataset.trials[["participant", "task", "trial"]].assign(eye=eye).join(windows)
    fixations = fixations[["start_ms", "duration_ms"]]
    screens, rows, pieces = dataset.screens(), [], []
    for participant, own in trials.groupby("participant"):
        path = dataset.sample_files.get(participant)
        if path:
            numbers = own.index.get_indexer(fixations.index)
            folder = cache.of_participant(participant, "samples-measured") if cache else None
            own_fixations = fixations.set_axis(numbers)[numbers >= 0]
            rows.append(own.index)
            pieces.append(
                _Piece(
                    path,
                    own.reset_index(drop=True),
                    own_fixations,
                    further_phases(dataset.phases, participant),
                    shifts_of(dataset.trials, participant),
                    [screens[row] for row in own.index],
                    settings,
                    folder,
                )
            )
    results = workers.map(_measure_or_recall, pieces, "Pupil and precision")
    quality, course = [_table([], QUALITY_COLUMNS)], [_table([], COURSE_COLUMNS)]
    for own_rows, result in zip(rows, results, strict=True):
        quality.append(result.quality.set_axis(own_rows[result.quality.index]))
        course.append(result.pupil_course.set_axis(own_rows[result.pupil_course.index]))
    return SampleMeasures(pd.concat(quality).reindex(trials.index), pd.concat(course))


def _measure_or_recall(piece: _Piece) -> SampleMeasures:
    if piece.cache_folder is None or not piece.path.is_file():  # Reading says that it is gone.
        return _measure(piece)

    def write(folder: Path) -> None:
        for name, table in _measure(piece)._asdict().items():
            table.to_parquet(folder / f"{name}.parquet", index=True)

    tables = piece.trials.to_csv(), piece.fixations.to_csv(), piece.phases.to_csv(index=False)
    about = list(piece.shifts_px.items()), piece.screens, piece.settings
    fill(piece.cache_folder, [file_sha256(piece.path), *tables, *about], write)
    names = SampleMeasures._fields
    return SampleMeasures(*(pd.read_parquet(piece.cache_folder / f"{n}.parquet") for n in names))


def _measure(piece: _Piece) -> SampleMeasures:
    of_eyes = [name for name in sample_columns(piece.path) if name.startswith(("left_", "right_"))]
    samples = read_samples(piece.path, ["phase", "time_ms", "tracked", *of_eyes])
    samples = shifted(samples, piece.shifts_px)
    places = samples.groupby(["task", "trial"], observed=True).indices
    all_shown, pupils = (
        is_measured(samples, piece.phases),
        pupil.PupilSamples(samples, piece.settings),
    )
    positions = {
        eye: samples[[f"{eye}_x_px", f"{eye}_y_px"]].to_numpy().T
        for eye in ("left", "right")
        if f"{eye}_x_px" in samples
    }
    is_placed = any(np.isfinite(x_px).any() for x_px, _ in positions.values())
    all_tracked = None if is_placed else is_tracked(samples)
    spans_ms, quality, course = piece.fixations.to_numpy(), [], []
    for trial in piece.trials.itertuples():
        number, rows = trial.Index, places.get((trial.task, trial.trial))
        if rows is None or not all_shown[rows].any():
            continue
        time_ms, shown = pupils.time_ms[rows], all_shown[rows]
        judged = (shown | trial.any_phase) & (time_ms >= trial.from_ms) & (time_ms < trial.to_ms)
        judged = judged if judged.any() else shown
        if all_tracked is not None:
            quality.append([[number, 1 - all_tracked[rows][judged].mean(), *[np.nan] * 3]])
        elif positions and (is_placed or "aoi" not in sample_columns(piece.path)):
            eye = trial.eye
            if eye not in positions:
                eye = min(positions, key=lambda side: np.isnan(positions[side][0, rows]).sum())
            x_px, y_px = positions[eye][:, rows].astype(float)
            screen, own_spans_ms = piece.screens[number], spans_ms[piece.fixations.index == number]
            measured = _quality(time_ms, x_px, y_px, shown, judged, own_spans_ms, screen)
            quality.append([[number, *measured]])
        if pupils.eyes:
            course += _pupil_change(pupils, trial, rows, shown)
    return SampleMeasures(_table(quality, QUALITY_COLUMNS), _table(course, COURSE_COLUMNS))


def is_tracked(samples: pd.DataFrame) -> np.ndarray | None:
    """Whether each sample saw an eye, by its mark, position or pupil. None if unknown."""
    if "tracked" in samples and samples["tracked"].notna().any():
        return samples["tracked"].fillna(False).to_numpy(bool)
    for ending in ("_x_px", "_pupil"):
        is_known = samples.filter(regex=f"{ending}$").notna().any(axis="columns")
        if is_known.any():
            return is_known.to_numpy()
    return None


def _pupil_change(
    pupils: pupil.PupilSamples, trial: Any, rows: np.ndarray, shown: np.ndarray
) -> list[np.ndarray]:
    """The trial's block of `COURSE_COLUMNS`, if it has a baseline and enough of a size."""
    # Cleaning looks both ways, and would carry the screen of the answer into the features.
    end = np.flatnonzero(shown)[-1] + 1
    # The pupil is slow, so its course runs on through the pauses between measured phases.
    rows, shown = rows[:end], np.maximum.accumulate(shown[:end])
    time_ms, settings = pupils.time_ms[rows], pupils.settings
    (size, _), corrected = pupils.of_trial(rows, trial.eye)
    baseline = pupil.baseline(time_ms, size, settings)
    if not (baseline > 0 and pupil.is_mostly_known(size[shown])):
        return []
    kept = shown | (time_ms < 0) & (time_ms >= COURSE_START_MS)
    smooth = pupil.smoothed(time_ms, size, settings.pupil_smoothing_hz)
    middles_ms, means = pupil.in_bins(time_ms[kept], smooth[kept])
    change = corrected_change = 100 * (means / baseline - 1)
    if corrected is not size:  # Only its mean is used, so it needs no smoothing.
        means = pupil.in_bins(time_ms[kept], corrected[kept])[1]
        corrected_change = 100 * (means / pupil.baseline(time_ms, corrected, settings) - 1)
    return [
        np.column_stack([np.full(len(means), trial.Index), middles_ms, change, corrected_change])
    ]


def _quality(
    time_ms: np.ndarray,
    x_px: np.ndarray,
    y_px: np.ndarray,
    shown: np.ndarray,
    judged: np.ndarray,
    fixations: np.ndarray,
    screen: Screen | None,
) -> list[float]:
    """The `QUALITY_COLUMNS`. Precision is the median over the fixations' starts and durations."""
    loss_in_window = gaze_quality.data_loss(x_px[judged])
    is_pause = ~shown & np.maximum.accumulate(shown) & np.maximum.accumulate(shown[::-1])[::-1]
    paused_ms = np.diff(time_ms)[is_pause[:-1]].sum()
    time_ms, x_px, y_px = time_ms[shown], x_px[shown], y_px[shown]
    loss = gaze_quality.data_loss(x_px)
    if loss == 1 and len(fixations):
        loss = loss_in_window = np.nan  # The eye was tracked, but its samples are not in pixels.
    span_ms = time_ms[-1] - time_ms[0] - paused_ms
    seen = len(time_ms) * (1 - loss)
    rate_hz = 1000 * seen / (span_ms + usual_step_ms(time_ms)) if span_ms > 0 else np.nan
    precision = []
    if screen:
        x_deg, y_deg = screen.to_deg(x_px, y_px)
        for start, end in np.searchsorted(time_ms, fixations.cumsum(axis=1)):
            x, y = x_deg[start:end], y_deg[start:end]
            rms = gaze_quality.rms_s2s_deg(x, y)
            if np.isfinite(rms):
                precision.append((rms, gaze_quality.std_deg(x, y)))
    medians = np.median(precision, axis=0) if precision else (np.nan, np.nan)
    return [loss_in_window, rate_hz, *medians]


def _table(blocks: list, columns: tuple[str, ...]) -> pd.DataFrame:
    """Stack blocks of rows, whose first column is the index."""
    values = np.concatenate([np.empty((0, len(columns) + 1)), *blocks])
    return pd.DataFrame(values[:, 1:], index=values[:, 0].astype(int), columns=list(columns))
