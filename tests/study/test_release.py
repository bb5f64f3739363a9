import json
import os
import re
from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
import pytest

import study as gazelab_study
from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.store import load_dataset, save_dataset
from analysis.privacy import noise, private_mean, private_query
from stimuli_tools.common.errors import InputError
from study.cli import console
from tests.made_up import made_up_dataset

pytestmark = pytest.mark.slow

CLEAN = "participant,rating,score,smoker\n01,1,2.5,yes\n01,7,4.5,no\n02,4,9.0,yes\n03,,,yes\n"
AS_SAVED = (
    "My survey;;;\n\nParticipant;RATING;Score;Smoker\n"
    "1;1;2,5;Yes\n1;7;4,5;No\n;;;\n2;4;9;Yes\n3;;;Yes\n"
)
MEDIAN = ("--query", "median", "--column", "score", "--bounds", 0, 10, "--step", 0.5)
COUNT = ("--query", "count", "--column", "smoker")
EXACT = ("--epsilon", 200, "--cap", 1e6)


@pytest.fixture
def table(tmp_path):
    path = tmp_path / "table.csv"
    path.write_text(CLEAN, encoding="utf-8")
    return path


@pytest.fixture
def release(gazelab, table):
    return lambda *options: gazelab("release", table, "--ledger", table.parent / "ledger", *options)


@pytest.fixture
def study(tmp_path):
    made_up_dataset(tmp_path, participants=4, trials=8)
    (tmp_path / "study.toml").write_text("[analysis.privacy]\ncap = 100\n", encoding="utf-8")
    return tmp_path


def value(outcome):
    assert outcome.status == 0, outcome.err
    return float(re.search(r": (\S+)\n", outcome.out)[1])


def entries(folder):
    lines = (folder / "ledger/ledger.jsonl").read_text(encoding="utf-8").splitlines()
    return [json.loads(line) for line in lines]


@pytest.mark.parametrize("text", [CLEAN, AS_SAVED])
def test_a_table_as_users_save_it_gives_the_true_answer_at_a_huge_budget(release, table, text):
    table.write_text(text, encoding="utf-8")
    assert value(release(*MEDIAN, *EXACT)) == 4.5
    assert value(release(*COUNT, *EXACT, "--mechanism", "minimum")) == 3
    assert value(release(*COUNT, "--equals", "NO", *EXACT, "--mechanism", "sample")) == 1
    assert (
        value(
            release(
                "--query", "count", "--column", "score", "--equals", 9, "--equals", 2.50, *EXACT
            )
        )
        == 2
    )
    assert value(release("--query", "mean", *MEDIAN[2:7], "--epsilon", 1e5)) == pytest.approx(
        (3.5 + 9) / 2, abs=0.01
    )
    assert entries(table.parent)[0]["charges"] == {"1": 200, "2": 200, "3": 200}
    assert entries(table.parent)[-1]["charges"] == {"1": 1e5, "2": 1e5, "3": 1e5}


def test_the_noise_is_secure_and_has_no_seed(release, monkeypatch):
    monkeypatch.delattr(noise, "SeededNoise")
    options = (*COUNT, "--epsilon", 0.001, "--mechanism", "minimum", "--cap", 1, "--force")
    assert len({value(release(*options)) for _ in range(25)}) > 1
    assert release(*options, "--seed", 1).status == 2


def test_public_budgets_are_charged_as_they_are(release, table):
    table.write_text("participant,eps,smoker\na,0.5,1\na,2,0\nb,1,1\n", encoding="utf-8")
    options = *COUNT, "--epsilon-column", "eps", "--unit", "trial", "--force"
    assert "a whole participant only at ε = 2.5" in release(*options, "--cap", 5).out
    release(*options, "--mechanism", "threshold", "--threshold", 1.5)
    assert [entry["charges"] for entry in entries(table.parent)] == [
        {"a": 2.5, "b": 1},
        {"a": 1.5, "b": 0},
    ]
    assert re.search(r"a +2 +4 +1\n", release("--show-ledger").out)


def test_no_result_is_shown_unless_the_ledger_is_written(release, monkeypatch):
    def full_disk(_):
        raise OSError(28, "No space left on device")

    monkeypatch.setattr(os, "fsync", full_disk)
    outcome = release(*MEDIAN, *EXACT)
    assert (outcome.status, outcome.out) == (2, "")


def test_the_result_is_saved_though_printing_fails(release, table, monkeypatch):
    def broken(*_, **__):
        raise OSError(32, "Broken pipe")

    monkeypatch.setattr(console.out, "print", broken)
    release(*MEDIAN, *EXACT)
    assert len(entries(table.parent)) == 1
    assert pd.read_csv(table.parent / "releases/release-001.csv").at[0, "value"] == 4.5


def test_the_result_is_printed_though_saving_fails(release, table):
    (table.parent / "releases").touch()
    outcome = release(*MEDIAN, *EXACT)
    assert outcome.status == 2
    assert "within 0 to 10: 4.5" in outcome.out


def test_a_heat_map_gives_each_participant_the_same_weight(gazelab, study):
    data, out = load_dataset(study), study / "map.csv"
    stimulus = "free_viewing-1-0"
    seen = data.fixations.merge(data.trials.query("stimulus == @stimulus")[TRIAL_KEY])
    options = "--stimulus", stimulus, "--grid", 40, 30, "--epsilon", 1e7, "--cap", 1e8

    assert gazelab("release", study, "--query", "heatmap", *options, "--out", out).status == 0

    cells = pd.read_csv(out)
    assert (len(cells), cells["value"].sum()) == (1200, pytest.approx(1))
    for axis in ("x_px", "y_px"):
        each = [
            np.average(f[axis], weights=f["duration_ms"]) for _, f in seen.groupby("participant")
        ]
        assert cells[axis] @ cells["value"] == pytest.approx(np.mean(each), abs=2)
    assert entries(study)[0]["charges"] == {"1": 1e7, "3": 1e7}
    assert out.with_suffix(".png").exists()


def test_a_measure_that_mixes_people_is_refused(gazelab, study):
    options = "--query", "mean", "--column", "scanpath_similarity", "--bounds", 0, 1
    assert "other people" in gazelab("release", study, *options).err


def test_a_table_is_held_to_the_same_measures(release, table):
    text = "participant,scanpath_similarity,pupil_change_adjusted_percent\na,0.5,2\n"
    table.write_text(text, encoding="utf-8")

    def median(column, *options):
        return release(*MEDIAN, *EXACT, "--column", column, *options)

    assert "other people" in median("scanpath_similarity", "--unit", "participant").err
    assert "Leave out --unit" in median("pupil_change_adjusted_percent", "--unit", "trial").err
    assert value(median("pupil_change_adjusted_percent")) == 2


def test_numbers_of_fixations_stay_out_of_the_ledger(gazelab, study):
    given = "release", study / "data/fixations.csv", "--column", "duration_ms", "--bounds", 0, 900
    assert "itself a measure of gaze" in gazelab(*given, "--query", "median", "--epsilon", 1).err
    assert gazelab(*given, "--query", "mean", "--epsilon", 1, "--force").status == 0
    [entry] = entries(study)
    assert (set(entry["charges"].values()), entry["cap"]) == ({1}, 100)  # The study's own cap.


def test_what_was_spent_is_never_rounded_down(release):
    release(*COUNT, "--epsilon", 1.00001, "--cap", 5, "--force")
    assert re.search(r"3 +1 +1.001 ", release("--show-ledger").out)


def test_an_excluded_participant_counts_for_nothing_at_once(gazelab, recorded):
    count = "--query", "count", "--column", "participant", "--equals", "sim001", *EXACT
    table = recorded.data / "trials.csv"
    assert value(gazelab("release", recorded.root, *count)) == 4
    gazelab_study.exclude(recorded, "sim001", "fell asleep")
    assert value(gazelab("release", table, *count)) == 0
    assert value(gazelab("release", recorded.root, *count)) == 0


def test_the_whole_person_is_protected_though_an_old_study_names_the_trial(study):
    (study / "study.toml").write_text('[analysis.privacy]\nunit = "trial"\ncap = 1000\n')
    options = {"equals": ["001", "002"], "epsilon": 1, "force": True}
    answers = [gazelab_study.release(study, "count", "participant", **options) for _ in range(10)]
    assert {each.guarantee.participant_epsilon for each in answers} == {1}
    # With the trial as the unit, nearly all of them give the number of such people exactly.
    assert sum(abs(each.value - 32) <= 4 for each in answers) <= 7


def test_nothing_is_spent_on_noise_unless_the_user_insists(gazelab, study):
    mean = "--query", "mean", "--column", "fixation_duration_mean_ms", "--bounds", 100, 600
    refused = gazelab("release", study, *mean)
    assert (refused.status, refused.out, (study / "ledger").exists()) == (2, "", False)
    assert "mostly noise" in refused.err
    assert "±500" in gazelab("release", study, *mean, "--dry-run").out
    epsilon = re.search(r"--epsilon (\S+)", refused.err)[1]
    advised = gazelab("release", study, *mean, "--epsilon", epsilon)
    assert (advised.status, "mostly noise" in advised.out) == (0, False)
    assert [line.split()[0] for line in advised.out.splitlines()] == [
        *("The", "Expected", "Protected:", "Spent:", "SIMULATED", "Wrote")
    ]
    assert "mostly noise" in gazelab("release", study, *mean, "--force").out


@pytest.mark.parametrize(
    ("query", "mechanism"),
    [
        *(("count", name) for name in ("exponential", "minimum", "sample", "threshold")),
        *(("mean", name) for name in ("laplace", "sample")),
        *(("median", name) for name in ("exponential", "minimum")),
    ],
)
def test_the_stated_error_holds_and_is_not_far_too_wide(query, mechanism, tmp_path):
    rng, path = np.random.default_rng(0), tmp_path / "table.csv"
    people = np.arange(200) // 2
    x = rng.integers(0, 2, 200) if query == "count" else rng.permutation(200) / 10 + 70
    pd.DataFrame({"participant": people, "x": x, "eps": 1 + people % 2}).to_csv(path, index=False)
    options = {"epsilon_column": "eps", "mechanism": mechanism, "ledger": tmp_path / "ledger"}
    options |= {} if query == "count" else {"bounds": (0, 100), "step": 0.1}
    stated = gazelab_study.release(path, query, "x", cap=5, dry_run=True, **options)

    options = {"mechanism": mechanism, "participants": people, "bounds": options.get("bounds")}
    ask = partial(private_query, query, step=0.1, unit="participant")
    with noise.insecure_noise(rng):
        answer = partial(private_mean if query == "mean" else ask, x, 1 + people % 2, **options)
        found = np.array([answer().value for _ in range(300)])
    if query == "median":
        errors = np.abs((x < found[:, None]).mean(axis=1) - 0.5)
        margin = 0.5 - float(re.search(r"percentiles (\d+)", stated.error)[1]) / 100
    else:
        errors = np.abs(found - (x.sum() if query == "count" else x.mean()))
        margin = stated.margin
    assert margin / 4 < np.quantile(errors, 0.93) <= margin


def test_ratings_set_no_budgets_unless_they_are_of_privacy(study):
    data = load_dataset(study)
    liking = replace(data, info=data.info.model_copy(update={"rating_of": "unspecified"}))
    save_dataset(liking, study / "data")
    with pytest.raises(InputError, match="no ratings of privacy"):
        gazelab_study.release(study, "count", "is_private")


def test_a_dry_run_spends_nothing(release, table):
    outcome = release(*MEDIAN, "--epsilon", 1, "--cap", 5, "--dry-run")
    assert "(not computed)" in outcome.out
    assert "Would spend: up to ε = 1 " in outcome.out
    assert not (table.parent / "ledger").exists()


def test_the_result_can_be_saved_but_never_over_a_file(release, table):
    path = table.with_name("result.csv")
    release(*MEDIAN, *EXACT, "--out", path)
    assert pd.read_csv(path).loc[0, ["value", "unit", "delta"]].tolist() == [4.5, "participant", 0]
    assert release(*MEDIAN, *EXACT, "--out", path).status == 2
    assert len(entries(table.parent)) == 1


def test_a_studys_ledger_survives_a_new_export_and_refuses_past_the_cap(gazelab, study):
    options = (
        "--query",
        "min",
        "--column",
        "Fixation Count",
        "--bounds",
        0,
        60,
        "--task",
        "search",
        "--unit=trial",
        "--force",
    )
    first = gazelab("release", study, *options, "--budgets", "gaze")
    assert 0 <= value(first) <= 60
    assert "SIMULATED" in first.out
    assert "predicted from gaze" in pd.read_csv(study / "releases/release-001.csv").at[0, "notes"]
    save_dataset(load_dataset(study), study / "data")
    assert gazelab("release", study / "data", *options).status == 0
    refused = gazelab("release", study, *options)
    assert (refused.status, refused.out) == (2, "")
    assert "has spent 80, and it costs them 40" in refused.err
    assert (
        "Leave out --ledger" in gazelab("release", study, *options, "--ledger", study / "new").err
    )


def test_a_count_of_a_studys_trials(gazelab, study):
    def count(column, *options):
        return gazelab("release", study, "--query", "count", "--column", column, *options, *exact)

    # A person has 32 rows, so at ε = 200 the noise would still be 1 in about one count of 250.
    exact = "--epsilon", 2000, "--cap", 1e6
    assert value(count("is_private")) == 32
    assert (
        value(count("rating", "--equals", 4)) == (load_dataset(study).trials["rating"] == 4).sum()
    )
    assert "--equals" in count("attribute").err
    assert "Did you mean 'search'" in count("is_private", "--task", "serch").err


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ((), "--query and --column"),
        ((*MEDIAN[:4], *EXACT), "needs public bounds"),
        (("--query", "heatmap", *EXACT), "needs a dataset"),
        (("--query", "mean", *MEDIAN[2:], *EXACT, "--unit", "trial"), "whole participants"),
        (("--query", "mean", *MEDIAN[2:], *EXACT, "--mechanism", "exponential"), "no mechanism"),
        ((*MEDIAN, *EXACT, "--grid", 4, 3), "--grid is for"),
        ((*MEDIAN, "--cap", 5), "exactly one of"),
        ((*MEDIAN, "--epsilon", 1), "needs a cap"),
        ((*MEDIAN, "--epsilon", "nan"), "--epsilon"),
        ((*MEDIAN, "--epsilon", 1, "--cap", "inf"), "cap is inf"),
        ((*MEDIAN, *EXACT, "--mapping", "linear"), "--mapping does not apply"),
        ((*MEDIAN, *EXACT, "--threshold", 1), "--threshold is for"),
        ((*MEDIAN, *EXACT, "--unit", "person"), "no privacy unit 'person'"),
        ((*MEDIAN, *EXACT, "--participant-column", "who"), "no column 'who'"),
        ((*MEDIAN, *EXACT, "--column", "smoker"), "holds no numbers"),
        ((*MEDIAN, "--epsilon-column", "rating"), "line 5: the empty cell"),
        (("--query", "count", "--column", "score", *EXACT), "neither true nor false"),
    ],
)
def test_bad_input_gets_one_message_and_spends_nothing(release, table, options, message):
    outcome = release(*options)
    assert (outcome.status, outcome.out) == (2, "")
    assert message in outcome.err
    assert not (table.parent / "ledger").exists()


def test_a_table_needs_a_ledger(gazelab, table):
    assert "--ledger" in gazelab("release", table, *MEDIAN, *EXACT).err
