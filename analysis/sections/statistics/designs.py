"""The tables that the statistics are made on. Each says what its trials share."""

import pandas as pd

from analysis.dataset.schema import TRIAL_KEY
from analysis.features.exclusion import is_main
from analysis.features.table import FEATURES
from analysis.sections.context import Context
from analysis.stats import apa

UNITS = ["target_image", "stimulus", "attribute"]
"""What trials may share, besides their participant."""
HABITUATION_FEATURES = ["fixation_count", "rating_rt_ms", "rating"]
DEMOGRAPHICS = ["gender", "nationality", "continent", "age", "expert"]
_SHORT_UNITS = ("ms", "px", "deg", "deg/s", "Hz", "bits", "%")
_DESCRIPTIONS = {
    "dwell_ms": "Dwell time",
    "first_fixation_ms": "Time to the first fixation",
    "dwell_share": "The share of dwell",
    "first_pass_ms": "First-pass time",
    "first_fixation_duration_ms": "First fixation duration",
    "gaze_duration_ms": "Gaze duration",
    "go_past_ms": "Go-past time",
    "skipped": "The rate of skipping",
    "regression_out": "The rate of regressions",
    "saccade_latency_ms": "Saccade latency",
    "saccade_correct": "The share of correct first saccades",
    "rating": "The rating",
    "rating_rt_ms": "Response time",
    "response_rt_ms": "Response time",
    "correct": "Accuracy",
}


def describe(feature: str) -> str:
    """Name a column in words."""
    if feature in FEATURES:
        return FEATURES[feature].description
    return _DESCRIPTIONS.get(feature, feature)


def in_unit(value: float, feature: str) -> str:
    """A value of a column, with the unit where that is a short word."""
    unit = FEATURES[feature].unit if feature in FEATURES else "ms" * feature.endswith("_ms")
    return f"{apa.measure(value)} {unit if unit in _SHORT_UNITS else ''}".rstrip()


def exposure_table(context: Context) -> pd.DataFrame:
    """The trials of private attributes. ``exposure`` counts the attribute's showings in the task.

    A trial that is excluded from the analysis was still seen, so it counts. ``usual_exposure`` is
    everybody's mean at that trial number. Held constant, it removes any curve of time on the task.
    """
    shown = context.all_trials[is_main(context.all_trials)].dropna(subset="attribute")
    shown = shown[shown["is_private"].fillna(True)].sort_values(TRIAL_KEY)
    exposure = shown.groupby(["participant", "task", "attribute"]).cumcount() + 1
    columns = [*TRIAL_KEY, *UNITS, *HABITUATION_FEATURES]
    usual = exposure.groupby([shown["task"], shown["trial"]]).transform("mean")
    counted = shown[TRIAL_KEY].assign(exposure=exposure, usual_exposure=usual)
    return context.viewing[columns].merge(counted)


def demographics(table: pd.DataFrame) -> pd.DataFrame:
    """Those of `DEMOGRAPHICS` that were asked, with one spelling for each typed answer."""
    found = {str(name).casefold(): name for name in table}
    columns = {name: _tidied(table[found[name]]) for name in DEMOGRAPHICS if name in found}
    return pd.DataFrame(columns, index=table.index).dropna(axis=1, how="all")


def _tidied(answers: pd.Series) -> pd.Series:
    if pd.api.types.is_bool_dtype(answers):
        return answers.map({True: "yes", False: "no"}).astype("str")
    if not pd.api.types.is_string_dtype(answers):
        return answers
    as_numbers = pd.to_numeric(answers, errors="coerce")
    if as_numbers.count() > answers.count() / 2:  # Ages, beside "prefer not to say".
        return as_numbers
    answers = answers.str.strip()
    return answers.groupby(answers.str.casefold()).transform("first")
