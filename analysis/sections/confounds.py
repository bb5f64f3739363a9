"""What else may differ between the conditions that are compared, and what is done about it.

A confound is judged in these data, and not in a population: if the images of one condition happen
to be brighter, the pupil is smaller there, however they were drawn.
"""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd
from scipy import special

from analysis.dataset.schema import TRIAL_KEY
from analysis.features.epochs import zero_times_ms
from analysis.features.exclusion import loss_of_eye
from analysis.features.measures import effective_luminance
from analysis.features.table import FEATURES
from analysis.stats.nuisances import ORDER, TASK_ORDER, VERSION
from analysis.stats.rows import is_quantity, median_cut, numbers, within

if TYPE_CHECKING:
    from analysis.sections.context import Context

LENGTH, LOSS, LUMINANCE = "trial_length_ms", "data_loss", "luminance"
POSITION = ("gaze_x_px", "gaze_y_px")
PLACEMENT = ("stimulus_x_px", "stimulus_y_px")
MESSAGE = "message_ms"
"""Where time counts from a message, gaze still follows the time since the stimulus came."""
OF_SESSION = (ORDER, TASK_ORDER, VERSION)
"""These can move any measure."""
TITLES = {
    LENGTH: "Trial length (ms)",
    LOSS: "Data loss, or time in blinks (share)",
    ORDER: "Place in the task (trial)",
    TASK_ORDER: "Place of the task in the session",
    VERSION: "Version of the design",
    MESSAGE: "Time to the message (ms)",
    LUMINANCE: "Luminance",
    POSITION[0]: "Gaze position, from the left (px)",
    POSITION[1]: "Gaze position, from the top (px)",
    PLACEMENT[0]: "Place of the stimulus, from the left (px)",
    PLACEMENT[1]: "Place of the stimulus, from the top (px)",
}
LEVEL = 0.05
BEND_LEVEL_SHARE = 0.1
"""Of the level, for a condition that has the middle or the ends of a confound, as in ABBA."""
MIN_MESSAGE_RANGE_MS = 100
MIN_PLACEMENT_RANGE_PX = 20
MIN_CORRELATION = 0.05
"""About a tenth of a standard deviation between two groups, the usual limit of a balance."""
FRAME_MS = 20
MIN_SPAN_RATIO = 1.03
"""Where no length is recorded, the events' span stands in. Their own durations move it a little."""
MAX_GROUPS = 40


def measure_confounds(context: Context) -> pd.DataFrame:
    """Each of `TITLES` for every trial, indexed by the trial key."""
    trials, fixations = context.all_trials, context.gaze.fixations.dropna(subset=["x_px", "y_px"])
    dwell_ms = fixations["duration_ms"].fillna(1)
    sums = fixations[["x_px", "y_px"]].mul(dwell_ms, axis="index").groupby(level=0).sum()
    position = sums.div(dwell_ms.groupby(level=0).sum(), axis="index").set_axis(POSITION, axis=1)
    fixated_ms = context.gaze.each("fixations")["duration_ms"].sum(min_count=1)
    table = pd.DataFrame(
        {
            LENGTH: 1000 * context.gaze.duration_s if _is_timed(context) else fixated_ms,
            LOSS: np.fmax(loss_of_eye(trials).astype(float), _blink_shares(context)),
            ORDER: trials["trial"],
            TASK_ORDER: _task_places(trials),
            VERSION: context.dataset.trials[VERSION].to_numpy(float, na_value=np.nan),
            MESSAGE: _message_times_ms(context),
            LUMINANCE: effective_luminance(context.gaze),
        }
    ).join([position, _placements_px(context)])
    return table.astype(float).set_axis(pd.MultiIndex.from_frame(trials[TRIAL_KEY]))


def _message_times_ms(context: Context) -> pd.Series:
    around = context.around or context.settings.statistics.time_course_around
    times_ms = zero_times_ms(context.gaze.dataset, around).reindex(context.gaze.rows)
    return _unless_alike(times_ms, MIN_MESSAGE_RANGE_MS)


def _placements_px(context: Context) -> pd.DataFrame:
    """The middle of each trial's items."""
    items = context.gaze.layout.shown_items.set_index("row")
    middles_px = items[["x_px", "y_px"]] + items[["width_px", "height_px"]].to_numpy() / 2
    middles_px = middles_px.astype(float).groupby(level=0).mean().reindex(context.gaze.rows)
    return middles_px.apply(_unless_alike, least=MIN_PLACEMENT_RANGE_PX).set_axis(PLACEMENT, axis=1)


def _unless_alike(values: pd.Series, least: float) -> pd.Series:
    return values if values.max() - values.min() >= least else values * np.nan


def _blink_shares(context: Context) -> pd.Series:
    """The share of the measured time in blinks, which is all that events say of data loss."""
    gaze = context.gaze
    blinked_ms = gaze.blinks["duration_ms"].groupby(level=0).sum().reindex(gaze.rows, fill_value=0)
    return (blinked_ms / 1000 / gaze.duration_s).where(context.all_trials["blink_count"].notna())


def _task_places(trials: pd.DataFrame) -> pd.Series:
    """1 for a participant's first task, 2 for the next; missing where the clock does not tell."""
    starts = trials.groupby(["participant", "task"])[["visit", "tracker_onset_ms"]].min()
    starts = starts.dropna(subset="tracker_onset_ms").sort_values(["visit", "tracker_onset_ms"])
    places = starts.groupby("participant").cumcount().rename(TASK_ORDER) + 1
    return trials[["participant", "task"]].join(places, on=["participant", "task"])[TASK_ORDER]


def confounds_of(rows: pd.DataFrame, context: Context) -> pd.DataFrame:
    """The confounds of a table's rows, which name their trial, with the table's index."""
    table = context.confounds.reindex(pd.MultiIndex.from_frame(rows[TRIAL_KEY]))
    if rows["task"].nunique() < 2:
        table[TASK_ORDER] = np.nan
    return table.set_axis(rows.index)


def is_of_pupil(measure: str) -> bool:
    return "pupil" in measure


def is_of_blinks(measure: str) -> bool:
    return measure in FEATURES and "blink" in measure


def nuisances_of(measure: str, *, is_gaze: bool, around: str | None) -> tuple[str, ...]:
    """The confounds that can move a measure, but for the trial's length."""
    names: tuple[str, ...] = OF_SESSION
    if is_gaze and around:
        names += (MESSAGE,)
    if is_gaze and not is_of_blinks(measure):
        names += (LOSS,)
    if is_of_pupil(measure):
        names += (LUMINANCE, *POSITION)
    return names


def predictor_columns(predictor: pd.Series) -> np.ndarray:
    """One column of numbers, or a flag for each group but the first."""
    if is_quantity(predictor):
        return numbers(predictor)[:, None]
    return pd.get_dummies(predictor.astype(object)).to_numpy(float)[:, 1:]


def differs(
    values: pd.Series,
    predictor: pd.Series,
    participants: pd.Series,
    min_correlation: float = MIN_CORRELATION,
) -> bool:
    """Whether the ranks of `values` go with `predictor`; within people, if it varies there."""
    known = values.notna() & predictor.notna()
    values, predictor = values[known], predictor[known]
    is_name = not is_quantity(predictor) and predictor.nunique() > MAX_GROUPS
    if values.nunique() < 2 or predictor.nunique() < 2 or is_name:
        return False
    x, ranks = predictor_columns(predictor), 2 * values.rank(pct=True).to_numpy() - 1
    strata = strata_of(x, participants[known])
    x = np.column_stack([within(column, strata) for column in x.T])
    df = len(x) - x.shape[1] - strata.max() - 1
    for degree in range(1, min(4, values.nunique()) if df >= 1 else 0):
        y = within(special.eval_legendre(degree, ranks), strata)
        share = min((x @ np.linalg.lstsq(x, y)[0]) @ y / max(y @ y, 1e-9), 1 - 1e-12)
        p = special.fdtrc(x.shape[1], df, max(share, 0) / x.shape[1] / ((1 - share) / df))
        if p < LEVEL * (1 if degree == 1 else BEND_LEVEL_SHARE) and share >= min_correlation**2:
            return True
    return False


def strata_of(x: np.ndarray, participants: pd.Series) -> np.ndarray:
    """Each row's participant as a number, if `x` varies mostly within them; or else all 0."""
    people = pd.factorize(participants)[0]
    inside = sum(within(column, people).var() for column in x.T)
    return people if inside > 0.5 * x.var(axis=0).sum() else np.zeros_like(people)


def confounded_with(rows: pd.DataFrame, predictor: pd.Series, context: Context) -> list[str]:
    """The confounds that go with the `predictor` of these rows."""
    table = confounds_of(rows, context).drop(columns=str(predictor.name), errors="ignore")
    if LENGTH in table and not lengths_matter(table[LENGTH], predictor, context):
        table = table.drop(columns=LENGTH)
    return [name for name in table if differs(table[name], predictor, rows["participant"])]


def has_lengths(context: Context) -> bool:
    return _is_timed(context) and bool(context.dataset.trials["stimulus_duration_ms"].count())


def _is_timed(context: Context) -> bool:
    """Fixations that have only durations are measured along the sum of those."""
    fixations = context.dataset.fixations
    return fixations.empty or bool(fixations["start_ms"].count())


def lengths_matter(lengths_ms: pd.Series, predictor: pd.Series, context: Context) -> bool:
    """Whether they vary by more than the frames of a timed display, or its last fixations, do."""
    if has_lengths(context):
        return bool(lengths_ms.quantile(0.98) > 1.01 * lengths_ms.quantile(0.02) + FRAME_MS)
    means_ms = lengths_ms.groupby(conditions_of(predictor), observed=True).mean()
    return bool(means_ms.max() > MIN_SPAN_RATIO * means_ms.min())


def conditions_of(predictor: pd.Series) -> pd.Series:
    """The predictor's groups. Numbers with over two values are split at their median."""
    if not is_quantity(predictor) or predictor.nunique() <= 2:
        return predictor
    values = predictor.astype(float)
    limit = median_cut(values)
    return pd.cut(values, [-np.inf, limit, np.inf], labels=[f"up to {limit:g}", f"above {limit:g}"])


def confound_table(
    rows: pd.DataFrame, predictor: str, context: Context, done: dict[str, str]
) -> pd.DataFrame:
    """A row for each confound that is known: its lowest and highest mean over the conditions.

    `done` says for each what is done about it, where it differs.
    """
    table, found = confounds_of(rows, context), confounded_with(rows, rows[predictor], context)
    means = table.groupby(conditions_of(rows[predictor]), observed=True).mean()
    is_constant = table.nunique() < 2
    return pd.DataFrame(
        {"predictor": predictor, "confound": TITLES[name], "differs": name in found}
        | {"lowest": values.min(), "lowest_in": str(values.idxmin())}
        | {"highest": values.max(), "highest_in": str(values.idxmax())}
        | {"action": done[name] if name in found else ""}
        for name, values in means.items()
        if values.count() and name != predictor and not (name in OF_SESSION and is_constant[name])
    )


def in_words(names: Sequence[str]) -> str:
    """Some confounds, for the middle of a sentence."""
    titles = [TITLES[name].partition(" (")[0].partition(",")[0].lower() for name in names]
    *others, last = dict.fromkeys(titles)
    return f"{', '.join(others)} and {last}" if others else last
