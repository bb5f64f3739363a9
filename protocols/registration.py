"""What Gaze3P adds to the protocols. No other module of the core imports `protocols.gaze3p`."""

from protocols.gaze3p.observer import PrivacyTendencies as RegisteredTendencies
from protocols.gaze3p.observer import built_in_effects
from protocols.gaze3p.privacy_panel import PanelTexts
from protocols.gaze3p.settings import Gaze3PSettings as RegisteredSettings
from protocols.gaze3p.validation_settings import ValidationSettings
