"""The one writer of gazelab's CSV files, and its inverse.

A spreadsheet runs a cell that starts with = + - or @ as a formula. Such text gets a leading
apostrophe, which reading takes off again.
"""

import re
from collections.abc import Callable, Mapping
from pathlib import Path

import pandas as pd

_FORMULA = re.compile(r"'*[=+\-@\t\r]")
_PLAIN_NUMBER = re.compile(r"-\d+(\.\d+)?")


def guard(text: str) -> str:
    """Make a cell that a spreadsheet shows as text."""
    return f"'{text}" if _FORMULA.match(text) and not _PLAIN_NUMBER.fullmatch(text) else text


def unguard(text: str) -> str:
    """Undo `guard`."""
    return text[1:] if text.startswith("'") and _FORMULA.match(text) else text


def write_csv(table: pd.DataFrame, path: Path) -> None:
    """Write UTF-8 CSV with empty cells for missing values, and without the index."""
    safe = _edit_text(table, guard)
    # With CRLF as the line end, a cell that holds either character is quoted.
    safe.to_csv(path, index=False, encoding="utf-8", lineterminator="\r\n")


def read_csv(path: Path, dtypes: Mapping[str, str]) -> pd.DataFrame:
    """Read a file from `write_csv`. Only an empty cell is missing, so "NA" stays text."""
    table = pd.read_csv(
        path,
        dtype={guard(name): dtype for name, dtype in dtypes.items()},
        keep_default_na=False,
        na_values=[""],
    )
    return _edit_text(table, unguard)


def _edit_text(table: pd.DataFrame, edit: Callable[[str], str]) -> pd.DataFrame:
    table = table.copy(deep=False)
    for name in table.select_dtypes(["str", "object", "category"]):
        texts = [value for value in table[name].unique() if isinstance(value, str)]
        changes = {text: edit(text) for text in texts if edit(text) != text}
        if changes:
            edited = table[name].astype(object).map(changes)
            table[name] = edited.fillna(table[name].astype(object)).infer_objects()
    return table.rename(columns=lambda name: edit(str(name)))
