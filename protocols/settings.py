"""Everything in study.toml that shapes a session."""

from pydantic import Field

from protocols.display.settings import Appearance
from protocols.quality import Quality
from protocols.questionnaire import Questionnaire
from protocols.session_settings import SessionSettings
from protocols.tasks import Tasks
from protocols.texts import Texts
from stimuli_tools.common.scale import Scale
from stimuli_tools.common.settings import Settings
from stimuli_tools.design import Design


class ProtocolSettings(Settings):
    """A session cannot be resumed once any of these has changed."""

    seed: int = Field(1, ge=0)
    """Fixes the choice of images, and each participant's order of tasks and trials."""
    session: SessionSettings = SessionSettings()
    design: Design = Design()
    scale: Scale = Scale()
    tasks: Tasks = Tasks()
    quality: Quality = Quality()
    texts: Texts = Texts()
    questionnaire: Questionnaire = Questionnaire()
    appearance: Appearance = Appearance()
