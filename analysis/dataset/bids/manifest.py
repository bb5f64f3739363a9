"""What gazelab notes about its own BIDS output, to replace it and to read it back."""

from pathlib import Path

from pydantic import BaseModel

from stimuli_tools.common.stored import load_json

FORMAT_VERSION = 2
"""Format 1 is the same without `gaps`, since its physio files had no rows for pauses."""
DERIVATIVE = Path("derivatives/gazelab")
"""Holds the tidy dataset's tables, for which BIDS has no place, without the samples."""
MANIFEST = DERIVATIVE / "manifest.json"


class PhaseRows(BaseModel):
    """Consecutive rows of a run that belong to one phase of one trial."""

    trial: int
    phase: str | None
    rows: int
    onset_ms: float | None
    """The stimulus onset on the tracker's clock."""


class WrittenRun(BaseModel):
    """The samples of one task while the tracker's clock ran forward at one rate."""

    participant: str
    task: str
    files: dict[str, str]
    """The physio file of each eye, from the dataset's root."""
    stretches: list[PhaseRows]
    gaps: list[tuple[int, int]] = []
    """The rows that fill time without samples: after how many samples, and how many rows."""
    dtypes: dict[str, str]
    """The columns of the participant's samples, in order."""


class BidsManifest(BaseModel):
    """The files that gazelab wrote."""

    format_version: int = FORMAT_VERSION
    files: list[str]
    editable: dict[str, str]
    """Hashes of the files that authors fill in, which a later export keeps once they differ."""
    runs: list[WrittenRun]


def is_gazelab_bids(path: Path) -> bool:
    """Whether `path` is the root of a dataset from `write_bids`."""
    return (path / MANIFEST).is_file()


def load_manifest(root: Path) -> BidsManifest:
    return load_json(root / MANIFEST, BidsManifest, FORMAT_VERSION)
