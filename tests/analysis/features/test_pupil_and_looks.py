"""Time courses of made-up samples, whose true curves are known."""

import numpy as np
import pandas as pd
import pytest

from analysis import AnalysisSettings, area_table, time_course, trial_table
from analysis.dataset.tables import DatasetInfo
from stimuli_tools.common.errors import InputError
from tests.analysis.features.tiny import keyed, tiny

pytestmark = pytest.mark.slow

TIME_MS = np.arange(-500, 3000, 4.0)
RESPONSE = np.interp(TIME_MS, [400, 1200], [0, 1])


def recorded(folder, *trials, unit=None, **tables):
    phase = np.where(TIME_MS < 0, "fixation", "stimulus")
    parts = [
        keyed({"trial": number, "phase": phase, "time_ms": TIME_MS} | columns)
        for number, columns in enumerate(trials, start=1)
    ]
    pd.concat(parts).to_parquet(folder / "p.parquet")
    info = DatasetInfo(equipment={"pupil_unit": unit} if unit else {})
    numbers = {"trial": range(1, len(trials) + 1), "stimulus_duration_ms": 3000}
    return tiny(info, {"p": folder / "p.parquet"}, trials=numbers, **tables)


def lost(values, start_ms, end_ms):
    return np.where((start_ms <= TIME_MS) & (end_ms > TIME_MS), np.nan, values)


def late(course):
    return course[course["time_ms"] > 2000].groupby("trial")["pupil"].mean().tolist()


@pytest.mark.parametrize(
    ("unit", "baseline", "expected", "label"),
    [
        ("mm", None, [0.3, 0.3, 0.3], "mm"),
        (None, None, [7.5, 7.5, 7.5], "%"),
        (None, "subtract", [0.3, 0.3, 0.3], "tracker units"),
        ("mm", "divide", [10, 7.5, 5], "%"),
        ("mm", "none", [3.3, 4.3, 6.3], "mm"),
    ],
)
def test_each_kind_of_baseline(tmp_path, unit, baseline, expected, label):
    trials = ({"left_pupil": size + 0.3 * RESPONSE} for size in (3, 4, 6))
    course = time_course(recorded(tmp_path, *trials, unit=unit), "pupil", baseline=baseline)
    assert late(course) == pytest.approx(expected, abs=1e-3)
    assert course.attrs["unit"] == label


def test_the_baseline_may_be_any_window_and_may_hold_a_blink(tmp_path):
    size = 4 + RESPONSE
    blinks = lost(size, -250, -50), lost(size, -480, -150)
    data = recorded(tmp_path, *({"left_pupil": each} for each in blinks), unit="mm")
    assert late(time_course(data, "pupil")) == pytest.approx([1, 1], abs=1e-3)
    halfway = time_course(data, "pupil", baseline_ms=(700, 904))
    assert late(halfway) == pytest.approx([0.5, 0.5], abs=1e-3)
    with pytest.raises(InputError, match="Did you mean 'subtract'"):
        time_course(data, "pupil", baseline="subtractive")


def test_the_mean_of_both_eyes_has_no_step_where_one_is_lost(tmp_path):
    eyes = {"left_pupil": lost(4 + 0.2 * RESPONSE, 1500, 2600), "right_pupil": 5 + 0.4 * RESPONSE}
    course = time_course(recorded(tmp_path, eyes, unit="mm"), "pupil").query("time_ms > 1500")
    assert list(course["pupil"]) == pytest.approx([0.3] * len(course), abs=2e-3)
    assert not course["interpolated"].any()


def test_smoothing_removes_fast_noise_and_can_be_switched_off(tmp_path):
    hum = 0.02 * np.sin(2 * np.pi * 12 * TIME_MS / 1000)
    data = recorded(tmp_path, {"left_pupil": 4 + hum}, unit="mm")
    raw = AnalysisSettings(features={"pupil_smoothing_hz": 0})
    sds = [
        time_course(data, "pupil", 8, window_ms=(0, 2000), settings=s)["pupil"].std()
        for s in (raw, None)
    ]
    assert sds == pytest.approx([0.02 / np.sqrt(2), 0], abs=5e-4)


def test_gaze_position_is_taken_out_and_an_effect_that_goes_with_it_stays(tmp_path):
    rng, trials = np.random.default_rng(0), []
    for is_low in [False, True] * 6:
        # The camera sees the pupil 5% smaller at 500 px lower. Low trials truly widen it by 2%.
        y_px = np.where(
            TIME_MS < 0, 500, rng.normal(300 + 400 * is_low, 100, 12)[(TIME_MS // 300).astype(int)]
        )
        size = (1 + 0.02 * is_low * RESPONSE) * np.exp(-0.05 * y_px / 500)
        trials.append({"left_x_px": 900.0, "left_y_px": y_px, "left_pupil": 1000 * size})
    data = recorded(tmp_path, *trials)
    course = late(time_course(data, "pupil"))
    assert course == pytest.approx([0, 2] * 6, abs=0.15)
    plain = AnalysisSettings(features={"pupil_gaze_correction": False})
    high, low = np.reshape(late(time_course(data, "pupil", settings=plain)), (-1, 2)).mean(axis=0)
    assert low < high - 1
    adjusted = trial_table(data)["pupil_change_adjusted_percent"]
    assert list(adjusted) == pytest.approx([0, 2 * RESPONSE[TIME_MS >= 0].mean()] * 6, abs=0.15)

    # A drift in the low trials that the user has shifted back changes nothing.
    drifts_px = np.array([0.0, 600.0] * 6)
    for trial, drift_px in zip(trials, drifts_px, strict=True):
        trial["left_y_px"] = trial["left_y_px"] + drift_px
    drifted = recorded(tmp_path, *trials)
    drifted.trials[["shift_x_px", "shift_y_px"]] = np.c_[0 * drifts_px, -drifts_px]
    assert list(trial_table(drifted)[adjusted.name]) == pytest.approx(list(adjusted), abs=1e-4)
    assert late(time_course(drifted, "pupil")) == pytest.approx(course, abs=1e-4)


@pytest.fixture
def listening(tmp_path):
    """Named samples. From 1 s on: 300 ms on the cat, 200 on nothing, then 1,000 lost."""
    aoi = np.where((TIME_MS >= 1000) & (TIME_MS < 1300), "cat", None)
    tracked = (TIME_MS < 1500) | (TIME_MS >= 2500)
    return recorded(tmp_path, {"aoi": aoi, "tracked": tracked}, aois={"aoi": ["cat"]})


def test_looks_are_a_share_of_the_tracked_samples(listening):
    course = time_course(listening, "looks", 1000).set_index("time_ms")
    assert list(course["samples_on"]) == [0, 75, 0]
    assert list(course["samples_tracked"]) == [250, 125, 125]
    assert (course["looks"][1500], course["elog"][1500]) == pytest.approx(
        (0.6, np.log(75.5 / 50.5))
    )
    assert time_course(listening, "looks", 500)["looks"].isna().tolist() == [0, 0, 0, 1, 1, 0]
    assert area_table(listening)["dwell_share"][0] == pytest.approx(300 / 2000)


def test_data_loss_is_judged_in_the_window(listening):
    windows = None, (0, 1500), (1000, 3000)
    losses = [trial_table(listening, window)["eye_data_loss"][0] for window in windows]
    assert losses == pytest.approx([1 / 3, 0, 0.5])
    reasons = [time_course(listening, "looks", window_ms=w)["excluded"][0] for w in windows[1:]]
    assert reasons == [False, True]


def test_without_samples_a_blink_or_a_long_gap_is_untracked_and_a_saccade_is_not():
    box = {"aoi": ["a"], "x_px": 0, "y_px": 0, "width_px": 10, "height_px": 10}
    starts_ms = [0, 200, 450, 900]
    data = tiny(
        fixations={
            "start_ms": starts_ms,
            "duration_ms": [150, 200, 100, 100],
            "x_px": 5,
            "y_px": 5,
        },
        blinks={"start_ms": [410], "duration_ms": 30},
        aois=box,
    )
    assert time_course(data, "looks", 1000)["looks"][0] == pytest.approx(550 / 600)
