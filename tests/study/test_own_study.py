"""Studies from lists, from the simulated session to the tables."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from analysis import load_dataset
from protocols.observer import effects, performer
from protocols.session import Session
from protocols.storage.journal import Journal
from protocols.storage.records import SessionHeader
from stimuli_tools.catalogue import load_catalogue
from study.running.list_checks import check_lists
from study.running.simulation import simulate_cohort
from study.sessions.inventory import find_session
from tests.own_study import own_study, write_study
from tests.small_study import edit

pytestmark = pytest.mark.slow

WORD = '{do="fixate"}, {do="show", text="{word}", keys=["f", "j"], correct="f"}'
LATER = """
[tasks.recall]
visits = [2]
steps = [{do="show", image="red.png", seconds=0.3}, {do="type", name="recalled", text="What?"}]
"""
STAIRCASE = """
import numpy as np
import protocols

def look(trial):
    done = len(trial.earlier)
    protocols.show(trial, text=f"Trial {done + 1}", stimulus=False, seconds=0.1)
    answer = protocols.show(trial, image=trial.row["second" if done else "first"], keys=["f"])
    trial.values |= {"done": np.int64(done), "doubled_ms": 2 * answer.rt_ms}

protocols.register_task("look", look)
"""


def exported(gazelab, study):
    outcome = gazelab("export", study.root, "--jobs", 1)
    assert outcome.status == 0, outcome.err
    return load_dataset(study.root)


def two_visits(root):
    study = write_study(root, WORD, "word,list\none,A\ntwo,A\nuno,B\ndos,B\n", more=LATER)
    edit(root / "study.toml", '["look"]', '["look", "recall"]')
    return study


def python_study(root, code):
    rows, extensions = (
        "first,second\nred.png,blue.png\nred.png,lime.png\n",
        'extensions = ["mine.py"]',
    )
    write_study(root, "", rows, session=extensions, files={"mine.py": code})
    return root


def test_every_column_of_every_list_reaches_the_dataset(gazelab, tmp_path):
    rows = 'word,n,size,is_odd,code,note\n=1+1,1,0.5,true,007,\nZürich,,2,false,010,"a, b"\n'
    more = '[tasks.other]\nlist = "other.csv"\nsteps = [{do="show", text="{n}", seconds=0.2}]'
    study = write_study(tmp_path, WORD, rows, more=more, files={"other.csv": "n\nmany\n"})
    edit(tmp_path / "study.toml", '["look"]', '["look", "other"]')
    assert gazelab("stimuli", tmp_path, "--jobs", 1).status == 0
    simulate_cohort(study, 1)

    data = exported(gazelab, study)

    columns = data.trials[["word", "n", "size", "is_odd", "code", "note"]].astype(object)
    assert columns.where(columns.notna(), None).to_numpy().tolist() == [
        ["=1+1", "1", 0.5, True, "007", None],
        ["Zürich", None, 2, False, "010", "a, b"],
        [None, "many", None, None, None, None],
    ]
    assert data.trials[["attribute", "is_private", "rating"]].isna().all(axis=None)
    assert set(data.aois["aoi"]) == {"1 =1+1", "1 Zürich", "1 many"}
    assert set(data.aois["category"]) == {"word"}
    assert data.info.rating_of != "privacy"


def test_a_column_with_one_of_our_names_is_kept_beside_ours(gazelab, tmp_path):
    steps = '{do="show", image="{stimulus}", keys=["f", "j"], correct="{correct}"}'
    rows = "trial,stimulus,correct,repetition,rating,var_trial,x\n17,RED.png,J,9,high,a,two\n"
    more = '[tasks.other]\nlist = "other.csv"\nsteps = [{do="show", text="a", seconds=0.2}]'
    other = {"other.csv": "response,operator_exclusion,x\nleft,b,1.5\nright,c,2\n"}
    study = write_study(tmp_path, steps, rows, "repeats = 2", more, files=other)
    edit(tmp_path / "study.toml", '["look"]', '["look", "other"]')
    assert gazelab("stimuli", tmp_path, "--jobs", 1).status == 0
    simulate_cohort(study, 1)

    trials = exported(gazelab, study).trials

    theirs = ["var_var_trial", "var_stimulus", "var_correct", "var_repetition", "var_rating"]
    assert trials.loc[1, [*theirs, "var_trial"]].tolist() == [17, "RED.png", "J", 9, "high", "a"]
    assert trials.loc[1, ["trial", "stimulus", "repetition"]].tolist() == [2, "red.png", 2]
    assert trials.loc[1, "correct"] == (trials.loc[1, "response"] == "j")
    assert trials.loc[3, ["var_response", "var_operator_exclusion"]].tolist() == ["right", "c"]
    assert trials.loc[3, ["response", "operator_exclusion"]].isna().all()
    assert trials["x"].tolist() == ["two", "two", "1.5", "2"]
    assert "'correct' is 'var_correct'" in check_lists(study)


def test_a_later_visit_counts_on_in_the_same_list(gazelab, tmp_path):
    study = two_visits(tmp_path)
    assert gazelab("stimuli", tmp_path, "--jobs", 1).status == 0
    simulate_cohort(study, 2)

    data = exported(gazelab, study)

    own = data.trials.query("participant == 'sim002'").fillna({"word": ""})
    assert own[["visit", "task", "trial", "word"]].to_numpy().tolist() == [
        *([1, "look", 1, "uno"], [1, "look", 2, "dos"]),
        *([2, "look", 3, "uno"], [2, "look", 4, "dos"], [2, "recall", 1, ""]),
    ]
    assert (data.trials["data_loss"] < 0.6).all()
    assert data.participants["list"].tolist() == ["A", "B"]
    assert data.participants["complete"].all()


def test_a_visit_comes_only_after_the_one_before(gazelab, tmp_path, monkeypatch):
    study = two_visits(tmp_path)
    gazelab("stimuli", tmp_path, "--jobs", 1)
    with monkeypatch.context() as patch:
        patch.setattr("study.running.simulation.is_complete", lambda session: bool(session.ended))
        simulate_cohort(study, 1)

    def refusal(*arguments):
        outcome = gazelab("run", tmp_path, "--tracker", "mock", "--participant", *arguments)
        assert outcome.status == 2
        return " ".join(outcome.err.split())

    assert "to return" in gazelab("status", tmp_path).out
    assert not exported(gazelab, study).participants["complete"].any()
    assert "add --visit 2" in refusal("sim001")
    assert "The next is --visit 2" in refusal("sim001", "--visit", 3)
    assert "has had no first visit" in refusal("P2", "--visit", 2)
    assert "began with the list 'A'" in refusal("sim001", "--visit", 2, "--list", "B")
    assert "no list 'C'" in refusal("P2", "--list", "C")
    assert find_session(study, "sim001").header.plan.visit == 1


def test_run_refuses_a_changed_image_before_any_window(gazelab, tmp_path):
    own_study(tmp_path, '{do="show", image="red.png", seconds=1}')
    shutil.copy(tmp_path / "blue.png", tmp_path / "red.png")

    outcome = gazelab("run", tmp_path, "--participant", "P1", "--tracker", "mock")

    assert outcome.status == 2
    assert "line 2: red.png or the background has" in " ".join(outcome.err.split())


def test_a_stored_session_with_two_visits_opens(tmp_path):
    folder = shutil.copytree(Path(__file__).parents[1] / "formats/list-session", tmp_path / "s")

    session, catalogue = Journal(folder, SessionHeader), load_catalogue(folder)

    plan = session.header.plan
    assert [(t.visit, t.trial) for t in plan.trials] == [(1, 1), (1, 2), (2, 3), (2, 4), (2, 1)]
    assert [step.do for step in plan.trials[0].steps] == ["fixate", "show"]
    assert (plan.list_name, len(session.finished), bool(session.ended)) == ("A", 5, True)
    assert catalogue.pictures[plan.trials[0].stimulus.target_image].text == "one"


def test_a_trial_whose_fixation_breaks_comes_again_at_the_end(tmp_path, monkeypatch):
    steps = '{do="fixate"}, {do="show", text="{word}", seconds=0.6, hold_deg=1}'
    study = own_study(tmp_path, steps, "word\na\nb\nc\n", task="retries = 1\nbreak_every = 2")
    order, attempt = [], Session._attempt

    def slip_at_the_first(session, planned, **options):
        order.append(planned.trial)
        monkeypatch.setattr(performer, "_BREAK_SHARE", planned.trial == 1)
        attempt(session, planned, **options)

    monkeypatch.setattr(Session, "_attempt", slip_at_the_first)
    simulate_cohort(study, 1)

    session = find_session(study, "sim001")
    assert order == [1, 2, 3, 1]
    assert [
        (t.trial, t.times_shown, t.values["fixation_broken"]) for t in session.finished.values()
    ] == [
        (2, 1, False),
        (3, 1, False),
        (1, 2, True),
    ]
    assert {r.reason for r in session.records if r.event == "validated"} == {
        "a task begins",
        "a break",
    }


def test_a_python_task_may_show_what_no_rehearsal_did(gazelab, tmp_path):
    root = python_study(tmp_path, STAIRCASE)
    for command in (["stimuli"], ["simulate", "--participants", 1], ["export"]):
        assert gazelab(*command, root, "--jobs", 1).status == 0

    data = load_dataset(root)

    assert data.trials["target_image"].tolist() == ["red.png", "lime.png"]
    assert set(data.placements["stimulus"]) == {"red.png", "lime.png"}
    assert data.trials["done"].tolist() == [0, 1]
    assert (data.trials["doubled_ms"] == 2 * data.trials["response_rt_ms"]).all()


@pytest.mark.parametrize(
    ("old", "new", "message"),
    [
        ('keys=["f"]', 'keys=["f"], seconds=1', "mine.py, line 9: TypeError"),
        ('keys=["f"]', 'kyes=["f"]', "mine.py, line 8: show: unknown key 'kyes'"),
        ("np.int64(done)", "[done]", "trial.values['done'] is a list"),
        ('"done":', '"trial":', "fills the column 'trial' itself"),
        ('task("look"', 'task("loook"', "no extension registers 'look'. Did you mean 'loook'"),
    ],
)
def test_a_python_tasks_fault_appears_before_any_session(gazelab, tmp_path, old, new, message):
    outcome = gazelab("stimuli", python_study(tmp_path, STAIRCASE.replace(old, new)))

    assert outcome.status == 2
    assert message in " ".join(outcome.err.split())


def test_lists_and_gaze3ps_tasks_share_a_session(gazelab, study):
    own = '[tasks.words]\nrepeats = 2\nsteps = [{do="show", text="hello", seconds=0.3}]\n'
    edit(study.root / "study.toml", "[session]", own + '[session]\ntasks = ["words", "search"]')
    assert gazelab("stimuli", study.root, "--synthetic", "--jobs", 1).status == 0
    assert gazelab("simulate", study.root, "--participants", 1, "--jobs", 1).status == 0

    trials = exported(gazelab, study).trials

    assert trials["task"].tolist() == ["words"] * 2 + ["search"] * 4
    assert trials["rating"].notna().tolist() == [False] * 2 + [True] * 4


@pytest.mark.parametrize(
    ("options", "response"),
    [
        ('images="red.png|blue.png", target="blue.png", click=true, shuffle=true', "blue.png"),
        ('text="pick the third word", click=true, correct=3', "3 third"),
        ('text="read on to the very end", until_gaze="end"', "6 end"),
        ('text="read on to the very end", boundary="very"', "boundary"),
        ('image="red.png", boundary_px=700', "boundary"),
        ('text="aaaa bbbb cccc", then="aaaa bbbb dddd", boundary=3, keys=["return"]', "return"),
        ('image="red.png", keys=["left", "right"], correct="left", hold_deg=2, dot=true', "left"),
        ('image="red.png", keys=["f"], correct="none", seconds=2', None),
    ],
)
def test_the_observer_answers_any_kind_of_screen(tmp_path, monkeypatch, options, response):
    monkeypatch.setattr(effects, "_ACCURACY", 2)
    study = own_study(tmp_path, f'{{do="fixate"}}, {{do="show", {options}}}', task="repeats = 3")

    simulate_cohort(study, 1)

    done = [trial.values for trial in find_session(study, "sim001").finished.values()]
    assert [values["response"] for values in done] == [response] * 3
    assert all(("change_ms" in values) == ("then" in options) for values in done)


def test_each_kind_of_planted_effect_reaches_the_tables(gazelab, tmp_path):
    steps = """{do="fixate"}, {do="show", images="red.png|blue.png", target="red.png", seconds=3},
        {do="choose", text="?", options=["a", "b"], correct="a"},
        {do="rate", name="sure", text="?"}"""
    sizes = {"looks": 0.4, "pupil": 0.3, "correct": -0.8, "sure": 2, "choice_rt_ms": 900}
    planted = "".join(
        f'[[simulation.effects]]\ncolumn = "x"\non = "{on}"\nsize = {size}\nvaries_by = 0\n'
        for on, size in sizes.items()
    )
    study = own_study(tmp_path, steps, "x\n0\n1\n", task="repeats = 12", more=planted)
    simulate_cohort(study, 2)

    data = exported(gazelab, study)

    samples = pd.concat(map(data.samples, data.participants["participant"]))
    late = samples.query("phase == 'stimulus' and time_ms > 1500").dropna(subset="left_x_px")
    seen = late.merge(data.trials)
    means = seen.assign(looks=seen["left_x_px"] < 512, pupil=np.log(seen["left_pupil"]))
    means = means.groupby("x")[list(sizes)].mean().astype(float)
    assert (means.loc[1] - means.loc[0]).to_dict() == pytest.approx(sizes, rel=0.3)


def test_power_finds_a_planted_effect_and_no_absent_one(gazelab, tmp_path):
    rows = "word,hard\n" + "".join(f"w{n},{n % 2}\n" for n in range(16))
    effect = '[simulation]\neffects = [{column="hard", on="response_rt_ms", size=250}]'
    write_study(tmp_path, WORD, rows, more=effect)

    options = "--participants", 12, "--effect", 0, "--effect", 1, "--cohorts", 10, "--jobs", 1
    assert gazelab("power", tmp_path, *options).status == 0

    table = pd.read_csv(tmp_path / "power/power.csv").set_index("effect")
    assert table.loc[0, "power"] <= 0.2 < 0.9 <= table.loc[1, "power"]
    assert table["estimate"].tolist() == pytest.approx([0, 250], abs=30)
