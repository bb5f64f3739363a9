"""Holds the double and our display class against the real pylink in dummy mode.

Run as a script, in a process of its own, since pylink can crash an interpreter.
"""

import inspect

import pylink
import pytest

from protocols.clock import VirtualClock
from protocols.display.base import WindowlessDisplay
from protocols.display.pages import Pages
from protocols.display.settings import Appearance
from protocols.stage import Stage
from protocols.tracker.eyelink_display import SetupDisplay, custom_display
from tests.protocols import pylink_double as double
from tests.small_study import SCREEN


def methods(cls):
    return {name for name, _ in inspect.getmembers(cls, callable) if not name.startswith("_")}


for ours, theirs in [
    (double.Pylink, pylink),
    (double.Link, pylink.EyeLink),
    (double.Sample, pylink.Sample),
    (double.SampleData, pylink.tracker.SampleData),
]:
    assert methods(ours) <= set(dir(theirs)), methods(ours) - set(dir(theirs))
constants = double.Pylink.CONSTANTS | {
    "ENDFIX": double.ENDFIX,
    "LOSTDATAEVENT": double.LOSTDATAEVENT,
}
assert constants == {name: getattr(pylink, name) for name in constants}

for name in methods(pylink.EyeLinkCustomDisplay) - {"draw_cross_hair"}:
    theirs, ours = (getattr(cls, name) for cls in (pylink.EyeLinkCustomDisplay, SetupDisplay))
    assert list(inspect.signature(ours).parameters) == list(inspect.signature(theirs).parameters), (
        name
    )

link = pylink.EyeLink(None)  # None is the dummy; no argument would dial the default address.
link.setOfflineMode()
link.openDataFile("ABCDEF01.EDF")
link.sendCommand("sample_rate = 1000")
link.sendMessage("TRIALID search-1-1")
assert isinstance(link.trackerTimeUsec(), float)
assert link.isConnected()
assert link.startRecording(1, 1, 1, 1) == 0
assert link.getNextData() == 0
link.stopRecording()

stage = Stage(WindowlessDisplay(VirtualClock()), Pages(SCREEN, Appearance()))
stage.stop_requested = True
display = custom_display(pylink, link, stage)
pylink.openGraphicsEx(display)
with pytest.raises(RuntimeError, match="Escape key pressed"):
    link.doTrackerSetup()
pylink.closeGraphics()
assert display.failure is None, display.failure
link.close()
print("the double agrees with pylink")
