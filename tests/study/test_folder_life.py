"""A study's folder under any mix of commands, kills, copies, stray files and damage.

Three things hold throughout: no raw or foreign file changes or vanishes; every finished trial is
exported once, or reported; and a withdrawn ID is gone, or named.
"""

import os
import random
import shutil
from collections import Counter
from contextlib import contextmanager, suppress
from itertools import count

import pytest

from analysis import load_dataset
from stimuli_tools.common.errors import InputError
from tests.lab_folders import contents, copy_of, files_naming, put
from tests.small_study import TRIALS

pytestmark = pytest.mark.slow

LIVES = int(os.environ.get("GAZELAB_TEST_LIVES", 4))
STEPS = 22
PEOPLE = ["sim001", "sim002"]
STRAY_PLACES = ["", "data", "data/samples", "bids", "bids/sub-{}", "sessions", "sessions/{}"]
DAMAGED_FILES = [
    *("sessions/{}/run-01.jsonl", "sessions/{}/session.json", "sessions/{}/*1.asc"),
    *("data/trials.csv", "data/datapackage.json", "cache/*/*/export/trials.parquet"),
]
DAMAGE = {
    "emptied": lambda _: b"",
    "zeroed": lambda data: bytes(len(data)),
    "scribbled on": lambda data: b"?" + data[1:],
}


class Killed(BaseException):
    pass


@contextmanager
def dying_after(changes):
    """From its last change to a folder on, the command can change nothing, nor clear up."""
    made = count()

    def mortal(function):
        def call(*arguments, **options):
            if changes is not None and next(made) >= changes:
                raise Killed
            return function(*arguments, **options)

        return call

    with pytest.MonkeyPatch.context() as patch, suppress(Killed):
        for name in ("rename", "replace", "unlink", "rmdir"):
            patch.setattr(os, name, mortal(getattr(os, name)))
        yield


class Life:
    """The study begins with sim001. The second PC has sim002 too."""

    def __init__(self, second_pc, root, gazelab, rng):
        self.study, self.second_pc = copy_of(second_pc, root), second_pc
        self.gazelab, self.rng, self.numbers = gazelab, rng, count()
        shutil.rmtree(self.study.sessions / "sim002")
        self.here, self.withdrawn = {"sim001"}, set()
        self.kept = {}
        """The content of each raw or foreign file, and whose raw data it is."""
        self.keep(self.study.sessions / "sim001", "sim001")

    def live(self):
        weights = {
            self.export: 5,
            self.merge: 3,
            self.correct: 2,
            self.withdraw: 1,
            self.copy_session: 2,
            self.copy_journal: 1,
            self.add_stray_file: 3,
            self.damage: 2,
        }
        steps = self.rng.choices(list(weights), weights.values(), k=STEPS)
        for step in [*steps, self.export, self.withdraw]:
            name = self.rng.choice(sorted(self.here) or PEOPLE)
            step(name)
            for path, (data, _) in self.kept.items():
                # A merge may complete an emptied file from the second PC.
                assert path.read_bytes() == data or not data, path

    def keep(self, folder, owner):
        for name, data in contents(folder).items():
            self.kept.setdefault(folder / name, (data, owner))

    def run(self, command, *arguments, changes=0):
        """Return what the command said, or None if it was killed within so many changes."""
        outcome, is_killed = None, changes and self.rng.random() < 0.4
        with dying_after(self.rng.randrange(changes) if is_killed else None):
            outcome = self.gazelab(command, self.study.root, *arguments)
            assert outcome.status in (0, 2)
        return outcome

    def export(self, _):
        bids = ["--bids", self.study.root / "bids"] * (self.rng.random() < 0.2)
        was_usable = self.dataset() is not None
        outcome = self.run("export", *bids, "--jobs", 1, changes=10)
        if outcome is None:
            assert self.dataset() is not None or not was_usable
        elif "Wrote" not in outcome.out:
            assert outcome.status == 2
            assert str(self.study.root) in outcome.err
        else:
            trials, fixations = self.dataset().trials, self.dataset().fixations
            assert not trials.duplicated(["participant", "task", "trial"]).any()
            assert not fixations.duplicated().any()
            counts = Counter(trials["participant"])
            assert set(counts) <= self.here
            for name in self.here:
                assert counts[name] == TRIALS or (outcome.status == 2 and name in outcome.err)

    def dataset(self):
        with suppress(InputError):
            return load_dataset(self.study.root)
        return None

    def merge(self, _):
        self.run("merge", self.second_pc.root, changes=8)
        self.run("status")  # After a kill, the next command finds all of a session or none.
        for name in sorted({*PEOPLE} - self.here - self.withdrawn):
            folder = self.study.sessions / name
            if brought := {file for file in contents(folder) if "mine" not in file}:
                assert brought == set(contents(self.second_pc.sessions / name))
                self.here.add(name)
                self.keep(folder, name)

    def correct(self, name):
        command = self.rng.choice([["note", name], ["exclude", name, "--reason"]])
        self.run(*command, "why", changes=2)

    def withdraw(self, name):
        if name not in self.here:
            return
        self.add_stray_file(name, "sessions/{}")
        self.kept = {path: (data, who) for path, (data, who) in self.kept.items() if who != name}
        self.here.remove(name)
        self.withdrawn.add(name)
        arguments = "withdraw", name, "--yes", "--jobs", 1
        outcome = self.run(*arguments, changes=40) or self.run(*arguments)
        for file in files_naming(self.study, name):
            assert str(self.study.root / file) in outcome.out + outcome.err

    def copy_session(self, name):
        copy = self.rng.choice(["{} - Copy", "old/{}", "{}/again"]).format(name)
        original, target = self.study.sessions / name, self.study.sessions / copy
        if name in self.here and not target.exists():
            shutil.copytree(original, target, ignore=shutil.ignore_patterns("mine*"))
            self.keep(target, name)

    def copy_journal(self, name):
        if (path := self.study.sessions / name / "run-01.jsonl").exists():
            copy = shutil.copy(path, path.with_stem(f"run-01 ({next(self.numbers)})"))
            self.kept[copy] = copy.read_bytes(), name

    def add_stray_file(self, name, where=None):
        place = self.study.root / (where or self.rng.choice(STRAY_PLACES)).format(name)
        path = put(place / f"mine{next(self.numbers)}.csv", self.rng.choice([name, "nobody"]))
        self.kept[path] = path.read_bytes(), None

    def damage(self, name):
        how = self.rng.choice(list(DAMAGE.values()))
        for path in sorted(self.study.root.glob(self.rng.choice(DAMAGED_FILES).format(name))):
            path.write_bytes(how(path.read_bytes()))
            if path in self.kept:
                self.kept[path] = path.read_bytes(), self.kept[path][1]


@pytest.mark.filterwarnings("ignore::stimuli_tools.common.errors.GazelabWarning")
@pytest.mark.parametrize("seed", range(LIVES))
def test_nothing_is_lost_doubled_or_left_unnamed(recorded, gazelab, tmp_path, seed):
    Life(recorded, tmp_path / "life", gazelab, random.Random(seed)).live()
