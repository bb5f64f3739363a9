"""The columns of `area_table` for words and for regions of words.

A trial has one text, which may run over several pages. The measures are in `word_measures`.
"""

from pathlib import Path

import numpy as np
import pandas as pd

from analysis.dataset.layout import REGION, is_word
from analysis.dataset.schema import AOI_SEPARATOR
from analysis.features.text import bare_word
from analysis.features.trial_events import TrialEvents
from analysis.features.visits import OUTSIDE, one_kind_each
from analysis.features.word_measures import WORD, measure_words
from stimuli_tools.common.errors import InputError, warn
from stimuli_tools.common.user_table import read_table

ABOUT = ["word_number", "word", "word_length", "line", "place_in_line", "is_target_word"]
_KEYS = ("stimulus", "word_number", "word")
"""The columns by which a user's table may name a word."""


def reading_measures(events: TrialEvents, shown: pd.DataFrame) -> pd.DataFrame:
    """With the index of the words and regions among `shown`, which has rows of `shown_areas`."""
    words = _numbered(events, shown[is_word(shown)])
    fixations = _on_words(events, words)
    table = words[ABOUT].join(measure_words(words, _in_letters(fixations, words)))
    if events.settings.word_table:
        taken = [*table, *events.dataset.trials, *events.dataset.participants, *shown]
        table = table.join(_users_columns(events, words, taken))
    tables, regions = [table], shown[shown["category"] == REGION]
    members = words.assign(aoi=words["region"].str.split(AOI_SEPARATOR, regex=False))
    for name, own in members.explode("aoi").groupby("aoi"):
        tables.append(_measured_as_one(regions[regions["aoi"] == name], own, words, fixations))
    return pd.concat(tables)


def _numbered(events: TrialEvents, shown: pd.DataFrame) -> pd.DataFrame:
    """Each trial's words, numbered on from page to page."""
    about = events.words.drop(columns="scene").assign(position=range(len(events.words)))
    words = shown[["row", "order", "scene", "area"]].join(about, on="area")
    words = words.sort_values(["row", "order", "position"])
    words["word_number"] = (words.groupby("row").cumcount() + 1).astype(float)
    named = events.dataset.trials.get("target_word", pd.Series(index=events.rows, dtype="str"))
    named = words["row"].map(named)
    bare = named.astype("str").str.strip().map(bare_word, na_action="ignore").astype("str")
    by_text = (bare.str.casefold() == words["word"].str.casefold()) & (bare != "")
    by_number = pd.to_numeric(named, errors="coerce").astype(float) == words["word_number"]
    is_named = by_number | (by_text & ~by_number.groupby(words["row"]).transform("any"))
    n_named = is_named.groupby(words["row"]).transform("sum")
    if len(unclear := named[n_named != 1].dropna()):
        warn(
            f"The target_word '{unclear.iloc[0]}' is in its text several times or not at all, so "
            "such trials have no target word. Write its number instead, counted from 1."
        )
    is_known = named.notna() & ~(is_named & (n_named > 1))
    return words.assign(is_target_word=is_named.astype("boolean").where(is_known))


def _on_words(events: TrialEvents, words: pd.DataFrame) -> pd.DataFrame:
    """The fixations with their ``word_number``, and ``x_before_px`` if the line stayed the same."""
    fixations = events.fixations_by_phase
    hits = events.hits.assign(row=fixations.index[events.hits["fixation"]])
    hits = hits.merge(words[["row", "area", "word_number"]]).sort_values("word_number")
    numbers = one_kind_each(len(fixations), hits.assign(kind=hits["word_number"]))
    table = fixations[["whole_ms", "x_px", "scene", "line", "is_stray"]].reset_index(names="row")
    table["word_number"] = np.where(numbers == OUTSIDE, np.nan, numbers)
    place = table[["row", "scene", "line"]].astype(float)
    table["x_before_px"] = table["x_px"].shift().where((place == place.shift()).all(axis="columns"))
    return table[~table["is_stray"]]


def _in_letters(fixations: pd.DataFrame, words: pd.DataFrame) -> pd.DataFrame:
    """Add the places of each fixation and of the one before it, from the start of its word."""
    word = fixations[WORD].join(words.set_index(WORD)[["start_px", "letter_px"]], on=WORD)
    return fixations.assign(
        letters=(fixations["x_px"] - word["start_px"]) / word["letter_px"],
        letters_before=(fixations["x_before_px"] - word["start_px"]) / word["letter_px"],
    )


def _measured_as_one(
    regions: pd.DataFrame, members: pd.DataFrame, words: pd.DataFrame, fixations: pd.DataFrame
) -> pd.DataFrame:
    """Regions of one name, each of whose `members` takes the number of its first on the page."""
    key = ["row", "scene"]
    each = members.groupby(key)
    about = each[["word_number", "line", "place_in_line"]].first()
    about["is_target_word"] = each["is_target_word"].max()
    about["word_length"] = each["letters"].sum() + each.size() - 1
    regions = regions[key].join(about, on=key)

    members = members.assign(
        first=each["word_number"].transform("first"),
        letters_ahead=(members["letters"] + 1).groupby([members[k] for k in key]).cumsum()
        - (members["letters"] + 1),
    )
    fixations = _in_letters(fixations[fixations["row"].isin(members["row"])], words)
    own = fixations[WORD].join(members.set_index(WORD)[["first", "letters_ahead"]], on=WORD)
    merged = fixations.assign(
        word_number=own["first"].fillna(fixations["word_number"]),
        letters=fixations["letters"] + own["letters_ahead"],
        letters_before=fixations["letters_before"] + own["letters_ahead"],
    )
    return regions.drop(columns=key).join(measure_words(regions, merged))


def _users_columns(events: TrialEvents, words: pd.DataFrame, taken: list[str]) -> pd.DataFrame:
    """The further columns of the settings' ``word_table``, with the index of `words`."""
    path = _found(Path(str(events.settings.word_table)), events.dataset.folder)
    table = read_table(path, expect=_KEYS, text_columns=["stimulus", "word"], blank=[""])
    spelled = {name: table.require(name) for name in _KEYS if table.find(name)}
    by = [name for name in spelled if name != "word" or "word_number" not in spelled]
    if not {"word", "word_number"} & set(by):
        raise InputError(
            f"{path}: it has no column 'word'. Name each word in that, or give its place in the "
            "columns 'stimulus' and 'word_number'."
        )
    theirs = table.typed(text_columns=[spelled[name] for name in spelled if name != "word_number"])
    keys = theirs[[spelled[name] for name in by]].set_axis(by, axis="columns")
    if "word_number" in by:
        keys["word_number"] = table.numbers(spelled["word_number"]).astype(float)
    values = theirs.drop(columns=list(spelled.values()))
    values = values.rename(columns=lambda name: f"word_{name}" if name in taken else name)
    is_repeat = keys.duplicated() & ~keys.join(values).duplicated()
    if is_repeat.any():
        raise table.fault(spelled[by[-1]], is_repeat, "stands twice, with other values. Keep one.")

    ours = words.assign(stimulus=words["row"].map(events.dataset.trials["stimulus"]))
    places = _places(ours[by], keys)
    if by[-1] == "word":  # "The" at the start of a sentence has the frequency of "the".
        folded = (each[by].assign(word=_folded(each["word"])) for each in (ours, keys))
        places = np.where(places < 0, _places(*folded), places)
    elif "word" in spelled:
        listed = _folded(theirs[spelled["word"]]).reset_index(drop=True).reindex(places)
        differs = (listed.to_numpy() != _folded(ours["word"]).to_numpy()) & (places >= 0)
        if differs.any():
            is_wrong = pd.Series(np.isin(range(len(theirs)), places[differs]), theirs.index)
            cause = "is not the word that was shown at that place. word_number counts from 1."
            raise table.fault(spelled["word"], is_wrong, cause)
    lacking = ours.loc[places < 0, "word"].dropna().unique()
    if len(lacking):
        warn(f"{path}: {len(lacking)} of the words shown lack a row, such as '{lacking[0]}'.")
    return values.reset_index(drop=True).reindex(places).set_axis(words.index)


def _found(path: Path, dataset_folder: Path) -> Path:
    """A study's settings name files from the study's folder, and otherwise from the current one."""
    in_study = dataset_folder.parent / path
    return in_study if dataset_folder.name == "data" and in_study.is_file() else path


def _places(ours: pd.DataFrame, theirs: pd.DataFrame) -> np.ndarray:
    """The position in `theirs` of each of our rows, or -1."""
    numbered = theirs.assign(position=range(len(theirs))).dropna().drop_duplicates(list(theirs))
    return ours.merge(numbered, "left")["position"].fillna(-1).to_numpy(int)


def _folded(words: pd.Series) -> pd.Series:
    """Without letter case, the punctuation at either end, and typographic apostrophes."""
    words = words.str.normalize("NFC").str.casefold().str.replace("\u2019", "'")
    return words.map(bare_word, na_action="ignore")
