"""A tidy dataset in memory."""

from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import pandas as pd
from pydantic import BaseModel

from analysis.dataset.schema import DTYPE_OF_TYPE, FORMAT_VERSION, TABLES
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


@dataclass(frozen=True)
class Dataset:
    """The tables of a study. Each has all of its columns, empty where nothing is known."""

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
        return None if path is None else pd.read_parquet(path)

    def image_files(self) -> dict[str, Path]:
        """The file of each image that is on this machine."""
        named = self.images.dropna(subset="file")
        paths = {row.image: (self.folder / row.file).resolve() for row in named.itertuples()}
        return {image: path for image, path in paths.items() if path.is_file()}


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
