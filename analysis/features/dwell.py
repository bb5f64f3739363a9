"""How long, how often and how soon each area was looked at."""

from functools import cached_property, partial
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.dataset.layout import AREA_COLUMNS, is_word
from analysis.dataset.sample_files import further_phases, is_measured, read_samples, sample_columns
from analysis.dataset.schema import TRIAL_KEY
from analysis.features.areas import innermost_first, split_names
from analysis.features.chance import baseline_gaze, size_shares
from analysis.features.reading import reading_measures
from analysis.features.trial_events import TrialEvents
from analysis.features.visits import OUTSIDE, ZERO_IF_UNSEEN, transition_counts, visit_measures
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.names import free_names
from stimuli_tools.common.settings import suggest

MEASURES = [
    *("fixation_count", "dwell_ms", "fixation_duration_mean_ms", "first_fixation_ms", "revisits"),
    *("dwell_share", "fixations_before", "first_pass_ms", "transitions_in"),
]
PER = ("aoi", "items", "category")
ELSEWHERE = "(elsewhere)"
_MAX_STEPS = 2
"""A longer interval between two samples is a gap in the recording."""


class AreaGaze:
    """Gaze on each area, on each item, or on all areas of each category as one. Each is a ``kind``.

    A kind belongs to one step. `per` may also be a column of the user's table of areas. `excluded`
    says of each trial's row whether the analysis leaves it out.
    """

    def __init__(self, events: TrialEvents, excluded: pd.Series, per: str = "aoi") -> None:
        layout = events.layout
        known = [*PER, *layout.own_values]
        if per not in known:
            raise InputError(f"per is '{per}'. {suggest(str(per), known)}")
        self.events, self.excluded, self.per = events, excluded, per
        self._step_of_scene, self._steps = pd.factorize(layout.scenes["phase"])
        areas = layout.areas.assign(items=layout.areas["aoi"].where(layout.areas["is_item"]))
        areas = areas.assign(label=(areas if per in PER else layout.own_values)[per])
        if per == "aoi":
            self._kinds = areas.index.to_numpy()
        else:
            self._kinds = areas.groupby(["phase", "label"]).ngroup().fillna(OUTSIDE).to_numpy(int)
        self._about = areas.set_axis(self._kinds).loc[lambda kinds: ~kinds.index.duplicated()]

    def measures(self, *, chance: bool = False) -> pd.DataFrame:
        """One row for each kind in each trial that has gaze, indexed by the trial's row.

        One that was never looked at has 0 for its counts and dwell, and NaN for the rest.
        """
        events, table = self.events, self.shown
        seen = self._measured(events.looks, events.look_hits, events.whole_looks)
        # Positions decide where area and fixations both have them, and else the samples' names.
        for name in ("dwell_ms", "dwell_share"):
            seen[name] = seen[name].mask(table["by_name"], table[f"named_{name}"])
        seen.loc[table["misses_window"]] = np.nan
        if seen["fixation_count"].notna().all():
            seen = seen.astype({"fixation_count": int})
        if self.per == "aoi":
            unused = [name for name in ("place", "region") if table[name].isna().all()]
            about = table[AREA_COLUMNS].drop(columns=unused)
        else:
            column = "aoi" if self.per == "items" else self.per
            about = table[["phase"]].assign(**{column: table["kind"].map(self._about["label"])})
        parts = [about, seen]
        if self.per == "aoi" and is_word(table).any():
            parts.append(reading_measures(events, table))
        if chance:
            parts += [table["size_share"], self._chance_means().add_prefix("chance_")]
        measured = pd.concat(parts, axis=1)
        if self.per == "aoi":
            own = events.layout.own_values.iloc[table["area"]].set_axis(table.index)
            taken = [*measured, *events.dataset.trials, *events.dataset.participants]
            own = own.rename(columns=lambda name: f"aoi_{name}" if name in taken else name)
            measured = measured.join(own.rename(columns=free_names(own.columns, taken)))
        keys = events.dataset.trials[TRIAL_KEY].iloc[table["row"]]
        return pd.concat([keys, measured.set_axis(keys.index)], axis=1)

    def _chance_means(self) -> pd.DataFrame:
        """The mean over the `draws` in which each measure is defined."""
        sums, counts = np.zeros((2, len(MEASURES), len(self.shown)))
        for draw in self.draws:
            values = draw.reindex(self.shown.index).to_numpy(float).T
            is_known = ~np.isnan(values)
            np.add(sums, values, out=sums, where=is_known)
            counts += is_known
        return pd.DataFrame((sums / np.where(counts, counts, np.nan)).T, columns=MEASURES)

    @cached_property
    def draws(self) -> list[pd.DataFrame]:
        """`MEASURES` under each draw of baseline gaze, by the position in `measures`."""
        shown = self.shown
        is_wanted = shown["is_placed"] & ~shown["misses_window"]
        trial_steps = pd.MultiIndex.from_arrays(
            [shown["row"], self._steps.get_indexer(shown["phase"])]
        )
        draws = []
        for gaze, hits in self._baselines:
            has_gaze = trial_steps.isin(
                pd.MultiIndex.from_arrays([gaze.index, self._step_of_scene[gaze["scene"]]])
            )
            draws.append(self._measured(gaze, hits, gaze)[has_gaze & is_wanted])
        return draws

    def transitions(self, *, chance: bool = False) -> pd.DataFrame:
        """A row for each trial and move that was made, really or by chance. Indexed by row."""
        events, rows = self.events, self.shown["row"].unique()
        table = self._moves(events.looks, events.look_hits).to_frame("count")
        if chance:
            drawn = [self._moves(gaze, hits) for gaze, hits in self._baselines]
            total = pd.concat([table["count"][:0], *drawn]).groupby(table.index.names).sum()
            table = table.join(total.rename("chance_count"), how="outer").fillna(0)
            draws = pd.Series(np.concatenate([[], *(g.index.unique() for g, _ in self._baselines)]))
            each = table.index.get_level_values("row").map(draws.astype(int).value_counts())
            table["chance_count"] /= each.to_numpy(float)
        table = table.astype({"count": int}).reset_index()
        table = table[table["row"].isin(rows)]
        phases = self._steps[table.pop("step")]
        if events.layout.has_several_phases:
            table.insert(1, "phase", phases)
        for end in ("from", "to"):
            if self.per == "aoi":  # Two images on one screen may each have a "face".
                table[f"{end}_image"] = table[end].map(self._about["image"])
            table[end] = table[end].map({**self._about["label"].to_dict(), OUTSIDE: ELSEWHERE})
        keys = events.dataset.trials[TRIAL_KEY].iloc[table.pop("row")]
        return pd.concat([keys, table.set_axis(keys.index)], axis=1)

    @cached_property
    def shown(self) -> pd.DataFrame:
        """The kinds in each trial with gaze, and what the samples that name them add up to."""
        events, whole = self.events, self.events.whole_looks
        named = _dwell_of_samples(events).add_prefix("named_")
        sampled = named.index.unique("row")
        table = events.layout.shown_areas
        table = table[table["row"].isin(whole.index.union(sampled))]
        table = table.join(named, on=["row", "aoi"]).fillna(dict.fromkeys(named, 0))
        has_positions = table["row"].isin(whole.index[whole["x_px"].notna()])
        table["is_placed"] = table["boxes_px2"].notna() & has_positions
        table["misses_window"] = self._misses_window(table)
        table["size_share"] = size_shares(events, table)
        table["kind"] = self._kinds[table["area"]]
        if self.per != "aoi":
            each = table[table["kind"] != OUTSIDE].groupby(["row", "kind", "phase"])
            sums = each[[*named, "size_share"]].sum(skipna=False)
            flags = each[["is_placed", "misses_window", "is_lone"]].all()
            table = sums.join(flags).assign(order=each["order"].min()).reset_index()
            table = table.sort_values(["row", "order", "kind"])
        table["by_name"] = table["row"].isin(sampled) & ~table["is_placed"]
        return table.reset_index(drop=True)

    def _misses_window(self, shown: pd.DataFrame) -> np.ndarray:
        """Whether the window misses the trial, or else every showing of the area's scene."""
        events, showings = self.events, self.events.layout.showings
        misses = events.misses_window.to_numpy()[shown["row"]]
        if events.limits_ms and events.layout.has_several_phases:
            missed = (events.measured_ms <= 0).groupby([showings["row"], showings["scene"]]).all()
            return (
                misses
                | shown.join(missed.rename("missed"), on=["row", "scene"])["missed"].to_numpy()
            )
        return misses

    @cached_property
    def _baselines(self) -> list[tuple[pd.DataFrame, pd.DataFrame]]:
        shown = self.shown
        rows = pd.Index(shown.loc[shown["is_placed"] & ~shown["misses_window"], "row"].unique())
        return list(baseline_gaze(self.events, rows, self.excluded))

    def _with_steps(self, fixations: pd.DataFrame) -> pd.DataFrame:
        return fixations.assign(step=self._step_of_scene[fixations["scene"]])

    def _with_kinds(self, hits: pd.DataFrame) -> pd.DataFrame:
        is_lone = self.events.layout.areas["is_lone"].to_numpy()[hits["area"]]
        hits = hits.assign(kind=self._kinds[hits["area"]], is_lone=is_lone)
        return hits[hits["kind"] != OUTSIDE]

    def _moves(self, fixations: pd.DataFrame, hits: pd.DataFrame) -> pd.Series:
        """Of overlapping areas, a move is to the smallest."""
        layout = self.events.layout
        hits = innermost_first(hits, layout)
        if self.per != "aoi":  # A move to a price is one to the item, not to the word inside it.
            is_item_text = is_word(layout.areas) & layout.areas["inside"].notna()
            hits = hits.iloc[is_item_text.to_numpy()[hits["area"]].argsort(kind="stable")]
        return transition_counts(self._with_steps(fixations), self._with_kinds(hits))

    def _measured(
        self, fixations: pd.DataFrame, hits: pd.DataFrame, recorded: pd.DataFrame
    ) -> pd.DataFrame:
        """Counts are 0 only in a trial with `recorded` fixations, and dwell if those are timed."""
        shown = self.shown[["row", "kind"]]
        visits = visit_measures(self._with_steps(fixations), self._with_kinds(hits))
        table = shown.join(visits, on=["row", "kind"])
        unseen = table["fixation_count"].isna()
        for name in ZERO_IF_UNSEEN:
            known = recorded.dropna(subset="duration_ms") if "dwell" in name else recorded
            table.loc[unseen & shown["row"].isin(known.index), name] = 0
        return table[MEASURES]


def _dwell_of_samples(events: TrialEvents) -> pd.DataFrame:
    """Dwell and its share by ``row`` and ``aoi``, for the trials whose samples name their area."""
    dataset = events.dataset
    keys = dataset.trials[TRIAL_KEY].assign(row=events.rows)
    pieces = [
        (path, further_phases(dataset.phases, name))
        for name, path in sorted(dataset.sample_files.items())
        if events.workers and "aoi" in sample_columns(path)
    ]
    work = partial(
        _dwell_in_file,
        zeros=keys.assign(zero_ms=events.zeros_ms),
        window_ms=events.limits_ms or (-np.inf, np.inf),
        any_phase=events.crosses_phases,
    )
    found = events.workers.map(work, pieces, "Dwell in named areas") if events.workers else []
    none = keys[TRIAL_KEY][:0].assign(aoi=pd.Series(dtype="str"), dwell_ms=0.0)
    table = pd.concat([none, *found]).merge(keys)
    table["dwell_share"] = table["dwell_ms"] / table.groupby("row")["dwell_ms"].transform("sum")
    table = table.drop(columns="aoi").join(split_names(table["aoi"]).rename("aoi"))
    table["aoi"] = table["aoi"].fillna(ELSEWHERE)
    return table.groupby(["row", "aoi"])[["dwell_ms", "dwell_share"]].sum(min_count=1)


def _dwell_in_file(
    piece: tuple[Path, pd.DataFrame],
    zeros: pd.DataFrame,
    window_ms: tuple[float, float],
    any_phase: bool,
) -> pd.DataFrame:
    path, phases = piece
    samples = read_samples(path, ["phase", "time_ms", "aoi", "tracked"])
    if samples["aoi"].isna().all():
        samples = samples[:0]
    if not any_phase:
        samples = samples[is_measured(samples, phases)]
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
    if "tracked" in samples:  # A share is one of the tracked time, as it is for fixations.
        inside &= samples["tracked"].fillna(True).to_numpy(bool)
    each = samples.assign(dwell_ms=interval_ms * inside).groupby([*TRIAL_KEY, "aoi"], dropna=False)
    return each["dwell_ms"].sum().reset_index()
