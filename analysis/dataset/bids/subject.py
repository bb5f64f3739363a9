"""One participant's folder: samples, eye movements and trials, for each task and run."""

from dataclasses import dataclass
from itertools import pairwise
from pathlib import Path
from typing import cast

import numpy as np
import pandas as pd
import polars as pl

from analysis.dataset.bids import sidecars
from analysis.dataset.bids.manifest import Stretch, WrittenRun
from analysis.dataset.bids.tables import trials_table
from analysis.dataset.bids.tsv import write_json, write_packed, write_tsv
from analysis.dataset.schema import SAMPLES
from analysis.dataset.tables import DatasetInfo
from analysis.io.recording import EYES
from stimuli_tools.geometry import Screen


@dataclass(frozen=True)
class Subject:
    """One participant's share of a dataset."""

    participant: str
    label: str
    task_labels: dict[str, str]
    info: DatasetInfo
    trials: pd.DataFrame
    events: pd.DataFrame
    """Fixations, saccades and blinks, told apart by ``trial_type``."""
    calibrations: pd.DataFrame
    samples_file: Path | None


def write_subject(subject: Subject, root: Path) -> list[WrittenRun]:
    """Write the folder, and return its runs in the order of the participant's samples."""
    folder = root / f"sub-{subject.label}" / "beh"
    folder.mkdir(parents=True)
    samples = pd.read_parquet(subject.samples_file) if subject.samples_file else None
    runs = [] if samples is None or samples.empty else _runs(samples, subject.trials)
    written: list[WrittenRun] = []
    for rows in runs:
        task = rows["task"].iloc[0]
        number = 1 + sum(run.task == task for run in written)
        stem = folder / f"sub-{subject.label}_task-{subject.task_labels[task]}_run-{number:02}"
        written.append(_write_run(subject, rows, stem, root))
    with_samples = {(run.task, stretch.trial) for run in written for stretch in run.stretches}
    is_written = subject.trials.set_index(["task", "trial"]).index.isin(with_samples)
    for task, trials in subject.trials[~is_written].groupby("task"):
        stem = folder / f"sub-{subject.label}_task-{subject.task_labels[task]}"
        table, columns = trials_table(trials, subject.info)
        write_tsv(table, Path(f"{stem}_beh.tsv"))
        write_json({"TaskName": task} | columns, Path(f"{stem}_beh.json"))
    return written


def _changes(rows: pd.DataFrame, names: list[str]) -> np.ndarray:
    """The rows at which one of these columns changes, from 0 to the number of rows."""
    changed = np.zeros(len(rows) - 1, bool)
    for name in names:
        changed |= np.diff(pd.factorize(rows[name])[0]) != 0
    return np.concatenate([[0], np.flatnonzero(changed) + 1, [len(rows)]])


def _runs(samples: pd.DataFrame, trials: pd.DataFrame) -> list[pd.DataFrame]:
    """Split where the task, the recording or the rate changes, or the clock does not go on."""
    edges = _changes(samples, ["task", "trial"])
    firsts = samples.iloc[edges[:-1]][["task", "trial"]].astype({"task": "str"})
    about = firsts.merge(trials, "left", on=["task", "trial"])
    tracker_ms = samples["tracker_ms"].to_numpy()
    restarts = np.flatnonzero(np.diff(tracker_ms) <= 0) + 1
    edges = np.union1d(edges[_changes(about, ["task", "recording", "rate_hz"])], restarts)
    return [samples.iloc[start:stop] for start, stop in pairwise(edges)]


def _write_run(subject: Subject, rows: pd.DataFrame, stem: Path, root: Path) -> WrittenRun:
    task = rows["task"].iloc[0]
    edges = _changes(rows, ["trial", "phase"])
    firsts = rows.iloc[edges[:-1]].assign(rows=np.diff(edges))
    firsts = firsts.assign(onset_ms=firsts["tracker_ms"] - firsts["time_ms"])
    trials = subject.trials[subject.trials["task"] == task].set_index("trial", drop=False)
    trials = trials.loc[firsts["trial"].unique()]
    _write_trials(subject, trials, firsts, rows["tracker_ms"].iloc[0], stem)

    rate_hz = trials["rate_hz"].iloc[0]
    if not rate_hz > 0:
        rate_hz = round(1000 / np.median(np.diff(rows["tracker_ms"]))) if len(rows) > 1 else 1
    offered = [eye for eye in EYES if f"{eye}_x_px" in rows]
    eyes = [eye for eye in offered if rows.filter(regex=f"^{eye}_").notna().any(axis=None)]
    files = {}
    for number, eye in enumerate(eyes or offered[:1], start=1):
        start = f"{stem}_recording-eye{number}"
        further = further_columns(rows.columns, eye, is_first=number == 1)
        names = ["tracker_ms", f"{eye}_x_px", f"{eye}_y_px", f"{eye}_pupil", *further]
        write_packed(pl.from_pandas(rows.reindex(columns=names)), Path(f"{start}_physio.tsv.gz"))
        about = sidecars.physio(
            subject.info, task, eye, float(rate_hz), further, subject.calibrations
        )
        write_json(about, Path(f"{start}_physio.json"))
        write_packed(_movements(subject, firsts, eye), Path(f"{start}_physioevents.tsv.gz"))
        write_json({"TaskName": task} | sidecars.PHYSIO_EVENTS, Path(f"{start}_physioevents.json"))
        files[eye] = Path(f"{start}_physio.tsv.gz").relative_to(root).as_posix()
    stretches = firsts[list(Stretch.model_fields)].astype(object)
    return WrittenRun(
        participant=subject.participant,
        task=task,
        files=files,
        stretches=stretches.where(stretches.notna(), None).to_dict("records"),
        dtypes={name: dtype.name for name, dtype in rows.dtypes.items()},
    )


def further_columns(names: pd.Index, eye: str, *, is_first: bool) -> list[str]:
    """An eye's file takes its own further columns, and the first eye's those of neither."""
    others = tuple(f"{other}_" for other in EYES if other != eye)
    return [
        name
        for name in names
        if name not in SAMPLES
        and (name.startswith(f"{eye}_") or (is_first and not name.startswith(others)))
    ]


def _write_trials(
    subject: Subject, trials: pd.DataFrame, firsts: pd.DataFrame, zero_ms: float, stem: Path
) -> None:
    """One row for each trial, from the onset of its stimulus for as long as that was shown."""
    first = firsts.groupby("trial")[["onset_ms", "tracker_ms"]].first()
    table, columns = trials_table(trials, subject.info)
    table.insert(0, "onset", (first["onset_ms"].fillna(first["tracker_ms"]) - zero_ms) / 1000)
    table.insert(1, "duration", trials["stimulus_duration_ms"] / 1000)
    write_tsv(table.round({"onset": 7, "duration": 7}), Path(f"{stem}_events.tsv"))
    write_json(
        sidecars.task(cast(Screen, subject.info.screen), trials["task"].iloc[0]) | columns,
        Path(f"{stem}_events.json"),
    )


def _movements(subject: Subject, firsts: pd.DataFrame, eye: str) -> pl.DataFrame:
    events = subject.events
    events = events[(events["task"] == firsts["task"].iloc[0]) & (events["eye"].fillna(eye) == eye)]
    onsets_ms = firsts.groupby("trial")["onset_ms"].first()
    onset_ms = events["trial"].map(onsets_ms).astype(float) + events["start_ms"]
    movements = events.assign(onset=onset_ms, duration=(events["duration_ms"] / 1000).round(7))
    phases = firsts["phase"].astype("str").fillna("none")
    messages = "trial " + firsts["trial"].astype("str") + " phase " + phases
    table = pd.concat(
        [pd.DataFrame({"onset": firsts["tracker_ms"], "message": messages}), movements]
    ).dropna(subset="onset")
    return pl.from_pandas(
        table.sort_values("onset", kind="stable")[sidecars.PHYSIO_EVENTS["Columns"]]
    )
