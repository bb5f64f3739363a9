"""CPU time of one private query over many made-up records, beside OpenDP at one common ε."""

import argparse
import time
from collections.abc import Callable
from functools import partial

import numpy as np
import opendp.prelude as dp
import pandas as pd

from analysis.privacy import private_query
from analysis.privacy.queries import MECHANISMS

BOUNDS = (0, 1000)


def cpu_s(work: Callable[[], object], repeats: int = 3) -> float:
    times = []
    for _ in range(repeats):
        start = time.process_time()
        work()
        times.append(time.process_time() - start)
    return float(np.median(times))


def with_opendp(query: str, values: np.ndarray, epsilon: float) -> object:
    """OpenDP has no personal budgets, so this is what Minimum does."""
    if query == "count":
        space = dp.vector_domain(dp.atom_domain(bounds=(0, 1))), dp.symmetric_distance()
        return (space >> dp.t.then_sum() >> dp.m.then_laplace(1 / epsilon))(values.astype(np.int32))
    space = dp.vector_domain(dp.atom_domain(T=float, nan=False)), dp.symmetric_distance()
    candidates = np.arange(BOUNDS[0], BOUNDS[1] + 1.0).tolist()
    alpha = 0.5 if query == "median" else 0.0
    return dp.m.make_private_quantile(*space, dp.max_divergence(), candidates, alpha, 2 / epsilon)(
        values
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--records", type=int, default=1_000_000)
    parser.add_argument("--eps-min", type=float, default=0.1)
    arguments = parser.parse_args()
    dp.enable_features("contrib")
    rng, n = np.random.default_rng(0), arguments.records
    budgets = rng.uniform(arguments.eps_min, 5, n)
    numbers = rng.normal(500, 200, n).round().clip(*BOUNDS)
    rows = {}
    for query, values in {"count": rng.random(n) < 0.15, "median": numbers, "min": numbers}.items():
        ask = partial(private_query, query, values, budgets, bounds=BOUNDS)
        rows[query] = {name: cpu_s(partial(ask, mechanism=name)) for name in MECHANISMS}
        rows[query]["OpenDP"] = cpu_s(partial(with_opendp, query, values, arguments.eps_min))
    print(f"CPU seconds for {n:,} records, each with its own budget; secure noise; median of 3")
    print(pd.DataFrame(rows).T.round(2).to_string())


if __name__ == "__main__":
    main()
