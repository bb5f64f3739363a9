"""The validation section: what the attack recovers, and what returning participants said."""

from collections.abc import Sequence
from itertools import cycle
from pathlib import Path

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from analysis.gaze3p.migrations import caveats_of_older_terms
from analysis.gaze3p.validation.answers import (
    ALL,
    ITEM_KEY,
    LIKERT,
    MIN_FOR_FRIEDMAN,
    PREFERENCE,
    alignment_table,
    correctness_table,
    friedman_table,
    long_preferences,
    preference_scores,
    preference_table,
    similarity_table,
)
from analysis.gaze3p.validation.manipulation import (
    check_manipulation,
    manipulation_table,
    usefulness_table,
)
from analysis.gaze3p.validation.preference import fit_mapping
from analysis.gaze3p.validation.similarity import (
    COMPARISONS,
    GUARANTEES_FILE,
    read_similarities,
    read_stored,
)
from analysis.privacy.budgets import caveats
from analysis.privacy.schemes import PLAIN
from analysis.report.blocks import Block, Finding, Heading, Paragraph, Plot, Table
from analysis.report.style import COLOURS, GREY, new_figure
from analysis.sections.context import Context
from analysis.sections.findings import Findings, UnsupportedError
from analysis.stats.apa import p_value
from stimuli_tools.common.errors import InputError, counted
from stimuli_tools.gaze3p.validation_items import ValidationSet

_SHOWN = {
    *("model", "trial", "rating", "level", "predicted_level"),
    *("target", "predicted", "predicted_mapping"),
}
_CATCH = ["catch_a", "catch_b"]
_INFORMED = (
    "The attacker knows the collage and every other record, and sees a private tally of which "
    "image was the target, on which the trial's whole ε is spent. Participants see the "
    "attacker's tries. This shows what the budget allows, and is no attack on the models, "
    "which spread the same budget over much else."
)
_INVERSION = (
    "The attacker has a model's weights, public images, and the model's output for one trial in "
    "whole percent, and searches for the most plausible input that gives this output. At best "
    "that recovers the few principal components that the model reads: the rough colours and layout "
    "of what was looked at. It cannot recover text, faces or other detail, which the model never "
    "saw. A budget protects a trial's part in training, not an input whose output is shown, so a "
    "smaller ε need not give a worse reconstruction. The class representative shows what the "
    "weights alone give away. An attack that fails proves no privacy."
)


def analyse_validation(
    answers: pd.DataFrame, folder: Path, failed_check: Sequence[str] = (), alpha: float = 0.05
) -> Findings:
    """Summarise the validation study. Participants, not items, are the observations.

    Parameters
    ----------
    answers
        One row for each answered item: ``participant``, ``item``, ``prediction_right``,
        ``alignment`` and, where there was a choice, ``preference_<mapping>`` (each 1 to 5). It may
        be empty. Participants who are not in the folder's items, having withdrawn, are ignored.
    folder
        What `prepare_validation` wrote.
    failed_check
        Participants who never passed the check of understanding. Their answers are left out.
    alpha
        The level of the test of their preferences.
    """
    prepared = ValidationSet.load(folder)
    if not any(prepared.items.values()):
        raise UnsupportedError("No participant is left in the validation study.")
    findings = _attack_findings(prepared, folder)
    rows = _joined(answers, prepared, folder)
    n_items = sum(map(len, prepared.items.values()))
    if rows.empty:
        findings.notes.append("Nobody has answered yet. `gazelab validation run` asks them.")
        return findings
    if len(rows) < n_items:
        findings.notes.append(f"{len(rows)} of the {n_items} prepared items have been answered.")
    if failed := sorted(set(failed_check) & set(rows["participant"])):
        findings.notes.append(
            f"Left out, as they never passed the check of understanding: {', '.join(failed)}."
        )
        rows = rows[~rows["participant"].isin(failed)]
        if rows.empty:
            return findings
    if prepared.simulated:
        findings.notes.append("The study is simulated, and says nothing of what people prefer.")
    findings.tables |= {
        "validation_answers": rows,
        "validation_correctness": correctness_table(rows),
        "validation_alignment": alignment_table(rows),
    }
    findings.summary.append(_answers_in_words(findings.tables))
    caught = rows.reindex(columns=_CATCH).dropna()
    if caught.size:
        apart = (caught.diff(axis=1).iloc[:, 1].abs() > 1).sum()
        findings.notes.append(
            f"In {apart} of {len(caught)} catch items, the same picture was rated more than one "
            "point apart. Nobody was excluded for that."
        )
    preferences = long_preferences(rows)
    if preferences.empty:
        findings.notes.append("No answered item offered a choice, so no mapping is preferred.")
        return findings
    findings.tables["validation_preference"] = preference_table(preferences)
    findings.tables["validation_friedman"] = friedman_table(preferences)
    findings.summary.append(_preferences_in_words(findings.tables, alpha))
    if prepared.budgets:
        _add_fitted_mapping(findings, rows, prepared)
    return findings


def _attack_findings(prepared: ValidationSet, folder: Path) -> Findings:
    terms = read_stored(folder / GUARANTEES_FILE, {"model": "str"})
    found, too_weak = check_manipulation(prepared)
    check = Finding(found, figure="validation-manipulation", table="validation_manipulation")
    findings = Findings({"validation_guarantees": terms}, [check], too_weak)
    if prepared.usefulness:
        findings.tables["validation_usefulness"] = usefulness_table(prepared)
    if prepared.attack == "informed":
        findings.tables["validation_manipulation"] = manipulation_table(prepared)
    else:
        similarities = read_similarities(folder, list(prepared.items))
        findings.tables["validation_similarity"] = similarity_table(similarities)
        text = _similarity_in_words(similarities)
        findings.summary = [
            Finding(text, figure="validation-similarity", table="validation_similarity")
        ]
    return findings


def _add_fitted_mapping(findings: Findings, rows: pd.DataFrame, prepared: ValidationSet) -> None:
    """`own_mapping` is applied to stated ratings, so the budgets are fitted against those."""
    choices = preference_scores(rows).stack().dropna().rename("preference").reset_index()
    choices = choices.astype({"level": int})
    budgets = pd.DataFrame(prepared.budgets)
    shown = budgets.to_numpy()[
        choices["level"] - 1, budgets.columns.get_indexer(choices["mapping"])
    ]
    ends = budgets.min(axis=None), budgets.max(axis=None)
    fitted = fit_mapping(
        choices.assign(epsilon=shown, level=choices["rating"]), len(budgets), *ends
    )
    if not fitted["items"].any():
        findings.notes.append("No mapping was fitted, as no item had a favourite.")
        return
    findings.tables["validation_mapping"] = fitted
    # The overall test and the family of single ratings are two chances to find something.
    if not (findings.tables["validation_friedman"]["p_adjusted"] < 0.05 / 2).any():
        findings.notes.append(
            "The tests show no preference among the mappings, so the fitted one may be no more "
            "than the middle of what was offered."
        )


def _joined(answers: pd.DataFrame, prepared: ValidationSet, folder: Path) -> pd.DataFrame:
    """The answers, each with what its item showed."""
    if answers.empty:
        return answers
    items = pd.DataFrame(
        {"participant": participant, "item": item.id} | item.model_dump(include=_SHOWN)
        for participant, own in prepared.items.items()
        for item in own
    )
    if missing := [
        name for name in (*ITEM_KEY, "prediction_right", "alignment") if name not in answers
    ]:
        raise InputError(
            f"{folder}: the answers have no '{missing[0]}'. They are not of these items."
        )
    mappings = prepared.budgets or prepared.all_items[0].reconstructions
    scales = ["alignment", *(PREFERENCE + name for name in mappings)]
    scales += [name for name in _CATCH if name in answers]
    answers = answers[answers["participant"].isin(prepared.items)]
    answers = answers.reindex(columns=[*ITEM_KEY, "mapping_order", "prediction_right", *scales])
    rows = items.merge(answers.drop_duplicates(ITEM_KEY, keep="last"), "right", on=ITEM_KEY)
    unknown = rows[rows["model"].isna()]
    if unknown.size:
        participant, item = unknown.iloc[0][ITEM_KEY]
        raise InputError(
            f"{folder}: '{participant}' answered the item '{item}', which is not among theirs. "
            "The items were prepared again after the session; restore the earlier ones."
        )
    rows = rows.astype(dict.fromkeys(["prediction_right", *scales], float))
    if not rows[scales].stack().dropna().between(*LIKERT).all():
        raise InputError(f"{folder}: an answer lies outside {LIKERT[0]} to {LIKERT[1]}.")
    return rows


def _similarity_in_words(similarities: pd.DataFrame) -> str:
    is_plain = similarities["budgets"] == PLAIN
    private, plain = (
        rows.groupby("participant")[list(COMPARISONS)].mean().mean()
        for rows in (similarities[~is_plain], similarities[is_plain])
    )
    return (
        f"Reconstructions from the private models have a similarity (cosine) of "
        f"{private['original']:.2f} to the original and {private['wrong_image']:z.2f} to a wrong "
        f"image. Those from the non-private models have {plain['original']:.2f} to the original."
    )


def _overall(table: pd.DataFrame, *columns: str) -> pd.DataFrame:
    return table[(table[list(columns)] == ALL).all(axis=1)]


def _answers_in_words(tables: dict[str, pd.DataFrame]) -> str:
    right = _overall(tables["validation_correctness"], "model", "predicted_mapping").iloc[0]
    aligned = _overall(tables["validation_alignment"], "model", "rating").iloc[0]
    people = counted(right["participants"], "returning participant")
    text = (
        f"{people} called {right['mean']:.0%} of the predictions right, and rated the match with "
        f"their expectation {aligned['mean']:.1f} of 5."
    )
    return Finding(
        text, figure="validation-answers", table="validation_correctness", row=right.name
    )


def _preferences_in_words(tables: dict[str, pd.DataFrame], alpha: float) -> str:
    liked = _overall(tables["validation_preference"], "rating").sort_values("mean", ascending=False)
    test = _overall(tables["validation_friedman"], "rating").iloc[0]
    means = ", ".join(f"{row.mapping} {row.mean:.2f}" for row in liked.itertuples())
    verdict = (
        f"too few participants for a Friedman test, which needs {MIN_FOR_FRIEDMAN}"
        if np.isnan(test["p"])
        else f"Friedman χ²({test['df']}) = {test['chi_squared']:.2f}, {p_value(test['p'])}"
    )
    return Finding(
        f"Returning participants' mean preferences were: {means} ({verdict}).",
        figure="validation-answers",
        planned=True,
        significant=test["p"] < alpha,
        measure="preference",
        predictor="mapping",
        p=test["p"],
        table="validation_friedman",
        row=test.name,
    )


def draw(findings: Findings, context: Context) -> list[Block]:
    parts = {
        "answers": _answer_blocks,
        "preference": _preference_blocks,
        "mapping": _mapping_blocks,
        "usefulness": _usefulness_blocks,
        "manipulation": _informed_blocks,
        "similarity": _inversion_blocks,
        "guarantees": _guarantee_blocks,
    }
    present = [part for name, part in parts.items() if f"validation_{name}" in findings.tables]
    return [block for part in present for block in part(findings.tables)]


def _answer_blocks(tables: dict[str, pd.DataFrame]) -> list[Block]:
    correctness, alignment = tables["validation_correctness"], tables["validation_alignment"]
    by_model = correctness[correctness["predicted_mapping"] == ALL].drop(
        columns="predicted_mapping"
    )
    return [
        Heading("What participants said"),
        Paragraph("Every figure is a mean over participants, with a 95% interval across them."),
        Table(
            "validation_correctness",
            by_model,
            "The share of predictions that participants called right, and the share that is right "
            "by the label. The models trained on these trials, so this is no held-out accuracy. "
            "The file splits it by the mapping whose model predicted.",
        ),
        Table(
            "validation_alignment",
            alignment[alignment["rating"] == ALL].drop(columns="rating"),
            "How well the protection that gaze predicted matched the expectation, from 1 to 5.",
        ),
    ]


def _preference_blocks(tables: dict[str, pd.DataFrame]) -> list[Block]:
    alignment = tables["validation_alignment"]
    return [
        Plot(
            "validation-answers",
            _answers(alignment[alignment["model"] == ALL], tables["validation_preference"]),
            "Alignment and preference by the rating that the participant had given the image.",
        ),
        Table(
            "validation_preference",
            tables["validation_preference"],
            "Preference for each mapping, and the share of items in which it was the favourite.",
            folded=True,
        ),
        Table(
            "validation_friedman",
            tables["validation_friedman"],
            "Friedman tests of equal preference for the mappings, on each participant's mean. "
            "The tests of single ratings are adjusted together (Holm). With fewer than about ten "
            "participants, the chi-squared p-value is rough.",
        ),
    ]


def _inversion_blocks(tables: dict[str, pd.DataFrame]) -> list[Block]:
    similarity = tables["validation_similarity"]
    wide = similarity.pivot_table("mean", ["model", "budgets"], "comparison", sort=False)
    meanings = "; ".join(
        f"{name.replace('_', ' ')}: {meaning}" for name, meaning in COMPARISONS.items()
    )
    return [
        Heading("What the attack recovers"),
        Paragraph(_INVERSION),
        Plot(
            "validation-similarity",
            _similarities(similarity),
            "Cosine similarity after taking off the average picture, so that guessing the average "
            "scores 0. Plain is the model without privacy. The dashed line is the model's whole "
            "input against the original.",
        ),
        Table(
            "validation_similarity",
            wide.reset_index(),
            f"What is compared. {meanings}.",
            folded=True,
        ),
    ]


def _informed_blocks(tables: dict[str, pd.DataFrame]) -> list[Block]:
    table = tables["validation_manipulation"]
    figure, axes = new_figure(5, 2.8)
    axes.plot(table["epsilon"], table["bound"], "--", color=GREY, label="the most that ε allows")
    axes.plot(table["epsilon"], table["success"], "o-", markersize=4, label="the attacker")
    axes.plot(table["epsilon"], table["chance"], ":", color=GREY, label="chance")
    axes.set(xlabel="The trial's ε", ylabel="Target named", ylim=(0, 1))
    axes.legend()
    caption = "The check of the manipulation, at each ε that the items show."
    return [
        Heading("What the attacker learns"),
        Paragraph(_INFORMED),
        Plot("validation-manipulation", figure, caption),
        Table("validation_manipulation", table, caption, folded=True),
    ]


def _mapping_blocks(tables: dict[str, pd.DataFrame]) -> list[Block]:
    table = tables["validation_mapping"]
    caption = (
        "The mapping that fits the favourites, and rises with the stated rating. It lies among "
        "the budgets that were offered. To use it, write under [analysis.privacy]: "
        f'own_mapping = {table["epsilon"].tolist()} and mapping = "own".'
    )
    return [Table("validation_mapping", table, caption)]


def _usefulness_blocks(tables: dict[str, pd.DataFrame]) -> list[Block]:
    caption = (
        "The usefulness that participants were shown: the private learners' mean score on other "
        "people, with budgets from the stated ratings. A mapping that begins with all_ gives every "
        "rating one ε, and is offered where the real mappings leave too little choice."
    )
    return [Table("validation_usefulness", tables["validation_usefulness"], caption)]


def _guarantee_blocks(tables: dict[str, pd.DataFrame]) -> list[Block]:
    terms = tables["validation_guarantees"]
    said = " ".join(caveats(terms["budgets_from"].iloc[0]))
    shown = terms.drop(columns=["budgets_from", "eps_max"], errors="ignore")
    caption = f"The terms under which the models were trained. {said}"
    caption = " ".join([caption, *caveats_of_older_terms(terms)])
    return [Table("validation_guarantees", shown, caption, folded=True)]


def _points(axes: Axes, x: np.ndarray, rows: pd.DataFrame, **style: object) -> None:
    spans = (rows["mean"] - rows["ci_low"], rows["ci_high"] - rows["mean"])
    axes.errorbar(x, rows["mean"], np.nan_to_num(spans), markersize=4, elinewidth=0.8, **style)  # type: ignore[arg-type]


def _answers(alignment: pd.DataFrame, preference: pd.DataFrame) -> Figure:
    figure, (left, right) = new_figure(9, 2.9, 1, 2, sharey=True, width_ratios=[2, 3])
    alignment, preference = (
        table[table["rating"] != ALL].astype({"rating": int}).sort_values("rating", kind="stable")
        for table in (alignment, preference)
    )
    _points(left, alignment["rating"].to_numpy(int), alignment, marker="o", color=GREY)
    mappings = preference.groupby("mapping", sort=False)
    styles = zip(cycle("osD^v"), cycle(COLOURS))
    for place, ((name, rows), (marker, colour)) in enumerate(zip(mappings, styles, strict=False)):
        x = rows["rating"].to_numpy(int) + 0.08 * (place - (len(mappings) - 1) / 2)
        _points(right, x, rows, marker=marker, color=colour, label=name)
    for axes, title in ((left, "Matches the expectation"), (right, "Preference")):
        axes.set(
            title=title,
            xlabel="Earlier rating (1 is very private)",
            xticks=alignment["rating"].to_numpy(int),
        )
    left.set(ylim=(LIKERT[0] - 0.1, LIKERT[1] + 0.1), ylabel="Answer, 1 to 5")
    figure.legend(loc="outside right center")
    return figure


def _similarities(similarity: pd.DataFrame) -> Figure:
    models = similarity.groupby("model", sort=False)
    figure, grid = new_figure(9, 3.3, 1, len(models), sharey=True, squeeze=False)
    for axes, (model, rows) in zip(grid.flat, models, strict=True):
        budgets = pd.Index(rows["budgets"].unique())
        for place, (name, found) in enumerate(rows.groupby("comparison", sort=False)):
            if name == "model_input":
                axes.axhline(found["mean"].mean(), color=GREY, linestyle="--", linewidth=0.8)
                continue
            x = budgets.get_indexer(found["budgets"]) + 0.12 * (place - 1.5)
            _points(
                axes, x, found, fmt="osD^"[place], color=COLOURS[place], label=COMPARISONS[name]
            )
        axes.set_xticks(range(len(budgets)), budgets, rotation=45, ha="right")
        axes.set_title(model.replace("_", " "))
    grid.flat[0].set_ylabel("Similarity")
    figure.legend(*grid.flat[0].get_legend_handles_labels(), loc="outside lower center", ncols=2)
    return figure
