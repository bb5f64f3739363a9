"""A browser for the viewer, and a mock session without a window for it to watch."""

import shutil
import sys
from contextlib import contextmanager
from pathlib import Path

from protocols.clock import VirtualClock
from protocols.display.base import WindowlessDisplay
from protocols.recorder import Recorder
from protocols.session import Session
from protocols.tracker.base import TrackerContext
from protocols.tracker.software import SoftwareTracker
from stimuli_tools.catalogue import load_catalogue
from study.folder import Study, lock_participant
from study.running.enrolment import enrol
from study.running.simulation import seat_observer

BROWSERS = {
    "chromium": shutil.which("chromium") or shutil.which("chromium-browser"),
    "firefox": shutil.which("firefox-esr") or shutil.which("firefox"),
}
LAPTOP = {"width": 1366, "height": 680}
_OFFLINE = [
    "--disable-background-networking",
    "--disable-component-update",
    "--no-proxy-server",
    "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1",
]
_FIREFOX_OFFLINE = {"network.dns.disabled": True, "network.proxy.type": 0}


@contextmanager
def launched(name):
    """The system's own browser, which can look up no host."""
    from playwright.sync_api import sync_playwright

    how = {
        "chromium": {"args": _OFFLINE},
        "firefox": {"channel": "moz-firefox", "firefox_user_prefs": _FIREFOX_OFFLINE},
    }
    with sync_playwright() as playwright:
        browser = getattr(playwright, name).launch(executable_path=BROWSERS[name], **how[name])
        yield browser
        browser.close()


def saved_svg(page):
    """Choose SVG in the open dialog, and return the file that the page offers.

    It is read from the page, since Playwright does not see Firefox's downloads.
    """
    page.evaluate(
        """() => {
          const offer = URL.createObjectURL;
          window.offered = new Promise((resolve) => URL.createObjectURL = (file) => {
            resolve(file.text());
            return (URL.createObjectURL = offer)(file);
          });
        }"""
    )
    page.get_by_role("button", name="SVG").click()
    return page.evaluate("offered")


def retype(field, text):
    """In Firefox, Playwright's `fill` adds to a number instead of replacing it."""
    field.click()
    field.page.keyboard.press("Control+a")
    field.page.keyboard.type(str(text))


class PacedDisplay(WindowlessDisplay):
    """Lets time jump, except in a stimulus, after each frame of which it calls `pace(number)`."""

    def __init__(self, pace):
        super().__init__(VirtualClock())
        self.pace, self.stimuli, self.is_up = pace, 0, False

    def wait(self, until_ms):
        if not self.is_up:
            return super().wait(until_ms)
        self.clock.sleep(1000 / 60)
        return self.pace(self.stimuli)


def run_paced(study, participant, pace):
    """As ``gazelab run --tracker mock --autopilot`` does, with the link's log."""
    display = PacedDisplay(pace)

    class Telling(Recorder):
        def message(self, text, *more):
            if text.startswith("PHASE"):
                display.is_up = text.startswith("PHASE stimulus")
                display.stimuli += display.is_up
            return super().message(text, *more)

    with lock_participant(study, participant):
        (session,) = enrol(study, load_catalogue(study.stimuli), {participant: participant}, "mock")
        stage, gaze = seat_observer(study, session, display, autopilot=True)
        bench = TrackerContext(
            study.rig.tracker, study.rig.screen, display.clock, session.folder, gaze
        )
        recorder = Telling(SoftwareTracker(bench), session)
        Session(study.settings, study.stimuli, session, stage, recorder).run({})


if __name__ == "__main__":
    # From the third stimulus on, each frame waits for a line. Once the input ends, none does.
    run_paced(Study(Path(sys.argv[1])), sys.argv[2], lambda n: n >= 3 and sys.stdin.readline())
