"""The operator's side of a session: what they are told, and the pause menu."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import NamedTuple, TypeVar

from protocols.display.operator_pages import operator_choice
from protocols.gaze_checks import mean_errors_deg
from protocols.speaker import SoundError
from protocols.stage import Pause, Stage, Stop
from protocols.storage.journal import Journal
from protocols.storage.records import SessionHeader, Validated
from protocols.triggers import TriggerError

T = TypeVar("T")
_RECENT_TRIALS = 10


class SessionProgress(NamedTuple):
    """How a session stands."""

    facts: Sequence[str]
    kept_from_participant: Sequence[str] = ()
    """Printed in the terminal only: knowing of the attention checks would spoil them."""


class Operator:
    """Runs steps so that each can be paused, and begun again afterwards.

    `status` says how the session stands, `tell` prints a line in the terminal, and `recalibrate`,
    where there is a tracker, asks for a calibration before the next trial.
    """

    def __init__(
        self,
        stage: Stage,
        paused_text: str,
        status: Callable[[], SessionProgress],
        tell: Callable[[str], None],
        recalibrate: Callable[[], None] | None = None,
    ) -> None:
        self.tell = tell
        self._stage, self._paused_text = stage, paused_text
        self._status, self._recalibrate = status, recalibrate

    def run_pausable(self, step: Callable[[], T]) -> T:
        """Run `step` to its end. After a pause it begins again."""
        cause = ""
        while True:
            try:
                if self._stage.pause_requested:
                    self._pause(cause)
                return step()
            except (Pause, TriggerError, SoundError) as error:
                self._stage.pause_requested, cause = True, str(error)

    def report(self) -> None:
        self.tell(" | ".join(fact for facts in self._status() for fact in facts))

    def _pause(self, cause: str) -> None:
        options = {
            "go on": "C: continue",
            "recalibrate": "R: recalibrate",
            "stop": "Q: stop for now",
        }
        if self._recalibrate is None:
            del options["recalibrate"]
        text = self._paused_text
        if self._stage.display.is_only_monitor:
            text += "\n\n\n" + "\n".join([cause] if cause else self._status().facts)
        if cause:
            self.tell(cause)
        self.tell(f"Paused. In the session's window, press {', '.join(options.values())}.")
        menu = replace(operator_choice(self._stage.pages, "pause", text, options), pointer=True)
        self._stage.guards_focus = False  # In a pause, the operator may use other windows.
        try:
            choice = self._stage.choose(menu)
        finally:
            self._stage.guards_focus = True
        self._stage.pause_requested = False
        if choice.value == "stop":
            raise Stop
        if choice.value == "recalibrate" and self._recalibrate is not None:
            self._recalibrate()


def confirm_exclusion(stage: Stage) -> bool:
    """Ask the operator once more, since an exclusion ends the session."""
    text = "Exclude this participant? The session ends here."
    options = {"keep": "B: back", "exclude": "Y: yes, exclude"}
    return stage.choose(operator_choice(stage.pages, "exclusion", text, options)).value == "exclude"


def attention_results(journal: Journal[SessionHeader]) -> list[bool]:
    """Whether each attention check so far was passed."""
    finished = journal.finished
    checks = [trial.key for trial in journal.header.plan.trials if trial.kind == "attention"]
    return [bool(finished[key].values.get("correct")) for key in checks if key in finished]


def session_status(journal: Journal[SessionHeader]) -> SessionProgress:
    """Progress, the last validation, recent data loss and the attention checks."""
    finished = list(journal.finished.values())
    parts = [f"trial {len(finished)} of {len(journal.header.plan.trials)}"]
    validations = journal.all(Validated)
    if validations:
        errors = mean_errors_deg(validations[-1].points)
        figures = ", ".join(f"{eye} {error_deg:.2f}°" for eye, error_deg in errors.items())
        parts.append(f"validation {figures} ({validations[-1].decision})")
    losses = [float(trial.values.get("data_loss") or 0) for trial in finished[-_RECENT_TRIALS:]]
    if losses:
        parts.append(f"loss {losses[-1]:.0%}, lately {sum(losses) / len(losses):.0%}")
    results = attention_results(journal)
    return SessionProgress(
        parts, [f"attention {sum(results)} of {len(results)} right"] if results else []
    )
