"""What a session stores: a header, and then one record for each thing that happened."""

import hashlib
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, BeforeValidator, Field

from protocols.planning.planned import SessionPlan
from protocols.steps.answers import Value as Value
from protocols.storage.migrations import upgrade_plan
from protocols.tracker.settings import CalibrationType
from stimuli_tools.catalogue import Picture
from stimuli_tools.common.settings import Scale, Sparse
from stimuli_tools.geometry import Screen
from stimuli_tools.layout import Stimulus

FORMAT_VERSION = 3

Source = str
"""A name in `protocols.tracker.kinds.TRACKERS`."""
Conditions = dict[str, Any]
"""The settings, lists and files that a visit runs under. `study.design.conditions` has the keys."""
Decision = Literal["passed", "repeated", "overridden", "excluded", "not enforced"]
_StoredPlan = Annotated[SessionPlan, BeforeValidator(upgrade_plan)]


class Header(BaseModel, frozen=True):
    """Written once, before anything is shown."""

    format_version: int = FORMAT_VERSION
    participant: str
    simulated: bool
    """Whether the gaze or the answers come from anything but a person at a real tracker."""
    conditions: Conditions
    """Those of the first visit. A resumption goes on under them."""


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
    plan: _StoredPlan
    design_version: int = 1
    """The number that the conditions had in this copy of the study."""


def recording_prefix(token: str) -> str:
    """The six characters with which the names of a session's recordings begin."""
    return np.base_repr(int.from_bytes(hashlib.sha256(token.encode()).digest()), 36)[-6:]


class Started(BaseModel, frozen=True):
    """A run began: the first, or a resumption."""

    event: Literal["started"] = "started"
    time: str
    versions: dict[str, str]
    equipment: dict[str, str] = {}
    visit: _StoredPlan | None = None
    """The plan of a later visit that begins with this run."""
    conditions: Conditions | None = None
    design_version: int | None = None
    """Those of that visit."""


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


class ShownPhase(Sparse, frozen=True):
    """One screen of a finished trial, as the display timed it."""

    phase: str
    step: str
    """Its step's name, or that of its page. A page that is shown again is a new phase."""
    is_measured: bool = False
    onset_ms: float
    """From the first measured phase."""
    duration_ms: float
    dropped_frames: int = 0
    stimulus: str | None = None
    """The ID of its items' arrangement, if it is measured."""


class PlayedSound(Sparse, frozen=True):
    """One sound of a finished trial."""

    phase: str
    sound: str
    """The ID of its file in the plan's pictures, or else its pitch in words."""
    tone_hz: float | None = None
    onset_ms: float
    """From its phase's onset."""
    duration_ms: float
    underrun: bool = False


class ItemFlips(Sparse, frozen=True):
    """For each flip of a phase, an item's top left corner if it moves, and its frame if any."""

    name: str
    image: str
    x_px: tuple[int, ...] = ()
    y_px: tuple[int, ...] = ()
    frames: tuple[int, ...] = ()


class ShownFlips(BaseModel, frozen=True):
    """Every flip of a phase in which something moves or is a video."""

    phase: str
    times_ms: tuple[float, ...]
    """From the phase's onset."""
    items: tuple[ItemFlips, ...]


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
    later_stimuli: tuple[Stimulus, ...] = ()
    """The same for its further measured screens."""
    pictures: dict[str, Picture] = {}
    """The texts and shapes in those that were drawn as the trial ran, and so have no file."""
    phases: tuple[ShownPhase, ...] = ()
    """Empty in formats 1 and 2, and for a trial that was recovered from its recording."""
    sounds: tuple[PlayedSound, ...] = Field((), exclude_if=lambda sounds: not sounds)
    flips: tuple[ShownFlips, ...] = Field((), exclude_if=lambda flips: not flips)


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
