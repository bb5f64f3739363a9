"""Writing into a folder that holds other people's files, and that others use meanwhile."""

import errno
import json
import os
import subprocess
import sys
import threading
from pathlib import Path

import pytest
from PIL import Image

from stimuli_tools.common import files
from stimuli_tools.common.errors import GazelabWarning, InputError
from stimuli_tools.common.files import files_in, replacing_file, save_image
from stimuli_tools.common.outputs import Output

MANIFEST = ".gazelab-results.json"
OLD = {"a.csv": "1", "b.csv": "1", "figures/c.svg": "1"}
NEW = {"a.csv": "2", "b.csv": "2", "tables/d.csv": "2"}
posix_only = pytest.mark.skipif(os.name == "nt", reason="needs POSIX modes, links or limits")


def put(folder, contents):
    for name, text in contents.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text, encoding="utf-8")


def replace(folder, contents, **options):
    with Output(folder, "results").replacing(**options) as draft:
        put(draft, contents)


def content(folder):
    names = set(files_in(folder)) - {MANIFEST}
    return {name: (folder / name).read_text(encoding="utf-8") for name in names}


@pytest.fixture
def held(monkeypatch):
    """Hold a file as Excel does on Windows, until the returned function is called."""
    monkeypatch.setattr(files, "RETRY_DELAYS_S", (0.01,) * 3)
    opened, rename = {}, Path.rename

    def as_on_windows(source, target):
        if source in opened:
            raise PermissionError(errno.EACCES, "used by another process", str(source))
        return rename(source, target)

    def hold(path):
        opened[path] = path.open("rb")
        return lambda: opened.pop(path).close() if path in opened else None

    if os.name != "nt":
        monkeypatch.setattr(Path, "rename", as_on_windows)
    yield hold
    for file in opened.values():
        file.close()


def test_only_our_files_are_replaced_even_in_the_working_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    mine = {"notes.csv": "mine", "figures/mine.svg": "mine", ".git/HEAD": "mine"}
    put(tmp_path, mine)
    (tmp_path / ".git/refs").mkdir()
    places = [tmp_path, tmp_path / ".git/refs", *(tmp_path / name for name in mine)]
    before = [path.stat().st_ino for path in places]

    replace(Path(), OLD)
    replace(Path(), NEW)

    assert content(tmp_path) == mine | NEW
    assert [path.stat().st_ino for path in places] == before


@posix_only
def test_modes_stay_and_the_parent_is_not_written_as_above_a_mount_point(tmp_path):
    replace(tmp_path / "out", OLD)
    (tmp_path / "out").chmod(0o700)
    (tmp_path / "out/a.csv").chmod(0o600)
    os.utime(tmp_path, ns=(0, 0))

    replace(tmp_path / "out", NEW)

    assert [(tmp_path / n).stat().st_mode & 0o777 for n in ("out", "out/a.csv")] == [0o700, 0o600]
    assert tmp_path.stat().st_mtime_ns == 0


def test_a_users_file_of_our_name_stops_everything_and_stays(tmp_path):
    replace(tmp_path, OLD)
    put(tmp_path, {"tables/d.csv": "mine"})

    with pytest.raises(InputError, match=r"d\.csv would be overwritten"):
        replace(tmp_path, NEW)
    assert content(tmp_path) == OLD | {"tables/d.csv": "mine"}


def test_an_edited_file_is_kept_left_in_place_or_taken_over(tmp_path):
    replace(tmp_path, OLD)
    put(tmp_path, dict.fromkeys(OLD, "edited") | {"c.yours-1.svg": "older"})

    with pytest.warns(GazelabWarning, match=r"kept, as c\.yours-1\.svg"):
        replace(tmp_path, NEW, editable=["a.csv"], taken_over=["b.csv"])

    kept = {"a.csv": "edited", "figures/c.yours-1.svg": "edited", "c.yours-1.svg": "older"}
    assert content(tmp_path) == NEW | kept


def test_a_name_may_change_its_letter_case(tmp_path):
    replace(tmp_path, {"P1.csv": "1"})
    replace(tmp_path, {"p1.csv": "1"})

    assert content(tmp_path) == {"p1.csv": "1"}


def test_an_interruption_leaves_the_old_files_and_no_draft(tmp_path):
    def interrupted(folder):
        with Output(folder, "results").replacing() as draft:
            put(draft, NEW)
            raise KeyboardInterrupt

    replace(tmp_path, OLD)
    for folder in (tmp_path, tmp_path / "not/yet"):
        with pytest.raises(KeyboardInterrupt):
            interrupted(folder)

    assert content(tmp_path) == OLD
    assert not (tmp_path / "not").exists()


KILLED = """
import os, sys
from pathlib import Path
from stimuli_tools.common.outputs import Output

for number, folder in enumerate(sys.argv[1:]):
    if os.fork():
        os.wait()
        continue
    renames, rename = iter(range(99)), Path.rename
    Path.rename = lambda *paths: os._exit(9) if next(renames) == number else rename(*paths)
    with Output(Path(folder), "results").replacing() as draft:
        for name in ("a.csv", "b.csv", "d.csv"):
            (draft / name).write_text("2")
    os._exit(0)
"""


@posix_only
def test_a_kill_at_any_move_leaves_the_old_files_to_the_next_reader(tmp_path):
    folders = [tmp_path / str(number) for number in range(9)]  # 4 files go, and 4 arrive.
    for folder in folders:
        replace(folder, OLD)
    subprocess.run([sys.executable, "-c", KILLED, *folders], check=True)

    assert [name for name in files_in(tmp_path) if "/." in name and name.endswith("csv")] == []
    for folder in folders[:-1]:
        assert Output(folder, "results").untouched() == set(OLD)
        assert content(folder) == OLD
    assert content(folders[-1]) == dict.fromkeys(["a.csv", "b.csv", "d.csv"], "2")


def test_a_file_that_stays_open_elsewhere_is_named_and_nothing_changes(tmp_path, held):
    replace(tmp_path, OLD)
    held(tmp_path / "b.csv")

    for change in (lambda: replace(tmp_path, NEW), Output(tmp_path, "results").remove):
        with pytest.raises(InputError, match=r"b\.csv is open in another program"):
            change()
        assert content(tmp_path) == OLD
    replace(tmp_path, NEW | {"b.csv": "1"})  # It need not move if it does not change.
    assert content(tmp_path) == NEW | {"b.csv": "1"}


def test_a_file_that_is_held_for_a_moment_is_waited_for(tmp_path, held, monkeypatch):
    replace(tmp_path, OLD)
    release = held(tmp_path / "b.csv")
    monkeypatch.setattr(files.time, "sleep", lambda seconds: seconds and release())

    replace(tmp_path, NEW)

    assert content(tmp_path) == NEW


def test_removing_takes_exactly_what_we_wrote(tmp_path):
    replace(tmp_path, OLD)
    put(tmp_path, {"a.csv": "edited", "notes.txt": "mine", "gazelab-unfinished/new/a.csv": "1"})
    put(tmp_path, {".gazelab-work/new/a.csv": "left by release 0.1.0"})

    assert Output(tmp_path, "results").remove() == [tmp_path / name for name in OLD]
    assert [path.name for path in tmp_path.iterdir()] == ["notes.txt"]


@pytest.mark.parametrize("name", ["../precious.txt", "..\\precious.txt", "/precious.txt", "C:x"])
def test_a_manifest_cannot_point_outside(tmp_path, name):
    put(tmp_path, {f"out/{MANIFEST}": json.dumps({"format_version": 1, "files": {name: []}})})
    with pytest.raises(InputError, match="outside the folder"):
        Output(tmp_path / "out", "results").remove()


def test_of_writers_at_once_each_finishes_or_is_refused(tmp_path):
    put(tmp_path, {"notes.txt": "mine"})
    errors = []

    def write(number):
        for _ in range(15):
            try:
                replace(tmp_path, dict.fromkeys(OLD, str(number)))
            except Exception as error:
                errors.append(str(error))

    with Output(tmp_path, "dataset").replacing():
        write(9)
    threads = [threading.Thread(target=write, args=[number]) for number in range(3)]
    for thread in threads:
        thread.start()
    for thread in threads:
        thread.join()

    assert len(errors) >= 15
    assert all("Another gazelab command" in error for error in errors)
    assert content(tmp_path)["notes.txt"] == "mine"
    assert len({content(tmp_path)[name] for name in OLD}) == 1


@pytest.mark.parametrize("target", ["study", "study/sessions", "study/sessions/P1/out"])
def test_a_study_and_its_raw_data_are_no_target(tmp_path, target):
    put(tmp_path, {"study/study.toml": ""})

    with pytest.raises(InputError, match=r"holds the study|raw data alone"):
        replace(tmp_path / target, NEW)
    assert files_in(tmp_path) == ["study/study.toml"]


def test_a_full_disk_names_the_file(tmp_path):
    def fill_the_disk(writing):
        with writing:
            raise OSError(errno.ENOSPC, "No space left on device")

    target = tmp_path / "out"
    for writing in (replacing_file(target), Output(target, "results").replacing()):
        with pytest.raises(OSError, match="No space") as raised:
            fill_the_disk(writing)
        assert raised.value.filename == str(target)


@posix_only
def test_a_short_write_of_an_image_is_an_error(tmp_path):
    import resource

    image, limits = Image.effect_noise((200, 200), 60), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2000, limits[1]))
    try:
        with pytest.raises(OSError, match=r"cut\.jpg"):
            save_image(image, tmp_path / "cut.jpg")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
