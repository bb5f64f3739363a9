"""The exports of other trackers' software, each as a description of its columns."""

from dataclasses import dataclass

from analysis.importing.units import Units


@dataclass(frozen=True)
class Format:
    """What a program calls its columns. A unit in brackets after a name does not matter."""

    name: str
    telling: tuple[str, ...]
    """Columns of which any one shows that a table comes from this program."""
    columns: dict[str, str]
    """Its name for each of ours; several, in order of preference, are separated by bars."""
    units: Units
    ignored: str
    """A pattern for the columns that say nothing of the study."""
    resolution: tuple[str, ...] = ()
    """The columns that hold the screen's width and height."""
    area_hit: str | None = None
    """A pattern for the columns that hold 1 where gaze is in the area that its group names."""
    no_stimulus: str | None = None
    """What stands for the stimulus outside the trials."""
    fixations_on_image: bool = False
    """Whether a fixation's position counts from the corner of the image, not of the screen."""
    file_endings: tuple[str, ...] = ()
    """What it appends to the participant's name to name a file."""


def _each_eye(**columns: str) -> dict[str, str]:
    """Columns for both eyes, from names with {eye} for left or right, and {e} for l or r."""
    return {
        f"{eye}_{ours}": theirs.format(eye=eye, e=eye[0])
        for eye in ("left", "right")
        for ours, theirs in columns.items()
    }


TOBII_STUDIO = Format(
    "Tobii Studio",
    telling=(
        *("GazeEventType", "MappedFixationPointX", "GazePointXLeft", "StudioProjectName"),
        *("GazePointX (ADCSpx)", "GazePointLeftX (ADCSpx)", "FixationPointX (MCSpx)"),
    ),
    columns={
        "participant": "ParticipantName|Participant|Subject",
        "stimulus": "MediaName|StimuliName",
        "time_ms": "RecordingTimestamp|Timestamp",
        "x_px": "GazePointX",
        "y_px": "GazePointY",
        **_each_eye(
            x_px="GazePoint{eye}X|GazePointX{eye}",
            y_px="GazePoint{eye}Y|GazePointY{eye}",
            pupil="Pupil{eye}",
            validity="Validity{eye}",
        ),
        "event": "GazeEventType",
        "event_index": "FixationIndex",
        "duration_ms": "GazeEventDuration|FixationDuration",
        "fixation_x_px": "FixationPointX (MCSpx)|MappedFixationPointX",
        "fixation_y_px": "FixationPointY (MCSpx)|MappedFixationPointY",
        "message": "StudioEvent|Event",
        "message_value": "StudioEventData|Descriptor",
        "image_x_px": "MediaPosX",
        "image_y_px": "MediaPosY",
        "image_width_px": "MediaWidth",
        "image_height_px": "MediaHeight",
    },
    units=Units(),
    ignored=r"Export|Studio|Recording(?!Name)|Fixation|Saccad|Absolute|Relative|Gaze|Strict|EyePos"
    r"|Cam|Distance|Mouse|KeyPress|External|Event|Local|EyeTracker|IRMarker|Pupil|Segment|Scene"
    r"|AOI|DateTime|Microsecond|Mapped|Raw|Number|Data\d|StimuliID|WebGroup|Presentation",
    resolution=("RecordingResolution", "Screen resolution"),
    area_hit=r"AOI\[(.+)\]Hit",
    no_stimulus="No Media",
    fixations_on_image=True,
)

TOBII_PRO_LAB = Format(
    "Tobii Pro Lab",
    telling=(
        *("Participant name", "Presented Stimulus name", "Eye movement type"),
        *("Gaze point X", "Gaze point left X", "Fixation point X"),
    ),
    columns={
        "participant": "Participant name",
        "stimulus": "Presented Stimulus name|Presented Media name",
        "time_ms": "Recording timestamp",
        "x_px": "Gaze point X",
        "y_px": "Gaze point Y",
        "pupil": "Pupil diameter filtered",
        **_each_eye(
            x_px="Gaze point {eye} X",
            y_px="Gaze point {eye} Y",
            pupil="Pupil diameter {eye}",
            validity="Validity {eye}",
        ),
        "event": "Eye movement type",
        "event_index": "Eye movement type index",
        "duration_ms": "Gaze event duration|Eye movement event duration",
        "fixation_x_px": "Fixation point X",
        "fixation_y_px": "Fixation point Y",
        "message": "Event",
        "message_value": "Event value",
        "image_x_px": "Presented Media position X",
        "image_y_px": "Presented Media position Y",
        "image_width_px": "Presented Media width",
        "image_height_px": "Presented Media height",
    },
    units=Units(time="ms or us", duration="ms"),
    ignored=r"Project|Export|Recording (?!name)|Computer|Eye|Gaze|Pupil|Fixation|Mouse|Average"
    r"|Original|AOI|Ungrouped|Client|Viewport|Full page|Gyro|Accel|Mapped|Assisted|Manually",
    resolution=("Recording resolution width", "Recording resolution height"),
    area_hit=r"AOI hit \[(?:.* - )?(.+)\]",
    no_stimulus="Eyetracker Calibration",
)

TOBII_SDK = Format(
    "Tobii SDK",
    telling=("LGazePos2dx",),
    columns={
        "time_ms": "Time",
        **_each_eye(
            x_px="{e}GazePos2dx", y_px="{e}GazePos2dy", pupil="{e}PupilDm", validity="{e}Validity"
        ),
    },
    units=Units(time="us", position="share"),
    ignored=r"[LR](Eye|Gaze)Pos|RelTimestamp",
)

GAZEPOINT = Format(
    "GazePoint",
    telling=("FPOGX", "BPOGX", "LPOGX"),
    columns={
        "stimulus": "MEDIA_NAME",
        "time_ms": "TIME",
        "x_px": "BPOGX",
        "y_px": "BPOGY",
        "validity": "BPOGV",
        **_each_eye(
            x_px="{e}POGX",
            y_px="{e}POGY",
            validity="{e}POGV",
            pupil="{e}PMM|{e}PD",
            pupil_validity="{e}PMMV|{e}PV",
        ),
        "event_index": "FPOGID",
        "start_ms": "FPOGS",
        "duration_ms": "FPOGD",
        "fixation_x_px": "FPOGX",
        "fixation_y_px": "FPOGY",
        "fixation_validity": "FPOGV",
        "aoi": "AOI",
        "message": "USER",
    },
    units=Units(time="s", position="share"),
    ignored=r"MEDIA_ID|CNT|TIME|C[XYS]$|KBS?$|[LR](P|EYE)[A-Z]*$|BK|DIAL|GSR|HR|IBI|TTL|PIX|SACCADE_"
    r"|VID_FRAME|WEB_",
    file_endings=("_all_gaze", "_fixations"),
)

FORMATS = (TOBII_STUDIO, TOBII_PRO_LAB, TOBII_SDK, GAZEPOINT)
"""Studio comes first: without their blanks, some of Pro Lab's names are Studio's too."""
