"""Looks and pupil size in bins of time, counted from stimulus onset or from a message."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from analysis.dataset.schema import TRIAL_KEY
from analysis.features import pupil
from analysis.features.areas import BOX, shown_areas
from analysis.features.epochs import during_stimulus
from analysis.features.samples import COURSE_START_MS
from analysis.features.settings import FeatureSettings
from analysis.features.trial_events import TrialEvents
from stimuli_tools.common.errors import InputError, UnsupportedError
from stimuli_tools.common.settings import suggest
from stimuli_tools.common.workers import Workers

AREA_KINDS = ("aoi", "category", "aoi_is_private")
MAX_ROWS = 20_000_000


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


def checked_request(
    measure: str, bin_ms: float, window_ms: Sequence[float] | None, per: str
) -> tuple[float, float] | None:
    """Refuse what a user may mistype, and return the window as two numbers."""
    for name, value, valid in (("measure", measure, ("looks", "pupil")), ("per", per, AREA_KINDS)):
        if value not in valid:
            raise InputError(f"{name} is '{value}'. {suggest(str(value), valid)}")
    if not 1 <= bin_ms <= 600_000:
        raise InputError(f"bin_ms is {bin_ms}. Give a width in milliseconds, such as 50.")
    if window_ms is None:
        return None
    if np.shape(window_ms) != (2,) or not window_ms[0] < window_ms[1]:
        raise InputError(
            f"{window_ms!r} is no window. Give a start and a later end in milliseconds."
        )
    return float(window_ms[0]), float(window_ms[1])


def looks(events: TrialEvents, bins: Bins, per: str = "aoi") -> pd.DataFrame:
    """The share of each bin spent in each area, or in each kind of area. Indexed by row.

    As for dwell, fixations decide where they and the areas have positions, and otherwise the names
    on the samples.
    """
    areas = shown_areas(events.dataset).rename(columns={"is_private": "aoi_is_private"})
    areas = areas[areas["row"].isin(bins.zeros_ms.index)].dropna(subset=per)
    if areas.empty:
        lack = "areas of interest" if per == "aoi" else f"area with a value of {per}"
        raise UnsupportedError(f"The trials have no {lack}, so there are no looks to count.")
    is_new = np.ones(len(areas), bool) if per == "aoi" else ~areas.duplicated(["row", per])
    kinds = areas[is_new].reset_index(drop=True)
    on = ["row", "area" if per == "aoi" else per]
    areas = areas.merge(kinds[on].reset_index(names="kind"), on=on)
    _require_few(kinds["row"], events, bins)

    has_box = events.dataset.aois[BOX].notna().all(axis="columns").to_numpy()[areas["area"]]
    placed = events.whole_fixations.dropna(subset="x_px").index
    named = areas[~areas["row"].isin(areas["row"][has_box & areas["row"].isin(placed)])]
    parts = _each_participant(events, _looks_of_samples, named, bins, "Looks over time")
    sampled = kinds["row"][np.concatenate([[], *(part[:, 0] for part in parts)]).astype(int)]
    parts += _looks_of_fixations(events, areas[~areas["row"].isin(sampled.unique())], bins)
    table = _stacked(parts, ["time_ms", "looks"], "No gaze has both a time and a place to follow.")
    about = ["image", "is_target", *AREA_KINDS] if per == "aoi" else [per]
    table = kinds[["row", *about]].join(table, how="inner").reset_index(names="kind")
    table = table.sort_values(["row", "time_ms", "kind"]).set_index("row").rename_axis(None)
    return table[["time_ms", *about, "looks"]]


def pupil_sizes(events: TrialEvents, bins: Bins) -> pd.DataFrame:
    """The pupil's change from the size before each trial's zero, in percent. Indexed by row."""
    trials = pd.DataFrame({"row": bins.zeros_ms.index}).join(events.eye.rename("eye"), on="row")
    _require_few(trials["row"], events, bins)
    work = partial(_pupil_of_samples, settings=events.settings)
    parts = _each_participant(events, work, trials, bins, "Pupil over time")
    columns = ["time_ms", "pupil", "interpolated"]
    table = _stacked(
        parts, columns, "The pupil cannot be followed: no trial has samples of it with a baseline."
    )
    return table.sort_index(kind="stable")


def _require_few(rows: pd.Series, events: TrialEvents, bins: Bins) -> None:
    spans_ms = 1000 * events.duration_s.fillna(0)
    if bins.window_ms:
        spans_ms = spans_ms.clip(upper=np.ptp(bins.window_ms))
    if (count := spans_ms[rows].sum() / bins.width_ms) > MAX_ROWS:
        raise UnsupportedError(
            f"The time course would have {count:,.0f} rows, and the limit is {MAX_ROWS:,}. Choose "
            "wider bins, a window, fewer trials, or categories in place of single areas."
        )


def _looks_of_fixations(events: TrialEvents, areas: pd.DataFrame, bins: Bins) -> list[np.ndarray]:
    fixations = events.fixations[["start_ms", "duration_ms"]].reset_index(names="row").dropna()
    inside = events.hits.join(fixations, on="fixation", how="inner").merge(areas)
    inside = inside.drop_duplicates(["fixation", "kind"])
    starts_ms = inside["start_ms"].to_numpy()
    durations_ms, of_kind = inside["duration_ms"].to_numpy(), inside.groupby("kind").indices
    last_ms = (fixations["start_ms"] + fixations["duration_ms"]).groupby(fixations["row"]).max()
    ends_ms = events.dataset.trials["stimulus_duration_ms"][last_ms.index].fillna(last_ms).to_dict()
    parts = []
    for row, kinds in areas.groupby("row")["kind"].unique().items():
        if row not in ends_ms or not len(edges_ms := bins.edges_ms(row, 0, ends_ms[row])):
            continue
        middles_ms = bins.middles_ms(row, edges_ms)
        for kind in kinds:
            own = of_kind.get(kind, [])
            so_far_ms = (edges_ms[:, None] - starts_ms[own]).clip(0, durations_ms[own]).sum(axis=1)
            shares = (np.diff(so_far_ms) / np.diff(edges_ms)).clip(0, 1)
            parts.append(_block(kind, middles_ms, shares))
    return parts


def _each_participant(
    events: TrialEvents, work: Any, table: pd.DataFrame, bins: Bins, title: str
) -> list[np.ndarray]:
    """Give `work` each file of samples, with the rows of `table` that are about its trials."""
    files = events.dataset.sample_files
    table = table.join(events.dataset.trials[TRIAL_KEY], on="row")
    pieces = [(files[name], rows) for name, rows in table.groupby("participant") if name in files]
    results = (events.workers or Workers()).map(partial(work, bins=bins), pieces, title)
    return [part for result in results for part in result]


def _looks_of_samples(piece: tuple[Path, pd.DataFrame], bins: Bins) -> list[np.ndarray]:
    path, areas = piece
    if "aoi" not in pq.read_schema(path).names:
        return []
    samples, places = _read(path, ["aoi"])
    codes, names = pd.factorize(samples["aoi"])
    all_ms, all_shown, parts = samples["time_ms"].to_numpy(), samples["shown"].to_numpy(), []
    for (row, task, trial), own in areas.groupby(["row", "task", "trial"]) if len(names) else ():
        if (rows := places.get((task, trial))) is None:
            continue
        time_ms = all_ms[rows]
        edges_ms = _edges_ms(bins, row, time_ms, all_shown[rows], 0)
        for kind, of_kind in own.groupby("kind")["aoi"] if len(edges_ms) else ():
            inside = np.isin(codes[rows], np.flatnonzero(names.isin(of_kind)))
            shares = _means(time_ms, inside, edges_ms)
            parts.append(_block(kind, bins.middles_ms(row, edges_ms), shares))
    return parts


def _pupil_of_samples(
    piece: tuple[Path, pd.DataFrame], bins: Bins, settings: FeatureSettings
) -> list[np.ndarray]:
    path, trials = piece
    eyes = [eye for eye in ("left", "right") if f"{eye}_pupil" in pq.read_schema(path).names]
    samples, places = _read(path, [f"{eye}_pupil" for eye in eyes])
    columns = {name: samples[name].to_numpy() for name in ("time_ms", "shown")}
    columns |= {eye: samples[f"{eye}_pupil"].to_numpy(float) for eye in eyes}
    parts = []
    for trial in trials.itertuples() if eyes else ():
        if (rows := places.get((trial.task, trial.trial))) is None:
            continue
        eye = trial.eye if trial.eye in eyes else max(eyes, key=lambda e: sum(columns[e][rows] > 0))
        time_ms, raw = columns["time_ms"][rows], columns[eye][rows]
        edges_ms = _edges_ms(bins, trial.row, time_ms, columns["shown"][rows], COURSE_START_MS)
        size = pupil.clean_pupil(time_ms, raw, settings)
        baseline = pupil.baseline(time_ms - bins.zeros_ms[trial.row], size, settings)
        if not (len(edges_ms) and baseline > 0):
            continue
        change = 100 * (_means(time_ms, size, edges_ms) / baseline - 1)
        filled = _means(time_ms, np.where(np.isnan(size), np.nan, size != raw), edges_ms)
        if pupil.is_mostly_known(change):
            parts.append(_block(trial.row, bins.middles_ms(trial.row, edges_ms), change, filled))
    return parts


def _read(path: Path, columns: list[str]) -> tuple[pd.DataFrame, dict[Any, np.ndarray]]:
    """The samples, with whether the stimulus was ``shown``, and each trial's rows in time order."""
    table = pq.read_table(
        path,
        columns=["task", "trial", "phase", "time_ms", *columns],
        read_dictionary=["task", "phase"],
    )
    samples = table.to_pandas(ignore_metadata=True)
    samples["shown"] = during_stimulus(samples)
    time_ms = samples["time_ms"].to_numpy()
    places = samples.groupby(["task", "trial"], observed=True).indices
    return samples, {
        key: rows[time_ms[rows].argsort(kind="stable")] for key, rows in places.items()
    }


def _edges_ms(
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


def _means(time_ms: np.ndarray, values: np.ndarray, edges_ms: np.ndarray) -> np.ndarray:
    """The mean of the known values in each bin, and NaN where there is none."""
    places = time_ms.searchsorted(edges_ms)
    sums, counts = (
        np.diff(np.r_[0, np.cumsum(each)][places])
        for each in (np.nan_to_num(values), ~np.isnan(values))
    )
    return np.divide(sums, counts, out=np.full(len(sums), np.nan), where=counts > 0)


def _block(number: int, *columns: np.ndarray) -> np.ndarray:
    return np.column_stack([np.full(len(columns[0]), number), *columns])


def _stacked(parts: list[np.ndarray], columns: list[str], lack: str) -> pd.DataFrame:
    if not parts:
        raise UnsupportedError(lack)
    values = np.concatenate(parts)
    return pd.DataFrame(values[:, 1:], values[:, 0].astype(int), columns)
