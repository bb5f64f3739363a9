"""The window's frame loop, against a screen that refreshes in virtual time."""

import itertools
import math
from types import SimpleNamespace

import numpy as np
import pytest

from protocols.clock import VirtualClock
from protocols.display import window as module
from protocols.display.pages import Pages
from protocols.display.scene import CustomDrawing, Scene
from protocols.display.settings import Appearance, Monitor
from protocols.speaker import Speaker
from protocols.stage import Stage
from protocols.triggers import Triggers
from stimuli_tools.common.errors import GazelabWarning, InputError
from study.running.lab import open_window
from study.setup.stimuli import prepare_stimuli
from tests.media_files import numbered_frames, write_video
from tests.own_study import run_trial, write_study
from tests.small_study import SCREEN


def refreshing_at(rate_hz, monkeypatch):
    """Put a screen with this rate in PsychoPy's place, and return its clock."""
    clock, frame_ms = VirtualClock(), 1000 / rate_hz
    clock.speed = 1
    handle = SimpleNamespace(push_handlers=lambda _: None, dispatch_events=lambda: None)

    def flip():
        clock.sleep(frame_ms * math.floor(clock.now_ms() / frame_ms + 1.001) - clock.now_ms())

    window = SimpleNamespace(winHandle=handle, flip=flip, clientSize=(1024, 768), close=list)
    visual = SimpleNamespace(Window=lambda **_: window)
    monkeypatch.setattr(module, "_import_visual", lambda: visual)
    monkeypatch.setattr(module, "_count_monitors", lambda _: 1)
    return clock


@pytest.fixture(params=[60, 144])
def stage(request, monkeypatch):
    clock = refreshing_at(request.param, monkeypatch)
    window = module.Window(SCREEN, Monitor(refresh_hz=request.param), Appearance(), clock)
    return Stage(window, Pages(SCREEN, Appearance()))


@pytest.mark.parametrize(
    "scene", [Scene(), Scene(gaze_contingent=True), Scene((CustomDrawing(lambda _: None),))]
)
def test_a_scene_stays_for_exactly_its_frames(stage, scene):
    frame_ms = stage.display.frame_ms
    for frames in (1, 2, 3, 4, 5, 6, 31, 300):
        onset_ms = stage.show(scene)
        stage.hold(onset_ms + frames * frame_ms)

        assert (stage.show(Scene()) - onset_ms) / frame_ms == pytest.approx(frames)
    assert stage.display.dropped_frames == 0


@pytest.mark.parametrize("share_of_frame", [0.05, 0.4, 0.8])
def test_a_change_makes_the_first_flip_after_its_sample(stage, share_of_frame):
    frame_ms, polls_ms = stage.display.frame_ms, [0]
    stage.each_frame = lambda: polls_ms.append(stage.now_ms())
    onset_ms = stage.show(Scene(gaze_contingent=True))
    arrival_ms = onset_ms + (10 + share_of_frame) * frame_ms

    list(stage.inputs_until(done=lambda: polls_ms[-1] >= arrival_ms))

    assert stage.show(Scene()) == pytest.approx(onset_ms + 11 * frame_ms)


def test_a_drawing_is_drawn_once_a_frame_with_gaze_read_shortly_before_the_flip(stage):
    frame_ms, polls_ms, used_ms = stage.display.frame_ms, [0], []
    stage.each_frame = lambda: polls_ms.append(stage.now_ms())
    onset_ms = stage.show(Scene((CustomDrawing(lambda _: used_ms.append(polls_ms[-1])),)))

    stage.hold(onset_ms + 20 * frame_ms)

    assert len(used_ms) == 20
    ages_ms = [onset_ms + n * frame_ms - used_ms[n] for n in range(1, 16)]
    assert all(0 < age_ms <= 4 for age_ms in ages_ms)


def test_a_still_screen_keeps_the_display_awake(stage, monkeypatch):
    calls_ms = []
    monkeypatch.setattr(module, "_stay_awake", lambda: calls_ms.append(stage.now_ms()))

    stage.hold(stage.show(Scene()) + 25_000)

    assert calls_ms == pytest.approx([10_000, 20_000], abs=50)


def test_a_pulse_is_ended_by_the_frame_loop_and_costs_no_frame(stage):
    frame_ms, written = stage.display.frame_ms, []
    line = SimpleNamespace(needs_pulses=True, write=lambda c: written.append((stage.now_ms(), c)))
    stage.triggers = Triggers(stage.display.clock, line, pulse_ms=5)

    onsets_ms = []
    for code, frames in [(1, 1), (2, 30), (2, 2), (3, 30)]:
        onsets_ms.append(stage.show(Scene(), code))
        stage.hold(onsets_ms[-1] + frames * frame_ms)

    assert written[::2] == list(zip(onsets_ms, [1, 2, 2, 3], strict=True))
    for onset_ms, (end_ms, code) in zip(onsets_ms, written[1::2], strict=True):
        assert code == 0
        assert 5 <= round(end_ms - onset_ms, 6) <= 5 + frame_ms
    assert (onsets_ms[-1] - onsets_ms[0]) / frame_ms == pytest.approx(33)


def test_a_stall_counts_as_dropped_frames(stage):
    frame_ms, stalls_ms = stage.display.frame_ms, iter([0, 0, 4.2 * stage.display.frame_ms])
    stage.each_frame = lambda: stage.display.clock.sleep(next(stalls_ms, 0))

    stage.hold(stage.show(Scene()) + 30 * frame_ms)

    assert stage.display.dropped_frames == 3


class SlowSpeaker(Speaker):
    """It cannot start a sound, or move one, sooner than 90 ms from now."""

    lead_ms = 100

    def play(self, voice, at_ms):
        soonest_ms = self._clock.now_ms() + 90
        if voice.onset_ms is None or voice.onset_ms > soonest_ms:
            super().play(voice, max(at_ms, soonest_ms))


def played(stage, root, steps):
    """The journal's record of one trial. Nothing is drawn, and every frame is decoded in time."""
    stims = {"of": lambda _: [], "prepare": id, "rewind": id, "animate": lambda _, due: due}
    stage.display._stims, stage.speaker = SimpleNamespace(**stims), SlowSpeaker(stage.display.clock)
    study = write_study(root, steps)
    write_video(root / "clip.mp4", numbered_frames(24), 24)
    prepare_stimuli(study)
    (record,) = run_trial(study, {}, stage=stage)[2].finished.values()
    return record


def test_a_sound_comes_with_its_flip_and_a_timed_step_before_it_keeps_its_length(stage, tmp_path):
    tone = 'do = "show", sound = { tone_hz = 500, seconds = 0.25 }'
    steps = f'{{ do = "fixate" }}, {{ {tone}, seconds = 0.5 }}, {{ {tone} }}, {{ {tone} }}'

    record = played(stage, tmp_path, steps)

    assert [sound.onset_ms for sound in record.sounds] == pytest.approx([0, 0, 0], abs=0.1)
    assert [sound.duration_ms for sound in record.sounds] == [250] * 3
    assert [phase.duration_ms for phase in record.phases[1:]] == pytest.approx([500, 250, 250])


def test_a_gap_of_no_length_before_a_sound_does_not_lengthen_the_step_before(stage, tmp_path):
    steps = """{ do = "show", text = "prime", seconds = 0.5 }, { do = "blank", seconds = 0 },
        { do = "show", sound = { tone_hz = 500, seconds = 0.25 } }"""

    record = played(stage, tmp_path, steps)

    assert [phase.duration_ms for phase in record.phases] == pytest.approx([500, 250])


@pytest.mark.parametrize(("feedback", "durations_ms"), [("", []), ("Slow", [250])])
def test_feedback_before_a_sound_lengthens_no_step(stage, tmp_path, feedback, durations_ms):
    steps = f"""{{ do = "show", text = "?", seconds = 0.25, keys = "f", correct = "f" }},
        {{ do = "show", text = "prime", seconds = 0.5 }},
        {{ do = "feedback", late = "{feedback}", seconds = 0.25 }},
        {{ do = "show", sound = {{ tone_hz = 500, seconds = 0.25 }} }}"""

    phases = played(stage, tmp_path, steps).phases

    assert [phase.duration_ms for phase in phases] == pytest.approx([250, 500, *durations_ms, 250])


def test_each_frame_of_a_video_comes_at_the_refresh_nearest_to_its_time(stage, tmp_path):
    record = played(stage, tmp_path, '{ do = "show", video = "clip.mp4" }')

    (flips,) = record.flips
    frames, firsts = np.unique(flips.items[0].frames, return_index=True)
    assert frames.tolist() == list(range(24))
    errors_ms = np.take(flips.times_ms, firsts) - frames * 1000 / 24
    assert np.abs(errors_ms).max() <= stage.display.frame_ms / 2 + 0.1
    assert len(flips.times_ms) <= 24 + 3
    assert (record.values["late_frames"], record.values["dropped_frames"]) == (0, 0)


@pytest.mark.parametrize("misses", [0, 1])
def test_a_moving_item_is_where_it_is_due_and_a_missed_refresh_is_counted(stage, tmp_path, misses):
    move = "position_px = [100, 300], move = { to_px = [820, 300], seconds = 0.5 }"
    window, count = stage.display._window, itertools.count()
    flip = window.flip
    window.flip = lambda: [flip() for _ in range(1 + misses * (next(count) == 10))]

    record = played(stage, tmp_path, f'{{ do = "show", image = "red.png", {move} }}')

    (flips,) = record.flips
    behind_px = 70 + 1.44 * np.array(flips.times_ms) - flips.items[0].x_px
    assert len(flips.times_ms) == round(500 / stage.display.frame_ms) - misses
    assert np.sum(np.abs(behind_px) > 0.6) == record.values["dropped_frames"] == misses


def test_a_session_measures_the_refresh_rate(tmp_path, monkeypatch):
    study = write_study(tmp_path, '{do="show", text="prime", seconds=0.033}')
    fault = "refreshes at 120.0 Hz, but rig.toml says 60 Hz"

    open_window(study, refreshing_at(59.94, monkeypatch), "eyelink")
    with pytest.raises(InputError, match=fault):
        open_window(study, refreshing_at(120, monkeypatch), "eyelink")
    with pytest.warns(GazelabWarning, match=fault):
        open_window(study, refreshing_at(120, monkeypatch), "mock")
