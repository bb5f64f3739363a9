"""The ``[analysis]`` part of study.toml."""

from pydantic import Field

from analysis.events.settings import EventSettings
from analysis.features.settings import ExclusionSettings, FeatureSettings
from analysis.models.settings import PredictionSettings
from analysis.privacy.settings import PrivacySettings
from analysis.stats.settings import StatisticsSettings
from stimuli_tools.common.settings import Settings


class AnalysisSettings(Settings):
    """How recordings become findings. These may change at any time, also after the last session."""

    highest_private_rating: int | None = Field(None, ge=1, examples=[3])
    """Ratings up to this one count as private. By default, those below the middle of the scale."""
    events: EventSettings = EventSettings()
    features: FeatureSettings = FeatureSettings()
    exclusion: ExclusionSettings = ExclusionSettings()
    statistics: StatisticsSettings = StatisticsSettings()
    prediction: PredictionSettings = PredictionSettings()
    privacy: PrivacySettings = PrivacySettings()
