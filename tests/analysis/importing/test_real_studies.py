"""Public studies and exports, against the counts and values that come with them."""

import pandas as pd
import pytest

from analysis import area_table, import_files, trial_table
from analysis.sections import Context, areas


@pytest.mark.parametrize(
    ("file", "n_samples", "n_lost"),
    [
        ("tobii_tx300_2.tsv", 1206, 39),
        ("tobii_tx300_3.tsv", 1207, 447),
        ("gazepoint_all_gaze.csv", 1165, 30),
    ],
)
def test_exported_samples(shared_data, tmp_path, file, n_samples, n_lost):
    data = import_files(shared_data / "vendors" / file, tmp_path, resolution="1920x1080")
    x_px = data.samples(data.participants["participant"].item())["left_x_px"]
    assert (len(x_px), x_px.isna().sum()) == (n_samples, n_lost)
    assert data.fixations["x_px"].min() > -1920 / 2  # Not at the mark for lost gaze.


@pytest.mark.parametrize(
    ("file", "resolution", "count", "total_ms"),
    [
        ("tobii_studio_fixations.tsv", None, 1482, 621_980),
        ("gazepoint_fixations.csv", "1920x1080", 48, 16_029),
        ("gazepoint_all_gaze.csv", "1920x1080", 48, 16_029),
    ],
)
def test_exported_fixations(shared_data, tmp_path, file, resolution, count, total_ms):
    data = import_files(shared_data / "vendors" / file, tmp_path, resolution=resolution)
    assert (len(data.fixations), round(data.fixations["duration_ms"].sum())) == (count, total_ms)


def test_faces_draw_31_percent_of_the_dwell_in_osie(shared_data, tmp_path):
    osie = shared_data / "osie"
    data = import_files(
        osie / "fixations.csv", tmp_path, images=osie / "images", areas=osie / "areas.csv"
    )
    faces = area_table(data).query("category == 'face'")
    key = ["participant", "trial"]
    on_their_images = data.fixations.merge(faces[key].drop_duplicates())["duration_ms"].sum()
    assert faces["dwell_ms"].sum() / on_their_images == pytest.approx(0.31, abs=0.005)


def test_areas_that_differ_between_trials(shared_data, tmp_path):
    data = import_files(shared_data / "eyelink/with_areas.edf", tmp_path)
    assert list(area_table(data).groupby("trial").size()) == [2] * 10
    assert list(data.aois.iloc[0][["x_px", "y_px", "width_px", "height_px"]]) == [762, 488, 16, 16]


def test_dwell_by_the_samples_own_labels(shared_data, tmp_path):
    report = shared_data / "dataviewer/visual_world_samples.txt.gz"
    data = import_files(report, tmp_path, start_message="TargetOnset", column=["rating=Rating"])
    target = area_table(data, window_ms=(200, 1000)).query("aoi == 'Target_IA'")
    counted = pd.read_csv(
        shared_data / "reference/mixed/visual_world.csv", dtype={"participant": str}
    )
    both = counted.merge(target, on=["participant", "trial"])
    assert len(both) == 160
    assert (both["dwell_ms"] - both["target_dwell_ms"]).abs().max() <= 1
    assert data.trials["rating"][0] == 2.7


def test_the_pupils_baseline_lies_before_the_start_message(shared_data, tmp_path):
    report = shared_data / "dataviewer/pupil_samples.txt.gz"
    data = import_files(report, tmp_path, start_message="PLAY_target")
    change = trial_table(data).groupby("talker")["pupil_change_mean_percent"].mean()
    # Uncleaned, the file's sizes give 6.9 against the 200 ms before, and 3.5 against those after.
    assert change["CH2"] - change["EN3"] == pytest.approx(6.9, abs=0.6)


@pytest.mark.parametrize(
    ("file", "n_trials"),
    [
        ("prolab_1.241_microseconds.tsv.gz", 20),
        ("prolab_24_decimal_comma.tsv.gz", 1),
        ("prolab_names_from_r.tsv.gz", 7),
    ],
)
def test_real_pro_lab_exports(shared_data, tmp_path, file, n_trials):
    data = import_files(shared_data / "vendors" / file, tmp_path)
    assert len(data.trials) == n_trials
    assert data.fixations["pupil"].between(2, 5).all()
    assert n_trials != 20 or len(data.fixations) == 63
    saccades = data.saccades.assign(middle_ms=lambda t: t["start_ms"] + t["duration_ms"] / 2)
    pairs = saccades[["trial", "middle_ms"]].merge(data.fixations, on="trial")
    assert not (pairs["middle_ms"] - pairs["start_ms"]).between(0, pairs["duration_ms"]).any()


def test_studios_area_names(shared_data, tmp_path):
    data = import_files(shared_data / "vendors/studio_all_data_aoinames.tsv.gz", tmp_path)
    areas = area_table(data)[["aoi", "fixation_count", "dwell_ms"]]
    assert areas.to_numpy().tolist() == [["AOI_1", 4, 1595]]


def test_a_real_recording_in_two_files(shared_data, tmp_path):
    (tmp_path / "own.toml").write_text('[analysis.events]\ndetector = "tracker"')
    files = sorted((shared_data / "vendors").glob("002_rlmw_*"))
    data = import_files(files, tmp_path / "data", settings=tmp_path / "own.toml")
    assert (len(data.participants), len(data.sample_files), len(data.fixations)) == (1, 1, 258)


def test_real_words(shared_data, tmp_path):
    data = import_files(shared_data / "vendors/umass_eyetrack.asc.gz", tmp_path / "a")
    assert list(data.aois["word"][:4]) == ["In", "the", "following", "experiment,"]
    data = import_files(shared_data / "dataviewer/reading_fixations.csv", tmp_path / "b")
    assert area_table(data)["skipped"].mean() == pytest.approx(0.56, abs=0.005)
    assert "Of the words that the file names" in areas.run(Context(data)).summary[0]


def test_a_real_mask_is_one_area(shared_data, tmp_path):
    (tmp_path / "p.csv").write_text("stimulus,x_px,y_px,duration_ms\ntitta,500,500,200\n")
    mask = shared_data / "vendors/titta_mask_house.png"
    assert len(import_files(tmp_path / "p.csv", tmp_path / "data", areas=mask).aois) == 1


def test_the_published_pupil_study(shared_data, tmp_path):
    names = {
        "participant": "ID",
        "time_ms": "Time",
        "left_pupil": "LPupil",
        "right_pupil": "RPupil",
    }
    file = shared_data / "published/pupil/samples.csv"
    data = import_files(file, tmp_path, column=names, unit="pupil=mm", rows="Type=Hard")
    hard = pd.read_csv(file).query("Type == 'Hard'")
    assert (len(data.participants), len(data.trials)) == (8, 24)
    lost = (hard[["LPupil", "RPupil"]] == -1).mean(axis=None)
    assert data.trials["data_loss"].mean() == pytest.approx(lost)
