"""The rows of a CSV, TSV or xlsx file, and which of them is the header."""

import csv
import gzip
import io
import re
import statistics
import unicodedata
import zipfile
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import suppress
from functools import cache, lru_cache
from itertools import count, islice
from pathlib import Path
from typing import Final, NamedTuple

from stimuli_tools.common.errors import InputError, Note
from stimuli_tools.common.text import GZIP_SIGNATURE, decode
from stimuli_tools.common.workbook import Row, read_sheets

MAX_BYTES = 300_000_000
MAX_LINES = 20_000_000
HEAD_ROWS = 60
"""The header is looked for among this many filled rows."""
BLANK = ("", ".")
MISSING = (*BLANK, "NA", "N/A", "n/a", "NaN", "nan", "#N/A", "#NV", "UNDEFINED", "UNDEFINEDnull")
SEPARATORS = "\t;,|"
_NUMBER = re.compile(r"[+-]?\d+([.,]\d+)?")


class Rows(NamedTuple):
    """A file's header and the rows below it."""

    header: list[str]
    body: Iterator[Row]
    separator: str | None
    """None for a workbook."""
    titles: tuple[str, ...]
    """The filled rows above the header."""
    plain: tuple[int, bytes] | None = None
    """For text without any quote: the header's line, and the whole file as UTF-8."""


@lru_cache(maxsize=20_000)
def name_key(name: str) -> str:
    """What is left of a column's name without letter case, blanks and punctuation."""
    return re.sub(r"[\W_]+", "", unicodedata.normalize("NFKC", name)).casefold() or name


def read_rows(path: Path, expect: Iterable[str], note: Note) -> Rows:
    """Open a table, whatever its file name ends in: Data Viewer calls tab-separated text .xls."""
    if not path.is_file():
        cause = "this is a folder" if path.is_dir() else "no such file"
        raise InputError(f"{path}: {cause}. Name a CSV, TSV or xlsx file.")
    _check_size(path, path.stat().st_size)
    expected = {name_key(name) for name in expect}
    if zipfile.is_zipfile(path):
        return _workbook_rows(path, expected, note)
    return _text_rows(path, expected, note)


def _check_size(path: Path, n_bytes: int) -> None:
    if n_bytes > MAX_BYTES:
        raise InputError(
            f"{path}: it holds at least {n_bytes / 1e6:.0f} MB, and a table may hold "
            f"{MAX_BYTES / 1e6:.0f}. "
            "Save one file for each participant, or leave out columns that you do not need."
        )


def _text_rows(path: Path, expected: Collection[str], note: Note) -> Rows:
    data = _decode(path, note).encode()

    def head(separator: str) -> list[Row]:
        return list(islice(_split(path, data[:500_000], separator), HEAD_ROWS))

    heads = {separator: head(separator) for separator in SEPARATORS}
    separator = max(heads, key=lambda separator: _fit(heads[separator], expected))
    if _fit(heads[separator], expected)[1] == 0:
        separator = "\t"  # One column, whose cells may hold commas.
    line, header = _find_header(path, heads[separator], expected)
    last = data[-100_000:].splitlines(keepends=True)[-1]
    if not re.search(rb'["\r\n]', last) and 0 < last.count(separator.encode()) < len(header) - 1:
        note(f"{path}: its last line lacks cells. If the file was cut off, copy it again.")
    rows = _split(path, data, separator, len(header))
    found = _around(line, header, heads[separator], rows, separator)
    return found if b'"' in data else found._replace(plain=(line, data))


def _around(
    line: int, header: list[str], head: list[Row], rows: Iterable[Row], separator: str | None
) -> Rows:
    titles = tuple("\t".join(cells).strip() for number, cells in head if number < line)
    body = (row for row in rows if row[0] > line)
    return Rows(header, body, separator, titles)


def _decode(path: Path, note: Note) -> str:
    text, encoding = decode(_unpacked(path))
    if text[:1000].count("\0") > 10:
        raise InputError(f"{path}: this is not a table that gazelab reads. Save it as CSV or xlsx.")
    if not encoding.startswith("utf") and not text.isascii():
        note(
            f"{path} is not Unicode, and was read as {encoding}. If letters such "
            "as ä come out wrong, save it as 'CSV UTF-8' or xlsx."
        )
    return text


def _unpacked(path: Path) -> bytes:
    data = path.read_bytes()
    if data.startswith(GZIP_SIGNATURE):
        try:
            data = gzip.GzipFile(fileobj=io.BytesIO(data)).read(MAX_BYTES + 1)
        except (gzip.BadGzipFile, EOFError, zlib.error) as error:
            raise InputError(f"{path}: it is damaged ({error}). Copy it again.") from None
        _check_size(path, len(data))
    if data.count(b"\n") > MAX_LINES:
        raise InputError(f"{path}: it has over {MAX_LINES:,} lines. Split it by participant.")
    return data


def _split(path: Path, data: bytes, separator: str, width: int | None = None) -> Iterator[Row]:
    """Yield the filled rows. Once the `width` is known, quotes that do not pair up are refused."""
    # Data Viewer quotes nothing, so a label such as "Hello would swallow the rows below it.
    bare = separator == "\t" and re.search(rb'\t"[^"\t\r\n]*\t[^"\r\n]*[\r\n]', data) is not None
    quoting: Final = csv.QUOTE_NONE if bare else csv.QUOTE_MINIMAL
    reader = csv.reader(
        io.TextIOWrapper(io.BytesIO(data), encoding="utf-8", newline=""),
        delimiter=separator,
        skipinitialspace=True,
        quoting=quoting,
        strict=True,
    )
    lines = cache(data.splitlines)
    while True:
        line = reader.line_num + 1
        try:
            cells: list[str] | None = next(reader)
        except StopIteration:
            return
        except csv.Error:
            is_one_line = reader.line_num == line
            text = lines()[line - 1].decode(errors="replace")
            cells = _typed_cells(text, separator) if is_one_line else None
        if cells and width and reader.line_num > line:
            spanned = lines()[line - 1 : reader.line_num]
            if _holds_rows(spanned, lines()[0], separator, width):
                cells = None
        if cells is None and width:
            raise InputError(
                f'{path}, line {line}: a quote (") opens here and is not closed at the end of its '
                "cell. Close or remove it, or save the table as xlsx."
            )
        if cells and any(map(str.strip, cells)):
            yield line, cells


def _typed_cells(line: str, separator: str) -> list[str] | None:
    """Split a line that was typed by hand, in which ``"Stop," he said.`` keeps its quotes.

    None if a quote is left open.
    """
    mark = re.escape(separator)
    quoted, speech = r'"((?:[^"]|"")*)" *', rf'(?:"[^"]*"[^"{mark}]*)+'
    cell = re.compile(rf' *(?:{quoted}|({speech}|[^" {mark}][^{mark}]*|)){mark}')
    line, cells, place = line + separator, [], 0
    while match := cell.match(line, place):
        cells.append(match[2] if match[1] is None else match[1].replace('""', '"'))
        place = match.end()
    return cells if place == len(line) else None


def _holds_rows(lines: list[bytes], first_line: bytes, separator: str, width: int) -> bool:
    """Tell whether the lines of one row are really several rows, joined by an open quote.

    They are if each has a row's separators. In prose, a blank follows a comma.
    """
    mark = re.escape(separator.encode())
    if not re.search(mark + b" ", first_line):
        mark += b"(?! )"
    return all(len(re.findall(mark, line)) >= width - 1 > 0 for line in lines if line.strip())


def _fit(head: list[Row], expected: Collection[str]) -> tuple[int, int]:
    """How well a separator splits the first rows: names found, then rows as wide as a header."""
    widths = [len(cells) for _, cells in head]
    found = max((_count_expected(cells, expected) for _, cells in head), default=0)
    if found:
        headers = {len(cells) for _, cells in head if _count_expected(cells, expected) == found}
    else:
        headers = {len(cells) for _, cells in head if not _has_number(cells)} | {*widths[:1]}
    return found, max(map(widths.count, headers - {1}), default=0)


def _count_expected(cells: list[str], expected: Collection[str]) -> int:
    return len({name_key(cell) for cell in cells if len(cell) < 200}.intersection(expected))


def _has_number(cells: list[str]) -> bool:
    return any(_NUMBER.fullmatch(cell.strip()) for cell in cells)


def _filled(cells: list[str]) -> list[int]:
    return [place for place, cell in enumerate(cells, start=1) if cell.strip()]


def _unbroken(cells: list[str]) -> int:
    """How many cells are filled side by side. Notes beside a table stand after a gap."""
    filled = _filled(cells)
    return sum(place - filled[0] == n for n, place in enumerate(filled))


def _find_header(path: Path, head: list[Row], expected: Collection[str]) -> Row:
    """The row with the most expected names, or else the first that is as wide as the table."""
    if not head:
        raise InputError(f"{path}: the file is empty. Save or export it again.")
    best = max(head, key=lambda row: (_count_expected(row[1], expected), _unbroken(row[1])))
    if _count_expected(best[1], expected):
        return best
    # Notes stand beyond a column that is empty in every row, and do not count for the width.
    used = {place for _, cells in head for place in _filled(cells)}
    edge = next(place for place in count(min(used)) if place not in used)
    ends = [max((p for p in _filled(cells) if p < edge), default=0) for _, cells in head]
    width = statistics.median_high(ends[len(head) // 2 :])
    for number, (line, cells) in enumerate(head):
        filled = _filled(cells)
        if filled[-1] >= width and len(filled) >= width / 2:
            if number and _has_number(cells):  # Data, wider than the names above it.
                return max(head[:number], key=lambda row: len(_filled(row[1])))
            return line, cells
    return head[0]


def _workbook_rows(path: Path, expected: Collection[str], note: Note) -> Rows:
    with suppress(zipfile.BadZipFile), zipfile.ZipFile(path) as archive:
        _check_size(path, sum(member.file_size for member in archive.infolist()))
    sheets = read_sheets(path)
    found = {name: _fit(rows[:HEAD_ROWS], expected)[0] for name, rows in sheets.items()}
    fitting = [name for name in sheets if found[name] == max(found.values())]
    if len(fitting) > 1:
        note(f"{path}: only the sheet '{fitting[0]}' was read, not '{fitting[1]}'.")
    rows = sheets[fitting[0]] if fitting else []
    line, header = _find_header(path, rows[:HEAD_ROWS], expected)
    header = header + [""] * (max(len(cells) for _, cells in rows) - len(header))
    return _around(line, header, rows[:HEAD_ROWS], rows, None)
