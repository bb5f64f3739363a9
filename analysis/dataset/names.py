"""Renaming the columns of a user's table that have one of our names."""

from collections.abc import Collection

import pandas as pd

from stimuli_tools.common.names import free_names


def prefixed(table: pd.DataFrame, ours: Collection[str]) -> pd.DataFrame:
    """The table with `free_names`."""
    return table.rename(columns=free_names(table.columns, ours))
