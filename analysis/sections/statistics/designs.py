"""The tables that the statistics are made on. Each has the participant and target_image."""

import pandas as pd

from analysis.dataset.schema import TRIAL_KEY
from analysis.features.exclusion import is_main
from analysis.features.table import FEATURES
from analysis.sections.context import Context

REGION_FEATURES = [
    "fixation_duration_mean_ms",
    "fixation_count",
    "dwell_ms",
    "first_fixation_ms",
    "pupil_mean",
]
HABITUATION_FEATURES = ["fixation_count", "rating_rt_ms", "rating"]
DEMOGRAPHICS = ["gender", "nationality", "continent", "age", "expert"]
_DESCRIPTIONS = {
    "dwell_ms": "Dwell time",
    "first_fixation_ms": "Time to the first fixation",
    "rating": "The rating",
    "rating_rt_ms": "Response time",
}


def describe(feature: str) -> str:
    """Name a column in words."""
    if feature in FEATURES:
        return FEATURES[feature].description
    return _DESCRIPTIONS.get(feature, feature)


def trial_table(context: Context) -> pd.DataFrame:
    """The analysed trials. Where no image was rated, ``target_image`` is the stimulus."""
    trials = context.viewing
    return trials.assign(target_image=trials["target_image"].fillna(trials["stimulus"]))


def region_table(context: Context) -> pd.DataFrame:
    """Two rows for each trial that shows a private area: that ``region``, and the other."""
    trials = trial_table(context).dropna(subset="private_dwell_share")[[*TRIAL_KEY, "target_image"]]
    fixations = context.fixations.dropna(subset=["x_px", "y_px", "aoi_is_private"])
    region = fixations["aoi_is_private"].map({True: "private", False: "other"}).astype("str")
    each = fixations.assign(region=region).groupby([*TRIAL_KEY, "region"])
    measures = each.agg(
        fixation_duration_mean_ms=("duration_ms", "mean"),
        fixation_count=("duration_ms", "size"),
        dwell_ms=("duration_ms", "sum"),
        first_fixation_ms=("start_ms", "min"),
        pupil_mean=("pupil", "mean"),
    )
    both = trials.merge(pd.DataFrame({"region": ["other", "private"]}), how="cross")
    table = both.merge(measures.reset_index(), "left", on=[*TRIAL_KEY, "region"])
    return table.fillna({"fixation_count": 0, "dwell_ms": 0})


def exposure_table(context: Context) -> pd.DataFrame:
    """The trials of private attributes. ``exposure`` counts the attribute's showings in the task.

    A trial that is excluded from the analysis was still seen, so it counts.
    """
    shown = context.all_trials[is_main(context.all_trials)].dropna(subset="attribute")
    shown = shown[shown["is_private"].fillna(True)].sort_values(TRIAL_KEY)
    exposure = shown.groupby(["participant", "task", "attribute"]).cumcount() + 1
    columns = [*TRIAL_KEY, "target_image", "stimulus", "attribute", *HABITUATION_FEATURES]
    return trial_table(context)[columns].merge(shown[TRIAL_KEY].assign(exposure=exposure))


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
