"""Other trackers' exports, and tables with their habits. Each has the trials of `inputs.gaze`."""

import gzip

import numpy as np
import pandas as pd
import pytest

from stimuli_tools.common.errors import InputError
from tests.analysis.importing.inputs import (
    PLACES_PX,
    TRIAL_MS,
    fixations,
    gaze,
    run_import,
    sample_report,
    save,
)

pytestmark = pytest.mark.slow

STEP_MS, LOST = 5, range(20, 38)
"""A tenth of the first trial is lost."""


@pytest.fixture
def imported(tmp_path):
    def run(table, name="p01.tsv", **options):
        return run_import(tmp_path / "data", save(tmp_path / name, table, sep="\t"), **options)

    return run


def samples():
    """Two trials on one clock, with the fixation that each sample belongs to."""
    time_ms = np.arange(0, 2 * TRIAL_MS, STEP_MS)
    x, y = gaze(time_ms % TRIAL_MS)
    number, moving = time_ms // 300, time_ms % 300 >= 280
    place_x, place_y = np.array(PLACES_PX)[number % 3].T
    table = pd.DataFrame({"time_ms": time_ms, "x_px": x, "y_px": y, "number": number + 1})
    table = table.assign(stimulus=np.where(time_ms < TRIAL_MS, "a.jpg", "b.jpg"), moving=moving)
    return table.assign(place_x=place_x, place_y=place_y, lost=table.index.isin(LOST))


def pro_lab(time_unit="", per_ms=1, px=""):
    t = samples()
    table = pd.DataFrame(
        {
            f"Recording timestamp{time_unit}": t.time_ms * per_ms,
            "Sensor": "Eye Tracker",
            "Participant name": "Ann",
            "Recording resolution height": 768,
            "Recording resolution width": 1024,
            "Gaze point left X (DACSmm)": 1.5,
            f"Gaze point left X{px}": t.x_px.mask(t.lost),
            f"Gaze point left Y{px}": t.y_px.mask(t.lost),
            "Validity left": np.where(t.lost, "Invalid", "Valid"),
            "Presented Stimulus name": t.stimulus,
            "Eye movement type": np.where(t.moving, "Saccade", "Fixation"),
            "Eye movement type index": t.number,
            "Gaze event duration": np.where(t.moving, 20, 280),
            f"Fixation point X{px}": t.place_x.mask(t.moving),
            f"Fixation point Y{px}": t.place_y.mask(t.moving),
            "AOI hit [a.jpg - face]": (t.number == 2).astype(int),
        }
    )
    gaze_columns = table.filter(regex="Sensor|Gaze point|Validity").columns
    event = table[:1].drop(columns=gaze_columns).assign(Event="ImageStimulusStart")
    mouse = table[50:51].drop(columns=gaze_columns).assign(Sensor="Mouse")
    return pd.concat([event, table[:50], mouse, table[50:]])


def studio():
    t = samples()
    table = pd.DataFrame(
        {
            "ParticipantName": "Ann",
            "RecordingResolution": "1024 x 768",
            "MediaName": t.stimulus,
            "MediaPosX (ADCSpx)": 100,
            "MediaPosY (ADCSpx)": 50,
            "RecordingTimestamp": t.time_ms,
            "FixationIndex": t.number.mask(t.moving),
            "GazeEventType": np.where(t.moving, "Saccade", "Fixation"),
            "GazeEventDuration": np.where(t.moving, 20, 280),
            "FixationPointX (MCSpx)": t.place_x.mask(t.moving) - 100,
            "FixationPointY (MCSpx)": t.place_y.mask(t.moving) - 50,
            "GazePointLeftX (ADCSpx)": t.x_px.mask(t.lost, 7),
            "GazePointLeftY (ADCSpx)": t.y_px,
            "ValidityLeft": 4 * t.lost,
        }
    )
    event = table[:1].drop(columns=table.filter(regex="Left").columns).assign(StudioEvent="Start")
    return pd.concat([event, table])


def gazepoint():
    t = samples()
    time_s, start_s = t.time_ms % TRIAL_MS / 1000, (t.number - 1) % 3 * 0.3
    return pd.DataFrame(
        {
            "MEDIA_NAME": t.stimulus,
            "TIME(2024/05/06 10:00:00.000)": time_s,
            "FPOGX": t.place_x / 1024,
            "FPOGY": t.place_y / 768,
            "FPOGS": start_s,
            "FPOGD": (time_s - start_s + STEP_MS / 1000).round(4),
            "FPOGID": t.number,
            "FPOGV": 1 - t.moving,
            "BPOGX": t.x_px / 1024,
            "BPOGY": t.y_px / 768,
            "BPOGV": 1 - t.lost,
        }
    )


def assert_exported_fixations(dataset):
    found = dataset.fixations
    assert list(dataset.trials["stimulus"]) == ["a.jpg", "b.jpg"]
    assert found[["x_px", "y_px"]].to_numpy() == pytest.approx(np.array(PLACES_PX * 2))
    assert (
        found[["start_ms", "duration_ms"]].to_numpy().tolist()
        == [[0, 280], [300, 280], [600, 280]] * 2
    )


@pytest.mark.parametrize(
    ("export", "options"),
    [
        (pro_lab, {}),
        (lambda: pro_lab(per_ms=1000), {}),
        (lambda: pro_lab(" [μs]", 1000, " [DACS px]"), {}),
        (studio, {}),
        (gazepoint, {"resolution": (1024, 768)}),
    ],
)
def test_an_export_is_known_by_its_header(imported, export, options):
    dataset = imported(export(), name="Ann_all_gaze.csv", **options)
    assert_exported_fixations(dataset)
    assert len(dataset.samples("Ann")) == 360
    assert dataset.trials[["data_loss", "rate_hz"]].to_numpy().tolist() == [[0.1, 200], [0, 200]]
    assert dataset.info.resolution_px == (1024, 768)


@pytest.mark.parametrize(
    "export",
    [
        lambda: pro_lab().filter(regex="^(?!Gaze point|Validity)"),
        lambda: studio().filter(regex="^(?!GazePoint|Validity)"),
        lambda: studio().filter(regex="^(?!Gaze(Point|EventType)|Validity)"),
        lambda: gazepoint().query("FPOGV == 1").drop_duplicates("FPOGID", keep="last"),
    ],
)
def test_an_export_of_fixations_alone(imported, export):
    dataset = imported(export(), resolution="1024x768")
    assert_exported_fixations(dataset)
    assert not dataset.sample_files


def test_an_export_brings_its_events_and_areas(imported, tmp_path):
    dataset = imported(pro_lab())
    assert dataset.messages[["trial", "text"]].to_numpy().tolist() == [[1, "ImageStimulusStart"]]
    assert list(dataset.fixations["aoi"].fillna("")) == ["", "face", "", "", "", ""]
    settings = save(tmp_path / "my.toml", '[analysis.events]\ndetector = "adaptive"')
    assert set(imported(pro_lab(), settings=settings).fixations["eye"]) == {"left"}


def test_a_fixation_across_two_stimuli_counts_once(imported):
    table = pro_lab().filter(regex="^(?!Gaze point|Validity)")
    table["Presented Stimulus name"] = np.where(table["Recording timestamp"] < 1000, "a", "b")
    durations_ms = imported(table).fixations.groupby("trial")["duration_ms"].agg(list)
    assert list(durations_ms) == [[280, 280, 280, 100], [180, 280, 280]]


def test_any_table_may_repeat_its_fixations(imported):
    t = samples().query("not moving")
    table = t[["stimulus"]].assign(
        start_ms=t.time_ms, x_px=t.place_x, y_px=t.place_y, duration_ms=280
    )
    assert_exported_fixations(imported(table))


def test_rows_of_other_kinds_are_sorted(imported):
    table = fixations([1], ["a"]).assign(type="Fixation")
    others = table[:3].assign(
        start_ms=[280, 580, 890], duration_ms=10, type=["Saccade", "Blink", "Key"]
    )
    dataset = imported(pd.concat([table, others]).sort_values("start_ms"))
    assert [len(dataset.tables[name]) for name in ("fixations", "saccades", "blinks")] == [3, 1, 1]
    assert "1 rows are no fixation" in " ".join(dataset.info.notes)


def plain_samples(**marks):
    t = samples()
    table = t[["time_ms", "stimulus", "x_px", "y_px"]].assign(pupil=3.5).astype(object)
    for column, (usual, lost) in marks.items():
        table[column] = table[column] if usual is None else usual
        table.loc[LOST, column] = lost
    return table


@pytest.mark.parametrize(
    ("marks", "options"),
    [
        ({"x_px": (None, -1), "y_px": (None, -1)}, {}),
        ({"x_px": (None, 0), "y_px": (None, 0)}, {}),
        ({"pupil": (None, 0)}, {}),
        ({"validity": (0, 4)}, {}),
        ({"Valid": (1, 0)}, {}),
        ({"ok": ("TRUE", "FALSE")}, {"columns": ["validity=ok"]}),
        ({"x_px": (None, "lost")}, {"lost": "lost"}),
        ({"y_px": (None, "-7.0")}, {"lost": -7}),
    ],
)
def test_marks_for_lost_gaze_are_no_gaze(imported, marks, options):
    dataset = imported(plain_samples(**marks), **options)
    assert (list(dataset.trials["data_loss"]), len(dataset.blinks)) == ([0.1, 0], 1)
    assert dataset.fixations["x_px"].min() > 190


def test_a_date_named_timestamp_is_no_clock(imported):
    table = fixations().drop(columns="start_ms").assign(timestamp="2024-05-06 10:00")
    assert imported(table).fixations["start_ms"].isna().sum() == 12


def test_conditions_named_validity_and_sample_lose_no_gaze(imported):
    table = plain_samples().assign(validity=lambda t: np.where(t.index < 180, "valid", "invalid"))
    trials = imported(table.assign(part=["sample", "test"] * 180)).trials
    assert list(trials["rate_hz"]) == [200, 200]
    assert trials[["validity", "data_loss"]].to_numpy().tolist() == [["valid", 0], ["invalid", 0]]


def test_a_few_odd_rows_among_samples_are_left_out(imported):
    table = plain_samples()
    message = table[60:61].assign(x_px=None, y_px=None)
    dataset = imported(pd.concat([table[:60], message, table[60:100], table[99:]]))
    assert (len(dataset.samples("p01")), list(dataset.trials["data_loss"])) == (360, [0, 0])
    assert "line 103: '495' in the column 'time_ms' repeats" in " ".join(dataset.info.notes)


def test_fixations_at_the_ends_of_a_recording_are_cut(imported):
    assert list(imported(plain_samples()).fixations["clipped"]) == [True, False, True] * 2


def test_a_sample_that_is_a_trial_by_itself_is_named(imported):
    table = plain_samples()
    table.loc[7, "stimulus"] = "a.jpg?"
    assert "line 9: this sample is a trial by itself" in " ".join(imported(table).info.notes)


def test_rows_that_a_column_marks_as_messages_are_no_samples(imported):
    table = plain_samples().assign(Type="SMP")
    table.loc[5, "Type"] = "SMP?"
    message = pd.DataFrame({"time_ms": [52], "Type": "MSG", "x_px": "# Message: go"})
    assert len(imported(pd.concat([table[:11], message, table[11:]])).samples("p01")) == 360


def test_a_gzipped_table_in_other_units_without_keys(tmp_path):
    table = fixations([1], ["a"]).eval(
        "x_px = x_px / 1000\ny_px = y_px / 800\nstart_ms = start_ms / 1000"
    )
    table = table.assign(duration_ms=0.28).drop(columns=["participant", "trial", "stimulus"])
    (path := tmp_path / "007.txt.gz").write_bytes(gzip.compress(table.to_csv(index=False).encode()))
    units = {"time": "s", "position": "share"}
    found = run_import(tmp_path / "data", path, unit=units, resolution=(1000, 800)).fixations
    assert found[
        ["participant", "trial", "start_ms", "duration_ms", "x_px", "y_px"]
    ].to_numpy().tolist() == [["007", 1, 300 * n, 280, *place] for n, place in enumerate(PLACES_PX)]


def test_each_start_message_in_a_sample_report_is_a_trial(imported):
    table = sample_report().assign(TRIAL_INDEX=1)
    dataset = imported(table, start_message="IMAGE_ON", end_message="IMAGE_OFF")
    columns = ["trial", "picture", "stimulus_duration_ms"]
    assert dataset.trials[columns].to_numpy().tolist() == [[1, "a.jpg", 300], [2, "b.jpg", 300]]
    first = dataset.samples("007").query("trial == 1").groupby("phase", observed=True)["time_ms"]
    assert first.min().to_dict() == {"before": -300, "stimulus": 0}
    assert dataset.messages[dataset.messages["trial"] == 2][
        ["time_ms", "text"]
    ].to_numpy().tolist() == [
        [0, "IMAGE_ON a"],
        [0, "other"],
        [300, "IMAGE_OFF"],
    ]


def test_several_stimuli_in_a_trial_are_several_trials(imported):
    dataset = imported(
        fixations([1, 2, 3])
        .assign(trial=1)
        .rename(columns={"stimulus": "STIMULUS"})
        .assign(start_ms=lambda t: 300 * t.index)
    )
    assert list(dataset.trials["stimulus"]) == ["a.jpg", "b.jpg", "c.jpg"] * 2


def test_one_cell_that_differs_is_named(imported):
    table = fixations().assign(rating=5, group="x")
    dataset = imported(table.assign(group=table.group.mask(table.index == 3, "y")))
    assert list(dataset.trials["group"].fillna("")) == ["x", "", "x", "x"]
    assert "line 5: 'y' in the column 'group' differs" in dataset.info.notes[0]
    with pytest.raises(InputError, match="line 5: '3' in the column 'rating' differs"):
        imported(table.assign(rating=table.rating.mask(table.index == 3, 3)))


def test_another_kind_of_report_is_named(imported):
    table = pd.DataFrame({"RECORDING_SESSION_LABEL": ["a"], "IA_LABEL": "l", "IA_DWELL_TIME": 400})
    with pytest.raises(InputError, match="this is an interest area report"):
        imported(table)
