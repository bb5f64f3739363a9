"""Rank-1 on GazeCom: the statistical and informed attackers, and the network on unseen people."""

import argparse
import time
from pathlib import Path

import numpy as np
import pandas as pd
from threadpoolctl import threadpool_limits

from analysis.streams import cross_validate, identify, privatize
from stimuli_tools.geometry import Screen

SCREEN = Screen(width_px=1280, height_px=720, width_mm=400, height_mm=225, distance_mm=450)
SMOOTHING = "smoothing:window_s=0.6"


def read_gazecom(folder: Path) -> tuple[pd.DataFrame, pd.Series]:
    """The 52 people at 250 Hz who saw clips of both halves, and which rows are the gallery."""
    raw = pd.read_parquet(folder / "gazecom" / "gazecom.parquet")
    early = raw["clip"].isin(sorted(raw["clip"].unique())[:9])
    x_deg, y_deg = np.where(raw.confidence > 0, SCREEN.to_deg(raw.x_px, raw.y_px), np.nan)
    table = raw[["subject", "t_ms"]].assign(
        recording=raw["clip"], gaze_x_deg=x_deg, gaze_y_deg=y_deg
    )
    kept = (early.groupby(raw.subject).transform("nunique") == 2) & (raw.subject != "g49")
    return table[kept], early[kept]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds gazecom/")
    parser.add_argument("--network", action="store_true", help="also train four networks")
    arguments = parser.parse_args()
    table, early = read_gazecom(arguments.data)
    smooth = privatize(table, gaze=SMOOTHING)
    informed = {"attacker": "informed", "gaze": SMOOTHING}
    cases = {
        "raw, statistics": lambda: identify(table[early], table[~early]),
        "smoothed, raw gallery": lambda: identify(table[early], smooth[~early]),
        "smoothed, statistics": lambda: identify(smooth[early], smooth[~early]),
        "smoothed, informed": lambda: identify(smooth[early], smooth[~early], **informed),
        "raw, statistics, 4 folds": lambda: cross_validate(table),
        "raw, losses, 4 folds": lambda: cross_validate(table, attacker="losses"),
        "raw, losses, pooled": lambda: cross_validate(table, attacker="losses", pool=True),
    }
    if arguments.network:
        cases["raw, network, 4 folds"] = lambda: cross_validate(table, attacker="network")
    for name, case in cases.items():
        start_s = time.process_time()
        with threadpool_limits(1):
            result = case()
        print(f"{name:26}{time.process_time() - start_s:5.0f} s CPU  {result}", flush=True)


if __name__ == "__main__":
    main()
