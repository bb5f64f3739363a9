"""Scales that do not begin at 1, and the slider."""

import pytest

from analysis import load_dataset
from stimuli_tools.common.errors import InputError
from study.sessions.inventory import find_session
from tests.own_study import own_study, run_trial
from tests.protocols.test_session import NO_QUESTIONS
from tests.real_window import WindowRun
from tests.small_study import edit

SHOW = '{do="show", text="{word}", seconds=0.1}, '
# On this screen a unit is 32/45 px, so the track of 1000 units runs from 156.4 to 867.6 px.
LEFT_PX, RIGHT_PX, TRACK_Y_PX = 156.4, 867.6, 405


@pytest.mark.parametrize(
    ("scale", "press", "given"),
    [
        ("lowest=0, levels=11", "0", 0),
        ("lowest=0, levels=11", ("click", 916, 405), 10),
        ("levels=10", "0", 10),
        ("lowest=-3", ("click", 192, 405), -3),
    ],
)
def test_a_scale_counts_from_its_lowest_level(tmp_path, scale, press, given):
    study = own_study(tmp_path, SHOW + f'{{do="rate", text="Pain?", {scale}}}')

    values, _, _ = run_trial(study, {"rating": {700: press}})

    assert values["rating"] == given


@pytest.mark.parametrize(
    ("options", "presses", "given"),
    [
        ("", [("click", 0.75 * LEFT_PX + 0.25 * RIGHT_PX, TRACK_Y_PX)], 25),
        ("", [("click", LEFT_PX - 20, TRACK_Y_PX), "left"], 0),
        ("", ["return", "right", "right", "right"], 52),
        (", lowest=-1, highest=1, increment=0.1", [("click", RIGHT_PX, 420), "left"], 0.9),
    ],
)
def test_a_slider_is_set_and_then_confirmed(tmp_path, options, presses, given):
    study = own_study(tmp_path, SHOW + f'{{do="slider", name="mood", text="Mood?"{options}}}')
    script = {600 + 100 * number: press for number, press in enumerate(presses)}

    values, _, _ = run_trial(study, {"mood": script | {1500: "return"}})

    assert (values["mood"], values["mood_rt_ms"]) == (given, 1500)


def test_a_slider_needs_whole_steps(tmp_path):
    with pytest.raises(InputError, match="from 0 to 1 in steps of 0.3"):  # noqa: RUF043
        own_study(tmp_path, SHOW + '{do="slider", text="Mood?", highest=1, increment=0.3}')


@pytest.mark.slow
def test_an_effect_is_planted_in_a_sliders_units_and_another_range_is_not_pooled(tmp_path, gazelab):
    steps = SHOW + '{do="slider", name="mood", text="Mood?", highest=10, increment=0.1}'
    effect = '[simulation]\neffects = [{column="happy", on="mood", size=3}]\n'
    rows = "word,happy\n" + "cat,0\ncat,1\n" * 15
    own_study(tmp_path, steps, rows, more=NO_QUESTIONS + effect)

    gazelab("simulate", tmp_path, "--participants", 4, "--jobs", 1)
    edit(tmp_path / "study.toml", "highest=10", "lowest=-5, highest=5")
    gazelab("simulate", tmp_path, "--participants", 1, "--jobs", 1)
    assert gazelab("export", tmp_path, "--jobs", 1).status == 0

    trials = load_dataset(tmp_path).trials
    assert trials.groupby("happy")["mood"].mean().diff().iloc[-1] == pytest.approx(3, abs=1)
    assert trials.dropna(subset="mood")["design_version"].unique().tolist() == [1]


def test_a_real_mouse_drags_the_knob(screen, tmp_path):
    steps = SHOW + '{do="slider", text="Mood?", ends=["bad", "good"]}'
    study = own_study(tmp_path, steps, more="validation_points = 3\n" + NO_QUESTIONS)

    with WindowRun(screen, "run", tmp_path, "--participant", "P1", "--tracker", "mouse") as run:
        for scene in run:
            if list(scene["buttons"]) == ["track"]:
                run.drag((300, TRACK_Y_PX), (796, 600))
                run.key("Return")
            elif scene["purpose"] == "choose":
                run.key("1" if "yes" in scene["buttons"] else "space")

    assert run.process.returncode == 0, run.output
    assert find_session(study, "P1").finished["look", 1].values["slider"] == 90
