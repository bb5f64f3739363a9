import math

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.privacy import advantage, in_plain_words, level_to_epsilon, quantile_level
from analysis.privacy.budgets import random_budgets, under_protection
from analysis.privacy.mappings import MAPPINGS
from analysis.privacy.settings import PrivacySettings
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.settings import validate

RANGE = {"eps_min": 0.1, "eps_max": 5}


def test_mappings_match_the_reference(shared_data):
    reference = pd.read_csv(shared_data / "reference/mappings.csv")
    assert set(reference["mapping"]) == set(MAPPINGS)
    for (low, high, k, n, name), rows in reference.groupby(
        ["eps_min", "eps_max", "k", "L", "mapping"]
    ):
        found = level_to_epsilon(rows["level"], name, eps_min=low, eps_max=high, k=k, n_levels=n)
        np.testing.assert_allclose(found, rows["epsilon"], rtol=1e-9)
        np.testing.assert_allclose(advantage(found), rows["advantage"], rtol=1e-9)


@given(
    st.sampled_from(list(MAPPINGS)),
    st.floats(1e-6, 100),
    st.floats(1, 1e4),
    st.floats(0.01, 500),
    st.integers(4, 101),
)
def test_any_scale_rises_between_exact_endpoints(name, low, ratio, k, n_levels):
    levels = np.arange(1, n_levels + 1)
    found = level_to_epsilon(levels, name, eps_min=low, eps_max=low * ratio, k=k, n_levels=n_levels)
    assert (found[0], found[-1]) == (low, low * ratio)
    assert (np.diff(found) >= -1e-12 * found[1:]).all()


def test_large_budgets_do_not_saturate():
    # 1 - advantage is about 2 exp(-ε), so halfway from 50 to 100 it has halved.
    middle = level_to_epsilon(4, "linear", eps_min=50, eps_max=100)
    assert middle == pytest.approx(50 + math.log(2))


def test_the_shape_of_the_levels_is_kept():
    assert np.ndim(level_to_epsilon(3, "sigmoid", **RANGE)) == 0
    assert level_to_epsilon([[1], [7]], "linear", **RANGE).tolist() == [[0.1], [5]]
    assert level_to_epsilon([], "linear", **RANGE).size == 0


@pytest.mark.parametrize(
    "own",
    [[1, 2, 3], {3: 3, 1: 1, 2: 2}, pd.Series([3, 2, 1], index=[3, 2, 1]), lambda level: level],
)
def test_a_users_own_table_or_function(own):
    assert level_to_epsilon([3, 1, 2], own, **RANGE, n_levels=3).tolist() == [3, 1, 2]


@pytest.mark.parametrize(
    ("levels", "mapping", "changes", "message"),
    [
        ([0], "linear", {}, "not on the scale"),
        ([8], "linear", {}, "not on the scale"),
        ([np.nan], "linear", {}, "missing"),
        (pd.array([1, None], "Int64"), "linear", {}, "missing"),
        ([1], "liner", {}, "Did you mean 'linear'"),
        ([1], "linear", {"eps_min": 0}, "above 0"),
        ([1], "linear", {"eps_min": 6}, "Swap"),
        ([1], "sigmoid", {"k": 0}, "above 0"),
        ([1], "sequential", {"n_levels": 3}, "4 levels"),
        ([1], [3, 2, 1], {"n_levels": 3}, "must rise"),
        ([1], [1, 2, 9], {"n_levels": 3}, "stay from"),
        ([1], [1, 2], {"n_levels": 3}, "2 values for 3 levels"),
        ([1], {0: 1, 1: 2}, {"n_levels": 2}, "each level from 1"),
    ],
)
def test_bad_input_is_named(levels, mapping, changes, message):
    with pytest.raises(InputError, match=message):
        level_to_epsilon(levels, mapping, **RANGE | changes)


@pytest.mark.parametrize(
    ("values", "message"),
    [
        ({"eps_min": 6}, "Swap"),
        ({"own_mapping": [2, 1]}, "must rise"),
        ({"mapping": "own"}, "own_mapping is missing"),
        ({"mapping": "sigmod"}, "Did you mean 'sigmoid'"),
    ],
)
def test_bad_settings_are_named(values, message):
    with pytest.raises(InputError, match=message):
        validate(PrivacySettings, values, "study.toml")


def test_an_epsilon_in_plain_words():
    assert "at most 73.2%" in in_plain_words(1)  # e / (1 + e) is 73.106%, which is rounded up.
    assert "no meaningful protection" in in_plain_words(80)


def test_the_cautious_quantile_takes_a_more_private_level():
    probabilities = [[0.15, 0.25, 0.6], [0.0, 0.0, 1.0], [0.5, 0.5, 0.0]]
    assert quantile_level(probabilities).tolist() == [3, 3, 1]
    assert quantile_level(probabilities, 0.1).tolist() == [1, 3, 1]


def test_a_calibrated_quantile_under_protects_less_often_than_its_share():
    rng = np.random.default_rng(0)
    probabilities = rng.dirichlet(np.ones(7), 20_000)
    true = 1 + rng.multinomial(1, probabilities).argmax(axis=1)
    assert 0.01 < (quantile_level(probabilities, 0.1) > true).mean() < 0.1


def test_under_protection_counts_larger_budgets():
    found = under_protection(np.array([1.0, 3, 2, 5]), np.array([1.0, 1, 4, 1]))
    assert (found["under_protected"], found["over_protected"]) == (0.5, 0.25)
    assert found["mean_excess_epsilon"] == 3


def test_random_budgets_follow_jorgensens_three_attitudes():
    drawn = random_budgets(50_000, 0.01, 1, np.random.default_rng(0))
    shares = (drawn < 0.2).mean(), ((drawn >= 0.2) & (drawn < 1)).mean(), (drawn == 1).mean()
    assert shares == pytest.approx((0.54, 0.37, 0.09), abs=0.01)
    assert drawn.min() >= 0.01
