"""Runs the tests in ``on_pylink`` in a process of their own, since pylink can crash one."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from analysis import load_dataset
from tests.real_window import WindowRun
from tests.small_study import TRIALS

pytestmark = pytest.mark.slow

ON_PYLINK = Path(__file__).with_name("on_pylink")
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="needs Linux's LD_PRELOAD")


def run_offline(*arguments, **environment):
    """Where the system allows it, pylink gets no network at all."""
    offline = ["unshare", "-n"] if shutil.which("unshare") else []
    if offline and subprocess.run([*offline, "true"], capture_output=True).returncode:
        offline = []
    return subprocess.run(
        [*offline, sys.executable, *map(str, arguments)],
        cwd=Path(__file__).parents[2],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=1200,
    )


@on_linux
def test_the_driver_on_the_real_pylink(tmp_path):
    library = str(tmp_path / "stand_in.so")
    compile_it = ["cc", "-shared", "-fPIC", "-Wall", "-Werror", "-o", library]
    subprocess.run([*compile_it, ON_PYLINK / "stand_in.c", "-ldl"], check=True)
    options = ["-q", "-p", "no:cacheprovider", "--basetemp", tmp_path / "tests"]

    result = run_offline(
        "-m", "pytest", *options, ON_PYLINK, LD_PRELOAD=library, GAZELAB_STAND_IN=library
    )

    assert result.returncode == 0, result.stdout + result.stderr


@on_linux
def test_a_rehearsal_in_the_real_window_exports_gaze_for_every_trial(screen, study, gazelab):
    command = "run", study.root, "--participant", "P1", "--tracker", "dummy", "--autopilot"

    with WindowRun(screen, *command, "--speed", 20) as run:
        texts = [text for scene in run for text in scene["texts"]]

    assert run.process.returncode == 0, run.output
    assert texts.count("Rehearsal: a simulated camera") >= 2
    assert gazelab("export", study.root, "--jobs", 1).status == 0
    dataset = load_dataset(study.root)
    assert dataset.info.simulated
    assert dataset.trials["recording"].str.endswith(".asc").sum() == TRIALS
    seen = dataset.samples("P1").query("phase == 'stimulus'").dropna(subset="left_x_px")
    assert seen.groupby(["task", "trial"], observed=True).ngroups == TRIALS


def test_without_an_address_nothing_is_dialled_and_no_session_is_made(study, gazelab):
    outcome = gazelab("run", study.root, "--participant", "P1")

    assert outcome.status == 2
    assert "tracker.address is not set" in outcome.err
    assert "pylink" not in sys.modules
    assert not study.sessions.exists()


def test_an_unknown_tracker_is_refused_with_the_known_ones(study, gazelab):
    for command in (["run", "--participant", "P1"], ["check"]):
        outcome = gazelab(*command, study.root, "--tracker", "tobii")

        assert outcome.status == 2
        assert "Choose from eyelink, dummy, mock, mouse" in outcome.err
