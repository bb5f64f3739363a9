"""What the paper predicts (its Tables 1 and 3), and the level model that the section saves."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np
import pandas as pd
from pandas.api import types

from analysis.gaze3p.level_model import MODEL_FILE, LevelModel, train_level_model
from analysis.gaze3p.level_probabilities import level_probabilities
from analysis.gaze3p.published import has_the_papers_design, published_accuracies
from analysis.gaze3p.ratings import (
    assumes_privacy,
    highest_private,
    is_about_privacy,
    predicts_privacy,
)
from analysis.models.inputs import Columns, Inputs
from analysis.report.blocks import Block, Finding, Heading, Paragraph, Plot, Table
from analysis.report.style import GREY, new_figure
from analysis.sections.context import Context
from analysis.sections.findings import Findings, UnsupportedError
from analysis.sections.prediction.compute import KEY
from analysis.sections.prediction.targets import UNKNOWN, Target, label_target, make_target
from analysis.sections.prediction.viewing import Viewing

N_BINS = 10


def target_makers(context: Context) -> dict[str, Callable[[Viewing], Target]]:
    makers: dict[str, Callable[[Viewing], Target]] = {context.label: label_target}
    if predicts_privacy(context):
        makers = {"binary": _binary, "level": _level, "contextual": _contextual}
    makers.setdefault("expertise", _expertise)
    return makers


def _ratings(viewing: Viewing) -> pd.Series:
    ratings, levels = viewing.trials["rating"], viewing.context.dataset.info.scale.levels
    if ratings.isna().all():
        raise UnsupportedError("The trials have no ratings; name another column with --label.")
    if not ratings.dropna().between(1, levels).all():
        raise UnsupportedError(
            f"The ratings run from {ratings.min()} to {ratings.max()}, but the dataset's scale "
            f"runs from 1 to {levels}."
        )
    return ratings


def _binary(viewing: Viewing) -> Target:
    cut = highest_private(viewing.context)
    classes = (_ratings(viewing) <= cut).map({True: "private", False: "safe"})
    goal = "predicted whether an image was rated private"
    if assumes_privacy(viewing.context.dataset):
        goal = f"told ratings up to {cut} from higher ones"
    return replace(make_target("binary", classes, viewing), goal=goal)


def _level(viewing: Viewing) -> Target:
    target = make_target("level", _ratings(viewing), viewing)
    levels = range(1, viewing.context.dataset.info.scale.levels + 1)
    if absent := [str(level) for level in levels if str(level) not in target.classes]:
        viewing.notes.append(
            f"Nobody gave the rating {' or '.join(absent)}, so balanced accuracy and chance "
            f"count {len(target.classes)} levels."
        )
    if unrated := np.count_nonzero(target.truth == UNKNOWN):
        viewing.notes.append(f"Trials without a rating are left out: {unrated}.")
    return replace(target, goal="predicted the rating")


def _contextual(viewing: Viewing) -> Target:
    level = _level(viewing)
    wanted, found = viewing.settings.context_columns, context_columns(viewing)
    if not found:
        raise UnsupportedError(f"The participants do not differ in: {', '.join(wanted)}.")
    if absent := [name for name in wanted if name not in found]:
        viewing.notes.append(
            f"Contextual perception goes without {', '.join(absent)}: missing, or equal for all."
        )
    further = demographic_inputs(viewing)
    return replace(level, name="contextual", goal="", further_inputs=further, repeats="level")


def context_columns(viewing: Viewing) -> list[str]:
    """Those of the chosen participant columns that vary. A trial's column could hold the rating."""
    people = viewing.context.dataset.participants
    people = people[people["participant"].isin(viewing.trials["participant"])]
    wanted = dict.fromkeys(viewing.settings.context_columns)
    return [name for name in wanted if name in people and people[name].nunique() > 1]


def demographic_inputs(viewing: Viewing) -> Inputs:
    """What contextual perception adds. Numbers stay numbers, and each other answer is a flag."""
    people = viewing.context.dataset.participants.drop_duplicates("participant")
    answers = people.set_index("participant").reindex(viewing.trials["participant"])
    columns = []
    for _, values in answers[context_columns(viewing)].items():
        # An age is text where somebody preferred not to say.
        numbers = pd.to_numeric(values, errors="coerce")
        if not types.is_bool_dtype(values) and numbers.count() > values.count() / 2:
            columns.append(Columns(numbers.to_numpy(float, na_value=np.nan)[:, None]))
        else:
            columns.append(Columns(pd.get_dummies(values).to_numpy(bool), "centre"))
    return Inputs(tuple(columns), np.ones(len(answers), bool))


def _expertise(viewing: Viewing) -> Target:
    groups = viewing.trials["expert"].map({True: "expert", False: "non-expert"})
    splits = ("unseen_participants", "unseen_both", "paper")
    target = make_target("expertise", groups, viewing)
    return replace(target, splits=splits, about_people=True, goal="told experts from non-experts")


def add_to_findings(viewing: Viewing, findings: Findings) -> None:
    """Add the published accuracies, what the paper's split gains, and the level model."""
    context, tables = viewing.context, findings.tables
    scores = tables["prediction"]
    if "prediction_split_gap" in tables and is_about_privacy(context.dataset):
        findings.summary += _gap_in_words(tables["prediction_split_gap"])
    if not predicts_privacy(context):
        return
    if has_the_papers_design(viewing):
        tables["prediction_published"] = published_accuracies()
        tables["prediction"] = scores.merge(published_accuracies(), "left", on=KEY)
    try:
        _level(viewing)
        tables |= reliability_tables(viewing)
    except UnsupportedError as reason:
        viewing.notes.append(f"No level model is saved. {reason}")
        return
    findings.files[MODEL_FILE] = level_model(viewing).to_bytes()


def _gap_in_words(gaps: pd.DataFrame) -> list[str]:
    """For the first target, against the soundest split that ran."""
    target = gaps["target"].iloc[0]
    gaps = gaps[(gaps["target"] == target) & (gaps["inputs"] == "gaze")]
    if gaps.empty:
        return []
    if "unseen_both" in set(gaps["split"]):
        gaps = gaps[gaps["split"] == "unseen_both"]
    text = (
        "The paper's split, whose people and images are also in training, changes the "
        f"{target} score by {gaps['gap'].mean():+z.3f} on average."
    )
    return [Finding(text, minor=True, table="prediction_split_gap")]


def level_model(viewing: Viewing) -> LevelModel:
    context = viewing.context
    return train_level_model(
        viewing.trials,
        context.feature_names,
        context.dataset.info,
        highest_private=highest_private(context),
        features=context.settings.features,
        events=context.settings.events,
        seed=context.seed,
    )


def reliability_tables(viewing: Viewing) -> dict[str, pd.DataFrame]:
    """Its losses beside those of the base rates, and stated against observed probabilities."""
    context, trials = viewing.context, viewing.trials.dropna(subset="rating")
    n_levels, cut = context.dataset.info.scale.levels, highest_private(context)
    given = np.eye(n_levels, dtype=bool)[trials["rating"].to_numpy(int) - 1]
    forecasts = {
        "level model": level_probabilities(trials, context.feature_names, n_levels, context.seed),
        "base rates": level_probabilities(trials, [], n_levels, context.seed),
    }
    is_private = given[:, :cut].any(axis=1)
    losses = [
        {
            "forecast": name,
            "log_loss": -np.log(probabilities[given]).mean(),
            "brier": ((probabilities - given) ** 2).sum(axis=1).mean(),
            "brier_private": ((probabilities[:, :cut].sum(axis=1) - is_private) ** 2).mean(),
            "n_trials": len(trials),
        }
        for name, probabilities in forecasts.items()
    ]
    stated = forecasts["level model"]
    curves = {
        "private": _binned(stated[:, :cut].sum(axis=1), is_private),
        "each level": _binned(stated.ravel(), given.ravel()),
    }
    calibration = pd.concat(curves, names=["probability_of"]).reset_index(level=0)
    return {
        "level_model_losses": pd.DataFrame(losses),
        "level_model_calibration": calibration.reset_index(drop=True),
    }


def _binned(stated: np.ndarray, happened: np.ndarray) -> pd.DataFrame:
    bins = pd.DataFrame({"stated": stated, "observed": happened}).groupby(
        (stated * N_BINS).astype(int).clip(max=N_BINS - 1)
    )
    return bins.mean().assign(n=bins.size())


def draw(findings: Findings, context: Context) -> list[Block]:
    tables = findings.tables
    blocks: list[Block] = []
    if "prediction_published" in tables:
        text = (
            "The published accuracies are those of Gaze3P, from its own participants and images. "
            "They stand only in the tables of the splits that it used: trials at random, and "
            "person-specific."
        )
        if context.dataset.info.simulated:
            text += " These data are simulated, so agreement with them means nothing."
        blocks += [Heading("The published accuracies"), Paragraph(text)]
    if MODEL_FILE in findings.files:
        blocks += _level_model(tables["level_model_calibration"], tables["level_model_losses"])
    return blocks


def _level_model(calibration: pd.DataFrame, losses: pd.DataFrame) -> list[Block]:
    figure, axes = new_figure(6.4, 3.1, 1, 2)
    for ax, (name, bins) in zip(
        axes, calibration.groupby("probability_of", sort=False), strict=True
    ):
        ax.plot([0, 1], [0, 1], color=GREY, ls="--", lw=0.8)
        ax.scatter(bins["stated"], bins["observed"], s=4 + 90 * bins["n"] / bins["n"].max())
        ax.set(title=f"Probability of {name}", xlabel="Stated", ylabel="Observed", aspect=1)
    return [
        Heading("The saved level model"),
        Paragraph(
            f"{MODEL_FILE} gives the probability of each rating from gaze alone. Apply it to new "
            "recordings with gazelab predict."
        ),
        Plot(
            "level_model_calibration",
            figure,
            "For unseen participants. Calibrated probabilities lie on the diagonal; larger points "
            "stand for more trials.",
        ),
        Table("level_model_losses", losses, "Lower is better. Base rates use no gaze."),
    ]
