"""Which trials of a stimulus an area is for, where its table shares a column with the trials.

Such a column is either a condition, or describes the area, as `side` may.
"""

import pandas as pd

from analysis.importing.keys import comparable
from stimuli_tools.common.errors import InputError, some
from stimuli_tools.common.user_table import UserTable
from stimuli_tools.sources.area_table import COLUMNS


def match_conditions(
    table: UserTable,
    stimulus: str,
    trials: pd.DataFrame,
    shown_in: dict[str, list[int]],
    shared: dict[str, str],
    marked: list[str],
) -> tuple[list[str], dict[int, list[int]]]:
    """The table's columns that are conditions, and the trials that agree with each line in them.

    `shown_in` has the trials of each name in the column `stimulus`, and `shared` the trials' name
    for each shared column. The user has `marked` some as conditions. An empty cell fits any trial.
    """
    pairs = table.text[stimulus].map(shown_in).explode().dropna().astype(int)
    lines, rows = pairs.index, pairs.to_numpy()
    theirs = table.text[list(shared)].apply(comparable).loc[lines].reset_index(drop=True)
    ours = pd.DataFrame({column: comparable(trials[name]) for column, name in shared.items()})
    agrees = theirs.isna() | (theirs == ours.loc[rows].reset_index(drop=True))

    has_their_values = [
        column
        for column in shared
        if theirs[column].str.casefold().isin(ours[column].dropna().str.casefold()).any()
    ]
    repeating = [column for column in shared if _repeats_areas(table, stimulus, column)]
    conditions = [c for c in shared if c in marked or (c in repeating and c in has_their_values)]
    is_kept = agrees[conditions].all(axis="columns").to_numpy()
    for column in (*has_their_values, *([] if conditions else repeating)):
        if not agrees.loc[is_kept, column].all():
            raise InputError(
                f"{table.path}: the trials have a column '{shared[column]}' too, which leaves open "
                f"what '{column}' means here. Call it 'trial_{shared[column]}' if each area holds "
                f"only in the trials with its value, or 'area_{column}' if it describes the area."
            )

    spare = pd.Series(table.text.index.isin(lines.difference(lines[is_kept])), table.text.index)
    if spare.any():
        fault = table.fault(conditions[0], spare, f"matches no trial of its '{stimulus}'.")
        if not is_kept.any():
            raise InputError(f"{fault} Spell {some(conditions)} as the trials do.")
        table.note(f"{fault} {spare.sum()} such areas were left out.")
    if conditions:
        table.note(f"{table.path}: each area holds in the trials with its {some(conditions)}.")
    return conditions, pairs[is_kept].groupby(level=0).agg(list).to_dict()


def _repeats_areas(table: UserTable, stimulus: str, column: str) -> bool:
    """Whether each stimulus with several values of `column` lists some area under all of them."""
    name = table.find(*COLUMNS["name"], "word")
    if not name:
        return False
    values = table.text.groupby(stimulus)[column].nunique()
    of_areas = table.text.groupby([stimulus, name])[column].nunique()
    most = of_areas.groupby(level=0).max().reindex(values.index)
    return bool((values > 1).any() and (most == values)[values > 1].all())
