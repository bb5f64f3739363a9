"""What a level from 0 to 100 means for each use: by default, or by an audit's findings."""

from pathlib import Path

from pydantic import BaseModel, Field

from analysis.streams.tracks import Kind
from stimuli_tools.common.stored import load_json

FORMAT_VERSION = 1
SLIDER_FILE, MASK_FILE = "slider.json", "mask.npz"


class Range(BaseModel, frozen=True):
    """A mechanism with ``{}`` for one parameter, and that parameter at levels 0 and 100."""

    template: str
    weakest: float = Field(gt=0, allow_inf_nan=False)
    strongest: float = Field(gt=0, allow_inf_nan=False)

    def at(self, level: float) -> str:
        """Each step of the slider multiplies the parameter by the same factor."""
        return fill(self.template, self.weakest * (self.strongest / self.weakest) ** (level / 100))


class Slider(BaseModel, frozen=True):
    """The ranges of one use."""

    ranges: dict[Kind, Range]
    caution: str | None = None
    """What the audit said, if it found nothing that protects."""


class Sliders(BaseModel, frozen=True):
    """The sliders of an audit, by use."""

    format_version: int = FORMAT_VERSION
    uses: dict[str, Slider]


def fill(template: str, value: float) -> str:
    return template.replace("{}", f"{value:.3g}")


def load_sliders(audit: Path) -> Sliders:
    return load_json(audit / SLIDER_FILE, Sliders, FORMAT_VERSION)


# The paper's choices, with smoothing rounded afterwards, since alone it can be undone exactly.
_GAZE = "smoothing:window_s={}+spatial:step_deg=1"
_BODY = {
    "casual": Range(template="smoothing:window_s={}+spatial:step_m=0.05", weakest=0.1, strongest=2),
    "competitive": Range(template="spatial:step_m={}", weakest=0.01, strongest=0.05),
}
DEFAULTS = {
    "casual": Slider(
        ranges={"gaze": Range(template=_GAZE, weakest=0.03, strongest=0.3), "body": _BODY["casual"]}
    ),
    "competitive": Slider(
        ranges={
            "gaze": Range(template=_GAZE, weakest=0.03, strongest=0.15),
            "body": _BODY["competitive"],
        }
    ),
}
