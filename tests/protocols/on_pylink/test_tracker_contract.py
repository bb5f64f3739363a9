"""What every tracker promises. The EyeLink and its dummy run on the real pylink."""

from dataclasses import replace
from pathlib import Path

import numpy as np
import pytest

from protocols.display.base import WindowlessDisplay
from protocols.display.pages import Pages
from protocols.display.settings import Appearance
from protocols.stage import Stage
from protocols.tracker.base import X_COLUMN, TrackerError
from protocols.tracker.kinds import TRACKERS
from protocols.tracker.mock import MouseGaze
from tests.protocols.on_pylink.eyelink_lab import context
from tests.small_study import SCREEN


class PointerAtCentre(WindowlessDisplay):
    def pointer(self):
        return *SCREEN.centre_px, False


@pytest.fixture(params=TRACKERS)
def connect(request, clock, tmp_path, monkeypatch):
    """Open a tracker whose participant looks at the centre, with a relative path as its folder."""
    monkeypatch.chdir(tmp_path.parent)
    kind, opened = TRACKERS[request.param], []
    host = request.getfixturevalue("host") if kind.is_real else None

    def connect(**values):
        given = context(clock, Path(tmp_path.name), host, **values)
        if kind.follows == "pointer":
            given = replace(given, pilot_gaze=MouseGaze(PointerAtCentre(clock)))
        opened.append(kind.connect(given))
        return opened[0]

    yield connect
    opened[0].close()


def record(tracker, clock, frames=30):
    tracker.start_recording()
    chunks = [(clock.sleep(17), tracker.drain())[1] for _ in range(frames)]
    tracker.stop_recording()
    return np.concatenate(chunks)


@pytest.mark.parametrize(("rate_hz", "eyes"), [(250, "left"), (1000, "right"), (2000, "both")])
def test_every_sample_arrives_once_in_screen_pixels(connect, clock, rate_hz, eyes):
    tracker = connect(rate_hz=rate_hz, eyes=eyes)
    tracker.open_file("A1")
    before_ms = tracker.now_ms()

    samples = record(tracker, clock)

    assert set(np.diff(samples[:, 0])) == {1000 / rate_hz}
    assert before_ms <= samples[0, 0] < samples[0, 0] + 500 < samples[-1, 0] <= tracker.now_ms()
    for eye, column in X_COLUMN.items():
        if eyes in (eye, "both"):
            assert samples[:, column : column + 2].mean(axis=0) == pytest.approx((512, 384), abs=20)
            assert (samples[:, column + 2] > 0).all()
        else:
            assert np.isnan(samples[:, column : column + 3]).all()


def test_no_sample_leaks_between_recordings(connect, clock):
    tracker = connect()
    tracker.open_file("A1")
    record(tracker, clock)
    clock.sleep(500)

    assert len(tracker.drain()) == 0
    restart_ms = tracker.now_ms()
    assert record(tracker, clock)[0, 0] >= restart_ms


def test_a_fetched_file_holds_the_messages_and_can_be_fetched_again(connect, clock, tmp_path):
    tracker = connect()
    tracker.open_file("A1")
    tracker.calibrate(Stage(WindowlessDisplay(clock), Pages(SCREEN, Appearance())), "HV5")
    tracker.message("before")
    tracker.show_status("trial 1")
    tracker.start_recording()
    tracker.message("during")
    tracker.close_file()
    tracker.close_file()

    path = tracker.fetch_file("A1")

    assert path.parent == tmp_path
    assert path.read_text().index("before") < path.read_text().index("during")
    assert tracker.fetch_file("A1") == path
    with pytest.raises(TrackerError):
        tracker.fetch_file("A2")


@pytest.mark.parametrize("name", ["", "NINECHARS", "../x", "a b", "é"])
def test_bad_file_names_are_refused(connect, name):
    with pytest.raises(TrackerError, match="1 to 8"):
        connect().open_file(name)


def test_a_closed_tracker_refuses_messages(connect):
    tracker = connect()
    tracker.close()

    with pytest.raises(TrackerError):
        tracker.message("too late")
