"""A simulated observer at a display, and a whole cohort of them on a virtual clock."""

from functools import partial
from itertools import count, islice
from pathlib import Path

from protocols.clock import VirtualClock
from protocols.display.base import Display, WindowlessDisplay
from protocols.display.pages import Pages
from protocols.observer.effects import check_effects
from protocols.observer.eye import Eye
from protocols.observer.mind import Mind
from protocols.observer.observer import Observer, WatchedDisplay
from protocols.recorder import Recorder
from protocols.registration import RegisteredTendencies
from protocols.session import Session
from protocols.stage import Stage
from protocols.storage.journal import Journal
from protocols.storage.records import SessionHeader
from protocols.tracker.base import TrackerContext
from protocols.tracker.mock import MockGaze
from protocols.tracker.settings import TrackerSettings
from protocols.tracker.software import SoftwareTracker
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.settings import validate
from stimuli_tools.common.workers import Workers
from stimuli_tools.saliency import load_saliency
from study.design.conditions import as_it_was
from study.folder import Study, StudyLike, lock_participant, open_study
from study.running.enrolment import begin_visit, check_resumption, enrol
from study.running.list_checks import check_originals
from study.running.planning import load_planner
from study.sessions.inventory import (
    SessionJournal,
    has_real_sessions,
    is_complete,
    read_sessions,
    skim_session,
    take_inventory,
)
from study.sessions.status import prepare_status

MAX_PARTICIPANTS = 2000
MAX_EFFECT = 5


def simulate(
    study: StudyLike,
    participants: int,
    *,
    seed: int = 0,
    effect: float = 1.0,
    rate: int | None = None,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: bool = False,
) -> list[str]:
    """Run simulated participants through the protocol, as ``gazelab simulate`` does.

    Simulated sessions that were interrupted are finished first, and count among them. A study with
    real sessions is refused.

    Parameters
    ----------
    study
        The study's folder.
    participants
        How many to add, from 1 to 2,000.
    seed
        One seed gives the same sessions.
    effect
        Scales every planted effect, from 0 (none) to 5.
    rate
        The sampling rate in Hz: 250, 500, 1000 or 2000. By default, that of rig.toml.
    jobs, scheduler
        How many processes to use, with -1 for all cores; or the address of a Dask scheduler.
    progress
        Whether to show a progress bar.

    Returns
    -------
    list of str
        Their IDs.

    Examples
    --------
    >>> import study
    >>> folder = study.init("pilot", "reading")
    >>> _ = study.stimuli(folder)
    >>> study.simulate(folder, 1, rate=250)
    ['sim001']
    """
    if not (1 <= participants <= MAX_PARTICIPANTS and 0 <= effect <= MAX_EFFECT):
        raise InputError(
            f"Simulate 1 to {MAX_PARTICIPANTS:,} participants, with an effect of 0 to {MAX_EFFECT}."
        )
    workers = Workers(jobs, scheduler, show_progress=progress)
    folder = open_study(study)
    names = simulate_cohort(
        folder, participants, seed=seed, effect=effect, rate_hz=rate, workers=workers
    )
    prepare_status(folder)
    return names


def simulate_cohort(
    study: Study,
    participants: int,
    *,
    seed: int = 0,
    effect: float = 1.0,
    rate_hz: int | None = None,
    workers: Workers = Workers(),
) -> list[str]:
    """Add simulated sessions and return their IDs, first finishing any that were interrupted."""
    if has_real_sessions(study):
        raise InputError(
            f"{study.root} has a real or unreadable session, and simulated ones never mix with it. "
            "Simulate in a new folder made with `gazelab init`."
        )
    settings, study = study.settings, Study(study.root.resolve(), study.outputs.resolve())
    study.settings = settings
    if rate_hz is not None:
        values = study.rig.tracker.model_dump() | {"rate_hz": rate_hz}
        study.rig = study.rig.model_copy(
            update={"tracker": validate(TrackerSettings, values, "--rate")}
        )
    planner = load_planner(study)
    check_effects(study.settings.simulation.effects, planner.lists, study.settings.session.groups)
    check_originals(study, planner)
    existing = read_sessions(study)
    sessions = [
        s for s in existing if s.header.observer and not (is_complete(s) or s.exclusion_reason)
    ][:participants]
    # An ID makes the token, so one that was amended is not given out again.
    places = take_inventory(study, skim_session).places
    taken = {str(name).casefold() for p in places for name in (p.participant, *p.former_ids)}
    taken |= {path.name.casefold() for path in study.sessions.glob("*")}
    free = (name for number in count(1) if (name := f"sim{number:03}") not in taken)
    tokens = {name: f"{name} {seed}" for name in islice(free, participants - len(sessions))}
    observer = {"seed": seed, "effect": effect}
    sessions += enrol(study, planner.catalogue, tokens, "mock", observer)
    folders = [session.folder for session in sessions]
    return workers.map(partial(_simulate, study), folders, "Simulating sessions")


def _simulate(study: Study, folder: Path) -> str:
    """Run every visit that the study names."""
    session = Journal(folder, SessionHeader)
    with lock_participant(study, session.header.participant):
        if session.runs:
            check_resumption(study, session)
        while not (is_complete(session) or session.exclusion_reason):
            if session.ended:
                begin_visit(study, session)
            clock, own = VirtualClock(), as_it_was(study, session.visits[-1])
            stage, gaze = seat_observer(own, session, WindowlessDisplay(clock), autopilot=True)
            context = TrackerContext(own.rig.tracker, own.rig.screen, clock, folder, gaze)
            recorder = Recorder(SoftwareTracker(context), session, link_log=False)
            Session(own.settings, study.stimuli, session, stage, recorder).run({})
            if not session.ended:
                raise KeyboardInterrupt  # The session took the Ctrl-C as a request to stop.
    return session.header.participant


def seat_observer(
    study: Study, session: SessionJournal, display: Display, *, autopilot: bool
) -> tuple[Stage, MockGaze]:
    """Return a stage that the observer watches, and its gaze as the mock sees it."""
    header = session.header
    mind = Mind(
        header.participant,
        seed=int(header.observer.get("seed", study.settings.seed)),
        effect=header.observer.get("effect", 1.0),
        screen=header.screen,
        saliency=lambda picture: load_saliency(study.stimuli, picture.id),
    )
    run = len(session.run_files())
    eye = Eye(mind.traits, mind.rng("eye", run))
    questions = {question.id: question for question in study.settings.questionnaire.questions}
    settings, plan = study.settings, header.plan
    effects = settings.simulation.effects
    tendencies = RegisteredTendencies(mind, effects, plan.group, settings, plan.trials)
    observer = Observer(tendencies, eye, header.screen, questions)
    watched = WatchedDisplay(display, observer, autopilot=autopilot)
    gaze = MockGaze(eye, study.rig.tracker, header.screen, mind.rng("camera", run))
    return Stage(watched, Pages(header.screen, study.settings.appearance)), gaze
