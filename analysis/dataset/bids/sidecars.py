"""What the JSON files and the README of gazelab's BIDS output say."""

from collections.abc import Iterable
from typing import Any

import pandas as pd

from analysis.dataset.bids.manifest import DERIVATIVE
from analysis.dataset.tables import DatasetInfo
from stimuli_tools.common.versions import versions
from stimuli_tools.geometry import Screen

BIDS_VERSION = "1.11.0"
SIMULATED = "Simulated data: no person's gaze or answers."

PHYSIO_EVENTS = {
    "Columns": ["onset", "duration", "trial_type", "message"],
    "Description": "Fixations, saccades and blinks, and the start of each phase of a trial",
    "OnsetSource": "timestamp",
    "duration": {"Description": "Duration within the phase", "Units": "s"},
    "trial_type": {
        "Description": "The kind of eye movement",
        "Levels": {name: f"A {name}" for name in ("fixation", "saccade", "blink")},
    },
    "message": {"Description": "The trial and the phase that begin here"},
}


def description(info: DatasetInfo, dataset_type: str) -> dict[str, Any]:
    return {
        "Name": info.title + " (simulated data)" * info.simulated,
        "BIDSVersion": BIDS_VERSION,
        "DatasetType": dataset_type,
        "GeneratedBy": [{"Name": "gazelab", "Version": versions()["gazelab"]}],
    }


def readme(info: DatasetInfo) -> str:
    equipment = [f"- {name.replace('_', ' ')}: {value}" for name, value in info.equipment.items()]
    paragraphs = [
        info.title,
        SIMULATED * info.simulated,
        "Eye-tracking data in BIDS, written by gazelab. Each participant has a physio file "
        "for each task and eye, and an events file with one row for each trial. Gaze is in pixels "
        "from the top left of the screen. The tracker pauses between trials, so take a sample's "
        "time from its timestamp, not from its row.",
        f"{DERIVATIVE.as_posix()} has the study as plain tables, with the fixations, saccades, "
        "validations and areas of interest. The images are not included.",
        "\n".join(["Equipment:", *equipment]) if equipment else "",
    ]
    return "\n\n".join(filter(None, paragraphs)) + "\n"


def task(screen: Screen, name: str) -> dict[str, Any]:
    """The fields of an events file's sidecar, apart from its columns."""
    return {
        "TaskName": name,
        "StimulusPresentation": {
            "ScreenDistance": screen.distance_mm / 1000,
            "ScreenSize": [screen.width_mm / 1000, screen.height_mm / 1000],
            "ScreenResolution": [screen.width_px, screen.height_px],
            "ScreenOrigin": ["top", "left"],
        },
    }


def physio(
    info: DatasetInfo,
    task_name: str,
    eye: str,
    rate_hz: float,
    further: Iterable[str],
    validations: pd.DataFrame,
) -> dict[str, Any]:
    """The sidecar of one eye's samples. `validations` are those of its participant."""
    further, equipment = list(further), info.equipment
    model, measure = equipment.get("model"), equipment.get("pupil_measure")
    pupil = f"Pupil {measure}" if measure else "Pupil size; whether area or diameter is unknown"
    return {
        "TaskName": task_name,
        "PhysioType": "eyetrack",
        "RecordedEye": eye,
        "SampleCoordinateSystem": "gaze-on-screen",
        "SamplingFrequency": rate_hz,
        "StartTime": 0,
        "Columns": ["timestamp", "x_coordinate", "y_coordinate", "pupil_size", *further],
        "timestamp": {
            "Description": "The tracker's clock, which runs on while the recording pauses",
            "Units": "ms",
            "Origin": "Start of the tracker",
        },
        "x_coordinate": {"Description": "Gaze from the left of the screen", "Units": "pixel"},
        "y_coordinate": {"Description": "Gaze from the top of the screen", "Units": "pixel"},
        "pupil_size": {"Description": pupil, "Units": "arbitrary"},
        **{name: {"Description": "A further column of the recording"} for name in further},
        "Manufacturer": _manufacturer(info),
        "ManufacturersModelName": None if info.simulated else model,
        "SoftwareVersions": equipment.get("software"),
        "EyeTrackingMethod": equipment.get("technology"),
        "CalibrationType": equipment.get("calibration"),
        **_calibration(validations[validations["eye"] == eye]),
    }


def _manufacturer(info: DatasetInfo) -> str | None:
    if info.simulated:
        return f"None. {SIMULATED}"
    return "SR Research" if "eyelink" in info.equipment.get("model", "").lower() else None


def _calibration(points: pd.DataFrame) -> dict[str, Any]:
    """Errors are over the validations under which trials were run, not those that were repeated."""
    errors_deg = points.loc[points["decision"] != "repeated", "error_deg"].dropna()
    if errors_deg.empty:
        return {}
    return {
        "CalibrationCount": points["validation"].nunique(),
        "AverageCalibrationError": round(errors_deg.mean(), 3),
        "MaximalCalibrationError": round(errors_deg.max(), 3),
    }
