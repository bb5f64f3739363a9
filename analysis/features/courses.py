"""Looks and pupil size in bins of time, counted from stimulus onset, a step or a message."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import partial

import numpy as np
import pandas as pd
from pandas.api.extensions import ExtensionArray

from analysis.dataset.sample_files import sample_columns
from analysis.dataset.schema import AREA_KINDS
from analysis.dataset.tables import Dataset
from analysis.events.timing import usual_step_ms
from analysis.features.areas import split_names
from analysis.features.binning import Bins as Bins
from analysis.features.binning import (
    Piece,
    bin_sums,
    block,
    each_participant,
    pupil_course,
    read_trials,
    sample_edges_ms,
    stacked,
)
from analysis.features.samples import is_tracked
from analysis.features.trial_events import TrialEvents
from stimuli_tools.common.errors import InputError, UnsupportedError
from stimuli_tools.common.settings import suggest
from stimuli_tools.common.workers import Workers

MAX_ROWS = 20_000_000
COMPACT_FROM_ROWS = 2_000_000
_BATCH_ROWS = 250_000
_PUPIL_BATCH_ROWS = 1_000_000
_NO_GAZE = "No gaze has both a time and a place to follow."
FEWER_ROWS = "Choose wider bins, a window, fewer trials, or categories in place of single areas."
BASELINES = ("subtract", "percent", "divide", "none")
_SIGNS_OF_AN_EYE = ("left_x_px", "right_x_px", "left_pupil", "right_pupil")
MAX_SACCADE_GAP_MS = 100
"""A longer time between two events is lost gaze. A shorter one is a saccade that was not stored."""


def checked_request(
    measure: str, bin_ms: float, window_ms: Sequence[float] | None, per: str
) -> tuple[float, float] | None:
    """Refuse what a user may mistype, and return the window as two numbers."""
    for name, value, valid in (("measure", measure, ("looks", "pupil")), ("per", per, AREA_KINDS)):
        if value not in valid:
            raise InputError(f"{name} is '{value}'. {suggest(str(value), valid)}")
    if not 1 <= bin_ms <= 600_000:
        raise InputError(f"bin_ms is {bin_ms}. Give a width in milliseconds, such as 50.")
    return None if window_ms is None else checked_span(window_ms)


def checked_span(window_ms: Sequence[float]) -> tuple[float, float]:
    if np.shape(window_ms) != (2,) or not window_ms[0] < window_ms[1]:
        raise InputError(
            f"{window_ms!r} is no window. Give a start and a later end in milliseconds."
        )
    return float(window_ms[0]), float(window_ms[1])


def looks(events: TrialEvents, bins: Bins, per: str = "aoi") -> pd.DataFrame:
    """The share of each bin's tracked time spent in each area, or kind of area. Indexed by row.

    As for dwell, fixations decide where they and the areas have positions, and otherwise the names
    on the samples. An area that stays through several phases has one curve, and no area has bins
    while another screen is up.
    """
    areas = events.layout.shown_areas
    areas = areas[areas["row"].isin(bins.zeros_ms.index)].dropna(subset=per)
    if areas.empty:
        lack = "areas of interest" if per == "aoi" else f"area with a value of {per}"
        raise UnsupportedError(f"The trials have no {lack}, so there are no looks to count.")
    about = ["image", "is_target", *AREA_KINDS, "is_item", "inside"] if per == "aoi" else [per]
    same = ["image", "inside", "aoi_set", "is_item", "aoi"] if per == "aoi" else [per]
    areas = areas[["row", "area", "scene", "boxes_px2", *dict.fromkeys([*about, "aoi"])]].assign(
        kind=areas.groupby(["row", *same], dropna=False, sort=False).ngroup()
    )
    kinds = areas.drop_duplicates("kind").set_index("kind")
    n_bins = _require_few(kinds["row"], events, bins)

    batch_of_row = (n_bins.groupby(level=0).sum().cumsum() // _BATCH_ROWS).astype(int)
    batches = areas.groupby(areas["row"].map(batch_of_row))
    columns = _joined((_looks_of_trials(events, own, bins) for _, own in batches), n_bins.sum())
    if not columns:
        raise UnsupportedError(_NO_GAZE)
    rows, of_kinds = columns.pop("row"), repeated(kinds[about].sort_index(), columns.pop("kind"))
    table = pd.DataFrame(
        {"time_ms": columns.pop("time_ms"), **dict(of_kinds.items()), **columns}, copy=False
    )
    return table.set_axis(pd.Index(rows, copy=False))


def _joined(batches: Iterable[pd.DataFrame], n_rows: float) -> dict[str, np.ndarray]:
    """Put batches of trials together in columns that grow in place; a long course's in 32 bits."""
    buffers: dict[tuple[str, np.dtype], bytearray] = defaultdict(bytearray)
    for batch in batches:
        for name, column in batch.items():
            values = column.to_numpy()
            if n_rows > COMPACT_FROM_ROWS and name != "time_ms":
                values = values.astype(np.float32 if values.dtype.kind == "f" else np.int32)
            buffers[str(name), values.dtype] += values.tobytes()
    return {name: np.frombuffer(buffer, dtype) for (name, dtype), buffer in buffers.items()}


def _looks_of_trials(events: TrialEvents, areas: pd.DataFrame, bins: Bins) -> pd.DataFrame:
    """The numbers of `looks` for the trials of `areas`, with each one's ``row`` and ``kind``."""
    row_of_kind = areas.drop_duplicates("kind").set_index("kind")["row"]
    placed = events.whole_looks.index[events.whole_looks["x_px"].notna()].unique()
    is_placed = areas["boxes_px2"].notna() & areas["row"].isin(placed)
    named = areas[~areas["row"].isin(areas["row"][is_placed])]
    work, workers = partial(_looks_of_samples, bins=bins), events.workers or Workers()
    parts = each_participant(events.dataset, workers, work, named, "Looks over time")
    sampled = row_of_kind[np.array([part[0, 0] for part in parts], int)]
    parts += _looks_of_fixations(events, areas[~areas["row"].isin(sampled.unique())], bins)
    if not parts:
        return pd.DataFrame()
    table = stacked(parts, ["time_ms", "looks", "samples_on", "samples_tracked"], _NO_GAZE)
    table = table.assign(row=row_of_kind[table.index].to_numpy()).reset_index(names="kind")
    if events.layout.has_several_phases:
        table["scene"] = _scenes(events, bins, table["row"].to_numpy(), table["time_ms"].to_numpy())
        table = table.merge(areas[["kind", "scene"]].drop_duplicates()).drop(columns="scene")
    whole = ["row", "kind", "samples_on", "samples_tracked"]
    table = table.astype(dict.fromkeys(whole, "int64"))
    table = table.sort_values(["row", "time_ms", "kind"])
    on, tracked = table["samples_on"], table["samples_tracked"]
    table["elog"] = np.log((on + 0.5) / (tracked - on + 0.5)).where(tracked > 0)
    return table


def repeated(table: pd.DataFrame, positions: np.ndarray | pd.Index) -> pd.DataFrame:
    """The rows at these positions. Where they are very many, in types that take less memory."""
    if len(positions) > COMPACT_FROM_ROWS:
        whole = table.select_dtypes("integer").abs().max().fillna(0)
        table = table.astype(dict.fromkeys(whole.index[whole < 2**31], "Int32"))
        table = table.astype(dict.fromkeys(table.select_dtypes("str"), "category"))
    columns = {
        name: pd.concat(
            [pd.Series(column.array.take(own), copy=False) for own in _in_batches(positions)],
            ignore_index=True,
        )
        for name, column in table.items()
    }
    return pd.DataFrame(columns, pd.RangeIndex(len(positions)), copy=False)


def _in_batches(values: np.ndarray | pd.Index | pd.Series) -> list[np.ndarray]:
    return np.array_split(np.asarray(values), len(values) // _BATCH_ROWS + 1)


def pupil_sizes(events: TrialEvents, bins: Bins, baseline: str | None = None) -> pd.DataFrame:
    """The pupil against the baseline of each trial's zero, in `pupil_unit`. Indexed by row."""
    n_bins = _require_few(bins.zeros_ms.index.to_series(), events, bins)
    baseline = _baseline(events.dataset, baseline)
    columns = _joined(_pupil_batches(events, bins, n_bins, baseline), n_bins.sum())
    rows = columns.pop("row")
    if not len(rows):
        raise UnsupportedError("The pupil cannot be followed: no trial has a baseline of it.")
    size, before = columns["pupil"], columns["pupil_baseline"]
    if baseline == "percent":
        starts = np.flatnonzero(np.r_[True, rows[1:] != rows[:-1]])
        people = events.dataset.trials["participant"].to_numpy()[rows[starts]]
        usual = pd.Series(before[starts]).groupby(people).transform("median").to_numpy()
        size = 100 * (size - before) / usual.repeat(np.diff(starts, append=len(rows)))
    elif baseline == "divide":
        size = 100 * (size / before - 1)
    elif baseline == "subtract":
        size = size - before
    return pd.DataFrame(columns | {"pupil": size}, pd.Index(rows, copy=False), copy=False)


def _pupil_batches(
    events: TrialEvents, bins: Bins, n_bins: pd.Series, baseline: str
) -> Iterator[pd.DataFrame]:
    """The course of some participants at a time."""
    people = events.dataset.trials["participant"][n_bins.index]
    bins_before = n_bins.cumsum().shift(fill_value=0).where(people != people.shift()).ffill()
    workers, lack, has_any = events.workers or Workers(), None, False
    for _, zeros_ms in bins.zeros_ms.groupby(bins_before // _PUPIL_BATCH_ROWS):
        own = Bins(bins.width_ms, zeros_ms, bins.window_ms)
        try:
            table = pupil_course(events.dataset, events.eye, own, events.settings, workers)
        except UnsupportedError as reason:
            lack = reason
            continue
        has_any = True
        table = table if baseline == "none" else table[table["baseline"] > 0]
        names = {"corrected": "pupil", "corrected_baseline": "pupil_baseline"}
        table = table[["time_ms", *names, "interpolated"]].rename(columns=names)
        yield table.reset_index(names="row")
    if not has_any:
        raise lack or UnsupportedError("The pupil cannot be followed: there is no trial.")


def pupil_unit(dataset: Dataset, baseline: str | None = None) -> str:
    """That of `pupil_sizes`: "%", "mm" or "tracker units"."""
    if _baseline(dataset, baseline) in ("percent", "divide"):
        return "%"
    return dataset.info.equipment.get("pupil_unit") or "tracker units"


def _baseline(dataset: Dataset, asked: str | None) -> str:
    """Arbitrary units differ between people and rigs, so by default they become percent."""
    if asked is not None and asked not in BASELINES:
        raise InputError(f"baseline is '{asked}'. {suggest(str(asked), BASELINES)}")
    return asked or ("subtract" if dataset.info.equipment.get("pupil_unit") == "mm" else "percent")


def phases_of(course: pd.DataFrame, events: TrialEvents, bins: Bins) -> ExtensionArray:
    """For each row of a course: the last measured phase that had begun by its bin's middle."""
    batches = zip(_in_batches(course.index), _in_batches(course["time_ms"]), strict=True)
    scenes = [_scenes(events, bins, rows, time_ms).astype(np.int32) for rows, time_ms in batches]
    return repeated(events.layout.scenes[["phase"]], np.concatenate(scenes))["phase"].array


def _scenes(events: TrialEvents, bins: Bins, rows: np.ndarray, time_ms: np.ndarray) -> np.ndarray:
    from_onset_ms = time_ms + bins.zeros_ms[rows].to_numpy()
    return events.layout.scene_of(rows, events.layout.order_at(rows, from_onset_ms))


def _require_few(rows: pd.Series, events: TrialEvents, bins: Bins) -> pd.Series:
    """Return about how many bins each of these rows has, and refuse too many in all."""
    spans_ms = events.end_ms.fillna(1000 * events.duration_s).fillna(0)
    if bins.window_ms:
        spans_ms = spans_ms.clip(upper=np.ptp(bins.window_ms))
    n_bins = spans_ms[rows] / bins.width_ms
    count = n_bins.sum()
    if count > MAX_ROWS:
        raise UnsupportedError(
            f"The time course would have {count:,.0f} rows, and the limit is {MAX_ROWS:,}. "
            f"{FEWER_ROWS}"
        )
    return n_bins


def _looks_of_fixations(events: TrialEvents, areas: pd.DataFrame, bins: Bins) -> list[np.ndarray]:
    fixations = events.looks[["start_ms", "duration_ms"]].reset_index(names="row").dropna()
    fixations = fixations[fixations["row"].isin(areas["row"].unique())]
    inside = events.look_hits.join(fixations, on="fixation", how="inner").merge(
        areas, on=["row", "area"]
    )
    inside = inside.drop_duplicates(["fixation", "kind"]).sort_values("fixation")
    starts_ms = inside["start_ms"].to_numpy()
    durations_ms, of_kind = inside["duration_ms"].to_numpy(), inside.groupby("kind").indices
    last_ms = (fixations["start_ms"] + fixations["duration_ms"]).groupby(fixations["row"]).max()
    ends_ms = events.end_ms[last_ms.index].fillna(last_ms).to_dict()
    tracked, parts = _tracked_spans(events, areas["row"].unique()), []
    rates_hz = events.dataset.trials["rate_hz"].astype(float).fillna(1000)
    for row, kinds in areas.groupby("row")["kind"].unique().items():
        edges_ms = bins.edges_ms(row, 0, ends_ms[row]) if row in ends_ms else np.empty(0)
        if not len(edges_ms):
            continue
        middles_ms, tracked_ms = (
            bins.middles_ms(row, edges_ms),
            _time_in_bins(tracked[row][0], tracked[row][1], edges_ms),
        )
        for kind in kinds:
            own = of_kind.get(kind, [])
            on_ms = np.minimum(
                _time_in_bins(starts_ms[own], durations_ms[own], edges_ms), tracked_ms
            )
            counts = np.round(np.array([on_ms, tracked_ms]) * rates_hz[row] / 1000)
            parts.append(block(kind, middles_ms, _share(on_ms, tracked_ms), *counts))
    return parts


def _tracked_spans(events: TrialEvents, rows: np.ndarray) -> dict[int, np.ndarray]:
    """By row, the starts and durations of the stretches in which the eye was seen.

    The samples say so. Without them, it is the fixations, the saccades and the short times between
    those, but no blink.
    """

    def spans(table: pd.DataFrame) -> dict[int, np.ndarray]:
        table = table.loc[table.index.isin(rows), ["start_ms", "duration_ms"]].dropna()
        values = table.to_numpy().cumsum(axis=1)
        return {row: values[own] for row, own in table.groupby(level=0).indices.items()}

    trials = pd.DataFrame({"row": rows, "eye": events.eye.to_numpy()[rows]})
    workers = events.workers or Workers()
    blocks = each_participant(events.dataset, workers, _spans_of_samples, trials, "Tracked time")
    sampled = {int(block[0, 0]): block[:, 1:] for block in blocks}
    saccades, blinks, none = spans(events.saccades), spans(events.blinks), np.empty((0, 2))
    tracked = {}
    for row, fixations in spans(events.looks).items():
        others = sampled.get(row)
        if others is None:
            others = _spans_of_saccades(fixations, saccades.get(row, none), blinks.get(row, none))
        seen = np.vstack([fixations, others])
        starts_ms, ends_ms = seen[seen[:, 0].argsort()].T
        starts_ms = np.maximum(starts_ms, np.r_[-np.inf, np.maximum.accumulate(ends_ms)[:-1]])
        tracked[row] = np.array([starts_ms, (ends_ms - starts_ms).clip(0)])
    return tracked


def _spans_of_samples(piece: Piece) -> list[np.ndarray]:
    """For each trial, the start and end of each run of samples that have a position."""
    samples, places = read_trials(piece, ["left_x_px", "right_x_px"])
    all_ms, parts = samples["time_ms"].to_numpy(), []
    eyes = {name: samples[name].notna().to_numpy() for name in samples.filter(like="_x_px")}
    for trial in piece.rows.itertuples() if eyes else ():
        rows = places.get((trial.task, trial.trial))
        if rows is None:
            continue
        own = [eyes[f"{trial.eye}_x_px"]] if f"{trial.eye}_x_px" in eyes else eyes.values()
        time_ms = all_ms[rows][np.any([each[rows] for each in own], axis=0)]
        if len(time_ms):
            step_ms = usual_step_ms(all_ms[rows])
            breaks = np.flatnonzero(np.diff(time_ms) > 1.5 * step_ms + 1)
            ends_ms = time_ms[np.r_[breaks, -1]] + step_ms
            parts.append(block(trial.row, time_ms[np.r_[0, breaks + 1]], ends_ms))
    return parts


def _spans_of_saccades(
    fixations: np.ndarray, saccades: np.ndarray, blinks: np.ndarray
) -> np.ndarray:
    """Each of the four has a row an event, with its start and end."""
    seen = np.vstack([fixations, saccades])
    seen = seen[seen[:, 0].argsort()]
    gaps = np.column_stack([np.maximum.accumulate(seen[:-1, 1]), seen[1:, 0]])
    moves = np.vstack([saccades, gaps[np.diff(gaps)[:, 0] <= MAX_SACCADE_GAP_MS]])
    # A tracker's own events put a saccade around each blink.
    has_blink = ((moves[:, :1] < blinks[:, 1]) & (moves[:, 1:] > blinks[:, 0])).any(axis=1)
    return moves[~has_blink]


def _time_in_bins(
    starts_ms: np.ndarray, durations_ms: np.ndarray, edges_ms: np.ndarray
) -> np.ndarray:
    """Spans that follow on from each other are joined first, since looks can be very many."""
    if not len(starts_ms):
        return np.zeros(len(edges_ms) - 1)
    firsts = np.flatnonzero(np.r_[True, np.abs(np.diff(starts_ms) - durations_ms[:-1]) > 1e-6])
    starts_ms, durations_ms = starts_ms[firsts], np.add.reduceat(durations_ms, firsts)
    return np.diff((edges_ms[:, None] - starts_ms).clip(0, durations_ms).sum(axis=1))


def _share(part: np.ndarray, whole: np.ndarray) -> np.ndarray:
    return np.divide(part, whole, out=np.full(len(whole), np.nan), where=whole > 1e-6)


def _looks_of_samples(piece: Piece, bins: Bins) -> list[np.ndarray]:
    if "aoi" not in sample_columns(piece.path):
        return []
    samples, places = read_trials(piece, ["aoi", "tracked", *_SIGNS_OF_AN_EYE])
    tracked = is_tracked(samples)
    tracked = np.ones(len(samples), bool) if tracked is None else tracked
    if "tracked" not in samples:
        tracked = tracked | samples["aoi"].notna().to_numpy()
    codes, names = pd.factorize(samples["aoi"])
    names = split_names(pd.Series(names, dtype="str"))
    all_ms, all_shown, parts = samples["time_ms"].to_numpy(), samples["shown"].to_numpy(), []
    for (row, task, trial), own in (
        piece.rows.groupby(["row", "task", "trial"]) if len(names) else ()
    ):
        rows = places.get((task, trial))
        if rows is None:
            continue
        time_ms = all_ms[rows]
        edges_ms = sample_edges_ms(bins, row, time_ms, all_shown[rows], 0)
        for kind, of_kind in own.groupby("kind")["aoi"] if len(edges_ms) else ():
            inside = np.isin(codes[rows], names.index[names.isin(of_kind)])
            counts = [
                bin_sums(time_ms, each, edges_ms)
                for each in (inside & tracked[rows], tracked[rows])
            ]
            parts.append(block(kind, bins.middles_ms(row, edges_ms), _share(*counts), *counts))
    return parts
