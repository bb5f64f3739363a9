"""The rows that a mixed model is fitted to, and its outcome."""

from collections.abc import Mapping
from typing import Any, get_args

import numpy as np
import pandas as pd

from analysis.dataset.schema import AREA_KINDS
from analysis.stats.curves import mixes_areas
from analysis.stats.design import Frame, model_frame
from analysis.stats.fitting import Family, Response
from analysis.stats.formula import Formula
from analysis.stats.rows import UntestableError, is_included, is_quantity, numbers, require_columns
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.settings import suggest

Where = Mapping[str, Any]
"""For each column, the value that a row must have, or a list of the values that it may have."""

_YES_NO = {"true": True, "yes": True, "1": True, "false": False, "no": False, "0": False}


def model_rows(table: pd.DataFrame, formula: Formula, where: Where | None = None) -> pd.DataFrame:
    """The included rows that `where` keeps. A model that pools unlike areas is refused."""
    where = where or {}
    require_columns(table, *formula.columns, *where)
    keep = is_included(table, (*formula.columns, *where))
    for name, wanted in where.items():
        keep &= _has_value(table[name], wanted)
    if not set(where) & set(AREA_KINDS):
        _require_term_for_areas(table[keep], formula)
    return table[keep]


def complete_rows(table: pd.DataFrame, formula: Formula) -> np.ndarray:
    """Whether each row has a finite value in all columns and, for ``cbind``, an attempt."""
    known = [
        np.isfinite(numbers(column)) if is_quantity(column) else column.notna().to_numpy()
        for _, column in table[formula.columns].items()
    ]
    keep = np.all(known, axis=0)
    if formula.failures and keep.any():
        frame = model_frame(table, formula, keep)
        keep[keep] = (frame[formula.outcome] != 0) | (frame[formula.failures] != 0)
    if not keep.any():
        raise UntestableError(f"no row has a value in each of {', '.join(formula.columns)}.")
    return keep


def response_of(frame: Frame, formula: Formula, family: Family | None) -> Response:
    """The outcome, checked against its family. Without one, the outcome's values decide."""
    if family is not None:
        family = str(family).lower()  # type: ignore[assignment]  # R writes Gamma.
        if family not in get_args(Family):
            raise InputError(f"family is '{family}'. Choose from: {', '.join(get_args(Family))}.")
    name, y = formula.outcome, frame[formula.outcome]
    offset = np.sum([frame[v] for v in formula.offsets], axis=0) if formula.offsets else None
    if formula.failures:
        counts = np.column_stack([y, frame[formula.failures]])
        if family not in (None, "binomial") or not _are_counts(counts):
            raise InputError(
                "cbind() needs the binomial family, and whole numbers of successes and failures."
            )
        return Response(counts[:, 0], "binomial", counts.sum(axis=1), offset)
    if y.ndim > 1:
        raise InputError(f"The outcome {name} has several values a row, and it needs one.")
    if len(pd.unique(y)) < 2:
        raise UntestableError(f"{name} does not vary.")
    if isinstance(y, pd.Categorical):
        if len(y.categories) > 2:
            raise InputError(
                f"The outcome {name} holds text, such as '{y[0]}'. It needs numbers or two values."
            )
        y = y.codes.astype(float)
    is_binary = np.isin(y, (0, 1)).all()
    family = family or ("binomial" if is_binary else "gaussian")
    if family == "binomial" and not is_binary:
        raise InputError(
            f"A binomial outcome is yes/no or 0/1, and {name} has other values. For counts, write "
            "cbind(successes, failures)."
        )
    if family == "poisson" and not _are_counts(y):
        raise InputError(
            f"A Poisson outcome is a count, and {name} has fractions or values below 0. For "
            "durations, choose the gamma family."
        )
    if family == "gamma" and y.min() <= 0:
        raise InputError(
            f"A Gamma outcome is above 0, and {name} is not in {np.sum(y <= 0)} rows. Leave those "
            "out, and model whether it is 0 apart."
        )
    return Response(y, family, np.ones(len(y)) if family == "binomial" else None, offset)


def _are_counts(values: np.ndarray) -> bool:
    return values.dtype == float and bool((values >= 0).all()) and not (values % 1).any()


def _has_value(column: pd.Series, wanted: Any) -> np.ndarray:
    """A value may come as text, as it does from the command line."""
    keep = np.zeros(len(column), bool)
    for value in wanted if pd.api.types.is_list_like(wanted) else [wanted]:
        if pd.api.types.infer_dtype(column) == "boolean":
            same = column == _YES_NO.get(str(value).lower(), value)
        elif is_quantity(column):
            same = column == pd.to_numeric(value, errors="coerce")
        else:
            same = column.astype("str") == str(value)
        if not same.any() and len(column):
            usual = column.dropna().astype("str").value_counts().index[:50]
            raise InputError(f"No row has '{value}' as {column.name}. {suggest(str(value), usual)}")
        keep |= same.fillna(False).to_numpy(bool)
    return keep


def _require_term_for_areas(rows: pd.DataFrame, formula: Formula) -> None:
    """Areas of one category, such as words, are a sample, and their mean has a meaning.

    The mean over unlike areas has none, and shares of a trial add up to the same in any condition.
    """
    if not {"dwell_ms", "looks"} & set(rows):
        return  # A table of fixations also has several rows a trial.
    outcomes = {*formula.outcome.columns, *(formula.failures.columns if formula.failures else ())}
    rows = rows.dropna(subset=formula.columns)
    if not mixes_areas(rows, [name for name in formula.columns if name not in outcomes]):
        return
    has_one_category = "category" in rows and rows["category"].nunique() == 1
    if has_one_category and rows["category"].notna().all() and "dwell_share" not in outcomes:
        return
    kinds = [name for name in ("category", "aoi") if name in rows and rows[name].nunique() > 1]
    column = kinds[0] if kinds else "aoi"
    example = rows[column].mode()[0] if kinds else "target"
    raise InputError(
        "The model would pool all areas of a trial, so more gaze on one "
        f"would cancel less on another. Add {column} to the formula as an interaction, or keep one "
        f'with where={{"{column}": "{example}"}}.',
        option=f"where {column}={example}",
    )
