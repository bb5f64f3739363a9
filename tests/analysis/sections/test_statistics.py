from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from analysis import area_table, trial_table
from analysis.gaze3p import hypotheses, regions
from analysis.gaze3p.features import is_on_private
from analysis.sections import gaze as gaze_section
from analysis.sections import participants as participants_section
from analysis.sections.context import Context
from analysis.sections.findings import UnsupportedError
from analysis.sections.statistics import compute as section
from analysis.sections.statistics import draw, own_models
from analysis.settings import AnalysisSettings
from analysis.stats import mixed_model
from stimuli_tools.common.errors import InputError
from tests.made_up import made_up_dataset

pytestmark = pytest.mark.slow

DURATION = "fixation_duration_mean_ms"
SOME = [DURATION, "fixation_count", "pupil_mean", "private_dwell_share", "dispersion_deg"]
QUICK = AnalysisSettings(statistics={"bootstrap_resamples": 100})


def _is_on_private(context):
    gaze = context.gaze
    is_private = is_on_private(gaze.on_images, gaze.hits, gaze.layout, gaze.dataset)
    return is_private.fillna(False).reset_index(drop=True)


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Besides the usual effects, fixations on private areas are longer and answers speed up."""
    plain = made_up_dataset(tmp_path_factory.mktemp("planted"), trials=16)
    on_private = Context(plain).fixations[_is_on_private(Context(plain))]
    key = ["participant", "task", "trial", "start_ms"]
    longer = plain.fixations.set_index(key).index.isin(on_private.set_index(key).index)
    fixations = plain.fixations.assign(duration_ms=plain.fixations["duration_ms"] + 60 * longer)
    showing = plain.trials.groupby(["participant", "task", "attribute"]).cumcount()
    trials = plain.trials.assign(rating_rt_ms=plain.trials["rating_rt_ms"] + 900 - 250 * showing)
    return replace(plain, fixations=fixations, trials=trials)


@pytest.fixture(scope="module")
def findings(dataset):
    context = Context(dataset, QUICK)
    context.measure_names = SOME
    return section.run(context)


def result(findings, comparison, feature, table="statistics"):
    return findings.tables[table].query("comparison == @comparison and feature == @feature").iloc[0]


def habituation(findings):
    return next(each for each in findings.summary if each.predictor == "exposure")


def test_planted_effects_are_found_with_their_direction(findings):
    for comparison, feature, sign in [
        ("label", DURATION, -1),
        ("label", "pupil_mean", -1),
        ("label", "private_dwell_share", -1),
        ("same_image", DURATION, -1),
        ("regions", "dwell_ms", 1),
        ("blocks", DURATION, -1),
        ("experts", DURATION, -1),
        ("regions", DURATION, 1),
        ("habituation", "rating_rt_ms", -1),
    ]:
        row = result(findings, comparison, feature)
        assert (row.p < 0.05, row.estimate * sign > 0) == (True, True), (comparison, feature)
        assert row.significant or not row.planned
    longer = result(findings, "regions", DURATION)
    assert longer.ci_low < 60 < longer.ci_high
    assert findings.summary[0].startswith("Mean fixation duration fell as images were rated safer")
    assert "response time fell, beyond what time on the task explains" in habituation(findings)
    assert "ICC(A,1)" in findings.summary[-1]


def test_the_papers_tests_stand_beside_the_default(findings):
    levels = result(findings, "label", DURATION, "kruskal_wallis")
    assert (levels.df, levels.n) == (6, 12 * 16)
    assert levels.ci_low < levels.epsilon_squared < levels.ci_high
    assert (
        len(findings.tables["dunn"].query("comparison == 'label' and feature == @DURATION")) == 21
    )
    experts = result(findings, "experts", DURATION, "mann_whitney")
    assert (experts.group2, experts.n1, experts.n2) == ("experts", 8, 4)


def test_every_result_has_its_counts_and_its_sentence(findings):
    for name in ("statistics", "kruskal_wallis", "mann_whitney", "dunn", "statistics_pairs"):
        table = findings.tables[name]
        assert table[["n", "n_dropped", "p", "p_adjusted", "apa"]].notna().all(axis=None)
        assert (table["p_adjusted"] >= table["p"]).all()


def test_without_effects_nothing_survives_the_correction(tmp_path):
    context = Context(made_up_dataset(tmp_path, trials=12, effect=0), QUICK)
    context.measure_names = SOME
    tests = (
        section.run(context)
        .tables["statistics"]
        .query("comparison != 'regions' or feature == @DURATION")
    )
    assert (tests["p_adjusted"] >= 0.05).all()


def test_fixations_that_the_trials_edge_cut_make_no_region_differ(dataset):
    context = Context(dataset)
    on_private = _is_on_private(context)
    cut = context.fixations["clipped"] & ~on_private
    fixations = context.fixations[list(dataset.fixations)].assign(
        duration_ms=np.where(cut, 20.0, 250.0), clipped=cut
    )
    differences = regions.beyond_chance(Context(replace(dataset, fixations=fixations)))
    assert set(differences[DURATION].dropna()) == {0}


def test_time_on_the_task_is_not_called_habituation(dataset):
    noise_ms = np.random.default_rng(0).normal(0, 40, len(dataset.trials))
    tiring_ms = 900 + 1500 * np.exp(-dataset.trials["trial"].astype(float) / 4) + noise_ms
    context = Context(replace(dataset, trials=dataset.trials.assign(rating_rt_ms=tiring_ms)), QUICK)
    context.measure_names = [DURATION]
    assert "response time fell, but no more than time" in habituation(section.run(context))


def with_models(dataset, *models):
    context = Context(dataset, AnalysisSettings(statistics={"models": models}))
    context.measure_names = []
    return context


def test_a_users_models_lead_the_findings_and_match_the_library(dataset):
    slopes = f"{DURATION} ~ is_private * task + (is_private + task || participant) + (1 | stimulus)"
    of_areas = {
        "formula": "dwell_ms ~ rating + (1 | participant)",
        "where": {"task": "search", "aoi": "object"},
    }
    context = with_models(dataset, slopes, of_areas, "search_rt_ms ~ rating")
    findings = section.run(context)
    tests = findings.tables["mixed_tests"].groupby("model")["p"].agg(list)
    assert tests[1] == pytest.approx(
        list(mixed_model(trial_table(dataset), slopes).anova["p"]), rel=1e-3
    )
    areas = area_table(dataset)
    assert tests[2] == pytest.approx(list(mixed_model(areas, **of_areas).anova["p"]), rel=1e-3)
    first, second, third = " ".join(findings.summary[:3]), *findings.summary[3:5]
    assert "duration was higher where is_private was True" in first
    assert "too small" not in first
    assert "no random effect of stimuli and no random slope of rating by participant" in second
    assert "was not fitted, as no row has a value" in third
    assert "statistics_model_1" in [getattr(b, "name", "") for b in draw.draw(findings, context)]


def test_what_puts_a_users_test_in_doubt_stands_beside_it(dataset):
    trials = dataset.trials.assign(low=dataset.trials["rating"] < 4)
    models = [f"{DURATION} ~ task * {x} + (1 | participant)" for x in ("rating", "scale(rating)")]
    context = with_models(
        replace(dataset, trials=trials), *models, "low ~ task + (1 | participant)"
    )
    found = own_models.run(context).summary
    plain, centred, logistic = (found[n].caveat for n in (2, 5, 6))
    assert "tested where rating is 0" in plain
    assert "tested where" not in centred
    assert "With only 12 values of participant" in logistic


def test_an_effect_that_varies_within_images_needs_their_slope(dataset):
    models = [f"{DURATION} ~ rating + ({x} || stimulus)" for x in ("1", "1 + rating")]
    without, with_it = own_models.run(with_models(dataset, *models)).summary
    assert "no random slope of rating by stimulus" in without.caveat
    assert "slope" not in with_it.caveat


def test_a_logarithm_is_told_in_its_unit_and_a_slope_is_drawn_along_its_number(dataset):
    context = with_models(
        dataset, f"log({DURATION}) ~ is_private", f"log({DURATION}) ~ scale(trial)"
    )
    findings, trials = own_models.run(context), context.included("search", "free_viewing")

    logs = np.log(trials[DURATION])
    geometric_ms = np.exp(logs.groupby(trials["is_private"]).mean()).max()
    slope = np.polyfit(trials["trial"] / trials["trial"].std(), logs, 1)[0]
    assert f": {geometric_ms:.0f} ms, against" in findings.summary[0]
    assert findings.summary[1].estimate == pytest.approx(slope, rel=0.01)
    plots = [block for block in draw.draw(findings, context) if hasattr(block, "figure")]
    axes = plots[1].figure.axes[0]
    assert (axes.get_xlabel(), axes.get_ylabel()) == ("trial", "Mean fixation duration (ms)")
    assert axes.lines[0].get_ydata().mean() == pytest.approx(np.exp(logs.mean()), rel=0.05)


def test_shapes_are_no_sample_of_stimuli(dataset):
    shapes = replace(dataset, placements=dataset.placements.assign(shape="ellipse"))
    for data, is_named in ((dataset, True), (shapes, False)):
        (found,) = own_models.run(with_models(data, f"{DURATION} ~ task")).summary
        assert ("random effect of stimuli" in found.caveat) == is_named


def test_a_term_that_a_correction_would_lose_says_so():
    tests = pd.DataFrame({"term": ["a", "b", "a:b"], "p": [0.001, 0.04, 0.5]})  # Holm: .04 * 2.
    assert own_models.lost_by_correction(tests, QUICK.statistics) == [
        "Corrected for the model's 3 terms, b is not significant."
    ]


def test_gaze_that_an_excluded_trial_lost_does_not_lower_chance(dataset):
    is_bad = dataset.trials["trial"] <= 4
    trials = dataset.trials.assign(operator_exclusion=is_bad.map({True: "lost", False: None}))
    whole = replace(dataset, trials=trials)
    lossy = replace(
        whole, fixations=whole.fixations.query("trial > 4 or start_ms == 0", engine="python")
    )
    first, second = (regions.beyond_chance(Context(data))["dwell_ms"] for data in (whole, lossy))
    assert first.count() > 50
    pd.testing.assert_series_equal(first, second)


def test_a_model_with_a_mistyped_column_is_refused(dataset):
    with pytest.raises(InputError, match=r"In the model.*Did you mean 'rating'"):
        section.run(with_models(dataset, "fixation_count ~ ratng + (1 | participant)"))


def test_only_main_free_viewing_trials_count_but_excluded_ones_were_seen(dataset):
    trials = dataset.trials.copy()
    trials.loc[trials["trial"] == 1, "kind"] = "practice"
    trials.loc[trials["trial"] == 2, "kind"] = "attention"
    trials.loc[trials["trial"] == 3, "data_loss"] = 1.0
    trials = trials.assign(attribute="card", is_private=True)
    table = hypotheses.exposure_table(Context(replace(dataset, trials=trials)))
    assert set(table["task"]) == {"free_viewing"}
    assert set(zip(table["trial"], table["exposure"], strict=True)) == {
        (n, n - 2) for n in range(4, 17)
    }


def test_regions_split_each_trials_fixations(dataset):
    context = Context(dataset)
    counts = regions.region_table(context).groupby(["participant", "trial"])["fixation_count"].sum()
    private = context.viewing[context.viewing["is_private"]].set_index(["participant", "trial"])
    assert counts.to_dict() == private["fixation_count"].to_dict()


def test_data_without_anything_to_compare_is_skipped_with_a_hint(dataset):
    trials = dataset.trials.assign(rating=pd.NA, attribute=None, mood=dataset.trials["trial"] % 2)
    people = dataset.participants.assign(expert=pd.NA)
    bare = replace(dataset, trials=trials, participants=people, aois=dataset.aois[:0])
    with pytest.raises(UnsupportedError, match=r"'rating' is empty.*--label.*'mood'"):
        section.run(Context(bare))


def test_a_label_that_cannot_be_tested_leads_the_findings(dataset):
    context = Context(replace(dataset, trials=dataset.trials.assign(rating=3)), QUICK)
    context.measure_names = [DURATION]
    assert "'rating' has a single value" in section.run(context).summary[0]


def test_a_mistyped_primary_feature_gets_a_suggestion(dataset):
    settings = AnalysisSettings(statistics={"primary_feature": "fixation_cont"})
    with pytest.raises(InputError, match="Did you mean 'fixation_count'"):
        section.run(Context(dataset, settings))


def test_demographics_count_the_included_whatever_their_spelling(dataset):
    people = dataset.participants.assign(
        nationality=["Danish", "danish ", "DANISH", None] * 3,
        age=["21", "24", "25", "prefer not to say"] * 3,
        excluded=[True] + [False] * 11,
    )
    tables = participants_section.run(Context(replace(dataset, participants=people))).tables
    counts = tables["demographics"].groupby(["question", "answer"])["n"].sum()
    assert counts["nationality"].to_dict() == {"Danish": 8, "not given": 3}
    assert counts["age"].to_dict() == {"20 to 24": 5, "25 to 29": 3, "not given": 3}
    assert list(tables["participant_summary"]["trials_excluded"][:2]) == [32, 0]


def test_the_contrasted_participants_saw_the_same_images(dataset):
    pictured = gaze_section.run(Context(dataset)).tables["gaze_pictured"]
    each = pictured.query("figure == 'differences'").groupby("participant", sort=False)
    (_, top), (_, bottom) = each
    assert list(top["stimulus"]) == list(bottom["stimulus"])
    assert top["rating"].mean() < bottom["rating"].mean()
