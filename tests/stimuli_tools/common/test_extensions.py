import sys

import pytest

from stimuli_tools.common.errors import InputError
from stimuli_tools.common.extensions import Extensions, activate, active_extensions
from stimuli_tools.common.registry import Registry
from stimuli_tools.common.workers import Workers


@pytest.fixture
def colours(monkeypatch):
    registry = Registry("colour")
    registry.register("red", 1)
    monkeypatch.setattr(sys, "colours", registry, raising=False)
    yield registry
    activate(Extensions())


def run(folder, text, name="analysis.py"):
    (folder / name).write_text(f"import sys\n{text}", encoding="utf-8-sig")
    activate(Extensions.read(folder, [name]))


def test_an_edited_file_replaces_what_it_registered(tmp_path, colours):
    run(tmp_path, "sys.colours.register('blue', 2)")
    before = active_extensions().sha256
    assert colours == {"red": 1, "blue": 2}
    run(tmp_path, "sys.colours.register('green', 3)")
    assert colours == {"red": 1, "green": 3}
    assert active_extensions().sha256 != before
    activate(Extensions())
    assert colours == {"red": 1}


@pytest.mark.parametrize(
    ("line", "cause"),
    [
        ("sys.colours.register('red', 3)", "already a colour 'red'"),
        ("sys.colours.register('../Red', 3)", "cannot name a colour"),
        ("sys.colours.look_up('rde')", "Did you mean 'red'"),
        ("1 / 0", "ZeroDivisionError"),
        ("def broken(:", "SyntaxError"),
        ("sys.exit(0)", "SystemExit"),
    ],
)
def test_a_fault_names_its_line_and_leaves_nothing_behind(tmp_path, colours, line, cause):
    with pytest.raises(InputError, match=rf"analysis\.py, line 3: .*{cause}"):
        run(tmp_path, f"sys.colours.register('blue', 2)\n{line}")
    assert colours == {"red": 1}


def test_a_missing_file_is_named(tmp_path):
    with pytest.raises(InputError, match=r"mine\.py: there is no such Python file"):
        Extensions.read(tmp_path, ["mine.py"])


def test_workers_run_the_file_as_it_was_read(tmp_path, colours):
    run(tmp_path, "import os\ndef double(x):\n    return 2 * x, os.getpid()")
    module = sys.modules["gazelab_extension_1"]
    (tmp_path / "analysis.py").unlink()
    values, processes = zip(*Workers(2).map(module.double, [1, 2], ""), strict=True)
    assert values == (2, 4)
    assert module.os.getpid() not in processes
