"""The one way into a tracker's file."""

import os
from pathlib import Path

from analysis.io.asc.file import read_asc
from analysis.io.edf import read_edf
from analysis.io.recording import Recording
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.notes import Note, warn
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
