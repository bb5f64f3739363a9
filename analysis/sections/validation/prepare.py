"""Make each returning participant's items: predictions, reconstructions and their similarities."""

import warnings
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from PIL import Image
from threadpoolctl import threadpool_limits

from analysis.models.images import open_image
from analysis.privacy.budgets import mapping_tables
from analysis.privacy.gaze_images import thumbnails
from analysis.privacy.schemes import PLAIN, mapped
from analysis.privacy.search_intent import SearchIntent, available_learners
from analysis.sections.context import Context
from analysis.sections.privacy.evaluation import search_intent
from analysis.sections.privacy.levels import Levels
from analysis.validation.attack import Recovered, Target, choose_targets, guarantee_table
from analysis.validation.similarity import GUARANTEES_FILE, SIMILARITY_FILE, similarity
from stimuli_tools.common.csv_text import write_csv
from stimuli_tools.common.errors import GazelabWarning, InputError
from stimuli_tools.common.files import safe_name, save_image
from stimuli_tools.common.seeds import generator
from stimuli_tools.common.settings import suggest
from stimuli_tools.validation_items import (
    IMAGES_FOLDER,
    ITEMS_FILE,
    ValidationItem,
    ValidationSet,
    validation_in,
)

RECONSTRUCTION_PX = 64
ORIGINAL_PX = 800


class Originals(NamedTuple):
    """The search targets at the models' size."""

    pictures: np.ndarray
    labels: np.ndarray
    of_trial: np.ndarray
    """For each search trial that can be shown, the number of its target; else -1."""


@dataclass(frozen=True)
class Job:
    """All that is needed to make one participant's items, in any process."""

    participant: str
    trials: pd.DataFrame
    """The chosen trials: trial, rating, label, file, and the number of the original."""
    pictures: np.ndarray
    originals: Originals
    classes: list[str]
    target: Target
    n_items: int
    images: Path
    seed: int


def prepare_validation(
    context: Context, participants: list[str], n_items: int, folder: Path
) -> ValidationSet:
    """Write the items of the validation study into `folder`, in place of earlier ones.

    Parameters
    ----------
    participants
        Those who return. Their trials are among those that the models were trained to protect.
    n_items
        Items for each, shared evenly among the models. The paper's 250 are 50 trials by 5 models.
        A participant with fewer usable trials gets fewer, with a warning.
    """
    _check(context, participants, n_items)
    learners, notes = available_learners()
    settings, seed = context.settings.privacy, context.seed
    tables, _ = mapping_tables(settings, context.dataset.info.scale.levels)
    levels = Levels(context, context.search).of(settings.budgets_from)
    schemes = [mapped(name, table, levels, settings) for name, table in tables.items()]
    # More threads would add floating-point numbers in another order than a worker does.
    with threadpool_limits(1):
        task = search_intent(context)
        originals = _originals(context, task)
        n_trials = -(-n_items // len(learners))
        chosen = {name: _choose(context, originals, name, n_trials) for name in participants}
        targets = choose_targets(task, participants, learners, schemes, settings, seed)
        with validation_in(folder).replacing(taken_over=[ITEMS_FILE]) as draft:
            trials, shared = (
                _trials(context, task, originals),
                (n_items, draft / IMAGES_FOLDER, seed),
            )
            jobs = [
                Job(
                    name,
                    trials.iloc[rows],
                    task.pictures[rows],
                    originals,
                    task.classes,
                    targets[name],
                    *shared,
                )
                for name, rows in chosen.items()
            ]
            made = context.workers.map(_make_items, jobs, "Reconstructions")
            items = dict(zip(participants, made, strict=True))
            write_csv(guarantee_table(set(targets.values())), draft / GUARANTEES_FILE)
            prepared = ValidationSet(
                simulated=context.dataset.info.simulated, seed=seed, items=items
            )
            prepared.save(draft)
    if short := [name for name in participants if len(items[name]) < n_items]:
        notes.append(
            f"{len(short)} participant(s) have too few included, rated search trials for {n_items} "
            f"items, and get as few as {min(map(len, made))}: {', '.join(short)}."
        )
    for note in notes:
        warnings.warn(note, GazelabWarning, stacklevel=2)
    return prepared


def _check(context: Context, participants: list[str], n_items: int) -> None:
    if n_items < 1 or not participants:
        raise InputError("A validation study needs at least one participant and one item.")
    if len({name.casefold() for name in participants}) < len(participants):
        raise InputError("A returning participant is named twice. Name each once.")
    known = list(context.search["participant"].unique())
    for name in participants:
        if name not in known:
            remedy = suggest(name, known) if known else "Export a study that has a search task."
            raise InputError(f"'{name}' has no included search trials to return to. {remedy}")


def _originals(context: Context, task: SearchIntent) -> Originals:
    trials = context.search
    can_be_shown = (task.labels >= 0) & trials["rating"].notna()
    of_trial, images = pd.factorize(trials["target_image"].where(can_be_shown))
    labels = np.zeros(len(images), int)
    labels[of_trial[of_trial >= 0]] = task.labels[of_trial >= 0]
    small = thumbnails(images, context.dataset.image_files(), task.pictures.shape[1])
    return Originals(np.array([*small.values()]), labels, of_trial)


def _choose(context: Context, originals: Originals, participant: str, n_trials: int) -> np.ndarray:
    rows = np.flatnonzero(
        (context.search["participant"] == participant) & (originals.of_trial >= 0)
    )
    if not len(rows):
        raise InputError(f"'{participant}' rated no search target. Choose someone else.")
    return generator(context.seed, "validation trials", participant).permutation(rows)[:n_trials]


def _trials(context: Context, task: SearchIntent, originals: Originals) -> pd.DataFrame:
    files = context.search["target_image"].map(context.dataset.image_files())
    return context.search[["trial", "rating"]].assign(
        label=task.labels, file=files, original=originals.of_trial
    )


def _make_items(job: Job) -> tuple[ValidationItem, ...]:
    rng = generator(job.seed, "validation items", job.participant)
    recovered = job.target.attack(job.participant, job.pictures, job.trials["label"].to_numpy())
    models, mappings = job.target.learners, rng.permutation(list(job.target.schemes)).tolist()
    folder = job.images / safe_name(job.participant)
    folder.mkdir(parents=True)
    items: dict[tuple[int, str], ValidationItem] = {}
    for row, trial in enumerate(job.trials.itertuples()):
        files = _Files(folder, trial.file, f"trial-{trial.trial}")
        for column, model in enumerate(models[: job.n_items - len(items)]):
            # Each model's predictions, and each trial's, come from all mappings in turn.
            mapping = mappings[(row + column) % len(mappings)]
            shown = recovered[model, mapping]
            items[row, model] = ValidationItem(
                id=f"{trial.trial}-{model}",
                model=model,
                trial=trial.trial,
                image=files.original,
                rating=trial.rating,
                target=job.classes[trial.label],
                predicted=job.classes[shown.predicted[row]],
                predicted_mapping=mapping,
                reconstructions={
                    name: files.save(found.reconstructions[row], model, name)
                    for (learner, name), found in recovered.items()
                    if learner == model and name != PLAIN
                },
                control=files.save(shown.controls[row], model, "control"),
            )
    write_csv(_similarities(job, recovered, items, rng), folder / SIMILARITY_FILE)
    in_order = list(items.values())
    return tuple(in_order[index] for index in rng.permutation(len(in_order)))


class _Files:
    """The pictures of one trial. All have the original's shape."""

    def __init__(self, folder: Path, source: Path, stem: str) -> None:
        self._folder, self._stem = folder, stem
        image = open_image(source)
        image.thumbnail((ORIGINAL_PX, ORIGINAL_PX))
        shrink = RECONSTRUCTION_PX / max(image.size)
        self._size_px = max(1, round(image.width * shrink)), max(1, round(image.height * shrink))
        self.original = self._write(image, f"{stem}.jpg", quality=92)

    def save(self, picture: np.ndarray, model: str, kind: str) -> str:
        image = Image.fromarray(np.round(255 * picture).astype(np.uint8))
        image = image.resize(self._size_px, Image.Resampling.BICUBIC)
        return self._write(image, f"{self._stem}-{model}-{kind}.png", compress_level=1)

    def _write(self, image: Image.Image, name: str, **options: int) -> str:
        save_image(image, self._folder / name, **options)
        return f"{IMAGES_FOLDER}/{self._folder.name}/{name}"


def _similarities(
    job: Job,
    recovered: dict[tuple[str, str], Recovered],
    items: dict[tuple[int, str], ValidationItem],
    rng: np.random.Generator,
) -> pd.DataFrame:
    pool, labels, own = (
        job.originals.pictures,
        job.originals.labels,
        job.trials["original"].to_numpy(),
    )
    original = pool[own]

    def another(allowed: np.ndarray) -> np.ndarray:
        return pool[rng.choice(np.flatnonzero(allowed))] if allowed.any() else pool[0] * np.nan

    wrong = np.array([another(labels != labels[at]) for at in own])
    akin = np.array([another((labels == labels[at]) & (np.arange(len(pool)) != at)) for at in own])
    average = job.target.training.components.mean
    tables = [
        pd.DataFrame(
            {
                "participant": job.participant,
                "item": [
                    items[row, model].id if (row, model) in items else None
                    for row in range(len(own))
                ],
                "model": model,
                "budgets": budgets,
                "rating": job.trials["rating"].to_numpy(),
                "original": similarity(found.reconstructions, original, average),
                "wrong_image": similarity(found.reconstructions, wrong, average),
                "same_class_image": similarity(found.reconstructions, akin, average),
                "control": similarity(found.controls, original, average),
                "model_input": similarity(job.pictures, original, average),
            }
        )
        for (model, budgets), found in recovered.items()
    ]
    return pd.concat(tables).dropna(subset="item")
