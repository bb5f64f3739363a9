"""Read one simulated binocular ASC file with gazelab, MNE and pymovements, and compare the cost.

Each reading runs in a fresh process. Imports are timed apart; peak memory includes them.
"""

import argparse
import json
import random
import subprocess
import sys
import tempfile
import time
import warnings
from collections.abc import Callable
from pathlib import Path

SAMPLES_PER_TRIAL = 10_000
HEADER = """\
** CONVERTED FROM simulated.edf
** DATE: Wed Mar  8 09:25:20 2023
** TYPE: EDF_FILE BINARY EVENT SAMPLE TAGGED
** VERSION: EYELINK II 1
** SOURCE: EYELINK CL
** EYELINK II CL v5.50 Jun 16 2022 (EyeLink 1000 Plus)
**

MSG\t1000 GAZELAB SIMULATED
MSG\t1000 DISPLAY_COORDS 0 0 1919 1079
"""
TRIAL_START = """\
MSG\t{0} TRIALID {1}
MSG\t{0} RECCFG CR 1000 2 1 LR
MSG\t{0} GAZE_COORDS 0.00 0.00 1919.00 1079.00
MSG\t{0} !MODE RECORD CR 1000 2 1 LR
START\t{0} \tLEFT\tRIGHT\tSAMPLES\tEVENTS
PRESCALER\t1
VPRESCALER\t1
PUPIL\tAREA
EVENTS\tGAZE\tLEFT\tRIGHT\tRATE\t1000.00\tTRACKING\tCR\tFILTER\t2
SAMPLES\tGAZE\tLEFT\tRIGHT\tRATE\t1000.00\tTRACKING\tCR\tFILTER\t2
"""
TRIAL_END = """\
END\t{0} \tSAMPLES\tEVENTS\tRES\t  43.00\t  43.00
MSG\t{0} !V TRIAL_VAR trial {1}
MSG\t{0} TRIAL_RESULT 0
"""
LOST = "\t   .\t   .\t    0.0" * 2 + "\t.C.C.\n"


def gaze_lines(generator: random.Random, n_lines: int) -> tuple[str, list[str]]:
    """Return the place of one fixation, and its sample lines without their times."""
    x, y = generator.uniform(50, 1870), generator.uniform(50, 1030)
    fields = [
        "".join(f"\t{generator.gauss(mean, 2):7.1f}" for mean in (x, y, 1000) * 2)
        for _ in range(n_lines)
    ]
    return f"\t{x:7.1f}\t{y:7.1f}", [f"{line}\t.....\n" for line in fields]


def event_lines(keyword: str, start_ms: int, samples: list[str], measures: str) -> list[str]:
    end_ms = start_ms + len(samples) - 1
    return [
        *(f"S{keyword} {eye}  {start_ms}\n" for eye in "LR"),
        *(f"{time_ms}{line}" for time_ms, line in enumerate(samples, start_ms)),
        *(f"E{keyword} {eye}  {start_ms}\t{end_ms}\t{len(samples)}{measures}\n" for eye in "LR"),
    ]


def write_asc(path: Path, n_samples: int) -> None:
    """Write trials of 10 s at 1000 Hz, each with 33 fixations, 33 saccades and a blink an eye."""
    generator = random.Random(0)
    fixations = [gaze_lines(generator, 300) for _ in range(200)]
    with path.open("w", encoding="ascii", newline="\n") as file:
        file.write(HEADER)
        for trial in range(n_samples // SAMPLES_PER_TRIAL):
            time_ms = 1_000_000 + trial * (SAMPLES_PER_TRIAL + 500)
            lines = [TRIAL_START.format(time_ms, trial)]
            for place, samples in generator.choices(fixations, k=33):
                lines += event_lines("FIX", time_ms, samples[:260], f"{place}\t   1000")
                saccade = f"{place}{place}\t   4.00\t    250"
                lines += event_lines("SACC", time_ms + 260, samples[260:], saccade)
                time_ms += 300
            lines += event_lines("BLINK", time_ms, [LOST] * 100, "")
            file.write("".join([*lines, TRIAL_END.format(time_ms + 100, trial)]))


def gazelab_reader() -> Callable[[str], object]:
    from analysis import read_recording

    return read_recording


def mne_reader() -> Callable[[str], object]:
    from mne.io import read_raw_eyelink

    return lambda path: read_raw_eyelink(path, verbose="error")


def pymovements_reader() -> Callable[[str], object]:
    from pymovements.gaze import from_asc

    return lambda path: from_asc(path, events=True)


READERS = {"gazelab": gazelab_reader, "mne": mne_reader, "pymovements": pymovements_reader}


def peak_mb() -> float:
    if sys.platform == "win32":
        import psutil

        return psutil.Process().memory_info().peak_wset / 1e6
    import resource

    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    return peak / 1e6 if sys.platform == "darwin" else peak * 1024 / 1e6


def measure_here(reader: str, path: str) -> None:
    warnings.simplefilter("ignore")
    read = READERS[reader]()
    import_s = time.process_time()
    read(path)
    print(json.dumps([import_s, time.process_time() - import_s, peak_mb()]))


def measure(reader: str, path: Path, repeats: int) -> list[float]:
    """Return the CPU seconds of import and reading, and the peak MB, of the quickest reading."""
    command = [sys.executable, __file__, "--measure", reader, str(path)]
    outputs = [subprocess.check_output(command).splitlines()[-1] for _ in range(repeats)]
    return min(map(json.loads, outputs), key=lambda result: result[1])


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=2_000_000)
    parser.add_argument("--repeats", type=int, default=1, help="readings of which the best counts")
    parser.add_argument("--peers", nargs="*", choices=list(READERS)[1:], default=list(READERS)[1:])
    parser.add_argument("--measure", nargs=2, help=argparse.SUPPRESS)
    options = parser.parse_args()
    if options.measure:
        measure_here(*options.measure)
        return

    print(f"{'Reader':<12}{'Samples':>12}{'File MB':>9}{'Import s':>10}{'CPU s':>8}{'Peak MB':>9}")
    results = {}
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "simulated.asc"
        for n_samples in (options.samples // 10, options.samples, options.samples * 10):
            write_asc(path, n_samples)
            for reader in ["gazelab", *(options.peers if n_samples == options.samples else [])]:
                import_s, cpu_s, memory_mb = measure(reader, path, options.repeats)
                results[reader, n_samples] = cpu_s, memory_mb
                print(
                    f"{reader:<12}{n_samples:>12,}{path.stat().st_size / 1e6:>9.0f}"
                    f"{import_s:>10.2f}{cpu_s:>8.2f}{memory_mb:>9.0f}",
                    flush=True,
                )
    cpu_s, memory_mb = results["gazelab", options.samples]
    growth = results["gazelab", options.samples * 10][0] / cpu_s
    print(f"\nTen times the samples take {growth:.1f} times the CPU.")
    if peers := [results[peer, options.samples] for peer in options.peers]:
        fastest_s, leanest_mb = map(min, zip(*peers, strict=True))
        print(f"The faster peer takes {fastest_s / cpu_s:.0f} times gazelab's CPU.")
        print(f"gazelab takes {memory_mb / leanest_mb:.0%} of the leaner peer's memory.")


if __name__ == "__main__":
    main()
