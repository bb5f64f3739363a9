"""What the README, the JSON files and the columns of gazelab's BIDS output say."""

import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import pandas as pd

from analysis.dataset.bids.manifest import DERIVATIVE
from analysis.dataset.bids.tsv import one_line
from analysis.dataset.schema import EVENT_TABLES, TABLES
from analysis.dataset.tables import DatasetInfo
from stimuli_tools.common.names import free_names
from stimuli_tools.common.stored import versions
from stimuli_tools.geometry import Screen

BIDS_VERSION = "1.11.0"
SIMULATED = "Simulated data: no person's gaze or answers."

PHYSIO_EVENTS = {
    "Columns": ["onset", "duration", "trial_type", "message"],
    "Description": "The eye's events, and the start of each phase of a trial",
    "OnsetSource": "timestamp",
    "duration": {"Description": "Duration within the phase", "Units": "s"},
    "trial_type": {
        "Description": "The kind of eye movement",
        "Levels": {name: f"A {name}" for name in EVENT_TABLES},
    },
    "message": {"Description": "The trial and the phase that begin here"},
}

_RESPONSE_TIMES = ("response_rt_ms", "search_rt_ms", "rating_rt_ms")
"""The first of these that a run has is its response_time."""

Described = tuple[pd.DataFrame, dict[str, Any]]

# BIDS gives these columns a meaning or a vocabulary that a user's column need not have.
_RESERVED = {
    "participants": {
        "participant_id",
        "sex",
        "handedness",
        "species",
        "strain",
        "strain_rrid",
        "HED",
    },
    "trials": {"onset", "duration", "trial_type", "response_time", "stim_file", "channel", "HED"},
}
_UNIT_OF_ENDING = {"ms": "ms", "px": "pixel", "deg": "deg", "hz": "Hz"}


def description(info: DatasetInfo, dataset_type: str) -> dict[str, Any]:
    return {
        "Name": f"{info.title} (simulated data)" if info.simulated else info.title,
        "BIDSVersion": BIDS_VERSION,
        "DatasetType": dataset_type,
        "GeneratedBy": [{"Name": "gazelab", "Version": versions()["gazelab"]}],
    }


def readme(info: DatasetInfo) -> str:
    equipment = [f"- {name.replace('_', ' ')}: {value}" for name, value in info.equipment.items()]
    paragraphs = [
        info.title,
        SIMULATED if info.simulated else "",
        "Eye-tracking data in BIDS, written by gazelab. Each participant has a physio file "
        "for each task and eye, and an events file with one row for each trial. Gaze is in pixels "
        "from the top left of the screen. The tracker pauses between trials, and the rows of a "
        "pause hold n/a.",
        f"{DERIVATIVE.as_posix()} has the study as plain tables, with the fixations, saccades, "
        "validations and each trial's phases. Its screen_areas.tsv says which item and area lay "
        "where on the screen, and when. The images are not included.",
        "\n".join(info.notes),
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
    """The sidecar of one eye's samples. `validations` are those of its run."""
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
        "pupil_size": {"Description": pupil, "Units": equipment.get("pupil_unit", "arbitrary")},
        **{name: {"Description": "A further column of the recording"} for name in further},
        "Manufacturer": _manufacturer(info),
        "ManufacturersModelName": None if info.simulated else model,
        "SoftwareVersions": equipment.get("software"),
        "EyeTrackingMethod": _method(equipment.get("technology")),
        "CalibrationType": equipment.get("calibration"),
        **_calibration(validations[validations["eye"] == eye]),
    }


def _method(technology: str | None) -> str | None:
    """BIDS writes P–CR for tracking by the pupil and a corneal reflection."""
    if technology and re.search(r"corneal reflection|\bCR\b", technology):
        return "P–CR"
    return technology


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


def participants_table(participants: pd.DataFrame, labels: Mapping[str, str]) -> Described:
    """participants.tsv, in which `participant` is the ID as it was typed."""
    reserved = _RESERVED["participants"]
    if "age" in participants and participants["age"].dtype.kind not in "iuf":
        ages = pd.to_numeric(participants["age"], errors="coerce")
        participants = participants.assign(age=ages, age_answer=participants["age"])
    table, sidecar = _described(participants, "participants", reserved)
    table.insert(0, "participant_id", "sub-" + participants["participant"].map(labels))
    if "age" in table:
        sidecar["age"] = {"Description": "Age", "Units": "year"}
    return table, sidecar


def trials_table(trials: pd.DataFrame, info: DatasetInfo) -> Described:
    """The columns of an events or beh file. Its name says the participant and the task."""
    own = trials.drop(columns=["participant", "task"])
    table, sidecar = _described(own, "trials", _RESERVED["trials"])
    table.insert(0, "trial_type", trials["kind"])
    filled = [name for name in _RESPONSE_TIMES if name in trials and trials[name].notna().any()]
    rt_column = filled[0] if filled else _RESPONSE_TIMES[-1]
    table.insert(1, "response_time", pd.to_numeric(trials[rt_column], errors="coerce") / 1000)
    sidecar["trial_type"] = {"Description": TABLES["trials"]["kind"].description}
    sidecar["response_time"] = {
        "Description": f"{rt_column} in seconds: from the onset of the screen that was answered",
        "Units": "s",
    }
    if "rating" in table and info.rating_of != "privacy":
        sidecar["rating"] = {"Description": f"A rating; what it rates: {info.rating_of}"}
    elif "rating" in table:
        top = info.scale.levels
        sidecar["rating"] = {"Description": f"From 1 (very private) to {top} (very safe)"}
    return table, sidecar


def _described(table: pd.DataFrame, of: str, reserved: Collection[str]) -> Described:
    columns: dict[str, pd.Series] = {}
    sidecar = {}
    # A sidecar's own fields begin with a capital, and lie beside the columns' descriptions.
    taken = {*reserved, "TaskName", "StimulusPresentation"}
    for name in table.columns[table.notna().any()]:
        written = one_line(name)
        written = free_names([written], {*taken, *columns}).get(written, written)
        columns[written] = table[name]
        ours = TABLES[of].get(name)
        sidecar[written] = {"Description": ours.description if ours else "The study's own column"}
        if ours and (unit := _UNIT_OF_ENDING.get(name.rpartition("_")[2])):
            sidecar[written]["Units"] = unit
    return pd.DataFrame(columns), sidecar
