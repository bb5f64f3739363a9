"""Decoding EDF files between sessions, so that the export finds them in its cache.

A process of the lowest priority does it, and works only while the study's `decoding_marker` exists.
A command that locks a participant or the data removes that file. Nothing depends on this process:
whatever it has not finished, the export does.
"""

import os
import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from study.folder import Study, is_busy

_POLL_S = 0.05


def decode_in_background(study: Study) -> subprocess.Popen[bytes] | None:
    """Start the process and return at once. Without an EDF, or beside a command, none starts."""
    if not any(path.suffix.lower() == ".edf" for path in study.sessions.glob("*/*")):
        return None
    flags = 0
    if sys.platform == "win32":
        flags = subprocess.IDLE_PRIORITY_CLASS | subprocess.CREATE_NO_WINDOW
    with suppress(OSError):
        # The marker comes first, so that a command that begins after the check removes it.
        study.locks.mkdir(exist_ok=True)
        study.decoding_marker.touch()
        if not is_busy(study):
            process = subprocess.Popen(
                [sys.executable, "-m", __name__, study.root.resolve()],
                cwd=Path(__file__).parents[2],
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=subprocess.DEVNULL,
                start_new_session=True,
                creationflags=flags,
            )
            # In a program that goes on, such as a notebook, someone must collect its exit status.
            threading.Thread(target=process.wait, daemon=True).start()
            return process
        study.decoding_marker.unlink()
    return None


def _exit_without(marker: Path) -> None:
    """A cache entry counts only once it is whole, so stopping at any moment is safe."""
    while marker.exists():
        time.sleep(_POLL_S)
    os._exit(0)


def _decode(study: Study) -> None:
    threading.Thread(target=_exit_without, args=[study.decoding_marker], daemon=True).start()
    from study.exporting import cache_ended_sessions
    from study.sessions.status import prepare_status

    with study.lock("decoding"):
        if study.decoding_marker.exists():
            prepare_status(study)
            cache_ended_sessions(study)


if __name__ == "__main__":
    if sys.platform != "win32":
        os.nice(19)
    _decode(Study(Path(sys.argv[1])))
