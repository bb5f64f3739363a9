from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from sklearn.impute import SimpleImputer
from sklearn.linear_model import LogisticRegression
from sklearn.model_selection import LeaveOneGroupOut, cross_val_score
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import StandardScaler

from analysis import area_table, trial_table
from analysis.dataset.tables import DatasetInfo
from analysis.features import FEATURES, gaze_map, scanpath_similarity, trial_features
from analysis.features.settings import FeatureSettings
from analysis.sections.context import Context
from stimuli_tools.geometry import Screen
from tests.analysis.features.tiny import FIXATIONS, tiny


def first_trial(dataset, **settings):
    return trial_features(dataset, FeatureSettings(**settings)).iloc[0]


def assert_features(row, **expected):
    assert row[list(expected)].to_dict() == pytest.approx(expected, nan_ok=True)


def test_features_of_a_plain_fixation_table():
    assert_features(
        first_trial(tiny(fixations=FIXATIONS)),
        fixation_count=4,
        fixation_rate_hz=4,
        fixation_duration_mean_ms=200,
        fixation_duration_sd_ms=np.sqrt(20000 / 3),
        fixation_duration_early_ms=150,
        fixation_duration_late_ms=250,
        dispersion_px=np.sqrt(150**2 + 30000),
        scanpath_length_px=1200,
        step_mean_px=400,
        step_late_minus_early_px=350 - 500,
        stationary_entropy_bits=1.5,
        transition_entropy_bits=0,
        pupil_mean=1000,
        **dict.fromkeys(["saccade_count", "blink_count", "blink_rate_hz"], np.nan),
        **dict.fromkeys(["dispersion_deg", "scanpath_length_deg", "private_dwell_share"], np.nan),
    )


def test_transition_entropy_weighs_each_cell_by_its_departures():
    # From A go two moves, to B and to C; from B and from C, one each.
    fixations = {"x_px": [0, 200, 0, 400, 0], "y_px": 0, "duration_ms": 100}
    assert first_trial(tiny(fixations=fixations))["transition_entropy_bits"] == 0.5


def test_degrees_and_rates_use_the_screen_and_the_time_shown():
    screen = Screen(width_px=1000, height_px=1000, width_mm=1000, height_mm=1000, distance_mm=500)
    move = {"x_px": [500, 500], "y_px": 500, "end_x_px": [1000, 500], "end_y_px": [500, 0]}
    dataset = tiny(
        DatasetInfo(screen=screen),
        trials={"stimulus_duration_ms": [4000]},
        fixations={"x_px": [500, 1000], "y_px": 500, "duration_ms": 100},
        saccades=move | {"amplitude_deg": [np.nan, 15]},
    )
    assert_features(
        first_trial(dataset),
        scanpath_length_deg=45,
        dispersion_deg=22.5,
        fixation_rate_hz=0.5,
        saccade_amplitude_mean_deg=30,
        saccade_horizontal_share=0.5,
    )


def test_what_one_fixation_or_none_cannot_define_is_nan():
    features = trial_features(tiny(trials={"trial": [1, 2]}, fixations=FIXATIONS[:1]))
    undefined = ["fixation_duration_sd_ms", "dispersion_px", "scanpath_length_px"]
    assert_features(features.iloc[0], fixation_count=1, **dict.fromkeys(undefined, np.nan))
    assert features.loc[1, list(FEATURES)].isna().all()


def test_zero_is_counted_only_where_events_were_looked_for():
    both = {"participant": ["p", "p", "q"], "trial": [1, 2, 1], "duration_ms": 100}
    one = {"duration_ms": [50]}
    features = trial_features(tiny(trials=both, fixations=both, saccades=one, blinks=one))
    np.testing.assert_array_equal(features["saccade_count"], [1, 0, np.nan])
    np.testing.assert_array_equal(features["blink_count"], [1, 0, 0])


def test_a_cut_blink_is_counted_but_not_timed():
    blinks = {"duration_ms": [4, 200], "clipped": [True, False]}
    row = first_trial(tiny(fixations=FIXATIONS, blinks=blinks))
    assert_features(row, blink_count=2, blink_duration_mean_ms=200)


def test_two_eyes_count_once_and_only_the_stimulus_phase_counts():
    left, right = FIXATIONS.assign(eye="left"), FIXATIONS.assign(eye="right", pupil=5)
    fixations = pd.concat([right, left, left.assign(phase="rating")])
    blinks = {"eye": ["right"], "duration_ms": 100}
    dataset = tiny(fixations=fixations, blinks=blinks)
    assert_features(first_trial(dataset), fixation_count=4, pupil_mean=1000, blink_count=0)
    assert_features(first_trial(dataset, preferred_eye="right"), pupil_mean=5, blink_count=1)
    left_mostly_lost = tiny(fixations=pd.concat([left[:1], right]))
    assert_features(first_trial(left_mostly_lost), fixation_count=4, pupil_mean=5)


def test_order_comes_from_the_times_or_else_from_the_table():
    for fixations in (FIXATIONS.iloc[[2, 0, 3, 1]], FIXATIONS.drop(columns="start_ms")):
        assert_features(
            first_trial(tiny(fixations=fixations)),
            scanpath_length_px=1200,
            fixation_duration_early_ms=150,
        )


def test_gaze_only_features_of_a_trial_do_not_depend_on_other_trials(study):
    names = [name for name, feature in FEATURES.items() if feature.gaze_only]
    alone = replace(study, trials=study.trials.iloc[[5]].reset_index(drop=True))
    pd.testing.assert_series_equal(
        trial_features(alone).iloc[0][names],
        trial_features(study).iloc[5][names],
        check_names=False,
    )


def test_scanpath_similarity():
    assert scanpath_similarity(list("kitten"), list("sitting")) == pytest.approx(1 - 3 / 7)
    assert scanpath_similarity([1, 2], [1, 2]) == 1
    assert np.isnan(scanpath_similarity([], [1]))


def test_trials_are_compared_with_other_viewers_of_the_same_stimulus():
    paths = {"a": FIXATIONS, "b": FIXATIONS, "c": FIXATIONS[:2], "d": FIXATIONS}
    dataset = tiny(
        trials={"participant": list(paths), "stimulus": ["s", "s", "s", "other"]},
        fixations=pd.concat(path.assign(participant=who) for who, path in paths.items()),
    )
    similarity = trial_features(dataset)["scanpath_similarity"]
    np.testing.assert_allclose(similarity, [0.75, 0.75, 0.5, np.nan])


def test_gaze_map_keeps_each_fixations_weight():
    density = gaze_map([0.0, 0.76, np.nan, 1.5], [0.0, 0.52, 0.5, 0.5], [1, 3, 9, 9], (40, 30))
    assert density.shape == (30, 40)
    assert np.unravel_index(density[:, 20:].argmax(), (30, 20)) == (15, 10)
    assert (density[:, :20].sum(), density.sum()) == pytest.approx((0.25, 1))
    np.testing.assert_allclose(gaze_map([], [], None, (2, 2)), 0.25)


def test_real_fixations_tell_searching_from_counting(shared_data):
    names = {"ParticipantID": "participant", "Trial": "trial", "Duration": "duration_ms"}
    names |= {"StartTime": "start_ms", "PositionX": "x_px", "PositionY": "y_px"}
    fixations = pd.read_csv(shared_data / "aarhus2021/fixations.csv").rename(columns=names)
    trials = fixations[["participant", "trial", "SearchOrCount"]].drop_duplicates()
    context = Context(tiny(trials=trials, fixations=fixations))
    scores = cross_val_score(
        make_pipeline(SimpleImputer(), StandardScaler(), LogisticRegression()),
        context.viewing[context.feature_names].to_numpy(),
        context.viewing["SearchOrCount"] == "Search",
        groups=context.viewing["participant"].factorize()[0],
        cv=LeaveOneGroupOut(),
    )
    assert scores.mean() > 0.89


def test_a_fixation_that_an_edge_cut_counts_and_dwells_but_has_no_duration():
    box = {"aoi": ["all"], "x_px": 0, "y_px": 0, "width_px": 900, "height_px": 900}
    data = tiny(fixations=FIXATIONS.assign(clipped=[True, False, None, True]), aois=box)
    assert_features(
        first_trial(data),
        fixation_count=4,
        fixation_duration_mean_ms=250,
        fixation_duration_early_ms=200,
        fixation_duration_late_ms=300,
    )
    assert_features(area_table(data).iloc[0], dwell_ms=800, fixation_duration_mean_ms=250)
    # The window leaves the second fixation whole, and 100 ms of the third.
    assert_features(
        area_table(data, (120, 500)).iloc[0], dwell_ms=300, fixation_duration_mean_ms=200
    )


def test_a_trial_that_the_operator_excluded_does_not_count_towards_the_mean_loss():
    trials = {"trial": [1, 2], "data_loss": [0.0, 0.9], "operator_exclusion": [None, "sneezed"]}

    table = trial_table(tiny(trials=trials))

    assert table["excluded"].tolist() == [False, True]


def test_a_map_of_very_many_fixations_is_the_sum_of_its_parts():
    rng = np.random.default_rng(0)
    x, y, weights = rng.beta(2, 5, 30_000), rng.beta(5, 1, 30_000), rng.uniform(1, 9, 30_000)
    parts = zip(*(np.split(each, 3) for each in (x, y, weights)), strict=True)
    summed = sum(part[2].sum() * gaze_map(*part, (40, 30)) for part in parts) / weights.sum()

    np.testing.assert_allclose(gaze_map(x, y, weights, (40, 30)), summed, atol=summed.max() / 1000)
