import numpy as np
import pandas as pd
import pytest
from scipy import stats

from analysis.stats import crossed_pairs, crossed_test, kruskal_wallis
from stimuli_tools.common.errors import UnsupportedError
from tests.analysis.stats.cohorts import cohort

pytestmark = pytest.mark.slow


def rejected(predictor, cohorts, **design):
    rng = np.random.default_rng(0)
    p = [crossed_test(cohort(rng, **design), "gaze", predictor).p[0] for _ in range(cohorts)]
    return np.mean(np.array(p) < 0.05)


def test_null_cohorts_are_rejected_at_the_nominal_rate_unlike_by_the_papers_test():
    rng = np.random.default_rng(0)
    cohorts = [cohort(rng) for _ in range(200)]
    default, paper = (
        np.mean([test(trials, "gaze", "rating").p[0] < 0.05 for trials in cohorts])
        for test in (crossed_test, kruskal_wallis)
    )
    assert 0.02 <= default <= 0.09 < paper


@pytest.mark.parametrize(
    ("predictor", "design"),
    [
        ("rating", {"participants": 4, "blocks": 1, "slopes": 0.2}),
        ("is_private", {"participants": 30, "images": 4, "blocks": 1}),
        ("expert", {"participants": 16, "images": 12}),
    ],
)
def test_the_level_holds_with_few_clusters_and_between_participants(predictor, design):
    assert rejected(predictor, cohorts=100, **design) <= 0.09


def test_a_small_effect_is_found():
    assert rejected("rating", cohorts=20, effect=0.15) >= 0.8


def least_squares(trials, *predictors):
    """The first predictor's slope, and each row's part in its error, with a dummy a participant."""
    x = np.column_stack([trials[list(predictors)], pd.get_dummies(trials["participant"])])
    weights = np.linalg.pinv(x.astype(float))
    return weights[0] @ trials["gaze"], weights[0] * (
        trials["gaze"] - x @ (weights @ trials["gaze"])
    )


def test_slope_and_error_match_the_plain_two_way_sandwich_in_a_large_study():
    trials = cohort(np.random.default_rng(1), 60, 60, 1, effect=0.2, slopes=0.1)
    slope, parts = least_squares(trials, "rating")
    ways = sum(
        (parts.groupby(trials[way]).sum() ** 2).sum() for way in ("participant", "target_image")
    )
    row = crossed_test(trials, "gaze", "rating").iloc[0]
    assert row.estimate == pytest.approx(slope)
    assert row.se == pytest.approx((ways - (parts**2).sum()) ** 0.5, rel=0.04)
    assert (row.within, row.n_participants, row.n_images) == ("participant", 60, 60)


def test_a_covariate_is_held_constant():
    trials = cohort(np.random.default_rng(2), 8, 20, 1).assign(time=lambda t: t.rating + t.skewed)
    found = crossed_test(trials, "gaze", "rating", covariate="time")
    assert found.estimate[0] == pytest.approx(least_squares(trials, "rating", "time")[0])


def test_the_stimulus_stands_in_where_no_image_was_rated():
    trials = cohort(np.random.default_rng(2), 8, 20, 1)
    imported = trials.assign(stimulus=trials["target_image"], target_image=None)
    expected = crossed_test(trials, "gaze", "is_private")
    pd.testing.assert_frame_equal(crossed_test(imported, "gaze", "is_private"), expected)
    assert expected.p[0] != crossed_test(trials, "gaze", "is_private", image=None).p[0]


def test_two_trials_a_participant_give_the_paired_t_test():
    before, after = np.random.default_rng(3).normal(size=(2, 9))
    trials = pd.DataFrame({"participant": [*range(9)] * 2, "y": np.r_[before, after]})
    row = crossed_test(trials.assign(x=[False] * 9 + [True] * 9), "y", "x", image=None).iloc[0]
    expected = stats.ttest_rel(after, before)
    assert (row.t, row.df, row.p) == pytest.approx((expected.statistic, 8, expected.pvalue))
    assert (row.ci_low, row.ci_high) == pytest.approx(tuple(expected.confidence_interval()))


def test_a_between_participant_label_gives_welchs_t_on_the_means():
    trials = cohort(np.random.default_rng(4), 12, 10, 1)
    means = trials.groupby(["expert", "participant"])["gaze"].mean()
    expected = stats.ttest_ind(means[True], means[False], equal_var=False)
    row = crossed_test(trials, "gaze", "expert", image=None).iloc[0]
    assert row.t == pytest.approx(expected.statistic)
    # Welch's degrees of freedom for groups of 3 and 9 with equal variances.
    assert row.df == pytest.approx((1 / 3 + 1 / 9) ** 2 / (1 / 9 / 2 + 1 / 81 / 8))


def test_many_groups_report_the_clearest_and_every_pair():
    trials = cohort(np.random.default_rng(5))
    trials["gaze"] += trials["condition"] == "c"
    row = crossed_test(trials, "gaze", "condition").iloc[0]
    assert row.contrast == "c minus the rest"
    assert ("Bonferroni 95% CI" in row.apa, "Bonferroni p" in row.apa) == (True, True)
    assert row.ci_low < 1 < row.ci_high
    pairs = crossed_pairs(trials, "gaze", "condition")
    found = pairs[pairs["p_adjusted"] < 0.05]
    assert list(found["group1"] + found["group2"]) == ["ac", "bc", "cd"]


def test_order_units_and_missing_rows_change_nothing():
    trials = cohort(np.random.default_rng(6), 6, 12, 2)
    other = pd.concat([trials, trials[:5].assign(gaze=np.nan)]).sample(frac=1, random_state=0)
    other = other.assign(gaze=other.gaze * 1e-6 + 3, rating=other.rating.astype("Int64"))
    first, second = (crossed_test(t, "gaze", "rating").iloc[0] for t in (trials, other))
    assert (second.p, second.df, second.effect) == pytest.approx((first.p, first.df, first.effect))
    assert (second.n, second.n_dropped) == (72, 5)


def test_one_participant_is_tested_over_images():
    row = crossed_test(cohort(np.random.default_rng(7), 1, effect=1), "gaze", "rating").iloc[0]
    assert row.p < 0.001


@pytest.mark.parametrize(
    ("change", "predictor", "message"),
    [
        ({"expert": lambda t: t.participant == 0}, "expert", "single participant"),
        ({"is_private": lambda t: t.target_image == 0}, "is_private", "single image"),
        ({"gaze": lambda t: t.participant * 0.1}, "rating", "no variation"),
        ({"rating": 4}, "rating", "single value"),
    ],
)
def test_what_cannot_be_tested_is_explained(change, predictor, message):
    trials = cohort(np.random.default_rng(8), 6, 12, 1).assign(**change)
    with pytest.raises(UnsupportedError, match=message):
        crossed_test(trials, "gaze", predictor)
