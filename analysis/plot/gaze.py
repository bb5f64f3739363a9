"""A scanpath and a heat map, fit for print."""

from collections.abc import Sequence
from difflib import get_close_matches
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.selection import stimulus_of
from analysis.dataset.tables import Dataset
from analysis.features.epochs import checked_window
from analysis.features.trial_events import TrialEvents
from analysis.plot.scenes import ScenePlotter
from analysis.settings import MeasuringSettings, SettingsOrFile, checked_dataset, settings_for
from stimuli_tools.common.errors import InputError, counted
from stimuli_tools.common.settings import suggest
from stimuli_tools.common.workers import Workers
from stimuli_tools.geometry import Rect

AROUND_MOMENT_MS = 250


def scanpath(
    data: Dataset,
    participant: str,
    task: str,
    trial: int,
    ax: Axes | None = None,
    *,
    window_ms: Sequence[float] | None = None,
    areas: bool = True,
    numbers: bool = True,
    around: str | None = None,
    phase: str | None = None,
    time_ms: float | None = None,
    small: bool = False,
    settings: SettingsOrFile = None,
) -> Axes:
    """Draw the fixations of one measured phase of a trial over its images, at full resolution.

    A circle's area is the fixation's duration, up to 1.5 s, and the square is the first one.
    Smooth pursuit is a green line.
    Coordinates are pixels of the screen. The eye is the one that `trial_table` measures.

    Parameters
    ----------
    data
        The dataset.
    participant, task, trial
        The trial's key.
    ax
        The axes to draw in; by default, those of a new figure.
    window_ms, around, settings
        Draw only this part, as for `trial_table`.
    phase
        Of several measured steps, the name of the one to draw. By default that of the trial's
        stimulus, or with a window the one in which its first fixation lies.
    time_ms
        Draw the screen of this moment: a video's frame, and what moves at its place. It counts like
        the window, which is then by default the 250 ms on either side. Without it, a moving screen
        is drawn as in the middle of the window, or else as it began.
    areas, numbers
        Whether to outline the areas of interest, and to number the fixations.
    small
        Draw one of many panels, as the report does: at low resolution, and without names.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn in.

    Examples
    --------
    >>> import analysis
    >>> ax = analysis.plot.scanpath(analysis.example_dataset(), "p01", "viewing", 3)
    >>> ax.figure.savefig("scanpath.pdf")
    """
    trials = checked_dataset(data).trials
    for column, value in zip(TRIAL_KEY, (participant, task, trial), strict=True):
        trials = _trials_with(trials, column, value)
    scenes, ax, of_phase = _prepare(
        data, trials, window_ms, time_ms, around, phase, settings, ax, small
    )
    title = _marked(f"{participant}, {task}, trial {trial}{of_phase}", data)
    scenes.scanpath(ax, trials, title, areas=areas, numbers=numbers)
    return ax


def heatmap(
    data: Dataset,
    stimulus: str | None,
    ax: Axes | None = None,
    *,
    window_ms: Sequence[float] | None = None,
    areas: bool = True,
    blur_px: float | None = None,
    frame_px: Sequence[float] | None = None,
    around: str | None = None,
    phase: str | None = None,
    time_ms: float | None = None,
    small: bool = False,
    settings: SettingsOrFile = None,
) -> Axes:
    """Draw the mean fixation time on one stimulus over its images, with a colour bar.

    Every trial of `data` that showed it counts, unless it or its participant was excluded by hand.
    To apply the limits of quality too, give `Dataset.select` the included rows of `trial_table`.
    ``ax.images[-1].set_clim(0, top)`` gives several maps one scale. Where rigs showed it at
    different sizes, gaze is scaled to the commonest.

    Parameters
    ----------
    data
        The dataset.
    stimulus
        A value of ``trials.stimulus``, or an image that is the target of one stimulus. None pools
        all trials.
    ax, window_ms, around, phase, time_ms, areas, small, settings
        As for `scanpath`. A small map has no colour bar.
    blur_px
        The standard deviation of the Gaussian that stands for a fixation, in pixels of the screen.
        By default 2.5% of the scene's width.
    frame_px
        The left, top, width and height of the part of the screen to draw, so that several maps can
        have the same. By default the images, or else the screen.

    Returns
    -------
    matplotlib.axes.Axes
        The axes that were drawn in.

    Examples
    --------
    >>> import analysis
    >>> young = analysis.example_dataset().select("age < 30")
    >>> ax = analysis.plot.heatmap(young, "scene01", blur_px=43)
    >>> ax.figure.savefig("heatmap.png", dpi=300)
    """
    if blur_px is not None and not blur_px > 0:
        raise InputError(f"blur_px is {blur_px}. Give a number of pixels above 0.")
    trials = checked_dataset(data).trials.assign(
        stimulus=stimulus_of(data.trials), by_hand=data.excluded_by_hand()
    )
    if stimulus is not None:
        of_image = trials.loc[trials["target_image"] == str(stimulus), "stimulus"].unique()
        by_image = len(of_image) == 1 and not (trials["stimulus"] == str(stimulus)).any()
        trials = _trials_with(trials, "stimulus", of_image[0] if by_image else stimulus)
    if len(trials) and trials["by_hand"].all():
        raise InputError("Each of these trials is excluded. Undo an exclusion to draw one.")
    trials = trials[~trials["by_hand"]]
    frame = None if frame_px is None else Rect(*frame_px)
    scenes, ax, of_phase = _prepare(
        data, trials, window_ms, time_ms, around, phase, settings, ax, small, frame
    )
    count = counted(len(trials), "trial")
    title = _marked((count if stimulus is None else f"{stimulus}, {count}") + of_phase, data)
    scenes.heat_map(ax, trials.sort_values(TRIAL_KEY), title, areas=areas, blur_px=blur_px)
    return ax


def _trials_with(trials: pd.DataFrame, column: str, value: object) -> pd.DataFrame:
    names = trials[column].dropna().astype("str")
    if not (names == str(value)).any():
        known = sorted(set(names), key=lambda name: (len(name), name))
        remedy = suggest(str(value), get_close_matches(str(value), known, 1, 0.5) or known[:30])
        raise InputError(f"There is no {column} '{value}' among these trials. {remedy}")
    return trials[trials[column].astype("str") == str(value)]


def _prepare(
    data: Dataset,
    trials: pd.DataFrame,
    window_ms: Sequence[float] | None,
    time_ms: float | None,
    around: str | None,
    phase: str | None,
    given: SettingsOrFile,
    ax: Axes | None,
    small: bool,
    frame: Rect | None = None,
) -> tuple[ScenePlotter, Axes, str]:
    """Also returns what the title says of the phase."""
    some, settings = data.select(trials), settings_for(data, given, MeasuringSettings).features
    if time_ms is not None and not (np.isfinite(time_ms) and (time_ms >= 0 or around)):
        raise InputError(f"time_ms is {time_ms}. Give milliseconds from stimulus onset.")
    if time_ms is not None and window_ms is None:
        window_ms = time_ms - AROUND_MOMENT_MS, time_ms + AROUND_MOMENT_MS
    window_ms = checked_window(window_ms, around)
    events = TrialEvents(some, settings, Workers(), window_ms=window_ms, around=around)
    phase, moment_ms = screen_to_draw(events, events.rows, phase, time_ms)
    fixations = events.drawn_gaze
    if trials.empty or (len(fixations) and fixations["x_px"].isna().all()):
        raise InputError("These trials have no fixation with a position, so none can be drawn.")
    if ax is None:
        from matplotlib import pyplot  # It chooses a backend, which the report has no use for.

        ax = pyplot.subplots(figsize=(7, 5), dpi=150, layout="constrained")[1]
    look: Any = {"for_print": not small, "frame": frame, "layout": events.layout}
    scenes = ScenePlotter(some, fixations, phase=phase, time_ms=moment_ms, **look)
    return scenes, ax, f", {phase}" if phase else ""


def screen_to_draw(
    events: TrialEvents, rows: pd.Index, phase: str | None = None, time_ms: float | None = None
) -> tuple[str | None, float | None]:
    """The step that stands for these trials, and its moment from stimulus onset.

    Either is None where there is no choice to make.
    """
    layout, window_ms = events.layout, events.window_ms
    showings = layout.showings[layout.showings["row"].isin(rows)]
    has_several_phases = len(showings) > len(rows)
    zero_ms = events.zeros_ms.fillna(0)[rows[0]] if len(rows) else 0
    if time_ms is not None and phase is None and has_several_phases:
        phase = showings["phase"].iloc[layout.order_at(rows[:1], [zero_ms + time_ms])[0]]
    elif time_ms is None and window_ms and np.isfinite(window_ms).all():
        time_ms = sum(window_ms) / 2
    if phase is not None and not (showings[["phase", "recorded_phase"]] == phase).any(axis=None):
        remedy = suggest(str(phase), showings["phase"].unique())
        raise InputError(f"These trials have no measured step '{phase}'. {remedy}")
    if phase is None and has_several_phases:
        fixated = events.drawn_gaze.loc[events.drawn_gaze.index.isin(rows), "scene"]
        is_windowed = events.limits_ms is not None and len(fixated) > 0
        main = layout.main_showings["scene"].iloc[rows]
        phase = layout.scenes["phase"][(fixated if is_windowed else main).iloc[0]]
    return phase, None if time_ms is None else zero_ms + time_ms


def _marked(title: str, data: Dataset) -> str:
    return f"{title} (simulated data)" if data.info.simulated else title
