import os
import subprocess
import sys

import pytest

pytestmark = pytest.mark.slow


def piped(code_page, *arguments):
    command = [sys.executable, "-m", "study", *arguments]
    environment = os.environ | {"PYTHONIOENCODING": code_page}
    return subprocess.run(command, env=environment, capture_output=True, encoding="utf-8")


def test_any_text_passes_a_pipe_that_has_a_windows_code_page(tmp_path):
    folder = tmp_path / "Müller 实验"

    made, refused = piped("cp1252", "init", folder), piped("cp1252", "status", folder / "ε")

    assert (made.returncode, refused.returncode) == (0, 2)
    assert str(folder) in made.stdout
    assert str(folder / "ε") in refused.stderr


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has names that are not text")
def test_a_name_that_is_not_text_is_printed_with_escapes(tmp_path):
    made = piped("utf-8:strict", "init", os.fsencode(tmp_path) + b"/M\xfcller")

    assert made.returncode == 0
    assert r"M\udcfcller" in made.stdout
