"""Rényi accounting of the Poisson-sampled Gaussian, which underlies DP-SGD and PATE.

Opacus certifies every ε that is reported. The search for the noise that fits a budget asks
thousands of times, which would take Opacus minutes, so it uses an array form of the same sum.
"""

import warnings
from collections.abc import Callable
from functools import cache, lru_cache

import numpy as np
from scipy.optimize import brentq
from scipy.special import gammaln

from analysis.privacy.inputs import positive
from stimuli_tools.common.errors import InputError, require

# Opacus's own orders end at 63, and never certify ε = 0.1 at δ = 1e-5.
ORDERS = np.array([*range(2, 65), 80, 96, 128, 192, 256, 384, 512, 768, 1024])
# Searches aim this far below a budget, so that rounding cannot take them over it.
_SAFETY = 1 - 1e-6
_NOISE_RANGE = (1e-9, 1e9)
_RATE_RANGE = (1e-12, 1.0)


@lru_cache(maxsize=4096)
def spent_epsilon(
    *, sample_rate: float, noise_multiplier: float, steps: int, delta: float
) -> float:
    """The ε of `steps` Gaussian steps on Poisson samples, by Opacus, at orders up to 1,024.

    Parameters
    ----------
    sample_rate
        The chance that a record is in one step's batch.
    noise_multiplier
        The noise's standard deviation over the most that the record can contribute.
    steps, delta
        The result holds at this δ, against adding or removing the record.
    """
    positive([noise_multiplier, steps, delta], "noise multiplier, steps and δ", ndim=1)
    if not 0 <= sample_rate <= 1 or delta >= 1:
        raise InputError(f"The sample rate ({sample_rate}) and δ ({delta}) are probabilities.")
    if sample_rate == 0:
        return 0.0
    require("opacus", "Accounting for DP-SGD and PATE")
    with warnings.catch_warnings():
        # Opacus warns of its own use of torch, and when the best order is the first or the last.
        warnings.simplefilter("ignore")
        from opacus.accountants.analysis import rdp

        orders = ORDERS.tolist()
        costs = rdp.compute_rdp(
            q=sample_rate, noise_multiplier=noise_multiplier, steps=steps, orders=orders
        )
        return max(0.0, float(rdp.get_privacy_spent(orders=orders, rdp=costs, delta=delta)[0]))


def smallest_budget(delta: float) -> float:
    """The ε below which these orders certify nothing, however much noise there is."""
    return float(_conversion(delta).min()) / _SAFETY**2


@lru_cache(maxsize=4096)
def smallest_noise(budget: float, sample_rate: float, steps: int, delta: float) -> float:
    """The least noise multiplier that keeps to `budget`."""
    if budget <= smallest_budget(delta):
        raise InputError(
            f"At δ = {delta:g}, the accountant certifies no ε below {smallest_budget(delta):.2g}, "
            f"and a budget is {budget:g}. Raise the smallest budget, or δ."
        )
    return _solve(lambda noise: _epsilon(sample_rate, noise, steps, delta), budget, _NOISE_RANGE)


def largest_rate(budget: float, noise_multiplier: float, steps: int, delta: float) -> float:
    """The highest sample rate that keeps to `budget`; 0 if the records cannot be used at all."""

    def epsilon(rate: float) -> float:
        return _epsilon(rate, noise_multiplier, steps, delta)

    if epsilon(_RATE_RANGE[0]) > budget * _SAFETY:
        return 0.0
    return _solve(epsilon, budget, _RATE_RANGE)


def _solve(epsilon: Callable[[float], float], budget: float, ends: tuple[float, float]) -> float:
    """Where a monotone `epsilon` meets the budget, or the end at which it comes closest."""
    target = budget * _SAFETY
    if epsilon(costliest := max(ends, key=epsilon)) <= target:
        return costliest
    # In logarithms the curve is nearly straight. The 1 keeps an ε of 0 or less within reach.
    root = brentq(
        lambda log: np.log1p(max(0, epsilon(np.exp(log))) / target) - np.log(2),
        *np.log(ends),
        xtol=1e-10,
    )
    return float(np.exp(root))


def _epsilon(rate: float, noise_multiplier: float, steps: int, delta: float) -> float:
    if rate >= 1:
        return float((steps * ORDERS / (2 * noise_multiplier**2) + _conversion(delta)).min())
    order, k, log_binomial, starts = _terms()
    logs = log_binomial + k * np.log(rate) + np.log1p(-rate) * (order - k)
    logs += (k * k - k) / (2 * noise_multiplier**2)
    peaks = np.maximum.reduceat(logs, starts)
    sums = np.add.reduceat(np.exp(np.maximum(logs - peaks.repeat(ORDERS + 1), -50)), starts)
    return float((steps * (peaks + np.log(sums)) / (ORDERS - 1) + _conversion(delta)).min())


@lru_cache(maxsize=16)
def _conversion(delta: float) -> np.ndarray:
    return np.log1p(-1 / ORDERS) - np.log(delta * ORDERS) / (ORDERS - 1)


@cache
def _terms() -> tuple[np.ndarray, np.ndarray, np.ndarray, np.ndarray]:
    """The binomial terms of all orders in one row, and where each order starts."""
    order = ORDERS.repeat(ORDERS + 1).astype(float)
    k = np.concatenate([np.arange(each + 1.0) for each in ORDERS])
    log_binomial = gammaln(order + 1) - gammaln(k + 1) - gammaln(order - k + 1)
    return order, k, log_binomial, np.flatnonzero(k == 0)
