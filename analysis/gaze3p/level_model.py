"""The saved model that gives the probability of each privacy level from gaze alone."""

import os
import warnings
import zipfile
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, fields
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

import numpy as np
import pandas as pd
from pydantic import BaseModel

from analysis.dataset.sample_events import events_of_samples
from analysis.dataset.schema import SAMPLES, TRIAL_KEY
from analysis.dataset.screens import screens_of
from analysis.dataset.store import load_dataset
from analysis.dataset.tables import Dataset, DatasetInfo
from analysis.events.settings import EventSettings
from analysis.features.exclusion import is_main
from analysis.features.settings import FeatureSettings
from analysis.features.table import FEATURES, trial_features
from analysis.gaze3p.level_probabilities import CalibratedLevels, fit_levels
from analysis.gaze3p.migrations import as_model_measured, with_its_pupil_settings
from analysis.models.inputs import feature_matrix
from stimuli_tools.common.errors import GazelabWarning, InputError, some
from stimuli_tools.common.settings import validate
from stimuli_tools.common.stored import check_version, versions
from stimuli_tools.geometry import Screen

MODEL_FILE = "level_model.skops"
FORMAT_VERSION = 2
_FITTED = [field.name for field in fields(CalibratedLevels)]
_DURATION_TOLERANCE = 1.25
_KEY = {"participant": "new", "task": "free_viewing", "trial": 1}
_LATEST_START_MS = 1000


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
    """What it was trained on, and the settings that its features need."""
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
        dataset = as_model_measured(dataset, self.info.format_version)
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
            By default, that of the training data, or of its last trial if they differ.
        duration_ms
            How long the stimulus was shown; by default, as long as its samples or events last.

        Returns
        -------
        pandas.Series
            The columns of `predict`, without the trial key.
        """
        info = DatasetInfo(screen=screen or self.info.screen, simulated=self.info.simulated)
        tables = {"fixations": fixations, "saccades": saccades, "blinks": blinks}
        events = {name: table for name, table in tables.items() if table is not None}
        with one_trial_dataset(info, samples, events, duration_ms, self.info.events) as dataset:
            return self.predict(dataset).drop(columns=TRIAL_KEY).astype(float).iloc[0].rename(None)

    def to_bytes(self) -> bytes:
        """Save the model. It holds no participant's ID or trial.

        Returns
        -------
        bytes
            The skops file that `load_model` reads.
        """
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
        names, differences = np.array(self.info.feature_names), []
        absent = np.isnan(values).all(axis=0)
        if absent.mean() > 2 / 3:
            raise InputError(
                f"The data give only {np.count_nonzero(~absent)} of the model's {len(names)} "
                f"features, and lack {some(names[absent], 4)}. Bring samples or saccades as well "
                "as fixations, and the screen's geometry."
            )
        # Without a blink there is no blink duration, which says nothing against the data.
        lacking = names[absent & (names != "blink_duration_mean_ms")]
        if len(lacking):
            differences.append(f"they lack {some(lacking, 4)}, taken as typical")
        z = self._levels.standardised(values)
        usual = 3 + 7 / np.sqrt(len(z))  # One trial may lie far out by itself; a study may not.
        far = names[np.abs(np.median(z, axis=0)) > usual]
        if len(far):
            differences.append(f"they are far out in {some(far, 4)}")
        trained_ms = self.info.stimulus_duration_ms
        if trained_ms and (durations_ms > 0).any():
            shown_ms = durations_ms[durations_ms > 0].median()
            if max(shown_ms / trained_ms, trained_ms / shown_ms) > _DURATION_TOLERANCE:
                differences.append(f"trials last {shown_ms:.0f} ms, not {trained_ms:.0f}")
        trained_with = self.info.events.detector
        detector = of_data.provenance.get("events", {}).get("detector", trained_with)
        if detector != trained_with:
            differences.append(
                f"their events come from the detector '{detector}', not '{trained_with}'"
            )
        if self.info.simulated and not of_data.simulated:
            differences.append("they are real, and the model learnt from simulated data")
        if differences:
            warnings.warn(
                "The probabilities may not hold, because these data differ from the training "
                f"data: {'; '.join(differences)}.",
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
        screen=screens_of(trials[-1:], of_data.screen)[0],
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

    Returns
    -------
    LevelModel
        Ready to predict.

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
    info = validate(ModelInfo, with_its_pupil_settings(stored), file)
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


@contextmanager
def one_trial_dataset(
    info: DatasetInfo,
    samples: pd.DataFrame | None,
    events: Mapping[str, pd.DataFrame],
    duration_ms: float | None,
    settings: EventSettings,
) -> Iterator[Dataset]:
    """The arguments are those of `LevelModel.predict_trial`."""
    tables = {name: _of_one_trial(name, table) for name, table in events.items()}
    if "fixations" in tables:
        _require("fixations", tables["fixations"], ["start_ms", "duration_ms", "x_px", "y_px"])
    elif samples is None:
        raise InputError("predict_trial needs the trial's samples, or its fixations.")
    with TemporaryDirectory(prefix="gazelab-") as folder:
        files = {}
        if samples is not None:
            samples = _tidy_samples(samples, duration_ms)
            files = {"new": Path(folder) / "samples.parquet"}
            samples.to_parquet(files["new"], index=False)
            if "fixations" not in tables:
                shown = samples[samples["phase"] == "stimulus"]
                tables = events_of_samples(shown, info.screen, settings)
                if settings.detector == "tracker":  # Ours stands in, which the model must know.
                    info = info.model_copy(
                        update={"provenance": {"events": {"detector": "adaptive"}}}
                    )
            duration_ms = (
                duration_ms or samples.loc[samples["phase"] == "stimulus", "time_ms"].max()
            )
        trials = pd.DataFrame([_KEY | {"stimulus_duration_ms": duration_ms}])
        yield Dataset.from_tables(info, {"trials": trials, **tables}, files)


def _of_one_trial(name: str, table: pd.DataFrame) -> pd.DataFrame:
    if len(table.filter(TRIAL_KEY).columns) and len(table.filter(TRIAL_KEY).drop_duplicates()) > 1:
        raise InputError(f"The {name} are of several trials. Pass one, or use predict().")
    return table.assign(**_KEY)


def _require(name: str, table: pd.DataFrame, columns: list[str]) -> None:
    if missing := [column for column in columns if column not in table]:
        raise InputError(
            f"The {name} have no column '{missing[0]}'. They need: {', '.join(columns)}."
        )


def _tidy_samples(samples: pd.DataFrame, duration_ms: float | None) -> pd.DataFrame:
    samples = _of_one_trial("samples", samples)
    eyes = [eye for eye in ("left", "right") if f"{eye}_x_px" in samples]
    if not eyes:
        _require("samples", samples, ["time_ms", "x_px", "y_px"])
        names, eyes = ("x_px", "y_px", "pupil"), ["left"]
        samples = samples.rename(columns={name: f"left_{name}" for name in names})
    _require("samples", samples, ["time_ms", *(f"{eye}_y_px" for eye in eyes)])
    samples = samples.sort_values("time_ms", kind="stable", ignore_index=True)
    time_ms = samples["time_ms"]
    if "phase" not in samples:
        phases = [time_ms < 0, time_ms < (duration_ms or np.inf)]
        samples["phase"] = np.select(phases, ["fixation", "stimulus"], "rating")
    shown_ms = time_ms[samples["phase"] == "stimulus"]
    if shown_ms.empty or shown_ms.min() > _LATEST_START_MS:
        raise InputError(
            "The samples have none in the first second of the stimulus. time_ms must count from "
            "its onset: subtract the onset from the tracker's times."
        )
    wanted = [name for name in SAMPLES if name.startswith(tuple(eyes))]
    return samples.reindex(columns=[*TRIAL_KEY, "phase", "time_ms", *wanted]).assign(
        tracker_ms=time_ms
    )
