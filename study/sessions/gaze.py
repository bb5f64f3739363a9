"""The gaze of a session's finished trials, from the tracker's files or else from the link log."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field, replace
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.dataset.spans import find_trials
from analysis.dataset.tidy import tidy_recording
from analysis.events.settings import EventSettings
from analysis.io.reader import read_recording
from analysis.io.recording import Recording
from protocols.storage.records import Finished, RecordingOpened
from protocols.tracker.base import SAMPLE_COLUMNS
from protocols.tracker.kinds import tracker_kind
from protocols.tracker.link_log import RECORDING_STARTED, link_log_files, read_link_log
from stimuli_tools.common import messages
from stimuli_tools.common.errors import GazelabError, InputError, Note
from study.sessions.inventory import SessionJournal


@dataclass
class SessionGaze:
    """Tidy tables, one set for each file that was used."""

    parts: list[dict[str, pd.DataFrame]] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    """Trials whose gaze is in no file."""


def session_gaze(session: SessionJournal, settings: EventSettings) -> SessionGaze:
    gaze = SessionGaze()
    for opened in session.all(RecordingOpened):
        wanted = [trial for trial in session.finished.values() if trial.recording == opened.name]
        take = partial(_take, session, settings, gaze)
        try:
            missing = take(
                wanted,
                partial(_read_tracker_file, session, opened.name, gaze.notes.append),
                whole_only=True,
            )
            cause = f"the file {opened.name} lacks them"
        except GazelabError as error:
            missing, cause = wanted, str(error).rstrip(".")
        if not missing:
            continue
        count = len(missing)
        with suppress(InputError):  # Reported below, with the cause that matters more.
            missing = take(
                missing, partial(_read_link_log, session.folder, opened), whole_only=False
            )
        if rescued := count - len(missing):
            gaze.notes.append(
                f"the gaze of {rescued} trial(s) comes from the link samples: {cause}."
            )
        if missing:
            gaze.problems.append(f"{len(missing)} trial(s) have answers but no gaze: {cause}.")
    return gaze


def _take(
    session: SessionJournal,
    settings: EventSettings,
    gaze: SessionGaze,
    wanted: list[Finished],
    read: Callable[[], Recording],
    *,
    whole_only: bool,
) -> list[Finished]:
    """Add what a recording holds of these trials to `gaze`, and return the others."""
    if not wanted:
        return []
    recording, header, note = read(), session.header, gaze.notes.append
    # A trial that was begun several times in one file was finished at its last try.
    found = find_trials(recording, note=note)
    last_tries = {span.trial_id.rpartition("-")[0]: span for span in found}
    spans, missing = {}, []
    for trial in wanted:
        span = last_tries.get(messages.trial_id(trial.task, trial.trial, 1).rpartition("-")[0])
        if span is None or (whole_only and not span.finished):
            missing.append(trial)
        else:
            moving = {flips.phase for flips in trial.flips}
            spans[trial.task, trial.trial] = replace(span, moving=moving)
    if spans:
        visit = next(v for v in session.visits if any(t.key in spans for t in v.plan.trials))
        screen = visit.true_screen
        tables = tidy_recording(recording, spans, header.participant, screen, settings, note)
        tables["trials"]["recording"] = Path(recording.name).name
        gaze.parts.append(tables)
    return missing


def _read_tracker_file(session: SessionJournal, name: str, note: Note) -> Recording:
    """A file that was copied from the tracker by hand, or converted, serves too."""
    files = {path.name.casefold(): path for path in session.folder.iterdir()}
    names = [
        f"{name}{suffix}".casefold() for suffix in tracker_kind(session.header.source).suffixes
    ]
    found = [files[each] for each in names if each in files]
    if not found:
        raise InputError(f"the file {name} never arrived from the tracker")
    return read_recording(found[0], note=note)


def _read_link_log(folder: Path, opened: RecordingOpened) -> Recording:
    rows, timed = read_link_log(folder, opened.name)
    starts_ms = [time_ms for time_ms, text in timed if text == RECORDING_STARTED]
    segments = [part for part in np.split(rows, rows[:, 0].searchsorted(starts_ms)) if len(part)]
    if not segments:
        raise InputError(f"the link log {opened.name} holds no samples")
    segments = [_with_gaps_marked(segment, opened.rate_hz) for segment in segments]
    columns = ["time_ms", *(name for name in SAMPLE_COLUMNS if name.startswith(opened.eyes))]
    samples = pd.DataFrame(np.concatenate(segments), columns=SAMPLE_COLUMNS)[columns]
    samples["segment"] = np.repeat(np.arange(len(segments)) + 1, [len(part) for part in segments])
    logged = pd.DataFrame(timed, columns=["time_ms", "text"])
    return Recording(samples, messages=logged, path=link_log_files(folder, opened.name)[0])


def _with_gaps_marked(rows: np.ndarray, rate_hz: int) -> np.ndarray:
    """Samples that the link dropped become lost samples, so that data loss counts them."""
    step_ms = 1000 / rate_hz
    places = np.rint((rows[:, 0] - rows[0, 0]) / step_ms).astype(int)
    whole = np.full((places.max() + 1, rows.shape[1]), np.nan)
    whole[places] = rows
    whole[:, 0] = rows[0, 0] + step_ms * np.arange(len(whole))
    return whole
