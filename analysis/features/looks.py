"""Looks: the time in fixations and in pursuit, with where gaze was.

On a still screen a look is a fixation. Where gaze or the areas move, an event is cut into short
looks, so that each is compared with the areas of its own moment. A look's ``event`` is its position
among the fixations, or a negative number for a pursuit.
"""

import numpy as np
import pandas as pd

from analysis.dataset.layout import Layout
from analysis.dataset.tables import Dataset
from analysis.features.areas import area_hits
from analysis.features.binning import Piece, each_participant, read_trials
from stimuli_tools.common.workers import Workers

LOOK_MS = 10.0
SMOOTHING_MS = 50.0
"""Gaze in pursuit is the mean over this time, or noise would cross an edge again and again."""
COLUMNS = ["start_ms", "duration_ms", "whole_ms", "phase_ms", "x_px", "y_px", "order", "scene"]
COLUMNS += ["aoi", "event"]


def cut_up(events: pd.DataFrame, layout: Layout, zeros_ms: pd.Series) -> pd.DataFrame:
    """Each event as looks of equal length, up to `LOOK_MS`. One without a time stays whole.

    ``time_ms`` is a look's middle from stimulus onset, and ``margin_ms`` how far that lies within
    the event. An event that has an end position goes there in a straight line.
    """
    duration_ms = events["duration_ms"].where(events["start_ms"].notna())
    counts = np.ceil(duration_ms.fillna(0).to_numpy() / LOOK_MS).clip(1).astype(int)
    looks = events.filter([*COLUMNS, "eye", "end_x_px", "end_y_px"])
    looks = looks.iloc[np.arange(len(events)).repeat(counts)]
    numbers = np.arange(len(looks)) - (counts.cumsum() - counts).repeat(counts)
    share, whole_ms = (numbers + 0.5) / counts.repeat(counts), looks["duration_ms"]
    time_ms = looks["start_ms"] + share * whole_ms.fillna(0) + zeros_ms.to_numpy()[looks.index]
    onsets_ms = layout.showings["onset_ms"].to_numpy()
    looks = looks.assign(
        duration_ms=whole_ms / counts.repeat(counts),
        start_ms=looks["start_ms"] + numbers * whole_ms.fillna(0) / counts.repeat(counts),
        time_ms=time_ms,
        phase_ms=time_ms - onsets_ms[layout.showing_of(looks.index, looks["order"])],
        margin_ms=np.minimum(share, 1 - share) * whole_ms,
    )
    for axis in ("x_px", "y_px") if "end_x_px" in looks else ():
        looks[axis] += share * (looks[f"end_{axis}"] - looks[axis])
    return looks


def along_samples(looks: pd.DataFrame, dataset: Dataset, workers: Workers) -> pd.DataFrame:
    """The result of `cut_up`, at the positions of the samples where there are any."""
    wanted = looks[["eye", "time_ms", "margin_ms"]].reset_index(names="row")
    found = np.concatenate(
        [
            np.empty((0, 3)),
            *each_participant(dataset, workers, _mean_positions, wanted, "Gaze in pursuit"),
        ]
    )
    found = found[~np.isnan(found).any(axis=1)]
    numbers, points_px = found[:, 0].astype(int), looks[["x_px", "y_px"]].to_numpy(float, copy=True)
    points_px[numbers] = found[:, 1:]
    return looks.assign(x_px=points_px[:, 0], y_px=points_px[:, 1])


def hits_of_looks(looks: pd.DataFrame, of_fixations: pd.DataFrame, layout: Layout) -> pd.DataFrame:
    """As `area_hits`. A look that is a fixation on a still screen keeps that one's hits."""
    is_own = layout.moves[looks["scene"]] | (looks["event"] < 0).to_numpy()
    hits = area_hits(looks[is_own], layout)
    hits["fixation"] = np.flatnonzero(is_own)[hits["fixation"]]
    places = pd.Series(np.flatnonzero(~is_own), looks["event"][~is_own])
    kept = of_fixations[of_fixations["fixation"].isin(places.index)]
    return pd.concat([kept.assign(fixation=kept["fixation"].map(places)), hits], ignore_index=True)


def _mean_positions(piece: Piece) -> list[np.ndarray]:
    """For each look that has samples: its number, x and y."""
    columns = [f"{eye}_{axis}_px" for eye in piece.rows["eye"].dropna().unique() for axis in "xy"]
    (samples, places), parts = read_trials(piece, columns), []
    for (task, trial, eye), looks in piece.rows.groupby(["task", "trial", "eye"]):
        if (task, trial) not in places or f"{eye}_x_px" not in samples:
            continue
        own = samples.iloc[places[task, trial]][["time_ms", f"{eye}_x_px", f"{eye}_y_px"]]
        own = own.dropna().to_numpy(float)
        middles_ms, reach_ms = looks["time_ms"], looks["margin_ms"].clip(upper=SMOOTHING_MS / 2)
        first, stop = (own[:, 0].searchsorted(middles_ms + way * reach_ms) for way in (-1, 1))
        totals = np.vstack([np.zeros(2), own[:, 1:].cumsum(axis=0)])
        counts = np.where(stop > first, stop - first, np.nan)[:, None]
        means_px = (totals[stop] - totals[first]) / counts
        if len(own):  # At a low rate, a window may hold no sample.
            between_px = np.column_stack([np.interp(middles_ms, *own[:, [0, n]].T) for n in (1, 2)])
            parts.append(np.column_stack([looks.index, np.where(counts > 1, means_px, between_px)]))
    return parts
