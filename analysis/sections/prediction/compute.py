"""The prediction section: how well each model tells each target from gaze, on held-out trials."""

from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from analysis.features.table import FEATURES
from analysis.models.classifiers import MODELS
from analysis.models.scores import Tally, balancing_weights, interval, score
from analysis.models.splits import SPLITS, is_constant_within
from analysis.report.blocks import Finding
from analysis.sections import confounds
from analysis.sections.context import Context
from analysis.sections.findings import Findings, UnsupportedError
from analysis.sections.prediction.grid import Cell, plan_cells, predict_cells
from analysis.sections.prediction.importance import feature_importance
from analysis.sections.prediction.targets import (
    UNKNOWN,
    Target,
    figure_name,
    find_targets,
    with_findings,
)
from analysis.sections.prediction.viewing import Viewing
from analysis.stats.nuisances import nuisance_columns

KEY = ["target", "split", "inputs", "model"]
MAX_CONFUSION_CLASSES = 30
HEADLINE_SPLITS = ("unseen_both", "unseen_participants")
"""A finding rests on the first of these that the data support."""


class _Result(NamedTuple):
    cell: Cell
    model: str
    predicted: np.ndarray
    tally: Tally


class _Balance(NamedTuple):
    """The confounds that go with a target, and the weights of trials that undo this."""

    confounds: list[str]
    weights: np.ndarray | None
    """None if there is no confound, or if the classes hardly overlap in them."""


def run(context: Context) -> Findings:
    """Cross-validate every model that the data support."""
    viewing = Viewing.in_same_stretch(context)
    targets = find_targets(viewing)
    cells = plan_cells(viewing, targets)
    results, scores, summary = _cross_validate(viewing, targets, cells)
    tables = {
        "prediction": scores,
        "prediction_split_gap": _split_gaps(results),
        "prediction_confusion": _confusions(results),
    }
    main = [c for c in cells if (c.split, c.variant) == ("unseen_participants", "gaze")]
    if main:
        tables["prediction_importance"] = feature_importance(viewing, main[0])
    if targets[0].name == context.label and not targets[0].about_people:
        viewing.notes += _label_cautions(viewing, targets[0])
    tables = {name: table for name, table in tables.items() if len(table)}
    findings = Findings(tables, summary)
    whole = viewing if viewing.context is context else Viewing(context, viewing.notes)
    context.paradigm.add_to_prediction(whole, findings)
    findings.notes = list(dict.fromkeys(viewing.notes))
    return findings


def headlines(context: Context) -> list[str]:
    """The planned findings of `run`, from only the fits that they rest on."""
    viewing = Viewing.in_same_stretch(context)
    targets = with_findings(find_targets(viewing))
    cells = [cell for cell in plan_cells(viewing, targets) if cell.variant == "gaze"]
    return _cross_validate(viewing, targets, cells)[2]


def _cross_validate(
    viewing: Viewing, targets: list[Target], cells: list[Cell]
) -> tuple[list[_Result], pd.DataFrame, list[str]]:
    """Each model's predictions, their scores, and the findings."""
    results = _results(viewing, cells)
    if not results:
        raise UnsupportedError(" ".join(viewing.notes) or "The settings skip every model or split.")
    balances = {target.name: _balance(viewing, target) for target in targets}
    scores = pd.DataFrame([_scores(viewing, r, balances[r.cell.target.name]) for r in results])
    return results, scores, _summary(scores, targets, balances, viewing.context)


def _results(viewing: Viewing, cells: list[Cell]) -> list[_Result]:
    results = []
    failed: dict[str, dict[str, str]] = {}
    for cell, predictions in zip(cells, predict_cells(viewing.context, cells), strict=True):
        people, truth = (
            viewing.trials["participant"].iloc[cell.tested],
            cell.target.truth[cell.tested],
        )
        for model in cell.models:
            if f"{model} failed" in predictions:
                reason = predictions[f"{model} failed"].dropna().iloc[0]
                failed.setdefault(model, {}).setdefault(cell.target.name, reason)
                continue
            predicted = predictions[model].to_numpy()
            tally = Tally.of(people, truth, predicted == truth, viewing.context.seed)
            results.append(_Result(cell, model, predicted, tally))
    viewing.notes += [
        f"The model {model} is left out where it cannot be fitted, for {', '.join(reasons)}: "
        f"{next(iter(reasons.values()))}."
        for model, reasons in failed.items()
    ]
    return results


def _balance(viewing: Viewing, target: Target) -> _Balance:
    """Gaze shows the time on the task, data loss, the light and where the stimulus lies."""
    if target.name == "identity":
        return _Balance([], None)
    is_known = target.truth != UNKNOWN
    trials, truth = viewing.trials[is_known], target.truth[is_known]
    classes = pd.Series(truth, trials.index, name=target.name).astype("category")
    found = confounds.confounded_with(trials, classes, viewing.context)
    of_gaze = confounds.nuisances_of("gaze", is_gaze=True, around=viewing.context.around)
    relevant = dict.fromkeys([*of_gaze, confounds.LUMINANCE, *confounds.PLACEMENT])
    names = [name for name in relevant if name in found]
    if not names:
        return _Balance([], None)
    values = confounds.confounds_of(trials, viewing.context).assign(blinks=trials["blink_count"])
    held = [*names, "blinks"] if confounds.LOSS in names else names
    columns = np.column_stack(list(nuisance_columns(values, held).values()))
    of_known = balancing_weights(columns, truth)
    if of_known is None:
        return _Balance(names, None)
    weights = np.zeros(len(is_known))
    weights[is_known] = of_known
    return _Balance(names, weights)


def _scores(viewing: Viewing, result: _Result, balance: _Balance) -> dict[str, object]:
    cell = result.cell
    row = cell.key | {"model": result.model}
    person_specific = cell.split == "person_specific"
    scores = score(result.tally, person_specific=person_specific, n_models=len(cell.models))
    if cell.target.name == "identity" and cell.target.about_people:
        # Whoever recognises a block by its images need only guess among that block's people.
        trials = viewing.trials.iloc[cell.tested]
        blocks = trials["block"].nunique(dropna=False) if viewing.context.has_blocks else 1
        scores["chance_given_block"] = blocks / trials["participant"].nunique()
    truth, seed = cell.target.truth[cell.tested], viewing.context.seed
    right, units = result.predicted == truth, [viewing.trials["participant"].iloc[cell.tested]]
    images = viewing.design["image"].iloc[cell.tested]
    if cell.split == "unseen_both" and images.duplicated().any():
        # Where the class goes with the image, more viewers of the same images prove no more.
        units.append(images)
        tally = Tally.of(images, truth, right, seed)
        of_images = score(tally, person_specific=False, n_models=len(cell.models))
        scores |= _more_cautious(scores, of_images)
    if balance.weights is not None:
        for unit in units:
            tally = Tally.of(unit, truth, right, seed, balance.weights[cell.tested])
            weighed = score(tally, person_specific=person_specific, n_models=len(cell.models))
            scores["above_chance"] = scores["above_chance"] and weighed["above_chance"]
        scores["adjusted_balanced_accuracy"] = weighed["balanced_accuracy"]
    elif balance.confounds:
        scores["above_chance"] = False
    return {**row, **scores}


def _more_cautious(first: dict[str, Any], second: dict[str, Any]) -> dict[str, Any]:
    """The outer ends of the intervals, and a claim only if both make it."""
    ends = {"ci_low": np.fmin, "ci_high": np.fmax}
    ends |= {f"accuracy_{name}": outer for name, outer in ends.items()}
    wider = {name: outer(first[name], second[name]) for name, outer in ends.items()}
    return wider | {"above_chance": first["above_chance"] and second["above_chance"]}


def _split_gaps(results: list[_Result]) -> pd.DataFrame:
    """What splitting trials at random adds to each sound split, with both resampled alike."""
    of_paper = {
        (r.cell.target.name, r.cell.variant, r.model): r.tally
        for r in results
        if r.cell.split == "paper"
    }
    rows = []
    for cell, model, _, sound in results:
        paper = of_paper.get((cell.target.name, cell.variant, model))
        if paper is None or not SPLITS[cell.split].sound:
            continue
        low = high = np.nan
        if len(paper.totals) == len(sound.totals):
            low, high = interval(paper.balanced_draws - sound.balanced_draws, sound.n_units)
        rows.append(
            {**cell.key, "model": model, "balanced_accuracy": sound.balanced_accuracy}
            | {"paper_balanced_accuracy": paper.balanced_accuracy}
            | {"gap": paper.balanced_accuracy - sound.balanced_accuracy}
            | {"ci_low": low, "ci_high": high, "accuracy_gap": paper.accuracy - sound.accuracy}
        )
    return pd.DataFrame(rows)


def _confusions(results: list[_Result]) -> pd.DataFrame:
    rows = []
    for cell, model, predicted, _ in results:
        classes = cell.target.classes
        if cell.variant != "gaze" or len(classes) > MAX_CONFUSION_CLASSES:
            continue
        counts = np.zeros((len(classes), len(classes)), int)
        np.add.at(counts, (cell.target.truth[cell.tested], predicted), 1)
        if cell.target.splits != ("paper",):
            rows += [
                {**cell.key, "model": model, "actual": classes[i], "predicted": classes[j], "n": n}
                for (i, j), n in np.ndenumerate(counts)
            ]
    return pd.DataFrame(rows)


def _label_cautions(viewing: Viewing, target: Target) -> list[str]:
    design = viewing.design.assign(truth=target.truth)[target.truth != UNKNOWN]
    notes = []
    if target.name in FEATURES:
        notes.append(
            f"{target.name} is computed from the gaze, so the inputs give much of it away."
        )
    if is_constant_within(design, "participant"):
        notes.append(
            f"{target.name} is constant for each participant, so with trials split at "
            "random a model need only recognise the person. Trust the unseen participants."
        )
    if design["image"].duplicated().any() and is_constant_within(design, "image"):
        notes.append(
            f"{target.name} is constant for each image, so a model that has seen the image need "
            "only recognise it. Trust the split with unseen participants and images."
        )
    return notes


def _summary(
    scores: pd.DataFrame, targets: list[Target], balances: dict[str, _Balance], context: Context
) -> list[str]:
    """The best score on new people and new images. Any other split lets images be recognised."""
    gaze = scores[(scores["inputs"] == "gaze") & scores["split"].isin(HEADLINE_SPLITS)]
    findings: list[str] = []
    for target in targets:
        rows = gaze[gaze["target"] == target.name]
        if rows.empty or not target.goal or (findings and target.about_people):
            continue
        rows = rows[rows["split"] == min(rows["split"], key=HEADLINE_SPLITS.index)]
        findings.append(
            _headline(rows, target, balances[target.name], context, minor=bool(findings))
        )
    text = "No prediction was tested on unseen participants; the section's notes say why."
    return findings or [Finding(text, minor=True)]


def _headline(
    rows: pd.DataFrame, target: Target, balance: _Balance, context: Context, *, minor: bool
) -> Finding:
    best = rows.loc[rows["balanced_accuracy"].idxmax()]
    title = MODELS[best["model"]].title
    model = title if title.isupper() else title.lower()
    if len(rows) > 1:
        model += f", the best of {len(rows)} models"
    new, caveat = "new people and new images", ""
    if best["split"] != "unseen_both":
        new = "new people"
        caveat = "Images were not held out, so a model may only have recognised them."
    elif best["above_chance"] and context.viewing["attribute"].nunique() > 1:
        caveat = "The new images show the attributes of the training ones, not new attributes."
    verdict = "above" if best["above_chance"] else "not reliably above"
    verdict = f", {verdict} chance ({best['chance']:.2f})"
    if balance.weights is not None:
        adjusted = best["adjusted_balanced_accuracy"]
        verdict = (
            f". With {confounds.in_words(balance.confounds)} balanced it is {adjusted:.2f}{verdict}"
        )
    elif balance.confounds:
        verdict = (
            f", but the classes cannot be told apart from {confounds.in_words(balance.confounds)}"
        )
    text = (
        f"For {new}, gaze {target.goal} with a balanced accuracy of "
        f"{best['balanced_accuracy']:.2f}{verdict}. The score's 95% CI is {best['ci_low']:.2f} to "
        f"{best['ci_high']:.2f} ({model})."
    )
    if context.same_stretch is not context:
        text += f" Gaze was measured {context.same_stretch.window_in_words}."
    return Finding(
        text,
        figure=figure_name(target.name, context),
        caveat=caveat,
        minor=minor,
        planned=True,
        significant=best["above_chance"],
        measure="balanced_accuracy",
        predictor=target.name,
        estimate=best["balanced_accuracy"],
        table="prediction",
        row=best.name,
    )
