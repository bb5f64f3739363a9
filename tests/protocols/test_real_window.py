"""Sessions in the real PsychoPy window."""

import pandas as pd

from analysis import load_dataset
from study.sessions.inventory import find_session
from tests.real_window import WindowRun
from tests.small_study import TRIALS, edit, small_study

QUICK = {"validation_settle_s": 0, "validation_measure_s": 0.05, "drift_hold_s": 0.1}
QUESTIONS = [
    {"id": "age", "text": "Wie alt sind Sie?", "kind": "number"},
    {"id": "job", "text": "Was arbeiten Sie?", "kind": "text"},
    {"id": "expert", "text": "Fachkundig?", "kind": "yes_no"},
]


def test_real_keys_and_clicks_end_up_in_trials_csv(screen, tmp_path, gazelab):
    task = {"trials": 4, "practice_trials": 0, "attention_checks": 1, "attention_check_s": 0.3}
    study = small_study(
        tmp_path / "study",
        scale={"levels": 5},
        tasks={
            "free_viewing": task | {"viewing_s": 0.5},
            "search": task | {"cue_s": 0.2, "timeout_s": 4},
        },
        quality=QUICK,
        questionnaire={"questions": QUESTIONS},
        texts={"rating_question": "Wie heikel wäre es, dieses Bild zu teilen?"},
    )
    ratings, clicks, searches = {}, {}, iter(["target", "distractor", "none", "target"])

    with WindowRun(screen, "run", study.root, "--participant", "007", "--tracker", "mouse") as run:
        for scene in run:
            purpose, subject, buttons = scene["purpose"], scene["subject"], scene["buttons"]
            if purpose == "rate":
                assert "Wie heikel wäre es, dieses Bild zu teilen?" in scene["texts"]
                ratings[subject] = rating = len(ratings) % 5 + 1
                run.key("7")  # Beyond the scale, so ignored.
                run.click(*buttons[str(rating)]) if rating % 2 else run.key(str(rating))
            elif purpose == "search":
                clicks[subject] = click_in_collage(run, study, subject, next(searches))
            elif purpose == "type" and "|" in scene["texts"]:
                run.type({"age": "279", "job": "=1+1 <b>x"}[subject])
                run.key("BackSpace")
                run.key("Return")
            elif subject == "expert":
                run.click(*buttons["decline"])
            elif purpose == "choose":
                run.key("1" if "yes" in buttons else "space")

    assert run.process.returncode == 0, run.output
    assert gazelab("export", study.root, "--jobs", 1).status == 0
    trials = pd.read_csv(study.data / "trials.csv", dtype={"participant": str}).set_index(
        "stimulus"
    )
    assert trials["rating"].to_dict() == ratings
    assert set(trials["participant"]) == {"007"}
    searched = trials.loc[list(clicks)]
    assert searched["correct"].tolist() == [True, False, False, True]
    assert searched["timed_out"].tolist() == [False, False, True, False]
    clicked = searched.dropna(subset="click_x_px")[["click_x_px", "click_y_px"]]
    assert clicked.to_numpy().tolist() == [at for at in clicks.values() if at]
    for check in trials.query("kind == 'attention'").itertuples():
        assert check.correct == (check.rating <= 2 if check.is_private else check.rating >= 4)
    dataset = load_dataset(study.root)
    person = dataset.participants.iloc[0]
    assert (person["age"], person["job"], person["source"]) == (27, "=1+1 <b>", "mouse")
    assert pd.isna(person["expert"])
    assert set(dataset.calibrations["decision"]) == {"not enforced"}
    # The pointer was the gaze, and it lay on the image at the click.
    first_search = searched["trial"].iloc[0]
    gaze = dataset.samples("007").query(f"task == 'search' and trial == {first_search}")
    offsets_px = gaze[["left_x_px", "left_y_px"]] - clicked.iloc[0].to_numpy()
    assert offsets_px.abs().max(axis=1).min() < 1


def click_in_collage(run, study, stimulus, choice):
    if choice == "none":
        return None
    plan = find_session(study, "007").header.plan
    placements = next(
        trial.stimulus.placements for trial in plan.trials if trial.stimulus.id == stimulus
    )
    rect = next(each.rect for each in placements if each.is_target == (choice == "target"))
    at = [round(value) for value in rect.centre_px]
    run.click(2, 2)  # Beside the images, so ignored.
    run.rest_on(*at)
    run.click(*at)
    return at


def test_a_killed_session_resumes_to_the_trials_of_an_unbroken_one(screen, study, gazelab):
    command = (
        "run",
        study.root,
        "--participant",
        "sim001",
        "--tracker",
        "mock",
        "--autopilot",
        "--speed",
        8,
    )
    gazelab("simulate", study.root, "--participants", 1, "--seed", 1, "--jobs", 1)
    gazelab("export", study.root, "--jobs", 1)
    unbroken = load_dataset(study.root).trials
    gazelab("withdraw", study.root, "sim001", "--yes")
    third = unbroken["stimulus"].iloc[2]

    with WindowRun(screen, *command) as run:
        next(scene for scene in run if scene["subject"] == third)
        run.process.kill()
    assert 2 <= len(find_session(study, "sim001").finished) < TRIALS
    with WindowRun(screen, *command, "--resume") as run:
        list(run)

    assert run.process.returncode == 0, run.output
    assert gazelab("export", study.root, "--jobs", 1).status == 0
    resumed = load_dataset(study.root).trials
    same = ["task", "trial", "stimulus", "rating", "correct", "click_x_px", "clicked_image"]
    pd.testing.assert_frame_equal(resumed[same], unbroken[same])
    assert resumed["recording"].nunique() == 3


def test_check_says_so_where_there_is_no_screen(screen, study):
    without_screen = {name: value for name, value in screen.items() if name != "DISPLAY"}
    with WindowRun(without_screen, "check", study.root, "--tracker", "mouse") as run:
        list(run)
    assert run.process.returncode == 2, run.output
    assert "No window can be opened" in run.output


def test_check_compares_the_real_screen_with_the_rig(screen, study):
    with WindowRun(screen, "check", study.root, "--tracker", "mouse") as run:
        list(run)
    assert run.process.returncode == 0, run.output
    assert "0: 1024x768" in run.output

    edit(study.root / "rig.toml", "width_px = 1024", "width_px = 1280")
    next(study.stimuli.rglob("prepared/*")).unlink()
    with WindowRun(screen, "check", study.root) as run:
        list(run)
    assert run.process.returncode == 2
    for finding in (
        "does not have the shape",
        "missing, cut off or changed",
        "got 1024x768",
        "address is not set",
    ):
        assert finding in run.output


def test_the_privacy_panel_returns_what_the_participant_confirms(screen, study):
    with WindowRun(screen, "streams", "panel", study.root) as run:
        x_px, y_px = next(iter(run))["buttons"]["slider"]
        run.key("2")
        run.click(x_px + 142, y_px)  # The track is 569 px long, so this is level 75.
        run.key("Right")
        run.key("Return")
        list(run)

    assert run.process.returncode == 0, run.output
    assert "competitive" in run.output
    assert "80" in run.output
