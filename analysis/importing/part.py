"""What one input file adds to a dataset, and how that lies in the cache."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal

import pandas as pd
from pydantic import BaseModel

from stimuli_tools.geometry import Screen


class PartInfo(BaseModel):
    """What a part's tables do not say."""

    path: Path
    kind: Literal["fixations", "saccades", "samples", "recording", "session"]
    """The first three are tables; a session is a recording that gazelab made."""
    columns_seen: list[str] = []
    samples_of: list[str] = []
    """The participants who have samples, in the order of their files."""
    has_own_fixations: bool = False
    """Whether its samples came with their software's fixations."""
    gaze_bounds: tuple[float, ...] | None = None
    """The screen in the coordinates of its messages."""
    screen: Screen | None = None
    resolution_px: tuple[int, int] | None = None
    equipment: dict[str, str] = {}
    simulated: bool = False
    notes: list[str] = []
    sha256: str = ""


@dataclass
class Part:
    """Tables in the dataset's schema, whose trial numbers hold within this part only."""

    info: PartInfo
    tables: dict[str, pd.DataFrame]
    folder: Path = field(default_factory=Path)

    def samples_file(self, participant: str) -> Path:
        return self.folder / f"{self.info.samples_of.index(participant)}.samples"

    def save(self) -> None:
        for name, table in self.tables.items():
            table.to_parquet(self.folder / f"{name}.parquet", index=False)
        (self.folder / "part.json").write_text(self.info.model_dump_json(), encoding="utf-8")

    @classmethod
    def load(cls, folder: Path) -> "Part":
        info = PartInfo.model_validate_json((folder / "part.json").read_bytes())
        tables = {path.stem: pd.read_parquet(path) for path in sorted(folder.glob("*.parquet"))}
        return cls(info, tables, folder)
