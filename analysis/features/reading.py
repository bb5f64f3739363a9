"""The usual measures of reading, for areas of the category ``word``. A trial has one text."""

import numpy as np
import pandas as pd

from analysis.features.trial_events import TrialEvents
from analysis.features.visits import OUTSIDE, one_kind_each

DURATIONS = ["first_fixation_duration_ms", "gaze_duration_ms", "go_past_ms"]
FLAGS = ["skipped", "regression_out", "regression_in"]
_NUMBERED = r"^(?P<number>\d+)[ _.:-]+(?P<text>.*)"


def is_word(areas: pd.DataFrame) -> pd.Series:
    return areas["category"].str.casefold() == "word"


def reading_measures(events: TrialEvents, shown: pd.DataFrame) -> pd.DataFrame:
    """With the index of the words among `shown`, which has rows of `shown_areas`."""
    words = _in_order(events, shown[is_word(shown)])
    hits = events.hits.assign(row=events.fixations.index[events.hits["fixation"]])
    hits = hits.merge(words[["row", "area", "word_number"]]).sort_values("word_number")
    numbers = one_kind_each(len(events.fixations), hits.assign(kind=hits["word_number"]))
    looks = events.fixations[["whole_ms"]].reset_index(names="row")
    looks["word_number"] = np.where(numbers == OUTSIDE, np.nan, numbers)
    measures, furthest = _of_each_word(looks)
    table = words.join(measures, on=["row", "word_number"])
    is_passed = table["word_number"] <= table["row"].map(furthest)
    table["skipped"] = table["regression_out"].isna().where(is_passed)
    table["regression_in"] = table["regression_in"].fillna(0).where(is_passed)
    table = table.astype(dict.fromkeys(FLAGS, float)).astype(dict.fromkeys(FLAGS, "boolean"))
    return table[["word_number", "is_target_word", *DURATIONS, *FLAGS]]


def _in_order(events: TrialEvents, words: pd.DataFrame) -> pd.DataFrame:
    """Number the words as their names do ("3 dog"), or else line by line from the left."""
    aois = events.dataset.aois
    parts = aois["aoi"].str.extract(_NUMBERED)
    text = parts["text"].fillna(aois["aoi"]).str.replace(r"^\W+|\W+$", "", regex=True)
    about = aois[["y_px", "x_px"]].assign(number=parts["number"].astype(float), text=text)
    words = words.join(about, on="area").sort_values(["row", "image", "number", "y_px", "x_px"])
    words["word_number"] = (words.groupby("row").cumcount() + 1).astype(float)
    named = events.dataset.trials.get("target_word", pd.Series(index=events.rows, dtype="str"))
    named = words["row"].map(named)
    by_text = named.astype("str").str.strip().str.casefold() == words["text"].str.casefold()
    by_number = pd.to_numeric(named, errors="coerce").astype(float) == words["word_number"]
    return words.assign(is_target_word=(by_text | by_number).astype("boolean").where(named.notna()))


def _of_each_word(looks: pd.DataFrame) -> tuple[pd.DataFrame, pd.Series]:
    """The measures by row and word, and the furthest word of each row.

    A word has a first pass if it is fixated before any later word is.
    """
    key, number, row = ["row", "word_number"], looks["word_number"], looks["row"]
    furthest = number.fillna(0).groupby(row).cummax()
    is_new = furthest > furthest.groupby(row).shift(fill_value=0)
    visit = (number != number.groupby(row).shift()).cumsum()
    on_words = looks.dropna(subset="word_number")
    previous, following = (on_words.groupby("row")["word_number"].shift(n) for n in (1, -1))
    looks = looks.assign(goes_back=following.reindex(looks.index) < number)
    looks["comes_back"] = previous.reindex(looks.index) > number
    first_pass = looks[is_new.groupby(visit).transform("first")].groupby(key)
    measures = {
        "first_fixation_duration_ms": first_pass["whole_ms"].first(skipna=False),
        "gaze_duration_ms": first_pass["whole_ms"].sum(skipna=False),
        "go_past_ms": looks.assign(word_number=furthest).groupby(key)["whole_ms"].sum(skipna=False),
        "regression_out": first_pass["goes_back"].any(),
        "regression_in": looks.groupby(key)["comes_back"].any(),
    }
    table = pd.DataFrame({name: values.astype(float) for name, values in measures.items()})
    return table, furthest.groupby(row).max()
