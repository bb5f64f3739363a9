"""Areas that move, and gaze that follows them. Expected values are worked out by hand."""

from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

import analysis
from analysis.dataset import sharing
from analysis.dataset.sample_events import events_of_samples
from analysis.dataset.tables import DatasetInfo, conform
from analysis.dataset.tidy import write_samples
from analysis.events import EventSettings
from stimuli_tools.geometry import Screen
from tests.analysis.features.tiny import keyed, tiny

SCREEN = Screen(width_px=1920, height_px=1080, width_mm=531, height_mm=299, distance_mm=700)
TRIALS = {"trial": [1], "stimulus": "s", "stimulus_duration_ms": 2000}
STARE = {"start_ms": [0], "duration_ms": 2000, "x_px": 550, "y_px": 550}
SQUARE = {"width_px": 100, "height_px": 100}
FLIPS_MS = np.arange(0, 2000, 10.0)


def keyframes(time_ms, x_px, **more):
    return {"aoi": "car", "time_ms": time_ms, "x_px": x_px, "y_px": 500, **SQUARE, **more}


def sliding(x_px, **tables):
    """An item of 100 px with an area in its left half."""
    item = {"image": "dot", "name": "dot", "y_px": 500}
    return tiny(
        DatasetInfo(screen=SCREEN),
        **{"trials": TRIALS} | tables,
        placements={"stimulus": ["s"], "x_px": x_px[0], **item, **SQUARE},
        aois={"image": ["dot"], "aoi": "rear", "x_px": 0, "y_px": 0, **SQUARE, "width_px": 50},
        frames={"time_ms": FLIPS_MS, "x_px": x_px, **item},
    )


def measured(data, **options):
    return analysis.area_table(data, **options).set_index("aoi")


def test_an_area_between_keyframes_has_the_time_in_which_it_passes_under_gaze():
    # Its left edge is from 450 to 550 between 900 and 1100 ms.
    data = tiny(trials=TRIALS, fixations=STARE, aois=keyframes([2000, 0], [1000, 0]))
    car = measured(data).loc["car"]
    assert car[["dwell_ms", "first_fixation_ms", "dwell_share"]].tolist() == pytest.approx(
        [200, 900, 0.1]
    )
    assert car[["fixation_count", "fixations_before", "revisits"]].tolist() == [1, 0, 0]
    assert measured(data, window_ms=(1000, 2000)).at["car", "dwell_ms"] == 100
    course = analysis.time_course(data, "looks", 500)
    assert course["looks"].tolist() == pytest.approx([0, 0.2, 0.2, 0])
    assert analysis.fixation_table(data)["aoi"].tolist() == ["car"]
    assert data.screen_areas()[["time_ms", "x_px"]].to_numpy().tolist() == [[0, 0], [2000, 1000]]


def test_a_keyframe_without_a_size_takes_the_area_away():
    aois = keyframes([0, 300, 1000, 1500], 500, width_px=[0, 100, 0, 100])
    car = measured(tiny(trials=TRIALS, fixations=STARE, aois=aois)).loc["car"]
    assert car[["dwell_ms", "first_pass_ms"]].tolist() == [1200, 700]
    assert car[["revisits", "fixation_count"]].tolist() == [1, 1]


@pytest.mark.parametrize(
    ("shape", "points_px", "dwell_ms"),
    [
        ("ellipse", None, 160),  # 30 px above its centre, the circle is 80 px wide.
        ("polygon", ["0 500 100 500 0 600", "1000 500 1100 500 1000 600"], 160),
        ("polygon", ["0 500 100 500 0 600", "1000 500 1050 500 1100 500 1000 600"], 160),
    ],
)
def test_a_moving_area_keeps_its_shape(shape, points_px, dwell_ms):
    aois = keyframes([0, 2000], [0, 1000], shape=shape, points_px=points_px)
    data = tiny(trials=TRIALS, fixations=STARE | {"y_px": 520}, aois=aois)
    assert measured(data).at["car", "dwell_ms"] == dwell_ms


def test_an_item_carries_its_areas_along_its_own_trials_path():
    trials = TRIALS | {"trial": [1, 2]}
    data = sliding(
        FLIPS_MS / 2 + 1, trials=trials, fixations=STARE | {"start_ms": 0, "trial": [1, 2]}
    )
    slower = data.frames.assign(trial=2, x_px=FLIPS_MS / 4 + 1)
    data = replace(data, frames=pd.concat([data.frames, slower]))
    table = analysis.area_table(data).set_index(["trial", "aoi"])
    assert table["dwell_ms"].to_dict() == {
        (1, "dot"): 200,
        (1, "rear"): 100,
        (2, "dot"): 200,
        (2, "rear"): 0,
    }
    assert table.loc[(2, "dot"), "first_fixation_ms"] == 1800
    places = data.screen_areas().set_index(["trial", "aoi", "time_ms"])
    assert places.loc[(2, "rear", 1000), ["x_px", "width_px"]].tolist() == [251, 50]


def test_items_of_one_name_each_follow_their_own_path():
    item = {"image": "dot", "name": "dot", "x_px": 500}
    frames = {"time_ms": [0, 0, 1000, 1000], "y_px": [900, 100, 900, 500], **item}
    placements = {"stimulus": "s", "y_px": [100, 900], **item, **SQUARE}
    data = tiny(trials=TRIALS, fixations=STARE, placements=placements, frames=frames)
    assert measured(data).at["dot", "dwell_ms"] == 1000


def test_the_areas_of_a_video_follow_the_frame_that_was_shown():
    # The clip is drawn at twice its size, and stalls on the frame of 1000 ms for 500 ms.
    item = {"image": "clip", "name": "clip"}
    data = tiny(
        trials=TRIALS,
        fixations=STARE,
        images={"image": ["clip"], "width_px": 960, "height_px": 540},
        placements={"stimulus": ["s"], "x_px": 0, "y_px": 0, **item}
        | {"width_px": 1920, "height_px": 1080},
        aois=keyframes([0, 2000], [0, 500], image="clip", y_px=250, width_px=50),
        frames={"time_ms": [0, 500, 1000, 1500], "video_ms": [0, 500, 1000, 1500], **item},
    )
    assert measured(data).loc["car", ["first_fixation_ms", "dwell_ms"]].tolist() == [1000, 500]


def following(tmp_path, target_px, gaze_px):
    time_ms = np.arange(0, 2000, 2.0)
    gaze = {"time_ms": time_ms, "left_x_px": gaze_px(time_ms), "left_y_px": 550.0}
    samples = keyed(gaze).assign(phase="stimulus", left_pupil=900.0)
    write_samples(samples, tmp_path / "p.parquet")
    events = events_of_samples(samples, SCREEN, EventSettings(pursuit=True))
    tables = {name: conform(name, table) for name, table in events.items()}
    data = sliding(target_px(FLIPS_MS) - 50)
    return replace(data, sample_files={"p": tmp_path / "p.parquet"}, **tables)


def test_gaze_that_follows_a_curve_dwells_on_the_item_all_the_time(tmp_path):
    def path_px(time_ms):
        return 960 + 300 * np.sin(np.pi * time_ms / 1000)

    data = following(tmp_path, path_px, path_px)
    assert (len(data.pursuits), len(data.fixations)) == (1, 0)
    dot = measured(data).loc["dot"]
    assert dot[["dwell_ms", "fixation_count", "revisits"]].tolist() == pytest.approx([2000, 0, 0])
    assert not dot["excluded"]
    course = analysis.time_course(data, "looks", 500).query("aoi == 'dot'")
    assert course["looks"].tolist() == pytest.approx([1] * 4)
    trial = analysis.trial_table(data).iloc[0]
    assert trial[["pursuit_gain", "catch_up_saccades", "pursuit_share"]].tolist() == pytest.approx(
        [1, 0, 1], abs=0.02
    )


def test_gain_leaves_out_the_saccades_that_catch_up(tmp_path):
    def gaze_px(time_ms):
        jumps = sum(np.interp(time_ms, [ms, ms + 20], [0, 50]) for ms in (500, 1000, 1500))
        return 460 + 0.8 * time_ms / 2 + jumps

    trial = analysis.trial_table(following(tmp_path, lambda ms: 460 + ms / 2, gaze_px)).iloc[0]
    assert trial["pursuit_gain"] == pytest.approx(0.8, abs=0.01)
    assert trial["catch_up_saccades"] == 3


def test_a_still_screen_has_no_measures_of_pursuit():
    table = analysis.trial_table(tiny(trials=TRIALS, fixations=STARE))
    assert table[["pursuit_gain", "catch_up_saccades", "pursuit_share"]].isna().all(axis=None)


def test_a_copy_without_the_paths_does_not_pass_an_item_off_as_still():
    data = sliding(FLIPS_MS / 2, fixations=STARE)
    assert sharing.shareable(data, sharing.PRIVATE_COPY).dataset.placements.empty
    assert measured(sharing.shareable(data, sharing.BIDS).dataset).at["dot", "dwell_ms"] == 200


def test_a_text_that_scrolls_is_read_where_its_words_are_at_that_moment():
    # In the second half, the second line has moved up to where the first was.
    words = pd.DataFrame({"aoi": ["1 a", "2 b", "3 c", "4 d"], "x_px": [0, 100] * 2})
    words = words.assign(y_px=[0, 0, 100, 100], image="page", category="word", **SQUARE)
    item = {"image": "page", "name": "page", "x_px": 0}
    data = tiny(
        DatasetInfo(screen=SCREEN),
        trials=TRIALS,
        placements={"stimulus": ["s"], "y_px": 500, "width_px": 200, "height_px": 200, **item},
        aois=words,
        frames={"time_ms": [0, 1000], "y_px": [500, 400], **item},
        fixations={"start_ms": [0, 500, 1000, 1500], "x_px": [50, 150] * 2}
        | {"duration_ms": [100, 200, 300, 400], "y_px": 550},
    )
    table = measured(data).loc[words["aoi"]]
    assert table["gaze_duration_ms"].tolist() == [100, 200, 300, 400]
    assert table["landing_position_letters"].isna().all()
