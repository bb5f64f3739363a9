"""Numbers as people write them: with a decimal point or comma, and perhaps grouped thousands."""

import re
from collections.abc import Callable, Iterable

import numpy as np
import pandas as pd
import pyarrow as pa
from pyarrow import compute

_PLAIN = r"[+-]?(\d+\.?\d*|\.\d+)([eE][+-]?\d+)?"
EITHER_MARK = r"[+-]?[1-9]\d{0,2}[.,]\d{3}"
"""1.234 and 1,234 are each a little over one, or over a thousand."""
_DECIMAL = re.compile(r"(\d+)[.,](0*[1-9]\d*)")
_TELLING_CELLS = 1000
_OTHER_MARK = {".": ",", ",": "."}


class NotANumberError(ValueError):
    """A cell that is no number. The message says why, and what to do."""

    def __init__(self, text: str, cause: str) -> None:
        super().__init__(cause)
        self.text = text


def parse_numbers(cells: pd.Series, is_decimal: Callable[[str], bool]) -> pd.Series:
    """Turn a column of text into floats; missing cells give NaN.

    A column has one decimal mark. Where its own cells do not show which, `is_decimal(mark)`
    says whether the mark may be taken as one.
    """
    plain_values = _plain_numbers(cells) if len(cells) > _TELLING_CELLS else None
    if plain_values is not None:
        return pd.Series(plain_values, index=cells.index, name=cells.name)
    codes, distinct = pd.factorize(cells)
    written = pd.Series(distinct, dtype="str")
    texts = _without_typography(written)
    fits = {mark: texts.str.fullmatch(_pattern(mark)) for mark in ".,"}
    is_number = fits["."] | fits[","]
    if not is_number.all():
        raise NotANumberError(written[~is_number].iloc[0], _why_not(written[~is_number].iloc[0]))
    marks = [mark for mark in ".," if fits[mark].all()]
    if not marks:
        rare, usual = sorted((written[~fit] for fit in fits.values()), key=len)
        raise NotANumberError(
            rare.iloc[0],
            f"has another decimal mark than '{usual.iloc[0]}' in the same column. A spreadsheet "
            "may have damaged the decimals: use the original file, or write them all one way.",
        )
    mark = marks[0] if len(marks) == 1 else _settle(texts, written, is_decimal)
    plain = texts.str.replace(_OTHER_MARK[mark], "").str.replace(",", ".")
    values = plain.astype("float64[pyarrow]").to_numpy("float64")
    if np.isinf(values).any():
        raise NotANumberError(written[np.isinf(values)].iloc[0], "is too large. Correct it.")
    return pd.Series(np.append(values, np.nan)[codes], index=cells.index, name=cells.name)


def has_only_numerals(cells: pd.Series) -> bool:
    """Whether no cell holds anything but digits, marks and minus signs. It is a quick test."""
    rest = compute.ascii_ltrim(pa.array(cells, pa.large_string()), "0123456789.,-")
    return not compute.max(compute.binary_length(rest)).as_py()


def _plain_numbers(cells: pd.Series) -> np.ndarray | None:
    """The usual case, read by Arrow: whole numbers, or a point that the first cells show is one."""
    texts = pa.array(cells, pa.large_string())
    try:
        values = texts.cast(pa.float64())
    except pa.ArrowInvalid:
        return None
    if compute.all(compute.is_finite(values)).as_py() is False:
        return None
    has_point = decimal_marks(cells.iloc[:_TELLING_CELLS]) == {"."}
    if has_point or not compute.any(compute.match_substring(texts, ".")).as_py():
        return np.array(values)
    return None


def are_codes(cells: Iterable[str]) -> bool:
    """Whether cells that look like decimals are codes, such as the items 1.1, 1.9 and 1.10.

    They are if two would be one number, or if a tenth item stands beside one with fewer decimals.
    Other trailing zeros, as in the prices 3.5 and 3.90, are only a way to write a number.
    """
    fractions: dict[str, set[str]] = {}
    for match in filter(None, map(_DECIMAL.fullmatch, cells)):
        fractions.setdefault(match[1], set()).add(match[2])
    for whole, seen in fractions.items():
        shortest = min(map(len, seen))
        for fraction in seen:
            is_padded = fraction.endswith("0") and len(fraction) > shortest
            has_twin = fraction[:-1] in seen or fraction.rstrip("0") in seen
            if is_padded and (has_twin or (fraction == "10" and whole != "0")):
                return True
    return False


def decimal_marks(cells: pd.Series) -> set[str]:
    """The marks that a column of numbers beyond doubt uses for decimals."""
    texts = pd.Series(cells.dropna().unique(), dtype="str")
    telling = ~texts.str.fullmatch(EITHER_MARK)
    return {
        mark
        for mark in ".,"
        if texts.str.fullmatch(_pattern(mark)).all()
        and texts[telling].str.contains(mark, regex=False).any()
    }


def _pattern(mark: str) -> str:
    grouped = rf"[+-]?[1-9]\d{{0,2}}([{_OTHER_MARK[mark]}]\d{{3}})+([{mark}]\d*)?"
    return "(" + _PLAIN.replace(r"\.", f"[{mark}]") + f"|{grouped})"


def _without_typography(texts: pd.Series) -> pd.Series:
    if not texts.str.contains(r"[^0-9.,eE+-]").any():
        return texts
    texts = texts.str.normalize("NFKC").str.replace("−", "-")
    grouped = texts.str.fullmatch(r"[+-]?\d{1,3}([ '’]\d{3})+([.,]\d*)?")
    return texts.mask(grouped, texts.str.replace(r"[ '’]", "", regex=True))


def _settle(texts: pd.Series, written: pd.Series, is_decimal: Callable[[str], bool]) -> str:
    """Choose the decimal mark of a column that can be read with either."""
    marks = [mark for mark in ".," if texts.str.contains(mark, regex=False).any()]
    if not marks or (len(marks) == 1 and is_decimal(marks[0])):
        return marks[0] if marks else "."
    text = written[texts.str.fullmatch(EITHER_MARK)].iloc[0]
    raise NotANumberError(
        text,
        "could have decimals or a thousands separator. "
        "Save the column without thousands separators, or save the file as xlsx.",
    )


def _why_not(text: str) -> str:
    if pd.Series([text]).str.fullmatch(r"\d{4}-\d\d-\d\d.*|\d\d?\. ?[^\d\s]{3,4}").item():
        return "is a date: a spreadsheet has damaged a decimal number. Use the original file."
    return "is not a number. Correct it, or leave the cell empty."
