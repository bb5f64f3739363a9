"""Whether a kind of area draws another share of the dwell than its size and place explain."""

import numpy as np
import pandas as pd

from analysis.features.chance import stimulus_names
from analysis.sections.context import Context
from analysis.stats.corrections import corrected
from analysis.stats.default import default_test
from analysis.stats.rows import UntestableError
from stimuli_tools.common.seeds import generator

SHUFFLES = 9999


def dwell_tests(
    looks: pd.DataFrame, draws: pd.DataFrame, context: Context
) -> tuple[pd.DataFrame, list[str]]:
    """A row for each ``area``, and why others have none. `draws` has a column for each draw.

    The mixed model allows for people and images, but takes their effects to be normal. Shares of
    a few small areas are far from that, so a finding must also hold when stimuli swap their gaze.
    """
    settings, rows, notes = context.settings.statistics, [], []
    looks = looks.assign(excess=looks["dwell_share"] - looks["chance_dwell_share"])
    for name, own in looks.dropna(subset="excess").groupby("area"):
        units = own[["participant", "target_image", "stimulus", "attribute", "excess"]]
        try:
            test = default_test(units, "excess", alpha=settings.alpha).iloc[0]
        except UntestableError as reason:
            notes.append(f"{name}: not tested against chance, as {reason}")
            continue
        shares = own[["dwell_share"]].join(draws).groupby(stimulus_names(own)).mean()
        p_stimuli = _swapped_p(shares.to_numpy(float), test["estimate"], context.seed)
        rows.append(
            {"area": name, "excess_share": test["estimate"]}
            | test[["ci_low", "ci_high", "df", "n", "n_participants"]].to_dict()
            | {"n_stimuli": len(shares), "p_model": test["p"], "p_stimuli": p_stimuli}
            | {"p": max(test["p"], p_stimuli), "model": test["model"]}
        )
    if not rows:
        return pd.DataFrame(), notes
    table = pd.DataFrame(rows)
    table["p_adjusted"] = corrected(table["p"], settings.correction)
    return table.assign(significant=table["p_adjusted"] < settings.alpha), notes


def _swapped_p(shares: np.ndarray, direction: float, seed: int) -> float:
    """Two-sided. A row is a stimulus: its own gaze, and then the borrowed, which chance equals."""
    rng, totals = generator(seed, "swapped gaze"), np.zeros(SHUFFLES)
    for row in shares:
        totals += rng.choice(row[~np.isnan(row)] - row[0], SHUFFLES)
    as_far = np.count_nonzero(np.sign(direction) * totals >= -1e-12)
    return min(1, 2 * (1 + as_far) / (1 + SHUFFLES))
