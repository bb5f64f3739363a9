"""rig.toml: the lab's equipment."""

from typing import Literal

from pydantic import Field

from protocols.display.settings import Monitor
from protocols.speaker import SoundSettings
from protocols.tracker.settings import TrackerSettings
from protocols.triggers import TriggerSettings
from stimuli_tools.common.settings import Settings
from stimuli_tools.geometry import Rect, Screen


class Lab(Settings):
    """What no tracker can tell, for the methods paragraph."""

    model: str | None = Field(None, examples=["SR Research EyeLink 1000 Plus, desktop mount"])
    head_restraint: str | None = Field(None, examples=["chin rest"])
    lighting: str | None = Field(None, examples=["constant ceiling light, no daylight"])
    latency: str | None = Field(None, examples=["12 ms from flip to light, by photodiode"])


class Rig(Settings):
    """The lab's equipment. Run `gazelab check` after any change."""

    format_version: Literal[1] = 1
    screen: Screen
    monitor: Monitor = Monitor()
    tracker: TrackerSettings = TrackerSettings()
    triggers: TriggerSettings = TriggerSettings()
    sound: SoundSettings = SoundSettings()
    lab: Lab = Lab()

    @property
    def calibrated_area(self) -> Rect:
        return self.screen.central_area(*self.tracker.calibration_area)

    def equipment(self) -> dict[str, str]:
        return self.lab.model_dump(exclude_none=True)
