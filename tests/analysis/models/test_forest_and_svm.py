import numpy as np
import pytest
from sklearn.ensemble import RandomForestClassifier
from sklearn.svm import SVC
from sklearn.tree import DecisionTreeClassifier

from analysis.models import svm
from analysis.models.forest import DecisionTree, RandomForest, tree_votes


def trials(n, n_features, n_classes, seed=0):
    rng = np.random.default_rng(seed)
    x = rng.normal(size=(n, n_features))
    z = x[:, 0] + x[:, -1] ** 2 + rng.normal(size=n)
    return x, np.searchsorted(np.quantile(z, np.arange(1, n_classes) / n_classes), z)


@pytest.mark.parametrize("seed", range(5))
@pytest.mark.parametrize("n_classes", [2, 7])
def test_a_tree_is_scikit_learns_but_for_how_ties_are_broken(n_classes, seed):
    x, labels = trials(3000, 2, n_classes, seed)
    x, rng = x.round().clip(-2, 2), np.random.default_rng(seed)
    # A leaf is one of a few points, with mixed classes. The splits decide who fills the holes.
    counts = rng.integers(4, size=len(x)) * (x[:, 0] != x[:, 1]) * (x[:, 0] != 1)
    test = rng.uniform(-3, 3, (500, 2))
    votes = tree_votes(x, labels, test, [counts], 2, rng)
    peers = [DecisionTreeClassifier(random_state=n).fit(x, labels, counts) for n in range(10)]
    assert any(np.allclose(votes, peer.predict_proba(test)) for peer in peers)


def test_the_single_tree_is_as_near_to_scikit_learns_as_that_is_to_itself():
    x, labels = trials(1500, 4, 2)
    ours, theirs, again = (
        tree.fit(x[:500], labels[:500]).predict(x[500:])
        for tree in (DecisionTree(0), *(DecisionTreeClassifier(random_state=n) for n in (0, 1)))
    )
    assert (ours == theirs).mean() > (again == theirs).mean() - 0.03 > 0.85


def test_the_forest_is_as_near_to_scikit_learns_as_that_is_to_itself():
    x, labels = trials(500, 9, 3)
    x[:, 1:4] = 0  # Constant features count as tried.
    ours, theirs, again, greedy = (
        forest.fit(x[:200], labels[:200]).predict_proba(x[200:])
        for forest in (
            RandomForest(150, 0),
            RandomForestClassifier(150, random_state=0),
            RandomForestClassifier(150, random_state=1),
            RandomForestClassifier(150, random_state=1, max_features=None),
        )
    )
    allowed = 1.15 * (again - theirs).std()
    assert (ours - theirs).std() < allowed < (greedy - theirs).std()


def test_a_test_trial_gets_the_same_votes_whichever_others_are_tested():
    x, labels = trials(150, 5, 3)
    forest = RandomForest(10, 0).fit(x[:100], labels[:100])
    assert forest.predict_proba(x[100:])[:3].tolist() == forest.predict_proba(x[100:103]).tolist()


def test_where_no_feature_varies_the_forest_names_the_commonest_class():
    forest = RandomForest(50, 0).fit(np.zeros((9, 1)), np.array([4, 8, 8] * 3))
    assert forest.predict(np.ones((2, 1))).tolist() == [8, 8]


@pytest.mark.parametrize("max_rows", [10, 1000])
@pytest.mark.parametrize("decimals", [0, 6])
def test_the_svm_is_scikit_learns(decimals, max_rows, monkeypatch):
    monkeypatch.setattr(svm, "MAX_KERNEL_ROWS", max_rows)
    x, labels = trials(700, 3, 4)
    x = (2 * x).round(decimals) / 3  # Rounding makes many rows alike.
    ours, theirs = (m.fit(x[:400], labels[:400]).predict(x[400:]) for m in (svm.KernelSVC(), SVC()))
    assert (ours == theirs).mean() > 0.99


def test_a_tree_parts_numbers_too_large_for_single_precision():
    x = np.array([[-1e300], [0], [1e300]])
    assert DecisionTree(0).fit(x, np.arange(3)).predict(x).tolist() == [0, 1, 2]
