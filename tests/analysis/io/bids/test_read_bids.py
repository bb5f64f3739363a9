import json

import numpy as np
import pandas as pd
import pytest

from stimuli_tools.common.errors import InputError
from tests.analysis.importing.inputs import PLACES_PX, TRIAL_MS, gaze, run_import, save

pytestmark = pytest.mark.slow

EVENTS = "onset\tduration\ttrial_type\tstim_file\n0.0\t0.9\tphoto\ta.jpg\n0.9\t0.9\tphoto\tb.jpg\n"
SCREEN = {"ScreenDistance": 0.6, "ScreenSize": [0.4, 0.3], "ScreenResolution": [1024, 768]}
STEM = "sub-01/ses-a/beh/sub-01_ses-a_task-look"


def on_device(first, second):
    return EVENTS.replace("\n0.9", f"\n{second}").replace("\n0.0", f"\n{first}")


@pytest.fixture
def bids(tmp_path):
    """Three trials' worth of gaze, of which the first lies before the events' time zero."""

    def write(
        events=EVENTS,
        origin=("top", "left"),
        change=lambda table: table,
        screen=(),
        of_events=(),
        **fields,
    ):
        root, time_ms = tmp_path / "bids", np.arange(0, 3 * TRIAL_MS, 2.0)
        x, y = gaze(time_ms % TRIAL_MS)
        physio = {
            "Columns": ["timestamp", "x_coordinate", "y_coordinate"],
            "SamplingFrequency": 500,
            "StartTime": -0.9,
            "PhysioType": "eyetrack",
            "RecordedEye": "right",
            "x_coordinate": {"Units": "pixel"},
            "y_coordinate": {"Units": "pixel"},
        }
        presentation = {"StimulusPresentation": SCREEN | {"ScreenOrigin": origin} | dict(screen)}
        save(root / "dataset_description.json", "{}")
        save(root / "participants.tsv", "participant_id\tage\nsub-01\t30\nsub-02\tn/a\n")
        save(root / "task-look_recording-eye1_physio.json", json.dumps(physio | fields))
        save(root / "task-look_events.json", json.dumps(presentation | dict(of_events)))
        save(root / f"{STEM}_events.tsv", events)
        table = change(pd.DataFrame({"t": time_ms + 7000, "x": x, "y": y}))
        save(root / f"{STEM}_recording-eye1_physio.tsv.gz", table, sep="\t", header=False)
        return root

    return write


@pytest.mark.parametrize(
    "how",
    [
        {},
        {"change": lambda t: t.assign(t=t.t / 1000)},
        {"change": lambda t: t.assign(y=768 - t.y), "origin": ("bottom", "left")},
        {"change": lambda t: t.assign(x=t.x - 512, y=384 - t.y), "origin": ("center", "center")},
        {"change": lambda t: t.assign(x=t.x * 40 / 1024), "x_coordinate": {"Units": "cm"}},
        {"change": lambda t: t.assign(x=t.x.map("{:8.1f}".format))},
        {"Columns": ["eye_timestamp", "eye1_x_coordinate", "eye1_y_coordinate"]},
        {"x_coordinate": {}, "RecordedEye": "n/a", "origin": "top-left"},
        {"screen": {"ScreenDistance": [0, 0, 0.6], "ScreenResolution": "1024x768"}},
        {"events": on_device(7.9, 8.8), "of_events": {"OnsetSource": "timestamp"}},
        {"events": on_device(7900, 8800), "of_events": {"OnsetSource": "timestamp"}},
        {"events": on_device(7.9, 8.8)},
        {"events": on_device(7900, 8800).replace("0.9", "900")},
        {"events": on_device(0.9, 1.8), "StartTime": 7000},
    ],
)
def test_any_units_and_origin_give_the_same_gaze(bids, tmp_path, how):
    dataset = run_import(tmp_path / "data", bids(**how), columns=["stimulus=stim_file"])
    columns = ["participant", "task", "session", "stimulus", "tracker_onset_ms"]
    assert dataset.trials[columns].to_numpy().tolist() == [
        ["01", "look", "a", "a.jpg", 7900],
        ["01", "look", "a", "b.jpg", 8800],
    ]
    assert dataset.fixations[["x_px", "y_px"]].to_numpy() == pytest.approx(
        np.array(PLACES_PX * 2), abs=3
    )
    assert dataset.info.screen.distance_mm == 600
    assert list(dataset.participants["age"]) == [30]


@pytest.mark.parametrize("mark", ["   .", "-32768", "n/a"])
def test_marks_for_lost_gaze(bids, tmp_path, mark):
    def change(table):
        table = table.astype({"x": object, "y": object})
        table.loc[500:544, ["x", "y"]] = mark
        return table

    assert list(run_import(tmp_path / "data", bids(change=change)).trials["data_loss"]) == [0.1, 0]


def test_a_screen_that_cannot_be_used_is_explained(bids, tmp_path):
    info = run_import(tmp_path / "data", bids(screen={"ScreenDistance": "n/a"})).info
    assert info.screen is None
    assert "no usable ScreenDistance" in info.notes[0]


def test_events_without_durations_are_pointed_out(bids, tmp_path):
    data = run_import(tmp_path / "data", bids(EVENTS.replace("\t0.9", "\tn/a")))
    assert "no row has a duration" in data.info.notes[0]


def test_events_within_others_need_a_choice(bids, tmp_path):
    root = bids(EVENTS + "0.1\t0.2\tbeep\tn/a\n")
    with pytest.raises(InputError, match=r"line 4.*--start-message: photo, beep"):
        run_import(tmp_path / "data", root)
    assert len(run_import(tmp_path / "data", root, start_message="photo").trials) == 2


def test_without_events_the_trackers_messages_cut_the_trials(bids, tmp_path):
    root = bids("onset\tduration\n")
    messages = pd.DataFrame({"onset": [7000, 7500], "message": ["TRIALID a", "TRIALID b"]})
    save(root / f"{STEM}_recording-eye1_physioevents.tsv.gz", messages, sep="\t", header=False)
    save(root / "physioevents.json", json.dumps({"Columns": ["onset", "message"]}))
    trials = run_import(tmp_path / "data", root / "sub-01").trials
    assert trials[["trial_id", "stimulus_duration_ms"]].to_numpy().tolist() == [
        ["a", 500],
        ["b", 2200],
    ]


@pytest.mark.parametrize(
    ("how", "message"),
    [
        ({"SampleCoordinateSystem": "eye-in-head"}, "needs gaze-on-screen"),
        ({"x_coordinate": {"Units": "deg"}}, "Units of x_coordinate are deg"),
        ({"SamplingFrequency": 60}, "in no unit is the SamplingFrequency"),
        ({"StartTime": 100}, "time without samples"),
        ({"change": lambda t: t.assign(extra=1)}, "it has 4 columns, and its sidecar lists 3"),
        ({"change": lambda t: t.assign(x="left")}, "could not parse"),
        ({"change": lambda t: t[::-1]}, "line 2: the timestamp does not rise"),
    ],
)
def test_what_cannot_be_read_is_refused(bids, tmp_path, how, message):
    with pytest.raises(InputError, match=message):
        run_import(tmp_path / "data", bids(**how))
