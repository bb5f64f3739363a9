"""Tables that have their columns and types even when they have no rows."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd


def typed_table(rows: Sequence[Any], dtypes: Mapping[str, str]) -> pd.DataFrame:
    """Make a table from tuples, or from dicts that may lack columns."""
    untyped = pd.DataFrame(rows, columns=list(dtypes), dtype=object)
    return typed_columns(dict(zip(dtypes, untyped.to_numpy().T, strict=True)), dtypes, len(rows))


def typed_columns(columns: Any, dtypes: Mapping[str, str], n_rows: int) -> pd.DataFrame:
    """Pick columns from a dict or a table, several times quicker than ``reindex`` and ``astype``.

    A column that is not there is all missing.
    """
    typed = {
        name: pd.array(columns[name] if name in columns else np.full(n_rows, np.nan), dtype)
        for name, dtype in dtypes.items()
    }
    return pd.DataFrame(typed, copy=False)
