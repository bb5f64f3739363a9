"""What each section of an analysis hands to the report."""

from dataclasses import dataclass, field

import pandas as pd

from stimuli_tools.common.errors import UnsupportedError as UnsupportedError


@dataclass
class Findings:
    """The results of one section."""

    tables: dict[str, pd.DataFrame] = field(default_factory=dict)
    """Each is saved as ``<name>.csv``."""
    summary: list[str] = field(default_factory=list)
    """A sentence or two for the top of the report. A `Finding` also names its figure."""
    notes: list[str] = field(default_factory=list)
    """What was left out, and why."""
    files: dict[str, bytes] = field(default_factory=dict)
    """Other outputs, such as a model, by file name."""
