"""How long, how often and how soon each area was looked at."""

from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow.parquet as pq

from analysis.dataset.schema import TRIAL_KEY
from analysis.features.areas import BOX, shown_areas
from analysis.features.chance import borrowed_gaze, size_shares
from analysis.features.epochs import during_stimulus
from analysis.features.reading import is_word, reading_measures
from analysis.features.trial_events import TrialEvents
from analysis.features.visits import OUTSIDE, ZERO_IF_UNSEEN, transition_counts, visit_measures
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.settings import suggest

AREA_COLUMNS = ["image", "is_target", "aoi", "category", "aoi_is_private"]
MEASURES = [
    *("fixation_count", "dwell_ms", "fixation_duration_mean_ms", "first_fixation_ms", "revisits"),
    *("dwell_share", "fixations_before", "first_pass_ms", "transitions_in"),
]
PER = ("aoi", "category")
ELSEWHERE = "(elsewhere)"
_MAX_STEPS = 2
"""A longer interval between two samples is a gap in the recording."""


class AreaGaze:
    """Gaze on each area, or on all areas of each category as one. Either is a ``kind``.

    `excluded` says of each trial's row whether the analysis leaves it out.
    """

    def __init__(self, events: TrialEvents, excluded: pd.Series, per: str = "aoi") -> None:
        if per not in PER:
            raise InputError(f"per is '{per}'. {suggest(str(per), PER)}")
        self.events, self.excluded, self.per = events, excluded, per
        aois = events.dataset.aois
        codes, self._names = pd.factorize(aois[per], sort=True)
        self._kinds = aois.index.to_numpy() if per == "aoi" else codes
        self._names = pd.Index(aois["aoi"]) if per == "aoi" else self._names

    def measures(self, *, chance: bool = False) -> pd.DataFrame:
        """One row for each kind in each trial that has gaze, indexed by the trial's row.

        One that was never looked at has 0 for its counts and dwell, and NaN for the rest.
        """
        events, table = self.events, self._shown.drop(columns=["dwell_ms", "dwell_share"])
        seen = self._measured(events.fixations, events.hits, events.whole_fixations)
        # Positions decide where area and fixations both have them, and else the samples' names.
        for name in ("dwell_ms", "dwell_share"):
            seen[name] = seen[name].mask(table["by_name"], self._shown[name])
        seen.loc[events.misses_window.to_numpy()[table["row"]]] = np.nan
        if seen["fixation_count"].notna().all():
            seen = seen.astype({"fixation_count": int})
        parts = [table[AREA_COLUMNS if self.per == "aoi" else ["category"]], seen]
        if self.per == "aoi" and is_word(table).any():
            parts.append(reading_measures(events, table))
        if chance:
            means = pd.concat([seen[:0], *self.draws]).groupby(level=0).mean().astype(float)
            parts += [table["size_share"], means.add_prefix("chance_")]
        keys = events.dataset.trials[TRIAL_KEY].iloc[table["row"]]
        return pd.concat([keys, pd.concat(parts, axis=1).set_axis(keys.index)], axis=1)

    @cached_property
    def draws(self) -> list[pd.DataFrame]:
        """`MEASURES` under each draw of borrowed gaze, by the position in `measures`."""
        shown = self._shown
        return [
            self._measured(gaze, hits, gaze)[shown["row"].isin(gaze.index) & shown["is_placed"]]
            for gaze, hits in self._borrowed
        ]

    def transitions(self, *, chance: bool = False) -> pd.DataFrame:
        """A row for each trial and move that was made, really or by chance. Indexed by row."""
        events, rows = self.events, self._shown["row"].unique()
        table = transition_counts(events.fixations, self._hits(events.hits)).to_frame("count")
        if chance:
            drawn = [transition_counts(gaze, self._hits(hits)) for gaze, hits in self._borrowed]
            total = pd.concat([table["count"][:0], *drawn]).groupby(level=[0, 1, 2]).sum()
            table = table.join(total.rename("chance_count"), how="outer").fillna(0)
            draws = pd.Series(np.concatenate([[], *(g.index.unique() for g, _ in self._borrowed)]))
            each = table.index.get_level_values("row").map(draws.astype(int).value_counts())
            table["chance_count"] /= each.to_numpy(float)
        table = table.astype({"count": int}).reset_index()
        table = table[table["row"].isin(rows)]
        for end in ("from", "to"):
            if self.per == "aoi":  # Two images on one screen may each have a "face".
                table[f"{end}_image"] = table[end].map(events.dataset.aois["image"])
            table[end] = table[end].map({**dict(enumerate(self._names)), OUTSIDE: ELSEWHERE})
        keys = events.dataset.trials[TRIAL_KEY].iloc[table.pop("row")]
        return pd.concat([keys, table.set_axis(keys.index)], axis=1)

    @cached_property
    def _shown(self) -> pd.DataFrame:
        """The kinds in each trial with gaze, and what the samples that name them add up to."""
        dataset, whole = self.events.dataset, self.events.whole_fixations
        named = _dwell_of_samples(self.events)
        sampled = named.index.unique("row")
        table = shown_areas(dataset).rename(columns={"is_private": "aoi_is_private"})
        table = table[table["row"].isin(whole.index.union(sampled))]
        table = table.join(named, on=["row", "aoi"]).fillna({"dwell_ms": 0, "dwell_share": 0})
        has_box = dataset.aois[BOX].notna().all(axis="columns").to_numpy()[table["area"]]
        table["is_placed"] = has_box & table["row"].isin(whole.index[whole["x_px"].notna()])
        table["size_share"] = size_shares(dataset, table)
        table["kind"] = self._kinds[table["area"]]
        if self.per != "aoi":
            each = table[table["kind"] >= 0].groupby(["row", "kind", self.per])
            sums = each[["dwell_ms", "dwell_share", "size_share"]].sum(skipna=False)
            table = sums.assign(is_placed=each["is_placed"].all()).reset_index()
        table["by_name"] = table["row"].isin(sampled) & ~table["is_placed"]
        return table.reset_index(drop=True)

    @cached_property
    def _borrowed(self) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
        rows = pd.Index(self._shown.loc[self._shown["is_placed"], "row"].unique())
        missed = self.events.rows[self.events.misses_window]
        return list(borrowed_gaze(self.events, rows.difference(missed), self.excluded))

    def _hits(self, hits: pd.DataFrame) -> pd.DataFrame:
        """With their kinds. Of overlapping areas, the smallest comes first."""
        aois = self.events.dataset.aois
        order = aois.assign(size=aois["width_px"] * aois["height_px"]).sort_values(["size", "aoi"])
        rank = order.index.argsort()[hits["area"]]
        hits = hits.assign(kind=self._kinds[hits["area"]]).iloc[rank.argsort(kind="stable")]
        return hits[hits["kind"] >= 0]

    def _measured(
        self, fixations: pd.DataFrame, hits: pd.DataFrame, recorded: pd.DataFrame
    ) -> pd.DataFrame:
        """Counts are 0 only in a trial with `recorded` fixations, and dwell if those are timed."""
        shown = self._shown[["row", "kind"]]
        table = shown.join(visit_measures(fixations, self._hits(hits)), on=["row", "kind"])
        unseen = table["fixation_count"].isna()
        for name in ZERO_IF_UNSEEN:
            known = recorded.dropna(subset="duration_ms") if "dwell" in name else recorded
            table.loc[unseen & shown["row"].isin(known.index), name] = 0
        return table[MEASURES]


def _dwell_of_samples(events: TrialEvents) -> pd.DataFrame:
    """Dwell and its share by ``row`` and ``aoi``, for the trials whose samples name their area."""
    keys = events.dataset.trials[TRIAL_KEY].assign(row=events.rows)
    files = [
        path
        for name, path in sorted(events.dataset.sample_files.items())
        if events.workers and "aoi" in pq.read_schema(path).names
    ]
    work = partial(
        _dwell_in_file,
        zeros=keys.assign(zero_ms=events.zeros_ms),
        window_ms=events.limits_ms or (-np.inf, np.inf),
        any_phase=events.crosses_phases,
    )
    found = events.workers.map(work, files, "Dwell in named areas") if events.workers else []
    none = keys[TRIAL_KEY][:0].assign(aoi=pd.Series(dtype="str"), dwell_ms=0.0)
    dwell_ms = pd.concat([none, *found]).merge(keys).set_index(["row", "aoi"])["dwell_ms"]
    return dwell_ms.to_frame().assign(
        dwell_share=dwell_ms / dwell_ms.groupby("row").transform("sum")
    )


def _dwell_in_file(
    path: Path, zeros: pd.DataFrame, window_ms: tuple[float, float], any_phase: bool
) -> pd.DataFrame:
    samples = pd.read_parquet(path, columns=[*TRIAL_KEY, "phase", "time_ms", "aoi"])
    if samples["aoi"].isna().all():
        samples = samples[:0]
    if not any_phase:
        samples = samples[during_stimulus(samples)]
    samples = samples.astype({"participant": "str", "task": "str", "trial": "Int64", "aoi": "str"})
    samples = samples.sort_values(["task", "trial", "time_ms"], ignore_index=True)
    time_ms, interval_ms = samples["time_ms"].to_numpy(float), np.zeros(len(samples))
    for rows in samples.groupby(["task", "trial"]).indices.values():
        steps_ms = np.diff(time_ms[rows], append=np.inf)
        between_ms = steps_ms[:-1][steps_ms[:-1] > 0]
        usual_ms = np.median(between_ms) if len(between_ms) else 0
        interval_ms[rows] = np.where(steps_ms > _MAX_STEPS * usual_ms, usual_ms, steps_ms)
    time_ms = time_ms - samples[TRIAL_KEY].merge(zeros, "left")["zero_ms"].to_numpy()
    inside = (time_ms >= window_ms[0]) & (time_ms < window_ms[1])
    each = samples.assign(dwell_ms=interval_ms * inside).groupby([*TRIAL_KEY, "aoi"], dropna=False)
    return each["dwell_ms"].sum().reset_index()
