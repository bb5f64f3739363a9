"""`check --hardware` passes on a sound Host, and each injected fault fails its own check."""

import re
import zipfile
from contextlib import nullcontext
from pathlib import Path

import pytest

from protocols.display.base import WindowlessDisplay
from protocols.display.scene import Key
from study.folder import Study
from study.running.hardware import HardwareReport, check_hardware
from tests.protocols.on_pylink.eyelink_lab import ADDRESS, context
from tests.small_study import edit

CHECKS = ["read-back", "samples", "frames", "transfer", "file", "messages", "clocks"]


class Monitor(WindowlessDisplay):
    """Each flip takes a frame, and every `late_every`th takes two."""

    flips = late_every = escape_at = 0
    interval_ms = 1000 / 60

    def show(self, scene):
        self.flips += 1
        late = self.late_every and self.flips % self.late_every == 0
        self.clock.sleep(self.interval_ms * (1 + bool(late)))
        return super().show(scene)

    def inputs(self):
        return [Key("escape", 0)] if self.flips == self.escape_at > 0 else []


@pytest.fixture
def monitor(study, clock, monkeypatch):
    monitor = Monitor(clock)
    edit(study.root / "rig.toml", '# address = "100.1.1.1"', f'address = "{ADDRESS}"')
    monkeypatch.setattr("study.running.hardware.RealClock", lambda: clock)
    monkeypatch.setattr("study.running.hardware.open_window", lambda *_: nullcontext(monitor))
    monkeypatch.setattr("study.running.hardware.DURATION_S", 6)
    return monitor


@pytest.fixture
def check(study, clock, host, monitor):
    context(clock, study.root, host, rate_hz=250)
    return lambda: check_hardware(Study(study.root), "eyelink")


def failures(checks):
    return {check.name: check.finding for check in checks if not check.passed}


def test_a_sound_tracker_passes_and_leaves_one_file(study, host, check):
    before = set(study.root.iterdir())

    checks, archive = check()

    assert [(each.name, each.passed) for each in checks] == [(name, True) for name in CHECKS]
    assert set(study.root.iterdir()) - before == {archive}
    with zipfile.ZipFile(archive) as zipped:
        assert zipped.namelist() == ["report.json", "GZCHECK.edf", "link.npz"]
        assert HardwareReport.model_validate_json(zipped.read("report.json")).checks == checks
    simulation = [text.split()[-1] for text in host.commands if text.startswith("aux_mouse")]
    assert simulation == ["NO", "YES", "NO"]


def every_other_sample(content):
    return re.sub(rb"(?m)^(\d.*\n)\d.*\n", rb"\1", content)


def gaze_moved(content):
    return re.sub(rb"(?m)^(\d+\t)5(\d\d\.)", rb"\g<1>6\2", content)


@pytest.mark.parametrize(
    ("fault", "failing", "told"),
    [
        ({"stuck": {"heuristic_filter": "0 0"}}, ["read-back"], "is 0 0, not 1 2"),
        ({"drop_every": 100}, ["samples"], r"136\d of the 137\d samples"),
        ({"eyes_lost": True}, ["samples", "file"], "100% lack gaze"),
        ({"alter_file": every_other_sample}, ["file"], r"holds [78]\d\d of the link's 15\d\d"),
        ({"alter_file": gaze_moved}, ["file"], r"differs by 3\.\d+°"),
        ({"messages_in_10_ms": 5}, ["messages"], r"11\d of 212"),
        ({"longest_message": 100}, ["messages"], "12 of 212"),
        ({"drift_ppm": 1000}, ["clocks"], r"by \+(9\d\d|10\d\d) ppm"),
        ({"stamp_delay_ms": 10}, ["clocks"], r"(9|10)\.\d ms from the time expected"),
        ({"short_transfers": 3}, ["hardware"], "could not send GZCHECK.EDF"),
        ({"alter_file": lambda content: b"SR_RESEARCH" + content}, ["hardware"], "damaged"),
        ({"link_up": False}, ["hardware"], "No EyeLink answers"),
    ],
)
def test_each_fault_of_the_tracker_is_found_and_saved(host, check, fault, failing, told):
    vars(host).update(fault)

    checks, archive = check()

    assert list(failures(checks)) == failing
    assert re.search(told, failures(checks)[failing[0]])
    assert archive.exists()


@pytest.mark.parametrize("fault", [{"late_every": 20}, {"interval_ms": 5}])
def test_late_frames_and_a_screen_without_vertical_sync_are_found(monitor, check, fault):
    vars(monitor).update(fault)

    assert list(failures(check()[0])) == ["frames"]


def test_a_setting_that_is_not_reported_is_named_and_fails_nothing(host, check):
    host.stuck["screen_distance"] = ""

    checks, _ = check()

    assert not failures(checks)
    assert "does not report screen_distance" in checks[0].finding


def test_escape_stops_the_check_and_ends_the_mouse_simulation(host, monitor, check):
    monitor.escape_at = 50

    assert "stopped" in failures(check()[0])["hardware"]
    assert host.settings["aux_mouse_simulation"] == "NO"


def test_an_error_that_nobody_foresaw_is_saved_too(check, monkeypatch):
    monkeypatch.setattr("study.running.hardware._check_read_back", lambda settings: settings[99])

    checks, archive = check()

    assert "IndexError" in failures(checks)["hardware"]
    with zipfile.ZipFile(archive) as zipped:
        assert b"Traceback" in zipped.read("error.txt")


def test_the_command_rehearses_on_the_dummy(study, gazelab, monitor, monkeypatch):
    monkeypatch.setattr("study.running.preflight.preflight", lambda *_, **__: [])

    outcome = gazelab("check", study.root, "--hardware", "--tracker", "dummy")

    assert outcome.status == 0
    assert re.findall(r"(?m)^ok +(\S+)", outcome.out) == [*CHECKS, "archive"]
    assert str(next(study.root.glob("hardware-check-*.zip"))) in outcome.out


def test_a_report_of_format_1_opens():
    path = Path(__file__).parents[2] / "formats/hardware_check/report.json"

    report = HardwareReport.model_validate_json(path.read_bytes())

    assert (report.format_version, report.simulated) == (1, True)
    assert [check.name for check in report.checks] == CHECKS
