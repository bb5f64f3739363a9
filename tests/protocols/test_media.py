"""Sounds, videos and moves, from a study's files to its dataset, with no window and no device."""

import av
import numpy as np
import psutil
import pytest
import soundfile

import study as commands
from protocols.clock import RealClock, VirtualClock
from protocols.display.attractors import load_attractors
from protocols.display.base import WindowlessDisplay
from protocols.display.pages import Pages
from protocols.display.playback import Playback
from protocols.display.scene import Animated
from protocols.display.settings import Appearance
from protocols.display.window_video import Decoder
from protocols.speaker import Audio, DeviceSpeaker, SoundError, SoundSettings, Voice
from protocols.stage import Stage
from stimuli_tools import listed_media
from stimuli_tools.catalogue import Clip
from stimuli_tools.clips import frame_at
from stimuli_tools.common.errors import GazelabWarning, InputError
from stimuli_tools.sound import Sound
from study.folder import Study
from study.running.list_checks import check_lists
from study.running.sound import open_speaker
from study.setup.stimuli import prepare_stimuli
from tests.media_files import (
    beep,
    bursts_ms,
    number_in,
    numbered_frames,
    write_sound,
    write_video,
)
from tests.own_study import run_trial, write_study
from tests.small_study import SCREEN, edit

pytestmark = pytest.mark.slow

BOX = 'name = "box", shape = "rectangle", size_px = 40, position_px = [100, 300]'
ACROSS = "move = { to_px = [900, 300], seconds = 2 }"


def media_study(root, steps, *arguments, **options):
    study = write_study(root, steps, *arguments, **options)
    write_sound(root / "word.wav", 0.6, from_s=0.1)
    write_video(root / "clip.mp4", numbered_frames(24), 24)
    prepare_stimuli(study)
    return study


def simulated(study, participants=1):
    commands.simulate(study.root, participants=participants)
    return commands.export(study.root).dataset


def finished(session):
    (record,) = session.finished.values()
    return record


def test_a_step_lasts_until_its_sound_ends_and_marks_count_from_the_sound(tmp_path):
    steps = """
    { do = "show", name = "speech", sound = { file = "{wav}", delay_s = "{delay}" }, \
      marks = { word = "{onset}" }, dot = true },
    { do = "blank", seconds = 0.1, sound = { tone_hz = "{pitch}", seconds = 0.3 } },
    { do = "blank", seconds = 0.5 },
    """
    rows = "wav;delay;onset;pitch\nWORD.wav;0,25;100;1000\nword.wav;0,5;200;\n"
    study = media_study(tmp_path, steps, rows)

    data = simulated(study)

    assert data.trials["speech_duration_ms"].tolist() == pytest.approx([850, 1100], abs=1)
    assert data.sounds["sound"].tolist() == ["word.wav", "1000 Hz", "word.wav"]
    assert data.sounds["onset_ms"].tolist() == pytest.approx([250, 850, 500], abs=2)
    assert data.sounds["duration_ms"].tolist() == pytest.approx([600, 100, 600], abs=1)
    times_ms = data.messages.groupby("text")["time_ms"].agg(list)
    assert times_ms["word"] == pytest.approx([350, 700], abs=2)
    assert times_ms["SOUND_ONSET"] == pytest.approx([250, 850, 500], abs=2)
    samples, rate_hz = soundfile.read(data.folder / data.sounds["file"].iloc[0])
    assert (rate_hz, *bursts_ms(samples)[0]) == pytest.approx((48_000, 100, 600), abs=0.5)
    assert "cuts off its sound of 0.3 s" in check_lists(study)


@pytest.mark.parametrize(
    ("more", "script", "played_ms", "timed_out"),
    [
        ('sound = "word.wav"', {200: "f"}, 200, False),
        ('sound = { file = "word.wav", continues = true }', {200: "f"}, 600, False),
        ('sound = "word.wav"', {900: "f"}, 600, False),
        ('sound = "word.wav", until_end = true', {900: "f"}, 600, True),
    ],
)
def test_a_sound_ends_with_its_step_unless_it_continues(
    tmp_path, more, script, played_ms, timed_out
):
    steps = f'{{ do = "show", keys = ["f"], {more} }}, {{ do = "blank", seconds = 1 }}'

    values, _, session = run_trial(media_study(tmp_path, steps), {"stimulus": script})

    assert finished(session).sounds[0].duration_ms == pytest.approx(played_ms, abs=1)
    assert values["timed_out"] == timed_out


def test_a_video_has_its_own_rate_and_its_track_keeps_its_place(tmp_path):
    study = write_study(tmp_path, '{ do = "show", video = "{clip}" }', "clip\nlate.mkv\nodd.mp4\n")
    write_video(tmp_path / "late.mkv", numbered_frames(25), 25, beep(0.5), sound_from_s=0.3)
    times_ms = [0, 40, 200, 240, 500]
    write_video(tmp_path / "odd.mp4", numbered_frames(5), 25, np.zeros(9600), times_ms)
    prepare_stimuli(study)

    data = simulated(study)

    late, odd = (frames for _, frames in data.frames.groupby("trial"))
    assert np.diff(late["time_ms"]) == pytest.approx(1000 / 60, abs=0.11)
    firsts_ms = late.groupby("frame")["time_ms"].min()
    assert firsts_ms.tolist() == pytest.approx(40 * np.arange(25), abs=10.1)
    assert odd.groupby("frame")["time_ms"].min().tolist() == pytest.approx(times_ms, abs=10.1)
    assert data.trials["late_frames"].tolist() == [0, 0]
    assert data.sounds["sound"].tolist() == ["late.mkv"]  # A silent track is none.
    track, _ = soundfile.read(data.folder / data.sounds["file"].item())
    assert bursts_ms(track)[0, 0] == pytest.approx(300, abs=10)
    video = data.folder / data.images.set_index("image").loc["odd.mp4", "video_file"]
    shown = [number_in(np.array(frame_at(video, ms))[10]) for ms in (0, 199, 200, 499, 900)]
    assert shown == [0, 1, 2, 3, 4]


def test_frames_that_come_late_or_never_are_counted():
    clip = Clip(duration_ms=400, n_frames=10)
    playback = Playback([Animated(None, None, "clip", None, clip=clip)], refresh_ms=10)

    # Frame 2 is passed over, 3 comes 15 ms late, and 6 to 8 never come. 9 was not yet due.
    for flip_ms, frame in ((0, 0), (44, 1), (135, 3), (160, 4), (209, 5)):
        playback.note(flip_ms, np.array([[0, 0, frame]]))

    assert playback.late_frames(end_ms=360) == 5
    playback.note(300, np.array([[0, 0, 5]]))  # Frame 6 is 60 ms overdue, so drawing gives way.
    assert playback.next_change_ms() == 360


@pytest.mark.parametrize(
    ("move", "expected_px"),
    [
        ("to_px = [500, 300], seconds = 1", [100, 200, 300, 500, 500]),
        ("to_px = [500, 300], seconds = 1, delay_s = 0.25", [100, 100, 200, 400, 500]),
        ("to_px = [500, 300], seconds = 1, back_and_forth = true", [100, 200, 300, 500, 300]),
        ("to_px = [500, 300], seconds = 1, sine = true", [100, 159, 300, 500, 500]),
        ('path = "Way.csv"', [700, 600, 500, 550, 600]),
    ],
)
def test_an_item_and_its_follower_move_as_written(tmp_path, move, expected_px):
    label = 'name = "label", shape = "disc", size_px = 10, follows = "box", position_deg = [0, 2]'
    items = f"{{ {BOX}, move = {{ {move} }} }}, {{ {label} }}"
    files = {"way.csv": "Time_s;x_px;y_px\n0;700;300\n0,5;500;300\n1,5;600;300\n"}
    study = media_study(
        tmp_path, f'{{ do = "show", seconds = 1.6, items = [{items}] }}', files=files
    )

    (flips,) = finished(run_trial(study, {})[2]).flips

    box, follower = flips.items
    assert [box.x_px[flip] + 20 for flip in (0, 15, 30, 60, 90)] == expected_px
    assert [follower.x_px[flip] + 5 for flip in (0, 15, 30, 60, 90)] == expected_px


def test_a_speed_in_degrees_is_constant_and_decides_how_long_the_step_lasts(tmp_path):
    move = "move = { to_deg = [10, 0], speed_deg_s = 20 }"
    steps = f'{{ do = "show", image = "red.png", position_deg = [-10, 0], {move} }}'

    values, _, session = run_trial(media_study(tmp_path, steps), {})

    (flips,) = finished(session).flips
    x_deg, _ = SCREEN.to_deg(np.add(flips.items[0].x_px, 30), 0)
    assert x_deg == pytest.approx(np.array(flips.times_ms) / 50 - 10, abs=0.04)
    assert values["stimulus_duration_ms"] == pytest.approx(1000, abs=1)


def test_gaze_and_clicks_meet_an_item_where_it_is_at_that_moment(tmp_path):
    items = f'items = [{{ {BOX}, {ACROSS} }}, {{ name = "still", shape = "cross" }}]'
    steps = f"""
    {{ do = "show", name = "gaze", until_gaze = "box", dwell_s = 0.05, seconds = 2, {items} }},
    {{ do = "show", name = "hand", click = true, seconds = 2, {items} }},
    """
    # At 400 px a second, its right edge reaches 500 after 950 ms.
    gaze = {200: (100, 300), 600: (500, 300)}
    clicks = {500: ("click", 100, 300), 1000: ("click", 500, 300)}

    values, _, _ = run_trial(media_study(tmp_path, steps), {"gaze": gaze, "hand": clicks})

    assert values["response_rt_ms"] == pytest.approx(950, abs=20)
    assert (values["hand_response"], values["hand_rt_ms"]) == ("box", 1000)


def test_gaze_meets_an_area_of_a_video_where_that_frame_has_it(tmp_path):
    # The clip of 160 x 90 px is four times as large, from (192, 204). The ball comes at 200 ms.
    areas = "file,aoi,time_ms,x,y,width,height\n" + "".join(
        f"clip.mp4,ball,{time_ms},{x_px},40,{size_px},{size_px}\n"
        for time_ms, x_px, size_px in ((0, 0, 0), (200, 0, 10), (950, 150, 10))
    )
    steps = '{ do = "show", video = "clip.mp4", size_px = 640, until_gaze = "ball", dwell_s = 0 }'
    study = media_study(tmp_path, steps, files={"areas.csv": areas})

    waiting, _, _ = run_trial(study, {"stimulus": {0: (200, 380)}})
    ahead, _, _ = run_trial(study, {"stimulus": {0: (512, 700), 30: (552, 380)}})

    assert waiting["response_rt_ms"] == pytest.approx(208, abs=12)  # Frame 5.
    assert ahead["response_rt_ms"] == pytest.approx(625, abs=12)  # Frame 15 covers x = 90.
    assert simulated(study).trials["response"].eq("ball").all()


def test_the_simulated_observer_follows_what_moves_and_can_catch_it(tmp_path):
    item = f"{{ {BOX}, {ACROSS} }}"
    steps = f"""
    {{ do = "show", name = "follow", items = [{item}] }},
    {{ do = "show", name = "catch", until_gaze = "box", margin_deg = 1, items = [{item}] }},
    """
    data = simulated(media_study(tmp_path, steps))

    samples = data.samples("sim001").query("phase == 'stimulus' and time_ms > 500")
    frames = data.frames.query("phase == 'stimulus'")
    target_px = np.interp(samples["time_ms"], frames["time_ms"], frames["x_px"] + 20)
    assert np.nanmax(np.abs(samples["left_x_px"] - target_px)) < 2.5 * SCREEN.px_per_deg
    assert data.trials["response_rt_ms"].item() < 1000


def test_a_task_in_python_plays_what_it_chooses_and_shows_a_video_twice(tmp_path):
    code = (
        "from protocols import blank, register_task, show\n"
        "def look(trial):\n"
        "    for _ in range(2):\n"
        "        show(trial, video='clip.mp4', seconds=0.25)\n"
        "    blank(trial, 0.3, sound={'tone_hz': 500, 'seconds': 0.1}, marks={'tone': 20})\n"
        "    show(trial, sound='word.wav' if trial.is_rehearsal else trial.row['other'])\n"
        "register_task('look', look)\n"
    )
    write_sound(tmp_path / "other.wav", 0.2)
    options = {"session": 'extensions = ["own.py"]', "files": {"own.py": code}}

    data = simulated(media_study(tmp_path, "", "other\nother.wav\n", **options))

    assert data.sounds["sound"].tolist() == ["500 Hz", "other.wav"]
    assert data.frames.groupby("phase")["frame"].agg(["min", "max"]).values.tolist() == [[0, 5]] * 2
    assert data.messages.query("text == 'tone'")["time_ms"].item() == pytest.approx(520, abs=3)


def test_a_long_video_takes_no_more_memory_than_a_few_frames(tmp_path):
    write_video(tmp_path / "long.mp4", numbered_frames(600), 30)
    decoder, process, sizes_mb = Decoder(tmp_path / "long.mp4", (1280, 720)), psutil.Process(), []

    while decoder.frame < 599:  # In all, its frames have 2,200 MB.
        decoder.take(decoder.frame + 1)
        sizes_mb.append(process.memory_info().rss / 1e6)
    decoder.close()

    assert np.ptp(sizes_mb) < 100


def test_targets_and_the_attention_getter_have_their_sounds(tmp_path):
    write_sound(tmp_path / "rattle.wav", 0.3)
    look = Appearance(
        calibration_sound={"tone_hz": 800, "seconds": 0.1}, attention_sound="Rattle.wav"
    )
    stage, played = Stage(WindowlessDisplay(VirtualClock()), Pages(SCREEN, look)), []
    stage.attractors, stage.attention_requested = load_attractors(tmp_path, look), True
    stage.speaker.play = lambda voice, _: played.append(np.concatenate([*voice.audio.blocks()]))

    stage.show(stage.target((100, 100)))
    stage.draw_attention()

    pitches_hz = [np.abs(np.fft.rfft(each[:, 0], 48_000)).argmax() for each in played]
    assert (pitches_hz, [len(each) / 48 for each in played]) == ([800, 1000], [100, 300])


def test_only_a_pilot_may_be_muted(tmp_path):
    study = media_study(tmp_path, '{ do = "show", sound = "word.wav" }')
    edit(tmp_path / "rig.toml", "muted = false", "muted = true")
    study = Study(study.root)

    with pytest.warns(GazelabWarning, match="This pilot is silent"):
        assert not open_speaker(study, RealClock(), is_needed=True, is_real=False).description
    with pytest.raises(InputError, match=r"The study has sound, but .* muted = true"):
        open_speaker(study, RealClock(), is_needed=True, is_real=True)


def _cut_off(root):
    with av.open(str(root / "clip.mp4")) as source:
        options = {"movflags": "faststart"}
        with av.open(str(root / "bad.mp4"), "w", options=options) as target:
            stream = target.add_stream_from_template(source.streams.video[0])
            for packet in (each for each in source.demux() if each.dts is not None):
                packet.stream = stream
                target.mux(packet)
    data = (root / "bad.mp4").read_bytes()
    (root / "bad.mp4").write_bytes(data[: data.index(b"mdat") + 1200])


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ('video = "text.mp4"', "text.mp4 cannot be played .* Convert it: ffmpeg"),
        ('video = "bad.mp4"', "bad.mp4 (is cut off|is damaged|cannot be played)"),
        ('video = "word.wav"', "holds no video"),
        ('video = "red.png"', "only one frame. Show it as an `image`"),
        ('sound = "clip.mp4"', "holds no sound"),
        ('sound = "gone.wav"', "there is no file gone.wav"),
        ('sound = "word.wav", marks = { end = 700 }', "after 700 ms, when the step is over"),
        ("sound = { tone_hz = 500 }", "a tone needs a length"),
        ("sound = { pitch = 500 }", "unknown key 'pitch'"),
        ("seconds = 1, sound = { tone_hz = 500, seconds = 1, delay_s = 200 }", "would begin when"),
        ('image = "red.png", move = { to_px = [1020, 300], seconds = 1 }', "on its way, the item"),
        ('image = "red.png", move = { to_px = [90, 90] }', "either seconds or speed_deg_s"),
        (
            'text = "a", move = { to_px = [90, 90], seconds = 1, back_and_forth = true }',
            "never end",
        ),
        ('image = "red.png", move = { path = "way.csv" }', "line 3.* is out of order"),
    ],
)
def test_what_cannot_be_played_is_refused(tmp_path, keys, message):
    files = {"text.mp4": "no film", "way.csv": "time_ms,x_deg,y_deg\n10,0,0\n10,1,1\n"}
    study = write_study(tmp_path, f'{{ do = "show", {keys} }}', files=files)
    write_sound(tmp_path / "word.wav", 0.6)
    write_video(tmp_path / "clip.mp4", numbered_frames(48), 24)
    _cut_off(tmp_path)

    with pytest.raises(InputError, match=message):
        prepare_stimuli(study)


def test_a_video_that_decodes_too_slowly_is_refused(tmp_path, monkeypatch):
    monkeypatch.setattr(listed_media, "_DECODING_CORES", 1e-5)  # A very slow computer.

    with pytest.raises(InputError, match=r"cannot be decoded in time .* ffmpeg -i INPUT -vf scale"):
        media_study(tmp_path, '{ do = "show", video = "clip.mp4" }')


class Card:
    """Stands in for PortAudio's stream, which asks for 10 ms of sound that is heard 30 ms later."""

    active, output_underflow, currentTime, outputBufferDacTime = True, False, 0, 0.03  # noqa: N815

    def __init__(self, monkeypatch, **settings):
        self.clock, self.heard = VirtualClock(), []
        self._wait, self.clock.sleep = self.clock.sleep, self.run
        monkeypatch.setattr("protocols.speaker._open_stream", self._open)
        self.speaker = DeviceSpeaker(SoundSettings(**settings), self.clock)
        self.speaker.get_ready()

    def _open(self, _, callback, is_retry):
        self._fill = callback
        return self, "card"

    def run(self, duration_ms):
        for _ in range(int(duration_ms // 10)):
            self.heard.append(np.ones((480, 2), np.float32))
            self._fill(self.heard[-1], 480, self, self)
            self._wait(10)
            self.speaker.poll()

    def play(self, audio, in_ms):
        voice = self.speaker.load(audio)
        self.speaker.play(voice, self.clock.now_ms() + in_ms)
        return voice

    def close(self, **_):
        pass


def test_a_sound_starts_on_its_sample_and_a_measured_latency_moves_it_ahead(monkeypatch):
    card = Card(monkeypatch, latency_ms=12)
    audio = Audio(Sound(file="beep"), 100, beep(0.1)[:, None])
    now_ms = card.clock.now_ms()

    on_time, too_soon = card.play(audio, 303.5), card.play(audio, 0)
    card.run(500)

    assert (too_soon.onset_ms, on_time.onset_ms) == (now_ms + 42, now_ms + 303.5)
    heard_ms = bursts_ms(np.concatenate(card.heard)[:, 1])[:, 0] + 30
    assert heard_ms == pytest.approx([now_ms + 30, now_ms + 303.5 - 12], abs=0.03)
    assert not on_time.underrun


@pytest.mark.parametrize("says_so", [True, False])
def test_a_device_that_runs_dry_marks_the_sound(monkeypatch, says_so):
    card = Card(monkeypatch)
    voice = card.play(Audio(Sound(tone_hz=500, seconds=1), 1000), 50)
    card.run(200)

    card._wait(80)
    card.output_underflow = says_so
    card.run(10)
    card.output_underflow = False
    card.run(200)

    assert (voice.underrun, voice.slip_ms) == (True, pytest.approx(80))


def test_a_device_that_stops_raises_and_can_be_opened_again(monkeypatch):
    card = Card(monkeypatch)
    tone = Audio(Sound(tone_hz=500, seconds=1), 1000)
    unheard = card.play(tone, 50)

    card._wait(300)
    card.speaker.stop(unheard)  # Its trial ends before the device is given up.
    card._wait(1200)
    with pytest.raises(SoundError, match="card has stopped"):
        card.speaker.poll()
    card.speaker.get_ready()
    voice = card.play(tone, 100)
    card.run(200)

    assert unheard.underrun
    assert voice.onset_ms == voice.start_ms


def test_a_long_sound_is_read_as_it_plays_and_comes_out_whole(tmp_path):
    samples = np.random.default_rng(0).uniform(-1, 1, (48_000 * 70, 2)).astype(np.float32)
    soundfile.write(tmp_path / "long.wav", samples, 48_000, "FLOAT")
    voice = Voice(Audio(Sound(file="long.wav"), 70_000, tmp_path / "long.wav"))
    voice.load()
    voice.start_ms, out = 0, np.zeros_like(samples)

    for second, buffer in enumerate(np.split(out, 70)):
        assert sum(map(len, voice._ready)) <= 30 * 48_000
        voice.mix_into(buffer, 1000 * second)
        voice.top_up()

    assert np.array_equal(out, samples)
