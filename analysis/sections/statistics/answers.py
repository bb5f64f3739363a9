"""The tables that answer one hypothesis: the default test, the paper's, and what they describe."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from analysis.sections.statistics.designs import describe
from analysis.sections.statistics.hypotheses import Hypothesis
from analysis.stats import apa, bootstrap
from analysis.stats.crossed import crossed_test
from analysis.stats.rank_tests import dunn, kruskal_wallis, mann_whitney
from analysis.stats.rows import UntestableError, is_quantity
from analysis.stats.settings import StatisticsSettings

Refusals = dict[str, list[str]]
"""The features that could not be tested, by the reason."""


def default_tests(hypothesis: Hypothesis, alpha: float) -> tuple[pd.DataFrame, Refusals]:
    """One row a feature. ``finding`` says in words what a significant result means.

    ``p_ranks`` repeats the test on ranks, which shows whether a few extreme trials decide it.
    """
    data, predictor, covariate = hypothesis.data, hypothesis.predictor, hypothesis.covariate
    test = partial(crossed_test, predictor=predictor, covariate=covariate, alpha=alpha)

    def with_ranks(dv: str) -> pd.DataFrame:
        result = test(data, dv).assign(p_ranks=np.nan)
        with suppress(UntestableError):
            result["p_ranks"] = test(data.assign(**{dv: data[dv].rank()}), dv)["p"]
        return result

    table, refusals = _each_feature(hypothesis, with_ranks)
    if table.empty:
        return table, refusals
    if is_quantity(data[predictor]):
        verbs = np.where(table["estimate"] > 0, "rose", "fell")
        findings = [f"{verb} {hypothesis.trend}" for verb in verbs]
        otherwise = f"did not change significantly with {hypothesis.subject}"
    else:
        findings = [f"differed by {hypothesis.subject} ({pair})" for pair in table["contrast"]]
        otherwise = f"did not differ significantly by {hypothesis.subject}"
    table = table.assign(finding=findings, otherwise=otherwise)
    return table.assign(covariate=covariate, block=hypothesis.block), refusals


def paper_tests(
    hypothesis: Hypothesis, settings: StatisticsSettings, rng: np.random.Generator
) -> dict[str, pd.DataFrame]:
    """The tables of the paper's test, if the hypothesis has one, with bootstrap intervals."""
    between, data, tables = hypothesis.predictor, hypothesis.data, {}
    if hypothesis.paper == "kruskal_wallis":
        test, intervals = kruskal_wallis, bootstrap.epsilon_squared_intervals
        tables["dunn"] = _each_feature(hypothesis, lambda dv: dunn(data, dv, between))[0]
    elif hypothesis.paper == "mann_whitney":
        test, intervals, data = mann_whitney, bootstrap.r_intervals, _participant_means(hypothesis)
    else:
        return {}
    table = _each_feature(hypothesis, lambda dv: test(data, dv, between))[0]
    if table.empty:
        return {}
    resamples, alpha = settings.bootstrap_resamples, settings.alpha
    features = list(table["feature"])
    limits = intervals(data, features, between, resamples=resamples, alpha=alpha, rng=rng)
    table = table.join(limits, on="feature")
    table["apa"] += [
        ", " + apa.interval(apa.bounded(low, 3), apa.bounded(high, 3), alpha)
        for low, high in limits.to_numpy()
    ]
    tables[hypothesis.paper] = table.assign(
        finding=f"differed by {hypothesis.subject}",
        otherwise=f"did not differ significantly by {hypothesis.subject}",
    )
    return tables


def descriptives(hypothesis: Hypothesis) -> pd.DataFrame:
    """Each feature's distribution in each group of the predictor."""
    data = _participant_means(hypothesis) if hypothesis.paper == "mann_whitney" else hypothesis.data
    each = (
        data[hypothesis.features].astype(float).groupby(data[hypothesis.predictor].rename("group"))
    )
    columns = {"n": each.count(), "mean": each.mean(), "sd": each.std()}
    quantiles = {"q10": 0.1, "q25": 0.25, "median": 0.5, "q75": 0.75, "q90": 0.9}
    columns |= {name: each.quantile(share) for name, share in quantiles.items()}
    table = pd.DataFrame({name: wide.T.stack() for name, wide in columns.items()})
    table = table.rename_axis(["feature", "group"]).reset_index().astype({"group": "str"})
    table.insert(0, "predictor", hypothesis.predictor)
    return table[table["n"] > 0]


def sentence(row: Any) -> str:
    """A result of one of the tables above as a whole sentence."""
    claim = row.finding if row.significant else row.otherwise
    counts = f"n = {row.n}, {row.n_dropped} dropped"
    adjusted = apa.p_value(row.p_adjusted, "adjusted p")
    return f"{describe(row.feature)} {claim}, {row.apa}, {adjusted} ({counts})."


def _participant_means(hypothesis: Hypothesis) -> pd.DataFrame:
    each = hypothesis.data.groupby("participant")
    return each[hypothesis.features].mean().join(each[hypothesis.predictor].first())


def _each_feature(
    hypothesis: Hypothesis, test: Callable[[str], pd.DataFrame]
) -> tuple[pd.DataFrame, Refusals]:
    results, refusals = {}, defaultdict(list)
    for feature in hypothesis.features:
        try:
            results[hypothesis.predictor, feature] = test(feature)
        except UntestableError as error:
            refusals[str(error).replace(f"{feature} ", "it ", 1)].append(feature)
    if not results:
        return pd.DataFrame(), refusals
    names = ["predictor", "feature"]
    return pd.concat(results, names=names).reset_index(names).reset_index(drop=True), refusals
