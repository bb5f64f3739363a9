"""The trackers that ``--tracker`` names. Another make is one adapter and one entry here.

Commands import this module, so each adapter is imported only when it is used.
"""

from dataclasses import dataclass
from importlib import import_module
from typing import TYPE_CHECKING, Literal

from stimuli_tools.common.errors import InputError, require

if TYPE_CHECKING:
    from protocols.tracker.base import Tracker, TrackerContext

DEFAULT_TRACKER = "eyelink"


@dataclass(frozen=True)
class TrackerKind:
    """What is known of a tracker without connecting to it."""

    adapter: str
    """The module whose ``connect(context)`` returns the `Tracker`."""
    follows: Literal["person", "observer", "pointer"]
    """Whose gaze it reports: a real person's, the simulated observer's or the mouse pointer's."""
    needs: tuple[str, ...] = ()
    """The optional libraries that it records with."""
    read_with: tuple[str, ...] = ()
    """Those that only reading its files needs."""
    suffixes: tuple[str, ...] = (".asc", ".edf")
    """What a recording's file may be called in the session's folder, the preferred first."""
    host_suffix: str | None = None
    """What the copy is called that stays on the tracker's own computer, if one does."""

    @property
    def is_real(self) -> bool:
        """A session on any other tracker is a pilot."""
        return self.follows == "person"

    def host_files(self, recording: str) -> list[str]:
        return [recording + self.host_suffix] if self.host_suffix else []

    def require_libraries(self) -> None:
        for module in self.needs:
            require(module, "This tracker")

    def connect(self, context: "TrackerContext") -> "Tracker":
        return import_module(self.adapter).connect(context)


TRACKERS = {
    "eyelink": TrackerKind(
        "protocols.tracker.eyelink",
        "person",
        needs=("pylink",),
        read_with=("eyelinkio",),
        host_suffix=".EDF",
    ),
    "dummy": TrackerKind("protocols.tracker.eyelink_dummy", "observer", needs=("pylink",)),
    "mock": TrackerKind("protocols.tracker.software", "observer"),
    "mouse": TrackerKind("protocols.tracker.software", "pointer"),
}


def tracker_kind(name: str) -> TrackerKind:
    if name not in TRACKERS:
        raise InputError(f"There is no tracker '{name}'. Choose from {', '.join(TRACKERS)}.")
    return TRACKERS[name]
