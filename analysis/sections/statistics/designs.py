"""The tables that the statistics are made on. Each says what its trials share."""

import pandas as pd

from analysis.dataset.schema import TRIAL_KEY
from analysis.features.exclusion import is_main
from analysis.sections.context import Context

UNITS = ["target_image", "stimulus", "attribute"]
"""What trials may share, besides their participant."""
HABITUATION_FEATURES = ["fixation_count", "rating_rt_ms", "rating"]
DEMOGRAPHICS = ["gender", "nationality", "continent", "age", "expert"]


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
