"""What an analyst meets in a notebook: how things print, and the usual slips."""

from pathlib import Path

import pytest

import analysis
from analysis.features import FEATURES, register_feature
from analysis.sections.runner import Outcome
from stimuli_tools.common.errors import InputError

DATA = analysis.example_dataset()


@pytest.mark.parametrize(
    ("slip", "message"),
    [
        (lambda: analysis.plot.heatmap("data", "scene01"), "Give a Dataset, not a str"),
        (lambda: analysis.plot.scanpath(Path("data"), "p01", "viewing", 1), "Give a Dataset"),
        (lambda: analysis.plot.heatmap(DATA, "scene01.jpg"), "Did you mean 'scene01'"),
        (lambda: analysis.plot.time_course(DATA), "Give a table, not a Dataset"),
        (lambda: analysis.stats.default_test(DATA, "rating", "condition"), "trial_table"),
        (lambda: analysis.stats.mixed_model(DATA, "rating ~ condition"), "trial_table"),
        (lambda: analysis.trial_table(DATA, settings={"exclusion": {}}), "settings is a dict"),
        (lambda: DATA.select("fixation_count > 3"), "rows of trial_table"),
        (lambda: DATA.select(DATA.fixations["x_px"] > 0), "for each row of the trials"),
    ],
)
def test_a_slip_gets_a_message(slip, message):
    with pytest.raises(InputError, match=message):
        slip()


def test_trials_can_be_selected_by_a_mask():
    assert set(DATA.select(DATA.trials["trial"] > 10).fixations["trial"]) == {11, 12}


def test_an_option_in_an_error_is_also_spelled_for_python(tmp_path):
    (file := tmp_path / "p01.csv").write_text("trial,a,b,duration_ms\n1,400,300,250\n")
    with pytest.raises(InputError) as error:
        analysis.import_files(file, tmp_path / "data")
    assert error.value.__notes__ == ['In Python, --column is column={"x_px": "NAME"}']


def test_what_an_import_assumed_is_said(tmp_path, caplog):
    (file := tmp_path / "p01.csv").write_text("trial,x_px,y_px,duration_ms\n1,400,300,250\n")
    data = analysis.import_files(file, tmp_path / "data")
    assert "no participant column" in caplog.text
    assert "info.notes" in repr(data)


def test_an_outcome_prints_a_line_for_each_finding():
    outcome = Outcome(Path("report.html"), ["A.", "B."], {"areas": "No areas."}, {}, [], False)
    assert repr(outcome) == "Report report.html\n  A.\n  B.\n  Skipped areas. No areas."


def test_a_feature_of_all_trials_at_once_equals_one_of_each(monkeypatch):
    for name in ("each_px", "all_px"):  # So that both are taken out again.
        monkeypatch.setitem(FEATURES, name, None)
        monkeypatch.setitem(FEATURES.origins, name, None)
        del FEATURES[name]
    register_feature("each_px", lambda trial: trial.fixations["x_px"].min())
    register_feature(
        "all_px", lambda trials: trials.fixations.groupby(level=0)["x_px"].min(), all_at_once=True
    )
    table = analysis.trial_table(DATA.select("participant == 'p01'"))
    leftmost_px = DATA.fixations[DATA.fixations["participant"] == "p01"].groupby("trial")["x_px"]
    assert list(table["each_px"]) == list(table["all_px"]) == list(leftmost_px.min())
