"""What returning participants said of the predictions and the reconstructions."""

from pathlib import Path

import numpy as np
import pandas as pd
import pingouin
from scipy import stats

from analysis.privacy.learners import LEARNERS
from analysis.privacy.schemes import PLAIN
from analysis.sections.findings import Findings, UnsupportedError
from analysis.stats.apa import p_value
from analysis.validation.manipulation import check_manipulation, manipulation_table
from analysis.validation.preference import fit_mapping
from analysis.validation.similarity import (
    COMPARISONS,
    GUARANTEES_FILE,
    read_similarities,
    read_stored,
)
from stimuli_tools.common.errors import InputError
from stimuli_tools.validation_items import ValidationSet

ALL = "all"
LIKERT = (1, 5)
_PREFERENCE = "preference_"
_CATCH = ["catch_a", "catch_b"]
_KEY = ["participant", "item"]
_MIN_FOR_FRIEDMAN = 3


def analyse_validation(answers: pd.DataFrame, folder: Path) -> Findings:
    """Summarise the validation study. Participants, not items, are the observations.

    Parameters
    ----------
    answers
        One row for each answered item: ``participant``, ``item``, ``prediction_right``,
        ``alignment`` and, where there was a choice, ``preference_<mapping>`` (each 1 to 5). It may
        be empty. Participants who are not in the folder's items, having withdrawn, are ignored.
    folder
        What `prepare_validation` wrote.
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
    if prepared.simulated:
        findings.notes.append("The study is simulated, and says nothing of what people prefer.")
    findings.tables |= {
        "validation_answers": rows,
        "validation_correctness": _correctness(rows),
        "validation_alignment": _alignment(rows),
    }
    findings.summary.append(_answers_in_words(findings.tables))
    if (caught := rows.reindex(columns=_CATCH).dropna()).size:
        apart = (caught.diff(axis=1).iloc[:, 1].abs() > 1).sum()
        findings.notes.append(
            f"In {apart} of {len(caught)} catch items, the same picture was rated more than one "
            "point apart. Nobody was excluded for that."
        )
    if (preferences := _preferences(rows)).empty:
        findings.notes.append("No answered item offered a choice, so no mapping is preferred.")
        return findings
    findings.tables["validation_preference"] = _preference(preferences)
    findings.tables["validation_friedman"] = _friedman(preferences)
    findings.summary.append(_preferences_in_words(findings.tables))
    if prepared.budgets:
        _add_fitted_mapping(findings, preferences, prepared)
    return findings


def _attack_findings(prepared: ValidationSet, folder: Path) -> Findings:
    terms = read_stored(folder / GUARANTEES_FILE, {"model": "str"})
    found, too_weak = check_manipulation(prepared)
    findings = Findings({"validation_guarantees": terms}, [found], too_weak)
    if prepared.attack == "informed":
        findings.tables["validation_manipulation"] = manipulation_table(prepared)
    else:
        similarities = read_similarities(folder, list(prepared.items))
        findings.tables["validation_similarity"] = _similarity(similarities)
        findings.summary = [_similarity_in_words(similarities)]
    return findings


def _add_fitted_mapping(
    findings: Findings, preferences: pd.DataFrame, prepared: ValidationSet
) -> None:
    choices = preferences[preferences["rating"] == ALL].astype({"level": int})
    budgets = pd.DataFrame(prepared.budgets)
    shown = budgets.to_numpy()[
        choices["level"] - 1, budgets.columns.get_indexer(choices["mapping"])
    ]
    ends = budgets.min(axis=None), budgets.max(axis=None)
    fitted = fit_mapping(choices.assign(epsilon=shown), len(budgets), *ends)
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
    shown = {
        "model",
        "trial",
        "rating",
        "level",
        "target",
        "predicted",
        "predicted_mapping",
        "catch",
    }
    items = pd.DataFrame(
        {"participant": participant, "item": item.id} | item.model_dump(include=shown)
        for participant, own in prepared.items.items()
        for item in own
    )
    if missing := [
        name for name in (*_KEY, "prediction_right", "alignment") if name not in answers
    ]:
        raise InputError(
            f"{folder}: the answers have no '{missing[0]}'. They are not of these items."
        )
    mappings = prepared.all_items[0].reconstructions
    scales = ["alignment", *(_PREFERENCE + name for name in mappings), *_CATCH]
    answers = answers[answers["participant"].isin(prepared.items)]
    answers = answers.reindex(columns=[*_KEY, "mapping_order", "prediction_right", *scales])
    rows = items.merge(answers.drop_duplicates(_KEY, keep="last"), "right", on=_KEY)
    if (unknown := rows[rows["model"].isna()]).size:
        participant, item = unknown.iloc[0][_KEY]
        raise InputError(
            f"{folder}: '{participant}' answered the item '{item}', which is not among theirs. "
            "The items were prepared again after the session; restore the earlier ones."
        )
    rows = rows.astype(dict.fromkeys(["prediction_right", *scales], float))
    if not rows[scales].stack().dropna().between(*LIKERT).all():
        raise InputError(f"{folder}: an answer lies outside {LIKERT[0]} to {LIKERT[1]}.")
    return rows


def over_participants(
    rows: pd.DataFrame, by: list[str], value: str, limits: tuple[float, float]
) -> pd.DataFrame:
    """The mean of the participants' means in each group, with Student's 95% interval."""
    each = (
        rows.dropna(subset=value)
        .groupby([*by, "participant"], sort=False)[value]
        .agg(["mean", "size"])
    )
    groups = each.groupby(by, sort=False)
    mean, n = groups["mean"].mean(), groups.size()
    half = stats.t.ppf(0.975, n - 1) * groups["mean"].sem()
    ends = {"ci_low": (mean - half).clip(*limits), "ci_high": (mean + half).clip(*limits)}
    table = pd.DataFrame({"mean": mean, **ends, "participants": n, "items": groups["size"].sum()})
    return table.reset_index()


def _with_total(rows: pd.DataFrame, column: str) -> pd.DataFrame:
    """Every row twice: in its own group, and in the group of all."""
    order = {name: place for place, name in enumerate(LEARNERS)} if column == "model" else None
    rows = rows.sort_values(column, kind="stable", key=lambda c: c.map(order) if order else c)
    return pd.concat([rows.astype({column: str}), rows.assign(**{column: ALL})], ignore_index=True)


def _similarity(similarities: pd.DataFrame) -> pd.DataFrame:
    long = similarities.melt(["participant", "model", "budgets"], list(COMPARISONS), "comparison")
    return over_participants(long, ["model", "budgets", "comparison"], "value", (-1, 1))


def _correctness(rows: pd.DataFrame) -> pd.DataFrame:
    rows = rows.assign(by_label=rows["predicted"] == rows["target"])
    rows, by = (
        _with_total(_with_total(rows, "predicted_mapping"), "model"),
        ["model", "predicted_mapping"],
    )
    by_label = over_participants(rows, by, "by_label", (0, 1)).set_index(by)["mean"]
    return over_participants(rows, by, "prediction_right", (0, 1)).join(
        by_label.rename("by_label"), by
    )


def _alignment(rows: pd.DataFrame) -> pd.DataFrame:
    rows = _with_total(_with_total(rows, "rating"), "model")
    return over_participants(rows, ["model", "rating"], "alignment", LIKERT)


def _preferences(rows: pd.DataFrame) -> pd.DataFrame:
    """One row for each item and mapping. Mappings that tie as an item's favourite share it."""
    scores = rows.set_index([*_KEY, "rating", "level"]).filter(like=_PREFERENCE).dropna()
    scores.columns = pd.Index(scores.columns.str.removeprefix(_PREFERENCE), name="mapping")
    on_top = scores.eq(scores.max(axis=1), axis=0)
    favourite = on_top.div(on_top.sum(axis=1), axis=0)
    long = pd.DataFrame({"preference": scores.stack(), "favourite": favourite.stack()})
    return _with_total(long.reset_index(), "rating")


def _preference(preferences: pd.DataFrame) -> pd.DataFrame:
    by = ["rating", "mapping"]
    favourite = over_participants(preferences, by, "favourite", (0, 1)).set_index(by)["mean"]
    return over_participants(preferences, by, "preference", LIKERT).join(
        favourite.rename("favourite_share"), by
    )


def _friedman(preferences: pd.DataFrame) -> pd.DataFrame:
    """Do the mappings differ? One test of all items, and one a level with Holm's correction."""
    rows = []
    for rating, group in preferences.groupby("rating", sort=False):
        means = group.pivot_table("preference", "participant", "mapping").round(12)
        (n, k), chi_squared, p, w = means.shape, np.nan, np.nan, np.nan
        if min(n, k) >= _MIN_FOR_FRIEDMAN:
            chi_squared, p, w = 0.0, 1.0, 0.0
            if means.nunique(axis=1).gt(1).any():
                chi_squared, p, w = pingouin.friedman(means.copy()).iloc[0][["Q", "p_unc", "W"]]
        rows.append((rating, n, chi_squared, k - 1, p, w, p))
    table = pd.DataFrame(
        rows,
        columns=["rating", "participants", "chi_squared", "df", "p", "kendalls_w", "p_adjusted"],
    )
    if (family := (table["rating"] != ALL) & table["p"].notna()).any():
        table.loc[family, "p_adjusted"] = pingouin.multicomp(
            table.loc[family, "p"].to_numpy(), method="holm"
        )[1]
    return table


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
    return (
        f"{right['participants']} returning participant(s) called {right['mean']:.0%} of the "
        f"predictions right, and rated the match with their expectation {aligned['mean']:.1f} of 5."
    )


def _preferences_in_words(tables: dict[str, pd.DataFrame]) -> str:
    liked = _overall(tables["validation_preference"], "rating").sort_values("mean", ascending=False)
    test = _overall(tables["validation_friedman"], "rating").iloc[0]
    means = ", ".join(f"{row.mapping} {row.mean:.2f}" for row in liked.itertuples())
    verdict = (
        f"too few participants for a Friedman test, which needs {_MIN_FOR_FRIEDMAN}"
        if np.isnan(test["p"])
        else f"Friedman χ²({test['df']}) = {test['chi_squared']:.2f}, {p_value(test['p'])}"
    )
    return f"Their mean preferences were: {means} ({verdict})."
