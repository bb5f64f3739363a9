"""What features are computed from: each trial's stimulus phase, seen through one eye."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from pandas.api.typing import DataFrameGroupBy

from analysis.dataset.schema import EVENT_TABLES, TABLES, TRIAL_KEY
from analysis.dataset.tables import Dataset
from analysis.features.areas import area_hits, locate_in_areas, locate_in_images
from analysis.features.samples import SampleMeasures, measure_samples
from analysis.features.settings import FeatureSettings
from stimuli_tools.common.cache import Cache
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.workers import Workers

OTHER_EYE_MARGIN = 1.2
"""The other eye is taken when its fixations last this many times as long as the preferred eye's."""


@dataclass
class TrialEvents:
    """The events of all trials. Each table's index is the trial's row in ``dataset.trials``."""

    dataset: Dataset
    settings: FeatureSettings
    workers: Workers | None = None
    """Who reads the samples. With None they are not read."""
    cache: Cache | None = None
    window_ms: tuple[float, float] | None = None
    """The part of the stimulus phase to measure. The eye and the quality are those of all of it."""

    def __post_init__(self) -> None:
        plain = {name: table.reset_index(drop=True) for name, table in self.dataset.tables.items()}
        self.dataset = replace(self.dataset, **plain)

    @cached_property
    def rows(self) -> pd.Index:
        return pd.RangeIndex(len(self.dataset.trials))

    @cached_property
    def eye(self) -> pd.Series:
        """The eye that stands for each trial; missing where the source names none."""
        eye = pd.Series(index=self.rows, dtype="str")
        for events in self._both_eyes.values():
            tracked_ms = events["duration_ms"].fillna(1)
            tracked_ms *= np.where(
                events["eye"] == self.settings.preferred_eye, OTHER_EYE_MARGIN, 1
            )
            totals = (
                tracked_ms.groupby([events.index, events["eye"]]).sum().sort_values(kind="stable")
            )
            eye = eye.fillna(totals.reset_index("eye")["eye"].groupby(level=0).last())
        return eye

    @cached_property
    def fixations(self) -> pd.DataFrame:
        """With positions in degrees, grid cell, and the step from the fixation before."""
        table = self._in_window("fixations")
        screen = self.dataset.info.screen
        degrees = screen.to_deg(table["x_px"], table["y_px"]) if screen else (np.nan, np.nan)
        table["x_deg"], table["y_deg"] = degrees
        for unit in ("px", "deg"):
            steps = table.groupby(level=0)[[f"x_{unit}", f"y_{unit}"]].diff()
            table[f"step_{unit}"] = np.hypot(*steps.to_numpy().T)
        cells = table[["x_px", "y_px"]] // self.settings.grid_cell_px
        table["cell"] = cells.groupby(["x_px", "y_px"]).ngroup().to_numpy(dtype=float)
        return table

    @property
    def whole_fixations(self) -> pd.DataFrame:
        """Those of the whole stimulus phase, whatever the window."""
        return self._one_eye["fixations"]

    @cached_property
    def saccades(self) -> pd.DataFrame:
        table = self._in_window("saccades")
        table["dx_px"] = table["end_x_px"] - table["x_px"]
        table["dy_px"] = table["end_y_px"] - table["y_px"]
        table["amplitude_px"] = np.hypot(table["dx_px"], table["dy_px"])
        if screen := self.dataset.info.screen:
            start = screen.to_deg(table["x_px"], table["y_px"])
            end = screen.to_deg(table["end_x_px"], table["end_y_px"])
            given = table["amplitude_deg"]
            table["amplitude_deg"] = given.where(given.notna(), np.hypot(*np.subtract(end, start)))
        return table

    @cached_property
    def blinks(self) -> pd.DataFrame:
        return self._in_window("blinks")

    @cached_property
    def samples(self) -> SampleMeasures:
        """Quality and the course of the pupil, for the trials that have samples."""
        dataset = self.dataset if self.workers else replace(self.dataset, sample_files={})
        workers = self.workers or Workers()
        return measure_samples(
            dataset, self.eye, self.whole_fixations, self.settings, workers, self.cache
        )

    @cached_property
    def pupil(self) -> pd.DataFrame:
        """The pupil's ``change`` from its baseline in percent, from stimulus onset on."""
        course = self.samples.pupil_course
        start_ms, end_ms = self.window_ms or (0, np.inf)
        return course[course["time_ms"].between(max(start_ms, 0), end_ms, "left")]

    @cached_property
    def on_images(self) -> pd.DataFrame:
        """The fixations, with the image under each and the place in it."""
        return locate_in_images(self.fixations, self.dataset)

    @cached_property
    def hits(self) -> pd.DataFrame:
        return area_hits(self.on_images, self.dataset)

    @cached_property
    def located(self) -> pd.DataFrame:
        """The fixations, with the image and the area under each."""
        return locate_in_areas(self.on_images, self.hits, self.dataset)

    @cached_property
    def observed(self) -> pd.Series:
        """Whether anything is known of a trial's gaze."""
        return pd.Series(
            self.rows.isin(self.whole_fixations.index.append(self._one_eye["saccades"].index))
        )

    @cached_property
    def duration_s(self) -> pd.Series:
        """How long the stimulus was shown; failing that, from the first event to the last."""
        start_ms, end_ms = self._span_ms
        if self.window_ms:
            start_ms, end_ms = start_ms.clip(*self.window_ms), end_ms.clip(*self.window_ms)
        return (end_ms - start_ms).where(end_ms > start_ms) / 1000

    @cached_property
    def misses_window(self) -> pd.Series:
        """Whether a trial was over when the window began, or its events have no times."""
        if self.window_ms is None:
            return pd.Series(False, self.rows)
        untimed = self.whole_fixations["start_ms"].isna().groupby(level=0).all()
        if len(untimed) and untimed.all():
            raise InputError(
                "The fixations have no start times, so they cannot be cut to a window. "
                "Leave it out, or import them with their start."
            )
        return (self._span_ms[1] <= self.window_ms[0]) | self.rows.isin(untimed.index[untimed])

    def each(self, table: str) -> DataFrameGroupBy:
        """One of the tables above, grouped by trial."""
        return getattr(self, table).groupby(level=0)

    def count(self, table: str) -> pd.Series:
        """Events in each trial: 0 where they were looked for, and NaN where that is unknown."""
        everyone = getattr(self.dataset, table)["participant"].unique()
        looked_for = self.dataset.trials["participant"].isin(
            [*everyone, *self.dataset.sample_files]
        )
        if table == "blinks" and len(everyone):
            looked_for[:] = True  # Some people do not blink for a whole short session.
        counts = self.each(table).size().reindex(self.rows, fill_value=0)
        return counts.where(looked_for & self.observed & ~self.misses_window)

    @cached_property
    def _both_eyes(self) -> dict[str, pd.DataFrame]:
        keys = self.dataset.trials[TRIAL_KEY].assign(row=self.rows)
        tables = {}
        for name in EVENT_TABLES.values():
            events = getattr(self.dataset, name)[list(TABLES[name])]
            events = events[events["phase"].fillna("stimulus") == "stimulus"]
            # The sort is stable, so events without times keep the order of their table.
            events = events.merge(keys, on=TRIAL_KEY).sort_values(["row", "start_ms", "eye"])
            tables[name] = events.set_index("row").rename_axis(None)
        return tables

    @cached_property
    def _one_eye(self) -> dict[str, pd.DataFrame]:
        return {
            name: table[table["eye"].isna() | (table["eye"] == self.eye.reindex(table.index))]
            for name, table in self._both_eyes.items()
        }

    @cached_property
    def _span_ms(self) -> tuple[pd.Series, pd.Series]:
        events = pd.concat(self._one_eye.values())
        first_ms = events["start_ms"].groupby(level=0).min().reindex(self.rows)
        last_ms = (events["start_ms"] + events["duration_ms"]).groupby(level=0).max()
        shown_ms = self.dataset.trials["stimulus_duration_ms"]
        return first_ms.mask(shown_ms.notna(), 0), shown_ms.fillna(last_ms)

    def _in_window(self, name: str) -> pd.DataFrame:
        events = self._one_eye[name]
        if self.window_ms:
            events = events[~self.misses_window.to_numpy()[events.index]]
            events = _cut(events, *self.window_ms, whole=name == "saccades")
        return events.assign(whole_ms=whole_durations_ms(events), late=_in_second_half(events))


def whole_durations_ms(events: pd.DataFrame) -> pd.Series:
    """An event that an edge cut counts, and so does its time, but how long it lasted is unknown."""
    is_cut = events["clipped"].fillna(False) if "clipped" in events else False
    return events["duration_ms"].mask(pd.Series(is_cut, events.index))


def checked_window(window_ms: Sequence[float] | None) -> tuple[float, float] | None:
    """A user's window as two numbers."""
    if window_ms is None:
        return None
    try:
        start_ms, end_ms = map(float, window_ms)
    except (TypeError, ValueError):
        start_ms = end_ms = np.nan
    if not (end_ms > start_ms and end_ms > 0):
        raise InputError(
            f"{window_ms!r} is no window. Give a start and a later end in milliseconds from "
            "stimulus onset, such as 200 and 1000. Only the stimulus phase is measured.",
            option="window",
        )
    return start_ms, end_ms


def _cut(events: pd.DataFrame, from_ms: float, to_ms: float, *, whole: bool) -> pd.DataFrame:
    """The events that overlap a window, cut to it; or, `whole`, those that start in it."""
    start_ms, end_ms = events["start_ms"], events["start_ms"] + events["duration_ms"]
    starts_inside = start_ms.between(from_ms, to_ms, "left")
    if whole:
        return events[starts_inside]
    cut = events.assign(
        start_ms=start_ms.clip(lower=from_ms),
        duration_ms=end_ms.clip(upper=to_ms) - start_ms.clip(lower=from_ms),
        clipped=events["clipped"].mask((start_ms < from_ms) | (end_ms > to_ms), True),
    )
    return cut[starts_inside | (start_ms < from_ms) & (end_ms > from_ms)]


def _in_second_half(events: pd.DataFrame) -> pd.Series:
    """Whether an event's middle is past the middle of its trial's events."""
    duration_ms = events["duration_ms"].fillna(1)
    end_ms = events["start_ms"] + duration_ms
    end_ms = end_ms.where(end_ms.notna(), duration_ms.groupby(level=0).cumsum())
    first_ms = (end_ms - duration_ms).groupby(level=0).transform("min")
    return end_ms - duration_ms / 2 > (first_ms + end_ms.groupby(level=0).transform("max")) / 2
