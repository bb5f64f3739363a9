from dataclasses import replace

import pandas as pd
import pytest

import analysis
from analysis.sections.builtin import SECTIONS
from stimuli_tools.common.errors import InputError
from tests.made_up import made_up_dataset

pytestmark = pytest.mark.slow

ALONE = ("--jobs", 1)


@pytest.fixture(scope="module")
def data(tmp_path_factory):
    return made_up_dataset(tmp_path_factory.mktemp("small"), participants=3, trials=4).folder


def tables(folder):
    return {path.name: path.read_bytes() for path in folder.glob("*.csv")}


def test_one_seed_gives_the_same_tables(gazelab, data, tmp_path, monkeypatch):
    monkeypatch.setattr("analysis.sections.statistics.draw.draw", lambda *_: [])
    monkeypatch.setattr(
        "analysis.sections.context.Context.measure_names", ["fixation_count", "pupil_mean"]
    )
    settings = tmp_path / "study.toml"
    settings.write_text("[analysis.statistics]\nbootstrap_resamples = 100\n", encoding="utf-8")
    for name, seed in (("first", 1), ("again", 1), ("other", 2)):
        choices = "--only", "statistics", "--seed", seed, "--settings", settings
        done = gazelab("analyze", data, "--out", tmp_path / name, *choices, *ALONE)
        assert done.status == 0
        assert str(tmp_path / name / "report.html") in done.out
    first, again, other = (tables(tmp_path / name) for name in ("first", "again", "other"))
    assert first == again
    assert first["kruskal_wallis.csv"] != other["kruskal_wallis.csv"]
    assert len(pd.read_csv(tmp_path / "first/features.csv")) == 3 * 2 * 4


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--only", "statistic"], "Did you mean 'statistics'?"),
        (["--label", "Ratng"], "Did you mean 'rating'?"),
        (["--settings", "missing.toml"], "no such file"),
        (["--out", "."], "holds a dataset"),
        (["--out", "trials.csv"], "is a file"),
        (["--task", "serach"], "Did you mean 'search'"),
        (["--label", "rating", "--label", "attribute"], "--label was given twice"),
        (["--window", "500", "100"], "is no window"),
        (["--formula", "fixation_count ~"], "--formula"),
        (["--formula", "fixation_cuont ~ rating + (1 | participant)"], "fixation_count"),
    ],
)
def test_bad_input_gets_one_message(gazelab, data, monkeypatch, arguments, message):
    monkeypatch.chdir(data)
    done = gazelab("analyze", ".", *arguments, *ALONE)
    assert (done.status, done.err.count("Error:")) == (2, 1)
    assert message in done.err
    assert not (data / "results").exists()


@pytest.mark.parametrize(
    ("error", "status"), [(ZeroDivisionError("oops"), 1), (InputError("oops"), 2)]
)
def test_a_failed_section_shows_in_the_exit_status(
    gazelab, data, tmp_path, monkeypatch, error, status
):
    def fail(context):
        raise error

    monkeypatch.setitem(SECTIONS, "statistics", replace(SECTIONS["statistics"], run=fail))
    done = gazelab("analyze", data, "--out", tmp_path, "--only", "statistics", *ALONE)
    assert done.status == status
    assert "the statistics section failed" in done.err
    assert "Traceback" not in done.err
    assert "oops" in (tmp_path / "report.html").read_text(encoding="utf-8")


def test_tasks_are_chosen_and_the_rest_is_named(gazelab, data, tmp_path):
    def analysed(*options):
        done = gazelab("analyze", data, "--out", tmp_path, "--only", "quality", *options, *ALONE)
        report = (tmp_path / "report.html").read_text(encoding="utf-8")
        return pd.read_csv(tmp_path / "features.csv"), report, done.out

    _, report, said = analysed()
    assert "The task search" in report
    assert "Analyse it with --task search." in said
    features, report, _ = analysed("--task", "Search", "--window", 100, 600)
    assert set(features["task"]) == {"search"}
    assert "The task free_viewing" in report
    assert "measured from 100 to 600 ms" in report
    table = analysis.trial_table(analysis.load_dataset(data), (100, 600)).query("task == 'search'")
    assert features["fixation_count"].tolist() == table["fixation_count"].tolist()
