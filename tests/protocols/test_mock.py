"""The mock's files, as other readers see them, and what is planted in the observer."""

import warnings

import numpy as np
import pytest
from scipy.stats import spearmanr

from analysis import read_recording
from protocols.observer.mind import Mind
from protocols.planning.planned import PlannedTrial
from protocols.registration import RegisteredSettings, RegisteredTendencies
from study.running.simulation import simulate_cohort
from tests.small_study import SCREEN, edit


def recording_of(study, rate_hz, eyes):
    edit(study.root / "rig.toml", 'eyes = "both"', f'eyes = "{eyes}"')
    simulate_cohort(study, 1, rate_hz=rate_hz)
    return min(study.sessions.glob("*/*.asc"))


@pytest.mark.parametrize(("rate_hz", "eyes"), [(250, "right"), (1000, "both")])
def test_pymovements_reads_what_our_reader_does(study, rate_hz, eyes):
    path = recording_of(study, rate_hz, eyes)
    with warnings.catch_warnings():
        warnings.simplefilter("ignore")
        import pymovements

        theirs = pymovements.gaze.from_asc(path, events=True)

    ours = read_recording(path)
    first_x = ours.samples[f"{ours.eyes[0]}_x"]
    assert ours.simulated
    assert theirs.experiment.eyetracker.sampling_rate == rate_hz
    assert len(theirs.samples) == len(ours.samples)
    assert theirs.samples["pixel"].list.first().sum() == pytest.approx(first_x.sum())
    fixations = theirs.events.frame["name"].str.starts_with("fixation").sum()
    assert fixations == (ours.events["kind"] == "fixation").sum()


def test_the_mock_has_a_main_sequence_blinks_and_noise_at_2000_hz(study):
    recording_of(study, 2000, "both")
    recordings = [read_recording(path) for path in study.sessions.glob("*/*.asc")]

    samples = recordings[0].samples
    assert set(samples.groupby("segment")["time_ms"].diff().dropna()) == {0.5}
    assert 0.001 < samples["left_x"].diff().abs().median() / SCREEN.px_per_deg < 0.02
    assert (samples["left_x"] - samples["right_x"]).abs().median() > 0.5
    assert any((recording.events["kind"] == "blink").any() for recording in recordings)
    saccades = recordings[0].events.query(
        "kind == 'saccade' and 2 < amplitude_deg and duration_ms < 85"
    )
    assert np.polyfit(saccades["amplitude_deg"], saccades["duration_ms"], 1)[0] == pytest.approx(
        2.2, rel=0.3
    )
    assert spearmanr(saccades["amplitude_deg"], saccades["peak_velocity_deg_s"]).statistic > 0.9


def links(effect):
    """Correlations of the rating with the image's label and with fixation duration."""
    settings = RegisteredSettings(tasks={"search": {"trials": 0}})
    trials = [
        PlannedTrial(
            task="free_viewing",
            trial=n,
            kind="main",
            row={"attribute": f"a{n % 20}", "is_private": n % 2 == 0},
            steps=[{"do": "show", "image": f"{n}.png", "seconds": 5}],
        )
        for n in range(2000)
    ]
    mind = Mind("P1", seed=0, effect=effect, screen=SCREEN)
    observer = RegisteredTendencies(mind, [], None, settings, trials)
    rows = [
        (observer.judge(t).rating, t.row["is_private"], observer.fixation_ms(t)) for t in trials
    ]
    return np.corrcoef(np.transpose(rows))[0, 1:]


def test_effect_scales_the_planted_links_and_0_removes_them():
    assert (links(1) < -0.3).all()
    assert (links(1) < links(0.3)).all()
    assert (abs(links(0)) < 0.07).all()
