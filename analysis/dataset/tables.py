"""A tidy dataset in memory."""

import sys
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel

from analysis.dataset import selection
from analysis.dataset.schema import DTYPE_OF_TYPE, FORMAT_VERSION, TABLES
from stimuli_tools.common.notes import counted, some
from stimuli_tools.common.scale import Scale
from stimuli_tools.geometry import Screen


class DatasetInfo(BaseModel, frozen=True):
    """What the tables do not say."""

    format_version: int = FORMAT_VERSION
    title: str = "gazelab dataset"
    identity: str | None = None
    """Travels with the dataset when it is copied, renamed or made again. Saving gives it one."""
    simulated: bool = False
    screen: Screen | None = None
    """None if the physical geometry is unknown; it is never guessed."""
    resolution_px: tuple[int, int] | None = None
    """Width and height, which a recording may give even where `screen` is unknown."""
    scale: Scale = Scale()
    rating_of: str = "privacy"
    """What `rating` rates. Only ratings of privacy are whole numbers on the `scale` for certain."""
    equipment: dict[str, str] = {}
    """What is known of: model, software, technology, head_restraint, lighting, calibration,
    pupil_measure (area or diameter), latency."""
    provenance: dict[str, Any] = {}
    """How it was made: command, versions, input files, and the event settings under `events`."""
    notes: tuple[str, ...] = ()
    """What a reader of the results should know."""


@dataclass(frozen=True, repr=False)
class Dataset:
    """The tables of a study. Each has all of its columns, empty where nothing is known.

    They are pandas DataFrames: ``participants``, ``trials``, ``images``, ``image_attributes``,
    ``aois``, ``placements``, ``fixations``, ``saccades``, ``blinks``, ``calibrations`` and
    ``messages``. Their order and index mean nothing, except that events without a ``start_ms``
    are taken in the order of their rows.

    Examples
    --------
    >>> import analysis
    >>> data = analysis.example_dataset()
    >>> data.trials.groupby("condition").size().to_dict()
    {'cluttered': 48, 'plain': 48}
    """

    info: DatasetInfo
    participants: pd.DataFrame
    trials: pd.DataFrame
    images: pd.DataFrame
    image_attributes: pd.DataFrame
    aois: pd.DataFrame
    placements: pd.DataFrame
    fixations: pd.DataFrame
    saccades: pd.DataFrame
    blinks: pd.DataFrame
    calibrations: pd.DataFrame
    sample_files: Mapping[str, Path] = field(default_factory=dict)
    """The Parquet file of each participant who has samples."""
    folder: Path = Path()
    """What the paths in ``images.file`` are relative to."""
    messages: pd.DataFrame = field(default_factory=lambda: conform("messages", pd.DataFrame()))
    is_selection: bool = False
    """The sample files may hold trials that are no part of this dataset."""

    def __repr__(self) -> str:
        tasks = self.trials["task"].value_counts().sort_index()
        people = pd.concat([self.participants["participant"], self.trials["participant"]])
        own = [
            c
            for name in ("participants", "trials")
            for c in self.tables[name]
            if c not in TABLES[name]
        ]
        lines = [
            f"Dataset {self.info.title!r}{' (simulated)' * self.info.simulated}",
            f"{counted(people.nunique(), 'participant')}, {counted(len(self.trials), 'trial')}: "
            + _some([f"{task} {count:,}" for task, count in tasks.items()]),
            f"{len(self.fixations):,} fixations, {len(self.saccades):,} saccades, "
            f"{len(self.blinks):,} blinks; "
            f"samples of {counted(len(self.sample_files), 'participant')}",
            f"{len(self.images):,} images, {len(self.aois):,} areas",
            f"Your columns: {_some(own)}",
        ]
        if count := len(self.info.notes):
            lines.append(f"Notes on how it was made: {count}, in info.notes")
        return "\n  ".join(lines)

    @classmethod
    def from_tables(
        cls,
        info: DatasetInfo,
        tables: Mapping[str, pd.DataFrame],
        sample_files: Mapping[str, Path] | None = None,
        folder: Path = Path(),
    ) -> "Dataset":
        """Build a dataset from whichever tables and columns there are."""
        if info.format_version == 1:
            info = info.model_copy(update={"format_version": FORMAT_VERSION})
            tables = {name: _from_format_1(name, table) for name, table in tables.items()}
        whole = {name: conform(name, tables.get(name, pd.DataFrame())) for name in TABLES}
        return cls(info=info, sample_files=sample_files or {}, folder=folder, **whole)

    @property
    def tables(self) -> dict[str, pd.DataFrame]:
        return {name: getattr(self, name) for name in TABLES}

    def samples(self, participant: str) -> pd.DataFrame | None:
        """Read one participant's samples, or return None if there are none."""
        path = self.sample_files.get(participant)
        if path is None:
            return None
        samples = pd.read_parquet(path)
        if self.is_selection:
            return samples[selection.of_trials(samples, self.trials)].reset_index(drop=True)
        return samples

    def select(self, trials: str | pd.Series | pd.DataFrame) -> "Dataset":
        """Return a dataset of some trials, with every table following.

        Parameters
        ----------
        trials
            A condition on the columns of the trials and their participants, as
            `pandas.DataFrame.query` takes it, with ``@name`` for a variable of yours. A trial
            without a ``kind`` counts as main. Or a table with the keys of the trials to keep, such
            as some rows of `trial_table`. Or True or False for each row of ``trials``.

        Examples
        --------
        >>> import analysis
        >>> data = analysis.example_dataset()
        >>> some = data.select("condition == 'plain' and participant <= 'p02'")
        >>> len(some.participants), len(some.trials), len(some.images), len(some.fixations)
        (2, 12, 6, 96)
        """
        if isinstance(trials, str):
            caller = sys._getframe(1)
            kept = selection.matching(self.tables, trials, {**caller.f_globals, **caller.f_locals})
        elif isinstance(trials, pd.Series):
            kept = selection.marked(self.trials, trials)
        else:
            kept = selection.of_trials(self.trials, trials)
        tables = selection.following(self.tables, self.trials[kept])
        people = set(tables["trials"]["participant"])
        files = {name: path for name, path in self.sample_files.items() if name in people}
        return replace(self, sample_files=files, is_selection=True, **tables)

    def in_order(self) -> "Dataset":
        """The same dataset with each table sorted by its key, and indexed from 0."""
        return replace(self, **{n: selection.in_order(n, t) for n, t in self.tables.items()})

    def noting(self, *notes: str) -> "Dataset":
        """The same dataset with these among its ``info.notes``."""
        together = tuple(dict.fromkeys([*self.info.notes, *notes]))
        return replace(self, info=self.info.model_copy(update={"notes": together}))

    def image_files(self) -> dict[str, Path]:
        """The file of each image that is on this machine."""
        named = self.images.dropna(subset="file")
        paths = {row.image: (self.folder / row.file).resolve() for row in named.itertuples()}
        return {image: path for image, path in paths.items() if path.is_file()}


def _some(names: list[str]) -> str:
    return some(str(name)[:40] for name in names) or "none"


def conform(name: str, table: pd.DataFrame) -> pd.DataFrame:
    """Give a table the schema's columns, types and order. Further columns follow them."""
    columns = TABLES[name]
    further = [column for column in table.columns if column not in columns]
    dtypes = {column: DTYPE_OF_TYPE[spec.type] for column, spec in columns.items()}
    table = table.reindex(columns=[*columns, *further]).astype(dtypes).reset_index(drop=True)
    if name == "trials" and (table["rating"].dropna() % 1 == 0).all():
        table["rating"] = table["rating"].astype("Int64")  # The levels of a scale stay whole.
    return table


def _from_format_1(name: str, table: pd.DataFrame) -> pd.DataFrame:
    """A user's column may have a name that is ours now. It gets ``var_`` if it does not fit."""
    column = {"trials": "visit", "participants": "session_duration_s"}.get(name)
    if column in table and table[column].dtype.kind != "i":
        return table.rename(columns={column: f"var_{column}"})
    return table
