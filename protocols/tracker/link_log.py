"""A local copy of the link's samples and messages, in case the tracker's file is lost.

``NAME.samples`` holds packed little-endian records. ``NAME.messages`` holds a first line with the
format version, then one line a message: tracker time, a tab, the text.
"""

import os
from pathlib import Path

import numpy as np

from protocols.tracker.base import NO_SAMPLES, SAMPLE_COLUMNS
from stimuli_tools.common.errors import InputError

_FIRST_LINE = "gazelab link log 1"
_RECORD = np.dtype([("time_ms", "<f8"), ("gaze", "<f4", len(SAMPLE_COLUMNS) - 1)])
_TAIL_BYTES = 32_768
RECORDING_STARTED = "GAZELAB_RECORDING"
"""Stands in the log before each recording's first sample."""


class LinkLog:
    """Appends to a new pair of files."""

    def __init__(self, folder: Path, name: str) -> None:
        self._samples = (folder / f"{name}.samples").open("xb")
        try:
            self._messages = (folder / f"{name}.messages").open("xb")
        except OSError:
            self._samples.close()
            raise
        self._messages.write(f"{_FIRST_LINE}\n".encode("ascii"))

    def add_samples(self, samples: np.ndarray) -> None:
        records = np.empty(len(samples), _RECORD)
        records["time_ms"], records["gaze"] = samples[:, 0], samples[:, 1:]
        self._samples.write(records.tobytes())
        self._samples.flush()
        self._messages.flush()  # For whoever watches. It does nothing unless there are new ones.

    def add_message(self, time_ms: float, text: str) -> None:
        self._messages.write(f"{time_ms:.1f}\t{text}\n".encode())

    def sync(self) -> None:
        """Return only when all of it would outlive a power cut."""
        for file in (self._samples, self._messages):
            file.flush()
            os.fsync(file.fileno())

    def close(self) -> None:
        with self._samples, self._messages:
            self.sync()


def link_log_files(folder: Path, name: str) -> list[Path]:
    """The samples file and the messages file."""
    return [folder / f"{name}.samples", folder / f"{name}.messages"]


def read_link_tail(folder: Path, name: str, count: int) -> tuple[np.ndarray, list[str]]:
    """The last `count` samples and the last messages of a log that is being written, if any."""
    samples_path, messages_path = link_log_files(folder, name)
    try:
        with samples_path.open("rb") as file:
            whole = file.seek(0, os.SEEK_END) // _RECORD.itemsize
            file.seek(max(0, whole - count) * _RECORD.itemsize)
            records = np.frombuffer(file.read(min(whole, count) * _RECORD.itemsize), _RECORD)
        with messages_path.open("rb") as file:
            file.seek(max(0, file.seek(0, os.SEEK_END) - _TAIL_BYTES))
            lines = file.read().decode("utf-8", "replace").split("\n")[1:-1]
    except FileNotFoundError:
        return NO_SAMPLES, []
    texts = [line.partition("\t")[2] for line in lines]
    return _as_columns(records), texts


def read_link_log(folder: Path, name: str) -> tuple[np.ndarray, list[tuple[float, str]]]:
    """Return the samples and the timed messages. A torn last record of either is dropped."""
    samples_path, messages_path = link_log_files(folder, name)
    try:
        first, *lines, _torn = messages_path.read_text("utf-8", "replace").split("\n")
        timed = [(float(time), text) for time, text in (line.split("\t", 1) for line in lines)]
        count = samples_path.stat().st_size // _RECORD.itemsize
        records = np.fromfile(samples_path, _RECORD, count)
    except (OSError, ValueError) as error:
        raise InputError(f"{messages_path}: the link log cannot be read ({error}).") from None
    if first != _FIRST_LINE:
        raise InputError(f"{messages_path}: this gazelab does not know '{first}'. Upgrade it.")
    return _as_columns(records), timed


def _as_columns(records: np.ndarray) -> np.ndarray:
    return np.column_stack([records["time_ms"], records["gaze"]])
