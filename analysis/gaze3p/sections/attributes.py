"""The paper's Table 2 and Figure 6: an image's attributes, from the image, the gaze or both."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from sklearn.neural_network import MLPClassifier
from sklearn.svm import LinearSVC

from analysis.dataset.schema import TRIAL_KEY
from analysis.gaze3p.published import C_MAP, has_the_papers_design
from analysis.gaze3p.ratings import attribute_name
from analysis.models import splits
from analysis.models.fitting import fit_seed, repeatable
from analysis.models.inputs import Columns, Inputs, prepare
from analysis.models.scores import interval, resampled_counts
from analysis.models.splits import Fold, make_folds
from analysis.report.blocks import Block, Finding, Heading, Paragraph, Plot, Table
from analysis.report.style import GREY, new_figure, panels, short
from analysis.sections.context import Context
from analysis.sections.findings import Findings, UnsupportedError
from analysis.sections.prediction.targets import MAX_CLASSES
from analysis.sections.prediction.variants import VARIANTS
from analysis.sections.prediction.viewing import Viewing

SPLITS = ("unseen_both", "paper")
MIN_IMAGES = 2
COMPONENTS = 32
RESAMPLES = 500
N_ERRORS = 8
_INPUTS = {"gaze": "Gaze", "stimulus": "Stimulus", "gaze_stimulus": "Both"}
MAX_IMAGES_FOR_NETWORKS = 5000
"""The networks hold every patch of every image in memory, which takes 0.4 MB an image."""
_MODELS = {
    "svm": "SVM",
    "network": "Small network on frozen features",
    "fine_tuned": "ResNet, last block fine-tuned",
    "fusion": "Fusion transformer",
}


def _svm(train: np.ndarray, labels: np.ndarray, test: np.ndarray, seed: int) -> np.ndarray:
    svms = [LinearSVC(C=0.1, tol=0.01, random_state=seed).fit(train, label) for label in labels.T]
    return np.column_stack([svm.decision_function(test) for svm in svms])


def _network(train: np.ndarray, labels: np.ndarray, test: np.ndarray, seed: int) -> np.ndarray:
    batch_size = min(200, len(train) // 4 + 1)  # Few trials still need enough steps.
    network = MLPClassifier(
        64,
        alpha=0.1,
        batch_size=batch_size,
        learning_rate_init=0.01,
        max_iter=40,
        random_state=seed,
    )
    network.fit(train.astype(np.float32), labels.squeeze())
    return network.predict_proba(test.astype(np.float32))[:, -labels.shape[1] :]


MODELS: dict[str, Callable[[np.ndarray, np.ndarray, np.ndarray, int], np.ndarray]] = {
    "svm": _svm,
    "network": _network,
}


class _Piece(NamedTuple):
    inputs: Inputs
    labels: np.ndarray
    fold: Fold
    seed: int


def run(context: Context) -> Findings:
    """Score every attribute for every trial, with its participant and its image held out."""
    viewing = Viewing(context)
    labels = attribute_labels(viewing)
    viewing.keeps_grids = _trains_networks(viewing)
    inputs = _inputs(viewing)
    usable = labels.any(axis="columns").to_numpy(copy=True)
    for each in inputs.values():
        usable &= each.usable
    if lacking := np.count_nonzero(~usable):
        viewing.notes.append(f"Trials left out for lack of a label or an image: {lacking}.")
    scores = _held_out_scores(viewing, labels, inputs, usable)
    labels, trials = labels[usable], viewing.trials[usable]
    table, of_each = _c_maps(scores, labels, trials, context.seed)
    if has_the_papers_design(viewing):
        keys = zip(table["inputs"], table["model"], strict=True)
        table["published_c_map"] = pd.Series([C_MAP.get(key, np.nan) for key in keys]).where(
            table["split"] == "paper"
        )
    tables = {"attributes": table, "attributes_each": of_each}
    errors = _errors(viewing, scores, labels)
    if len(errors):
        tables["attributes_errors"] = errors
    return Findings(tables, [_summary(table)], viewing.notes)


def _trains_networks(viewing: Viewing) -> bool:
    if not viewing.uses_networks:
        viewing.notes.append(
            "Pretrained image features, the fine-tuned ResNet and the fusion transformer need "
            "--full, the 'deep' extra and pretrained = true."
        )
        return False
    n_images = viewing.design["image"].nunique()
    if n_images > MAX_IMAGES_FOR_NETWORKS:
        viewing.notes.append(
            f"The fine-tuned ResNet and the fusion transformer take up to "
            f"{MAX_IMAGES_FOR_NETWORKS:,} images, and there are {n_images:,}. Choose fewer tasks."
        )
        return False
    return True


def attribute_labels(viewing: Viewing) -> pd.DataFrame:
    """Trials × attributes: all labels of each trial's image, or else the trial's one attribute."""
    design = viewing.design.dropna(subset="image")[["image", "attribute"]]
    pairs = pd.concat([viewing.context.dataset.image_attributes[design.columns], design]).dropna()
    pairs = pairs[pairs["image"].isin(design["image"])].drop_duplicates()
    if pairs.empty:
        raise UnsupportedError("The dataset does not say which attributes its images have.")
    n_images = pairs["attribute"].value_counts().sort_index()
    testable = n_images[n_images.between(MIN_IMAGES, pairs["image"].nunique() - MIN_IMAGES)]
    kept = testable.nlargest(MAX_CLASSES).index.sort_values()
    if len(kept) < 2:
        raise UnsupportedError(
            f"It needs two attributes that are each on {MIN_IMAGES} images or more, and not on all."
        )
    left = n_images.index.difference(kept)
    if len(left):
        viewing.notes.append(
            f"{len(left)} attributes are on too few images to be learnt on one and tested on "
            f"another, or on nearly all: {', '.join(left[:10])}{', …' if len(left) > 10 else ''}."
        )
    of_image = pd.crosstab(pairs["image"].to_numpy(), pairs["attribute"].to_numpy())[kept] > 0
    return of_image.reindex(viewing.design["image"], fill_value=False).reset_index(drop=True)


def _inputs(viewing: Viewing) -> dict[str, Inputs]:
    gaze = VARIANTS["gaze"].make(viewing)
    inputs = {"gaze": Inputs(gaze.columns, gaze.usable)}
    try:
        inputs["stimulus"] = VARIANTS["stimulus"].make(viewing)
        under_gaze = viewing.scenes.under_gaze
        if under_gaze is None:
            raise UnsupportedError("the dataset does not say where the images were on the screen")
        pooled = Inputs((Columns(under_gaze, "reduce"),), viewing.is_placed)
        inputs["gaze_stimulus"] = inputs["stimulus"].plus(pooled)
    except UnsupportedError as reason:
        absent = [name for name in ("stimulus", "gaze_stimulus") if name not in inputs]
        viewing.notes.append(f"Inputs left out: {', '.join(absent)}; {reason}.")
    return inputs


def _held_out_scores(
    viewing: Viewing, labels: pd.DataFrame, inputs: dict[str, Inputs], usable: np.ndarray
) -> dict[tuple[str, str, str], np.ndarray]:
    """Usable trials × attributes, for each split, input and model."""
    seed, truth = viewing.context.seed, labels.to_numpy()
    design = viewing.design.assign(truth=viewing.design["attribute"].fillna(labels.idxmax(axis=1)))
    wanted = [split for split in SPLITS if split != "paper" or split not in viewing.settings.skip]
    try:
        folds = {
            split: make_folds(split, design, usable, viewing.settings, seed) for split in wanted
        }
    except UnsupportedError as reason:
        raise UnsupportedError(f"Participants and images cannot be held out: {reason}.") from None
    pieces = {
        (split, name, number): _Piece(
            inputs[name], truth, fold, fit_seed(seed, split, name, number)
        )
        for split in folds
        for name in inputs
        for number, fold in enumerate(folds[split])
    }
    results = viewing.context.workers.map(_fit_fold, pieces.values(), "Recognising attributes")
    scores: dict[tuple[str, str, str], np.ndarray] = {}
    for ((split, name, _), piece), of_models in zip(pieces.items(), results, strict=True):
        for model, values in of_models.items():
            whole = scores.setdefault((split, name, model), np.full(truth.shape, -np.inf))
            whole[piece.fold.test] = values
    if viewing.keeps_grids:
        from analysis.gaze3p.sections.attribute_networks import network_scores  # It loads PyTorch.

        scores |= network_scores(viewing, truth, list(inputs), folds)
    return {key: values[usable] for key, values in scores.items()}


def _fit_fold(piece: _Piece) -> dict[str, np.ndarray]:
    labels = piece.labels[piece.fold.train]
    learnable = labels.any(axis=0) & ~labels.all(axis=0)
    scores = {}
    with repeatable():
        train, test = prepare(piece.inputs, piece.fold, COMPONENTS)
        for name, model in MODELS.items():
            scores[name] = np.tile(np.where(labels[0], np.inf, -np.inf), (len(test.table), 1))
            if learnable.any():
                fitted = model(train.table, labels[:, learnable], test.table, piece.seed)
                scores[name][:, learnable] = fitted
    return scores


def _c_maps(
    scores: dict[tuple[str, str, str], np.ndarray],
    labels: pd.DataFrame,
    trials: pd.DataFrame,
    seed: int,
) -> tuple[pd.DataFrame, pd.DataFrame]:
    person, people = pd.factorize(trials["participant"], sort=True)
    weights = np.vstack([np.ones(len(people)), resampled_counts(len(people), seed)[:RESAMPLES]])
    present = labels.any().to_numpy()
    truth, shares = labels.to_numpy()[:, present], labels.mean()[present]
    blocks, rows, each = pd.factorize(trials["block"])[0], [], []
    for (split, inputs, model), values in scores.items():
        key, values = {"split": split, "inputs": inputs, "model": model}, values[:, present]
        pairs = zip(truth.T, values.T, strict=True)
        precisions = np.array([average_precision(*pair, person, weights) for pair in pairs])
        c_map = np.nanmean(precisions, axis=0)
        # Resampling repeats trials, which raises precision, so the draws are centred again.
        low, high = np.clip(interval(c_map[1:] - c_map[1:].mean() + c_map[0], len(people)), 0, 1)
        in_block, chance_in_block = within_groups(truth, values, blocks)
        rows.append(
            {**key, "c_map": c_map[0], "ci_low": low, "ci_high": high, "chance": shares.mean()}
            | {"c_map_within_block": in_block, "chance_within_block": chance_in_block}
            | {"n_attributes": len(shares), "n_trials": len(truth), "n_participants": len(people)}
        )
        each += [
            {**key, "attribute": attribute, "average_precision": precision, "chance": share}
            for (attribute, share), precision in zip(shares.items(), precisions[:, 0], strict=True)
        ]
    return pd.DataFrame(rows), pd.DataFrame(each)


def _errors(
    viewing: Viewing, scores: dict[tuple[str, str, str], np.ndarray], labels: pd.DataFrame
) -> pd.DataFrame:
    """For the paper's Figure 6: trials that gaze gets wrong, and what each input names there."""
    trials = viewing.trials.loc[labels.index, [*TRIAL_KEY, "stimulus", "attribute"]]
    trials = trials.assign(image=viewing.design["image"], inputs_wrong=0)
    for (split, inputs, model), values in scores.items():
        if (split, model) == ("unseen_both", "network"):
            guess = values.argmax(axis=1)
            trials[f"from_{inputs}"] = labels.columns[guess]
            trials[f"{inputs}_right"] = labels.to_numpy()[np.arange(len(guess)), guess]
            trials["inputs_wrong"] += ~trials[f"{inputs}_right"]
    rng = np.random.default_rng(fit_seed(viewing.context.seed, "errors"))
    wrong = trials[~trials["gaze_right"]].sample(frac=1, random_state=rng).drop_duplicates("image")
    # In turns from each pattern of right and wrong, so that the rare patterns show too.
    turn = wrong.groupby([name for name in wrong if name.endswith("_right")]).cumcount()
    order = wrong.assign(turn=turn).sort_values(["turn", "inputs_wrong"], kind="stable").index
    return wrong.loc[order[:N_ERRORS]].drop(columns="inputs_wrong").reset_index(drop=True)


def _summary(table: pd.DataFrame) -> str:
    sound = table[(table["split"] == "unseen_both") & (table["model"] == "network")]
    words = {"gaze": "gaze", "stimulus": "the image", "gaze_stimulus": "both"}
    parts = [f"{row.c_map:.2f} from {words[row.inputs]}" for row in sound.itertuples()]
    text = (
        f"For unseen participants and images, a network for {table['n_attributes'][0]} "
        f"attributes scored a C-MAP of {', '.join(parts)} (chance {table['chance'][0]:.2f})."
    )
    row = sound.index.min()
    return Finding(text, figure="attributes_each", minor=True, table="attributes", row=row)


def draw(findings: Findings, context: Context) -> list[Block]:
    table = findings.tables["attributes"]
    shown = table.drop(columns=["n_attributes", "n_trials", "n_participants"]).assign(
        inputs=table["inputs"].map(_INPUTS), model=table["model"].map(_MODELS)
    )
    shown = shown.rename(columns=lambda name: name.replace("c_map", "C-MAP"))
    text = (
        "C-MAP is the mean over attributes of the area under the precision-recall curve; chance "
        "is the mean share of trials that have an attribute. An attribute belongs to its image, "
        "so under the paper's split a model need only recognise the image. Within a block, "
        "knowing which group of participants is looking no longer helps."
    )
    if "stimulus" in set(table["inputs"]):
        text += f" The image encoder is '{Viewing(context).encoder}'."
    if "published_c_map" in table:
        text += (
            " The published figures are those of Gaze3P, on its own data: with ResNet-50, and "
            "beside the fusion transformer with GazeFormer, which is another model."
        )
    blocks: list[Block] = [Heading("Scores"), Paragraph(text)]
    for split, rows in shown.groupby("split", sort=False):
        rows = rows.drop(columns="split").dropna(axis="columns", how="all")
        caption = f"{splits.SPLITS[split].title}, with 95% intervals over participants."
        blocks.append(Table("attributes", rows, caption))
    caption = "The network's average precision, for unseen participants and images."
    blocks.append(Plot("attributes_each", _of_each(findings.tables["attributes_each"]), caption))
    if "attributes_errors" in findings.tables:
        blocks += _draw_errors(findings.tables["attributes_errors"], context)
    return blocks


def _of_each(table: pd.DataFrame) -> Figure:
    table = table[(table["split"] == "unseen_both") & (table["model"] == "network")]
    wide = table.pivot(index="attribute", columns="inputs", values="average_precision")
    wide = wide.loc[wide.mean(axis="columns").sort_values().index]
    figure, ax = new_figure(7, 1 + 0.18 * len(wide))
    y, chance = np.arange(len(wide)), table.groupby("attribute")["chance"].first()[wide.index]
    ax.plot(chance, y, "|", color=GREY, ms=8, label="Chance")
    for (name, title), marker in zip(_INPUTS.items(), "osD", strict=True):
        if name in wide:
            ax.plot(wide[name], y, marker, ms=4, alpha=0.85, label=title)
    ax.set_yticks(y, [short(attribute_name(name)) for name in wide.index])
    ax.set(xlabel="Average precision", xlim=(0, 1.02), ylim=(-0.7, len(y) - 0.3))
    ax.grid(axis="y")
    figure.legend(loc="outside lower center", ncols=4)
    return figure


def _draw_errors(errors: pd.DataFrame, context: Context) -> list[Block]:
    figure, axes = panels(len(errors))
    figure.set_figheight(figure.get_figheight() * 1.25)
    scenes = context.scenes
    for ax, (row, error) in zip(axes, errors.iterrows(), strict=True):
        scenes.scanpath(
            ax,
            errors.loc[[row]],
            short(attribute_name(error[["attribute", "image"]].dropna().iloc[0])),
        )
        guesses = [
            f"{'✓' if error[f'{name}_right'] else '✗'} {title}: "
            + short(attribute_name(error[f"from_{name}"]), 22)
            for name, title in _INPUTS.items()
            if f"from_{name}" in error
        ]
        ax.text(0, -0.04, "\n".join(guesses), transform=ax.transAxes, va="top", size=7.5)
    caption = (
        "The counterpart of Figure 6: trials on which gaze alone named a wrong attribute, with "
        "the scanpath and each input's first choice. They are drawn to cover each pattern of "
        "right and wrong, and so do not show how common each is."
    )
    shown = errors.drop(columns=["task", "stimulus"])
    return [
        Heading("Misclassified trials"),
        Plot("attributes_errors", figure, caption),
        Table("attributes_errors", shown, "Those trials.", folded=True),
    ]


def average_precision(
    is_true: np.ndarray, scores: np.ndarray, person: np.ndarray, weights: np.ndarray
) -> np.ndarray:
    """The area under the precision-recall steps, as scikit-learn defines it.

    `person` is each trial's column in `weights`, and there is one result for each of its rows:
    NaN where that row gives no weight to any true trial.
    """
    thresholds = np.unique(scores[is_true])
    step = np.searchsorted(thresholds, scores, side="right")
    trials, true = np.zeros((2, weights.shape[1], len(thresholds) + 1))
    np.add.at(trials, (person, step), 1)
    np.add.at(true, (person, step), is_true)
    # From the highest threshold down. Step 0 holds the trials below all thresholds.
    trials, true = weights @ trials[:, :0:-1], weights @ true[:, :0:-1]
    precision = true.cumsum(axis=1) / trials.cumsum(axis=1).clip(1e-12)
    n_true = true.sum(axis=1)
    return (true * precision).sum(axis=1) / np.where(n_true > 0, n_true, np.nan)


def within_groups(labels: np.ndarray, scores: np.ndarray, group: np.ndarray) -> tuple[float, float]:
    """C-MAP and its chance level, with each attribute ranked only among one group's trials."""
    results = []
    for rows in (group == each for each in np.unique(group)):
        one = np.zeros(np.count_nonzero(rows), int)
        for is_true, score in zip(labels[rows].T, scores[rows].T, strict=True):
            share = is_true.mean()
            if 0 < share < 1:
                results.append((average_precision(is_true, score, one, np.ones((1, 1)))[0], share))
    c_map, chance = np.mean(results, axis=0) if results else (np.nan, np.nan)
    return float(c_map), float(chance)
