import sys

import numpy as np
import pandas as pd
import pytest

from analysis.dataset.tables import Dataset, DatasetInfo
from analysis.models import classifiers
from analysis.models.classifiers import MODELS
from analysis.models.inputs import Inputs
from analysis.models.splits import SPLITS
from analysis.report.blocks import Plot, Table
from analysis.sections.findings import UnsupportedError
from analysis.sections.prediction import compute as prediction_section
from analysis.sections.prediction import draw as prediction
from analysis.sections.prediction import grid
from analysis.sections.prediction.targets import find_targets
from analysis.sections.prediction.variants import VARIANTS
from analysis.sections.prediction.viewing import Viewing
from stimuli_tools.common.cache import Cache
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.workers import Workers
from tests.analysis.models.helper import changed, context_of, first_participants, only
from tests.made_up import made_up_dataset

pytestmark = pytest.mark.slow

SOUND = ("unseen_participants", "unseen_both")


def run(dataset, **choices):
    """The findings, after making sure that the report can draw them."""
    context = context_of(dataset, **{"skip": only(splits=SPLITS)} | choices)
    findings = prediction_section.run(context)
    findings.blocks = prediction.draw(findings, context)
    findings.text = " ".join(findings.notes)
    findings.scores = findings.tables["prediction"].set_index(["target", "split", "inputs"])
    findings.scores = findings.scores.sort_index()
    return findings


def planned(dataset, **choices):
    viewing = Viewing(context_of(dataset, **choices))
    cells = grid.plan_cells(viewing, find_targets(viewing))
    return {(*cell.key.values(), model) for cell in cells for model in cell.models}, viewing.notes


@pytest.fixture(scope="module")
def planted(sampled):
    return run(sampled, skip=only(inputs=VARIANTS, splits=[*SOUND, "paper"]), full=True)


def test_planted_effects_are_found(planted):
    for inputs in ("gaze", "gaze_30hz", "gaze_stimulus", "privaceye"):
        for split in SOUND:
            row = planted.scores.loc[("binary", split, inputs)]
            assert row["above_chance"], (inputs, split)
            assert row["balanced_accuracy"] > 0.75
    headline = planted.scores.loc[("binary", "unseen_both", "gaze"), "balanced_accuracy"]
    assert f"accuracy of {headline:.2f}" in planted.summary[0]
    assert ", above chance (0.50)" in planted.summary[0]
    assert planted.summary[0].startswith("For new people and new images")
    assert planted.scores.loc[("expertise", "unseen_participants", "gaze"), "ci_low"] > 0.5


def test_the_headlines_alone_are_those_of_the_whole_section(planted, sampled):
    alone = prediction_section.headlines(context_of(sampled, skip=only(splits=["unseen_both"])))
    assert len(alone) == 2
    assert alone == [finding for finding in planted.summary if finding.planned]


def test_importance_points_to_what_was_planted(planted):
    alone = planted.tables["prediction_importance"].set_index("feature")["alone"]
    assert min(alone["pupil_mean"], alone["fixation_duration_mean_ms"]) > 0.7
    assert alone["saccade_horizontal_share"] < 0.6


def test_the_tables_agree_with_each_other(planted, dataset):
    scores = planted.scores.xs(("binary", "gaze"), level=["target", "inputs"])
    counts = planted.tables["prediction_confusion"].query("target == 'binary' and split == 'paper'")
    ratings = dataset.trials.query("task == 'free_viewing'")["rating"]
    assert counts.query("actual == 'private'")["n"].sum() == (ratings <= 3).sum()
    assert counts.query("actual == predicted")["n"].sum() / 288 == scores.loc["paper", "accuracy"]
    assert scores.loc["paper", "majority"] == max((ratings <= 3).mean(), (ratings > 3).mean())
    gap = planted.tables["prediction_split_gap"].iloc[0]
    balanced = scores["balanced_accuracy"]
    assert gap["gap"] == balanced["paper"] - balanced["unseen_participants"]
    identity = planted.scores.loc[("identity", "paper", "gaze")]
    assert identity[["chance", "chance_given_block"]].tolist() == pytest.approx([1 / 12, 1 / 6])


def test_without_an_effect_gaze_is_at_chance_for_every_model(tmp_path):
    null = made_up_dataset(tmp_path, participants=16, effect=0)
    people = null.participants[["participant", "block"]]
    context = context_of(
        changed(null, participants=people), skip=only(MODELS, splits=SOUND), full=True
    )
    scores = prediction_section.run(context).tables["prediction"]
    assert len(scores) == 24
    assert (scores["balanced_accuracy"] - scores["chance"]).abs().max() < 0.08
    assert not scores["above_chance"].any()


def test_what_reaches_a_model_includes_no_image_that_is_meant_to_be_unseen(dataset, monkeypatch):
    viewing = Viewing(context_of(dataset, skip=only(inputs=["stimulus"], splits=SOUND)))
    overlaps = []

    def spy(train, truth, test, settings, seed):
        nearest = np.abs(test.table[:, None] - train.table).sum(axis=2).min(axis=1)
        overlaps.append((nearest < 1e-9).mean())
        return np.zeros(len(test.table), int)

    monkeypatch.setitem(MODELS, "logistic_regression", classifiers.Model(spy, "Spy"))
    seen, unseen = grid.plan_cells(viewing, find_targets(viewing)[:1])
    grid.predict_cells(viewing.context, [seen])
    grid.predict_cells(viewing.context, [unseen])
    assert overlaps == [1] * 3 + [0] * 4


def test_the_default_grid_and_the_full_one(dataset, monkeypatch):
    anything = Inputs((), usable=np.ones(288, bool))
    for name, variant in VARIANTS.items():
        monkeypatch.setitem(VARIANTS, name, variant._replace(make=lambda _: anything))
    (default, _), (full, _) = planned(dataset), planned(dataset, full=True)
    assert {inputs for _, split, inputs, _ in default if split not in SOUND} == {"gaze"}
    assert {target for target, _, inputs, _ in full if inputs == "privaceye"} == {"binary"}
    assert ("level", "person_specific", "gaze", "transformer") in full - default
    table_3 = (3 + 1) * 5
    assert {inputs for _, _, inputs, _ in default} == {"gaze", "stimulus"}
    assert ("binary", "unseen_both", "stimulus", "random_forest") in full - default
    assert {cell[:3] for cell in default if cell[3] == "random_forest"} == {
        cell[:3] for cell in default if cell[2] == "gaze" and cell[1] != "person_specific"
    }
    assert {cell[:3] for cell in default if cell[3] == "svm"} == {cell[:3] for cell in default}
    assert ("contextual", "paper", "gaze", "transformer") in default
    assert len(full) == (6 * 3 + 1) * 4 * 6 + table_3


def test_without_torch_the_transformer_is_named_and_the_rest_runs(dataset, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    cells, notes = planned(dataset, skip=only(MODELS))
    assert {model for *_, model in cells} == set(MODELS) - {"transformer"}
    assert any("transformer" in note and "'deep' extra" in note for note in notes)


def test_two_workers_give_the_same_tables(dataset):
    skip = only(["random_forest"])
    small = first_participants(dataset, 4)
    one, two = (
        prediction_section.run(context_of(small, skip=skip, workers=Workers(n))) for n in (1, 2)
    )
    for name, table in one.tables.items():
        pd.testing.assert_frame_equal(table, two.tables[name], check_exact=True)


def test_fits_are_reused_until_their_inputs_change(dataset, tmp_path, monkeypatch):
    choices = {"skip": only(), "cache": Cache(tmp_path)}
    first = run(dataset, **choices).scores
    unusable = MODELS["logistic_regression"]._replace(fit_and_predict=lambda *_: 1 / 0)
    monkeypatch.setitem(MODELS, "logistic_regression", unusable)
    longer = dataset.fixations.assign(duration_ms=dataset.fixations["duration_ms"] + 1)

    pd.testing.assert_frame_equal(run(dataset, **choices).scores, first)
    with pytest.raises(ZeroDivisionError):
        run(changed(dataset, fixations=longer), **choices)
    with pytest.raises(ZeroDivisionError):
        run(dataset, seed=1, **choices)


def test_published_figures_stand_only_beside_the_papers_design(dataset, planted):
    assert "published_accuracy" not in planted.scores
    attribute = dataset.trials["attribute"].mask(dataset.trials["is_private"], "a37_receipt")
    trials = dataset.trials.assign(attribute=attribute, stimulus_duration_ms=5003)
    findings = run(changed(dataset, trials=trials), skip=only(splits=["paper", "unseen_both"]))
    published = findings.scores["published_accuracy"]
    assert published["binary", "paper", "gaze"] == 0.63
    assert np.isnan(published["binary", "unseen_both", "gaze"])
    tables = [block for block in findings.blocks if isinstance(block, Table)]
    beside = {table.caption.split(":")[0] for table in tables if "published accuracy" in table.rows}
    assert beside == {"Trials at random"}


def test_gaps_in_the_data_become_notes(dataset):
    small = first_participants(dataset, 2)
    findings = run(
        changed(
            small,
            trials=small.trials.assign(
                rating=small.trials["rating"].replace(4, 5).mask(lambda r: r.index == 1)
            ),
            fixations=small.fixations[small.fixations["trial"] != 5].assign(pupil=7.0),
            images=small.images.head(0),
        ),
        skip=only(inputs=VARIANTS, splits=SPLITS),
        full=True,
    )
    for phrase in (
        "without a fixation are left out: 2",
        "without a rating are left out: 1",
        "Nobody gave the rating",
        "needs 3 participants, and there are 2",
        "no samples",
        "no image files",
    ):
        assert phrase in findings.text
    assert findings.scores.loc[("binary", "paper", "gaze"), "n_trials"] == 45


def test_a_text_label_of_the_participant_is_predicted_with_a_caution(dataset):
    groups = dataset.participants["expert"].map({True: "$a$", False: "=b"})
    labelled = changed(dataset, participants=dataset.participants.assign(group=groups))
    findings = run(labelled, label="group")
    assert findings.scores.loc[("group", "unseen_participants", "gaze"), "balanced_accuracy"] > 0.7
    assert "need only recognise the person" in findings.text
    assert "never varies within a participant" in findings.text
    assert "prediction_confusion" in [b.name for b in findings.blocks if isinstance(b, Plot)]


def test_a_label_of_the_image_and_a_measurement_are_predicted(dataset):
    skip = only(splits=SOUND)
    assert "constant for each image" in run(dataset, label="attribute", skip=skip).text
    timed = run(dataset, label="rating_rt_ms", skip=skip)
    assert timed.scores.loc[("rating_rt_ms", "unseen_both", "gaze"), "majority"] == 0.5


def test_nothing_to_predict_and_misspelt_names_are_explained(dataset):
    alone = first_participants(dataset, 1)
    with pytest.raises(UnsupportedError, match="no ratings; name another column with --label"):
        run(changed(alone, trials=alone.trials.assign(rating=None)))
    with pytest.raises(InputError, match="Did you mean 'transformer'"):
        run(alone, skip=["transformers"])


def test_search_is_told_from_counting_in_real_recordings(shared_data):
    names = {"ParticipantID": "participant", "Trial": "trial", "Stimulus": "stimulus"}
    names |= {"StartTime": "start_ms", "Duration": "duration_ms", "PupilSize": "pupil"}
    names |= {"PositionX": "x_px", "PositionY": "y_px"}
    table = pd.read_csv(shared_data / "aarhus2021/fixations.csv").rename(columns=names)
    table = table.assign(task="viewing", phase="stimulus")
    trials = table[["participant", "task", "trial", "stimulus", "SearchOrCount"]].drop_duplicates()
    tables = {"fixations": table, "trials": trials, "participants": trials[["participant"]]}
    real = Dataset.from_tables(DatasetInfo(rating_of="privacy"), tables)
    findings = run(real, label="SearchOrCount", skip=only(inputs=VARIANTS), settings={"folds": 5})
    row = findings.scores.loc[("SearchOrCount", "unseen_participants", "gaze")]
    assert row["balanced_accuracy"] >= 0.88
    assert not findings.files
