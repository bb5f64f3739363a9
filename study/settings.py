"""study.toml, composed of the settings that each package owns."""

from typing import Literal

from analysis.settings import AnalysisSettings
from protocols.observer.effects import Simulation
from protocols.registration import PanelTexts, RegisteredSettings, ValidationSettings


class StudySettings(RegisteredSettings):
    """The study: what participants go through, and how it is analysed.

    These are the design of Gaze3P (Elfares et al.). A line that you delete keeps its value here.
    """

    format_version: Literal[1] = 1
    title: str = "Eye-tracking study"
    simulation: Simulation = Simulation()
    analysis: AnalysisSettings = AnalysisSettings()
    validation: ValidationSettings = ValidationSettings()
    panel: PanelTexts = PanelTexts()
