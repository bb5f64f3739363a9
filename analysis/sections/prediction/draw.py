"""Draws the prediction section: the scores, and what lies behind them."""

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from analysis.features.table import FEATURES
from analysis.models.classifiers import MODELS
from analysis.models.splits import SPLITS
from analysis.report.blocks import Block, Heading, Paragraph, Plot, Table
from analysis.report.style import COLOURS, GREY, INK, new_figure, short
from analysis.sections.context import Context
from analysis.sections.findings import Findings
from analysis.sections.prediction.targets import figure_name, target_titles
from analysis.sections.prediction.variants import VARIANTS

_MARKERS = dict(zip(SPLITS, "osD^", strict=True))
_COLOURS = dict(zip(SPLITS, (COLOURS[0], COLOURS[2], COLOURS[1], COLOURS[4]), strict=True))
_N_FEATURES_SHOWN = 15
_MAX_CLASSES_WITH_COUNTS = 11


def draw(findings: Findings, context: Context) -> list[Block]:
    tables, scores = findings.tables, findings.tables["prediction"]
    titles = target_titles(context)
    blocks: list[Block] = [
        Heading("How the scores are made"),
        Paragraph(
            "Every score comes from trials that the model was not trained on. Balanced accuracy "
            "is the mean hit rate over the classes, so always naming the commonest class does "
            "not raise it above chance; majority is the plain accuracy of that guess. Intervals "
            "are 95%, from resampling participants, and images too where those are held out. "
            "Above chance asks more than the interval does: it allows for the number of models, "
            "and for confounds. Draw conclusions from the split with unseen "
            "participants and images. Under any other, a model may score by recognising an image "
            "from the gaze that it draws."
        ),
    ]
    for target, rows in scores.groupby("target", sort=False):
        blocks += [Heading(titles[target]), *_target(figure_name(target, context), rows)]
    if "prediction_split_gap" in tables:
        blocks += _split_gap(tables["prediction_split_gap"], titles)
    if "prediction_confusion" in tables:
        blocks += _confusions(tables["prediction_confusion"], scores, titles)
    if "prediction_importance" in tables:
        blocks += _importance(tables["prediction_importance"], titles)
    return blocks + context.paradigm.draw_prediction(findings)


def _target(name: str, scores: pd.DataFrame) -> list[Block]:
    blocks: list[Block] = []
    if "chance_given_block" in scores and (by_block := scores["chance_given_block"].max()) > 0:
        blocks.append(
            Paragraph(
                f"Guessing names the right participant in {scores['chance'].max():.3f} of the "
                f"trials, and guessing within the right block in {by_block:.3f}. Training and test "
                "trials share a session, so calibration offsets help as well as habits of gaze."
            )
        )
    caption = "Balanced accuracy with its 95% interval. Dashed lines mark chance."
    blocks.append(Plot(name, _score_figure(scores), caption))
    return blocks + [_score_table(rows) for _, rows in scores.groupby("split", sort=False)]


def _score_table(rows: pd.DataFrame) -> Table:
    """The scores of one target under one split."""
    split = rows["split"].iloc[0]
    shown = pd.DataFrame(
        {
            "inputs": [VARIANTS[variant].title for variant in rows["inputs"]],
            "model": [MODELS[model].title for model in rows["model"]],
            "balanced_accuracy": rows["balanced_accuracy"],
            "95% CI": list(map(_range, rows["ci_low"], rows["ci_high"])),
        }
    ).join(rows[["chance", "above_chance", "accuracy", "majority"]])
    if "adjusted_balanced_accuracy" in rows and rows["adjusted_balanced_accuracy"].count():
        shown["with confounds balanced"] = rows["adjusted_balanced_accuracy"]
    if "published_accuracy" in rows and rows["published_accuracy"].count():
        shown["published accuracy"] = rows["published_accuracy"]
    inputs = ", all inputs" if rows["inputs"].nunique() > 1 else ""
    caption = (
        f"{SPLITS[split].title}{inputs}: {rows['n_trials'].max()} trials of "
        f"{rows['n_participants'].max()} participants."
    )
    return Table("prediction", shown, caption, folded=True)


def _range(low: float, high: float) -> str | None:
    return None if np.isnan(low) else f"{low:.3f} to {high:.3f}".replace(" ", "\N{NBSP}")


def _score_figure(scores: pd.DataFrame) -> Figure:
    variants, models = (list(dict.fromkeys(scores[name])) for name in ("inputs", "model"))
    columns = min(len(variants), 4)
    rows = -(-len(variants) // columns)
    size_in = (min(9, 2.6 + 2.4 * columns), 0.7 + (0.35 + 0.27 * len(models)) * rows)
    figure, axes = new_figure(*size_in, rows, columns, sharex=True, sharey=True, squeeze=False)
    for ax, variant in zip(axes.flat, variants, strict=False):
        _score_panel(ax, scores[scores["inputs"] == variant], models)
        ax.set_title(VARIANTS[variant].title)
    for ax in axes.flat[len(variants) :]:
        ax.set_visible(False)
    for ax in axes.flat[len(variants) - columns : len(variants)]:
        ax.tick_params(labelbottom=True)
        ax.set_xlabel("Balanced accuracy")
    axes[0, 0].set_yticks(range(len(models)), [MODELS[model].title for model in models])
    axes[0, 0].set_ylim(len(models) - 0.5, -0.5)
    handles = [
        Line2D(
            [], [], color=_COLOURS[split], marker=_MARKERS[split], ms=4, label=SPLITS[split].title
        )
        for split in dict.fromkeys(scores["split"])
    ]
    figure.legend(handles=handles, loc="outside lower center", ncols=4 if columns > 2 else 2)
    return figure


def _score_panel(ax: Axes, scores: pd.DataFrame, models: list[str]) -> None:
    of_splits = scores.groupby("split", sort=False)
    for number, (split, rows) in enumerate(of_splits):
        y = rows["model"].map(models.index) + 0.2 * (number - (len(of_splits) - 1) / 2)
        ax.hlines(y, rows["ci_low"], rows["ci_high"], color=_COLOURS[split], lw=1)
        ax.plot(rows["balanced_accuracy"], y, _MARKERS[split], color=_COLOURS[split], ms=3.2)
        colour = _COLOURS[split] if split == "person_specific" else GREY
        ax.axvline(rows["chance"].iloc[0], color=colour, ls="--", lw=0.8, zorder=1)
    ax.grid(axis="x")


def _split_gap(gaps: pd.DataFrame, titles: dict[str, str]) -> list[Block]:
    means = gaps.groupby(["target", "inputs", "split"], sort=False, as_index=False)[
        ["balanced_accuracy", "paper_balanced_accuracy", "gap"]
    ].mean()

    def readable(table: pd.DataFrame) -> pd.DataFrame:
        return table.assign(
            target=table["target"].map(titles),
            inputs=[VARIANTS[variant].title for variant in table["inputs"]],
            split=[SPLITS[split].title for split in table["split"]],
        ).rename(columns={"split": "sound split", "paper_balanced_accuracy": "at random"})

    each = readable(gaps.drop(columns="accuracy_gap"))
    return [
        Heading("What a random split adds"),
        Paragraph(
            "Where trials are split at random, every person and image that is tested "
            "is also in training. The gap is its balanced accuracy minus that of the sound split. "
            "Holding out images too leaves fewer trials to train on, which is part of that gap."
        ),
        Table("prediction_split_gap", readable(means), "The mean over the models."),
        Table("prediction_split_gap", each, "Each model, with the gap's interval.", folded=True),
    ]


def _confusions(counts: pd.DataFrame, scores: pd.DataFrame, titles: dict[str, str]) -> list[Block]:
    gaze = scores[(scores["inputs"] == "gaze") & scores["target"].isin(counts["target"])]
    gaze = gaze.sort_values("split", key=lambda split: split != "unseen_both", kind="stable")
    first_split = gaze[gaze["split"] == gaze.groupby("target")["split"].transform("first")]
    best = first_split.loc[first_split.groupby("target", sort=False)["balanced_accuracy"].idxmax()]
    columns = min(len(best), 2)
    rows = -(-len(best) // columns)
    side_in = 2.6 + 0.13 * best["n_classes"].max()
    figure, axes = new_figure(
        min(9, (side_in + 0.6) * columns), side_in * rows, rows, columns, squeeze=False
    )
    for ax, row in zip(axes.flat, best.itertuples(), strict=False):
        chosen = (counts["target"] == row.target) & (counts["split"] == row.split)
        _confusion_panel(ax, counts[chosen & (counts["model"] == row.model)])
        method = f"{short(MODELS[row.model].title)}\n{SPLITS[row.split].title}"
        ax.set_title(f"{short(titles[row.target])}\n{method}")
    for ax in axes.flat[len(best) :]:
        ax.set_visible(False)
    caption = (
        "Trials by their true and their predicted class, for the best model on gaze. Darker cells "
        "hold more of their row. prediction_confusion.csv has every model and split."
    )
    return [Heading("Confusions"), Plot("prediction_confusion", figure, caption)]


def _confusion_panel(ax: Axes, counts: pd.DataFrame) -> None:
    classes = [short(name, 14) for name in dict.fromkeys(counts["actual"])]
    matrix = counts["n"].to_numpy().reshape(len(classes), -1)
    shares = matrix / matrix.sum(axis=1, keepdims=True).clip(1)
    ax.imshow(shares, cmap="Blues", vmin=0, vmax=1, interpolation="none")
    if len(classes) <= _MAX_CLASSES_WITH_COUNTS:
        for (row, column), n in np.ndenumerate(matrix):
            colour = "white" if shares[row, column] > 0.55 else INK
            ax.text(column, row, str(n), ha="center", va="center", color=colour)
    crowded = len(classes) * max(map(len, classes)) > 30
    ax.set_xticks(range(len(classes)), classes, rotation=90 * crowded)
    ax.set_yticks(range(len(classes)), classes)
    ax.set(xlabel="Predicted", ylabel="True")


def _importance(table: pd.DataFrame, titles: dict[str, str]) -> list[Block]:
    top = table.head(_N_FEATURES_SHOWN)
    figure, (shuffled, alone) = new_figure(9, 0.8 + 0.2 * len(top), 1, 2, sharey=True)
    y, chance = np.arange(len(top)), top["chance"].iloc[0]
    shuffled.barh(y, top["importance"], color=COLOURS[5])
    shuffled.hlines(y, top["ci_low"], top["ci_high"], color=INK, lw=0.8)
    shuffled.axvline(0, color=GREY, lw=0.8)
    shuffled.set_yticks(y, [short(FEATURES[name].description, 52) for name in top["feature"]])
    shuffled.set(xlabel="Balanced accuracy lost when shuffled", ylim=(len(top) - 0.4, -0.6))
    alone.barh(y, top["alone"] - chance, left=chance, color=COLOURS[0])
    alone.axvline(chance, color=GREY, ls="--", lw=0.8)
    alone.set_xlabel("Balanced accuracy by itself")
    caption = (
        f"{titles[top['target'].iloc[0]]}, for unseen participants. Left: what a random forest "
        "loses without the feature, with a 95% interval; features that repeat each other both "
        "score low here. Right: the feature alone."
    )
    return [
        Heading("Feature importance"),
        Plot("prediction_importance", figure, caption),
        Table("prediction_importance", table.drop(columns="target"), "All features.", folded=True),
    ]
