"""EDF files."""

from pathlib import Path

from analysis.io.recording import Recording
from stimuli_tools.common.errors import InputError


def read_edf(path: Path) -> Recording:
    raise InputError(f"{path}: convert it with edf2asc.")
