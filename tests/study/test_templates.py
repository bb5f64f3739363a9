"""Each template, as `init` writes it."""

from itertools import islice

import pandas as pd
import pytest

from analysis import load_dataset, time_course
from study import templates
from study.examples.materials import MATERIALS
from study.running.list_checks import check_lists
from study.sessions.inventory import find_session
from study.setup.stimuli import prepare_stimuli
from tests.media_files import sound_server
from tests.own_study import QUICK, RIG
from tests.real_window import WindowRun
from tests.small_study import edit

pytestmark = pytest.mark.slow


@pytest.fixture(params=MATERIALS)
def template(request, tmp_path):
    return templates.write_template(tmp_path / "study", request.param, RIG)


def shorten(study):
    """Leave each list its practice and two main rows a participant."""
    for task in study.settings.active_tasks.values():
        rows = pd.read_csv(study.root / task.list, dtype=str, keep_default_na=False)
        kept = rows.groupby([name for name in ("kind", "list") if name in rows]).head(2)
        kept.to_csv(study.root / task.list, index=False)


def test_a_template_is_short_and_passes_its_own_check(template):
    prepare_stimuli(template)

    own = [*template.root.glob("*.py"), template.root / "study.toml"]
    assert sum(len(path.read_text(encoding="utf-8").splitlines()) for path in own) < 50
    assert "Note" not in check_lists(template)


def test_a_template_exports_its_columns_and_reports_its_effect(template, gazelab):
    root, toml = template.root, template.root / "study.toml"
    # Fewer trials and a large effect that is the same in everyone, so that three people will do.
    text = toml.read_text("utf-8").replace("repeats = ", "# ")
    toml.write_text(text.replace(", size = ", ", varies_by = 0, size = ") + QUICK, "utf-8")
    simulate = "simulate", "--participants", 3, "--effect", 4
    analyze = "analyze", "--only", "statistics,areas,saccades"
    for command in (["stimuli"], simulate, ["export"], analyze):
        outcome = gazelab(*command, root, "--jobs", 1)
        assert outcome.status == 0, outcome.err

    trials, settings = load_dataset(root).trials, template.settings
    for name, task in settings.active_tasks.items():
        listed = pd.read_csv(root / task.list)
        assert trials.loc[trials["task"] == name, listed.columns].notna().any().all()
    is_read = settings.title in ("Sentence reading", "Story reading", "Moving window")
    assert (root / "results/reading_summary.csv").exists() == is_read  # No price or digit is.
    tests = pd.read_csv(root / "results/mixed_tests.csv")
    tests = tests[tests["model"] == tests["model"].max()].set_index("term")
    for effect in settings.simulation.effects:
        assert tests.loc[effect.column, "f"] > 20  # So few people leave too few df for a small p.


def test_looks_to_the_target_rise_only_after_the_spoken_word(tmp_path, gazelab):
    root = templates.write_template(tmp_path / "study", "visual-world", RIG).root
    edit(root / "study.toml", "[simulation]", f"{QUICK}[simulation]")
    for command in (["stimuli"], ["simulate", "--participants", 4], ["export"]):
        assert gazelab(*command, root, "--jobs", 1).status == 0

    course = time_course(load_dataset(root), "looks", around="word")

    target = course[course["aoi"] == "target"]
    before, after = (
        target.loc[target["time_ms"].between(*span_ms), "looks"].mean()
        for span_ms in ((-1000, 100), (500, 1500))
    )
    assert before == pytest.approx(0.25, abs=0.1)  # One picture of four.
    assert after > before + 0.2


@pytest.fixture(scope="module")
def speakers():
    with sound_server() as variables:
        yield variables


@pytest.mark.parametrize("name", ["moving-window", "choice", "visual-world", "pupil", "pursuit"])
def test_a_template_runs_in_the_real_window_and_survives_a_kill(
    screen, speakers, tmp_path, gazelab, name
):
    screen = screen | speakers
    study = templates.write_template(tmp_path / "study", name, RIG)
    shorten(study)
    toml = study.root / "study.toml"
    toml.write_text(toml.read_text("utf-8").replace("repeats = ", "# "), "utf-8")
    quick = "validation_settle_s = 0.4\nvalidation_measure_s = 0.05\nmax_error_deg = 20"
    quiet = '[questionnaire]\nvision = ""\nquestions = []'
    edit(study.root / "study.toml", "[simulation]", f"[quality]\n{quick}\n{quiet}\n[simulation]")
    assert gazelab("stimuli", study.root, "--jobs", 1).status == 0
    run = "run", study.root, "--participant", "P1", "--tracker", "mock", "--autopilot", "--speed", 6

    with WindowRun(screen, *run) as killed:
        stimuli = (scene for scene in killed if scene["purpose"] in ("view", "search"))
        assert len(list(islice(stimuli, 2))) == 2, killed.output
    assert not find_session(study, "P1").ended
    with WindowRun(screen, *run, "--resume") as resumed:
        list(resumed)

    assert resumed.process.returncode == 0, resumed.output
    assert gazelab("export", study.root, "--jobs", 1).status == 0
    trials = load_dataset(study.root).trials
    planned = find_session(study, "P1").header.plan.trials
    assert list(zip(trials["task"], trials["trial"], strict=True)) == [t.key for t in planned]
    assert (trials["data_loss"] < 1).all()


def test_an_unknown_template_and_a_file_in_the_way_are_refused(gazelab, tmp_path):
    (tmp_path / "sentences.csv").write_text("mine")

    assert "scene-memory" in gazelab("init", tmp_path, "--template", "stroop").err
    assert "never overwritten" in gazelab("init", tmp_path, "--template", "reading").err
    assert [path.name for path in tmp_path.iterdir()] == ["sentences.csv"]
