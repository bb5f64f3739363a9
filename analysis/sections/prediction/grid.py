"""Which targets, inputs, splits and models are combined, and each cell's held-out predictions."""

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import NamedTuple

import joblib
import numpy as np
import pandas as pd

from analysis.models.classifiers import MODELS, Model
from analysis.models.fitting import fit_seed, repeatable
from analysis.models.inputs import Inputs, prepare
from analysis.models.settings import DEFAULT_TREES, FULL_NETWORKS, PredictionSettings
from analysis.models.splits import SPLITS, Fold, make_folds
from analysis.sections.context import Context
from analysis.sections.prediction.targets import UNKNOWN, Target
from analysis.sections.prediction.variants import VARIANTS
from analysis.sections.prediction.viewing import Viewing
from stimuli_tools.common.cache import Cache, fill, is_filled
from stimuli_tools.common.errors import InputError, MissingExtraError, UnsupportedError, require
from stimuli_tools.common.files import safe_name
from stimuli_tools.common.settings import suggest
from stimuli_tools.common.stored import versions

_FILE = "predictions.parquet"
SLOW_MODELS = ("random_forest", "transformer")
"""Each is slower than the other four together."""


@dataclass(frozen=True)
class Cell:
    """One target, from one input variant, under one split."""

    target: Target
    split: str
    variant: str
    inputs: Inputs
    folds: list[Fold]
    models: tuple[str, ...]

    @property
    def key(self) -> dict[str, str]:
        return {"target": self.target.name, "split": self.split, "inputs": self.variant}

    @property
    def tested(self) -> np.ndarray:
        """The rows that are predicted, in the order of the predictions."""
        return np.concatenate([fold.test for fold in self.folds])

    @property
    def work(self) -> tuple[str, str, str]:
        """Equal for cells with equal results: further inputs are constant within one person."""
        twin = self.target.repeats if self.split == "person_specific" else None
        return twin or self.target.name, self.split, self.variant


def plan_cells(viewing: Viewing, targets: list[Target]) -> list[Cell]:
    """The cells that the data support. The others are named in the notes."""
    _check_skipped(viewing.settings)
    models, variants = _available_models(viewing), _available_variants(viewing, targets)
    cells = []
    left_out: defaultdict[tuple[str, str], list[str]] = defaultdict(list)
    for target in targets:
        suited = _suited_models(viewing, target, models)
        further = target.further_inputs
        folds_of: dict[tuple[str, bytes], list[Fold]] = {}  # Most inputs have the same trials.
        for variant, split in _combinations(viewing, target, variants):
            inputs = variants[variant].plus(further) if further else variants[variant]
            trials = (split, inputs.usable.tobytes())
            if trials not in folds_of:
                try:
                    folds_of[trials] = _folds(viewing, target, split, inputs.usable)
                except UnsupportedError as reason:
                    folds_of[trials] = []
                    name = target.name if variant == "gaze" else f"{target.name} from {variant}"
                    left_out[split, str(reason)].append(name)
            if suited and folds_of[trials]:
                cells.append(Cell(target, split, variant, inputs, folds_of[trials], tuple(suited)))
    for (split, why), names in left_out.items():
        viewing.notes.append(f"The split {split} is left out for {', '.join(names)}: {why}.")
    return cells if viewing.context.full else _sparing_slow_models(viewing, cells)


def _sparing_slow_models(viewing: Viewing, cells: list[Cell]) -> list[Cell]:
    """The control goes without them, and so does the split that has a model for each person."""
    kept, spared = [], set[str]()
    for cell in cells:
        is_main = cell.variant == "gaze" and cell.split != "person_specific"
        models = tuple(name for name in cell.models if is_main or name not in SLOW_MODELS)
        spared |= set(cell.models) - set(models)
        if models:
            kept.append(replace(cell, models=models))
    if spared:
        viewing.notes.append(f"--full adds {' and '.join(sorted(spared))} where they are missing.")
    return kept


def _suited_models(viewing: Viewing, target: Target, models: list[str]) -> list[str]:
    models = [name for name in models if not (target.about_people and name == "transformer")]
    are_numbers = pd.to_numeric(pd.Series(target.classes), errors="coerce").is_monotonic_increasing
    if len(target.classes) == 2 or (are_numbers and not target.about_people):
        return models
    regressors = [name for name in models if MODELS[name].needs_order]
    viewing.notes += [
        f"The regressor {name} is left out for {target.name}, whose classes have no order."
        for name in regressors
    ]
    return [name for name in models if name not in regressors]


def _combinations(
    viewing: Viewing, target: Target, variants: dict[str, Inputs]
) -> Iterator[tuple[str, str]]:
    for variant in variants:
        if not _suits(variant, target):
            continue
        for split in target.splits:
            by_default = variant == "gaze" or SPLITS[split].sound
            if (by_default or viewing.context.full) and split not in viewing.settings.skip:
                yield variant, split


def _suits(variant: str, target: Target) -> bool:
    if target.about_people:
        return variant == "gaze"
    return len(target.classes) == 2 or not VARIANTS[variant].binary_only


def _folds(viewing: Viewing, target: Target, split: str, has_input: np.ndarray) -> list[Fold]:
    design = viewing.design.assign(truth=target.truth)
    usable = has_input & (target.truth != UNKNOWN)
    folds = make_folds(split, design, usable, viewing.settings, viewing.context.seed)
    _check_learnable(design[usable], split)
    return folds


def _check_learnable(design: pd.DataFrame, split: str) -> None:
    """A class that only one participant or image has is never both learnt and tested."""
    groups = {"unseen_participants": ["participant"], "unseen_both": ["participant", "image"]}
    for group in groups.get(split, ()):
        if (design.groupby("truth")[group].nunique() > 1).sum() < 2:
            raise UnsupportedError(f"it needs two classes that each occur with two {group}s")
    if (design["truth"].value_counts() > 1).sum() < 2:
        raise UnsupportedError("it needs two classes that each occur in two trials")


def _check_skipped(settings: PredictionSettings) -> None:
    known = [*MODELS, *FULL_NETWORKS, *VARIANTS, *SPLITS]
    for name in settings.skip:
        if name not in known:
            raise InputError(
                f"study.toml: analysis.prediction.skip has '{name}', which is no model, input "
                f"or split. {suggest(name, known)}"
            )


def _available_models(viewing: Viewing) -> list[str]:
    trees = viewing.settings.forest_trees
    if trees != DEFAULT_TREES:
        viewing.notes.append(f"Random forests have {trees} trees, not the usual {DEFAULT_TREES}.")
    names = []
    for name, model in MODELS.items():
        if name in viewing.settings.skip:
            continue
        try:
            if model.needs_module:
                require(model.needs_module, f"The {name} is left out: it")
            names.append(name)
        except MissingExtraError as reason:
            viewing.notes.append(str(reason))
    return names


def _available_variants(viewing: Viewing, targets: list[Target]) -> dict[str, Inputs]:
    variants, only_in_full = {}, []
    reasons: dict[str, list[str]] = {}
    for name, variant in VARIANTS.items():
        if name in viewing.settings.skip or not any(_suits(name, target) for target in targets):
            continue
        if not (variant.by_default or viewing.context.full):
            only_in_full.append(name)
            continue
        try:
            variants[name] = variant.make(viewing)
        except UnsupportedError as reason:
            reasons.setdefault(str(reason), []).append(name)
            continue
        if lacking := np.count_nonzero(~variants[name].usable):
            viewing.notes.append(f"Trials left out of {name}, for lack of that input: {lacking}.")
    viewing.notes += [f"Inputs left out: {', '.join(v)}; {why}." for why, v in reasons.items()]
    if only_in_full:
        viewing.notes.append(f"--full adds the inputs {', '.join(only_in_full)}.")
    return variants


class _Piece(NamedTuple):
    inputs: Inputs
    truth: np.ndarray
    fold: Fold
    models: dict[str, Model]
    settings: PredictionSettings
    seed: int


def predict_cells(context: Context, cells: list[Cell]) -> list[pd.DataFrame]:
    """For each cell, the class that each model (column) gives each of its `tested` rows.

    Where a model cannot be fitted, the column ``<model> failed`` has the reason.
    """
    with TemporaryDirectory(prefix="gazelab-") as temporary:
        root = (context.cache or Cache(Path(temporary))).pooled("predictions")
        folders = [root / safe_name(" ".join(cell.work)) for cell in cells]
        _fill_missing(context, dict(zip(reversed(folders), reversed(cells), strict=True)))
        return [pd.read_parquet(folder / _FILE) for folder in folders]


def _fill_missing(context: Context, cells: dict[Path, Cell]) -> None:
    settings, seed = context.settings.prediction, context.seed
    # What else is skipped changes no fit.
    common = settings.model_dump(exclude={"skip"}), seed, versions("scikit-learn", "torch")
    inputs = {
        folder: [
            common,
            {name: model.definition for name, model in _models(cell).items()},
            joblib.hash((cell.inputs, cell.target.truth, cell.folds)),
        ]
        for folder, cell in cells.items()
    }
    missing = {folder: c for folder, c in cells.items() if not is_filled(folder, inputs[folder])}
    pieces = [
        _Piece(c.inputs, c.target.truth, fold, _models(c), settings, fit_seed(seed, *c.work, n))
        for c in missing.values()
        for n, fold in enumerate(c.folds)
    ]
    results = iter(context.workers.map(_fit_fold, pieces, "Training and testing models"))
    for folder, cell in missing.items():
        table = pd.concat([pd.DataFrame(next(results)) for _ in cell.folds], ignore_index=True)
        fill(folder, inputs[folder], partial(_save, table))


def _models(cell: Cell) -> dict[str, Model]:
    return {name: MODELS[name] for name in cell.models}


def _save(table: pd.DataFrame, folder: Path) -> None:
    table.to_parquet(folder / _FILE)


def _fit_fold(piece: _Piece) -> dict[str, np.ndarray]:
    truth = piece.truth[piece.fold.train]
    if len(np.unique(truth)) == 1:
        return dict.fromkeys(piece.models, np.full(len(piece.fold.test), truth[0]))
    with repeatable():
        train, test = prepare(piece.inputs, piece.fold, piece.settings.components)
        predicted = {}
        for name, model in piece.models.items():
            try:
                predicted[name] = model.fit_and_predict(
                    train, truth, test, piece.settings, piece.seed
                )
            except ValueError as error:  # As when a class has too few trials for this model.
                reason = str(error).strip().partition("\n")[0].rstrip(".")
                predicted[f"{name} failed"] = np.full(len(test.table), reason)
        return predicted
