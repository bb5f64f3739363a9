"""What the Host PC is told, and how its replies are read."""

import re
from contextlib import suppress

from protocols.tracker.settings import TrackerSettings
from stimuli_tools.geometry import Screen

_STATUS_CHARS = 79
_SYNONYMS = {
    **dict.fromkeys(("YES", "ON", "TRUE", "DIAMETER"), 1.0),
    **dict.fromkeys(("NO", "OFF", "FALSE", "AREA"), 0.0),
    "LEFT": 1.0,
    "RIGHT": 3.0,
}


def data_filters(*, has_target_data: bool) -> dict[str, str]:
    """Which events and sample fields go into the file, and which over the link."""
    target = ",HTARGET" if has_target_data else ""
    events = "LEFT,RIGHT,FIXATION,SACCADE,BLINK,BUTTON,INPUT"
    return {
        "file_event_filter": f"{events},MESSAGE",
        "link_event_filter": events,
        "file_sample_data": f"LEFT,RIGHT,GAZE,GAZERES,HREF,PUPIL,AREA,STATUS,INPUT{target}",
        "link_sample_data": f"LEFT,RIGHT,GAZE,GAZERES,AREA,STATUS,INPUT{target}",
    }


def host_settings(settings: TrackerSettings, screen: Screen) -> dict[str, str]:
    """The settings in the order in which they are sent."""
    right_mm, top_mm = screen.width_mm / 2, screen.height_mm / 2
    area = "{} {}".format(*settings.calibration_area)
    return {
        # The Host keeps these from whichever experiment ran last.
        "aux_mouse_simulation": "NO",
        "corneal_mode": "YES",
        "heuristic_filter": "1 2",
        "pupil_size_diameter": "NO",
        "binocular_enabled": "YES" if settings.eyes == "both" else "NO",
        **({} if settings.eyes == "both" else {"active_eye": settings.eyes.upper()}),
        "sample_rate": str(settings.rate_hz),
        "screen_pixel_coords": f"0 0 {screen.width_px - 1} {screen.height_px - 1}",
        "screen_phys_coords": f"{-right_mm}, {top_mm}, {right_mm}, {-top_mm}",
        "screen_distance": f"{screen.distance_mm:g}",
        "calibration_area_proportion": area,
        "validation_area_proportion": area,
        "generate_default_targets": "YES",
        # The Host lays its targets out when it gets this one, so it comes after the area.
        "calibration_type": settings.calibration_type,
    }


def status_command(text: str) -> str:
    """A command is a printf format to pylink, and a percent sign in it can crash Python."""
    plain = re.sub(r"[^\w ,.:/()+-]", "_", text, flags=re.ASCII)
    return f"record_status_message '{plain[:_STATUS_CHARS]}'"


def agrees(sent: str, reply: str) -> bool | None:
    """Whether a reply names the value that was sent; None if it is no value of that kind.

    The Host has its own spelling: 1 for YES, more decimals, and two distances for one.
    """
    ours, theirs = _values(sent), _values(reply)
    if not theirs or {type(value) for value in theirs} != {type(ours[0])}:
        return None
    if isinstance(ours[0], str):
        return ours == theirs if len(ours) == len(theirs) else None
    return all(our == their for our, their in zip(ours, theirs, strict=False))


def _values(text: str) -> list[float | str]:
    return [_value(word) for word in text.upper().replace(",", " ").split()]


def _value(word: str) -> float | str:
    with suppress(ValueError):
        return float(f"{float(word):.4g}")
    return _SYNONYMS.get(word, word)
