"""The tracker as a session uses it. Its files are journalled, and a link log backs them up."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager, suppress

import numpy as np

from protocols.storage.journal import Journal
from protocols.storage.records import (
    RecordingOpened,
    RecordingSaved,
    SessionHeader,
    recording_prefix,
)
from protocols.tracker.base import NO_SAMPLES, Tracker, TrackerError
from protocols.tracker.link_log import RECORDING_STARTED, LinkLog
from stimuli_tools.common import messages
from stimuli_tools.common.errors import warn
from stimuli_tools.common.files import file_sha256


class Recorder:
    """Without `link_log`, samples go to the tracker's file only, as suits a simulated cohort."""

    def __init__(
        self, tracker: Tracker, journal: Journal[SessionHeader], *, link_log: bool = True
    ) -> None:
        self.tracker = tracker
        self.file_name = ""
        self._journal = journal
        self._keeps_log = link_log
        self._log: LinkLog | None = None
        self._chunks: list[np.ndarray] = []

    @contextmanager
    def file(self) -> Iterator[None]:
        """Record into a new tracker file, and fetch it afterwards whatever happens."""
        self.file_name = self._unused_name()
        settings, screen = self.tracker.settings, self._journal.header.screen
        self._journal.add(
            RecordingOpened(name=self.file_name, rate_hz=settings.rate_hz, eyes=settings.eye_names)
        )
        try:
            self._log = LinkLog(self._journal.folder, self.file_name) if self._keeps_log else None
            self.tracker.open_file(self.file_name)
            self.message(messages.SIGNATURE)
            self.message(f"DISPLAY_COORDS 0 0 {screen.width_px - 1} {screen.height_px - 1}")
            yield
        finally:
            log, self._log = self._log, None
            with suppress(OSError):  # Finished trials are on disk already.
                if log is not None:
                    log.close()
            self.fetch([self.file_name])

    def fetch(self, names: list[str]) -> None:
        """Bring these files from the tracker. A failure only warns: the link log remains."""
        for name in names:
            try:
                with suppress(TrackerError):  # The file may be closed already, and complete.
                    self.tracker.close_file()
                path = self.tracker.fetch_file(name)
                self._journal.add(
                    RecordingSaved(name=name, file=path.name, sha256=file_sha256(path))
                )
            except (TrackerError, OSError) as error:
                warn(
                    f"The tracker's file {name} was not saved: {error} No finished trial is lost. "
                    "`gazelab run --resume` tries again."
                )

    @contextmanager
    def recording(self) -> Iterator[None]:
        """One stretch of samples."""
        self._chunks = []
        if self._log is not None:
            self._log.add_message(self.tracker.now_ms(), RECORDING_STARTED)
        self.tracker.start_recording()
        try:
            with no_garbage_collection():
                yield
        except TrackerError:
            raise  # The link may be down, and stopping would only fail again.
        except BaseException:
            with suppress(TrackerError, OSError):
                self.tracker.stop_recording()
            raise
        self.tracker.stop_recording()

    def poll(self) -> None:
        """Take the samples that have arrived. This is all that the recorder does in a frame."""
        samples = self.tracker.drain()
        if len(samples):
            self._chunks.append(samples)
            if self._log is not None:
                self._log.add_samples(samples)

    def message(self, text: str, tracker_ms: float | None = None) -> float:
        """Send a message, and return the time at which it left, on the tracker's clock.

        With `tracker_ms`, it tells of that earlier time, and begins with its lateness.
        """
        self.tracker.await_message_gap()
        time_ms = self.tracker.now_ms()
        if tracker_ms is not None:
            # The tracker stamps a message with its whole milliseconds.
            text = f"{max(0, int(time_ms) - int(tracker_ms))} {text}"
        text = messages.shortened(text)
        self.tracker.message(text)
        if self._log is not None:
            self._log.add_message(time_ms, text)
        return time_ms

    def sync(self) -> None:
        if self._log is not None:
            self._log.sync()

    def samples(self, start_ms: float, end_ms: float = np.inf) -> np.ndarray:
        """The current recording's samples between two tracker times."""
        first = len(self._chunks)
        while first and self._chunks[first - 1][-1, 0] >= start_ms:
            first -= 1
        samples = np.concatenate([NO_SAMPLES, *self._chunks[first:]])
        return samples[(samples[:, 0] >= start_ms) & (samples[:, 0] < end_ms)]

    def _unused_name(self) -> str:
        """Six characters for the session and two for the file: the Host overwrites a used name."""
        number = len(self._journal.all(RecordingOpened)) + 1
        return recording_prefix(self._journal.header.token) + np.base_repr(number, 36).zfill(2)


@contextmanager
def no_garbage_collection() -> Iterator[None]:
    """With the window open a collection can take many frames, so it waits for the trial's end."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()
