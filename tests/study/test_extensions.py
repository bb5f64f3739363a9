"""Which commands run a study's own code, and what comes of it."""

import json
import shutil

import pandas as pd
import pytest

import analysis
from tests.analysis.models.helper import only
from tests.made_up import made_up_dataset

pytestmark = pytest.mark.slow

CODE = """
from pathlib import Path
from sklearn.dummy import DummyClassifier
from sklearn.neighbors import KNeighborsClassifier
from analysis.features import register_feature
from analysis.models import register_model
from analysis.privacy import register_mapping

Path(__file__).with_name("ran").touch()
register_feature("leftmost_px", lambda trial: trial.fixations["x_px"].min())
register_model("fixed", DummyClassifier(strategy="constant", constant=0))
register_model("too_wide", KNeighborsClassifier(10_000))
register_mapping("square", lambda place: place**2)
"""
QUALITY = ("--only", "quality", "--jobs", 1)


@pytest.fixture(scope="module")
def _recorded(tmp_path_factory):
    folder = tmp_path_factory.mktemp("extended")
    made_up_dataset(folder, participants=4, trials=6)
    return folder


@pytest.fixture
def root(_recorded, tmp_path):
    root = shutil.copytree(_recorded, tmp_path / "study")
    (root / "analysis.py").write_text(CODE, encoding="utf-8")
    settings = f"""
        [session]
        extensions = ["analysis.py"]
        [analysis.prediction]
        folds = 2
        forest_trees = 2
        skip = {json.dumps(only(models=()))}
    """
    (root / "study.toml").write_text(settings, encoding="utf-8")
    return root


def test_a_feature_and_a_model_reach_the_report_and_an_edit_renews_the_cache(gazelab, root):
    def predicted_classes():
        done = gazelab("analyze", root, "--only", "prediction", "--jobs", 1)
        assert (done.status, done.err.count(f"extension {root / 'analysis.py'}")) == (0, 1)
        confusion = pd.read_csv(root / "results/prediction_confusion.csv")
        return set(confusion.query("target == 'binary' and n > 0")["predicted"])

    first = predicted_classes()
    fixations = pd.read_csv(root / "data/fixations.csv")
    leftmost_px = fixations.groupby(["participant", "task", "trial"])["x_px"].min()
    features = pd.read_csv(root / "results/features.csv")
    assert features["leftmost_px"].tolist() == pytest.approx(leftmost_px.tolist())
    report = (root / "results/report.html").read_text(encoding="utf-8")
    assert "The model too_wide is left out where it cannot be fitted" in report
    assert gazelab("predict", root, root / "data", "--out", root / "p.csv").status == 0
    (root / "analysis.py").write_text(CODE.replace("constant=0", "constant=1"), encoding="utf-8")
    assert sorted([*first, *predicted_classes()]) == ["private", "safe"]


def test_no_dataset_and_no_import_runs_code(gazelab, root, tmp_path):
    done = gazelab("analyze", root / "data", *QUALITY)
    assert done.status == 0
    assert "which are not run" in done.err
    disguised = shutil.copytree(root / "data", tmp_path / "sent")
    for name in ("study.toml", "analysis.py"):
        shutil.copy(root / name, disguised)
    gazelab("analyze", disguised, *QUALITY)
    with (root / "study.toml").open("a", encoding="utf-8") as file:
        file.write('[analysis.privacy]\nmapping = "square"\n')
    table, settings = root / "data/fixations.csv", root / "study.toml"
    assert gazelab("import", table, "--out", tmp_path / "new", "--settings", settings).status == 0
    assert "leftmost_px" not in analysis.trial_table(analysis.load_dataset(root))
    assert not list(tmp_path.rglob("ran"))


def test_a_feature_that_fails_names_its_trial(gazelab, root):
    (root / "analysis.py").write_text(CODE.replace(".min()", ""), encoding="utf-8")
    done = gazelab("analyze", root, *QUALITY)
    assert done.status == 2
    assert "The feature 'leftmost_px' failed on trial 1 of free_viewing of 001" in done.err
