"""A session from consent to debrief. It skips what the journal shows as done, and so resumes."""

from collections import deque
from collections.abc import Callable, Mapping
from functools import partial
from itertools import groupby
from pathlib import Path

from protocols.calibration import Calibration, Excluded
from protocols.gaze_checks import Drifted
from protocols.interview import Interview
from protocols.operator_desk import Operator, session_status
from protocols.planning.planned import PlannedTrial
from protocols.recorder import Recorder
from protocols.settings import ProtocolSettings
from protocols.speaker import SoundError
from protocols.stage import Stage, Stop
from protocols.steps.rehearsal import naming_users_faults
from protocols.steps.scenes import Scenery, surface_of
from protocols.storage.journal import Journal
from protocols.storage.records import Ended, SessionHeader
from protocols.tasks.registry import task_function
from protocols.tasks.settings import Task
from protocols.tracker.base import TrackerError
from protocols.trial import Apparatus, FixationBroken, LiveTrial
from protocols.triggers import TriggerError
from stimuli_tools.common.settings import build_validators

_DEVICE_ERRORS = TrackerError, TriggerError, SoundError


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
        surface = surface_of(stage.pages, recorder.tracker.settings.calibration_area)
        pictures = journal.header.plan.pictures
        scenery = Scenery(stage.pages, settings.texts, surface, pictures, stimuli)
        self._apparatus = Apparatus(stage, recorder, journal, scenery, settings)
        self._calibration = Calibration(stage, recorder, journal, quality, enforced=enforce_quality)
        recalibrate = partial(self._require_calibration, "the operator asked for it")
        status = partial(session_status, journal)
        self._operator = Operator(stage, self._texts.paused, status, tell, recalibrate)
        self._interview = Interview(settings, journal, stage, self._operator)
        self._attention_getters_before = 0
        stage.each_frame = recorder.poll

    def run(self, equipment: Mapping[str, str]) -> None:
        """Go on until the end, or until the operator stops; ``journal.ended`` tells which."""
        build_validators()
        self._journal.start_run({**self._recorder.tracker.equipment, **equipment})
        try:
            with self._stage.stopping_on_ctrl_c():
                self._recorder.fetch(self._journal.unsaved_recordings)
                if not self._journal.ended:
                    self._run_to_end()
        except Stop:
            pass

    def _run_to_end(self) -> None:
        returns = self._journal.header.plan.has_later_visit
        try:
            self._interview.before_tasks()
            self._run_tasks()
            if not returns:
                self._interview.after_tasks()
        except Excluded as reason:
            self._journal.add(Ended(exclusion_reason=str(reason)))
            self._interview.read([self._texts.goodbye])
        else:
            self._journal.add(Ended())
            self._interview.read([self._texts.next_visit if returns else self._texts.debrief])

    def _run_tasks(self) -> None:
        plan, pages = self._journal.header.plan, self._texts.instructions
        this_visit = [trial for trial in plan.trials if trial.visit == plan.visit]
        for name, trials in groupby(this_visit, lambda trial: trial.task):
            task, planned = self._settings.active_tasks[name], list(trials)
            to_do = self._still_to_do(planned)
            if not to_do:
                continue
            self._interview.read(pages)
            self._require_calibration("a task begins" if to_do == planned else "resumption")
            with self._recorder.file():
                # A calibration after the instructions would give time to forget them.
                self._operator.run_pausable(self._calibrate_if_due)
                self._interview.read(task.instructions)
                self._run_task(task, planned, to_do)
                self._stage.display.show(self._stage.pages.notice(self._texts.saving))
            pages = (self._texts.rest,)

    def _still_to_do(self, planned: list[PlannedTrial]) -> list[PlannedTrial]:
        """The unfinished trials. A task in Python can end its practice, or its other trials."""
        finished = self._journal.finished
        ended = {
            trial.kind == "practice"
            for trial in planned
            if trial.key in finished and finished[trial.key].values.get("ended_task")
        }
        return [t for t in planned if t.key not in finished and (t.kind == "practice") not in ended]

    def _run_task(self, task: Task, planned: list[PlannedTrial], to_do: list[PlannedTrial]) -> None:
        practice = [trial for trial in to_do if trial.kind == "practice"]
        if practice:
            self._interview.read([self._texts.practice])
            self._run_trials(task, practice, 0, 0)
        others = [trial for trial in to_do if trial.kind != "practice"]
        done = sum(trial.kind != "practice" for trial in planned) - len(others)
        if others and not done and planned[0].kind == "practice":
            self._interview.read([self._texts.practice_over])
        self._run_trials(task, others, done, task.break_every)

    def _run_trials(
        self, task: Task, trials: list[PlannedTrial], done: int, break_every: int
    ) -> None:
        """A trial in which fixation breaks goes to the end of the queue."""
        queue = deque((trial, task.as_list().retries) for trial in trials)
        last_break = done
        while queue:
            if break_every and done > last_break and done % break_every == 0:
                self._interview.read([self._texts.rest])
                self._require_calibration("a break")
                last_break = done
            planned, retries = queue.popleft()
            try:
                while planned.key not in self._journal.finished:
                    self._operator.run_pausable(
                        partial(self._attempt, planned, may_repeat=retries > 0)
                    )
            except FixationBroken:
                self._operator.tell("Fixation broke. The trial comes again later.")
                queue.append((planned, retries - 1))
            else:
                done += 1
                self._operator.report()
                if self._journal.finished[planned.key].values.get("ended_task"):
                    return

    def _calibrate_if_due(self) -> None:
        if self._calibration.due:
            self._stage.draw_attention()
            self._operator.tell(f"Calibrating: {self._calibration.due}.")
            self._stage.tell(self._texts.calibration, self._texts.go_on)
            self._calibration.run()

    def _attempt(self, planned: PlannedTrial, *, may_repeat: bool) -> None:
        self._calibrate_if_due()
        self._stage.draw_attention()
        limit_deg = self._calibration.drift_limit_deg
        planned = planned.model_copy(update={"steps": self._settings.steps_of(planned)})
        trial = LiveTrial(self._apparatus, planned, limit_deg, may_repeat=may_repeat)
        if self._stage.attention_getters > self._attention_getters_before:
            trial.values["attention_getter"] = True
        function = task_function(self._settings, planned.task)
        try:
            with naming_users_faults(function, Drifted, FixationBroken, *_DEVICE_ERRORS):
                trial.run(function)
        except Drifted:
            if not self._stage.attention_requested:  # Otherwise the participant looked elsewhere.
                self._operator.tell("The drift check failed.")
                self._calibration.note_drift()
        else:
            self._attention_getters_before = self._stage.attention_getters
            if trial.values.get("sound_underrun"):
                self._operator.tell("A sound had a gap. If that recurs, raise sound.buffer_ms.")
            self._calibration.note_trial(float(trial.values.get("data_loss") or 0))

    def _require_calibration(self, reason: str) -> None:
        self._calibration.due = reason
