"""The one reader of the tables that users save: CSV, TSV or xlsx, from any spreadsheet."""

import re
import unicodedata
from array import array
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import cached_property
from itertools import islice, pairwise, product
from pathlib import Path
from typing import TypeVar

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute, csv

from stimuli_tools.common.csv_text import unguard
from stimuli_tools.common.errors import InputError, Note, warn
from stimuli_tools.common.settings import suggest
from stimuli_tools.common.table_numbers import (
    NotANumberError,
    are_codes,
    decimal_marks,
    has_only_numerals,
    parse_numbers,
)
from stimuli_tools.common.table_rows import BLANK, MISSING, Rows, name_key, read_rows
from stimuli_tools.common.workbook import FormattedCell, Row

MAX_COLUMNS = 5000
MAX_CELLS = 100_000_000
_TRUTH = {"true": True, "false": False, "wahr": True, "falsch": False}
FLAGS = _TRUTH | dict.fromkeys(["1", "1.0", "1,0", "yes", "y", "ja"], True)
FLAGS |= dict.fromkeys(["0", "0.0", "0,0", "no", "n", "nein"], False)
_NUMBER = r"[+-]?[\d.,]*\d([eE][+-]?\d+)?"
_TOTAL = re.compile(r"(grand )?totals?:?|sum(me)?:?|gesamt(ergebnis)?:?|mittelwert:?", re.I)

Values = TypeVar("Values", pd.Series, pd.DataFrame)


class UnlikeFilesError(Exception):
    """Files that were read as one table might give another result than each by itself."""


@dataclass(frozen=True)
class UserTable:
    """A table as text, which becomes numbers or flags when the caller knows what a column is."""

    path: Path
    text: pd.DataFrame
    """Cells without surrounding blanks, NaN where missing. The index is the line in the file."""
    separator: str | None = None
    note: Note = warn
    """Takes what the user should know of how the table was read."""
    titles: tuple[str, ...] = ()
    """What stands above the header."""
    stored: Mapping[str, pd.Series] = field(default_factory=dict)
    """By column, a workbook's numbers where it shows something else, such as 50% for 0.5."""
    groups_thousands: bool = True
    """False where the program that wrote it never does, so that 2,925 has decimals."""
    joined: Mapping[int, Path] = field(default_factory=dict)
    """If several files were read as one table: each under the index at which its rows begin."""

    @property
    def columns(self) -> list[str]:
        return self.text.columns.tolist()

    @property
    def paths(self) -> list[Path]:
        return list(self.joined.values()) or [self.path]

    def file_of(self, index: pd.Index) -> np.ndarray:
        """For each of these rows, the place of its file in `paths`."""
        return np.searchsorted(list(self.joined)[1:], index, "right")

    def of_each_row(self, texts: Iterable[str]) -> pd.Series:
        """Spread one text for each file over that file's rows."""
        index = self.text.index
        return pd.Series(list(texts), dtype="str").take(self.file_of(index)).set_axis(index)

    def by_file(self, values: Values) -> list[Values]:
        """Each file's part of `values`, which are indexed as the rows are."""
        edges = [0, *values.index.searchsorted(list(self.joined)[1:]), len(values)]
        return [values.iloc[start:end] for start, end in pairwise(edges)]

    def agreed(self, verdicts: Iterable[bool]) -> bool:
        """What was decided for each part of `by_file`, which must be the same."""
        distinct = set(map(bool, verdicts))
        if len(distinct) > 1:
            raise UnlikeFilesError
        return distinct.pop()

    def require_single(self) -> None:
        """Call this before judging the table as a whole."""
        if self.joined:
            raise UnlikeFilesError

    def require_apart(self, keys: pd.Series) -> None:
        """No two files may share one of these keys."""
        if self.joined and pd.Series(self.file_of(keys.index)).groupby(keys.to_numpy()).var().any():
            raise UnlikeFilesError

    def find(self, *names: str) -> str | None:
        """The column with the first of these names, whatever its case, blanks and punctuation."""
        keys: list[Callable[[str], str]] = [str, str.casefold, name_key]
        for name, key in product(names, keys):
            found = [column for column in self.columns if key(column) == key(name)]
            if len(found) > 1:
                raise InputError(
                    f"{self.path}: both '{found[0]}' and '{found[1]}' could be the column "
                    f"'{name}'. Rename one."
                )
            if found:
                return found[0]
        return None

    def require(self, name: str) -> str:
        """Like `find`, for a column that must be there."""
        column = self.find(name)
        if column is None:
            raise InputError(
                f"{self.path}: it has no column '{name}'. {suggest(name, self.columns)}"
            )
        return column

    def rows(self, which: pd.Series) -> "UserTable":
        """The table with only the rows where `which` is true."""
        return replace(self, text=self.text[which])

    def without(self, columns: Iterable[str]) -> "UserTable":
        """The table without these columns."""
        return replace(self, text=self.text.drop(columns=list(columns)))

    def fault(self, column: str, where: pd.Series, cause: str) -> InputError:
        """The error for the first cell of `column` at which `where` is true."""
        line = where.idxmax()
        cell = self.text.at[line, column]
        shown = "the empty cell" if pd.isna(cell) else repr(cell[:80])
        place = f"{self.path}, {self.text.index.name} {line}"
        return InputError(f"{place}: {shown} in the column '{column}' {cause}")

    def numbers(self, column: str) -> pd.Series:
        """A column as floats, NaN where missing. A cell that is no number is refused."""
        column = self.require(column)
        cells = self.text[column]
        if column in self.stored:
            stored = self.stored[column].reindex(cells.index)
            cells = cells.mask(cells.notna() & stored.notna(), stored)
        try:
            return parse_numbers(cells, self._is_decimal)
        except NotANumberError as error:
            raise self.fault(column, cells == error.text, str(error)) from None

    def flags(self, column: str) -> pd.Series:
        """A column of true and false, yes and no, or 1 and 0, as nullable booleans."""
        column = self.require(column)
        flags = self.text[column].str.lower().map(FLAGS).astype("boolean")
        unknown = flags.isna() & self.text[column].notna()
        if unknown.any():
            raise self.fault(column, unknown, "is neither true nor false. Write one of those.")
        return flags

    def typed(self, text_columns: Iterable[str] = ()) -> pd.DataFrame:
        """The table with numbers and flags wherever a whole column is such.

        `text_columns` stay text, and so do IDs that a number would change: those with leading
        zeros or too many digits, and codes such as 1.1 and 1.10.
        """
        kept = {self.find(name) for name in text_columns}
        columns = {c: self.text[c] if c in kept else self._typed(c) for c in self.columns}
        return pd.DataFrame(columns, index=self.text.index)

    def _typed(self, column: str) -> pd.Series:
        distinct = pd.Series(self.text[column].dropna().unique(), dtype="str")
        if distinct.empty or distinct.str.fullmatch(r"0\d+|\d{16,}").any():
            return self.text[column]
        if distinct.str.lower().isin(_TRUTH).all():
            return self.flags(column)
        try:
            numbers = self.numbers(column)
        except InputError as error:
            if distinct.str.fullmatch(r"-?\d+([.,]\d+)?").mean() > 0.6:
                self.note(f"{error} The column stays text.")
            return self.text[column]
        if distinct.str.endswith("0").any() and are_codes(distinct):
            self.require_single()
            return self.text[column]
        is_whole = (numbers.dropna() % 1 == 0).all() and numbers.abs().max() < 2**53
        return numbers.astype("Int64") if is_whole else numbers

    def _is_decimal(self, mark: str) -> bool:
        if not self.groups_thousands or (mark == "." and self.separator in (",", None)):
            return True
        return self._decimal_marks == {mark} or (
            not self._decimal_marks and mark == ("," if self.separator == ";" else ".")
        )

    @cached_property
    def _decimal_marks(self) -> set[str]:
        return {mark for name in self.columns for mark in decimal_marks(self.text[name][:5000])}


def code_columns(tables: Iterable[UserTable]) -> set[str]:
    """The columns that hold codes such as 1.1 and 1.10, when these tables are put together."""
    cells: dict[str, set[str]] = {}
    for table in tables:
        for name, column in table.text.items():
            cells.setdefault(str(name), set()).update(column.dropna().unique())
    return {name for name in cells if are_codes(cells[name])}


def read_table(
    path: Path,
    *,
    expect: Iterable[str] = (),
    text_columns: Iterable[str] = (),
    blank: Iterable[str] = BLANK,
    is_list: bool = False,
    note: Note = warn,
    further: Sequence[Path] = (),
) -> UserTable:
    """Read a table that a user saved.

    Parameters
    ----------
    path
        Text separated by commas, semicolons, tabs or bars, plain or gzipped, or an xlsx workbook.
        Titles above the header, notes to the right of it, empty rows, repeats of the header and
        a last row of totals are left out.
    expect
        Names that the header is likely to hold, which tell it from a title.
    text_columns
        Columns of IDs, in which ``NA`` is text. Elsewhere it means a missing value.
    blank
        What means a missing value even in those.
    is_list
        The table is a list of trials, whose `text_columns` participants see. Any word may be a
        stimulus there, so a row is left out only where the numbers prove that it is no trial.
    further
        Files with the same header, whose rows follow. Their index is no line in a file, so read
        them singly for the sake of any note or error.
    """
    path, ids = Path(path), {name_key(name) for name in text_columns}
    files = [read_rows(each, [*expect, *ids], note) for each in (path, *further)]
    header, body, separator, titles, plain = files[0]
    joined: dict[int, Path] = {}
    if further:
        starts, body = _one_after_another(files)
        joined = dict(zip(starts, (path, *further), strict=True))
    names = list(_clean(pd.Series(header, dtype="str")))
    if len(names) > MAX_COLUMNS:
        raise InputError(f"{path}: it has over {MAX_COLUMNS} columns. Leave some out.")
    stored: dict[str, pd.Series] = {}
    if separator is None:
        rows = list(body)
        stored, body = _stored_numbers(path, rows, names, ids if is_list else ()), iter(rows)
    split = _split_plain(*plain, separator, len(header)) if plain and not further else None
    lines, cells = split or _collect(path, body, len(header))
    n_named = max((place + 1 for place, name in enumerate(names) if name), default=0)
    columns: dict[str, pd.Series] = {}
    is_header = np.ones(len(lines), bool)
    for place, name in enumerate(names):
        text = _clean(pd.Series(cells.pop(0), index=lines, dtype="str"))
        if name:
            is_header &= (text == name).to_numpy()
        text = text.mask(text.isin(blank if name_key(name) in ids else MISSING))
        if name in columns and not columns[name].equals(text):
            raise InputError(f"{path}: two columns are named '{name}'. Rename one.")
        if not name and text.isna().all():
            continue
        if name or (place < n_named and not is_list):  # R and pandas do not name their index.
            columns[name or f"column_{place + 1}"] = text
        else:
            note(
                f"{path}, line {text.first_valid_index()}: column {place + 1} has no header, and "
                "was left out. To keep it, give it a name."
            )
    table = pd.DataFrame(columns, index=lines)
    if is_header.any():
        table = _without_headers(path, table, is_header, note) if is_list else table[~is_header]
    read = UserTable(path, table.dropna(how="all"), separator, note, titles, stored, joined=joined)
    return _without_totals(read, is_list)


def _one_after_another(files: list[Rows]) -> tuple[list[int], Iterator[Row]]:
    """The index at which each file begins, and all rows."""
    starts: list[int] = []
    rows: list[list[str]] = []
    for header, body, separator, titles, _ in files:
        own = [cells for _, cells in body]
        is_alike = (header, separator) == (files[0].header, files[0].separator)
        if not (is_alike and separator and own) or titles != files[0].titles:
            raise UnlikeFilesError
        if any(_TOTAL.fullmatch(cell.strip()) for cells in own[-3:] for cell in cells):
            raise UnlikeFilesError
        starts.append(len(rows))
        rows += own
    return starts, enumerate(rows)


def _stored_numbers(
    path: Path, rows: list[Row], names: list[str], shown: Collection[str]
) -> dict[str, pd.Series]:
    """Collect `UserTable.stored`, and refuse the cells of a workbook that cannot be known."""
    stored: dict[str, dict[int, str]] = {}
    for line, cells in rows:
        for name, cell in zip(names, cells, strict=False):
            if not name or not isinstance(cell, FormattedCell):
                continue
            if cell.is_uncomputed:
                raise InputError(
                    f"{path}, line {line}: the column '{name}' has a formula whose result is not "
                    "in the file. Open the file in Excel or LibreOffice, recalculate and save it."
                )
            if cell.is_uncertain and name_key(name) in shown:
                raise InputError(
                    f"{path}, line {line}: the column '{name}' holds {cell} in a format that "
                    "gazelab cannot show as your spreadsheet does. Format the cell as text, and "
                    "type what participants should see."
                )
            if cell.number:
                stored.setdefault(name, {})[line] = cell.number
    return {name: pd.Series(numbers, dtype="str") for name, numbers in stored.items()}


def _split_plain(
    header_line: int, data: bytes, separator: str | None, width: int
) -> tuple[pd.Index, list[pa.ChunkedArray]] | None:
    """Split text without quotes with Arrow, which is ten times as fast as `_collect`.

    None if a row has another width, or the table is too large: `_collect` tells what is wrong.
    """
    names = [str(place) for place in range(width)]
    try:
        table = csv.read_csv(
            pa.BufferReader(data),
            csv.ReadOptions(use_threads=False, skip_rows=header_line, column_names=names),
            csv.ParseOptions(delimiter=separator, ignore_empty_lines=False),
            csv.ConvertOptions(column_types=dict.fromkeys(names, pa.large_string())),
        )
    except pa.ArrowInvalid:
        return None
    lines = pd.Index(header_line + 1 + np.arange(len(table)), name="line")
    return (lines, table.columns) if len(table) * width <= MAX_CELLS else None


def _collect(path: Path, body: Iterator[Row], width: int) -> tuple[pd.Index, list[pa.ChunkedArray]]:
    """Turn rows into columns, a batch at a time: Python's strings take ten times the memory."""
    lines = array("q")
    chunks: list[list[pa.Array]] = [[] for _ in range(width)]
    while True:
        flat: list[str] = []
        for line, cells in islice(body, 200_000 // width + 1):
            lines.append(line)
            flat += cells if len(cells) == width else _fit_width(path, line, cells, width)
        if not flat:
            break
        if len(lines) * width > MAX_CELLS:
            raise InputError(f"{path}: it has over {MAX_CELLS:,} cells. Split it by participant.")
        for place, column in enumerate(chunks):
            column.append(pa.array(flat[place::width], pa.string()))
    index = pd.Index(np.array(lines), name="line")
    return index, [pa.chunked_array(column, pa.string()) for column in chunks]


def _fit_width(path: Path, line: int, cells: list[str], width: int) -> list[str]:
    if any(map(str.strip, cells[width:])):
        raise InputError(
            f"{path}, line {line}: it has {len(cells)} cells, and the header names {width}. "
            "Put quotes around cells that hold the separator, such as decimal commas."
        )
    return cells[:width] + [""] * (width - len(cells))


def _clean(cells: pd.Series) -> pd.Series:
    if has_only_numerals(cells):
        return cells
    cells = cells.str.strip()
    # Accents have two spellings, and gazelab's own files guard text that looks like a formula.
    is_plain = compute.ascii_is_printable(pa.array(cells))
    unusual = cells[~np.asarray(is_plain) | cells.str.startswith("'")].unique()
    if len(unusual) == 0:
        return cells
    cleaned = {
        text: unguard(unicodedata.normalize("NFC", text.strip("\0\ufeff"))) for text in unusual
    }
    return cells.map(cleaned).fillna(cells).astype("str")


def _without_headers(
    path: Path, table: pd.DataFrame, is_header: np.ndarray, note: Note
) -> pd.DataFrame:
    """In a list, a row that equals the header is a trial, unless a column holds numbers."""
    place = f"{path}, line {table.index[is_header][0]}: this row equals the header"
    others = (cells.dropna() for _, cells in table[~is_header].items())
    if any(len(cells) and cells.str.fullmatch(_NUMBER).all() for cells in others):
        note(f"{place}, and was left out.")
        return table[~is_header]
    if len(table.columns) > 1:
        note(f"{place}, and is a trial like the others. If it is none, delete it.")
    return table


def _without_totals(table: UserTable, is_list: bool) -> UserTable:
    """Leave out a last row called "total" or the like, if its numbers or its gaps bear that out."""
    if len(table.text) < 2:
        return table
    above, last = table.text.iloc[:-1], table.text.iloc[-1].dropna()
    label, numbers = last.iloc[0], last.iloc[1:]
    if not _TOTAL.fullmatch(label) or numbers.empty or (above[last.index[0]] == label).any():
        return table
    place = f"{table.path}, line {last.name}"
    has_gaps = above.drop(columns=last.index).notna().all().any()
    is_total = has_gaps and not is_list and numbers.str.fullmatch(_NUMBER).all()
    for column in numbers.index:
        with suppress(InputError):
            values = table.numbers(column)
            total = values.iloc[:-1].agg("mean" if label.lower().startswith("mittel") else "sum")
            is_total |= len(above) > 1 and np.isclose(total, values.iloc[-1], rtol=0.001)
    if is_total:
        table.note(f"{place}: this row holds totals, and was left out.")
        return replace(table, text=above)
    if has_gaps:
        table.note(f"{place}: '{label}' is a row like the others. If it holds totals, delete it.")
    return table
