"""The mixed model that a power analysis draws cohorts from, and the test of one such cohort."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
import pandas as pd
from scipy.special import expit, logit

from analysis.stats import default_test
from analysis.stats.design import DesignColumns, design_matrix, model_frame, random_effects
from analysis.stats.fitting import Response
from analysis.stats.formula import INTERCEPT, Formula, Random, Term, Variable, term_name
from analysis.stats.mixed import MixedModel
from stimuli_tools.common.errors import UnsupportedError

RESIDUAL, DEFAULT = "Residual", "default"
_OUTCOME, _FAILURES = "drawn outcome", "drawn failures"
_LEAST_MEAN = 0.001
"""A chance, a count or a Gamma mean stays above this, so that it has a logarithm."""


@dataclass(frozen=True)
class Population:
    """How one formula's outcome comes about: its design, its effects and its variances."""

    formula: Formula
    rows: pd.DataFrame
    """Those of a few simulated sessions, whose designs the members of a cohort get in turn."""
    response: Response
    mean: float
    sizes: np.ndarray
    """Each fixed column's effect at a factor of 1, in the outcome's unit."""
    varies_by: dict[Term, np.ndarray]
    """For each grouping, the SD of its members' own effects, as shares of `sizes`."""
    sds: dict[Term | str, float]
    """Of each grouping's intercepts, on the scale of the link, and of the `RESIDUAL`."""
    sources: dict[Term | str, str]
    """Where each of the `sds` comes from."""
    test: str
    """The formula as it was written, or `DEFAULT`."""

    @property
    def variation(self) -> pd.DataFrame:
        """A row for each of the `sds`."""
        parts = [part if isinstance(part, str) else term_name(part) for part in self.sds]
        table = {"between": parts, "sd": [*self.sds.values()], "source": [*self.sources.values()]}
        return pd.DataFrame({"measure": str(self.formula.outcome)} | table)

    @property
    def planted(self) -> pd.DataFrame:
        """A row for each term that has an effect, with its largest coefficient."""
        table = pd.DataFrame({"measure": str(self.formula.outcome), "predictor": self.fixed.terms})
        table = table.assign(coefficient=self.fixed.names, size=self.sizes, test=self.test)
        return table.iloc[[*self._leading_columns.values()]]

    @cached_property
    def fixed(self) -> DesignColumns:
        return fixed_columns(self.rows, self.formula)

    def cohort(self, size: int, effect: float, rng: np.random.Generator) -> pd.DataFrame:
        """The rows of new participants, numbered from 0, who see new items of the same design."""
        designs = list(self.rows.groupby("participant").indices.values())
        places = [designs[number % len(designs)] for number in range(size)]
        people, chosen = np.repeat(range(size), list(map(len, places))), np.concatenate(places)
        rows = self.rows.iloc[chosen].assign(participant=people).reset_index(drop=True)
        frame = model_frame(rows, self.formula, np.ones(len(rows), bool))
        x = self.fixed.values
        factors, intercepts = np.ones((len(rows), x.shape[1])), np.zeros(len(rows))
        for group, shares in self.varies_by.items():
            codes = random_effects(frame, Random((INTERCEPT,), group)).codes
            factors += rng.normal(0, shares, (codes.max() + 1, len(shares)))[codes]
            intercepts += rng.normal(0, self.sds[group], codes.max() + 1)[codes]
        means = self.mean + effect * ((x - x.mean(axis=0))[chosen] * factors) @ self.sizes
        if self.response.attempts is not None:
            attempts = self.response.attempts[chosen].astype(int)
            chances = expit(logit(means.clip(_LEAST_MEAN, 1 - _LEAST_MEAN)) + intercepts)
            successes = rng.binomial(attempts, chances)
            return rows.assign(**{_OUTCOME: successes, _FAILURES: attempts - successes})
        if self.response.family == "gaussian":
            return rows.assign(**{_OUTCOME: rng.normal(means + intercepts, self.sds[RESIDUAL])})
        means = means.clip(_LEAST_MEAN) * np.exp(intercepts)
        if self.response.family == "poisson":
            return rows.assign(**{_OUTCOME: rng.poisson(means)})
        shape = self.sds[RESIDUAL] ** -2
        return rows.assign(**{_OUTCOME: rng.gamma(shape, means / shape)})

    def tests(self, cohort: pd.DataFrame) -> Iterator[tuple[str, float, float]]:
        """Each planted term's name, its p, and the estimate of its largest coefficient."""
        columns = self._leading_columns
        try:
            if self.test == DEFAULT:
                test = default_test(cohort, _OUTCOME, self.formula.fixed[1][0].column).iloc[0]
                found = dict.fromkeys(columns, (test["p"], test["estimate"]))
            else:
                failures = self.formula.failures and Variable(_FAILURES)
                formula = replace(self.formula, outcome=Variable(_OUTCOME), failures=failures)
                model = MixedModel(cohort, formula, self.response.family)
                p, estimates = model.anova.set_index("term")["p"], model.coefficients["estimate"]
                found = {term: (p[term], estimates.get(n)) for term, n in columns.items()}
        except UnsupportedError:  # Such as a cohort with one person in a group.
            found = dict.fromkeys(columns, (np.nan, np.nan))
        return ((term, *numbers) for term, numbers in found.items())

    @cached_property
    def _leading_columns(self) -> dict[str, int]:
        """For each term that has an effect, the fixed column with its largest."""
        sizes = pd.Series(np.abs(self.sizes))
        return sizes[sizes > 0].groupby(pd.Series(self.fixed.terms), sort=False).idxmax().to_dict()


def fixed_columns(rows: pd.DataFrame, formula: Formula) -> DesignColumns:
    return design_matrix(model_frame(rows, formula, np.ones(len(rows), bool)), formula.fixed)


def cohort_tests(
    populations: Sequence[Population], sizes: Sequence[int], draw: tuple[float, int]
) -> pd.DataFrame:
    """The p values of one cohort of each size. The smaller are the first people of the largest."""
    effect, seed = draw
    rng, rows = np.random.default_rng(seed), []
    for number, population in enumerate(populations, start=1):
        cohort = population.cohort(max(sizes), effect, rng)
        for size in sizes:
            tests = population.tests(cohort[cohort["participant"] < size])
            rows += [(number, effect, size, *test) for test in tests]
    return pd.DataFrame(
        rows, columns=["model", "effect", "participants", "predictor", "p", "estimate"]
    )
