"""The ``[analysis]`` part of study.toml."""

import os
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from pydantic import BaseModel, create_model

from analysis.events.settings import EventSettings
from analysis.features.settings import ExclusionSettings, FeatureSettings
from analysis.models.settings import PredictionSettings
from analysis.registration import PaperSettings
from analysis.stats.settings import StatisticsSettings
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.files import STUDY_FILE
from stimuli_tools.common.settings import load_toml

if TYPE_CHECKING:  # Reading the settings should not wait for pandas.
    from analysis.dataset.tables import Dataset


class AnalysisSettings(PaperSettings):
    """How recordings become findings. These may change at any time, also after the last session."""

    events: EventSettings = EventSettings()
    """How samples become fixations, saccades and blinks."""
    features: FeatureSettings = FeatureSettings()
    """How a trial is measured."""
    exclusion: ExclusionSettings = ExclusionSettings()
    """The limits beyond which trials and participants are left out."""
    statistics: StatisticsSettings = StatisticsSettings()
    """The tests, and your own models."""
    prediction: PredictionSettings = PredictionSettings()
    """The classifiers and profiles."""


class MeasuringSettings(BaseModel):
    """The groups of ``[analysis]`` that measuring reads. They never depend on an extension."""

    events: EventSettings = EventSettings()
    features: FeatureSettings = FeatureSettings()
    exclusion: ExclusionSettings = ExclusionSettings()


S = TypeVar("S", AnalysisSettings, MeasuringSettings)
SettingsOrFile = AnalysisSettings | str | os.PathLike[str] | None


def read_settings(study_file: Path, kind: type[S]) -> S:
    """Read ``[analysis]`` from a study.toml, and nothing else."""
    whole = create_model("StudyFile", analysis=(kind, kind()))
    return dict(load_toml(study_file, whole))["analysis"]


def checked_dataset(data: object) -> "Dataset":
    from analysis.dataset.tables import Dataset

    if not isinstance(data, Dataset):
        raise InputError(
            f"Give a Dataset, not a {type(data).__name__}. load_dataset opens a folder."
        )
    return data


def settings_for(data: "Dataset", given: SettingsOrFile, kind: type[S]) -> S:
    """The `given` settings or study.toml, or else those of the study that holds the dataset."""
    folder = checked_dataset(data).folder.absolute()
    if isinstance(given, AnalysisSettings):
        return kind(**dict(given))
    if not isinstance(given, str | os.PathLike | None):
        raise InputError(
            f"settings is a {type(given).__name__}. Give the path of a study.toml, or settings "
            "such as AnalysisSettings(exclusion={'max_trial_data_loss': 0.5})."
        )
    if given is None and folder.name == "data" and (folder.parent / STUDY_FILE).is_file():
        given = folder.parent / STUDY_FILE
    return kind() if given is None else read_settings(Path(given), kind)
