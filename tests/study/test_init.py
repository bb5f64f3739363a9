import subprocess
import sys

import pytest

from stimuli_tools.common.errors import InputError
from study.folder import Study
from study.settings import StudySettings
from study.templates import create_study
from tests.small_study import edit


@pytest.fixture
def root(tmp_path, gazelab):
    assert "Next: gazelab stimuli" in gazelab("init", tmp_path / "new").out
    return tmp_path / "new"


def test_init_writes_the_papers_design_and_no_address(root):
    study = Study(root)

    assert study.settings == StudySettings()
    assert [len(block) for block in study.settings.design.blocks] == [5] * 4
    assert study.settings.task_needs() == {"free_viewing": (50, 3, 4, 1), "search": (50, 3, 4, 4)}
    assert tuple(study.rig.screen.model_dump().values()) == (1920, 1080, 545, 303, 700)
    assert (study.rig.tracker.rate_hz, study.rig.tracker.eyes) == (1000, "both")
    assert study.rig.tracker.address is None


def test_init_overwrites_nothing(root, gazelab):
    edit(root / "study.toml", "seed = 1", "seed = 5")

    assert gazelab("init", root).status == 2
    assert Study(root).settings.seed == 5


def test_any_text_survives_the_settings_file(tmp_path):
    text = 'Größe "1"\n\\ \'\'\' """ {x} 日本語'
    settings = StudySettings(
        texts={"consent": text, "instructions": [text]}, design={"names": {"a b.c": text}}
    )

    assert create_study(tmp_path, settings).settings == settings


@pytest.mark.parametrize(
    ("file", "old", "new", "message"),
    [
        ("study.toml", "viewing_s", "veiwing_s", "tasks.free_viewing.*Did you mean 'viewing_s'"),
        ("study.toml", "[quality]", "[qualty]", "Did you mean 'quality'"),
        ("study.toml", "levels = 7", "levels = 1", "scale.levels is 1"),
        ("study.toml", "viewing_s = 5.0", "viewing_s = 5,0", r"line \d+.*decimals with a point"),
        ("study.toml", 'id = "age"', 'id = "block"', "uses the id 'block' itself"),
        ("study.toml", "format_version = 1", "format_version = 2", "format_version is 2"),
        ("rig.toml", "distance_mm = 700.0", "distance_mm = 70", "screen.distance_mm is 70"),
        ("rig.toml", "distance_mm = 700.0", "", "screen.distance_mm is missing"),
        ("rig.toml", "rate_hz = 1000", "rate_hz = 600", "250, 500, 1000 or 2000"),
    ],
)
def test_a_bad_setting_is_named_with_its_file(root, file, old, new, message):
    edit(root / file, old, new)

    with pytest.raises(InputError, match=f"{file}: .*{message}"):
        _ = Study(root).settings, Study(root).rig


def test_help_and_init_load_nothing_heavy(tmp_path):
    script = """
import contextlib, sys
from study.cli.app import main
for arguments, heavy in [
    (["--help"], "numpy pandas pydantic"),
    (["init", sys.argv[1]], "psychopy pylink torch sklearn matplotlib numba"),
]:
    with contextlib.suppress(SystemExit):
        main(arguments)
    assert not (loaded := set(heavy.split()) & set(sys.modules)), loaded
"""
    result = subprocess.run(
        [sys.executable, "-c", script, tmp_path], capture_output=True, text=True
    )

    assert result.returncode == 0, result.stderr
