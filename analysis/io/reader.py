"""The one way into a tracker's file."""

import os
import zlib
from contextlib import suppress
from pathlib import Path

import numpy as np

from analysis.io.asc.file import read_asc
from analysis.io.edf import read_edf
from analysis.io.recording import Recording
from analysis.io.segments import rows_of_segments
from stimuli_tools.common.errors import InputError, Note, warn
from stimuli_tools.common.text import GZIP_SIGNATURE

_EDF_SIGNATURE = b"SR_RESEARCH"


def read_recording(path: str | os.PathLike[str], *, note: Note = warn) -> Recording:
    """Read an EyeLink recording: ASC, gzipped ASC or EDF, told apart by content, not by name.

    Times are in ms on the tracker's clock, and rise strictly within a segment. Lost gaze and
    pupil values are NaN. EDF needs the ``edf`` extra.

    Parameters
    ----------
    path
        The file.
    note
        Is called with each remark on the file, in place of a warning.

    Returns
    -------
    Recording
        Its samples, the tracker's events, and its messages, calibrations and segments.

    Raises
    ------
    InputError
        If the file is missing, empty, of another kind or much damaged. The message gives the line.

    Warns
    -----
    GazelabWarning
        If the file is cut off or has a few damaged lines. What is whole is returned.

    Examples
    --------
    >>> import analysis
    >>> recording = analysis.read_recording("recording.asc")
    >>> recording.samples[["time_ms", "left_x", "left_y"]].head(2)
       time_ms  left_x  left_y
    0   1000.0   100.0   200.0
    1   1002.0   101.0   201.0
    """
    path = Path(path)
    if path.is_dir():
        raise InputError(f"{path} is a folder. Name a recording in it.")
    try:
        with path.open("rb") as file:
            start = file.read(len(_EDF_SIGNATURE))
        if not start:
            raise InputError(f"{path}: the file is empty. Copy it from the tracker again.")
        if start == _EDF_SIGNATURE:
            return read_edf(path, note)
        return read_asc(path, note, gzipped=start.startswith(GZIP_SIGNATURE))
    except FileNotFoundError:
        raise InputError(f"{path}: no such file. Check the path.") from None
    except OSError as error:
        raise InputError(f"{path}: it cannot be read ({error.strerror or error}).") from None


def read_recording_in_two(events_file: Path, samples_file: Path, note: Note) -> Recording:
    """Read one recording from the two files that ``edf2asc -e`` and ``edf2asc -s`` make of it."""
    remarks: list[str] = []
    recording = read_recording(events_file, note=note)
    samples = read_recording(samples_file, note=remarks.append).samples
    for remark in (text for text in remarks if "does not say which" not in text):
        note(remark)  # The file of events says which eye it is.
    segments, time_ms = recording.segments, samples["time_ms"].to_numpy()
    places = np.searchsorted([segment.start_ms for segment in segments], time_ms, "right") - 1
    samples["segment"] = np.array([s.number for s in segments], np.int32)[places.clip(0)]
    for number, rows in rows_of_segments(samples).items():
        next(segment for segment in segments if segment.number == number).cover(time_ms[rows])
    if "right_x" not in samples:  # Samples of one eye do not name it, and were called left.
        is_right = samples["segment"].isin([s.number for s in segments if s.eyes == ("right",)])
        for name in samples.filter(regex="^left_") if is_right.any() else ():
            samples[name.replace("left", "right")] = samples[name].where(is_right)
            samples[name] = samples[name].mask(is_right)
        if is_right.all():
            samples = samples.filter(regex="^(?!left_)")
    recording.samples = samples
    return recording


def file_start(path: Path, n_bytes: int = 4000) -> bytes:
    """The first bytes of a file, unpacked if it is gzipped. Empty if it cannot be read."""
    with suppress(OSError, zlib.error), path.open("rb") as file:
        start = file.read(n_bytes)
        is_packed = start.startswith(GZIP_SIGNATURE)
        return zlib.decompressobj(wbits=31).decompress(start, n_bytes) if is_packed else start
    return b""
