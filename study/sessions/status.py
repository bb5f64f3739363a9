"""How the cohort stands."""

import math
import warnings
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime
from functools import partial
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Literal, NamedTuple, cast

from pydantic import BaseModel

from protocols.calibration import fallbacks
from protocols.gaze_checks import mean_errors_deg
from protocols.operator_desk import attention_results
from protocols.storage.records import RecordingOpened, Validated
from stimuli_tools.common.errors import GazelabError
from study.design.versions import design_history
from study.folder import Study, StudyLike, is_running, open_study
from study.parts import follow_ups
from study.sessions.inventory import SessionJournal, take_inventory
from study.sessions.outline import Outline, forget_others, read_outline
from study.sessions.recovery import Recovery, recover

if TYPE_CHECKING:
    import pandas as pd

State = Literal["running", "interrupted", "to return", "complete", "excluded"]


class Standing(NamedTuple):
    """One participant's row in the status. What is not known is None."""

    participant: str
    """Their ID."""
    source: str
    """The tracker."""
    simulated: bool
    """Whether it is a pilot."""
    block: int | None
    """In a study that has blocks."""
    list_name: str | None
    """Their value of the lists' column ``list``."""
    group: str | None
    """The group that the operator put them in."""
    state: State
    """running, interrupted, to return, complete or excluded."""
    trials: str
    """The finished and the planned ones, as in 12/40."""
    began: datetime | None
    """When their first run began."""
    duration_s: float | None
    """The time in their runs, without that between them."""
    accuracy_deg: float | None
    """The mean error of the accepted validations, over both eyes."""
    data_loss: float | None
    """The mean over the finished trials, as the link saw it."""
    follow_ups: dict[str, State]
    """The state of each later session outside the study itself, by its title."""
    flags: list[str]
    """What deserves a look, such as failed attention checks, and the operator's notes."""


@dataclass(frozen=True)
class Status:
    """Each session's row, and what is to be said of everything else among the sessions."""

    rows: list[Standing]
    """One for each participant."""
    n_blocks: int
    """How many blocks the study has; 0 if it has none."""
    design: list[str]
    """Who had which design version and what differs, in lines. Empty if it never changed."""
    remarks: list[str]
    """On files that are not used, such as copies, and on trials that were restored."""
    problems: list[str]
    """Each names a session whose data may be missing, and the remedy."""

    @property
    def table(self) -> "pd.DataFrame":
        """The rows as a table."""
        import pandas as pd

        return pd.DataFrame(self.rows, columns=list(Standing._fields))


def status(study: StudyLike) -> Status:
    """Tell each session's state, date and quality, as ``gazelab status`` does.

    Parameters
    ----------
    study
        The study's folder.

    Returns
    -------
    Status
        Its ``table`` has a row for each participant.

    Examples
    --------
    >>> import study
    >>> study.status("my-study").table["participant"].tolist()
    ['007', 'sim001']
    """
    folder = open_study(study)
    inventory = take_inventory(folder, partial(_read_outline, folder))
    forget_others(folder, [place.folder for place in inventory.places])
    later = follow_ups(folder)
    remarks, problems = inventory.remarks, inventory.problems
    for follow_up in later.values():
        remarks += follow_up.remarks
        problems += follow_up.problems
    rows = []
    for session in cast(list[Outline[_Summary]], inventory.sessions):
        name, summary = session.header.participant, session.summary
        remarks += [f"Participant {name}: {note}" for note in summary.recovery.notes]
        problems += summary.recovery.problems
        unfinished: State = "running" if summary.is_running else "interrupted"
        returns: dict[str, State] = {
            title: "complete" if other.ended else unfinished
            for title, each in later.items()
            for other in each.sessions
            if other.header.participant == name
        }
        rows.append(summary.row._replace(follow_ups=returns))
    design = design_history(folder, inventory.sessions)
    return Status(rows, folder.settings.n_blocks, design, remarks, problems)


def prepare_status(study: Study) -> None:
    """Fill the cache that `status` reads, so that its first call after a session is quick too."""
    with suppress(GazelabError, OSError), warnings.catch_warnings(action="ignore"):
        status(study)


class _Summary(BaseModel):
    row: Standing
    recovery: Recovery
    is_running: bool


def _read_outline(study: Study, folder: Path) -> Outline[_Summary]:
    def summarise(session: SessionJournal) -> _Summary:
        running = is_running(study, session.header.participant)
        recovery = Recovery() if running else recover(session)
        return _Summary(row=standing(study, session), recovery=recovery, is_running=running)

    outline = read_outline(study, folder, _Summary, summarise)
    is_outdated = outline.summary.is_running != is_running(study, outline.header.participant)
    if is_outdated or outline.summary.recovery.problems:  # These name the folder, which may move.
        return read_outline(study, folder, _Summary, summarise, anew=True)
    return outline


def standing(study: Study, session: SessionJournal) -> Standing:
    """A session's row, without its follow-ups."""
    header = session.header
    unfinished: State = "running" if is_running(study, header.participant) else "interrupted"
    ended: State = "to return" if header.plan.has_later_visit else "complete"
    errors_deg = [
        error_deg
        for validation in session.all(Validated)
        if validation.decision not in ("repeated", "excluded")
        for error_deg in mean_errors_deg(validation.points).values()
        if math.isfinite(error_deg)
    ]
    losses = [trial.values.get("data_loss") for trial in session.finished.values()]
    known_losses = [float(loss) for loss in losses if loss is not None]
    return Standing(
        header.participant,
        header.source,
        header.simulated,
        header.block if header.plan.has_blocks else None,
        header.plan.list_name,
        header.plan.group,
        "excluded" if session.exclusion_reason else ended if session.ended else unfinished,
        f"{len(session.finished)}/{len(header.plan.trials)}",
        session.began,
        session.duration_s,
        fmean(errors_deg) if errors_deg else None,
        fmean(known_losses) if known_losses else None,
        {},
        _flags(session, is_open=unfinished == "running"),
    )


def _flags(session: SessionJournal, *, is_open: bool) -> list[str]:
    recording_now = {each.name for each in session.all(RecordingOpened)[-1:] if is_open}
    trials = session.finished.values()
    limit = session.header.conditions["study.toml"]["quality"]["max_trial_loss"]
    counts = {
        "attention check(s) failed": attention_results(session).count(False),
        "calibration(s) overridden": sum(
            v.decision == "overridden" for v in session.all(Validated)
        ),
        "trial(s) with heavy track loss": sum(
            float(t.values.get("data_loss") or 0) > limit for t in trials
        ),
        "trial(s) with dropped frames": sum(bool(t.values.get("dropped_frames")) for t in trials),
        "trial(s) in which another window had the keyboard": sum(
            bool(t.values.get("focus_lost")) for t in trials
        ),
        "trial(s) shown again": sum(trial.times_shown > 1 for trial in trials),
        "tracker file(s) not transferred": len({*session.unsaved_recordings} - recording_now),
        "trial(s) excluded": len(session.excluded_trials),
        "answer(s) amended": sum(c.action == "amend" for c in session.corrections),
    }
    flags = [session.exclusion_reason] if session.exclusion_reason else []
    if session.answers.get("vision") is False and not flags:
        flags.append("reported a vision problem")
    flags += [f"calibrated with {name}" for name in fallbacks(session)]
    flags += [f"note: {c.text}" for c in session.corrections if c.action == "note"]
    return flags + [f"{number} {what}" for what, number in counts.items() if number]
