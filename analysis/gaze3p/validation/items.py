"""One returning participant's items and their pictures."""

import math
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from PIL import Image

from analysis.gaze3p.validation import informed
from analysis.gaze3p.validation.inversion import Recovered, recover
from analysis.gaze3p.validation.manipulation import first_alike
from analysis.gaze3p.validation.models import Models
from analysis.gaze3p.validation.similarity import SIMILARITY_FILE, SearchTargets, similarities
from analysis.models.images import open_image
from analysis.privacy.schemes import PLAIN
from stimuli_tools.common.csv_text import write_csv
from stimuli_tools.common.files import save_image
from stimuli_tools.common.seeds import generator
from stimuli_tools.gaze3p.validation_items import (
    ANCHORS,
    N_TRIES,
    ValidationItem,
    participant_folder,
)

RECONSTRUCTION_PX = 64
ORIGINAL_PX = 800
MAX_OPTIONS = 4
"""Anchors are added to an item up to this many different pictures."""
_CONTROL = "control"


@dataclass(frozen=True)
class ItemMaker:
    """All that is needed to make one participant's items, in any process."""

    participant: str
    trials: pd.DataFrame
    """Theirs, in a random order: ``trial``, ``rating``, ``predicted_level``, ``label``, the
    ``file`` of the target, those of the collage's ``others``, and the number of the ``original``.
    """
    inputs: np.ndarray
    classes: list[str]
    models: Models
    budgets: dict[str, np.ndarray]
    """Of the mappings, and then of the anchors."""
    usefulness: dict[str, float]
    originals: SearchTargets | None
    """What reconstructions are compared with. Without them, the attack is the informed one."""
    n_items: int
    folder: Path
    seed: int

    def make(self) -> tuple[ValidationItem, ...]:
        """Write the pictures, and return the items in the order in which they are shown."""
        rng = generator(self.seed, "validation items", self.participant)
        participant_folder(self.folder, self.participant).mkdir(parents=True)
        mappings = rng.permutation(list(self.models.schemes)).tolist()
        learners, n_trials = self.models.learners, len(self.trials)
        kinds = [*self.models.schemes, *([PLAIN] if self.originals else [])]
        trained = self.models.train(self.participant, kinds)
        components, labels = self.models.training.components, self.trials["label"].to_numpy()
        features = components.features(self.inputs)
        recovered = {
            key: recover(model, components, features, labels)
            for key, model in trained.items()
            if self.originals
        }
        items: dict[tuple[int, str], ValidationItem] = {}
        used = dict.fromkeys(learners, 0)
        # Every trial gets its turn before any returns with another model.
        for number in range(min(self.n_items, n_trials * len(learners))):
            row = number % n_trials
            trial = self.trials.iloc[row]
            learner = min(
                (each for each in learners if (row, each) not in items), key=used.__getitem__
            )
            mapping = mappings[used[learner] % len(mappings)]
            used[learner] += 1
            shown = (
                self._inversions(trial, row, learner, mapping, recovered)
                if self.originals
                else self._tries(trial, mapping)
            )
            items[row, learner] = ValidationItem(
                id=f"{trial['trial']}-{learner}",
                model=learner,
                target=self.classes[trial["label"]],
                predicted=self.classes[trained[learner, mapping].predict(features[row])],
                predicted_mapping=mapping,
                level=trial["rating"],
                **trial[["trial", "rating", "predicted_level"]].to_dict(),
                **shown,
            )
        if self.originals:
            names = {key: item.id for key, item in items.items()}
            table = similarities(
                self.trials, self.inputs, self.originals, components.mean, recovered, names, rng
            )
            path = participant_folder(self.folder, self.participant) / SIMILARITY_FILE
            write_csv(table.assign(participant=self.participant), path)
        made = list(items.values())
        return tuple(made[at] for at in rng.permutation(len(made)))

    def _tries(self, trial: pd.Series, mapping: str) -> dict[str, Any]:
        """The informed attacker's tries. Budgets with as many hits share a picture."""
        images = [self._original(trial), *map(open_image, trial["others"])]
        n_images, tiles = len(images), informed.tiles_of(images, informed.TRY_TILE_PX)
        rng = generator(self.seed, "tries", self.participant, trial["trial"])

        def attacked(named: np.ndarray, series: str = "") -> tuple[int, str]:
            tries = informed.typical_tries(named, rng)
            sheet = informed.sheet_of([tiles[image] for image in tries])
            return tries.count(0), self._save(trial, sheet, f"{series}-{tries.count(0)}-hits.jpg")

        def attacked_at(epsilon: float, series: str = "") -> tuple[int, str]:
            return attacked(informed.guesses(epsilon, n_images, self.seed), series)

        epsilons = {name: table[int(trial["rating"]) - 1] for name, table in self.budgets.items()}
        success = {name: informed.success(e, n_images, self.seed) for name, e in epsilons.items()}
        names = _on_offer(success, self.usefulness)
        offered = {name: attacked_at(epsilons[name]) for name in names}
        # The program's choice has tries of its own, or it would be recognised among the options.
        predicted = attacked_at(self.budgets[mapping][trial["predicted_level"] - 1], "-predicted")
        large = informed.tiles_of(images, informed.COLLAGE_TILE_PX)
        collage = informed.sheet_of(large, math.ceil(math.sqrt(n_images)))
        return {
            "image": self._save(trial, images[0], ".jpg"),
            "collage": self._save(trial, collage, "-collage.jpg"),
            "control": attacked(np.arange(n_images))[1],
            "reconstructions": {name: file for name, (_, file) in offered.items()},
            "hits": {name: hits for name, (hits, _) in offered.items()},
            "success": {name: success[name] for name in offered},
            "n_images": n_images,
            "predicted_hits": predicted[0],
            "predicted_picture": predicted[1],
        }

    def _inversions(
        self,
        trial: pd.Series,
        row: int,
        learner: str,
        mapping: str,
        recovered: dict[tuple[str, str], Recovered],
    ) -> dict[str, Any]:
        original = self._original(trial)
        size_px = [
            max(1, round(side * RECONSTRUCTION_PX / max(original.size))) for side in original.size
        ]
        arrays = {name: recovered[learner, name].reconstructions[row] for name in self.budgets}
        arrays[_CONTROL] = recovered[learner, mapping].controls[row]
        pictures = {
            name: Image.fromarray(np.round(255 * array).astype(np.uint8)).resize(size_px)
            for name, array in arrays.items()
        }
        control = self._save(trial, pictures.pop(_CONTROL), f"-{learner}-{_CONTROL}.png")
        files = {
            name: self._save(trial, pictures[shown], f"-{learner}-{shown}.png")
            for name, shown in first_alike(pictures).items()
        }
        return {
            "image": self._save(trial, original, ".jpg"),
            "control": control,
            "reconstructions": files,
            "predicted_picture": files[mapping],
        }

    @staticmethod
    def _original(trial: pd.Series) -> Image.Image:
        image = open_image(trial["file"])
        image.thumbnail((ORIGINAL_PX, ORIGINAL_PX))
        return image

    def _save(self, trial: pd.Series, picture: Image.Image, ending: str) -> str:
        path = participant_folder(self.folder, self.participant) / f"trial-{trial['trial']}{ending}"
        if not path.exists():
            save_image(picture, path, quality=92)
        return path.relative_to(self.folder).as_posix()


def _on_offer(success: dict[str, float], usefulness: dict[str, float]) -> list[str]:
    """Every mapping, and the anchors that need no picture beyond `MAX_OPTIONS`.

    An anchor that beats an option in both ways would leave nothing to weigh, and is left out.
    """
    hits = {name: round(N_TRIES * share) for name, share in success.items()}
    offered = [name for name in hits if name not in ANCHORS]
    for anchor in ANCHORS:
        shown = {
            hits[name]: usefulness[name] for name in sorted(offered, key=usefulness.__getitem__)
        }
        beats = any(n > hits[anchor] and useful < usefulness[anchor] for n, useful in shown.items())
        if not beats and (hits[anchor] in shown or len(shown) < MAX_OPTIONS):
            offered.append(anchor)
    return offered
