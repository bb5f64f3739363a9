"""A session from consent to debrief. It skips what the journal shows as done, and so resumes."""

from collections.abc import Callable, Mapping
from functools import partial
from pathlib import Path

from protocols.calibration import Calibration, Excluded
from protocols.gaze_checks import Drifted
from protocols.interview import Interview
from protocols.journal import Journal
from protocols.operator_desk import Operator, session_status
from protocols.planned import PlannedTrial
from protocols.recorder import Recorder
from protocols.records import Ended, SessionHeader
from protocols.settings import ProtocolSettings
from protocols.stage import Stage, Stop
from protocols.tasks.base import Task
from protocols.trial import Apparatus, Trial


class Session:
    """One run of one participant's session.

    `enforce_quality` is off only where gaze is not real enough to pass: with the mouse.
    `tell` prints a line for the operator.
    """

    def __init__(
        self,
        settings: ProtocolSettings,
        stimuli: Path,
        journal: Journal[SessionHeader],
        stage: Stage,
        recorder: Recorder,
        *,
        enforce_quality: bool = True,
        tell: Callable[[str], None] = lambda _: None,
    ) -> None:
        self._settings, self._texts = settings, settings.texts
        self._journal, self._stage, self._recorder = journal, stage, recorder
        quality = settings.quality
        self._apparatus = Apparatus(stage, recorder, journal, stimuli, settings.texts, quality)
        self._calibration = Calibration(stage, recorder, journal, quality, enforced=enforce_quality)
        recalibrate = partial(self._require_calibration, "the operator asked for it")
        status = partial(session_status, journal)
        self._operator = Operator(stage, self._texts.paused, status, tell, recalibrate)
        self._interview = Interview(settings, journal, stage, self._operator)
        stage.each_frame = recorder.poll

    def run(self, equipment: Mapping[str, str]) -> None:
        """Go on until the end, or until the operator stops; ``journal.ended`` tells which."""
        self._journal.start_run({**self._recorder.tracker.equipment, **equipment})
        try:
            with self._stage.stopping_on_ctrl_c():
                self._recorder.fetch(self._journal.unsaved_recordings)
                if not self._journal.ended:
                    self._run_to_end()
        except Stop:
            pass

    def _run_to_end(self) -> None:
        try:
            self._interview.before_tasks()
            self._run_tasks()
            self._interview.after_tasks()
        except Excluded as reason:
            self._journal.add(Ended(exclusion_reason=str(reason)))
            self._interview.read([self._texts.goodbye])
        else:
            self._journal.add(Ended())
            self._interview.read([self._texts.debrief])

    def _run_tasks(self) -> None:
        plan, pages = self._journal.header.plan, self._texts.instructions
        for name in plan.tasks:
            task = self._settings.tasks.active[name]
            to_do = [
                trial for trial in plan.trials_of(name) if trial.key not in self._journal.finished
            ]
            if not to_do:
                continue
            self._interview.read([*pages, *task.instructions])
            self._require_calibration("a task begins" if to_do[0].trial == 1 else "resumption")
            with self._recorder.file():
                for planned in to_do:
                    self._before(planned, task, is_first=planned is to_do[0])
                    while planned.key not in self._journal.finished:
                        self._operator.attend(partial(self._attempt, planned, task))
                    self._operator.report()
                self._stage.display.show(self._stage.pages.notice(self._texts.saving))
            pages = (self._texts.rest,)

    def _before(self, planned: PlannedTrial, task: Task, *, is_first: bool) -> None:
        done = planned.trial - 1 - task.practice_trials
        if is_first and planned.kind == "practice":
            self._interview.read([self._texts.practice])
        elif done == 0 and task.practice_trials:
            self._interview.read([self._texts.practice_over])
        elif done > 0 and task.break_every and done % task.break_every == 0 and not is_first:
            self._interview.read([self._texts.rest])
            self._require_calibration("a break")

    def _attempt(self, planned: PlannedTrial, task: Task) -> None:
        if self._calibration.due:
            self._operator.tell(f"Calibrating: {self._calibration.due}.")
            self._stage.tell(self._texts.calibration, self._texts.go_on)
            self._calibration.run()
        trial = Trial(self._apparatus, planned, self._calibration.drift_limit_deg)
        try:
            trial.run(task.present_attention_check if planned.kind == "attention" else task.present)
        except Drifted:
            self._operator.tell("The drift check failed.")
            self._calibration.note_drift()
        else:
            self._calibration.note_trial(float(trial.values.get("data_loss") or 0))

    def _require_calibration(self, reason: str) -> None:
        self._calibration.due = reason
