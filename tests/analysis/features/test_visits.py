"""Visits, chance, reading, first saccades and epochs, on cases that are worked out by hand."""

import numpy as np
import pandas as pd
import pytest

from analysis import area_table, transition_table, trial_table
from analysis.dataset.tables import DatasetInfo
from stimuli_tools.common.errors import GazelabWarning, InputError
from tests.analysis.features.tiny import tiny

pytestmark = pytest.mark.slow

NAN = np.nan


def strips(names, categories):
    """Areas of 100 px side by side."""
    x_px = 100 * np.arange(len(names))
    box = {"x_px": x_px, "y_px": 0, "width_px": 100, "height_px": 100}
    return {"aoi": names, "category": categories, **box}


def path(places, durations_ms, **columns):
    """Fixations in the middle of those strips, one after the other."""
    times = {"start_ms": np.cumsum([0, *durations_ms[:-1]]), "duration_ms": durations_ms}
    return pd.DataFrame({**times, "x_px": 100 * np.array(places) + 50, "y_px": 50, **columns})


def same(values, expected):
    np.testing.assert_allclose(pd.Series(values).astype(float), expected)


FACES = strips(["a", "b", "c"], ["face", "face", "text"])
TOUR = path([9, 0, 0, 1, 2, 9, 0], [100, 200, 50, 150, 300, 100, 100])


def test_visits_to_areas_and_to_categories():
    data = tiny(fixations=TOUR, aois=FACES)
    areas, kinds = area_table(data), area_table(data, per="category")
    same(areas["dwell_share"], [0.35, 0.15, 0.3])
    same(areas["first_pass_ms"], [250, 150, 300])
    same(areas["fixations_before"], [1, 3, 4])
    same(areas["transitions_in"], [0, 1, 1])
    assert list(kinds["category"]) == ["face", "text"]
    same(kinds["first_pass_ms"], [400, 300])
    same(kinds["revisits"], [1, 0])
    moves = transition_table(data, per="category").set_index(["from", "to"])["count"]
    out = "(elsewhere)"
    assert moves.to_dict() == {(out, "face"): 2, ("face", "text"): 1, ("text", out): 1}


def test_overlapping_areas_of_a_category_count_a_fixation_once():
    data = tiny(fixations=TOUR, aois=FACES | {"x_px": [0, 0, 200]})
    same(area_table(data, per="category")["dwell_ms"], [350, 300])


def test_a_first_pass_with_a_cut_fixation_has_no_duration():
    same(area_table(tiny(fixations=TOUR, aois=FACES), (150, 700))["first_pass_ms"], [NAN, 150, NAN])


def test_chance_is_the_same_persons_gaze_on_other_stimuli():
    looks = {1: [0, 0], 2: [0, 1], 3: [1, 1], 4: [2, 2]}
    fixations = pd.concat(path(places, [100, 100], trial=n) for n, places in looks.items())
    trials = {"trial": [1, 2, 3, 4], "stimulus": list("uvwu")}
    info = DatasetInfo(resolution_px=(1000, 100))
    data = tiny(info, trials=trials, fixations=fixations, aois=FACES)
    table = area_table(data, chance=True).set_index(["trial", "aoi"])
    same(table["chance_dwell_share"][1], [0.25, 0.75, 0])
    same(table["chance_dwell_share"][3], [0.75, 0.25, 0])
    same(table["chance_first_fixation_ms"][1], [0, 50, NAN])
    same(table["size_share"], 0.1)
    moves = transition_table(data, chance=True).iloc[0]
    assert moves[["from", "to", "count", "chance_count"]].tolist() == ["a", "b", 0, 0.5]


def test_reading_measures():
    words = strips(["1 The", "2 old", "3 house,", "4 stood", "5 alone", "6 there"], "word")
    fixations = path([0, 2, 2, 1, 2, 3, 4], [100, 210, 120, 130, 140, 150, 160])
    trials = {"trial": [1], "target_word": "House"}
    table = area_table(tiny(trials=trials, fixations=fixations, aois=pd.DataFrame(words)[::-1]))
    table = table.sort_values("word_number")
    same(table["first_fixation_duration_ms"], [100, NAN, 210, 150, 160, NAN])
    same(table["gaze_duration_ms"], [100, NAN, 330, 150, 160, NAN])
    same(table["go_past_ms"], [100, NAN, 600, 150, 160, NAN])
    same(table["dwell_ms"], [100, 130, 470, 150, 160, 0])
    same(table["skipped"], [0, 1, 0, 0, 0, NAN])
    same(table["regression_out"], [0, NAN, 1, 0, 0, NAN])
    same(table["regression_in"], [0, 1, 0, 0, 0, NAN])
    same(table["is_target_word"], [0, 0, 1, 0, 0, 0])


def test_a_target_word_may_be_typed_with_its_punctuation():
    words = pd.DataFrame(strips(["1 The", "2 red", "3 roof."], "word"))
    trials = {"trial": [1], "target_word": "roof."}
    table = area_table(tiny(trials=trials, fixations=path([0, 2], [100, 200]), aois=words))
    same(table.sort_values("word_number")["is_target_word"], [0, 0, 1])


def test_the_first_saccade_that_leaves_the_centre():
    saccades = {
        "trial": [1, 1, 2, 3, 4],
        "start_ms": [90, 250, 180, 40, 200],
        "amplitude_deg": [0.4, 8, 8, 8, 8],
        "x_px": 500,
        "y_px": 500,
        "duration_ms": 30,
        "end_x_px": [490, 800, 200, 800, 500],
        "end_y_px": [500, 500, 500, 500, 200],
    }
    placements = {"stimulus": "s", "image": ["i", "j"], "name": ["left", "right"]}
    placements |= {"x_px": [150, 750], "y_px": 450, "width_px": 100, "height_px": 100}
    trials = {"trial": [1, 2, 3, 4, 5], "stimulus": "s", "answer": "right"}
    table = trial_table(tiny(trials=trials, saccades=saccades, placements=placements))
    same(table["saccade_latency_ms"], [250, 180, 40, 200, NAN])
    same(table["saccade_direction_deg"], [0, 180, 0, 90, NAN])
    same(table["saccade_correct"], [1, 0, NAN, 0, NAN])
    assert list(table["saccade_direction"][:4]) == ["right", "left", "right", "up"]


def test_an_epoch_follows_each_trials_own_message_across_phases():
    phases = ["stimulus"] * 3 + ["rating"] * 2
    one = path([0, 1, 2, 2, 0], [300, 200, 100, 150, 250], phase=phases)
    one["clipped"] = [False, False, True, True, False]
    messages = {"participant": "p", "task": "free_viewing", "trial": [1, 2], "text": "WORD"}
    data = tiny(
        trials={"trial": [1, 2, 3], "stimulus_duration_ms": 600},
        fixations=pd.concat(one.assign(trial=n) for n in (1, 2, 3)),
        aois=FACES,
        messages=messages | {"time_ms": [200, 500]},
    )
    asked = (area_table, (-100, 300)), (trial_table, (-100, 300)), (area_table, None)
    with pytest.warns(GazelabWarning, match="1 of 3 trials lack the message 'WORD'"):
        areas, trials, rest = (table(data, window, around="WORD") for table, window in asked)
    same(areas["dwell_ms"], [200, 200, 0, 50, 100, 250, NAN, NAN, NAN])
    same(areas["first_fixation_ms"][:6], [-100, 100, NAN, 250, -100, 0])
    same(trials["fixation_count"], [2, 3, NAN])
    same(trials["fixation_rate_hz"], [5, 7.5, NAN])
    same(rest["dwell_ms"][:6], [100, 200, 100, 0, 0, 100])
    with pytest.raises(
        InputError, match="No trial has a step or a message that begins with 'WROD'"
    ):
        trial_table(data, around="WROD")


def test_a_target_word_that_stands_twice_marks_neither():
    words = pd.DataFrame(strips(["1 The", "2 cat", "3 the"], "word"))
    trials = {"trial": [1], "target_word": "the"}
    with pytest.warns(GazelabWarning, match="'the' is in its text several times.*its number"):
        table = area_table(tiny(trials=trials, fixations=path([0, 2], [100, 200]), aois=words))
    assert table.sort_values("word_number")["is_target_word"].tolist() == [pd.NA, False, pd.NA]
