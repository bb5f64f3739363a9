"""A session in the real window."""

import secrets
import shutil
from collections.abc import Callable
from contextlib import ExitStack, closing
from dataclasses import replace
from typing import NamedTuple

from protocols.clock import RealClock
from protocols.display.attractors import load_attractors
from protocols.display.window import Window
from protocols.planning.planner import Planner
from protocols.recorder import Recorder
from protocols.session import Session
from protocols.stage import Stage
from protocols.storage.records import SessionHeader, Source
from protocols.tracker.base import GazeSource, TrackerContext
from protocols.tracker.kinds import DEFAULT_TRACKER, tracker_kind
from protocols.tracker.mock import MouseGaze
from protocols.triggers import NO_LINE, Triggers, open_line
from stimuli_tools.catalogue import load_catalogue
from stimuli_tools.common.errors import GazelabError, InputError, warn
from stimuli_tools.common.files import safe_name
from study.design.conditions import as_it_was
from study.design.versions import next_design, own_design
from study.folder import Study, lock_participant
from study.running.enrolment import begin_visit, enrol, session_to_resume
from study.running.list_checks import check_before_session, try_drawings
from study.running.planning import load_planner, next_place
from study.running.simulation import seat_observer
from study.running.sound import has_sound, lists_have_sound, open_speaker
from study.sessions.inventory import SessionJournal

MIN_FREE_MB = 500
"""A session of the paper's design at 2000 Hz takes about 150 MB."""
REFRESH_TOLERANCE = 0.05


class Check(NamedTuple):
    """What one check found."""

    name: str
    """What was checked, such as lists or screen."""
    passed: bool
    """Whether a session can run as far as this goes."""
    finding: str
    """What was found or, if the check failed, the cause and the remedy."""


def run_session(
    study: Study,
    participant: str,
    source: Source | None,
    *,
    resume: bool,
    autopilot: bool = False,
    speed: float = 1.0,
    visit: int | None = None,
    list_name: str | None = None,
    group: str | None = None,
    tell: Callable[[str], None] = lambda _: None,
) -> SessionJournal:
    """Run or resume a session, and return its journal, whether it ended or was stopped."""
    with lock_participant(study, participant), ExitStack() as devices:
        session = session_to_resume(study, participant, source, resume=resume, visit=visit)
        source = session.header.source if session else source or DEFAULT_TRACKER
        kind = tracker_kind(source)
        if (autopilot or speed != 1) and kind.follows != "observer":
            raise InputError(
                "--autopilot and --speed need a simulated observer. Add --tracker mock or dummy."
            )
        study, needs_speaker = _get_ready(study, session, source, visit, list_name, group, tell)
        check_disk(study)
        attractors = load_attractors(study.root, study.settings.appearance)
        kind.require_libraries()
        clock, rig = RealClock(speed), study.rig
        folder = session.folder if session else study.sessions / safe_name(participant)
        context = TrackerContext(rig.tracker, rig.screen, clock, folder, autopilot=autopilot)
        # The devices come first, so that a fault in them leaves no empty session behind.
        speaker = open_speaker(study, clock, is_needed=needs_speaker, is_real=kind.is_real)
        devices.enter_context(closing(speaker))
        tracker = devices.enter_context(closing(kind.connect(context))) if kind.is_real else None
        line = devices.enter_context(closing(open_line(rig.triggers, tracker)))
        by_pointer = kind.follows == "pointer"
        window = devices.enter_context(open_window(study, clock, source, always_pointer=by_pointer))
        try_drawings(study, window)  # Which also loads what they import, before any trial.
        if session is None:
            tokens = {participant: secrets.token_hex(8)}
            (session,) = enrol(
                study,
                load_catalogue(study.stimuli),
                tokens,
                source,
                list_name=list_name,
                group=group,
            )
        stage = Stage(window, study.pages)
        if tracker is None:
            gaze: GazeSource = MouseGaze(window)
            if not by_pointer:
                stage, gaze = seat_observer(study, session, window, autopilot=autopilot)
            tracker = devices.enter_context(
                closing(kind.connect(replace(context, pilot_gaze=gaze)))
            )
        stage.triggers, stage.attractors = Triggers(clock, line, rig.triggers.pulse_ms), attractors
        stage.speaker = speaker
        tell(
            f"{_describe_place(session.header)}Escape pauses at once, and F2 after the trial. "
            "F3 shows an attention-getter."
        )
        recorder = Recorder(tracker, session)
        protocol = Session(
            study.settings,
            study.stimuli,
            session,
            stage,
            recorder,
            enforce_quality=not by_pointer,
            tell=tell,
        )
        try:
            sound = {"sound": speaker.description} if speaker.description else {}
            protocol.run(sound | (rig.equipment() if kind.is_real else {}))
        except (GazelabError, OSError) as error:
            raise GazelabError(
                f"The session broke off: {str(error).rstrip('.')}. Its "
                f"{len(session.finished)} finished trials are saved. Mend that, and run the same "
                "command with --resume."
            ) from error
        return session


def _get_ready(
    study: Study,
    session: SessionJournal | None,
    source: Source,
    visit: int | None,
    list_name: str | None,
    group: str | None,
    tell: Callable[[str], None],
) -> tuple[Study, bool]:
    """Find every fault before a window opens. Return this run's study, and whether it has sound.

    A resumed session has its own plan and settings, and reads no list.
    """
    if session and visit != session.header.plan.visit + 1:
        _refuse_other_place(session.header, list_name, group)
        for line in own_design(study, session):
            tell(line)
        earlier, plan = as_it_was(study, session.visits[-1]), session.visits[-1].plan
        steps = (step for trial in plan.trials for step in trial.steps)
        return earlier, has_sound(earlier, steps, plan.pictures)
    planner = load_planner(study)
    check_before_session(study, planner)
    if tracker_kind(source).is_real and lacks_trigger_line(study, planner):
        raise InputError(NO_LINE)
    if session:
        begin_visit(study, session, list_name)
        _refuse_other_place(session.header, list_name, group)
    else:
        next_place(planner, [], list_name, group)
    for line in next_design(study, planner, among_real=tracker_kind(source).is_real):
        tell(line)
    return study, lists_have_sound(study, planner)


def _refuse_other_place(header: SessionHeader, list_name: str | None, group: str | None) -> None:
    plan = header.plan
    for what, typed, given in (("list", list_name, plan.list_name), ("group", group, plan.group)):
        if typed is not None and typed.strip().casefold() != (given or "").casefold():
            raise InputError(
                f"'{header.participant}' began with the {what} '{given}', and keeps it. "
                f"Leave out --{what}."
            )


def _describe_place(header: SessionHeader) -> str:
    plan = header.plan
    parts = {
        "Visit": plan.visit > 1 and plan.visit,
        "Block": plan.has_blocks and header.block,
        "List": plan.list_name,
        "Group": plan.group,
    }
    return "".join(f"{what} {value}. " for what, value in parts.items() if value)


def lacks_trigger_line(study: Study, planner: Planner) -> bool:
    """Whether a step has a trigger, and rig.toml does not say where it goes."""
    if study.rig.triggers.line or study.rig.triggers.recording_only:
        return False
    return any(step.trigger for row in planner.rows for step in row.steps)


def open_window(
    study: Study, clock: RealClock, source: Source | None = None, *, always_pointer: bool = False
) -> Window:
    """Open the participant's window, if the real screen is the one in rig.toml.

    With the `source` of a session, its refresh rate is measured too. A pilot only gets a warning.
    """
    screen = study.rig.screen
    with ExitStack() as on_failure:
        window = on_failure.enter_context(
            Window(
                screen,
                study.rig.monitor,
                study.settings.appearance,
                clock,
                always_pointer=always_pointer,
            )
        )
        if window.size_px != (screen.width_px, screen.height_px):
            raise InputError(
                f"rig.toml says {screen.width_px}x{screen.height_px} px, but the window got "
                "{}x{} px. Correct [screen] or monitor.index, or set the system's display scaling "
                "to 100%. A half-done session needs the resolution that it began with.".format(
                    *window.size_px
                )
            )
        if source and (fault := refresh_fault(study, window.measure_refresh_hz())):
            if tracker_kind(source).is_real:
                raise InputError(fault)
            warn(f"{fault} This pilot goes on.")
        on_failure.pop_all()
    return window


def refresh_fault(study: Study, measured_hz: float) -> str:
    """What is wrong if the monitor does not have the rate in rig.toml; empty if it has."""
    monitor = study.rig.monitor
    if abs(measured_hz / monitor.refresh_hz - 1) <= REFRESH_TOLERANCE:
        return ""
    return (
        f"Monitor {monitor.index} refreshes at {measured_hz:.1f} Hz, but rig.toml says "
        f"{monitor.refresh_hz:g} Hz, so timed steps would have wrong durations. Correct "
        "monitor.refresh_hz, or turn on vertical sync in the graphics driver."
    )


def check_disk(study: Study) -> float:
    """Return the free megabytes, if they are enough for a session."""
    free_mb = shutil.disk_usage(study.root).free / 1e6
    if free_mb < MIN_FREE_MB:
        raise InputError(
            f"{study.root}: only {free_mb:.0f} MB are free, and a session asks for {MIN_FREE_MB}. "
            "Free some space; the study's cache folder can go."
        )
    return free_mb
