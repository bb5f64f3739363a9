"""Correcting one trial's gaze by hand. The recording stays as it is."""

import pandas as pd

from analysis.dataset.exclusions import (
    GAZE_FILE,
    Exclusion,
    read_exclusions,
    subjects_of,
    write_exclusions,
)
from analysis.dataset.gaze_corrections import cells_of
from analysis.dataset.reimport import with_trial_identifiers
from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.store import read_stored
from stimuli_tools.common.corrections import Correction
from stimuli_tools.common.errors import InputError
from study.browsing.browser import Browser
from study.folder import Study, StudyLike, imported_dataset, lock_in, open_study
from study.sessions.inventory import session_of
from study.sessions.recovery import recover
from study.upkeep.corrections import check_finished, new_correction


def shift_gaze(
    study: StudyLike,
    participant: str,
    task: str,
    trial: int,
    shift_px: tuple[float, float],
    *,
    by: str | None = None,
) -> Correction:
    """Move all of one trial's gaze, to correct a drift. It holds at once, for every reader.

    Parameters
    ----------
    study
        The study's folder. Or an imported dataset's, which keeps it in corrected-gaze.csv.
    participant, task, trial
        The trial's key.
    shift_px
        How far to the right and down, from where gaze was recorded. It replaces any earlier shift,
        so ``(0, 0)`` takes that back.
    by
        Who corrected it; by default, the login name.

    Returns
    -------
    Correction
        As it is stored, with its time and who made it.

    Examples
    --------
    >>> import study
    >>> study.shift_gaze("my-study", "sim001", "search", 1, (0, -12)).shift_px
    (0.0, -12.0)
    """
    correction = new_correction(by, action="shift", trial=(task, trial), shift_px=shift_px)
    return _store(study, participant, (task, trial), correction)


def correct_line(
    study: StudyLike | Browser,
    participant: str,
    task: str,
    trial: int,
    fixation_ms: float,
    line: int | None,
    *,
    by: str | None = None,
) -> Correction:
    """Put a fixation on another line of a text. It holds at once, for every reader.

    Parameters
    ----------
    study
        The study's folder. Or an imported dataset's, which keeps it in corrected-gaze.csv.
        Or a `Browser` of either, which is quicker for many corrections.
    participant, task, trial
        The trial's key.
    fixation_ms
        Any moment within the fixation, from stimulus onset. Once the trial is exported, a moment
        in no fixation is refused, and so is a line that its text lacks.
    line
        The line, from 1. With 0, the fixation counts for no word. None takes the correction back.
    by
        Who corrected it; by default, the login name.

    Returns
    -------
    Correction
        As it is stored, with its time and who made it.

    Examples
    --------
    >>> import study
    >>> browser = study.Browser("my-study")
    >>> last = browser.select(browser.outline().trials.head(1)).fixations.iloc[-1]
    >>> key = last["participant"], last["task"], int(last["trial"])
    >>> study.correct_line(browser, *key, last["start_ms"], line=1).line
    1
    """
    fields = {"trial": (task, trial), "fixation_ms": fixation_ms, "line": line}
    correction = new_correction(by, action="line", **fields)
    if not isinstance(study, Browser):
        browser = Browser(study.root if isinstance(study, Study) else study)
    else:
        browser, study = study, study.home
    if line is not None:
        _check_line(browser, (participant, task, trial), fixation_ms, line)
    return _store(study, participant, (task, trial), correction)


def _check_line(browser: Browser, key: tuple[str, str, int], time_ms: float, line: int) -> None:
    """Refuse a correction that would do nothing, or discard the fixation unasked."""
    trials = browser.outline().trials
    own = trials.merge(pd.DataFrame([key], columns=TRIAL_KEY))
    if own.empty:  # It is not exported yet, or `_store` refuses it.
        return
    data, subject = browser.select(own), "{}, {} trial {}".format(*key)
    since_ms = time_ms - data.fixations["start_ms"]
    phases = set(
        data.fixations["phase"][(since_ms >= 0) & (since_ms < data.fixations["duration_ms"])]
    )
    if not phases:
        raise InputError(
            f"{subject}: it has no fixation at {time_ms:g} ms. Give a moment within one, "
            "such as its start_ms."
        )
    n_lines = max((s.n_lines for s in browser.scenes(data) if s.phase in phases), default=0)
    if 0 < n_lines < line:
        raise InputError(
            f"{subject}: its text has no line {line}. Give a line up to {n_lines}, or 0 to "
            "discard the fixation."
        )


def _store(
    study: StudyLike, participant: str, trial: tuple[str, int], correction: Correction
) -> Correction:
    folder = imported_dataset(study)
    if folder is None:
        session = session_of(open_study(study), participant)
        recover(session)
        check_finished(session, *trial)
        session.correct(correction)
        return session.corrections[-1]
    row = Exclusion((participant, trial), cells_of(correction))
    with lock_in(folder, "excluded"):
        dataset = read_stored(folder, without=("messages",))
        if row.subject not in subjects_of(dataset):
            raise InputError(
                f"{folder}: it has no {trial[0]} trial {trial[1]} of '{participant}'. "
                "Spell them as trials.csv does."
            )
        rows = [*read_exclusions(folder, GAZE_FILE), with_trial_identifiers(row, dataset)]
        write_exclusions(folder, rows, GAZE_FILE)
    return correction
