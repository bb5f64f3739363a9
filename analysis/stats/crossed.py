"""The default test, for trials that share participants and images."""

from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from analysis.sections.statistics.rows import (
    UntestableError,
    groups_of,
    is_quantity,
    numbers,
    require_columns,
    usable_rows,
)
from analysis.stats import apa
from analysis.stats.clustered import clustered_slope
from analysis.stats.corrections import bonferroni
from stimuli_tools.common.errors import InputError

MAX_GROUPS = 100


def crossed_test(
    data: pd.DataFrame,
    dv: str,
    predictor: str,
    *,
    participant: str = "participant",
    image: str | None = "target_image",
    covariate: str | None = None,
    alpha: float = 0.05,
) -> pd.DataFrame:
    """Test whether `dv` goes with `predictor`, allowing for both participants and images.

    The test is a regression with two-way clustered standard errors. Rows with a missing or
    infinite value are dropped and counted; a row without an image counts as an image of its own.

    Parameters
    ----------
    data
        One row a trial.
    dv, predictor
        Columns. A numeric predictor gives a slope, and two groups give their difference. With more
        groups, each is set against the rest; the row is the clearest one's, with Bonferroni's p
        and interval.
    participant, image
        The columns that trials share. `image` is None if no images are shared.
    covariate
        A numeric column to hold constant.
    alpha
        Intervals cover 1 - alpha.

    Returns
    -------
    pandas.DataFrame
        One row: contrast, estimate (in the unit of `dv`), se, ci_low, ci_high, t, df, p; effect,
        effect_ci_low, effect_ci_high (in standard deviations of `dv`, and for a slope per standard
        deviation of the predictor); within, n, n_dropped, n_participants, n_images and apa.
    """
    trials = _Trials(data, dv, predictor, participant, image, covariate)
    if is_quantity(trials.predictor):
        groups_of(trials.predictor)
        x = numbers(trials.predictor)
        rows = [{"contrast": f"per unit of {predictor}"} | trials.test(x, x.std(ddof=1))]
    else:
        codes, groups = _few_groups(trials.predictor)
        if len(groups) == 2:
            rows = [{"contrast": f"{groups[1]} minus {groups[0]}"} | trials.test(codes)]
        else:
            rests = [
                ({"contrast": f"{g} minus the rest"}, codes == i) for i, g in enumerate(groups)
            ]
            rows = trials.test_each([(names, x, None) for names, x in rests])
    best = min(rows, key=lambda row: row["p"])
    return pd.DataFrame([_completed(best, alpha, n_tests=len(rows))])


def crossed_pairs(
    data: pd.DataFrame,
    dv: str,
    between: str,
    *,
    participant: str = "participant",
    image: str | None = "target_image",
    alpha: float = 0.05,
) -> pd.DataFrame:
    """Apply `crossed_test` to each pair of groups, as the counterpart of `dunn`.

    Returns
    -------
    pandas.DataFrame
        One row for each pair that can be tested: group1, group2, the columns of `crossed_test`
        for group2 minus group1, and p_adjusted (Bonferroni).
    """
    trials = _Trials(data, dv, between, participant, image, None)
    codes, groups = _few_groups(trials.predictor)
    rows = trials.test_each(
        [
            ({"group1": groups[i], "group2": groups[j]}, codes == j, (codes == i) | (codes == j))
            for i, j in combinations(range(len(groups)), 2)
        ]
    )
    table = pd.DataFrame([_completed(row, alpha) for row in rows])
    table.insert(list(table).index("p") + 1, "p_adjusted", bonferroni(table["p"].to_numpy()))
    return table


class _Trials:
    """The usable rows as arrays, on which contrasts are tested."""

    def __init__(
        self,
        data: pd.DataFrame,
        dv: str,
        predictor: str,
        participant: str,
        image: str | None,
        covariate: str | None,
    ) -> None:
        needed = [predictor, participant, *([covariate] if covariate else [])]
        columns = list(dict.fromkeys([dv, *needed, *([image] if image else [])]))
        require_columns(data, *columns)
        rows = usable_rows(data[columns], dv, *needed)
        self.dropped = len(data) - len(rows)
        self.y = numbers(rows[dv])
        self.predictor = rows[predictor]
        self.covariate = numbers(rows[covariate]) if covariate else None
        self.participants = pd.factorize(rows[participant])[0]
        self.images = pd.factorize(rows[image])[0] if image else np.full(len(rows), -1)

    def test(
        self, x: np.ndarray, unit: float = 1, keep: np.ndarray | None = None
    ) -> dict[str, Any]:
        """Test the slope of `x` in the rows to `keep`. `unit` is the step of the effect size."""
        rows = slice(None) if keep is None else keep
        y, images = self.y[rows], self.images[rows]
        known = images >= 0
        participants = pd.factorize(self.participants[rows])[0]
        slope = clustered_slope(
            y,
            x[rows].astype(float),
            participants,
            pd.factorize(np.where(known, images, -1 - np.arange(len(y))))[0],
            None if self.covariate is None else self.covariate[rows],
        )
        return slope._asdict() | {
            "p": 2 * stats.t.sf(abs(slope.estimate / slope.se), slope.df),
            "scale": unit / y.std(ddof=1),
            "n": len(y),
            "n_dropped": self.dropped,
            "n_participants": participants.max() + 1,
            "n_images": len(np.unique(images[known])),
        }

    def test_each(
        self, contrasts: list[tuple[dict[str, Any], np.ndarray, np.ndarray | None]]
    ) -> list[dict[str, Any]]:
        """Test those contrasts that can be tested. Each has its names, its x and its rows."""
        rows, refusals = [], []
        for names, x, keep in contrasts:
            try:
                rows.append(names | self.test(x, keep=keep))
            except UntestableError as refusal:
                refusals.append(refusal)
        if not rows:
            raise refusals[0]
        return rows


def _few_groups(column: pd.Series) -> tuple[np.ndarray, list[Any]]:
    codes, groups = groups_of(column)
    if len(groups) > MAX_GROUPS:
        raise UntestableError(
            f"{column.name} has {len(groups)} different values, and at most {MAX_GROUPS} groups "
            "can be compared."
        )
    return codes, groups


def _completed(row: dict[str, Any], alpha: float, n_tests: int = 1) -> dict[str, Any]:
    if not 0 < alpha < 1:
        raise InputError(f"alpha is {alpha}. Give a level between 0 and 1, such as 0.05.")
    estimate, se, df, scale = (row[name] for name in ("estimate", "se", "df", "scale"))
    margin = se * stats.t.isf(alpha / 2 / n_tests, df)
    low, high, p = estimate - margin, estimate + margin, min(1, row["p"] * n_tests)
    text = (
        f"b = {apa.measure(estimate)}, {apa.interval(apa.measure(low), apa.measure(high), alpha)}, "
        f"t({df:.1f}) = {estimate / se:z.2f}, {apa.p_value(p)}"
    )
    return (
        {name: row[name] for name in ("contrast", "group1", "group2") if name in row}
        | {"estimate": estimate, "se": se, "ci_low": low, "ci_high": high}
        | {"t": estimate / se, "df": df, "p": p, "effect": estimate * scale}
        | {"effect_ci_low": low * scale, "effect_ci_high": high * scale}
        | {name: row[name] for name in ("within", "n", "n_dropped", "n_participants", "n_images")}
        | {"apa": text}
    )
