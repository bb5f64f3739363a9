"""Fits a design with mixedlm, simplifies it where it must, and tests contrasts of the fit."""

import warnings
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from typing import Any, Literal, NamedTuple

import mixedlm
import numpy as np
import pandas as pd
from mixedlm.estimation import LMMOptimizer
from mixedlm.estimation.joint_glmm import JointGLMMObjective
from mixedlm.families import Binomial, Gamma, Poisson

# mixedlm gives degrees of freedom for single coefficients only. Any contrast's follow from these.
from mixedlm.inference.ddf import _vcov_derivatives
from mixedlm.matrices.design import ModelMatrices, RandomEffectStructure
from mixedlm.models.lmer import LmerResult
from scipy import optimize, sparse, special
from statsmodels.tools.numdiff import approx_hess

from analysis.stats.design import Effects
from analysis.stats.rows import UntestableError, within

Family = Literal["gaussian", "binomial", "poisson", "gamma"]

SINGULAR = 1e-4
"""lme4's tolerance: a random effect's SD, in residual SDs, below which it counts as zero."""
_NO_RESIDUAL = 1e3
_PROBED_SDS = 0.0125 * 2.0 ** np.arange(7)
"""In residual SDs."""
_MIN_PROBED_GAIN = 0.5
"""Of the 2 by which the deviance must fall. The other variances seldom add more than a tenth."""
_MAX_HESSIAN_PARAMETERS = 40
"""The Hessian takes twice the square of this many evaluations of the likelihood."""
_QUICK: dict[str, Any] = {"use_analytic_gradient": True, "options": {"ftol": 1e-10}}
"""L-BFGS-B alone. "auto" often adds a search without gradients, which only correlations need."""
_ANY_FORMULA = mixedlm.parse_formula("y ~ x")
"""A result must have one, for printing and predicting."""


class Response(NamedTuple):
    """An outcome, and the likelihood under which it is fitted."""

    y: np.ndarray
    family: Family = "gaussian"
    attempts: np.ndarray | None = None
    """For the binomial family: of how many attempts `y` counts the successes."""
    offset: np.ndarray | None = None
    reml: bool = True
    """For the gaussian family: False maximises the plain likelihood."""


class JointTest(NamedTuple):
    """An F test. With infinite `df2` it is Wald's chi-squared, divided by `df1`."""

    f: float
    df1: int
    df2: float
    p: float


@dataclass(frozen=True)
class Fit:
    """Estimates in the units of the data, and the random effects that the fit came to keep."""

    beta: np.ndarray
    covariance: np.ndarray
    effects: list[Effects]
    theta: np.ndarray
    """The random effects' Cholesky factors, as `_factors` reads them."""
    sigma: float
    """The residual SD of a linear model, and otherwise NaN."""
    notes: list[str]
    residual_df: float
    gradients: np.ndarray
    """Of `covariance`, by each variance parameter."""
    parameter_covariance: np.ndarray
    log_likelihood: float
    n_parameters: int
    fitted: np.ndarray
    """Each row's expected outcome, with its groups' random effects."""
    residuals: np.ndarray
    """Pearson's: each row's error, in the standard deviations that the model expects of it."""

    @property
    def variances(self) -> pd.DataFrame:
        """One row a random effect, and the residual: group, levels, term, sd and correlation."""
        rows = []
        for each, factor in zip(self.effects, _factors(self.effects, self.theta), strict=True):
            sds = np.linalg.norm(factor, axis=1)
            with np.errstate(invalid="ignore"):
                correlations = factor @ factor[0] / (sds * sds[0])
            correlations[0 if each.correlated else slice(None)] = np.nan
            sds *= np.nan_to_num(self.sigma, nan=1) / _units(each.columns.values)
            for row in zip(each.columns.names, sds, correlations, strict=True):
                rows.append((each.group, each.codes.max() + 1, *row))
        if np.isfinite(self.sigma):
            rows.append(("Residual", None, "", self.sigma, np.nan))
        table = pd.DataFrame(rows, columns=["group", "levels", "term", "sd", "correlation"])
        return table.astype({"levels": "Int64"})

    def intercept_variance(self, group: str) -> float:
        """Of a linear model. It is 0 if the fit has removed the group's intercept."""
        for each, factor in zip(self.effects, _factors(self.effects, self.theta), strict=True):
            if each.group == group and each.columns.terms[0] == "(Intercept)":
                return (factor[0, 0] * self.sigma) ** 2
        return 0

    def df(self, contrast: np.ndarray) -> float:
        """Satterthwaite's degrees of freedom."""
        change = self.gradients @ contrast @ contrast / (contrast @ self.covariance @ contrast)
        variance = max(change @ self.parameter_covariance @ change, 0) + 2 / self.residual_df
        return max(2 / variance, 1) if variance else np.inf

    def estimates(
        self, contrasts: np.ndarray, alpha: float, max_df: float | np.ndarray = np.inf
    ) -> pd.DataFrame:
        """One row a contrast: estimate, se, ci_low, ci_high, t, df and p."""
        estimate = contrasts @ self.beta
        se = np.sqrt(np.sum(contrasts @ self.covariance * contrasts, axis=1))
        df = np.minimum([self.df(contrast) for contrast in contrasts], max_df)
        margin, t = -se * special.stdtrit(df, alpha / 2), estimate / se
        p = 2 * special.stdtr(df, -abs(t))
        return pd.DataFrame(
            {"estimate": estimate, "se": se, "ci_low": estimate - margin}
            | {"ci_high": estimate + margin, "t": t, "df": df, "p": p}
        )

    def joint_test(self, contrasts: np.ndarray, max_df: float = np.inf) -> JointTest:
        """Test that all contrasts are zero, with Fai and Cornelius's (1996) df, as in lmerTest."""
        variances, directions = np.linalg.eigh(contrasts @ self.covariance @ contrasts.T)
        independent, df1 = directions.T @ contrasts, len(contrasts)
        f = float(np.mean((independent @ self.beta) ** 2 / variances))
        each = np.array([self.df(contrast) for contrast in independent])
        if np.isinf(each).all():
            return JointTest(f, df1, np.inf, special.chdtrc(df1, f * df1))
        if df1 == 1 or each.min() <= 2:
            df2 = each[0] if df1 == 1 else 2
        else:
            expected = np.sum(each / (each - 2))
            df2 = 2 * expected / (expected - df1)
        df2 = min(df2, max_df)
        return JointTest(f, df1, df2, special.fdtrc(df1, df2, f))


def fit(
    y: np.ndarray | Response,
    x: np.ndarray,
    effects: list[Effects],
    simplify: bool = True,
    optional: Sequence[Effects] = (),
) -> Fit:
    """Fit a linear model by REML or ML, and the other families by Laplace's approximation.

    Each of the `optional` variances is tried in turn, and stays if it lowers the AIC.
    """
    response = y if isinstance(y, Response) else Response(y)
    is_linear, rows = response.family == "gaussian", len(x)
    # Counts have no variance of their own, so they can have a random effect for each row.
    observations = rows + 1 if response.family == "poisson" else rows
    if response.attempts is not None:
        observations = response.attempts.sum()
    effects, notes = _estimable(effects, observations)
    # The optimiser's steps and tolerances suit columns of about unit size.
    y_unit, x_units = response.y.std() if is_linear else 1.0, _units(x)
    offset = None if response.offset is None else response.offset / y_unit
    scaled = response._replace(y=response.y / y_unit, offset=offset), x / x_units
    run = partial(_run, *scaled)
    result = run(effects, None)
    for each in optional if result and result.converged else ():
        start = _promising_start(_matrices(*scaled, [*effects, each]), result)
        larger = None if start is None else run([*effects, each], start)
        if larger and larger.converged and larger.deviance < result.deviance - 2:
            effects, result = [*effects, each], larger
    while (simpler := _simpler(effects, result)) and simplify:
        effects, start, note = simpler
        notes.append(note)
        result = run(effects, start)
    if result is None or not result.converged:
        hint = "" if is_linear else " The outcome may never vary in one of the conditions."
        tried = "even at its simplest" if simplify else "and was not to be simplified"
        raise UntestableError(f"the model did not converge, {tried}.{hint}")
    if simpler is not None:
        notes.append("The fit is singular.")
    units = y_unit / x_units
    scale, count = np.outer(units, units), len(units)
    log_likelihood, residuals = result.logLik().value, result.residuals("pearson")
    if is_linear:
        gradients, parameter_covariance = _vcov_derivatives(result)
        covariance, sigma = result.vcov(), result.sigma * y_unit
        residual_df = float(rows - count)
        residuals = result.residuals("response") / result.sigma
        log_likelihood -= rows * np.log(y_unit) - (np.log(units).sum() if response.reml else 0)
    else:
        gradients, parameter_covariance, sigma, residual_df = [], np.zeros((0, 0)), np.nan, np.inf
        covariance = _covariance_from_hessian(result)
    return Fit(
        result.beta * units,
        covariance * scale,
        effects,
        result.theta,
        sigma,
        notes,
        residual_df,
        np.reshape(gradients, (-1, count, count)) * scale,
        parameter_covariance,
        float(log_likelihood),
        count + len(result.theta) + (response.family in ("gaussian", "gamma")),
        result.fitted() * y_unit,
        residuals,
    )


def _covariance_from_hessian(result: Any) -> np.ndarray:
    """The coefficients' covariance from the likelihood's curvature in all parameters, as in lme4.

    mixedlm's own takes the variances as known. In a generalised model the coefficients grow with
    the variances, so that makes the standard error of a large effect too small.
    """
    parameters, first = np.r_[result.theta, result.beta], len(result.theta)
    if first == 0 or len(parameters) > _MAX_HESSIAN_PARAMETERS:
        return result.vcov()
    deviance = JointGLMMObjective(result.matrices, result.family, pirls_tol=1e-10)
    with np.errstate(invalid="ignore"):
        hessian = approx_hess(parameters, deviance, epsilon=1e-3)
    if not np.isfinite(hessian).all() or np.linalg.eigvalsh(hessian).min() <= 0:
        return result.vcov()  # The fit lies on a boundary. lme4 does the same.
    return 2 * np.linalg.inv(hessian)[first:, first:]


def _estimable(effects: list[Effects], observations: int) -> tuple[list[Effects], list[str]]:
    """Remove what the design says nothing about."""
    kept, notes = [], []
    for each in effects:
        levels, values = each.codes.max() + 1, each.columns.values
        if not 1 < levels < observations:
            cause = "it has a single value" if levels == 1 else "each of its values has one row"
            notes.append(f"Removed the random effects of {each.group}, as {cause}.")
            continue
        is_slope = np.ptp(values, axis=0) > 0
        varies = np.array([within(v, each.codes).std() > 1e-9 * v.std() for v in values.T])
        keep = ~is_slope | varies
        if levels * keep.sum() >= observations:
            keep = ~is_slope
        if not keep.all():
            notes.append(f"Removed {_named(each, ~keep)}, as no {each.group} has the rows for it.")
        kept += _only(each, keep)
    return kept, notes


def _run(
    response: Response, x: np.ndarray, effects: list[Effects], start: np.ndarray | None
) -> Any:
    """Mixedlm's result, or None if it has none."""
    run = _run_linear if response.family == "gaussian" else _run_generalised
    # Its warnings are about singular and failed fits, which the notes describe.
    with warnings.catch_warnings(action="ignore"):
        try:
            return run(response, x, effects, start)
        except (RuntimeError, np.linalg.LinAlgError):
            return None


def _run_linear(
    response: Response, x: np.ndarray, effects: list[Effects], start: np.ndarray | None
) -> Any:
    """From the matrices, since reading a formula takes mixedlm longer than a small fit does."""
    matrices = _matrices(response, x, effects)
    optimizer = LMMOptimizer(matrices, response.reml)
    has_correlations = any(each.has_correlations for each in effects)
    best = None if has_correlations else optimizer.optimize(start, **_QUICK)
    if best is None or not best.converged:
        best = optimizer.optimize(start, method="auto")
    if best.sigma * _NO_RESIDUAL**2 < 1 or np.any(np.abs(best.theta) > _NO_RESIDUAL):
        raise UntestableError("no variation is left to judge the effect against.")
    return LmerResult(_ANY_FORMULA, matrices, REML=response.reml, **vars(best))


def _matrices(response: Response, x: np.ndarray, effects: list[Effects]) -> ModelMatrices:
    """Z has a column for each group of each of the `effects`, and within it for each term."""
    rows, structures, width = len(x), [], 0
    values, columns = [np.empty((rows, 0))], [np.empty((rows, 0), int)]
    for each in effects:
        names, levels = each.columns.names, each.codes.max() + 1
        values.append(each.columns.values / _units(each.columns.values))
        columns.append(width + each.codes[:, None] * len(names) + np.arange(len(names)))
        width += levels * len(names)
        sizes = levels, len(names), each.correlated
        structures.append(RandomEffectStructure(each.group, names, *sizes, {}, "us", each.codes))
    cells, places = np.hstack(values), np.hstack(columns)
    starts = cells.shape[1] * np.arange(rows + 1)
    z = sparse.csr_matrix((cells.ravel(), places.ravel(), starts), (rows, width)).tocsc()
    offset = np.zeros(rows) if response.offset is None else response.offset
    names = [f"x{n}" for n in range(x.shape[1])]
    return ModelMatrices(
        response.y, x, z, names, structures, rows, len(names), width, np.ones(rows), offset
    )


def _promising_start(larger: ModelMatrices, result: Any) -> np.ndarray | None:
    """Where to start a fit with one more variance. None if that hardly lowers the deviance."""
    deviance_at = LMMOptimizer(larger, result.REML).objective
    start, lowest = None, result.deviance
    for sd in _PROBED_SDS:
        theta = np.append(result.theta, sd)
        deviance = deviance_at(theta)
        if deviance >= lowest:
            break
        start, lowest = theta, deviance
    return start if lowest < result.deviance - _MIN_PROBED_GAIN else None


def _run_generalised(
    response: Response, x: np.ndarray, effects: list[Effects], start: np.ndarray | None
) -> Any:
    """Mixedlm sees only numbers, under names of ours."""
    columns = {f"x{n}": column for n, column in enumerate(x.T)}
    parts = ["0", *columns]
    for number, each in enumerate(effects):
        values = each.columns.values / _units(each.columns.values)
        z = {f"z{number}_{n}": column for n, column in enumerate(values.T)}
        parts.append(f"(0 + {' + '.join(z)} {'|' if each.correlated else '||'} g{number})")
        columns |= z | {f"g{number}": each.codes}
    data = pd.DataFrame(columns | {"y": response.y, "attempts": response.attempts})
    formula = f"{'y' if response.attempts is None else 'y / attempts'} ~ {' + '.join(parts)}"
    family = {"binomial": Binomial(), "poisson": Poisson(), "gamma": Gamma()}[response.family]
    glmer = partial(mixedlm.glmer, formula, data, family, start=start, offset=response.offset)
    return _with_best_shape(glmer) if response.family == "gamma" else glmer()


def _with_best_shape(glmer: Callable[..., Any]) -> Any:
    """The Gamma fit whose shape has the highest likelihood.

    mixedlm takes each row's weight for its shape, which is 1 unless we estimate it.
    """
    rough = glmer(nAGQ=0)
    log_shape = -np.log(np.mean(rough.residuals("deviance") ** 2) + 1e-12)

    def with_shape(log_shape: float, **options: Any) -> Any:
        return glmer(weights=np.full(rough.matrices.n_obs, np.exp(log_shape)), **options)

    best = optimize.minimize_scalar(
        lambda log_shape: -with_shape(log_shape, nAGQ=0).logLik().value,
        bracket=(log_shape, log_shape + 0.1),
        options={"xtol": 1e-3},
    )
    return with_shape(best.x)


def _simpler(
    effects: list[Effects], result: Any
) -> tuple[list[Effects], np.ndarray | None, str] | None:
    """The next model to try, where to start it, and why. None if there is no need or no way."""
    has_failed = result is None or not result.converged
    cause = "the model did not converge" if has_failed else "the fit was singular"
    factors = [] if has_failed else _factors(effects, result.theta)
    for n, each in reversed(list(enumerate(effects))):
        if each.has_correlations and (has_failed or np.diag(factors[n]).min() < SINGULAR):
            simpler = [*effects[:n], each._replace(correlated=False), *effects[n + 1 :]]
            return simpler, None, f"Removed the correlations within {each.group}, as {cause}."
    if has_failed:
        return _without_last_slope(effects, cause)
    keeps = [np.diag(factor) >= SINGULAR for factor in factors]
    pairs = list(zip(effects, keeps, strict=True))
    zeros = [_named(each, ~keep) for each, keep in pairs if not keep.all()]
    if not zeros:
        return None
    stays = np.concatenate(
        [
            np.ones(sum(range(len(keep) + 1)), bool) if each.has_correlations else keep
            for each, keep in pairs
        ]
    )
    simpler = [kept for each, keep in pairs for kept in _only(each, keep)]
    note = f"Removed {' and '.join(zeros)}, as the variance was estimated at zero."
    return simpler, result.theta[stays] if simpler else None, note


def _without_last_slope(
    effects: list[Effects], cause: str
) -> tuple[list[Effects], None, str] | None:
    for n, each in reversed(list(enumerate(effects))):
        last = each.columns.terms[-1]
        if last != "(Intercept)":
            keep = np.array(each.columns.terms) != last
            simpler = [*effects[:n], *_only(each, keep), *effects[n + 1 :]]
            return simpler, None, f"Removed {_named(each, ~keep)}, as {cause}."
    return None


def _factors(effects: list[Effects], theta: np.ndarray) -> list[np.ndarray]:
    """The Cholesky factor of each group's covariance, which `theta` lists row by row."""
    factors = []
    for each in effects:
        size = len(each.columns.names)
        places = np.tril_indices(size) if each.correlated else np.diag_indices(size)
        factor = np.zeros((size, size))
        factor[places], theta = np.split(theta, [len(places[0])])
        factors.append(factor)
    return factors


def _only(effects: Effects, keep: np.ndarray) -> list[Effects]:
    return [effects._replace(columns=effects.columns.only(keep))] if keep.any() else []


def _named(effects: Effects, which: np.ndarray) -> str:
    names = effects.columns.only(which).names
    slopes = [name for name in names if name != "(Intercept)"]
    parts = ["the intercept"] if "(Intercept)" in names else []
    if slopes:
        parts.append(f"the slope{'s' if len(slopes) > 1 else ''} of {', '.join(slopes)}")
    return f"{' and '.join(parts)} by {effects.group}"


def _units(columns: np.ndarray) -> np.ndarray:
    return np.sqrt(np.mean(columns**2, axis=0))
