"""The driver's dealings with pylink, one trap at a time."""

from contextlib import closing
from dataclasses import replace

import numpy as np
import pytest

from protocols.display.base import WindowlessDisplay
from protocols.display.pages import Pages
from protocols.display.scene import Key, Line, Photo
from protocols.display.settings import Appearance
from protocols.stage import Stage
from protocols.tracker import eyelink, eyelink_dummy
from protocols.tracker.base import TrackerError
from protocols.tracker.eyelink import agrees
from tests.protocols.on_pylink import core
from tests.protocols.on_pylink.eyelink_lab import context
from tests.small_study import SCREEN


class Desk(WindowlessDisplay):
    """Keeps what is shown, and gives one of its `keys` at each poll; None is a poll without."""

    def __init__(self, clock, keys=()):
        super().__init__(clock)
        self.scenes, self.keys = [], list(keys)
        self.stage = Stage(self, Pages(SCREEN, Appearance()))

    def show(self, scene):
        self.scenes.append(scene)
        return super().show(scene)

    def inputs(self):
        key = self.keys.pop(0) if self.keys else None
        return [Key(key, 0) if isinstance(key, str) else key] if key else []

    def pointer(self):
        return *self.stage.pages.rect(0, -60, 0, 0).centre_px, True

    def camera(self):
        return next(s for s in self.scenes if any(isinstance(shape, Photo) for shape in s.shapes))


@pytest.fixture
def tracker(clock, host, tmp_path):
    (tmp_path / "Müller 实验").mkdir()
    with closing(eyelink.connect(context(clock, tmp_path / "Müller 实验", host))) as tracker:
        tracker.open_file("A1")
        yield tracker


def test_recording_after_a_calibration_neither_crashes_nor_takes_a_key(clock, tmp_path):
    """With no Host below it, the core itself polls for keys in pumpDelay."""
    for name in ("A1", "A2"):
        with closing(eyelink_dummy.connect(context(clock, tmp_path))) as tracker:
            desk = Desk(clock)
            tracker.open_file(name)
            tracker.calibrate(desk.stage, "HV5")
            desk.keys = ["escape", "f2"]
            tracker.start_recording()
            tracker.close_file()

        assert desk.keys == ["escape", "f2"]


def test_outside_the_setup_pylink_draws_nothing(clock, tracker):
    desk = Desk(clock)
    tracker.calibrate(desk.stage, "HV13")
    desk.scenes.clear()

    core.hooks().alert_printf(b"link timeout")
    core.hooks().record_abort_hide()

    assert desk.scenes == []


@pytest.mark.parametrize("size", [(192, 160), (384, 320), (640, 240)])
def test_the_overlay_and_the_mouse_follow_the_cameras_size(clock, host, tracker, size):
    host.camera_size, desk = size, Desk(clock)

    tracker.calibrate(desk.stage, "HV13")

    photo, line, lozenge = (s for s in desk.camera().shapes if isinstance(s, Photo | Line))
    left, top, width_px, height_px = photo.rect
    assert width_px / height_px == pytest.approx(size[0] / size[1])
    assert np.array(photo.source)[-1, :64, 0].tolist() == list(range(0, 256, 4))
    corner_px = left + width_px, top + height_px
    assert np.array(line.points_px) == pytest.approx(np.array([photo.rect.centre_px, corner_px]))
    assert np.ptp(lozenge.points_px, axis=0) == pytest.approx((width_px / 2, height_px), abs=1)
    assert host.mouse == [pytest.approx([size[0] / 2, size[1] / 2, 1], abs=1)]


def test_keys_reach_the_host_with_their_modifiers(clock, host, tracker):
    desk = Desk(clock, ["A", Key("up", 0, modifiers=frozenset({"alt"})), "return"])

    tracker.calibrate(desk.stage, "HV13")

    assert host.keys == [(ord("a"), 0), (0x4800, 0x0100), (0x0D, 0)]


def test_in_a_rehearsal_escape_after_the_last_target_starts_again(clock, tmp_path):
    targets = [None] * 400
    desk = Desk(clock, ["return", "return", "c", *targets, "escape", *targets, "return", "escape"])
    desk.keys += ["escape"]

    with closing(
        eyelink_dummy.connect(replace(context(clock, tmp_path), autopilot=False))
    ) as dummy:
        dummy.calibrate(desk.stage, "HV5")

    assert desk.camera()
    places_px = [scene.focus_px for scene in desk.scenes if scene.purpose == "fixate"]
    assert places_px == [(512, 384), (512, 46), (189, 384), (835, 384), (512, 722)] * 2
    assert desk.keys == ["escape"]


@pytest.mark.parametrize("result", [-1, 1, 2, 3, 27, 1000])
def test_a_refused_command_is_named(clock, host, tmp_path, result):
    host.results["screen_distance"] = result

    with pytest.raises(TrackerError, match="`screen_distance = 700`"):
        eyelink.connect(context(clock, tmp_path, host))

    assert not host.eyelink_is_connected()


@pytest.mark.parametrize(
    ("fault", "told"),
    [
        ({"link_up": False}, "No EyeLink answers at 192.0.2.1"),
        ({"stuck": {"sample_rate": "500"}}, "sample_rate = 500, but rig.toml asks for 1000 Hz"),
        ({"stuck": {"sample_rate": ""}}, "sample_rate = nothing"),
        ({"stuck": {"binocular_enabled": "NO"}}, "binocular_enabled = 0"),
        ({"stuck": {"aux_mouse_simulation": "YES"}}, "stays in mouse simulation"),
    ],
)
def test_a_host_that_would_record_something_else_is_refused(clock, host, tmp_path, fault, told):
    vars(host).update(fault)

    with pytest.raises(TrackerError, match=told):
        eyelink.connect(context(clock, tmp_path, host))


@pytest.mark.parametrize(
    ("software", "asked"), [("EYELINK CL 3.04", False), ("EYELINK CL 4.56", True)]
)
def test_target_data_is_asked_of_host_software_4_and_later(clock, host, tmp_path, software, asked):
    host.software = software

    eyelink.connect(context(clock, tmp_path, host)).close()

    assert ("HTARGET" in host.settings["file_sample_data"]) == asked


def test_no_users_text_becomes_a_printf_format(host, tracker):
    tracker.show_status("100%s%n it's Aufw%C3%A4rmen ä\n" + "x" * 200)
    tracker.message("100%s%n")

    assert host.commands[-1].startswith("record_status_message '100_s_n it_s Aufw_C3_A4rmen __x")
    assert host.texts("A1.EDF") == ["100%s%n"]


def test_no_message_of_a_burst_is_lost_and_a_lone_one_is_not_held_up(clock, host, tracker):
    burst = [f"message {number}" for number in range(100)]
    for text in burst:
        tracker.message(text)
    clock.sleep(5)
    before_ms = clock.now_ms()

    tracker.message("onset")

    assert host.texts("A1.EDF") == [*burst, "onset"]
    assert clock.now_ms() == before_ms


@pytest.mark.parametrize("result", [-1, 1])
def test_a_file_that_cannot_be_closed_is_fetched_into_any_folder(host, tracker, result):
    host.close_result = result
    tracker.message("kept")

    tracker.close_file()

    path = tracker.fetch_file("A1")
    assert path.parent.name == "Müller 实验"
    assert b"kept" in path.read_bytes()


def test_a_recording_that_the_host_ends_is_noticed(clock, host, tracker):
    tracker.start_recording()
    tracker.drain()
    host.stop_recording()

    with pytest.raises(TrackerError, match="go on recording"):
        tracker.drain()


@pytest.mark.parametrize(
    ("sent", "reply", "verdict"),
    [
        ("1000", "1000.00", True),
        ("1000", "500", False),
        ("YES", "on", True),
        ("NO", "1", False),
        ("RIGHT", "3", True),
        ("700", "700.000000 700.000000", True),
        ("0 0 1919 1079", "0.0,0.0,1919.0,1079.0", True),
        ("0 0 1919 1079", "0 0 1920 1080", False),
        ("HV13", "HV9", False),
        ("HV13", "Variable read not supported", None),
        ("1000", "Unknown variable name", None),
        ("1000", "", None),
    ],
)
def test_replies_are_read_in_the_hosts_spelling(sent, reply, verdict):
    assert agrees(sent, reply) is verdict
