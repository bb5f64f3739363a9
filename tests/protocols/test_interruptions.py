"""Sessions that are interrupted again and again export what an unbroken one does."""

import errno
import shutil
import signal
import warnings
from collections import Counter
from contextlib import suppress

import numpy as np
import pandas as pd
import pytest

from protocols.clock import VirtualClock
from protocols.display.base import WindowlessDisplay
from protocols.recorder import Recorder
from protocols.session import Session
from protocols.storage import journal
from protocols.tracker.base import TrackerContext, TrackerError
from protocols.tracker.link_log import LinkLog
from protocols.tracker.software import SoftwareTracker
from stimuli_tools.catalogue import load_catalogue
from stimuli_tools.common.errors import GazelabWarning
from study.exporting import export_study
from study.running.enrolment import enrol
from study.running.simulation import seat_observer
from study.sessions.inventory import find_session
from tests.small_study import TRIALS

pytestmark = pytest.mark.slow

INTERRUPTIONS = 200
KINDS = ("kill", "ctrl-c", "link", "disk")
ANSWERS = ["task", "trial", "kind", "stimulus", "rating", "rating_rt_ms", "correct", "click_x_px"]
TIMES = ["session_start", "session_duration_s"]


class Killed(BaseException):
    pass


class Saboteur:
    """Counts a session's steps, and strikes at the chosen one. Broken things stay broken."""

    def __init__(self, monkeypatch, rng):
        self.rng, self.steps_left, self.kind, self.struck = rng, -1, None, False
        append, write = journal.append_line, SoftwareTracker._write

        def tear_journal(path, line):
            with path.open("ab") as file:
                file.write(self._torn(line.encode()))

        self._wrap(monkeypatch, journal, "append_line", "disk", tear_journal, append)
        self._wrap(
            monkeypatch,
            SoftwareTracker,
            "_write",
            "disk",
            lambda t, data: write(t, self._torn(data)),
        )
        self._wrap(
            monkeypatch, LinkLog, "add_samples", "disk", lambda log, _: log._samples.write(b"torn")
        )
        for name in ("drain", "message", "start_recording", "stop_recording", "fetch_file"):
            self._wrap(monkeypatch, SoftwareTracker, name, "link")
        self._wrap(monkeypatch, WindowlessDisplay, "show", None)

    def arm(self, folder, kind, steps):
        self.folder, self.kind, self.steps_left, self.struck = folder, kind, steps, False

    def _torn(self, data):
        return data[: self.rng.integers(len(data))]

    def _wrap(self, monkeypatch, owner, name, fails_with, tear=None, original=None):
        original = original or getattr(owner, name)

        def step(*arguments):
            self.steps_left -= 1
            if self.steps_left == 0:
                self._strike(lambda: tear and tear(*arguments))
            if self.struck and self.kind == fails_with == "disk":
                raise OSError(errno.ENOSPC, "No space left on device")
            if self.struck and self.kind == fails_with == "link":
                raise TrackerError("the link is down")
            return original(*arguments)

        monkeypatch.setattr(owner, name, step)

    def _strike(self, tear):
        self.struck = True
        if self.kind in ("kill", "disk"):
            tear()
        if (
            self.kind == "ctrl-c"
            and signal.getsignal(signal.SIGINT) is not signal.default_int_handler
        ):
            signal.raise_signal(signal.SIGINT)
        elif self.kind in ("ctrl-c", "kill"):
            # A killed process runs no clean-up, so the disk is put back as it is now.
            shutil.copytree(self.folder, self.folder.with_name(".at-death"))
            raise Killed


def run_once(study):
    session, clock = find_session(study, "P1"), VirtualClock()
    stage, gaze = seat_observer(study, session, WindowlessDisplay(clock), autopilot=True)
    tracker = SoftwareTracker(
        TrackerContext(study.rig.tracker, study.rig.screen, clock, session.folder, gaze)
    )
    with suppress(Killed, OSError, TrackerError):
        Session(study.settings, study.stimuli, session, stage, Recorder(tracker, session)).run({})
    if tracker._file:
        tracker._file.close()
    if (at_death := session.folder.with_name(".at-death")).exists():
        shutil.rmtree(session.folder)
        at_death.rename(session.folder)
    return find_session(study, "P1")


def begin(study):
    shutil.rmtree(study.sessions, ignore_errors=True)
    return enrol(study, load_catalogue(study.stimuli), {"P1": "token"}, "mock")[0]


def test_no_finished_trial_is_lost_or_doubled_at_200_random_interruptions(study, monkeypatch):
    warnings.simplefilter("ignore", GazelabWarning)
    monkeypatch.setattr("os.fsync", lambda _: None)  # No power is cut here, and it is slow.
    begin(study)
    run_once(study)
    unbroken = export_study(study).dataset
    rng, strikes, repeats = np.random.default_rng(3), Counter(), 0
    saboteur = Saboteur(monkeypatch, rng)

    while strikes.total() < INTERRUPTIONS:
        saboteur.arm(None, None, -1)
        session = begin(study)
        while not session.ended:
            before = session.finished
            saboteur.arm(session.folder, rng.choice(KINDS), rng.integers(1, 400))
            session = run_once(study)
            strikes[saboteur.kind] += saboteur.struck
            assert before.items() <= session.finished.items()
        export = export_study(study)
        trials, fixations = export.dataset.trials, export.dataset.fixations

        assert export.problems == []
        pd.testing.assert_frame_equal(trials[ANSWERS], unbroken.trials[ANSWERS])
        pd.testing.assert_frame_equal(
            *(d.participants.drop(columns=TIMES) for d in (export.dataset, unbroken))
        )
        assert fixations.query("phase == 'stimulus'").groupby(["task", "trial"]).ngroups == TRIALS
        samples = export.dataset.samples("P1").query("phase == 'stimulus'")
        counts = samples.groupby(["task", "trial"], observed=True, sort=False).size()
        np.testing.assert_allclose(counts * 4, trials["stimulus_duration_ms"], atol=4)
        repeats += (trials["times_shown"] > 1).sum()

    assert min(strikes[kind] for kind in KINDS) > 20
    assert repeats > 10
