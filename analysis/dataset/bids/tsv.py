"""BIDS tables: tab-separated, with n/a for missing values, and gzipped ones without a header."""

import gzip
import json
import zlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import pandas as pd
import polars as pl

from stimuli_tools.common.csv_text import guard
from stimuli_tools.common.errors import InputError

MISSING = "n/a"
_ALL_MISSING = [MISSING, "NaN", "nan", "NA", "."]
MAX_UNPACKED_BYTES = 1_000_000_000
_ROWS_AT_ONCE = 200_000


def write_json(values: Mapping[str, Any], path: Path) -> None:
    """Write a sidecar, without the fields that are None."""
    known = {name: value for name, value in values.items() if value is not None}
    path.write_text(json.dumps(known, indent=2, allow_nan=False) + "\n", encoding="utf-8")


def one_line(text: str) -> str:
    """A cell cannot hold tabs or line breaks, and a spreadsheet must not run it."""
    return guard(" ".join(text.split()).replace('"', "'")) or MISSING


def write_tsv(table: pd.DataFrame, path: Path) -> None:
    """Write a small table with its header. Its names are `one_line` already."""
    table = table.copy()
    for name, values in table.select_dtypes(exclude="number").items():
        texts = values.astype("str")
        is_flags = values.dtype.kind == "b"
        table[name] = texts.str.lower() if is_flags else texts.map(one_line, na_action="ignore")
    table.to_csv(path, sep="\t", na_rep=MISSING, index=False, encoding="utf-8", lineterminator="\n")


def write_packed(table: pl.DataFrame, path: Path) -> None:
    """Write a .tsv.gz. It has the quickest compression, and no name or date in its header."""
    with path.open("wb") as raw, gzip.GzipFile("", "wb", 1, raw, mtime=0) as file:
        for rows in table.fill_nan(None).iter_slices(_ROWS_AT_ONCE):
            text = rows.write_csv(separator="\t", null_value=MISSING, include_header=False)
            file.write(text.encode())


def read_packed(path: Path, columns: Mapping[str, type[pl.DataType]]) -> pl.DataFrame:
    """Read a .tsv.gz whose sidecar lists these columns."""
    try:
        with gzip.open(path) as file:
            data = file.read(MAX_UNPACKED_BYTES + 1)
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. Copy or download the dataset again.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error) as error:
        raise InputError(f"{path}: it is damaged ({error}). Copy or download it again.") from None
    if len(data) > MAX_UNPACKED_BYTES:
        raise InputError(f"{path}: it unpacks to over 1 GB. Split it into runs.")
    if not data.strip():
        return pl.DataFrame(schema=dict(columns))
    first = (
        data[: data.find(b"\n") % (len(data) + 1)].decode(errors="replace").rstrip("\r").split("\t")
    )
    if len(first) != len(columns):
        raise InputError(
            f"{path}: it has {len(first)} columns, and its sidecar lists {len(columns)} under "
            "Columns. Correct the sidecar."
        )
    is_padded = b" " in data
    try:
        table = pl.read_csv(
            data,
            separator="\t",
            has_header=False,
            skip_rows=int(first == list(columns)),
            schema=dict.fromkeys(columns, pl.String) if is_padded else dict(columns),
            null_values=_ALL_MISSING,
            quote_char=None,
            encoding="utf8-lossy",
        )
        if is_padded:  # Converters from ASC keep its blanks before numbers.
            numbers = pl.col(name for name, kind in columns.items() if kind != pl.String)
            table = table.with_columns(numbers.str.strip_chars().replace(["", *_ALL_MISSING], None))
        return table.cast(pl.Schema(columns))
    except pl.exceptions.PolarsError as error:
        cause = str(error).splitlines()[0]
        raise InputError(f"{path}: {cause}. Check the dataset with the BIDS validator.") from None
