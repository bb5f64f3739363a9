"""A made-up study, with settings small enough for tests."""

from dataclasses import replace

import pytest

from analysis.privacy.settings import LearningSettings, PrivacySettings
from analysis.sections.context import Context
from analysis.settings import AnalysisSettings
from stimuli_tools.common.errors import is_installed

needs_opacus = pytest.mark.skipif(not is_installed("opacus"), reason="needs the deep extra")
LEARNING = LearningSettings(image_px=8, components=12, steps=15, max_copies=8)


def small_context(dataset, workers=None, **privacy):
    settings = PrivacySettings(**{"repeats": 2, "learning": LEARNING} | privacy)
    context = Context(dataset, AnalysisSettings(privacy=settings))
    return replace(context, workers=workers) if workers else context
