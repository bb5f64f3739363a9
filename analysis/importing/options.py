"""What the user says about the files to import."""

from dataclasses import dataclass, field

from analysis.events.settings import EventSettings
from analysis.importing.columns import ColumnMap
from stimuli_tools.common.scale import Scale
from stimuli_tools.geometry import Screen

DEFAULT_TASK = "imported"


@dataclass(frozen=True)
class ImportOptions:
    """Everything beside a file's content that decides how it is read."""

    columns: ColumnMap = field(default_factory=ColumnMap)
    screen: Screen | None = None
    resolution_px: tuple[int, int] | None = None
    """The screen's, or what the user gave where its physical size is unknown."""
    scale: Scale = field(default_factory=Scale)
    events: EventSettings = field(default_factory=EventSettings)
    start_message: str | None = None
    end_message: str | None = None
