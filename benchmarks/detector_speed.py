"""CPU time of the adaptive detector beside pymovements' velocity and I-VT, on made-up gaze."""

import argparse
import time

import numpy as np
import pandas as pd
from pymovements.events import ivt
from pymovements.transforms.numpy import pos2vel

from analysis.events import detect_events, label_samples
from stimuli_tools.geometry import GAZE3P_SCREEN

RATE_HZ = 2000


def made_up_gaze(n_samples):
    """Fixations of 150 to 400 ms, joined by movements of 40 ms, with noise of 0.01 degrees."""
    rng = np.random.default_rng(0)
    time_ms = np.arange(n_samples) * 1000 / RATE_HZ
    n_fixations = int(time_ms[-1] / 190) + 2
    lengths_ms = np.column_stack([np.full(n_fixations, 40), rng.uniform(150, 400, n_fixations)])
    places = rng.uniform(-8, 8, (2, n_fixations)).repeat(2, axis=1)
    x, y = (np.interp(time_ms, lengths_ms.cumsum(), place) for place in places)
    return time_ms, x + rng.normal(0, 0.01, n_samples), y + rng.normal(0, 0.01, n_samples)


def cpu_s(work, pieces):
    """The best of three runs, after one piece that loads what is compiled."""
    work(pieces[0])
    times = []
    for _ in range(3):
        start = time.process_time()
        for piece in pieces:
            work(piece)
        times.append(time.process_time() - start)
    return min(times)


def measure(n_samples, per_piece):
    time_ms, x_deg, y_deg = made_up_gaze(n_samples)
    x_px, y_px = GAZE3P_SCREEN.to_px(x_deg, y_deg)
    positions, pupil = np.column_stack([x_deg, y_deg]), np.full(n_samples, 1000.0)
    steps = np.arange(n_samples)  # pymovements takes whole numbers only.
    contenders = {
        "pymovements": lambda p: ivt(
            pos2vel(positions[p], sampling_rate=RATE_HZ), timesteps=steps[p], velocity_threshold=30
        ),
        "label_samples": lambda p: label_samples(time_ms[p], x_deg[p], y_deg[p]),
        "detect_events": lambda p: detect_events(
            time_ms[p], x_px[p], y_px[p], pupil[p], GAZE3P_SCREEN
        ),
    }
    pieces = [slice(start, start + per_piece) for start in range(0, n_samples, per_piece)]
    return {name: cpu_s(work, pieces) for name, work in contenders.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--samples", type=int, default=2_000_000)
    n = parser.parse_args().samples
    rows = {
        f"{n // 10:,} samples at once": measure(n // 10, n // 10),
        f"{n:,} samples at once": measure(n, n),
        f"{n:,} samples in trials of 5 s": measure(n, 5 * RATE_HZ),
    }
    print("CPU seconds", pd.DataFrame(rows).T.round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
