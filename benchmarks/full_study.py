"""Simulate, export and analyse the paper's design at 2000 Hz with two eyes. Needs Linux or macOS.

The export is set beside the same steps in pymovements: reading, degrees and events. A hundred
participants take about 10 GB in the temporary folder, which is removed afterwards.
"""

import argparse
import os
import shutil
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path


def gazelab(*arguments):
    """Return wall seconds, CPU seconds of all processes, and the largest one's peak megabytes."""
    start_s = time.perf_counter()
    command = [sys.executable, "-m", "study", *map(str, arguments)]
    process = subprocess.Popen(command, stdout=subprocess.DEVNULL)
    _, status, usage = os.wait4(process.pid, 0)
    if status:
        sys.exit(f"failed: {' '.join(command)}")
    peak_mb = usage.ru_maxrss / (1e6 if sys.platform == "darwin" else 1e3)
    return time.perf_counter() - start_s, usage.ru_utime + usage.ru_stime, peak_mb


def row(size, step, wall_s, cpu_s, peak_mb):
    print(f"| {size} | {step} | {wall_s:.0f} | {cpu_s:.0f} | {peak_mb:.0f} |", flush=True)


def pymovements_cpu_s(paths):
    import pymovements as pm

    warnings.simplefilter("ignore")
    start_s = time.process_time()
    for path in paths:
        experiment = pm.Experiment(1920, 1080, 54.5, 30.3, 70, "upper left", sampling_rate=2000)
        gaze = pm.gaze.from_asc(path, experiment=experiment)
        gaze.pix2deg()
        gaze.pos2vel()
        for eye in ("left", "right"):
            gaze.detect("ivt", eye=eye, name=f"fixation_{eye}")
    return time.process_time() - start_s


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--participants", type=int, nargs="+", default=[10, 100])
    parser.add_argument("--peer", type=int, default=2, help="participants that pymovements reads")
    parser.add_argument("--no-analysis", action="store_true")
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as name:
        study, size, exports = Path(name), 0, {}
        gazelab("init", study)
        gazelab("stimuli", study, "--synthetic")
        print("| Participants | Step | Wall s | CPU s | Peak MB |\n|---|---|---|---|---|")
        for goal in sorted(options.participants):
            added = gazelab("simulate", study, "--participants", goal - size, "--rate", 2000)
            row(goal, f"simulate {goal - size}", *added)
            size = goal
            shutil.rmtree(study / "cache", ignore_errors=True)
            exports[size] = gazelab("export", study)
            row(size, "export", *exports[size])
            if not options.no_analysis:
                row(size, "analyze", *gazelab("analyze", study))
        asc_gb = sum(path.stat().st_size for path in study.glob("sessions/*/*.asc")) / 1e9
        sessions = sorted((study / "sessions").iterdir())[: options.peer]
        theirs_s = pymovements_cpu_s([p for folder in sessions for p in folder.glob("*.asc")])
        ours_s, theirs_s = exports[size][1] / size, theirs_s / len(sessions)
        print(f"{asc_gb:.1f} GB of ASC. CPU seconds a participant: gazelab's export {ours_s:.2f},")
        print(f"pymovements {theirs_s:.1f}, which is {theirs_s / ours_s:.1f} times as much.")


if __name__ == "__main__":
    main()
