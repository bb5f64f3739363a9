"""The checks before a participant arrives."""

from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing

from protocols.clock import RealClock
from protocols.display.attractors import load_attractors
from protocols.display.window import list_monitors
from protocols.planning.planner import Planner
from protocols.screens import Named, check_texts, plain_screens
from protocols.storage.records import Source
from protocols.tracker.base import TrackerContext
from protocols.tracker.kinds import DEFAULT_TRACKER, tracker_kind
from protocols.triggers import NO_LINE, open_line
from stimuli_tools.catalogue import load_catalogue
from stimuli_tools.common.errors import GazelabError, InputError, require
from study.design.conditions import check_images
from study.design.versions import design_history
from study.folder import Study, StudyLike, open_study
from study.running.lab import Check, check_disk, lacks_trigger_line, open_window, refresh_fault
from study.running.list_checks import check_lists, try_drawings
from study.running.planning import load_planner
from study.running.sound import check_sound, lists_have_sound
from study.sessions.inventory import check_sessions

_ASPECT_TOLERANCE = 0.05


def check(
    study: StudyLike,
    tracker: str = DEFAULT_TRACKER,
    *,
    hardware: bool = False,
    play_sound: bool = False,
    progress: Callable[[Check], None] | None = None,
) -> list[Check]:
    """Check settings, lists, images, disk and devices, as ``gazelab check`` does.

    It opens the participant's window for a moment, and connects to the tracker in rig.toml.

    Parameters
    ----------
    study
        The study's folder.
    tracker
        What the session will use: eyelink, or dummy, mock or mouse for a pilot.
    hardware
        Also record for a minute with nobody in the chair, and test that. The last finding then
        names the archive that was saved.
    play_sound
        Play a tone of one second on the sound device.
    progress
        Called with each finding as it comes.

    Returns
    -------
    list of Check
        One for each check. The study is ready if all have ``passed``.

    Examples
    --------
    >>> import study
    >>> all(each.passed for each in study.check("my-study", "mock"))  # doctest: +SKIP
    True
    """
    findings = []
    for finding in _all_checks(open_study(study), tracker, hardware=hardware, play=play_sound):
        findings.append(finding)
        if progress:
            progress(finding)
    return findings


def _all_checks(study: Study, source: Source, *, hardware: bool, play: bool) -> Iterator[Check]:
    yield from preflight(study, source, play_sound=play)
    if hardware:
        from study.running.hardware import check_hardware  # It loads the readers of recordings.

        findings, archive = check_hardware(study, source)
        yield from findings
        yield Check("archive", True, f"Saved {archive}. It holds nothing of any participant.")


def preflight(study: Study, source: Source, *, play_sound: bool = False) -> Iterator[Check]:
    """Run every check; only faulty settings stop the rest."""
    checks: dict[str, Callable[[], str]] = {
        "settings": lambda: _settings(study),
        "lists": lambda: check_lists(study),
        "texts": lambda: check_texts(study.settings, study.rig.screen, _follow_up_screens(study)),
        "images": lambda: _images(study),
        "sessions": lambda: check_sessions(study),
        "design": lambda: "\n".join(design_history(study)) or "unchanged",
        "disk": lambda: f"{check_disk(study) / 1000:.1f} GB free",
        "screen": lambda: _screen(study, source),
        "tracker": lambda: _tracker(study, source),
        "triggers": lambda: _triggers(study, source),
        "sound": lambda: check_sound(study, planner, is_real=kind.is_real, play=play_sound),
    }
    _, _, kind = study.settings, study.rig, tracker_kind(source)
    planner = _planner_if_any(study)
    if not (study.rig.triggers.line or (planner and lacks_trigger_line(study, planner))):
        del checks["triggers"]
    if not (play_sound or (planner and lists_have_sound(study, planner))):
        del checks["sound"]
    for name, run in checks.items():
        try:
            yield Check(name, True, run())
        except GazelabError as error:
            yield Check(name, False, str(error))


def _settings(study: Study) -> str:
    screen, settings = study.rig.screen, study.settings
    squareness = (screen.width_mm / screen.width_px) / (screen.height_mm / screen.height_px)
    if abs(squareness - 1) > _ASPECT_TOLERANCE:
        raise InputError(
            f"rig.toml: {screen.width_mm:g}x{screen.height_mm:g} mm does not have the shape of "
            f"{screen.width_px}x{screen.height_px} px. Measure the lit area again."
        )
    blocks = f"{settings.n_blocks} block(s); " if settings.n_blocks else ""
    return f"{blocks}{screen.px_per_deg:.0f} px a degree"


def _follow_up_screens(study: Study) -> Iterator[Named]:
    settings, pages = study.settings, study.pages
    if settings.generated_tasks:
        yield from plain_screens("validation", settings.validation, pages)
        yield from plain_screens("panel", settings.panel, pages)


def _images(study: Study) -> str:
    catalogue = load_catalogue(study.stimuli)
    study.settings.generate_rows(catalogue)
    check_images(study, catalogue.pictures.values())
    load_attractors(study.root, study.settings.appearance)
    kind = "synthetic images" if catalogue.synthetic else "images"
    return f"{len(catalogue.pictures)} {kind}, all unchanged"


def _screen(study: Study, source: Source) -> str:
    monitors = "; ".join(f"{n}: {w}x{h}" for n, (w, h) in enumerate(list_monitors()))
    with open_window(study, RealClock()) as window:
        measured_hz = window.measure_refresh_hz(frames=90)
        try_drawings(study, window)
    wanted_hz = study.rig.monitor.refresh_hz
    found = f"monitor {study.rig.monitor.index} (of {monitors}) refreshes at {measured_hz:.1f} Hz"
    fault = refresh_fault(study, measured_hz)
    if not fault:
        return found
    if not tracker_kind(source).is_real:
        return f"{found}, not {wanted_hz:g} Hz, which will do for a pilot"
    raise InputError(f"{fault} The monitors are {monitors}.")


def _tracker(study: Study, source: Source) -> str:
    kind, rig = tracker_kind(source), study.rig
    kind.require_libraries()
    if not kind.is_real:
        return f"the {source} needs no hardware"
    context = TrackerContext(rig.tracker, rig.screen, RealClock(), study.sessions)
    with closing(kind.connect(context)) as tracker:
        for module in kind.read_with:
            require(module, "Reading the tracker's files")
        return (
            f"{tracker.equipment['software']} at {rig.tracker.address} confirms "
            f"{rig.tracker.rate_hz} Hz, eyes: {rig.tracker.eyes}"
        )


def _planner_if_any(study: Study) -> Planner | None:
    try:
        return load_planner(study)
    except GazelabError:
        return None  # The checks of the lists and the images say why.


def _triggers(study: Study, source: Source) -> str:
    """Open the line and set it to 0. No code goes out, since an amplifier may be recording."""
    kind, rig = tracker_kind(source), study.rig
    if rig.triggers.line is None:
        if kind.is_real:
            raise InputError(NO_LINE)
        return "rig.toml names no line, so a pilot's codes go into its recording only"
    if rig.triggers.host_port and not kind.is_real:
        return f"{rig.triggers.line} is tried with the real tracker only"
    with ExitStack() as devices:
        tracker = None
        if rig.triggers.host_port:
            kind.require_libraries()
            context = TrackerContext(rig.tracker, rig.screen, RealClock(), study.sessions)
            tracker = devices.enter_context(closing(kind.connect(context)))
        open_line(rig.triggers, tracker).close()
    if rig.triggers.lsl_stream:
        return f"{rig.triggers.line} opens; start recording it once the session has begun"
    return f"{rig.triggers.line} opens, and takes a 0"
