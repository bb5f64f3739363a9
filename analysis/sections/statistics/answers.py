"""The tables for one hypothesis: the default test, a rank test, and what they describe."""

from collections import defaultdict
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd

from analysis.features.table import FEATURES
from analysis.sections import confounds
from analysis.sections.context import Context
from analysis.sections.statistics.hypotheses import Hypothesis, primary_feature
from analysis.sections.statistics.wording import describe
from analysis.stats import apa
from analysis.stats.default import default_test
from analysis.stats.nuisances import ORDER
from analysis.stats.rank_tests import (
    dunn,
    epsilon_squared_intervals,
    kruskal_wallis,
    mann_whitney,
    r_intervals,
)
from analysis.stats.rows import IMAGE_COLUMNS, UntestableError, is_quantity
from analysis.stats.settings import StatisticsSettings
from stimuli_tools.common.workers import Workers

_ROWS_FOR_WORKERS = 20_000
"""Over all features. Fewer are fitted before a worker has loaded the libraries."""
Refusals = dict[str, list[str]]
"""The features that could not be tested, by the reason."""


def default_tests(hypothesis: Hypothesis, context: Context) -> tuple[pd.DataFrame, Refusals]:
    """One row a feature. ``finding`` says in words what a significant result means.

    For the primary feature, and any with a small p, ``p_ranks`` repeats the test on ranks, which
    shows whether a few extreme trials decide it.
    """
    options = {
        "attribute": context.paradigm.attribute_column,
        "alpha": context.settings.statistics.alpha,
    }
    hypothesis, withheld = _with_confounds(hypothesis, context)
    is_slow = len(hypothesis.data) * len(hypothesis.features) > _ROWS_FOR_WORKERS
    test = partial(_default_test, hypothesis, primary_feature(context), context.around, options)
    table, refusals = _each_feature(hypothesis, test, context.workers if is_slow else Workers())
    if withheld:
        refusals["blinks are part of the data loss, which differs between the conditions."] = (
            withheld
        )
    if table.empty:
        return table, refusals
    in_words = hypothesis.in_words or partial(_in_words, hypothesis=hypothesis)
    words = pd.DataFrame([in_words(row) for _, row in table.iterrows()])
    for row, other in table["confounded_with"].dropna().items():
        reason = f"{hypothesis.subject} cannot be told apart from {other}"
        words.loc[row, "otherwise"] = f"was not tested, as {reason}"
    covariate = next(iter(hypothesis.covariates), None)
    return table.assign(
        **words, covariate=covariate, block=hypothesis.block, is_claim=hypothesis.is_claim
    ), refusals


def _with_confounds(hypothesis: Hypothesis, context: Context) -> tuple[Hypothesis, list[str]]:
    """The hypothesis with a column for each confound, and the features that it then has to omit.

    Data loss is among those columns only if it goes with the predictor.
    """
    if hypothesis.differences is not None:
        return hypothesis, []
    data, predictor = hypothesis.data, hypothesis.predictor
    columns = confounds.confounds_of(data, context)
    withheld = []
    if confounds.differs(columns[confounds.LOSS], data[predictor], data["participant"]):
        blinks = filter(confounds.is_of_blinks, hypothesis.features)
        withheld = [name for name in blinks if name != primary_feature(context)]
    else:
        columns = columns.drop(columns=confounds.LOSS)
    # Each test copies its rows, which is quicker without the table's hundred other columns.
    used = ["participant", ORDER, predictor, *hypothesis.covariates, *context.unit_columns]
    used += [*IMAGE_COLUMNS, "is_private", "attribute", *hypothesis.features]
    data = data.filter(dict.fromkeys(used))
    data = data.assign(**columns.drop(columns=[predictor, ORDER], errors="ignore"))
    features = [name for name in hypothesis.features if name not in withheld]
    return replace(hypothesis, data=data, features=features), withheld


def _default_test(
    hypothesis: Hypothesis, primary: str, around: str | None, options: dict[str, Any], dv: str
) -> pd.DataFrame:
    is_difference = hypothesis.differences is not None
    data = hypothesis.data if hypothesis.differences is None else hypothesis.differences
    test = hypothesis.test or partial(
        default_test, predictor=hypothesis.predictor, covariates=hypothesis.covariates
    )
    if not is_difference:
        relevant = confounds.nuisances_of(dv, is_gaze=dv in FEATURES, around=around)
        names = [name for name in relevant if name in data]
        names = [name for name in names if name != ORDER or not hypothesis.is_of_time]
        options = options | {"nuisances": names}
        if confounds.LOSS in names:
            test = partial(_with_and_without_loss, test)
    result = test(data, dv=dv, **options).assign(p_ranks=np.nan)
    if dv == primary or result["p"].iloc[0] < options["alpha"] / 10:
        # Differences are tested against zero, so their ranks keep their signs.
        ranks = np.sign(data[dv]) * data[dv].abs().rank() if is_difference else data[dv].rank()
        with suppress(UntestableError):
            result["p_ranks"] = test(data.assign(**{dv: ranks}), dv=dv, **options)["p"]
    return result


def _with_and_without_loss(
    test: Callable[..., pd.DataFrame], data: pd.DataFrame, nuisances: list[str], **options: Any
) -> pd.DataFrame:
    """A finding must pass two tests, since data loss can be a cause of a feature or its effect.

    Lost time takes fixations away. But blinks also come with saccades, so short fixations bring
    more of them, and holding the loss constant would then make an effect by itself.
    """
    held = test(data, nuisances=nuisances, **options)
    if not held["p"].iloc[0] < options["alpha"]:
        return held
    free = test(data, nuisances=[name for name in nuisances if name != confounds.LOSS], **options)
    result = max(held, free, key=lambda each: each["p"].iloc[0])
    is_reversed = held["estimate"].iloc[0] * free["estimate"].iloc[0] < 0
    if is_reversed and result["df1"].iloc[0] == 1 and result["p"].iloc[0] < options["alpha"]:
        return result.assign(p=np.nan, confounded_with="data loss")
    return result


def _in_words(row: pd.Series, hypothesis: Hypothesis) -> dict[str, str]:
    """What to say if the test is significant, and what if it is not."""
    subject, is_up = hypothesis.subject, row.estimate > 0
    if is_quantity(hypothesis.data[hypothesis.predictor]):
        trend = hypothesis.trend or f"with {subject}"
        return {
            "finding": f"{'rose' if is_up else 'fell'} {trend}",
            "otherwise": f"did not change significantly with {subject}",
        }
    found = f"differed by {subject}"
    if row.df1 == 1:
        second, _, first = row.contrast.partition(" minus ")
        found = f"was {'higher' if is_up else 'lower'} for {second} than for {first}"
        if hypothesis.rank_test != "mann_whitney":  # Groups of people have telling names.
            found += f" ({subject})"
    return {"finding": found, "otherwise": f"did not differ significantly by {subject}"}


def rank_tests(
    hypothesis: Hypothesis, settings: StatisticsSettings, rng: np.random.Generator
) -> dict[str, pd.DataFrame]:
    """The tables of the rank test, if the hypothesis has one, with bootstrap intervals."""
    between, data, tables = hypothesis.predictor, hypothesis.data, {}
    if hypothesis.rank_test == "kruskal_wallis":
        test, intervals = kruskal_wallis, epsilon_squared_intervals
        tables["dunn"] = _each_feature(hypothesis, lambda dv: dunn(data, dv, between))[0]
    elif hypothesis.rank_test == "mann_whitney":
        test, intervals, data = mann_whitney, r_intervals, _participant_means(hypothesis)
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
    tables[hypothesis.rank_test] = table.assign(
        finding=f"differed by {hypothesis.subject}",
        otherwise=f"did not differ significantly by {hypothesis.subject}",
    )
    return tables


def descriptives(hypothesis: Hypothesis) -> pd.DataFrame:
    """Each feature's distribution in each group of the predictor."""
    data = (
        _participant_means(hypothesis)
        if hypothesis.rank_test == "mann_whitney"
        else hypothesis.data
    )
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
    counts = f"n = {row.n}, {row.n_dropped} dropped"
    if pd.isna(row.p):
        return f"{describe(row.feature)} {row.finding} ({counts})."
    result = row.apa
    if not row.planned:
        result += f", {apa.p_value(row.p_adjusted, 'adjusted p')}"
    return f"{describe(row.feature)} {row.finding}, {result} ({counts})."


def _participant_means(hypothesis: Hypothesis) -> pd.DataFrame:
    each = hypothesis.data.groupby("participant")
    return each[hypothesis.features].mean().join(each[hypothesis.predictor].first())


def _each_feature(
    hypothesis: Hypothesis, test: Callable[[str], pd.DataFrame], workers: Workers = Workers()
) -> tuple[pd.DataFrame, Refusals]:
    results, refusals = {}, defaultdict(list)
    answers = workers.map(partial(_or_reason, test), hypothesis.features, "Fitting mixed models")
    for feature, answer in zip(hypothesis.features, answers, strict=True):
        if isinstance(answer, str):
            refusals[answer.replace(f"{feature} ", "it ", 1)].append(feature)
        else:
            results[hypothesis.predictor, feature] = answer
    if not results:
        return pd.DataFrame(), refusals
    names = ["predictor", "feature"]
    return pd.concat(results, names=names).reset_index(names).reset_index(drop=True), refusals


def _or_reason(test: Callable[[str], pd.DataFrame], feature: str) -> pd.DataFrame | str:
    try:
        return test(feature)
    except UntestableError as error:
        return str(error)
