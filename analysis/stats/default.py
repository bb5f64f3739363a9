"""The default test: a mixed model of trials that share participants, images and attributes."""

from collections.abc import Sequence
from dataclasses import replace
from itertools import combinations
from typing import Any

import numpy as np
import pandas as pd
from scipy import sparse
from scipy.sparse.linalg import lsqr

from analysis.stats import apa
from analysis.stats.corrections import corrected
from analysis.stats.design import DesignColumns, Effects, design_matrix, require_full_rank
from analysis.stats.fitting import fit
from analysis.stats.formula import INTERCEPT, Formula, Variable, term_name
from analysis.stats.mixed import random_text
from analysis.stats.nuisances import (
    GROUPS,
    IN_WORDS,
    ORDER,
    USUAL,
    independent_part,
    is_inseparable,
    nuisance_columns,
    unequal_variances,
)
from analysis.stats.rows import (
    UntestableError,
    few_groups,
    image_column,
    is_quantity,
    numbers,
    require_columns,
    require_level,
    unit_codes,
    usable_rows,
    within,
)
from stimuli_tools.common.errors import InputError

MIN_WITHIN_SHARE = 0.02
"""With less of the predictor's variance than this inside a group, the group gets no slope."""
FEW_LEVELS = 12
"""So few participants, images or attributes always get a slope, and bound the df."""
MIN_ATTRIBUTES_FOR_SLOPE = 5


def default_test(
    table: pd.DataFrame,
    dv: str,
    predictor: str | None = None,
    *,
    covariates: Sequence[str] = (),
    nuisances: Sequence[str] | None = None,
    attribute: str | None = None,
    alpha: float = 0.05,
) -> pd.DataFrame:
    """Test whether `dv` goes with `predictor`, as the report does.

    The test is a linear mixed model. It has a random intercept for the ``participant``, for the
    image (``target_image``, or else ``stimulus`` or ``image``), and for the `attribute` if one is
    named. Where the predictor varies within one of them, it gets a random slope if that lowers the
    AIC, or if there are fewer than 12 to tell. Where it does not, as between groups of people, the
    groups may vary unequally.

    Parameters
    ----------
    table
        One row a trial. Excluded trials, practice, attention checks and rows with a missing or
        infinite value are dropped and counted. A row without an image or attribute counts as having
        one of its own.
    dv, predictor
        Columns. A numeric predictor gives a slope, and two groups give their difference. More
        groups get one F test, beside their clearest difference with Bonferroni's interval. Without
        a predictor, the mean of `dv` is tested against zero.
    covariates
        Numeric columns to hold constant.
    nuisances
        Columns to hold constant in any shape: numbers as a smooth curve, and others as groups. By
        default ``trial``, which is time on the task, and ``design_version``, where the table has
        them. Give ``()`` for none.
    attribute
        The column of the kinds that the images come in, such as scene categories. Name it if
        there are such kinds, or p is too small. Where gazelab chose the images by their labels, its
        column ``attribute`` is the default.
    alpha
        Intervals cover 1 - alpha.

    Returns
    -------
    pandas.DataFrame
        One row: contrast, estimate (in the unit of `dv`), se, ci_low, ci_high, t; f, df1, df and p
        of the test; effect, effect_ci_low, effect_ci_high (in standard deviations of `dv`, and for
        a slope per standard deviation of the predictor); n, n_dropped, n_participants, n_images,
        n_attributes, model (the formula that was fitted), notes and apa. If the predictor cannot be
        told apart from a nuisance, as when everybody had one condition first, ``confounded_with``
        names that, and p is NaN.

    Examples
    --------
    >>> trials = pd.DataFrame({"participant": list("aabbccdd"), "seen": ["new", "old"] * 4})
    >>> trials["rt_ms"] = [510, 480, 620, 570, 455, 445, 700, 650]
    >>> default_test(trials, dv="rt_ms", predictor="seen")["apa"][0]
    'b = -35.0, 95% CI [-65.5, -4.53], t(3.0) = -3.66, p = .035'
    """
    require_columns(table)
    attribute = attribute or _stored_attribute(table)
    return DefaultModel(table, dv, predictor, covariates, alpha, attribute, nuisances).test()


def same_image_test(
    table: pd.DataFrame,
    dv: str,
    predictor: str = "rating",
    *,
    nuisances: Sequence[str] | None = None,
    attribute: str | None = None,
    alpha: float = 0.05,
) -> pd.DataFrame:
    """Test whether `dv` differs when the same image is rated differently.

    This is `default_test` on the part of `predictor` that neither the image nor the participant
    explains. So nothing about an image, and no habit of a person, can produce the effect.

    Parameters
    ----------
    table, dv, nuisances, attribute, alpha
        As for `default_test`.
    predictor
        A column of numbers, or of two groups.

    Returns
    -------
    pandas.DataFrame
        The row of `default_test`.

    Examples
    --------
    >>> rng = np.random.default_rng(0)
    >>> who, what = np.indices((4, 150)).reshape(2, -1)
    >>> busy = rng.normal(size=150)[what]  # Busy images get more fixations and higher ratings.
    >>> trials = pd.DataFrame({"participant": who, "stimulus": what})
    >>> trials["rating"], trials["fixations"] = busy + rng.normal(size=(2, 600))
    >>> [bool(test(trials, "fixations", "rating")["p"][0] < 0.05)
    ...  for test in (default_test, same_image_test)]
    [True, False]
    """
    rows = usable_rows(table, dv, predictor, "participant")
    image = image_column(rows)
    if image is None or not image.dropna().duplicated().any():
        raise UntestableError("no image was shown more than once.")
    contrast = f"per unit of {predictor}"
    if is_quantity(rows[predictor]):
        x = numbers(rows[predictor])
    else:
        x, groups = few_groups(rows[predictor], at_most=2)
        contrast = f"{groups[1]} minus {groups[0]}"
    dummies = sparse.hstack(
        [sparse.csr_array((np.ones(len(c)), (np.arange(len(c)), c))) for c in
         (unit_codes(rows["participant"]), unit_codes(image))]
    )  # fmt: skip
    # Taking out people and images would otherwise leave a jagged remainder of each drift.
    drifts = nuisance_columns(rows, _nuisance_names(rows, nuisances, dv, predictor))
    dummies = sparse.hstack([dummies, *map(sparse.csr_array, drifts.values())])
    x = x - x.mean()
    own = x - dummies @ lsqr(dummies, x, atol=1e-12, btol=1e-12)[0]
    if own.var() <= 1e-6 * x.var():
        raise UntestableError(f"{predictor} follows from the image and the participant.")
    result = default_test(
        rows.assign(**{predictor: own}),
        dv,
        predictor,
        nuisances=nuisances,
        attribute=attribute,
        alpha=alpha,
    )
    return result.assign(contrast=contrast, n_dropped=len(table) - len(rows))


class DefaultModel:
    """The default test's model, fitted once, for its test and for the pairs of its groups."""

    def __init__(
        self,
        table: pd.DataFrame,
        dv: str,
        predictor: str | None,
        covariates: Sequence[str] = (),
        alpha: float = 0.05,
        attribute: str | None = None,
        nuisances: Sequence[str] | None = None,
    ) -> None:
        require_level(alpha)
        if dv == predictor:
            raise InputError(f"'{dv}' is both the outcome and the predictor. Name two columns.")
        names = [*([predictor] if predictor else []), *covariates]
        rows = usable_rows(table, dv, "participant", *names)
        self.y, self.alpha, self.predictor = numbers(rows[dv]), alpha, predictor
        self.groups: list[Any] = []
        frame: dict[Variable, Any] = {Variable(dv): self.y}
        for name in names:
            if name == predictor and not is_quantity(rows[name]):
                codes, self.groups = few_groups(rows[name])
                frame[Variable(name)] = pd.Categorical.from_codes(codes, self.groups)
            elif name == predictor and rows[name].nunique() < 2:
                raise UntestableError(f"{name} has a single value, so there is nothing to compare.")
            else:
                frame[Variable(name)] = numbers(rows[name]) - numbers(rows[name]).mean()
        formula = Formula(Variable(dv), (INTERCEPT, *((Variable(name),) for name in names)))
        fixed = design_matrix(frame, formula.fixed)
        require_full_rank(fixed)
        is_tested = np.array(fixed.terms) == fixed.terms[bool(predictor)]
        self.tested, self.confounded_with = fixed.only(is_tested), ""
        held = _nuisance_names(rows, nuisances, dv, predictor) if predictor else []
        x, held_terms = self._with_nuisances(fixed.values, is_tested, rows, held)
        is_tested = np.pad(is_tested, (0, x.shape[1] - len(is_tested)))
        self.contrasts = np.eye(len(is_tested))[is_tested]

        units = _units(rows, attribute)
        self.compared: dict[str, Effects] = {}
        """The people, and the images or else their attributes, that have one value each."""
        effects, optional, self.max_df = self._random_effects(units)
        self.fit = fit(self.y, x, effects, optional=optional)
        for intercepts in self.compared.values():
            self._allow_unequal_variances(x, is_tested, intercepts)
        self.about = {"n": len(rows), "n_dropped": len(table) - len(rows)}
        for name in ("participant", "image", "attribute"):
            self.about[f"n_{name}s"] = units[name].nunique() if name in units else 0
        random_terms = map(random_text, self.fit.effects)
        self.formula = " + ".join([formula.fixed_text, *held_terms, *random_terms])
        self.notes = list(self.fit.notes)
        if self.confounded_with or predictor == ORDER:
            other = self.confounded_with or IN_WORDS[ORDER]
            self.notes.append(f"{predictor} cannot be told apart from {other}.")

    def test(self) -> pd.DataFrame:
        test = self.fit.joint_test(self.contrasts, self.max_df)
        count = len(self.groups) * (len(self.groups) - 1) // 2
        if self.groups:
            pairs = self._pairs(self.alpha / count)
            row = pairs.loc[pairs["p"].idxmin()]
            contrast, unit = f"{row.group2} minus {row.group1}", 1.0
        else:
            row = self.fit.estimates(self.contrasts, self.alpha, self.max_df).iloc[0]
            contrast = f"per unit of {self.predictor}" if self.predictor else "the mean"
            unit = self.tested.values.std(ddof=1) if self.predictor else 1.0
        text = apa.t_test(row, self.alpha)
        if count > 1:
            size = apa.estimate(row, self.alpha, corrected=True)
            text = f"{apa.f_test(*test)}; the clearest difference is {contrast}, {size}"
        if self.confounded_with:
            test = test._replace(f=np.nan, p=np.nan)
            row = row.copy()
            row[["se", "ci_low", "ci_high", "t"]] = np.nan
            text = f"b = {apa.measure(row.estimate)}, not tested: {self.notes[-1].rstrip('.')}"
        scale = unit / self.y.std(ddof=1)
        return pd.DataFrame(
            [
                {"contrast": contrast}
                | {name: row[name] for name in ("estimate", "se", "ci_low", "ci_high", "t")}
                | {"f": test.f, "df1": test.df1, "df": test.df2, "p": test.p}
                | {"effect": row.estimate * scale, "effect_ci_low": row.ci_low * scale}
                | {"effect_ci_high": row.ci_high * scale}
                | self.about
                | {"model": self.formula, "notes": " ".join(self.notes), "apa": text}
                | {"confounded_with": self.confounded_with or None}
            ]
        )

    def pairs(self) -> pd.DataFrame:
        """Each pair of groups, with a plain p and interval, and Bonferroni's p_adjusted."""
        if self.confounded_with:
            raise UntestableError(self.notes[-1])
        pairs = self._pairs(self.alpha)
        return pairs.assign(p_adjusted=corrected(pairs["p"], "bonferroni"), **self.about).assign(
            apa=[apa.t_test(row, self.alpha) for row in pairs.itertuples()]
        )

    def _pairs(self, alpha: float) -> pd.DataFrame:
        levels = np.vstack([np.zeros(self.contrasts.shape[1]), self.contrasts])
        first, second = np.array(list(combinations(range(len(levels)), 2))).T
        pairs = self.fit.estimates(levels[second] - levels[first], alpha, self.max_df)
        pairs.insert(0, "group1", [self.groups[i] for i in first])
        pairs.insert(1, "group2", [self.groups[i] for i in second])
        return pairs

    def _with_nuisances(
        self, x: np.ndarray, is_tested: np.ndarray, rows: pd.DataFrame, names: list[str]
    ) -> tuple[np.ndarray, list[str]]:
        """The fixed columns with those of the nuisances, and the terms that these add."""
        others, terms = x[:, ~is_tested], []
        for name, columns in nuisance_columns(rows, names).items():
            columns = independent_part(columns, others)
            if not columns.size or len(x) < 2 * (x.shape[1] + columns.shape[1]):
                continue
            together = np.column_stack([others[:, 1:], columns])
            if is_inseparable(self.tested.values, together, rows[name]):
                self.confounded_with = self.confounded_with or IN_WORDS.get(name, name)
                continue
            x, others = np.column_stack([x, columns]), np.column_stack([others, columns])
            is_curve = is_quantity(rows[name]) and name not in GROUPS
            terms.append(f"{'curve' if is_curve else 'factor'}({name})")
        return x, terms

    def _allow_unequal_variances(self, x: np.ndarray, is_tested: np.ndarray, of: Effects) -> None:
        variances = self.fit.intercept_variance(of.group) + self.fit.sigma**2 / np.bincount(
            of.codes
        )
        residuals = self.y - x @ self.fit.beta
        robust = unequal_variances(
            self.fit.covariance, x, residuals, is_tested, of.codes, variances
        )
        self.fit = replace(self.fit, covariance=robust.covariance)
        self.max_df = min(self.max_df, robust.df)

    def _random_effects(
        self, units: dict[str, pd.Series]
    ) -> tuple[list[Effects], list[Effects], float]:
        """The effects that stay, the slopes to try, and the most degrees of freedom to allow."""
        x = self.tested.values
        group = pd.factorize(x @ np.arange(1, x.shape[1] + 1))[0]  # The predictor's values.
        effects: list[Effects] = []
        optional: list[Effects] = []
        max_df = np.inf
        for unit, column in units.items():
            intercepts = _intercepts(str(column.name), unit_codes(column))
            codes, levels = intercepts.codes, intercepts.codes.max() + 1
            if not 1 < levels < len(x) or any(np.array_equal(codes, e.codes) for e in effects):
                continue
            spread = sum(within(values, codes).var() for values in x.T)
            varies = bool(self.predictor) and spread >= MIN_WITHIN_SHARE * x.var(axis=0).sum()
            df = (levels - 1) * x.shape[1] if varies else levels - 1
            if self.predictor and not varies:
                df -= x.shape[1]
                if unit == "attribute" and df < 1:
                    continue  # The attributes are the conditions, and no sample of them.
                _require_replicates(group, codes, unit, df)
                self.compared["people" if unit == "participant" else "items"] = intercepts
            effects.append(intercepts)
            if varies and unit == "attribute" and levels < MIN_ATTRIBUTES_FOR_SLOPE:
                continue
            slopes = self._slopes(intercepts, group) if varies else []
            if levels < FEW_LEVELS:  # So few cannot show that a variance is negligible.
                effects, max_df = effects + slopes, min(max_df, df)
            else:
                optional += slopes
        return effects, optional, max_df

    def _slopes(self, intercepts: Effects, group: np.ndarray) -> list[Effects]:
        """One variance by which the effect differs between units, if they have the rows for it."""
        codes = intercepts.codes
        if len(self.groups) <= 2:
            has_rows = 2 * (codes.max() + 1) < len(codes)
            return [intercepts._replace(columns=self.tested)] if has_rows else []
        name = f"{intercepts.group}:{self.tested.terms[0]}"
        cells = _intercepts(name, pd.factorize(codes * len(codes) + group)[0])
        return [cells] if cells.codes.max() + 1 < len(codes) else []


def _nuisance_names(
    rows: pd.DataFrame, given: Sequence[str] | None, dv: str, predictor: str | None
) -> list[str]:
    given = [given] if isinstance(given, str) else given
    names = [name for name in USUAL if name in rows] if given is None else given
    require_columns(rows, *names)
    return [name for name in names if name not in (dv, predictor)]


def _intercepts(group: str, codes: np.ndarray) -> Effects:
    name = [term_name(INTERCEPT)]
    return Effects(group, codes, DesignColumns(np.ones((len(codes), 1)), name, name), False)


def _stored_attribute(table: pd.DataFrame) -> str | None:
    """Gazelab stores these two columns together, which tells them from a list's own `attribute`."""
    has_both = all(name in table and table[name].count() for name in ("attribute", "is_private"))
    return "attribute" if has_both else None


def _units(rows: pd.DataFrame, attribute: str | None) -> dict[str, pd.Series]:
    """What trials share, as far as the table says."""
    found = {"participant": rows["participant"], "image": image_column(rows)}
    if attribute is not None:
        require_columns(rows, attribute)
        found["attribute"] = rows[attribute]
    return {name: c for name, c in found.items() if c is not None and c.notna().any()}


def _require_replicates(group: np.ndarray, codes: np.ndarray, unit: str, df: int) -> None:
    each = pd.Series(codes).groupby(group).nunique()
    if df < 1 or (len(each) == 2 and each.min() < 2):
        raise UntestableError(f"the comparison rests on a single {unit}.")
