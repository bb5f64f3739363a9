"""The paper's tests. All are two-sided, correct for ties, and take rows to be independent."""

from itertools import combinations

import numpy as np
import pandas as pd
import pingouin
from scipy import stats

from analysis.stats import apa
from analysis.stats.corrections import corrected
from analysis.stats.rows import UntestableError, groups_of, numbers, usable_rows

_PAIRS_IN_MEMORY = 10_000_000
"""pingouin holds every pair of rows at once. Larger tables go to the SciPy test that it wraps."""


def kruskal_wallis(data: pd.DataFrame, dv: str, between: str) -> pd.DataFrame:
    """Test whether `dv` differs between groups, as R's ``kruskal.test`` does.

    Returns
    -------
    pandas.DataFrame
        One row: h, df, p, epsilon_squared (H / (n - 1)), n, n_dropped (rows with a missing or
        infinite value) and apa.

    Examples
    --------
    >>> trials = pd.DataFrame({"count": [1, 2, 3, 4, 5, 6], "group": list("aaabbb")})
    >>> kruskal_wallis(trials, dv="count", between="group")["apa"][0]
    'H(1, N = 6) = 3.86, p = .050, ε² = .771'
    """
    values, codes, groups = _grouped(data, dv, between)
    ranked = pd.DataFrame({"value": values, "group": codes})
    h, p = pingouin.kruskal(ranked, "value", "group").iloc[0][["H", "p_unc"]]
    n, df = len(values), len(groups) - 1
    size = h / (n - 1)
    text = f"H({df}, N = {n}) = {h:.2f}, {apa.p_value(p)}, ε² = {apa.bounded(size, 3)}"
    row = {"h": h, "df": df, "p": p, "epsilon_squared": size}
    return pd.DataFrame([row | {"n": n, "n_dropped": len(data) - n, "apa": text}])


def dunn(data: pd.DataFrame, dv: str, between: str) -> pd.DataFrame:
    """Compare each pair of groups by their mean ranks, as rstatix's ``dunn_test`` does.

    Returns
    -------
    pandas.DataFrame
        One row a pair: group1, group2, z (positive if group2 ranks higher), p, p_adjusted
        (Bonferroni), n1, n2, n, n_dropped (rows with a missing or infinite value) and apa.

    Examples
    --------
    >>> trials = pd.DataFrame({"count": [1, 2, 3, 4, 5, 6], "group": list("aaabbb")})
    >>> dunn(trials, dv="count", between="group")["apa"][0]
    'z = 1.96, Bonferroni p = .050'
    """
    values, codes, groups = _grouped(data, dv, between)
    ranks, sizes = stats.rankdata(values), np.bincount(codes)
    means = np.bincount(codes, ranks) / sizes
    first, second = np.array(list(combinations(range(len(groups)), 2))).T
    # The ranks' own variance is what the textbook's correction for ties arrives at.
    se = np.sqrt(ranks.var(ddof=1) * (1 / sizes[first] + 1 / sizes[second]))
    z = (means[second] - means[first]) / se
    p = 2 * stats.norm.sf(np.abs(z))
    adjusted = corrected(p, "bonferroni")
    return pd.DataFrame(
        {"group1": [groups[i] for i in first], "group2": [groups[i] for i in second]}
        | {"z": z, "p": p, "p_adjusted": adjusted, "n1": sizes[first], "n2": sizes[second]}
        | {"n": len(values), "n_dropped": len(data) - len(values)}
    ).assign(
        apa=[
            f"z = {score:.2f}, {apa.p_value(chance, 'Bonferroni p')}"
            for score, chance in zip(z, adjusted, strict=True)
        ]
    )


def mann_whitney(data: pd.DataFrame, dv: str, between: str) -> pd.DataFrame:
    """Compare two groups, as R's ``wilcox.test`` does with the normal approximation.

    Returns
    -------
    pandas.DataFrame
        One row: group1, group2 (in ascending order), u (of group1), z (positive if group1 ranks
        higher), p, r (abs(z) / sqrt(n)), rank_biserial, n1, n2, n, n_dropped (rows with a missing
        or infinite value) and apa. Only p has the continuity correction; p_no_continuity is z's.

    Examples
    --------
    >>> trials = pd.DataFrame({"count": [1, 2, 3, 4, 5, 6], "group": list("aaabbb")})
    >>> mann_whitney(trials, dv="count", between="group")["apa"][0]
    'U(n₁ = 3, n₂ = 3) = 0, z = -1.96, p = .081, r = .80'
    """
    values, codes, groups = _grouped(data, dv, between)
    if len(groups) > 2:
        raise UntestableError(
            f"{between} has {len(groups)} groups, and Mann-Whitney compares two. "
            "Keep the rows of two, or use kruskal_wallis."
        )
    (n1, n2), n = np.bincount(codes), len(values)
    first, second = values[codes == 0], values[codes == 1]
    if n1 * n2 <= _PAIRS_IN_MEMORY:
        u, p = pingouin.mwu(first, second, method="asymptotic").iloc[0][["U_val", "p_val"]]
    else:
        u, p = stats.mannwhitneyu(first, second, method="asymptotic")
    z = (u - n1 * n2 / 2) / np.sqrt(stats.rankdata(values).var(ddof=1) * n1 * n2 / n)
    r = abs(z) / np.sqrt(n)
    text = f"U(n₁ = {n1}, n₂ = {n2}) = {u:.10g}, z = {z:.2f}, {apa.p_value(p)}"
    row = (
        {"group1": groups[0], "group2": groups[1], "u": u, "z": z, "p": p, "r": r}
        | {"p_no_continuity": 2 * stats.norm.sf(abs(z)), "rank_biserial": 2 * u / (n1 * n2) - 1}
        | {"n1": n1, "n2": n2, "n": n, "n_dropped": len(data) - n}
    )
    return pd.DataFrame([row | {"apa": f"{text}, r = {apa.bounded(r)}"}])


def _grouped(data: pd.DataFrame, dv: str, between: str) -> tuple[np.ndarray, np.ndarray, list]:
    rows = usable_rows(data, dv, between)
    return numbers(rows[dv]), *groups_of(rows[between])
