"""What a power analysis assumes: a design and effects from simulated sessions, and variances."""

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from shutil import copytree
from typing import NamedTuple

import numpy as np
import pandas as pd
from statsmodels.regression.linear_model import OLS

from analysis.dataset.schema import TRIAL_KEY
from analysis.sections.context import Context
from analysis.sections.statistics.own_models import models_of, rows_of
from analysis.stats.design import Frame, model_frame
from analysis.stats.formula import INTERCEPT, Formula, Random, Term, Variable, parse, term_name
from analysis.stats.mixed import MixedModel
from analysis.stats.model_data import complete_rows, model_rows, response_of
from analysis.stats.rows import UntestableError, image_column
from analysis.stats.settings import ModelSettings
from protocols.observer.effects import DWELL, LOOKS, PUPIL, Effect, Simulation
from protocols.planning.lists import list_names
from protocols.registration import built_in_effects
from stimuli_tools.common.errors import InputError, warn
from stimuli_tools.common.workers import Workers
from study.exporting import export_study
from study.folder import Study
from study.running.planning import load_planner
from study.running.simulation import simulate_cohort
from study.setup.power_model import DEFAULT, RESIDUAL, Population, fixed_columns
from study.setup.stimuli import prepare_stimuli

MIN_SESSIONS = 8
_SEED = 7
"""Two of its first eight observers are experts, which is the share that a cohort should have."""
_MOVED_P = 0.01
"""A term counts as planted if the paired sessions show it so clearly."""
_PARTICIPANT: Term = (Variable("participant"),)


class RealVariation(NamedTuple):
    """A measure's standard deviations in public data. docs/reference/power.md has the method."""

    source: str
    mean: float | None
    """The SDs grow in proportion to the mean. None if they do not."""
    people: float
    items: float
    trials: float


REAL_VARIATION = {
    "fixation_duration_mean_ms": RealVariation("OSIE's scenes", 230, 33, 21, 47),
    "first_fixation_duration_ms": RealVariation("Carr's readers", 208, 30, 26, 75),
    "single_fixation_duration_ms": RealVariation("Carr's readers", 212, 28, 30, 76),
    "gaze_duration_ms": RealVariation("Carr's readers", 258, 42, 50, 116),
    "go_past_ms": RealVariation("Carr's readers", 344, 74, 167, 331),
    "dwell_ms": RealVariation("VWPre's listeners", 344, 108, 78, 185),
    "dwell_share": RealVariation("VWPre's listeners", 0.318, 0.1, 0.072, 0.171),
    "pupil_change_mean_percent": RealVariation("PupilPre's listeners", None, 1.9, 0, 10.1),
    "pupil_change_adjusted_percent": RealVariation("PupilPre's listeners", None, 1.9, 0, 10.1),
    "pupil_change_peak_percent": RealVariation("PupilPre's listeners", None, 2.8, 0, 12.2),
}
SIMULATED, PILOT = "the simulated observer", "the pilot"


@dataclass(frozen=True)
class Sessions:
    """The same simulated people, with the planted effects and without."""

    planted: Context
    plain: Context
    effects: Sequence[Effect]


def simulate_sessions(study: Study, scratch: Path, workers: Workers) -> Sessions:
    """Fill each block, list and group equally. The contexts read from `scratch`."""
    settings = study.settings
    # So few people would otherwise shift the mean effect by their own.
    exact = [effect.model_copy(update={"varies_by": 0}) for effect in settings.simulation.effects]
    twins = [Study(study.root, scratch / name) for name in ("plain", "planted")]
    for twin in twins:
        twin.outputs.mkdir()
        twin.settings = settings.model_copy(update={"simulation": Simulation(effects=tuple(exact))})
    catalogue = prepare_stimuli(twins[0], workers, synthetic=bool(settings.task_needs()))
    copytree(twins[0].stimuli, twins[1].stimuli)
    lists = list_names(load_planner(twins[0], catalogue).lists)
    cells = (settings.n_blocks or 1) * (len(lists) or 1) * (len(settings.session.groups) or 1)
    count, contexts = cells * math.ceil(MIN_SESSIONS / cells), []
    for effect, twin in enumerate(twins):
        simulate_cohort(twin, count, seed=_SEED, effect=effect, rate_hz=250, workers=workers)
        data = export_study(twin, workers).dataset
        contexts.append(Context(data, settings.analysis, workers=workers))
    plain, planted = contexts
    return Sessions(planted, plain, settings.simulation.effects or built_in_effects(settings))


def populations(sessions: Sessions, pilot: Context | None) -> list[Population]:
    """One for each formula that an effect bears on, and the default test's for any other effect."""
    own = [_population(m, m.formula, sessions, pilot) for m in models_of(sessions.planted)]
    tested = {name for each in own if each for name in each.formula.columns}
    trials = sessions.planted.all_trials
    others = [e for e in sessions.effects if e.column and _column(e, trials) not in tested]
    models = {repr(model): model for model in (_default_model(each, trials) for each in others)}
    defaults = [_population(model, DEFAULT, sessions, pilot) for model in models.values()]
    return [each for each in own + defaults if each]


def _population(
    model: ModelSettings, test: str, sessions: Sessions, pilot: Context | None
) -> Population | None:
    formula = parse(model.formula)
    try:
        if formula.offsets:
            raise UntestableError("power cannot draw an outcome that has an offset.")
        rows, plain = (
            _numbered(rows_of(model, formula, context), formula)
            for context in (sessions.planted, sessions.plain)
        )
        response = response_of(_frame(rows, formula), formula, model.family)
        model = model.model_copy(update={"family": response.family})
        sizes = _sizes(rows, plain, model, sessions.effects)
        sds, sources, mean = _variation(rows, model, pilot)
    except UntestableError as reason:
        warn(f"{model.formula} is left out, as {reason}")
        return None
    shares = {group: _shares(formula, rows, group, sessions.effects) for group in _groups(formula)}
    needed = {*formula.columns, "participant", "trial", "attribute", "is_private"}
    rows = rows[[name for name in rows if name in needed]].reset_index(drop=True)
    return Population(formula, rows, response, mean, sizes, shares, sds, sources, test)


def _default_model(effect: Effect, trials: pd.DataFrame) -> ModelSettings:
    """What the cohorts for the default test of an effect are drawn from."""
    looks, column = DWELL if effect.item else "target_dwell_share", _column(effect, trials)
    measure = {PUPIL: "pupil_change_adjusted_percent", LOOKS: looks}.get(effect.on, effect.on)
    formula = f"`{measure}` ~ `{column}` + (1 | participant)"
    if trials.dropna(subset=column)["stimulus"].notna().all():
        formula += " + (1 | stimulus)"
    where = {"task": effect.task, "aoi": effect.item}
    return ModelSettings(formula=formula, where={name: v for name, v in where.items() if v})


def _column(effect: Effect, trials: pd.DataFrame) -> str:
    """A list's column that has one of gazelab's names is renamed in the tables."""
    return f"var_{effect.column}" if f"var_{effect.column}" in trials else effect.column


def _numbered(rows: pd.DataFrame, formula: Formula) -> pd.DataFrame:
    """The complete rows, under an index that pairs them with those of the other sessions."""
    index = [*(rows[name] for name in TRIAL_KEY), rows.groupby(TRIAL_KEY).cumcount()]
    rows = rows.set_axis(pd.MultiIndex.from_arrays(index, names=[None] * len(index)))
    return rows[complete_rows(rows, formula)]


def _frame(rows: pd.DataFrame, formula: Formula) -> Frame:
    return model_frame(rows, formula, np.ones(len(rows), bool))


def _outcome(rows: pd.DataFrame, model: ModelSettings) -> pd.Series:
    """As the formula transforms it; for the binomial family, as a share."""
    formula = parse(model.formula)
    response = response_of(_frame(rows, formula), formula, model.family)
    attempts = 1 if response.attempts is None else response.attempts
    return pd.Series(response.y / attempts, rows.index)


def _sizes(
    rows: pd.DataFrame, plain: pd.DataFrame, model: ModelSettings, effects: Sequence[Effect]
) -> np.ndarray:
    """The effect of each fixed column, or 0.

    One that is planted in the outcome itself has its stated size. Any other, as of longer
    fixations on gaze duration, is what the sessions with the effects have more than those without.
    """
    formula = parse(model.formula)
    fixed = fixed_columns(rows, formula)
    terms = np.array(fixed.terms)
    moved = (_outcome(rows, model) - _outcome(plain, model)).reindex(rows.index).to_numpy()
    fitted = OLS(moved, fixed.values, missing="drop").fit()
    with np.errstate(invalid="ignore", divide="ignore"):
        is_moved = np.isin(terms, terms[fitted.pvalues < _MOVED_P])
    stated, item = np.zeros(len(rows)), model.where.get("aoi", "")
    for effect in effects:
        column, on = _column(effect, rows), (Variable(effect.on), effect.item)
        if on == (formula.outcome, item) and column in formula.columns:
            trials = zip(rows["task"], rows[column].tolist(), strict=True)
            stated += [effect.size * effect.dose(t, {effect.column: value}) for t, value in trials]
    exact = np.linalg.lstsq(fixed.values, stated)[0]
    is_stated = np.abs(exact) > 1e-9 * np.abs(stated).max()
    sizes = np.where(np.isin(terms, terms[is_stated]), exact * is_stated, fitted.params * is_moved)
    sizes[terms == term_name(INTERCEPT)] = 0
    if not sizes.any():
        raise UntestableError("no effect under [simulation] moves its outcome clearly.")
    return sizes


def _groups(formula: Formula) -> list[Term]:
    """People always vary, whether or not the formula says so."""
    return list(dict.fromkeys([_PARTICIPANT, *(random.group for random in formula.random)]))


def _shares(
    formula: Formula, rows: pd.DataFrame, group: Term, effects: Sequence[Effect]
) -> np.ndarray:
    """How much each fixed column's effect varies between people, or between items."""
    columns = {term_name(term): [v.column for v in term] for term in formula.fixed}
    shares = []
    for term in fixed_columns(rows, formula).terms:
        own = [each for each in effects if _column(each, rows) in columns[term]] or effects
        shares.append(max(e.varies_by if group == _PARTICIPANT else e.varies_by_item for e in own))
    return np.array(shares)


def _variation(
    rows: pd.DataFrame, model: ModelSettings, pilot: Context | None
) -> tuple[dict[Term | str, float], dict[Term | str, str], float]:
    """Each SD and its source, and the mean.

    An SD is the pilot's, or else the larger of the simulated observer's and that of real data.
    """
    formula, outcome = parse(model.formula), _outcome(rows, model)
    groups, simulated = _groups(formula), _fitted_sds(rows, model)
    parts: list[Term | str] = [*groups, RESIDUAL]
    found = {part: (simulated.get(part, 0.0), SIMULATED) for part in parts}
    if model.family in ("binomial", "poisson"):
        del found[RESIDUAL]
    elif real := REAL_VARIATION.get(formula.outcome.column):
        raw = rows[formula.outcome.column]
        scale = raw.mean() / real.mean if real.mean else 1
        # To first order, a transform or a link stretches each SD as it does the whole.
        scale *= (np.log(outcome) if model.family == "gamma" else outcome).std() / raw.std()
        sds: dict[Term | str, float] = {_PARTICIPANT: real.people, RESIDUAL: real.trials}
        if items := [group for group in groups if _PARTICIPANT[0] not in group]:
            sds[items[0]] = real.items
        else:
            sds[RESIDUAL] = math.hypot(real.trials, real.items)
        found |= {p: (scale * sd, real.source) for p, sd in sds.items() if scale * sd > found[p][0]}
    if pilot and len(theirs := _pilot_rows(pilot, model)):
        source = "a simulated pilot" if pilot.dataset.info.simulated else PILOT
        found |= {part: (sd, source) for part, sd in _fitted_sds(theirs, model).items()}
        outcome = outcome if model.family == "gaussian" else _outcome(theirs, model)
    sources = {part: source for part, (_, source) in found.items()}
    return {part: sd for part, (sd, _) in found.items()}, sources, outcome.mean()


def _fitted_sds(rows: pd.DataFrame, model: ModelSettings) -> dict[Term | str, float]:
    """From the formula with random intercepts alone, and the terms that vary in these rows."""
    formula = parse(model.formula)
    varying = {name for name in formula.columns if name in rows and rows[name].nunique() > 1}

    def varies(term: Term) -> bool:
        return all(varying.issuperset(variable.columns) for variable in term)

    groups = [group for group in _groups(formula) if group == _PARTICIPANT or varies(group)]
    random = tuple(Random((INTERCEPT,), group) for group in groups)
    fixed = tuple(filter(varies, formula.fixed)) or (INTERCEPT,)
    fitted = MixedModel(rows, replace(formula, fixed=fixed, random=random), model.family, False)
    sds = fitted.variances.set_index("group")["sd"].to_dict()
    if model.family == "gamma":  # Its residual is a coefficient of variation.
        sds[RESIDUAL] = (_outcome(rows, model) / fitted.residuals["fitted"]).std()
    parts = {term_name(group): group for group in groups}
    return {parts.get(name, name): sd for name, sd in sds.items()}


def _pilot_rows(pilot: Context, model: ModelSettings) -> pd.DataFrame:
    """The rows with the outcome. A pilot of another study need not have this one's conditions."""
    formula = parse(model.formula)
    bare = Formula(formula.outcome, (INTERCEPT,), failures=formula.failures)
    where = {name: model.where[name] for name in ("aoi", "category") if name in model.where}
    try:
        rows = rows_of(model.model_copy(update={"where": where}), bare, pilot)
        for name, value in model.where.items():
            with suppress(InputError):
                rows = model_rows(rows, bare, where | {name: value})
        rows = rows[complete_rows(rows, bare)]
    except (InputError, UntestableError) as reason:
        warn(f"The pilot is not used for {formula.outcome}. {reason}")
        return pd.DataFrame()
    items = [g[0].column for g in _groups(formula) if g[0].column not in rows][:1]
    return rows.assign(**dict.fromkeys(items, image_column(rows)))
