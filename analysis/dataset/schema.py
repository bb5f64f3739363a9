"""Every column of the tidy dataset. Tables may hold further columns of the user's."""

from typing import NamedTuple

from stimuli_tools.geometry import Screen

FORMAT_VERSION = 3
AREA_KINDS = ("aoi", "category", "aoi_is_private")
"""The columns by which gaze on areas can be summed up."""
TRIAL_KEY = ["participant", "task", "trial"]
EVENT_TABLES = {kind: f"{kind}s" for kind in ("fixation", "saccade", "blink", "pursuit")}
"""The table of each kind of event."""
DTYPE_OF_TYPE = {"string": "str", "integer": "Int64", "number": "float64", "boolean": "boolean"}
SHIFT_COLUMNS = ["shift_x_px", "shift_y_px"]
STIMULUS = "stimulus"
"""The phase of a trial's first measured step, from whose onset time counts."""
AOI_SEPARATOR = "|"
"""Stands between the names of the areas where a source says that a look lay in several."""
FILE_COLUMNS = {"images": ["file", "video_file"], "sounds": ["file"]}
"""The columns that hold paths, by table."""
SCREEN_COLUMNS = {f"screen_{name}": name for name in Screen.model_fields}
"""The columns of the trials that describe their screen, each with its field of `Screen`."""


def screen_columns(screen: Screen) -> dict[str, float]:
    """The cells with which a trial's row describes its screen."""
    return {column: getattr(screen, name) for column, name in SCREEN_COLUMNS.items()}


class Column(NamedTuple):
    """A column's Frictionless type and its meaning."""

    type: str
    description: str


def _text(description: str) -> Column:
    return Column("string", description)


def _integer(description: str) -> Column:
    return Column("integer", description)


def _number(description: str) -> Column:
    return Column("number", description)


def _flag(description: str) -> Column:
    return Column("boolean", description)


_PARTICIPANT = {"participant": _text("The participant's ID, as it was typed")}
_IMAGE = {"image": _text("The image's ID")}
_KEY = {
    **_PARTICIPANT,
    "task": _text("free_viewing, search, or any other name"),
    "trial": _integer("Counts from 1 within the task, practice and checks included"),
}
_PHASE = {"phase": _text("stimulus, or another part of the trial, such as fixation or rating")}
_NAMED_AREA = {"aoi": _text("The areas that the source says were looked at, joined by |")}
_EVENT = {
    **_KEY,
    **_PHASE,
    "eye": _text("left or right; empty where the source does not say"),
    "start_ms": _number("Start, from stimulus onset"),
    "duration_ms": _number("Duration within the phase"),
}
_EVENT_END = {
    "tracker_start_ms": _number("Start on the tracker's clock"),
    "clipped": _flag("The event was cut at an edge of the phase or of the recording"),
}

TABLES: dict[str, dict[str, Column]] = {
    "participants": {
        **_PARTICIPANT,
        "source": _text("eyelink, mouse, mock or imported"),
        "block": _integer("The block of attributes, from 1"),
        "expert": _flag("Privacy expert by their own account"),
        "complete": _flag("The session ran to its end"),
        "attention_failed": _integer("Attention checks answered wrongly"),
        "excluded": _flag("Excluded during the session, or with `gazelab exclude`"),
        "exclusion_reason": _text("Why they were excluded"),
        "list": _text("The value of the lists' column `list` whose rows they got"),
        "session_start": _text("When the first session began, in ISO 8601"),
        "session_duration_s": _number("How long their sessions took, without interruptions"),
        "design_version": _integer("The version of the study's design at their first visit"),
    },
    "trials": {
        **_KEY,
        "kind": _text("practice, main or attention"),
        "stimulus": _text("What was on the screen; see placements"),
        "target_image": _text("The image that was rated"),
        "attribute": _text("The target's private attribute or safe category"),
        "is_private": _flag("The catalogue's label of the target, not the participant's"),
        "cue": _text("The search cue as it was shown"),
        "correct": _flag("The answer was right: a key, a click on the target, an attention check"),
        "rating": _number("The trial's rating; of privacy, from 1 (very private) to very safe"),
        "rating_rt_ms": _number("From the rating screen's onset to the answer"),
        "search_rt_ms": _number("From the collage's onset to the click"),
        "click_x_px": _number("Search click, from the left of the screen"),
        "click_y_px": _number("Search click, from the top of the screen"),
        "clicked_image": _text("The image under the search click"),
        "timed_out": _flag("The time ran out before an answer"),
        "stimulus_duration_ms": _number("How long the measured steps were really shown"),
        "dropped_frames": _integer("Frames missed while the stimulus was shown"),
        "late_frames": _integer("Frames of its videos that came over a refresh late, or never"),
        "sound_underrun": _flag("The device ran dry during one of its sounds, which had a gap"),
        "drift_deg": _number("Gaze error in the check before the trial"),
        "data_loss": _number("Share of the measured phases without gaze, mean of the eyes"),
        "rate_hz": _number("The tracker's nominal sampling rate"),
        "tracker_onset_ms": _number("Stimulus onset on the tracker's clock"),
        "recording": _text("The file that the gaze comes from"),
        "times_shown": _integer("More than 1 if the stimulus was shown before an interruption"),
        "operator_exclusion": _text("Why the operator excluded this trial, with `gazelab exclude`"),
        "fixation_broken": _flag("Gaze left the place where it had to stay"),
        "looked_away": _flag("The stimulus ended because gaze had left it for until_away_s"),
        "focus_lost": _flag("Another window had the keyboard for a moment; a key may be missed"),
        "ended_task": _flag("The task, or its practice, ended itself after this trial"),
        "visit": _integer("Counts the participant's visits from 1"),
        "aoi_set": _text("The set of areas that lay on the screen, beside those of its images"),
        "design_version": _integer("The version of the study's design that it ran under, from 1"),
        "shift_x_px": _number("How far a correction moved its gaze to the right. Events have it"),
        "shift_y_px": _number("The same, down. Add both to the samples' files, which are raw"),
        "screen_width_px": _integer("Width of its screen; if empty, the dataset's screen holds"),
        "screen_height_px": _integer("Height of its screen"),
        "screen_width_mm": _number("Width of that screen's lit area"),
        "screen_height_mm": _number("Height of that screen's lit area"),
        "screen_distance_mm": _number("From the eyes to the centre of that screen"),
    },
    "phases": {
        **_KEY,
        "phase": _text("As in the events and samples. The first measured one is stimulus"),
        "step": _text("The name of its step, by which the analysis calls it"),
        "is_measured": _flag("Gaze in this phase counts for the trial's features and areas"),
        "onset_ms": _number("From stimulus onset"),
        "duration_ms": _number("How long it really lasted"),
        "dropped_frames": _integer("Frames missed during it"),
        "stimulus": _text("What was on the screen during it; see placements"),
    },
    "images": {
        **_IMAGE,
        "file": _text("Path of the image, relative to this dataset"),
        "width_px": _integer("Width of that file"),
        "height_px": _integer("Height of that file"),
        "attribute": _text("Dominant private attribute, or safe category"),
        "is_private": _flag("The catalogue's label"),
        "luminance": _number("Mean relative luminance, from 0 to 1"),
        "video_file": _text("For a video: its path. `file` is then its first frame"),
        "frame_rate_hz": _number("A video's mean number of frames a second"),
        "duration_ms": _number("A video's length"),
        "source_hash": _text("Start of the SHA-256 of the file that a study's list named"),
    },
    "image_attributes": {**_IMAGE, "attribute": _text("One label of the image")},
    "aois": {
        "image": _text("The image in whose pixels the area is given; empty in an aoi_set"),
        "aoi": _text("The area's name, unique within the image or set, but for keyframes"),
        "shape": _text("rectangle, ellipse or polygon; empty if only its name is known"),
        "x_px": _number("Left edge of the bounding box"),
        "y_px": _number("Top edge of the bounding box"),
        "width_px": _number("Width of the bounding box"),
        "height_px": _number("Height of the bounding box"),
        "points_px": _text("A polygon's corners: x y x y ..."),
        "is_private": _flag("The area holds the private content"),
        "category": _text("What kind of thing it holds, such as face or text"),
        "aoi_set": _text("For an area in screen pixels: the trials with this aoi_set have it"),
        "region": _text("For a word: the regions of several words that hold it, joined by |"),
        "time_ms": _number("For a keyframe of a moving area: its time in the video, or the step"),
    },
    "placements": {
        "stimulus": _text("One arrangement of items"),
        "image": _text("The item's image. Texts and shapes have one too"),
        "x_px": _number("Left edge on the screen"),
        "y_px": _number("Top edge on the screen"),
        "width_px": _number("Width on the screen"),
        "height_px": _number("Height on the screen"),
        "is_target": _flag("The image to find and rate"),
        "name": _text("The item's name. An item that has one is an area under it"),
        "category": _text("What kind of thing the item is"),
        "shape": _text("ellipse for a round item; empty for one that fills its box"),
        "colour": _text("The colour of a shape or a text"),
        "place": _text("What an answer calls the place where the item lay, such as left"),
    },
    "frames": {
        **_KEY,
        **_PHASE,
        "name": _text("An item that moves or is a video, as in placements"),
        "image": _text("That item's image"),
        "time_ms": _number("A flip, from stimulus onset. The row holds until the item's next"),
        "x_px": _number("The item's left edge on the screen; empty if it does not move"),
        "y_px": _number("Its top edge on the screen"),
        "frame": _integer("The video's frame, from 0; empty if it is no video"),
        "video_ms": _number("That frame's own time in the video"),
    },
    "sounds": {
        **_KEY,
        **_PHASE,
        "sound": _text("The file as the study names it, or a tone's pitch"),
        "file": _text("Path of the sound as WAV, relative to this dataset; empty for a tone"),
        "tone_hz": _number("A tone's pitch"),
        "onset_ms": _number("When it began to be heard, from stimulus onset"),
        "duration_ms": _number("How long it really played"),
        "underrun": _flag("The device ran dry during it"),
    },
    "fixations": {
        **_EVENT,
        "x_px": _number("Mean position, from the left of the screen"),
        "y_px": _number("Mean position, from the top of the screen"),
        "pupil": _number("Mean pupil size, in the tracker's arbitrary units"),
        **_EVENT_END,
        **_NAMED_AREA,
    },
    "saccades": {
        **_EVENT,
        "x_px": _number("Start, from the left of the screen"),
        "y_px": _number("Start, from the top of the screen"),
        "end_x_px": _number("End, from the left of the screen"),
        "end_y_px": _number("End, from the top of the screen"),
        "amplitude_deg": _number("Distance from start to end"),
        "peak_velocity_deg_s": _number("Highest speed"),
        **_EVENT_END,
    },
    "blinks": {**_EVENT, **_EVENT_END},
    "pursuits": {
        **_EVENT,
        "x_px": _number("Start, from the left of the screen"),
        "y_px": _number("Start, from the top of the screen"),
        "end_x_px": _number("End, from the left of the screen"),
        "end_y_px": _number("End, from the top of the screen"),
        "amplitude_deg": _number("Distance from start to end"),
        "pupil": _number("Mean pupil size, in the tracker's arbitrary units"),
        **_EVENT_END,
    },
    "calibrations": {
        **_PARTICIPANT,
        "recording": _text("The file during which it was measured"),
        "validation": _integer("Counts the participant's validations from 1"),
        "decision": _text("passed, repeated, overridden, excluded, or the tracker's own verdict"),
        "tracker_ms": _number("When, on the tracker's clock"),
        "point": _integer("Counts the targets from 1"),
        "eye": _text("left or right"),
        "target_x_px": _number("Target, from the left of the screen"),
        "target_y_px": _number("Target, from the top of the screen"),
        "error_deg": _number("Accuracy: distance from gaze to target"),
        "rms_s2s_deg": _number("Precision: RMS distance between successive samples"),
        "std_deg": _number("Precision: standard deviation of the position"),
        "data_loss": _number("Share of samples without gaze"),
        "calibration_type": _text("The calibration's targets: HV13, HV9, HV5 or HV3"),
    },
    "messages": {
        **_KEY,
        "time_ms": _number("From stimulus onset"),
        "text": _text("The message, without the lateness that some begin with"),
    },
}

SAMPLES: dict[str, Column] = {
    **_KEY,
    **_PHASE,
    "time_ms": _number("From stimulus onset"),
    "tracker_ms": _number("On the tracker's clock"),
    **{
        f"{eye}_{name}": _number(f"{eye.capitalize()} eye, if recorded: {meaning}; NaN when lost")
        for eye in ("left", "right")
        for name, meaning in {
            "x_px": "gaze from the left of the screen",
            "y_px": "gaze from the top of the screen",
            "pupil": "pupil size in the tracker's arbitrary units",
        }.items()
    },
    **_NAMED_AREA,
    "tracked": _number("Where the source has areas and no positions: 1 with gaze, 0 when lost"),
}
