"""Everyday jobs on large inputs, in turns with an earlier release. Needs Linux or macOS.

Each job runs in a fresh process, so its cost includes Python's start and the imports. All inputs
are made up. `--scale 0.1` makes them a tenth of the size, for profiling.
"""

import argparse
import json
import shutil
import sys
import tempfile
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path

import numpy as np
import pandas as pd
from commands import Cost, python
from tables_and_bids import make_report, write_rig

Run = Callable[..., Cost]
"""Runs Python with these arguments, on the packages of one side."""
GAZELAB = ("-m", "study")
WORDS = (
    *("the", "a", "old", "new", "house", "dog", "road", "stood", "ran", "near", "under", "green"),
    *("quiet", "river", "morning", "slowly"),
)


def small_tables(run: Run, folder: Path, scale: float) -> Iterator[tuple[str, tuple]]:
    """A file of 10 trials of 20 fixations for each participant."""
    rng, n_files, row = np.random.default_rng(0), round(500 * scale), np.arange(200)
    (folder / "tables").mkdir(exist_ok=True)
    for number in range(n_files):
        table = {
            "participant": f"p{number:03}",
            "trial": row // 20 + 1,
            "stimulus": [f"scene{trial}.png" for trial in row // 20],
            "condition": np.where(row // 20 % 2, "easy", "hard"),
            "start_ms": row % 20 * 400 + rng.integers(0, 50, 200),
            "duration_ms": rng.integers(100, 340, 200),
            "x_px": rng.uniform(0, 1920, 200).round(1),
            "y_px": rng.uniform(0, 1080, 200).round(1),
        }
        pd.DataFrame(table).to_csv(folder / f"tables/p{number:03}.csv", index=False)
    yield f"Import {n_files} small tables", _import(folder, *sorted(folder.glob("tables/*.csv")))


def samples(run: Run, folder: Path, scale: float) -> Iterator[tuple[str, tuple]]:
    rig = write_rig(folder)
    make_report(folder, 30_000)
    run(*_import(folder, folder / "report.txt"), "--rig", rig)  # Compiles the event detector.
    n_samples = round(1_000_000 * scale)
    make_report(folder, n_samples)
    yield f"Import {n_samples:,} samples", (*_import(folder, folder / "report.txt"), "--rig", rig)


def _import(folder: Path, *sources: Path) -> tuple:
    shutil.rmtree(folder / "data", ignore_errors=True)
    return *GAZELAB, "import", *sources, "--out", folder / "data", "--jobs", 1


def large_study(run: Run, folder: Path, scale: float) -> Iterator[tuple[str, tuple]]:
    n_sentences = round(2000 * scale)
    study = _reading_study(run, folder, n_sentences, n_sessions=40)
    shutil.rmtree(study / "cache", ignore_errors=True)
    size = f"40 sessions of {n_sentences:,} sentences"
    yield f"`status`, {size}, with an empty cache", (*GAZELAB, "status", study)
    yield f"`status`, {size}", (*GAZELAB, "status", study)
    yield f"`note`, {size}", (*GAZELAB, "note", study, "sim020", "wore glasses")


def small_study(run: Run, folder: Path, scale: float) -> Iterator[tuple[str, tuple]]:
    study = _reading_study(run, folder, n_sentences=20, n_sessions=4)
    shutil.rmtree(study / "cache", ignore_errors=True)
    yield "`status`, 4 sessions of 20 sentences, with an empty cache", (*GAZELAB, "status", study)
    yield "`status`, 4 sessions of 20 sentences", (*GAZELAB, "status", study)


def _reading_study(run: Run, folder: Path, n_sentences: int, n_sessions: int) -> Path:
    """One session is simulated, and the others are copies of it under other IDs."""
    study, rng = folder / "study", np.random.default_rng(0)
    if study.exists():
        return study
    run(*GAZELAB, "init", study, "--template", "reading")
    sentences = [" ".join(rng.choice(WORDS, 10)) + "." for _ in range(n_sentences)]
    rows = pd.DataFrame({"sentence": sentences, "question": "", "answer": ""})
    rows = rows.assign(item=rows.index, frequency=np.where(rows.index % 2, "high", "low"))
    rows.loc[::10, ["question", "answer"]] = "Was it new?", "No"
    rows.to_csv(study / "sentences.csv", index=False)
    run(*GAZELAB, "stimuli", study, "--jobs", 1)
    run(*GAZELAB, "simulate", study, "--participants", 1, "--rate", 250, "--jobs", 1)
    first = study / "sessions/sim001"
    header = (first / "session.json").read_text(encoding="utf-8")
    for name in (f"sim{number:03}" for number in range(2, n_sessions + 1)):
        copy = shutil.copytree(first, first.with_name(name), copy_function=_link)
        (copy / "session.json").unlink()
        (copy / "session.json").write_text(header.replace('"sim001"', json.dumps(name)), "utf-8")
    return study


def _link(source: str, target: str) -> None:
    Path(target).hardlink_to(source)


def area_table(run: Run, folder: Path, scale: float) -> Iterator[tuple[str, tuple]]:
    n_people = round(40 * scale)
    call = _call(run, folder, n_people, "area_table(data, chance=True)")
    yield f"`area_table` with chance, {40 * n_people:,} trials of 150 words", call


def time_course(run: Run, folder: Path, scale: float) -> Iterator[tuple[str, tuple]]:
    n_people = round(40 * scale)
    call = _call(run, folder, n_people, "time_course(data, 'looks', 610)")
    yield f"`time_course` of {n_people * 40 * 150 * 82 / 1e6:.1f} million rows", call


def pupil_course(run: Run, folder: Path, scale: float) -> Iterator[tuple[str, tuple]]:
    """Each person has 100 trials of 4.9 s at 1000 Hz. All are copies of the first under new IDs."""
    n_people, rng = round(39 * scale), np.random.default_rng(0)
    if not (folder / "data").exists():
        trial, time_ms = np.indices((100, 5100)).reshape(2, -1)
        pupil = (1000 + rng.normal(0, 0.3, len(trial)).cumsum() / 9).round(1)
        table = pd.DataFrame({"trial": trial + 1, "time_ms": time_ms - 200, "left_pupil": pupil})
        text = table.assign(participant="who").to_csv(index=False)
        for number in range(n_people):
            (folder / f"p{number}.csv").write_text(text.replace("who", f"p{number}"))
        run(*_import(folder, *sorted(folder.glob("p*.csv"))))
    load = f"import analysis; data = analysis.load_dataset({str(folder / 'data')!r})"
    call = "-c", f"{load}; analysis.time_course(data, 'pupil', 1)"
    yield f"`time_course` of the pupil, {n_people * 0.51:.1f} million rows", call


def _call(run: Run, folder: Path, n_people: int, call: str) -> tuple:
    """Each person reads 40 pages of 150 words, with 200 fixations in 50 s."""
    rng, word = np.random.default_rng(0), np.arange(150)
    pages = pd.DataFrame({"trial": range(1, 41), "stimulus": [f"page{n}" for n in range(40)]})
    words = pd.DataFrame({"x_px": 100 + word % 15 * 110, "y_px": 100 + word // 15 * 80})
    areas = pages[["stimulus"]].merge(words.assign(width_px=110, height_px=80), "cross")
    areas = areas.assign(aoi=rng.choice(WORDS, len(areas)), word_number=areas.index % 150 + 1)
    people = pd.DataFrame({"participant": [f"p{number}" for number in range(n_people)]})
    times = pd.DataFrame({"start_ms": np.arange(200) * 250, "duration_ms": 220})
    fixations = people.merge(pages, "cross").merge(times, "cross")
    read = np.sort(rng.integers(0, 150, (40 * n_people, 200))).ravel()
    for axis, spread_px in {"x_px": 25, "y_px": 10}.items():
        fixations[axis] = (
            words[axis].to_numpy()[read] + rng.normal(45, spread_px, len(read))
        ).round()
    if not (folder / "data").exists():
        fixations.to_csv(folder / "fixations.csv", index=False)
        areas.to_csv(folder / "words.csv", index=False)
        run(*_import(folder, folder / "fixations.csv"), "--areas", folder / "words.csv")
    data = str(folder / "data")
    return "-c", f"import analysis; data = analysis.load_dataset({data!r}); analysis.{call}"


def analyze(run: Run, folder: Path, scale: float) -> Iterator[tuple[str, tuple]]:
    study, n_people = folder / "study", max(4, round(12 * scale))
    if not study.exists():
        run(*GAZELAB, "init", study, "--template", "gaze3p")
        run(*GAZELAB, "stimuli", study, "--synthetic", "--jobs", 1)
        run(*GAZELAB, "simulate", study, "--participants", n_people, "--rate", 250, "--jobs", 1)
    for made in ("cache", "results", "data/cache"):
        shutil.rmtree(study / made, ignore_errors=True)
    run(*GAZELAB, "export", study, "--jobs", 1)
    yield f"`analyze` of Gaze3P, {n_people} people", (*GAZELAB, "analyze", study, "--jobs", 1)


_IMPORTS, _STUDIES = (small_tables, samples), (large_study, small_study, analyze)
JOBS = {job.__name__: job for job in (*_IMPORTS, *_STUDIES, area_table, time_course, pupil_course)}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("jobs", nargs="*", help=f"of {', '.join(JOBS)}; by default, all")
    parser.add_argument("--release", type=Path, help="the checkout of an earlier release")
    parser.add_argument("--scale", type=float, default=1)
    parser.add_argument("--keep", type=Path, help="a folder in which the inputs stay for reuse")
    options = parser.parse_args()
    sides = {"release": options.release} if options.release else {}
    sides["now"] = Path(__file__).parents[1]
    print("| Job | Code | CPU (s) | Peak memory (MB) |\n|---|---|--:|--:|")
    with tempfile.TemporaryDirectory() as scratch:
        for name in options.jobs or JOBS:
            for side, checkout in sides.items():
                folder = (options.keep or Path(scratch)).resolve() / side / name
                folder.mkdir(parents=True, exist_ok=True)
                run = partial(python, PYTHONPATH=str(checkout.resolve()))
                for title, arguments in JOBS[name](run, folder, options.scale):
                    cost = run(*arguments)
                    print(f"| {title} | {side} | {cost.cpu_s:.2f} | {cost.peak_mb:,.0f} |")
                    sys.stdout.flush()


if __name__ == "__main__":
    main()
