import gzip
import json
import shutil
import subprocess
import sysconfig
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest

from analysis.dataset.bids.write import make_labels
from analysis.dataset.schema import screen_columns
from analysis.dataset.store import load_dataset
from analysis.dataset.tables import Dataset
from analysis.io.bids import write_bids
from stimuli_tools.common.errors import InputError
from stimuli_tools.geometry import Screen
from tests.analysis.importing.inputs import run_import
from tests.made_up import made_up_dataset

pytestmark = pytest.mark.slow

IDS = {"001": "P-1", "002": "p_1", "003": "=Zoë/../\n1", "004": "较"}
RUN = "sub-Zoe1/beh/sub-Zoe1_task-freeviewing_run-01"


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    """Awkward texts, two eyes, lost gaze, a restarted clock, and someone without samples."""
    folder = tmp_path_factory.mktemp("source")
    plain = made_up_dataset(folder, participants=4, trials=4, rate_hz=100)
    tables = {name: table.replace({"participant": IDS}) for name, table in plain.tables.items()}
    tables["participants"] = tables["participants"].assign(
        age=["31", "prefer not to say", None, "20"], sex=["w", "=1+1", 'a\t"b', None]
    )
    tables["trials"] = tables["trials"].assign(duration="long", **{"two\nlines": "x"})
    files = {}
    for old in ("001", "002", "003"):
        samples = plain.samples(old).assign(participant=IDS[old], right_x_px=5.25, right_y_px=6.5)
        samples = samples.assign(right_pupil=800.0, input=samples["trial"] * 1.0)
        samples.loc[3:5, ["left_x_px", "left_y_px", "left_pupil"]] = np.nan
        samples.loc[samples["trial"] == 4, "tracker_ms"] -= 15_000
        files[IDS[old]] = folder / f"{old}.two-eyes.parquet"
        samples.to_parquet(files[IDS[old]])
    origins = {
        "participants": dict.fromkeys(tables["participants"].columns[-4:], "questionnaire"),
        "trials": dict.fromkeys(["duration", "two\nlines"], "design"),
    }
    info = plain.info.model_copy(update={"origins": origins})
    return Dataset.from_tables(info, tables, files, plain.folder)


@pytest.fixture(scope="module")
def written(dataset, tmp_path_factory):
    folder = tmp_path_factory.mktemp("out") / "bids"
    write_bids(dataset, folder, keep="participant")
    return folder


def validator_errors(folder):
    validator = shutil.which("bids-validator-deno", path=sysconfig.get_path("scripts"))
    run = subprocess.run([validator, folder, "--max-rows", "-1", "--json"], capture_output=True)
    issues = json.loads(run.stdout)["issues"]["issues"]
    return run.returncode, [issue for issue in issues if issue["severity"] == "error"]


def test_the_validator_passes_it(written):
    assert validator_errors(written) == (0, [])


def test_the_fields_that_the_validator_does_not_check(written):
    physio = json.loads((written / f"{RUN}_recording-eye2_physio.json").read_bytes())
    assert (physio["PhysioType"], physio["RecordedEye"]) == ("eyetrack", "right")
    assert physio["x_coordinate"]["Units"] == physio["y_coordinate"]["Units"] == "pixel"
    assert physio["SamplingFrequency"] == 100
    assert json.loads((written / f"{RUN}_events.json").read_bytes())["StimulusPresentation"] == {
        "ScreenDistance": 0.7,
        "ScreenSize": [0.545, 0.303],
        "ScreenResolution": [1920, 1080],
        "ScreenOrigin": ["top", "left"],
    }
    for name in ("README", "dataset_description.json"):
        assert "simulated data" in (written / name).read_text(encoding="utf-8").lower()


def test_the_files_hold_the_samples_and_the_trials(written, dataset):
    lines = gzip.decompress((written / f"{RUN}_recording-eye1_physio.tsv.gz").read_bytes()).split(
        b"\n"
    )
    assert lines[3] == b"30.0\tn/a\tn/a\tn/a\t1.0"
    events = pd.read_csv(written / f"{RUN}_events.tsv", sep="\t")
    assert events[["onset", "duration"]].to_numpy().tolist() == [[0, 3], [5, 3], [10, 3]]
    trials = dataset.trials[dataset.trials["participant"] == IDS["003"]]
    assert list(events["rating"]) == list(trials["rating"][:3])
    assert "\t'=1+1" in (written / "participants.tsv").read_text(encoding="utf-8")


def test_import_gives_the_same_dataset_back(written, dataset, tmp_path):
    run_import(tmp_path / "data", written)
    back = load_dataset(tmp_path / "data")
    for name, table in dataset.tables.items():
        ignored = ["file"] if name == "images" else []
        pd.testing.assert_frame_equal(
            back.tables[name].drop(columns=ignored), table.drop(columns=ignored)
        )
    assert not back.image_files()
    own = {"provenance", "notes"}
    assert back.info.model_dump(exclude=own) == dataset.info.model_dump(exclude=own)
    for participant in dataset.sample_files:
        pd.testing.assert_frame_equal(
            back.samples(participant), dataset.samples(participant), check_exact=True
        )


def test_the_bids_files_alone_hold_trials_and_gaze(written, dataset, tmp_path):
    shutil.copytree(
        written, tmp_path / "bids", ignore=shutil.ignore_patterns("derivatives", "sub-[Pp]1*")
    )
    back = run_import(tmp_path / "data", tmp_path / "bids")
    trials = dataset.trials[dataset.trials["participant"] == IDS["003"]]
    columns = ["task", "trial", "rating", "stimulus"]
    assert back.trials[columns].to_numpy().tolist() == trials[columns].to_numpy().tolist()
    expected = dataset.samples(IDS["003"])["left_x_px"].to_numpy()
    assert back.samples("Zoe1")["left_x_px"].to_numpy() == pytest.approx(expected, nan_ok=True)
    assert back.info.screen == dataset.info.screen
    assert back.info.simulated


def test_only_our_own_earlier_output_is_replaced(written, dataset, tmp_path):
    folder = shutil.copytree(written, tmp_path / "bids")
    theirs = ["README", "sourcedata/a.edf", "derivatives/other/x.txt", "sub-Zoe1/eeg/x.txt"]
    for name in theirs:
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(b"theirs")
    fewer = dataset.trials[dataset.trials["participant"] == IDS["004"]]
    write_bids(replace(dataset, trials=fewer), folder)
    assert [(folder / name).read_bytes() for name in theirs] == [b"theirs"] * 4
    assert not (folder / "sub-Zoe1/beh").exists()

    shutil.rmtree(folder / "derivatives/gazelab")
    (folder / ".gazelab-bids.json").unlink()
    with pytest.raises(InputError, match="that gazelab did not write"):
        write_bids(dataset, folder)


def test_the_screen_is_never_guessed(dataset, tmp_path):
    unknown = replace(dataset, info=dataset.info.model_copy(update={"screen": None}))
    with pytest.raises(InputError, match="with a rig file"):
        write_bids(unknown, tmp_path / "bids")


def test_a_real_recording_at_2000_hz_comes_back_exactly(shared_data, tmp_path):
    screen = Screen(width_px=1024, height_px=768, width_mm=400, height_mm=300, distance_mm=600)
    rig = tmp_path / "rig.toml"
    rig.write_text("[screen]\n" + "".join(f"{name} = {value}\n" for name, value in screen))
    dataset = run_import(tmp_path / "data", shared_data / "eyelink/mono2000.asc", rig=rig)
    write_bids(dataset, tmp_path / "bids", keep=list(dataset.trials))
    back = run_import(tmp_path / "back", tmp_path / "bids")
    pd.testing.assert_frame_equal(
        back.samples("mono2000"), dataset.samples("mono2000"), check_exact=True
    )
    pd.testing.assert_frame_equal(back.trials, dataset.trials)


def test_a_row_tells_its_time_also_after_the_pauses_between_trials(shared_data, tmp_path):
    screen = Screen(width_px=1024, height_px=768, width_mm=400, height_mm=300, distance_mm=600)
    rig = tmp_path / "rig.toml"
    rig.write_text("[screen]\n" + "".join(f"{name} = {value}\n" for name, value in screen))
    dataset = run_import(tmp_path / "data", shared_data / "eyelink/mono2000.asc", rig=rig)
    write_bids(dataset, tmp_path / "bids")
    rows, about = physio_of(tmp_path / "bids")
    assert np.abs(rows[0] - rows[0][0] - rows.index * 1000 / about["SamplingFrequency"]).max() <= 1
    assert rows[1].count() == dataset.samples("mono2000")["right_x_px"].count() < 0.9 * len(rows)
    assert about["EyeTrackingMethod"] == "P–CR"
    assert validator_errors(tmp_path / "bids") == (0, [])


def physio_of(folder, pattern="*"):
    path = min(folder.rglob(f"{pattern}_physio.tsv.gz"))
    about = json.loads(path.with_name(path.name.replace("tsv.gz", "json")).read_bytes())
    return pd.read_csv(path, sep="\t", header=None), about


@pytest.fixture
def plain(tmp_path):
    return made_up_dataset(tmp_path, participants=2, trials=4, rate_hz=100)


def test_a_tracker_that_is_faster_than_it_says_gets_its_true_rate(plain, tmp_path):
    samples = plain.samples("001")
    samples = samples.assign(tracker_ms=np.arange(len(samples)) * 1000 / 103)
    samples.to_parquet(plain.sample_files["001"])
    write_bids(plain, tmp_path / "bids")
    rows, about = physio_of(tmp_path / "bids")
    assert about["SamplingFrequency"] == pytest.approx(103)
    assert rows[1].notna().all()


def test_a_clock_that_counts_from_1970_does_not_tell_the_date(plain, tmp_path):
    samples, date_ms = plain.samples("001"), 1_790_000_000_000
    samples.assign(tracker_ms=samples["tracker_ms"] + date_ms).to_parquet(plain.sample_files["001"])
    first = plain.select("participant == '001'")
    write_bids(replace(first, trials=first.trials.assign(tracker_onset_ms=date_ms)), tmp_path / "b")
    assert physio_of(tmp_path / "b")[0][0].max() < 2e6
    assert load_dataset(tmp_path / "b/derivatives/gazelab").trials["tracker_onset_ms"].max() < 2e6


def test_each_run_has_its_own_screen_calibrations_and_response_times(plain, tmp_path):
    screens = [screen_columns(plain.info.screen)] * len(plain.trials)
    trials = plain.trials.assign(**pd.DataFrame(screens), recording="Anna 2024-03-01.edf")
    trials.loc[trials["participant"] == "002", "screen_distance_mm"] = 500
    first_ms = plain.samples("001").groupby("task", observed=True)["tracker_ms"].min().sort_values()
    calibrations = pd.DataFrame(
        {
            "validation": [1, 2, 3],
            "decision": ["repeated", "passed", "passed"],
            "tracker_ms": [first_ms.iloc[0] - 20, first_ms.iloc[0] - 10, first_ms.iloc[1] - 10],
            "error_deg": [3.0, 0.5, 0.25],
        }
    ).assign(participant="001", eye="left", recording=trials["recording"][0])
    tables = plain.tables | {"calibrations": calibrations}
    tables["trials"] = trials.assign(response_rt_ms=412.0)
    info = plain.info.model_copy(update={"equipment": {"pupil_unit": "mm"}})
    data = Dataset.from_tables(info, tables, plain.sample_files, plain.folder)
    write_bids(data, folder := tmp_path / "bids", keep="response_rt_ms")

    first, second = (physio_of(folder, f"*{task[:4]}*")[1] for task in first_ms.index)
    assert (first["CalibrationCount"], first["AverageCalibrationError"]) == (2, 0.5)
    assert (second["CalibrationCount"], second["AverageCalibrationError"]) == (1, 0.25)
    assert first["pupil_size"]["Units"] == "mm"
    for label, distance_m in (("001", 0.7), ("002", 0.5)):
        path = min(folder.glob(f"sub-{label}/beh/*_events.json"))
        assert json.loads(path.read_bytes())["StimulusPresentation"]["ScreenDistance"] == distance_m
        events = pd.read_csv(path.with_suffix(".tsv"), sep="\t")
        assert events[["response_time", "recording"]].iloc[0].tolist() == [0.412, "recording-1"]


def test_labels_are_alphanumeric_and_differ_in_any_letter_case():
    labels = make_labels(["007", "free_viewing", "P1", "p1", "P-1", "较", "单", "x" * 300])
    assert (labels["007"], labels["free_viewing"]) == ("007", "freeviewing")
    assert all(label.isascii() and label.isalnum() and len(label) < 40 for label in labels.values())
    assert len({label.lower() for label in labels.values()}) == 8
