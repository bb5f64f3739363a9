import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from analysis.models.settings import PredictionSettings
from analysis.models.splits import SPLITS, make_folds
from analysis.sections.findings import UnsupportedError


def design(n_participants=10, n_images=12, n_blocks=2, seed=0):
    rows = [
        (f"p{person}", person % n_blocks, f"{person % n_blocks}-{image}", f"a{image % 3}")
        for person in range(n_participants)
        for image in range(n_images)
    ]
    table = pd.DataFrame(rows, columns=["participant", "block", "image", "attribute"])
    return table.assign(truth=np.random.default_rng(seed).integers(3, size=len(rows)))


def folds_of(split, trials, usable=None, seed=0):
    usable = np.ones(len(trials), bool) if usable is None else usable
    return make_folds(split, trials, usable, PredictionSettings(), seed)


def shared(trials, fold, column):
    return set(trials[column].iloc[fold.train]) & set(trials[column].iloc[fold.test])


@settings(max_examples=15)
@given(st.integers(3, 14), st.integers(4, 15), st.integers(1, 3), st.integers(0, 99))
def test_nobody_and_no_image_crosses_a_split_that_forbids_it(people, images, blocks, seed):
    trials = design(people, images, blocks, seed).sample(frac=1, random_state=seed)
    usable = np.arange(len(trials)) % 7 != 0
    for split in ("unseen_participants", "unseen_both"):
        folds = folds_of(split, trials, usable, seed)
        for fold in folds:
            assert not shared(trials, fold, "participant")
            assert split == "unseen_participants" or not shared(trials, fold, "image")
            assert usable[fold.train].all()
        assert sorted(np.concatenate([fold.test for fold in folds])) == list(np.flatnonzero(usable))


@pytest.mark.parametrize("split", SPLITS)
def test_each_trial_is_tested_once_and_never_by_a_model_trained_on_it(split):
    folds = folds_of(split, trials := design())
    assert sorted(np.concatenate([fold.test for fold in folds])) == list(range(len(trials)))
    assert not any(set(fold.train) & set(fold.test) for fold in folds)


def test_the_papers_split_tests_a_fifth_of_each_participant():
    trials = design(n_images=50)
    for fold in folds_of("paper", trials):
        assert trials["participant"].iloc[fold.test].value_counts().tolist() == [10] * 10


def test_a_person_specific_model_sees_one_person():
    trials = design()
    for fold in folds_of("person_specific", trials):
        assert trials["participant"].iloc[np.concatenate(fold)].nunique() == 1


def test_few_experts_are_spread_over_the_folds():
    trials = design(20)
    trials["truth"] = trials["participant"].isin(["p0", "p2", "p4", "p6", "p8"])
    for fold in folds_of("unseen_participants", trials):
        assert trials.iloc[fold.test].query("truth")["participant"].nunique() == 1


def test_a_trial_whose_image_is_unknown_cannot_smuggle_it_in():
    trials = design()
    trials.loc[:5, "image"] = None
    assert min(np.concatenate(fold).min() for fold in folds_of("unseen_both", trials)) == 6


def test_two_participants_are_too_few():
    with pytest.raises(UnsupportedError, match="needs 3 participants, and there are 2"):
        folds_of("unseen_participants", design(2))
