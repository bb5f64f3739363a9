"""How long, how often and how soon each area was looked at."""

from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from analysis.dataset.schema import TRIAL_KEY
from analysis.features.areas import BOX, shown_areas
from analysis.features.trial_events import TrialEvents

AREA_COLUMNS = ["image", "is_target", "aoi", "category", "aoi_is_private"]
MEASURES = [
    "fixation_count",
    "dwell_ms",
    "fixation_duration_mean_ms",
    "first_fixation_ms",
    "revisits",
]
_MAX_STEPS = 2
"""A longer interval between two samples is a gap in the recording."""


def area_measures(events: TrialEvents) -> pd.DataFrame:
    """One row for each area of each trial that has gaze, indexed by the trial's row.

    An area that was never looked at has a dwell and a count of 0, and NaN for the rest.
    """
    dataset, whole = events.dataset, events.whole_fixations
    named_ms = _dwell_of_samples(events)
    sampled = named_ms.index.unique("row")
    table = shown_areas(dataset).rename(columns={"is_private": "aoi_is_private"})
    table = table[table["row"].isin(whole.index.union(sampled))]
    table = table.join(_of_fixations(events), on=["row", "area"])

    def of_rows(rows: pd.Index) -> pd.Series:
        return table["row"].isin(rows)

    unseen = table["fixation_count"].isna()
    table.loc[unseen & of_rows(whole.index), "fixation_count"] = 0
    table.loc[unseen & of_rows(whole.index[whole["duration_ms"].notna()]), "dwell_ms"] = 0
    # Positions decide where area and fixations both have them, and otherwise the samples' names.
    has_box = dataset.aois[BOX].notna().all(axis="columns").to_numpy()[table["area"]]
    by_name = of_rows(sampled) & ~(has_box & of_rows(whole.index[whole["x_px"].notna()]))
    dwell_ms = table[["row", "aoi"]].join(named_ms, on=["row", "aoi"])["dwell_ms"]
    table["dwell_ms"] = table["dwell_ms"].mask(by_name, dwell_ms.fillna(0))
    table.loc[of_rows(events.rows[events.misses_window]), MEASURES] = np.nan
    if table["fixation_count"].notna().all():
        table = table.astype({"fixation_count": int})
    table = table.set_index("row").rename_axis(None)
    keys = dataset.trials[TRIAL_KEY].iloc[table.index]
    return pd.concat([keys, table[[*AREA_COLUMNS, *MEASURES]]], axis="columns")


def _of_fixations(events: TrialEvents) -> pd.DataFrame:
    hits = events.hits
    looks = events.fixations[["start_ms", "duration_ms", "whole_ms"]].iloc[hits["fixation"]]
    looks = pd.concat([looks.reset_index(names="row"), hits], axis=1)
    looks = looks.sort_values(["row", "area", "fixation"])
    looks["arrives"] = looks.groupby(["row", "area"])["fixation"].diff() != 1
    each = looks.groupby(["row", "area"])
    measures = {
        "fixation_count": each.size(),
        "dwell_ms": each["duration_ms"].sum(min_count=1),
        "fixation_duration_mean_ms": each["whole_ms"].mean(),
        "first_fixation_ms": each["start_ms"].min(),
        "revisits": each["arrives"].sum() - 1,
    }
    return pd.DataFrame(measures, dtype=float)


def _dwell_of_samples(events: TrialEvents) -> pd.Series:
    """``dwell_ms`` by ``row`` and ``aoi``, for the trials whose samples name their area."""
    keys = events.dataset.trials[TRIAL_KEY].assign(row=events.rows)
    files = [
        path
        for name, path in sorted(events.dataset.sample_files.items())
        if events.workers and "aoi" in pq.read_schema(path).names
    ]
    work = partial(_dwell_in_file, window_ms=events.window_ms or (-np.inf, np.inf))
    found = events.workers.map(work, files, "Dwell in named areas") if events.workers else []
    none = keys[TRIAL_KEY][:0].assign(aoi=pd.Series(dtype="str"), dwell_ms=0.0)
    return pd.concat([none, *found]).merge(keys).set_index(["row", "aoi"])["dwell_ms"]


def _dwell_in_file(path: Path, window_ms: tuple[float, float]) -> pd.DataFrame:
    samples = pd.read_parquet(path, columns=[*TRIAL_KEY, "phase", "time_ms", "aoi"])
    if samples["aoi"].isna().all():
        samples = samples[:0]
    has_phases = samples["phase"].notna().any()
    samples = samples[samples["phase"] == "stimulus" if has_phases else samples["time_ms"] >= 0]
    samples = samples.astype({"participant": "str", "task": "str", "trial": "Int64", "aoi": "str"})
    samples = samples.sort_values(["task", "trial", "time_ms"], ignore_index=True)
    time_ms, interval_ms = samples["time_ms"].to_numpy(float), np.zeros(len(samples))
    for rows in samples.groupby(["task", "trial"]).indices.values():
        steps_ms = np.diff(time_ms[rows], append=np.inf)
        between_ms = steps_ms[:-1][steps_ms[:-1] > 0]
        usual_ms = np.median(between_ms) if len(between_ms) else 0
        interval_ms[rows] = np.where(steps_ms > _MAX_STEPS * usual_ms, usual_ms, steps_ms)
    inside = (time_ms >= window_ms[0]) & (time_ms < window_ms[1])
    each = samples.assign(dwell_ms=interval_ms * inside).groupby([*TRIAL_KEY, "aoi"], dropna=False)
    return each["dwell_ms"].sum().reset_index()
