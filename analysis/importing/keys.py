"""The IDs of participants and trials: how they are spelled, matched and numbered."""

import numpy as np
import pandas as pd

from stimuli_tools.common.errors import InputError, some
from stimuli_tools.common.user_table import UserTable

SOURCE_KEY = ["participant", "task", "trial_id", "trial_showing"]
"""What tells trials apart before they are numbered."""


def trial_ids(texts: pd.Series) -> pd.Series:
    """Spell trial numbers one way: 03, 3.0 and Data Viewer's "Trial: 3" are all 3."""
    return _replaced(texts, {r"^(?:Trial: *)?0*(\d+)(?:[.,]0+)?$": r"\1"})


def participant_ids(texts: pd.Series) -> pd.Series:
    """Take off the ending that Data Viewer's DATA_FILE has, and the .0 that software adds."""
    return _replaced(texts, {r"(?i)\.edf$": "", r"^(\d+)\.0$": r"\1"})


def _replaced(texts: pd.Series, patterns: dict[str, str]) -> pd.Series:
    """Each distinct text is looked at once, since a table of samples repeats its IDs."""
    codes, distinct = pd.factorize(texts, use_na_sentinel=False)
    for pattern, replacement in patterns.items():
        distinct = distinct.str.replace(pattern, replacement, regex=True)
    return pd.Series(distinct.array.take(codes), texts.index, name=texts.name)


def group_numbers(keys: pd.DataFrame) -> pd.Series:
    """Number the distinct rows from 0 as they appear, looking only where a run of them begins."""
    begins = np.arange(len(keys)) == 0
    for _, column in keys.items():
        begins[1:] |= np.asarray(column.array[1:] != column.array[:-1])
    numbers = keys[begins].groupby(list(keys), sort=False).ngroup().to_numpy()
    return pd.Series(numbers[begins.cumsum() - 1], keys.index)


def comparable(values: pd.Series) -> pd.Series:
    """Text in which equal values are spelled alike, whether they were read as numbers or not."""
    texts = values.astype("str").str.replace(r"^(-?\d+),(\d+)$", r"\1.\2", regex=True)
    texts = texts.str.replace(r"^(-?\d+)\.0+$", r"\1", regex=True)
    return texts.mask(texts.str.lower().isin(["true", "false"]), texts.str.lower())


def read_key(table: UserTable, column: str) -> pd.Series:
    """Read a column that says whose row it is, and so may not be empty."""
    empty = table.text[column].isna()
    if empty.any():
        raise table.fault(column, empty, "leaves open where the row belongs. Fill or delete it.")
    return table.text[column]


def spelled_as(known: pd.Series, typed: pd.Series, table: UserTable) -> pd.Series:
    """Spell the IDs that a user's `table` has as the `known` ones of the data.

    A spreadsheet drops leading zeros, and typists change the letter case. Such an ID is matched
    if only one can be meant, and refused otherwise.
    """
    in_data, in_table = _spellings(known), _spellings(typed)
    respelled = {}
    for plain, own in in_table.items():
        meant = in_data.get(plain, [])
        if not meant or set(own) <= set(meant):
            continue
        if len(own) > 1 or len(meant) > 1:
            raise InputError(
                f"{table.path}: it has '{some(own)}' where the data has '{some(meant)}', which "
                "leaves open who or what is meant. Spell them as the data does; a spreadsheet "
                "keeps leading zeros in cells formatted as text."
            )
        respelled[own[0]] = meant[0]
    if respelled:
        pairs = some((f"'{old}' as '{new}'" for old, new in respelled.items()), 3)
        table.note(f"{table.path}: IDs were matched in spite of zeros or letter case: {pairs}.")
    return typed.replace(respelled)


def _spellings(ids: pd.Series) -> dict[str, list[str]]:
    distinct = pd.Series(ids.dropna().unique(), dtype="str")
    plain = distinct.str.casefold().str.replace(r"^0+(\d)", r"\1", regex=True)
    return distinct.groupby(plain).agg(list).to_dict()


def number_trials(trials: pd.DataFrame) -> pd.Series:
    """Give numbers from 1 to trials, which have the `SOURCE_KEY`.

    Whole numbers that do not repeat stay, or all rise by one if one of them is 0. Otherwise a
    participant's trials are counted in their order.
    """
    groups = [trials["participant"], trials["task"]]
    is_number = trials["trial_id"].str.fullmatch(r"\d{1,9}") & (trials["trial_showing"] == 1)
    numbers = trials["trial_id"].where(is_number.groupby(groups).transform("all")).astype(float)
    counted = trials.groupby(groups).cumcount() + 1
    return (numbers + (numbers.min() == 0)).fillna(counted).astype("int64")
