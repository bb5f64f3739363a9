import runpy
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

from analysis.events import EventSettings, detect_events, label_samples
from analysis.events.detect import DETECTORS
from analysis.events.trace import velocity
from stimuli_tools.common.errors import InputError
from stimuli_tools.geometry import GAZE3P_SCREEN
from tests.analysis.events.scripted import between, scripted_gaze


def count(labels, kind):
    return np.sum(np.diff(np.r_[0, labels == kind]) == 1)


@pytest.mark.parametrize("rate_hz", [30, 60, 120, 250, 500, 1000, 2000])
@pytest.mark.parametrize("noise_deg", [0, 0.02, 0.1])
def test_finds_each_saccade_at_any_rate_and_noise(rate_hz, noise_deg):
    labels = label_samples(*scripted_gaze(rate_hz, noise_deg))
    assert (count(labels, "saccade"), count(labels, "fixation")) == (5, 6)


@pytest.mark.parametrize("clock", ["whole milliseconds", "jitter", "bursts", "absent rows"])
def test_uneven_times_change_nothing(clock):
    rng = np.random.default_rng(1)
    time_ms, x, y = scripted_gaze(2000 if clock == "whole milliseconds" else 250)
    kept = rng.random(len(x)) > (0.2 if clock == "absent rows" else 0)
    time_ms = {
        "whole milliseconds": np.floor(time_ms),
        "jitter": time_ms + rng.uniform(-1.9, 1.9, len(x)),
        "bursts": time_ms // 16 * 16 + time_ms % 16 / 100,
    }.get(clock, time_ms)
    labels = label_samples(time_ms[kept], x[kept], y[kept])
    assert (count(labels, "saccade"), count(labels, "fixation")) == (5, 6)


def test_the_swing_after_a_saccade_is_an_oscillation():
    time_ms, x, y = scripted_gaze()
    after_ms = np.clip(time_ms - 440, 0, 30)
    labels = label_samples(time_ms, x - 0.5 * np.sin(np.pi * after_ms / 30) ** 2, y)
    assert set(labels[between(time_ms, 404, 436)]) == {"saccade"}
    assert set(labels[between(time_ms, 458, 466)]) == {"pso"}
    assert count(labels, "saccade") == 5


def test_the_lids_movement_around_a_blink_is_lost_and_no_saccade():
    time_ms, x, y = scripted_gaze()
    y += np.interp(time_ms, [540, 570, 670, 720], [0, 6, 6, 0])
    x[between(time_ms, 570, 670)] = np.nan
    labels = label_samples(time_ms, x, y)
    assert set(labels[between(time_ms, 544, 716)]) == {"lost"}
    assert set(labels[between(time_ms, 460, 530) | between(time_ms, 730, 830)]) == {"fixation"}
    assert count(labels, "saccade") == 5


def test_spikes_and_a_rush_away_and_back_are_no_saccades():
    time_ms, x, y = scripted_gaze()
    x[[50, 100, 101]] += 1.5
    y += np.interp(time_ms, [1000, 1030, 1070], [0, 10, 0])
    labels = label_samples(time_ms, x, y)
    assert count(labels, "saccade") == 5
    assert labels[time_ms == 1030] == "lost"


@pytest.mark.parametrize("rate_hz", [60, 500])
def test_a_minute_of_heavy_noise_on_one_axis_has_few_saccades(rate_hz):
    x, y = np.random.default_rng(0).normal(0, (0.5, 0.1), (60 * rate_hz, 2)).T
    assert count(label_samples(np.arange(len(x)) * 1000 / rate_hz, x, y), "saccade") < 20


def test_an_instant_jump_is_a_saccade():
    labels = label_samples(np.arange(600), np.repeat([0.0, 20.0], 300), np.zeros(600))
    assert (count(labels, "saccade"), count(labels, "fixation")) == (1, 2)


def test_a_long_recording_may_turn_noisy():
    quiet, noisy = (np.tile(scripted_gaze(500, sd)[1:], 20) for sd in (0.005, 0.15))
    x, y = np.hstack([quiet, quiet, noisy])
    # Each repeat has five saccades, and one more back to its start.
    assert count(label_samples(2 * np.arange(len(x)), x, y), "saccade") == pytest.approx(359, abs=8)


@pytest.mark.parametrize("detector", DETECTORS)
@pytest.mark.parametrize(
    ("x", "expected"),
    [([], []), ([np.nan] * 9, ["lost"] * 9), ([1.0] * 99, ["fixation"] * 99)],
)
def test_empty_lost_and_constant_input(detector, x, expected):
    labels = label_samples(2 * np.arange(len(x)), x, x, EventSettings(detector=detector))
    assert list(labels) == expected


@pytest.mark.parametrize(
    ("time_ms", "message"),
    [
        ([0, 2, 1], "from 2 to 1 at sample 2"),
        ([0, np.nan, 4], "no time missing"),
        ([0, 0.002, 0.004], "in seconds"),
        ([0, 2], "shapes"),
    ],
)
def test_bad_times_are_refused(time_ms, message):
    with pytest.raises(InputError, match=message):
        label_samples(time_ms, [0, 0, 0], [0, 0, 0])


@given(
    st.lists(
        st.tuples(
            st.sampled_from([0, 0.5, 2, 33, 5000]),
            st.floats(-40, 40) | st.just(np.nan) | st.just(0.0),
        ),
        max_size=120,
    ),
    st.sampled_from(list(DETECTORS)),
)
def test_any_recording_gives_whole_labels_and_ordered_events(samples, detector):
    steps_ms, x = np.array(samples).reshape(-1, 2).T
    time_ms, given_x, settings = steps_ms.cumsum(), x.copy(), EventSettings(detector=detector)
    labels = label_samples(time_ms, x, x / 2, settings)
    assert len(labels) == len(x)
    assert (labels[np.isnan(x)] == "lost").all()
    np.testing.assert_array_equal(x, given_x)
    events = detect_events(time_ms, *GAZE3P_SCREEN.to_px(x, x / 2), None, GAZE3P_SCREEN, settings)
    assert (np.diff(events[["start_ms", "end_ms"]].to_numpy().ravel()) >= 0).all()
    assert events.query("kind == 'fixation'")["x_px"].notna().all()


@pytest.mark.parametrize("reach", [1, 3, 50])
def test_velocity_of_a_steady_movement_holds_up_to_the_edges_of_a_gap(reach):
    time_ms = np.cumsum(np.tile([1.9, 2.1], 20))
    x = np.where(np.arange(40) == 20, np.nan, 0.003 * time_ms)
    *_, speed = velocity(time_ms, x, 0.004 * time_ms, reach, 2.0)
    expected = np.where(np.isin(np.arange(40), [19, 20, 39]), np.nan, 5)
    np.testing.assert_allclose(speed, expected, rtol=1e-5)


@pytest.mark.parametrize(
    ("changes", "fixation", "saccade"),
    [
        ({}, 0.87, 0.89),
        ({"noise_deg": 0.1}, 0.84, 0.87),
        ({"noise_deg": 0.5}, 0.72, 0.8),
        ({"loss": 0.3}, 0.85, 0.87),
        ({"rate_hz": 2000}, 0.86, 0.87),
        ({"rate_hz": 60}, 0.78, 0.72),
    ],
)
def test_agrees_with_the_coders_of_the_lund_recordings(shared_data, changes, fixation, saccade):
    recordings = pd.read_csv(shared_data / "lund2013/images.csv").groupby("recording")
    benchmark = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks/detector_agreement.py"))
    degraded, labelled, kappas = (benchmark[name] for name in ("degraded", "labelled", "kappas"))
    rng = np.random.default_rng(0)
    samples = labelled([degraded(rows, rng, **changes) for _, rows in recordings], "adaptive")
    kappa = kappas(samples.query("scored"), ["coder_ra", "coder_mn"])
    assert kappa["fixation"] >= fixation
    assert kappa["saccade"] >= saccade
