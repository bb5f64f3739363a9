"""Columns and their values as a sentence names them."""

from analysis.features.table import FEATURES
from analysis.stats import apa

_SHORT_UNITS = ("ms", "px", "deg", "deg/s", "Hz", "bits", "%")
_DESCRIPTIONS = {
    "dwell_ms": "Dwell time",
    "first_fixation_ms": "Time to the first fixation",
    "dwell_share": "The share of dwell",
    "first_pass_ms": "First-pass time",
    "first_fixation_duration_ms": "First fixation duration",
    "gaze_duration_ms": "Gaze duration",
    "go_past_ms": "Go-past time",
    "skipped": "The rate of skipping",
    "regression_out": "The rate of regressions",
    "saccade_latency_ms": "Saccade latency",
    "saccade_correct": "The share of correct first saccades",
    "rating": "The rating",
    "rating_rt_ms": "Response time",
    "response_rt_ms": "Response time",
    "correct": "Accuracy",
}


def describe(feature: str) -> str:
    """Name a column in words."""
    if feature in FEATURES:
        return FEATURES[feature].description
    return _DESCRIPTIONS.get(feature, feature)


def unit_of(feature: str) -> str:
    if feature in FEATURES:
        return FEATURES[feature].unit
    return "ms" if feature.endswith("_ms") else ""


def with_unit(text: str, feature: str) -> str:
    """Add a column's unit, where that is a short word."""
    unit = unit_of(feature)
    return f"{text}{'' if unit == '%' else ' '}{unit}" if unit in _SHORT_UNITS else text


def in_unit(value: float, feature: str) -> str:
    return with_unit(apa.measure(value), feature)
