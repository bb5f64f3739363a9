"""The viewer on a study of 100 participants at 2000 Hz, and what watching costs a session.

The study stays in the folder that you name, for the next run. Two
participants are simulated, and the others are copies under other IDs, with linked files of samples.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from urllib.parse import urlencode

import numpy as np
import pandas as pd
import psutil

from analysis.dataset.schema import TRIAL_KEY
from analysis.dataset.store import save_dataset
from stimuli_tools.gaze3p.design import Design
from stimuli_tools.geometry import GAZE3P_SCREEN
from study.exporting import export_study
from study.rig import Rig
from study.running.simulation import simulate_cohort
from study.settings import StudySettings
from study.setup.stimuli import prepare_stimuli
from study.templates import create_study

# The tests use the same browser and the same session.
sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.small_study import small_study
from tests.viewer_lab import LAPTOP, launched, run_paced

SIMULATED = 2
SHOWN = """(hash) => new Promise((resolve) => {
  const [start, main] = [performance.now(), document.querySelector("main")];
  const done = () => resolve(performance.now() - start);
  const painted = () => requestAnimationFrame(() => setTimeout(done));
  new MutationObserver(painted).observe(main, { childList: true });
  location.hash = hash;
})"""
NOTE_ONSETS = """() => {
  window.onsets = {};
  new MutationObserver(() => {
    const text = document.querySelector(".now b")?.textContent;
    if (text?.endsWith("stimulus")) onsets[text] ??= Date.now() / 1000;
  }).observe(document.body, { childList: true, subtree: true });
}"""
PEER = """import sys, time, analysis, psutil
analysis.load_dataset
start = time.process_time()
data = analysis.load_dataset(sys.argv[1])
loaded = time.process_time()
samples = data.samples("p001")
print(f"Peer: load_dataset {loaded - start:.1f} CPU s,",
      f"Dataset.samples {time.process_time() - loaded:.2f} CPU s,",
      f"{psutil.Process().memory_info().rss / 1e6:.0f} MB")
"""


def build(root, participants):
    settings = StudySettings(design=Design(blocks=Design().blocks[:1]))
    study = create_study(root, settings, Rig(screen=GAZE3P_SCREEN, tracker={"rate_hz": 2000}))
    prepare_stimuli(study, synthetic=True)
    originals = simulate_cohort(study, SIMULATED)
    data = export_study(study).dataset
    names = {f"p{n + 1:03}": originals[n % SIMULATED] for n in range(participants)}
    copies = pd.DataFrame({"copy": names.keys(), "participant": names.values()})
    tables = {
        name: copies.merge(table)
        .drop(columns="participant")
        .rename(columns={"copy": "participant"})
        for name, table in data.tables.items()
        if "participant" in table
    }
    save_dataset(replace(data, **tables), study.data)
    path = study.data / "datapackage.json"
    package = json.loads(path.read_bytes())
    of_person = {resource.get("participant"): resource for resource in package["resources"]}
    package["resources"] = [each for each in package["resources"] if "participant" not in each]
    for name, original in names.items():
        file = f"samples/{name}.parquet"
        (study.data / file).hardlink_to(study.data / of_person[original]["path"])
        package["resources"].append(of_person[original] | {"participant": name, "path": file})
    path.write_text(json.dumps(package), encoding="utf-8")


@contextmanager
def viewer(folder):
    command = [sys.executable, "-m", "study", "view", folder, "--no-browser"]
    with psutil.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as server:
        try:
            yield server, server.stdout.readline().decode().strip()
        finally:
            server.terminate()


def cpu_s(process):
    return sum(process.cpu_times()[:2])


def browse(root, page, count):
    trials = pd.read_csv(root / "data/trials.csv", usecols=TRIAL_KEY)
    started = time.perf_counter()
    with viewer(root) as (server, address):
        print(f"{len(trials):,} trials")
        print(f"Start: {time.perf_counter() - started:.2f} s, server CPU {cpu_s(server):.2f} s")
        started, before, at_answer = time.perf_counter(), cpu_s(server), []
        page.on("response", lambda r: r.url.endswith("tables?") and at_answer.append(cpu_s(server)))
        page.goto(address)
        page.wait_for_selector("td a")
        wall_s = time.perf_counter() - started
        print(f"Overview: {wall_s:.2f} s, server CPU {at_answer[0] - before:.2f} s")
        times, before = [], at_answer[0]
        for key in trials.sample(count + 1, random_state=0).to_dict("records"):
            wall_ms = page.evaluate(SHOWN, f"replay?{urlencode(key)}")
            assert page.locator(".clock").count()  # noqa: S101
            times.append((wall_ms / 1000, cpu_s(server) - before))
            before = cpu_s(server)
        print("First trial: {:.2f} s, CPU {:.2f} s".format(*times[0]))
        for name, of in (("median", np.median), ("slowest", np.max)):
            print(
                "{} trials, {}: {:.3f} s, server CPU {:.3f} s".format(
                    count, name, *of(times[1:], 0)
                )
            )
        print(f"Server's peak memory: {peak_bytes(server) / 1e6:.0f} MB")
        page.goto("about:blank")
    subprocess.run([sys.executable, "-c", PEER, root], check=True)


def peak_bytes(process):
    status = Path(f"/proc/{process.pid}/status")
    if not status.exists():
        return process.memory_info().peak_wset  # Windows
    return 1024 * int(status.read_text().partition("VmHWM:")[2].split()[0])


def session(study, name):
    """Run the stimuli at 60 Hz. Return each frame's wall and CPU ms, and when each one began."""
    frames, onsets, last = [], {}, None

    def pace(stimulus):
        nonlocal last
        if stimulus in onsets:
            frames.append(np.subtract((time.perf_counter(), time.thread_time()), last))
        onsets.setdefault(stimulus, time.time())
        time.sleep(1 / 60)
        last = time.perf_counter(), time.thread_time()

    run_paced(study, name, pace)
    return 1000 * np.array(frames), list(onsets.values())


def watch(root, page):
    task = {"trials": 2, "practice_trials": 1, "attention_checks": 0, "viewing_s": 4}
    only = {"tasks": {"free_viewing": task}, "session": {"tasks": ["free_viewing"]}}
    study = small_study(root, tracker={"rate_hz": 2000}, **only)
    frames, lags_s = {"alone": [], "watched": []}, []
    with viewer(root) as (_, address):
        for number in range(2):
            page.goto("about:blank")
            frames["alone"].append(session(study, f"alone{number}")[0])
            page.goto(f"{address}#session")
            page.wait_for_selector(".tile")
            page.evaluate(NOTE_ONSETS)
            work, onsets = session(study, f"watched{number}")
            frames["watched"].append(work)
            lags_s += list(np.subtract(page.evaluate("Object.values(onsets)"), onsets))
        page.goto("about:blank")
    for name, parts in frames.items():
        (wall, cpu), (wall_99, cpu_99) = np.percentile(np.concatenate(parts), [50, 99], axis=0)
        print(
            f"Work in a frame, {name}: median {wall:.2f} ms (CPU {cpu:.2f}), "
            f"percentile 99 {wall_99:.2f} ms (CPU {cpu_99:.2f})"
        )
    print(f"From onset to the page: median {np.median(lags_s):.2f} s, longest {max(lags_s):.2f} s")


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--participants", type=int, default=100)
    parser.add_argument("--trials", type=int, default=20, help="How many to open.")
    parser.add_argument("--only", choices=["browse", "watch"])
    asked = parser.parse_args()
    if asked.only != "watch" and not (asked.folder / "study.toml").exists():
        build(asked.folder, asked.participants)
    with launched("chromium") as browser:
        page = browser.new_page(viewport=LAPTOP)
        page.set_default_timeout(120_000)
        if asked.only != "watch":
            browse(asked.folder, page, asked.trials)
        if asked.only != "browse":
            with tempfile.TemporaryDirectory() as name:
                watch(Path(name) / "study", page)


if __name__ == "__main__":
    main()
