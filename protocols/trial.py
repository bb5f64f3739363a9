"""One trial: the steps that tasks are built from, and the recording around them."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from itertools import pairwise
from pathlib import Path
from typing import NamedTuple

from protocols import viewer_messages
from protocols.display.pages import beneath, fitted
from protocols.display.scene import Click, Photo, Scene
from protocols.gaze_checks import await_fixation, share_lost
from protocols.journal import Journal
from protocols.planned import PlannedTrial
from protocols.quality import Quality
from protocols.recorder import Recorder
from protocols.records import Finished, SessionHeader, Shown, Value
from protocols.stage import Stage
from protocols.texts import Texts, fill_in
from protocols.tracker.base import TrackerError
from stimuli_tools.common import messages
from stimuli_tools.layout import Placement


@dataclass(frozen=True)
class Apparatus:
    """What every trial of a session works with."""

    stage: Stage
    recorder: Recorder
    journal: Journal[SessionHeader]
    stimuli: Path
    texts: Texts
    quality: Quality


class Found(NamedTuple):
    """A click on one of the images."""

    click: Click
    placement: Placement
    rt_ms: float


class _Onset(NamedTuple):
    phase: str
    time_ms: float
    tracker_ms: float
    dropped_frames: int


class Trial:
    """One showing of a planned trial."""

    def __init__(self, apparatus: Apparatus, planned: PlannedTrial, drift_limit_deg: float) -> None:
        self.planned = planned
        self.scale = apparatus.journal.header.scale
        self.values: dict[str, Value] = {}
        self._apparatus, self._drift_limit_deg = apparatus, drift_limit_deg
        self._stage, self._recorder = apparatus.stage, apparatus.recorder
        self._pictures = apparatus.journal.header.plan.pictures
        self._showing = apparatus.journal.times_shown(*planned.key) + 1
        self._photos = {
            placement.image: Photo(
                apparatus.stimuli / self._pictures[placement.image].file, placement.rect
            )
            for placement in planned.stimulus.placements
        }
        self._ratings = {shown: self._rating_scene(shown) for shown in (False, True)}
        self._image_messages = list(viewer_messages.image_messages(planned, self._pictures))
        self._onsets: list[_Onset] = []

    def run(self, present: Callable[["Trial"], None]) -> None:
        """Record `present`. Once it returns, the trial is saved, even if the link then fails."""
        task, number = self.planned.key
        self._stage.show(Scene())
        self._stage.display.prepare(Scene(tuple(self._photos.values())), *self._ratings.values())
        self._recorder.message(messages.trial_start(task, number, self._showing))
        self._recorder.tracker.show_status(f"{messages.encode(task)} trial {number}")
        answered = False
        try:
            with self._recorder.recording():
                present(self)
                self._stamp(messages.PHASE_END, "end", self._stage.display.show(Scene()))
                self._recorder.poll()
                self._measure_stimulus()
                answered = True
            self._send_summary()
        except TrackerError:
            if answered:
                self._save()
            raise
        self._save()

    def show_cue(self, lead_in: str, duration_s: float) -> None:
        self.values["cue"] = self.planned.cue
        onset = self._enter(self._stage.pages.cue(lead_in, self.planned.cue), "cue")
        self._stage.hold(onset.time_ms + 1000 * duration_s)

    def check_fixation(self) -> None:
        """Show the central dot until gaze rests on it. Raises `Drifted` if it does not."""
        pages = self._stage.pages
        self._enter(pages.target(pages.screen.centre_px), "fixation")
        self.values["drift_deg"] = await_fixation(
            self._stage, self._recorder, self._apparatus.quality, self._drift_limit_deg
        )

    def show_stimulus(self, duration_s: float, *, until_click: bool = False) -> Found | None:
        """Show the images for this long or, with `until_click`, until one is clicked."""
        stimulus = self.planned.stimulus
        scene = Scene(
            tuple(self._photos.values()),
            purpose="view",
            subject=stimulus.id,
            duration_ms=1000 * duration_s,
        )
        if until_click:
            scene = replace(scene, purpose="search", pointer=True)
            self._stage.display.centre_pointer()
        self._apparatus.journal.add(Shown(task=self.planned.task, trial=self.planned.trial))
        onset_ms = self._enter(scene, "stimulus").time_ms
        for text in self._image_messages:
            self._recorder.message(text)
        events = self._stage.inputs_until(onset_ms + scene.duration_ms)
        for click in (event for event in events if until_click and isinstance(event, Click)):
            # A click beside the images is a slip of the hand, and the search goes on.
            if placement := stimulus.placement_at(click.x_px, click.y_px):
                return Found(click, placement, click.time_ms - onset_ms)
        return None

    def ask_rating(self, *, show_target: bool = False) -> int:
        scene = self._ratings[show_target]
        choice = self._stage.await_choice(scene, self._enter(scene, "rating").time_ms)
        self._stage.confirm(scene, choice)
        self.values |= {"rating": int(choice.value), "rating_rt_ms": round(choice.rt_ms, 1)}
        return int(choice.value)

    def _enter(self, scene: Scene, phase: str) -> _Onset:
        """Flip to the scene of a phase, and stamp it at once."""
        onset_ms = self._stage.show(scene)
        return self._stamp(f"{messages.PHASE} {phase}", phase, onset_ms)

    def _stamp(self, message: str, phase: str, onset_ms: float) -> _Onset:
        tracker_ms = self._recorder.message(message)
        self._onsets.append(_Onset(phase, onset_ms, tracker_ms, self._stage.display.dropped_frames))
        return self._onsets[-1]

    def _measure_stimulus(self) -> None:
        for start, end in pairwise(self._onsets):
            if start.phase == "stimulus":
                samples = self._recorder.samples(start.tracker_ms, end.tracker_ms)
                eyes = self._recorder.tracker.settings.eye_names
                self.values |= {
                    "stimulus_duration_ms": round(end.time_ms - start.time_ms, 1),
                    "dropped_frames": end.dropped_frames - start.dropped_frames,
                    "data_loss": round(share_lost(samples, eyes), 4),
                }

    def _send_summary(self) -> None:
        known = {"participant": self._apparatus.journal.header.participant} | self.planned.columns
        variables = known | self.values | {"times_shown": self._showing}
        for text in (
            *viewer_messages.area_messages(self.planned, self._pictures),
            *viewer_messages.variable_messages(variables),
            f"{messages.TRIAL_END} 0",
        ):
            self._recorder.message(text)

    def _save(self) -> None:
        self._recorder.sync()
        self._apparatus.journal.add(
            Finished(
                task=self.planned.task,
                trial=self.planned.trial,
                recording=self._recorder.file_name,
                times_shown=self._showing,
                values=self.values,
            )
        )

    def _rating_scene(self, show_target: bool) -> Scene:
        pages, texts = self._stage.pages, self._apparatus.texts
        question = fill_in(texts.rating_question, levels=self.scale.levels)
        ends = texts.very_private, texts.very_safe
        scene = pages.scale(question, self.scale.levels, ends, y=260 if show_target else 30)
        if show_target:
            target = self._photos[self.planned.stimulus.target.image]
            scene = beneath(scene, fitted(target, pages.rect(0, -170, 720, 470)))
        return replace(scene, purpose="rate", subject=self.planned.stimulus.id)
