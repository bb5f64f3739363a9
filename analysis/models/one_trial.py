"""One trial from the user's own program, as a dataset, so that it is measured as in training."""

from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd

from analysis.dataset.schema import SAMPLES, TRIAL_KEY
from analysis.dataset.tables import Dataset, DatasetInfo
from analysis.events.settings import EventSettings
from analysis.models.from_samples import stimulus_events
from stimuli_tools.common.errors import InputError

_KEY = {"participant": "new", "task": "free_viewing", "trial": 1}
_LATEST_START_MS = 1000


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
                tables = stimulus_events(samples, info.screen, settings)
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
    if not (eyes := [eye for eye in ("left", "right") if f"{eye}_x_px" in samples]):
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
