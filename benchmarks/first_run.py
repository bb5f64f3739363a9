"""The demo as a newcomer meets it, with nothing compiled yet, and then once more."""

import argparse
import tempfile
from pathlib import Path

from commands import COLUMNS, gazelab

if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--release", type=Path, help="run an earlier release's packages instead")
    release = parser.parse_args().release
    with tempfile.TemporaryDirectory() as name:
        environment = {"NUMBA_CACHE_DIR": name, "MPLCONFIGDIR": name}
        environment |= {"PYTHONPATH": str(release.resolve())} if release else {}
        print(f"| Demo | {COLUMNS} |\n|---|--:|--:|--:|")
        for run in ("first", "second"):
            print(f"| {run} | {gazelab('demo', Path(name, run), **environment)} |", flush=True)
