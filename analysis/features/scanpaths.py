"""Measures of the order in which the cells of a grid are visited."""

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from stimuli_tools.common.compiled import compiled

MAX_COMPARISONS = 30
"""A trial is compared with at most this many others, so that time grows linearly."""


def stationary_entropy(cells: pd.Series) -> pd.Series:
    """Shannon entropy in bits of each trial's fixations over the cells."""
    cells = cells.dropna()
    counts = cells.groupby([cells.index, cells.to_numpy()]).size()
    shares = counts / counts.groupby(level=0).transform("sum")
    return (shares * np.log2(1 / shares)).groupby(level=0).sum()


def transition_entropy(cells: pd.Series) -> pd.Series:
    """Entropy in bits of the next fixation's cell, given the present one's."""
    moves = pd.DataFrame({"source": cells, "target": cells.groupby(level=0).shift(-1)}).dropna()
    counts = moves.groupby([moves.index, "source", "target"]).size()
    surprise = np.log2(counts.groupby(level=[0, 1]).transform("sum") / counts)
    return (counts * surprise).groupby(level=0).sum() / counts.groupby(level=0).sum()


def scanpath_similarity(first: ArrayLike, second: ArrayLike) -> float:
    """One minus the edit distance of two scanpaths, as a share of the longer one.

    Parameters
    ----------
    first, second
        What was fixated, in order: names of areas, or numbers of grid cells.

    Returns
    -------
    float
        From 0 (nothing in common) to 1 (the same). NaN if either scanpath is empty.

    Examples
    --------
    >>> from analysis.features import scanpath_similarity
    >>> scanpath_similarity(["face", "sign", "face", "door"], ["face", "face", "door"])
    0.75
    """
    paths = [pd.Series(np.asarray(path, dtype=object)) for path in (first, second)]
    codes = pd.concat(paths).factorize()[0].astype(float)
    return _similarity(codes[: len(paths[0])], codes[len(paths[0]) :])


def similarity_to_others(cells: pd.Series, trials: pd.DataFrame) -> pd.Series:
    """Each trial's mean similarity to other participants' with the same task and stimulus."""
    cells = cells.dropna()
    values = cells.to_numpy(copy=True)
    paths = {row: values[places] for row, places in cells.groupby(level=0).indices.items()}
    seen = trials.loc[list(paths)].sort_values(["participant", "trial"])
    similarity = {}
    for _, viewers in seen["participant"].groupby([seen["task"], seen["stimulus"]]):
        rows, people = viewers.index.to_numpy(), viewers.factorize()[0]
        for row, person in zip(rows, people, strict=True):
            others = rows[people != person]
            if len(others):
                others = others[:: -(-len(others) // MAX_COMPARISONS)]
                similarity[row] = sum(_similarity(paths[row], paths[o]) for o in others) / len(
                    others
                )
    return pd.Series(similarity, dtype=float)


@compiled()
def _similarity(first: np.ndarray, second: np.ndarray) -> float:
    if len(first) == 0 or len(second) == 0:
        return np.nan
    distances = np.arange(len(second) + 1)
    for i in range(len(first)):
        diagonal, distances[0] = distances[0], i + 1
        for j in range(len(second)):
            replaced = diagonal + (first[i] != second[j])
            diagonal = distances[j + 1]
            distances[j + 1] = min(replaced, diagonal + 1, distances[j] + 1)
    return 1 - distances[-1] / max(len(first), len(second))
