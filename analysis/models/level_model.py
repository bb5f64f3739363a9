"""The saved model that gives the probability of each privacy level from gaze alone."""

import os
import warnings
import zipfile
from dataclasses import dataclass, fields, replace
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.store import load_dataset
from analysis.dataset.tables import Dataset, DatasetInfo
from analysis.events.settings import EventSettings
from analysis.features.exclusion import is_main
from analysis.features.settings import FeatureSettings
from analysis.features.table import FEATURES, trial_features
from analysis.models.calibrated import CalibratedLevels, feature_matrix, fit_levels
from analysis.models.one_trial import one_trial_dataset
from stimuli_tools.common.errors import GazelabWarning, InputError
from stimuli_tools.common.notes import some
from stimuli_tools.common.settings import validate
from stimuli_tools.common.stored import check_version
from stimuli_tools.common.versions import versions
from stimuli_tools.geometry import Screen

MODEL_FILE = "level_model.skops"
FORMAT_VERSION = 2
"""A model of format 1 was trained on durations that included cut fixations and saccades."""
_FITTED = [field.name for field in fields(CalibratedLevels)]
_DURATION_TOLERANCE = 1.25


class ModelInfo(BaseModel, frozen=True):
    """What a level model was trained on, and the settings that its features need."""

    format_version: int = FORMAT_VERSION
    feature_names: tuple[str, ...]
    n_levels: int
    highest_private: int
    features: FeatureSettings
    events: EventSettings
    screen: Screen | None
    stimulus_duration_ms: float | None
    simulated: bool
    n_participants: int
    n_trials: int
    versions: dict[str, str]


@dataclass(frozen=True)
class LevelModel:
    """Gives calibrated probabilities of each rating. Open one with `load_model`.

    They hold for new people who are recorded and instructed as the training participants were.
    A `GazelabWarning` says when the data plainly differ from those.
    """

    info: ModelInfo
    _levels: CalibratedLevels

    def predict(
        self, data: Dataset | str | os.PathLike[str], *, all_trials: bool = False
    ) -> pd.DataFrame:
        """Predict the trials of a dataset. Its ratings, if it has any, are not read.

        Parameters
        ----------
        data
            A dataset, its folder, or a study folder.
        all_trials
            Also predict search, practice and attention trials, which the model was not made for.
            By default: the main trials of free viewing, or of all tasks if there is no such task.

        Returns
        -------
        pandas.DataFrame
            The trial key, then ``level`` (the most likely), ``expected_level``, ``p_private``, and
            ``p_1``, ``p_2``, ... which sum to 1. All are missing for a trial without fixations.
        """
        dataset = data if isinstance(data, Dataset) else load_dataset(data)
        if self.info.format_version == 1:
            uncut = {n: dataset.tables[n].assign(clipped=False) for n in ("fixations", "saccades")}
            dataset = replace(dataset, **uncut)
        trials = dataset.trials
        in_task = trials["task"] == "free_viewing"
        wanted = (is_main(trials) & (in_task | ~in_task.any())) | all_trials
        features = trial_features(dataset, self.info.features)[wanted].reset_index(drop=True)
        measured = features["fixation_count"] > 0
        if not measured.any():
            raise InputError("No trial to predict has a fixation. Check that gaze was recorded.")
        values = feature_matrix(features[measured], list(self.info.feature_names))
        self._check(values, trials.loc[wanted, "stimulus_duration_ms"], dataset.info)
        predictions = self._tidy(self._levels.probabilities(values), features.index[measured])
        return features[TRIAL_KEY].join(predictions)

    def predict_trial(
        self,
        samples: pd.DataFrame | None = None,
        *,
        fixations: pd.DataFrame | None = None,
        saccades: pd.DataFrame | None = None,
        blinks: pd.DataFrame | None = None,
        screen: Screen | None = None,
        duration_ms: float | None = None,
    ) -> pd.Series:
        """Predict one trial, from its samples or its events, and return one row of `predict`.

        Parameters
        ----------
        samples
            ``time_ms`` from stimulus onset, and ``x_px``, ``y_px`` and ``pupil`` (NaN when lost),
            or those of each eye as in a dataset: ``left_x_px``, ... Samples before 0 give the
            pupil's baseline. Without a ``phase`` column, the rest count as the stimulus phase.
        fixations, saccades, blinks
            With a dataset's columns; fixations need ``start_ms``, ``duration_ms``, ``x_px`` and
            ``y_px``. Without them, events are detected in the samples as they were for training.
        screen
            By default, that of the training data.
        duration_ms
            How long the stimulus was shown; by default, as long as its samples or events last.
        """
        info = DatasetInfo(screen=screen or self.info.screen, simulated=self.info.simulated)
        tables = {"fixations": fixations, "saccades": saccades, "blinks": blinks}
        events = {name: table for name, table in tables.items() if table is not None}
        with one_trial_dataset(info, samples, events, duration_ms, self.info.events) as dataset:
            return self.predict(dataset).drop(columns=TRIAL_KEY).astype(float).iloc[0].rename(None)

    def to_bytes(self) -> bytes:
        """The skops file that `load_model` reads. It holds no participant's ID or trial."""
        import skops.io  # It takes seconds, as it loads torch and Dask.

        fitted = {name: getattr(self._levels, name) for name in _FITTED}
        stored = self.info.model_dump(mode="json") | fitted
        return skops.io.dumps(stored, compression=zipfile.ZIP_DEFLATED)

    def _tidy(self, probabilities: np.ndarray, index: pd.Index) -> pd.DataFrame:
        levels = np.arange(1, self.info.n_levels + 1)
        columns = {
            "level": pd.array(levels[probabilities.argmax(axis=1)], "Int64"),
            "expected_level": probabilities @ levels,
            "p_private": probabilities[:, : self.info.highest_private].sum(axis=1),
            **{f"p_{level}": probabilities[:, level - 1] for level in levels},
        }
        return pd.DataFrame(columns, index)

    def _check(self, values: np.ndarray, durations_ms: pd.Series, of_data: DatasetInfo) -> None:
        names, doubts = np.array(self.info.feature_names), []
        absent = np.isnan(values).all(axis=0)
        if absent.mean() > 2 / 3:
            raise InputError(
                f"The data give only {np.count_nonzero(~absent)} of the model's {len(names)} "
                f"features, and lack {some(names[absent], 4)}. Bring samples or saccades as well "
                "as fixations, and the screen's geometry."
            )
        # Without a blink there is no blink duration, which says nothing against the data.
        if len(lacking := names[absent & (names != "blink_duration_mean_ms")]):
            doubts.append(f"they lack {some(lacking, 4)}, taken as typical")
        z = self._levels.standardised(values)
        usual = 3 + 7 / np.sqrt(len(z))  # One trial may lie far out by itself; a study may not.
        if len(far := names[np.abs(np.median(z, axis=0)) > usual]):
            doubts.append(f"they are far out in {some(far, 4)}")
        trained_ms = self.info.stimulus_duration_ms
        if trained_ms and (durations_ms > 0).any():
            shown_ms = durations_ms[durations_ms > 0].median()
            if max(shown_ms / trained_ms, trained_ms / shown_ms) > _DURATION_TOLERANCE:
                doubts.append(f"trials last {shown_ms:.0f} ms, not {trained_ms:.0f}")
        trained_with = self.info.events.detector
        detector = of_data.provenance.get("events", {}).get("detector", trained_with)
        if detector != trained_with:
            doubts.append(f"their events come from the detector '{detector}', not '{trained_with}'")
        if self.info.simulated and not of_data.simulated:
            doubts.append("they are real, and the model learnt from simulated data")
        if doubts:
            warnings.warn(
                "The probabilities may not hold, because these data differ from the training "
                f"data: {'; '.join(doubts)}.",
                GazelabWarning,
                stacklevel=3,
            )


def train_level_model(
    trials: pd.DataFrame,
    feature_names: list[str],
    of_data: DatasetInfo,
    *,
    highest_private: int,
    features: FeatureSettings,
    events: EventSettings,
    seed: int,
) -> LevelModel:
    """Fit on the rated `trials`. The settings are those under which they were measured."""
    trials = trials.dropna(subset="rating")
    durations_ms = trials["stimulus_duration_ms"].dropna()
    info = ModelInfo(
        feature_names=tuple(feature_names),
        n_levels=of_data.scale.levels,
        highest_private=highest_private,
        features=features,
        events=of_data.provenance.get("events") or events,
        screen=of_data.screen,
        stimulus_duration_ms=durations_ms.median() if len(durations_ms) else None,
        simulated=of_data.simulated,
        n_participants=trials["participant"].nunique(),
        n_trials=len(trials),
        versions=versions("scikit-learn", "skops"),
    )
    return LevelModel(info, fit_levels(trials, feature_names, info.n_levels, seed))


def load_model(path: str | os.PathLike[str]) -> LevelModel:
    """Open the level model that `gazelab analyze` saved. No code in the file is run.

    Parameters
    ----------
    path
        The file ``level_model.skops``, the results folder that holds it, or its study.

    Examples
    --------
    >>> from analysis.models import load_model
    >>> model = load_model("my-study")
    >>> model.predict("my-study").columns[:6].tolist()
    ['participant', 'task', 'trial', 'level', 'expected_level', 'p_private']
    """
    file = _model_file(Path(path))
    stored = _read(file)
    check_version(file, stored, FORMAT_VERSION)
    info = validate(ModelInfo, stored, file)
    if missing := [name for name in _FITTED if name not in stored]:
        raise InputError(f"{file}: it is damaged, and has no {missing[0]}. Restore your backup.")
    if unknown := [name for name in info.feature_names if name not in FEATURES]:
        raise InputError(
            f"{file}: it uses the feature '{unknown[0]}', which this gazelab does not compute. "
            "If an extension adds it, name the model by its study's folder. Otherwise run "
            "`gazelab analyze` on its training data again."
        )
    return LevelModel(info, CalibratedLevels(**{name: stored[name] for name in _FITTED}))


def _model_file(path: Path) -> Path:
    for file in (path, path / MODEL_FILE, path / "results" / MODEL_FILE):
        if file.is_file():
            return file
    raise InputError(
        f"{path}: there is no model here. `gazelab analyze` saves results/{MODEL_FILE} "
        "for a dataset with ratings."
    )


def _read(file: Path) -> Any:
    import skops.io

    try:
        return skops.io.load(file)
    except skops.io.exceptions.UntrustedTypesFoundException:
        raise InputError(
            f"{file}: it holds objects that are no part of a gazelab model, so it is not opened. "
            f"Use a {MODEL_FILE} from `gazelab analyze`."
        ) from None
    except (zipfile.BadZipFile, KeyError, ValueError, TypeError, EOFError):
        raise InputError(
            f"{file}: it is not a gazelab model, or it is damaged. Use a {MODEL_FILE} from "
            "`gazelab analyze`."
        ) from None
