"""study.toml and rig.toml, composed of the settings that each package owns."""

from typing import Literal

from analysis.settings import AnalysisSettings
from stimuli_tools.common.scale import Scale
from stimuli_tools.common.settings import Settings
from stimuli_tools.design import Design, TaskNeeds
from stimuli_tools.geometry import GAZE3P_SCREEN, Rect, Screen


class StudySettings(Settings):
    """The study."""

    format_version: Literal[1] = 1
    title: str = "Perceived privacy"
    seed: int = 1
    design: Design = Design()
    scale: Scale = Scale()
    analysis: AnalysisSettings = AnalysisSettings()

    def task_needs(self) -> dict[str, TaskNeeds]:
        return {"free_viewing": TaskNeeds(50, 3, 4, 1), "search": TaskNeeds(50, 3, 4, 4)}


class Rig(Settings):
    """The lab."""

    format_version: Literal[1] = 1
    screen: Screen = GAZE3P_SCREEN

    @property
    def calibrated_area(self) -> Rect:
        return self.screen.central_area(0.63, 0.88)

    def equipment(self) -> dict[str, str]:
        return {}
