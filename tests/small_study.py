"""A study small enough to run many times."""

from stimuli_tools.common.workers import Workers
from stimuli_tools.gaze3p.prepare import prepare_synthetic
from stimuli_tools.geometry import Screen
from study.rig import Rig
from study.settings import StudySettings
from study.templates import create_study

SCREEN = Screen(width_px=1024, height_px=768, width_mm=400, height_mm=300, distance_mm=700)
TASK = {"trials": 2, "practice_trials": 1, "attention_checks": 1, "attention_check_s": 1}
SETTINGS = {
    "design": {"blocks": [["a30_credit_card"], ["a8_signature"]]},
    "tasks": {"free_viewing": TASK | {"viewing_s": 1}, "search": TASK | {"cue_s": 0.5}},
}
TRIALS = 8


def small_study(root, *, tracker=None, **settings):
    """Write a study with its stimuli. Keyword arguments replace whole groups of settings."""
    rig = Rig(screen=SCREEN, tracker={"rate_hz": 250} | (tracker or {}))
    study = create_study(root, StudySettings(**SETTINGS | settings), rig)
    needs = study.settings.task_needs()
    prepare_synthetic(
        study.stimuli, study.settings.design, needs, rig.calibrated_area, 1, Workers()
    )
    return study


def edit(path, old, new):
    text = path.read_text(encoding="utf-8")
    assert old in text
    path.write_text(text.replace(old, new, 1), encoding="utf-8")
