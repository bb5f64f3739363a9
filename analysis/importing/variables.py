"""A user's columns about trials or participants, as columns of the dataset."""

from collections.abc import Iterable, Mapping
from pathlib import Path

import pandas as pd

from analysis.dataset.schema import TABLES, TRIAL_KEY
from analysis.importing.columns import IMAGE_PLACE
from analysis.importing.settings import ReadSettings
from stimuli_tools.common.errors import InputError, Note, some
from stimuli_tools.common.names import prefixed
from stimuli_tools.common.table_rows import MISSING
from stimuli_tools.common.user_table import UserTable

MOST_GROUPS = 30
KINDS = ("practice", "main", "attention")
WORKING_COLUMNS = ("trial_id", "trial_showing", "trial_is_counted", "trial_source")
"""A trial's name in its source, which of the trials with that name it is, whether its number
is its place in a recording and not that name, and the place of its file among the inputs."""
COMBINING_COLUMNS = ["_part", "_kind", "_number"]
"""While files are combined: the place of a row's file, that file's kind, and the final trial."""


def variables_table(path: Path, variables: list[dict[str, str]], note: Note) -> UserTable:
    """Put each trial's variables in a row, so that they are read like those in a user's table."""
    index = pd.RangeIndex(1, len(variables) + 1, name="recorded trial")
    text = pd.DataFrame(variables, index=index, dtype="str")
    return UserTable(path, text.mask(text.isin(MISSING)), note=note)


def decimal_cells(table: UserTable) -> dict[str, list[str]]:
    """For each column, the cells that may be numbers or codes such as 1.10."""
    cells = {name: table.text[name].dropna().drop_duplicates() for name in table.columns}
    return {name: list(own[own.str.fullmatch(r"\d+[.,]\d{1,3}")]) for name, own in cells.items()}


def read_ours(
    table: UserTable, column: str, ours: str, of: str, settings: ReadSettings
) -> pd.Series:
    """Read a column as `ours` of the dataset's table `of`, refusing what does not fit it."""
    kind = TABLES[of][ours].type
    if ours == "kind":
        kinds = table.text[column].str.lower()
        wrong = kinds.notna() & ~kinds.isin(KINDS)
        if wrong.any():
            raise table.fault(column, wrong, f"is no kind of trial. Write one of {some(KINDS)}.")
        return kinds
    if kind == "string":
        return table.text[column]
    if kind == "boolean":
        return table.flags(column)
    numbers = table.numbers(column)
    if ours == "rating":
        _check_ratings(table, column, numbers, settings)
    if kind == "number":
        return numbers
    wrong = (numbers % 1 > 0) | (numbers.abs() > 2**53)
    if wrong.any():
        remedy = f"Correct it, or give the column another name than '{ours}'."
        raise table.fault(column, wrong, f"is not a whole number. {remedy}")
    return numbers.astype("Int64")


def _check_ratings(
    table: UserTable, column: str, ratings: pd.Series, settings: ReadSettings
) -> None:
    """Ratings on a declared scale are its levels. Others may be any number."""
    levels = settings.scale.levels
    is_off_scale = (ratings % 1 > 0) | (ratings < 1) | (ratings > levels)
    if settings.has_rating_levels and is_off_scale.any():
        raise table.fault(
            column,
            is_off_scale,
            f"is not a rating from 1 to {levels}. Give the scale's size with --levels, or leave "
            "the cell empty for no answer.",
        )


def read_variables(
    table: UserTable, of: str, settings: ReadSettings, named: Mapping[str, str]
) -> pd.DataFrame:
    """Type the columns of a table with one row for each trial or participant, as `of` says.

    A column is one of ours if --column says so, or if `named` offers it (ours: theirs) and its
    values fit. Any other that has one of our names gets the prefix ``var_``.
    """
    ours: dict[str, pd.Series] = {}
    used, codes = set(), settings.code_columns
    for name in (name for name in TABLES[of] if name not in (*TRIAL_KEY, "source")):
        given = settings.columns.find_given(table, name)
        if column := given or named.get(name):
            try:
                ours[name] = read_ours(table, column, name, of, settings)
                used.add(column)
            except InputError as error:
                if given:
                    raise
                table.note(f"{error} The column was not taken as gazelab's '{name}'.")
    theirs = table.without(used).typed(codes).dropna(axis="columns", how="all")
    places = {settings.columns.find_given(table, name): name for name in IMAGE_PLACE}
    theirs = theirs.rename(columns=places)
    for name in theirs.select_dtypes("str").columns.difference(IMAGE_PLACE):
        _check_spellings(table, name)
    return pd.DataFrame(ours, index=table.text.index).join(apart_from(theirs, of))


def _check_spellings(table: UserTable, column: str) -> None:
    """Warn where one group is spelled in two ways, which would make two groups of it."""
    counts = table.text[column].value_counts()
    plain = counts.index.str.normalize("NFKC").str.casefold().str.rstrip(".")
    if (len(counts) <= MOST_GROUPS or table.joined) and plain.has_duplicates:
        usual, rare = counts.index[plain == plain[plain.duplicated()][0]][:2]
        cause = f"and '{usual}' count as two groups. If they are one, spell them alike."
        table.note(str(table.fault(column, table.text[column] == rare, cause)))


def apart_from(table: pd.DataFrame, of: str) -> pd.DataFrame:
    """A user's columns, under names that neither the dataset's table `of` nor the import uses."""
    return prefixed(table, {*TABLES[of], *WORKING_COLUMNS, *COMBINING_COLUMNS})


def with_columns(table: pd.DataFrame, columns: pd.DataFrame) -> pd.DataFrame:
    """Add or replace columns. `DataFrame.assign` cannot take one that a user named self."""
    table = table.copy()
    table[list(columns)] = columns
    return table


def stack(tables: Iterable[pd.DataFrame], *, keep_index: bool = False) -> pd.DataFrame:
    """Put tables below one another. A column that is text in one of them becomes text in all."""
    tables = [table.dropna(axis="columns", how="all") for table in tables if len(table)]
    kinds: dict[str, set[str]] = {}
    for table in tables:
        for name, dtype in table.dtypes.items():
            kinds.setdefault(name, set()).add("f" if dtype.kind in "iuf" else dtype.kind)
    dtypes = {name: "str" for name, seen in kinds.items() if len(seen) > 1}
    dtypes |= {name: "boolean" for name, seen in kinds.items() if seen == {"b"}}
    alike = [table.astype({n: dtypes[n] for n in table if n in dtypes}) for table in tables]
    return pd.concat(alike, ignore_index=not keep_index) if alike else pd.DataFrame()
