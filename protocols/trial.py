"""One trial: its steps, and the recording around them."""

import math
from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from itertools import chain, count, islice
from typing import NamedTuple, cast

import numpy as np

from protocols.display.scene import Scene
from protocols.gaze_checks import await_fixation, share_lost
from protocols.planning.planned import PlannedTrial, page_label, stimulus_columns
from protocols.recorder import Recorder
from protocols.settings import ProtocolSettings
from protocols.stage import Stage
from protocols.steps.answers import Answer, Value, storable
from protocols.steps.base import Draw, Presented, Step, Timed
from protocols.steps.functions import checked_trigger
from protocols.steps.gaze import Watch, fixation_break
from protocols.steps.scenes import Scenery, StepScene, TrialScenes
from protocols.steps.show import Show, is_measured
from protocols.steps.showing import Onset, Showing
from protocols.steps.waits import Blank, Feedback
from protocols.storage.journal import Journal
from protocols.storage.records import Finished, NotShown, SessionHeader, Shown, ShownPhase
from protocols.tasks.registry import TaskFunction
from protocols.tasks.settings import ListTask
from protocols.tracker.base import TrackerError
from protocols.trial_media import TrialMedia
from protocols.triggers import TriggerError
from protocols.viewer_messages import ViewerLog
from stimuli_tools.common import messages
from stimuli_tools.common.seeds import generator
from stimuli_tools.layout import Stimulus


class FixationBroken(Exception):  # noqa: N818 - the session answers it with a repeat
    """Gaze left the dot while it had to stay."""


@dataclass(frozen=True)
class Apparatus:
    """What every trial of a session works with."""

    stage: Stage
    recorder: Recorder
    journal: Journal[SessionHeader]
    scenery: Scenery
    settings: ProtocolSettings


class _Phase(NamedTuple):
    """One screen that the trial has shown."""

    name: str
    step: str
    scene: StepScene
    is_measured: bool
    onset: Onset


class LiveTrial:
    """One showing of a planned trial. Without `may_repeat`, a broken fixation is only noted.

    To a task's function it is a `RunningTrial`, and to a step a `Runner`.
    """

    is_rehearsal = False

    def __init__(
        self,
        apparatus: Apparatus,
        planned: PlannedTrial,
        drift_limit_deg: float,
        *,
        may_repeat: bool = False,
    ) -> None:
        self.planned, self.settings, self.row = planned, apparatus.settings, dict(planned.row)
        self.values: dict[str, Value] = {}
        self.stage, self._recorder = apparatus.stage, apparatus.recorder
        self.texts, self.last_scored = apparatus.scenery.texts, Answer()
        self._journal = apparatus.journal
        self._drift_limit_deg, self._may_repeat = drift_limit_deg, may_repeat
        self._scenes = TrialScenes(apparatus.scenery, planned)
        self._showing = self._journal.times_shown(*planned.key) + 1
        self._phases: list[_Phase] = []
        self._shown_phases: list[ShownPhase] = []
        self._steps_done = 0
        self._counts_as_shown = self._failed_after_flip = False
        self._viewer = ViewerLog(self._scenes.pictures, self.settings.appearance.background)
        self._media = TrialMedia(self.stage)
        self._marks: list[tuple[float, str]] = []
        """Tracker time and text. Like Data Viewer's messages, they are sent after the trial."""
        self._marks_ahead: list[tuple[float, str]] = []
        """Those of the current step, which count only if it lasts until their time."""

    @property
    def earlier(self) -> list[dict[str, Value]]:
        rows = {trial.key: trial.columns for trial in self._journal.header.plan.trials}
        done = self._journal.finished.items()
        return [rows[key] | record.values for key, record in done if key[0] == self.planned.task]

    def run(self, task: TaskFunction) -> None:
        """Record `task`. Once it returns, the trial is saved, even if the link then fails."""
        name, number = self.planned.key
        self.stage.show(Scene())
        scenes = list(self._scenes.all())
        self.stage.display.prepare(*scenes)
        self._media.prepare(scenes)
        self.stage.triggers.get_ready()
        self._recorder.message(messages.trial_start(name, number, self._showing))
        self._recorder.tracker.show_status(f"{messages.encode(name)} trial {number}")
        answered, focus_losses = False, self.stage.focus_losses
        try:
            with self._recorder.recording():
                with self.stage.interruptible(at_once=True):
                    task(self)
                end = self._stamp("end", self.stage.display.show(Scene()))
                self._media.end_step(end.time_ms)
                self._media.silence()
                self._recorder.poll()
                self.values = storable(self.values)
                self.values |= self._measure_phases(end) | self._media.columns()
                if self.stage.focus_losses > focus_losses:
                    self.values["focus_lost"] = True
                answered = True
                self._end_pulse()
            self._send_summary(self.values, f"{messages.TRIAL_END} 0")
        except TrackerError:
            self._media.silence()
            if answered:
                self._save()
            raise
        except BaseException:
            self._media.silence()
            self._end_pulse()
            with suppress(TrackerError, OSError):
                self._note_screen(self._recorder.tracker.now_ms(), None)
                self._send_summary({}, messages.TRIAL_ABORTED)
            raise
        finally:
            if self._counts_as_shown and not (self._has_begun or self._failed_after_flip):
                with suppress(OSError):  # Do not hide the error that ended the trial.
                    self._journal.add(NotShown(task=name, trial=number))
        self._save()

    def mark(self, text: str) -> None:
        with self.stage.interruptible(at_once=False):
            self._marks.append((self._recorder.tracker.now_ms(), messages.check_mark(str(text))))

    def trigger(self, code: int) -> None:
        if code := checked_trigger(code):
            with self.stage.interruptible(at_once=False):
                self.stage.triggers.send_apart(code)
                self._recorder.message(
                    f"{messages.TRIGGER} {code}", self._recorder.tracker.now_ms()
                )

    def end_task(self) -> None:
        self.values["ended_task"] = True

    def do(self, step: Step, draw: Draw | None = None) -> Answer:
        """Run one step. It may raise `Drifted` or `FixationBroken`, which end this showing."""
        self._steps_done += 1
        with self.stage.interruptible(at_once=False):
            answer = step.run(self, draw)
        self.values |= step.columns(answer)
        if answer.correct is not None:
            self.last_scored = answer
        return answer

    def scenes(self, step: Step) -> Sequence[StepScene]:
        return self._scenes.of(step)

    def enter(self, scene: Scene) -> float:
        scene = cast(StepScene, scene)
        onset_ms = self._enter(scene).time_ms
        if isinstance(scene.step, Feedback):
            self._expect_end(onset_ms, 1000 * (self.seconds_of(scene.step) or 0))
        return onset_ms

    def seconds_of(self, step: Timed) -> float | None:
        rng = generator(self.planned.seed, "seconds", self._steps_done)
        return step.draw_seconds(rng, self._journal.header.plan.refresh_hz)

    def check_fixation(self, scene: Scene, hold_s: float | None) -> None:
        quality = self.settings.quality
        if hold_s:
            quality = quality.model_copy(update={"drift_hold_s": hold_s})
        self.enter(scene)
        self._scenes.dot_px = dot_px = scene.focus_px or self._scenes.dot_px
        drift_deg = await_fixation(
            self.stage, self._recorder, quality, self._drift_limit_deg, dot_px
        )
        if not self._has_begun or "drift_deg" not in self.values:
            self.values["drift_deg"] = drift_deg

    def present(self, step: Presented, draw: Draw | None) -> Answer:
        scenes, seconds, hold = self.scenes(step), self.seconds_of(step), self._hold(step)
        changed = next((scene for scene in scenes if scene.goes_on), None)
        if step.ends_with_media:
            seconds = min(seconds or math.inf, scenes[0].media_ms / 1000)
        refresh_ms = self.stage.display.frame_ms or 1000 / self._journal.header.plan.refresh_hz
        showing = partial(Showing, changed=changed, hold=hold, draw=draw, refresh_ms=refresh_ms)
        pages = [showing(self.stage, self._recorder, each) for each in scenes if not each.goes_on]
        measured, page = is_measured(step, self.planned.steps), pages[0]
        if page.scene.pointer:
            self.stage.display.centre_pointer()
        # Writing the journal takes time, so it is done before the first timed step after the dot.
        if not self._counts_as_shown and (measured or "drift_deg" in self.values):
            self._journal.add(Shown(task=self.planned.task, trial=self.planned.trial))
            self._counts_as_shown = True
        is_first = measured and not self._has_begun
        if is_first:
            self._scenes.stimulus = page.scene.stimulus
        label = step.name or ("stimulus" if is_first else step.label)
        onset = page_onset = self._enter(page.scene, label, measured=measured)
        if seconds:
            self._expect_end(onset.time_ms, 1000 * seconds)
        while True:
            answer = page.wait(onset, page_onset, seconds, stop_at_break=self._may_repeat)
            if not page.turn:
                break
            page = pages[pages.index(page) + page.turn]
            page_onset = self._enter(page.scene, label, measured=measured, is_turned=True)
        if changed and page.change_tracker_ms is not None:
            self._viewer.add_change(page.change_tracker_ms, changed.stimulus)
        self.values |= page.values
        if hold:
            if hold.is_met and self._may_repeat:
                raise FixationBroken
            self.values["fixation_broken"] = hold.is_met or bool(self.values.get("fixation_broken"))
        return answer

    @property
    def _has_begun(self) -> bool:
        """Whether a measured screen has been up."""
        return any(phase.is_measured for phase in self._phases)

    def _expect_end(self, onset_ms: float, duration_ms: float) -> None:
        """Ask in good time for this step's sounds to stop, and for those of the next to begin."""
        if frame_ms := self.stage.display.frame_ms:
            duration_ms = max(1, round(duration_ms / frame_ms)) * frame_ms
        self._media.stop_at(onset_ms + duration_ms)
        task = self.settings.active_tasks[self.planned.task]
        if isinstance(task, ListTask) and not task.steps:
            return  # A task in Python has no list of its steps.
        to_come = self.planned.steps[self._steps_done :]
        for following in islice(filter(self._may_show, to_come), 1):
            has_media = isinstance(following, Show) and following.is_animated
            if isinstance(following, Presented) and (following.sound or has_media):
                self._media.cue(self.scenes(following)[0], onset_ms + duration_ms)

    def _may_show(self, step: Step) -> bool:
        """Whether a step to come may put up a screen, however the current one ends."""
        if isinstance(step, Blank | Feedback) and not step.longest_s:
            return False
        if not isinstance(step, Feedback):
            return True
        if self._phases[-1].scene.step.rehearse(well=True).correct is None:
            return bool(step.text_for(self.last_scored))
        return bool(step.right or step.wrong or step.late)

    def _hold(self, step: Presented) -> Watch | None:
        """An error that the operator accepted widens the limit, and a mouse pilot has none."""
        slack_deg = self._drift_limit_deg - self.settings.quality.drift_limit_deg
        if not step.hold_deg or math.isinf(slack_deg):
            return None
        limit_deg = step.hold_deg + slack_deg
        return fixation_break(self._scenes.dot_px, limit_deg, self.stage.pages.screen)

    def _enter(
        self, scene: StepScene, label: str = "", *, measured: bool = False, is_turned: bool = False
    ) -> Onset:
        """Flip to the scene of a phase, and stamp it at once.

        A page that `is_turned` to sends no trigger, and the marks of its step run on.
        """
        step = scene.step
        label = page_label(label or step.label, scene.page)
        if measured and not self._has_begun:
            name = "stimulus"
        else:
            name = self._unused_phase("fixation" if scene.purpose == "fixate" else label)
        trigger, marks_ahead = (0, self._marks_ahead) if is_turned else (step.trigger, [])
        if is_turned:
            self._marks_ahead = []
        else:
            self._media.lead_in(scene)
        try:
            onset_ms = self.stage.show(scene, trigger)
        except TriggerError:
            self._failed_after_flip |= measured  # A trigger fails after its flip.
            raise
        suffix = f" {messages.MEASURED}" if measured and name != "stimulus" else ""
        onset = self._stamp(name + suffix, onset_ms, scene.stimulus)
        self._phases.append(_Phase(name, label, scene, measured, onset))
        if measured:
            self._viewer.add_areas(label, scene.stimulus)
        if trigger:
            self._recorder.message(f"{messages.TRIGGER} {trigger}", onset.tracker_ms)
        if not is_turned:
            self._media.end_step(onset_ms)
            self._media.begin(name, scene, onset, self._recorder.tracker.now_ms())
        # The marks of a step that has a sound count from that, once its onset is known.
        if not (is_turned or (isinstance(step, Presented) and step.sound)):
            marks_ahead = [(onset.tracker_ms + after_ms, text) for text, after_ms in step.marks]
        self._marks_ahead = marks_ahead
        return onset

    def _unused_phase(self, label: str) -> str:
        """No two phases of a trial share a name."""
        taken = {phase.name for phase in self._phases}
        joint = "_" if label[-1].isdigit() else ""
        names = chain([label], (f"{label}{joint}{number}" for number in count(2)))
        return next(name for name in names if name not in taken)

    def _stamp(self, phase: str, onset_ms: float, stimulus: Stimulus | None = None) -> Onset:
        tracker_ms = self._recorder.message(f"{messages.PHASE} {phase}")
        self._note_screen(tracker_ms, stimulus)
        return Onset(onset_ms, tracker_ms, self.stage.display.dropped_frames)

    def _note_screen(self, tracker_ms: float, stimulus: Stimulus | None) -> None:
        """A new screen ends the step before it."""
        self._viewer.add_screen(tracker_ms, stimulus)
        latest_ms = tracker_ms + self.stage.display.frame_ms / 2  # A step lasts whole frames.
        self._marks += [mark for mark in self._marks_ahead if mark[0] <= latest_ms]
        self._marks_ahead = []

    def _end_pulse(self) -> None:
        with suppress(TriggerError):  # The codes are out, and the next trial checks the line.
            self.stage.triggers.end_pulse()

    def _measure_phases(self, end: Onset) -> dict[str, Value]:
        """Note how long each phase lasted, and return the columns that follow from that."""
        phases = self._phases
        zero_ms = next((phase.onset.time_ms for phase in phases if phase.is_measured), end.time_ms)
        ends = [*(phase.onset for phase in phases[1:]), end]
        totals: dict[str, float] = defaultdict(int)
        samples = []
        for phase, stop in zip(phases, ends, strict=False):
            start, stimulus = phase.onset, phase.scene.stimulus
            duration_ms, dropped = (
                stop.time_ms - start.time_ms,
                stop.dropped_frames - start.dropped_frames,
            )
            self._shown_phases.append(
                ShownPhase(
                    phase=phase.name,
                    step=phase.step,
                    is_measured=phase.is_measured,
                    onset_ms=round(start.time_ms - zero_ms, 1),
                    duration_ms=round(duration_ms, 1),
                    dropped_frames=dropped,
                    stimulus=stimulus.id if stimulus and phase.is_measured else None,
                )
            )
            if column := phase.scene.step.duration_column:
                totals[column] += duration_ms
            if phase.is_measured:
                totals["stimulus_duration_ms"] += duration_ms
                totals["dropped_frames"] += dropped
                samples.append(self._recorder.samples(start.tracker_ms, stop.tracker_ms))
        # What a task in Python stored itself under a step's column stays.
        columns: dict[str, Value] = {
            name: round(total, 1) for name, total in totals.items() if name not in self.values
        }
        if samples:
            eyes = self._recorder.tracker.settings.eye_names
            columns["data_loss"] = round(share_lost(np.concatenate(samples), eyes), 4)
        return columns

    def _send_summary(self, values: dict[str, Value], result: str) -> None:
        """Send all that would have held up a frame, and close the trial."""
        for tracker_ms, text in sorted([*self._marks, *self._media.messages()]):
            self._recorder.message(text, tracker_ms)
        known = {"participant": self._journal.header.participant} | self.planned.columns
        variables = known | stimulus_columns(self._scenes.stimulus) | values
        self._viewer.send(self._recorder, variables | {"times_shown": self._showing})
        self._recorder.message(result)

    def _save(self) -> None:
        self._recorder.sync()
        planned, first = self.planned, self._scenes.stimulus
        differs = first != planned.stimulus
        known = {stimulus.id for stimulus in planned.stimuli}
        shown = [phase.scene.stimulus for phase in self._phases if phase.is_measured]
        unplanned = {each.id: each for each in shown if each and each.id not in known}
        images = {placement.image for each in unplanned.values() for placement in each.placements}
        self._journal.add(
            Finished(
                task=planned.task,
                trial=planned.trial,
                recording=self._recorder.file_name,
                times_shown=self._showing,
                values=self.values | (stimulus_columns(first) if differs else {}),
                phases=tuple(self._shown_phases),
                sounds=self._media.sounds(),
                flips=self._media.flips(),
                stimulus=first if differs else None,
                later_stimuli=tuple(each for each in unplanned.values() if each != first),
                pictures={
                    image: self._scenes.pictures[image]
                    for image in sorted(images - self._journal.header.plan.pictures.keys())
                },
            )
        )
