from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure

import analysis
from analysis.dataset.tables import Dataset, DatasetInfo
from analysis.features import courses
from analysis.sections import time_course as section
from analysis.sections.context import Context
from analysis.settings import AnalysisSettings
from stimuli_tools.common.errors import GazelabWarning, InputError, UnsupportedError
from tests.made_up import made_up_dataset

pytestmark = pytest.mark.slow

KEY = {"participant": "p", "task": "t", "trial": 1}


@pytest.fixture
def one_trial(tmp_path):
    """Two overlapping faces, a word at 200 ms, and a pupil that is 10% wider from 1 s on."""
    time_ms = np.arange(-400, 2000, 2.0)
    size = np.interp(time_ms, [600, 1000], [1000, 1100])
    size[(time_ms >= 1400) & (time_ms < 1500)] = np.nan
    samples = {"time_ms": time_ms, "left_x_px": 5.0, "left_y_px": 5.0, "left_pupil": size}
    samples["phase"] = np.where(time_ms < 0, "fixation", "stimulus")
    pd.DataFrame(KEY | samples).to_parquet(tmp_path / "p.parquet")
    fixations = {"start_ms": [0, 130], "duration_ms": [120, 170], "x_px": [5, 15], "y_px": 5}
    boxes = {"aoi": ["a", "b"], "x_px": [0, 10], "y_px": 0, "width_px": [20, 10], "height_px": 10}
    tables = {
        "participants": pd.DataFrame({"participant": ["p"]}),
        "trials": pd.DataFrame(
            KEY | {"trial": [1, 2], "stimulus_duration_ms": 380, "aoi_set": "s"}
        ),
        "fixations": pd.DataFrame(KEY | fixations),
        "aois": pd.DataFrame(boxes | {"category": "face", "aoi_set": "s"}),
        "messages": pd.DataFrame(KEY | {"time_ms": [200, 1200], "text": ["word cat", "tone"]}),
    }
    return Dataset.from_tables(DatasetInfo(), tables, {"p": tmp_path / "p.parquet"})


def test_looks_are_the_share_of_each_bin(one_trial):
    looks = analysis.time_course(one_trial, "looks", 100).pivot(
        index="time_ms", columns="aoi", values="looks"
    )
    assert list(looks.index) == [50, 150, 250, 350]
    assert looks.T.to_numpy() == pytest.approx(np.array([[1, 0.9, 1, 0], [0, 0.7, 1, 0]]))
    faces = analysis.time_course(one_trial, "looks", 100, per="category")
    assert list(faces["looks"]) == pytest.approx([1, 0.9, 1, 0])


def test_an_epoch_counts_from_its_message(one_trial):
    with pytest.warns(GazelabWarning, match="1 of 2 trials lack the message"):
        course = analysis.time_course(one_trial, "looks", 50, around="word", window_ms=(-100, 50))
    second = course[course["aoi"] == "b"]
    assert dict(zip(second["time_ms"], second["looks"], strict=True)) == {-75: 0.4, -25: 1, 25: 1}


def test_the_pupil_has_its_baseline_before_the_zero_and_says_what_was_filled_in(one_trial):
    data = one_trial.select("trial == 1")
    course = analysis.time_course(data, "pupil", 200).set_index("time_ms")
    assert list(course["pupil"][[-300, 100, 1100, 1500]]) == pytest.approx([0, 0, 10, 10], abs=0.01)
    assert list(course["interpolated"][[1100, 1500]]) == [0, 0.5]
    later = analysis.time_course(data, "pupil", 200, around="tone", window_ms=(-1200, 400))
    assert list(later["pupil"].iloc[[0, -1]]) == pytest.approx(
        [100 * (1000 / 1100 - 1), 0], abs=0.01
    )


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"measure": "pupils"}, "Did you mean 'pupil'"),
        ({"measure": "looks", "bin_ms": 0.05}, "width in milliseconds"),
        ({"measure": "looks", "around": "tones"}, "Did you mean 'tone'"),
        ({"measure": "looks", "window_ms": (5, 1)}, "no window"),
    ],
)
def test_a_mistyped_request_is_explained(one_trial, options, message):
    with pytest.raises(InputError, match=message):
        analysis.time_course(one_trial, **options)


@pytest.fixture(scope="module")
def made_up(tmp_path_factory):
    return made_up_dataset(tmp_path_factory.mktemp("course"), participants=4, trials=8, rate_hz=50)


def test_looks_add_up_to_the_dwell(made_up):
    key = ["participant", "task", "trial", "image", "aoi"]
    total_ms = 50 * analysis.time_course(made_up, "looks").groupby(key)["looks"].sum()
    dwell_ms = analysis.area_table(made_up).set_index(key)["dwell_ms"].sort_index()
    assert total_ms.to_numpy() == pytest.approx(dwell_ms.to_numpy())


def pulled_to_the_disc(which):
    """The report on the example, when late fixations of `which` trials all land on the disc."""
    data = analysis.example_dataset()
    fixations = data.fixations.merge(data.trials[[*KEY, "condition"]])
    pulled = fixations.eval(f"start_ms > 900 and {which}", engine="python").astype(bool)
    fixations.loc[pulled, ["x_px", "y_px"]] = 660, 440
    return section.run(Context(replace(data, fixations=fixations), label="condition"))


def test_the_report_finds_a_condition_but_not_what_a_few_of_its_images_do():
    found = pulled_to_the_disc("condition == 'plain'")
    assert found.summary[0].startswith("Looks to shape differed by condition")
    assert (found.tables["time_course_clusters"]["mass"] > 0).all()
    few = pulled_to_the_disc("trial < 6 and condition == 'plain'")
    assert len(few.tables["time_course_clusters"])
    assert "did not differ significantly" in few.summary[0]


def test_the_report_says_if_its_correction_leaves_six_people_no_chance():
    """Six people's signs give p = 2 / 64 at least, which passes 5% but not a third of it."""
    data = analysis.example_dataset().select("participant <= 'p06'")
    model = "fixation_count ~ condition + (1 | participant)"
    explored = section.run(Context(data, AnalysisSettings(statistics={"models": [model]})))
    assert "With only 6 participants" in explored.summary[0].caveat
    asked = section.run(Context(data, label="condition"))
    assert "With only" not in asked.summary[0].caveat


def test_the_report_draws_each_panel(made_up):
    findings = section.run(context := Context(made_up))
    plots = [block.name for block in section.draw(findings, context) if hasattr(block, "figure")]
    assert plots == ["time_course_areas", "time_course_looks", "time_course_pupil"]


def test_the_report_skips_data_without_areas_or_samples(made_up):
    with pytest.raises(UnsupportedError, match="no areas of interest"):
        section.run(Context(replace(made_up, aois=made_up.aois[:0], sample_files={})))


def test_listeners_come_to_look_at_the_target(shared_data, tmp_path):
    data = analysis.import_files([shared_data / "dataviewer/visual_world_samples.txt.gz"], tmp_path)
    course = analysis.time_course(data, "looks", around="TargetOnset")

    counted = pd.read_csv(
        shared_data / "reference/mixed/visual_world.csv", dtype={"participant": str}
    )
    target = course.query("aoi == 'Target_IA' and 200 < time_ms < 1000")
    total_ms = target.groupby(["participant", "trial"])["samples_on"].sum().rename("total_ms")
    both = counted.join(total_ms, on=["participant", "trial"])
    assert list(both["total_ms"]) == pytest.approx(list(both["target_dwell_ms"]))

    lines = analysis.plot.time_course(course, ax=Figure().subplots()).lines
    late = {line.get_label(): line.get_ydata()[-1] for line in lines[:4]}
    assert late.pop("Target_IA") > 3 * max(late.values())
    settings = AnalysisSettings(statistics={"time_course_around": "TargetOnset"})
    assert "Looks to Target_IA were above" in section.run(Context(data, settings)).summary[0]


def test_the_pupil_widens_for_each_talker(shared_data, tmp_path):
    data = analysis.import_files([shared_data / "dataviewer/pupil_samples.txt.gz"], tmp_path)
    course = analysis.time_course(data, "pupil", around="PLAY_target")
    ax = analysis.plot.time_course(course, by="talker", ax=Figure().subplots())
    curves = {line.get_label(): line.get_xydata() for line in ax.lines[:-1]}
    assert set(curves) == set(data.trials["talker"])
    for time_ms, change in (points.T for points in curves.values()):
        assert abs(change[time_ms == -75]) < 0.5 < change[time_ms > 500].max()


@pytest.mark.parametrize("measure", ["looks", "pupil"])
def test_a_long_course_has_the_same_values_in_less_memory(measure, tmp_path, monkeypatch):
    data = made_up_dataset(tmp_path, participants=3, trials=4, rate_hz=100)
    plain = analysis.time_course(data, measure, 100)
    for limit in ("COMPACT_FROM_ROWS", "_BATCH_ROWS", "_PUPIL_BATCH_ROWS"):
        monkeypatch.setattr(courses, limit, 70)

    compact = analysis.time_course(data, measure, 100)

    assert len(plain) > 300
    assert (compact["participant"].dtype, compact[measure].dtype) == ("category", "float32")
    assert compact.memory_usage(deep=True).sum() < plain.memory_usage(deep=True).sum() / 2
    pd.testing.assert_frame_equal(compact.astype(plain.dtypes), plain, atol=1e-4)


def test_a_course_that_does_not_fit_into_memory_is_explained(one_trial, monkeypatch):
    monkeypatch.setattr(courses, "repeated", lambda *_: bytearray(2**60))
    with pytest.raises(UnsupportedError, match=r"free memory\. Choose wider bins"):
        analysis.time_course(one_trial, "looks", 100)
