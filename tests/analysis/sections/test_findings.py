"""findings.csv: what the study asked leads, and no confound passes for an effect."""

import sys
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from bs4 import BeautifulSoup

import analysis
from analysis.sections import Context, profiles, time_course
from analysis.sections.prediction import compute as prediction
from analysis.sections.statistics import compute as statistics
from tests.analysis.features.tiny import tiny
from tests.analysis.models.helper import changed, only

sys.path.insert(0, str(Path(__file__).parents[3] / "benchmarks"))
from null_study import null_study

pytestmark = pytest.mark.slow

DURATION = "fixation_duration_mean_ms"
SOME = [DURATION, "fixation_count", "blink_count", "pupil_change_mean_percent"]
QUICK = analysis.AnalysisSettings(
    statistics={"bootstrap_resamples": 100}, prediction={"skip": only(splits=["unseen_both"])}
)


@pytest.fixture(autouse=True)
def few_features(monkeypatch):
    def varying(context):
        return [name for name in SOME if context.viewing[name].nunique() > 1]

    monkeypatch.setattr(Context, "measure_names", property(varying))


def study(*nuisances, design="latin", folder=None, participants=10, effect=0):
    rng = np.random.default_rng(0)
    return null_study(rng, folder, design, nuisances, participants, effect)


def claims(*sections, data, label="condition"):
    """The significant findings of these sections, and the first one's tables."""
    found = [section.run(Context(data, QUICK, label)) for section in sections]
    return [each for one in found for each in one.summary if each.significant], found[0].tables


def report(data, folder, **options):
    outcome = analysis.analyze(data, folder, settings=QUICK, **options)
    page = BeautifulSoup(outcome.report.read_text(encoding="utf-8"), "html.parser")
    return pd.read_csv(folder / "findings.csv"), page


def test_the_label_leads_and_what_is_explored_stands_at_the_end(tmp_path):
    findings, page = report(
        study(effect=1), tmp_path, label="condition", only=["quality", "statistics"]
    )
    asked = findings[findings["planned"]].squeeze()
    tests = pd.read_csv(tmp_path / "statistics.csv").set_index("feature")
    assert (asked.measure, asked.predictor, asked.significant) == (DURATION, "condition", True)
    assert (asked.estimate, asked.p) == tuple(tests.loc[DURATION, ["estimate", "p"]])
    first = page.select_one(".findings .finding p")
    assert first.text.startswith(asked.text)
    figure, row = (page.select_one(link["href"]) for link in first.select("a"))
    assert (figure.name, row.td.text) == ("figure", DURATION)
    explored = findings[findings["kind"] == "exploratory"].squeeze()
    assert explored.text in page.select_one("#exploratory").text
    assert explored.text not in page.select_one(".findings").text
    others = tests.drop(DURATION)
    assert (others["p_adjusted"] >= (3 * others["p"]).clip(upper=1) * 0.999).all()


def test_a_study_that_asks_nothing_is_described_and_told_how_to_ask(tmp_path):
    findings, page = report(study(participants=2), tmp_path)
    assert not findings["planned"].any()
    assert "--label, such as 'condition'" in page.select_one(".findings").text
    assert not {"prediction.csv", "profiles.csv"} & {path.name for path in tmp_path.iterdir()}


def test_longer_trials_are_compared_in_the_time_that_all_share():
    data = study("length", participants=12)
    whole = analysis.trial_table(data)
    assert analysis.stats.default_test(whole, "fixation_count", "condition").p[0] < 1e-6
    found, tables = claims(statistics, prediction, data=data)
    assert not found
    length = tables["confounds"].set_index("confound").loc["Trial length (ms)"]
    assert (length.differs, length.highest_in) == (True, "b")
    assert length.action.startswith("Features are measured from 0 to")


def test_blinks_and_what_they_take_away_are_no_effect():
    found, tables = claims(statistics, prediction, data=study("loss"))
    assert not found
    assert "blink_count" not in set(tables["statistics"]["feature"])


def test_a_pupil_that_follows_the_light_is_no_effect(tmp_path):
    data = study("light", design="items", folder=tmp_path)
    course = analysis.time_course(data, "pupil")
    assert analysis.stats.cluster_test(course, "pupil", "condition")["significant"].any()
    assert not claims(statistics, time_course, prediction, data=data)[0]


def test_conditions_in_a_fixed_order_cannot_be_told_from_time():
    data = study("time")
    halves = np.where(data.trials["trial"] > 16, "late", "early")
    data = changed(data, trials=data.trials.assign(condition=halves))
    for section in (statistics, time_course, prediction):
        first = section.run(Context(data, QUICK, "condition")).summary[0]
        assert not first.significant
        assert "cannot be told apart from" in first


def test_a_skewed_cloud_with_an_outlier_has_no_profiles():
    assert not claims(profiles, data=study("skew", participants=20))[0]


def test_the_report_tells_versions_apart_and_allows_for_them(tmp_path):
    data = study(design="groups", participants=16)
    trials = data.trials
    # Version 2 slows everybody, and most of the smaller group had it.
    is_second = (trials["condition"] == "b") ^ trials["participant"].isin(["p000", "p001"])
    trials = trials.assign(design_version=1 + is_second, response_rt_ms=900 + 500 * is_second)
    trials["response_rt_ms"] += np.random.default_rng(0).normal(0, 100, len(trials))
    screens = {"screen_width_px": 1920, "screen_height_px": 1080, "screen_width_mm": 545}
    trials = trials.assign(
        **screens, screen_height_mm=306, screen_distance_mm=700 - 200 * is_second
    )
    info = data.info.model_copy(update={"design_changes": {2: ("The dot is smaller.",)}})
    data = replace(changed(data, trials=trials), info=info)
    formula = "response_rt_ms ~ condition + (1 | participant)"
    assert analysis.stats.mixed_model(trials, formula).anova["p"][0] < 0.01

    findings, _ = report(data, tmp_path, formula=formula, only=["quality", "statistics"])
    assert findings[findings["planned"]]["significant"].tolist() == [False]
    second = trials.loc[is_second, "participant"].unique()
    versions = pd.read_csv(tmp_path / "design_versions.csv")
    assert versions["participants"][1] == ", ".join(second)
    methods = (tmp_path / "methods.txt").read_text(encoding="utf-8")
    assert f"{len(second)} participants had version 2" in methods
    for text in ("The dot is smaller.", "from 500 mm", "from 700 mm"):
        assert text in methods


def test_a_lists_gender_and_age_are_no_demographics():
    data = study(design="gaze3p", participants=4)
    faces = data.trials.assign(gender=np.where(data.trials["rating"] > 4, "f", "m"))
    data = changed(data, trials=faces.assign(age=10 * faces["rating"]))
    tests = statistics.run(Context(data, QUICK)).tables["statistics"]
    assert not {"gender", "age"} & set(tests["predictor"])


def test_the_end_of_a_short_trial_does_not_shorten_the_mean_fixation():
    """Everybody's fixations are drawn alike, and a seventh of the short trials has no whole one."""
    rng, rows, shape = np.random.default_rng(0), 6000, (6000, 12)
    whole_ms = rng.gamma(3, 90, shape)
    start_ms = (whole_ms + 30).cumsum(axis=1) - whole_ms - 30
    trials = pd.DataFrame({"participant": np.arange(rows) % 3, "task": "t", "trial": range(rows)})
    trials = trials.astype({"participant": "str"}).assign(stimulus_duration_ms=800.0)
    fixations = trials.loc[trials.index.repeat(shape[1]), ["participant", "task", "trial"]].assign(
        start_ms=start_ms.ravel(),
        duration_ms=np.minimum(whole_ms, 800 - start_ms).ravel(),
        clipped=((start_ms == 0) | (start_ms + whole_ms > 800)).ravel(),
    )
    fixations = fixations[fixations["duration_ms"] > 0]
    tables = {"trials": trials, "fixations": fixations}
    data = analysis.Dataset.from_tables(study(participants=2).info, tables, {})
    only_whole = fixations[~fixations["clipped"]].groupby("trial")["duration_ms"].mean()
    assert only_whole.mean() < 270 - 25
    assert analysis.features.trial_features(data)[DURATION].mean() == pytest.approx(270, abs=6)


@pytest.mark.parametrize(("side_px", "is_confound"), [(40, False), (600, True)])
def test_the_luminance_of_a_small_item_takes_no_effect_away(tmp_path, side_px, is_confound):
    data = study(design="items", folder=tmp_path, effect=1)
    is_second = data.trials.groupby("stimulus")["condition"].first().eq("b").to_numpy()
    images = data.images.assign(luminance=0.3 + 0.1 * is_second)
    placements = data.placements.assign(width_px=side_px, height_px=side_px)
    data = changed(data, images=images, placements=placements)
    findings = time_course.run(Context(data, QUICK, "condition")).summary
    pupil = next(finding for finding in findings if finding.measure == "pupil")
    assert pupil.significant != is_confound
    assert ("cannot be told apart from luminance" in pupil) == is_confound


def test_an_own_formula_runs_as_written_and_shows_what_the_light_explains(tmp_path):
    data = study("light", design="items", folder=tmp_path)
    formula = "pupil_change_mean_percent ~ condition + (1 | participant) + (1 | stimulus)"
    settings = analysis.AnalysisSettings(statistics={"models": [formula]})
    finding = statistics.run(Context(data, settings)).summary[0]
    written = analysis.stats.mixed_model(analysis.trial_table(data), formula)
    assert finding.p == pytest.approx(written.anova["p"][0])
    assert finding.significant
    named, _, held_p = finding.caveat.partition("With that held constant, condition has p = ")
    assert "condition goes with luminance" in named
    assert float(held_p[:4]) > 0.05


def test_borrowed_gaze_moves_along_with_a_lone_picture():
    """Each look is at its picture's centre, and so is each picture's area."""
    size = {"width_px": 200, "height_px": 200}
    data = tiny(
        trials={"trial": [1, 2], "stimulus": ["high", "low"]},
        images={"image": ["high", "low"], **size},
        placements={"stimulus": ["high", "low"], "image": ["high", "low"], "x_px": 0}
        | {"y_px": [0, 500], **size},
        aois={"image": ["high", "low"], "aoi": "middle", "shape": "rectangle", "x_px": 50}
        | {"y_px": 50, "width_px": 100, "height_px": 100},
        fixations={"trial": [1, 2], "start_ms": 0, "duration_ms": 200, "x_px": 100}
        | {"y_px": [100, 600]},
    )
    table = analysis.area_table(data, chance=True).query("aoi == 'middle'")
    assert table["chance_dwell_share"].tolist() == [1, 1]


def test_blocks_in_the_order_abba_cannot_be_told_from_time(tmp_path):
    data = study("time", folder=tmp_path)
    is_middle = data.trials["trial"].between(9, 24)
    data = changed(data, trials=data.trials.assign(condition=np.where(is_middle, "b", "a")))
    for finding in time_course.run(Context(data, QUICK, "condition")).summary:
        assert "cannot be told apart from time on the task" in finding


def test_a_message_that_comes_later_in_one_condition_is_a_confound():
    data = study()
    late_ms = 600 + 700 * (data.trials["condition"] == "b")
    messages = data.trials[["participant", "task", "trial"]].assign(time_ms=late_ms, text="word")
    data = changed(data, messages=messages)
    settings = analysis.AnalysisSettings(statistics={"time_course_around": "word"})
    context = Context(data, settings, "condition", window_ms=(0, 1500), around="word")
    for section in (statistics, time_course):
        assert "from the stimulus to the message" in section.run(context).summary[0]


def test_loss_that_goes_with_the_pupil_between_people_makes_no_effect_within_them(tmp_path):
    data = study(folder=tmp_path, participants=20)
    trials = analysis.trial_table(data)
    change = trials.groupby("participant")["pupil_change_mean_percent"].transform("mean")
    losses = 0.12 - 0.02 * change + 0.04 * (trials["condition"] == "b")
    for participant, path in data.sample_files.items():
        samples = pd.read_parquet(path)
        loss = samples["trial"].map(
            losses.set_axis(trials["trial"])[(trials["participant"] == participant).to_numpy()]
        )
        samples.assign(tracked=samples["time_ms"] >= 3000 * loss).to_parquet(path)
    assert not claims(time_course, data=data)[0]


def test_where_a_picture_lay_is_nothing_for_a_classifier_to_claim(tmp_path, monkeypatch):
    monkeypatch.setattr("null_study.LOWER_PX", 900)
    data = study("position", design="items", folder=tmp_path)
    found, tables = claims(prediction, data=data)
    assert tables["prediction"]["ci_low"].max() > 0.5
    assert not found


@pytest.mark.parametrize("has_lengths", [True, False])
@pytest.mark.parametrize("last", ["cut short", "left out", "without times"])
def test_an_imported_tables_last_fixation_makes_no_effect_of_length(last, has_lengths):
    data = study("length", participants=16)
    fixations, trials = data.fixations, data.trials
    if last == "left out":
        fixations = fixations[~fixations["clipped"] | (fixations["start_ms"] == 0)]
    if last == "without times":
        fixations = fixations.assign(start_ms=np.nan)
    if not has_lengths:
        trials = trials.assign(stimulus_duration_ms=np.nan)
    data = changed(
        data, trials=trials, fixations=fixations.drop(columns="clipped"), blinks=data.blinks[:0]
    )
    whole = analysis.trial_table(data)
    assert analysis.stats.default_test(whole, "fixation_count", "condition").p[0] < 1e-6
    assert not claims(statistics, data=data)[0]
