"""`gazelab check --hardware`: a recording with nobody in the chair, and what it shows.

The recording loads the link and the screen as a trial does. Each check then compares two
independent accounts of it, such as the link's samples and the file's.
"""

import platform
import traceback
import zipfile
from collections.abc import Iterator
from contextlib import closing
from dataclasses import dataclass, field
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal, NamedTuple

import numpy as np
from pydantic import BaseModel
from scipy.stats import theilslopes

from analysis.io.reader import read_recording
from analysis.io.recording import Recording
from protocols.clock import RealClock
from protocols.display.base import Display
from protocols.display.scene import Scene
from protocols.gaze_checks import share_lost
from protocols.observer.eye import Eye
from protocols.observer.traits import draw_traits
from protocols.recorder import no_garbage_collection
from protocols.stage import Pause, Stage, Stop
from protocols.tracker.base import (
    NO_SAMPLES,
    X_COLUMN,
    GazeSource,
    ReadBack,
    Tracker,
    TrackerContext,
)
from protocols.tracker.kinds import TrackerKind, tracker_kind
from protocols.tracker.mock import MockGaze, MouseGaze
from stimuli_tools.common import messages
from stimuli_tools.common.errors import GazelabError
from stimuli_tools.common.files import replacing_file
from stimuli_tools.common.stored import versions
from study.folder import Study
from study.rig import Rig
from study.running.lab import REFRESH_TOLERANCE, Check, open_window

FILE_NAME = "GZCHECK"
"""Each check writes over the last one's file on the Host PC. No session has a name this short."""
DURATION_S = 40
BURST_MESSAGES = 200
PREFIX = "GAZELAB_CHECK"
_TICK_MS = 500
_NOTICE = (
    f"Checking the tracker for {DURATION_S} seconds.\n\n"
    "Nobody needs to sit here. Move the mouse of the Host PC now and then, without clicking."
)
MAX_MISSING_SAMPLES = 0.001
MAX_LOST_GAZE = 0.5
MAX_GAZE_DIFFERENCE_DEG = 0.1
"""The file is filtered more heavily than the link, so the two never agree exactly."""
MAX_DRIFT_PPM = 200
"""A millisecond in a stimulus of five seconds."""
MAX_STAMP_ERROR_MS = 3
MAX_LATE_FRAMES = 0.01
REPORT_FILE = "report.json"


class Sent(NamedTuple):
    """A message, with this computer's time and its estimate of the tracker's."""

    text: str
    local_ms: float
    tracker_ms: float


@dataclass
class Probe:
    """What this computer saw of the recording."""

    ticks: list[Sent] = field(default_factory=list)
    burst: list[Sent] = field(default_factory=list)
    flips_ms: list[float] = field(default_factory=list)
    chunks: list[np.ndarray] = field(default_factory=list)

    @property
    def samples(self) -> np.ndarray:
        return np.concatenate([NO_SAMPLES, *self.chunks])


def record_probe(tracker: Tracker, stage: Stage) -> Probe:
    """Flip and drain on every frame, send two messages a second, and end with a burst."""
    probe = Probe()
    scene = stage.pages.notice(_NOTICE)
    stage.display.prepare(scene)

    def send(text: str) -> Sent:
        sent = Sent(text, stage.now_ms(), tracker.now_ms())
        tracker.message(text)
        return sent

    tracker.open_file(FILE_NAME)
    tracker.start_recording()
    with no_garbage_collection():
        start_ms = stage.show(scene)
        while (elapsed_ms := stage.now_ms() - start_ms) < 1000 * DURATION_S:
            probe.flips_ms.append(stage.show(scene))
            if elapsed_ms >= _TICK_MS * len(probe.ticks):
                probe.ticks.append(send(f"{PREFIX} tick {len(probe.ticks)}"))
            probe.chunks.append(tracker.drain())
    stage.show(Scene())
    texts = (f"{PREFIX} burst {n} ".ljust(messages.MAX_BYTES, "x") for n in range(BURST_MESSAGES))
    probe.burst = [send(text) for text in texts]
    probe.chunks.append(tracker.drain())
    tracker.close_file()
    return probe


class HardwareReport(BaseModel):
    """``report.json`` in the saved archive. It holds nothing of any participant."""

    format_version: Literal[1] = 1
    tracker: str
    simulated: bool
    system: str
    versions: dict[str, str]
    rig: dict[str, Any]
    checks: list[Check] = []
    equipment: dict[str, str] = {}
    settings: list[ReadBack] = []
    messages: list[Sent] = []


def check_hardware(study: Study, source: str) -> tuple[list[Check], Path]:
    """Return the findings, and the archive that holds them with all that they rest on.

    The archive is saved however far the check came, since a failure is what a lab would send.
    """
    kind = tracker_kind(source)
    report = HardwareReport(
        tracker=source,
        simulated=not kind.is_real,
        system=platform.platform(),
        versions=versions("psychopy-lib", "sr-research-pylink", "eyelinkio"),
        rig=study.rig.model_dump(mode="json"),
    )
    archive = study.root / f"hardware-check-{datetime.now():%Y%m%d-%H%M%S}.zip"
    # Inside the study, so that the transfer meets the same disk and path as a session's.
    with TemporaryDirectory(prefix=".hardware-", dir=study.root) as scratch:
        folder = Path(scratch)
        try:
            _run(study, kind, folder, report)
        except GazelabError as error:
            report.checks.append(Check("hardware", False, str(error)))
        except (Pause, Stop):
            report.checks.append(Check("hardware", False, "The check was stopped before its end."))
        except Exception as error:  # A real tracker may answer as no stand-in does.
            (folder / "error.txt").write_text(traceback.format_exc(), encoding="utf-8")
            report.checks.append(Check("hardware", False, f"{error!r}. Send us the saved file."))
        with (
            replacing_file(archive) as draft,
            zipfile.ZipFile(draft, "w", zipfile.ZIP_DEFLATED) as zipped,
        ):
            zipped.writestr(REPORT_FILE, report.model_dump_json(indent=1))
            for path in sorted(folder.iterdir()):
                zipped.write(path, path.name)
    return report.checks, archive


def _run(study: Study, kind: TrackerKind, folder: Path, report: HardwareReport) -> None:
    rig, clock = study.rig, RealClock()
    kind.require_libraries()
    with open_window(study, clock) as window:
        stage = Stage(window, study.pages)
        context = TrackerContext(
            rig.tracker, rig.screen, clock, folder, _pilot_gaze(kind, rig, window)
        )
        with stage.stopping_on_ctrl_c(), closing(kind.connect(context)) as tracker:
            report.equipment = tracker.equipment
            for check in _checks(tracker, stage, rig, folder, report):
                report.checks.append(check)


def _checks(
    tracker: Tracker, stage: Stage, rig: Rig, folder: Path, report: HardwareReport
) -> Iterator[Check]:
    report.settings = tracker.read_back()
    yield _check_read_back(report.settings)
    with tracker.without_participant():
        probe = record_probe(tracker, stage)
    report.messages = probe.ticks + probe.burst
    np.savez(folder / "link.npz", samples=probe.samples, flips_ms=probe.flips_ms)
    yield _check_link_samples(probe, rig)
    yield _check_frames(probe, rig, is_pilot=report.simulated)
    start_ms = stage.now_ms()
    path = tracker.fetch_file(FILE_NAME)
    size_mb, duration_s = path.stat().st_size / 1e6, (stage.now_ms() - start_ms) / 1000
    file = read_recording(path)
    yield Check("transfer", True, f"{size_mb:.1f} MB arrived in {duration_s:.1f} s, and open")
    yield _check_file_samples(probe, file, rig)
    yield _check_file_messages(probe, file)
    yield _check_clocks(probe, file)


def _pilot_gaze(kind: TrackerKind, rig: Rig, display: Display) -> GazeSource | None:
    if kind.is_real:
        return None
    if kind.follows == "pointer":
        return MouseGaze(display)
    rng = np.random.default_rng(0)
    return MockGaze(Eye(draw_traits(0, FILE_NAME), rng), rig.tracker, rig.screen, rng)


def _check_read_back(settings: list[ReadBack]) -> Check:
    wrong = [f"{s.name} is {s.reply}, not {s.sent}" for s in settings if s.agrees is False]
    if wrong:
        return Check("read-back", False, f"{'; '.join(wrong)}. Look at the Host's options.")
    if not settings:
        return Check("read-back", True, "this tracker takes no settings")
    silent = [setting.name for setting in settings if setting.agrees is None]
    found = f"{len(settings) - len(silent)} of {len(settings)} settings come back as they were sent"
    rest = f"; the tracker does not report {', '.join(silent)}" if silent else ""
    return Check("read-back", True, found + rest)


def _check_link_samples(probe: Probe, rig: Rig) -> Check:
    samples, rate_hz = probe.samples, rig.tracker.rate_hz
    start_ms, end_ms = probe.ticks[0].tracker_ms, probe.ticks[-1].tracker_ms
    arrived = np.count_nonzero((samples[:, 0] >= start_ms) & (samples[:, 0] < end_ms))
    due = round((end_ms - start_ms) * rate_hz / 1000)
    lost = max(share_lost(samples, [eye]) for eye in rig.tracker.eye_names)
    found = f"{arrived} of the {due} samples due at {rate_hz} Hz arrived; {lost:.0%} lack gaze"
    if abs(arrived - due) > MAX_MISSING_SAMPLES * due:
        return Check("samples", False, f"{found}. Check the cable, and close other programs.")
    if lost > MAX_LOST_GAZE:
        return Check("samples", False, f"{found}. Keep the Host's mouse buttons up.")
    return Check("samples", True, found)


def _check_file_samples(probe: Probe, file: Recording, rig: Rig) -> Check:
    link = probe.samples
    _, in_link, in_file = np.intersect1d(link[:, 0], file.samples["time_ms"], return_indices=True)
    found = f"the file holds {len(in_link)} of the link's {len(link)} samples"
    remedy = "Send us the saved file."
    if not len(link) or len(in_link) < (1 - MAX_MISSING_SAMPLES) * len(link):
        return Check("file", False, f"{found}. {remedy}")
    medians_px = []
    for eye in rig.tracker.eye_names:
        filed_px = file.samples.reindex(columns=[f"{eye}_x", f"{eye}_y"]).to_numpy(float)[in_file]
        apart_px = np.hypot(*(link[in_link, X_COLUMN[eye] : X_COLUMN[eye] + 2] - filed_px).T)
        if np.isnan(apart_px).all():
            return Check("file", False, f"{found}, but no gaze of the {eye} eye to compare.")
        medians_px.append(np.nanmedian(apart_px))
    apart_deg = max(medians_px) / rig.screen.px_per_deg
    found += f", and their gaze differs by {apart_deg:.3f}° in the median"
    agrees = apart_deg <= MAX_GAZE_DIFFERENCE_DEG
    return Check("file", agrees, found if agrees else f"{found}. {remedy}")


def _check_file_messages(probe: Probe, file: Recording) -> Check:
    sent = [message.text for message in probe.ticks + probe.burst]
    filed = [text for text in file.messages["text"] if text.startswith(PREFIX)]
    burst_ms = probe.burst[-1].local_ms - probe.burst[0].local_ms
    found = (
        f"{len(set(sent) & set(filed))} of {len(sent)} are whole in the file, with a burst of "
        f"{len(probe.burst)} in {burst_ms:.0f} ms"
    )
    if filed != sent:
        return Check("messages", False, f"{found}; some are lost, cut or out of order.")
    return Check("messages", True, found)


def _check_clocks(probe: Probe, file: Recording) -> Check:
    stamps_ms = dict(zip(file.messages["text"], file.messages["time_ms"], strict=True))
    ticks = [(*tick[1:], stamps_ms[tick.text]) for tick in probe.ticks if tick.text in stamps_ms]
    if 2 * len(ticks) < len(probe.ticks):
        return Check("clocks", False, "too few messages are in the file to compare the clocks.")
    local_ms, estimated_ms, stamped_ms = np.transpose(ticks)
    # Medians, since the system may hold any one message up.
    drift_ppm = 1e6 * theilslopes(stamped_ms - local_ms, local_ms).slope
    error_ms = np.median(np.abs(stamped_ms - estimated_ms))
    found = (
        f"the tracker's drifts from this computer's by {round(drift_ppm):+d} ppm, and stamps a "
        f"message {error_ms:.1f} ms from the time expected"
    )
    if abs(drift_ppm) > MAX_DRIFT_PPM or error_ms > MAX_STAMP_ERROR_MS:
        limits = f"The limits are {MAX_DRIFT_PPM} ppm and {MAX_STAMP_ERROR_MS} ms"
        return Check("clocks", False, f"{found}. {limits}; turn off the PC's power saving.")
    return Check("clocks", True, found)


def _check_frames(probe: Probe, rig: Rig, *, is_pilot: bool) -> Check:
    intervals_ms, frame_ms = np.diff(probe.flips_ms), 1000 / rig.monitor.refresh_hz
    median_ms, late = np.median(intervals_ms), intervals_ms > 1.5 * frame_ms
    found = (
        f"{late.sum()} of {len(late)} were late while recording; the median took "
        f"{median_ms:.2f} ms and the longest {intervals_ms.max():.1f} ms"
    )
    if late.mean() <= MAX_LATE_FRAMES and abs(median_ms / frame_ms - 1) <= REFRESH_TOLERANCE:
        return Check("frames", True, found)
    found += f", where {frame_ms:.2f} ms are due"
    if is_pilot:
        return Check("frames", True, f"{found}, which will do for a pilot only")
    return Check("frames", False, f"{found}. Turn on vertical sync, and close other programs.")
