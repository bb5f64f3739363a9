"""A regression with clustered errors, for trials that share participants and images."""

from itertools import combinations
from types import SimpleNamespace
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats

from analysis.stats import apa
from analysis.stats.clustered import clustered_slope
from analysis.stats.corrections import corrected
from analysis.stats.rows import (
    UntestableError,
    few_groups,
    groups_of,
    image_column,
    is_quantity,
    numbers,
    require_columns,
    require_level,
    usable_rows,
)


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
    It takes images to be independent. If they come in kinds, use `default_test`.

    Parameters
    ----------
    data
        One row a trial.
    dv, predictor
        Columns. A numeric predictor gives a slope, and two groups give their difference. With more
        groups, each is set against the rest; the row is the clearest one's, with Bonferroni's p
        and interval.
    participant, image
        The columns that trials share. `image` is None if no images are shared. Where
        ``target_image`` is empty, as in imported data, ``stimulus`` stands in for it.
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

    Examples
    --------
    >>> trials = pd.DataFrame({"participant": list("aabbccdd"), "seen": ["new", "old"] * 4})
    >>> trials["rt_ms"] = [510, 480, 620, 570, 455, 445, 700, 650]
    >>> crossed_test(trials, dv="rt_ms", predictor="seen", image=None)["apa"][0]
    'b = -35.0, 95% CI [-65.5, -4.53], t(3.0) = -3.66, p = .035'
    """
    trials = _Trials(data, dv, predictor, participant, image, covariate)
    if is_quantity(trials.predictor):
        groups_of(trials.predictor)
        x = numbers(trials.predictor)
        rows = [{"contrast": f"per unit of {predictor}"} | trials.test(x, x.std(ddof=1))]
    else:
        codes, groups = few_groups(trials.predictor)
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

    Examples
    --------
    >>> trials = pd.DataFrame({"participant": list("aabbccdd"), "seen": ["new", "old"] * 4})
    >>> trials["rt_ms"] = [510, 480, 620, 570, 455, 445, 700, 650]
    >>> crossed_pairs(trials, dv="rt_ms", between="seen", image=None)["estimate"].round().tolist()
    [-35.0]
    """
    trials = _Trials(data, dv, between, participant, image, None)
    codes, groups = few_groups(trials.predictor)
    rows = trials.test_each(
        [
            ({"group1": groups[i], "group2": groups[j]}, codes == j, (codes == i) | (codes == j))
            for i, j in combinations(range(len(groups)), 2)
        ]
    )
    table = pd.DataFrame([_completed(row, alpha) for row in rows])
    table.insert(list(table).index("p") + 1, "p_adjusted", corrected(table["p"], "bonferroni"))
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
        if image == "target_image" and (found := image_column(data)) is not None:
            data = data.assign(target_image=found)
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


def _completed(row: dict[str, Any], alpha: float, n_tests: int = 1) -> dict[str, Any]:
    require_level(alpha)
    estimate, se, df, scale = (row[name] for name in ("estimate", "se", "df", "scale"))
    margin = se * stats.t.isf(alpha / 2 / n_tests, df)
    low, high, p = estimate - margin, estimate + margin, min(1, row["p"] * n_tests)
    shown = SimpleNamespace(
        estimate=estimate, ci_low=low, ci_high=high, t=estimate / se, df=df, p=p
    )
    text = apa.t_test(shown, alpha, corrected=n_tests > 1)
    return (
        {name: row[name] for name in ("contrast", "group1", "group2") if name in row}
        | {"estimate": estimate, "se": se, "ci_low": low, "ci_high": high}
        | {"t": estimate / se, "df": df, "p": p, "effect": estimate * scale}
        | {"effect_ci_low": low * scale, "effect_ci_high": high * scale}
        | {name: row[name] for name in ("within", "n", "n_dropped", "n_participants", "n_images")}
        | {"apa": text}
    )
