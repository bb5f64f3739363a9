"""How many participants a study's tests need, from cohorts that a mixed model draws."""

import os
from collections.abc import Sequence
from functools import partial
from itertools import product
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from scipy.stats import binomtest

import analysis
from analysis.sections.context import Context
from protocols.registration import built_in_effects
from stimuli_tools.common.errors import InputError
from stimuli_tools.common.seeds import generator
from stimuli_tools.common.workers import Workers
from study.exporting import refresh
from study.folder import Study, StudyLike, find_workspace, open_study
from study.setup.power_inputs import populations, simulate_sessions
from study.setup.power_model import Population, cohort_tests
from study.setup.power_report import write_power_report

SIZES = (10, 20, 40, 60, 100)
EFFECTS = (0, 0.05, 0.15, 0.5)
OWN_EFFECTS = (0, 0.25, 0.5, 1)


def power(
    study: StudyLike,
    participants: int | Sequence[int] | None = None,
    effect: float | Sequence[float] | None = None,
    *,
    pilot: str | os.PathLike[str] | None = None,
    cohorts: int = 100,
    seed: int = 0,
    jobs: int = 1,
    scheduler: str | None = None,
    progress: bool = False,
) -> pd.DataFrame:
    """Estimate the power of a study's tests by simulation, as ``gazelab power`` does.

    Each of the study's formulas is tested, and any other planted effect gets the default test.
    It also writes report.html, power.csv and variation.csv into the study's folder ``power``.

    Parameters
    ----------
    study
        The study's folder.
    participants
        The sizes to try, from 2 to 2,000. By default 10, 20, 40, 60 and 100.
    effect
        Factors on the planted effects, from 0 to 5. By default 0, 0.25, 0.5 and 1 for those under
        ``[simulation]``, and 0, 0.05, 0.15 and 0.5 for the built-in ones.
    pilot
        A study or dataset with real sessions. Each outcome then varies between people, items and
        trials as it does there. By default it varies as in public data, if gazelab has figures for
        that measure, and otherwise as in the simulated observer.
    cohorts
        How many studies to simulate for each size and effect, from 2 to 10,000.
    seed
        One seed gives the same result.
    jobs, scheduler
        How many processes to use, with -1 for all cores; or the address of a Dask scheduler.
    progress
        Whether to show a progress bar.

    Returns
    -------
    pandas.DataFrame
        A row for each ``measure``, ``predictor``, ``effect`` and number of ``participants``: the
        planted ``size`` of the predictor's largest ``coefficient``, its mean ``estimate``, the
        ``test``, and the ``power`` with its 95% interval. ``attrs["summary"]`` has the report's
        sentences.

    Examples
    --------
    >>> import study
    >>> table = study.power(study.init("planned", "pupil"), 6, effect=1, cohorts=2)
    >>> set(table["participants"]), set(table["cohorts"])
    ({6}, {2})
    """
    folder = open_study(study)
    if participants is None:
        participants = SIZES
    if effect is None:
        effect = OWN_EFFECTS if folder.settings.simulation.effects else EFFECTS
    sizes, effects = np.atleast_1d(participants).tolist(), np.atleast_1d(effect).tolist()
    for name, values, low, high in (
        ("participants", sizes, 2, 2000),
        ("effect", effects, 0, 5),
        ("cohorts", [cohorts], 2, 10_000),
    ):
        if not values or not all(low <= value <= high for value in values):
            raise InputError(f"{name} is {values}. Give it from {low} to {high:,}.")
    workers = Workers(jobs, scheduler, show_progress=progress)
    models = _populations(folder, Path(pilot) if pilot else None, workers)
    seeds = generator(seed, "cohorts").integers(2**32, size=cohorts).tolist()
    work = partial(cohort_tests, models, sorted(set(sizes)))
    tests = pd.concat(workers.map(work, product(sorted(set(effects)), seeds), "Drawing cohorts"))
    planted = _stacked([each.planted for each in models])
    table = planted.merge(_shares_rejected(tests, folder.settings.analysis.statistics.alpha))
    table = table.assign(size=table["size"] * table["effect"], simulated=True)
    variation = _stacked([each.variation for each in models])
    table.attrs["summary"] = write_power_report(folder, table, variation, seed)
    return table


def _populations(study: Study, pilot: Path | None, workers: Workers) -> list[Population]:
    settings, context = study.settings, None
    if not (settings.simulation.effects or built_in_effects(settings)):
        raise InputError(
            "study.toml has no effect to find. Plant one of a list's columns under [simulation]."
        )
    if pilot:
        refresh(pilot, workers)
        data = analysis.load_dataset(find_workspace(pilot).data)
        context = Context(data, settings.analysis, workers=workers)
    # On Windows, the study's files have no relative path to another drive's temporary folder.
    with TemporaryDirectory(
        prefix=".power-", dir=study.root, ignore_cleanup_errors=True
    ) as scratch:
        found = populations(simulate_sessions(study, Path(scratch), workers), context)
    if not found:
        raise InputError(
            "study.toml: no effect under [simulation] bears on a test. Give one a `column`, and "
            "plant it in the outcome of a formula."
        )
    if pilot and not any(each.variation["source"].str.contains("pilot").any() for each in found):
        raise InputError(f"{pilot} has none of the outcomes. Name another pilot, or leave it out.")
    return found


def _stacked(tables: list[pd.DataFrame]) -> pd.DataFrame:
    """One table, in which ``model`` counts them from 1."""
    table = pd.concat(dict(enumerate(tables, start=1)), names=["model", None])
    return table.reset_index("model").reset_index(drop=True)


def _shares_rejected(tests: pd.DataFrame, alpha: float) -> pd.DataFrame:
    tests = tests.assign(rejected=tests["p"] < alpha)
    table = tests.groupby(["model", "predictor", "effect", "participants"], as_index=False).agg(
        estimate=("estimate", "mean"),
        cohorts=("rejected", "size"),
        rejected=("rejected", "sum"),
        power=("rejected", "mean"),
    )
    counts = zip(table["rejected"], table["cohorts"], strict=True)
    intervals = [binomtest(*each).proportion_ci(method="wilson") for each in counts]
    table[["ci_low", "ci_high"]] = np.array(intervals)
    return table
