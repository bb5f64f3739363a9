"""Deep Motion Masking by itself: who is identified in the café, and what replays lose."""

import argparse
from pathlib import Path

import numpy as np
import pandas as pd

from analysis.streams.audit.families import DISTANCE, FAMILIES
from analysis.streams.audit.pairing import stream_results
from analysis.streams.audit.sweep import Bench
from analysis.streams.mechanisms.catalogue import WeightFiles
from analysis.streams.sources.replays import read_replay, track_of
from analysis.streams.splits import folds_of
from analysis.streams.tracks import by_kind, tracks_in
from analysis.streams.utility import measure


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder that holds vr_cafe/, bsor/ and dmm/")
    parser.add_argument("--seconds", type=float, default=10, help="of each café recording")
    parser.add_argument("--seeds", type=int, default=2)
    arguments = parser.parse_args()
    weights, seeds = WeightFiles(dmm=arguments.data / "dmm"), arguments.seeds
    early = [("t_ms", "<", 1000 + 1000 * arguments.seconds)]
    table = pd.read_parquet(arguments.data / "vr_cafe" / "first80s.parquet", filters=early)
    tracks, rng = by_kind(tracks_in(table, "café"))["body"], np.random.default_rng(0)
    lineups = [fold for _ in range(seeds) for fold in folds_of([t.key for t in tracks], None, rng)]
    # With no limit to break, each mechanism gets every seed.
    bench = Bench(tracks, lineups, {"": DISTANCE._replace(value=np.inf)}, False, weights, 0, seeds)
    for family in FAMILIES:
        if family.kind == "body" and family.template in ("none", "dmm", "dmm:scale=own"):
            [[point]] = bench.sweep([family])
            print(f"café, {point.mechanism}: {point.utility['euclidean_error_cm']:.0f} cm")
            for result in stream_results(point, bench):
                print(f"  {result.attacker:20}{result.found}", flush=True)
    paths = sorted((arguments.data / "bsor").glob("*.bsor"))
    replays = [track_of(read_replay(path), path) for path in paths]
    bench = Bench(replays, [], {}, False, weights, 0, seeds)
    for text, draws in (("dmm:scale=own", 1), ("dmm", seeds)):
        for draw in range(draws):
            cost = measure(replays, bench.privatised(text, draw)[1])
            error_cm, share = cost["euclidean_error_cm"], cost["score_share"]
            print(f"replays, {text}: {error_cm:.0f} cm, {share:.0%} of the score", flush=True)


if __name__ == "__main__":
    main()
