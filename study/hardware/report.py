"""Running the hardware check, and the one file that it leaves."""

import platform
import traceback
import zipfile
from collections.abc import Iterator
from contextlib import closing
from datetime import datetime
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Literal

import numpy as np
from pydantic import BaseModel

from analysis.io.reader import read_recording
from protocols.clock import RealClock
from protocols.display.base import Display
from protocols.display.pages import Pages
from protocols.observer.eye import Eye
from protocols.observer.traits import draw_traits
from protocols.stage import Pause, Stage, Stop
from protocols.tracker.base import Bench, GazeSource, ReadBack, Tracker
from protocols.tracker.kinds import TrackerKind, tracker_kind
from protocols.tracker.mock import MockGaze
from protocols.tracker.mouse import MouseGaze
from stimuli_tools.common.errors import GazelabError
from stimuli_tools.common.files import replacing_file
from stimuli_tools.common.versions import versions
from study.folder import Study
from study.hardware import findings
from study.hardware.probe import FILE_NAME, Sent, record_probe
from study.running.lab import open_window
from study.running.preflight import Check
from study.settings import Rig

REPORT_FILE = "report.json"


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
        stage = Stage(window, Pages(rig.screen, study.settings.appearance))
        bench = Bench(rig.tracker, rig.screen, clock, folder, _pilot_gaze(kind, rig, window))
        with stage.stopping_on_ctrl_c(), closing(kind.connect(bench)) as tracker:
            report.equipment = tracker.equipment
            for check in _checks(tracker, stage, rig, folder, report):
                report.checks.append(check)


def _checks(
    tracker: Tracker, stage: Stage, rig: Rig, folder: Path, report: HardwareReport
) -> Iterator[Check]:
    report.settings = tracker.read_back()
    yield findings.read_back(report.settings)
    with tracker.without_participant():
        probe = record_probe(tracker, stage)
    report.messages = probe.ticks + probe.burst
    np.savez(folder / "link.npz", samples=probe.samples, flips_ms=probe.flips_ms)
    yield findings.link_samples(probe, rig)
    yield findings.frames(probe, rig, is_pilot=report.simulated)
    start_ms = stage.now_ms()
    path = tracker.fetch_file(FILE_NAME)
    size_mb, duration_s = path.stat().st_size / 1e6, (stage.now_ms() - start_ms) / 1000
    file = read_recording(path)
    yield Check("transfer", True, f"{size_mb:.1f} MB arrived in {duration_s:.1f} s, and open")
    yield findings.file_samples(probe, file, rig)
    yield findings.file_messages(probe, file)
    yield findings.clocks(probe, file)


def _pilot_gaze(kind: TrackerKind, rig: Rig, display: Display) -> GazeSource | None:
    if kind.is_real:
        return None
    if kind.follows == "pointer":
        return MouseGaze(display)
    rng = np.random.default_rng(0)
    return MockGaze(Eye(draw_traits(0, FILE_NAME), rng), rig.tracker, rig.screen, rng)
