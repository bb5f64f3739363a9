import numpy as np
import pandas as pd
import pytest

import analysis
from stimuli_tools.common.errors import InputError
from tests.analysis.features.tiny import FIXATIONS, keyed, tiny

pytestmark = pytest.mark.slow

BOXES = {"x_px": [0, 300, 900], "y_px": 0, "width_px": 200, "height_px": [200, 600, 10]}


def two_sets(**trials):
    """Trial 1 has the areas a, b and c on its screen. In trial 2, a and b have changed places."""
    aois = [
        pd.DataFrame(BOXES | {"aoi": list(names), "aoi_set": names, "category": list("xxy")})
        for names in ("abc", "bac")
    ]
    return tiny(
        trials={"trial": [1, 2], "aoi_set": ["abc", "bac"]} | trials,
        aois=pd.concat(aois),
        fixations=pd.concat([FIXATIONS.assign(trial=1), FIXATIONS.assign(trial=2)]),
    )


def by_area(table, column):
    return table.pivot(index="trial", columns="aoi", values=column).to_numpy(float)


def test_areas_on_the_screen_differ_between_trials():
    table = analysis.area_table(two_sets(category="mine", word=["u", "v"]))
    np.testing.assert_array_equal(by_area(table, "dwell_ms"), [[300, 500, 0], [500, 300, 0]])
    np.testing.assert_array_equal(by_area(table, "revisits")[0], [1, 0, np.nan])
    last = table.iloc[-1][["category", "var_category", "word", "excluded"]]
    assert last.tolist() == ["y", "mine", "v", False]


def test_a_window_cuts_fixations_and_knows_nothing_of_a_trial_that_is_over():
    # The fixations last from 0 to 100, 150 to 350, 400 to 700 and 800 to 1000 ms.
    data = two_sets(stimulus_duration_ms=[1000, 200])
    areas, trials = (f(data, (200, 800)) for f in (analysis.area_table, analysis.trial_table))
    np.testing.assert_array_equal(by_area(areas, "dwell_ms"), [[0, 450, 0], [np.nan] * 3])
    assert by_area(areas, "first_fixation_ms")[0, 1] == 200
    names = ["fixation_count", "fixation_rate_hz", "fixation_duration_mean_ms"]
    np.testing.assert_allclose(trials[names], [[2, 2 / 0.6, 300], [np.nan] * 3])
    assert not trials["excluded"].any()


def test_windows_that_meet_add_up_to_the_whole():
    data = analysis.example_dataset()
    parts = [analysis.area_table(data, w)["dwell_ms"] for w in [(0, 333), (333, np.inf), None]]
    np.testing.assert_allclose(parts[0] + parts[1], parts[2])


@pytest.mark.parametrize("window_ms", [(500, 100), (-200, 0), 500, (0, np.nan), ("a", "b")])
def test_a_bad_window_is_refused(window_ms):
    with pytest.raises(InputError, match="is no window"):
        analysis.trial_table(tiny(), window_ms)


def test_fixations_without_times_have_no_window():
    with pytest.raises(InputError, match="no start times"):
        analysis.area_table(tiny(fixations=FIXATIONS.drop(columns="start_ms")), (0, 100))


NAMED = {"trials": {"aoi_set": ["s"]}, "aois": {"aoi": ["a", "b", "c"], "aoi_set": "s"}}


@pytest.mark.parametrize(
    ("duration_ms", "dwell_ms"), [([10, 20, 30, 40], [40, 20, 0]), (np.nan, [np.nan] * 3)]
)
def test_fixations_that_only_name_their_area(duration_ms, dwell_ms):
    fixations = {"aoi": ["a", "b", "a", None], "duration_ms": duration_ms}
    table = analysis.area_table(tiny(**NAMED, fixations=fixations))
    assert table["fixation_count"].tolist() == [2, 1, 0]
    np.testing.assert_array_equal(table["dwell_ms"], dwell_ms)
    assert not table["excluded"].any()


def test_samples_that_only_name_their_area(tmp_path):
    time_ms = [-4, 0, 4, 8, 12, 500, 504, 508]
    samples = keyed({"time_ms": time_ms, "aoi": [*"aaabb", None, *"aa"]})
    samples["phase"] = np.where(samples["time_ms"] < 0, "before", "stimulus")
    samples.assign(left_x_px=np.nan, left_y_px=np.nan).to_parquet(tmp_path / "p.parquet")
    data = tiny(sample_files={"p": tmp_path / "p.parquet"}, **NAMED)
    table = analysis.area_table(data)
    assert table["dwell_ms"].tolist() == [16, 8, 0]
    assert table["fixation_count"].isna().all()
    assert not table["excluded"].any()
    assert analysis.area_table(data, (4, 508))["dwell_ms"].tolist() == [8, 8, 0]


def test_a_validation_that_was_not_enforced_excludes_nothing():
    people = {"participant": ["pilot", "real"]}
    calibrations = people | {"decision": ["not enforced", "overridden"], "error_deg": 9}
    table = analysis.trial_table(tiny(trials=people, calibrations=calibrations))
    assert table["excluded"].tolist() == [False, True]


def test_a_lists_own_blocks_keep_their_name():
    assert list(analysis.trial_table(two_sets(block=["early", "late"]))["block"]) == [
        "early",
        "late",
    ]
