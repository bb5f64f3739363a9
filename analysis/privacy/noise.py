"""The random draws that the pure mechanisms make: seeded to evaluate, secure to publish."""

import secrets
from typing import Any, Protocol, runtime_checkable

import numpy as np

from stimuli_tools.common.errors import InputError


@runtime_checkable
class Noise(Protocol):
    """A source of the four kinds of draw."""

    def keep(self, probabilities: np.ndarray) -> np.ndarray:
        """Toss one biased coin for each record."""

    def choose(self, log_weights: np.ndarray) -> int:
        """Draw an index, with probability proportional to ``exp(log_weights)``."""

    def add_integer_laplace(self, value: int, scale: float) -> int:
        """Add k with probability proportional to ``exp(-abs(k) / scale)``."""

    def add_laplace(self, values: np.ndarray, scale: float) -> np.ndarray:
        """Add independent Laplace noise to each entry of a vector."""


class SeededNoise:
    """Floating-point draws that can be repeated, and so must never protect a real result."""

    def __init__(self, rng: np.random.Generator) -> None:
        self._rng = rng

    def keep(self, probabilities: np.ndarray) -> np.ndarray:
        return self._rng.random(len(probabilities)) < probabilities

    def choose(self, log_weights: np.ndarray) -> int:
        return int(np.argmax(log_weights + self._rng.gumbel(size=len(log_weights))))

    def add_integer_laplace(self, value: int, scale: float) -> int:
        up, down = self._rng.geometric(-np.expm1(-1 / scale), size=2)
        return value + int(up - down)

    def add_laplace(self, values: np.ndarray, scale: float) -> np.ndarray:
        return values + self._rng.laplace(scale=scale, size=len(values))


class SecureNoise:
    """OpenDP's exact samplers, and the operating system's secure randomness. It has no seed."""

    def keep(self, probabilities: np.ndarray) -> np.ndarray:
        draws = np.frombuffer(secrets.token_bytes(8 * len(probabilities)), np.uint64) >> 11
        # Rounding down keeps a record a little less often, which only protects it more.
        return draws < np.floor(probabilities * 2.0**53)

    def choose(self, log_weights: np.ndarray) -> int:
        dp = _opendp()
        # Equal weights are drawn as one, which spares the exact sampler most of a long list.
        distinct, counts = np.unique(log_weights, return_counts=True)
        # Under this measure OpenDP adds Gumbel noise, which gives exactly the distribution asked.
        noisy_max = dp.measurements.make_noisy_max(
            dp.domains.vector_domain(dp.domains.atom_domain(T=float, nan=False)),
            dp.metrics.linf_distance(T=float),
            dp.measures.zero_concentrated_divergence(),
            scale=1.0,
        )
        chosen = distinct[noisy_max((distinct + np.log(counts)).tolist())]
        equals = np.flatnonzero(log_weights == chosen)
        return int(equals[secrets.randbelow(len(equals))])

    def add_integer_laplace(self, value: int, scale: float) -> int:
        dp = _opendp()
        space = dp.domains.atom_domain(T="i64"), dp.metrics.absolute_distance(T="i64")
        return dp.measurements.make_laplace(*space, scale=float(scale))(value)

    def add_laplace(self, values: np.ndarray, scale: float) -> np.ndarray:
        dp = _opendp()
        domain = dp.domains.vector_domain(dp.domains.atom_domain(T=float, nan=False))
        laplace = dp.measurements.make_laplace(
            domain, dp.metrics.l1_distance(T=float), float(scale)
        )
        return np.array(laplace(values.tolist()))


def noise_from(rng: np.random.Generator | Noise | None) -> Noise:
    if rng is None:
        return SecureNoise()
    if isinstance(rng, np.random.Generator):
        return SeededNoise(rng)
    if not isinstance(rng, Noise):
        raise InputError(
            f"rng is {rng!r}. Give numpy.random.default_rng(seed), or None to publish."
        )
    return rng


def _opendp() -> Any:
    # opendp.prelude would also load scikit-learn and polars, which takes seconds.
    import opendp.domains
    import opendp.measurements
    import opendp.measures
    import opendp.metrics
    import opendp.mod

    opendp.mod.enable_features("contrib")
    return opendp
