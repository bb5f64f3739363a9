"""An EEG oddball and preferential looking, from the real window to the result of their papers."""

from contextlib import closing
from itertools import pairwise

import pytest
from scipy.stats import ttest_1samp

import analysis
from study.sessions.inventory import find_session
from tests.own_study import own_study
from tests.real_window import WindowRun
from tests.small_study import edit
from tests.trigger_box import TriggerBox

NO_QUESTIONS = '[questionnaire]\nvision = ""\nquestions = []\n'
REHEARSAL = "--participant", "P1", "--tracker", "mock", "--autopilot", "--speed", 6


def kill_and_resume(screen, study):
    """Run a session that is killed in its third trial or soon after."""
    with WindowRun(screen, "run", study.root, *REHEARSAL) as killed:
        for _ in killed:
            if "trial 2 of" in killed.output:
                killed.process.kill()
                break
    session = find_session(study, "P1")
    assert 2 <= len(session.finished) < len(session.header.plan.trials), killed.output
    with WindowRun(screen, "run", study.root, *REHEARSAL, "--resume") as resumed:
        list(resumed)
    assert resumed.process.returncode == 0, resumed.output
    return find_session(study, "P1")


def with_five_more(study, gazelab):
    assert gazelab("simulate", study.root, "--participants", 5, "--jobs", 1).status == 0
    assert gazelab("export", study.root, "--jobs", 1).status == 0
    return analysis.load_dataset(study.root)


def test_an_oddball_sends_its_codes_and_dilates_the_pupil(screen, tmp_path, gazelab):
    steps = """{do="fixate"},
        {do="show", name="letter", text="{letter}", seconds=0.2, trigger="{code}", marks={off=200}},
        {do="blank", seconds=1.8, dot=true}"""
    rows = "letter,tone,code\n" + "X,standard,10\n" * 12 + "O,oddball,20\n" * 4
    effect = '[simulation]\neffects = [{column="tone", level="oddball", on="pupil", size=0.2}]'
    study = own_study(tmp_path, steps, rows, "shuffle = true", NO_QUESTIONS + effect)

    with closing(TriggerBox(tmp_path)) as box:
        edit(tmp_path / "rig.toml", '# serial_port = "COM3"', f'serial_port = "{box.port}"')
        session = kill_and_resume(screen, study)
        data = with_five_more(study, gazelab)
        received = box.read()

    # Each code comes once, but for that of the trial in which the session was killed.
    planned = [trial.row["code"] for trial in session.header.plan.trials]
    codes = [code for code in received if code]
    again = [
        planned[: n + 1] + planned[n:]
        for n, trial in enumerate(session.finished.values())
        if trial.times_shown > 1
    ]
    assert codes in (planned, *again)
    assert all(after == 0 for code, after in pairwise(received) if code)
    own = data.messages.query("participant == 'P1' and text.str.startswith('TRIGGER')")
    assert own["text"].tolist() == [f"TRIGGER {code}" for code in planned]
    assert own["time_ms"].abs().median() <= 1  # On a busy machine, single stamps are late.
    course = analysis.time_course(data, "pupil", window_ms=(1000, 1800), around="TRIGGER")
    means = course.groupby(["participant", "tone"])["pupil"].mean().unstack()
    dilation = means["oddball"] - means["standard"]
    assert dilation["P1"] > 0
    assert ttest_1samp(dilation, 0, alternative="greater").pvalue < 0.01


def test_infants_prefer_the_novel_picture_on_either_side(screen, tmp_path, gazelab):
    steps = """{do="fixate"},
        {do="show", seconds=6, until_away_s=1, shuffle=true, items=[
            {name="novel", image="{new}", position_deg=[-6, 0], size_deg=8},
            {name="familiar", image="red.png", position_deg=[6, 0], size_deg=8}]}"""
    more = f"""validation_points = 3\nmax_error_deg = 2\nmax_trial_loss = 1
        {NO_QUESTIONS}consent = "paper"
        [appearance]\ncalibration_picture = "lime.png"
        [analysis.exclusion]\nmax_trial_data_loss = 0.8\nmax_participant_data_loss = 0.6
        [simulation]\neffects = [{{on="looks", item="novel", size=0.2}}]"""
    study = own_study(tmp_path, steps, "new\n" + "lime.png\nblue.png\n" * 5, more=more)
    edit(tmp_path / "rig.toml", '"HV13"', '"HV3"')

    kill_and_resume(screen, study)
    data = with_five_more(study, gazelab)

    areas = analysis.area_table(data)
    assert areas.query("aoi == 'novel'")["x_px"].nunique() == 2
    dwell = areas.groupby(["participant", "aoi"])["dwell_ms"].sum().unstack()
    preference = dwell["novel"] / (dwell["novel"] + dwell["familiar"])
    assert preference["P1"] > 0.5
    assert preference.mean() == pytest.approx(0.7, abs=0.08)
    assert ttest_1samp(preference, 0.5).pvalue < 0.01
    assert data.trials.query("participant == 'P1'")["looked_away"].any()
    assert gazelab("analyze", tmp_path, "--only", "quality", "--jobs", 1).status == 0
    page = (tmp_path / "results/report.html").read_text(encoding="utf-8")
    assert "relaxed: calibration on 3 points; a picture as the calibration target" in page
