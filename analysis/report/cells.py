"""Tables as text for the page. The CSV files keep every digit."""

import math
import re
from collections.abc import Callable
from typing import Any, NamedTuple

import pandas as pd
from pandas.api import types

MISSING = "–"
_P_VALUE = re.compile(r"p|p_\w+|\w+_p")
_IN_CAPITALS = re.compile(r"\b(ci|sd|se|icc|rms|s2s|std)\b|^[fhu]$")
_UNITS = {"_deg_s": " (°/s)", "_deg": " (°)", "_ms": " (ms)", "_px": " (px)", "_hz": " (Hz)"}


class ShownColumn(NamedTuple):
    """One column as it is shown."""

    heading: str
    cells: list[str]
    is_number: bool


def columns(table: pd.DataFrame) -> list[ShownColumn]:
    return [
        ShownColumn(_heading(str(name)), _cells(str(name), values), _is_number(values))
        for name, values in table.items()
    ]


def _heading(name: str) -> str:
    for suffix, unit in _UNITS.items():
        if name.endswith(suffix):
            name = name.removesuffix(suffix) + unit
    return _IN_CAPITALS.sub(lambda word: word[0].upper(), name.replace("_", " "))


def _is_number(values: pd.Series) -> bool:
    return types.is_numeric_dtype(values) and not types.is_bool_dtype(values)


def _cells(name: str, values: pd.Series) -> list[str]:
    known = values.dropna()
    show: Callable[[Any], str]
    if types.is_float_dtype(values) and _P_VALUE.fullmatch(name) and known.between(0, 1).all():
        show = _p_value
    elif types.is_float_dtype(values) and (known % 1 == 0).all():
        show = "{:.0f}".format
    elif types.is_float_dtype(values) and 0.001 <= known.abs().min() >= known.abs().max() / 100:
        show = f"{{:.{_decimals(known.abs().median())}f}}".format  # Like sizes line up.
    else:
        show = _cell
    return [MISSING if gone else show(v) for v, gone in zip(values, values.isna(), strict=True)]


def _p_value(p: float) -> str:
    return "< .001" if p < 0.001 else "> .999" if p > 0.999 else f"{p:.3f}".removeprefix("0")


def _cell(value: Any) -> str:
    if types.is_bool(value):
        return "yes" if value else "no"
    if not types.is_float(value):
        return str(value)
    number = float(value)
    if not math.isfinite(number) or 0 < abs(number) < 0.001:
        return f"{number:.2g}"
    return f"{number:.{_decimals(abs(number))}f}"


def _decimals(size: float) -> int:
    return 3 if size < 1 else 2 if size < 10 else 1 if size < 1000 else 0
