import itertools
import json
import shutil
from collections import Counter
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from PIL import Image
from scipy import integrate, stats

from analysis.gaze3p.sections.privacy import evaluation
from analysis.gaze3p.sections.privacy.levels import Levels
from analysis.gaze3p.sections.validation import analyse_validation, draw
from analysis.gaze3p.validation import informed
from analysis.gaze3p.validation.manipulation import check_manipulation, has_trade_off
from analysis.gaze3p.validation.models import choose_models
from analysis.gaze3p.validation.preference import fit_mapping
from analysis.gaze3p.validation.prepare import prepare_validation
from analysis.privacy import averages, level_to_epsilon, search_intent
from analysis.privacy.learners import LEARNERS
from analysis.privacy.mappings import MAPPINGS
from analysis.privacy.schemes import mapped
from analysis.privacy.settings import PrivacySettings
from analysis.report.blocks import Plot
from stimuli_tools.common.errors import GazelabWarning, InputError
from stimuli_tools.gaze3p.validation_items import ValidationSet, participant_folder
from tests.analysis.privacy.small_study import needs_opacus, small_context
from tests.made_up import made_up_dataset

pytestmark = [pytest.mark.slow, needs_opacus]
RETURNING = ["001", "002", "003", "004"]


@pytest.fixture(scope="module")
def context(tmp_path_factory):
    dataset = made_up_dataset(tmp_path_factory.mktemp("study"), participants=10, trials=16)
    return small_context(dataset, budgets_from="ratings")


@pytest.fixture(scope="module")
def folder(context, tmp_path_factory):
    folder = tmp_path_factory.mktemp("validation")
    prepare_validation(context, RETURNING, 20, folder)
    return folder


@pytest.fixture(scope="module")
def inverted(context, tmp_path_factory):
    folder = tmp_path_factory.mktemp("inversion")
    prepare_validation(context, RETURNING[:2], 15, folder, "inversion")
    return folder


def pixels(path):
    with Image.open(path) as image:
        return np.asarray(image, float)


def answers_of(folder, preferences=(4, 3, 2, 1)):
    return pd.DataFrame(
        {"participant": participant, "item": item.id}
        | {"prediction_right": item.model == "dp_sgd_scale", "alignment": int(participant)}
        | {f"preference_{name}": score for name, score in zip(MAPPINGS, preferences, strict=True)}
        for participant, items in ValidationSet.load(folder).items.items()
        for item in items
    )


def test_items_are_balanced_and_show_the_participants_own_trials(context, folder):
    prepared = ValidationSet.load(folder)
    trials = context.included("search").set_index(["participant", "trial"])
    assert prepared.simulated
    assert list(prepared.items) == RETURNING
    for participant, items in prepared.items.items():
        pairs = Counter((item.model, item.predicted_mapping) for item in items)
        assert pairs == {(model, mapping): 1 for model in LEARNERS for mapping in MAPPINGS}
        assert len({item.id for item in items}) == 20
        assert len({item.trial for item in items}) == 16
        for item in items:
            trial = trials.loc[participant, item.trial]
            assert (item.rating, item.target) == (
                trial["rating"],
                ["safe", "private"][int(trial["is_private"])],
            )
            assert list(item.reconstructions)[:4] == list(MAPPINGS)
            for path in item.files:
                assert (folder / path).is_file()
                assert (folder / path).parent == participant_folder(folder, participant)
    shown, original = folder / item.image, context.dataset.image_files()[trial["target_image"]]
    with Image.open(shown) as first, Image.open(original) as second:
        assert np.abs(np.asarray(first, float) - np.asarray(second)).mean() < 3


def test_reconstructions_resemble_the_original_more_than_a_wrong_image(context, inverted):
    findings = analyse_validation(pd.DataFrame(), inverted)
    table = findings.tables["validation_similarity"]
    assert "which ε does not protect" in findings.notes[0]
    assert draw(findings, context)
    assert set(table["budgets"]) == {"plain", *MAPPINGS}
    plain = table.query("model == 'dp_sgd_scale' and budgets == 'plain'").set_index("comparison")[
        "mean"
    ]
    assert plain["model_input"] > plain["original"] > plain["wrong_image"] + 0.2


def test_the_attack_succeeds_more_at_a_larger_epsilon_and_keeps_to_the_bound(folder):
    table = analyse_validation(pd.DataFrame(), folder).tables["validation_manipulation"]
    assert table["epsilon"].iloc[[0, -1]].tolist() == [0.1, 5]
    assert table["success"].is_monotonic_increasing
    assert table["success"].iloc[-1] >= 1.5 * table["success"].iloc[0]
    odds = np.exp(table["epsilon"])
    assert table["success"].between(0.25, odds / (odds + 3)).all()


@pytest.mark.parametrize("epsilon", [0.1, 1.0, 5.0])
def test_the_success_is_that_of_the_largest_of_four_laplace_draws(epsilon):
    noise = stats.laplace(scale=2)
    expected, _ = integrate.quad(lambda z: noise.pdf(z) * noise.cdf(z + epsilon) ** 3, -60, 60)
    assert informed.success(epsilon, 4, 0) == pytest.approx(expected, abs=0.004)


def test_the_attack_passes_the_bound_if_the_noise_is_too_small(monkeypatch):
    monkeypatch.setattr(averages, "NOISE_SCALE", 0.5)
    assert np.mean(informed.guesses.__wrapped__(1.0, 4, 0) == 0) > informed.success_bound(1.0, 4)


def test_reconstructions_to_choose_among_differ_visibly(inverted):
    items = ValidationSet.load(inverted).all_items
    for item in items:
        for first, second in itertools.combinations(item.pictures, 2):
            assert np.abs(pixels(inverted / first) - pixels(inverted / second)).mean() > 3.5
    assert any(len(item.pictures) > 1 for item in items)


def framed_tiles(path):
    """How many of a picture's 4 × 5 tiles have red on their frame's left side."""
    width_px, height_px = informed.TRY_TILE_PX
    red, green, _ = pixels(path)[height_px // 2 :: height_px, 9::width_px].reshape(20, 3).T
    return np.count_nonzero(red - green > 150)


def test_the_tries_can_be_counted_and_every_rating_offers_a_choice(folder):
    prepared = ValidationSet.load(folder)
    assert {1, 7} <= {item.rating for item in prepared.all_items}
    for item in prepared.all_items:
        assert 2 <= len(item.pictures) <= 4
        assert framed_tiles(folder / item.control) == 5
        for mapping, file in item.reconstructions.items():
            share = informed.success(prepared.budgets[mapping][item.rating - 1], 4, 0)
            assert framed_tiles(folder / file) == item.hits[mapping] == round(20 * share)


def test_no_anchor_beats_another_option_in_both_ways(folder):
    prepared = ValidationSet.load(folder)
    for item in prepared.all_items:
        shown = [prepared.shown_mapping(item, picture) for picture in item.pictures]
        for anchor, other in itertools.product(set(shown) - set(MAPPINGS), shown):
            hides_better = item.hits[anchor] < item.hits[other]
            assert not (hides_better and prepared.usefulness[anchor] > prepared.usefulness[other])


def test_the_expectation_is_asked_for_the_budget_that_gaze_predicted(context, folder):
    prepared, searches = ValidationSet.load(folder), context.included("search")
    of_gaze = searches.assign(level=Levels(context, searches).of("gaze"))
    of_gaze = of_gaze.set_index(["participant", "trial"])["level"]
    for participant, items in prepared.items.items():
        for item in items:
            epsilon = prepared.budgets[item.predicted_mapping][of_gaze[participant, item.trial] - 1]
            hits = round(20 * informed.success(epsilon, 4, 0))
            assert framed_tiles(folder / item.predicted_picture) == item.predicted_hits == hits
            assert item.predicted_picture not in item.pictures
    assert any(item.predicted_level != item.rating for item in prepared.all_items)


def test_the_usefulness_is_that_of_table_4_and_trades_against_protection(context, folder):
    prepared, searches = ValidationSet.load(folder), context.included("search")
    table, settings = np.array(prepared.budgets["linear"]), context.settings.privacy
    scheme = mapped("linear", table, searches["rating"].to_numpy(int), settings)
    scores, _ = evaluation.evaluate(context, evaluation.learner_cells(context, [scheme])[0])
    expected = scores.query("budgets == 'linear' and metric == 'balanced_accuracy'")["mean"].mean()
    assert prepared.usefulness["linear"] == pytest.approx(expected, abs=1e-4)
    assert all(has_trade_off(prepared, item) for item in prepared.all_items)
    flat = prepared.model_copy(update={"usefulness": dict.fromkeys(prepared.budgets, 0.5)})
    assert "little to trade off" in check_manipulation(flat)[1][0]


def test_a_narrow_range_of_budgets_is_called_too_weak(context, folder, tmp_path):
    narrow = small_context(context.dataset, budgets_from="ratings", eps_min=0.4, eps_max=0.5)
    assert "too weak" in check_manipulation(prepare_validation(narrow, ["001"], 5, tmp_path))[1][0]
    assert not check_manipulation(ValidationSet.load(folder))[1]


def test_the_fitted_mapping_is_the_one_that_people_liked_and_can_be_set(folder):
    findings = analyse_validation(answers_of(folder, (2, 5, 1, 1)), folder)
    fitted = findings.tables["validation_mapping"]["epsilon"].tolist()
    liked = level_to_epsilon(range(1, 8), "exponential", eps_min=0.1, eps_max=5)
    assert fitted == pytest.approx(liked, abs=1e-4)
    assert PrivacySettings(own_mapping=fitted, mapping="own")
    assert not any("no preference" in note for note in findings.notes)


def test_favourites_that_fall_with_the_level_are_pooled():
    rows = [
        ("a", item, level, epsilon, int(epsilon == best))
        for item, level, best in ((1, 2, 2.0), (2, 3, 1.0))
        for epsilon in (1.0, 2.0)
    ]
    choices = pd.DataFrame(rows, columns=["participant", "item", "level", "epsilon", "preference"])
    between = 2 * np.arctanh((np.tanh(0.5) + np.tanh(1)) / 2)
    found = fit_mapping(choices, 4, 0.1, 5)["epsilon"].tolist()
    assert found == pytest.approx([0.1, between, between, 5], abs=1e-4)


def test_random_answers_are_not_taken_for_a_preference(folder):
    answers, rng = answers_of(folder), np.random.default_rng(0)
    answers = answers.assign(
        **{f"preference_{name}": rng.integers(1, 6, len(answers)) for name in MAPPINGS}
    )
    assert any("no preference" in note for note in analyse_validation(answers, folder).notes)


@pytest.mark.parametrize("name", ["validation-items", "validation-items-3"])
def test_stored_items_open(name):
    prepared = ValidationSet.load(Path(__file__).parents[2] / "formats" / name)
    assert prepared.epsilon(prepared.all_items[0], "exponential") == 0.4
    assert "in 31% of their tries at ε = 0.4" in check_manipulation(prepared)[0]


def test_answers_to_items_of_format_2_are_fitted_to_the_stated_rating(folder, tmp_path):
    """Their budgets were those of a predicted level, and some were catch items."""
    stored = json.loads(
        (Path(__file__).parents[2] / "formats/validation-items/items.json").read_text("utf-8")
    )
    stored["items"]["sim001"][0]["rating"] = 1
    (tmp_path / "items.json").write_text(json.dumps(stored), "utf-8")
    shutil.copy(folder / "guarantees.csv", tmp_path)
    answer = {"participant": "sim001", "item": "1-linear_regression", "prediction_right": True}
    answer |= {"alignment": 3, "preference_linear": 2, "preference_exponential": 5}
    findings = analyse_validation(pd.DataFrame([answer | {"catch_a": 1, "catch_b": 5}]), tmp_path)
    fitted = findings.tables["validation_mapping"]
    assert fitted.loc[0, ["level", "epsilon", "items"]].tolist() == [1, 0.4, 1]
    assert "In 1 of 1 catch items" in " ".join(findings.notes)


def test_everyone_who_returns_is_among_the_protected_even_if_all_do(context):
    task, everyone = (
        evaluation.search_intent(context),
        list(context.included("search")["participant"].unique()),
    )
    for participant, target in choose_models(
        task, everyone, ["linear_regression"], [], context.settings.privacy, 0
    ).items():
        own_fold = task.folds[task.participants == participant][0]
        assert not np.allclose(
            target.training.components.mean, task.inputs[task.folds == own_fold].mean(axis=0)
        )


def test_answers_are_summarised_over_participants(folder):
    answers = answers_of(folder)
    answers = answers[(answers["participant"] != "004") | (answers.index % 2 == 0)]
    findings = analyse_validation(answers, folder)
    right = findings.tables["validation_correctness"].query(
        "predicted_mapping == 'all' and model != 'all'"
    )
    assert right["model"].tolist() == list(LEARNERS)
    assert right["mean"].tolist() == [0, 0, 1, 0, 0]
    aligned = findings.tables["validation_alignment"].iloc[-1]
    assert (aligned["model"], aligned["rating"], aligned["mean"]) == ("all", "all", 2.5)
    assert aligned["ci_high"] == pytest.approx(2.5 + 3.182446 * np.sqrt(5 / 3 / 4))
    assert "70 of the 80" in findings.notes[0]


def test_friedman_finds_unanimous_preferences(context, folder):
    findings = analyse_validation(answers_of(folder), folder)
    overall = findings.tables["validation_friedman"].iloc[-1]
    # Where all n agree on k ranks, the statistic is n (k - 1).
    assert overall[["chi_squared", "df", "kendalls_w"]].tolist() == pytest.approx([12, 3, 1])
    assert overall["p"] == pytest.approx(0.007383, abs=1e-6)
    liked = findings.tables["validation_preference"].query("rating == 'all'")
    assert liked["favourite_share"].tolist() == [1, 0, 0, 0]
    assert sum(isinstance(block, Plot) for block in draw(findings, context)) == 2


def test_ties_share_the_favourite_and_show_no_difference(folder):
    tables = analyse_validation(answers_of(folder, (3, 3, 3, 3)), folder).tables
    assert set(tables["validation_preference"]["favourite_share"]) == {0.25}
    assert tables["validation_friedman"].iloc[-1]["p"] == 1


def test_one_answer_or_none_is_reported_without_a_test(context, folder):
    one, none = (analyse_validation(answers_of(folder)[:n], folder) for n in (1, 0))
    assert "too few participants" in one.summary[-1]
    assert "Nobody has answered" in none.notes[0]
    assert len(draw(one, context)) > len(draw(none, context))


def test_a_participant_who_withdrew_leaves_no_trace(folder, tmp_path):
    answers, copy = answers_of(folder), shutil.copytree(folder, tmp_path / "copy")
    prepared = ValidationSet.load(copy)
    del prepared.items["004"]
    prepared.save(copy)
    shutil.rmtree(participant_folder(copy, "004"))
    tables = analyse_validation(answers, copy).tables
    assert set(tables["validation_alignment"]["participants"]) <= {1, 2, 3}
    assert "004" not in set(tables["validation_answers"]["participant"])


@pytest.mark.parametrize(
    ("changes", "message"),
    [({"item": "99-other"}, "not among theirs"), ({"alignment": 6}, "outside 1 to 5")],
)
def test_answers_that_do_not_fit_the_items_are_refused(folder, changes, message):
    with pytest.raises(InputError, match=message):
        analyse_validation(answers_of(folder).assign(**changes), folder)


def test_without_the_deep_extra_one_model_remains_and_other_files_stay(
    context, tmp_path, monkeypatch
):
    monkeypatch.setattr(search_intent, "is_installed", lambda _: False)
    (tmp_path / "notes.txt").touch()
    with pytest.warns(GazelabWarning) as caught:
        first, again = (prepare_validation(context, ["001"], 17, tmp_path) for _ in range(2))
    assert first == again
    assert Counter(item.model for item in first.items["001"]) == {"linear_regression": 16}
    assert "'deep' extra" in str(caught[0].message)
    assert "as few as 16" in str(caught[1].message)
    assert (tmp_path / "notes.txt").exists()


@pytest.mark.parametrize(
    ("participants", "message"),
    [(["01"], "Did you mean"), (["001", "001"], "twice"), ([], "at least one")],
)
def test_participants_who_cannot_return_are_named(context, tmp_path, participants, message):
    with pytest.raises(InputError, match=message):
        prepare_validation(context, participants, 5, tmp_path)
