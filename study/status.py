"""How the cohort stands."""

from typing import NamedTuple

from protocols.operator_desk import attention_results
from protocols.records import Validated
from study.enrolment import SessionJournal


class Standing(NamedTuple):
    """One participant's row in the status."""

    participant: str
    source: str
    block: int
    state: str
    trials: str
    flags: list[str]


def standing(session: SessionJournal) -> Standing:
    header = session.header
    state = (
        "excluded" if session.exclusion_reason else "complete" if session.ended else "interrupted"
    )
    trials = f"{len(session.finished)}/{len(header.plan.trials)}"
    return Standing(header.participant, header.source, header.block, state, trials, _flags(session))


def _flags(session: SessionJournal) -> list[str]:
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
        "trial(s) shown again": sum(trial.times_shown > 1 for trial in trials),
        "tracker file(s) not transferred": len(session.unsaved_recordings),
    }
    flags = [session.exclusion_reason] if session.exclusion_reason else []
    if session.answers.get("vision") is False and not flags:
        flags.append("reported a vision problem")
    return flags + [f"{number} {what}" for what, number in counts.items() if number]
