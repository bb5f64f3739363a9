import numpy as np
import pytest
from sklearn.dummy import DummyRegressor

from analysis.models import classifiers, register_model
from analysis.sections.prediction import grid
from analysis.sections.prediction.targets import find_targets
from analysis.sections.prediction.viewing import Viewing
from tests.analysis.models.helper import context_of


@pytest.fixture
def regressor():
    register_model("mine", DummyRegressor(strategy="constant", constant=2.2))
    yield classifiers.MODELS["mine"]
    del classifiers.MODELS["mine"], classifiers.MODELS.origins["mine"]


def test_a_regressor_names_the_nearest_class_that_it_saw(regressor):
    class Rows:
        table = np.zeros((3, 1))

    assert list(regressor.fit_and_predict(Rows, np.array([0, 3, 6]), Rows, None, 0)) == [3, 3, 3]


def test_a_regressor_runs_only_where_the_classes_have_an_order(regressor, dataset):
    viewing = Viewing(context_of(dataset))
    cells = grid.plan_cells(viewing, find_targets(viewing))
    assert {cell.target.name for cell in cells if "mine" not in cell.models} == {"identity"}
    assert any("mine is left out for identity" in note for note in viewing.notes)
