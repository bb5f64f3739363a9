"""The CPU time that `Privatizer` takes for a frame of simulated gaze, head and hands at 90 Hz."""

import argparse
import tempfile
import time
from pathlib import Path

import numpy as np
from threadpoolctl import threadpool_limits

from analysis.streams import Privatizer
from analysis.streams.mechanisms.mask import LAYERS, save_mask

SMOOTHING = "smoothing:window_s=0.5"
CASES = {
    "none (the call itself)": ("none", "none"),
    "gaussian": ("gaussian:sigma_deg=1", "gaussian:sigma_m=0.05"),
    "spatial": ("spatial:step_deg=2", "spatial:step_m=0.1"),
    "temporal": ("temporal:period_s=0.1", "temporal:period_s=0.1"),
    "smoothing": (SMOOTHING, SMOOTHING),
    "kaleido, ldp": ("kaleido:epsilon=3", "ldp"),
    "kaleido+bridge, bridge": ("kaleido:epsilon=3+bridge", "bridge"),
    "smoothing+spatial": (f"{SMOOTHING}+spatial:step_deg=1", f"{SMOOTHING}+spatial:step_m=0.05"),
    "smoothing, mask": (SMOOTHING, "mask"),
    "smoothing, mask+smoothing": (SMOOTHING, f"mask+{SMOOTHING}"),
    "smoothing, dmm": (SMOOTHING, "dmm"),
}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--frames", type=int, default=10_000)
    parser.add_argument("--dmm", type=Path, help="the folder of Deep Motion Masking's weights")
    arguments, rng = parser.parse_args(), np.random.default_rng(0)
    frames, dmm = arguments.frames, arguments.dmm
    gaze = rng.normal(0, 5, (frames, 2))
    poses = rng.normal([0, 1.4, 0, 0, 0, 0, 1], 0.1, (frames, 3, 7))
    print(f"{'gaze, body':28}{'median ms':>10}{'99% ms':>10}")
    with tempfile.TemporaryDirectory() as folder, threadpool_limits(1):
        mask = Path(folder, "mask.npz")  # Its speed does not depend on its training.
        save_mask({name: rng.normal(0, 0.1, (i + 1, o)) for name, (i, o) in LAYERS.items()}, mask)
        for name, (for_gaze, for_body) in CASES.items():
            if for_body == "dmm" and dmm is None:
                continue
            private, times_ms = Privatizer(gaze=for_gaze, body=for_body, mask=mask, dmm=dmm), []
            for frame, (eyes, (head, left, right)) in enumerate(zip(gaze, poses, strict=True)):
                start_s = time.thread_time()
                private(frame / 90, eyes, head, left, right)
                times_ms.append(1000 * (time.thread_time() - start_s))
            print(f"{name:28}{np.median(times_ms):10.3f}{np.percentile(times_ms, 99):10.3f}")


if __name__ == "__main__":
    main()
