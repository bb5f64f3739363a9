"""Each stored format has a small file. Those not opened here are, beside their module's tests."""

import re
import shutil
from importlib import import_module
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

import analysis
from analysis import load_dataset
from analysis.dataset.drawn_areas import read_drawings
from analysis.dataset.gaze_corrections import read_gaze_file
from analysis.models import load_model
from analysis.sections.record import earlier_sections
from docs.surface import PACKAGES
from stimuli_tools.common.corrections import read_corrections
from stimuli_tools.common.outputs import Output
from stimuli_tools.keyframes import areas_at
from study import export
from study.folder import Study

TESTS = Path(__file__).parent
STORED = TESTS / "formats"
NEWEST = {
    "analysis.dataset.bids.manifest": "formats/bids/derivatives/gazelab/manifest.json",
    "analysis.dataset.drawn_areas": "formats/own_tables-2/drawn-areas.csv",
    "analysis.dataset.schema": "formats/phased-dataset/datapackage.json",
    "analysis.gaze3p.level_model": "formats/level_model/level_model.skops",
    "analysis.privacy.ledger": "formats/ledger/ledger.jsonl",
    "analysis.streams.mechanisms.mask": "format_1/audit/mask.npz",
    "analysis.streams.slider": "format_1/audit/slider.json",
    "stimuli_tools.common.corrections": "formats/corrections-2/corrections/001-5b1c07aa.json",
    "protocols.storage.records": "formats/changed-study/sessions/sim001/session.json",
    "stimuli_tools.catalogue": "formats/changed-study/stimuli/catalogue.json",
    "stimuli_tools.gaze3p.validation_items": "formats/validation-items-3/items.json",
}


def version_of(path):
    if path.suffix == ".csv":
        return pd.read_csv(path)["format_version"].max()
    if path.suffix == ".npz":
        with np.load(path) as arrays:
            return arrays["format_version"]
    if path.suffix == ".skops":
        return load_model(path).info.format_version
    return int(re.search(r'"format_version": ?(\d+)', path.read_text(encoding="utf-8"))[1])


def test_the_newest_version_of_each_format_has_its_file():
    sources = (path for name in PACKAGES for path in (TESTS.parent / name).rglob("*.py"))
    modules = [
        ".".join(path.relative_to(TESTS.parent).with_suffix("").parts)
        for path in sources
        if b"\nFORMAT_VERSION = " in path.read_bytes()
    ]

    written = {name: import_module(name).FORMAT_VERSION for name in modules}
    assert {name: version_of(TESTS / file) for name, file in NEWEST.items()} == written


@pytest.mark.parametrize(
    ("folder", "caveat"),
    [
        ("results-0.1.0", ""),
        ("results", "All are simulated."),
        ("results-0.3.0", "All are simulated."),
    ],
)
def test_stored_results_keep_their_findings_and_files(folder, caveat):
    (section,) = earlier_sections(STORED / folder).values()

    assert [(lead.text, lead.caveat) for lead in section.part.leads] == [
        ("There are 9 trials.", caveat)
    ]
    assert section.files == ["count.csv"]


def test_a_stored_finding_keeps_its_test():
    (lead,) = earlier_sections(STORED / "results-0.3.0")["count"].part.leads

    assert (lead.kind, lead.significant, lead.estimate, lead.p) == ("planned", True, 9, 0.01)


@pytest.mark.parametrize(
    ("folder", "eyes"), [("level_model", "one"), ("level_model-0.3.0", "both")]
)
def test_a_stored_level_model_keeps_how_it_measured_the_pupil(folder, eyes):
    assert load_model(STORED / folder / "level_model.skops").info.features.pupil_eyes == eyes


def test_a_stored_killed_write_is_undone(tmp_path):
    folder = shutil.copytree(STORED / "killed-write", tmp_path / "results")

    assert Output(folder, "results").untouched() == {"a.csv", "b.csv"}
    assert [path.read_bytes() for path in folder.rglob("*.csv")] == [b"old\n"] * 2


def test_stored_samples_keep_their_areas_and_match_their_manifest():
    folder = STORED / "sampled-dataset"

    samples = load_dataset(folder).samples("p01")

    assert samples["aoi"].tolist() == ["face"] * 20 + ["text"] * 20
    assert {"trials.csv", "samples/p01.parquet"} <= Output(folder, "dataset").untouched()


def test_stored_bids_gives_its_samples_back_without_the_rows_of_its_pauses(tmp_path):
    samples = analysis.import_files(STORED / "bids", tmp_path / "data").samples("p01")

    assert samples["tracker_ms"].tolist() == [0, 10, 20, 60, 70, 80]
    assert samples["left_x_px"].tolist() == [1, 2, 3, 4, 5, 6]


def test_stored_settings_with_lists_open():
    study = Study(STORED / "list-settings")

    steps = study.settings.active_tasks["test"].steps
    assert [step["do"] for step in steps] == ["fixate", "show", "show", "feedback", "rate"]
    assert (study.settings.format_version, study.rig.tracker.rate_hz) == (1, 1000)


def test_an_imported_datasets_corrections_of_gaze_open():
    (_, shift), (_, line) = read_gaze_file(TESTS / "formats/corrected-gaze")

    assert (shift.shift_px, line.fixation_ms, line.line) == ((5, -2.5), 300, 2)


def test_a_correction_of_gaze_opens():
    (correction,) = read_corrections(TESTS / "formats/corrections-2")

    assert (correction.trial, correction.shift_px) == (("search", 1), (0, -12))


def test_stored_keyframes_keep_their_times():
    areas = read_drawings(STORED / "own_tables-2")["clip"].areas

    assert [area.x_px for area in areas_at(areas, 250)] == [25]
    assert areas_at(areas, 1600) == []


def test_a_stored_exclusion_finds_its_trial(tmp_path):
    folder = shutil.copytree(STORED / "sampled-dataset", tmp_path / "data")
    shutil.copy(STORED / "own_tables-2/excluded.csv", folder)

    assert load_dataset(folder).trials["operator_exclusion"].tolist() == ["sneezed"]


@pytest.mark.parametrize("source", ["dataset", "session"])
def test_a_stored_sound_video_and_move_keep_their_times(tmp_path, source):
    """The study shows 6 frames of video, then a box of 40 px that starts at x = 300."""
    root = shutil.copytree(STORED / "media-study", tmp_path / "study")
    if source == "session":
        shutil.rmtree(root / "data")
        export(root)
    else:
        shutil.rmtree(root / "sessions")

    data = load_dataset(root / "data")

    (sound,) = data.sounds.itertuples()
    assert (sound.onset_ms, sound.duration_ms) == (250 + 250, 100)
    assert (data.folder / sound.file).is_file()
    assert data.frames["frame"].dropna().unique().tolist() == [0, 1, 2, 3, 4, 5]
    assert data.frames["x_px"].dropna().iloc[[0, 30]].tolist() == [280, 480]
    assert set(data.pursuits["phase"]) == {"chase"}
