"""A study's folder under any mix of commands, kills, copies, stray files and damage.

Three things hold throughout: no raw or foreign file changes or vanishes; every finished trial is
exported once, or reported; and a withdrawn ID is gone, or named.
"""

import os
import shutil
from collections import Counter
from contextlib import contextmanager, suppress
from itertools import count

import pytest
from hypothesis import HealthCheck, Phase, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, rule, run_state_machine_as_test

from analysis import load_dataset
from tests.lab_folders import contents, copy_of, files_naming, put
from tests.small_study import TRIALS

LIVES = int(os.environ.get("GAZELAB_TEST_LIVES", 6))
people = st.sampled_from(["sim001", "sim002"])
kills = st.none() | st.integers(0, 60)
STRAY_PLACES = ["", "data", "data/samples", "bids", "bids/sub-{}", "sessions", "sessions/{}"]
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


class Life(RuleBasedStateMachine):
    def __init__(self, first_pc, root, gazelab, seen):
        super().__init__()
        self.study, self.backup = copy_of(first_pc, root), first_pc
        self.gazelab, self.seen = gazelab, seen
        shutil.rmtree(self.study.sessions / "sim002")
        self.here, self.withdrawn = {"sim001"}, set()
        self.kept = {}
        """The content of each raw or foreign file, and whose raw data it is."""
        self.keep(self.study.sessions / "sim001", "sim001")
        self.numbers = count()

    def keep(self, folder, owner):
        for name, data in contents(folder).items():
            self.kept.setdefault(folder / name, (data, owner))

    def run(self, command, *arguments, kill=None):
        """Return what the command said, or None if it was killed."""
        outcome = None
        with dying_after(kill):
            outcome = self.gazelab(command, self.study.root, *arguments)
            assert outcome.status in (0, 2)
        self.seen[command, outcome.status if outcome else "killed"] += 1
        return outcome

    @rule(kill=kills, as_bids=st.booleans())
    def export(self, kill=None, as_bids=False):
        bids = ["--bids", self.study.root / "bids"] * as_bids
        earlier = self.exported_trials()
        outcome = self.run("export", *bids, "--jobs", 1, kill=kill)
        if outcome is None:
            assert earlier is None or self.exported_trials() is not None
            return
        if "Wrote" not in outcome.out and outcome.status == 2:
            assert not self.here or str(self.study.root) in outcome.err
            return
        trials = self.exported_trials()
        assert not trials.duplicated(["participant", "task", "trial"]).any()
        assert not load_dataset(self.study.root).fixations.duplicated().any()
        counts = Counter(trials["participant"])
        assert set(counts) <= self.here
        for name in self.here:
            assert counts[name] == TRIALS or (outcome.status == 2 and name in outcome.err)

    def exported_trials(self):
        with suppress(ValueError):
            return load_dataset(self.study.root).trials
        return None

    @rule(kill=kills)
    def merge(self, kill):
        self.run("merge", self.backup.root, kill=kill)
        self.run("status")  # The next command after a kill.
        for name in {"sim001", "sim002"} - self.here:
            if (
                self.study.sessions / name / "session.json"
            ).exists() and name not in self.withdrawn:
                assert contents(self.backup.sessions / name).items() <= (
                    contents(self.study.sessions / name).items()
                )
                self.here.add(name)
                self.keep(self.study.sessions / name, name)

    @rule(name=people, command=st.sampled_from(["note", "exclude"]), kill=kills)
    def correct(self, name, command, kill):
        self.run(command, name, *["--reason"] * (command == "exclude"), "why", kill=kill)

    @rule(name=people, kill=kills)
    def withdraw(self, name, kill):
        if name not in self.here:
            return
        self.kept = {path: (data, who) for path, (data, who) in self.kept.items() if who != name}
        self.here.remove(name)
        self.withdrawn.add(name)
        outcome = self.run("withdraw", name, "--yes", "--jobs", 1, kill=kill)
        outcome = outcome or self.run("withdraw", name, "--yes", "--jobs", 1)
        for file in files_naming(self.study, name):
            assert str(self.study.root / file) in outcome.out + outcome.err

    @rule(name=people, copy=st.sampled_from(["{} - Copy", "old/{}", "{}/again"]))
    def copy_session(self, name, copy):
        original, target = self.study.sessions / name, self.study.sessions / copy.format(name)
        if name in self.here and original.exists() and not target.exists():
            shutil.copytree(original, target, ignore=shutil.ignore_patterns("mine*"))
            self.keep(target, name)

    @rule(name=people)
    def copy_journal(self, name):
        path = self.study.sessions / name / "run-01.jsonl"
        if path.exists():
            copy = shutil.copy(path, path.with_stem(f"run-01 ({next(self.numbers)})"))
            self.kept[copy] = copy.read_bytes(), name

    @rule(name=people, place=st.sampled_from(STRAY_PLACES), is_named=st.booleans())
    def add_stray_file(self, name, place, is_named):
        path = self.study.root / place.format(name) / f"mine{next(self.numbers)}.csv"
        self.kept[path] = put(path, name * is_named).read_bytes(), None

    @rule(
        name=people,
        pattern=st.sampled_from(
            [
                *("sessions/{}/run-01.jsonl", "sessions/{}/session.json", "sessions/{}/*1.asc"),
                *("data/trials.csv", "data/datapackage.json", "cache/*/*/export/trials.parquet"),
            ]
        ),
        how=st.sampled_from(list(DAMAGE)),
    )
    def damage(self, name, pattern, how):
        for path in self.study.root.glob(pattern.format(name)):
            path.write_bytes(DAMAGE[how](path.read_bytes()))
            if path in self.kept:
                self.kept[path] = path.read_bytes(), self.kept[path][1]

    @invariant()
    def raw_and_foreign_files_stay(self):
        for path, (data, _) in self.kept.items():
            # A merge may complete an emptied file from the backup.
            assert path.read_bytes() == data or not data, path

    def teardown(self):
        self.export()
        self.raw_and_foreign_files_stay()
        shutil.rmtree(self.study.root)


@pytest.mark.filterwarnings("ignore::stimuli_tools.common.errors.GazelabWarning")
def test_nothing_is_lost_doubled_or_left_unnamed(recorded, gazelab, tmp_path):
    roots, seen = (tmp_path / f"life-{number}" for number in count()), Counter()
    limits = settings(
        max_examples=LIVES,
        stateful_step_count=20,
        phases=[Phase.generate],
        suppress_health_check=list(HealthCheck),
    )

    run_state_machine_as_test(lambda: Life(recorded, next(roots), gazelab, seen), settings=limits)

    assert {status for _, status in seen} == {0, 2, "killed"}
    assert {command for command, _ in seen} >= {"export", "merge", "withdraw"}
