"""Cohen's kappa between the detectors and human coders, on clean and on degraded recordings.

Kappa is for one kind of event against the rest, over all samples pooled, averaged over the coders.
"""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd
from sklearn.metrics import cohen_kappa_score

from analysis.events import EventSettings, label_samples
from analysis.events.detect import DETECTORS

CODES = {"fixation": 1, "saccade": 2, "pso": 3}
CONDITIONS = {
    "as recorded": {},
    **{f"noise of {sd}°": {"noise_deg": sd} for sd in (0.05, 0.1, 0.25, 0.5)},
    **{f"{share:.0%} lost, singly": {"loss": share} for share in (0.1, 0.3)},
    "10% lost, in 20 ms runs": {"loss": 0.1, "run_ms": 20},
    **{f"{rate} Hz": {"rate_hz": rate} for rate in (2000, 1000, 250, 120, 60, 30)},
    "60 Hz, noise of 0.25°": {"rate_hz": 60, "noise_deg": 0.25},
}


def degraded(recording, rng, rate_hz=None, noise_deg=0.0, loss=0.0, run_ms=0):
    """Resample linearly, add white noise, and remove samples, which are then not scored."""
    time_ms = recording["time_ms"].to_numpy(float)
    step_ms = time_ms[1] - time_ms[0]
    new_ms = np.arange(0, time_ms[-1], 1000 / rate_hz) if rate_hz else time_ms
    changed = recording.iloc[np.rint(new_ms / step_ms).astype(int)].assign(time_ms=new_ms)
    run = max(1, round(run_ms / step_ms))
    removed = np.repeat(rng.random(len(new_ms)) < loss, run)[: len(new_ms)]
    for axis in ("x_deg", "y_deg"):
        position = np.interp(new_ms, time_ms, recording[axis])
        changed[axis] = np.where(removed, np.nan, position + rng.normal(0, noise_deg, len(new_ms)))
    return changed.assign(scored=~removed)


def labelled(recordings, detector):
    settings = EventSettings(detector=detector)
    return pd.concat(
        r.assign(ours=label_samples(r["time_ms"], r["x_deg"], r["y_deg"], settings))
        for r in recordings
    )


def kappas(samples, coders, kinds=tuple(CODES)):
    return {
        kind: np.mean(
            [cohen_kappa_score(samples["ours"] == kind, samples[c] == CODES[kind]) for c in coders]
        )
        for kind in kinds
    }


def lund(path):
    table = pd.read_csv(path)
    recordings = [rows for _, rows in table.groupby("recording")]
    first_coder = table["coder_ra"].map({code: kind for kind, code in CODES.items()})
    rows = {("as recorded", "other coder"): kappas(table.assign(ours=first_coder), ["coder_mn"])}
    for condition, changes in CONDITIONS.items():
        rng = np.random.default_rng(0)
        changed = [degraded(recording, rng, **changes) for recording in recordings]
        for detector in ("adaptive", "ivt") if changes else DETECTORS:
            samples = labelled(changed, detector).query("scored")
            rows[condition, detector] = kappas(samples, ["coder_ra", "coder_mn"])
    return pd.DataFrame(rows).T


def gazecom(path):
    """Its coders know no oscillations, and we know no pursuit: they join saccades and fixations."""
    table = pd.read_parquet(path).rename(columns={"t_ms": "time_ms"})
    for axis, centre_px in (("x", 640), ("y", 360)):
        degrees = np.degrees(np.arctan((table[f"{axis}_px"] - centre_px) * 0.3125 / 450))
        table[f"{axis}_deg"] = degrees.where(table["confidence"] > 0)
    table["label"] = table["label"].replace(3, 1)
    recordings = [rows for _, rows in table.groupby(["subject", "clip"], observed=True)]
    rows = {}
    for detector in DETECTORS:
        samples = labelled(recordings, detector).replace({"ours": {"pso": "saccade"}})
        rows[detector] = kappas(samples, ["label"], ["fixation", "saccade"])
    return pd.DataFrame(rows).T


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="holds lund2013/ and, optionally, gazecom/")
    data = parser.parse_args().data
    print("Lund 2013", lund(data / "lund2013/images.csv").round(3).to_string(), sep="\n")
    if (path := data / "gazecom/gazecom.parquet").exists():
        print("\nGazeCom", gazecom(path).round(3).to_string(), sep="\n")


if __name__ == "__main__":
    main()
