"""Simulate, export, analyse and import the paper's design at 2000 Hz with two eyes.

The export is set beside the same steps in pymovements: reading, degrees and events. A hundred
participants take about 15 GB in the temporary folder, which is removed afterwards. Run the demo
first, so that nothing is still to be compiled.
"""

import argparse
import os
import shutil
import tempfile
import time
import warnings
from functools import partial
from pathlib import Path

from commands import COLUMNS, gazelab


def whole_study(run, study, sizes, label):
    """Returns the cost of each step, by size and step."""
    costs, size = {}, 0
    run("init", study)
    run("stimuli", study, "--synthetic")
    for goal in sizes:
        steps = {"simulate": ["--participants", goal - size, "--rate", 2000]}
        for step, options in (steps | {"export": [], "analyze": []}).items():
            if step == "export":
                for folder in ("cache", "results"):
                    shutil.rmtree(study / folder, ignore_errors=True)
            costs[goal, step] = run(step, study, *options)
            print(f"| {goal} | {step}{label} | {costs[goal, step]} |", flush=True)
        size = goal
    return costs


def tables(study):
    return {path.name for path in (study / "results").glob("*.csv")}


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


def reading(path, repeats=5):
    """CPU seconds to read a file, SR Research's library included, and its number of samples."""
    from analysis import read_recording

    n_samples, start_s = len(read_recording(path).samples), sum(os.times()[:4])
    for _ in range(repeats):
        read_recording(path)
    return (sum(os.times()[:4]) - start_s) / repeats, n_samples


def as_edf(edf, ascs, export_s):
    """Simulated sessions leave ASC. This puts the cost of a real EDF's samples in their place."""
    edf_s, n_edf = reading(edf)
    asc_s, n_asc = (sum(each) for each in zip(*map(reading, ascs), strict=True))
    print(f"{edf.name}: {1e6 * edf_s / n_edf:.1f} µs for each of {n_edf:,} samples.")
    print(f"A session has {n_asc:,} samples, at {1e6 * asc_s / n_asc:.1f} µs from ASC.")
    print(f"From EDF, its export would take {export_s - asc_s + n_asc * edf_s / n_edf:.1f} CPU s.")


def afresh(run, study):
    for folder in ("cache", "results"):
        shutil.rmtree(study / folder, ignore_errors=True)
    return run("analyze", study)


def beside_release(source, ours, study, sizes, repeats):
    earlier, run = study.with_name("release"), partial(gazelab, PYTHONPATH=str(source.resolve()))
    theirs = whole_study(run, earlier, sizes, ", release")
    pairs = [(ours[sizes[-1], "analyze"], theirs[sizes[-1], "analyze"])]
    for _ in range(repeats - 1):  # In turns, since a shared machine's speed drifts.
        pairs.append((afresh(gazelab, study), afresh(run, earlier)))
    for now, then in pairs:
        print(f"analyze: {now.cpu_s:.0f} CPU s for {then.cpu_s:.0f}, {now.cpu_s / then.cpu_s:.0%}")
    now, then = tables(study), tables(earlier)
    print(f"It writes {len(now)} tables for {len(then)}. Gone: {sorted(then - now) or 'none'}.")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--participants", type=int, nargs="+", default=[4, 100])
    parser.add_argument("--release", type=Path, help="the packages' folder of an earlier release")
    parser.add_argument("--repeats", type=int, default=1, help="of analyze, beside the release")
    parser.add_argument("--edf", type=Path, help="a real EDF of two eyes")
    options = parser.parse_args()
    sizes = sorted(options.participants)
    with tempfile.TemporaryDirectory() as name:
        study, size = Path(name, "study"), sizes[-1]
        print(f"| Participants | Step | {COLUMNS} |\n|--:|---|--:|--:|--:|")
        ours = whole_study(gazelab, study, sizes, "")
        ascs = sorted(study.glob("sessions/*/*.asc"))
        print(f"| {size} | import | {gazelab('import', *ascs, '--out', Path(name, 'imported'))} |")
        print(f"{sum(path.stat().st_size for path in ascs) / 1e9:.1f} GB of ASC.")
        first = [path for path in ascs if path.parent == ascs[0].parent]
        ours_s, theirs_s = ours[size, "export"].cpu_s / size, pymovements_cpu_s(first)
        print(f"CPU s a participant: export {ours_s:.2f}, pymovements {theirs_s:.1f}.", flush=True)
        if options.edf:
            as_edf(options.edf, first, ours_s)
        if options.release:
            shutil.rmtree(Path(name, "imported"))
            beside_release(options.release, ours, study, sizes, options.repeats)


if __name__ == "__main__":
    main()
