import pandas as pd
import pytest

import analysis
from stimuli_tools.common.errors import InputError
from tests.analysis.features.tiny import tiny
from tests.made_up import made_up_dataset

KEY = ["participant", "task", "trial"]


def keys(table):
    return set(table[KEY].itertuples(index=False))


def test_every_table_follows(tmp_path):
    data = made_up_dataset(tmp_path, participants=3, trials=4, rate_hz=30)
    highest = 3  # noqa: F841
    some = data.select("task == 'search' and rating <= @highest and block == 1")
    trials = data.trials[data.trials["participant"].isin(["001", "003"])]
    wanted = keys(trials[(trials["task"] == "search") & (trials["rating"] <= 3)])
    samples = pd.concat(some.samples(name) for name in some.sample_files)
    assert wanted == keys(some.trials) == keys(some.fixations) == keys(samples) != set()
    assert set(some.participants["participant"]) == {key[0] for key in wanted}
    shown = {f"{stimulus}-{place}" for stimulus in some.trials["stimulus"] for place in range(4)}
    for table in (some.images, some.aois, some.placements, some.image_attributes):
        assert set(table["image"]) == shown
    assert keys(data.select(some.trials[::-1]).trials) == wanted
    assert len(repr(data)) < 300


def test_a_missing_value_meets_no_condition_and_a_missing_kind_is_main():
    data = tiny(trials={"trial": [1, 2, 3], "rating": [1, None, 5]})
    assert data.select("kind == 'main' and rating <= 3").trials["trial"].tolist() == [1]
    assert analysis.area_table(data.select("rating > 9")).empty


@pytest.mark.parametrize(
    ("query", "message"),
    [
        ("ratnig < 3", "Did you mean 'rating'"),
        ("task == search", "Put text in quotes"),
        ("rating = 3", "not true or false"),
        ("rating", "not true or false"),
        ("rating <", "cannot be evaluated"),
        ("task > 3", "cannot be evaluated"),
    ],
)
def test_a_bad_condition_gets_a_message(query, message):
    with pytest.raises(InputError, match=message):
        tiny().select(query)
