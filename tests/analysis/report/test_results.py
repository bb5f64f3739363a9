import json
from pathlib import Path

import pytest

from analysis.report.results import MANIFEST_FILE, files_in, remove_results, replacing_results
from stimuli_tools.common.errors import GazelabWarning, InputError


def put(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def replace(folder, files):
    with replacing_results(folder) as draft:
        put(draft, files)


def content(folder):
    names = set(files_in(folder)) - {MANIFEST_FILE}
    return {name: (folder / name).read_text(encoding="utf-8") for name in names}


def test_only_our_files_are_replaced_even_in_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mine = {"notes.csv": "mine", "figures/mine.svg": "mine"}
    put(tmp_path, mine)
    replace(Path(), {"a.csv": "1", "b.csv": "1", "figures/b.svg": "1"})
    replace(Path(), {"a.csv": "2"})
    assert content(tmp_path) == mine | {"a.csv": "2"}


def test_a_users_file_of_our_name_and_an_edited_result_are_kept(tmp_path):
    replace(tmp_path, {"edited.csv": "1"})
    put(tmp_path, {"edited.csv": "edited", "a.csv": "mine", "a.yours-1.csv": "older"})
    with pytest.warns(GazelabWarning, match="kept, as"):
        replace(tmp_path, {"a.csv": "2", "edited.csv": "2"})
    kept = {"a.yours-1.csv": "older", "a.yours-2.csv": "mine", "edited.yours-1.csv": "edited"}
    assert content(tmp_path) == kept | {"a.csv": "2", "edited.csv": "2"}


def test_an_interruption_leaves_the_old_results(tmp_path):
    def interrupted():
        with replacing_results(tmp_path) as draft:
            put(draft, {"a.csv": "2"})
            raise KeyboardInterrupt

    replace(tmp_path, {"a.csv": "1"})
    with pytest.raises(KeyboardInterrupt):
        interrupted()
    assert content(tmp_path) == {"a.csv": "1"}


def test_a_file_that_is_open_elsewhere_leaves_the_old_results(tmp_path, monkeypatch):
    rename = Path.rename

    def as_on_windows(source, target):
        if source == tmp_path / "b.csv":
            raise PermissionError
        return rename(source, target)

    old = {"a.csv": "1", "b.csv": "1"}
    replace(tmp_path, old)
    monkeypatch.setattr(Path, "rename", as_on_windows)
    with pytest.raises(PermissionError):
        replace(tmp_path, {"a.csv": "2", "b.csv": "2", "c.csv": "2"})
    assert content(tmp_path) == old
    assert len(remove_results(tmp_path)) == 2


def test_removing_takes_exactly_what_we_wrote(tmp_path):
    replace(tmp_path, {"a.csv": "1", "figures/b.svg": "1"})
    put(tmp_path, {"a.csv": "edited", "notes.txt": "mine", ".gazelab-work/new/a.csv": "killed"})
    assert remove_results(tmp_path) == [tmp_path / "a.csv", tmp_path / "figures/b.svg"]
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]
    replace(tmp_path / "own", {"a.csv": "1"})
    remove_results(tmp_path / "own")
    assert not (tmp_path / "own").exists()
    assert remove_results(tmp_path / "own") == []


@pytest.mark.parametrize("name", ["../precious.txt", "..\\precious.txt", "/precious.txt", "C:x"])
def test_a_manifest_cannot_point_outside(tmp_path, name):
    put(tmp_path, {f"out/{MANIFEST_FILE}": json.dumps({"format_version": 1, "files": {name: []}})})
    with pytest.raises(InputError, match="outside the folder"):
        remove_results(tmp_path / "out")


def test_two_commands_do_not_write_at_once(tmp_path):
    with replacing_results(tmp_path) as draft:
        put(draft, {"a.csv": "1"})
        with pytest.raises(InputError, match="Another gazelab command"):
            replace(tmp_path, {})
    assert content(tmp_path) == {"a.csv": "1"}
