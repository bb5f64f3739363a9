"""A formula and a table become the columns of a model."""

from itertools import product
from math import prod
from typing import NamedTuple

import numpy as np
import pandas as pd

from analysis.stats.formula import INTERCEPT, Formula, Random, Term, Variable, term_name
from analysis.stats.rows import UntestableError, groups_of, is_quantity, numbers, require_columns
from stimuli_tools.common.errors import InputError

MAX_COEFFICIENTS = 200
MAX_EFFECTS_A_GROUP = 16
_FUNCTIONS = {"log": np.log, "log1p": np.log1p, "sqrt": np.sqrt}

Frame = dict[Variable, np.ndarray | pd.Categorical]
"""The values of each variable: numbers, or the levels of a factor."""


class Columns(NamedTuple):
    """Columns of a design matrix, each with its name and its term's."""

    values: np.ndarray
    names: list[str]
    terms: list[str]

    def only(self, keep: np.ndarray) -> "Columns":
        """The chosen columns. One whose term is no longer whole goes by its own name."""
        places, broken = np.flatnonzero(keep), {self.terms[i] for i in np.flatnonzero(~keep)}
        names = [self.names[i] for i in places]
        terms = [self.names[i] if self.terms[i] in broken else self.terms[i] for i in places]
        return Columns(self.values[:, places], names, terms)


class Effects(NamedTuple):
    """Columns whose coefficients vary between groups. `codes` numbers each row's group from 0."""

    group: str
    codes: np.ndarray
    columns: Columns
    correlated: bool

    @property
    def has_correlations(self) -> bool:
        return self.correlated and len(self.columns.names) > 1


def model_frame(table: pd.DataFrame, formula: Formula) -> Frame:
    """The variables, in the rows where each column is known and finite."""
    require_columns(table, *formula.columns)
    rows = table[formula.columns]
    known = [
        np.isfinite(numbers(column)) if is_quantity(column) else column.notna().to_numpy()
        for _, column in rows.items()
    ]
    rows = rows[np.all(known, axis=0)]
    if rows.empty:
        raise UntestableError(f"no row has a value in each of {', '.join(formula.columns)}.")
    return {variable: _values(rows[variable.column], variable) for variable in formula.variables}


def design_matrix(frame: Frame, terms: tuple[Term, ...]) -> Columns:
    """Code each factor's levels against its first, and centre them.

    So a coefficient is a difference from the first level, averaged over the other factors' levels,
    and a term's coefficients together are its type III hypothesis.
    """
    length = len(next(iter(frame.values())))
    present = {frozenset(term) for term in terms}
    names: list[str] = []
    values, owners = [], []
    for term in terms:
        # As in R, a factor keeps all its levels if the term without it is not in the model.
        whole = [frozenset(term) - {variable} not in present for variable in term]
        if len(term) == 1 and isinstance(frame[term[0]], pd.Categorical):
            present.add(frozenset(INTERCEPT))
        widths = (len(getattr(frame[v], "categories", "xx")) - 1 for v in term)
        if len(names) + prod(widths) > MAX_COEFFICIENTS:
            raise UntestableError(
                f"with {term_name(term)}, the model has more than {MAX_COEFFICIENTS} coefficients. "
                "A column with many values belongs in a random effect, such as (1 | stimulus)."
            )
        for parts in product(*map(_coded, term, (frame[v] for v in term), whole)):
            values.append(prod((column for _, column in parts), start=np.ones(length)))
            names.append(":".join(name for name, _ in parts) or term_name(term))
            owners.append(term_name(term))
    return Columns(np.column_stack(values), names, owners)


def require_full_rank(fixed: Columns) -> None:
    rows, count = fixed.values.shape
    if rows <= count:
        raise UntestableError(f"{rows} rows are too few for {count} coefficients.")
    new_part = np.abs(np.diag(np.linalg.qr(fixed.values, mode="r")))
    if (is_old := new_part <= 1e-7 * np.linalg.norm(fixed.values, axis=0)).any():
        raise UntestableError(
            f"{fixed.terms[is_old.argmax()]} cannot be told apart from the terms before it: it is "
            "constant, follows from them, or has a combination of levels that never occurs."
        )


def random_effects(frame: Frame, random: Random) -> Effects:
    keys = pd.DataFrame({n: pd.factorize(frame[v])[0] for n, v in enumerate(random.group)})
    codes = keys.groupby(list(keys)).ngroup().to_numpy()
    columns = design_matrix(frame, random.terms)
    if len(columns.names) > MAX_EFFECTS_A_GROUP:
        raise UntestableError(
            f"{len(columns.names)} effects vary by {term_name(random.group)}, and at most "
            f"{MAX_EFFECTS_A_GROUP} can. For a factor with many levels, write (1 | group/factor)."
        )
    return Effects(term_name(random.group), codes, columns, random.correlated)


def _values(column: pd.Series, variable: Variable) -> np.ndarray | pd.Categorical:
    is_plain = variable == Variable(variable.column)
    if variable.function == "factor" or (is_plain and not is_quantity(column)):
        return pd.Categorical.from_codes(*groups_of(column, at_least=1))
    if not pd.api.types.is_numeric_dtype(column):
        raise InputError(f"{variable} needs numbers, and the column holds {column.dtype} values.")
    values = numbers(column)
    with np.errstate(all="ignore"):
        if variable.function == "scale":
            values = (values - values.mean()) / (column.std() or 1)
        values = _FUNCTIONS.get(variable.function, np.asarray)(values) ** variable.power
    if undefined := np.count_nonzero(~np.isfinite(values)):
        raise UntestableError(
            f"{variable} is undefined in {undefined} rows, as the column goes down to "
            f"{column.min():g}. Where there are zeros, use log1p() or sqrt()."
        )
    return values


def _coded(
    variable: Variable, values: np.ndarray | pd.Categorical, whole: bool
) -> list[tuple[str, np.ndarray]]:
    if not isinstance(values, pd.Categorical):
        return [(str(variable), values)]
    levels = values.categories
    if len(levels) < 2:
        raise UntestableError(f"{variable} has a single value, so there is nothing to compare.")
    centre = 0 if whole else 1 / len(levels)
    return [
        (f"{variable}[{level}]", (values.codes == code) - centre)
        for code, level in enumerate(levels)
        if code or whole
    ]
