"""The habits of real exports and recordings, each on a small input of our own."""

import re

import numpy as np
import pandas as pd
import pytest
from PIL import Image, ImageDraw, ImageFilter

from analysis import area_table, import_files, plot, trial_table
from stimuli_tools.common.errors import InputError
from tests.analysis.importing import exports
from tests.analysis.importing.inputs import PLACES_PX, TRIAL_MS, asc_text, closing, fixations, save
from tests.analysis.importing.test_exports import gazepoint, plain_samples, pro_lab, studio

pytestmark = pytest.mark.slow

RECORDING = exports.recording([(200, 150), (600, 450), (300, 600)] * 2, first_lost=40)


@pytest.fixture
def read(tmp_path):
    def read(content, name="p01.csv", **options):
        return import_files(save(tmp_path / name, content), tmp_path / "data", **options)

    return read


def dwell(data):
    return area_table(data).set_index(["trial", "aoi"])["dwell_ms"].to_dict()


@pytest.mark.parametrize("spell", [str, lambda name: re.sub(r"\W", ".", name)], ids=["Tobii", "R"])
def test_a_look_lies_in_all_of_its_nested_areas(read, spell):
    table = pro_lab().filter(regex="^(?!AOI)")
    number = table["Eye movement type index"]
    hits = {
        "a.jpg - Face": [1, 2],
        "a.jpg - Face - eyes": [2],
        "a.jpg - Hat": [],
        "b.jpg - Face": [6],
    }
    for name, numbers in hits.items():
        table[f"AOI hit [{name}]"] = number.isin(numbers).astype(int)
    assert dwell(read(table.rename(columns=spell))) == {
        (1, "Face"): 560,
        (1, "Face - eyes"): 280,
        (1, "Hat"): 0,
        (2, "Face"): 280,
    }


def test_an_area_that_a_person_never_hit_has_a_dwell_of_zero(read):
    table = studio().assign(MediaName="a")
    table["AOI[Cup]Hit"] = (table["FixationIndex"] == 1).astype(int)
    table[["AOI[Lid]Hit", "AOI[Elsewhere]Hit"]] = 0, -1
    assert dwell(read(table)) == {(1, "Cup"): 280, (1, "Lid"): 0}


def test_an_area_of_an_unknown_stimulus_was_shown_if_anybody_hit_it(tmp_path):
    for name, hits in (("Ann", 1), ("Bob", 0)):
        table = studio().assign(MediaName="a", ParticipantName=name)
        table["AOI[Snapshot - Cup]Hit"] = hits * (table["FixationIndex"] == 1)
        save(tmp_path / f"raw/{name}.csv", table.assign(**{"AOI[Unseen - Lid]Hit": 0}))
    areas = area_table(import_files(tmp_path / "raw", tmp_path / "data"))
    assert areas[["participant", "aoi", "dwell_ms"]].to_numpy().tolist() == [
        ["Ann", "Snapshot - Cup", 280],
        ["Bob", "Snapshot - Cup", 0],
    ]


@pytest.mark.parametrize(
    ("export", "theirs"),
    [
        (studio, ["SceneName", "GazePointX (MCSpx)", "ExportDate"]),
        (pro_lab, ["Original Media width [px]", "Gaze direction left X [DACS norm]"]),
        (gazepoint, ["GSR", "TIMETICK(f=10000000)"]),
    ],
)
def test_a_users_columns_stay_though_they_begin_like_the_vendors(read, export, theirs):
    own = ["gaze_cue", "scene_type", "eye_contact", "original_size", "distance", "gsr_group"]
    table = export().assign(**dict.fromkeys(own, "near"), **dict.fromkeys(theirs, 1))
    trials = read(table, resolution="1024x768").trials
    assert (trials[own] == "near").all(axis=None)
    assert not set(theirs) & set(trials)


def test_studio_names_its_areas_and_the_time_between_stimuli(read):
    table = studio()
    table["MediaName"] = np.where(table["RecordingTimestamp"].between(600, 1199), "No media", "a")
    table["AoiNames"] = table["FixationIndex"].map({1: "Cup,Lid", 2: "Cup"}).fillna("Content")
    data = read(table)
    assert list(data.trials["stimulus"]) == ["a", "a"]
    assert dwell(data) == {(1, "Cup"): 560, (1, "Lid"): 280, (2, "Cup"): 0, (2, "Lid"): 0}


def test_an_exports_events_are_all_its_own(read):
    data = read(pro_lab())
    assert data.saccades[["start_ms", "duration_ms"]].to_numpy().tolist() == 2 * [
        [280, 20],
        [580, 20],
        [880, 20],
    ]
    assert data.saccades.loc[0, "x_px"] == pytest.approx(PLACES_PX[0][0], abs=1)
    assert read(gazepoint(), resolution="1024x768").saccades.empty


def test_a_slide_with_one_fixation_and_a_slide_shown_twice(read):
    slides, numbers = ["pause", "pause", "cross", "face", "face", "pause"], [1, 2, 1, 1, 2, 1]
    table = pd.DataFrame({"MEDIA_NAME": slides, "FPOGID": numbers})
    table = table.assign(FPOGS=0.4 * (table.FPOGID - 1), FPOGD=0.3, FPOGV=1, BPOGV=1)
    table = table.assign(TIME=table.FPOGS + 0.3, FPOGX=0.5, FPOGY=0.5, BPOGX=0.4, BPOGY=0.4)
    data = read(table, "User 3_fixations.csv", resolution="1000x800")
    assert list(data.trials["stimulus"]) == ["pause", "cross", "face", "pause"]
    assert list(data.fixations["start_ms"]) == [0, 400, 0, 0, 400, 0]
    assert list(data.fixations["duration_ms"]) == [300] * 6


@pytest.mark.parametrize("start", ["*.jpg", r"\w\.jpg$", "# Message:"])
def test_smi_messages_start_trials_and_name_their_stimuli(read, start):
    lines = pd.DataFrame(exports.smi(RECORDING.assign(trial=1))).to_csv(sep="\t", index=False)
    lines = lines.splitlines()
    lines.insert(91, "9000900000\tMSG\t1\t# Message: b.jpg")
    lines.insert(1, "8999999000\tMSG\t1\t# Message: a.jpg")
    text = "\n".join(["## Subject:\tkid", "## Calibration Area:\t1000\t800", "## ", *lines, ""])
    data = read(text, "x Samples.txt", start_message=start, column="stimulus=start_message")
    shown = data.trials[["participant", "stimulus", "stimulus_duration_ms"]]
    assert shown.to_numpy().tolist() == [["kid", "a.jpg", 900], ["kid", "b.jpg", 900]]
    assert data.info.resolution_px == (1000, 800)


def test_the_users_columns_go_before_the_formats(read):
    table = pro_lab().assign(Size=5.5, X=lambda t: t["Gaze point left X"] + 100, Y=300)
    assert read(table, column="pupil=Size").samples("Ann")["left_pupil"].max() == 5.5
    data = read(table, column=["x_px=X", "y_px=Y"])
    assert data.fixations.loc[0, ["x_px", "y_px"]].tolist() == pytest.approx([300.5, 300], abs=1)
    data = read(table, column=["x_px=Fixation point X", "y_px=Fixation point Y"])
    assert (len(data.fixations), len(data.sample_files)) == (6, 0)


def test_pupil_players_folders_are_named_after_their_people(tmp_path):
    gaze = pd.DataFrame(exports.pupil_labs_core(RECORDING))
    frames = pd.DataFrame({"fixation_id": [1, 1, 2], "start_timestamp": [700.0, 700.0, 700.3]})
    frames = frames.assign(duration=250.0, norm_pos_x=0.2, norm_pos_y=0.75, world_index=[0, 1, 2])
    save(tmp_path / "raw/ann/exports/000/gaze_positions.csv", gaze)
    save(tmp_path / "raw/bob/exports/000/gaze_positions.csv", gaze)
    save(tmp_path / "raw/ann/exports/000/fixations.csv", frames)
    data = import_files(tmp_path / "raw", tmp_path / "data", resolution="1000x800")
    assert list(data.sample_files) == list(data.participants["participant"]) == ["ann", "bob"]
    path = save(tmp_path / "cat/fixations_on_surface_screen.csv", frames)
    found = import_files(path, tmp_path / "data", resolution="1000x800").fixations
    rows = found[["participant", "start_ms", "duration_ms", "y_px"]].to_numpy().tolist()
    assert rows == [["cat", 0, 250, 200], ["cat", 300, 250, 200]]


def test_copies_in_a_hidden_folder_are_no_further_people(tmp_path):
    table = fixations(participants=["a"]).drop(columns="participant")
    for name in ("p01.csv", ".ipynb_checkpoints/p01-checkpoint.csv"):
        save(tmp_path / ".study" / name, table)
    data = import_files(tmp_path / ".study", tmp_path / "data")
    assert list(data.participants["participant"]) == ["p01"]


def test_a_folder_of_tables_with_others_among_them(tmp_path):
    table = pd.DataFrame(exports.gorilla(RECORDING))
    zones = table[:3].assign(type="zone", x_pred=0, y_pred=0)
    for row, own in table.groupby("spreadsheet_row"):
        save(tmp_path / "raw" / f"{row}.csv", pd.concat([zones.assign(spreadsheet_row=row), own]))
    save(tmp_path / "raw/info.csv", "key,value\nversion,3\n")
    people = save(tmp_path / "raw/people.csv", "participant,age\np01,30\n")
    for _ in range(2):  # The second time, the dataset lies in the folder too.
        data = import_files(tmp_path / "raw", tmp_path / "raw/data", participants=people)
        assert data.samples("p01").groupby("trial").size().to_dict() == {1: 90, 2: 90}
        assert "were left out: info.csv." in " ".join(data.info.notes)


@pytest.mark.parametrize(
    ("origin", "point"), [("bottom-left", [0, 700]), ("centre", [500, 300]), ("Top left", [0, 100])]
)
def test_positions_count_from_the_origin(read, origin, point):
    data = read(fixations().assign(x_px=0, y_px=100), origin=origin, resolution="1000x800")
    assert list(data.fixations.loc[0, ["x_px", "y_px"]]) == point


def test_rows_are_chosen_by_their_values(read):
    table = fixations((1, 2, 3))
    data = read(table, rows={"stimulus": ["A.jpg", "c.jpg"], "participant": "012"})
    assert data.trials[["participant", "trial"]].to_numpy().tolist() == [["012", 1], ["012", 3]]
    with pytest.raises(InputError, match=r"Write one of: a\.jpg, b\.jpg, c\.jpg"):
        read(table, rows="stimulus=d.jpg")


def test_a_pupil_needs_no_position(read):
    t = RECORDING
    table = pd.DataFrame({"trial": t.trial, "time_ms": t.ms % 900 - 200})
    data = read(table.assign(left_pupil=t.pupil.mask(t.lost, -1)), unit="pupil=mm")
    samples = data.samples("p01")
    assert (samples["time_ms"][0], samples["left_pupil"].isna().sum()) == (-200, 10)
    assert list(data.trials["data_loss"]) == pytest.approx([10 / 70, 0])
    assert (len(data.blinks), data.info.equipment["pupil_unit"]) == (0, "mm")
    assert not trial_table(data)["excluded"].any()


@pytest.mark.parametrize(
    "options", [{"lost": "trackloss"}, {"column": "validity=ok"}, {"column": "validity=TrackLoss"}]
)
def test_lost_samples_that_name_areas_are_in_none(read, options):
    t = RECORDING
    table = pd.DataFrame({"trial": t.trial, "time_ms": t.ms, "ok": ~t.lost, "TrackLoss": t.lost})
    data = read(table.assign(aoi=np.where(t.lost, "TrackLoss", "cup")), **options)
    assert dwell(data) == {(1, "cup"): 800, (2, "cup"): 900}
    assert list(data.trials["data_loss"]) == pytest.approx([10 / 90, 0])


@pytest.mark.parametrize(
    ("content", "options"),
    [
        (asc_text({1: closing()}), {"origin": "centre"}),
        (asc_text({1: closing()}), {"unit": "time=s"}),
        (asc_text({1: closing(side="left")}), {"rows": "side=left"}),
        (asc_text({1: closing(side="left")}), {"column": "aoi=side"}),
        (fixations(), {"lost": "gone"}),
        (fixations(), {"unit": "pupil=mm"}),
        (fixations().assign(text="a"), {"column": "message=text"}),
        (plain_samples(), {"unit": "duration=s"}),
    ],
    ids=lambda value: str(value) if isinstance(value, dict) else "",
)
def test_an_option_without_effect_is_refused(read, content, options):
    with pytest.raises(InputError, match="has no effect"):
        read(content, "p01.asc" if isinstance(content, str) else "p01.csv", **options)


def test_swapped_rows_start_no_trial(read):
    table = plain_samples().drop(columns="stimulus")
    assert len(read(table.iloc[[*range(50), 51, 50, *range(52, 360)]]).trials) == 1
    events = fixations([1, 2], ["a"]).drop(columns=["trial", "stimulus"])
    assert (
        len(read(events.assign(start_ms=300 * events.index).iloc[[0, 1, 3, 2, 4, 5]]).trials) == 1
    )


def with_events(text):
    def add(match):
        start = int(match[1])
        return f"{match[0]}\nEFIX L   {start}\t{start + 280}\t282\t  200.0\t  150.0\t  900"

    return re.sub(r"(?m)^START\t(\d+).*", add, text)


def test_a_trial_without_samples_has_lost_nothing(read):
    text = with_events(asc_text({1: closing(), 2: closing()}))
    table = trial_table(read(re.sub(r"(?m)^10\d{3}\t.*\n", "", text), "p01.asc"))
    assert table[["data_loss", "excluded"]].to_numpy().tolist() == [[0, False]] * 2


def test_one_recording_in_two_files_is_one(read, tmp_path):
    text = with_events(asc_text({1: closing(), 2: closing()}))
    text = text.replace("LEFT", "RIGHT").replace("EFIX L", "EFIX R")
    whole = read(text, "p01.asc")
    expected = whole.samples("p01")
    save(tmp_path / "two/p01_events.asc", re.sub(r"(?m)^\d.*\n", "", text))
    save(tmp_path / "two/p01_samples.asc", re.sub(r"(?m)^\D.*\n", "", text))
    joined = import_files(tmp_path / "two", tmp_path / "joined")
    pd.testing.assert_frame_equal(joined.fixations, whole.fixations)
    pd.testing.assert_frame_equal(joined.samples("p01"), expected, check_like=True)


@pytest.mark.parametrize(
    ("trial_id", "variables"),
    [
        ("E2I14D0", {"trial_type": "E", "condition": 2, "item": 14}),
        ("7 item=3 side=left", {"trialid_1": 7, "item": 3, "side": "left"}),
        ("t7_high", {"trialid_2": "high"}),
    ],
)
def test_a_trialid_holds_variables(read, trial_id, variables):
    trials = read(asc_text({trial_id: closing()}), "p01.asc").trials
    assert trials.loc[0, list(variables)].to_dict() == variables


def test_item_codes_stay_apart_across_files(tmp_path):
    for name, item in (("a", "1.1"), ("b", "1.10")):
        save(tmp_path / "raw" / f"{name}.csv", fixations([1], [name]).assign(item=item))
    assert list(import_files(tmp_path / "raw", tmp_path / "data").trials["item"]) == ["1.1", "1.10"]


WORDS = ["My", "old", "neighbour", "sold", "her", "very", "last", "hen", "to", "her", "son."]
EDGES_PX = 100 + 20 * np.cumsum([0, *(len(word) + 1 for word in WORDS)])
BOXES = [
    f"RECTANGLE {n + 1} {EDGES_PX[n]} 100 {EDGES_PX[n + 1]} 160 {word}"
    for n, word in enumerate(WORDS)
]
READ = [1, 3, 2, 4, 9, 10, 11]
"""The numbers of the words that are fixated, each for 200 ms."""


def reading():
    x_px = [EDGES_PX[number] - 25 for number in READ]
    return pd.DataFrame({"trial": 1, "x_px": x_px, "y_px": 130, "duration_ms": 200})


def assert_read_in_order(data):
    words = area_table(data).query("fixation_count > 0").sort_values("word_number")
    assert list(words["word"]) == [WORDS[number - 1].rstrip(".") for number in sorted(READ)]
    assert list(words["skipped"]) == [False, True, *[False] * 5]
    assert words["go_past_ms"].iloc[2] == 400


def test_the_words_of_an_ias_file_with_a_header(read, tmp_path):
    text = "\n".join(["type id left top right bottom word", *sorted(BOXES)])
    assert_read_in_order(read(reading(), areas=save(tmp_path / "text.ias", text)))


def test_the_words_of_a_table_keep_its_columns(read, tmp_path):
    table = pd.DataFrame({"word": WORDS, "x": EDGES_PX[:-1], "right": EDGES_PX[1:]})
    table = table.assign(y=100, height=60, frequency=np.arange(11) / 2)
    data = read(reading(), areas=save(tmp_path / "words.csv", table))
    assert_read_in_order(data)
    assert area_table(data).set_index("aoi")["frequency"]["neighbour"] == 1


@pytest.mark.parametrize("column", [(), "aoi=CURRENT_FIX_INTEREST_AREA_ID"])
def test_the_words_of_a_fixation_report(read, column):
    names = ["TRIAL_INDEX", "CURRENT_FIX_X", "CURRENT_FIX_Y", "CURRENT_FIX_DURATION"]
    report = reading().set_axis(names, axis=1).assign(CURRENT_FIX_INTEREST_AREA_ID=READ)
    report["CURRENT_FIX_INTEREST_AREA_LABEL"] = [WORDS[number - 1] for number in READ]
    assert_read_in_order(read(report, column=column))


def test_a_reader_with_few_fixations_has_the_words_of_the_others(tmp_path):
    names = ["TRIAL_INDEX", "CURRENT_FIX_X", "CURRENT_FIX_Y", "CURRENT_FIX_DURATION"]
    report = reading().set_axis(names, axis=1).assign(CURRENT_FIX_INTEREST_AREA_ID=READ)
    report["CURRENT_FIX_INTEREST_AREA_LABEL"] = [WORDS[number - 1] for number in READ]
    save(tmp_path / "raw/ann.csv", report)
    save(tmp_path / "raw/bob.csv", report[:2])
    words = area_table(import_files(tmp_path / "raw", tmp_path / "data"))
    skipped = words[words["participant"] == "bob"].set_index("aoi")["skipped"]
    assert skipped.to_dict() == {"1 My": False, "3 neighbour": False}


@pytest.mark.parametrize(
    "messages",
    [
        [f"!V IAREA {box}" for box in BOXES],
        [
            f"REGION CHAR {n} 1 {letter} {100 + 20 * n} 100 {120 + 20 * n} 160"
            for n, letter in enumerate(" " + " ".join(WORDS))
        ],
    ],
    ids=["Data Viewer", "EyeTrack"],
)
def test_the_words_of_a_recordings_messages(read, messages):
    aois = read(asc_text({1: [*((1, text) for text in messages), *closing()]}), "p01.asc").aois
    assert (list(aois["word"]), list(aois["x_px"])) == (WORDS, list(EDGES_PX[:-1]))
    assert set(aois["category"]) == {"word"}


@pytest.mark.parametrize(
    "boxes",
    [
        ["0 0 500 400 target", "500 0 1000 400 rival", "0 400 500 800 dog", "500 400 1000 800 cat"],
        ["0 0 200 800 menu", "200 0 800 800 main", "800 0 1000 800 adverts"],
        ["100 500 200 560 1", "200 500 300 560 2", "300 500 400 560 3"],
    ],
    ids=["grid", "columns", "scale"],
)
def test_other_areas_side_by_side_are_no_words(read, tmp_path, boxes):
    text = "\n".join(f"RECTANGLE {n} {box}" for n, box in enumerate(boxes, start=1))
    assert read(reading(), areas=save(tmp_path / "a.ias", text)).aois["category"].isna().all()


@pytest.mark.parametrize(
    ("file", "blur_px"), [("a_shed.png", 0.4), ("a_shed.png", 12), ("a.jpg/shed.png", 0)]
)
def test_a_mask_with_a_soft_edge_is_one_area(read, tmp_path, file, blur_px):
    mask = Image.new("L", (800, 700))
    ImageDraw.Draw(mask).ellipse((100, 80, 300, 240), 255)
    (tmp_path / "masks" / file).parent.mkdir(parents=True)
    mask.filter(ImageFilter.GaussianBlur(blur_px)).save(tmp_path / "masks" / file)
    assert dwell(read(fixations([1], ["a"]), areas=tmp_path / "masks")) == {(1, "shed"): 280}


def test_soft_edges_between_two_labels_are_no_areas(read, tmp_path):
    mask = Image.new("RGB", (800, 700))
    ImageDraw.Draw(mask).rectangle((100, 80, 400, 240), "red")
    ImageDraw.Draw(mask).rectangle((400, 80, 700, 500), "blue")
    mask.filter(ImageFilter.GaussianBlur(0.7)).save(tmp_path / "a.png")
    data = read(fixations([1], ["a"]), areas=tmp_path / "a.png")
    assert dwell(data) == {(1, "#ff0000"): 280, (1, "#0000ff"): 280}


@pytest.mark.parametrize("ground", [0, 1])
def test_black_is_the_ground_anywhere_in_a_masks_palette(read, tmp_path, ground):
    mask = Image.new("P", (800, 700), ground)
    mask.putpalette(np.repeat([255 * ground, 255 * (1 - ground)], 3).tolist())
    ImageDraw.Draw(mask).rectangle((100, 80, 300, 240), 1 - ground)
    mask.save(tmp_path / "a_shed.png")
    assert dwell(read(fixations([1], ["a"]), areas=tmp_path / "a_shed.png")) == {(1, "shed"): 280}


@pytest.mark.parametrize(("mode", "paints"), [("RGB", ["red", "blue"]), ("L", [255, 100])])
@pytest.mark.parametrize("left_px", [199, 401], ids=["alone", "beside the other"])
def test_a_thin_area_of_a_sharp_mask_stays(read, tmp_path, mode, paints, left_px):
    mask = Image.new(mode, (800, 700))
    ImageDraw.Draw(mask).rectangle((300, 80, 400, 240), paints[0])
    ImageDraw.Draw(mask).rectangle((left_px, 80, left_px + 1, 240), paints[1])
    mask.save(tmp_path / "a.png")
    areas = read(fixations([1], ["a"]), areas=tmp_path / "a.png").aois
    assert sorted(zip(areas["width_px"], areas["x_px"], strict=True)) == [(2, left_px), (101, 300)]


def test_many_small_labels_beside_white_are_no_blur(read, tmp_path):
    labels = np.array([[*range(19), 255]], np.uint8)
    Image.fromarray(labels.repeat(40, axis=1).repeat(700, axis=0)).save(tmp_path / "a.png")
    found = dwell(read(fixations([1], ["a"]), areas=tmp_path / "a.png"))
    assert {name for _, name in found} == set(map(str, labels[0, 1:]))


def test_an_image_that_was_cleared_before_the_onset_was_not_shown(read):
    cue, scene = "!V IMGLOAD TOP_LEFT cue.png 0 0 9 9", "!V IMGLOAD FILL scene.png"
    logged = [(2, cue), (300, "!V CLEAR 0 0 0"), (300, "SYNCTIME"), (300, scene), *closing()]
    assert list(read(asc_text({1: logged}), "p01.asc").placements["image"]) == ["scene.png"]


def test_an_image_that_replaces_another_begins_a_screen(read, tmp_path):
    logged = [
        (0, "!V IMGLOAD TOP_LEFT cue.png 100 100 200 100"),
        (0, "!V IAREA -500 -700 RECTANGLE 1 0 0 1024 768 timed"),
        (0, "!V IAREA 0 -100 RECTANGLE 2 0 0 1024 768 early"),
        (400, "!V IMGLOAD FILL scene.png"),
        (TRIAL_MS - 50, "!V IMGLOAD FILL blank.png"),
        *closing(),
    ]
    areas = pd.DataFrame({"image": ["cue.png", "scene.png"], "aoi": ["sign", "all"], "x": 0})
    areas = save(tmp_path / "areas.csv", areas.assign(y=0, width=[200, 1024], height=[100, 768]))
    data = read(asc_text({1: logged}), "p01.asc", areas=areas)
    assert data.phases[["phase", "onset_ms", "stimulus"]].to_numpy().tolist() == [
        ["stimulus", 0, "cue.png"],
        ["screen_2", 400, "scene.png"],
    ]
    assert data.trials[["stimulus", "stimulus_duration_ms"]].to_numpy().tolist() == [
        ["scene.png", TRIAL_MS]
    ]
    # Gaze rests on the cue until 280 ms, and elsewhere from 300 to 580 and from 600 to 880.
    dwell_ms = area_table(data).groupby("aoi")["dwell_ms"].sum().to_dict()
    assert dwell_ms == pytest.approx({"sign": 280, "all": 460, "timed": 180, "early": 100}, abs=25)
    assert "screen_2" in plot.heatmap(data, "scene.png").get_title()


def test_a_video_that_replaces_another_begins_a_screen(read):
    clips = [(ms, f"{ms // 450}.mp4", ms % 450 // 50 + 1) for ms in range(0, TRIAL_MS, 50)]
    logged = [(ms, f"!V VFRAME {frame} 0 0 {file} resize 640 480") for ms, file, frame in clips]
    data = read(asc_text({1: [*logged, *closing()]}), "p01.asc")
    assert data.phases[["onset_ms", "stimulus"]].to_numpy().tolist() == [
        [0, "0.mp4"],
        [450, "1.mp4"],
    ]
    assert data.frames.groupby("phase")["image"].agg(set).to_dict() == {
        "stimulus": {"0.mp4"},
        "screen_2": {"1.mp4"},
    }
