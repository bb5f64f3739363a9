"""`study.release`: from a user's options to one published statistic."""

import os
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path
from typing import cast

from analysis.dataset.store import load_dataset
from analysis.privacy.inputs import positive
from analysis.privacy.settings import Unit
from analysis.settings import AnalysisSettings
from stimuli_tools.common.errors import InputError, options_as_keywords, warn
from stimuli_tools.common.settings import validate
from study.exporting import refresh
from study.folder import find_workspace
from study.privacy import files
from study.privacy.request import AVERAGES, Request
from study.privacy.rows import TableColumns, rows_of_table, rows_of_trials
from study.privacy.statistic import Release, publish

PathLike = str | os.PathLike[str]
_DEFAULT_LEVELS = 7


@options_as_keywords()
def release(
    data: PathLike,
    query: str,
    column: str | None = None,
    *,
    equals: str | float | Sequence[str | float] = (),
    bounds: tuple[float, float] | None = None,
    step: float = 1.0,
    task: str | None = None,
    stimulus: str | None = None,
    grid: tuple[int, int] | None = None,
    mechanism: str | None = None,
    threshold: float | None = None,
    out: PathLike | None = None,
    budgets: str | None = None,
    epsilon: float | None = None,
    mapping: str | None = None,
    eps_min: float | None = None,
    eps_max: float | None = None,
    unit: str = "participant",
    participant_column: str | None = None,
    rating_column: str | None = None,
    levels: int | None = None,
    epsilon_column: str | None = None,
    ledger: PathLike | None = None,
    cap: float | None = None,
    dry_run: bool = False,
    force: bool = False,
    settings: PathLike | None = None,
) -> Release:
    """Publish a statistic or a heat map with secure noise, charge it to the ledger, and save it.

    Parameters
    ----------
    data
        A study, a dataset, or a table (CSV, TSV or xlsx) with one row a record.
    query
        ``count``, ``mean``, ``median``, ``min`` or ``heatmap``.
    column
        A column, or a feature of the trials. A heat map takes none.
    equals
        For a count, the value or values that count. Without any, the column is true or false.
    bounds, step
        For a mean, median or minimum: the lowest and highest possible answer, chosen without
        looking at the data, and for the last two the distance between possible answers.
    task, stimulus
        Use only the trials of this task, or of this stimulus.
    grid
        A heat map's columns and rows; by default, as many as the budgets can bear.
    mechanism, threshold
        ``exponential`` (``laplace`` for a mean or heat map), ``sample``, ``threshold`` or
        ``minimum``; and the ε at which ``sample`` and ``threshold`` run.
    out
        A new CSV file for the result and its terms; by default, one beside the ledger.
    budgets
        For a dataset with ratings of privacy: ``ratings``, ``gaze`` or ``cautious_gaze``.
    epsilon
        One budget for all, in place of those.
    mapping, eps_min, eps_max
        How a rating becomes an ε; by default, as under ``[analysis.privacy]``.
    unit
        ``participant`` protects each whole person, and ``trial`` only each row by itself.
    participant_column, rating_column, levels, epsilon_column
        For a table: whose each row is (by default ``participant``); and its ratings, from 1 (very
        private) to `levels` (by default 7), or else its public budgets.
    ledger
        The ledger's folder. A table needs one, and a study or dataset has its own.
    cap
        The most ε ever to spend on one participant. The first release needs it.
    dry_run
        Only work out the cost and the error to expect.
    force
        Spend even on a result that is mostly noise.
    settings
        A study.toml to take ``[analysis]`` from, in place of the study's own.

    Returns
    -------
    Release
        Its ``value``, with the ``error`` to expect, the ``guarantee`` and the saved ``files``.

    Raises
    ------
    InputError
        Before anything is spent: for bad input, for a release that would pass the cap, and for
        one that would be mostly noise.

    Examples
    --------
    >>> import study
    >>> plan = study.release(
    ...     "my-study", "mean", "fixation_count", bounds=(0, 30), epsilon=1, cap=5, dry_run=True
    ... )
    >>> plan.guarantee.unit, plan.margin
    ('participant', 30.0)
    """
    data, query = Path(data), query.casefold()
    settings_file = None if settings is None else Path(settings)
    if not query or (column is None and query != "heatmap"):
        raise InputError(
            "Say what to publish with --query and --column, such as: "
            "--query median --column fixation_count --bounds 0 60"
        )
    if isinstance(equals, str) or not isinstance(equals, Sequence):
        equals = [equals]
    request = Request(
        query,
        (mechanism or ("laplace" if query in AVERAGES else "exponential")).casefold(),
        column or "",
        tuple(map(str, equals)),
        bounds,
        step,
        threshold,
        stimulus,
        grid,
        cast(Unit, unit.casefold()),
    )
    of_mapping = {"mapping": mapping, "eps_min": eps_min, "eps_max": eps_max}
    if epsilon is not None or epsilon_column is not None:
        _refuse_options(
            "budgets that are given directly", budgets=budgets, levels=levels, **of_mapping
        )
    if epsilon is not None:
        epsilon = float(positive(epsilon, "value of --epsilon"))
    if data.is_dir():
        refresh(data)
    own_ledger = files.find_ledger(data, None if ledger is None else Path(ledger), settings_file)
    owner = files.owner_of(data)
    if cap is None:  # A study's cap holds for its tables too.
        cap = find_workspace(owner or data, settings_file).settings.privacy.cap
    chosen = find_workspace(data, settings_file).settings
    chosen = _with_privacy_options(chosen, budgets_from=budgets or "ratings", cap=cap, **of_mapping)
    if data.is_file():
        _refuse_options("a table", task=task, stimulus=stimulus, budgets=budgets)
        whose, n_levels = participant_column or "participant", levels or _DEFAULT_LEVELS
        columns = TableColumns(whose, rating_column, epsilon_column, n_levels)
        rows = rows_of_table(data, owner, request, columns, chosen.privacy, epsilon)
    else:
        _refuse_options(
            "a dataset",
            participant_column=participant_column,
            rating_column=rating_column,
            epsilon_column=epsilon_column,
            levels=levels,
        )
        rows = rows_of_trials(load_dataset(data), request, task, chosen, epsilon)
    if out is not None:
        files.check_out(Path(out), is_map=query == "heatmap")
    result = publish(request, rows, chosen.privacy, own_ledger, dry_run=dry_run, force=force)
    if dry_run:
        return result
    try:
        saved = files.save_result(result, rows, Path(out or files.usual_out(own_ledger)))
    except (OSError, InputError) as error:
        # The result is paid for, so the caller must get it even so.
        warn(f"The result could not be saved ({error}).")
        return result
    return replace(result, files=tuple(saved))


def _with_privacy_options(
    settings: AnalysisSettings, **changes: str | float | None
) -> AnalysisSettings:
    given = {
        name: value.casefold() if isinstance(value, str) else value
        for name, value in changes.items()
        if value is not None
    }
    privacy = validate(type(settings.privacy), settings.privacy.model_dump() | given, "The options")
    return settings.model_copy(update={"privacy": privacy})


def _refuse_options(case: str, **given: object) -> None:
    for name, value in given.items():
        if value is not None:
            raise InputError(f"--{name.replace('_', '-')} does not apply to {case}. Leave it out.")
