"""Settings of `analysis.features`."""

from typing import Literal

from pydantic import Field

from stimuli_tools.common.settings import Settings


class FeatureSettings(Settings):
    """Measures of each trial."""

    preferred_eye: Literal["left", "right"] = "left"
    """Each trial is measured on one eye: this one, unless the other was tracked clearly better."""
    grid_cell_px: float = Field(200, ge=1)
    """Side of the square cells over which entropy and scanpath similarity are computed."""
    pupil_padding_ms: float = Field(100, ge=0, le=1000)
    """Pupil size is discarded for this long before and after a blink, when the lid covers it."""
    pupil_max_gap_ms: float = Field(750, ge=0)
    """Gaps in pupil size up to this length, padding included, are interpolated."""
    pupil_baseline_ms: float = Field(200, ge=20)
    """The baseline is the pupil size over this time at the end of the phase before the stimulus."""


class ExclusionSettings(Settings):
    """Which trials and participants are left out. Decide before you look at the results."""

    max_attention_failed: int = Field(1, ge=0)
    """A participant who fails more attention checks is left out."""
    max_participant_data_loss: float = Field(0.3, ge=0, le=1)
    """A participant whose main trials lack more of their gaze is left out; 1 keeps everyone."""
    max_trial_data_loss: float = Field(0.4, ge=0, le=1)
    """A trial that lacks more of its gaze is left out; 1 keeps them all."""
    max_error_deg: float = Field(1.5, gt=0)
    """Trials after a validation with a larger mean error are left out."""
    keep_repeated_trials: bool = False
    """Keep trials whose stimulus had already been seen before an interruption."""
