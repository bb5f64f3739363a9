"""Settings of `analysis.stats`."""

from typing import Literal

from pydantic import Field

from stimuli_tools.common.settings import Settings


class StatisticsSettings(Settings):
    """Statistical tests."""

    primary_feature: str = "fixation_duration_mean_ms"
    """The column of features.csv that your hypothesis is about. The report leads with it."""
    alpha: float = Field(0.05, gt=0, lt=0.5)
    """The significance level. Intervals cover 1 - alpha."""
    correction: Literal["holm", "bonferroni", "fdr_bh"] = "holm"
    """Across features: holm, bonferroni, or fdr_bh (Benjamini-Hochberg, the most lenient)."""
    bootstrap_resamples: int = Field(1000, ge=100, le=100_000)
    """For the intervals of epsilon-squared and r."""
