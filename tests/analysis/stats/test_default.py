import numpy as np
import pandas as pd
import pytest
from scipy import stats

from analysis.stats import default_test, mixed_model, rater_agreement, same_image_test
from stimuli_tools.common.errors import UnsupportedError
from tests.analysis.stats.cohorts import cohort


def test_it_is_the_model_that_it_names_with_images_in_attributes():
    trials = cohort(np.random.default_rng(0), nested=0.5, slopes=0.15)
    row = default_test(trials, dv="gaze", predictor="rating", attribute="attribute").iloc[0]
    assert all(name in row.model for name in ("rating | participant", "target_image", "attribute"))
    centred = trials.assign(rating=trials["rating"] - trials["rating"].mean())
    expected = mixed_model(centred, row.model).coefficients.iloc[1]
    assert (row.estimate, row.df, row.p) == pytest.approx(
        tuple(expected[["estimate", "df", "p"]]), rel=1e-3
    )


def test_a_label_of_the_attribute_is_judged_against_attributes_and_not_images():
    trials = cohort(np.random.default_rng(1), 10, 48, 1, nested=0.8, attributes=8)
    means = trials.groupby(["is_private", "attribute"])["gaze"].mean()
    row = default_test(trials, "gaze", "is_private", attribute="attribute").iloc[0]
    assert row.p == pytest.approx(stats.ttest_ind(means[True], means[False]).pvalue, rel=0.1)
    assert row.df == pytest.approx(6, rel=0.05)


def test_only_the_stored_attribute_is_found_without_being_named():
    trials = cohort(np.random.default_rng(1), 10, 48, 1, nested=0.8, attributes=8)
    assert default_test(trials, "gaze", "rating").n_attributes[0] == 8
    own_column = trials.drop(columns="is_private")
    assert "attribute" not in default_test(own_column, "gaze", "rating").model[0]


def test_excluded_and_practice_trials_count_only_where_a_test_names_them():
    before, after = np.random.default_rng(3).normal(size=(2, 14)) + np.arange(14)
    main = pd.DataFrame({"participant": [*range(14)] * 2, "y": np.r_[before, after]})
    main = main.assign(x=[False] * 14 + [True] * 14, kind="main", excluded=False)
    wild = main.assign(y=main["y"] + 100 * main["x"])
    practice = wild.assign(kind="practice")
    table = pd.concat([main, practice, wild.assign(excluded=True)], ignore_index=True)
    formula, paired_p = "y ~ x + (1 | participant)", stats.ttest_rel(after, before).pvalue

    assert default_test(table, "y", "x").p[0] == pytest.approx(paired_p, rel=1e-3)
    assert mixed_model(table, formula).anova.p[0] == pytest.approx(paired_p, rel=1e-3)
    assert mixed_model(practice, formula).n == 28
    assert mixed_model(table, "y ~ x + kind + (1 | participant)").n == 56
    with pytest.raises(UnsupportedError, match="every trial is excluded"):
        mixed_model(wild.assign(excluded=True), formula)


def test_simple_designs_give_the_classical_tests():
    before, after = np.random.default_rng(3).normal(size=(2, 14)) + np.arange(14)
    trials = pd.DataFrame({"participant": [*range(14)] * 2, "y": np.r_[before, after]})
    row = default_test(trials.assign(x=[False] * 14 + [True] * 14), "y", "x").iloc[0]
    paired = stats.ttest_rel(after, before)
    assert (row.t, row.df, row.p) == pytest.approx((paired.statistic, 13, paired.pvalue), rel=1e-3)
    mean = default_test(trials, "y").iloc[0]
    assert mean.t == pytest.approx(stats.ttest_1samp((before + after) / 2, 0).statistic, rel=1e-3)


def test_many_groups_get_one_test_and_a_corrected_interval():
    trials = cohort(np.random.default_rng(5))
    trials["gaze"] += trials["condition"] == "c"
    row = default_test(trials, "gaze", "condition").iloc[0]
    assert (row.df1, "c" in row.contrast.split()) == (3, True)
    assert row.apa.startswith("F(3, ")
    assert "Bonferroni 95% CI" in row.apa
    assert row.ci_high - row.estimate > 2.6 * row.se


def test_order_units_missing_rows_and_the_images_column_change_nothing():
    trials = cohort(np.random.default_rng(6), 12, 12, 2, nested=0.3)
    other = pd.concat([trials, trials[:5].assign(gaze=np.nan)]).sample(frac=1, random_state=0)
    other = other.assign(gaze=other.gaze * 1e-6 + 3, rating=other.rating.astype("Int64") + 50)
    other = other.assign(stimulus=other["target_image"], target_image=None)
    first, second = (default_test(t, "gaze", "rating").iloc[0] for t in (trials, other))
    assert (second.p, second.effect) == pytest.approx((first.p, first.effect), rel=1e-3)
    assert (second.n, second.n_dropped, second.n_images) == (144, 5, 24)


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
        default_test(trials, "gaze", predictor)


def test_the_same_image_test_ignores_what_images_and_people_bring():
    rng = np.random.default_rng(0)
    confounded = cohort(rng, 40, confounded=0.5)
    assert default_test(confounded, "gaze", "rating").p[0] < 0.001
    assert same_image_test(confounded, "gaze").p[0] > 0.05
    real = same_image_test(cohort(rng, 40, confounded=0.5, effect=0.2), "gaze").iloc[0]
    assert 0 < real.ci_low < 0.2 < real.ci_high
    with pytest.raises(UnsupportedError, match="follows from the image"):
        same_image_test(confounded, "gaze", "is_private")


def drifting(rng, participants=24, n=40):
    """Gaze and ratings settle along one curve, and have nothing else in common."""
    who, trial = np.indices((participants, n)).reshape(2, -1) + 1
    what = rng.permuted(trial.reshape(participants, n), axis=1).ravel()
    gaze, rating = rng.normal(size=(2, len(who))) - 2 * np.exp(-trial / 10)
    return pd.DataFrame(
        {"participant": who, "trial": trial, "stimulus": what, "gaze": gaze, "rating": rating}
    )


@pytest.mark.parametrize("test", [default_test, same_image_test])
def test_a_curve_of_time_on_the_task_is_no_effect(test):
    trials = drifting(np.random.default_rng(0))
    assert test(trials, "gaze", "rating", nuisances=()).p[0] < 0.001
    row = test(trials, "gaze", "rating").iloc[0]
    assert row.p > 0.05
    assert "curve(trial)" in row.model


@pytest.mark.parametrize("n", [2, 12, 40])
def test_conditions_in_one_order_for_everybody_are_not_tested(n):
    trials = drifting(np.random.default_rng(1), n=n).assign(late=lambda t: t.trial > n / 2)
    row = default_test(trials, "gaze", "late").iloc[0]
    assert np.isnan(row.p)
    assert "late cannot be told apart from time on the task" in row.notes
    balanced = trials.assign(late=trials.late ^ (trials.participant % 2 == 0))
    assert default_test(balanced, "gaze", "late").p[0] > 0.05


def test_a_new_version_of_the_design_is_no_effect_of_a_group():
    trials = drifting(np.random.default_rng(2))
    version = 1 + (trials.participant > 12)
    trials = trials.assign(design_version=version, gaze=trials.gaze + 2 * version)
    trials["group"] = (trials.participant > 12) ^ (trials.participant % 6 == 0)
    assert default_test(trials, "gaze", "group", nuisances=()).p[0] < 0.01
    assert default_test(trials, "gaze", "group").p[0] > 0.05
    alike = default_test(trials.assign(group=version == 2), "gaze", "group").iloc[0]
    assert (alike.confounded_with, np.isnan(alike.p)) == ("the version of the design", True)


def test_groups_of_people_get_welchs_standard_error():
    rng, who = np.random.default_rng(3), np.repeat(np.arange(40), 6)
    means = rng.normal(size=40) * np.where(np.arange(40) < 8, 3, 1)
    trials = pd.DataFrame({"participant": who, "expert": who < 8})
    trials["gaze"] = means[who] + rng.normal(size=len(who))
    people = trials.groupby("participant")["gaze"].mean()
    welch = stats.ttest_ind(people[:8], people[8:], equal_var=False)
    row = default_test(trials, "gaze", "expert").iloc[0]
    assert row.t == pytest.approx(welch.statistic, rel=1e-3)
    assert row.df == pytest.approx(1.25 * (1 / 8 + 1 / 32) ** 2 / (1 / 8**2 / 7 + 1 / 32**2 / 31))


def test_agreement_matches_shrout_and_fleiss_whoever_else_rated_a_little():
    ratings = [[9, 2, 5, 8], [6, 1, 3, 2], [8, 4, 6, 8], [7, 1, 2, 6], [10, 5, 6, 9], [6, 2, 4, 7]]
    wide = pd.DataFrame(ratings).rename_axis(index="stimulus", columns="participant")
    table = wide.stack().reset_index(name="rating")
    table.loc[len(table)] = [0, 9, 1]
    row = rater_agreement(table).iloc[0]
    assert (row.icc, row.icc_consistency, row.icc_of_mean) == pytest.approx(
        (0.29, 0.71, 0.62), abs=0.005
    )
    assert (row.n_raters, row.n_images) == (4, 6)


def test_agreement_finds_the_raters_who_share_images():
    row = rater_agreement(cohort(np.random.default_rng(0), 8, 6, 2)).iloc[0]
    assert (row.n_raters, row.n_images) == (4, 6)
