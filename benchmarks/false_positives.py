"""How often each test rejects when there is no effect, and how often it finds one.

Cohorts are drawn at the feature level, with participant and image effects on gaze and on rating.
"""

import argparse
import sys
from pathlib import Path

import numpy as np

from analysis.stats import crossed_test, kruskal_wallis, mann_whitney

# The tests draw the same cohorts.
sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.analysis.stats.cohorts import cohort

# Each has its feature, its predictor, and the design of its cohorts.
CASES = {
    "100 participants, 4 blocks of 50 images": ("gaze", "rating", {"participants": 100}),
    "24 participants, 4 blocks of 50 images": ("gaze", "rating", {}),
    "24 participants, a skewed feature": ("skewed", "rating", {}),
    "24 participants, a feature that is mostly 0": ("rare", "rating", {}),
    "24 participants whose slopes vary around 0": ("gaze", "rating", {"slopes": 0.15}),
    "4 participants whose slopes vary around 0": (
        "gaze", "rating", {"participants": 4, "blocks": 1, "slopes": 0.15}),
    "4 images, a label of the image": ("gaze", "is_private", {"images": 4, "blocks": 1}),
    "a label with four groups": ("gaze", "condition", {"images": 12}),
    "3 experts among 24": ("gaze", "expert", {"experts": 0.125}),
    "2 experts among 4": ("gaze", "expert", {"participants": 4, "blocks": 1, "experts": 0.5}),
    "24 participants, a true slope of 0.1": ("gaze", "rating", {"effect": 0.1}),
}  # fmt: skip


def p_values(trials, feature, predictor):
    if predictor == "expert":
        means = trials.groupby(["participant", "expert"], as_index=False)[feature].mean()
        paper = mann_whitney(means, feature, predictor)
    else:
        paper = kruskal_wallis(trials, feature, predictor)
    return crossed_test(trials, feature, predictor).p[0], paper.p[0]


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--cohorts", type=int, default=500)
    parser.add_argument("--seed", type=int, default=0)
    arguments = parser.parse_args()
    print(f"{'':46}{'default test':>14}{'paper test':>14}")
    for name, (feature, predictor, design) in CASES.items():
        rng = np.random.default_rng(arguments.seed)
        p = [p_values(cohort(rng, **design), feature, predictor) for _ in range(arguments.cohorts)]
        default, paper = np.mean(np.array(p) < 0.05, axis=0)
        print(f"{name:46}{default:14.1%}{paper:14.1%}", flush=True)


if __name__ == "__main__":
    main()
