"""Mixed models from lme4's formulas, with lmerTest's tests and emmeans's marginal means."""

from collections.abc import Sequence
from itertools import combinations, product
from typing import Literal

import numpy as np
import pandas as pd
from scipy.special import expit, fdtrc

from analysis.stats import apa
from analysis.stats.corrections import CORRECTION_NAMES, corrected
from analysis.stats.design import (
    Columns,
    Effects,
    Frame,
    design_matrix,
    model_frame,
    random_effects,
    require_full_rank,
)
from analysis.stats.fitting import JointTest, fit
from analysis.stats.formula import Formula, Variable, parse, term_name
from analysis.stats.rows import UntestableError, require_level, within
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.settings import suggest

Family = Literal["gaussian", "binomial"]
_SEPARATED_LOG_ODDS = 12
_FEW_FOR_WALD = 30
"""Wald takes the variances as known. With 24 participants that already makes p too small."""


def mixed_model(
    table: pd.DataFrame,
    formula: str,
    *,
    family: Family | None = None,
    simplify: bool = True,
    alpha: float = 0.05,
) -> "MixedModel":
    """Fit a linear or logistic mixed model.

    Parameters
    ----------
    table
        One row an observation. Rows with a missing or infinite value are dropped and counted.
        Text, yes/no and categorical columns are factors; ``factor(x)`` makes numbers one.
    formula
        As in lme4, such as ``"rt_ms ~ a * b + (1 + a | participant) + (1 | stimulus)"``. It may use
        log, log1p, sqrt, scale, factor, ``I(x^2)`` and ``cbind(successes, failures)``.
    family
        By default binomial if the outcome is yes/no, 0/1 or a ``cbind``, and otherwise gaussian.
    simplify
        A singular or failed fit first loses a group's correlations. Then a singular one loses the
        variances that are zero, and a failed one its last slope. The model's `notes` list each
        step. If False, a singular fit stands, as in lme4.
    alpha
        Intervals cover 1 - alpha.

    Examples
    --------
    >>> trials = pd.DataFrame({"participant": list("aabbccdd"), "seen": ["new", "old"] * 4})
    >>> trials["rt_ms"] = [510, 480, 620, 570, 455, 445, 700, 650]
    >>> model = mixed_model(trials, "rt_ms ~ seen + (1 | participant)")
    >>> model.anova["apa"][0]
    'F(1, 3.0) = 13.36, p = .035'
    >>> model.marginal_means("seen")["estimate"].round(2).tolist()
    [571.25, 536.25]
    """
    return MixedModel(table, parse(formula), family, simplify, alpha)


class MixedModel:
    """A fitted model, as `mixed_model` returns it.

    Attributes
    ----------
    anova : pandas.DataFrame
        One type III test a term: term, f, df1, df2 (Satterthwaite), p and apa. A binomial model
        has Wald's tests: f is chi-squared / df1, and df2 is infinite.
    tests : pandas.DataFrame
        What the report's findings quote. It is `anova`, except that a binomial model's terms get
        F tests, with df2 from the number of groups that a term varies between or has a slope in.
    coefficients : pandas.DataFrame
        term, estimate, se, ci_low, ci_high, t, df and p. ``a[x]`` is level x minus the first level,
        averaged over the other factors. A binomial model's are in log odds.
    variances : pandas.DataFrame
        group, levels, term, sd, and the correlation with the group's first term.
    formula : str
        The model that was fitted, after any simplification.
    notes : list of str
        What was simplified, and what else a reader should know.
    cautions : list of str
        Those of the notes that put a test in doubt.
    family : str
    n, n_dropped : int
        The rows used, and those left out for a missing value.
    """

    def __init__(
        self,
        table: pd.DataFrame,
        formula: Formula,
        family: Family | None = None,
        simplify: bool = True,
        alpha: float = 0.05,
    ) -> None:
        require_level(alpha)
        frame = model_frame(table, formula)
        y, attempts = _outcome(frame, formula, family)
        fixed = design_matrix(frame, formula.fixed)
        require_full_rank(fixed)
        effects = [random_effects(frame, random) for random in formula.random]
        self._frame, self._terms, self._alpha = frame, formula.fixed, alpha
        self._fit = fitted = fit(y, fixed.values, effects, attempts, simplify)

        self.family = "gaussian" if attempts is None else "binomial"
        self.n, self.n_dropped = len(y), len(table) - len(y)
        self.formula = " + ".join([formula.fixed_text, *map(random_text, fitted.effects)])
        self.cautions = _uncentred(frame, formula)
        if attempts is not None:
            self.cautions += _doubts_of_wald(fixed.values @ fitted.beta, effects)
        self.variances, self.notes = fitted.variances, [*fitted.notes, *self.cautions]
        if not fitted.effects:
            self.notes.append("Without a random effect, the rows count as independent.")
        each = np.eye(len(fixed.names))
        self.coefficients = fitted.estimates(each, alpha)
        self.coefficients.insert(0, "term", fixed.names)
        names = [term_name(term) for term in formula.fixed if term]
        tests = [fitted.joint_test(each[np.array(fixed.terms) == name]) for name in names]
        self.anova = self.tests = _anova(names, tests)
        if attempts is not None:
            own = (fixed.only(np.array(fixed.terms) == name) for name in names)
            bounded = [_by_groups(*each, effects) for each in zip(tests, own, strict=True)]
            self.tests = _anova(names, bounded)

    def __repr__(self) -> str:
        tests = [f"  {row.term}: {row.apa}" for row in self.anova.itertuples()]
        table = self.coefficients.to_string(index=False, float_format="{:.4g}".format)
        head = f"{self.formula} ({self.family}, n = {self.n})"
        return "\n".join([head, *tests, *self.notes, "", table])

    @property
    def factors(self) -> list[str]:
        """The fixed variables that have levels."""
        return [str(v) for v in self._variables if isinstance(self._frame[v], pd.Categorical)]

    def marginal_means(self, factors: str | Sequence[str]) -> pd.DataFrame:
        """The estimated mean of each level, or of each combination of several factors' levels.

        Other factors' levels weigh equally, and covariates are at their means.

        Returns
        -------
        pandas.DataFrame
            The factors, estimate, se, ci_low, ci_high and df. A binomial model's are in log odds,
            and it adds probability, probability_ci_low and probability_ci_high.
        """
        levels, rows = self._grid(_listed(factors))
        means = self._fit.estimates(rows, self._alpha).drop(columns=["t", "p"])
        if self.family == "binomial":
            names = ["probability", "probability_ci_low", "probability_ci_high"]
            means[names] = expit(means[["estimate", "ci_low", "ci_high"]].to_numpy())
        return pd.concat([levels, means], axis=1)

    def contrasts(
        self, factor: str, by: str | Sequence[str] = (), correction: str = "holm"
    ) -> pd.DataFrame:
        """Compare each pair of a factor's marginal means, within each level of `by`.

        Returns
        -------
        pandas.DataFrame
            The `by` factors, group1, group2, estimate (group2 minus group1), se, ci_low, ci_high,
            t, df, p and p_adjusted, by holm, bonferroni or fdr_bh across all rows. The intervals
            are not corrected.
        """
        if correction not in CORRECTION_NAMES:
            raise InputError(
                f"correction is '{correction}'. {suggest(correction, CORRECTION_NAMES)}"
            )
        levels, rows = self._grid([*_listed(by), factor])
        count = levels.iloc[:, -1].nunique()
        starts = range(0, len(levels), count)
        first, second = np.array(
            [p for s in starts for p in combinations(range(s, s + count), 2)]
        ).T
        names = levels.iloc[first, :-1].reset_index(drop=True)
        names["group1"], names["group2"] = (levels.iloc[i, -1].to_numpy() for i in (first, second))
        tests = self._fit.estimates(rows[second] - rows[first], self._alpha)
        return pd.concat([names, tests], axis=1).assign(
            p_adjusted=corrected(tests["p"], correction)
        )

    @property
    def _variables(self) -> list[Variable]:
        return list(dict.fromkeys(variable for term in self._terms for variable in term))

    def _grid(self, names: list[str]) -> tuple[pd.DataFrame, np.ndarray]:
        """Each combination of the named factors' levels, and the contrast that gives its mean."""
        factors = {v: f for v in self._variables if isinstance(f := self._frame[v], pd.Categorical)}
        known = {name: v for v in factors for name in (v.column, str(v))}
        for name in names:
            if name not in known:
                advice = suggest(name, self.factors) if known else "Write factor(x) to make one."
                raise InputError(f"The model has no factor '{name}'. {advice}")
        cells = np.array(list(product(*(range(len(f.categories)) for f in factors.values()))))
        grid: Frame = {
            v: pd.Categorical.from_codes(codes, factors[v].categories)
            for v, codes in zip(factors, cells.T, strict=True)
        }
        for covariate in set(self._variables) - set(factors):
            grid[covariate] = np.full(len(cells), np.mean(self._frame[covariate]))
        rows = pd.DataFrame(design_matrix(grid, self._terms).values)
        means = rows.groupby([pd.Series(grid[known[name]], name=name) for name in names]).mean()
        return means.index.to_frame(index=False).astype(object), means.to_numpy()


def random_text(effects: Effects) -> str:
    """Random effects as a formula writes them."""
    terms = [term for term in dict.fromkeys(effects.columns.terms) if term != "(Intercept)"]
    start = "1" if "(Intercept)" in effects.columns.terms else "0"
    bar = "|" if effects.correlated or len(effects.columns.names) == 1 else "||"
    return f"({' + '.join([start, *terms])} {bar} {effects.group})"


def _uncentred(frame: Frame, formula: Formula) -> list[str]:
    """As in R, a term is tested where the covariates that it interacts with are 0."""
    interacting = dict.fromkeys(v for term in formula.fixed if len(term) > 1 for v in term)
    return [
        f"What interacts with {variable} is itself tested where {variable} is 0, and not at its "
        f"mean of {apa.measure(values.mean())}. To test it there, centre it, as scale() does."
        for variable in interacting
        if isinstance(values := frame[variable], np.ndarray)
        and abs(values.mean()) > 0.1 * values.std()
    ]


def _anova(terms: list[str], tests: list[JointTest]) -> pd.DataFrame:
    table = pd.DataFrame(tests, columns=["f", "df1", "df2", "p"])
    table.insert(0, "term", terms)
    return table.assign(apa=[apa.f_test(*test) for test in tests])


def _by_groups(wald: JointTest, term: Columns, effects: list[Effects]) -> JointTest:
    """Wald's statistic, on the degrees of freedom that an ANOVA of the groups' means would have."""
    df2 = np.inf
    for each in effects:
        if term.terms[0] in each.columns.terms:
            df2 = min(df2, each.codes.max() * wald.df1)
        elif all(within(values, each.codes).std() < 1e-9 for values in term.values.T):
            df2 = min(df2, each.codes.max() - wald.df1)
    if not 1 <= df2 < np.inf:
        return wald
    return wald._replace(df2=float(df2), p=fdtrc(wald.df1, df2, wald.f))


def _doubts_of_wald(log_odds: np.ndarray, effects: list[Effects]) -> list[str]:
    doubts = []
    if np.abs(log_odds).max() > _SEPARATED_LOG_ODDS:
        doubts.append(
            "In some condition the outcome is nearly always the same, so the estimates and "
            "Wald's tests are unreliable."
        )
    sizes = {each.group: each.codes.max() + 1 for each in effects}
    if few := [f"{n} values of {name}" for name, n in sizes.items() if 1 < n < _FEW_FOR_WALD]:
        doubts.append(f"With only {' and '.join(few)}, p may be too small.")
    return doubts


def _outcome(
    frame: Frame, formula: Formula, family: Family | None
) -> tuple[np.ndarray, np.ndarray | None]:
    """The outcome and, for a binomial model, the number of attempts in each row."""
    if family not in (None, "gaussian", "binomial"):
        raise InputError(f"family is '{family}'. Choose from: gaussian, binomial.")
    name, y = formula.outcome, frame[formula.outcome]
    if formula.failures:
        counts = np.column_stack([y, frame[formula.failures]])
        is_count = counts.dtype == float and (counts >= 0).all() and not (counts % 1).any()
        if family == "gaussian" or not is_count or not counts.sum(axis=1).all():
            raise InputError(
                "cbind() needs the binomial family, and whole numbers of successes and failures, "
                "with at least one of either in each row."
            )
        return counts[:, 0], counts.sum(axis=1)
    if len(pd.unique(y)) < 2:
        raise UntestableError(f"{name} does not vary.")
    if isinstance(y, pd.Categorical):
        if len(y.categories) > 2:
            raise InputError(
                f"The outcome {name} holds text, such as '{y[0]}'. It needs numbers or two values."
            )
        y = y.codes.astype(float)
    is_binary = np.isin(y, (0, 1)).all()
    if family == "binomial" and not is_binary:
        raise InputError(
            f"A binomial outcome is yes/no or 0/1, and {name} has other values. For counts, write "
            "cbind(successes, failures)."
        )
    return y, np.ones(len(y)) if is_binary and family != "gaussian" else None


def _listed(names: str | Sequence[str]) -> list[str]:
    return [names] if isinstance(names, str) else list(names)
