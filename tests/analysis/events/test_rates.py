"""Durations hold in time, whatever the rate does and whichever rows are absent."""

import numpy as np
import pandas as pd
import pytest

from analysis import Recording
from analysis.dataset.spans import find_trials
from analysis.dataset.tidy import tidy_recording
from analysis.events import EventSettings, label_samples
from analysis.events.trace import runs
from analysis.features import clean_pupil

FIXATION_MS = 250


def gaze(time_ms):
    """A step of 5 degrees every 250 ms."""
    noise = np.random.default_rng(0).normal(0, 0.01, (2, len(time_ms)))
    return 5 * (time_ms // FIXATION_MS % 2) + noise[0], noise[1]


def two_rates(first_hz, then_hz):
    return np.append(np.arange(0, 5000, 1000 / first_hz), np.arange(5000, 10_000, 1000 / then_hz))


@pytest.mark.parametrize("detector", ["idt", "ivt", "adaptive"])
@pytest.mark.parametrize("rates_hz", [(120, 30), (30, 120), (500, 60), (250, 1000)])
def test_fixations_are_found_on_both_sides_of_a_change_of_rate(detector, rates_hz):
    time_ms = two_rates(*rates_hz)
    labels = label_samples(time_ms, *gaze(time_ms), EventSettings(detector=detector))
    assert (labels[runs(labels)[0]] == "fixation").sum() == 40


@pytest.mark.parametrize("detector", ["idt", "ivt", "adaptive", "microsaccades"])
def test_absent_rows_are_lost_samples(detector):
    time_ms = np.arange(0, 5000, 4.0)
    kept = np.random.default_rng(1).random(len(time_ms)) > 0.25
    kept[[0, -1]], kept[400:430] = True, False
    x, y = np.where(kept, gaze(time_ms), np.nan)
    settings = EventSettings(detector=detector)
    marked = label_samples(time_ms, x, y, settings)
    assert list(label_samples(time_ms[kept], x[kept], y[kept], settings)) == list(marked[kept])


@pytest.mark.parametrize("as_rows", [True, False])
@pytest.mark.parametrize("blink_ms", [2000, 7000])
def test_the_pupil_is_padded_by_time(as_rows, blink_ms):
    time_ms = two_rates(500, 50)
    closed = (time_ms >= blink_ms) & (time_ms < blink_ms + 100)
    is_lid = (time_ms >= blink_ms - 40) & (time_ms < blink_ms + 140)
    # The lid shrinks the pupil too little to count as an artefact. A real change lies further off.
    truth = np.where(time_ms < blink_ms - 300, 1010.0, 1000)
    pupil, kept = np.where(closed, np.nan, truth - 5 * is_lid), ~closed | as_rows
    assert clean_pupil(time_ms[kept], pupil[kept]) == pytest.approx(truth[kept])


def test_data_loss_is_a_share_of_time():
    time_ms = two_rates(500, 50)
    time_ms = time_ms[(time_ms < 1000) | (time_ms >= 1200)]
    x = np.where((time_ms >= 6000) & (time_ms < 6800), np.nan, 100.0)
    samples = pd.DataFrame({"time_ms": time_ms, "left_x": x, "left_y": x, "left_pupil": x})
    recording = Recording(samples)
    spans = {("task", 1): find_trials(recording)[0]}
    trials = tidy_recording(recording, spans, "p", None, EventSettings())["trials"]
    assert trials["data_loss"].item() == pytest.approx(0.1)
