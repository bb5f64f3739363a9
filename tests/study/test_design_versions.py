"""A study that changes while it runs. Its participants are simulated."""

import json
import math
import shutil
from pathlib import Path

import pandas as pd
import pytest
from PIL import Image

import analysis
from analysis.api import commonest_rating
from stimuli_tools.catalogue import load_catalogue
from stimuli_tools.common.errors import GazelabWarning, InputError
from study import amend, exclude, merge
from study.design.versions import design_history, own_design
from study.design.wording import means_the_same
from study.exporting import export_study
from study.folder import Study
from study.running.enrolment import begin_visit, enrol
from study.running.simulation import simulate_cohort
from study.sessions.inventory import find_session
from study.setup.stimuli import prepare_stimuli
from tests.lab_folders import contents, copy_of, put, stop_after
from tests.own_study import enrolled, own_study
from tests.small_study import TRIALS, edit

pytestmark = pytest.mark.slow

STEPS = """
{ do = "show", text = "{sentence}", seconds = 1, stimulus = true },
{ do = "show", name = "ask", image = "{image}", size_deg = 6, keys = "f|j", correct = "{key}" },
{ do = "rate", text = "How sure are you?", levels = 5 },
"""
ROWS = """item,condition,sentence,image,key
1,easy,The cat sat on teh warm mat,red.png,f
2,hard,A dog ran over the old bridge,lime.png,j
3,easy,Birds sing in the early morning,blue.png,f
"""
PICTURES = '{ do = "show", image = "{image}", size_deg = 12, seconds = 1 }'
AREAS = "image,name,x_px,y_px,width_px,height_px\nred.png,left,0,0,30,40\n"
STORED = Path(__file__).parents[1] / "formats/study-0.2.0"
NO_QUESTIONS = '[questionnaire]\nvision = ""\nquestions = []\n'


@pytest.fixture(scope="module")
def _begun(tmp_path_factory):
    root = tmp_path_factory.mktemp("begun") / "study"
    study = own_study(root, STEPS, ROWS, more=NO_QUESTIONS)
    simulate_cohort(study, 1)
    export_study(study)
    return study


@pytest.fixture
def begun(_begun, tmp_path):
    """A study of three sentences that sim001 has done."""
    return copy_of(_begun, tmp_path / "study")


@pytest.fixture(scope="module")
def _pictures(tmp_path_factory):
    root = tmp_path_factory.mktemp("pictures") / "study"
    rows, files = "image\nred.png\nblue.png\n", {"areas.csv": AREAS}
    study = own_study(root, PICTURES, rows, more=NO_QUESTIONS, files=files)
    simulate_cohort(study, 1)
    return study


@pytest.fixture
def pictures(_pictures, tmp_path):
    return copy_of(_pictures, tmp_path / "pictures")


def change(study, file, old, new):
    edit(study.root / file, old, new)
    return Study(study.root)


def one_more(study):
    prepare_stimuli(study := Study(study.root))
    simulate_cohort(study, 1)


def exported(study):
    assert export_study(Study(study.root)).problems == []
    return analysis.load_dataset(study.root)


def measures(data, participant="sim001"):
    """Without the one measure that compares with other viewers."""
    table = analysis.trial_table(data).drop(columns="scanpath_similarity")
    return (
        table[table["participant"] == participant].reset_index(drop=True).dropna(axis=1, how="all")
    )


def by_item(data, column, participant="sim001"):
    trials = data.trials[data.trials["participant"] == participant]
    return trials.sort_values("item")[column].tolist()


@pytest.mark.parametrize(
    ("file", "old", "new", "words"),
    [
        ("list.csv", "teh", "the", "1 row changed: sentence was 'The cat sat on teh warm mat'"),
        ("list.csv", "3,easy", "4,hard,Fish swim,red.png,j\n3,easy", "1 row was added: 'Fish swim"),
        ("list.csv", ROWS.splitlines()[2] + "\n", "", "1 row was removed: 'A dog ran"),
        ("list.csv", "lime.png,j", "lime.png,f", "key was 'j' and is now 'f' for 'A dog ran"),
        ("study.toml", "seconds = 1", "seconds = 0.5", "seconds was 1 and is now 0.5"),
        ("study.toml", '{ do = "rate"', '{ do = "blank", seconds = 1 },\n{ do = "rate"', "(blank)"),
        ("rig.toml", "distance_mm = 700.0", "distance_mm = 500", "was 700 and is now 500"),
        ("rig.toml", "width_px = 1024", "width_px = 1000", "the screen's resolution"),
    ],
)
def test_a_change_makes_a_new_version_and_moves_nothing_earlier(
    begun, gazelab, file, old, new, words
):
    before, seen = measures(analysis.load_dataset(begun.root)), contents(begun.stimuli / "prepared")
    prepare_stimuli(change(begun, file, old, new))
    announced = gazelab("status", begun.root).out
    simulate_cohort(Study(begun.root), 1)

    exports = gazelab("export", begun.root, "--jobs", 1)

    assert "The next pilot session gets the new design version 2" in announced
    for said in (announced, exports.out, gazelab("status", begun.root).out):
        assert words in said
    assert "Design version 1: sim001.\nDesign version 2: sim002." in exports.out
    data = analysis.load_dataset(begun.root)
    assert data.participants["design_version"].tolist() == [1, 2]
    assert data.trials.groupby("participant")["design_version"].agg(set).tolist() == [{1}, {2}]
    assert words in " ".join(data.info.design_changes[2])
    pd.testing.assert_frame_equal(measures(data), before, check_dtype=False, check_like=True)
    assert seen.items() <= contents(begun.stimuli / "prepared").items()
    assert len(data.image_files()) == len(data.images)


def test_real_sessions_have_versions_of_their_own_beside_the_pilots(begun):
    def real(name):
        study = Study(begun.root)
        return enrol(study, load_catalogue(study.stimuli), {name: name}, "eyelink")[0].header

    prepare_stimuli(change(begun, "study.toml", "seconds = 1", "seconds = 2"))
    assert real("P1").design_version == 1
    prepare_stimuli(change(begun, "list.csv", "teh", "the"))
    assert real("P2").design_version == 2
    prepare_stimuli(change(begun, "list.csv", "on the", "on teh"))
    assert real("P3").design_version == 1
    assert design_history(Study(begun.root))[0] == "Design version 1: P1, P3."


def test_an_item_keeps_its_identity_and_its_own_words_when_the_chin_rest_moves(begun):
    one_more(change(begun, "rig.toml", "distance_mm = 700.0", "distance_mm = 500"))

    data = exported(begun)

    for column in ("stimulus", "target_image"):
        assert by_item(data, column, "sim002") == by_item(data, column, "sim001")
    assert data.trials.groupby("participant")["screen_distance_mm"].max().tolist() == [700, 500]
    words = analysis.area_table(data).query("category == 'word'")
    widths_px = words.groupby("participant")["width_px"].sum()
    assert widths_px["sim002"] / widths_px["sim001"] == pytest.approx(5 / 7, abs=0.04)


def test_images_that_were_sampled_anew_are_other_items(recorded):
    study = change(recorded, "study.toml", "seed = 1", "seed = 2")
    prepare_stimuli(study, synthetic=True)
    simulate_cohort(study, 1)

    data = exported(study)

    assert data.participants["design_version"].tolist() == [1, 1, 2]
    shown = data.trials.merge(data.placements.query("is_target", engine="python"), on="stimulus")
    assert shown["target_image"].tolist() == shown["image"].tolist()
    planned = find_session(study, "sim003").header.plan
    files = data.images.set_index("image")["file"]
    for trial, image in zip(planned.trials, data.trials["target_image"].tail(TRIALS), strict=True):
        assert files[image].endswith(planned.pictures[trial.stimulus.target_image].file)


def test_a_replaced_image_is_another_item_and_both_files_stay(pictures):
    Image.new("RGB", (60, 40), "black").save(pictures.root / "blue.png")
    one_more(pictures)

    data = exported(pictures)

    shown = data.trials.groupby("participant")["target_image"].agg(set).tolist()
    assert shown == [{"red.png", "blue.png"}, {"red.png", "blue.png (version 2)"}]
    colours = {name: Image.open(file).getpixel((0, 0)) for name, file in data.image_files().items()}
    assert (colours["blue.png"], colours["blue.png (version 2)"]) == ((0, 0, 255), (0, 0, 0))
    assert data.info.design_changes == {2: ("The content of 1 file changed: blue.png.",)}


@pytest.mark.parametrize(
    ("old", "new", "cause"),
    [
        ("levels = 5", "levels = 9", "it had 5 levels, and now has 9"),
        ("How sure are you?", "How tired are you?", "its question changed"),
    ],
)
def test_an_answer_whose_meaning_changed_is_not_pooled(begun, old, new, cause):
    one_more(change(begun, "study.toml", old, new))

    with pytest.warns(GazelabWarning, match=f"'rating' is not pooled: {cause}.*'rating_v2'"):
        trials = exported(begun).trials

    counts = trials.groupby("participant")[["rating", "rating_v2"]].count()
    assert counts.values.tolist() == [[3, 0], [0, 3]]


def test_swapped_keys_are_not_pooled_but_right_and_wrong_are(begun):
    put(begun.root / "list.csv", ROWS.replace(",f", ",_").replace(",j", ",f").replace(",_", ",j"))
    one_more(begun)

    with pytest.warns(GazelabWarning, match="'response' is not pooled: most items"):
        trials = exported(begun).trials

    counts = trials.groupby("participant")[["response", "response_v2", "correct"]].count()
    assert counts.values.tolist() == [[3, 0, 3], [0, 3, 3]]


def test_keys_without_a_right_one_are_told_by_their_instructions(tmp_path):
    task = 'instructions = "Look. Press F for nice, and J for ugly."'
    study = own_study(tmp_path, '{do="show", image="red.png", keys="f|j"}', task=task)
    simulate_cohort(study, 1)
    one_more(change(study, "study.toml", "Look.", "Look closely."))
    one_more(change(study, "study.toml", "F for nice, and J", "J for nice, and F"))

    with pytest.warns(GazelabWarning, match="'response' is not pooled: its keys"):
        trials = exported(study).trials

    assert trials["response_v3"].notna().tolist() == [False, False, True]


def test_the_default_analysis_takes_the_rating_that_most_people_gave(begun):
    study = change(begun, "study.toml", "levels = 5", "levels = 9")
    one_more(study)
    one_more(study)
    with pytest.warns(GazelabWarning, match="not pooled"):
        data = exported(study)

    assert commonest_rating(data.trials) == "rating_v2"
    assert commonest_rating(data.trials.query("participant != 'sim003'")) == "rating"


def test_the_dataset_has_the_scale_of_the_step_that_asks_for_the_rating(begun):
    assert analysis.load_dataset(begun.root).info.scale.levels == 5


def test_a_changed_scale_is_not_pooled_when_its_task_is_renamed_too(begun):
    settings = (begun.root / "study.toml").read_text().replace("levels = 5", "levels = 9")
    task = next(iter(begun.settings.active_tasks))
    settings = settings.replace(f'"{task}"', '"later"').replace(f"tasks.{task}", "tasks.later")
    put(begun.root / "study.toml", settings)
    one_more(Study(begun.root))

    with pytest.warns(GazelabWarning, match="'rating' is not pooled: it had 5 levels"):
        trials = exported(begun).trials

    counts = trials.groupby("participant")[["rating", "rating_v2"]].count()
    assert counts.values.tolist() == [[3, 0], [0, 3]]


def test_a_question_whose_scale_changed_is_not_pooled(tmp_path):
    question = '[questionnaire]\nquestions = [{id="mood", text="Happy?", kind="likert", levels=5}]'
    study = own_study(tmp_path, PICTURES, "image\nred.png\n", more=question)
    simulate_cohort(study, 1)
    one_more(change(study, "study.toml", "levels=5", "levels=7"))

    with pytest.warns(GazelabWarning, match="'mood' is not pooled"):
        people = exported(study).participants

    assert people[["mood", "mood_v2"]].notna().values.tolist() == [[True, False], [False, True]]


@pytest.mark.parametrize(
    ("earlier", "later", "is_same"),
    [
        ("How plesant was it?", "How pleasant was it?", True),
        ("How pleasant was teh picture", "How pleasant was the picture?", True),
        ("How pleasant?", "How pleasant was this picture?", True),
        ("How pleasant was it?", "How familiar was it?", False),
        ("strongly agree", "strongly disagree", False),
        ("I liked it", "I never liked it", False),
        ("I like it", "I don't like it", False),
        ("Ich mag es", "Ich mag es nicht", False),
        ("Wie sciher sind Sie?", "Wie sicher sind Sie?", True),
        ("Howw pleasnt was it?", "How pleasant was it?", True),
        ("How happy is she?", "How happy is she with her job?", False),
        ("old", "new", False),
        ("bad", "very bad", False),
        ("Did it increase?", "Did it decrease?", False),
        ("meaningful", "meaningless", False),
        ("-", "+", False),
        ("你喜欢吗", "你不喜欢吗", False),
    ],
)
def test_a_typo_is_told_from_another_question(earlier, later, is_same):
    assert means_the_same(earlier, later) == is_same


def test_a_corrected_condition_and_a_new_covariate_reach_everybody_at_once(begun, gazelab):
    rows = ROWS.replace("2,hard", "2,easy").replace("teh", "the").splitlines()
    lines = [f"{row},{cell}" for row, cell in zip(rows, ["frequency", 1.5, 20, 300], strict=True)]
    put(begun.root / "list.csv", "\n".join([lines[0], *reversed(lines[1:])]))

    with pytest.raises(InputError, match=r"list\.csv has changed"):
        analysis.load_dataset(begun.root)
    assert gazelab("analyze", begun.root, "--only", "quality", "--jobs", 1).status == 0

    data = analysis.load_dataset(begun.root)
    assert by_item(data, "condition") == ["easy"] * 3
    assert by_item(data, "frequency") == [1.5, 20, 300]
    assert "teh" in by_item(data, "sentence")[0]


def test_describing_columns_make_no_version(begun):
    one_more(change(begun, "list.csv", "2,hard", "2,easy"))

    assert set(exported(begun).trials["design_version"]) == {1}


def test_a_correction_outlasts_its_row_and_follows_a_mended_typo(begun):
    prepare_stimuli(change(begun, "list.csv", "teh", "the"))
    change(begun, "list.csv", "1,easy", "1,medium")
    exported(change(begun, "list.csv", "2,hard", "2,harder"))
    change(begun, "list.csv", "2,harder,A dog ran over the old bridge,lime.png,j\n", "")

    data = exported(begun)

    assert by_item(data, "condition") == ["medium", "harder", "easy"]
    assert any("no longer has 1 row" in note for note in data.info.notes)


def test_a_row_that_became_another_trial_does_not_describe_earlier_ones(begun):
    change(begun, "list.csv", ROWS.splitlines()[2], "2,easy,Quite another sentence,lime.png,j")

    assert by_item(exported(begun), "condition") == ["easy", "hard", "easy"]


def test_a_condition_corrected_with_its_answer_key_arrives_as_the_warning_advises(begun):
    edited = "2,easy,A dog ran over the old bridge,lime.png,f"
    change(begun, "list.csv", ROWS.splitlines()[2], edited)
    with pytest.warns(GazelabWarning, match="key changed together with condition.*put 'hard' back"):
        assert by_item(exported(begun), "condition") == ["easy", "hard", "easy"]

    exported(change(begun, "list.csv", "2,easy", "2,hard"))
    data = exported(change(begun, "list.csv", "2,hard", "2,easy"))

    assert by_item(data, "condition") == ["easy"] * 3
    assert by_item(data, "key") == ["f", "j", "f"]


def test_rows_that_show_the_same_are_told_apart_by_their_other_columns(tmp_path):
    rows = "item,image,condition\n1,red.png,a\n2,red.png,b\n3,red.png,b\n"
    study = own_study(tmp_path, PICTURES, rows, more=NO_QUESTIONS)
    simulate_cohort(study, 1)
    put(
        tmp_path / "list.csv",
        "item,image,condition,x\n3,red.png,c,30\n1,red.png,a,10\n2,red.png,b,20",
    )

    trials = exported(study).trials

    assert trials[["item", "condition", "x"]].values.tolist() == [
        [1, "a", 10],
        [2, "b", 20],
        [3, "c", 30],
    ]


def test_an_item_that_moved_to_the_practice_does_not_relabel_earlier_main_trials(begun):
    header, *rows = ROWS.replace("2,hard", "2,warm-up").splitlines()
    lines = map(",".join, zip([header, *rows], ["kind", "", "practice", "main"], strict=True))
    put(begun.root / "list.csv", "\n".join(lines))

    with pytest.warns(GazelabWarning, match="kind changed together with condition"):
        assert by_item(exported(begun), "condition") == ["easy", "hard", "easy"]


def test_a_column_that_only_later_steps_use_says_nothing_of_earlier_trials(pictures):
    put(pictures.root / "list.csv", "image,duration\nred.png,0.5\nblue.png,0.5\n")
    one_more(change(pictures, "study.toml", "seconds = 1", 'seconds = "{duration}"'))

    assert exported(pictures).trials.groupby("participant")["duration"].count().tolist() == [0, 2]


def test_a_python_tasks_code_and_the_columns_that_it_reads_are_design(tmp_path):
    code = (
        "from protocols import register_task, show\nSECONDS = 1\nUNUSED = 'condition'\n"
        "def look(trial):\n    show(trial, text=trial.row['word'], seconds=SECONDS)\n"
        "register_task('look', look)\n"
    )
    options = {"session": 'extensions = ["mine.py"]', "files": {"mine.py": code}}
    study = own_study(tmp_path, "", "word,condition\ncat,a\n", more=NO_QUESTIONS, **options)
    simulate_cohort(study, 1)
    change(study, "list.csv", "cat,a", "cat,b")

    assert design_history(change(study, "mine.py", "UNUSED", "OTHER")) == []
    assert exported(study).trials["condition"].tolist() == ["b"]
    assert "Python code" in design_history(change(study, "mine.py", "= 1", "= 2"))[1]


def test_an_edited_area_holds_for_past_and_coming_sessions_at_once(pictures, gazelab):
    exported(pictures)
    change(pictures, "areas.csv", "left,0,0,30,40", "right,30,0,30,40")

    assert gazelab("analyze", pictures.root, "--only", "quality", "--jobs", 1).status == 0

    aois = analysis.load_dataset(pictures.root).aois
    assert aois[["image", "aoi", "x_px"]].values.tolist() == [["red.png", "right", 30]]
    header = enrolled(Study(pictures.root), "P2")[0].header
    assert (header.design_version, header.plan.pictures["red.png"].areas[0].name) == (1, "right")


def test_a_dropped_image_keeps_its_corrected_areas(pictures):
    exported(change(pictures, "areas.csv", "left,0,0,30,40", "right,30,0,30,40"))
    put(pictures.root / "areas.csv", AREAS.replace("red.png", "blue.png"))
    prepare_stimuli(change(pictures, "list.csv", "red.png\n", ""))

    aois = exported(pictures).aois

    assert aois[["image", "aoi"]].values.tolist() == [["blue.png", "left"], ["red.png", "right"]]


def test_changed_event_settings_reach_the_analysis(begun, gazelab):
    before = len(analysis.load_dataset(begun.root).fixations)
    change(begun, "study.toml", "[quality]", "[analysis.events]\nmin_fixation_ms = 400\n[quality]")

    gazelab("analyze", begun.root, "--only", "quality", "--jobs", 1)

    assert len(analysis.load_dataset(begun.root).fixations) < before


def test_nobody_is_advised_to_take_an_amended_distance_back(begun):
    amend(begun, "sim001", "distance_mm", 612)

    (advice,) = design_history(begun)

    assert "distance_mm 700" not in advice
    assert "put 612 into rig.toml" in advice


def test_a_distance_that_was_measured_wrongly_is_amended_as_status_says(begun, gazelab):
    simulate_cohort(begun, 1)
    before = exported(begun)
    change(begun, "rig.toml", "distance_mm = 700.0", "distance_mm = 350")
    assert "`gazelab amend STUDY ID distance_mm 350`" in gazelab("status", begun.root).out

    assert gazelab("amend", begun.root, "sim001", "distance_mm", 350).status == 0

    data = exported(begun)
    pd.testing.assert_frame_equal(measures(data, "sim002"), measures(before, "sim002"))
    saccade = (
        data.saccades.query("participant == 'sim001' and not clipped", engine="python")
        .nlargest(1, "amplitude_deg")
        .iloc[0]
    )
    start, end = (
        [
            math.degrees(math.atan((px - centre) * 400 / 1024 / 350))
            for px, centre in zip(point, (512, 384), strict=True)
        ]
        for point in (saccade[["x_px", "y_px"]], saccade[["end_x_px", "end_y_px"]])
    )
    assert saccade["amplitude_deg"] == pytest.approx(math.dist(start, end), rel=0.02)
    then, now = (
        each.calibrations.groupby("participant")["error_deg"].mean() for each in (before, data)
    )
    assert (now / then).tolist() == pytest.approx([2, 1], rel=0.01)
    assert "that of sim002 has" in gazelab("status", begun.root).out


@pytest.mark.parametrize("value", ["65", "far", "-700", "", "1,000"])
def test_an_impossible_distance_is_refused(begun, value):
    with pytest.raises(InputError, match="distance_mm"):
        amend(begun, "sim001", "distance_mm", value)


def test_the_design_may_change_between_two_visits(begun):
    prepare_stimuli(study := change(begun, "rig.toml", "distance_mm = 700.0", "distance_mm = 500"))
    session = find_session(study, "sim001")
    begin_visit(study, session)
    session.start_run({})
    simulate_cohort(study, 1)

    data = exported(study)

    columns = ["visit", "design_version", "screen_distance_mm"]
    assert data.trials[columns].values.tolist() == [[1, 1, 700]] * 3 + [[2, 2, 500]] * 3
    assert data.participants["design_version"].tolist() == [1]
    assert "Design version 2: sim001 (visit 2)." in design_history(study)
    with pytest.raises(InputError, match="--visit"):
        amend(study, "sim001", "distance_mm", 600)
    amend(study, "sim001", "distance_mm", 600, visit=2)
    assert exported(study).trials["screen_distance_mm"].tolist() == [700] * 3 + [600] * 3


def test_a_half_done_session_resumes_with_its_own_design(begun):
    (session,) = enrolled(begun, "half", observer={"seed": 0, "effect": 1})
    change(begun, "study.toml", "seconds = 1", "seconds = 0.5")
    change(begun, "rig.toml", "distance_mm = 700.0", "distance_mm = 500")
    prepare_stimuli(study := change(begun, "list.csv", "teh", "the"))
    told = " ".join(own_design(study, session))

    assert simulate_cohort(study, 1) == ["half"]

    trials = exported(study).trials.query("participant == 'half'")
    columns = ["stimulus_duration_ms", "design_version", "screen_distance_mm"]
    assert trials[columns].values.tolist() == [[1000, 1, 700]] * 3
    assert "seconds was 1 and is now 0.5" in told
    assert "700 mm from the eyes" in told


def lose_lines(folder, kept_trials):
    """As a stale copy of the journal would. The recordings stay whole."""
    path = folder / "run-01.jsonl"
    lines = path.read_bytes().splitlines(keepends=True)
    ends = [n for n, line in enumerate(lines) if json.loads(line)["event"] == "finished"]
    path.write_bytes(b"".join(lines[: ends[kept_trials - 1] + 1 if kept_trials else 1]))


@pytest.mark.parametrize("kept", [0, 1])
def test_trials_that_the_journal_lost_come_back_from_the_recording(begun, gazelab, kept):
    whole = analysis.load_dataset(begun.root)
    lose_lines(begun.sessions / "sim001", kept)

    with pytest.warns(GazelabWarning, match=f"lacks {3 - kept} finished trial"):
        data = exported(begun)

    pd.testing.assert_frame_equal(data.trials, whole.trials, check_like=True)
    pd.testing.assert_frame_equal(data.fixations, whole.fixations)
    assert "3/3" in gazelab("status", begun.root).out


def test_the_link_log_of_the_first_release_restores_trials_too(tmp_path):
    study = Study(shutil.copytree(STORED.parents[1] / "format_1/study", tmp_path / "study"))
    whole = exported(study).trials
    lose_lines(study.sessions / "007", 0)
    next(study.sessions.glob("007/*.asc")).unlink()

    with pytest.warns(GazelabWarning, match="link samples|lacks 2 finished trial"):
        trials = exported(study).trials

    answers = ["participant", "trial", "stimulus", "rating", "rating_rt_ms", "drift_deg"]
    pd.testing.assert_frame_equal(trials[answers], whole[answers])


def test_a_recording_of_a_visit_that_the_journal_lost_is_named(begun, gazelab):
    session = find_session(begun, "sim001")
    begin_visit(begun, session)
    session.start_run({})
    simulate_cohort(begun, 1)
    for run in sorted(session.folder.glob("run-*.jsonl"))[1:]:
        run.unlink()

    for command in ("export", "status"):
        outcome = gazelab(command, begun.root)
        assert outcome.status == 2
        assert "holds a visit that the journal does not know" in outcome.err


def test_a_resumption_shows_no_lost_trial_again_and_counts_a_second_viewing(begun):
    folder, whole = begun.sessions / "sim001", analysis.load_dataset(begun.root).trials
    lose_lines(folder, 1)
    (recording,) = folder.glob("*.asc")
    recording.write_bytes(recording.read_bytes().rpartition(b"TRIAL_RESULT 0")[0] + b"cut\n")

    with pytest.warns(GazelabWarning, match="lacks 1 finished trial"):
        simulate_cohort(begun, 1)

    trials = exported(begun).trials
    assert trials["times_shown"].tolist() == [1, 1, 2]
    assert trials["response_rt_ms"][1] == whole["response_rt_ms"][1]


def test_a_second_viewing_that_was_counted_as_a_first_one_is_put_right(begun):
    folder = begun.sessions / "sim001"
    (recording,) = folder.glob("*.asc")
    whole = recording.read_bytes()
    stop_after(folder, 1)
    simulate_cohort(begun, 1)
    recording.write_bytes(whole)

    with pytest.warns(GazelabWarning, match="changed since it was recorded"):
        assert exported(begun).trials["times_shown"].tolist() == [1, 2, 2]


def test_a_study_that_shows_only_a_dot_exports(tmp_path):
    study = own_study(tmp_path, '{ do = "show", dot = true, seconds = 1 }', more=NO_QUESTIONS)
    simulate_cohort(study, 1)

    data = exported(study)

    assert (len(data.trials), len(data.images)) == (1, 0)
    assert len(data.fixations)


def test_a_study_of_release_2_opens_whole_goes_on_and_may_change(tmp_path):
    study = Study(shutil.copytree(STORED, tmp_path / "study"))

    data = exported(study)
    for name in ("trials", "fixations", "saccades", "aois", "calibrations"):
        then = pd.read_csv(STORED / f"data/{name}.csv")
        pd.testing.assert_frame_equal(pd.read_csv(study.data / f"{name}.csv")[list(then)], then)
    assert len(data.image_files()) == len(data.images)

    change(study, "areas.csv", "left,0,0,60,80", "right,60,0,60,80")
    change(study, "list.csv", "2,A,new", "2,A,novel")
    study = change(study, "list.csv", "caat", "cat")
    assert "word was 'caat' and is now 'cat'" in " ".join(design_history(study))
    prepare_stimuli(study)
    assert simulate_cohort(study, 2) == ["sim002", "sim003"]

    data = exported(study)
    assert data.participants["design_version"].tolist() == [1, 1, 2]
    assert data.participants["complete"].all()
    assert by_item(data, "condition") == ["old", "novel"]
    assert by_item(data, "word") == ["caat", "dog"]
    (width_px,) = data.images.query("image == 'images/red.png'")["width_px"]
    marked = data.aois[data.aois["category"] != "word"]
    assert marked[["aoi", "x_px"]].values.tolist() == [["right", width_px / 2]]


def test_a_study_of_release_2_goes_on_measuring_its_first_screen(tmp_path):
    study = Study(shutil.copytree(STORED, tmp_path / "study"))
    assert design_history(study) == []
    prepare_stimuli(study)
    simulate_cohort(study, 2)

    phases = exported(study).phases

    measured = phases[phases["is_measured"]]
    assert set(measured["phase"]) == {"stimulus"}
    assert measured["participant"].nunique() == 3


def test_a_stored_study_with_two_versions_opens(tmp_path):
    study = Study(shutil.copytree(STORED.with_name("changed-study"), tmp_path / "study"))

    data = exported(study)

    assert data.trials[["design_version", "screen_distance_mm", "condition"]].values.tolist() == [
        [1, 650, "corrected"],
        [2, 500, "new"],
    ]


def test_copies_whose_designs_differ_are_merged(begun, tmp_path):
    other = copy_of(begun, tmp_path / "other")
    one_more(change(other, "list.csv", "teh", "the"))
    amend(other, "sim002", "participant", "B1")
    one_more(change(begun, "study.toml", "seconds = 1", "seconds = 0.5"))
    mine = {name: (begun.root / name).read_bytes() for name in ("study.toml", "list.csv")}

    outcome = merge(begun, other)

    assert (outcome.added, outcome.problems) == (["B1"], [])
    assert mine == {name: (begun.root / name).read_bytes() for name in mine}
    shutil.rmtree(other.root)
    data = exported(begun)
    assert sorted(data.participants["design_version"]) == [1, 2, 3]
    assert len(data.image_files()) == len(data.images) == 4


@pytest.mark.parametrize("newer_is_here", [True, False])
def test_the_newer_correction_wins_a_merge(begun, tmp_path, newer_is_here):
    other = copy_of(begun, tmp_path / "other")
    older, newer = (other, begun) if newer_is_here else (begun, other)
    exclude(older, "sim001", "first")
    exclude(older, "sim001", "second")
    exclude(newer, "sim001", "the last word")

    merge(begun, other)

    assert find_session(begun, "sim001").exclusion_reason == "the last word"
