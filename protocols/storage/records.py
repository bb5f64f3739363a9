"""What a session stores: a header, and then one record for each thing that happened."""

import hashlib
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field

from protocols.planning.planned import SessionPlan
from protocols.steps.answers import Value as Value
from protocols.tracker.targets import CalibrationType
from stimuli_tools.common.scale import Scale
from stimuli_tools.geometry import Screen
from stimuli_tools.layout import Stimulus

FORMAT_VERSION = 2

Source = str
"""A name in `protocols.tracker.kinds.TRACKERS`."""
Decision = Literal["passed", "repeated", "overridden", "excluded", "not enforced"]


class Header(BaseModel, frozen=True):
    """Written once, before anything is shown."""

    format_version: int = FORMAT_VERSION
    participant: str
    simulated: bool
    """Whether the gaze or the answers come from anything but a person at a real tracker."""
    conditions: dict[str, Any]
    """The settings, screen and stimulus hashes, which must be the same when resuming."""


class SessionHeader(Header, frozen=True):
    """The header of an eye-tracking session."""

    source: Source
    token: str
    """Sets this session's file names apart from all others on the Host PC."""
    block: int
    seat: int
    screen: Screen
    scale: Scale
    synthetic_stimuli: bool
    observer: dict[str, float] = {}
    """The seed and effect of a simulated observer."""
    plan: SessionPlan


def recording_prefix(token: str) -> str:
    """The six characters with which the names of a session's recordings begin."""
    return np.base_repr(int.from_bytes(hashlib.sha256(token.encode()).digest()), 36)[-6:]


class Started(BaseModel, frozen=True):
    """A run began: the first, or a resumption."""

    event: Literal["started"] = "started"
    time: str
    versions: dict[str, str]
    equipment: dict[str, str] = {}
    visit: SessionPlan | None = None
    """The plan of a later visit that begins with this run."""


class Answered(BaseModel, frozen=True):
    """A question was answered; None means "prefer not to say"."""

    event: Literal["answered"] = "answered"
    question: str
    answer: Value


class RecordingOpened(BaseModel, frozen=True):
    """A tracker file is about to be opened."""

    event: Literal["recording_opened"] = "recording_opened"
    name: str
    rate_hz: int
    eyes: tuple[str, ...]


class RecordingSaved(BaseModel, frozen=True):
    """A tracker file has arrived whole in the session's folder."""

    event: Literal["recording_saved"] = "recording_saved"
    name: str
    file: str
    sha256: str | None = None


class PointQuality(BaseModel, frozen=True):
    """One eye at one validation target; None where the eye was not seen."""

    point: int
    eye: str
    target_x_px: float
    target_y_px: float
    gaze_x_px: float | None
    gaze_y_px: float | None
    error_deg: float | None
    rms_s2s_deg: float | None
    std_deg: float | None
    data_loss: float


class Validated(BaseModel, frozen=True):
    """A validation, and what followed from it."""

    event: Literal["validated"] = "validated"
    recording: str
    tracker_ms: float
    reason: str
    """Why the tracker was calibrated."""
    points: tuple[PointQuality, ...]
    decision: Decision
    calibration_type: CalibrationType = "HV13"


class Shown(BaseModel, frozen=True):
    """A trial's stimulus is about to appear."""

    event: Literal["shown"] = "shown"
    task: str
    trial: int


class NotShown(BaseModel, frozen=True):
    """The trial was given up before its stimulus did appear."""

    event: Literal["not_shown"] = "not_shown"
    task: str
    trial: int


class Finished(BaseModel, frozen=True):
    """A trial was answered. Its values are columns of trials.csv."""

    event: Literal["finished"] = "finished"
    task: str
    trial: int
    recording: str | None = None
    times_shown: int
    values: dict[str, Value]
    stimulus: Stimulus | None = None
    """What a task in Python showed, if that was not what its rehearsal had shown."""


class Ended(BaseModel, frozen=True):
    """Nothing is left to do. With a reason, the participant is excluded."""

    event: Literal["ended"] = "ended"
    exclusion_reason: str | None = None


Record = Annotated[
    Started
    | Answered
    | RecordingOpened
    | RecordingSaved
    | Validated
    | Shown
    | NotShown
    | Finished
    | Ended,
    Field(discriminator="event"),
]
