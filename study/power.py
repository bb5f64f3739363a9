"""How many participants the default tests need, by simulating cohorts' fixations and ratings."""

from collections import Counter
from collections.abc import Sequence
from functools import partial
from itertools import product

import numpy as np
import pandas as pd
from scipy.stats import binomtest

from analysis.sections.findings import UnsupportedError
from analysis.stats import crossed_test
from protocols.observer.mind import Mind
from stimuli_tools.catalogue import Picture
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.seeds import generator
from stimuli_tools.common.workers import Workers
from stimuli_tools.geometry import Screen
from study.folder import Study
from study.settings import StudySettings

PREDICTORS = ("rating", "expert")
_MEASURE = "fixation_duration_mean_ms"


def power_table(
    study: Study,
    sizes: Sequence[int],
    effects: Sequence[float],
    cohorts: int,
    seed: int,
    workers: Workers,
) -> pd.DataFrame:
    """For each test, effect and size: the share of `cohorts` simulated studies that reject.

    The smaller studies of one draw are the first participants of the largest.
    """
    if not study.settings.tasks.free_viewing.trials:
        raise InputError(
            "The default tests use free viewing, which study.toml turns off. Give it trials."
        )
    seeds = generator(seed, "cohorts").integers(2**32, size=cohorts).tolist()
    work = partial(_test_cohort, study.settings, study.rig.screen, sorted(set(sizes)))
    draws = list(product(sorted(set(effects)), seeds))
    outcomes = pd.concat(workers.map(work, draws, "Simulating cohorts"))
    table = outcomes.groupby(["predictor", "effect", "participants"], as_index=False).agg(
        estimate_ms=("estimate_ms", "mean"),
        cohorts=("rejected", "size"),
        rejected=("rejected", "sum"),
        power=("rejected", "mean"),
    )
    intervals = [binomtest(k, cohorts).proportion_ci(method="wilson") for k in table["rejected"]]
    table[["ci_low", "ci_high"]] = np.array(intervals)
    return table.assign(simulated=True)


def _test_cohort(
    settings: StudySettings, screen: Screen, sizes: list[int], draw: tuple[float, int]
) -> pd.DataFrame:
    effect, seed = draw
    trials, alpha = (
        _cohort(settings, screen, sizes[-1], effect, seed),
        settings.analysis.statistics.alpha,
    )
    rows = []
    for size, predictor in product(sizes, PREDICTORS):
        try:
            result = crossed_test(trials[trials["number"] < size], _MEASURE, predictor).iloc[0]
            rejected, estimate_ms = result["p"] < alpha, result["estimate"]
        except UnsupportedError:  # Such as a cohort without two experts.
            rejected, estimate_ms = False, np.nan
        rows.append((predictor, effect, size, rejected, estimate_ms))
    return pd.DataFrame(
        rows, columns=["predictor", "effect", "participants", "rejected", "estimate_ms"]
    )


def _cohort(
    settings: StudySettings, screen: Screen, size: int, effect: float, seed: int
) -> pd.DataFrame:
    viewing_ms = 1000 * settings.tasks.free_viewing.viewing_s
    blocks = [_pictures(settings, block) for block in range(len(settings.design.blocks))]
    rows = []
    for number in range(size):
        mind = Mind(
            str(number), seed=seed, effect=effect, levels=settings.scale.levels, screen=screen
        )
        pictures, seen = blocks[number % len(blocks)], Counter[str]()
        for index in mind.rng("order").permutation(len(pictures)):
            picture = pictures[index]
            judgement = mind.judge(picture, seen[picture.attribute])
            seen[picture.attribute] += 1
            mean_ms = mind.fixation_durations_ms(picture, judgement, viewing_ms).mean()
            rows.append((number, picture.id, judgement.rating, mind.traits.expert, mean_ms))
    trials = pd.DataFrame(rows, columns=["number", "target_image", "rating", "expert", _MEASURE])
    return trials.assign(participant=trials["number"].astype(str))


def _pictures(settings: StudySettings, block: int) -> list[Picture]:
    """Stand-ins with the design's attributes, so that planning needs no images."""
    pools = settings.design.blocks[block], settings.design.safe_categories or ("safe",)
    return [
        Picture.model_construct(  # type: ignore[call-arg]
            id=f"{block}-{n}",
            attribute=pools[n % 2][n // 2 % len(pools[n % 2])],
            is_private=n % 2 == 0,
        )
        for n in range(settings.tasks.free_viewing.trials)
    ]
