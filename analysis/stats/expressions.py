"""The values of a formula's variables: columns, and what R's everyday functions make of them."""

from collections.abc import Callable
from typing import Any

import numpy as np
import pandas as pd
from scipy import special

from analysis.stats.formula import Call, NamedColumn
from analysis.stats.rows import UntestableError, is_quantity, levels_of, numbers
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.settings import suggest

MAX_DEGREE = 9


Values = np.ndarray | pd.Categorical
"""Numbers, with a column for each degree of a polynomial, or the levels of a factor."""

_ELEMENTWISE: dict[str, Callable[..., np.ndarray]] = {
    "log": np.log,
    "log2": np.log2,
    "log10": np.log10,
    "log1p": np.log1p,
    "exp": np.exp,
    "sqrt": np.sqrt,
    "abs": np.abs,
    "asin": np.arcsin,
    "qlogis": special.logit,
    "numeric": np.asarray,
    "offset": np.asarray,
}
_ARITHMETIC = {"+": np.add, "-": np.subtract, "*": np.multiply, "/": np.divide, "^": np.power}
_ORDER = {"<": np.less, "<=": np.less_equal, ">": np.greater, ">=": np.greater_equal}


def evaluate(expression: Any, table: pd.DataFrame) -> Any:
    """`Values` for each row of the table, missing where a column is. A constant stays as it is."""
    if isinstance(expression, NamedColumn):
        column = table[expression.name]
        if not is_quantity(column):
            return pd.Categorical.from_codes(*levels_of(column))
        values = numbers(column)
        return np.where(np.isfinite(values), values, np.nan)
    if not isinstance(expression, Call):
        return expression
    name = expression.function
    x, *others = (evaluate(argument, table) for argument in expression.arguments)
    if name == "I":
        return x
    if name in ("==", "!=") or name in _ORDER:
        return _compared(name, x, others[0])
    if name in ("factor", "relevel", "C"):
        return _factor(name, x, others[0])
    with np.errstate(all="ignore"):
        if name in _ARITHMETIC:
            return _ARITHMETIC[name](_as_numbers(x), _as_numbers(others[0]))
        if name == "scale":
            return _scaled(_as_numbers(x), *others)
        if name == "poly":
            return _polynomial(_as_numbers(x), *others)
        return _ELEMENTWISE[name](_as_numbers(x))


def orthogonal_polynomials(x: np.ndarray, degree: int) -> np.ndarray:
    """The columns of R's ``poly``: each has length 1 and a positive leading coefficient."""
    q, r = np.linalg.qr(np.vander((x - x.mean()) / x.std(), degree + 1, increasing=True))
    return (q * np.sign(np.diag(r)))[:, 1:]


def _as_numbers(values: Any) -> np.ndarray:
    """Yes and no count as 1 and 0."""
    if isinstance(values, pd.Categorical) and values.categories.inferred_type == "boolean":
        return np.r_[values.categories.to_numpy(float), np.nan][values.codes]
    if not isinstance(values, np.ndarray | float) or np.ndim(values) > 1:
        raise InputError("It needs numbers, and is given text or several values at once.")
    return np.asarray(values)


def _compared(operator: str, left: Any, right: Any) -> pd.Categorical:
    if isinstance(left, pd.Categorical) and operator not in _ORDER and np.ndim(right) == 0:
        is_missing = left.isna()
        holds = (left.codes == _place_of(right, left)) == (operator == "==")
    else:
        left, right = _as_numbers(left), _as_numbers(right)
        is_missing = np.isnan(left) | np.isnan(right)
        holds = ({"==": np.equal, "!=": np.not_equal} | _ORDER)[operator](left, right)
    return pd.Categorical.from_codes(np.where(is_missing, -1, holds), [False, True])


def _factor(function: str, x: Any, option: Any) -> pd.Categorical:
    if np.ndim(x) != 1:
        raise InputError("It needs one value a row.")
    factor = x
    if not isinstance(x, pd.Categorical):
        codes, levels = levels_of(x)
        factor = pd.Categorical.from_codes(codes, [int(n) if n % 1 == 0 else n for n in levels])
    if function == "relevel" and option is None:
        raise InputError('Name the reference level, as in relevel(condition, ref = "neutral").')
    if function == "C" or option is None:
        return factor
    first = [_place_of(level, factor) for level in np.array(option, object, ndmin=1)]
    others = [place for place in range(len(factor.categories)) if place not in first]
    if function == "factor" and others:
        raise InputError(f"The levels lack '{factor.categories[others[0]]}'. List each of them.")
    return factor.reorder_categories(factor.categories[list(dict.fromkeys(first + others))])


def _place_of(level: Any, factor: pd.Categorical) -> int:
    names = [str(each) for each in factor.categories]
    name = f"{level:g}" if isinstance(level, float) else str(level)
    if name not in names:
        raise InputError(f"There is no level '{name}'. {suggest(name, names)}")
    return names.index(name)


def _scaled(x: np.ndarray, center: Any, scale: Any) -> np.ndarray:
    """As in R, each option is TRUE (the default), FALSE, or the number to use."""
    known = x[np.isfinite(x)]
    if not len(known):
        return x
    centre = known.mean() if center is None or center is True else _number(center)
    if scale is None or scale is True:
        scale = float(np.sqrt(np.sum((known - centre) ** 2) / max(len(known) - 1, 1)))
    return (x - centre) / (_number(scale) or 1)


def _number(option: Any) -> float:
    if not isinstance(option, bool | float):
        raise InputError("Its options are TRUE, FALSE or a number.")
    return float(option)


def _polynomial(x: np.ndarray, degree: Any, raw: Any) -> np.ndarray:
    degree = 1 if degree is None else _number(degree)
    if degree not in range(1, MAX_DEGREE + 1):
        raise InputError(f"The degree must be a whole number from 1 to {MAX_DEGREE}.")
    degree, known = int(degree), np.isfinite(x)
    count = len(np.unique(x[known]))
    if count <= degree:
        raise UntestableError(f"{count} values are too few for a polynomial of degree {degree}.")
    values = x[:, None] ** np.arange(1, degree + 1)
    if raw is None or not _number(raw):
        values[known] = orthogonal_polynomials(x[known], degree)
    return values
