import pandas as pd
import pytest

from analysis.sections.prediction import compute as prediction_section
from tests.analysis.models.helper import context_of, only
from tests.made_up import made_up_dataset

pytestmark = pytest.mark.slow


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("predict")
    dataset = made_up_dataset(folder, participants=4, trials=12)
    for name, content in prediction_section.run(context_of(dataset, skip=only())).files.items():
        (folder / name).write_bytes(content)
    return folder


def test_it_writes_probabilities_and_may_be_run_again(gazelab, folder):
    for options, n_trials in (((), 48), (["--all-trials"], 96)):
        outcome = gazelab("predict", folder / "level_model.skops", folder / "data", *options)
        assert (outcome.status, outcome.err) == (0, "")
        assert f"{n_trials} trials to" in outcome.out
        table = pd.read_csv(folder / "data/results/predicted_levels.csv")
        assert table.filter(regex=r"p_\d").sum(axis=1).tolist() == pytest.approx([1] * n_trials)
        assert table["simulated"].all()


def test_it_overwrites_no_other_file(gazelab, folder):
    trials = folder / "data/trials.csv"
    before = trials.read_bytes()
    outcome = gazelab("predict", folder, folder / "data", "--out", trials)
    assert (outcome.status, trials.read_bytes()) == (2, before)
    assert "Choose another --out" in outcome.err


@pytest.mark.parametrize(
    ("model", "message"), [("data/trials.csv", "not a gazelab model"), ("data", "no model here")]
)
def test_what_is_no_model_gets_one_message(gazelab, folder, model, message):
    outcome = gazelab("predict", folder / model, folder / "data")
    assert outcome.status == 2
    assert message in outcome.err
