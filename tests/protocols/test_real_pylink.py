import shutil
import subprocess
import sys
from pathlib import Path


def test_the_double_and_our_display_agree_with_the_real_pylink():
    # Where the system allows it, pylink gets no network at all.
    offline = ["unshare", "-n"] if shutil.which("unshare") else []
    if offline and subprocess.run([*offline, "true"], capture_output=True).returncode:
        offline = []
    probe = [*offline, sys.executable, "-m", "tests.protocols.real_pylink_probe"]

    result = subprocess.run(
        probe, cwd=Path(__file__).parents[2], capture_output=True, text=True, timeout=120
    )

    assert "the double agrees with pylink" in result.stdout, result.stderr


def test_without_an_address_nothing_is_dialled_and_no_session_is_made(study, gazelab):
    outcome = gazelab("run", study.root, "--participant", "P1")

    assert outcome.status == 2
    assert "tracker.address is not set" in outcome.err
    assert "pylink" not in sys.modules
    assert not study.sessions.exists()
